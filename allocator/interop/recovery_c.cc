// The batch search and the micro-batcher for C.

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "allocator/interop/c_errors.h"
#include "headroom/allocator.h"
#include "headroom/batch_search.h"
#include "headroom/batch_search_c.h"
#include "headroom/headroom.h"
#include "headroom/memory_watch.h"
#include "headroom/micro_batcher.h"
#include "headroom/micro_batcher_c.h"
#include "headroom/out_of_memory.h"
#include "headroom/status_macros.h"

struct headroom_batcher {
  headroom::Allocator& allocator;
  headroom::MicroBatcher batcher;
};

namespace headroom {
namespace {

using CStep = int (*)(int64_t, void*);

// A caller's struct, with zero for each field that its version lacks.
template <typename Struct>
absl::StatusOr<Struct> ReadSizePrefixed(const Struct* given) {
  Struct full = {};
  if (given == nullptr) return full;
  if (given->struct_size == 0) {
    return absl::InvalidArgumentError("struct_size is not set");
  }
  std::memcpy(&full, given, std::min(given->struct_size, sizeof full));
  return full;
}

template <typename COptions, typename Options>
void CopySizes(const COptions& c, Options& options) {
  if (c.min_size != 0) options.min_size = c.min_size;
  if (c.max_size != 0) options.max_size = c.max_size;
  if (c.multiple_of != 0) options.multiple_of = c.multiple_of;
}

// The status for a callback's result.
absl::Status FromCode(int code, const char* callback, int64_t size) {
  if (code == 0) return absl::OkStatus();
  const bool passes_on = code == HEADROOM_INVALID_ARGUMENT ||
                         code == HEADROOM_OUT_OF_RANGE ||
                         code == HEADROOM_ABORTED;
  return {passes_on ? static_cast<absl::StatusCode>(code)
                    : absl::StatusCode::kInternal,
          absl::StrCat(callback, " returned ", code, " at size ", size)};
}

// The same for one that may run out of memory. C programs often make all their
// requests and then check them, so a later block is no sign of a fallback here.
absl::Status RunStep(Allocator& allocator, const char* callback, int64_t size,
                     absl::FunctionRef<int()> step) {
  const MemoryWatch watch(allocator);
  const int code = step();
  absl::Status status = FromCode(code, callback, size);
  if (!absl::IsInternal(status)) return status;
  MemoryWatch::Reading seen = watch.Read();
  if (!seen.refusal && code == HEADROOM_OUT_OF_MEMORY) {
    seen.refusal = seen.refusal_on_another_thread;
  }
  return seen.refusal ? seen.refusal->ToStatus() : status;
}

BatchSearchOptions FromC(const headroom_search_options& c, void* context) {
  BatchSearchOptions options;
  CopySizes(c, options);
  options.count_handled_refusals = c.count_handled_refusals != 0;
  if (c.margin != 0) options.margin = std::max(c.margin, 0.0);
  if (c.steps_per_trial != 0) options.steps_per_trial = c.steps_per_trial;
  if (c.reset != nullptr) options.reset = [=] { c.reset(context); };
  return options;
}

absl::Status Search(int device, CStep step, void* context,
                    const headroom_search_options* options,
                    headroom_search_result* result) {
  if (step == nullptr || result == nullptr) {
    return absl::InvalidArgumentError("step or result is null");
  }
  HEADROOM_RETURN_IF_ERROR(ReadSizePrefixed(result).status());
  HEADROOM_ASSIGN_OR_RETURN(const auto given, ReadSizePrefixed(options));
  FillSizePrefixed({}, *result);
  HEADROOM_ASSIGN_OR_RETURN(Allocator * allocator, Allocator::Default(device));
  const auto run_step = [&](int64_t size) {
    return RunStep(*allocator, "the step", size,
                   [&] { return step(size, context); });
  };
  HEADROOM_ASSIGN_OR_RETURN(
      const BatchSearchResult found,
      FindBatchSize(*allocator, run_step, FromC(given, context)));
  FillSizePrefixed({.size = found.size.value_or(0),
                    .largest_fit = found.largest_fit,
                    .trials = static_cast<int>(found.trials.size())},
                   *result);
  if (found.size) return absl::OkStatus();
  return found.trials.back().failure.value_or(OutOfMemory()).ToStatus();
}

absl::Status CreateBatcher(int device, const headroom_batcher_options* options,
                           headroom_batcher** created) {
  if (created == nullptr) return absl::InvalidArgumentError("batcher is null");
  *created = nullptr;
  HEADROOM_ASSIGN_OR_RETURN(const auto given, ReadSizePrefixed(options));
  HEADROOM_ASSIGN_OR_RETURN(Allocator * allocator, Allocator::Default(device));
  MicroBatchOptions converted;
  CopySizes(given, converted);
  if (given.reset != nullptr) {
    converted.reset = [=] { given.reset(given.context); };
  }
  if (given.agree != nullptr) {
    converted.agree = [=](int64_t value) {
      return given.agree(value, given.context);
    };
  }
  *created =
      new headroom_batcher{*allocator, MicroBatcher(*allocator, converted)};
  return absl::OkStatus();
}

absl::Status RunBatch(headroom_batcher* batcher, int64_t items,
                      const headroom_batch_steps* given, void* context,
                      headroom_batch_report* report) {
  HEADROOM_ASSIGN_OR_RETURN(const auto steps, ReadSizePrefixed(given));
  HEADROOM_RETURN_IF_ERROR(ReadSizePrefixed(report).status());
  if (batcher == nullptr || steps.compute == nullptr) {
    return absl::InvalidArgumentError("batcher, steps or compute is null");
  }
  if (report != nullptr) FillSizePrefixed({}, *report);
  MicroBatcher::Cost cost;
  if (steps.cost != nullptr) {
    cost = [&](int64_t offset, int64_t size) {
      return steps.cost(offset, size, context);
    };
  }
  const auto call = [&](auto* callback, const Piece& piece) {
    const headroom_piece c = {piece.offset, piece.size, piece.weight};
    return callback != nullptr ? callback(&c, context) : 0;
  };
  const auto compute = [&](const Piece& piece) {
    return RunStep(batcher->allocator, "compute", piece.size,
                   [&] { return call(steps.compute, piece); });
  };
  const auto commit = [&](const Piece& piece) {
    return FromCode(call(steps.commit, piece), "commit", piece.size);
  };
  HEADROOM_ASSIGN_OR_RETURN(const BatchReport done,
                            batcher->batcher.Run(items, cost, compute, commit));
  if (report == nullptr) return absl::OkStatus();
  FillSizePrefixed({.pieces = done.pieces,
                    .largest_piece = done.largest_piece,
                    .setbacks = static_cast<int64_t>(done.setbacks.size())},
                   *report);
  return absl::OkStatus();
}

}  // namespace
}  // namespace headroom

int headroom_find_batch_size(int device, headroom::CStep step, void* context,
                             const headroom_search_options* options,
                             headroom_search_result* result) {
  return headroom::RunForC(
      [&] { return headroom::Search(device, step, context, options, result); });
}

int headroom_batcher_create(int device, const headroom_batcher_options* options,
                            headroom_batcher** batcher) {
  return headroom::RunForC(
      [&] { return headroom::CreateBatcher(device, options, batcher); });
}

void headroom_batcher_destroy(headroom_batcher* batcher) { delete batcher; }

int headroom_batcher_run(headroom_batcher* batcher, int64_t items,
                         const headroom_batch_steps* steps, void* context,
                         headroom_batch_report* report) {
  return headroom::RunForC([&] {
    return headroom::RunBatch(batcher, items, steps, context, report);
  });
}
