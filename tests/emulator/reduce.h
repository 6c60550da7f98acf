// Stands in for CUB's reductions, and promises no more than they do: only the
// first thread gets the sum, and the storage needs a barrier before its reuse.

#ifndef HEADROOM_TESTS_EMULATOR_REDUCE_H_
#define HEADROOM_TESTS_EMULATOR_REDUCE_H_

#include <array>
#include <limits>
#include <numeric>

#include "tests/emulator/grid.h"

namespace emulator {

template <typename T, int kThreads, void (*kBarrier)()>
class Reduce {
 public:
  using TempStorage = std::array<T, kThreads>;

  explicit Reduce(TempStorage& storage) : storage_(storage) {}

  T Sum(T value) {
    const int rank = Rank() % kThreads;
    storage_[rank] = value;
    kBarrier();
    return rank == 0 ? std::accumulate(storage_.begin(), storage_.end(), T{0})
                     : std::numeric_limits<T>::quiet_NaN();
  }

 private:
  TempStorage& storage_;
};

}  // namespace emulator

#endif  // HEADROOM_TESTS_EMULATOR_REDUCE_H_
