// What explain works out from a run's events.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <nlohmann/json.hpp>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "headroom/bytes.h"
#include "tests/explain/commands.h"
#include "tests/explain/inputs.h"
#include "tests/support/shell.h"

namespace headroom {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

nlohmann::json Explained(const std::string& arguments) {
  return JsonFrom("headroom explain " + arguments);
}

std::string TextOf(const std::string& arguments) {
  return Shell("headroom explain " + arguments + " | tr -s ' \n' ' '").out;
}

std::vector<std::string> LeaksIn(const std::string& path) {
  const nlohmann::json json = Explained(path);
  std::vector<std::string> leaks;
  for (const nlohmann::json& leak : json.at("leaks")) {
    leaks.push_back(absl::StrCat(leak.at("name").get<std::string>(), " ",
                                 FormatBytes(leak.at("bytes_per_step"))));
  }
  return leaks;
}

TEST(PeakTest, OwnersAreTheUsersCallSitesEachWithItsKind) {
  const nlohmann::json json = Explained(Trained());
  EXPECT_EQ(json.at("in_use_bytes"), 480 * kMiB);
  EXPECT_EQ(json.at("peak_in_use_bytes"), 1013 * kMiB);
  EXPECT_EQ(json.at("peak_phase"), "forward pass");
  const nlohmann::json& largest = json.at("peak_owners").at(0);
  EXPECT_EQ(largest.at("name"), "model.py:12 forward");
  EXPECT_EQ(largest.at("bytes"), 512 * kMiB);
  EXPECT_THAT(largest.at("stack").at(0).dump(), HasSubstr("einops"));
  const nlohmann::json& kinds = json.at("peak_categories");
  EXPECT_EQ(kinds.at("parameters"), 160 * kMiB);
  EXPECT_EQ(kinds.at("optimizer state"), 320 * kMiB);
  EXPECT_EQ(kinds.at("activations"), 481 * kMiB);
  // The last layer's output and the loss are gone before the backward pass.
  EXPECT_EQ(kinds.at("temporaries"), 52 * kMiB);
}

TEST(PeakTest, TheAdviceNamesWhatLiesIdle) {
  EXPECT_THAT(
      TextOf(Trained()),
      AllOf(HasSubstr("Who holds the memory at the peak"),
            HasSubstr("Checkpoint `model.py:12 forward`"),
            HasSubstr("Offload or shard `train.py:7 update` (320.00 MiB)"),
            Not(HasSubstr("_record_memory_history")),
            Not(HasSubstr("Between the free blocks")),
            Not(HasSubstr("einops"))));
  EXPECT_THAT(TextOf(Trained() + " --stacks"),
              HasSubstr("einops/ops.py:1 einsum"));
  // With no backward pass to wait for, there is nothing to checkpoint.
  EXPECT_THAT(TextOf(Trained("--infer")), Not(HasSubstr("Checkpoint")));
}

TEST(PeakTest, AtShowsAnyEvent) {
  const std::string path = Trained("--fail");
  EXPECT_EQ(Explained(path).at("cause"), "exhausted");
  EXPECT_EQ(Explained(path + " --at 0").at("in_use_bytes"), 0);
  EXPECT_EQ(Explained(path + " --at 3").at("owners").dump(),
            R"([{"blocks":3,"bytes":31457280,"name":"model.py:3 __init__"}])");
  EXPECT_THAT(TextOf(path + " --at 99"),
              AllOf(HasSubstr("No allocation failed at this event"),
                    HasSubstr("in the backward pass"),
                    HasSubstr("gradients backward pass")));
  EXPECT_THAT(ErrorFrom("headroom explain --at 9999 " + path),
              HasSubstr("past its last event"));
  EXPECT_THAT(ErrorFrom("headroom explain --at 1 " + FixturePath("bfc")),
              HasSubstr("has no events"));
}

TEST(LeakTest, GrowthAtEveryStepIsALeakAndStateMadeOnceIsNot) {
  EXPECT_THAT(LeaksIn(Trained()), IsEmpty());
  for (const char* job :
       {"--steps 3", "--steps 30", "--infer", "--steps 6 --fail"}) {
    EXPECT_THAT(LeaksIn(Trained(absl::StrCat(job, " --leak 8"))),
                ElementsAre("train.py:6 log 8.00 MiB"))
        << job;
  }
  EXPECT_THAT(TextOf(Trained("--leak 8 --fail")),
              HasSubstr("1. Find what holds on"));
  const std::string path = Trained("--leak 8");
  EXPECT_EQ(Explained(path).at("steps_until_full"), nullptr);
  EXPECT_THAT(TextOf(path), Not(HasSubstr("`train.py:6 log` (")));
  // The peak is 1045 MiB.
  EXPECT_EQ(Explained(path + " --limit 1845MiB").at("steps_until_full"), 100);
}

TEST(LeakTest, LayersAreNotTakenForSteps) {
  EXPECT_THAT(LeaksIn(Trained("--steps 1 --fail")), IsEmpty());
  EXPECT_THAT(LeaksIn(Trained("--steps 2 --fail")), IsEmpty());
}

// A C++ program's trace: 40 steps of uneven work in an inner loop.
class Solver {
 public:
  using Extra = std::function<void(Solver&, int step)>;

  static std::string Trace(const Extra& extra) {
    Solver solver;
    std::mt19937 random(1);  // NOLINT(*-msc*, *-random-generator-seed)
    for (int i = 0; i < 20; ++i) solver.Allocate(kMiB, "Setup() < main");
    for (int step = 0; step < 40; ++step) {
      const uint64_t field =
          solver.Allocate(kMiB * (50 + random() % 50), "Step() < main");
      for (int i = 0; i < 7; ++i)
        solver.Free(solver.Allocate(kMiB * 64, "Sweep() < Step() < main"));
      extra(solver, step);
      solver.Free(field);
    }
    while (!solver.kept_.empty()) solver.DropOldest();
    return WriteScratch("solver.csv", solver.csv_);
  }

  void Keep(uint64_t bytes,
            const char* owner = "thrust::vector<>() < Save() < main") {
    kept_.push_back(Allocate(bytes, owner));
  }
  void DropOldest() {
    Free(kept_.front());
    kept_.pop_front();
  }

 private:
  uint64_t Allocate(uint64_t bytes, const char* owner) {
    absl::StrAppendFormat(&csv_, "allocate,%#x,%d,%s\n", top_ += kGiB, bytes,
                          owner);
    return top_;
  }
  void Free(uint64_t pointer) {
    absl::StrAppendFormat(&csv_, "free,%#x,1,\n", pointer);
  }

  std::string csv_ = "Action,Pointer,Size,Owner\n";
  std::deque<uint64_t> kept_;
  uint64_t top_ = 0;
};

TEST(LeakTest, StepsAreFoundWithoutPhases) {
  // It is freed at exit, which is too late.
  EXPECT_THAT(LeaksIn(Solver::Trace(
                  [](Solver& solver, int) { solver.Keep(2 * kMiB); })),
              ElementsAre("Save() < main 2.00 MiB"));
  EXPECT_THAT(LeaksIn(Solver::Trace([](Solver& solver, int step) {
                if (step % 4 == 0) solver.Keep(2 * kMiB);
              })),
              ElementsAre("Save() < main 512.00 KiB"));
  // One block, replaced by a longer one at each step.
  EXPECT_THAT(LeaksIn(Solver::Trace([](Solver& solver, int step) {
                solver.Keep((step + 1) * kMiB);
                if (step > 0) solver.DropOldest();
              })),
              ElementsAre("Save() < main 1.00 MiB"));
  EXPECT_THAT(LeaksIn(Solver::Trace(
                  [](Solver& solver, int) { solver.Keep(3 * kMiB, ""); })),
              ElementsAre("blocks of 3.00 MiB 3.00 MiB"));
}

TEST(LeakTest, ACacheThatFillsUpOrIsEmptiedIsNoLeak) {
  EXPECT_THAT(LeaksIn(Solver::Trace([](Solver& solver, int step) {
                solver.Keep(2 * kMiB);
                if (step >= 20) solver.DropOldest();
              })),
              IsEmpty());
  EXPECT_THAT(LeaksIn(Solver::Trace([](Solver& solver, int step) {
                solver.Keep(2 * kMiB);
                for (int i = 0; step == 22 && i <= step; ++i)
                  solver.DropOldest();
              })),
              IsEmpty());
  for (const char* sample :
       {"gpt2-varlen", "resnet50-fixed", "unet-segmentation"}) {
    EXPECT_THAT(LeaksIn(absl::StrCat(HEADROOM_SOURCE_DIR "/tools/samples/",
                                     sample, ".csv.gz")),
                IsEmpty());
  }
}

TEST(TraceTest, AFailureIsJudgedAgainstTheLimitGiven) {
  const std::string path =
      WriteScratch("failed.csv",
                   "Action,Pointer,Size\nallocate,0x1,600\nallocate "
                   "failure,0x0,500\nallocate,0x2,8\n");
  EXPECT_THAT(TextOf(path), AllOf(HasSubstr("`--limit`"),
                                  HasSubstr("recovered from this failure")));
  EXPECT_EQ(Explained(path + " --limit 1000").at("shortfall_bytes"), 100);
}

}  // namespace
}  // namespace headroom
