#include "tools/explain/look_alikes.h"

#include <cstddef>
#include <iterator>
#include <optional>
#include <string_view>

#include "tools/explain/incident.h"

namespace headroom {
namespace {

// In the order of the enumeration.
constexpr LookAlikeText kTexts[] = {
    {"int32_limit", "A tensor is over a kernel's int32 limit",
     "the kernel counts elements in 32 bits, so more memory would not help",
     "Keep each tensor within 2,147,483,647 elements: use a smaller batch, "
     "or split the input into slices or tiles."},
    {"shape_mismatch", "This is a shape mismatch",
     "two tensors that must agree in shape do not, so more memory would not "
     "help",
     "Compare the shapes in the message. If examples differ in size, resize "
     "or pad them to one shape before batching."},
    {"illegal_address", "A kernel faulted, as on an illegal address",
     "the CUDA context is lost, and every later call in the process fails",
     "Restart the process; a retry cannot succeed. To find the kernel, run "
     "with `CUDA_LAUNCH_BLOCKING=1` or under `compute-sanitizer`."},
    {"host_memory", "Host memory ran out",
     "it is the machine's RAM that is short, not the GPU's",
     "Stream the data instead of loading it whole, use fewer loader workers "
     "or a smaller batch, or raise the job's or container's memory limit."},
    {"pinned_memory", "Pinned host memory ran out",
     "it is page-locked RAM that is short, not the GPU's memory",
     "Pin less: prefetch fewer batches or set `pin_memory=False`, and check "
     "`ulimit -l`. In TensorFlow, raise `TF_GPU_HOST_MEM_LIMIT_IN_MB`."},
    {"library_start", "cuBLAS or cuDNN could not start",
     "no failed allocation is reported, but a nearly full GPU often causes "
     "this",
     "Check `nvidia-smi`. If the GPU is full, leave these libraries room: in "
     "TensorFlow, set `TF_FORCE_GPU_ALLOW_GROWTH=true`. If not, check that "
     "their versions match CUDA's."},
    {"warning_only", "The program recovered: these are warnings, not failures",
     "an allocation was refused, and the program carried on another way",
     "Nothing needs fixing, but memory is tight. With more of it free, the "
     "program may take a faster way."},
    {"other_error", "This message reports no failed allocation",
     "it is some other error or warning",
     "Start from the first error in the log. If you expected an allocation "
     "failure, include the lines before this one."},
};

}  // namespace

const LookAlikeText& Describe(LookAlike look_alike) {
  return kTexts[static_cast<size_t>(look_alike)];
}

std::optional<LookAlike> LookAlikeNamed(std::string_view name) {
  for (size_t i = 0; i < std::size(kTexts); ++i) {
    if (name == kTexts[i].name) return static_cast<LookAlike>(i);
  }
  return std::nullopt;
}

}  // namespace headroom
