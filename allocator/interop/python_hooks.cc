// The functions that PyTorch's pluggable allocator and CuPy's C allocator are
// given by address. docs/migrating.md has the lines of Python that go with
// them.
//
// Neither host checks for null, so a failure is an exception. Frees never
// throw.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>

#include "allocator/base/range.h"
#include "allocator/interop/default_allocators.h"
#include "allocator/pool/warm_path.h"
#include "headroom/allocator.h"
#include "headroom/export.h"
#include "headroom/headroom.h"
#include "headroom/out_of_memory.h"
#include "headroom/stream.h"

namespace headroom {
namespace {

// Both hosts enable peer access behind the allocator's back, which does not
// reach mapped pages. So the devices in use are opened to each other where
// possible.
Allocator& OpenToPeers(int device) {
  static constinit std::atomic<uint64_t> opened = 0;
  static constinit std::mutex mutex;
  Allocator& allocator = *ValueOrThrow(Allocator::Default(device));
  const uint64_t bit = uint64_t{1} << allocator.options().device;
  if ((opened & bit) != 0) return allocator;
  const std::scoped_lock lock(mutex);
  ForEachDefaultAllocator([&](Allocator& other) {
    other.EnablePeerAccess(allocator.options().device).IgnoreError();
    allocator.EnablePeerAccess(other.options().device).IgnoreError();
  });
  opened |= bit;
  return allocator;
}

[[gnu::noinline]] void* AllocateOrThrow(size_t size, int device,
                                        Stream stream) {
  return ValueOrThrow(OpenToPeers(device).AllocateRaw(size, stream));
}

void* Allocate(size_t size, int device, Stream stream) {
  WarmPath* pool = ReadyDefaultPool(device);
  void* block = pool != nullptr ? pool->TryAllocate(size, stream) : nullptr;
  return block != nullptr ? block : AllocateOrThrow(size, device, stream);
}

}  // namespace
}  // namespace headroom

extern "C" {

// PyTorch frees on the stream that it allocated on, so headroom_free() serves,
// as headroom_record_stream() does for its record_stream hook.
HEADROOM_API void* headroom_torch_malloc(size_t size, int device,
                                         void* stream) {
  return headroom::Allocate(
      size, device, headroom::Stream::FromValue(headroom::ToAddress(stream)));
}

HEADROOM_API void headroom_torch_empty_cache() {
  headroom::ForEachDefaultAllocator(
      [](headroom::Allocator& allocator) { allocator.Trim().IgnoreError(); });
}

// Headroom sees a capture by itself, and gives it private memory. A capture can
// use only finished memory, so this hands it the cache beforehand.
HEADROOM_API void headroom_torch_begin_graph(
    int device, std::pair<unsigned long long, unsigned long long> /*pool*/,
    std::function<bool(void*)> /*filter*/) {  // NOLINT(performance-*): its ABI.
  headroom_trim(device, nullptr);
}

// `current_stream` is a function that returns CuPy's current stream.
HEADROOM_API void* headroom_cupy_malloc(void* current_stream, size_t size,
                                        int device) {
  const headroom::Stream stream = headroom::Stream::FromValue(
      reinterpret_cast<uintptr_t (*)()>(current_stream)());
  return headroom::Allocate(size, device, stream);
}

HEADROOM_API void headroom_cupy_free(void* /*current_stream*/, void* block,
                                     int /*device*/) {
  const auto stream = headroom::TryFreeOnOwnStream(block);
  auto* owner = stream ? headroom::DefaultAllocatorOf(block) : nullptr;
  if (owner == nullptr) return;
  // The collector may run on any thread, which cannot name another's stream.
  (stream->is_per_thread() ? owner->FreeAfterDevice(block)
                           : owner->Free(block, *stream))
      .IgnoreError();
}

}  // extern "C"
