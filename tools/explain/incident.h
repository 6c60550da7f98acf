// What a dump or a log says. Every reader fills one of these, and nothing that
// comes after knows the format.

#ifndef HEADROOM_TOOLS_EXPLAIN_INCIDENT_H_
#define HEADROOM_TOOLS_EXPLAIN_INCIDENT_H_

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "headroom/diagnosis.h"
#include "headroom/out_of_memory.h"
#include "headroom/snapshot.h"
#include "tools/model/timeline.h"

namespace headroom {

// Whose remedies apply.
enum class Framework {
  kPlainCuda,
  kHeadroom,
  kTensorFlow,
  kJax,
  kPyTorch,
  kRmm,
  kCuPy,
  kOnnxRuntime,
};

// Errors that get mistaken for a GPU running out of memory.
enum class LookAlike {
  kInt32Limit,
  kShapeMismatch,
  kIllegalAddress,
  kHostMemory,
  kPinnedMemory,
  kLibraryStart,
  kWarningOnly,
  kOtherError,
};

// Remedies that the input can show to be on already, or of no effect.
enum class Setting {
  kExpandableSegments,
  kMaxSplitSize,
  kAsyncAllocator,
  kMemoryGrowth,
  kNoPreallocation,
  kPlatformAllocator,
  kMemoryFraction,
  kExactArenaGrowth,
  kCount,
};

class Settings {
 public:
  void Add(Setting setting) { on_.set(static_cast<size_t>(setting)); }
  void Add(Settings others) { on_ |= others.on_; }
  bool Has(Setting setting) const { return on_[static_cast<size_t>(setting)]; }

 private:
  std::bitset<static_cast<size_t>(Setting::kCount)> on_;
};

struct Format {
  const char* name = "";  // For --json.
  const char* title = "";
};

struct Incident {
  // The limit that the allocator worked under.
  std::optional<uint64_t> limit() const {
    if (figures.cap) return figures.cap;
    return figures.budget ? figures.budget : figures.capacity;
  }

  Format format;
  Framework framework = Framework::kPlainCuda;
  bool failed = true;  // False for a dump of a healthy allocator.
  std::optional<LookAlike> look_alike;
  MemoryFigures figures;
  // Headroom's verdict at the time, when it had figures that its text lacks.
  std::optional<Diagnosis> stated;
  Settings settings;
  bool old_pytorch = false;  // Before 2.1, which brought expandable segments.

  std::string requester;        // The operation or the tag.
  std::vector<uint64_t> shape;  // Of the tensor that was refused.

  Snapshot layout;  // Only its regions and owners. Empty if none are listed.
  std::vector<OwnerUsage> owners;  // For input with no layout.
  Timeline timeline;
  std::vector<std::string> notes;  // Sentences that quote nothing of the input.
};

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_INCIDENT_H_
