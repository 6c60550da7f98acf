// Batches of sequences with log-normal lengths, for tests and benchmarks.

#ifndef HEADROOM_TESTS_RECOVERY_SEQUENCES_H_
#define HEADROOM_TESTS_RECOVERY_SEQUENCES_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "headroom/allocator.h"
#include "headroom/micro_batcher.h"
#include "headroom/status_macros.h"

namespace headroom {

enum class Layout : uint8_t { kPacked, kPadded, kAttention };

struct Workload {
  Layout layout = Layout::kPacked;
  int64_t items = 64;
  double sigma = 0.8;
  // Shares of the memory: what any piece takes, and a typical batch besides.
  double fixed = 0.1;
  double load = 2;
  int layers = 6;
  uint32_t seed = 1;
};

class Sequences {
 public:
  Sequences(Allocator& allocator, const Workload& workload)
      : allocator_(allocator),
        workload_(workload),
        room_(allocator.AvailableBytes().value()),
        random_(workload.seed),
        lengths_(workload.items) {
    Draw();
    bytes_per_unit_ = workload.load * room_ / Cost(0, workload.items);
    // The longest sequence that fits alone, with a little to spare.
    const double most = 0.9 * (1 - workload.fixed) * room_ / bytes_per_unit_;
    longest_ = workload.layout == Layout::kAttention ? std::sqrt(most) : most;
  }

  double Cost(int64_t offset, int64_t size) const {
    const auto run = std::span(lengths_).subspan(offset, size);
    if (workload_.layout == Layout::kPacked) {
      return std::accumulate(run.begin(), run.end(), 0.0);
    }
    const double longest = std::ranges::max(run);
    return size * longest * (workload_.layout == Layout::kPadded ? 1 : longest);
  }

  // Runs a new batch, and fails unless each item is committed once.
  absl::Status Step(MicroBatcher& batcher, const MicroBatcher::Cost& cost) {
    Draw();
    for (int64_t at = 0; at < workload_.items; ++fewest) {
      int64_t size = 1;
      while (at + size < workload_.items && Bytes(at, size + 1) <= room_)
        ++size;
      at += size;
    }
    int64_t next = 0;
    const auto commit = [&](const Piece& piece) {
      if (piece.offset == next) next += piece.size;
    };
    HEADROOM_ASSIGN_OR_RETURN(
        const BatchReport report,
        batcher.Run(
            workload_.items, cost,
            [&](const Piece& piece) { return Compute(piece); }, commit));
    pieces += report.pieces;
    failures += report.setbacks.size();
    return next == workload_.items ? absl::OkStatus()
                                   : absl::InternalError("items were skipped");
  }

  MicroBatcher::Cost TrueCost() const {
    return [this](int64_t offset, int64_t size) { return Cost(offset, size); };
  }

  int64_t pieces = 0;
  int64_t fewest = 0;
  int64_t failures = 0;

 private:
  void Draw() {
    std::lognormal_distribution length(5.0, workload_.sigma);
    for (double& each : lengths_) {
      each = std::min(std::ceil(length(random_)), longest_);
    }
  }

  double Bytes(int64_t offset, int64_t size) const {
    return workload_.fixed * room_ + bytes_per_unit_ * Cost(offset, size);
  }

  absl::Status Compute(const Piece& piece) const {
    std::vector<Buffer> blocks(workload_.layers);
    for (Buffer& block : blocks) {
      HEADROOM_ASSIGN_OR_RETURN(
          block,
          allocator_.Allocate(Bytes(piece.offset, piece.size) / blocks.size()));
    }
    return absl::OkStatus();
  }

  Allocator& allocator_;
  Workload workload_;
  double room_;
  std::mt19937 random_;
  std::vector<double> lengths_;
  double bytes_per_unit_ = 0;
  double longest_ = 1e6;
};

}  // namespace headroom

#endif  // HEADROOM_TESTS_RECOVERY_SEQUENCES_H_
