#include "tools/model/recording_builder.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "allocator/base/range.h"
#include "tools/model/owner_name.h"
#include "tools/model/recording.h"

namespace headroom {
namespace {

using Block = Recording::Block;

// A path keeps its end, and other text its start.
constexpr size_t kLongestText = 200;

}  // namespace

RecordingBuilder::RecordingBuilder(Recording::Format format,
                                   absl::string_view no_owner)
    : recording_{.format = format, .owners = {{std::string(no_owner)}}},
      owners_by_name_{{"", Recording::kNoOwner}} {
  Category("");
}

uint32_t RecordingBuilder::Stream(uint64_t handle) {
  const auto [entry, is_new] = streams_.try_emplace(handle, streams_.size());
  if (is_new) recording_.streams.push_back(handle);
  return entry->second;
}

uint32_t RecordingBuilder::Category(absl::string_view name) {
  const auto [entry, is_new] =
      categories_.try_emplace(name.substr(0, kLongestText), categories_.size());
  if (is_new) recording_.categories.push_back(entry->first);
  return entry->second;
}

uint32_t RecordingBuilder::Frame(absl::string_view file,
                                 absl::string_view function, uint64_t line) {
  Recording::Frame frame = {
      std::string(file.substr(ExcessOver(file.size(), kLongestText))),
      std::string(function.substr(0, kLongestText)), line};
  const auto [entry, is_new] =
      frames_.try_emplace({frame.file, frame.function, line}, frames_.size());
  if (is_new) {
    interests_.push_back(InterestOf(frame));
    recording_.frames.push_back(std::move(frame));
  }
  return entry->second;
}

uint32_t RecordingBuilder::OwnerWithStack(const std::vector<uint32_t>& stack) {
  if (stack.empty()) return Recording::kNoOwner;
  std::vector<Recording::Owner>& owners = recording_.owners;
  const auto [entry, is_new] =
      owners_by_stack_.try_emplace(stack, owners.size());
  if (is_new) {
    const uint32_t best = *std::ranges::max_element(
        stack, {}, [&](uint32_t frame) { return interests_[frame]; });
    owners.push_back({interests_[best] == FrameInterest::kNone
                          ? owners[Recording::kNoOwner].name
                          : OwnerNameFor(recording_.frames[best]),
                      stack});
  }
  return entry->second;
}

uint32_t RecordingBuilder::OwnerNamed(absl::string_view name) {
  const auto [entry, is_new] =
      owners_by_name_.try_emplace(name, recording_.owners.size());
  if (is_new) {
    Recording::Owner owner = {WithoutLibraryCalls(name)};
    // With `stacks=true`, Headroom names an owner "callee < caller".
    for (const absl::string_view function : absl::StrSplit(name, " < ")) {
      if (function != name) owner.stack.push_back(Frame("", function, 0));
    }
    recording_.owners.push_back(std::move(owner));
  }
  return entry->second;
}

bool RecordingBuilder::IsLive(Address address) const {
  const auto latest = block_at_.find(address);
  return latest != block_at_.end() &&
         recording_.blocks[latest->second].died == Recording::kNever;
}

void RecordingBuilder::Allocate(Stamp stamp, Block block) {
  if (block.requested == 0) return;
  if (IsLive(block.address)) {
    throw std::invalid_argument(absl::StrFormat(
        "pointer %#x is allocated again without a free", block.address));
  }
  MarkFailureHandled();
  const uint32_t index = block_at_[block.address] = recording_.blocks.size();
  AddEvent(Kind::kAllocate, stamp, index);
  block.stream = recording_.events.back().stream;
  block.born = recording_.end();
  recording_.blocks.push_back(block);
}

void RecordingBuilder::Free(Stamp stamp, Block block) {
  if (!IsLive(block.address)) {
    if (block.requested == 0) return;
    ++recording_.unmatched_frees;
    block.stream = Stream(stamp.stream);
    if (!block_at_.try_emplace(block.address, recording_.blocks.size())
             .second) {
      return;
    }
    AddEarlierBlock(block);
  }
  const uint32_t index = block_at_[block.address];
  AddEvent(Kind::kFree, stamp, index);
  recording_.blocks[index].died = recording_.end();
}

void RecordingBuilder::Fail(Stamp stamp, Recording::Failure failure) {
  MarkFailureHandled();
  failure.moment = recording_.end();
  AddEvent(Kind::kFail, stamp, recording_.failures.size());
  recording_.failures.push_back(failure);
}

void RecordingBuilder::Reserve(Stamp stamp, Recording::Segment segment) {
  AddEvent(Kind::kReserve, stamp, recording_.segment_changes.size());
  segment.stream = recording_.events.back().stream;
  recording_.segment_changes.push_back(segment);
}

void RecordingBuilder::Release(Stamp stamp, Recording::Segment segment) {
  Reserve(stamp, segment);
  recording_.events.back().kind = Kind::kRelease;
}

void RecordingBuilder::AddSurvivor(Block block) {
  if (!IsLive(block.address)) return AddEarlierBlock(block);
  Block& known = recording_.blocks[block_at_[block.address]];
  known.size = std::max(block.size, known.requested);
  known.pending = block.pending;
  if (known.owner == Recording::kNoOwner) known.owner = block.owner;
  if (known.category == 0) known.category = block.category;
}

void RecordingBuilder::Annotate(absl::string_view name, int64_t begin_us,
                                int64_t end_us) {
  const auto moment_at = [&](int64_t time_us) -> Moment {
    const std::vector<Recording::Event>& events = recording_.events;
    return std::ranges::lower_bound(events, time_us, {},
                                    &Recording::Event::time_us) -
           events.begin();
  };
  const Moment begin = moment_at(begin_us);
  recording_.annotations.push_back({std::string(name.substr(0, kLongestText)),
                                    begin, std::max(begin, moment_at(end_us))});
}

Recording RecordingBuilder::Finish() && {
  PutEarlierBlocksFirst();
  // Of two that begin together, the outer comes first.
  std::ranges::sort(recording_.annotations, [](const auto& a, const auto& b) {
    return std::tie(a.begin, b.end, a.name) < std::tie(b.begin, a.end, b.name);
  });
  return std::move(recording_);
}

void RecordingBuilder::AddEvent(Kind kind, Stamp stamp, uint32_t subject) {
  if (recording_.events.size() == kMaxEvents) {
    throw std::invalid_argument(kTooManyEvents);
  }
  recording_.events.push_back({kind, subject, Stream(stamp.stream),
                               static_cast<uint32_t>(stamp.position),
                               stamp.time_us});
}

void RecordingBuilder::AddEarlierBlock(Block block) {
  // With no events at all, nothing sets such a block apart.
  if (block.owner == Recording::kNoOwner && recording_.records > 1) {
    block.owner = OwnerNamed(kPredatesRecording);
  }
  recording_.blocks.push_back(block);
}

void RecordingBuilder::MarkFailureHandled() {
  if (!recording_.failures.empty()) recording_.failures.back().handled = true;
}

// They go in address order, which is the best guess at the order of birth.
void RecordingBuilder::PutEarlierBlocksFirst() {
  std::vector<Block>& blocks = recording_.blocks;
  if (std::ranges::none_of(blocks, &Block::predates_recording)) return;
  std::ranges::sort(blocks, {}, [](const Block& block) {
    return std::tie(block.born, block.address, block.died);
  });
  for (uint32_t index = 0; index < blocks.size(); ++index) {
    for (const Moment after : {blocks[index].born, blocks[index].died}) {
      if (after != 0 && after != Recording::kNever) {
        recording_.events[after - 1].subject = index;
      }
    }
  }
}

}  // namespace headroom
