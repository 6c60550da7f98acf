// Queued work, and which of it is ordered before which, by vector clocks.

#ifndef HEADROOM_TESTS_FAKE_CUDA_WORK_H_
#define HEADROOM_TESTS_FAKE_CUDA_WORK_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <random>
#include <utility>
#include <vector>

#include "tests/fake_cuda/breach.h"
#include "tests/fake_cuda/span.h"

namespace fake_cuda {

// One stream's count of work. It outlives the stream while work is queued.
struct Progress {
  uint64_t queued = 0;
  uint64_t finished = 0;
};

// A set of work: for each stream, everything up to a count.
class Clock {
 public:
  void Include(const std::shared_ptr<Progress>& stream, uint64_t count) {
    std::erase_if(counts_, [](const Count& c) { return c.Finished(); });
    for (Count& known : counts_) {
      if (known.stream != stream) continue;
      known.count = std::max(known.count, count);
      return;
    }
    counts_.push_back({stream, count});
  }
  void Include(const Clock& other) {
    for (const Count& c : other.counts_) Include(c.stream, c.count);
  }

  bool Includes(const Progress* stream, uint64_t count) const {
    return std::ranges::any_of(counts_, [&](const Count& c) {
      return c.stream.get() == stream && c.count >= count;
    });
  }
  bool Finished() const {
    return std::ranges::all_of(counts_, &Count::Finished);
  }
  void Finish() const {
    for (const Count& c : counts_) {
      c.stream->finished = std::max(c.stream->finished, c.count);
    }
  }

 private:
  struct Count {
    bool Finished() const { return stream->finished >= count; }

    std::shared_ptr<Progress> stream;
    uint64_t count;
  };

  std::vector<Count> counts_;
};

// The tail of a stream, or of its part in a capture.
struct Tail {
  std::shared_ptr<Progress> progress = std::make_shared<Progress>();
  Clock clock;
};

// The unfinished work of the machine, or all the work of one graph.
class WorkList {
 public:
  struct Work {
    bool IsIn(const Clock& clock) const {
      return clock.Includes(tail.progress.get(), count);
    }

    std::vector<Span> addresses;
    std::vector<Span> physical;
    std::function<void()> run;  // May be empty.
    bool stalled = false;
    int device = 0;
    Tail tail;
    uint64_t count = 0;
  };

  const std::vector<Work>& all() const { return work_; }

  void Queue(Tail& tail, Work work) {
    std::ranges::sort(work.physical, {}, &Span::begin);
    for (const Work& earlier : work_) {
      Require(
          earlier.IsIn(tail.clock) || !Meet(earlier.physical, work.physical),
          "two unordered uses of the same memory");
    }
    work.count = ++tail.progress->queued;
    tail.clock.Include(tail.progress, work.count);
    work.tail = tail;
    work_.push_back(std::move(work));
  }

  bool Uses(Span addresses) const {
    return std::ranges::any_of(work_, [&](const Work& work) {
      return Overlaps(work.addresses, addresses);
    });
  }

  bool IsStalled(const Clock& clock) const {
    return std::ranges::any_of(work_, [&](const Work& work) {
      return work.stalled && work.IsIn(clock);
    });
  }
  void Resume() {
    for (Work& work : work_) work.stalled = false;
  }

  // Runs the work in `clock`, in any order that keeps each piece after those
  // that it follows.
  void Run(const Clock& clock, std::mt19937_64& random) const {
    std::vector<const Work*> left;
    for (const Work& work : work_) {
      if (work.run && work.IsIn(clock)) left.push_back(&work);
    }
    while (!left.empty()) {
      // The oldest forerunner of any piece has none of its own.
      const Clock& wanted = left[random() % left.size()]->tail.clock;
      const auto ready = std::ranges::find_if(
          left, [&](const Work* work) { return work->IsIn(wanted); });
      (*ready)->run();
      left.erase(ready);
    }
  }

  void Finish(const Clock& clock) {
    clock.Finish();
    std::erase_if(work_, [](const Work& work) {
      return work.tail.progress->finished >= work.count;
    });
  }

 private:
  // Both are sorted.
  static bool Meet(const std::vector<Span>& a, const std::vector<Span>& b) {
    for (auto i = a.begin(), j = b.begin(); i != a.end() && j != b.end();
         i->end() < j->end() ? ++i : ++j) {
      if (i->Overlaps(*j)) return true;
    }
    return false;
  }
  static bool Overlaps(const std::vector<Span>& spans, Span span) {
    return std::ranges::any_of(spans, [&](Span s) { return s.Overlaps(span); });
  }

  std::vector<Work> work_;
};

}  // namespace fake_cuda

#endif  // HEADROOM_TESTS_FAKE_CUDA_WORK_H_
