// Runs the cases, each on an allocator of its own, and reports on them.

#include "tools/demo/demo.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "headroom/export.h"
#include "headroom/options.h"
#include "headroom/status_macros.h"
#include "kernels/device.h"
#include "tools/demo/cases.h"
#include "tools/demo/stage.h"

namespace headroom::demo {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array kCases = {&kBigBatch, &kFindBatch, &kHugeBiasGrad,
                               &kHugeImage, &kRaggedBatch};

constexpr char kNothingToShow[] =
    "the result is right, but this limit left nothing to recover from";

struct Report {
  bool ok() const {
    return status.ok() && findings.checks_passed && findings.recovered;
  }

  const char* name = "";
  BackendKind backend = BackendKind::kHost;
  uint64_t limit_bytes = 0;
  absl::Status status;  // OK, or RESOURCE_EXHAUSTED.
  Findings findings;
  uint64_t ooms_survived = 0;
  double seconds = 0;
};

absl::StatusOr<std::vector<const Case*>> CasesNamed(const std::string& name) {
  if (name.empty()) return std::vector(kCases.begin(), kCases.end());
  std::string names;
  for (const Case* known : kCases) {
    if (name == known->name) return std::vector{known};
    absl::StrAppend(&names, names.empty() ? "" : ", ", known->name);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("no case is named \"", name, "\"; choose from ", names));
}

absl::Status CanRunKernels(const Options& options) {
  HEADROOM_ASSIGN_OR_RETURN(const auto allocator, Allocator::Create(options));
  return kernels::Device::Open(*allocator).status();
}

// HEADROOM_OPTIONS, with a backend that works here.
absl::StatusOr<Options> ChooseOptions(const DemoFlags& flags, std::FILE* out) {
  HEADROOM_ASSIGN_OR_RETURN(Options options, Options::FromEnvironment());
  if (flags.limit) options.limit = flags.limit;
  if (!flags.backend.empty()) {
    options.backend =
        flags.backend == "host" ? BackendKind::kHost : BackendKind::kCuda;
  } else if (options.backend == BackendKind::kCuda) {
    const absl::Status gpu = CanRunKernels({.device = options.device});
    if (!gpu.ok()) {
      // The sentences after the first are advice to do just this.
      absl::FPrintF(out, "Falling back from cuda to the host backend: %s.\n",
                    gpu.message().substr(0, gpu.message().find(". ")));
      options.backend = BackendKind::kHost;
    }
  }
  return options;
}

absl::Status Perform(const Case& which, Allocator& allocator, bool full,
                     std::FILE* out, Findings& findings) {
  HEADROOM_ASSIGN_OR_RETURN(const auto device,
                            kernels::Device::Open(allocator));
  Stage stage(*device, full, out);
  stage.Say("original", "%s", which.original);
  const absl::Status status = which.run(stage);
  findings = stage.findings();
  return status;
}

void PrintEnding(const Report& report, std::FILE* out) {
  if (!report.status.ok()) {
    absl::FPrintF(out, "  DID NOT FIT: %s\n", report.status.message());
    return;
  }
  if (report.findings.checks_passed && !report.findings.recovered) {
    absl::FPrintF(out, "  NOT SHOWN: %s\n", kNothingToShow);
    return;
  }
  absl::FPrintF(out, "  %-8s survived %d out-of-memory, peak %s, in %.1f s\n",
                report.ok() ? "OK" : "WRONG", report.ooms_survived,
                FormatBytes(report.findings.peak_reserved_bytes),
                report.seconds);
}

absl::StatusOr<Report> RunCase(const Case& which, Options options,
                               const DemoFlags& flags) {
  const auto start = std::chrono::steady_clock::now();
  options.limit =
      options.limit.value_or(flags.full ? which.full_limit : which.small_limit);
  HEADROOM_ASSIGN_OR_RETURN(const auto allocator, Allocator::Create(options));
  Report report = {which.name, options.backend,
                   allocator->GetStatistics().limit_bytes};
  std::FILE* out = flags.json ? nullptr : stdout;
  if (out != nullptr) {
    absl::FPrintF(out, "\n%s (%s size, %s backend, limit %s)\n", which.name,
                  flags.full ? "full" : "small", BackendName(options.backend),
                  FormatBytes(report.limit_bytes));
  }
  report.status = Perform(which, *allocator, flags.full, out, report.findings);
  if (!absl::IsResourceExhausted(report.status)) {
    HEADROOM_RETURN_IF_ERROR(report.status);
    report.ooms_survived =
        allocator->GetStatistics().failures - report.findings.staged_failures;
  }
  report.limit_bytes = allocator->GetStatistics().limit_bytes;
  report.seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
          .count();
  if (out != nullptr) PrintEnding(report, out);
  return report;
}

Json ToJson(const Report& report) {
  const Findings& findings = report.findings;
  const bool finished = report.status.ok();
  return {{"case", report.name},
          {"ok", report.ok()},
          {"backend", BackendName(report.backend)},
          {"limit_bytes", report.limit_bytes},
          {"peak_reserved_bytes", findings.peak_reserved_bytes},
          {"ooms_survived", report.ooms_survived},
          {"pieces", findings.pieces},
          {"max_relative_error",
           finished ? Json(findings.max_relative_error) : Json()},
          {"seconds", report.seconds},
          {"error", !finished ? Json(std::string(report.status.message()))
                    : findings.recovered ? Json()
                                         : Json(kNothingToShow)},
          {"story", findings.story}};
}

absl::StatusOr<bool> Run(const DemoFlags& flags) {
  HEADROOM_ASSIGN_OR_RETURN(const auto cases, CasesNamed(flags.name));
  HEADROOM_ASSIGN_OR_RETURN(const Options options,
                            ChooseOptions(flags, flags.json ? stderr : stdout));
  bool all_ok = true;
  Json reports = Json::array();
  for (const Case* which : cases) {
    HEADROOM_ASSIGN_OR_RETURN(const Report report,
                              RunCase(*which, options, flags));
    all_ok &= report.ok();
    reports.push_back(ToJson(report));
  }
  if (flags.json) {
    const Json json = flags.name.empty()
                          ? Json{{"ok", all_ok}, {"cases", reports}}
                          : reports.front();
    absl::PrintF("%s\n", json.dump());
  }
  return all_ok;
}

}  // namespace

extern "C" HEADROOM_API const RunDemo headroom_run_demo = Run;

}  // namespace headroom::demo
