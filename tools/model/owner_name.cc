#include "tools/model/owner_name.h"

#include <cstddef>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "tools/model/recording.h"

namespace headroom {
namespace {

// How a snapshot's C++ frames, and then a profiler's spans, begin.
constexpr char kBackwardNode[] = "torch::autograd::generated::";
constexpr char kOperator[] = "at::_ops::";
constexpr char kBackwardSpan[] = "autograd::engine::evaluate_function: ";
constexpr char kOperatorSpan[] = "aten::";

FrameInterest InterestOfPython(absl::string_view file) {
  const std::string path =
      absl::StrCat("/", absl::StrReplaceAll(file, {{"\\", "/"}}));
  if (absl::StrContains(path, "/torch/")) return FrameInterest::kPyTorchPython;
  for (const char* installed :
       {"/site-packages/", "/dist-packages/", "/lib/python3", "/<frozen "}) {
    if (absl::StrContains(path, installed))
      return FrameInterest::kLibraryPython;
  }
  return FrameInterest::kUserPython;
}

bool IsLibraryCall(absl::string_view call) {
  for (const char* prefix :
       {"std::", "__gnu_cxx::", "thrust::", "cub::", "cuda::", "rmm::",
        "Kokkos::", "c10::", "at::", "libcu", "libnccl", "libstdc++"}) {
    if (absl::StartsWith(call, prefix)) return true;
  }
  return false;
}

}  // namespace

std::string WithoutLibraryCalls(absl::string_view name) {
  const size_t colon = name.substr(0, name.find(" < ")).rfind(": ");
  const absl::string_view tag =
      name.substr(0, colon == name.npos ? 0 : colon + 2);
  for (absl::string_view calls = name.substr(tag.size());;) {
    if (!IsLibraryCall(calls)) return absl::StrCat(tag, calls);
    const size_t caller = calls.find(" < ");
    if (caller == calls.npos) return std::string(name);
    calls.remove_prefix(caller + 3);
  }
}

FrameInterest InterestOf(const Recording::Frame& frame) {
  if (frame.file.ends_with(".py") || frame.file.starts_with("<")) {
    return InterestOfPython(frame.file);
  }
  const std::string& function = frame.function;
  if (function.starts_with(kBackwardNode) ||
      function.starts_with(kBackwardSpan)) {
    return FrameInterest::kBackwardNode;
  }
  if (function.starts_with("torch::autograd::Engine::")) {
    return FrameInterest::kAutograd;
  }
  return function.starts_with(kOperator) || function.starts_with(kOperatorSpan)
             ? FrameInterest::kOperator
             : FrameInterest::kNone;
}

std::string OwnerNameFor(const Recording::Frame& frame) {
  const FrameInterest interest = InterestOf(frame);
  if (interest == FrameInterest::kAutograd) return "backward pass";
  if (interest >= FrameInterest::kPyTorchPython) {
    return absl::StrCat(frame.file.substr(frame.file.find_last_of("/\\") + 1),
                        ":", frame.line, " ", frame.function);
  }
  absl::string_view function = frame.function;
  if (absl::ConsumePrefix(&function, kBackwardSpan) ||
      absl::StartsWith(function, kOperatorSpan)) {
    return std::string(function);
  }
  for (const char* prefix : {kBackwardNode, "details::", kOperator}) {
    absl::ConsumePrefix(&function, prefix);
  }
  return std::string(function.substr(0, function.find_first_of(":(")));
}

}  // namespace headroom
