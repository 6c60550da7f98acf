// The two 16-bit floating-point formats, on the host.

#ifndef HEADROOM_KERNELS_HALF_H_
#define HEADROOM_KERNELS_HALF_H_

#include <Eigen/Core>

namespace headroom::kernels {

using Float16 = Eigen::half;
using Bfloat16 = Eigen::bfloat16;

}  // namespace headroom::kernels

#endif  // HEADROOM_KERNELS_HALF_H_
