#include "tools/explain/events/phases.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tools/model/recording.h"

namespace headroom {
namespace {

using Block = Recording::Block;

// `text` is a frame as "file function", an annotation or a tag.
Phase PhaseNamedIn(const std::string& text) {
  static const RE2 backward(
      R"((?i)(\b|_)(backward|backprop)\w*(\(|:|$)|autograd::engine::|)"
      R"(recompute_fn$)");
  static const RE2 optimizer(
      R"((?i)torch[/\\]optim[/\\]\S* (wrapper|step|_use_grad)$|)"
      R"(optimizer(\.|::|_)?step|^optimizer$)");
  static const RE2 forward(
      R"((?i)(\b|_)forward\w*(\(|:|$)|_call_impl$|nn\.Module: )");
  static const RE2 setup(
      R"( (__init__|_apply|from_pretrained|load_state_dict)$)");
  static const RE2 whole_step(R"((?i)forward_?(and_?)?backward\w*(\(|$))");
  if (RE2::PartialMatch(text, whole_step)) return Phase::kUnknown;
  if (RE2::PartialMatch(text, backward)) return Phase::kBackward;
  if (RE2::PartialMatch(text, optimizer)) return Phase::kOptimizer;
  if (RE2::PartialMatch(text, forward)) return Phase::kForward;
  return RE2::PartialMatch(text, setup) ? Phase::kSetup : Phase::kUnknown;
}

// `text` is a category that the file gives, or an owner's name.
Category CategoryNamedIn(const std::string& text) {
  static const RE2 names(
      R"((?i)(?:^|:\d+ )(?:(weights|parameters?)|(gradients?)|)"
      R"((optimizer(?:[ _]state)?)|(activations?)|(temporar(?:y|ies)))(?:$|: ))");
  std::array<re2::StringPiece, 6> groups;
  if (!names.Match(text, 0, text.size(), RE2::UNANCHORED, groups.data(),
                   groups.size())) {
    return Category::kOther;
  }
  size_t group = 1;  // They are in the order of Category.
  while (groups[group].empty()) ++group;
  return static_cast<Category>(group);
}

std::vector<Phase> PhaseOfEachOwner(const Recording& recording) {
  std::vector<Phase> of_frame;
  of_frame.reserve(recording.frames.size());
  for (const Recording::Frame& frame : recording.frames) {
    of_frame.push_back(
        PhaseNamedIn(absl::StrCat(frame.file, " ", frame.function)));
  }
  std::vector<Phase> phases;
  for (const Recording::Owner& owner : recording.owners) {
    Phase& phase = phases.emplace_back(
        owner.stack.empty() ? PhaseNamedIn(owner.name) : Phase::kUnknown);
    for (const uint32_t frame : owner.stack) {
      phase = std::max(phase, of_frame[frame]);
    }
  }
  return phases;
}

std::vector<Phase> PhaseOfEachBlock(const Recording& recording,
                                    const std::vector<Phase>& of_owner) {
  auto next = recording.annotations.begin();
  PhaseSpan annotated;
  Phase latest = Phase::kUnknown;
  std::vector<Phase> phases;
  phases.reserve(recording.blocks.size());
  for (const Block& block : recording.blocks) {
    for (; next != recording.annotations.end() && next->begin < block.born;
         ++next) {
      const Phase named = PhaseNamedIn(next->name);
      if (named != Phase::kUnknown)
        annotated = {.phase = named, .end = next->end};
    }
    Phase phase = of_owner[block.owner];
    if (block.born <= annotated.end) phase = std::max(phase, annotated.phase);
    // PyTorch's backward pass runs on a thread that has no Python frames.
    if (recording.torch && block.owner == Recording::kNoOwner &&
        (latest == Phase::kForward || latest == Phase::kBackward)) {
      phase = std::max(phase, Phase::kBackward);
    }
    if (phase != Phase::kUnknown && block.born > 0) latest = phase;
    phases.push_back(phase);
  }
  return phases;
}

std::vector<PhaseSpan> Spans(const Recording& recording,
                             const std::vector<Phase>& of_block) {
  // After its last request, a program only tears down what it had made.
  const Moment last =
      recording.blocks.empty() ? 0 : recording.blocks.back().born;
  // More than this in a row are a phase of their own, if a nameless one.
  constexpr size_t kStrayAllocations = 8;
  size_t last_known = 0;
  std::vector<PhaseSpan> spans;
  for (size_t i = 0; i < of_block.size(); ++i) {
    const Moment born = recording.blocks[i].born;
    if (born == 0 || of_block[i] == Phase::kUnknown) continue;
    const bool interrupted =
        i - std::exchange(last_known, i) > kStrayAllocations;
    if (spans.empty() || spans.back().phase != of_block[i] || interrupted) {
      if (!spans.empty()) spans.back().end = born - 1;
      spans.push_back({.phase = of_block[i], .begin = born, .end = last});
    }
    spans.back().last_allocation = born;
  }
  return spans;
}

auto SpanAfter(const Block& block, const std::vector<PhaseSpan>& spans) {
  return std::ranges::upper_bound(spans, block.born, {}, &PhaseSpan::begin);
}

// A loss, or a whole model whose frames say nothing, is known by the backward
// pass that follows it and uses it up.
void FindUnnamedForward(const Recording& recording, Phases& phases) {
  for (size_t i = 0; i < recording.blocks.size(); ++i) {
    const Block& block = recording.blocks[i];
    if (phases.of_block[i] != Phase::kUnknown || block.born == 0) continue;
    const auto next = SpanAfter(block, phases.spans);
    if (next == phases.spans.end() || next->phase != Phase::kBackward) continue;
    const PhaseSpan last =
        next == phases.spans.begin() ? PhaseSpan() : *std::prev(next);
    // A PyTorch recording stops before its program frees the weights.
    const bool used_up = !block.LiveAt(
        recording.torch && next + 1 == phases.spans.end() ? recording.end()
                                                          : next->end);
    if (block.born > last.last_allocation &&
        (last.phase == Phase::kForward || used_up)) {
      phases.of_block[i] = Phase::kForward;
    }
  }
}

// What a phase leaves behind is its product; the rest is its scratch space.
Category CategoryByLife(const Block& block, Phase phase,
                        const std::vector<PhaseSpan>& spans) {
  if (phase == Phase::kUnknown) {
    return block.predates_recording() ? Category::kBeforeRecording
                                      : Category::kOther;
  }
  if (!block.predates_recording()) {
    const auto next = SpanAfter(block, spans);
    const PhaseSpan& span = *std::prev(next);
    // A backward pass uses up the activations. What is left, the program keeps.
    if (phase == Phase::kForward && spans.end() - next > 1 &&
        next->phase == Phase::kBackward && block.LiveAt(next->end)) {
      return Category::kOther;
    }
    // Gradients are often dropped before the next phase first allocates.
    if (!block.LiveAt(phase == Phase::kBackward ? span.last_allocation
                                                : span.end)) {
      return Category::kTemporaries;
    }
  }
  constexpr std::array kProducts = {
      Category::kOther, Category::kParameters, Category::kActivations,
      Category::kOptimizerState, Category::kGradients};
  return kProducts[static_cast<size_t>(phase)];
}

std::vector<Category> Categories(const Recording& recording,
                                 const Phases& phases) {
  std::vector<Category> stated;
  stated.reserve(recording.categories.size());
  for (const std::string& name : recording.categories) {
    stated.push_back(CategoryNamedIn(name));
  }
  std::vector<Category> named;
  named.reserve(recording.owners.size());
  for (const Recording::Owner& owner : recording.owners) {
    named.push_back(CategoryNamedIn(owner.name));
  }
  std::vector<Category> categories;
  categories.reserve(recording.blocks.size());
  for (size_t i = 0; i < recording.blocks.size(); ++i) {
    const Block& block = recording.blocks[i];
    Category category = stated[block.category];
    if (category == Category::kOther) category = named[block.owner];
    if (category == Category::kOther) {
      category = CategoryByLife(block, phases.of_block[i], phases.spans);
    }
    categories.push_back(category);
  }
  return categories;
}

}  // namespace

Phases FindPhases(const Recording& recording) {
  Phases phases = {.of_owner = PhaseOfEachOwner(recording)};
  phases.of_block = PhaseOfEachBlock(recording, phases.of_owner);
  phases.spans = Spans(recording, phases.of_block);
  FindUnnamedForward(recording, phases);
  phases.spans = Spans(recording, phases.of_block);
  phases.category_of_block = Categories(recording, phases);
  return phases;
}

}  // namespace headroom
