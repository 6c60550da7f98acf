#include "tools/model/read/json.h"

#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "headroom/bytes.h"
#include "tools/model/read/block_reader.h"
#include "tools/model/read/document.h"

namespace headroom {
namespace {

using Id = Document::Id;
using Type = Document::Type;

// The input, with the members that RapidJSON asks of a stream.
class BlockStream {
 public:
  using Ch = char;

  BlockStream(std::string head, BlockReader read_block)
      : block_(std::move(head)), read_block_(read_block) {
    if (block_.empty()) Refill();
  }

  // The parser holds on to what it reads, so only so much may follow.
  void Allow(uint64_t bytes, const char* complaint) {
    allowed_end_ = Tell() + bytes;
    complaint_ = complaint;
  }
  bool at_end() const { return block_.empty(); }

  char Peek() const { return block_[offset_]; }
  char Take() {
    const char taken = Peek();
    if (++offset_ >= block_.size()) Refill();
    return taken;
  }
  size_t Tell() const { return passed_ + offset_; }

  // Only for parsing in place.
  static char* PutBegin() { return nullptr; }
  static void Put(char) {}
  static size_t PutEnd(char*) { return 0; }

 private:
  [[gnu::noinline]] void Refill() {
    passed_ += block_.size();
    offset_ = 0;
    if (passed_ > allowed_end_) throw std::invalid_argument(complaint_);
    block_.clear();
    while (block_.empty() && read_block_(block_)) {
    }
  }

  std::string block_;
  BlockReader read_block_;
  size_t offset_ = 0;
  uint64_t passed_ = 0;
  uint64_t allowed_end_ = Document::kMaxBytes;
  const char* complaint_ =
      "the file is over the limit of 2.00 GiB for its format";
};

// Builds the file's document, or while among trace events, one for each.
class Handler {
 public:
  Handler(BlockStream& stream, TraceEventVisitor visit, JsonFile& file)
      : stream_(stream), visit_(visit), file_(file) {}

  bool Null() { return Push(Document::kNone); }
  bool Bool(bool value) { return Uint64(value ? 1 : 0); }
  bool Uint(unsigned value) { return Uint64(value); }
  bool Uint64(uint64_t value) { return Push(target().AddCount(value)); }
  bool Int(int value) { return Double(value); }
  bool Int64(int64_t value) { return Double(static_cast<double>(value)); }
  bool Double(double value) {
    // A file that has been through pandas has 512.0 for 512.
    const bool whole =
        value >= 0 && value < 0x1p53 && value == std::floor(value);
    return whole ? Uint64(static_cast<uint64_t>(value))
                 : Push(target().AddReal(value));
  }
  bool String(const char* start, rapidjson::SizeType size, bool) {
    const absl::string_view text(start, size);
    if (among_events()) return Push(event_.AddText(text));
    // A snapshot spells out each frame again for every stack that has it.
    Id& known = texts_[text];
    if (known == Document::kNone) known = file_.document.AddText(text);
    return Push(known);
  }

  static bool RawNumber(const char*, rapidjson::SizeType, bool) {
    return false;
  }

  bool Key(const char* start, rapidjson::SizeType size, bool copy) {
    return String(start, size, copy);
  }
  bool StartObject() { return Open(); }
  bool EndObject(rapidjson::SizeType) { return Close(Type::kDictionary); }
  bool StartArray() {
    const bool holds_events =
        starts_.size() == 1 && !among_events() && !stack_.empty() &&
        file_.document.Text(stack_.back()) == "traceEvents";
    Open();
    if (holds_events) BeginEvents();
    return true;
  }
  bool EndArray(rapidjson::SizeType) {
    if (starts_.size() == events_depth_) events_depth_ = 0;
    return Close(Type::kList);
  }

  bool among_events() const { return events_depth_ != 0; }
  Id root() const { return stack_.back(); }

 private:
  Document& target() { return among_events() ? event_ : file_.document; }

  bool Open() {
    if (starts_.size() == Document::kMaxNesting) {
      throw std::invalid_argument("it nests over the limit of 100 deep");
    }
    starts_.push_back(stack_.size());
    return true;
  }

  bool Close(Type type) {
    const Id container = target().AddContainer(type);
    target().Append(container,
                    absl::MakeConstSpan(stack_).subspan(starts_.back()));
    stack_.resize(starts_.back());
    starts_.pop_back();
    return Push(container);
  }

  bool Push(Id value) {
    if (among_events() && starts_.size() == events_depth_) {
      event_.set_root(value);
      visit_(event_);
      event_.Clear();
      AllowOneEvent();
    } else if (starts_.size() == 1 && stack_.empty() &&
               file_.document.Get(value, "ph") != Document::kNone) {
      // The first item shows that the file is a bare list of events.
      file_.document.set_root(value);
      visit_(file_.document);
      BeginEvents();
    } else {
      stack_.push_back(value);
    }
    return true;
  }

  void BeginEvents() {
    file_.has_trace_events = true;
    events_depth_ = starts_.size();
    AllowOneEvent();
  }
  void AllowOneEvent() {
    stream_.Allow(64 * kMiB, "a trace event is over the limit of 64 MiB");
  }

  BlockStream& stream_;
  TraceEventVisitor visit_;
  JsonFile& file_;
  Document event_;
  std::vector<Id> stack_;       // The items so far of the open containers,
  std::vector<size_t> starts_;  // and where each container's begin.
  size_t events_depth_ = 0;     // That of the list of events, while it is open.
  absl::flat_hash_map<std::string, Id> texts_;
};

}  // namespace

JsonFile ParseJson(std::string head, BlockReader read_block,
                   TraceEventVisitor visit) {
  JsonFile file;
  BlockStream stream(std::move(head), read_block);
  Handler handler(stream, visit, file);
  // Python writes NaN, and profilers have left commas at the ends of lists.
  const rapidjson::ParseResult result =
      rapidjson::Reader()
          .Parse<rapidjson::kParseNanAndInfFlag |
                 rapidjson::kParseTrailingCommasFlag>(stream, handler);
  file.cut_short = result.IsError() && stream.at_end();
  if (!result.IsError()) {
    file.document.set_root(handler.root());
  } else if (!file.cut_short || !file.has_trace_events) {
    throw std::invalid_argument(absl::StrCat(
        "not readable JSON at byte ", result.Offset(), ": ",
        file.cut_short ? "it is cut short"
                       : rapidjson::GetParseError_En(result.Code())));
  }
  return file;
}

}  // namespace headroom
