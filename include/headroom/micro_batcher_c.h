// The micro-batcher for C, on a device's default allocator.
// headroom/micro_batcher.h has the full contract.

#ifndef HEADROOM_MICRO_BATCHER_C_H_
#define HEADROOM_MICRO_BATCHER_C_H_

// NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C.

#include <stddef.h>
#include <stdint.h>

#include "headroom/export.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct headroom_batcher headroom_batcher;

typedef struct headroom_piece {
  int64_t offset;
  int64_t size;
  double weight;  // Its share of the batch.
} headroom_piece;

// In each struct below, set `struct_size` to the size of the struct. Any other
// field left at zero takes its default.

typedef struct headroom_batcher_options {
  size_t struct_size;
  int64_t min_size;     // 1
  int64_t max_size;     // None
  int64_t multiple_of;  // 1
  // Runs after each piece that is given up, to free what it had taken.
  void (*reset)(void* context);
  // Returns the least of the values that all ranks passed.
  int64_t (*agree)(int64_t value, void* context);
  void* context;  // For those two.
} headroom_batcher_options;

// `compute` and `commit` return 0 on success. Any other result of `compute`
// means out of memory if its thread was refused a request meanwhile, and
// HEADROOM_OUT_OF_MEMORY does if any thread was. HEADROOM_INVALID_ARGUMENT,
// HEADROOM_OUT_OF_RANGE and HEADROOM_ABORTED never do, and are passed on.
typedef struct headroom_batch_steps {
  size_t struct_size;
  int (*compute)(const headroom_piece* piece, void* context);  // Required.
  int (*commit)(const headroom_piece* piece, void* context);
  double (*cost)(int64_t offset, int64_t size, void* context);
} headroom_batch_steps;

typedef struct headroom_batch_report {
  size_t struct_size;
  int64_t pieces;
  int64_t largest_piece;
  int64_t setbacks;  // Pieces that ran out of memory.
} headroom_batch_report;

// Both return a headroom_status. `options` and `report` may be null.
HEADROOM_API int headroom_batcher_create(
    int device, const headroom_batcher_options* options,
    headroom_batcher** batcher);
// HEADROOM_OUT_OF_MEMORY if even the smallest piece does not fit, and
// HEADROOM_INTERNAL if a step failed with a code of its own.
HEADROOM_API int headroom_batcher_run(headroom_batcher* batcher, int64_t items,
                                      const headroom_batch_steps* steps,
                                      void* context,
                                      headroom_batch_report* report);
HEADROOM_API void headroom_batcher_destroy(headroom_batcher* batcher);

#ifdef __cplusplus
}  // extern "C"
#endif

// NOLINTEND(modernize-*, readability-identifier-naming)

#endif  // HEADROOM_MICRO_BATCHER_C_H_
