// The batch search for C, on a device's default allocator.
// headroom/batch_search.h has the full contract.

#ifndef HEADROOM_BATCH_SEARCH_C_H_
#define HEADROOM_BATCH_SEARCH_C_H_

// NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C.

#include <stddef.h>
#include <stdint.h>

#include "headroom/export.h"

#ifdef __cplusplus
extern "C" {
#endif

// Set `struct_size` to the size of the struct. Any other field left at zero
// takes its default.
typedef struct headroom_search_options {
  size_t struct_size;
  int64_t min_size;     // 1
  int64_t max_size;     // 2^20
  int64_t multiple_of;  // 1
  double margin;        // 0.05. Negative for none.
  int steps_per_trial;  // 3
  void (*reset)(void* context);
  int count_handled_refusals;  // A step that falls back does not fit.
} headroom_search_options;

typedef struct headroom_search_result {
  size_t struct_size;
  int64_t size;  // 0 if even the minimum does not fit.
  int64_t largest_fit;
  int trials;
} headroom_search_result;

// `step` runs one step on a batch of `size` and returns 0. If it cannot, it
// frees what it took and returns anything else; headroom/micro_batcher_c.h says
// which results count as out of memory. `options` may be null.
//
// Returns a headroom_status: 0 if a size was found, HEADROOM_OUT_OF_MEMORY if
// even the minimum does not fit, HEADROOM_INTERNAL if a step failed with no
// allocation refused.
HEADROOM_API int headroom_find_batch_size(
    int device, int (*step)(int64_t size, void* context), void* context,
    const headroom_search_options* options, headroom_search_result* result);

#ifdef __cplusplus
}  // extern "C"
#endif

// NOLINTEND(modernize-*, readability-identifier-naming)

#endif  // HEADROOM_BATCH_SEARCH_C_H_
