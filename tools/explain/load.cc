#include "tools/explain/load.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "headroom/snapshot.h"
#include "headroom/status_macros.h"
#include "tools/explain/headroom_dump.h"
#include "tools/explain/incident.h"
#include "tools/explain/log/read_log.h"
#include "tools/explain/recorded_incident.h"
#include "tools/model/input_file.h"
#include "tools/model/read_recording.h"
#include "tools/model/recording.h"

namespace headroom {
namespace {

constexpr char kFormats[] = R"(The formats that explain reads are:
  Headroom       dumps (JSON or text) and failure messages
  TensorFlow     allocator logs, from 0.5 on, and ResourceExhaustedError
  JAX, XLA       allocator logs and RESOURCE_EXHAUSTED errors
  PyTorch        out-of-memory errors, memory_summary() tables, snapshot pickles
  RMM, CuPy, ONNX Runtime
                 out-of-memory errors
  CUDA, cuBLAS, cuDNN
                 allocation failures from any program
  llama.cpp, Ollama, vLLM, FAISS, XGBoost, NCCL and others
                 their own failure messages
  Traces         RMM and minimalloc CSV, PyTorch profiler traces)";

template <typename T>
absl::StatusOr<T> Blame(const InputFile& file, absl::StatusOr<T> result) {
  if (!result.ok()) return file.Fault(result.status().message());
  return result;
}

// A pasted dump can have a Markdown fence or a prompt around it.
std::string_view WithinBraces(std::string_view text) {
  text.remove_prefix(std::min(text.find('{'), text.size()));
  return text.substr(0, text.rfind('}') + 1);
}

absl::StatusOr<Incident> ReadTextFile(InputFile& file, std::string head) {
  if (absl::StrContains(head, R"("headroom-dump")")) {
    HEADROOM_RETURN_IF_ERROR(file.AppendRest(head, kMaxDumpBytes));
    HEADROOM_ASSIGN_OR_RETURN(Snapshot snapshot,
                              Snapshot::FromJson(WithinBraces(head)));
    return HeadroomIncident(std::move(snapshot));
  }
  const char* finding =
      head.empty() ? "the input is empty" : "found no memory dump or GPU error";
  if (StartsRecording(absl::StrReplaceAll(head, {{"\r", "\n"}}))) {
    return absl::InvalidArgumentError(
        "this trace's lines end in CR alone; save it with LF or CRLF");
  }
  std::optional<Incident> incident =
      ReadLog(std::move(head),
              [&](std::string& text) { return file.AppendBlock(text); });
  HEADROOM_RETURN_IF_ERROR(file.status());
  if (!incident)
    return absl::InvalidArgumentError(absl::StrCat(finding, ". ", kFormats));
  if (const auto note = file.CutShortNote()) incident->notes.push_back(*note);
  return *std::move(incident);
}

}  // namespace

absl::StatusOr<Incident> LoadIncident(const std::string& path,
                                      std::optional<uint64_t> device,
                                      std::optional<uint64_t> at) {
  HEADROOM_ASSIGN_OR_RETURN(InputFile file, InputFile::Open(path));
  std::string head;
  file.AppendBlock(head);
  if (StartsRecording(head)) {
    HEADROOM_ASSIGN_OR_RETURN(Recording recording,
                              ReadRecording(file, std::move(head), device));
    uint64_t last = recording.records;
    for (const Recording::Event& event : recording.events) {
      last = std::max<uint64_t>(last, event.position);
    }
    if (at > last) {
      return file.Fault(absl::StrCat("--at ", *at, " is past its last ",
                                     recording.format.position, ", which is ",
                                     last));
    }
    return RecordedIncident(std::move(recording), at);
  }
  if (device) return file.Fault(kDeviceNeedsSnapshot);
  if (at)
    return file.Fault(
        "--at needs a snapshot or a trace, and this has no events");
  return Blame(file, ReadTextFile(file, std::move(head)));
}

}  // namespace headroom
