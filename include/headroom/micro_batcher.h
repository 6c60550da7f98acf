// Runs a batch in as few pieces as memory allows.

#ifndef HEADROOM_MICRO_BATCHER_H_
#define HEADROOM_MICRO_BATCHER_H_

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "headroom/allocator.h"
#include "headroom/attempt.h"
#include "headroom/export.h"
#include "headroom/out_of_memory.h"

namespace headroom {

// The items [offset, offset + size) of a batch.
struct Piece {
  int64_t offset = 0;
  int64_t size = 0;
  // Its share of the batch. The weighted means of the pieces add up to the mean
  // of the batch.
  double weight = 0;
};

// A piece that ran out of memory.
struct Setback {
  int64_t size = 0;
  int64_t next_size = 0;
  std::optional<OutOfMemory> failure;  // As in Outcome.
  // What each tag still held after the reset, over what it held when the batch
  // began. Largest first.
  std::vector<OwnerUsage> left_behind;
};

struct BatchReport {
  int64_t pieces = 0;
  int64_t largest_piece = 0;
  std::vector<Setback> setbacks;
};

struct MicroBatchOptions {
  // The last piece of a batch may break `min_size` and `multiple_of`.
  int64_t min_size = 1;
  int64_t max_size = std::numeric_limits<int64_t>::max();
  int64_t multiple_of = 1;
  // Runs after each piece that is given up, to drop what unwinding does not.
  std::function<void()> reset;
  // Makes ranks with equal batches commit equal pieces, in step.
  Agree agree;
};

// Learns what fits from one batch to the next, and grows its pieces again when
// memory returns. Use one for each kind of work, from one thread at a time.
// Batchers on several threads may share an allocator.
class HEADROOM_API MicroBatcher {
 public:
  using Cost = std::function<double(int64_t offset, int64_t size)>;

  // `allocator` must outlive it.
  explicit MicroBatcher(Allocator& allocator, MicroBatchOptions options = {});
  MicroBatcher(MicroBatcher&&) noexcept;
  MicroBatcher& operator=(MicroBatcher&&) noexcept;
  ~MicroBatcher();

  // Covers `items` items, in order and once each.
  //
  // compute(piece) may run out of memory, as Attempt() defines it, and is then
  // run again on fewer items, so it must leave the batch's totals alone.
  // commit(piece, result) adds to them. It is never retried, so it should not
  // allocate. `compute` returns a T or an absl::StatusOr<T>; if it returns
  // nothing or an absl::Status, the call is commit(piece).
  //
  // Fails with RESOURCE_EXHAUSTED if the smallest piece does not fit. After any
  // failure, the pieces already committed stay so.
  template <typename Compute, typename Commit>
  absl::StatusOr<BatchReport> Run(int64_t items, Compute&& compute,
                                  Commit&& commit) {
    return Run(items, Cost(), compute, commit);
  }

  // The same for items that differ, cutting each batch before it fails.
  //
  // cost(offset, size) is what a piece of those items costs, in any unit that
  // its memory grows about linearly with: tokens, say, or size times the
  // longest length. The bytes for each unit, and those that every piece takes,
  // are learnt. A poor cost only makes the run slower; one that is negative or
  // not finite fails with INVALID_ARGUMENT.
  template <typename Compute, typename Commit>
  absl::StatusOr<BatchReport> Run(int64_t items, const Cost& cost,
                                  Compute&& compute, Commit&& commit) {
    using Result = std::invoke_result_t<Compute, const Piece&>;
    if constexpr (std::is_void_v<Result> ||
                  std::is_same_v<Result, absl::Status>) {
      return RunSteps(items,
                      {cost, std::ref(compute), std::ref(commit), [] {}});
    } else {
      // NOLINTNEXTLINE(readability-redundant-typename): C++17 needs it.
      using Value = typename ValueOf<Result>::Type;
      std::optional<Value> held;
      const auto hold = [&](const Piece& piece) {
        absl::StatusOr<Value> result = compute(piece);
        if (!result.ok()) return result.status();
        held.emplace(*std::move(result));
        return absl::OkStatus();
      };
      const auto hand_over = [&](const Piece& piece) {
        return CallForStatus(commit, piece, *std::move(held));
      };
      return RunSteps(items, {cost, hold, hand_over, [&] { held.reset(); }});
    }
  }

 private:
  class Runner;

  struct Steps {
    const Cost& cost;
    Work<const Piece&> compute;
    Work<const Piece&> commit;
    std::function<void()> drop_result;
  };

  template <typename T>
  struct ValueOf {
    using Type = T;
  };
  template <typename T>
  struct ValueOf<absl::StatusOr<T>> : ValueOf<T> {};

  absl::StatusOr<BatchReport> RunSteps(int64_t items, const Steps& steps);

  std::unique_ptr<Runner> runner_;
};

}  // namespace headroom

#endif  // HEADROOM_MICRO_BATCHER_H_
