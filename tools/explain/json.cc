#include "tools/explain/json.h"

#include <cstddef>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "headroom/diagnosis.h"
#include "headroom/out_of_memory.h"
#include "headroom/snapshot.h"
#include "tools/explain/events/leaks.h"
#include "tools/explain/events/phases.h"
#include "tools/explain/events/story.h"
#include "tools/explain/events/story_advice.h"
#include "tools/explain/explanation.h"
#include "tools/explain/incident.h"
#include "tools/explain/look_alikes.h"
#include "tools/explain/text.h"

namespace headroom {
namespace {

constexpr size_t kMaxListed = 1000;

Json BlockersJson(const Blockers& blockers, const Snapshot& layout) {
  Json blocks = Json::array();
  for (const Snapshot::Chunk& block :
       absl::MakeSpan(blockers.blocks).subspan(0, kMaxListed)) {
    blocks.push_back({{"address", HexAddress(block.address)},
                      {"bytes", block.size},
                      {"owner", layout.owners[block.owner]}});
  }
  return {{"bytes", blockers.bytes},
          {"opens_bytes", blockers.opens},
          {"blocks", std::move(blocks)}};
}

Json OwnerJson(const OwnerUsage& owner) {
  return {
      {"name", owner.name}, {"bytes", owner.bytes}, {"blocks", owner.blocks}};
}

Json HoldersJson(const Story& story, const Holdings& holdings) {
  Json holders = Json::array();
  for (const Holder& holder :
       absl::MakeSpan(holdings.holders).subspan(0, kMaxListed)) {
    holders.push_back(OwnerJson(holder));
    holders.back().update({{"category", NameOf(holder.category)},
                           {"idle_bytes", holder.idle_bytes},
                           {"stack", story.StackOf(holder.stack)}});
  }
  return holders;
}

Json StoryJson(const Incident& incident) {
  Json json = {{"peak_in_use_bytes", OrNull(PeakInUse(incident))},
               {"peak_event", nullptr},
               {"peak_phase", nullptr},
               {"peak_owners", Json::array()},
               {"peak_categories", Json::object()},
               {"leaks", Json::array()},
               {"steps_until_full", OrNull(StepsUntilFull(incident))}};
  const Story* story = incident.story.get();
  if (story == nullptr || !story->has_events()) return json;
  const Holdings& peak = story->peak;
  json["peak_event"] = story->PositionOf(peak.moment);
  if (peak.phase != Phase::kUnknown) json["peak_phase"] = NameOf(peak.phase);
  json["peak_owners"] = HoldersJson(*story, peak);
  for (size_t i = 0; i < kCategoryNames.size(); ++i) {
    json["peak_categories"][kCategoryNames[i]] = peak.by_category[i];
  }
  for (const Leak& leak : absl::MakeSpan(story->leaks).subspan(0, kMaxListed)) {
    json["leaks"].push_back({{"name", leak.name},
                             {"bytes_per_step", leak.bytes_per_step},
                             {"steps", leak.steps}});
  }
  return json;
}

Json OwnerGrowthJson(const Growth::Owner& owner) {
  return {{"before_bytes", owner.before.bytes},
          {"after_bytes", owner.after.bytes},
          {"growth_bytes", owner.bytes()},
          {"growth_blocks", owner.blocks()}};
}

}  // namespace

// Names are arbitrary bytes.
std::string Serialize(const Json& json) {
  return absl::StrReplaceAll(
      json.dump(-1, ' ', true, Json::error_handler_t::replace),
      {{"<", R"(\u003c)"}});
}

Json OrNull(std::optional<uint64_t> value) {
  return value ? Json(*value) : Json();
}

std::string HexAddress(uint64_t address) {
  return absl::StrCat("0x", absl::Hex(address));
}

Json ExplanationJson(const Explanation& explanation) {
  const Incident& incident = explanation.incident;
  const MemoryFigures& figures = incident.figures;
  Json owners = Json::array();
  for (const OwnerUsage& owner :
       absl::MakeSpan(explanation.owners).subspan(0, kMaxListed)) {
    owners.push_back(OwnerJson(owner));
  }
  Json json = {
      {"format", incident.format.name},
      {"cause", CauseName(explanation.diagnosis.cause)},
      {"look_alike", incident.look_alike
                         ? Json(Describe(*incident.look_alike).name)
                         : Json()},
      {"headline", explanation.headline},
      {"arithmetic", ArithmeticSentence(explanation.diagnosis)},
      {"requested_bytes", OrNull(figures.requested)},
      {"limit_bytes", OrNull(incident.limit())},
      {"in_use_bytes", OrNull(figures.in_use)},
      {"reserved_bytes", OrNull(figures.reserved)},
      {"largest_free_bytes", OrNull(figures.largest_free)},
      {"device_free_bytes", OrNull(figures.device_free)},
      {"shortfall_bytes", OrNull(explanation.diagnosis.shortfall)},
      {"requester", incident.requester},
      {"shape", incident.shape},
      {"batch_that_fits", OrNull(explanation.batch_that_fits)},
      {"advice", explanation.advice},
      {"notes", incident.notes},
      {"owners", std::move(owners)},
      {"blockers", explanation.blockers
                       ? BlockersJson(*explanation.blockers, incident.layout)
                       : Json()}};
  json.update(StoryJson(incident));
  return json;
}

std::string ToJson(const Explanation& explanation) {
  return Serialize(ExplanationJson(explanation));
}

std::string ToJson(const Growth& growth) {
  Json json = OwnerGrowthJson(growth.total);
  Json& owners = json["owners"] = Json::array();
  for (const Growth::Owner& owner : growth.owners) {
    owners.push_back(OwnerGrowthJson(owner));
    owners.back()["name"] = owner.name;
  }
  return Serialize(json);
}

}  // namespace headroom
