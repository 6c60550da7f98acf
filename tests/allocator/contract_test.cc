// What every backend promises. The Gpu cases run on the emulated GPU under
// `./dev test`, and on a real one under `./dev gpu-check`.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "tests/support/device.h"
#include "tests/support/status.h"

namespace headroom {
namespace {

constexpr uint64_t kLimit = 128 * kMiB;
constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

class ContractTest : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    Options options = Must(Options::Parse(GetParam()));
    options.limit = kLimit;
    auto created = Allocator::Create(options);
    if (absl::IsFailedPrecondition(created.status())) {
      GTEST_SKIP() << created.status().message();
    }
    allocator_ = Must(std::move(created));
    if (options.backend == BackendKind::kDry) return;
    device_ = std::make_unique<Device>();
#ifdef HEADROOM_HAS_CUDA
    if (options.backend != BackendKind::kHost) {
      device_ = std::make_unique<CudaDevice>();
    }
#endif
  }

  // Taking the whole limit in one piece proves that nothing leaked or stayed
  // split.
  void TearDown() override {
    if (allocator_ == nullptr) return;
    EXPECT_OK(allocator_->CheckInvariants());
    EXPECT_OK(allocator_->Allocate(kLimit));
    EXPECT_LE(allocator_->GetStatistics().peak_reserved_bytes, kLimit);
    EXPECT_OK(allocator_->Trim());
    EXPECT_EQ(allocator_->GetStatistics().reserved_bytes, 0U);
  }

  Buffer Filled(uint64_t bytes, uint8_t value, Stream stream = {}) {
    Buffer buffer = Must(allocator_->Allocate(bytes, stream));
    if (device_) device_->Fill(buffer.data(), value, bytes, stream);
    return buffer;
  }
  void ExpectHolds(const Buffer& buffer, uint8_t value) {
    if (!device_) return;
    for (uint64_t at = 0; at < buffer.size() + kMiB; at += kMiB) {
      ASSERT_EQ(device_->Read(buffer.data(), std::min(at, buffer.size() - 1),
                              buffer.stream()),
                value);
    }
  }
  Stream NewStream() {
    return device_ ? device_->NewStream() : dry_streams_.NewStream();
  }
  void Destroy(Stream stream) {
    if (device_) device_->Destroy(stream);
  }
  bool remaps() const {
    return allocator_->options().vmm &&
           allocator_->options().backend != BackendKind::kPinned;
  }

  std::unique_ptr<Allocator> allocator_;
  std::unique_ptr<Device> device_;  // Null where there is no memory.
  Device dry_streams_;
};

TEST_P(ContractTest, BlocksAreAligned) {
  std::vector<Buffer> buffers;
  for (size_t alignment = 1; alignment <= 8 * kMiB; alignment *= 2) {
    buffers.push_back(Must(allocator_->Allocate(1000, {}, alignment)));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(buffers.back().data()) %
                  std::max<size_t>(alignment, 256),
              0U);
  }
}

TEST_P(ContractTest, AFailureSaysWhyAndLosesNothing) {
  const ScopedTag tag("weights");
  const Buffer kept = Filled(40 * kMiB, 7);
  Buffer spare = Filled(60 * kMiB, 8);

  const absl::Status refused = allocator_->Allocate(48 * kMiB).status();
  EXPECT_THAT(refused, FailsWith(absl::StatusCode::kResourceExhausted,
                                 "48.00 MiB requested + 100.00 MiB in use"));
  const OutOfMemory failure = GetOutOfMemory(refused).value();
  EXPECT_EQ(failure.shortfall_bytes, 20 * kMiB);
  EXPECT_EQ(failure.largest_owners.at(0).name, "weights");
  EXPECT_EQ(failure.largest_owners.at(0).blocks, 2U);

  spare.reset();
  ExpectHolds(Filled(48 * kMiB, 9), 9);
  ExpectHolds(kept, 7);
}

TEST_P(ContractTest, FreeMemoryIsUsableMemory) {
  if (!remaps()) return;
  std::vector<Buffer> buffers(32);
  for (uint8_t i = 0; i < 32; ++i) buffers[i] = Filled(4 * kMiB, i);
  for (size_t i = 0; i < 32; i += 2) buffers[i].reset();

  ExpectHolds(Filled(64 * kMiB, 0xee), 0xee);
  for (uint8_t i = 1; i < 32; i += 2) ExpectHolds(buffers[i], i);
  EXPECT_GT(allocator_->GetStatistics().remapped_bytes, 0U);
}

TEST_P(ContractTest, MisuseIsNamedAndChangesNothing) {
  EXPECT_EQ(Must(allocator_->AllocateRaw(0)), nullptr);
  EXPECT_OK(allocator_->Free(nullptr));
  for (const size_t size : {SIZE_MAX, SIZE_MAX - 255, SIZE_MAX / 2 + 1}) {
    EXPECT_EQ(GetOutOfMemory(allocator_->Allocate(size, {}, 4096).status())
                  .value()
                  .cause,
              Cause::kRequestTooLarge);
  }
  for (const size_t alignment : {size_t{0}, size_t{768}, size_t{1} << 63}) {
    EXPECT_THAT(allocator_->Allocate(1, {}, alignment),
                FailsWith(kInvalid, "alignment"));
  }
  Options elsewhere = allocator_->options();
  elsewhere.device = 63;
  EXPECT_THAT(Allocator::Create(elsewhere), FailsWith(kInvalid, "device 63"));

  char* block = static_cast<char*>(Must(allocator_->AllocateRaw(1000)));
  EXPECT_THAT(allocator_->Free(&elsewhere), FailsWith(kInvalid, "foreign"));
  EXPECT_THAT(allocator_->Free(block + 256), FailsWith(kInvalid, "inside"));
  EXPECT_EQ(allocator_->SizeOf(block), 1000U);
  EXPECT_OK(allocator_->Free(block));
  EXPECT_THAT(allocator_->Free(block), FailsWith(kInvalid, "freed already"));
}

TEST_P(ContractTest, TheLimitCanDropBelowTheLiveBytes) {
  Buffer large = Filled(64 * kMiB, 1);
  const Buffer small = Filled(1000, 2);
  Filled(32 * kMiB, 3);
  ASSERT_OK(allocator_->SetLimit(32 * kMiB));
  EXPECT_LE(allocator_->GetStatistics().reserved_bytes, 72 * kMiB);
  EXPECT_TRUE(absl::IsResourceExhausted(allocator_->Allocate(1).status()));
  ExpectHolds(large, 1);

  large.reset();
  ExpectHolds(Filled(16 * kMiB, 4), 4);
  EXPECT_LE(allocator_->GetStatistics().reserved_bytes, 32 * kMiB);
  ExpectHolds(small, 2);
  ASSERT_OK(allocator_->SetLimit(kLimit));
}

TEST_P(ContractTest, TrimSaysWhatPinsTheRest) {
  const Buffer pin = Filled(1024, 5);
  Filled(64 * kMiB, 6);
  const uint64_t before = allocator_->GetStatistics().reserved_bytes;
  const TrimResult trimmed = Must(allocator_->Trim());
  EXPECT_GE(trimmed.released_bytes, 64 * kMiB);
  EXPECT_EQ(trimmed.in_use_bytes, 1024U);
  EXPECT_EQ(trimmed.released_bytes + 1024 + trimmed.part_used_bytes, before);
  ExpectHolds(pin, 5);
}

// Early reuse shows as one stream's fill landing on another's block.
TEST_P(ContractTest, StreamsShareATightLimitWithoutMixingTheirData) {
  std::vector<Stream> streams = {Stream::Legacy(), Stream::PerThread(),
                                 NewStream(), NewStream()};
  ASSERT_OK(allocator_->AttachStream(streams[2]));
  std::mt19937_64 random(2);
#ifdef __SANITIZE_THREAD__
  constexpr int kSteps = 20;  // It shadows every byte that is filled.
#else
  constexpr int kSteps = 300;
#endif
  for (int step = 0; step < kSteps; ++step) {
    const uint64_t bytes = (40 + random() % 80) * kMiB;
    const auto value = static_cast<uint8_t>(step);
    const Buffer buffer = Filled(bytes, value, streams[random() % 4]);
    if (step % 5 == 0) ExpectHolds(buffer, value);
    if (step % 50 == 0 && buffer.stream() != streams[3]) {
      Destroy(streams[3]);
      streams[3] = NewStream();
    }
  }
  ASSERT_OK(allocator_->DetachStream(streams[2]));
  Destroy(streams[2]);
  Destroy(streams[3]);
}

std::string BackendLabel(const testing::TestParamInfo<const char*>& info) {
  const Options options = Must(Options::Parse(info.param));
  return std::string(BackendName(options.backend)) +
         (options.vmm ? "" : "_regions");
}

INSTANTIATE_TEST_SUITE_P(Host, ContractTest,
                         testing::Values("backend=host", "backend=host,vmm=0",
                                         "backend=dry", "backend=dry,vmm=0"),
                         BackendLabel);

#ifdef HEADROOM_HAS_CUDA
INSTANTIATE_TEST_SUITE_P(Gpu, ContractTest,
                         testing::Values("backend=cuda", "backend=cuda,vmm=0",
                                         "backend=pinned"),
                         BackendLabel);

using GraphContractTest = ContractTest;

TEST_P(GraphContractTest, AGraphKeepsWhatItsCaptureAllocated) {
  const Stream stream = NewStream();
  CU(cuStreamBeginCapture, stream.handle(), CU_STREAM_CAPTURE_MODE_GLOBAL);
  Filled(32 * kMiB, 1, stream);
  Buffer output = Filled(8 * kMiB, 2, stream);
  EXPECT_FALSE(allocator_->Allocate(kLimit, stream).ok());
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  CU(cuStreamEndCapture, stream.handle(), &graph);
  CU(cuGraphInstantiateWithFlags, &executable, graph, 0);
  CU(cuGraphDestroy, graph);

  EXPECT_OK(allocator_->Trim());
  Buffer bystander = Filled(64 * kMiB, 3);
  CU(cuGraphLaunch, executable, stream.handle());
  ExpectHolds(output, 2);
  ExpectHolds(bystander, 3);
  output.reset();
  bystander.reset();
  EXPECT_EQ(GetOutOfMemory(allocator_->Allocate(kLimit).status()).value().cause,
            Cause::kGraphs);

  // A real driver tells of the graph's end a little later, on its own thread.
  CU(cuGraphExecDestroy, executable);
  Destroy(stream);
  for (int i = 0; i < 5000 && allocator_->GetStatistics().graph_bytes > 0;
       ++i) {
    usleep(1000);
  }
}

INSTANTIATE_TEST_SUITE_P(Gpu, GraphContractTest,
                         testing::Values("backend=cuda", "backend=cuda,vmm=0"),
                         BackendLabel);
#endif

}  // namespace
}  // namespace headroom
