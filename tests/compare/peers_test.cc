// The models of other allocators, against figures from the real ones.

#include "tools/compare/peers/peers.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <random>
#include <sstream>
#include <string>
#include <utility>

#include "headroom/bytes.h"
#include "tests/compare/recordings.h"
#include "tests/explain/inputs.h"
#include "tests/support/status.h"
#include "tools/compare/contender.h"
#include "tools/compare/lineup.h"
#include "tools/compare/size_search.h"
#include "tools/compare/trial.h"
#include "tools/model/read_recording.h"
#include "tools/model/recording.h"
#include "tools/model/recording_builder.h"
#include "tools/model/script.h"

namespace headroom {
namespace {

// Each step frees the block in a random slot, or else fills the slot.
Script RandomScript(uint64_t slots, uint64_t smallest, int doublings,
                    uint64_t streams) {
  std::minstd_rand random(1);
  RecordingBuilder builder({}, "");
  std::map<uint64_t, uint64_t> stream_of;
  for (int step = 0; step < 4000; ++step) {
    const uint64_t slot = random() % slots;
    if (builder.IsLive(slot)) {
      builder.Free({.stream = stream_of[slot]}, {.address = slot});
      continue;
    }
    const uint64_t base = smallest << (random() % doublings);
    const uint64_t bytes = base + random() % base;
    builder.Allocate({.stream = stream_of[slot] = random() % streams},
                     {slot, bytes, bytes});
  }
  return ScriptOf(std::move(builder).Finish());
}

std::optional<Script> ScriptNamed(const std::string& name) {
  if (name == "random-large") return RandomScript(60, 16 * kMiB, 5, 1);
  if (name == "random-mixed") return RandomScript(400, 256, 19, 1);
  if (name == "random-two-streams") return RandomScript(300, 256 * kKiB, 8, 2);
  for (const std::string& path :
       {SamplePath(name), kOutsideFiles + ("traces/" + name) + ".csv.gz"}) {
    if (std::filesystem::exists(path))
      return ScriptOf(Must(ReadRecording(path)));
  }
  return std::nullopt;
}

TEST(PeersTest, NeedWhatTheRealAllocatorsNeed) {
  std::ifstream figures(HEADROOM_SOURCE_DIR
                        "/tests/compare/real_allocators.txt");
  int traces = 0;
  for (std::string line, name; std::getline(figures, line);) {
    std::istringstream words(line);
    words >> name;
    const std::optional<Script> script = ScriptNamed(name);
    if (!script) continue;
    ++traces;
    for (const Entrant& entrant : kLineup) {
      if (entrant.models == nullptr) continue;
      uint64_t real_mib = 0;
      words >> real_mib;
      // Beyond two streams, RMM's own result is partly chance.
      const bool by_chance =
          entrant.make == ModelRmmPool && script->streams.size() > 2;
      SizeSearch search(*script, entrant.make);
      search.SearchDownwards();
      EXPECT_NEAR(search.smallest(), real_mib * kMiB,
                  by_chance ? script->peak_live_bytes / 100 : 0)
          << entrant.name << " on " << name;
    }
  }
  EXPECT_GE(traces, 6);
}

TEST(PeersTest, MakeTheDriverCallsThatTheRealAllocatorsMake) {
  const Script script = *ScriptNamed("gpt2-varlen");
  const auto expect = [&](ContenderFactory make, uint64_t device_mib,
                          double cold_us, uint64_t synchronizations,
                          double repeated_us) {
    const Trial trial = RunTrial(script, make, device_mib * kMiB);
    EXPECT_NEAR(trial.cold.microseconds, cold_us, 1);
    EXPECT_EQ(trial.cold.synchronizations, synchronizations);
    EXPECT_NEAR(trial.repeated.value().microseconds, repeated_us, 1);
  };
  expect(ModelPyTorch, 25'960, 30'525, 66, 0);
  expect(ModelPyTorchExpandable, 20'568, 110'982, 5, 0);
  expect(ModelCub, 20'568, 5'218'126, 33'124, 5'212'354);
  expect(ModelCudaMalloc, 20'568, 6'323'247, 40'877, 6'323'247);
}

TEST(SizeSearchTest, FindsFailuresAboveTheSmallestDevice) {
  const Script script = *ScriptNamed("resnet50-fixed");
  SizeSearch search(script, ModelTensorFlowBfc);
  search.SearchDownwards();
  search.SearchUpwards();
  ASSERT_GT(search.held_from(), search.smallest());
  EXPECT_FALSE(search.Completes(search.smallest() - SizeSearch::kStep));
  for (const auto& [size, completed] : search.tried()) {
    if (size >= search.held_from()) EXPECT_TRUE(completed) << size;
  }
  EXPECT_GE(search.tried().rbegin()->first,
            search.held_from() + search.smallest() / 4);
}

}  // namespace
}  // namespace headroom
