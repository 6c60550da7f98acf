// The C interface, apart from its error reporting.

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "allocator/base/per_thread.h"
#include "allocator/core/chunk.h"
#include "allocator/interop/c_errors.h"
#include "allocator/interop/default_allocators.h"
#include "allocator/pool/warm_path.h"
#include "allocator/pool/watches.h"
#include "headroom/allocator.h"
#include "headroom/headroom.h"
#include "headroom/out_of_memory.h"
#include "headroom/status_macros.h"
#include "headroom/stream.h"

namespace headroom {
namespace {

Stream ToStream(void* stream) {
  return Stream::FromValue(reinterpret_cast<uintptr_t>(stream));
}

absl::Status Required(const void* argument, const char* name) {
  if (argument != nullptr) return absl::OkStatus();
  return absl::InvalidArgumentError(std::string(name) + " is null");
}

template <typename Call>
headroom_status OnDevice(int device, Call call) {
  return RunForC([&]() -> absl::Status {
    HEADROOM_ASSIGN_OR_RETURN(Allocator * allocator,
                              Allocator::Default(device));
    return call(*allocator);
  });
}

template <typename Call>
headroom_status OnBlock(void* pointer, Call call) {
  if (pointer == nullptr) return HEADROOM_OK;
  return RunForC([&]() -> absl::Status {
    if (Allocator* owner = DefaultAllocatorOf(pointer)) return call(*owner);
    return absl::InvalidArgumentError(absl::StrFormat(
        "%p is a foreign pointer: it is outside every default pool", pointer));
  });
}

// Out of line, to keep the warm paths free of a stack frame's worth of cleanup.
[[gnu::noinline]] headroom_status AllocateInFull(void** block, size_t size,
                                                 size_t alignment, int device,
                                                 void* stream) {
  if (block != nullptr) *block = nullptr;
  return OnDevice(device, [&](Allocator& allocator) -> absl::Status {
    HEADROOM_RETURN_IF_ERROR(Required(block, "ptr"));
    HEADROOM_ASSIGN_OR_RETURN(
        *block,
        allocator.AllocateRaw(size, ToStream(stream),
                              alignment != 0 ? alignment : kDefaultAlignment));
    return absl::OkStatus();
  });
}

[[gnu::noinline]] void* AllocateOrNull(size_t size, int device, void* stream) {
  void* block = nullptr;
  if (size != 0) AllocateInFull(&block, size, 0, device, stream);
  return block;
}

[[gnu::noinline]] headroom_status FreeInFull(void* block, int device,
                                             void* stream) {
  if (block == nullptr) return HEADROOM_OK;
  return OnDevice(device, [&](Allocator& named) {
    // The current device may have changed since the block was allocated.
    Allocator* owner =
        device == kCurrentDevice ? DefaultAllocatorOf(block) : nullptr;
    return (owner != nullptr ? *owner : named).Free(block, ToStream(stream));
  });
}

[[gnu::always_inline]] inline void* AllocateWarm(size_t size, int device,
                                                 void* stream) {
  WarmPath* pool = ReadyDefaultPool(device);
  return pool != nullptr ? pool->TryAllocate(size, ToStream(stream)) : nullptr;
}

[[gnu::always_inline]] inline headroom_status Free(void* block, int device,
                                                   void* stream) {
  WarmPath* pool = ReadyDefaultPool(device);
  if (pool != nullptr && pool->TryFree(block, ToStream(stream))) [[likely]] {
    return HEADROOM_OK;
  }
  return FreeInFull(block, device, stream);
}

std::vector<OwnerId>& OuterTags() {
  struct Tags : std::vector<OwnerId> {};
  return PerThread<Tags>();
}

}  // namespace
}  // namespace headroom

using headroom::Allocator;
using headroom::OnBlock;
using headroom::OnDevice;
using headroom::Required;
using headroom::ToStream;

void* headroom_malloc(size_t size, int device, void* stream) {
  if (void* block = headroom::AllocateWarm(size, device, stream)) [[likely]] {
    return block;
  }
  return headroom::AllocateOrNull(size, device, stream);
}

void headroom_free(void* ptr, size_t /*size*/, int device, void* stream) {
  headroom::Free(ptr, device, stream);
}

headroom_status headroom_try_malloc(void** ptr, size_t size, size_t alignment,
                                    int device, void* stream) {
  if (ptr != nullptr &&
      (alignment == 0 || alignment == headroom::kDefaultAlignment)) {
    *ptr = headroom::AllocateWarm(size, device, stream);
    if (*ptr != nullptr) return HEADROOM_OK;
  }
  return headroom::AllocateInFull(ptr, size, alignment, device, stream);
}

headroom_status headroom_try_free(void* ptr, int device, void* stream) {
  return headroom::Free(ptr, device, stream);
}

headroom_status headroom_free_on_own_stream(void* ptr) {
  const auto stream = headroom::TryFreeOnOwnStream(ptr);
  if (!stream) return HEADROOM_OK;
  return OnBlock(ptr, [&](Allocator& a) { return a.Free(ptr, *stream); });
}

headroom_status headroom_free_finished(void* ptr) {
  return OnBlock(ptr, [&](Allocator& a) { return a.FreeFinished(ptr); });
}

headroom_status headroom_record_stream(void* ptr, void* stream) {
  return OnBlock(
      ptr, [&](Allocator& a) { return a.RecordStream(ptr, ToStream(stream)); });
}

headroom_status headroom_attach_stream(int device, void* stream) {
  return OnDevice(
      device, [&](Allocator& a) { return a.AttachStream(ToStream(stream)); });
}

headroom_status headroom_detach_stream(int device, void* stream) {
  return OnDevice(
      device, [&](Allocator& a) { return a.DetachStream(ToStream(stream)); });
}

headroom_status headroom_enable_peer_access(int device, int peer_device) {
  return OnDevice(
      device, [&](Allocator& a) { return a.EnablePeerAccess(peer_device); });
}

headroom_status headroom_trim(int device, uint64_t* released_bytes) {
  return OnDevice(device, [&](Allocator& allocator) -> absl::Status {
    HEADROOM_ASSIGN_OR_RETURN(const auto trimmed, allocator.Trim());
    if (released_bytes != nullptr) *released_bytes = trimmed.released_bytes;
    return absl::OkStatus();
  });
}

headroom_status headroom_set_limit(int device, uint64_t bytes) {
  return OnDevice(device, [&](Allocator& a) { return a.SetLimit(bytes); });
}

headroom_status headroom_get_statistics(int device,
                                        headroom_statistics* statistics) {
  return OnDevice(device, [&](Allocator& allocator) -> absl::Status {
    HEADROOM_RETURN_IF_ERROR(Required(statistics, "statistics"));
    if (statistics->struct_size <= sizeof(size_t)) {
      return absl::InvalidArgumentError("statistics->struct_size is not set");
    }
    const headroom::Statistics s = allocator.GetStatistics();
    headroom::FillSizePrefixed<headroom_statistics>(
        {.limit_bytes = s.limit_bytes,
         .reserved_bytes = s.reserved_bytes,
         .in_use_bytes = s.in_use_bytes,
         .cached_bytes = s.cached_bytes,
         .pending_bytes = s.pending_bytes,
         .graph_bytes = s.graph_bytes,
         .live_blocks = s.live_blocks,
         .peak_in_use_bytes = s.peak_in_use_bytes,
         .peak_reserved_bytes = s.peak_reserved_bytes,
         .allocations = s.allocations,
         .failures = s.failures,
         .driver_calls = s.driver_calls},
        *statistics);
    return absl::OkStatus();
  });
}

int headroom_dump(int device, const char* path) {
  return OnDevice(device, [&](Allocator& allocator) -> absl::Status {
    HEADROOM_RETURN_IF_ERROR(Required(path, "path"));
    return allocator.TakeSnapshot().WriteTo(path);
  });
}

void headroom_push_tag(const char* name) {
  headroom::RunForC([&] {
    headroom::OuterTags().push_back(headroom::current_tag);
    headroom::current_tag = headroom::InternTag(name != nullptr ? name : "");
    return absl::OkStatus();
  });
}

void headroom_pop_tag() {
  std::vector<headroom::OwnerId>& outer = headroom::OuterTags();
  if (outer.empty()) return;
  headroom::current_tag = outer.back();
  outer.pop_back();
}

int headroom_set_requests_optional(int optional) {
  return std::exchange(headroom::RequestsAreOptional(), optional != 0) ? 1 : 0;
}

headroom_status headroom_available_bytes(int device, uint64_t* bytes) {
  return OnDevice(device, [&](Allocator& allocator) -> absl::Status {
    HEADROOM_RETURN_IF_ERROR(Required(bytes, "bytes"));
    HEADROOM_ASSIGN_OR_RETURN(*bytes, allocator.AvailableBytes());
    return absl::OkStatus();
  });
}

headroom_status headroom_visit_tags(int device,
                                    void (*visit)(const headroom_tag_usage*,
                                                  void*),
                                    void* context) {
  return OnDevice(device, [&](Allocator& allocator) {
    if (visit == nullptr) return absl::InvalidArgumentError("visit is null");
    for (const headroom::OwnerStatistics& owner : allocator.UsageByOwner()) {
      const headroom_tag_usage usage = {sizeof usage, owner.name.c_str(),
                                        owner.bytes, owner.blocks,
                                        owner.peak_bytes};
      visit(&usage, context);
    }
    return absl::OkStatus();
  });
}

headroom_status headroom_reset_peaks(int device) {
  return OnDevice(device, [](Allocator& allocator) {
    allocator.ResetPeaks();
    return absl::OkStatus();
  });
}

headroom_status headroom_add_release_callback(
    int device, void (*release)(const headroom_failure*, void*), void* context,
    uint64_t* id) {
  return OnDevice(device, [&](Allocator& allocator) {
    if (release == nullptr) {
      return absl::InvalidArgumentError("release is null");
    }
    const uint64_t added =
        allocator.AddReleaseCallback([=](const headroom::OutOfMemory& failure) {
          const headroom_failure figures = headroom::ToC(failure);
          release(&figures, context);
        });
    if (id != nullptr) *id = added;
    return absl::OkStatus();
  });
}

headroom_status headroom_remove_release_callback(int device, uint64_t id) {
  return OnDevice(device, [&](Allocator& allocator) {
    allocator.RemoveReleaseCallback(id);
    return absl::OkStatus();
  });
}
