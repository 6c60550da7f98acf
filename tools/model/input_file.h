// A file that the user named as input.

#ifndef HEADROOM_TOOLS_MODEL_INPUT_FILE_H_
#define HEADROOM_TOOLS_MODEL_INPUT_FILE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's.

namespace headroom {

// Read once from start to end, so that a pipe will do.
class InputFile {
 public:
  // The file may be gzipped, and "-" is standard input. UTF-16 text, which
  // PowerShell writes, comes out as UTF-8.
  static absl::StatusOr<InputFile> Open(const std::string& path);

  // Returns false at the end or on an error, which status() tells apart.
  bool AppendBlock(std::string& text);
  // Completes `text` with the rest of the file, unless that exceeds `limit`.
  absl::Status AppendRest(std::string& text, uint64_t limit);

  // What stopped a read, without the file's name.
  absl::Status status() const;
  // A sentence for the user if the gzip data stopped early, which is no error.
  std::optional<std::string> CutShortNote() const;
  // An error about this file.
  absl::Status Fault(absl::string_view message) const;

 private:
  InputFile(std::string path, std::shared_ptr<gzFile_s> file)
      : path_(std::move(path)), file_(std::move(file)) {}

  bool AppendRawBlock(std::string& bytes);
  absl::Status AppendThroughDisk(std::string& text, uint64_t limit);

  std::string path_;
  std::shared_ptr<gzFile_s> file_;
  std::string unread_;  // Taken from the file, and not yet passed on.
  std::shared_ptr<void> decoder_;  // An iconv_t, if the text is UTF-16.
};

// Fails if writing to `output` would destroy the file `kept`.
absl::Status RefuseToOverwrite(const std::string& kept,
                               const std::string& output);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_MODEL_INPUT_FILE_H_
