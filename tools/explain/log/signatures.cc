#include "tools/explain/log/signatures.h"

#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "tools/explain/incident.h"
#include "tools/explain/log/log_text.h"
#include "tools/explain/log/phrase.h"
#include "tools/explain/log/readers.h"
#include "tools/explain/playbook/playbook.h"

namespace headroom {
namespace {

template <LookAlike kKind>
Incident Named(LogText& log) {
  return ReadLookAlike(log, kKind);
}

std::vector<std::string> FromEveryTool(std::vector<std::string> Tool::* list) {
  std::vector<std::string> all;
  for (const Tool& tool : Playbook()) {
    all.insert(all.end(), (tool.*list).begin(), (tool.*list).end());
  }
  return all;
}

}  // namespace

Signature::Signature(Rank rank, Incident (*read)(LogText&),
                     const std::vector<std::string>& wordings)
    : rank(rank), read(read), words(absl::StrJoin(wordings, "|")) {}

Phrase Recoveries() {
  thread_local const Phrase any =
      absl::StrJoin(FromEveryTool(&Tool::recoveries), "|").c_str();
  return any;
}

// NOLINTBEGIN(bugprone-suspicious-missing-comma): long wordings take two lines.
const std::vector<Signature>& Signatures() {
  static const auto* const signatures = new std::vector<Signature>{
      {Rank::kFigures,
       ReadHeadroomFailure,
       {R"(Out of memory \([a-z_\n]+\): \d)"}},
      {Rank::kFigures,
       ReadBfcDump,
       {R"((?:Allocator \([\w\n]+\) )?ran out of memory trying to allocate )"
        R"({size}(?: \(rounded to|\. Current))",
        R"(Bin \(256\): Total Chunks)"}},
      {Rank::kFigures,
       ReadRegionDump,
       {R"(Chunk size: {count} \({size}\) Pool:)", "Aggregate Region Memory"}},
      {Rank::kFigures,
       ReadAsyncAllocatorDump,
       {"cuMemAllocAsync failed to allocate"}},
      {Rank::kFigures,
       ReadPyTorchError,
       {R"(out of memory\. Tried to allocate)",
        R"(Tried to allocate {size} (?:\(|\. )GPU)"}},
      {Rank::kFigures, ReadPyTorchAsyncError, {"would exceed allowed memory"}},
      {Rank::kFigures,
       ReadCuPyError,
       {R"(Out of memory allocating {size} \(allocated)",
        R"(out of memory to allocate {size} \(total)"}},
      {Rank::kFigures,
       ReadRmmError,
       {R"(\[Upstream {size}\]\[FAILURE)", "current/max/try size",
        R"((?:size exceeded|memory limit|CUDA error) \(failed to allocate)"}},
      {Rank::kFigures,
       ReadOnnxRuntimeError,
       {"Failed to allocate memory for requested buffer",
        "Available memory of {count} is smaller than"}},

      {Rank::kPartOfDump,
       ReadBfcDump,
       {R"(Ran out of memory trying to allocate {size}\. See logs)",
        R"(Bin \(\d+\): Total Chunks)", "Bin for {size} was",
        "Next region of size",
        R"((?:InUse|Free|Chunk) at [\da-fx]+ (?:of size|next))",
        "Summary of in-use Chunks", "Sum Total of in-use",
        R"(Limit: \d+ InUse:)"}},

      {Rank::kRequest, ReadTensorFlowError, {"OOM when allocating tensor"}},
      {Rank::kRequest,
       ReadXlaError,
       {R"(Out of memory (?:while trying to allocate|allocating) \d)",
        "Failed to allocate request for",
        R"(Attempting to allocate {size}\. That)"}},
      {Rank::kRequest,
       ReadPyTorchError,
       {"{size} total capacity;", "GPU {count} has a total capaci?ty"}},

      {Rank::kTool, ReadToolError, FromEveryTool(&Tool::errors)},

      {Rank::kFramework,
       ReadTensorFlowError,
       {"ResourceExhaustedError", "Dst tensor is not initialized"}},
      {Rank::kFramework, ReadXlaError, {"RESOURCE_EXHAUSTED: Out of memory"}},
      {Rank::kFramework,
       ReadPyTorchError,
       {R"(torch\.(?:cuda\.)?OutOfMemoryError)"}},
      {Rank::kFramework, ReadPyTorchSummary, {"CUDA OOMs: [1-9]"}},
      {Rank::kFramework,
       ReadRmmError,
       {"Maximum pool size exceeded", "bad_alloc: (?:out_of_memory|RMM)",
        "rmm::(?:out_of_memory|bad_alloc)", "RMM_ERROR_OUT_OF_MEMORY"}},

      // Error 2 is cudaErrorMemoryAllocation.
      {Rank::kCudaError,
       ReadCudaError,
       {"(?:CUDA|HIP)_ERROR_OUT_OF_MEMORY",
        "(?:cuda|hip)Error(?:MemoryAllocation|OutOfMemory)",
        "_ALLOC(?:ATION)?_FAIL(?:ED|URE)", R"(CUDA OOM\b)",
        R"(CUDA (?:runtime )?error[\s:(#=]*(?:code[\s:=]*)?2\b)",
        R"((?:CUDA|GPU|HIP|API) (?:runtime)? (?:error|failure|assert|call)?)"
        R"([\s:(\d)'"-]*out of memory)",
        R"(\(2 vs\. 0\) out of memory)", "ErrorOutOfDeviceMemory",
        "(?:out of|insufficient|not enough) (?:GPU|CUDA|device|video) memory",
        "out of VRAM", "out of GPU and shared host memory",
        R"((?:cudaMalloc|cudaHostAlloc|cuMemAlloc|hipMalloc)\w*)"
        R"((?:\((?:[^()\n]|\([^()\n]*\))*\))?[\s:]*(?:fail|error))",
        "(?:CUDA|GPU|device|VRAM) (?:memory )?m?alloc(?:ation)? "
        "(?:of {size} )?(?:fail|error)",
        "(?:fail(?:ed)? to|cannot|could not|unable to) alloc(?:ate)? "
        "(?:{size})? (?:of)? (?:memory)? (?:on)? (?:GPU|CUDA|device|pinned)",
        "bytes on host"}},

      {Rank::kLookAlike,
       Named<LookAlike::kInt32Limit>,
       {"<= int32 max", "32-bit index", "canUse32BitIndexMath",
        "INT_MAX elements", "numeric_limits<int(?:32)?(?:_t)?>::max",
        "too large for int32", R"(work_element_count > 0 \(-)"}},
      {Rank::kLookAlike,
       Named<LookAlike::kShapeMismatch>,
       {"number of elements does not match", "Incompatible shapes",
        "(?:shape|size) mismatch", "Cannot batch tensors with different",
        "shapes cannot be multiplied", "must match the size of tensor",
        "Dimensions must be equal", "expects each tensor to be equal size",
        "is invalid for input of size", "Input to reshape is a tensor with",
        "Sizes of tensors must match"}},
      {Rank::kLookAlike,
       Named<LookAlike::kIllegalAddress>,
       {"illegal memory access", "ILLEGAL_?ADDRESS", "misaligned address",
        "device-side assert triggered", "unspecified launch failure",
        "ERROR_LAUNCH_FAILED"}},
      {Rank::kLookAlike,
       Named<LookAlike::kHostMemory>,
       {"DefaultCPUAllocator", "std::bad_alloc", "bad allocation",
        R"(\bMemoryError)", "Cannot allocate memory", "oom_?-?kill",
        "killed by signal: (?:Killed|Bus error)",
        "Unable to allocate {size} for an array", "insufficient shared memory",
        R"(memory allocation of \d+ bytes failed)"}},
      {Rank::kLibraryStart,
       Named<LookAlike::kLibraryStart>,
       {"CU(?:BLAS|DNN)_STATUS_NOT_INITIALIZED",
        "Could not create cudnn handle", "Failed to get convolution algorithm",
        "Unable to find a valid cuDNN algorithm"}},
      {Rank::kWarning,
       Named<LookAlike::kWarningOnly>,
       {"indicates that this is not a failure", "with freed_by_count",
        "Garbage collection: deallocate free memory"}},
      {Rank::kBareWords,
       ReadBareWords,
       {"out of memory", "(?:insufficient|not enough) (?:free )?memory",
        R"((?:failed to|unable to|could not|cannot) allocate \d)",
        "allocation (?:of {size} )?fail"}},
      {Rank::kHealthyDump, ReadHeadroomDump, {R"(Headroom dump: \w+ device)"}},
      {Rank::kHealthyDump,
       ReadPyTorchSummary,
       {"CUDA OOMs: 0", R"(Allocated memory \| \d)"}},
      {Rank::kOtherError,
       Named<LookAlike::kOtherError>,
       {R"(framework\.errors)", "CUDA_? error", "CU(?:BLAS|DNN)_STATUS_[^S]",
        "(?:Xla|Jax|ONNX)RuntimeError",
        R"(exceeds \d+% of (?:free )?system memory)"}},
  };
  return *signatures;
}
// NOLINTEND(bugprone-suspicious-missing-comma)

}  // namespace headroom
