// A recording, with what explain works out from its events.

#ifndef HEADROOM_TOOLS_EXPLAIN_EVENTS_STORY_H_
#define HEADROOM_TOOLS_EXPLAIN_EVENTS_STORY_H_

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "headroom/out_of_memory.h"
#include "tools/explain/events/leaks.h"
#include "tools/explain/events/phases.h"
#include "tools/explain/events/sites.h"
#include "tools/model/recording.h"

namespace headroom {

using BytesByCategory = std::array<uint64_t, kCategoryNames.size()>;

// A call site's live blocks at one moment.
struct Holder : OwnerUsage {
  Category category = Category::kOther;  // Of most of its bytes.
  uint64_t idle_bytes = 0;               // Kept for later, and not needed then.
  uint32_t stack = 0;                    // The owner of its largest block.
};

struct Holdings {
  Moment moment = 0;
  Phase phase = Phase::kUnknown;
  uint64_t bytes = 0;
  BytesByCategory by_category = {};
  std::vector<Holder> holders;  // Largest first.
};

struct Story {
  explicit Story(Recording recorded);

  bool has_events() const { return !recording.events.empty(); }
  Holdings At(Moment moment) const;
  // Null unless the event that leads to this moment is a failure.
  const Recording::Failure* FailureAt(Moment moment) const;
  // "event 12" or "line 13", as --at takes it.
  std::string NameOfMoment(Moment moment) const;
  // The file's number for the event that leads to a moment; 0 for the start.
  uint64_t PositionOf(Moment moment) const;
  // The moment just after the last event that has this number or a lower one.
  Moment MomentAfter(uint64_t position) const;
  // An owner's frames as "file:line function", innermost first.
  std::vector<std::string> StackOf(uint32_t owner) const;

  Recording recording;
  Phases phases;
  Sites sites;
  std::vector<Leak> leaks;
  bool may_train = false;  // Otherwise no activation waits for anything.
  Holdings peak;
};

std::string FrameText(const Recording::Frame& frame);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_EVENTS_STORY_H_
