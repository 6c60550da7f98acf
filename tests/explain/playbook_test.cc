// What explain knows of each tool. The logs are in each tool's wording, with
// made-up figures.

#include "tools/explain/playbook/playbook.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "headroom/bytes.h"
#include "headroom/diagnosis.h"
#include "tests/explain/logs.h"
#include "tools/explain/incident.h"
#include "tools/explain/look_alikes.h"
#include "tools/explain/playbook/formula.h"
#include "tools/explain/text.h"

namespace headroom {
namespace {

using ::testing::AllOf;
using ::testing::AnyOf;
using ::testing::HasSubstr;
using ::testing::Not;

// An 8 GiB device, with 1 GiB requested.
std::string TorchError(const char* free, const char* in_use, const char* cached,
                       const char* cap = "") {
  return absl::StrCat(
      "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.00 GiB. "
      "GPU 0 has a total capacity of 8.00 GiB of which ",
      free, " is free. ", cap, " Of the allocated memory ", in_use,
      " is allocated by PyTorch, and ", cached,
      " is reserved by PyTorch but unallocated.\n");
}

std::string FullAfter(const char* frames) {
  return absl::StrCat("Traceback (most recent call last):\n", frames, "\n",
                      TorchError("0.25 GiB", "7.50 GiB", "0 bytes"));
}

constexpr char kTwoGpus[] = R"(
llama_model_load_from_file_impl: using device CUDA0 (A) - 24000 MiB free
llama_model_load_from_file_impl: using device CUDA1 (B) - 10000 MiB free
load_tensors:        CUDA0 model buffer size = 9000.00 MiB
load_tensors:        CUDA1 model buffer size = 8000.00 MiB
llama_context: n_ctx         = 32000
llama_context: n_ctx_per_seq = 16000
ggml_backend_cuda_buffer_type_alloc_buffer: allocating 4000.00 MiB on device 1: cudaMalloc failed: out of memory
llama_kv_cache_init: failed to allocate buffer for kv cache
)";

struct Case {
  std::string log;
  Cause cause;
  std::optional<uint64_t> requested;
  const char* says;
  const char* never_says = "gradient accumulation";
};

std::vector<Case> Cases() {
  using enum Cause;
  return {
      {kTwoGpus, kExhausted, 4000 * kMiB, "about 16000 tokens fit"},
      // Only the second attempt's buffers count.
      {absl::StrCat(absl::string_view(kTwoGpus).substr(0, 265), "\n", kTwoGpus),
       kExhausted, 4000 * kMiB, "7.81 GiB in use"},
      {"llama_model_load: using device CUDA0 (A) - 8000 MiB free\n"
       "print_info: n_layer = 40\n"
       "allocating 16000.00 MiB on device 0: cudaMalloc failed: out of memory\n"
       "llama_model_load: error loading model: unable to allocate CUDA0 buffer",
       kRequestTooLarge, 16000 * kMiB, "at most 20 of the 40 layers"},
      {"llama_context: n_ubatch = 2048\n"
       "ggml_gallocr_reserve_n: failed to allocate ROCm0 buffer of size 4096",
       kUndetermined, 4096, "`-ub` to 1024"},
      {"ggml_vulkan: Device memory allocation of size 8192 failed.",
       kUndetermined, 8192, "-ngl", "CUDA"},
      {"alloc_tensor_range: failed to allocate CPU buffer of size 512", kNotOom,
       512, "RAM that is short"},
      {"source=server.go:1 layers.offload=30 memory.available=\"[8.0 GiB]\" "
       "memory.gpu_overhead=\"0 B\" memory.required.partial=\"7.5 GiB\" "
       "memory.graph.partial=\"1.0 GiB\"\n"
       "ggml_gallocr_reserve_n: failed to allocate CUDA0 buffer of size "
       "2147483648",
       kExhausted, 2 * kGiB, "OLLAMA_GPU_OVERHEAD=1073741824", "-ngl"},
      {"Error: model requires more system memory (9.0 GiB) than is available",
       kNotOom, 9 * kGiB, "num_ctx"},
      {"The model's max seq len (8192) is larger than the maximum number of "
       "tokens that can be stored in KV cache (3000).",
       kCapped, std::nullopt, "`--max-model-len` to 3000"},
      {"max seq len (9000), (4.00 GiB KV cache is needed, which is larger than "
       "the available KV cache memory (1.00 GiB). Based on the available "
       "memory, the estimated maximum model length is 2240. Try",
       kCapped, 4 * kGiB, "to 2240"},
      {"No available memory for the cache blocks.", kCapped, std::nullopt,
       "--gpu-memory-utilization"},
      {"Free memory on device (6.0/16.0 GiB) on startup is less than desired "
       "GPU memory utilization (0.5, 8.0 GiB).",
       kHeldByOthers, 8 * kGiB, "--gpu-memory-utilization 0.37"},
      {"StandardGpuResources: alloc fail type FlatData dev 0 space Device "
       "stream 0x1 size 4096 bytes",
       kUndetermined, 4096, "useFloat16", "TempMemory"},
      {"StandardGpuResources: alloc fail type TemporaryMemoryBuffer dev 0 "
       "space Device stream 0x1 size 4096 bytes",
       kUndetermined, 4096, "setTempMemory", "useFloat16"},
      {"Memory allocation error on worker 0: std::bad_alloc\n"
       "- Free memory: 1024\n- Requested memory: 3072\n",
       kExhausted, 3072, "max_bin"},
      {"TOutOfMemoryError: Error: Out of memory. Requested 20.5; Free 10.25",
       kExhausted, 41 * kMiB / 2, "by 10.25 MiB"},
      {"Kokkos ERROR: Cuda memory space failed to allocate 2 GiB "
       "(label=\"u\").",
       kUndetermined, 2 * kGiB, "Kokkos error, at u"},
      {"amrex::Abort::0::Arena out of memory!!!\nBytes to allocate: 4096 (0 "
       "MiB)",
       kUndetermined, 4096, "the_arena_init_size=0"},
      {"ResourceExhaustedError:\nOut of memory error on GPU 0. Cannot allocate "
       "2.000000GB memory on GPU 0, 7.000000GB memory has been allocated and "
       "available memory is only 1.000000GB.",
       kExhausted, 2 * kGiB, "PaddlePaddle", "TensorFlow"},
      {"torch/distributed\nNCCL WARN Cuda failure 2 'out of memory'\n"
       "NCCL WARN Failed to CUDA calloc async 608 bytes",
       kUndetermined, 608, "outside the framework's pool"},
      {"Can't reduce memory use below 6.00GiB (1 bytes) by rematerialization; "
       "only reduced to 10.00GiB (2 bytes)\nXlaRuntimeError: "
       "RESOURCE_EXHAUSTED: Out of memory while trying to allocate 9663676416 "
       "bytes.",
       kRequestTooLarge, 9 * kGiB, "4.00 GiB smaller", "TF_CPP"},

      {"Not enough memory. Please try to increase --mem-fraction-static.",
       kCapped, std::nullopt, "Raise `--mem-fraction-static`", "Shrink"},
      {"ggml_gallocr_reserve_n: failed to allocate CUDA0 buffer of size "
       "4096\nggml_extend.hpp:1 - vae: failed",
       kUndetermined, 4096, "--vae-tiling", "-ngl"},
      {"memory allocation of 4096 bytes failed", kNotOom, 4096, "Host memory"},
      {"size mismatch; skipping batch", kNotOom, std::nullopt,
       "shape mismatch"},

      {FullAfter("File \"train.py\", line 3, in train"), kExhausted, kGiB,
       "gradient accumulation", "weights"},
      {FullAfter("File \"modeling_utils.py\", line 3, in from_pretrained"),
       kExhausted, kGiB, "The weights do not fit"},
      {FullAfter("File \"utils.py\", line 3, in generate"), kExhausted, kGiB,
       "shorter inputs"},
      {FullAfter("File \"torch/optim/adam.py\", line 3, in step"), kExhausted,
       kGiB, "foreach=False"},
      {FullAfter("File \"vllm/worker.py\", line 3, in execute_model"),
       kExhausted, kGiB, "--max-num-seqs"},
      {FullAfter("File \"vllm/worker.py\", line 3, in load_model"), kExhausted,
       kGiB, "--tensor-parallel-size", "--max-num-seqs"},
      {FullAfter("File \"sglang/srt/model.py\", line 3, in run"), kExhausted,
       kGiB, "--mem-fraction-static"},
      {FullAfter("File \"ComfyUI/execution.py\", line 3, in execute"),
       kExhausted, kGiB, "resolution"},
      {FullAfter("File \"diffusers/pipelines/flux.py\", line 3, in __call__"),
       kExhausted, kGiB, "enable_model_cpu_offload"},
      {FullAfter("File \"trainer_pt_utils.py\", line 3, in nested_concat"),
       kExhausted, kGiB, "eval_accumulation_steps"},
      {"torch.OutOfMemoryError: Allocation on device\n"
       "PyTorch CUDA memory summary, device ID 0\n| Allocated memory | 2048 "
       "MiB |",
       kUndetermined, std::nullopt, "2.00 GiB", "headroom run"},

      {"File \"C:\\new\\train.py\"\n" +
           TorchError("0 bytes", "6.00 GiB", "1.50 GiB"),
       kFragmentation, kGiB, "max_split_size_mb", "expandable_segments"},
      {"D:\\a\\solver.cu(8): cudaMalloc failed: out of memory", kUndetermined,
       std::nullopt, "smaller problem", "headroom run"},
      {"vk::Device::allocateMemory: ErrorOutOfDeviceMemory", kUndetermined,
       std::nullopt, "smaller problem", "headroom run"},

      {TorchError("5.00 GiB", "2.00 GiB", "0.50 GiB"), kRefusedWithRoom, kGiB,
       "page file", "pieces"},
      {TorchError("1.01 GiB", "6.00 GiB", "0.50 GiB"), kFragmentation, kGiB,
       "pieces", "page file"},
      {TorchError("5.00 GiB", "2.00 GiB", "0 bytes", "3.00 GiB allowed;"),
       kCapped, kGiB, "reaches the configured limit", "page file"},
      {TorchError("0 bytes", "11.00 GiB", "0 bytes"), kExhausted, kGiB,
       "Free at least 4.00 GiB", "available"},
  };
}

TEST(PlaybookTest, EachToolGetsItsFiguresAndItsOwnAdvice) {
  for (const Case& c : Cases()) {
    const Explanation explanation = Explained(c.log);
    EXPECT_EQ(explanation.diagnosis.cause, c.cause) << c.log;
    EXPECT_EQ(explanation.incident.figures.requested, c.requested) << c.log;
    std::string text = absl::StrReplaceAll(ToText(explanation), {{"\n", " "}});
    absl::RemoveExtraAsciiWhitespace(&text);
    EXPECT_THAT(text, AllOf(HasSubstr(c.says), Not(HasSubstr(c.never_says))));
  }
}

TEST(PlaybookTest, ARequestAndAFreeFigureAreReadInAnyWords) {
  for (const char* log : {
           "GPU out of memory: requested 3 GiB, available 1 GiB",
           "Not enough memory: need 3072 MB but only 1024 MB free",
           "cudaMalloc failed\n  Required: 3.0 GB\n  Free memory: 1.0 GB",
           "Failed to allocate device memory: need 3 GB, have 1 GB",
           "Failed to allocate 3221225472 bytes (1073741824 bytes available)",
           "insufficient device memory (requested=3221225472, free=1073741824)",
           "Allocation of 3GiB failed on GPU 0. 7 GiB allocated, 1 GiB left.",
       }) {
    const Explanation explanation = Explained(log);
    EXPECT_EQ(explanation.incident.figures.requested, 3 * kGiB) << log;
    EXPECT_EQ(explanation.incident.figures.device_free, kGiB) << log;
    EXPECT_EQ(explanation.diagnosis.shortfall, 2 * kGiB) << log;
  }
}

TEST(PlaybookTest, OnlyAFailureThatWasNotHandledIsFatal) {
  const std::string full = TorchError("0 bytes", "7.50 GiB", "0 bytes");
  for (const std::string& handled : std::vector<std::string>{
           full + "WARNING: attempting to recover from OOM in forward pass\n",
           "Plan failed with an OutOfMemoryError: " + full,
           R"(allocating 9.00 MiB on device 0: cudaMalloc failed: out of memory
              retrying without pipeline parallelism
           )",
           "Ran out of memory when decoding, retrying with tiled VAE\n",
           "Skipping tactic 3 due to insufficient memory\n",
           "cudaMalloc failed: out of memory; falling back to CPU\n"}) {
    EXPECT_EQ(Explained(handled + handled).incident.look_alike,
              LookAlike::kWarningOnly)
        << handled;
    const Explanation fatal = Explained(handled + handled + kTwoGpus);
    EXPECT_EQ(fatal.diagnosis.cause, Cause::kExhausted) << handled;
    EXPECT_EQ(fatal.incident.figures.requested, 4000 * kMiB) << handled;
  }
}

TEST(PlaybookTest, ASentenceLeavesOutWhatIsNotKnown) {
  const Numbers numbers = {{"a", 2048}, {"b", 3}};
  EXPECT_EQ(
      FillIn("{size: a}[[, {floor(a / b)}]][[, {c}]][[, {b - a}]].", numbers),
      "2.00 KiB, 682.");
  EXPECT_EQ(FillIn("{a} and {c}", numbers), std::nullopt);
}

// A misspelt name would silently keep its rule from ever applying.
TEST(PlaybookTest, EveryRuleIsSpeltRightAndEverySettingHasASource) {
  std::set<std::string> facts = {"old_pytorch", "spilled", "has_events",
                                 "expandable_fails"};
  Numbers numbers = {
      {"shortfall", 1}, {"cap", 1}, {"budget", 1}, {"reserved", 1}};
  for (const Tool& tool : Playbook()) {
    facts.insert(tool.id);
    for (const auto& [name, phrase] : tool.facts) facts.insert(name);
    for (const auto& [name, phrase] : tool.anywhere) facts.insert(name);
    for (const Figure& figure : tool.figures) numbers[figure.name] = 1;
  }
  const auto check = [&](const Rule& rule) {
    for (const auto& names : {rule.when, rule.unless}) {
      for (const std::string& choices : names) {
        for (const absl::string_view name : absl::StrSplit(choices, '|')) {
          EXPECT_TRUE(facts.contains(std::string(name)) ||
                      CauseFromName(std::string(name)))
              << name;
        }
      }
    }
    // With so much added, a formula is unset only if a name is unknown.
    const std::string sure = absl::StrReplaceAll(
        rule.say,
        {{"[[", ""}, {"]]", ""}, {"{size: ", "{9e9 + "}, {"{", "{9e9 + "}});
    EXPECT_TRUE(FillIn(sure, numbers)) << rule.say;
  };
  for (const Tool& tool : Playbook()) {
    for (const Rule& verdict : tool.verdicts) {
      check(verdict);
      EXPECT_TRUE(CauseFromName(verdict.cause) ||
                  LookAlikeNamed(verdict.look_alike));
    }
    for (const Rule& remedy : tool.remedies) {
      check(remedy);
      if (!LookAlikeNamed(remedy.kind)) {
        EXPECT_THAT(remedy.kind,
                    AnyOf("targeted", "get_figures", "use_less", "defragment",
                          "share", "take_more", "raise_limit", "question_limit",
                          "leak", "checkpoint"));
      }
      const std::string say =
          absl::StrReplaceAll(remedy.say, {{"`nvidia-smi`", ""}});
      EXPECT_FALSE(absl::StrContains(say, '`') && remedy.source.empty()) << say;
    }
  }
}

}  // namespace
}  // namespace headroom
