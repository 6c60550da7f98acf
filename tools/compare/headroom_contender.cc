#include "tools/compare/headroom_contender.h"

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "headroom/allocator.h"
#include "headroom/options.h"
#include "headroom/out_of_memory.h"
#include "headroom/snapshot.h"
#include "headroom/statistics.h"
#include "headroom/stream.h"
#include "headroom/tag.h"
#include "tools/compare/contender.h"
#include "tools/model/script.h"

namespace headroom {

HeadroomContender::HeadroomContender(const Script& script,
                                     std::optional<uint64_t> device_bytes,
                                     bool vmm, std::vector<Tag> tags)
    : script_(script),
      allocator_(ValueOrThrow(Allocator::Create(
          {.backend = BackendKind::kDry, .limit = device_bytes, .vmm = vmm}))),
      tags_(std::move(tags)),
      blocks_(script.slots) {}

bool HeadroomContender::Allocate(const Script::Call& call) {
  std::optional<ScopedTag> tag;
  if (!tags_.empty()) tag.emplace(tags_[call.owner]);
  const absl::StatusOr<void*> block = allocator_->AllocateRaw(
      call.bytes, Stream::FromValue(script_.streams[call.stream]));
  if (block.ok()) {
    blocks_[call.slot] = *block;
  } else if (!absl::IsResourceExhausted(block.status())) {
    ThrowStatus(block.status());
  }
  return block.ok();
}

void HeadroomContender::Free(const Script::Call& call) {
  const absl::Status status = allocator_->Free(
      blocks_[call.slot], Stream::FromValue(script_.streams[call.stream]));
  if (!status.ok()) ThrowStatus(status);
}

Contender::Holdings HeadroomContender::holdings() const {
  const Statistics now = allocator_->GetStatistics();
  return {now.reserved_bytes, now.in_use_bytes};
}

uint64_t HeadroomContender::LargestFreePiece() const {
  return allocator_->TakeSnapshot().LargestFreeChunk();
}

DriverBill HeadroomContender::bill() const {
  const Statistics now = allocator_->GetStatistics();
  // Without mapping, each call takes a region or frees one, and a free waits.
  const uint64_t regions_freed =
      allocator_->options().vmm ? 0
                                : (now.driver_calls - now.physical_handles) / 2;
  return {static_cast<double>(now.driver_microseconds),
          now.synchronizations + regions_freed};
}

Snapshot HeadroomContender::Dump() const {
  Snapshot dump = allocator_->TakeSnapshot();
  dump.failure = allocator_->LastFailure();
  return dump;
}

}  // namespace headroom
