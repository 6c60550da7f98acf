// Numbers, text, lists and dictionaries, as a pickle or JSON holds them.

#ifndef HEADROOM_TOOLS_MODEL_READ_DOCUMENT_H_
#define HEADROOM_TOOLS_MODEL_READ_DOCUMENT_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "headroom/bytes.h"

namespace headroom {

class Document {
 public:
  // Of the input that one is made from. It keeps every index within 32 bits.
  static constexpr uint64_t kMaxBytes = 2 * kGiB;
  // Far above real snapshots, which nest 8 deep.
  static constexpr size_t kMaxNesting = 100;

  // Names a value. One that the input shares has one id.
  using Id = uint32_t;
  static constexpr Id kNone = 0;

  enum class Type : uint8_t { kNone, kCount, kReal, kText, kList, kDictionary };

  Id root() const { return root_; }
  size_t size() const { return values_.size(); }
  size_t total_items() const { return items_.size(); }
  Type TypeOf(Id id) const { return values_[id].type; }

  // Each gives nothing for a value of another type. A count is a whole number
  // from 0 to 2^64 - 1, and true is 1.
  std::optional<uint64_t> Count(Id id) const;
  std::optional<double> Number(Id id) const;
  absl::string_view Text(Id id) const;
  absl::Span<const Id> Items(Id id) const;
  Id Get(Id dictionary, absl::string_view key) const;

  // For parsers.
  Id AddCount(uint64_t count) { return Add({count, 0, Type::kCount}); }
  Id AddReal(double real);
  Id AddText(absl::string_view text);
  Id AddContainer(Type type) { return Add({.type = type}); }
  // A dictionary's items alternate keys with values.
  void Append(Id container, absl::Span<const Id> items);
  void set_root(Id root) { root_ = root; }
  // Pages that stay untouched cost nothing, and growing would copy the rest.
  void ReserveFor(size_t input_bytes);
  void Clear();

 private:
  struct Value {
    // The number; or where the text is in `text_`, or the items in `items_`.
    uint64_t data = 0;
    uint32_t size = 0;
    Type type = Type::kNone;
    bool has_spare_room = false;  // The items have room up to a power of two.
  };

  Id Add(Value value) {
    values_.push_back(value);
    return values_.size() - 1;
  }
  absl::Span<const Id> Contents(Id id, Type type) const;

  std::vector<Value> values_ = {Value()};
  std::vector<Id> items_;
  std::string text_;
  Id root_ = kNone;
};

}  // namespace headroom

#endif  // HEADROOM_TOOLS_MODEL_READ_DOCUMENT_H_
