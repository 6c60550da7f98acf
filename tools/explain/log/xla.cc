// The messages of XLA, which JAX passes on.

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/string_view.h"
#include "headroom/bytes.h"
#include "tools/explain/incident.h"
#include "tools/explain/log/log_text.h"
#include "tools/explain/log/phrase.h"
#include "tools/explain/log/readers.h"

namespace headroom {

std::string_view XlaHost(absl::string_view text) {
  const bool jax =
      Mentions(text, "jax|pjrt|XlaRuntimeError|external/") &&
      !Mentions(text, "tensorflow/(?:core|python)|local_(?:xla|tsl)");
  return jax || !Mentions(text, R"(tensorflow|TF_GPU|bfc_allocator|_bfc)")
             ? kJax
             : kTensorFlow;
}

void AddXlaBuffers(absl::string_view text, Incident& incident) {
  const std::optional<uint64_t> total =
      FindBytes(text, "total allocation: {size}");
  const std::optional<uint64_t> inputs =
      FindBytes(text, "parameter allocation: {size}");
  if (total && inputs) {
    incident.notes.push_back(absl::StrFormat(
        "The compiled program needs %s in all, of which its arguments take %s.",
        FormatBytes(*total), FormatBytes(*inputs)));
  }

  const Phrase heading = R"(Buffer (\d+):)";
  uint64_t expected = 1;
  for (auto next = heading.Consume(text); next && next->Number(1) == expected;
       next = heading.Consume(text), ++expected) {
    const absl::string_view buffer = Until(text.substr(0, 2000), heading);
    const std::optional<uint64_t> size = FindBytes(buffer, "Size: {size}");
    if (!size) continue;
    std::string name = FindText(buffer, R"(shape: (\w+\[[\d,\n]*\]))");
    if (const std::optional<Match> source =
            Phrase(R"re(([^/"]+)" source_line={last})re").Find(buffer)) {
      absl::StrAppend(&name, " at ", source->Text(1), ":", source->Text(2));
    }
    incident.owners.push_back({name, *size, 1});
  }
}

Incident ReadXlaError(LogText& log) {
  Incident incident = {.format = kXlaFormat,
                       .framework = XlaHost(log.Around(2000))};
  incident.figures.requested = FindBytes(
      log.After(200), R"(request for [^(]*\({size}\)|allocat(?:e|ing) {size})");
  AddXlaBuffers(log.After(), incident);
  return incident;
}

}  // namespace headroom
