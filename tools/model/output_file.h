// A file that the user named as output.

#ifndef HEADROOM_TOOLS_MODEL_OUTPUT_FILE_H_
#define HEADROOM_TOOLS_MODEL_OUTPUT_FILE_H_

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's.

namespace headroom {

class OutputFile {
 public:
  // It is gzipped if the path ends in ".gz", and "-" is standard output.
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() { Close().IgnoreError(); }

  void Write(absl::string_view text);
  // Returns the first error since the file was opened.
  absl::Status Close();

 private:
  std::string path_;
  gzFile_s* file_;
  int error_;
};

}  // namespace headroom

#endif  // HEADROOM_TOOLS_MODEL_OUTPUT_FILE_H_
