// Fails each of the host's allocations in turn, throughout a busy scene.

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <new>
#include <utility>

#include "absl/status/status.h"
#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "headroom/headroom.h"
#include "tests/support/status.h"

namespace {

constinit thread_local uint64_t allocations_until_failure = 0;

void* Allocate(size_t bytes, size_t alignment) {
  const bool due = allocations_until_failure == 1;
  if (allocations_until_failure > 0) --allocations_until_failure;
  if (due) throw std::bad_alloc();
  return std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment);
}

}  // namespace

void* operator new(size_t bytes) { return Allocate(bytes, 16); }
void* operator new(size_t bytes, std::align_val_t alignment) {
  return Allocate(bytes, static_cast<size_t>(alignment));
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t) noexcept { std::free(block); }
void operator delete(void* block, std::align_val_t) noexcept {
  std::free(block);
}
void operator delete(void* block, size_t, std::align_val_t) noexcept {
  std::free(block);
}

namespace headroom {
namespace {

class Scene {
 public:
  static constexpr uint64_t kAll = 64 * kMiB;

  Scene(bool vmm, uint64_t n)
      : allocator_(Must(Allocator::Create(
            {.backend = BackendKind::kDry, .limit = kAll, .vmm = vmm}))),
        left_(n) {}

  // Returns whether it got as far as the failure.
  bool Play() {
    const Stream side = Stream::FromValue(16);
    void* hole = Allocate(20 * kMiB);
    void* pin = Allocate(4 * kMiB);
    Free(Allocate(36 * kMiB, side), side);
    Free(hole, side);
    Free(Allocate(50 * kMiB));
    Free(Allocate(50 * kMiB, side), side);
    Do([&] { return allocator_->RecordStream(pin, side); });
    Free(pin);
    void* small[600];
    for (void*& block : small) block = Allocate(256);
    for (void* block : small) Free(block);
    Do([&] { return allocator_->Trim().status(); });
    Free(Allocate(kAll));
    EXPECT_OK(allocator_->Trim());
    EXPECT_EQ(allocator_->GetStatistics().reserved_bytes, 0U);
    return left_ == 0;
  }

 private:
  // A call that fails must leave the pool whole, and work the second time.
  void Do(const std::function<absl::Status()>& call) {
    allocations_until_failure = left_;
    const absl::Status status = call();
    left_ = std::exchange(allocations_until_failure, 0);
    if (status.ok()) return;
    EXPECT_THAT(status, FailsWith(absl::StatusCode::kInternal, "the host"));
    EXPECT_OK(allocator_->CheckInvariants());
    EXPECT_OK(call());
  }
  void* Allocate(uint64_t bytes, Stream stream = {}) {
    absl::StatusOr<void*> block;
    Do([&] {
      return (block = allocator_->AllocateRaw(bytes, stream)).status();
    });
    return *block;
  }
  void Free(void* block, Stream stream = {}) {
    Do([&] { return allocator_->Free(block, stream); });
  }

  std::unique_ptr<Allocator> allocator_;
  uint64_t left_;
};

TEST(HostMemoryTest, ABadAllocAnywhereLeavesThePoolWhole) {
  for (const bool vmm : {true, false}) {
    uint64_t n = 1;
    for (; Scene(vmm, n).Play(); ++n) ASSERT_FALSE(HasFailure()) << n;
    EXPECT_GT(n, 30U);
  }
}

TEST(HostMemoryTest, NoExceptionReachesACallerInC) {
  setenv("HEADROOM_OPTIONS", "backend=dry,limit=1GiB", 1);
  int failures = 0;
  for (int call = 0; call < 3000; ++call) {
    allocations_until_failure = call % 5;
    headroom_push_tag("a tag that is too long to be stored in place");
    allocations_until_failure = call % 7 == 0 ? 0 : 1;
    failures += headroom_malloc(256, 0, nullptr) == nullptr ? 1 : 0;
    allocations_until_failure = 0;
    headroom_pop_tag();
  }
  EXPECT_GT(failures, 0);
  EXPECT_OK(Must(Allocator::Default())->CheckInvariants());
}

}  // namespace
}  // namespace headroom
