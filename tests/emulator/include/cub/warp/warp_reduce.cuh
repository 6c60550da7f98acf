// Takes the place of CUB's header on the emulated GPU.

#include "tests/emulator/reduce.h"

namespace cub {

template <typename T>
using WarpReduce = emulator::Reduce<T, emulator::kWarp, emulator::AwaitWarp>;

}  // namespace cub
