#include "tools/explain/advice.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "allocator/base/range.h"
#include "headroom/bytes.h"
#include "headroom/diagnosis.h"
#include "tools/explain/events/story_advice.h"
#include "tools/explain/explanation.h"
#include "tools/explain/incident.h"
#include "tools/explain/playbook/consult.h"

namespace headroom {
namespace {

using Advice = std::vector<std::string>;

void Add(const std::string& step, Advice& advice) {
  if (!step.empty()) advice.push_back(step);
}

void Add(const Advice& steps, Advice& advice) {
  advice.insert(advice.end(), steps.begin(), steps.end());
}

std::string SmallerBatch(const Explanation& explanation) {
  const std::vector<uint64_t>& shape = explanation.incident.shape;
  if (shape.size() < 2 || shape.size() > 8 || shape[0] < 2) return "";
  const std::string premise =
      absl::StrFormat("If %d is the batch size in the shape [%s], ", shape[0],
                      absl::StrJoin(shape, ","));
  if (!explanation.batch_that_fits) {
    return absl::StrFormat(
        "%seach example adds %s to this tensor alone. Try %d.", premise,
        FormatBytes(explanation.incident.figures.requested.value_or(0) /
                    shape[0]),
        shape[0] / 2);
  }
  return absl::StrFormat(
      "%sthis tensor fits at a batch size of %d. Later ones may need it lower.",
      premise, *explanation.batch_that_fits);
}

std::string FreeShortfall(const Explanation& explanation) {
  const uint64_t shortfall = explanation.diagnosis.shortfall.value_or(0);
  if (shortfall == 0) return "";
  return absl::StrCat("Free at least ", FormatBytes(shortfall),
                      " before this request.");
}

std::string FreeBlockers(const Explanation& explanation) {
  const std::optional<Blockers>& blockers = explanation.blockers;
  if (!blockers) return "";
  return absl::StrFormat(
      "Free the %s that stands between the free blocks, or allocate it "
      "earlier.",
      FormatBytes(blockers->bytes));
}

std::string SplitRequest(const Incident& incident) {
  const MemoryFigures& figures = incident.figures;
  if (figures.requested > kMaxBytes) {
    return "Check how the size is worked out: one like this comes from a "
           "negative, "
           "overflowed or uninitialised number.";
  }
  const uint64_t room =
      ExcessOver(incident.limit().value_or(0), figures.in_use.value_or(0));
  const std::string pieces =
      room == 0 || !figures.requested
          ? "pieces"
          : absl::StrFormat("at least %d pieces of up to %s",
                            (*figures.requested + room - 1) / room,
                            FormatBytes(room));
  return absl::StrCat(
      "Split the work into ", pieces,
      ". If the size is a surprise, look for a wrong shape or an "
      "unintended broadcast.");
}

// A device that reports room and refuses is short of something else.
Advice LookOutsideTheGpu(const Incident& incident) {
  const bool windows = incident.facts.contains("windows");
  return {
      absl::StrCat("The GPU had room, so check the machine's RAM. ",
                   windows ? "Windows" : "On Windows or WSL, the system",
                   " backs GPU memory with RAM and the page file: close other "
                   "programs, or enlarge the page file."),
      "Otherwise look for a limit on the process, such as `ulimit -v` or a "
      "memory fraction, or for another process that has since let go."};
}

Advice ForHealthyDump(const Incident& incident) {
  Advice advice = {
      "To see what grows, take a second dump later and run "
      "`headroom explain FIRST --diff SECOND`."};
  for (const std::string& step : Remedies(incident, "get_figures")) {
    advice.push_back(absl::StrCat(
        "If the program did run out of memory, this dump missed it. ", step));
  }
  return advice;
}

}  // namespace

std::vector<std::string> Advise(const Explanation& explanation) {
  const Incident& incident = explanation.incident;
  const auto remedies = [&](const char* kind) {
    return Remedies(incident, kind);
  };
  Advice advice;
  const auto add = [&](const auto&... steps) { (Add(steps, advice), ...); };
  // A tool that says what it was allocating has a better way than the usual.
  const Advice targeted = remedies("targeted");
  const auto add_targeted_or = [&](const auto&... usual) {
    targeted.empty() ? add(usual...) : add(targeted);
  };
  // While memory leaks, any other remedy only puts the failure off.
  add(StopLeak(incident));
  switch (explanation.diagnosis.cause) {
    case Cause::kNotOom:
      if (!incident.facts.contains("has_events"))
        return ForHealthyDump(incident);
      add(UseIdleMemory(incident));
      if (!advice.empty()) break;
      add("To need less, start with the largest owners here. `--stacks` shows "
          "where each allocates, and `--html FILE` for how long.");
      break;
    case Cause::kRequestTooLarge:
      add_targeted_or(SmallerBatch(explanation), SplitRequest(incident),
                      remedies("question_limit"));
      break;
    case Cause::kCapped:
      add(remedies("raise_limit"));
      add_targeted_or(FreeShortfall(explanation), UseIdleMemory(incident),
                      remedies("use_less"));
      break;
    case Cause::kHeldByOthers:
      add("Run `nvidia-smi` to see what else holds the GPU. Stop it, or pick "
          "another GPU with `CUDA_VISIBLE_DEVICES`. It can also be another "
          "library in this process.");
      add_targeted_or(remedies("share"), FreeShortfall(explanation));
      break;
    case Cause::kFragmentation:
      add(targeted, remedies("defragment"), SmallerBatch(explanation),
          FreeBlockers(explanation), UseIdleMemory(incident));
      if (advice.size() < 2 && targeted.empty()) add(remedies("use_less"));
      break;
    case Cause::kExhausted:
      add_targeted_or(SmallerBatch(explanation), FreeShortfall(explanation),
                      UseIdleMemory(incident), remedies("use_less"));
      add(remedies("take_more"));
      break;
    case Cause::kUndetermined:
      add_targeted_or(remedies("get_figures"), UseIdleMemory(incident),
                      SmallerBatch(explanation), remedies("use_less"));
      break;
    case Cause::kPendingWork:
      add("Let the streams catch up before this request, or keep "
          "`cross_stream_waits` on "
          "so that Headroom waits for them. Nothing can be awaited during a "
          "graph capture.");
      break;
    case Cause::kGraphs:
      add("Destroy the CUDA graphs that are no longer needed, or allocate "
          "their buffers "
          "before the capture.");
      break;
    case Cause::kPartUsedPages:
      add(FreeShortfall(explanation),
          "Allocate long-lived blocks together and first, so that they share "
          "pages.");
      break;
    case Cause::kRefusedWithRoom:
      add(LookOutsideTheGpu(incident));
      break;
    case Cause::kInjected:
      add("Remove `fail_nth` from the options, or the call to "
          "`FailNthAllocation`.");
      break;
  }
  return advice;
}

}  // namespace headroom
