// `headroom explain` and `headroom replay`, run as a user runs them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <regex>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "headroom/bytes.h"
#include "tests/explain/commands.h"
#include "tests/explain/inputs.h"
#include "tests/support/shell.h"
#include "tools/model/input_file.h"

namespace headroom {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using Json = nlohmann::json;

TEST(ExplainCommandTest, ReadsFilesPipesAndGzip) {
  const std::string log = FixturePath("pytorch");
  const Json json = JsonFrom("headroom explain " + log);
  EXPECT_EQ(json.at("cause"), "fragmentation");
  EXPECT_EQ(json.at("requested_bytes"), 2 * kGiB);
  EXPECT_EQ(json.at("largest_free_bytes"), nullptr);
  EXPECT_EQ(JsonFrom("cat " + log + " | headroom explain -"), json);
  EXPECT_EQ(JsonFrom("gzip -c " + log + " | headroom explain"), json);
}

TEST(ExplainCommandTest, ACutGzipIsReadAsFarAsItGoes) {
  const Json json =
      JsonFrom("(cat " + FixturePath("pytorch") +
               "; seq 9999) | gzip | head -c 2000 | headroom explain");
  EXPECT_EQ(json.at("cause"), "fragmentation");
  EXPECT_THAT(json.at("notes").dump(), HasSubstr("cut short"));
}

TEST(ExplainCommandTest, ReadsUtf16OfEitherOrderWithItsLetters) {
  const std::string log = WriteScratch(
      "wide.log",
      "\ufeff" + std::string(300'001, '.') +
          "\nKokkos failed to allocate memory for label \"格子🙂\".");
  for (const char* order : {"LE", "BE"}) {
    EXPECT_EQ(JsonFrom(absl::StrCat("iconv -f UTF-8 -t UTF-16", order, " ", log,
                                    " | headroom explain"))
                  .at("requester"),
              "格子🙂");
  }
}

TEST(ExplainCommandTest, OnlyTextReachesTheTerminal) {
  const std::string dump =
      DumpWith({{"é \x9b"
                 "2J \xc2\x9b \xff \xc0\xaf \xed\xa0\x80 \xe2\x82",
                 kMiB}})
          .ToText();
  EXPECT_THAT(
      dump,
      HasSubstr(R"(é \x9b2J \xc2\x9b \xff \xc0\xaf \xed\xa0\x80 \xe2\x82)"));
  EXPECT_THAT(
      Shell(
          R"(printf 'Kokkos failed to allocate memory for label "a\233b"' | headroom explain)")
          .out,
      HasSubstr(R"(at a\x9bb)"));
}

TEST(ExplainCommandTest, APipeOverItsLimitIsRefusedWithoutBeingHeld) {
  const std::string path = WriteScratch("long", "");
  std::filesystem::resize_file(path, 200 * kMiB);
  const std::string gzipped = ScratchPath("long.gz");
  Shell("(cat " + path + "; echo end) | gzip -1 >" + gzipped);
  std::string text;
  EXPECT_THAT(InputFile::Open(gzipped)->AppendRest(text, 199 * kMiB).message(),
              HasSubstr("over the limit of 199.00 MiB"));
  EXPECT_LT(text.size(), 130 * kMiB);
  text.clear();
  ASSERT_TRUE(InputFile::Open(gzipped)->AppendRest(text, 201 * kMiB).ok());
  EXPECT_EQ(text.substr(200 * kMiB), "end\n");
}

TEST(ExplainCommandTest, BadInputGetsExitTwoAndTheReason) {
  EXPECT_THAT(
      ErrorFrom("echo hello | headroom explain"),
      AllOf(HasSubstr("TensorFlow"), HasSubstr("PyTorch"), HasSubstr("CuPy")));
  EXPECT_THAT(ErrorFrom("headroom explain " + ScratchPath("absent")),
              HasSubstr("absent: No such file"));
  EXPECT_THAT(ErrorFrom("headroom explain " + ScratchPath("")),
              HasSubstr("Is a directory"));
  EXPECT_THAT(
      ErrorFrom(R"(printf '\37\213\10\0\0\0\0\0\0\3\377' | headroom explain)"),
      HasSubstr("the gzip data is damaged"));
  EXPECT_THAT(ErrorFrom(R"(printf 'PK\3\4rest' | headroom explain)"),
              HasSubstr("this is a zip file"));
  EXPECT_THAT(ErrorFrom(R"(printf '\3757zXZ\0rest' | headroom replay -)"),
              HasSubstr("this is an xz file"));
  EXPECT_THAT(ErrorFrom("headroom explain " + FixturePath("bfc") + " --html " +
                        ScratchPath("no/page.html")),
              HasSubstr("cannot write the page"));
}

TEST(ExplainCommandTest, AnOutputNeverOverwritesTheInput) {
  const std::string path = Pickled("kept", "fragmented()");
  const std::string bytes = ReadFile(path);
  std::filesystem::create_symlink(path, ScratchPath("link"));
  for (const char* command :
       {"explain kept --html link", "explain - --html kept <kept",
        "replay kept --html ./kept", "replay link --dump kept",
        "replay kept --dump out --html out"}) {
    EXPECT_THAT(ErrorFrom(absl::StrCat("cd ", ScratchPath(""), " && headroom ",
                                       command)),
                HasSubstr("would overwrite"));
  }
  EXPECT_EQ(ReadFile(path), bytes);
}

TEST(ExplainCommandTest, DiffsTwoSnapshots) {
  const Json json = JsonFrom(
      "headroom explain " +
      Pickled("early", "[segment(0, (2, 'a'), (8, None))]") + " --diff " +
      Pickled("late", "[segment(0, (2, 'a'), (8, 'b'))]"));
  EXPECT_EQ(json.at("growth_bytes"), 8 * kMiB);
  ASSERT_EQ(json.at("owners").size(), 1);
  EXPECT_EQ(json.at("owners")[0].at("name"), "model.py:12 b");
}

TEST(ReplayCommandTest, ComparesHeadroomWithPyTorch) {
  const std::string path = Pickled("trace", "fragmented()");
  const Json json =
      JsonFrom("cat " + path + " | headroom replay - --min-limit");
  EXPECT_EQ(json.at("events"), 6);
  EXPECT_EQ(json.at("peak_live_bytes"), 80 * kMiB);
  EXPECT_EQ(json.at("min_limit_bytes"), 80 * kMiB);
  EXPECT_EQ(json.at("live_before_trace_bytes"), 36 * kMiB);
  EXPECT_THAT(Shell("headroom replay --limit 68MiB " + path).out,
              HasSubstr("Requested by: model.py:12 cache"));
  EXPECT_EQ(JsonFrom("headroom replay --limit 68MiB " + path, 1)
                .at("failure")
                .at("line"),
            2);
}

TEST(ReplayCommandTest, LinesThatEndInCrAreNotMistakenForAnEmptyTrace) {
  const std::string path =
      WriteScratch("cr.csv", "Action,Pointer,Size,Stream\rallocate,1,8,0\r");
  EXPECT_THAT(ErrorFrom("headroom replay " + path), HasSubstr("CR alone"));
  EXPECT_THAT(ErrorFrom("headroom explain " + path), HasSubstr("CR alone"));
}

// These are other people's files, and so are not part of the project.
class RealInputTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(dumps_)) GTEST_SKIP() << "no " << dumps_;
  }

  const std::string dumps_ = absl::StrCat(kOutsideFiles, "dumps/");
  const std::string snapshots_ = absl::StrCat(kOutsideFiles, "snapshots/");
};

TEST_F(RealInputTest, EveryLogComesOutAsLabelledInOneScreen) {
  Json labels = Json::parse(ReadFile(dumps_ + "expected.json"));
  const Json tools = Json::parse(ReadFile(dumps_ + "tools/expected.json"));
  for (const auto& [name, label] : tools.items())
    labels["tools/" + name] = label;
  ASSERT_FALSE(labels.empty());
  for (const auto& [name, label] : labels.items()) {
    SCOPED_TRACE(name);
    const std::string command = absl::StrCat("headroom explain ", dumps_, name);
    const Json json = JsonFrom(command);
    EXPECT_EQ(json.at("cause"), label.at("cause"));
    for (const char* key : {"requested_bytes", "limit_bytes", "in_use_bytes",
                            "reserved_bytes", "largest_free_bytes"}) {
      // Rounded figures can differ in the last byte.
      const auto figure = [&](const Json& from) {
        return from.at(key).is_null() ? -1000 : from.at(key).get<double>();
      };
      EXPECT_NEAR(figure(json), figure(label), 2) << key;
    }
    const std::string text = Shell(command).out;
    EXPECT_LE(std::ranges::count(text, '\n'), 32);
    for (const char* key : {"says", "never_says"}) {
      for (const std::string words : label.value(key, Json::array())) {
        EXPECT_EQ(std::regex_search(text, std::regex(words, std::regex::icase)),
                  key == std::string("says"))
            << words;
      }
    }
  }
}

TEST_F(RealInputTest, EverySnapshotGivesItsFigures) {
  // Reserved, in use, largest free.
  const std::pair<const char*, std::array<uint64_t, 3>> cases[] = {
      {"decomfl_from_start", {1897922560, 1014430208, 155189248}},
      {"transformer_training_mid_run", {7235174400, 6816891392, 41943040}},
      {"small_cpp_frames", {3781165056, 31719936, 536870912}},
      {"flexgen_oom_old_format", {11844714496, 11840159744, 2080768}}};
  for (const auto& [name, figures] : cases) {
    const std::string path = absl::StrCat(snapshots_, name, ".pickle");
    const Json explained = JsonFrom("headroom explain " + path);
    EXPECT_EQ(
        Json({explained.at("reserved_bytes"), explained.at("in_use_bytes"),
              explained.at("largest_free_bytes")}),
        Json(figures))
        << name;
  }
}

}  // namespace
}  // namespace headroom
