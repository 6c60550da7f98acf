#include "allocator/recovery/verdict.h"

#include <cstdint>
#include <exception>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "allocator/base/range.h"
#include "allocator/recovery/sizes.h"
#include "headroom/allocator.h"
#include "headroom/attempt.h"
#include "headroom/library_errors.h"
#include "headroom/memory_watch.h"
#include "headroom/out_of_memory.h"

namespace headroom {
namespace {

// What an error says of itself.
struct Clue {
  enum class Blames : uint8_t { kMemory, kNothing, kSomethingElse };

  Blames blames = Blames::kNothing;
  std::string text;
  std::optional<OutOfMemory> failure;
};
using Blames = Clue::Blames;

// Our own message has these words, and so have CUDA's and PyTorch's.
Clue FromText(absl::string_view text) {
  const bool says_so =
      absl::StrContains(absl::AsciiStrToLower(text), "out of memory");
  return {says_so ? Blames::kMemory : Blames::kNothing, std::string(text)};
}

Clue Examine(const absl::Status& status) {
  if (absl::IsAborted(status)) return {Blames::kSomethingElse};
  if (std::optional<OutOfMemory> failure = GetOutOfMemory(status)) {
    return {Blames::kMemory, "", std::move(failure)};
  }
  Clue clue = FromText(status.message());
  const bool is_vague = absl::IsUnknown(status) || absl::IsInternal(status) ||
                        absl::IsResourceExhausted(status);
  if (clue.blames == Blames::kNothing && !is_vague) {
    clue.blames = Blames::kSomethingElse;
  }
  return clue;
}

Clue Examine(const std::exception_ptr& exception) {  // NOLINT(*-no-recursion)
  try {
    std::rethrow_exception(exception);
  } catch (const BadAlloc& error) {
    return {Blames::kMemory, "", error.failure()};
  } catch (const std::bad_alloc&) {
    return {Blames::kMemory};
  } catch (const std::exception& error) {
    const auto* wrapper = dynamic_cast<const std::nested_exception*>(&error);
    if (wrapper != nullptr && wrapper->nested_ptr()) {
      Clue inner = Examine(wrapper->nested_ptr());
      if (inner.blames == Blames::kMemory) return inner;
    }
    Clue clue = FromText(error.what());
    if (clue.blames == Blames::kNothing &&
        dynamic_cast<const std::logic_error*>(&error) != nullptr) {
      clue.blames = Blames::kSomethingElse;
    }
    return clue;
  } catch (...) {
    return {};
  }
}

// The refusal that caused an error, if one did.
std::optional<OutOfMemory> RefusalBehind(const Clue& clue,
                                         const MemoryWatch::Reading& seen,
                                         uint64_t survived_bytes) {
  if (clue.blames == Blames::kSomethingElse) return std::nullopt;
  if (clue.blames == Blames::kNothing) {
    const bool was_handled =
        seen.carried_on ||
        (seen.refusal && seen.refusal->requested_bytes == survived_bytes);
    return was_handled ? std::nullopt : seen.refusal;
  }
  // A worker thread's refusal counts once the work passes it on.
  const auto& refusal =
      seen.refusal ? seen.refusal : seen.refusal_on_another_thread;
  return refusal && clue.failure ? clue.failure : refusal;
}

}  // namespace

uint64_t Verdict::Demand() const {
  if (outcome.status.ok()) return ExcessOver(seen.peak_bytes, seen.start_bytes);
  if (!outcome.failure) return 0;
  return ExcessOver(BytesWanted(*outcome.failure), seen.start_bytes);
}

absl::Status Verdict::RaiseDoubtfulError() const {
  if (doubtful_exception) std::rethrow_exception(doubtful_exception);
  return doubtful_status;
}

Verdict Judge::Try(const Work<>& work) {
  const MemoryWatch watch(allocator_);
  absl::Status status;
  std::exception_ptr exception;
  try {
    status = work();
  } catch (...) {
    exception = std::current_exception();
    // A thread's cancellation is no C++ exception, and must go on unwinding.
    if (!exception) throw;
  }
  Verdict verdict = {.outcome = {status, IsLibraryOutOfMemory(status)},
                     .seen = watch.Read()};
  if (verdict.outcome.out_of_memory) return verdict;
  if (status.ok() && !exception) {
    if (verdict.seen.refusal && !verdict.seen.carried_on) {
      survived_bytes_ = verdict.seen.refusal->requested_bytes;
    }
    return verdict;
  }

  const Clue clue = exception ? Examine(exception) : Examine(status);
  const std::optional<OutOfMemory> refusal =
      RefusalBehind(clue, verdict.seen, survived_bytes_);
  if (!refusal) {
    if (exception) std::rethrow_exception(exception);
    return verdict;
  }
  if (clue.blames == Blames::kNothing) {
    verdict.doubtful_status = status;
    verdict.doubtful_exception = exception;
  }
  if (!clue.failure || !absl::IsResourceExhausted(status)) {
    status = refusal->ToStatus();
  }
  if (!clue.text.empty()) {
    status = Reworded(
        status, absl::StrCat(status.message(), "\n  Reported as: ", clue.text));
  }
  verdict.outcome = {status, true, refusal};
  return verdict;
}

absl::Status Reworded(const absl::Status& status, absl::string_view message) {
  absl::Status reworded(status.code(), message);
  status.ForEachPayload([&](absl::string_view key, const absl::Cord& payload) {
    reworded.SetPayload(key, payload);
  });
  return reworded;
}

}  // namespace headroom
