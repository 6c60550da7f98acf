// Reading logs, and the advice that follows from them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "headroom/bytes.h"
#include "headroom/diagnosis.h"
#include "tests/explain/inputs.h"
#include "tests/explain/logs.h"
#include "tests/support/shell.h"
#include "tools/explain/explanation.h"
#include "tools/explain/incident.h"
#include "tools/explain/json.h"
#include "tools/explain/log/log_text.h"
#include "tools/explain/text.h"

namespace headroom {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr std::nullopt_t kUnknown = std::nullopt;

std::string Fixture(const std::string& name) {
  return ReadFile(FixturePath(name));
}

// The cause, then requested, limit, in use, reserved and largest free.
using Bytes = std::optional<uint64_t>;
using Answer = std::tuple<std::string, Bytes, Bytes, Bytes, Bytes, Bytes>;

Answer AnswerFor(absl::string_view log) {
  const Explanation explanation = Explained(log);
  const MemoryFigures& figures = explanation.incident.figures;
  return {CauseName(explanation.diagnosis.cause),
          figures.requested,
          explanation.incident.limit(),
          figures.in_use,
          figures.reserved,
          figures.largest_free};
}

const std::pair<const char*, Answer> kFixtures[] = {
    {"bfc", {"fragmentation", 400 * kMiB, kGiB, 524 * kMiB, kGiB, 300 * kMiB}},
    {"bfc_dump_first",
     {"held_by_others", 512 * kMiB, kGiB, 768 * kMiB, kGiB, 256 * kMiB}},
    {"region",
     {"fragmentation", 100 * kMiB, 600 * kMiB, 6 * kMiB, 520 * kMiB,
      512 * kMiB}},
    {"tensorflow_async",
     {"exhausted", 2 * kGiB, 8 * kGiB, 6656 * kMiB, kUnknown, kUnknown}},
    {"xla", {"undetermined", 3 * kGiB, kUnknown, kUnknown, kUnknown, kUnknown}},
    {"pytorch",
     {"fragmentation", 2 * kGiB, 16 * kGiB, 12 * kGiB, 15 * kGiB, kUnknown}},
    {"pytorch_async",
     {"exhausted", 2 * kGiB, 8 * kGiB, 7 * kGiB, kUnknown, kUnknown}},
    {"pytorch_summary",
     {"undetermined", kUnknown, kUnknown, 3 * kGiB, 4 * kGiB, kUnknown}},
    {"rmm", {"capped", 2 * kGiB, 8 * kGiB, kUnknown, 7 * kGiB, kUnknown}},
    {"cupy", {"capped", kGiB, 4 * kGiB, kUnknown, 3584 * kMiB, kUnknown}},
    {"onnxruntime",
     {"capped", 64 * kMiB, kUnknown, kUnknown, kUnknown, kUnknown}},
    {"headroom",
     {"capped", 32 * kMiB, 64 * kMiB, 48 * kMiB, 50 * kMiB, kUnknown}},
};

std::string EachLine(absl::string_view log, absl::string_view before,
                     absl::string_view after) {
  std::string out;
  for (const absl::string_view line :
       absl::StrSplit(log, '\n', absl::SkipEmpty())) {
    absl::StrAppend(&out, before, line, after);
  }
  return out;
}

// As a terminal does it: at a column, even inside a word or a number.
std::string Wrapped(absl::string_view log, size_t columns) {
  std::string out;
  for (const absl::string_view line : absl::StrSplit(log, '\n')) {
    absl::StrAppend(
        &out,
        absl::StrJoin(absl::StrSplit(line, absl::ByLength(columns)), "\n"),
        "\n");
  }
  return out;
}

std::vector<std::string> AsPeopleSaveIt(const std::string& log) {
  const std::string escaped =
      absl::StrReplaceAll(log, {{"\"", "\\\""}, {"\t", "\\t"}});
  return {log.substr(0, log.size() - 1),
          log + log,
          EachLine(log, "", "\r\n"),
          EachLine(log, "\x1b[36m(Worker pid=77)\x1b[0m ", "\n"),
          EachLine(log, "2024-03-01T10:00:00.1234567Z ", "\n"),
          absl::StrReplaceAll(log, {{" ", "\x1b[0m \x1b[1;31m"}}),
          absl::StrReplaceAll(log, {{" ", "\xc2\xa0"}}),
          EachLine(escaped, "    \"\\u001b[0;31m", "\\n\",\n"),
          EachLine(escaped, "", "\\n"),
          EachLine(Wrapped(log, 80), "[rank3]: ", "\n"),
          EachLine(Wrapped(log, 90), "gpu-node-1: [2024-03-01 10:00:00,123] ",
                   "\n"),
          EachLine(Wrapped(log, 76), "│ ", " │\n"),
          EachLine(escaped, R"({"log":")",
                   R"(\n","stream":"stderr"})"
                   "\n"),
          EachLine(Wrapped(log, 100), "trainer_1  | ", "\n")};
}

TEST(LogTest, EveryFormatGivesItsFiguresHoweverItWasSaved) {
  for (const auto& [name, answer] : kFixtures) {
    EXPECT_EQ(AnswerFor(Fixture(name)), answer) << name;
    for (const std::string& saved : AsPeopleSaveIt(Fixture(name))) {
      ASSERT_EQ(AnswerFor(saved), answer) << saved;
    }
  }
}

TEST(LogTest, LinesMayWrapAtAnyColumn) {
  for (const auto& [name, answer] : kFixtures) {
    for (size_t columns = 60; columns <= 140; ++columns) {
      ASSERT_EQ(AnswerFor(Wrapped(Fixture(name), columns)), answer)
          << Wrapped(Fixture(name), columns);
      ASSERT_EQ(AdviceFor(Wrapped(Fixture(name), columns)),
                AdviceFor(Fixture(name)))
          << Wrapped(Fixture(name), columns);
    }
  }
}

TEST(LogTest, BlockBoundariesChangeNothing) {
  std::string noise;
  while (noise.size() < 3 * LogText::kReach)
    noise += "\x1b[32mstep 7\x1b[0m loss 0.25\n";
  const std::string log = noise + Fixture("bfc") + noise;
  for (const size_t block : {7, 1000, 4099}) {
    EXPECT_EQ(ToJson(Explained(log, block)), ToJson(Explained(Fixture("bfc"))));
  }
}

TEST(LogTest, ACutLogNeverGivesAWrongCause) {
  for (const char* name : {"bfc", "pytorch", "cupy"}) {
    const std::string log = Fixture(name);
    const Cause cause = Explained(log).diagnosis.cause;
    for (size_t cut = 0; cut < log.size(); cut += 3) {
      for (const std::string& part : {log.substr(0, cut), log.substr(cut)}) {
        const std::optional<Incident> incident = Read(part);
        if (!incident) continue;
        ASSERT_THAT(Explain(*incident).diagnosis.cause,
                    testing::AnyOf(cause, Cause::kUndetermined))
            << part;
      }
    }
  }
}

TEST(LogTest, TheFirstFailureIsExplainedAndTheRestAreCounted) {
  const Explanation explanation =
      Explained(Fixture("cupy") + Fixture("pytorch") + Fixture("bfc"));
  EXPECT_EQ(explanation.incident.figures.requested, kGiB);
  EXPECT_THAT(explanation.incident.notes, Contains(HasSubstr("first of 3")));
}

TEST(LogTest, AWholeDumpIsPreferredToTheEndOfAnEarlierOne) {
  const std::string log = Fixture("bfc");
  EXPECT_EQ(AnswerFor(log.substr(log.find("Sum Total")) + log), AnswerFor(log));
}

TEST(LogTest, OtherLimitsAreNotTakenForTensorFlows) {
  const std::string log = Fixture("bfc");
  EXPECT_EQ(Explained(log.substr(0, log.find('\n')) + "\nTime limit: 60\n")
                .incident.limit(),
            kUnknown);
}

TEST(LogTest, OneMessageDoesNotBorrowFiguresFromTheNext) {
  EXPECT_EQ(
      AnswerFor("CUDA out of memory. Tried to allocate 1.00 GiB. GPU\n" +
                Fixture("pytorch")),
      Answer("undetermined", kGiB, kUnknown, kUnknown, kUnknown, kUnknown));
}

TEST(LogTest, OldPyTorchWordings) {
  const auto message = [](const char* request, const char* figures) {
    return absl::StrCat(
        "RuntimeError: CUDA out of memory. Tried to allocate ", request,
        " (GPU 0; 8.00 GiB total capacity; 4.00 GiB already allocated; ",
        figures, ")");
  };
  EXPECT_EQ(AnswerFor(message("1.00 GiB", "0 bytes free; 256.00 MiB cached")),
            Answer("held_by_others", kGiB, 8 * kGiB, 4 * kGiB, 4352 * kMiB,
                   kUnknown));
  EXPECT_EQ(
      AnswerFor(message(
          "4.00 GiB", "3.00 GiB free; 4.00 GiB reserved in total by PyTorch")),
      Answer("exhausted", 4 * kGiB, 8 * kGiB, 4 * kGiB, 4 * kGiB, kUnknown));
  EXPECT_EQ(AnswerFor(message("2.00 GiB",
                              "3.00 GiB free; 5.00 GiB allowed; 4.00 GiB "
                              "reserved in total by PyTorch")),
            Answer("capped", 2 * kGiB, 5 * kGiB, 4 * kGiB, 4 * kGiB, kUnknown));
  EXPECT_EQ(Explained(message("9.00 GiB", "")).diagnosis.cause,
            Cause::kRequestTooLarge);
  EXPECT_EQ(Explained(message("more than 1EB memory.", "")).diagnosis.cause,
            Cause::kRequestTooLarge);
}

TEST(LogTest, MessagesThatGiveOnlyTheRequest) {
  const std::pair<const char*, Bytes> cases[] = {
      {"OOM when allocating tensor with shape[8,1024] and type half on "
       "/job:localhost",
       16 * kKiB},
      {"OOM when allocating tensor of shape [8,1024] and type int64",
       64 * kKiB},
      {"OOM when allocating tensor with shape[8,1024]", 32 * kKiB},
      {"OOM when allocating tensor with shape[4294967296,4294967296]",
       kUnknown},
      {"RESOURCE_EXHAUSTED: Failed to allocate request for 1.00KiB (1025B) on "
       "device ordinal 0",
       1025},
      {"[error ] [A][Stream 0x0][Upstream 4096B][FAILURE maximum pool size "
       "exceeded]",
       4096},
      {"OutOfMemoryError: out of memory to allocate 512 bytes (total 2048 "
       "bytes)",
       512},
      {"Failed to allocate memory for requested buffer of size 8192", 8192},
      {"allocating 512.00 MiB on device 0: cudaMalloc failed: out of memory",
       512 * kMiB},
      {"CUDA failure 2: out of memory ; GPU=0 ; expr=cudaMalloc((void**)&p, "
       "size);",
       kUnknown},
      {"CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling "
       "`cublasCreate(handle)`",
       kUnknown},
      {"cudnnCreate returned CUDNN_STATUS_ALLOC_FAILED", kUnknown},
      {"cudaMalloc((void**)&p, n) failed with code 2", kUnknown},
      {"GPU memory allocation failed: size=640", 640},
      {"GPUassert: out of memory solver.cu 88", kUnknown},
      {"Check failed: error == cudaSuccess (2 vs. 0)  out of memory", kUnknown},
  };
  for (const auto& [message, requested] : cases) {
    const Explanation explanation = Explained(message);
    EXPECT_EQ(explanation.diagnosis.cause, Cause::kUndetermined) << message;
    EXPECT_EQ(explanation.incident.figures.requested, requested) << message;
  }
}

TEST(LogTest, LookAlikesAreNamed) {
  const std::pair<const char*, LookAlike> cases[] = {
      {"BiasGrad requires tensor size <= int32 max", LookAlike::kInt32Limit},
      {"mat1 and mat2 shapes cannot be multiplied (4x8 and 9x2)",
       LookAlike::kShapeMismatch},
      {"CUDA error: an illegal memory access was encountered",
       LookAlike::kIllegalAddress},
      {"DefaultCPUAllocator: can't allocate memory: you tried to allocate 64 "
       "bytes.",
       LookAlike::kHostMemory},
      {"cudaMalloc failed: an illegal memory access was encountered",
       LookAlike::kIllegalAddress},
      {"Out of memory: Killed process 41 (python)", LookAlike::kHostMemory},
      {"OOM when allocating tensor with shape[8] and type float on "
       "/job:localhost by allocator cpu",
       LookAlike::kHostMemory},
      {"cudaHostAlloc failed: out of memory", LookAlike::kPinnedMemory},
      {"Caught RuntimeError in pin memory thread for device 0.\nCUDA error: "
       "out of memory",
       LookAlike::kPinnedMemory},
      {"Allocator (gpu_host_bfc) ran out of memory trying to allocate 1.0KiB "
       "(rounded to 1024)",
       LookAlike::kPinnedMemory},
      {"Could not create cudnn handle: CUDNN_STATUS_INTERNAL_ERROR",
       LookAlike::kLibraryStart},
      {"failed to allocate 1.00M (1048576 bytes) from device: "
       "CUDA_ERROR_OUT_OF_MEMORY: out of memory\n"
       "Allocator (GPU_0_bfc) ran out of memory trying to allocate 1.00MiB. "
       "The caller indicates that this is not a failure",
       LookAlike::kWarningOnly},
      {"CUDA error: invalid device ordinal", LookAlike::kOtherError},
  };
  for (const auto& [message, kind] : cases) {
    const Explanation explanation = Explained(message);
    EXPECT_EQ(explanation.incident.look_alike, kind) << message;
    EXPECT_EQ(explanation.diagnosis.cause, Cause::kNotOom) << message;
    // A real failure further on is what matters.
    if (kind == LookAlike::kPinnedMemory) continue;
    EXPECT_EQ(Explained(message + ("\n" + Fixture("cupy"))).diagnosis.cause,
              Cause::kCapped);
  }
}

TEST(LogTest, OrdinaryTextIsNotRecognised) {
  EXPECT_FALSE(Read(""));
  EXPECT_FALSE(
      Read("epoch 1: loss 0.3, 12 GiB of memory allocated on cuda:0\n"));
}

TEST(LogTest, ADriverThatRefusesGrowthMeansOthersHoldTheMemory) {
  EXPECT_EQ(
      Explained(absl::StrReplaceAll(Fixture("bfc"),
                                    {{"memory_limit_: 1", "memory_limit_: 4"}}))
          .diagnosis.cause,
      Cause::kHeldByOthers);
}

TEST(LogTest, OwnersComeFromWhateverTheLogLists) {
  EXPECT_THAT(
      Explained(Fixture("xla")).owners,
      ElementsAre(FieldsAre("f32[768,1024,1024] at train.py:17", 3 * kGiB, 1),
                  FieldsAre("f32[256,1024,1024]", kGiB, 1)));
  EXPECT_THAT(Explained(Fixture("headroom")).owners,
              ElementsAre(FieldsAre("weights", 40 * kMiB, 2),
                          FieldsAre("", 8 * kMiB, 1)));
  EXPECT_THAT(Explained(EachLine(DumpWith({{"kv cache", kMiB}}).ToText(),
                                 "[rank0]: ", "\n"))
                  .owners,
              ElementsAre(FieldsAre("kv cache", kMiB, 1)));
}

TEST(AdviceTest, ASettingThatIsOnIsNeverRecommended) {
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"pytorch", "expandable_segments:True",
       "export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True\n"},
      {"bfc", "cuda_malloc_async",
       "os.environ['TF_GPU_ALLOCATOR'] = 'cuda_malloc_async'\n"},
      {"bfc_dump_first", "ALLOW_GROWTH", "TF_FORCE_GPU_ALLOW_GROWTH=true\n"},
      {"onnxruntime", "kSameAsRequested", "arena_extend_strategy: 1\n"},
  };
  for (const auto& [name, remedy, evidence] : cases) {
    EXPECT_THAT(AdviceFor(Fixture(name)), HasSubstr(remedy));
    EXPECT_THAT(AdviceFor(evidence + Fixture(name)), Not(HasSubstr(remedy)));
    EXPECT_THAT(AdviceFor(Fixture(name) + evidence), Not(HasSubstr(remedy)));
  }
}

TEST(AdviceTest, GivesNumbersAndTheWayToGetMissingOnes) {
  EXPECT_THAT(AdviceFor(Fixture("pytorch_async")),
              HasSubstr("Free at least 1.00 GiB"));
  EXPECT_THAT(AdviceFor(Fixture("rmm")), HasSubstr("to at least 9.00 GiB"));
  EXPECT_THAT(AdviceFor("cudaMalloc failed: out of memory"),
              HasSubstr("headroom run --html oom.html -- PROGRAM"));
}

TEST(AdviceTest, TheWholeAnswerForAFragmentedDump) {
  EXPECT_EQ(ToText(Explained(Fixture("bfc"))),
            R"(The free memory is in pieces (fragmentation)
  400.00 MiB requested with 500.00 MiB free, but the largest piece is
  300.00 MiB.

TensorFlow or XLA allocator log, at net/conv3/Conv2D
   requested      in use  reserved     limit  largest free
  400.00 MiB  524.00 MiB  1.00 GiB  1.00 GiB    300.00 MiB

Who holds the memory
   524.00 MiB        1 block  blocks of 524.00 MiB
        256 B        1 block  blocks of 256 B

Between the free blocks: freeing 256 B would open 500.00 MiB
        256 B  at 0x7f00337fff00  blocks of 256 B

What to do
  1. Set `TF_GPU_ALLOCATOR=cuda_malloc_async` (TensorFlow 2.5 or later), whose
     pool can join free pieces.
  2. If 100 is the batch size in the shape [100,64,128,128], this tensor fits at
     a batch size of 75. Later ones may need it lower.
  3. Free the 256 B that stands between the free blocks, or allocate it earlier.
)");
}

}  // namespace
}  // namespace headroom
