// `headroom convert`.

#include <CLI/App.hpp>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "absl/strings/string_view.h"
#include "allocator/base/range.h"
#include "allocator/report/trace_format.h"
#include "headroom/status_macros.h"
#include "tools/command.h"
#include "tools/model/input_file.h"
#include "tools/model/output_file.h"
#include "tools/model/read_recording.h"
#include "tools/model/recording.h"

namespace headroom {
namespace {

using Kind = Recording::Event::Kind;

class CsvWriter {
 public:
  CsvWriter(const Recording& recording, OutputFile& file)
      : recording_(recording), file_(file) {}

  void WriteAll() {
    file_.Write(kTraceHeader);
    const int64_t start_us =
        recording_.events.empty() ? 0 : recording_.events.front().time_us;
    for (uint32_t index = 0; index < recording_.blocks.size(); ++index) {
      const Recording::Block& block = recording_.blocks[index];
      if (!block.predates_recording()) break;
      Write({Kind::kAllocate, index, block.stream, 0, start_us});
    }
    for (const Recording::Event& event : recording_.events) Write(event);
  }

 private:
  void Write(const Recording::Event& event) {
    if (event.kind == Kind::kFail) {
      const Recording::Failure& failure = recording_.failures[event.subject];
      WriteLine(event, TraceAction::kFailure, {0, failure.requested},
                failure.owner);
    } else if (event.kind == Kind::kAllocate || event.kind == Kind::kFree) {
      // A block's number serves as its pointer, since not every format has one.
      const Recording::Block& block = recording_.blocks[event.subject];
      const bool frees = event.kind == Kind::kFree;
      WriteLine(event, frees ? TraceAction::kFree : TraceAction::kAllocate,
                {event.subject + 1, block.requested},
                frees ? Recording::kNoOwner : block.owner);
    }
  }

  void WriteLine(const Recording::Event& event, TraceAction action, Range block,
                 uint32_t owner) {
    const uint64_t micros = event.time_us;
    const uint64_t seconds = micros / 1'000'000;
    line_.clear();
    absl::StrAppendFormat(&line_, "0,%02d:%02d:%02d.%06d", seconds / 3600 % 24,
                          seconds / 60 % 60, seconds % 60, micros % 1'000'000);
    AppendTraceEvent(action, block, recording_.streams[event.stream],
                     owner == Recording::kNoOwner
                         ? absl::string_view()
                         : recording_.owners[owner].name,
                     line_);
    file_.Write(line_);
  }

  const Recording& recording_;
  OutputFile& file_;
  std::string line_;
};

struct ConvertFlags {
  std::string trace;
  std::string output = "-";
  std::optional<uint64_t> device;
};

absl::StatusOr<ExitCode> RunConvert(const ConvertFlags& flags) {
  HEADROOM_RETURN_IF_ERROR(RefuseToOverwrite(flags.trace, flags.output));
  HEADROOM_ASSIGN_OR_RETURN(const Recording recording,
                            ReadRecording(flags.trace, flags.device));
  OutputFile file(flags.output);
  CsvWriter(recording, file).WriteAll();
  HEADROOM_RETURN_IF_ERROR(file.Close());
  for (const std::string& note : recording.notes)
    absl::FPrintF(stderr, "%s\n", note);
  return ExitCode::kDone;
}

CommandAction DefineConvert(CLI::App& app) {
  auto flags = std::make_shared<ConvertFlags>();
  AddRecordingArguments(app, flags->trace, flags->device);
  app.add_option("OUTPUT", flags->output,
                 "Where to write it, gzipped if the name ends in .gz; by "
                 "default standard output");
  return [flags] { return RunConvert(*flags); };
}

const Command kConvert("convert",
                       "Write a snapshot or any trace as Headroom's CSV",
                       DefineConvert);

}  // namespace
}  // namespace headroom
