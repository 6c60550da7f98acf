#include "tools/explain/incident.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "headroom/diagnosis.h"

namespace headroom {
namespace {

using Field = std::optional<uint64_t> MemoryFigures::*;

constexpr std::array<std::pair<const char*, Field>, 7> kFigureNames = {{
    {"requested", &MemoryFigures::requested},
    {"capacity", &MemoryFigures::capacity},
    {"cap", &MemoryFigures::cap},
    {"budget", &MemoryFigures::budget},
    {"reserved", &MemoryFigures::reserved},
    {"in_use", &MemoryFigures::in_use},
    {"device_free", &MemoryFigures::device_free},
}};

}  // namespace

Numbers Incident::AllNumbers() const {
  Numbers all = other_numbers;
  for (const auto& [name, field] : kFigureNames) {
    if (figures.*field) all[name] = static_cast<double>(*(figures.*field));
  }
  return all;
}

void Incident::SetNumber(const std::string& name, uint64_t value) {
  for (const auto& [figure, field] : kFigureNames) {
    if (name != figure) continue;
    figures.*field = value;
    return;
  }
  other_numbers[name] = static_cast<double>(value);
}

}  // namespace headroom
