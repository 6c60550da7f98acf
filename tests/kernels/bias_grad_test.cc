#include "kernels/bias_grad.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "headroom/allocator.h"
#include "kernels/cuda/cuda_sum_plan.h"
#include "kernels/half.h"
#include "kernels/reference.h"
#include "kernels/sum_plan.h"
#include "tests/kernels/device_test.h"
#include "tests/support/status.h"

namespace headroom::kernels {
namespace {

using reference::RelativeError;
using reference::Tensor;

// Repeats `pattern` over [0, count), by copies that double in size.
template <typename T>
void Repeat(Device& device, const std::vector<T>& pattern, T* to,
            int64_t count) {
  ASSERT_OK(device.Copy(pattern.data(), to, pattern.size() * sizeof(T)));
  for (int64_t done = pattern.size(); done < count; done *= 2) {
    ASSERT_OK(
        device.Copy(to, to + done, std::min(done, count - done) * sizeof(T)));
  }
}

class BiasGradTest : public DeviceTest {
 protected:
  std::vector<float> Sum(ChannelLayout layout, DataType type, const void* dy) {
    float* db = Out(layout.channels);
    EXPECT_OK(BiasGrad(*device_, layout, type, dy, db));
    return Read(db, layout.channels);
  }

  // The tensor starts `skew` elements into its block, off any alignment.
  void CheckEveryType(ChannelLayout layout, int64_t skew) {
    SCOPED_TRACE(testing::Message() << layout.outer << "x" << layout.channels
                                    << "x" << layout.inner);
    std::vector<float> floats(skew + layout.elements());
    std::vector<Float16> halves(floats.size());
    std::vector<Bfloat16> brains(floats.size());
    Tensor expected(layout.channels);
    for (int64_t i = 0; i < layout.elements(); ++i) {
      const float value = Between(-255, 255) / 64.0F;
      expected[i / layout.inner % layout.channels] += value;
      floats[skew + i] = value;
      halves[skew + i] = Float16(value);
      brains[skew + i] = Bfloat16(value);
    }
    // Sums of these values are exact.
    const std::vector<float> exact(expected.begin(), expected.end());
    EXPECT_EQ(Sum(layout, DataType::kFloat32, In(floats) + skew), exact);
    EXPECT_EQ(Sum(layout, DataType::kFloat16, In(halves) + skew), exact);
    EXPECT_EQ(Sum(layout, DataType::kBfloat16, In(brains) + skew), exact);
  }
};

TEST_P(BiasGradTest, SumsOddShapesInBothLayouts) {
  for (const ImageShape shape : std::vector<ImageShape>{{1, 1, 1, 1},
                                                        {0, 2, 2, 3},
                                                        {3, 7, 5, 3},
                                                        {301, 31, 33, 1},
                                                        {2, 263, 257, 3},
                                                        {17, 16, 16, 64},
                                                        {300, 7, 7, 37},
                                                        {261, 1, 1, 4099},
                                                        {70, 1, 1, 40'001}}) {
    CheckEveryType(ChannelLayout::Nhwc(shape), 0);
    CheckEveryType(ChannelLayout::Nchw(shape), 0);
  }
  for (int round = 0; round < 20; ++round) {
    CheckEveryType({Between(1, 400), Between(1, 12), Between(1, 40)},
                   round % 3);
  }
}

TEST_P(BiasGradTest, IsAccurateAndRepeatsBitForBit) {
  std::vector<float> pattern = Random(3 * 1001);
  Tensor expected(3);
  constexpr int64_t kRepeats = 10'000;
  for (int i = 0; i < std::ssize(pattern); ++i) {
    pattern[i] += 1;  // A running sum in float would stall on these.
    expected[i % 3] += double{pattern[i]} * kRepeats;
  }
  const ChannelLayout layout = {1001 * kRepeats, 3};
  const Buffer dy = Must(device_->Allocate(layout.elements()));
  Repeat(*device_, pattern, dy.as<float>(), layout.elements());
  const std::vector<float> first = Sum(layout, DataType::kFloat32, dy.data());
  EXPECT_LT(RelativeError(first, expected), 2e-7);
  for (int again = 0; again < 3; ++again) {
    EXPECT_EQ(Sum(layout, DataType::kFloat32, dy.data()), first);
  }
}

TEST_P(BiasGradTest, KeepsSubnormalsAndInfinities) {
  // The least subnormal, minus infinity and minus two.
  std::vector<uint16_t> dy;
  for (int row = 0; row < 5001; ++row) {
    dy.insert(dy.end(), {0x0001, 0xfc00, 0xc000});
  }
  for (const int64_t rows : {1, 5001}) {
    EXPECT_THAT(Sum({rows, 3}, DataType::kFloat16, In(dy)),
                testing::ElementsAre(rows * 0x1p-24F, -INFINITY, rows * -2.0F));
  }
}

// 2^31 halves are 2^32 bytes, and so are 2^30 floats. The tensor is tiny values
// with a spike as its last element, which an index that wraps would miss.
TEST_P(BiasGradTest, WorksOnBothSidesOf2To31ElementsAnd2To32Bytes) {
  constexpr int64_t k2To32 = int64_t{1} << 32;
  constexpr uint16_t kTiny = 0x3000;
  constexpr uint16_t kSpike = 0x4380;
  const Buffer dy = Must(device_->Allocate<char>(k2To32 + 64));
  auto* bits = dy.as<uint16_t>();
  Repeat(*device_, std::vector{kTiny}, bits, dy.size() / 2);

  for (const int64_t bytes : {k2To32 - 16, k2To32 + 16}) {
    uint16_t* last = bits + bytes / 2 - 1;
    ASSERT_OK(device_->Copy(&kSpike, last, 2));
    const auto check = [&](ChannelLayout layout, DataType type, double tiny,
                           double spike) {
      const double rest = tiny * layout.outer * layout.inner;
      EXPECT_LT(RelativeError(Sum(layout, type, bits),
                              Tensor{rest, rest - tiny + spike}),
                1e-6);
    };
    const auto as_float = [](uint32_t high) {
      return std::bit_cast<float>(high << 16 | kTiny);
    };
    check({bytes / 4, 2, 1}, DataType::kBfloat16, 0x1p-31, 256);
    check({1, 2, bytes / 4}, DataType::kBfloat16, 0x1p-31, 256);
    check({bytes / 4, 2, 1}, DataType::kFloat16, 0.125, 3.75);
    check({bytes / 8, 2, 1}, DataType::kFloat32, as_float(kTiny),
          as_float(kSpike));
    ASSERT_OK(device_->Copy(&kTiny, last, 2));
  }
}

TEST_P(BiasGradTest, RefusesImpossibleShapes) {
  for (const int64_t outer : {int64_t{-1}, int64_t{1} << 60}) {
    EXPECT_THAT(
        BiasGrad(*device_, {outer, 64}, DataType::kFloat32, nullptr, nullptr),
        FailsWith(absl::StatusCode::kInvalidArgument, "bias-grad of ["));
  }
}

ON_HOST_AND_GPU(BiasGradTest);

TEST(CudaSumPlanTest, SmallAndNarrowTensorsFillAnH100) {
  constexpr int64_t kMultiprocessors = 132;
  for (const ImageShape shape : std::vector<ImageShape>{{32, 56, 56, 64},
                                                        {8, 56, 56, 64},
                                                        {8, 224, 224, 3},
                                                        {37, 1201, 1603, 3},
                                                        {1, 2048, 2048, 1},
                                                        {32, 7, 7, 2048}}) {
    for (const ChannelLayout layout :
         {ChannelLayout::Nhwc(shape), ChannelLayout::Nchw(shape)}) {
      SCOPED_TRACE(testing::Message() << layout.outer << "x" << layout.channels
                                      << "x" << layout.inner);
      const CudaSumPlan plan(layout);
      EXPECT_GE(plan.thread_blocks(), kMultiprocessors);
      // No later step leaves a thread more than a few loads.
      const int64_t partials = plan.partials().elements() / layout.channels;
      EXPECT_LE(partials / plan.groups(), 8 * 256);
      EXPECT_LE(plan.groups(), 8 * 256);
    }
  }
}

}  // namespace
}  // namespace headroom::kernels
