#include "kernels/index/masked.h"

#include <inttypes.h>

#include "base/arith.h"
#include "kernels/index/loops.h"

enum { BLOCK = 512 };

static int64_t count_true(const belay_view *mask) {
  const uint8_t *bytes = mask->data;
  int64_t count = 0;
  for (int64_t i = 0; i < mask->numel; ++i) count += bytes[i] != 0;
  return count;
}

// Lists the true positions among the BLOCK from `first` on. It has no branch to mispredict.
static int64_t list_true(const belay_view *mask, int64_t first, int64_t *out_positions) {
  const uint8_t *bytes = mask->data;
  const int64_t end = first + belay_min(BLOCK, mask->numel - first);
  int64_t count = 0;
  for (int64_t i = first; i < end; ++i) {
    out_positions[count] = i;
    count += bytes[i] != 0;
  }
  return count;
}

static belay_status run_nonzero(const belay_call *call) {
  const belay_view *mask = &call->inputs[0];
  const bool transposed = ((const belay_nonzero_params *)call->params)->transposed;
  const int64_t total = count_true(mask);
  const int64_t point_step = transposed ? 1 : mask->rank;
  const int64_t dim_step = transposed ? total : 1;

  int64_t *out = call->outputs[0].data;
  int64_t point[BELAY_MAX_RANK] = {0};
  int64_t previous = 0;
  int64_t written = 0;
  for (int64_t first = 0; mask->rank > 0 && first < mask->numel; first += BLOCK) {
    int64_t positions[BLOCK];
    const int64_t count = list_true(mask, first, positions);
    for (int64_t i = 0; i < count; ++i, ++written) {
      // Adding the distance with carries seldom divides.
      point[mask->rank - 1] += positions[i] - previous;
      previous = positions[i];
      for (int32_t d = mask->rank - 1; d > 0 && point[d] >= mask->dims[d]; --d) {
        point[d - 1] += point[d] / mask->dims[d];
        point[d] %= mask->dims[d];
      }
      for (int32_t d = 0; d < mask->rank; ++d) out[written * point_step + d * dim_step] = point[d];
    }
  }

  int64_t *shape = call->outputs[1].data;
  shape[0] = 2;
  shape[1] = transposed ? mask->rank : total;
  shape[2] = transposed ? total : mask->rank;
  return BELAY_OK;
}

// Pairs the true places of `table` with the first elements of `packed`, and counts them.
static int64_t transfer_true(const belay_view *mask, belay_indexed_loop *loop,
                             const belay_view *table, const belay_view *packed) {
  int64_t total = 0;
  for (int64_t first = 0; first < mask->numel; first += BLOCK) {
    int64_t positions[BLOCK];
    const int64_t count = list_true(mask, first, positions);
    if (count > 0) loop(count, table->data, positions, 1, belay_view_at(packed, total), 1);
    total += count;
  }
  return total;
}

static belay_status run_masked_select(const belay_call *call) {
  const belay_view *self = &call->inputs[1];
  int64_t *shape = call->outputs[1].data;
  shape[0] = 1;
  shape[1] = transfer_true(&call->inputs[0], belay_gather_loop(self->dtype), self, call->outputs);
  return BELAY_OK;
}

belay_status belay_fail_short_source(int64_t needed, int64_t size) {
  return belay_fail(BELAY_KERNEL_FAULT,
                    "mask has %" PRId64 " true elements, but source has only %" PRId64, needed,
                    size);
}

static belay_status run_masked_scatter(const belay_call *call) {
  const belay_view *mask = &call->inputs[0];
  const belay_view *source = &call->inputs[1];
  const int64_t needed = source->numel < mask->numel ? count_true(mask) : 0;
  if (needed > source->numel) return belay_fail_short_source(needed, source->numel);
  transfer_true(mask, belay_scatter_loop(BELAY_COMBINE_REPLACE, source->dtype), call->outputs,
                source);
  return BELAY_OK;
}

const belay_kernel belay_kernel_nonzero = {
    .name = "nonzero", .run = run_nonzero, .kind = BELAY_TASK_AI_CPU, .updates = BELAY_OUTPUT(0)};

const belay_kernel belay_kernel_masked_select = {.name = "masked_select",
                                                 .run = run_masked_select,
                                                 .kind = BELAY_TASK_AI_CPU,
                                                 .flags = BELAY_KERNEL_MOVES,
                                                 .updates = BELAY_OUTPUT(0)};

const belay_kernel belay_kernel_masked_scatter = {.name = "masked_scatter",
                                                  .run = run_masked_scatter,
                                                  .kind = BELAY_TASK_AI_CPU,
                                                  .flags = BELAY_KERNEL_MOVES,
                                                  .updates = BELAY_OUTPUT(0)};
