#include "tools/explain/recorded_incident.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "headroom/diagnosis.h"
#include "tools/compare/expandable_segments.h"
#include "tools/explain/events/story.h"
#include "tools/explain/incident.h"
#include "tools/explain/playbook/recognize.h"
#include "tools/model/history.h"
#include "tools/model/recording.h"

namespace headroom {
namespace {

void AddTorchSettings(const Recording::TorchSettings& torch,
                      Incident& incident) {
  incident.framework = kPyTorch;
  if (torch.before_expandable_segments) incident.facts.insert("old_pytorch");
  if (torch.expandable_segments) incident.facts.insert("expandable_segments");
  if (torch.max_split_size) incident.facts.insert("max_split_size");
}

// As Python would print it, so that the playbook finds the tools and the phase.
Excerpt Traceback(const Recording& recording, uint32_t owner) {
  std::string text = "Traceback (most recent call last):\n";
  const std::vector<uint32_t>& stack = recording.owners[owner].stack;
  for (auto index = stack.rbegin(); index != stack.rend(); ++index) {
    const Recording::Frame& frame = recording.frames[*index];
    absl::StrAppend(&text, "File \"", frame.file, "\", in ", frame.function,
                    "\n");
  }
  return {text, text.size()};
}

void AddFailure(const Recording& recording, const Recording::Failure& failure,
                Incident& incident) {
  incident.failed = true;
  incident.figures.requested = failure.requested;
  incident.figures.device_free = failure.device_free;
  if (failure.owner != Recording::kNoOwner) {
    incident.requester = recording.owners[failure.owner].name;
  }
  if (recording.torch) Recognize(Traceback(recording, failure.owner), incident);
  if (const auto verdict = TryExpandableSegments(recording, failure)) {
    incident.notes.push_back(verdict->Sentence());
    if (!verdict->passes) incident.facts.insert("expandable_fails");
  }
  if (failure.handled) {
    incident.notes.emplace_back(
        "The program recovered from this failure, and went on allocating.");
  }
  if (recording.failures.size() > 1) {
    incident.notes.push_back(
        absl::StrFormat("This is one of %d failures; --at picks another.",
                        recording.failures.size()));
  }
}

}  // namespace

Incident RecordedIncident(Recording recorded, std::optional<uint64_t> at) {
  const auto story = std::make_shared<const Story>(std::move(recorded));
  const Recording& recording = story->recording;
  Moment moment = recording.failures.empty()
                      ? recording.end()
                      : recording.failures.back().moment + 1;
  if (at) moment = story->MomentAfter(*at);
  const Holdings holdings = story->At(moment);
  Incident incident = {
      .format = {recording.format.name, recording.format.title},
      .failed = false,
      .figures = {.capacity = recording.device_capacity,
                  .reserved = ReservedBytesAt(recording, moment),
                  .in_use = holdings.bytes},
      .owners = {holdings.holders.begin(), holdings.holders.end()},
      .story = story,
      .shown = at || !recording.failures.empty() ? holdings : story->peak,
      .notes = recording.notes};
  if (story->has_events()) incident.facts.insert("has_events");
  if (recording.torch) AddTorchSettings(*recording.torch, incident);
  if (recording.segments_at_end) {
    incident.layout = LayoutAt(recording, moment);
    incident.figures.largest_free = incident.layout.LargestFreeChunk();
  }
  if (const Recording::Failure* failure = story->FailureAt(moment)) {
    AddFailure(recording, *failure, incident);
  }
  return incident;
}

}  // namespace headroom
