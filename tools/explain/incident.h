// What a dump or a log says. Every reader fills one of these, and nothing that
// comes after knows the format.

#ifndef HEADROOM_TOOLS_EXPLAIN_INCIDENT_H_
#define HEADROOM_TOOLS_EXPLAIN_INCIDENT_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "headroom/diagnosis.h"
#include "headroom/out_of_memory.h"
#include "headroom/snapshot.h"
#include "tools/explain/events/story.h"
#include "tools/model/timeline.h"

namespace headroom {

// The allocators whose messages have readers, by their ids in the playbook.
inline constexpr std::string_view kPlainCuda = "cuda";
inline constexpr std::string_view kHeadroom = "headroom";
inline constexpr std::string_view kTensorFlow = "tensorflow";
inline constexpr std::string_view kJax = "jax";
inline constexpr std::string_view kPyTorch = "pytorch";
inline constexpr std::string_view kRmm = "rmm";
inline constexpr std::string_view kCuPy = "cupy";
inline constexpr std::string_view kOnnxRuntime = "onnxruntime";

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

// What the input shows, by the playbook's names for it: the tools involved, the
// phase, the settings that are on.
using Facts = std::set<std::string>;
using Numbers = std::map<std::string, double>;

struct Format {
  std::string_view name;  // For --json.
  std::string_view title;
};

inline constexpr Format kCudaFormat = {"cuda", "GPU allocation failure"};

struct Incident {
  // The limit that the allocator worked under.
  std::optional<uint64_t> limit() const {
    if (figures.cap) return figures.cap;
    return figures.budget ? figures.budget : figures.capacity;
  }

  // The figures and the other numbers together, by the playbook's names.
  Numbers AllNumbers() const;
  void SetNumber(const std::string& name, uint64_t value);

  Format format;
  std::string_view framework = kPlainCuda;
  bool failed = true;  // False for a dump of a healthy allocator.
  std::optional<LookAlike> look_alike;
  MemoryFigures figures;
  // Headroom's verdict at the time, when it had figures that its text lacks.
  std::optional<Diagnosis> stated;
  Facts facts;
  Numbers other_numbers;  // A tool's own, such as its context length.

  std::string requester;        // The operation or the tag.
  std::vector<uint64_t> shape;  // Of the tensor that was refused.

  Snapshot layout;  // Only its regions and owners. Empty if none are listed.
  std::vector<OwnerUsage> owners;      // For input with no layout.
  Timeline timeline;                   // Of a replay.
  std::shared_ptr<const Story> story;  // Of a recording,
  Holdings shown;                  // with the moment that the answer is about.
  std::vector<std::string> notes;  // Sentences that quote nothing of the input.
};

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_INCIDENT_H_
