// A comparison as one page with plots, which needs no script and no network.

#ifndef HEADROOM_TOOLS_COMPARE_PAGE_H_
#define HEADROOM_TOOLS_COMPARE_PAGE_H_

#include <string>

#include "tools/compare/comparison.h"

namespace headroom {

std::string ToPage(const Comparison& comparison);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_COMPARE_PAGE_H_
