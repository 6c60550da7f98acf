// The playbook's arithmetic, and the sentences that it is written into.

#ifndef HEADROOM_TOOLS_EXPLAIN_PLAYBOOK_FORMULA_H_
#define HEADROOM_TOOLS_EXPLAIN_PLAYBOOK_FORMULA_H_

#include <optional>
#include <string>

#include "tools/explain/incident.h"

namespace headroom {

// Unset if it needs a number that is missing, or if it comes to zero or less:
// there is then no shortfall, or no value that would fit.
std::optional<double> Evaluate(const std::string& formula, Numbers numbers);

// Works out each {formula} and {size: formula}. One that is unset drops the
// [[brackets]] that it is in, or outside them the whole sentence.
std::optional<std::string> FillIn(const std::string& sentence,
                                  const Numbers& numbers);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_PLAYBOOK_FORMULA_H_
