// Reads what torch.cuda.memory._snapshot() returns, in any of its layouts.

#ifndef HEADROOM_TOOLS_MODEL_READ_TORCH_SNAPSHOT_H_
#define HEADROOM_TOOLS_MODEL_READ_TORCH_SNAPSHOT_H_

#include <cstdint>
#include <optional>

#include "tools/model/read/document.h"
#include "tools/model/recording.h"

namespace headroom {

// Throws std::invalid_argument at a fault.
Recording ReadTorchSnapshot(const Document& document,
                            std::optional<uint64_t> device);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_MODEL_READ_TORCH_SNAPSHOT_H_
