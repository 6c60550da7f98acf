#include "allocator/backend/process.h"

#include <pthread.h>

#include <cstdlib>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

namespace headroom {
namespace {

struct Watchers {
  void Notify(ProcessEvent event) const {
    for (const auto* on_event : all) (*on_event)(event);
  }

  std::mutex mutex;
  std::vector<const std::function<void(ProcessEvent)>*> all;
};

Watchers& GetWatchers() {
  static Watchers* const watchers = [] {
    pthread_atfork([] { GetWatchers().mutex.lock(); },
                   [] { GetWatchers().mutex.unlock(); },
                   [] {
                     GetWatchers().Notify(ProcessEvent::kForked);
                     GetWatchers().mutex.unlock();
                   });
    ProcessWatch::AnnounceExitFirst();
    return new Watchers;
  }();
  return *watchers;
}

}  // namespace

ProcessWatch::ProcessWatch(std::function<void(ProcessEvent)> on_event)
    : on_event_(std::move(on_event)) {
  const std::scoped_lock lock(GetWatchers().mutex);
  GetWatchers().all.push_back(&on_event_);
}

ProcessWatch::~ProcessWatch() {
  const std::scoped_lock lock(GetWatchers().mutex);
  std::erase(GetWatchers().all, &on_event_);
}

void ProcessWatch::AnnounceExitFirst() {
  std::atexit([] {
    const std::scoped_lock lock(GetWatchers().mutex);
    GetWatchers().Notify(ProcessEvent::kExiting);
  });
}

}  // namespace headroom
