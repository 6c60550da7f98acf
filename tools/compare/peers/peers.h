// Models of other allocators' policies, with their default settings.
// docs/compare.md says how well they agree with the real ones.

#ifndef HEADROOM_TOOLS_COMPARE_PEERS_PEERS_H_
#define HEADROOM_TOOLS_COMPARE_PEERS_PEERS_H_

#include <cstdint>
#include <memory>

#include "tools/compare/contender.h"
#include "tools/model/script.h"

namespace headroom {

std::unique_ptr<Contender> ModelPyTorch(const Script& script,
                                        uint64_t device_bytes);
std::unique_ptr<Contender> ModelPyTorchExpandable(const Script& script,
                                                  uint64_t device_bytes);
std::unique_ptr<Contender> ModelTensorFlowBfc(const Script& script,
                                              uint64_t device_bytes);
std::unique_ptr<Contender> ModelRmmPool(const Script& script,
                                        uint64_t device_bytes);
std::unique_ptr<Contender> ModelCub(const Script& script,
                                    uint64_t device_bytes);
std::unique_ptr<Contender> ModelCudaMalloc(const Script& script,
                                           uint64_t device_bytes);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_COMPARE_PEERS_PEERS_H_
