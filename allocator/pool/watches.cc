#include "allocator/pool/watches.h"

#include <algorithm>
#include <cstdint>
#include <exception>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "allocator/base/locks.h"
#include "allocator/pool/pool.h"
#include "allocator/pool/warm_path.h"
#include "headroom/allocator.h"
#include "headroom/memory_watch.h"
#include "headroom/out_of_memory.h"

namespace headroom {

struct MemoryWatch::State {
  bool IsThisThreads() const { return thread == std::this_thread::get_id(); }

  std::thread::id thread = std::this_thread::get_id();
  int exceptions_at_start = std::uncaught_exceptions();
  uint64_t peak_bytes = 0;  // Under the meter's lock.
  Reading reading;
};

bool& RequestsAreOptional() {
  static constinit thread_local bool optional = false;
  return optional;
}

void Watches::Add(MemoryWatch::State& watch) {
  const Hold hold(mutex_);
  // Once the meter has the watch, nothing may throw.
  watches_.reserve(watches_.size() + 1);
  watch.reading.start_bytes = meter_.StartPeak(watch.peak_bytes);
  watches_.push_back(&watch);
}

void Watches::Remove(MemoryWatch::State& watch) {
  const Hold hold(mutex_);
  meter_.EndPeak(watch.peak_bytes);
  std::erase(watches_, &watch);
  if (watch.reading.refusal) UpdateDetour();
}

MemoryWatch::Reading Watches::Read(const MemoryWatch::State& watch) {
  const Hold hold(mutex_);
  MemoryWatch::Reading reading = watch.reading;
  reading.peak_bytes = meter_.ReadPeak(watch.peak_bytes);
  return reading;
}

void Watches::OnRefusal(const OutOfMemory& failure) {
  const Hold hold(mutex_);
  for (MemoryWatch::State* watch : watches_) {
    if (watch->IsThisThreads()) {
      watch->reading.refusal = failure;
      watch->reading.carried_on = false;
    } else {
      watch->reading.refusal_on_another_thread = failure;
    }
  }
  UpdateDetour();
}

void Watches::OnAllocate() {
  const Hold hold(mutex_);
  for (MemoryWatch::State* watch : watches_) {
    // A destructor that allocates while the stack unwinds is no fallback.
    if (watch->IsThisThreads() && watch->reading.refusal &&
        std::uncaught_exceptions() == watch->exceptions_at_start) {
      watch->reading.carried_on = true;
    }
  }
  UpdateDetour();
}

void Watches::UpdateDetour() {
  warm_.SetDetour(WarmPath::kAfterRefusal,
                  std::ranges::any_of(watches_, [](const auto* watch) {
                    return watch->reading.refusal && !watch->reading.carried_on;
                  }));
}

// In a forked child, the pool's locks may be held by threads that are gone.
MemoryWatch::MemoryWatch(Allocator& allocator)
    : pool_(PoolOf(allocator)), state_(std::make_unique<State>()) {
  if (!pool_.forked()) pool_.watches().Add(*state_);
}

MemoryWatch::~MemoryWatch() {
  if (!pool_.forked()) pool_.watches().Remove(*state_);
}

MemoryWatch::Reading MemoryWatch::Read() const {
  return pool_.forked() ? Reading() : pool_.watches().Read(*state_);
}

ScopedOptionalRequests::ScopedOptionalRequests()
    : outer_(std::exchange(RequestsAreOptional(), true)) {}

ScopedOptionalRequests::~ScopedOptionalRequests() {
  RequestsAreOptional() = outer_;
}

}  // namespace headroom
