// Ordinary memory that really remaps: each page is a slice of one memfd.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "allocator/backend/annotator.h"
#include "allocator/backend/backend.h"
#include "allocator/backend/memory.h"
#include "allocator/backend/streams.h"
#include "allocator/backend/system_memory.h"
#include "allocator/base/range.h"
#include "headroom/bytes.h"
#include "headroom/options.h"
#include "headroom/status_macros.h"

namespace headroom {
namespace {

constexpr uint64_t kGranularity = 64 * kKiB;
constexpr int kPlaceholder = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

absl::Status Check(bool succeeded, const char* call) {
  if (succeeded) return absl::OkStatus();
  const bool no_room = errno == ENOMEM || errno == ENOSPC;
  return {no_room ? absl::StatusCode::kResourceExhausted
                  : absl::StatusCode::kInternal,
          absl::StrCat(call, ": ", std::strerror(errno))};
}

absl::Status Mmap(Range range, int protection, int flags, int file = -1,
                  uint64_t offset = 0) {
  return Check(
      mmap(ToPointer(range.address), range.size, protection, flags | MAP_FIXED,
           file, static_cast<off_t>(offset)) != MAP_FAILED,
      "mmap");
}

class HostMemory final : public Memory {
 public:
  HostMemory(int file, bool maps_pages)
      : file_(file), traits_(SystemMemoryTraits(kGranularity, maps_pages)) {}
  ~HostMemory() override { close(file_); }

  Traits traits() const override { return traits_; }
  absl::StatusOr<uint64_t> FreeBytes() override {
    return ExcessOver(traits_.capacity, used_);
  }

  absl::StatusOr<Address> Reserve(uint64_t bytes) override {
    void* raw =
        mmap(nullptr, bytes + kGranularity, PROT_NONE, kPlaceholder, -1, 0);
    HEADROOM_RETURN_IF_ERROR(Check(raw != MAP_FAILED, "mmap"));
    const Address aligned = RoundUp(ToAddress(raw), kGranularity);
    const uint64_t lead = aligned - ToAddress(raw);
    if (lead > 0) munmap(raw, lead);
    munmap(ToPointer(aligned + bytes), kGranularity - lead);
    return aligned;
  }
  absl::Status Unreserve(Range range) override {
    return Check(munmap(ToPointer(range.address), range.size) == 0, "munmap");
  }

  // Offsets are never reused. The file is sparse, so its length costs nothing.
  absl::StatusOr<Page> CreatePage(uint64_t bytes) override {
    HEADROOM_RETURN_IF_ERROR(
        Check(ftruncate(file_, static_cast<off_t>(length_ + bytes)) == 0,
              "ftruncate"));
    used_ += bytes;
    return Page{std::exchange(length_, length_ + bytes), bytes};
  }
  absl::Status ReleasePage(Page page) override {
    HEADROOM_RETURN_IF_ERROR(
        Check(fallocate(file_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                        static_cast<off_t>(page.handle),
                        static_cast<off_t>(page.size)) == 0,
              "fallocate"));
    used_ -= page.size;
    return absl::OkStatus();
  }

  absl::Status Map(Address address, Page page) override {
    return Mmap({address, page.size}, PROT_READ | PROT_WRITE, MAP_SHARED, file_,
                page.handle);
  }
  // A forked child would write straight into its parent's blocks.
  absl::Status GrantAccess(Range mappings) override {
    return Check(
        madvise(ToPointer(mappings.address), mappings.size, MADV_DONTFORK) == 0,
        "madvise");
  }
  absl::Status Unmap(Range mapping) override {
    return Mmap(mapping, PROT_NONE, kPlaceholder);
  }

  absl::StatusOr<Address> AllocateRegion(uint64_t bytes) override {
    HEADROOM_ASSIGN_OR_RETURN(const Address address, Reserve(bytes));
    if (absl::Status mapped =
            Mmap({address, bytes}, PROT_READ | PROT_WRITE, kPlaceholder);
        !mapped.ok()) {
      Unreserve({address, bytes}).IgnoreError();
      return mapped;
    }
    used_ += bytes;
    return address;
  }
  absl::Status FreeRegion(Range region) override {
    HEADROOM_RETURN_IF_ERROR(Unreserve(region));
    used_ -= region.size;
    return absl::OkStatus();
  }

 private:
  const int file_;
  const Traits traits_;
  uint64_t length_ = 0;
  uint64_t used_ = 0;
};

}  // namespace

absl::StatusOr<Backend> OpenHostBackend(const Options& options) {
  const int file = memfd_create("headroom", MFD_CLOEXEC);
  HEADROOM_RETURN_IF_ERROR(Check(file >= 0, "memfd_create"));
  Backend backend = {std::make_unique<HostMemory>(file, options.vmm),
                     std::make_unique<Streams>()};
  if (options.annotate) backend.annotator = NewAsanAnnotator();
  return backend;
}

}  // namespace headroom
