#include "tools/explain/snapshot/torch_owners.h"

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "allocator/base/range.h"

namespace headroom {
namespace {

constexpr uint32_t kUnnamed = std::numeric_limits<uint32_t>::max();
constexpr size_t kLongestText = 200;

absl::string_view FileOf(const Pickle& pickle, Pickle::Id frame) {
  const absl::string_view path = pickle.Text(pickle.Get(frame, "filename"));
  return path.substr(ExcessOver(path.size(), kLongestText));
}

absl::string_view FunctionOf(const Pickle& pickle, Pickle::Id frame) {
  return pickle.Text(pickle.Get(frame, "name")).substr(0, kLongestText);
}

}  // namespace

TorchOwners::TorchOwners(const Pickle& pickle)
    : pickle_(pickle),
      interests_(pickle.size()),
      owners_(pickle.size(), kUnnamed) {
  Intern("(no stack recorded)");
}

uint32_t TorchOwners::OwnerOf(Pickle::Id frames) {
  if (owners_[frames] != kUnnamed) return owners_[frames];
  Pickle::Id best = Pickle::kNone;
  Interest most = Interest::kNone;
  for (const Pickle::Id frame : pickle_.Items(frames)) {
    Interest& interest = interests_[frame];
    if (interest == Interest::kUnrated) interest = Rate(frame);
    if (interest > most) {
      most = interest;
      best = frame;
    }
    if (most == Interest::kOtherPython) break;
  }
  if (owners_[best] == kUnnamed) {
    owners_[best] = best == Pickle::kNone ? 0 : Intern(Name(best));
  }
  return owners_[frames] = owners_[best];
}

TorchOwners::Interest TorchOwners::Rate(Pickle::Id frame) const {
  const absl::string_view file = FileOf(pickle_, frame);
  if (absl::EndsWith(file, ".py") || absl::StartsWith(file, "<")) {
    return absl::StrContains(file, "/torch/") ||
                   absl::StrContains(file, "\\torch\\")
               ? Interest::kPyTorchPython
               : Interest::kOtherPython;
  }
  const absl::string_view function = FunctionOf(pickle_, frame);
  if (absl::StartsWith(function, "torch::autograd::generated::")) {
    return Interest::kBackwardNode;
  }
  if (absl::StartsWith(function, "torch::autograd::Engine::")) {
    return Interest::kAutograd;
  }
  return absl::StartsWith(function, "at::_ops::") ? Interest::kOperator
                                                  : Interest::kNone;
}

std::string TorchOwners::Name(Pickle::Id frame) const {
  absl::string_view function = FunctionOf(pickle_, frame);
  if (interests_[frame] == Interest::kAutograd) return "backward pass";
  if (interests_[frame] < Interest::kPyTorchPython) {
    absl::ConsumePrefix(&function, "torch::autograd::generated::");
    absl::ConsumePrefix(&function, "details::");
    absl::ConsumePrefix(&function, "at::_ops::");
    return std::string(function.substr(0, function.find_first_of(":(")));
  }
  const absl::string_view file = FileOf(pickle_, frame);
  return absl::StrCat(file.substr(file.find_last_of("/\\") + 1), ":",
                      pickle_.Count(pickle_.Get(frame, "line")).value_or(0),
                      " ", function);
}

uint32_t TorchOwners::Intern(std::string name) {
  const auto [entry, added] = by_name_.try_emplace(name, names_.size());
  if (added) names_.push_back(std::move(name));
  return entry->second;
}

}  // namespace headroom
