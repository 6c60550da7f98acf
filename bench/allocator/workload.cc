#include "bench/allocator/workload.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "headroom/bytes.h"
#include "headroom/status_macros.h"
#include "tools/model/read_recording.h"
#include "tools/model/recording.h"
#include "tools/model/script.h"

namespace headroom {
namespace {

class Builder {
 public:
  explicit Builder(uint64_t seed = 0) : random_(seed) {}

  uint64_t Below(uint64_t bound) { return random_() % bound; }
  // Every power of two is as likely as every other.
  uint64_t SizeBetween(double low, double high) {
    const double fraction = static_cast<double>(random_() >> 11) * 0x1p-53;
    return static_cast<uint64_t>(low * std::pow(high / low, fraction));
  }

  uint64_t live_bytes() const { return live_bytes_; }
  bool IsLive(uint32_t slot) const {
    return slot < live_.size() && live_[slot].allocates;
  }

  void Allocate(uint32_t slot, uint64_t bytes, uint16_t stream = 0) {
    if (slot >= live_.size()) live_.resize(slot + 1);
    live_[slot] = Add({bytes, slot, stream, true});
    workload_.peak_bytes = std::max(workload_.peak_bytes, live_bytes_ += bytes);
  }
  void Free(uint32_t slot) { Free(slot, live_[slot].stream); }
  void Free(uint32_t slot, uint16_t stream) {
    live_[slot] = Add({live_[slot].bytes, slot, stream, false});
    live_bytes_ -= live_[slot].bytes;
  }

  void EndSetup() { workload_.setup = std::exchange(workload_.calls, {}); }

  // Without a setup, whatever is still live is freed between passes. With one,
  // the calls must leave the same slots live.
  Workload Finish() {
    for (const Call& last : live_) {
      if (!last.allocates || !workload_.setup.empty()) continue;
      workload_.undo.push_back({last.bytes, last.slot, last.stream, false});
    }
    workload_.slots = live_.size();
    return std::move(workload_);
  }

 private:
  Call Add(Call call) {
    workload_.streams = std::max<uint16_t>(workload_.streams, call.stream + 1);
    return workload_.calls.emplace_back(call);
  }

  std::mt19937_64 random_;
  Workload workload_;
  std::vector<Call> live_;  // The latest call on each slot.
  uint64_t live_bytes_ = 0;
};

}  // namespace

absl::StatusOr<Workload> LoadWorkload(const std::string& trace_path) {
  constexpr size_t kMostStreams = 1024;
  Builder builder;
  absl::flat_hash_map<uint64_t, uint16_t> streams = {{0, 0}};
  HEADROOM_ASSIGN_OR_RETURN(const Recording recording,
                            ReadRecording(trace_path));
  const Script script = ScriptOf(recording);
  for (const Script::Call& call : script.calls) {
    const uint16_t stream = streams
                                .try_emplace(script.streams[call.stream],
                                             streams.size() % kMostStreams)
                                .first->second;
    if (call.allocates) {
      builder.Allocate(call.slot, call.bytes, stream);
    } else {
      builder.Free(call.slot, stream);
    }
  }
  Workload workload = builder.Finish();
  if (!workload.calls.empty()) return workload;
  return absl::InvalidArgumentError(trace_path + " has no allocations");
}

Workload RandomStreams(int streams, uint64_t seed) {
  Builder builder(seed);
  for (int step = 0; step < 50'000; ++step) {
    const uint32_t slot = builder.Below(2000);
    if (builder.IsLive(slot)) {
      builder.Free(slot);
    } else {
      builder.Allocate(slot, builder.SizeBetween(256, 64 * kMiB),
                       1 + builder.Below(streams));
    }
  }
  Workload workload = builder.Finish();
  workload.usual_room = 4;
  return workload;
}

Workload ProducerAndConsumer(uint64_t seed) {
  constexpr uint32_t kQueueLength = 256;
  Builder builder(seed);
  for (uint32_t step = 0; step < 20'000; ++step) {
    const uint32_t slot = step % kQueueLength;
    if (builder.IsLive(slot)) builder.Free(slot, 2);
    builder.Allocate(slot, builder.SizeBetween(4 * kKiB, 16 * kMiB), 1);
  }
  Workload workload = builder.Finish();
  workload.has_consumer_thread = true;
  return workload;
}

Workload ManyLiveBlocks(uint32_t live, uint64_t seed) {
  Builder builder(seed);
  std::vector<uint64_t> sizes(live);
  for (uint32_t slot = 0; slot < live; ++slot) {
    builder.Allocate(slot, sizes[slot] = builder.SizeBetween(256, 16 * kKiB));
  }
  builder.EndSetup();
  // A working set of a thousand keeps cache misses out of the comparison.
  const uint32_t stride = live / 1000;
  for (int round = 0; round < 500; ++round) {
    const uint32_t first = builder.Below(1000 - 50);
    for (uint32_t i = first; i < first + 50; ++i) builder.Free(i * stride);
    for (uint32_t i = first; i < first + 50; ++i) {
      builder.Allocate(i * stride, sizes[i * stride]);
    }
  }
  Workload workload = builder.Finish();
  workload.usual_room = 4;
  return workload;
}

Workload Fragmenting(uint64_t seed) {
  Builder builder(seed);
  std::vector<uint32_t> live;
  uint32_t next_slot = 0;
  for (uint64_t size = kMiB; size < 512 * kMiB; size *= 2) {
    while (builder.live_bytes() < 8 * kGiB) {
      builder.Allocate(live.emplace_back(next_slot++),
                       builder.SizeBetween(size, 1.2 * size));
    }
    bool keep = true;
    std::erase_if(live, [&](uint32_t slot) {
      keep = !keep;
      if (!keep) builder.Free(slot);
      return !keep;
    });
  }
  return builder.Finish();
}

Workload NearlyFull(uint64_t seed) {
  constexpr uint64_t kFull = 16 * kGiB;
  constexpr uint32_t kSlots = 128;
  Builder builder(seed);
  for (int step = 0; step < 1000; ++step) {
    const uint64_t bytes = builder.SizeBetween(64 * kMiB, kGiB);
    uint32_t slot = builder.Below(kSlots);
    for (; builder.live_bytes() + bytes > kFull || builder.IsLive(slot);
         slot = builder.Below(kSlots)) {
      if (builder.live_bytes() + bytes > kFull && builder.IsLive(slot)) {
        builder.Free(slot);
      }
    }
    builder.Allocate(slot, bytes);
  }
  Workload workload = builder.Finish();
  workload.usual_room = 1 / 0.99;
  return workload;
}

}  // namespace headroom
