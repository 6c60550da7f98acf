// Picks one device from a file that has several.

#ifndef HEADROOM_TOOLS_MODEL_READ_DEVICE_CHOICE_H_
#define HEADROOM_TOOLS_MODEL_READ_DEVICE_CHOICE_H_

#include <algorithm>
#include <compare>
#include <cstdint>
#include <optional>
#include <stdexcept>

#include "absl/container/btree_map.h"
#include "absl/strings/str_cat.h"
#include "tools/model/recording.h"

namespace headroom {

// The greatest claim wins.
struct DeviceClaim {
  friend auto operator<=>(const DeviceClaim&, const DeviceClaim&) = default;

  bool failed = false;
  uint64_t peak_bytes = 0;
};
using DeviceClaims = absl::btree_map<uint64_t, DeviceClaim>;

inline void ChooseDevice(const DeviceClaims& claims,
                         std::optional<uint64_t> wanted, Recording& recording) {
  if (wanted && !claims.contains(*wanted)) {
    throw std::invalid_argument(
        absl::StrCat("it has nothing on device ", *wanted));
  }
  if (claims.empty()) return;
  const auto strongest = std::max_element(
      claims.begin(), claims.end(),
      [](const auto& a, const auto& b) { return a.second < b.second; });
  recording.device = wanted.value_or(strongest->first);
  recording.devices_in_file = claims.size();
  if (claims.size() > 1) {
    recording.notes.push_back(
        absl::StrCat("This is GPU ", recording.device, ", one of ",
                     claims.size(), " in the file; --device picks another."));
  }
}

}  // namespace headroom

#endif  // HEADROOM_TOOLS_MODEL_READ_DEVICE_CHOICE_H_
