#include "tools/explain/playbook/playbook.h"

#include <toml++/toml.h>

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"

namespace headroom {
namespace {

using Node = toml::node_view<const toml::node>;

constexpr std::string_view kText =
#include "playbook.toml.inc"
    ;

std::string Text(Node node) { return node.value_or(std::string()); }

// An array's elements, or a single value as if it were in one.
std::vector<Node> Elements(Node node) {
  if (!node) return {};
  if (!node.is_array()) return {node};
  std::vector<Node> elements;
  for (const toml::node& element : *node.as_array()) {
    elements.emplace_back(element);
  }
  return elements;
}

std::vector<std::string> Texts(Node node) {
  std::vector<std::string> texts;
  for (const Node element : Elements(node)) texts.push_back(Text(element));
  return texts;
}

std::vector<std::pair<std::string, Node>> Members(Node node) {
  if (!node) return {};
  std::vector<std::pair<std::string, Node>> members;
  for (const auto& [key, value] : *node.as_table()) {
    members.emplace_back(key.str(), value);
  }
  return members;
}

Tool::NamedPhrases NamedPhrases(Node node) {
  Tool::NamedPhrases phrases;
  for (const auto& [name, phrase] : Members(node)) {
    phrases.emplace_back(name, Text(phrase));
  }
  return phrases;
}

std::vector<Figure> Figures(Node tool) {
  using enum Figure::Where;
  std::vector<Figure> figures;
  for (const auto& [key, where] :
       {std::pair("figures", kMessage), std::pair("earlier", kLastEarlier),
        std::pair("totals", kTotalEarlier), std::pair("derived", kDerived)}) {
    for (const auto& [name, value] : Members(tool[key])) {
      figures.push_back(
          {.name = name,
           .where = where,
           .readings = Texts(value.is_table() ? value["reads"] : value),
           .unit = Text(value["unit"])});
    }
  }
  return figures;
}

std::vector<Rule> Rules(Node list, const std::string& usual_source) {
  std::vector<Rule> rules;
  for (const Node rule : Elements(list)) {
    std::string say = absl::StrReplaceAll(Text(rule["say"]), {{"\n", " "}});
    absl::RemoveExtraAsciiWhitespace(&say);
    rules.push_back({.when = Texts(rule["when"]),
                     .unless = Texts(rule["unless"]),
                     .say = say,
                     .cause = Text(rule["cause"]),
                     .look_alike = Text(rule["look_alike"]),
                     .shortfall = Text(rule["shortfall"]),
                     .kind = Text(rule["kind"]),
                     .source = rule["source"].value_or(usual_source)});
  }
  return rules;
}

std::vector<Tool> Parse() {
  const toml::table file = toml::parse(kText);
  std::vector<Tool> tools;
  for (const Node tool : Elements(file["tool"])) {
    const std::string source = Text(tool["source"]);
    tools.push_back({.id = Text(tool["id"]),
                     .title = tool["name"] ? Text(tool["name"]) + " error" : "",
                     .on = Texts(tool["on"]),
                     .signs = Texts(tool["signs"]),
                     .errors = Texts(tool["errors"]),
                     .recoveries = Texts(tool["recoveries"]),
                     .facts = NamedPhrases(tool["facts"]),
                     .anywhere = NamedPhrases(tool["anywhere"]),
                     .requester = Text(tool["requester"]),
                     .starts_at = Text(tool["starts_at"]),
                     .figures = Figures(tool),
                     .verdicts = Rules(tool["verdict"], source),
                     .remedies = Rules(tool["remedy"], source)});
  }
  return tools;
}

}  // namespace

const std::vector<Tool>& Playbook() {
  static const auto* const tools = new std::vector<Tool>(Parse());
  return *tools;
}

}  // namespace headroom
