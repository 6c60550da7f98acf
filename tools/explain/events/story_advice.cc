#include "tools/explain/events/story_advice.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "allocator/base/range.h"
#include "allocator/report/arithmetic.h"
#include "headroom/bytes.h"
#include "tools/explain/events/leaks.h"
#include "tools/explain/events/phases.h"
#include "tools/explain/events/story.h"
#include "tools/explain/incident.h"
#include "tools/explain/playbook/consult.h"
#include "tools/explain/text.h"

namespace headroom {
namespace {

constexpr size_t kOwnersNamed = 3;

// Advice is in sentences with `code`, which a name must not break out of.
std::string AsCode(std::string name) {
  std::ranges::replace(name, '`', '\'');
  return absl::StrCat("`", ShortName(name, 60), "`");
}

uint64_t BytesPerStep(const std::vector<Leak>& leaks) {
  uint64_t total = 0;
  for (const Leak& leak : leaks) total = Sum(total, leak.bytes_per_step);
  return std::max<uint64_t>(total, 1);
}

std::string WithRemedy(std::string sentence, const Incident& incident,
                       const char* kind) {
  for (const std::string& remedy : Remedies(incident, kind)) {
    absl::StrAppend(&sentence, " ", remedy);
  }
  return sentence;
}

// Those of one category with the most idle bytes, if together they matter.
std::string IdleOwners(const Holdings& holdings, Category category) {
  std::vector<Holder> idle = holdings.holders;
  std::erase_if(idle, [&](const Holder& holder) {
    return holder.category != category ||
           holder.idle_bytes <= holdings.bytes / 50;
  });
  std::ranges::sort(idle, std::greater(), &Holder::idle_bytes);
  idle.resize(std::min(idle.size(), kOwnersNamed));
  return absl::StrJoin(idle, ", ", [](std::string* out, const Holder& holder) {
    absl::StrAppend(out, AsCode(holder.name), " (",
                    FormatBytes(holder.idle_bytes), ")");
  });
}

}  // namespace

bool LeaksMatter(const Incident& incident) {
  if (incident.story == nullptr) return false;
  const Story& story = *incident.story;
  return std::ranges::any_of(story.leaks, [&](const Leak& leak) {
    return leak.bytes_per_step * leak.steps >= story.peak.bytes / 1000;
  });
}

std::optional<uint64_t> StepsUntilFull(const Incident& incident) {
  const Story* story = incident.story.get();
  if (story == nullptr || story->leaks.empty() || incident.failed ||
      !incident.limit()) {
    return std::nullopt;
  }
  return ExcessOver(*incident.limit(), story->peak.bytes) /
         BytesPerStep(story->leaks);
}

std::string StopLeak(const Incident& incident) {
  if (!LeaksMatter(incident)) return "";
  const std::vector<Leak>& leaks = incident.story->leaks;
  std::string sentence = absl::StrCat(
      "Find what holds on to the memory of ", AsCode(leaks.front().name),
      ", which leaks ", FormatBytes(leaks.front().bytes_per_step), " a step.");
  if (const std::optional<uint64_t> steps = StepsUntilFull(incident)) {
    absl::StrAppendFormat(
        &sentence, " The device is full in about %d more steps.", *steps);
  } else if (!incident.failed) {
    absl::StrAppendFormat(
        &sentence,
        " Each spare GiB lasts %.4g steps; give the device's size as `--limit` "
        "for the steps until it is full.",
        static_cast<double>(kGiB) / BytesPerStep(leaks));
  }
  return WithRemedy(sentence, incident, "leak");
}

std::vector<std::string> UseIdleMemory(const Incident& incident) {
  struct Way {
    Category category;
    const char* before;
    const char* after;
    const char* remedy_kind = "";
  };
  constexpr Way kWays[] = {
      {Category::kActivations, "Checkpoint ",
       ": these activations lie idle until the backward pass.", "checkpoint"},
      {Category::kOptimizerState, "Offload or shard ",
       ": this optimizer state lies idle until the next update."},
      {Category::kGradients, "Free ",
       " before the forward pass, unless you accumulate these gradients."},
      {Category::kOther, "Offload or recompute ",
       ", if nothing reads them here: they are allocated well before this "
       "moment and freed well after."}};
  std::vector<std::string> advice;
  for (const Way& way : kWays) {
    const std::string owners = IdleOwners(incident.shown, way.category);
    if (owners.empty()) continue;
    advice.push_back(WithRemedy(absl::StrCat(way.before, owners, way.after),
                                incident, way.remedy_kind));
  }
  return advice;
}

}  // namespace headroom
