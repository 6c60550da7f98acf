// playbook.toml, as values. docs/explain.md describes each key.

#ifndef HEADROOM_TOOLS_EXPLAIN_PLAYBOOK_PLAYBOOK_H_
#define HEADROOM_TOOLS_EXPLAIN_PLAYBOOK_PLAYBOOK_H_

#include <string>
#include <utility>
#include <vector>

namespace headroom {

// A verdict or a remedy. It applies if its facts hold and its sentence can be
// filled in.
struct Rule {
  std::vector<std::string> when;    // All of these; "a|b" is either.
  std::vector<std::string> unless;  // None of these.
  std::string say;

  // Of a verdict.
  std::string cause;
  std::string look_alike;
  std::string shortfall;  // A formula.

  // Of a remedy.
  std::string kind;
  std::string source;
};

struct Figure {
  // In the order in which they are read, since each can use those before it.
  enum class Where { kMessage, kLastEarlier, kTotalEarlier, kDerived };

  std::string name;
  Where where = Where::kMessage;
  std::vector<std::string> readings;  // Phrases or formulas, best first.
  std::string unit;                   // For a number that is printed bare.
};

struct Tool {
  using NamedPhrases = std::vector<std::pair<std::string, std::string>>;

  std::string id;
  std::string title;            // Empty for a platform.
  std::vector<std::string> on;  // The frameworks whose failures can be its own.
  std::vector<std::string> signs;
  std::vector<std::string> errors;
  std::vector<std::string> recoveries;
  NamedPhrases facts;     // In the message or its traceback.
  NamedPhrases anywhere;  // In the whole log.
  std::string requester;
  std::string starts_at;
  std::vector<Figure> figures;
  std::vector<Rule> verdicts;
  std::vector<Rule> remedies;
};

// Each tool comes before those that it is built on.
const std::vector<Tool>& Playbook();

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_PLAYBOOK_PLAYBOOK_H_
