// `headroom demo`, run as a user would.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>

#include "headroom/allocator.h"
#include "tests/support/shell.h"

namespace headroom {
namespace {

using Json = nlohmann::json;
using ::testing::HasSubstr;
using ::testing::Not;

bool HasGpu() { return Allocator::Create().ok(); }

void ExpectEveryCaseRecovers(const std::string& backend) {
  const ShellResult run = Shell("headroom demo --json --backend " + backend);
  ASSERT_EQ(run.exit_code, 0) << run.out << run.err;
  const Json cases = Json::parse(run.out).at("cases");
  EXPECT_EQ(cases.size(), 5);
  for (const Json& report : cases) {
    SCOPED_TRACE(report.dump(2));
    EXPECT_EQ(report.at("ok"), true);
    EXPECT_EQ(report.at("backend"), backend);
    EXPECT_GT(report.at("ooms_survived").get<int>(), 0);
    EXPECT_LT(report.at("ooms_survived").get<int>(), 10);
    EXPECT_GT(report.at("pieces").get<int>(), 1);
    EXPECT_LT(report.at("max_relative_error").get<double>(), 5e-3);
    const auto limit = report.at("limit_bytes").get<uint64_t>();
    EXPECT_LE(report.at("peak_reserved_bytes").get<uint64_t>(), limit);
    EXPECT_GT(report.at("peak_reserved_bytes").get<uint64_t>(), limit / 2);
  }
}

TEST(DemoTest, EveryCaseRecoversOnTheHost) { ExpectEveryCaseRecovers("host"); }

TEST(DemoTest, EveryCaseRecoversOnAGpu) {
  if (!HasGpu()) GTEST_SKIP() << "no GPU";
  ExpectEveryCaseRecovers("cuda");
}

TEST(DemoTest, AnImageTooLargeForAGpuIsOfferedTheHost) {
  if (!HasGpu()) GTEST_SKIP() << "no GPU";
  EXPECT_THAT(Shell("headroom demo huge-image --limit 64MiB").out,
              HasSubstr("--backend host"));
}

TEST(DemoTest, FallsBackToTheHostAndSaysSo) {
  const ShellResult run =
      Shell("CUDA_VISIBLE_DEVICES= headroom demo huge-bias-grad");
  EXPECT_EQ(run.exit_code, 0);
  EXPECT_THAT(run.out, HasSubstr("Falling back from cuda to the host"));
  EXPECT_THAT(run.out, HasSubstr("no index past 2^31"));
}

TEST(DemoTest, SaysWhenInputAndOutputAloneDoNotFit) {
  const ShellResult run =
      Shell("headroom demo huge-image --limit 64MiB --json");
  EXPECT_EQ(run.exit_code, 1);
  const Json report = Json::parse(run.out);
  EXPECT_EQ(report.at("ok"), false);
  EXPECT_THAT(report.at("error").get<std::string>(),
              HasSubstr("alone do not fit"));
}

TEST(DemoTest, ACaseWithNothingToRecoverFromIsNotOk) {
  const ShellResult run = Shell("headroom demo big-batch --limit 1GiB");
  EXPECT_EQ(run.exit_code, 1);
  EXPECT_THAT(run.out, HasSubstr("nothing to recover from"));
}

TEST(DemoTest, ACutLimitIsTheOneReported) {
  const Json report =
      Json::parse(Shell("headroom demo ragged-batch --json").out);
  EXPECT_LT(report.at("limit_bytes").get<uint64_t>(), 100 << 20);
}

TEST(DemoTest, NamesTheCasesWhenGivenAnother) {
  const ShellResult run = Shell("headroom demo small-batch");
  EXPECT_EQ(run.exit_code, 2);
  EXPECT_THAT(run.err, HasSubstr("big-batch, find-batch"));
}

TEST(DemoTest, TheCommandItselfLoadsNoBlas) {
  const ShellResult libraries = Shell("ldd \"$(command -v headroom)\"");
  EXPECT_THAT(libraries.out, HasSubstr("libheadroom"));
  EXPECT_THAT(libraries.out, Not(HasSubstr("blas")));
}

}  // namespace
}  // namespace headroom
