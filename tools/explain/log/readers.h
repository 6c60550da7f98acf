// One reader for each kind of message. Each is called with the log at the words
// that gave the message away, which signatures.cc lists.

#ifndef HEADROOM_TOOLS_EXPLAIN_LOG_READERS_H_
#define HEADROOM_TOOLS_EXPLAIN_LOG_READERS_H_

#include <string_view>

#include "absl/strings/string_view.h"
#include "tools/explain/incident.h"
#include "tools/explain/log/log_text.h"

namespace headroom {

// tensorflow.cc
Incident ReadBfcDump(LogText& log);
Incident ReadRegionDump(LogText& log);
Incident ReadAsyncAllocatorDump(LogText& log);
Incident ReadTensorFlowError(LogText& log);

// xla.cc
inline constexpr Format kXlaFormat = {"xla", "JAX or XLA error"};
Incident ReadXlaError(LogText& log);
// Whether XLA ran under TensorFlow or on its own, which mostly means JAX.
std::string_view XlaHost(absl::string_view text);
// Adds the buffers that XLA lists after a failure.
void AddXlaBuffers(absl::string_view text, Incident& incident);

// pytorch.cc
Incident ReadPyTorchError(LogText& log);
Incident ReadPyTorchAsyncError(LogText& log);
Incident ReadPyTorchSummary(LogText& log);

// libraries.cc
Incident ReadRmmError(LogText& log);
Incident ReadCuPyError(LogText& log);
Incident ReadOnnxRuntimeError(LogText& log);

// plain_errors.cc
Incident ReadCudaError(LogText& log);
Incident ReadToolError(LogText& log);  // One that the playbook lists.
Incident ReadBareWords(LogText& log);
Incident ReadLookAlike(const LogText& log, LookAlike kind);

// headroom.cc
Incident ReadHeadroomFailure(LogText& log);
Incident ReadHeadroomDump(LogText& log);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_LOG_READERS_H_
