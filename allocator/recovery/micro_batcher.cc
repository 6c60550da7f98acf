#include "headroom/micro_batcher.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "allocator/base/range.h"
#include "allocator/recovery/ballot.h"
#include "allocator/recovery/fill.h"
#include "allocator/recovery/piece_sizer.h"
#include "allocator/recovery/sizes.h"
#include "allocator/recovery/turn.h"
#include "allocator/recovery/verdict.h"
#include "headroom/allocator.h"
#include "headroom/attempt.h"
#include "headroom/bytes.h"
#include "headroom/out_of_memory.h"
#include "headroom/snapshot.h"
#include "headroom/status_macros.h"

namespace headroom {
namespace {

// The size that a rank with no items left votes for.
constexpr int64_t kFinished = std::numeric_limits<int64_t>::max();

// What each owner holds now over what it held `before`, largest first.
std::vector<OwnerUsage> LeftBehind(const Allocator& allocator,
                                   const std::vector<OwnerStatistics>& before) {
  std::vector<OwnerUsage> excess;
  for (OwnerUsage& owner : allocator.UsageByOwner()) {
    const auto then = std::ranges::find(before, owner.name, &OwnerUsage::name);
    if (then != before.end()) {
      owner.bytes = ExcessOver(owner.bytes, then->bytes);
      owner.blocks = ExcessOver(owner.blocks, then->blocks);
    }
    if (owner.bytes > 0) excess.push_back(std::move(owner));
  }
  std::ranges::sort(excess, std::greater(), &OwnerUsage::bytes);
  return excess;
}

absl::StatusOr<double> CheckedCost(const MicroBatcher::Cost& cost,
                                   int64_t offset, int64_t size) {
  const double value = cost(offset, size);
  if (std::isfinite(value) && value >= 0) return value;
  return absl::InvalidArgumentError(
      absl::StrCat("the cost of ", size, " item(s) from item ", offset, " is ",
                   value, "; it must be finite and not negative"));
}

absl::Status SmallestDoesNotFit(const Piece& piece, const Setback& setback,
                                const absl::Status& cause) {
  std::string message =
      absl::StrCat("even a piece of ", piece.size, " does not fit, at item ",
                   piece.offset, ". ", cause.message());
  for (const OwnerUsage& owner : setback.left_behind) {
    absl::StrAppend(&message, "\n  Left behind by ", PrintableOwner(owner.name),
                    ": ", FormatBytes(owner.bytes), ".");
  }
  return Reworded(cause, message);
}

}  // namespace

class MicroBatcher::Runner {
 public:
  Runner(Allocator& allocator, MicroBatchOptions options)
      : allocator_(allocator),
        options_(std::move(options)),
        allowed_(AllowedSizes::Of(options_.min_size, options_.max_size,
                                  options_.multiple_of)) {}

  absl::StatusOr<BatchReport> Run(int64_t items, const Steps& steps) {
    Batch batch = {
        .items = items, .steps = steps, .ballot = Ballot(options_.agree)};
    HEADROOM_RETURN_IF_ERROR(allowed_.status());
    if (items < 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("a batch cannot have ", items, " items"));
    }
    HEADROOM_ASSIGN_OR_RETURN(batch.has_cost, HasUsefulCost(batch));
    batch.owners_at_start = allocator_.UsageByOwner();
    while (true) {
      HEADROOM_ASSIGN_OR_RETURN(const int64_t proposal, ProposeSize(batch));
      HEADROOM_ASSIGN_OR_RETURN(const int64_t size,
                                batch.ballot.Least(proposal));
      if (size == kFinished) break;
      // A rank with a shorter batch keeps voting until all are done.
      HEADROOM_RETURN_IF_ERROR(batch.remaining() > 0
                                   ? RunPiece(batch, size)
                                   : batch.ballot.All(true).status());
    }
    batch.ballot.Close();
    return std::move(batch.report);
  }

 private:
  struct Batch {
    int64_t remaining() const { return items - committed; }
    // Of the next `size` items.
    absl::StatusOr<double> CostOf(int64_t size) const {
      if (!has_cost) return static_cast<double>(size);
      return CheckedCost(steps.cost, committed, std::min(size, remaining()));
    }

    int64_t items;
    const Steps& steps;
    Ballot ballot;
    bool has_cost = false;
    std::vector<OwnerStatistics> owners_at_start;
    int64_t committed = 0;
    uint64_t room = 0;
    // In items, so that a retry is smaller whatever the cost says.
    Retries retries;
    bool last_chance = false;
    BatchReport report;
  };

  // A cost that does not grow with the piece says nothing about where to cut.
  static absl::StatusOr<bool> HasUsefulCost(const Batch& batch) {
    const Cost& cost = batch.steps.cost;
    if (!cost || batch.items == 0) return false;
    HEADROOM_ASSIGN_OR_RETURN(const double all,
                              CheckedCost(cost, 0, batch.items));
    HEADROOM_ASSIGN_OR_RETURN(const double one, CheckedCost(cost, 0, 1));
    return all > one;
  }

  PieceSizer& SizerFor(const Batch& batch) {
    return batch.has_cost ? by_cost_ : by_count_;
  }

  absl::StatusOr<int64_t> ProposeSize(Batch& batch) {
    if (batch.remaining() == 0) return kFinished;
    // Asking for the room is a driver call, so it gets rarer as a batch goes
    // on.
    if (SizerFor(batch).has_limit() &&
        std::popcount<uint64_t>(batch.report.pieces) <= 1) {
      HEADROOM_ASSIGN_OR_RETURN(batch.room, allocator_.AvailableBytes());
    }
    return LargestSize(batch);
  }

  // The largest size within the sizer's limit, or else the smallest.
  absl::StatusOr<int64_t> LargestSize(const Batch& batch) {
    const double limit = SizerFor(batch).Limit(batch.room);
    const int64_t most = allowed_->Floor(batch.retries.limit());
    if (!batch.has_cost) return std::min(most, allowed_->Floor(limit));
    // A cost may take time in proportion to the size, so this doubles up from
    // the smallest and never prices much more than it takes.
    const int64_t step = allowed_->step;
    int64_t fits = allowed_->min / step;
    int64_t too_large = most / step + 1;
    while (too_large - fits > 1) {
      if (fits * step >= batch.remaining()) return most;
      const int64_t guess = std::min(2 * fits, std::midpoint(fits, too_large));
      HEADROOM_ASSIGN_OR_RETURN(const double cost, batch.CostOf(guess * step));
      (cost <= limit ? fits : too_large) = guess;
    }
    return fits * step;
  }

  Piece NextPiece(const Batch& batch, int64_t most) const {
    int64_t size = std::min(most, batch.remaining());
    // Evening out would move items of unknown cost into the later pieces.
    if (!batch.steps.cost) {
      const int64_t even = EvenPart(batch.remaining(), most, allowed_->step);
      size = std::min(size, std::max(even, allowed_->min));
    }
    return {batch.committed, size, static_cast<double>(size) / batch.items};
  }

  absl::Status RunPiece(Batch& batch, int64_t most) {
    const Piece piece = NextPiece(batch, most);
    HEADROOM_ASSIGN_OR_RETURN(const double cost, batch.CostOf(piece.size));
    // Ranks wait for each other with their results in hand, so they cannot also
    // wait for a turn.
    std::optional<Turn> turn;
    if (!options_.agree) turn.emplace(allocator_, /*alone=*/batch.last_chance);
    const Verdict verdict =
        judge_.Try([&] { return batch.steps.compute(piece); });
    const Outcome& outcome = verdict.outcome;
    if (!outcome.out_of_memory) HEADROOM_RETURN_IF_ERROR(outcome.status);

    HEADROOM_ASSIGN_OR_RETURN(const bool fits_everywhere,
                              batch.ballot.All(outcome.status.ok()));
    const Sample sample = {cost, static_cast<double>(verdict.Demand())};
    if (!fits_everywhere) {
      batch.steps.drop_result();
      if (options_.reset) options_.reset();
      if (!outcome.out_of_memory) return absl::OkStatus();
      return Shrink(batch, piece, sample, verdict, turn && turn->WasShared());
    }

    SizerFor(batch).OnFit(sample);
    batch.retries = {};
    batch.last_chance = false;
    HEADROOM_RETURN_IF_ERROR(batch.steps.commit(piece));
    batch.steps.drop_result();
    batch.committed += piece.size;
    ++batch.report.pieces;
    batch.report.largest_piece =
        std::max(batch.report.largest_piece, piece.size);
    return absl::OkStatus();
  }

  absl::Status Shrink(Batch& batch, const Piece& piece, Sample failed,
                      const Verdict& verdict, bool had_company) {
    // Read after the reset, so that it allows for what was left behind.
    HEADROOM_ASSIGN_OR_RETURN(batch.room, allocator_.AvailableBytes());
    SizerFor(batch).OnFailure(failed, batch.room);
    batch.retries.OnFailure({static_cast<double>(piece.size), failed.bytes},
                            batch.room);
    HEADROOM_ASSIGN_OR_RETURN(const int64_t next_size, LargestSize(batch));
    const Setback& setback = batch.report.setbacks.emplace_back(
        Setback{piece.size, next_size, verdict.outcome.failure,
                LeftBehind(allocator_, batch.owners_at_start)});
    if (piece.size > allowed_->min) return absl::OkStatus();

    // The reset may have made the room, or another batcher may have held it.
    if ((failed.bytes <= batch.room || had_company) &&
        !std::exchange(batch.last_chance, true)) {
      return absl::OkStatus();
    }
    HEADROOM_RETURN_IF_ERROR(verdict.RaiseDoubtfulError());
    return SmallestDoesNotFit(piece, setback, verdict.outcome.status);
  }

  Allocator& allocator_;
  const MicroBatchOptions options_;
  const absl::StatusOr<AllowedSizes> allowed_;
  Judge judge_{allocator_};
  PieceSizer by_count_{PieceSizer::Unit::kItems};
  PieceSizer by_cost_{PieceSizer::Unit::kCost};
};

MicroBatcher::MicroBatcher(Allocator& allocator, MicroBatchOptions options)
    : runner_(std::make_unique<Runner>(allocator, std::move(options))) {}
MicroBatcher::MicroBatcher(MicroBatcher&&) noexcept = default;
MicroBatcher& MicroBatcher::operator=(MicroBatcher&&) noexcept = default;
MicroBatcher::~MicroBatcher() = default;

absl::StatusOr<BatchReport> MicroBatcher::RunSteps(int64_t items,
                                                   const Steps& steps) {
  return runner_->Run(items, steps);
}

}  // namespace headroom
