#include "tools/model/read/torch_snapshot.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "allocator/base/range.h"
#include "tools/model/history.h"
#include "tools/model/read/device_choice.h"
#include "tools/model/read/document.h"
#include "tools/model/recording.h"
#include "tools/model/recording_builder.h"

namespace headroom {
namespace {

using Id = Document::Id;

// After "free_requested", another stream may still be using the block.
bool IsFree(absl::string_view action) {
  return action == "free_completed" || action == "free";
}

class Reader {
 public:
  explicit Reader(const Document& document)
      : document_(document),
        items_left_(4 * document.total_items()),
        interned_(document.size(), kNotInterned) {
    const Id root = document.root();
    // torch.cuda.memory_snapshot() gives the segments alone.
    const Id segments = document.Get(root, "segments");
    segments_ = List(segments == Document::kNone ? root : segments);
    traces_ = List(root, "device_traces");
    if (segments == Document::kNone &&
        (segments_.empty() ||
         document.Get(segments_[0], "blocks") == Document::kNone)) {
      throw std::invalid_argument("it has no \"segments\"");
    }
  }

  Recording Read(std::optional<uint64_t> device) && {
    ChooseDevice(Claims(), device, recording_);
    ReadSettings(document_.Get(document_.root(), "allocator_settings"));
    if (recording_.device < traces_.size()) {
      for (const Id event : List(traces_[recording_.device])) ReadEvent(event);
    }
    recording_.segments_at_end = Recording::Segments();
    for (const Id segment : segments_) {
      if (IsOnDevice(segment)) ReadSegment(segment);
    }
    ReadAnnotations();
    recording_.reserved_at_start = 0;
    for (const auto& [address, segment] : SegmentsAt(recording_, 0)) {
      *recording_.reserved_at_start += segment.size;
    }
    return std::move(builder_).Finish();
  }

 private:
  static constexpr uint32_t kNotInterned = std::numeric_limits<uint32_t>::max();

  // A pickle can list one list many times over, and so be vast for its size.
  absl::Span<const Id> List(Id id) {
    const absl::Span<const Id> items = document_.Items(id);
    if (items.size() > items_left_) {
      throw std::invalid_argument(
          "it repeats itself to more records than it has bytes");
    }
    items_left_ -= items.size();
    return items;
  }
  absl::Span<const Id> List(Id record, const char* key) {
    return List(document_.Get(record, key));
  }

  std::optional<uint64_t> Find(Id record, const char* key) const {
    return document_.Count(document_.Get(record, key));
  }
  uint64_t Count(Id record, const char* key) const {
    if (const auto count = Find(record, key)) return *count;
    throw std::invalid_argument(
        absl::StrCat("a record has no whole number \"", key, "\""));
  }
  uint64_t CountOrZero(Id record, const char* key) const {
    return Find(record, key).value_or(0);
  }
  absl::string_view Text(Id record, const char* key) const {
    return document_.Text(document_.Get(record, key));
  }
  bool IsOnDevice(Id record) const {
    return CountOrZero(record, "device") == recording_.device;
  }

  DeviceClaims Claims() {
    DeviceClaims claims;
    for (const Id segment : segments_) {
      uint64_t& live = claims[CountOrZero(segment, "device")].peak_bytes;
      for (const Id block : List(segment, "blocks")) {
        if (Text(block, "state") != "inactive") live += Count(block, "size");
      }
    }
    for (size_t device = 0; device < traces_.size(); ++device) {
      const absl::Span<const Id> events = List(traces_[device]);
      if (events.empty()) continue;
      DeviceClaim& claim = claims[device];
      uint64_t live = claim.peak_bytes;
      for (auto undone = events.rbegin(); undone != events.rend(); ++undone) {
        const absl::string_view action = Text(*undone, "action");
        if (action == "alloc") live = ExcessOver(live, Count(*undone, "size"));
        if (IsFree(action)) live += Count(*undone, "size");
        claim.failed |= action == "oom";
        claim.peak_bytes = std::max(claim.peak_bytes, live);
      }
    }
    return claims;
  }

  void ReadSettings(Id settings) {
    recording_.torch = {
        .expandable_segments =
            CountOrZero(settings, "expandable_segments") != 0,
        .max_split_size = CountOrZero(settings, "max_split_size") != 0};
  }

  // Stacks and frames are shared, so each is interned once, by its id.
  uint32_t OwnerOf(Id record) {
    const Id frames = document_.Get(record, "frames");
    if (document_.Items(frames).empty()) return Recording::kNoOwner;
    if (interned_[frames] != kNotInterned) return interned_[frames];
    stack_.clear();
    for (const Id frame : List(frames)) {
      if (document_.TypeOf(frame) != Document::Type::kDictionary) continue;
      if (interned_[frame] == kNotInterned) {
        interned_[frame] =
            builder_.Frame(Text(frame, "filename"), Text(frame, "name"),
                           CountOrZero(frame, "line"));
      }
      stack_.push_back(interned_[frame]);
    }
    return interned_[frames] = builder_.OwnerWithStack(stack_);
  }

  // Events give the size requested, and PyTorch rounds that up.
  Recording::Block BlockOf(Id event) {
    const uint64_t requested = Count(event, "size");
    return {.address = Count(event, "addr"),
            .requested = requested,
            .size = std::max(requested, RoundUp(requested, 512)),
            .category = builder_.Category(Text(event, "category"))};
  }

  void ReadEvent(Id event) {
    const RecordingBuilder::Stamp stamp = {
        ++recording_.records, CountOrZero(event, "stream"),
        static_cast<int64_t>(CountOrZero(event, "time_us"))};
    const absl::string_view action = Text(event, "action");
    const auto segment = [&] {
      return Recording::Segment{.address = Count(event, "addr"),
                                .size = Count(event, "size"),
                                .expandable = absl::EndsWith(action, "map")};
    };
    if (action == "alloc") {
      Recording::Block block = BlockOf(event);
      block.owner = OwnerOf(event);
      builder_.Allocate(stamp, block);
    } else if (IsFree(action)) {
      // Its stack may say where the block died, not who made it.
      builder_.Free(stamp, BlockOf(event));
    } else if (action == "segment_alloc" || action == "segment_map") {
      builder_.Reserve(stamp, segment());
    } else if (action == "segment_free" || action == "segment_unmap") {
      builder_.Release(stamp, segment());
    } else if (action == "oom") {
      builder_.Fail(stamp, {.requested = Count(event, "size"),
                            .owner = OwnerOf(event),
                            .device_free = Find(event, "device_free")});
    }
  }

  void ReadSegment(Id record) {
    const std::optional<uint64_t> expandable = Find(record, "is_expandable");
    const Recording::Segment segment = {
        .address = Count(record, "address"),
        .size = Count(record, "total_size"),
        .stream = builder_.Stream(CountOrZero(record, "stream")),
        .expandable = expandable == 1,
        .small = Text(record, "segment_type") == "small",
        .private_pool = std::ranges::any_of(
            List(record, "segment_pool_id"),
            [&](Id part) { return document_.Count(part) != 0; })};
    (*recording_.segments_at_end)[segment.address] = segment;
    recording_.torch->before_expandable_segments = !expandable;
    recording_.torch->expandable_segments |= segment.expandable;

    Address address = segment.address;
    for (const Id block : List(record, "blocks")) {
      const absl::string_view state = Text(block, "state");
      const uint64_t size = Count(block, "size");
      if (state != "inactive" && size > 0) {
        // Before 2.1, the stack was in the first entry of a history.
        const absl::Span<const Id> history = List(block, "history");
        const uint64_t requested = CountOrZero(block, "requested_size");
        builder_.AddSurvivor(
            {.address = address,
             .requested = requested == 0 ? size : std::min(requested, size),
             .size = size,
             .owner = OwnerOf(history.empty() ? block : history[0]),
             .stream = segment.stream,
             .category = builder_.Category(Text(block, "category")),
             .pending = state != "active_allocated"});
      }
      address += size;
    }
  }

  // Each record_function() leaves a START and an END.
  void ReadAnnotations() {
    absl::btree_map<absl::string_view, std::vector<int64_t>> open;
    for (const Id mark : List(document_.root(), "external_annotations")) {
      if (!IsOnDevice(mark)) continue;
      const absl::string_view name = Text(mark, "name").substr(0, 200);
      const auto time_us = static_cast<int64_t>(CountOrZero(mark, "time_us"));
      std::vector<int64_t>& starts = open[name];
      if (Text(mark, "stage") == "START") {
        starts.push_back(time_us);
      } else {
        builder_.Annotate(name, starts.empty() ? 0 : starts.back(), time_us);
        if (!starts.empty()) starts.pop_back();
      }
    }
    for (const auto& [name, starts] : open) {
      for (const int64_t start : starts) {
        builder_.Annotate(name, start, std::numeric_limits<int64_t>::max());
      }
    }
  }

  const Document& document_;
  size_t items_left_;
  std::vector<uint32_t> interned_;  // The owner or the frame, by id.
  std::vector<uint32_t> stack_;
  absl::Span<const Id> segments_;
  absl::Span<const Id> traces_;
  RecordingBuilder builder_{{"pytorch_snapshot", "PyTorch memory snapshot"},
                            "(no stack recorded)"};
  Recording& recording_ = builder_.recording();
};

}  // namespace

Recording ReadTorchSnapshot(const Document& document,
                            std::optional<uint64_t> device) try {
  return Reader(document).Read(device);
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument(
      absl::StrCat("not a usable PyTorch memory snapshot: ", error.what()));
}

}  // namespace headroom
