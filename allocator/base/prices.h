// The host time of each driver call, in microseconds. These are central figures
// from published measurements; docs/performance.md has the sources.

#ifndef HEADROOM_ALLOCATOR_BASE_PRICES_H_
#define HEADROOM_ALLOCATOR_BASE_PRICES_H_

#include <cstdint>

namespace headroom::price {

// For each handle, whatever its size.
inline constexpr double kCreate = 30;
inline constexpr double kMap = 2;
inline constexpr double kSetAccess = 55;
inline constexpr double kUnmap = 30;
constexpr double Release(uint64_t bytes) {
  return 26 + 0.37 * static_cast<double>(bytes) / (1 << 20);
}

// cudaMalloc, and cudaFree without its wait.
inline constexpr double kMalloc = kCreate + kMap + kSetAccess;
constexpr double Free(uint64_t bytes) { return kUnmap + Release(bytes); }

inline constexpr double kEventRecord = 0.4;
inline constexpr double kEventQuery = 1;
inline constexpr double kStreamWait = 0.43;
// Whether a stream is capturing. Asking its id is taken to cost the same.
inline constexpr double kProbe = 0.08;

}  // namespace headroom::price

#endif  // HEADROOM_ALLOCATOR_BASE_PRICES_H_
