#include "headroom/batch_search_c.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "allocator/interop/c_errors.h"
#include "headroom/allocator.h"
#include "headroom/batch_search.h"
#include "headroom/out_of_memory.h"
#include "headroom/status_macros.h"

namespace headroom {
namespace {

using CStep = int (*)(int64_t, void*);

BatchSearchOptions FromC(const headroom_search_options* given, void* context) {
  headroom_search_options c = {};
  if (given != nullptr) {
    std::memcpy(&c, given, std::min(given->struct_size, sizeof(c)));
  }
  BatchSearchOptions options;
  if (c.min_size != 0) options.min_size = c.min_size;
  if (c.max_size != 0) options.max_size = c.max_size;
  if (c.multiple_of != 0) options.multiple_of = c.multiple_of;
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
  if (result->struct_size == 0 ||
      (options != nullptr && options->struct_size == 0)) {
    return absl::InvalidArgumentError("struct_size is not set");
  }
  FillSizePrefixed({}, *result);
  HEADROOM_ASSIGN_OR_RETURN(Allocator * allocator, Allocator::Default(device));
  const auto run_step = [&](int64_t size) {
    const int code = step(size, context);
    return code == 0 ? absl::OkStatus()
                     : absl::InternalError(absl::StrCat(
                           "the step returned ", code, " at size ", size));
  };
  HEADROOM_ASSIGN_OR_RETURN(
      const BatchSearchResult found,
      FindBatchSize(*allocator, run_step, FromC(options, context)));
  FillSizePrefixed({.size = found.size.value_or(0),
                    .largest_fit = found.largest_fit,
                    .trials = static_cast<int>(found.trials.size())},
                   *result);
  if (found.size) return absl::OkStatus();
  return found.trials.back().failure.value_or(OutOfMemory()).ToStatus();
}

}  // namespace
}  // namespace headroom

int headroom_find_batch_size(int device, headroom::CStep step, void* context,
                             const headroom_search_options* options,
                             headroom_search_result* result) {
  return headroom::RunForC(
      [&] { return headroom::Search(device, step, context, options, result); });
}
