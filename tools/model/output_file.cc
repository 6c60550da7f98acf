#include "tools/model/output_file.h"

#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace headroom {

// zlib's mode T writes plain bytes.
OutputFile::OutputFile(std::string path)
    : path_(std::move(path)),
      file_(path_ == "-"
                ? gzdopen(dup(STDOUT_FILENO), "wT")
                : gzopen(path_.c_str(), path_.ends_with(".gz") ? "w" : "wT")),
      error_(file_ == nullptr ? errno : 0) {}

void OutputFile::Write(absl::string_view text) {
  if (error_ == 0 &&
      gzfwrite(text.data(), 1, text.size(), file_) < text.size()) {
    error_ = errno;
  }
}

absl::Status OutputFile::Close() {
  if (file_ != nullptr && gzclose(std::exchange(file_, nullptr)) != Z_OK &&
      error_ == 0) {
    error_ = errno;
  }
  if (error_ == 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("cannot write ", path_, ": ", std::strerror(error_)));
}

}  // namespace headroom
