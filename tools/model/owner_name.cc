#include "tools/model/owner_name.h"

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

}  // namespace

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
