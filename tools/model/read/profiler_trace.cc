#include "tools/model/read/profiler_trace.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "allocator/base/range.h"
#include "tools/model/read/device_choice.h"
#include "tools/model/read/document.h"
#include "tools/model/read/json.h"
#include "tools/model/recording.h"
#include "tools/model/recording_builder.h"

namespace headroom {
namespace {

using Id = Document::Id;

constexpr uint64_t kCudaDeviceType = 1;
constexpr size_t kDeepestStack = 256;

// Nothing for a number that no time or size could be.
std::optional<double> NumberIn(const Document& event, Id record,
                               const char* key) {
  const std::optional<double> number = event.Number(event.Get(record, key));
  return number && std::abs(*number) < 0x1p61 ? number : std::nullopt;
}

// Profilers give it as a number or as text.
uint32_t ThreadOf(const Document& event) {
  const Id thread = event.Get(event.root(), "tid");
  return event.Count(thread).value_or(absl::HashOf(event.Text(thread)));
}

// A Python function's span is named "train.py(12): step".
uint32_t FrameNamed(absl::string_view name, RecordingBuilder& builder) {
  const size_t close = name.find("): ");
  const size_t open = name.rfind('(', close);
  uint64_t line = 0;
  if (close != name.npos && open != name.npos &&
      absl::SimpleAtoi(name.substr(open + 1, close - open - 1), &line)) {
    return builder.Frame(name.substr(0, open), name.substr(close + 3), line);
  }
  return builder.Frame("", name, 0);
}

}  // namespace

void ProfilerTrace::Add(const Document& event) {
  const absl::string_view name = event.Text(event.Get(event.root(), "name"));
  const absl::string_view kind = event.Text(event.Get(event.root(), "cat"));
  if (name == "[memory]" || name == "[OutOfMemory]") {
    AddMemoryEvent(event, name != "[memory]");
  } else if (kind == "cpu_op" || kind == "Operator" ||
             kind == "python_function" || kind == "user_annotation") {
    AddSpan(event, kind == "user_annotation");
  }
}

void ProfilerTrace::AddMemoryEvent(const Document& event, bool failed) {
  const Id args = event.Get(event.root(), "args");
  const auto count = [&](const char* key) {
    return event.Count(event.Get(args, key));
  };
  const std::optional<uint64_t> device_type = count("Device Type");
  if (device_type && device_type != kCudaDeviceType) return;
  const std::optional<double> time_us = NumberIn(event, event.root(), "ts");
  const std::optional<double> bytes = NumberIn(event, args, "Bytes");
  if (!device_type || !time_us || !bytes || (!failed && !count("Addr"))) {
    throw std::invalid_argument(absl::StrCat(
        "GPU memory event ", memory_events_ + 1,
        R"( lacks a number for "ts", "Device Type", "Bytes" or "Addr")"));
  }
  if (++memory_events_ > RecordingBuilder::kMaxEvents) {
    throw std::invalid_argument(RecordingBuilder::kTooManyEvents);
  }
  by_device_[count("Device Id").value_or(0)].push_back(
      {.time_us = *time_us,
       .address = count("Addr").value_or(0),
       .bytes = static_cast<int64_t>(*bytes),
       .allocated = count("Total Allocated"),
       .reserved = count("Total Reserved"),
       .thread = ThreadOf(event),
       .place_in_file = static_cast<uint32_t>(memory_events_),
       .failed = failed});
}

void ProfilerTrace::AddSpan(const Document& event, bool is_annotation) {
  const std::optional<double> begin = NumberIn(event, event.root(), "ts");
  const std::optional<double> duration = NumberIn(event, event.root(), "dur");
  if (!begin || !duration) return;
  if (spans_.size() == kMaxSpans || frames_.size() == kMaxSpanNames) {
    dropped_spans_ = true;
    return;
  }
  const auto [named, is_new] = frames_.try_emplace(
      event.Text(event.Get(event.root(), "name")).substr(0, 400));
  if (is_new) named->second = FrameNamed(named->first, builder_);
  spans_.push_back({*begin, static_cast<float>(*duration), ThreadOf(event),
                    named->second, is_annotation});
}

// The file has one thread after another. Where the clock cannot tell events
// apart, the running total shows which came next.
void ProfilerTrace::SortByTime(std::vector<MemoryEvent>& events) {
  constexpr size_t kLongestTie = 16;
  std::ranges::sort(events, {}, [](const MemoryEvent& event) {
    return std::pair(event.time_us, event.place_in_file);
  });
  for (size_t next = 1; next < events.size(); ++next) {
    for (size_t i = next; i < std::min(events.size(), next + kLongestTie) &&
                          events[i].time_us == events[next].time_us;
         ++i) {
      if (events[i].allocated.value_or(0) - events[i].bytes ==
          events[next - 1].allocated) {
        std::rotate(&events[next], &events[i], &events[i] + 1);
        break;
      }
    }
  }
}

void ProfilerTrace::FindOwners(std::vector<MemoryEvent>& events) {
  // Of two that begin together, the longer holds the other.
  std::ranges::sort(spans_, {}, [](const Span& span) {
    return std::pair(span.begin_us, -span.duration_us);
  });
  absl::flat_hash_map<uint32_t, std::vector<Span>> open_by_thread;
  const auto open_at = [&](uint32_t thread, double now) -> std::vector<Span>& {
    std::vector<Span>& open = open_by_thread[thread];
    while (!open.empty() && open.back().end_us() < now) open.pop_back();
    return open;
  };
  auto next = spans_.begin();
  std::vector<uint32_t> stack;
  for (MemoryEvent& event : events) {
    if (event.bytes <= 0) continue;
    for (; next != spans_.end() && next->begin_us <= event.time_us; ++next) {
      std::vector<Span>& open = open_at(next->thread, next->end_us());
      if (open.size() < kDeepestStack) open.push_back(*next);
    }
    stack.clear();
    for (const Span& span : open_at(event.thread, event.time_us)) {
      stack.push_back(span.frame);
    }
    std::ranges::reverse(stack);
    event.owner = builder_.OwnerWithStack(stack);
  }
}

void ProfilerTrace::Build(const std::vector<MemoryEvent>& events) {
  Recording& recording = builder_.recording();
  recording.records = events.size();
  recording.reserved_at_start = events.front().reserved;
  uint64_t reserved = recording.reserved_at_start.value_or(0);
  uint64_t position = 0;
  for (const MemoryEvent& event : events) {
    const RecordingBuilder::Stamp stamp = {
        .position = ++position, .time_us = static_cast<int64_t>(event.time_us)};
    const uint64_t now_reserved = event.reserved.value_or(reserved);
    if (now_reserved > reserved) {
      builder_.Reserve(stamp, {.size = now_reserved - reserved});
    } else if (now_reserved < reserved) {
      builder_.Release(stamp, {.size = reserved - now_reserved});
    }
    reserved = now_reserved;

    const uint64_t bytes = std::abs(event.bytes);
    const Recording::Block block = {event.address, bytes, bytes, event.owner};
    if (event.failed) {
      builder_.Fail(stamp, {.requested = bytes, .owner = event.owner});
      continue;
    }
    // The profiler misses the frees of threads that it does not follow.
    if (event.bytes < 0 || builder_.IsLive(event.address)) {
      builder_.Free(stamp, block);
    }
    if (event.bytes > 0) builder_.Allocate(stamp, block);
  }
}

// Blocks that outlive the whole trace, such as the weights, show only in the
// running total. One block stands for them all.
void ProfilerTrace::AddUnseenBlocks(const std::vector<MemoryEvent>& events) {
  const MemoryEvent& first = events.front();
  if (!first.allocated) return;
  uint64_t unseen = *first.allocated;
  if (!first.failed) {
    unseen = first.bytes < 0 ? unseen - first.bytes
                             : ExcessOver(unseen, first.bytes);
  }
  for (const Recording::Block& block : builder_.recording().blocks) {
    if (block.predates_recording()) unseen = ExcessOver(unseen, block.size);
  }
  if (unseen == 0) return;
  builder_.AddSurvivor(
      {.requested = unseen, .size = unseen, .stream = builder_.Stream(0)});
}

Recording ProfilerTrace::Finish(const JsonFile& file,
                                std::optional<uint64_t> device) && {
  if (by_device_.empty()) {
    throw std::invalid_argument(
        absl::StrCat("the trace ", file.cut_short ? "is cut short, and " : "",
                     "has no [memory] events on a GPU; record it with "
                     "torch.profiler.profile(profile_memory=True)"));
  }
  Recording& recording = builder_.recording();
  recording.torch = Recording::TorchSettings();
  DeviceClaims claims;
  for (const auto& [number, events] : by_device_) {
    DeviceClaim& claim = claims[number];
    for (const MemoryEvent& event : events) {
      claim.failed |= event.failed;
      claim.peak_bytes =
          std::max(claim.peak_bytes, event.allocated.value_or(0));
    }
  }
  ChooseDevice(claims, device, recording);
  const Document& rest = file.document;
  for (const Id gpu : rest.Items(rest.Get(rest.root(), "deviceProperties"))) {
    if (rest.Count(rest.Get(gpu, "id")) == recording.device) {
      recording.device_capacity = rest.Count(rest.Get(gpu, "totalGlobalMem"));
    }
  }

  std::vector<MemoryEvent>& events = by_device_[recording.device];
  SortByTime(events);
  FindOwners(events);
  Build(events);
  AddUnseenBlocks(events);
  for (const Span& span : spans_) {
    if (!span.is_annotation) continue;
    builder_.Annotate(recording.frames[span.frame].function,
                      static_cast<int64_t>(span.begin_us),
                      static_cast<int64_t>(span.end_us()) + 1);
  }
  if (file.cut_short) {
    recording.notes.emplace_back(
        "The file is cut short, and was read up to there.");
  }
  if (dropped_spans_) {
    recording.notes.emplace_back(
        "The trace has more spans than are kept, so some blocks lack owners.");
  }
  return std::move(builder_).Finish();
}

}  // namespace headroom
