#include "tools/model/read_recording.h"

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "headroom/status_macros.h"
#include "tools/model/input_file.h"
#include "tools/model/read/csv_trace.h"
#include "tools/model/read/document.h"
#include "tools/model/read/json.h"
#include "tools/model/read/pickle.h"
#include "tools/model/read/profiler_trace.h"
#include "tools/model/read/torch_snapshot.h"
#include "tools/model/recording.h"

namespace headroom {
namespace {

constexpr char kByteOrderMark[] = "\xEF\xBB\xBF";

bool StartsPickle(absl::string_view head) {
  return absl::StartsWith(head, "\x80");
}

bool StartsJson(absl::string_view head) {
  head = absl::StripLeadingAsciiWhitespace(
      absl::StripPrefix(head, kByteOrderMark));
  const bool is_list = absl::ConsumePrefix(&head, "[");
  head = absl::StripLeadingAsciiWhitespace(head);
  return absl::StartsWith(head, "{") ||
         (is_list && absl::StartsWith(head, "]"));
}

Recording ReadPickle(InputFile& file, std::string bytes,
                     std::optional<uint64_t> device) {
  const absl::Status status = file.AppendRest(bytes, Document::kMaxBytes);
  if (!status.ok()) throw std::invalid_argument(std::string(status.message()));
  return ReadTorchSnapshot(ParsePickle(bytes), device);
}

// Only the whole file shows which of PyTorch's two it is.
Recording ReadJson(std::string head, BlockReader read_block,
                   std::optional<uint64_t> device) {
  ProfilerTrace trace;
  const JsonFile json =
      ParseJson(std::move(head), read_block,
                [&](const Document& event) { trace.Add(event); });
  if (json.has_trace_events) return std::move(trace).Finish(json, device);
  return ReadTorchSnapshot(json.document, device);
}

Recording Read(InputFile& file, std::string head,
               std::optional<uint64_t> device) {
  if (head.empty()) throw std::invalid_argument("the input is empty");
  if (StartsPickle(head)) return ReadPickle(file, std::move(head), device);
  if (head.starts_with(kByteOrderMark)) head.erase(0, 3);
  const auto read_block = [&](std::string& text) {
    return file.AppendBlock(text);
  };
  if (StartsJson(head)) return ReadJson(std::move(head), read_block, device);
  if (device) throw std::invalid_argument(kDeviceNeedsSnapshot);
  return ReadCsvTrace(std::move(head), read_block);
}

}  // namespace

bool StartsRecording(absl::string_view head) {
  if (StartsPickle(head)) return true;
  if (!StartsJson(head)) return StartsCsvTrace(head);
  // A log can be JSON too, and a dump is.
  const auto has = [&](const char* word) {
    return absl::StrContains(head, absl::StrCat("\"", word, "\""));
  };
  return !has("headroom-dump") &&
         (has("traceEvents") || has("device_traces") ||
          (has("total_size") && has("blocks")) || (has("ph") && has("ts")));
}

absl::StatusOr<Recording> ReadRecording(InputFile& file, std::string head,
                                        std::optional<uint64_t> device) {
  absl::StatusOr<Recording> recording;
  try {
    recording = Read(file, std::move(head), device);
  } catch (const std::invalid_argument& error) {
    recording = file.Fault(error.what());
  }
  // A file that cannot be read explains whatever the reader made of it.
  if (!file.status().ok()) return file.Fault(file.status().message());
  if (const auto note = file.CutShortNote(); note && recording.ok()) {
    recording->notes.push_back(*note);
  }
  return recording;
}

absl::StatusOr<Recording> ReadRecording(const std::string& path,
                                        std::optional<uint64_t> device) {
  HEADROOM_ASSIGN_OR_RETURN(InputFile file, InputFile::Open(path));
  std::string head;
  file.AppendBlock(head);
  return ReadRecording(file, std::move(head), device);
}

}  // namespace headroom
