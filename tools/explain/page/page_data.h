// What the page's scripts draw from. memory.js and events.js read it.

#ifndef HEADROOM_TOOLS_EXPLAIN_PAGE_PAGE_DATA_H_
#define HEADROOM_TOOLS_EXPLAIN_PAGE_PAGE_DATA_H_

#include <string>

#include "tools/explain/explanation.h"

namespace headroom {

// The explanation's JSON, with every block and event added.
std::string PageData(const Explanation& explanation);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_PAGE_PAGE_DATA_H_
