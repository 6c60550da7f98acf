#include "tools/explain/events/leaks.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "tools/explain/events/sites.h"
#include "tools/model/recording.h"

namespace headroom {
namespace {

// A site that has risen this often leaks even if it began late in the run.
constexpr size_t kConvincingRises = 10;

uint64_t Median(std::vector<uint64_t> values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

// Follows the least that a site holds during each step. Whatever it allocates
// and frees within a step leaves that floor where it was.
class Floor {
 public:
  void Change(uint64_t step, int64_t bytes) {
    AdvanceTo(step);
    live_ += bytes;
    lowest_ = std::min(lowest_, live_);
  }

  // Growing back to what it holds now will not count as a leak.
  void Excuse() { fell_from_ = std::max(fell_from_, live_); }

  // Medians, since the last step may be cut short with its temporaries live.
  std::optional<Leak> Conclude(uint64_t steps, size_t fewest_rises) {
    AdvanceTo(steps);
    if (rises_.empty() || floor_ <= fell_from_) return std::nullopt;
    // Weights, then their state, then a last step's temporaries are three
    // rises, but not alike.
    const uint64_t usual = Median(rises_);
    const size_t alike = std::ranges::count_if(rises_, [&](uint64_t rise) {
      return rise > usual / 2 && rise / 2 < usual;
    });
    if (alike < fewest_rises) return std::nullopt;
    std::vector<uint64_t> gaps;
    for (size_t i = 1; i < rose_at_.size(); ++i) {
      gaps.push_back(rose_at_[i] - rose_at_[i - 1]);
    }
    const uint64_t pace = Median(gaps);
    const uint64_t rising = pace * rises_.size();
    // A cache that has filled up has stopped, but for the last step's rise.
    const bool has_stopped =
        steps - rose_at_[rose_at_.size() - 2] > 3 * pace + 2;
    const bool is_brief =
        2 * (rising + 2) < steps && rises_.size() < kConvincingRises;
    if (has_stopped || is_brief) return std::nullopt;
    return Leak{.bytes_per_step = usual / pace,
                .steps = rose_at_.back() - rose_at_.front() + 1};
  }

 private:
  void AdvanceTo(uint64_t step) {
    // The second turn stands for all the steps in which nothing happened here.
    for (int turn = 0; turn < 2 && step_ < step; ++turn, ++step_) {
      if (lowest_ < floor_) {
        fell_from_ = std::max(fell_from_, floor_);
        rises_.clear();
        rose_at_.clear();
      } else if (lowest_ > floor_) {
        rises_.push_back(lowest_ - floor_);
        rose_at_.push_back(step_);
      }
      floor_ = std::exchange(lowest_, live_);
    }
    step_ = step;
  }

  uint64_t step_ = 0;
  uint64_t live_ = 0;
  uint64_t lowest_ = 0;          // In this step.
  uint64_t floor_ = 0;           // The lowest of the step before.
  uint64_t fell_from_ = 0;       // Growing back to this is no leak.
  std::vector<uint64_t> rises_;  // Since it last fell.
  std::vector<uint64_t> rose_at_;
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
    floors[sites.of_block[i]].Change(
        0, static_cast<int64_t>(recording.blocks[i].size));
  }
  uint64_t step = 0;
  for (Moment moment = 0; moment < steps.back(); ++moment) {
    while (steps[step] <= moment) ++step;
    const Recording::Event& event = recording.events[moment];
    if (event.kind != Kind::kAllocate && event.kind != Kind::kFree) continue;
    const uint64_t size = recording.blocks[event.subject].size;
    Floor& floor = floors[sites.of_block[event.subject]];
    // With only sizes to go by, the steps found may be the layers of one pass.
    if (step == 0 && sites.are_sizes) floor.Excuse();
    floor.Change(
        step, static_cast<int64_t>(event.kind == Kind::kFree ? -size : size));
  }

  // Twice can be a cache warming up. Where sizes stand in for sites, unrelated
  // blocks share one, so it takes more.
  const size_t fewest_rises = sites.are_sizes ? 5 : 3;
  std::vector<Leak> leaks;
  for (size_t site = 0; site < floors.size(); ++site) {
    if (std::optional<Leak> leak =
            floors[site].Conclude(steps.size() + 1, fewest_rises)) {
      leak->name = sites.names[site];
      leaks.push_back(*std::move(leak));
    }
  }
  std::ranges::sort(leaks, std::greater(), &Leak::bytes_per_step);
  return leaks;
}

}  // namespace headroom
