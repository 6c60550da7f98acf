// A comparison in words.

#ifndef HEADROOM_TOOLS_COMPARE_TEXT_H_
#define HEADROOM_TOOLS_COMPARE_TEXT_H_

#include <string>
#include <vector>

#include "tools/compare/comparison.h"

namespace headroom {

// For a terminal.
std::string ToText(const Comparison& comparison);
std::string ToJson(const Comparison& comparison);

// The parts of the text, which the page has too.
std::string Verdict(const Comparison& comparison);
using TableRow = std::vector<std::string>;
std::vector<TableRow> Table(const Comparison& comparison);  // Header first.
std::vector<std::string> Refusals(const Comparison& comparison);
std::vector<std::string> Footnotes(const Comparison& comparison);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_COMPARE_TEXT_H_
