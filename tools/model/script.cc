#include "tools/model/script.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "tools/model/recording.h"

namespace headroom {
namespace {

using Call = Script::Call;

class ScriptWriter {
 public:
  explicit ScriptWriter(const Recording& recording)
      : handles_(recording.streams), renumbered_(handles_.size()) {
    // No block makes more than two calls, and growing would copy them all.
    script_.calls.reserve(2 * recording.blocks.size() + 1);
  }

  uint32_t Allocate(Call call) {
    if (spare_slots_.empty()) {
      spare_slots_.push_back(latest_.size());
      latest_.emplace_back();
    }
    call.slot = spare_slots_.back();
    spare_slots_.pop_back();
    call.allocates = true;
    call.stream = Renumber(call.stream);
    script_.calls.push_back(latest_[call.slot] = call);
    peak_ = std::max(peak_, live_ += call.bytes);
    return call.slot;
  }

  void Free(uint32_t slot, const Recording::Event& event) {
    Call& call = latest_[slot];
    call.allocates = false;
    call.stream = Renumber(event.stream);
    call.position = event.position;
    script_.calls.push_back(call);
    spare_slots_.push_back(slot);
    live_ -= call.bytes;
  }

  Script Finish() && {
    for (Call call : latest_) {
      if (!call.allocates) continue;
      call.allocates = false;
      script_.cleanup.push_back(call);
    }
    script_.slots = latest_.size();
    script_.peak_live_bytes =
        std::min<__uint128_t>(peak_, std::numeric_limits<uint64_t>::max());
    return std::move(script_);
  }

 private:
  uint32_t Renumber(uint32_t stream) {
    if (!renumbered_[stream]) {
      renumbered_[stream] = script_.streams.size();
      script_.streams.push_back(handles_[stream]);
    }
    return *renumbered_[stream];
  }

  const std::vector<uint64_t>& handles_;
  std::vector<std::optional<uint32_t>> renumbered_;
  Script script_;
  std::vector<Call> latest_;  // The latest call on each slot.
  std::vector<uint32_t> spare_slots_;
  __uint128_t live_ = 0;  // Sizes in a file can add up to anything.
  __uint128_t peak_ = 0;
};

}  // namespace

Script ScriptUpTo(const Recording& recording, const Recording::Failure* last) {
  using Kind = Recording::Event::Kind;
  ScriptWriter writer(recording);
  std::vector<uint32_t> slots;  // Of each block so far.
  const auto allocate_next_block = [&](uint32_t position) {
    const Recording::Block& block = recording.blocks[slots.size()];
    slots.push_back(writer.Allocate({.bytes = block.requested,
                                     .stream = block.stream,
                                     .owner = block.owner,
                                     .position = position}));
  };
  for (const Recording::Block& block : recording.blocks) {
    if (block.predates_recording()) allocate_next_block(0);
  }
  for (const Recording::Event& event : recording.events) {
    if (event.kind == Kind::kAllocate) {
      allocate_next_block(event.position);
    } else if (event.kind == Kind::kFree) {
      writer.Free(slots[event.subject], event);
    } else if (event.kind == Kind::kFail) {
      const Recording::Failure& failure = recording.failures[event.subject];
      if (&failure != last || failure.requested == 0) continue;
      writer.Allocate({.bytes = failure.requested,
                       .stream = event.stream,
                       .owner = failure.owner,
                       .position = event.position});
      break;
    }
  }
  return std::move(writer).Finish();
}

}  // namespace headroom
