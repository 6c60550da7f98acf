#include "tools/explain/playbook/consult.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "headroom/diagnosis.h"
#include "tools/explain/incident.h"
#include "tools/explain/look_alikes.h"
#include "tools/explain/playbook/formula.h"
#include "tools/explain/playbook/playbook.h"

namespace headroom {
namespace {

Facts FactsOf(const Incident& incident) {
  Facts facts = incident.facts;
  facts.emplace(incident.framework);
  return facts;
}

// The tool's rules whose facts hold; none if the tool is not involved.
std::vector<const Rule*> Applicable(const Tool& tool,
                                    const std::vector<Rule>& rules,
                                    const Facts& facts) {
  const auto holds = [&](const std::string& choices) {
    const std::vector<std::string> names = absl::StrSplit(choices, '|');
    return std::ranges::any_of(
        names, [&](const std::string& name) { return facts.contains(name); });
  };
  std::vector<const Rule*> applicable;
  for (const Rule& rule : rules) {
    if (holds(tool.id) && std::ranges::all_of(rule.when, holds) &&
        std::ranges::none_of(rule.unless, holds)) {
      applicable.push_back(&rule);
    }
  }
  return applicable;
}

std::optional<Diagnosis> WorkOut(const Rule& verdict, Numbers numbers) {
  const std::optional<Cause> cause = CauseFromName(verdict.cause);
  std::optional<double> shortfall;
  if (!verdict.shortfall.empty()) {
    shortfall = Evaluate(verdict.shortfall, numbers);
    if (!shortfall) return std::nullopt;
    numbers["shortfall"] = *shortfall;
  }
  std::optional<std::string> arithmetic = FillIn(verdict.say, numbers);
  if (!cause || !arithmetic) return std::nullopt;
  return Diagnosis{*cause, *std::move(arithmetic), shortfall};
}

}  // namespace

std::optional<LookAlike> LookAlikeFor(const Incident& incident) {
  if (incident.look_alike) return incident.look_alike;
  for (const Tool& tool : Playbook()) {
    for (const Rule* verdict :
         Applicable(tool, tool.verdicts, incident.facts)) {
      if (auto kind = LookAlikeNamed(verdict->look_alike)) return kind;
    }
  }
  return std::nullopt;
}

Diagnosis Refine(const Incident& incident, const Diagnosis& usual) {
  Facts facts = FactsOf(incident);
  facts.insert(CauseName(usual.cause));
  for (const Tool& tool : Playbook()) {
    for (const Rule* verdict : Applicable(tool, tool.verdicts, facts)) {
      if (auto better = WorkOut(*verdict, incident.AllNumbers()))
        return *better;
    }
  }
  return usual;
}

std::vector<std::string> Remedies(const Incident& incident,
                                  std::string_view kind) {
  const Facts facts = FactsOf(incident);
  std::vector<std::string> sentences;
  for (const Tool& tool : Playbook()) {
    for (const Rule* remedy : Applicable(tool, tool.remedies, facts)) {
      if (remedy->kind != kind) continue;
      if (auto sentence = FillIn(remedy->say, incident.AllNumbers())) {
        sentences.push_back(*std::move(sentence));
      }
    }
    if (!sentences.empty()) break;
  }
  return sentences;
}

}  // namespace headroom
