// Reads a recording in any format. docs/formats.md describes them.

#ifndef HEADROOM_TOOLS_MODEL_READ_RECORDING_H_
#define HEADROOM_TOOLS_MODEL_READ_RECORDING_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "tools/model/input_file.h"
#include "tools/model/recording.h"

namespace headroom {

inline constexpr char kDeviceNeedsSnapshot[] =
    "--device applies only to a PyTorch snapshot or profiler trace, and this "
    "is neither";

// Whether a file that starts like this is a recording rather than a log.
bool StartsRecording(absl::string_view head);

// `head` is what has been read of the file so far. By default the device is the
// one that ran out of memory, or else the one with the highest peak. An error
// names the file.
absl::StatusOr<Recording> ReadRecording(InputFile& file, std::string head,
                                        std::optional<uint64_t> device);

// The file may be gzipped, and "-" is standard input.
absl::StatusOr<Recording> ReadRecording(const std::string& path,
                                        std::optional<uint64_t> device = {});

}  // namespace headroom

#endif  // HEADROOM_TOOLS_MODEL_READ_RECORDING_H_
