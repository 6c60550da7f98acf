#include "tools/explain/explanation.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "allocator/base/range.h"
#include "headroom/bytes.h"
#include "headroom/diagnosis.h"
#include "headroom/out_of_memory.h"
#include "tools/explain/advice.h"
#include "tools/explain/events/story.h"
#include "tools/explain/events/story_advice.h"
#include "tools/explain/incident.h"
#include "tools/explain/look_alikes.h"
#include "tools/explain/playbook/consult.h"

namespace headroom {
namespace {

const char* Headline(Cause cause) {
  switch (cause) {
    case Cause::kNotOom:
      return "No allocation failed";
    case Cause::kRequestTooLarge:
      return "One request is too large";
    case Cause::kCapped:
      return "A configured limit refused the request";
    case Cause::kHeldByOthers:
      return "Something else holds the memory";
    case Cause::kFragmentation:
      return "The free memory is in pieces";
    case Cause::kExhausted:
      return "Live blocks fill the memory";
    case Cause::kUndetermined:
      break;
    case Cause::kPendingWork:
      return "Freed memory waits for queued work";
    case Cause::kGraphs:
      return "CUDA graphs hold the memory";
    case Cause::kPartUsedPages:
      return "Live blocks pin part-used pages";
    case Cause::kRefusedWithRoom:
      return "The driver refused although it reported room";
    case Cause::kInjected:
      return "The failure was injected";
  }
  return "An allocation failed, and the figures do not say why";
}

Diagnosis DescribeHealthy(const Incident& incident) {
  if (const Story* story = incident.story.get();
      story != nullptr && story->has_events()) {
    return {Cause::kNotOom,
            absl::StrFormat("use peaked at %s, at %s",
                            FormatBytes(story->peak.bytes),
                            story->NameOfMoment(story->peak.moment))};
  }
  const MemoryFigures& figures = incident.figures;
  return {Cause::kNotOom,
          figures.in_use && figures.reserved
              ? absl::StrFormat("%s of the %s reserved is in use",
                                FormatBytes(*figures.in_use),
                                FormatBytes(*figures.reserved))
              : "no failure is recorded"};
}

std::optional<uint64_t> BatchThatFits(const Incident& incident) {
  const MemoryFigures& figures = incident.figures;
  if (incident.shape.size() < 2 || !figures.requested || !figures.budget ||
      !figures.in_use) {
    return std::nullopt;
  }
  // A free piece as large as the request was of no use, or it would have
  // served.
  uint64_t room = figures.largest_free < figures.requested
                      ? figures.largest_free.value_or(0)
                      : 0;
  if (figures.reserved && !figures.growth_refused) {
    room = std::max(room, ExcessOver(*figures.budget, *figures.reserved));
  }
  if (room >= *figures.requested) return std::nullopt;
  const uint64_t batch =
      __uint128_t{incident.shape[0]} * room / *figures.requested;
  return batch > 0 ? std::optional(batch) : std::nullopt;
}

}  // namespace

Explanation Explain(Incident incident) {
  incident.look_alike = LookAlikeFor(incident);
  Explanation explanation = {.incident = std::move(incident)};
  const Incident& facts = explanation.incident;
  explanation.owners = OwnersOf(facts);
  if (facts.look_alike) {
    const LookAlikeText& text = Describe(*facts.look_alike);
    explanation.diagnosis = {Cause::kNotOom, text.meaning};
    explanation.headline = text.headline;
    explanation.advice = Remedies(facts, text.name);
    if (explanation.advice.empty()) explanation.advice = {text.remedy};
    return explanation;
  }

  explanation.diagnosis =
      facts.failed
          ? facts.stated.value_or(Refine(facts, Diagnose(facts.figures)))
          : DescribeHealthy(facts);
  explanation.headline = Headline(explanation.diagnosis.cause);
  if (!facts.failed && facts.story != nullptr) {
    if (!facts.story->recording.failures.empty())
      explanation.headline += " at this event";
    if (LeaksMatter(facts)) explanation.headline += ", but memory leaks";
  }
  if (explanation.diagnosis.cause == Cause::kFragmentation) {
    explanation.blockers =
        FindBlockers(facts.layout, facts.figures.requested.value_or(0));
  }
  explanation.batch_that_fits = BatchThatFits(facts);
  explanation.advice = Advise(explanation);
  return explanation;
}

std::optional<uint64_t> PeakInUse(const Incident& incident) {
  if (incident.story != nullptr && incident.story->has_events()) {
    // A dump's figure counts blocks as they were rounded, and a trace's does
    // not.
    return std::max(incident.story->peak.bytes,
                    incident.figures.in_use.value_or(0));
  }
  if (incident.timeline.points().empty()) return std::nullopt;
  return incident.timeline.peak().live;
}

std::vector<std::pair<const char*, uint64_t>> KnownFigures(
    const Incident& incident) {
  std::vector<std::pair<const char*, uint64_t>> known;
  const auto add = [&](const char* name, std::optional<uint64_t> bytes) {
    if (bytes) known.emplace_back(name, *bytes);
  };
  const MemoryFigures& figures = incident.figures;
  add("requested", figures.requested);
  add("in use", figures.in_use);
  add("reserved", figures.reserved);
  // A replay with no limit has one beyond any device.
  if (incident.limit() < kMaxBytes) add("limit", incident.limit());
  add("largest free", figures.largest_free);
  if (figures.device_free < kMaxBytes / 2)
    add("device free", figures.device_free);
  add("peak in use", PeakInUse(incident));
  return known;
}

std::vector<OwnerUsage> OwnersOf(const Incident& incident) {
  if (!incident.layout.regions.empty()) return incident.layout.OwnersBySize();
  std::vector<OwnerUsage> owners = incident.owners;
  std::ranges::sort(owners, std::greater(), &OwnerUsage::bytes);
  return owners;
}

}  // namespace headroom
