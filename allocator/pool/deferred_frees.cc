#include "allocator/pool/deferred_frees.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/backend/streams.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/pool/ordering.h"
#include "headroom/status_macros.h"

namespace headroom {
namespace {

template <typename Container>
void Append(Container& to, const Container& from) {
  to.insert(to.end(), from.begin(), from.end());
}

bool Expired(const std::weak_ptr<void>& graph) { return graph.expired(); }

}  // namespace

void DeferredFrees::Add(Entry entry) {
  const Hold hold(inbox_lock_);
  inbox_.push_back(std::move(entry));
}

absl::Status DeferredFrees::Declare(Address address, const StreamState& state) {
  PendingWork& work = declared_[address];
  // By the time of the free, the capture may be over.
  if (state.capture == Capture::kActive) {
    HEADROOM_ASSIGN_OR_RETURN(auto graph,
                              ordering_.streams().Watch(state.graph));
    work.graphs.push_back(std::move(graph));
  }
  if (std::ranges::none_of(work.unmarked, [&](const StreamState& declared) {
        return declared.stream == state.stream && declared.id == state.id;
      })) {
    work.unmarked.push_back(state);
  }
  return absl::OkStatus();
}

void DeferredFrees::SortInbox() {
  {
    const Hold hold(inbox_lock_);
    inbox_.swap(sorting_);
  }
  for (Entry& entry : sorting_) {
    if (entry.has_declarations) {
      const PendingWork declared =
          std::move(declared_.extract(entry.chunk->address).mapped());
      Append(entry.work.events, declared.events);
      Append(entry.work.graphs, declared.graphs);
      Append(entry.work.unmarked, declared.unmarked);
    }
    if (entry.work.only_events()) {
      timed_.push_back(std::move(entry));
    } else {
      parked_.push_back({std::move(entry), ++parked_ever_});
    }
  }
  sorting_.clear();
}

void DeferredFrees::MarkLiveStreams(PendingWork& work,
                                    const StreamState* alive) {
  std::erase_if(work.unmarked, [&](const StreamState& unmarked) {
    const bool vouched = alive != nullptr && alive->id == unmarked.id &&
                         alive->id != kUnknownStreamId;
    if (!vouched && !arenas_.IsAttached(unmarked.id)) return false;
    absl::StatusOr<Event> event = ordering_.Mark(unmarked.stream);
    if (!event.ok()) return false;
    work.events.push_back(*std::move(event));
    return true;
  });
}

void DeferredFrees::Reap(const StreamState* alive, bool thorough) {
  SortInbox();
  std::erase_if(parked_, [&](Parked& entry) {
    MarkLiveStreams(entry.work, alive);
    std::erase_if(entry.work.graphs, Expired);
    if (!entry.work.only_events()) return false;
    timed_.push_back(std::move(entry));
    return true;
  });
  const auto try_free = [&](Entry& entry) {
    if (!ordering_.Finished(entry.work.events)) return false;
    const Hold hold(entry.arena->lock);
    entry.arena->heap.MakeFree(entry.chunk);
    return true;
  };
  while (!timed_.empty() && try_free(timed_.front())) timed_.pop_front();
  if (thorough) std::erase_if(timed_, try_free);
}

void DeferredFrees::FreeOnCredit() {
  std::erase_if(timed_, [&](const Entry& entry) {
    // A graph that adopted the arena since has no way to pay.
    if (entry.arena->is_private()) return false;
    arenas_.FreeOnCredit(*entry.arena, entry.chunk, entry.work.events);
    return true;
  });
}

absl::Status DeferredFrees::Retire(const StreamState& state) {
  SortInbox();
  HEADROOM_ASSIGN_OR_RETURN(const Event last, ordering_.Mark(state.stream));
  for (Parked& entry : parked_) {
    if (std::erase_if(entry.work.unmarked, [&](const StreamState& unmarked) {
          return unmarked.id == state.id;
        }) > 0) {
      entry.work.events.push_back(last);
    }
  }
  // A declared stream is alive by contract, so its handle identifies it.
  for (auto& [address, work] : declared_) {
    if (std::erase_if(work.unmarked, [&](const StreamState& declared) {
          return declared.stream == state.stream;
        }) > 0) {
      work.events.push_back(last);
    }
  }
  return absl::OkStatus();
}

uint64_t DeferredFrees::Ticket() {
  SortInbox();
  return parked_ever_;
}

void DeferredFrees::DeviceAwaited(uint64_t ticket) {
  for (Parked& entry : parked_) {
    if (entry.serial <= ticket) entry.work.unmarked.clear();
  }
}

void DeferredFrees::AppendEvents(Events& events) {
  for (const Entry& entry : timed_) Append(events, entry.work.events);
}

uint64_t DeferredFrees::GraphBytes() {
  SortInbox();
  uint64_t bytes = 0;
  for (const Entry& entry : parked_) {
    if (!std::ranges::all_of(entry.work.graphs, Expired)) {
      bytes += entry.chunk->size;
    }
  }
  return bytes;
}

bool DeferredFrees::GraphHolds(const Arena& arena) const {
  return std::ranges::any_of(parked_, [&](const Entry& entry) {
    return entry.arena == &arena && !entry.work.graphs.empty();
  });
}

}  // namespace headroom
