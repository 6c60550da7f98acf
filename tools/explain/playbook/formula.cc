#include "tools/explain/playbook/formula.h"

#include <muParser.h>
#include <re2/re2.h>

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/str_format.h"
#include "headroom/bytes.h"
#include "tools/explain/incident.h"

namespace headroom {

std::optional<double> Evaluate(const std::string& formula, Numbers numbers) {
  mu::Parser parser;
  parser.DefineFun("floor", +[](double x) { return std::floor(x); });
  parser.DefineFun("ceil", +[](double x) { return std::ceil(x); });
  parser.SetExpr(formula);
  for (const auto& [name, unused] : mu::varmap_type(parser.GetUsedVar())) {
    if (!numbers.contains(name)) return std::nullopt;
    parser.DefineVar(name, &numbers.at(name));
  }
  const double value = parser.Eval();
  return value > 0 && value < 0x1p64 ? std::optional(value) : std::nullopt;
}

std::optional<std::string> FillIn(const std::string& sentence,
                                  const Numbers& numbers) {
  static const RE2 piece(R"(\[\[(.*?)\]\]|\{(size: )?(.*?)\}|(.[^[{]*))");
  std::string filled;
  std::string optional;
  std::string is_size;
  std::string formula;
  std::string words;
  for (re2::StringPiece rest = sentence;
       RE2::Consume(&rest, piece, &optional, &is_size, &formula, &words);) {
    if (formula.empty()) {
      filled += words + FillIn(optional, numbers).value_or("");
      continue;
    }
    const std::optional<double> value = Evaluate(formula, numbers);
    if (!value) return std::nullopt;
    filled += is_size.empty() ? absl::StrFormat("%.15g", *value)
                              : FormatBytes(static_cast<uint64_t>(*value));
  }
  return filled;
}

}  // namespace headroom
