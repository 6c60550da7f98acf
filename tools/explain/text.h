// Explanations for a terminal: one screen, 80 columns, no control characters.

#ifndef HEADROOM_TOOLS_EXPLAIN_TEXT_H_
#define HEADROOM_TOOLS_EXPLAIN_TEXT_H_

#include <cstddef>
#include <string>

#include "headroom/diagnosis.h"
#include "tools/explain/diff.h"
#include "tools/explain/explanation.h"

namespace headroom {

std::string ToText(const Explanation& explanation, bool with_stacks = false);
std::string ToText(const Growth& growth);

// An owner's name, made printable and cut to fit.
std::string ShortName(const std::string& name, size_t columns);

// The arithmetic with a capital and a full stop.
std::string ArithmeticSentence(const Diagnosis& diagnosis);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_TEXT_H_
