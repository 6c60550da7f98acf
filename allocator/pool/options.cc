#include "headroom/options.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "headroom/bytes.h"
#include "headroom/status_macros.h"

namespace headroom {
namespace {

constexpr std::array kBackendNames = {"cuda", "pinned", "host", "dry"};

absl::Status Expect(bool parsed, const std::string& value, const char* what) {
  if (parsed) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("\"", absl::CHexEscape(value), "\" is not ", what));
}

absl::Status Read(const std::string& value, BackendKind& field) {
  const auto* name = std::ranges::find(kBackendNames, value);
  HEADROOM_RETURN_IF_ERROR(
      Expect(name != kBackendNames.end(), value, "cuda, pinned, host or dry"));
  field = static_cast<BackendKind>(name - kBackendNames.begin());
  return absl::OkStatus();
}

absl::Status Read(const std::string& value, std::optional<uint64_t>& field) {
  HEADROOM_ASSIGN_OR_RETURN(field, ParseBytes(value));
  return absl::OkStatus();
}

absl::Status Read(const std::string& value, std::chrono::milliseconds& field) {
  absl::Duration duration;
  const bool parsed = absl::ParseDuration(value, &duration) &&
                      duration >= absl::ZeroDuration() &&
                      duration <= absl::Hours(24);
  field = absl::ToChronoMilliseconds(duration);
  return Expect(parsed, value, "a time of up to a day, like 500ms or 10s");
}

absl::Status Read(const std::string& value, bool& field) {
  return Expect(absl::SimpleAtob(value, &field), value, "true or false");
}

absl::Status Read(const std::string& value, uint64_t& field) {
  return Expect(absl::SimpleAtoi(value, &field), value, "a count");
}

absl::Status Read(const std::string& value, std::string& field) {
  field = value;
  static constexpr std::array kSwitches = {"true", "false", "on", "off",
                                           "yes",  "no",    "1",  "0"};
  return Expect(
      !value.empty() &&
          std::ranges::count(kSwitches, absl::AsciiStrToLower(value)) == 0,
      value, "a path, such as out.json or ./out");
}

template <auto kField>
absl::Status Set(const std::string& value, Options& options) {
  return Read(value, options.*kField);
}

struct Key {
  const char* name;
  absl::Status (*set)(const std::string&, Options&);
};

constexpr std::array kKeys = {
    Key{"backend", Set<&Options::backend>},
    Key{"limit", Set<&Options::limit>},
    Key{"device_reserve", Set<&Options::device_reserve>},
    Key{"vmm", Set<&Options::vmm>},
    Key{"cross_stream_waits", Set<&Options::cross_stream_waits>},
    Key{"work_wait", Set<&Options::work_wait>},
    Key{"oom_wait", Set<&Options::oom_wait>},
    Key{"dump_on_oom", Set<&Options::dump_on_oom>},
    Key{"record", Set<&Options::record>},
    Key{"stacks", Set<&Options::stacks>},
    Key{"leak_report", Set<&Options::leak_report>},
    Key{"annotate", Set<&Options::annotate>},
    Key{"fail_nth", Set<&Options::fail_nth>},
};

absl::Status Apply(absl::string_view setting, Options& options) {
  std::pair<std::string, std::string> parts =
      absl::StrSplit(setting, absl::MaxSplits('=', 1));
  auto& [name, value] = parts;
  absl::StripAsciiWhitespace(&name);
  absl::StripAsciiWhitespace(&value);
  const auto* key = std::ranges::find(kKeys, name, &Key::name);
  if (key == kKeys.end()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "unknown option \"", absl::CHexEscape(name), "\"; the options are ",
        absl::StrJoin(kKeys, ", ", [](std::string* out, const Key& known) {
          out->append(known.name);
        })));
  }
  for (const Key& other : kKeys) {
    for (const char* separator : {";", ":", " "}) {
      if (absl::StrContains(value, absl::StrCat(separator, other.name, "="))) {
        return absl::InvalidArgumentError(absl::StrCat(
            "put a comma between the options ", name, " and ", other.name));
      }
    }
  }
  absl::Status status = key->set(value, options);
  if (status.ok()) return status;
  return absl::InvalidArgumentError(
      absl::StrCat("option ", name, ": ", status.message()));
}

}  // namespace

absl::StatusOr<Options> Options::Parse(std::string_view text) {
  Options options;
  for (const absl::string_view setting :
       absl::StrSplit(absl::string_view(text.data(), text.size()), ',',
                      absl::SkipWhitespace())) {
    HEADROOM_RETURN_IF_ERROR(Apply(setting, options));
  }
  return options;
}

absl::StatusOr<Options> Options::FromEnvironment() {
  const char* text = std::getenv("HEADROOM_OPTIONS");
  absl::StatusOr<Options> options = Parse(text != nullptr ? text : "");
  if (options.ok()) return options;
  return absl::InvalidArgumentError(
      absl::StrCat("HEADROOM_OPTIONS: ", options.status().message()));
}

const char* BackendName(BackendKind backend) {
  return kBackendNames[static_cast<size_t>(backend)];
}

}  // namespace headroom
