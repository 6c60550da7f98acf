// A fixture that runs one test body on the host and on a GPU.

#ifndef HEADROOM_TESTS_KERNELS_DEVICE_TEST_H_
#define HEADROOM_TESTS_KERNELS_DEVICE_TEST_H_

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "headroom/options.h"
#include "kernels/device.h"
#include "tests/support/status.h"

namespace headroom::kernels {

class DeviceTest : public testing::TestWithParam<BackendKind> {
 protected:
  void SetUp() override {
    auto allocator =
        Allocator::Create({.backend = GetParam(), .limit = 6 * kGiB});
    if (!allocator.ok() && GetParam() == BackendKind::kCuda) {
      GTEST_SKIP() << "no GPU";
    }
    allocator_ = Must(std::move(allocator));
    device_ = Must(Device::Open(*allocator_));
  }

  int64_t Between(int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }

  std::vector<float> Random(int64_t count) {
    std::vector<float> values(count);
    std::uniform_real_distribution<float> uniform(-1, 1);
    for (float& value : values) value = uniform(random_);
    return values;
  }

  void TearDown() override {
    for (const Buffer& buffer : buffers_) {
      std::vector<char> guard(kGuardBytes);
      ASSERT_OK(device_->Copy(buffer.as<char>() + buffer.size() - kGuardBytes,
                              guard.data(), kGuardBytes));
      ASSERT_EQ(guard, Guard()) << "a kernel wrote past the end of a tensor";
    }
  }

  // A copy on the device, which lives as long as the test.
  template <typename T>
  T* In(const std::vector<T>& values) {
    const size_t bytes = values.size() * sizeof(T);
    const Buffer& buffer = buffers_.emplace_back(
        Must(device_->Allocate<char>(bytes + kGuardBytes)));
    EXPECT_OK(device_->Copy(values.data(), buffer.data(), bytes));
    EXPECT_OK(
        device_->Copy(Guard().data(), buffer.as<char>() + bytes, kGuardBytes));
    return buffer.as<T>();
  }
  // Room for a result, filled so that an element left unwritten shows.
  float* Out(int64_t count) { return In(std::vector<float>(count, NAN)); }

  std::vector<float> Read(const float* from, int64_t count) {
    std::vector<float> values(count);
    EXPECT_OK(device_->Copy(from, values.data(), count * sizeof(float)));
    return values;
  }

  std::unique_ptr<Allocator> allocator_;
  std::unique_ptr<Device> device_;

 private:
  // Follows each tensor. It is NaN in every type, so reading it shows too.
  static constexpr size_t kGuardBytes = 4096;
  static std::vector<char> Guard() {
    return std::vector<char>(kGuardBytes, '\xff');
  }

  std::vector<Buffer> buffers_;
  std::mt19937 random_{3};  // NOLINT(*-random-generator-seed)
};

inline std::string DeviceName(const testing::TestParamInfo<BackendKind>& info) {
  return info.param == BackendKind::kCuda ? "Gpu" : "Host";
}

}  // namespace headroom::kernels

#define ON_HOST_AND_GPU(suite)                                          \
  INSTANTIATE_TEST_SUITE_P(                                             \
      , suite, testing::Values(BackendKind::kHost, BackendKind::kCuda), \
      DeviceName)

#endif  // HEADROOM_TESTS_KERNELS_DEVICE_TEST_H_
