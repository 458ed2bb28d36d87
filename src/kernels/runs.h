// Cuts a loop over several strided operands into the longest runs that have constant strides.
#ifndef BELAY_KERNELS_RUNS_H_
#define BELAY_KERNELS_RUNS_H_

#include "base/arith.h"
#include "kernels/walk.h"

// A shape of rank 1 or more, and each operand's strides over it.
typedef struct belay_runs {
  int32_t rank;
  int32_t operand_count;
  int64_t dims[BELAY_MAX_RANK];
  int64_t strides[BELAY_WALK_MAX_OPERANDS][BELAY_MAX_RANK];
} belay_runs;

// Drops dimensions of size 1 and merges neighbours, keeping the row-major order of the elements.
// No dimension may be zero.
void belay_runs_init(belay_runs *runs, const int64_t *dims, int32_t rank,
                     const int64_t *const *strides, int32_t operand_count);

// The stride of an operand within a run.
static inline int64_t belay_runs_step(const belay_runs *runs, int32_t operand) {
  return runs->strides[operand][runs->rank - 1];
}

// Does `count` elements, the first of which is at offsets[k] in operand k.
typedef void belay_run_fn(void *context, const int64_t *offsets, int64_t count);

// Calls `body` on the elements with row-major numbers [begin, end), in order. It is inlined so that
// `body` is too: runs may be short.
__attribute__((always_inline)) static inline void belay_runs_visit(const belay_runs *runs,
                                                                   int64_t begin, int64_t end,
                                                                   belay_run_fn *body,
                                                                   void *context) {
  // Runs follow each other along the dimension before the last; a walk takes the rarer steps.
  const int32_t row_dim = runs->rank > 1 ? runs->rank - 2 : 0;
  const int64_t row_count = runs->rank > 1 ? runs->dims[row_dim] : 1;
  const int64_t length = runs->dims[runs->rank - 1];
  const int32_t operand_count = runs->operand_count;
  belay_walk walk;
  belay_walk_init(&walk, runs->dims, row_dim);
  for (int32_t k = 0; k < operand_count; ++k) belay_walk_add(&walk, runs->strides[k]);
  int64_t row = begin ? begin / length : 0;
  int64_t skipped = begin - row * length;
  belay_walk_seek(&walk, row ? row / row_count : 0);
  row = row ? row % row_count : 0;

  int64_t offsets[BELAY_WALK_MAX_OPERANDS] = {0};
  for (int64_t position = begin; position < end; skipped = 0) {
    const int64_t count = belay_min(length - skipped, end - position);
    for (int32_t k = 0; k < operand_count; ++k)
      offsets[k] = walk.offsets[k] + row * runs->strides[k][row_dim];
    for (int32_t k = 0; skipped && k < operand_count; ++k)
      offsets[k] += skipped * belay_runs_step(runs, k);
    body(context, offsets, count);
    position += count;
    if (++row == row_count) {
      row = 0;
      belay_walk_next(&walk);
    }
  }
}

#endif  // BELAY_KERNELS_RUNS_H_
