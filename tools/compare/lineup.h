// The allocators that are compared.

#ifndef HEADROOM_TOOLS_COMPARE_LINEUP_H_
#define HEADROOM_TOOLS_COMPARE_LINEUP_H_

#include <array>
#include <cstdint>
#include <memory>

#include "tools/compare/contender.h"
#include "tools/compare/headroom_contender.h"
#include "tools/compare/peers/peers.h"
#include "tools/model/script.h"

namespace headroom {

struct Entrant {
  const char* name;  // For --json.
  const char* title;
  const char* models;  // The version that a model follows. Null for Headroom.
  ContenderFactory make;
};

template <bool kVmm>
std::unique_ptr<Contender> MakeHeadroom(const Script& script,
                                        uint64_t device_bytes) {
  return std::make_unique<HeadroomContender>(script, device_bytes, kVmm);
}

inline constexpr Entrant kHeadroomEntrant = {"headroom", "Headroom", nullptr,
                                             MakeHeadroom<true>};
inline constexpr Entrant kHeadroomNoVmmEntrant = {
    "headroom-no-vmm", "Headroom (no VMM)", nullptr, MakeHeadroom<false>};
inline constexpr Entrant kPyTorchEntrant = {"pytorch", "PyTorch",
                                            "PyTorch 2.10", ModelPyTorch};
inline constexpr Entrant kPyTorchExpandableEntrant = {
    "pytorch-expandable", "PyTorch (expandable)", "PyTorch 2.10",
    ModelPyTorchExpandable};

inline constexpr std::array kLineup = {
    kHeadroomEntrant,
    kHeadroomNoVmmEntrant,
    kPyTorchEntrant,
    kPyTorchExpandableEntrant,
    Entrant{"tensorflow-bfc", "TensorFlow BFC", "TensorFlow 2.19",
            ModelTensorFlowBfc},
    Entrant{"rmm-pool", "RMM pool", "RMM 22.06", ModelRmmPool},
    Entrant{"cub", "CUB", "CUB 3.0", ModelCub},
    Entrant{"cudamalloc", "cudaMalloc", "CUDA 13", ModelCudaMalloc},
};

}  // namespace headroom

#endif  // HEADROOM_TOOLS_COMPARE_LINEUP_H_
