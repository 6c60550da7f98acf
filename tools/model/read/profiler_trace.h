// Reads the Chrome trace that torch.profiler writes with profile_memory=True.

#ifndef HEADROOM_TOOLS_MODEL_READ_PROFILER_TRACE_H_
#define HEADROOM_TOOLS_MODEL_READ_PROFILER_TRACE_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "allocator/base/range.h"
#include "tools/model/read/document.h"
#include "tools/model/read/json.h"
#include "tools/model/recording.h"
#include "tools/model/recording_builder.h"

namespace headroom {

// It keeps the GPUs' memory events, and a bounded number of the spans that were
// open around them, which serve as their call stacks. Both methods throw
// std::invalid_argument at a fault.
class ProfilerTrace {
 public:
  static constexpr size_t kMaxSpans = 2'000'000;
  static constexpr size_t kMaxSpanNames = 100'000;

  void Add(const Document& event);
  Recording Finish(const JsonFile& file, std::optional<uint64_t> device) &&;

 private:
  struct MemoryEvent {
    double time_us = 0;
    Address address = 0;
    int64_t bytes = 0;  // Negative for a free.
    // PyTorch's totals just after it.
    std::optional<uint64_t> allocated;
    std::optional<uint64_t> reserved;
    uint32_t thread = 0;
    uint32_t place_in_file = 0;
    bool failed = false;
    uint32_t owner = Recording::kNoOwner;
  };

  // An operator, a Python function or an annotation.
  struct Span {
    double begin_us = 0;
    float duration_us = 0;
    uint32_t thread = 0;
    uint32_t frame = 0;
    bool is_annotation = false;

    double end_us() const { return begin_us + duration_us; }
  };

  void AddMemoryEvent(const Document& event, bool failed);
  void AddSpan(const Document& event, bool is_annotation);

  static void SortByTime(std::vector<MemoryEvent>& events);
  void FindOwners(std::vector<MemoryEvent>& events);
  void Build(const std::vector<MemoryEvent>& events);
  void AddUnseenBlocks(const std::vector<MemoryEvent>& events);

  RecordingBuilder builder_{{"pytorch_profile", "PyTorch profiler trace"},
                            "(outside any operator)"};
  absl::btree_map<uint64_t, std::vector<MemoryEvent>> by_device_;
  uint64_t memory_events_ = 0;
  std::deque<Span> spans_;
  absl::flat_hash_map<std::string, uint32_t> frames_;  // By the span's name.
  bool dropped_spans_ = false;
};

}  // namespace headroom

#endif  // HEADROOM_TOOLS_MODEL_READ_PROFILER_TRACE_H_
