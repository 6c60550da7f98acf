#include "tools/model/read/pickle.h"

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "tools/model/read/document.h"

namespace headroom {
namespace {

// The names of Python's pickle module.
enum Opcode : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  kBinFloat = 'G',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNoneValue = 'N',
  kBinString = 'T',
  kShortBinString = 'U',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8a,
  kShortBinUnicode = 0x8c,
  kBinUnicode8 = 0x8d,
  kEmptySet = 0x8f,
  kAddItems = 0x90,
  kMemoize = 0x94,
  kFrame = 0x95,
};

using Id = Document::Id;
using Type = Document::Type;

// Far above real snapshots, which batch 1,000 items.
constexpr size_t kMaxStack = 1'000'000;

class Parser {
 public:
  Parser(absl::string_view bytes, Document& document)
      : document_(document), size_(bytes.size()), rest_(bytes) {}

  Id Run() {
    for (uint8_t opcode; (opcode = Read<uint8_t>()) != kStop;) {
      Execute(opcode);
      // Data takes several bytes a value; only a bomb packs them tighter.
      Require(document_.size() < kMaxStack + offset() / 3,
              "it is over the limit of one value in three bytes");
    }
    return Top();
  }

  size_t offset() const { return size_ - rest_.size(); }

 private:
  void Execute(uint8_t opcode) {
    switch (opcode) {
      case kProto:
        return Require(Read<uint8_t>() <= 5, "its protocol is newer than 5");
      case kFrame:
        Take(8);
        return;
      case kMark:
        Require(marks_.size() < Document::kMaxNesting,
                "it nests over the limit of 100 deep");
        return marks_.push_back(stack_.size());

      case kNoneValue:
        return Push(Document::kNone);
      case kBinFloat:
        Take(8);
        return Push(Document::kNone);
      case kNewTrue:
        return PushCount(1);
      case kNewFalse:
        return PushCount(0);
      case kBinInt1:
        return PushCount(Read<uint8_t>());
      case kBinInt2:
        return PushCount(Read<uint16_t>());
      case kBinInt:
        return PushSigned(Take(4));
      case kLong1:
        return PushSigned(Take(Read<uint8_t>()));
      case kShortBinUnicode:
      case kShortBinString:
      case kShortBinBytes:
        return PushText(Read<uint8_t>());
      case kBinUnicode:
      case kBinString:
      case kBinBytes:
        return PushText(Read<uint32_t>());
      case kBinUnicode8:
        return PushText(Read<uint64_t>());

      case kEmptyDict:
        return Push(document_.AddContainer(Type::kDictionary));
      case kEmptyList:
      case kEmptyTuple:
      case kEmptySet:
        return Push(document_.AddContainer(Type::kList));
      case kTuple1:
      case kTuple2:
      case kTuple3:
        return MakeTuple(Last(opcode - kTuple1 + 1));
      case kTuple:
        return MakeTuple(PopMark());
      case kAppend:
        return Extend(Last(1), Type::kList);
      case kAppends:
      case kAddItems:
        return Extend(PopMark(), Type::kList);
      case kSetItem:
        return Extend(Last(2), Type::kDictionary);
      case kSetItems:
        return Extend(PopMark(), Type::kDictionary);

      case kMemoize:
        return Remember(memo_.size());
      case kBinPut:
        return Remember(Read<uint8_t>());
      case kLongBinPut:
        return Remember(Read<uint32_t>());
      case kBinGet:
        return Recall(Read<uint8_t>());
      case kLongBinGet:
        return Recall(Read<uint32_t>());
      default:
        throw std::invalid_argument(absl::StrFormat(
            "opcode %#04x is not plain data, and nothing in a pickle is ever "
            "imported or called",
            opcode));
    }
  }

  static void Require(bool holds, const char* otherwise) {
    if (!holds) throw std::invalid_argument(otherwise);
  }

  absl::string_view Take(uint64_t length) {
    Require(length <= rest_.size(), "it is cut short");
    const absl::string_view taken(rest_.data(), length);
    rest_.remove_prefix(length);
    return taken;
  }

  template <typename T>
  T Read() {
    static_assert(std::endian::native == std::endian::little);
    T value;
    std::memcpy(&value, Take(sizeof(T)).data(), sizeof(T));
    return value;
  }

  void Push(Id id) {
    Require(stack_.size() < kMaxStack,
            "it stacks over the limit of 1,000,000 values");
    stack_.push_back(id);
  }
  void PushCount(uint64_t count) { Push(document_.AddCount(count)); }

  // Negative and huge numbers are never sizes or addresses.
  void PushSigned(absl::string_view digits) {
    const bool negative = !digits.empty() && (digits.back() & 0x80) != 0;
    absl::ConsumeSuffix(&digits, absl::string_view("\0", 1));
    if (negative || digits.size() > sizeof(uint64_t))
      return Push(Document::kNone);
    uint64_t count = 0;
    std::memcpy(&count, digits.data(), digits.size());
    PushCount(count);
  }

  void PushText(uint64_t length) { Push(document_.AddText(Take(length))); }

  // These two return where some values at the top of the stack begin.
  size_t Last(size_t count) const {
    Require(count <= stack_.size(), "a value is missing");
    return stack_.size() - count;
  }
  size_t PopMark() {
    Require(!marks_.empty() && marks_.back() <= stack_.size(),
            "a mark is missing");
    const size_t first = marks_.back();
    marks_.pop_back();
    return first;
  }
  Id Top() const { return stack_[Last(1)]; }

  void MakeTuple(size_t first) {
    const Id tuple = document_.AddContainer(Type::kList);
    MoveItems(first, tuple);
    Push(tuple);
  }

  void Extend(size_t first, Type type) {
    Require(first > 0 && document_.TypeOf(stack_[first - 1]) == type,
            "items are added to a value of the wrong type");
    MoveItems(first, stack_[first - 1]);
  }

  void MoveItems(size_t first, Id container) {
    document_.Append(container, absl::MakeConstSpan(stack_).subspan(first));
    stack_.resize(first);
  }

  // Python numbers its memo in order, from 0 or 1.
  void Remember(size_t index) {
    Require(index <= memo_.size() + 1, "its memo is out of order");
    while (index >= memo_.size()) memo_.push_back(Document::kNone);
    memo_[index] = Top();
  }
  void Recall(size_t index) {
    Require(index < memo_.size(), "it refers to a value that it never stored");
    Push(memo_[index]);
  }

  Document& document_;
  size_t size_;
  absl::string_view rest_;
  std::vector<Id> stack_;
  std::vector<size_t> marks_;
  std::vector<Id> memo_;
};

}  // namespace

Document ParsePickle(absl::string_view bytes) {
  Document document;
  document.ReserveFor(bytes.size());
  Parser parser(bytes, document);
  try {
    document.set_root(parser.Run());
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(absl::StrCat(
        "not a readable pickle at byte ", parser.offset(), ": ", error.what()));
  }
  return document;
}

}  // namespace headroom
