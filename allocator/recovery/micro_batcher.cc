#include "headroom/micro_batcher.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "allocator/base/range.h"
#include "allocator/recovery/ballot.h"
#include "allocator/recovery/piece_sizer.h"
#include "allocator/recovery/sizes.h"
#include "headroom/allocator.h"
#include "headroom/attempt.h"
#include "headroom/bytes.h"
#include "headroom/out_of_memory.h"
#include "headroom/snapshot.h"
#include "headroom/statistics.h"
#include "headroom/status_macros.h"

namespace headroom {
namespace {

// The size that a rank with no items left votes for.
constexpr int64_t kFinished = std::numeric_limits<int64_t>::max();

// Who held what when a batch began.
class Baseline {
 public:
  // Walks the heap only if its totals have changed, which in a steady training
  // loop they have not.
  void Update(const Allocator& allocator) {
    const Statistics now = allocator.GetStatistics();
    const std::pair totals(now.in_use_bytes, now.live_blocks);
    if (std::exchange(totals_, totals) == totals) return;
    owners_.clear();
    for (const OwnerUsage& owner : allocator.TakeSnapshot().OwnersBySize()) {
      owners_[owner.name] = owner;
    }
  }

  std::vector<OwnerUsage> Excess(const Allocator& allocator) {
    std::vector<OwnerUsage> excess = allocator.TakeSnapshot().OwnersBySize();
    for (OwnerUsage& owner : excess) {
      const OwnerUsage& before = owners_[owner.name];
      owner.bytes = ExcessOver(owner.bytes, before.bytes);
      owner.blocks = ExcessOver(owner.blocks, before.blocks);
    }
    std::erase_if(excess, [](const auto& owner) { return owner.bytes == 0; });
    std::ranges::sort(excess, std::greater(), &OwnerUsage::bytes);
    return excess;
  }

 private:
  std::pair<uint64_t, uint64_t> totals_;
  absl::flat_hash_map<std::string, OwnerUsage> owners_;
};

absl::Status SmallestDoesNotFit(const Piece& piece, const Setback& setback,
                                const absl::Status& cause) {
  std::string message =
      absl::StrCat("even a piece of ", piece.size, " does not fit, at item ",
                   piece.offset, ". ", cause.message());
  for (const OwnerUsage& owner : setback.left_behind) {
    absl::StrAppend(&message, "\n  Left behind by ", PrintableOwner(owner.name),
                    ": ", FormatBytes(owner.bytes), ".");
  }
  absl::Status status = absl::ResourceExhaustedError(message);
  cause.ForEachPayload([&](absl::string_view key, const absl::Cord& payload) {
    status.SetPayload(key, payload);
  });
  return status;
}

}  // namespace

class MicroBatcher::Runner {
 public:
  Runner(Allocator& allocator, MicroBatchOptions options)
      : allocator_(allocator),
        options_(std::move(options)),
        allowed_(AllowedSizes::Of(options_.min_size, options_.max_size,
                                  options_.multiple_of)),
        sizer_(allowed_.value_or(AllowedSizes())) {}

  absl::StatusOr<BatchReport> Run(int64_t items, const Steps& steps) {
    Batch batch = {
        .items = items, .steps = steps, .ballot = Ballot(options_.agree)};
    HEADROOM_RETURN_IF_ERROR(allowed_.status());
    if (items < 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("a batch cannot have ", items, " items"));
    }
    baseline_.Update(allocator_);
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

    int64_t items;
    const Steps& steps;
    Ballot ballot;
    int64_t committed = 0;
    BatchReport report;
  };

  absl::StatusOr<int64_t> ProposeSize(const Batch& batch) {
    if (batch.remaining() == 0) return kFinished;
    // Asking for the room is a driver call, so it gets rarer as a batch goes
    // on.
    if (sizer_.size() < std::min(batch.remaining(), allowed_->max) &&
        std::popcount<uint64_t>(batch.report.pieces) <= 1) {
      HEADROOM_ASSIGN_OR_RETURN(const uint64_t room,
                                allocator_.AvailableBytes());
      sizer_.Grow(room);
    }
    return sizer_.size();
  }

  Piece NextPiece(const Batch& batch, int64_t most) const {
    const int64_t even = EvenPart(batch.remaining(), most, allowed_->step);
    const int64_t size =
        std::min({std::max(even, allowed_->min), most, batch.remaining()});
    return {batch.committed, size, static_cast<double>(size) / batch.items};
  }

  absl::Status RunPiece(Batch& batch, int64_t most) {
    const Piece piece = NextPiece(batch, most);
    const bool measured = sizer_.size() < std::min(batch.items, allowed_->max);
    if (measured) allocator_.ResetPeaks();
    const uint64_t start = allocator_.GetStatistics().in_use_bytes;
    const Outcome outcome =
        Attempt(allocator_, [&] { return batch.steps.compute(piece); });
    if (!outcome.out_of_memory) HEADROOM_RETURN_IF_ERROR(outcome.status);

    HEADROOM_ASSIGN_OR_RETURN(const bool fits_everywhere,
                              batch.ballot.All(outcome.status.ok()));
    if (!fits_everywhere) {
      batch.steps.drop_result();
      if (options_.reset) options_.reset();
      return outcome.out_of_memory ? Shrink(batch, piece, start, outcome)
                                   : absl::OkStatus();
    }

    // Work that takes nothing still counts as measured.
    sizer_.OnFit(
        piece.size,
        measured
            ? ExcessOver(allocator_.GetStatistics().peak_in_use_bytes, start) +
                  1
            : 0);
    HEADROOM_RETURN_IF_ERROR(batch.steps.commit(piece));
    batch.steps.drop_result();
    batch.committed += piece.size;
    ++batch.report.pieces;
    batch.report.largest_piece =
        std::max(batch.report.largest_piece, piece.size);
    return absl::OkStatus();
  }

  absl::Status Shrink(Batch& batch, const Piece& piece, uint64_t start,
                      const Outcome& outcome) {
    // Read after the reset, so that it allows for what was left behind.
    HEADROOM_ASSIGN_OR_RETURN(const uint64_t room, allocator_.AvailableBytes());
    const auto& failure = outcome.failure;
    const uint64_t demand =
        failure ? ExcessOver(BytesWanted(*failure), start) : 0;
    const bool worth_a_retry = sizer_.OnFailure(piece.size, demand, room);
    const Setback& setback = batch.report.setbacks.emplace_back(Setback{
        piece.size, sizer_.size(), failure, baseline_.Excess(allocator_)});
    return worth_a_retry ? absl::OkStatus()
                         : SmallestDoesNotFit(piece, setback, outcome.status);
  }

  Allocator& allocator_;
  const MicroBatchOptions options_;
  const absl::StatusOr<AllowedSizes> allowed_;
  PieceSizer sizer_;
  Baseline baseline_;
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
