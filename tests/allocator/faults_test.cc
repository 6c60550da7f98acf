// Fails every driver call of every slow path in turn.

#include <cuda.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "tests/fake_cuda/fake_cuda.h"
#include "tests/support/fake_gpu.h"
#include "tests/support/status.h"

namespace headroom {
namespace {

// One scene that grows, borrows, remaps, defers, captures, trims and fails. The
// nth call that the allocator makes in it returns `fault`.
class Scene {
 public:
  static constexpr uint64_t kAll = 24 * kMiB;

  Scene(bool vmm, uint64_t n, CUresult fault) : left_(n), fault_(fault) {
    fake_cuda::Reset({.devices = 2});
    UseDevice(0);
    allocator_ = Must(Allocator::Create({.limit = kAll, .vmm = vmm}));
  }

  bool fault_fired() const { return left_ == 0; }
  Allocator& allocator() { return *allocator_; }
  void Close() { allocator_.reset(); }

  void Play() {
    CUstream plain = NewStream();
    CUstream attached = NewStream();
    Do([&] { return allocator_->AttachStream(attached); });
    void* hole = Use(6 * kMiB, nullptr);
    void* pin = Use(4 * kMiB, nullptr);
    Do([&] { return allocator_->EnablePeerAccess(1); });
    Free(Use(6 * kMiB, attached), attached);
    Free(hole, nullptr);
    Free(Use(18 * kMiB, plain), plain);
    Free(Use(4 * kMiB, attached), attached);
    Free(Use(kAll, plain), plain);

    OrderAfter(plain, nullptr);
    Do([&] { return allocator_->RecordStream(pin, plain); });
    if (pin != nullptr && !lost_) fake_cuda::Launch(plain, pin, 4 * kMiB);
    Free(pin, nullptr);
    void* input = Use(1000, plain);
    BeginCapture(plain);
    Free(Use(16 * kMiB, plain), plain);
    Free(input, plain);
    if (lost_) return;
    DestroyGraph(EndCapture(plain));

    Do([&] { return allocator_->DetachStream(attached); });
    Do([&] { return allocator_->SetLimit(kAll / 2); });
    Do([&] { return allocator_->SynchronizeDevice(); });
    Do([&] { return allocator_->Trim().status(); });
  }

 private:
  // Only the allocator's own calls count towards the fault.
  absl::Status Try(const std::function<absl::Status()>& call) {
    const uint64_t before = fake_cuda::Calls();
    const bool armed = left_ > 0;
    fake_cuda::FailNthCall(left_, fault_);
    const absl::Status status = call();
    left_ -= std::min(left_, fake_cuda::Calls() - before);
    fake_cuda::FailNthCall(0, CUDA_SUCCESS);
    if (armed && left_ == 0 && fault_ != CUDA_ERROR_OUT_OF_MEMORY) {
      lost_ = true;
      EXPECT_FALSE(absl::IsResourceExhausted(status)) << status;
    }
    return status;
  }
  // A call that is refused once must work the second time.
  void Do(const std::function<absl::Status()>& call) {
    if (!lost_ && !Try(call).ok() && !lost_) EXPECT_OK(call());
  }
  void* Use(uint64_t bytes, CUstream stream) {
    if (lost_) return nullptr;
    void* block = nullptr;
    const absl::Status status = Try([&] {
      const auto result = allocator_->AllocateRaw(bytes, stream);
      block = result.value_or(nullptr);
      return result.status();
    });
    EXPECT_TRUE(status.ok() || absl::IsResourceExhausted(status) || lost_);
    if (block != nullptr) fake_cuda::Launch(stream, block, bytes);
    return block;
  }
  void Free(void* block, CUstream stream) {
    if (lost_) EXPECT_OK(allocator_->Free(block, stream));
    Do([&] { return allocator_->Free(block, stream); });
    EXPECT_OK(allocator_->CheckInvariants());
  }
  void BeginCapture(CUstream stream) const {
    if (!lost_) headroom::BeginCapture(stream);
  }

  uint64_t left_;
  const CUresult fault_;
  bool lost_ = false;
  std::unique_ptr<Allocator> allocator_;
};

class FaultTest : public testing::TestWithParam<bool> {};

TEST_P(FaultTest, OutOfMemoryAnywhereLeavesThePoolWhole) {
  uint64_t n = 1;
  for (;; ++n) {
    SCOPED_TRACE(n);
    Scene scene(GetParam(), n, CUDA_ERROR_OUT_OF_MEMORY);
    scene.Play();
    ASSERT_OK(scene.allocator().SetLimit(Scene::kAll));
    ASSERT_OK(scene.allocator().Allocate(Scene::kAll));
    scene.Close();
    ASSERT_EQ(fake_cuda::Held(), fake_cuda::Holdings());
    if (!scene.fault_fired()) break;
  }
  EXPECT_GT(n, 200U);
}

TEST_P(FaultTest, AStickyErrorAnywhereIsNeverOutOfMemoryAndNeverRetried) {
  for (uint64_t n = 1;; ++n) {
    SCOPED_TRACE(n);
    Scene scene(GetParam(), n, CUDA_ERROR_ILLEGAL_ADDRESS);
    scene.Play();
    if (!scene.fault_fired()) break;
    ASSERT_THAT(scene.allocator().Allocate(Scene::kAll),
                FailsWith(absl::StatusCode::kAborted, "ILLEGAL_ADDRESS"));
    ASSERT_OK(scene.allocator().CheckInvariants());
    const uint64_t calls = fake_cuda::Calls();
    ASSERT_TRUE(absl::IsAborted(scene.allocator().Allocate(1).status()));
    scene.Close();
    ASSERT_EQ(fake_cuda::Calls(), calls);
  }
}

TEST_P(FaultTest, AFaultWhileOpeningLeaksNothing) {
  for (uint64_t n = 1; !fake_cuda::FailureIsArmed(); ++n) {
    SCOPED_TRACE(n);
    fake_cuda::Reset();
    fake_cuda::FailNthCall(n, CUDA_ERROR_OUT_OF_MEMORY);
    auto allocator = Allocator::Create({.device = 0, .vmm = GetParam()});
    if (fake_cuda::FailureIsArmed()) break;
    if (allocator.ok()) ASSERT_OK((*allocator)->Allocate(kMiB));
    allocator = absl::CancelledError();
    ASSERT_EQ(fake_cuda::Held(), fake_cuda::Holdings());
  }
  fake_cuda::Reset();
}

INSTANTIATE_TEST_SUITE_P(PagesAndRegions, FaultTest, testing::Bool());

}  // namespace
}  // namespace headroom
