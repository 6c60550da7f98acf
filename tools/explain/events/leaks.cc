#include "tools/explain/events/leaks.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "tools/explain/events/sites.h"
#include "tools/model/recording.h"

namespace headroom {
namespace {

// Once is state made on first use, and twice can be a cache warming up.
constexpr size_t kFewestRises = 3;
// A site that has risen this often leaks even if it began late in the run.
constexpr size_t kConvincingRises = 10;

// Follows the least that a site holds during each step. Whatever it allocates
// and frees within a step leaves that floor where it was.
class Floor {
 public:
  void Change(uint64_t step, int64_t bytes) {
    AdvanceTo(step);
    live_ += bytes;
    lowest_ = std::min(lowest_, live_);
  }

  // Held before the first step, which is no rise.
  void StartWith(uint64_t bytes) { floor_ = lowest_ = live_ += bytes; }

  std::optional<Leak> Conclude(uint64_t steps) {
    AdvanceTo(steps);
    if (rises_.size() < kFewestRises) return std::nullopt;
    const double pace =
        static_cast<double>(last_rise_ - first_rise_) / (rises_.size() - 1);
    const uint64_t rising = last_rise_ - first_rise_ + 1;
    const bool has_stopped = steps - last_rise_ > 2 * pace + 1;
    if (has_stopped ||
        (2 * rising + 2 < steps && rises_.size() < kConvincingRises)) {
      return std::nullopt;
    }
    // The median, since the last step may have been cut short with its
    // temporaries still live.
    std::ranges::sort(rises_);
    return Leak{.bytes_per_step = static_cast<uint64_t>(
                    rises_[(rises_.size() - 1) / 2] / pace),
                .steps = rising};
  }

 private:
  void AdvanceTo(uint64_t step) {
    // The second turn stands for all the steps in which nothing happened here.
    for (int turn = 0; turn < 2 && step_ < step; ++turn, ++step_) {
      if (lowest_ < floor_) rises_.clear();
      if (lowest_ > floor_) {
        if (rises_.empty()) first_rise_ = step_;
        last_rise_ = step_;
        rises_.push_back(lowest_ - floor_);
      }
      floor_ = std::exchange(lowest_, live_);
    }
    step_ = step;
  }

  uint64_t step_ = 0;
  uint64_t live_ = 0;
  uint64_t lowest_ = 0;          // In this step.
  uint64_t floor_ = 0;           // The lowest of the step before.
  std::vector<uint64_t> rises_;  // Since it last fell.
  uint64_t first_rise_ = 0;
  uint64_t last_rise_ = 0;
};

}  // namespace

std::vector<Leak> FindLeaks(const Recording& recording, const Sites& sites,
                            std::vector<Moment> steps) {
  using Kind = Recording::Event::Kind;
  if (steps.empty()) return {};
  // After its last allocation, a program may free even what it leaked.
  steps.push_back(recording.blocks.back().born);
  std::vector<Floor> floors(sites.names.size());
  for (size_t i = 0; i < recording.blocks.size(); ++i) {
    if (!recording.blocks[i].predates_recording()) break;
    floors[sites.of_block[i]].StartWith(recording.blocks[i].size);
  }
  uint64_t step = 0;
  for (Moment moment = 0; moment < steps.back(); ++moment) {
    while (steps[step] <= moment) ++step;
    const Recording::Event& event = recording.events[moment];
    if (event.kind != Kind::kAllocate && event.kind != Kind::kFree) continue;
    const uint64_t size = recording.blocks[event.subject].size;
    floors[sites.of_block[event.subject]].Change(
        step, static_cast<int64_t>(event.kind == Kind::kFree ? -size : size));
  }

  std::vector<Leak> leaks;
  for (size_t site = 0; site < floors.size(); ++site) {
    if (std::optional<Leak> leak = floors[site].Conclude(steps.size() + 1)) {
      leak->name = sites.names[site];
      leaks.push_back(*std::move(leak));
    }
  }
  std::ranges::stable_sort(leaks, std::greater(), &Leak::bytes_per_step);
  return leaks;
}

}  // namespace headroom
