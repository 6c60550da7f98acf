#include "kernels/host/parallel.h"

#include <cblas.h>

#include <algorithm>
#include <cstdint>

#include "absl/functional/function_ref.h"

namespace headroom::kernels {

int ThreadCount() {
  static const int count = [] {
    const int threads = openblas_get_num_threads();
    openblas_set_num_threads(1);
    return threads;
  }();
  return count;
}

void ParallelFor(int64_t count, int64_t grain,
                 absl::FunctionRef<void(int64_t, int64_t)> body) {
  grain = std::max<int64_t>(grain, 1);
#pragma omp parallel for schedule(dynamic) \
    num_threads(ThreadCount()) if (count > grain)
  for (int64_t begin = 0; begin < count; begin += grain) {
    body(begin, std::min(begin + grain, count));
  }
}

}  // namespace headroom::kernels
