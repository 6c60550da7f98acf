// Explains a log that is in memory.

#ifndef HEADROOM_TESTS_EXPLAIN_LOGS_H_
#define HEADROOM_TESTS_EXPLAIN_LOGS_H_

#include <gtest/gtest.h>

#include <cstddef>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "headroom/bytes.h"
#include "tools/explain/explanation.h"
#include "tools/explain/incident.h"
#include "tools/explain/log/read_log.h"

namespace headroom {

// The log arrives `block` bytes at a time.
inline std::optional<Incident> Read(absl::string_view log,
                                    size_t block = kMiB) {
  return ReadLog("", [&](std::string& text) {
    const absl::string_view next = log.substr(0, block);
    absl::StrAppend(&text, next);
    log.remove_prefix(next.size());
    return !next.empty();
  });
}

inline Explanation Explained(absl::string_view log, size_t block = kMiB) {
  const std::optional<Incident> incident = Read(log, block);
  EXPECT_TRUE(incident) << log.substr(0, 200);
  return Explain(incident.value_or(Incident()));
}

inline std::string AdviceFor(absl::string_view log) {
  return absl::StrJoin(Explained(log).advice, "\n");
}

}  // namespace headroom

#endif  // HEADROOM_TESTS_EXPLAIN_LOGS_H_
