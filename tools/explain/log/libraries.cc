// The short messages of RMM, CuPy and ONNX Runtime.

#include <optional>

#include "absl/strings/string_view.h"
#include "allocator/base/range.h"
#include "headroom/diagnosis.h"
#include "tools/explain/incident.h"
#include "tools/explain/log/log_text.h"
#include "tools/explain/log/phrase.h"
#include "tools/explain/log/readers.h"

namespace headroom {

Incident ReadRmmError(LogText& log) {
  Incident incident = {.format = {"rmm", "RMM error"}, .framework = kRmm};
  const absl::string_view message = log.After(500);
  MemoryFigures& figures = incident.figures;
  figures.requested =
      FindBytes(message, R"(\[Upstream {size}\]|failed to allocate {size})");
  if (const std::optional<Match> pool =
          Phrase("current/max/try size = {size}, {size}, {size}")
              .Find(message)) {
    figures.reserved = pool->Number(1);
    figures.cap = pool->Number(2);
    if (!figures.requested) figures.requested = pool->Number(3);
  } else if (Mentions(log.Around(200), "maximum pool size exceeded")) {
    incident.notes.emplace_back(
        "RMM says \"maximum pool size exceeded\" when the device refuses, "
        "too.");
  }
  if (Mentions(log.Line(), "pinned"))
    incident.look_alike = LookAlike::kPinnedMemory;
  return incident;
}

Incident ReadCuPyError(LogText& log) {
  Incident incident = {.format = {"cupy", "CuPy error"}, .framework = kCuPy};
  const absl::string_view message = Until(log.After(300), R"(\))");
  MemoryFigures& figures = incident.figures;
  figures.requested = FindBytes(message, "allocat(?:e|ing) {size}");
  figures.reserved = FindBytes(message, "allocated so far: {size}");
  figures.cap = FindBytes(message, "limit set to: {size}");
  // The total of old releases includes the request.
  if (const auto total = FindBytes(message, R"(\(total {size})")) {
    figures.reserved = ExcessOver(*total, figures.requested.value_or(0));
  }
  return incident;
}

Incident ReadOnnxRuntimeError(LogText& log) {
  Incident incident = {.format = {"onnxruntime", "ONNX Runtime error"},
                       .framework = kOnnxRuntime};
  const absl::string_view message = log.After(200);
  incident.figures.requested =
      FindBytes(message, "requested (?:buffer of size|bytes of) {last}");
  incident.figures.room_under_cap =
      FindBytes(message, "^Available memory of {count} is");
  incident.requester = FindText(log.Before(600), "node\\. Name:'([^']+)'");
  return incident;
}

}  // namespace headroom
