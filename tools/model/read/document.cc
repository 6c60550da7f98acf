#include "tools/model/read/document.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace headroom {

std::optional<uint64_t> Document::Count(Id id) const {
  if (TypeOf(id) != Type::kCount) return std::nullopt;
  return values_[id].data;
}

std::optional<double> Document::Number(Id id) const {
  if (TypeOf(id) == Type::kReal) return std::bit_cast<double>(values_[id].data);
  return Count(id);
}

absl::string_view Document::Text(Id id) const {
  if (TypeOf(id) != Type::kText) return "";
  return {text_.data() + values_[id].data, values_[id].size};
}

absl::Span<const Document::Id> Document::Contents(Id id, Type type) const {
  if (TypeOf(id) != type) return {};
  return {items_.data() + values_[id].data, values_[id].size};
}

absl::Span<const Document::Id> Document::Items(Id id) const {
  return Contents(id, Type::kList);
}

Document::Id Document::Get(Id dictionary, absl::string_view key) const {
  // A record has a dozen fields, so a look-up need not search further.
  constexpr size_t kMaxFields = 64;
  const absl::Span<const Id> fields =
      Contents(dictionary, Type::kDictionary).subspan(0, 2 * kMaxFields);
  for (size_t i = 0; i + 1 < fields.size(); i += 2) {
    if (Text(fields[i]) == key) return fields[i + 1];
  }
  return kNone;
}

Document::Id Document::AddReal(double real) {
  return Add({std::bit_cast<uint64_t>(real), 0, Type::kReal});
}

Document::Id Document::AddText(absl::string_view text) {
  const size_t start = text_.size();
  text_.append(text.data(), text.size());
  return Add({start, static_cast<uint32_t>(text.size()), Type::kText});
}

// Most containers are filled at once and take no more room than they need. One
// that grows again moves, and doubles to keep the copying linear.
void Document::Append(Id container, absl::Span<const Id> items) {
  Value& value = values_[container];
  const uint32_t size = value.size + items.size();
  const uint32_t room =
      value.has_spare_room ? std::bit_ceil(value.size) : value.size;
  if (size > room) {
    value.has_spare_room = value.size > 0;
    const size_t moved = items_.size();
    items_.resize(moved + (value.has_spare_room ? std::bit_ceil(size) : size));
    std::copy_n(items_.begin() + value.data, value.size,
                items_.begin() + moved);
    value.data = moved;
  }
  std::ranges::copy(items, items_.begin() + value.data + value.size);
  value.size = size;
}

void Document::ReserveFor(size_t input_bytes) {
  values_.reserve(input_bytes / 8);
  items_.reserve(input_bytes / 2);
}

void Document::Clear() {
  values_.resize(1);
  items_.clear();
  text_.clear();
  root_ = kNone;
}

}  // namespace headroom
