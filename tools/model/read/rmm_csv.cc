#include "tools/model/read/rmm_csv.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/string_view.h"

namespace headroom {
namespace {

enum Column : size_t { kAction, kPointer, kSize, kStream, kTime, kOwner };

// Reads "HH:MM:SS.ffffff", in which any mark may set off the fraction.
std::optional<int64_t> MicrosecondOfDay(absl::string_view text) {
  constexpr absl::string_view kShape = "00:00:00.000000";
  constexpr int64_t kWorth[] = {36'000'000'000,
                                3'600'000'000,
                                0,
                                600'000'000,
                                60'000'000,
                                0,
                                10'000'000,
                                1'000'000,
                                0,
                                100'000,
                                10'000,
                                1'000,
                                100,
                                10,
                                1};
  if (text.size() < kShape.find('.')) return std::nullopt;
  int64_t time_us = 0;
  for (size_t i = 0; i < kShape.size() && i < text.size(); ++i) {
    if (absl::ascii_isdigit(text[i]) != (kShape[i] == '0')) return std::nullopt;
    time_us += kWorth[i] * (text[i] - '0');
  }
  return time_us;
}

}  // namespace

RmmCsv::RmmCsv()
    : table_({"action", "pointer", "size", "stream", "time", "owner"},
             /*required=*/3) {}

std::optional<RmmCsv::Row> RmmCsv::Read(absl::string_view line) {
  if (!table_.Read(line)) {
    if (has_header() || !absl::StrContains(line, ",allocate,")) return {};
    throw std::invalid_argument(
        "an event comes before the header, "
        "Thread,Time,Action,Pointer,Size,Stream");
  }
  Row row = {.pointer = table_.Hexadecimal(kPointer),
             .bytes = table_.Decimal(kSize),
             .stream = table_.Hexadecimal(kStream),
             .time_us = ReadTime(),
             .owner = table_.Field(kOwner)};
  const absl::string_view action = table_.Field(kAction);
  if (absl::EqualsIgnoreCase(action, "free")) {
    row.action = Row::Action::kFree;
  } else if (absl::EqualsIgnoreCase(action, "allocate failure")) {
    row.action = Row::Action::kFailure;
  } else if (!absl::EqualsIgnoreCase(action, "allocate")) {
    table_.Reject(kAction, "is not allocate, free or allocate failure");
  }
  return row;
}

// The log has no dates, so a long step back means that midnight has passed.
int64_t RmmCsv::ReadTime() {
  constexpr int64_t kDay = 86'400'000'000;
  const std::optional<int64_t> of_day = MicrosecondOfDay(table_.Field(kTime));
  if (!of_day) return latest_us_;
  int64_t time_us = latest_us_ / kDay * kDay + *of_day % kDay;
  if (time_us < latest_us_ - kDay / 2 && time_us < kDay * 10'000)
    time_us += kDay;
  return latest_us_ = time_us;
}

}  // namespace headroom
