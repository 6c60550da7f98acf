// A file that the user named as input.

#ifndef HEADROOM_TOOLS_MODEL_INPUT_FILE_H_
#define HEADROOM_TOOLS_MODEL_INPUT_FILE_H_

#include <cstddef>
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

// Read once from start to end, so that a pipe will do. Copies share the
// position.
class InputFile {
 public:
  // The file may be gzipped, and "-" is standard input.
  static absl::StatusOr<InputFile> Open(const std::string& path);

  std::optional<char> PeekByte();
  // Returns false at the end or on an error, which status() tells apart.
  bool AppendBlock(std::string& text);
  // Completes `text` with the rest of the file, unless that exceeds `limit`.
  absl::Status AppendRest(std::string& text, uint64_t limit);
  // Reads up to a line's end, or until the buffer is full.
  bool ReadLine(char* buffer, size_t size);
  bool at_end() const;

  // What stopped a read, without the file's name.
  absl::Status status() const;
  // An error about this file.
  absl::Status Fault(absl::string_view message) const;

 private:
  InputFile(std::string path, std::shared_ptr<gzFile_s> file)
      : path_(std::move(path)), file_(std::move(file)) {}

  std::string path_;
  std::shared_ptr<gzFile_s> file_;
};

// Fails if writing to `output` would destroy the file `kept`.
absl::Status RefuseToOverwrite(const std::string& kept,
                               const std::string& output);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_MODEL_INPUT_FILE_H_
