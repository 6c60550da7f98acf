#include "tools/model/input_file.h"

#include <iconv.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "headroom/bytes.h"

namespace headroom {
namespace {

using std::string_view_literals::operator""sv;

constexpr size_t kBlockBytes = 256 * kKiB;
// Of an input whose size is not known, this much goes straight into memory.
constexpr uint64_t kTrustedBytes = 128 * kMiB;

constexpr std::array<std::pair<std::string_view, const char*>, 5> kArchives = {{
    {"PK\x03\x04", "a zip"},
    {"\xfd\x37zXZ\0"sv, "an xz"},
    {"\x28\xb5\x2f\xfd", "a zstd"},
    {"7z\xbc\xaf", "a 7z"},
    {"BZh", "a bzip2"},
}};

absl::Status OverLimit(uint64_t limit) {
  return absl::InvalidArgumentError(absl::StrCat(
      "the file is over the limit of ", FormatBytes(limit), " for its format"));
}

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
  InputFile input(path, {file, gzclose});
  input.AppendRawBlock(input.unread_);
  for (const auto& [magic, kind] : kArchives) {
    if (!input.unread_.starts_with(magic)) continue;
    return input.Fault(
        absl::StrCat("this is ", kind,
                     " file; unpack it first, as only gzip is read as it is"));
  }
  if (input.unread_.starts_with("\xff\xfe") ||
      input.unread_.starts_with("\xfe\xff")) {
    input.decoder_ = {iconv_open("UTF-8//IGNORE", "UTF-16"), iconv_close};
  }
  return input;
}

bool InputFile::AppendRawBlock(std::string& bytes) {
  const size_t before = bytes.size();
  bytes.resize(before + kBlockBytes);
  const int count = gzread(file_.get(), &bytes[before], kBlockBytes);
  bytes.resize(before + std::max(count, 0));
  return count > 0;
}

bool InputFile::AppendBlock(std::string& text) {
  if (decoder_ == nullptr) {
    if (unread_.empty()) return AppendRawBlock(text);
    text += std::exchange(unread_, {});
    return true;
  }
  const bool more = AppendRawBlock(unread_);
  const size_t before = text.size();
  char* in = unread_.data();
  size_t in_left = unread_.size();
  size_t out_left = 2 * in_left;
  text.resize(before + out_left);
  char* out = &text[before];
  iconv(decoder_.get(), &in, &in_left, &out, &out_left);
  text.resize(text.size() - out_left);
  unread_.erase(0, unread_.size() - in_left);  // Half a character may be left.
  return more || text.size() > before;
}

absl::Status InputFile::AppendRest(std::string& text, uint64_t limit) {
  std::error_code unknown;
  uint64_t size = std::filesystem::file_size(OnDisk(path_), unknown);
  if (unknown) size = 0;
  if (size > limit) return OverLimit(limit);
  const uint64_t trusted = std::min(std::max(size, kTrustedBytes), limit);
  text.reserve(trusted + 4 * kBlockBytes);
  while (text.size() <= trusted) {
    if (!AppendBlock(text)) return status();
  }
  return AppendThroughDisk(text, limit);
}

// A pipe or a gzip file shows its size only at its end. Waiting for that on
// disk keeps one that is over the limit from filling the memory first.
absl::Status InputFile::AppendThroughDisk(std::string& text, uint64_t limit) {
  const std::unique_ptr<FILE, int (*)(FILE*)> spool(std::tmpfile(),
                                                    std::fclose);
  const auto no_room = [] {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot keep so large an input in /tmp (",
                     std::strerror(errno), "); give it as a plain file"));
  };
  uint64_t spooled = 0;
  for (std::string block; text.size() + spooled <= limit && AppendBlock(block);
       block.clear()) {
    if (spool == nullptr || std::fwrite(block.data(), 1, block.size(),
                                        spool.get()) != block.size()) {
      return no_room();
    }
    spooled += block.size();
  }
  if (text.size() + spooled > limit) return OverLimit(limit);
  text.resize(text.size() + spooled);
  if (spooled > 0 && (std::fseek(spool.get(), 0, SEEK_SET) != 0 ||
                      std::fread(&text[text.size() - spooled], spooled, 1,
                                 spool.get()) != 1)) {
    return no_room();
  }
  return status();
}

absl::Status InputFile::status() const {
  int error = Z_OK;
  const absl::string_view message = gzerror(file_.get(), &error);
  if (error == Z_OK || error == Z_BUF_ERROR) return absl::OkStatus();
  return absl::InvalidArgumentError(
      error == Z_ERRNO ? message.substr(message.rfind(": ") + 2)
                       : "the gzip data is damaged");
}

std::optional<std::string> InputFile::CutShortNote() const {
  int error = Z_OK;
  gzerror(file_.get(), &error);
  if (error != Z_BUF_ERROR) return std::nullopt;
  return "The gzip data is cut short, and was read as far as it goes.";
}

absl::Status InputFile::Fault(absl::string_view message) const {
  return absl::InvalidArgumentError(absl::StrCat(
      path_, ": ", CutShortNote() ? "the gzip data is cut short; " : "",
      message));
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
