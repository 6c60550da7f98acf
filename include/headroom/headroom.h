// Headroom's C interface: the stable ABI, on one default allocator per device.
//
// HEADROOM_OPTIONS configures those allocators. Every function is thread-safe.
// Device -1 is the current one. A null stream is the legacy stream, except in
// files compiled with --default-stream per-thread, where it is the per-thread
// one. headroom/allocator.h has the full contract of each call.

#ifndef HEADROOM_HEADROOM_H_
#define HEADROOM_HEADROOM_H_

// NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C.

#include <stddef.h>
#include <stdint.h>

#include "headroom/batch_search_c.h"
#include "headroom/export.h"
#include "headroom/micro_batcher_c.h"

#ifdef __cplusplus
extern "C" {
#endif

// The values are those of absl::StatusCode.
typedef enum headroom_status {
  HEADROOM_OK = 0,
  HEADROOM_INVALID_ARGUMENT = 3,
  HEADROOM_OUT_OF_MEMORY = 8,
  HEADROOM_FAILED_PRECONDITION = 9,  // No driver, or a forked process.
  HEADROOM_ABORTED = 10,             // The CUDA context is lost; never retry.
  HEADROOM_OUT_OF_RANGE = 11,
  HEADROOM_INTERNAL = 13
} headroom_status;

// Set `struct_size` to the size of the struct before passing one in. The
// library fills only that much, so programs keep working as fields are added.

typedef struct headroom_failure {
  size_t struct_size;
  const char* cause;  // "exhausted", "capped" and so on. Never freed.
  int device;
  uint64_t requested_bytes;
  uint64_t limit_bytes;
  uint64_t reserved_bytes;
  uint64_t in_use_bytes;
  uint64_t cached_bytes;
  uint64_t pending_bytes;
  uint64_t graph_bytes;
  uint64_t largest_free_bytes;
  uint64_t shortfall_bytes;
} headroom_failure;

typedef struct headroom_statistics {
  size_t struct_size;
  uint64_t limit_bytes;
  uint64_t reserved_bytes;
  uint64_t in_use_bytes;
  uint64_t cached_bytes;
  uint64_t pending_bytes;
  uint64_t graph_bytes;
  uint64_t live_blocks;
  uint64_t peak_in_use_bytes;
  uint64_t peak_reserved_bytes;
  uint64_t allocations;
  uint64_t failures;
  uint64_t driver_calls;
} headroom_statistics;

// Returns null on failure, and for size 0.
HEADROOM_API void* headroom_malloc(size_t size, int device, void* stream);
// `size` is not needed and may be 0. A bad pointer changes nothing and sets the
// last error.
HEADROOM_API void headroom_free(void* ptr, size_t size, int device,
                                void* stream);

// The same two with a status. Alignment 0 means the default of 256.
HEADROOM_API headroom_status headroom_try_malloc(void** ptr, size_t size,
                                                 size_t alignment, int device,
                                                 void* stream);
HEADROOM_API headroom_status headroom_try_free(void* ptr, int device,
                                               void* stream);
// Frees on the stream that the block was allocated on, which must be alive.
HEADROOM_API headroom_status headroom_free_on_own_stream(void* ptr);
// For host callbacks: makes no CUDA call.
HEADROOM_API headroom_status headroom_free_finished(void* ptr);

// This thread's latest error, or "". Valid until its next one.
HEADROOM_API const char* headroom_last_error(void);
// Returns 1 and fills `failure` if that error was out of memory, and else 0.
HEADROOM_API int headroom_last_failure(headroom_failure* failure);

HEADROOM_API headroom_status headroom_record_stream(void* ptr, void* stream);
HEADROOM_API headroom_status headroom_attach_stream(int device, void* stream);
HEADROOM_API headroom_status headroom_detach_stream(int device, void* stream);
HEADROOM_API headroom_status headroom_enable_peer_access(int device,
                                                         int peer_device);

// `released_bytes` may be null.
HEADROOM_API headroom_status headroom_trim(int device,
                                           uint64_t* released_bytes);
HEADROOM_API headroom_status headroom_set_limit(int device, uint64_t bytes);
HEADROOM_API headroom_status
headroom_get_statistics(int device, headroom_statistics* statistics);
// Writes text if the path ends in ".txt", and JSON otherwise. 0 on success.
HEADROOM_API int headroom_dump(int device, const char* path);

// Tags this thread's blocks until the matching pop.
HEADROOM_API void headroom_push_tag(const char* name);
HEADROOM_API void headroom_pop_tag(void);

// While this is on, this thread's requests are ones that it can do without:
// their refusal runs no callback, writes no dump and counts for nothing.
// Returns the setting before.
HEADROOM_API int headroom_set_requests_optional(int optional);

// The most that live blocks could still grow by.
HEADROOM_API headroom_status headroom_available_bytes(int device,
                                                      uint64_t* bytes);

typedef struct headroom_tag_usage {
  size_t struct_size;
  const char* name;  // "" for untagged blocks. Valid during the visit.
  uint64_t bytes;
  uint64_t blocks;
  uint64_t peak_bytes;
} headroom_tag_usage;

// Visits each tag that has had blocks since the peaks were reset, largest
// first.
HEADROOM_API headroom_status headroom_visit_tags(
    int device, void (*visit)(const headroom_tag_usage* usage, void* context),
    void* context);
HEADROOM_API headroom_status headroom_reset_peaks(int device);

// `release` runs before a request fails, and may free blocks. `id` may be null.
HEADROOM_API headroom_status headroom_add_release_callback(
    int device, void (*release)(const headroom_failure* failure, void* context),
    void* context, uint64_t* id);
HEADROOM_API headroom_status headroom_remove_release_callback(int device,
                                                              uint64_t id);

#if HEADROOM_NULL_STREAM_IS_PER_THREAD
static inline void* headroom_stream(void* stream) {
  return stream ? stream : (void*)2;  // CU_STREAM_PER_THREAD
}
#define headroom_malloc(size, device, stream) \
  headroom_malloc(size, device, headroom_stream(stream))
#define headroom_free(ptr, size, device, stream) \
  headroom_free(ptr, size, device, headroom_stream(stream))
#define headroom_try_malloc(ptr, size, alignment, device, stream) \
  headroom_try_malloc(ptr, size, alignment, device, headroom_stream(stream))
#define headroom_try_free(ptr, device, stream) \
  headroom_try_free(ptr, device, headroom_stream(stream))
#define headroom_record_stream(ptr, stream) \
  headroom_record_stream(ptr, headroom_stream(stream))
#define headroom_attach_stream(device, stream) \
  headroom_attach_stream(device, headroom_stream(stream))
#define headroom_detach_stream(device, stream) \
  headroom_detach_stream(device, headroom_stream(stream))
#endif

#ifdef __cplusplus
}  // extern "C"
#endif

// NOLINTEND(modernize-*, readability-identifier-naming)

#endif  // HEADROOM_HEADROOM_H_
