#include "tools/run/run_page.h"

#include <glob.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "headroom/status_macros.h"
#include "tools/explain/explanation.h"
#include "tools/explain/incident.h"
#include "tools/explain/load.h"
#include "tools/explain/page/page.h"
#include "tools/explain/recorded_incident.h"
#include "tools/model/history.h"
#include "tools/model/read_recording.h"
#include "tools/model/recording.h"

namespace headroom {
namespace {

std::vector<std::string> Matching(const std::string& pattern,
                                  std::filesystem::file_time_type since) {
  const std::string wildcards = absl::StrReplaceAll(pattern, {{"%p", "[0-9]*"},
                                                              {"%d", "[0-9]*"},
                                                              {"*", "\\*"},
                                                              {"?", "\\?"},
                                                              {"[", "\\["},
                                                              {"\\", "\\\\"}});
  glob_t found = {};
  glob(wildcards.c_str(), 0, nullptr, &found);
  // A writer that finds its file in use takes NAME.2.EXTENSION, and so on.
  std::filesystem::path numbered = wildcards;
  numbered.replace_extension(".[0-9]*" + numbered.extension().string());
  glob(numbered.c_str(), GLOB_APPEND, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv,
                                 found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::ranges::sort(paths);
  paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
  std::erase_if(paths, [&](const std::string& path) {
    std::error_code error;
    return !std::filesystem::is_regular_file(path, error) ||
           std::filesystem::is_empty(path, error) ||
           std::filesystem::last_write_time(path, error) < since;
  });
  return paths;
}

auto Interest(const Recording& recording) {
  return std::tuple(recording.FinalFailure() != nullptr,
                    !recording.failures.empty(), PeakOf(recording).requested);
}

absl::StatusOr<Incident> FromTraces(const std::vector<std::string>& paths) {
  std::optional<Recording> chosen;
  for (const std::string& path : paths) {
    HEADROOM_ASSIGN_OR_RETURN(Recording recording, ReadRecording(path));
    if (!chosen || Interest(recording) > Interest(*chosen)) {
      chosen = std::move(recording);
    }
  }
  if (!chosen) {
    return Incident{
        .failed = false,
        .notes = {"The program allocated nothing through Headroom."}};
  }
  Incident incident = RecordedIncident(*std::move(chosen));
  if (paths.size() > 1) {
    incident.notes.push_back(
        absl::StrFormat("This is one of %d processes and devices; --record "
                        "keeps all their traces.",
                        paths.size()));
  }
  return incident;
}

// A trace has only the request. The dump has the limit and the true cause.
void AddVerdict(const std::vector<std::string>& dumps, Incident& incident) {
  for (const std::string& path : dumps) {
    absl::StatusOr<Incident> dump = LoadIncident(path);
    if (!dump.ok() || dump->figures.requested != incident.figures.requested)
      continue;
    incident.figures = dump->figures;
    incident.stated = dump->stated;
    incident.layout = std::move(dump->layout);
    return;
  }
}

}  // namespace

absl::Status WriteRunPage(const RunFiles& files, std::optional<uint64_t> limit,
                          const std::string& path) {
  HEADROOM_ASSIGN_OR_RETURN(Incident incident,
                            FromTraces(Matching(files.traces, files.since)));
  incident.format = {"headroom_run", "Run on Headroom"};
  incident.framework = kHeadroom;
  incident.figures.cap = limit;
  if (incident.failed) AddVerdict(Matching(files.dumps, files.since), incident);
  return WritePage(Explain(std::move(incident)), path);
}

}  // namespace headroom
