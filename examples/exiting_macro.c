// A plain C program whose allocation macro used to exit, as llm.c's does, and
// the three changes that let it recover. Without a GPU:
//
//   HEADROOM_OPTIONS=backend=host,limit=16MiB exiting_macro

#include <setjmp.h>
#include <stdio.h>

#include "headroom/headroom.h"

// Change 1: the macro jumps where it called exit().
static jmp_buf on_error;
#define MALLOC_CHECK(pointer, bytes)              \
  do {                                            \
    (pointer) = headroom_malloc(bytes, -1, NULL); \
    if ((pointer) == NULL) longjmp(on_error, 1);  \
  } while (0)

// The program as it was. A jump skips every free, so the pointers must be
// where free_activations() can find them.

enum { kBatch = 1000, kWidth = 4096 };

typedef struct Model {
  float* inputs;
  float* outputs;
  double piece_mean;
  double batch_mean;
} Model;

static void forward(Model* model, int64_t first, int64_t size) {
  const size_t count = (size_t)size * kWidth;
  MALLOC_CHECK(model->inputs, count * sizeof(float));
  for (size_t i = 0; i < count; ++i) {
    const int64_t item = first + (int64_t)(i / kWidth);
    model->inputs[i] = (float)(2 * item);
  }
  MALLOC_CHECK(model->outputs, count * sizeof(float));
  double sum = 0;
  for (size_t i = 0; i < count; ++i) {
    model->outputs[i] = model->inputs[i] / 2;
    sum += model->outputs[i];
  }
  model->piece_mean = sum / (double)count;
}

static void free_activations(void* context) {
  Model* model = context;
  headroom_free(model->inputs, 0, -1, NULL);
  headroom_free(model->outputs, 0, -1, NULL);
  model->inputs = model->outputs = NULL;
}

// Change 2: the step is split into what may run again and what may not.
static int compute(const headroom_piece* piece, void* model) {
  if (setjmp(on_error) != 0) return 1;
  forward(model, piece->offset, piece->size);
  return 0;
}

static int commit(const headroom_piece* piece, void* context) {
  Model* model = context;
  model->batch_mean += piece->weight * model->piece_mean;
  free_activations(model);
  return 0;
}

int main(void) {
  Model model = {0};

  // Change 3: a batcher runs it.
  const headroom_batcher_options options = {
      sizeof options, .reset = free_activations, .context = &model};
  const headroom_batch_steps steps = {sizeof steps, compute, commit};
  headroom_batch_report report = {sizeof report};
  headroom_batcher* batcher = NULL;
  int status = headroom_batcher_create(-1, &options, &batcher);
  if (status == HEADROOM_OK) {
    status = headroom_batcher_run(batcher, kBatch, &steps, &model, &report);
  }
  headroom_batcher_destroy(batcher);

  if (status != HEADROOM_OK) {
    fprintf(stderr, "%s\n", headroom_last_error());
    return 1;
  }
  printf("mean %.1f in %d pieces\n", model.batch_mean, (int)report.pieces);
  return 0;
}
