// `headroom run`.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <utility>

#include "tests/support/shell.h"

namespace headroom {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(RunTest, TheProgramGetsItsWordsAndGivesItsExitCode) {
  const ShellResult result = Shell(
      R"(headroom run -- sh -c 'printf "<%s>" "$@"; exit 7' sh --limit '[1,2]' '' '$x' --)");
  EXPECT_EQ(result.out, "<--limit><[1,2]><><$x><-->");
  EXPECT_EQ(result.exit_code, 7);
  EXPECT_THAT(result.err, HasSubstr("intercepted nothing"));
}

// Starts `script` under `headroom run` as the Python object `job`, waits for
// its first line, and then runs `action`. Returns what that prints.
std::string Signalled(const std::string& script, const std::string& action,
                      const std::string& popen_options = "") {
  const ShellResult result = Shell(
      "python3 " +
      WriteScratch(
          "job.py",
          "import os, signal, subprocess\n"
          "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
          "job = subprocess.Popen(['headroom', 'run', '--', 'sh', '-c', '''" +
              script + "'''], stdout=subprocess.PIPE, " + popen_options +
              ")\njob.stdout.readline()\n" + action));
  EXPECT_EQ(result.exit_code, 0) << result.err;
  return result.out;
}

constexpr char kSleeper[] = "echo; exec sleep 20";

// A shell leaves its loop only if the command died of the signal itself.
TEST(RunTest, ASignalReachesTheProgramAndItsDeathIsOurs) {
  EXPECT_EQ(Signalled(kSleeper, "job.send_signal(2); print(job.wait())"),
            "-2\n");
  EXPECT_EQ(Signalled(kSleeper, "job.send_signal(14); print(job.wait())"),
            "-14\n");
  EXPECT_EQ(Signalled("trap 'exit 5' INT; echo; while :; do sleep .05; done",
                      "job.send_signal(2); print(job.wait())"),
            "5\n");
}

TEST(RunTest, KillingItKillsTheProgram) {
  EXPECT_EQ(Signalled("echo; sleep 1; echo survived",
                      "job.kill(); print(job.stdout.read())"),
            "b''\n");
}

TEST(RunTest, ItStopsAndContinuesWithTheProgram) {
  EXPECT_EQ(
      Signalled(kSleeper,
                "job.send_signal(signal.SIGTSTP)\n"
                "print(os.WIFSTOPPED(os.waitpid(job.pid, os.WUNTRACED)[1]))\n"
                "job.send_signal(signal.SIGCONT)\n"
                "job.terminate(); print(job.wait())",
                "preexec_fn=os.setpgrp"),
      "True\n-15\n");
}

// As when Ctrl-Z reaches the program first.
TEST(RunTest, ItStopsIfTheProgramAlreadyHas) {
  EXPECT_EQ(Signalled("echo; kill -STOP $$", R"(
import time
time.sleep(0.3)
job.send_signal(signal.SIGTSTP)
signal.alarm(10)
print(os.WIFSTOPPED(os.waitpid(job.pid, os.WUNTRACED)[1]))
job.kill())"),
            "True\n");
}

TEST(RunTest, IgnoredSignalsStayIgnoredAndLoseNoExitCode) {
  const std::string ignoring = "env --ignore-signal=CHLD,HUP ";
  EXPECT_EQ(Shell(ignoring + "headroom run -- sh -c 'exit 7'").exit_code, 7);
  const std::string show = "grep -E 'Sig(Ign|Blk)' /proc/self/status";
  EXPECT_EQ(Shell(ignoring + "headroom run -- " + show).out,
            Shell(ignoring + show).out);
}

TEST(RunTest, BadUsageIsRefusedBeforeTheProgramStarts) {
  const auto expect = [](const std::string& command, const char* complaint) {
    const ShellResult result = Shell(command);
    EXPECT_EQ(result.exit_code, 2) << command;
    EXPECT_THAT(result.err, HasSubstr(complaint));
  };
  expect("headroom run", "PROGRAM");
  expect("headroom run -- /no/such/program", "No such file");
  expect("headroom run --record /no/such/t.csv -- true", "cannot write");
  expect("headroom run --html /no/such/p.html -- true", "cannot write");
  expect("headroom run --html t --record t -- true", "would overwrite");
  expect("headroom run --record a,b.csv -- true", "comma");
  expect("HEADROOM_OPTIONS=limt=1 headroom run -- true", "limt");
}

// Stands in for a program's allocator: it finds its trace in the options.
std::string PageOfScript(const std::string& script, int exit_code) {
  WriteScratch("job.sh", R"(
      trace=${HEADROOM_OPTIONS#*record=}; trace=${trace%%,*}
      for device in 0 1; do
        printf 'Action,Pointer,Size,Owner\nallocate,0x1000,%d,gpu%d\n' \
            $((4096 << device)) $device >${trace%/*}/7-$device.csv
      done
      )" + script);
  EXPECT_EQ(Shell("cd " + ScratchPath("") +
                  "; mkdir -p tmp; TMPDIR=$PWD/tmp headroom run --html "
                  "page.html -- sh job.sh")
                .exit_code,
            exit_code);
  EXPECT_TRUE(std::filesystem::is_empty(ScratchPath("tmp")));
  return ReadFile(ScratchPath("page.html"));
}

TEST(RunTest, ThePageIsWrittenHoweverTheProgramEnds) {
  for (const auto& [script, exit_code] :
       {std::pair("exit 3", 3), std::pair("kill -KILL $$", 137),
        std::pair("kill -TERM $PPID; exec sleep 9", 143)}) {
    EXPECT_THAT(PageOfScript(script, exit_code),
                HasSubstr(R"("peak_owners":[{"name":"gpu1")"))
        << script;
  }
  EXPECT_THAT(
      PageOfScript("echo 'allocate failure,0x0,64,late' >>${trace%/*}/7-0.csv",
                   0),
      HasSubstr(R"("requester":"late")"));
  EXPECT_THAT(PageOfScript("rm ${trace%/*}/*.csv", 0),
              HasSubstr("allocated nothing"));
}

#ifdef HEADROOM_HAS_CUDA
TEST(RunTest, ThePageOfAnUnchangedProgramHasItsTrueCause) {
  Shell("HEADROOM_OPTIONS=backend=host headroom run --limit 100MiB --html " +
        ScratchPath("saxpy.html") + " -- saxpy_shared");
  EXPECT_THAT(ReadFile(ScratchPath("saxpy.html")),
              testing::AllOf(HasSubstr(R"("cause":"capped")"),
                             HasSubstr(R"("failures":[{)")));
}

TEST(RunTest, TheTraceOfAKilledProgramCanBeReplayed) {
  const std::string trace = ScratchPath("killed.csv");
  EXPECT_THAT(Shell("HEADROOM_OPTIONS=backend=dry,record=" + trace +
                    " c_program calls kill; headroom replay --json " + trace)
                  .out,
              HasSubstr("\"events\":20000"));
}

TEST(RunTest, ASharedRuntimeIsReplacedRecordedAndDumped) {
  const ShellResult result =
      Shell("cd " + ScratchPath("") +
            " && FAKE_CUDA=two-devices headroom run --limit 64MiB --record "
            "--dump-on-oom oom.json -- \"$(command -v "
            "preloaded_runtime_test)\" --gtest_brief=1");
  EXPECT_EQ(result.exit_code, 0) << result.out << result.err;
  EXPECT_THAT(result.err, Not(HasSubstr("intercepted nothing")));
  EXPECT_THAT(ReadFile(ScratchPath("oom.json")), HasSubstr("headroom-dump"));
  EXPECT_EQ(
      Shell("cd " + ScratchPath("") +
            " && headroom replay $(ls -S headroom-trace-*-0.csv | head -1)")
          .exit_code,
      0);
}

TEST(RunTest, AStaticRuntimeIsReportedAsOutOfReach) {
  EXPECT_THAT(Shell("headroom run -- saxpy").err,
              HasSubstr("intercepted nothing"));
}

// With the toolkit's own runtime, static and shared. Without a GPU the program
// gets no further than its allocations, which the host backend serves.
TEST(RunTest, TheRealRuntimeIsRedirected) {
  for (const char* command :
       {"saxpy_on_headroom", "headroom run -- saxpy_shared"}) {
    EXPECT_THAT(
        Shell(std::string("HEADROOM_OPTIONS=backend=host,limit=100MiB ") +
              command)
            .err,
        testing::ContainsRegex("Out of memory \\(capped\\).*Largest owners: "
                               "[^\n]*main"))
        << command;
  }
}
#endif

}  // namespace
}  // namespace headroom
