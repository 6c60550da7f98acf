// Takes the place of CUB's header on the emulated GPU.

#include "tests/emulator/reduce.h"

namespace cub {

template <typename T, int kThreads>
using BlockReduce = emulator::Reduce<T, kThreads, emulator::AwaitBlock>;

}  // namespace cub
