// A file that has everything appended to it, however the process dies.

#ifndef HEADROOM_ALLOCATOR_REPORT_DURABLE_FILE_H_
#define HEADROOM_ALLOCATOR_REPORT_DURABLE_FILE_H_

#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace headroom {

// A system call for each line would be too slow, so a regular file is grown
// ahead with NUL bytes and written through a shared mapping. Anything else is
// written as it comes. An error ends the file with a message, and never the
// program. Not thread-safe.
class DurableFile {
 public:
  // Takes over `file`, which is open for reading and writing at its end.
  DurableFile(int file, std::string path)
      : file_(file), path_(std::move(path)) {}
  DurableFile(const DurableFile&) = delete;
  DurableFile& operator=(const DurableFile&) = delete;
  ~DurableFile();

  void Append(std::string_view text) {
    if (text.size() > room_.size() && !MapMore()) return Write(text);
    std::memcpy(room_.data(), text.data(), text.size());
    room_ = room_.subspan(text.size());
    length_ += text.size();
  }
  // Cuts the padding off, for good.
  void StopMapping();

 private:
  bool MapMore();
  void Unmap();
  void Write(std::string_view text);

  const int file_;
  const std::string path_;
  uint64_t length_ = 0;
  std::span<char> window_;
  std::span<char> room_;  // The window's unwritten end.
  bool may_map_ = true;
  bool broken_ = false;
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_REPORT_DURABLE_FILE_H_
