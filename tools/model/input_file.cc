#include "tools/model/input_file.h"

#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "headroom/bytes.h"

namespace headroom {
namespace {

constexpr unsigned kBlockBytes = 256 * kKiB;

std::filesystem::path OnDisk(const std::string& path) {
  return path == "-" ? "/dev/stdin" : path;
}

}  // namespace

absl::StatusOr<InputFile> InputFile::Open(const std::string& path) {
  gzFile file = path == "-" ? gzdopen(dup(STDIN_FILENO), "rb")
                            : gzopen(path.c_str(), "rb");
  if (file == nullptr) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, ": ", std::strerror(errno)));
  }
  // zlib skips its own copy for reads of twice this size.
  gzbuffer(file, kBlockBytes / 2);
  return InputFile(path, {file, gzclose});
}

std::optional<char> InputFile::PeekByte() {
  const int byte = gzungetc(gzgetc(file_.get()), file_.get());
  if (byte < 0) return std::nullopt;
  return static_cast<char>(byte);
}

bool InputFile::AppendBlock(std::string& text) {
  const size_t before = text.size();
  text.resize(before + kBlockBytes);
  const int count = gzread(file_.get(), &text[before], kBlockBytes);
  text.resize(before + std::max(count, 0));
  return count > 0;
}

absl::Status InputFile::AppendRest(std::string& text, uint64_t limit) {
  std::error_code unknown;
  uint64_t size = std::filesystem::file_size(OnDisk(path_), unknown);
  if (unknown) size = 0;
  if (size <= limit) {
    text.reserve(size + kBlockBytes);
    while (text.size() <= limit && AppendBlock(text)) {
    }
  }
  if (std::max<uint64_t>(size, text.size()) <= limit) return status();
  return absl::InvalidArgumentError(absl::StrCat(
      "the file is over the limit of ", FormatBytes(limit), " for its format"));
}

bool InputFile::ReadLine(char* buffer, size_t size) {
  return gzgets(file_.get(), buffer, static_cast<int>(size)) != nullptr;
}

bool InputFile::at_end() const { return gzeof(file_.get()) != 0; }

absl::Status InputFile::status() const {
  int error = Z_OK;
  const absl::string_view message = gzerror(file_.get(), &error);
  if (error == Z_OK) return absl::OkStatus();
  return absl::InvalidArgumentError(
      error == Z_ERRNO ? message.substr(message.rfind(": ") + 2)
                       : "the gzip data is damaged or cut short");
}

absl::Status InputFile::Fault(absl::string_view message) const {
  return absl::InvalidArgumentError(absl::StrCat(path_, ": ", message));
}

absl::Status RefuseToOverwrite(const std::string& kept,
                               const std::string& output) {
  std::error_code absent;
  if (output.empty() ||
      !((kept == output && kept != "-") ||
        std::filesystem::equivalent(OnDisk(kept), output, absent))) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "writing to ", output, " would overwrite ", kept, "; name another file"));
}

}  // namespace headroom
