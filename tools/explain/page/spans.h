// The addresses that an allocator held, and when: the ground of the map.

#ifndef HEADROOM_TOOLS_EXPLAIN_PAGE_SPANS_H_
#define HEADROOM_TOOLS_EXPLAIN_PAGE_SPANS_H_

#include <vector>

#include "allocator/base/range.h"
#include "tools/model/recording.h"

namespace headroom {

struct HeldSpan {
  Range range;
  Moment from = 0;
  Moment until = Recording::kNever;
  bool joins = false;  // It is one region with the pages that it touches.
};

// In order of address. A trace does not say what was held, so there it is what
// was ever used; and nothing if the pointers are mere labels.
std::vector<HeldSpan> HeldSpans(const Recording& recording);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_PAGE_SPANS_H_
