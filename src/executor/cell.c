#include "executor/cell.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void destroy_cell(belay_ref *ref) { free(ref); }

belay_status belay_cell_attach(belay_tensor *tensor, belay_shape_cell **out_cell) {
  belay_shape_cell *cell = malloc(sizeof *cell);
  if (!cell) return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory for an output's shape");
  belay_ref_init(&cell->ref, destroy_cell);
  belay_ref_retain(&cell->ref);
  atomic_init(&cell->words.rank, -1);
  belay_ref_release((belay_ref *)tensor->cell);
  tensor->cell = *out_cell = cell;
  return BELAY_OK;
}

static belay_status report_shape(const belay_call *call) {
  const int64_t *shape = call->inputs[0].data;
  const int64_t capacity = *(const int64_t *)call->params;
  const int64_t rank = shape[0];
  if (rank < 0 || rank > BELAY_MAX_RANK || rank >= call->inputs[0].numel)
    return belay_fail(BELAY_KERNEL_FAULT,
                      "a kernel reported rank %" PRId64 " in a shape tensor of %" PRId64
                      " elements",
                      rank, call->inputs[0].numel);
  const int64_t numel = belay_dims_product(shape + 1, rank);
  if (numel < 0 || numel > capacity)
    return belay_fail(BELAY_KERNEL_FAULT,
                      "a kernel reported the shape %s, but its output holds %" PRId64 " elements",
                      belay_dims_text(shape + 1, rank).text, capacity);
  belay_cell_words *words = call->outputs[0].data;
  memcpy(words->dims, shape + 1, (size_t)rank * sizeof(int64_t));
  atomic_store_explicit(&words->rank, rank, memory_order_release);
  return BELAY_OK;
}

const belay_kernel belay_kernel_report_shape = {
    .name = "report_shape",
    .run = report_shape,
    .kind = BELAY_TASK_AI_CPU,
};
