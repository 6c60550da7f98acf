// Errors in any program's words: CUDA's own, and those that only look like
// them.

#include <string_view>

#include "absl/strings/string_view.h"
#include "tools/explain/incident.h"
#include "tools/explain/log/log_text.h"
#include "tools/explain/log/phrase.h"
#include "tools/explain/log/readers.h"

namespace headroom {
namespace {

constexpr char kPinned[] =
    "Host_?(?:Alloc|Register|Malloc)|(?:Malloc|Alloc)Host|pinned|on host";

std::string_view FrameworkIn(absl::string_view text) {
  if (Mentions(text, "onnxruntime")) return kOnnxRuntime;
  if (Mentions(text, R"(torch[/\\.]|aten/|\bTHC|TORCH_USE_CUDA)"))
    return kPyTorch;
  if (Mentions(text, R"(tensorflow[/\\.]|_bfc\b|jax(?:lib)?[/\\.])"))
    return XlaHost(text);
  return kPlainCuda;
}

}  // namespace

Incident ReadLookAlike(const LogText& log, LookAlike kind) {
  Incident incident = {.format = {"error", "Error message"},
                       .framework = FrameworkIn(log.Around(2000)),
                       .look_alike = kind};
  if (incident.framework == kTensorFlow) {
    incident.format = {"tf_error", "TensorFlow message"};
  }
  return incident;
}

Incident ReadCudaError(LogText& log) {
  const absl::string_view line = log.Line();
  // cudaMalloc is often just the first call to meet another error.
  if (Mentions(line, "illegal|launch failure|assert triggered")) {
    return ReadLookAlike(log, LookAlike::kIllegalAddress);
  }
  if (Mentions(line, "no CUDA-capable|driver version|invalid device|busy or")) {
    return ReadLookAlike(log, LookAlike::kOtherError);
  }
  if (Mentions(line, kPinned) ||
      Mentions(log.Before(2000), R"(pin memory thread|\.pin_memory\()")) {
    return ReadLookAlike(log, LookAlike::kPinnedMemory);
  }
  return {.format = kCudaFormat, .framework = FrameworkIn(log.Around(2000))};
}

// The frames of a framework around it do not make it the framework's failure.
Incident ReadToolError(LogText& log) {
  Incident incident = ReadCudaError(log);
  incident.framework = kPlainCuda;
  return incident;
}

Incident ReadBareWords(LogText& log) {
  const bool host =
      Mentions(
          log.Line(),
          R"(Kill(?:ed)? process|\b(?:heap|host|cpu|cgroup|mmap|java|RAM)\b)") &&
      !Mentions(log.Line(), "cuda|pinned");
  return host ? ReadLookAlike(log, LookAlike::kHostMemory) : ReadCudaError(log);
}

}  // namespace headroom
