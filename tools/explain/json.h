// Explanations for programs. docs/explain.md lists the keys.

#ifndef HEADROOM_TOOLS_EXPLAIN_JSON_H_
#define HEADROOM_TOOLS_EXPLAIN_JSON_H_

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "tools/explain/diff.h"
#include "tools/explain/explanation.h"

namespace headroom {

using Json = nlohmann::ordered_json;

// Each is one object on one line, in ASCII, and safe inside a <script>.
std::string ToJson(const Explanation& explanation);
std::string ToJson(const Growth& growth);
std::string Serialize(const Json& json);

// For the page, which adds to it.
Json ExplanationJson(const Explanation& explanation);
Json OrNull(std::optional<uint64_t> value);
// Addresses are strings because JavaScript's numbers end at 2^53.
std::string HexAddress(uint64_t address);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_JSON_H_
