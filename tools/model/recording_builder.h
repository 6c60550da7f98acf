// Turns a file's entries into a Recording: it pairs frees with allocations, and
// keeps one copy of each stream, frame and owner.

#ifndef HEADROOM_TOOLS_MODEL_RECORDING_BUILDER_H_
#define HEADROOM_TOOLS_MODEL_RECORDING_BUILDER_H_

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "allocator/base/range.h"
#include "tools/model/owner_name.h"
#include "tools/model/recording.h"

namespace headroom {

// A reader throws std::invalid_argument at what it cannot use, and so does
// this. ReadRecording() makes a status of it.
class RecordingBuilder {
 public:
  // At about 60 bytes each, as much as a workstation can hold.
  static constexpr uint64_t kMaxEvents = 200'000'000;
  static constexpr char kTooManyEvents[] =
      "it is over the limit of 200,000,000 events";
  static constexpr char kPredatesRecording[] = "(live before recording began)";

  // Where and when an event happened.
  struct Stamp {
    uint64_t position = 0;
    uint64_t stream = 0;  // Its handle.
    int64_t time_us = 0;
  };

  // `no_owner` is the name for blocks without a stack or a tag.
  RecordingBuilder(Recording::Format format, absl::string_view no_owner);

  // For the fields that need no building.
  Recording& recording() { return recording_; }

  // Each returns an index into the recording's list of that kind.
  uint32_t Stream(uint64_t handle);
  uint32_t Category(absl::string_view name);
  uint32_t Frame(absl::string_view file, absl::string_view function,
                 uint64_t line);
  uint32_t OwnerWithStack(const std::vector<uint32_t>& stack);
  uint32_t OwnerNamed(absl::string_view name);

  bool IsLive(Address address) const;
  // These take the block's stream from the stamp. An empty block is no event.
  void Allocate(Stamp stamp, Recording::Block block);
  // If nothing was ever at its address, `block` predates the recording.
  // Otherwise only the address counts.
  void Free(Stamp stamp, Recording::Block block);
  void Fail(Stamp stamp, Recording::Failure failure);
  void Reserve(Stamp stamp, Recording::Segment segment);
  void Release(Stamp stamp, Recording::Segment segment);

  // After the events: a block that is live at the end. It refines what they
  // said of it, or else predates them.
  void AddSurvivor(Recording::Block block);
  // After the events, which must be in order of time.
  void Annotate(absl::string_view name, int64_t begin_us, int64_t end_us);

  Recording Finish() &&;

 private:
  using Kind = Recording::Event::Kind;

  void AddEvent(Kind kind, Stamp stamp, uint32_t subject);
  void AddEarlierBlock(Recording::Block block);
  void MarkFailureHandled();
  void PutEarlierBlocksFirst();

  Recording recording_;
  // The latest block at each address, live or not.
  absl::flat_hash_map<Address, uint32_t> block_at_;
  absl::flat_hash_map<uint64_t, uint32_t> streams_;
  absl::flat_hash_map<std::string, uint32_t> categories_;
  absl::flat_hash_map<std::tuple<std::string, std::string, uint64_t>, uint32_t>
      frames_;
  std::vector<FrameInterest> interests_;  // Of each frame.
  absl::flat_hash_map<std::vector<uint32_t>, uint32_t> owners_by_stack_;
  absl::flat_hash_map<std::string, uint32_t> owners_by_name_;
};

}  // namespace headroom

#endif  // HEADROOM_TOOLS_MODEL_RECORDING_BUILDER_H_
