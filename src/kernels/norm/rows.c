#include "kernels/norm/rows.h"

#include "kernels/walk.h"

// What a row costs before its first element, in element operations.
#define ROW_OVERHEAD 32

typedef struct job {
  const belay_call *call;
  const belay_row_kernel *kernel;
} job;

// Gives the floats of buffer that the operand needs.
static int64_t row_init(belay_row *row, const belay_view *view) {
  *row = (belay_row){0};
  if (view->numel == 0) return 0;
  const int64_t length = view->dims[view->rank - 1];
  row->data = view->data;
  row->stride_elems = length == 1 ? 1 : view->strides[view->rank - 1];
  row->size_bytes = sizeof(float);
  if (view->dtype == ACL_FLOAT && row->stride_elems == 1) return 0;
  row->size_bytes = belay_dtype_size(view->dtype);
  row->load = belay_converter(ACL_FLOAT, view->dtype);
  row->store = belay_converter(view->dtype, ACL_FLOAT);
  return belay_round_up(belay_min(length, BELAY_ROW_BLOCK), 16);
}

static belay_status run_range(void *context, int64_t begin, int64_t end) {
  const job *work = context;
  const belay_call *call = work->call;
  const belay_view *first = &call->inputs[0];
  belay_row operands[BELAY_ROW_MAX_OPERANDS];
  struct {
    belay_row *row;
    char *origin;
    int64_t buffer_offset;
  } present[BELAY_ROW_MAX_OPERANDS];

  belay_walk walk;
  belay_walk_init(&walk, first->dims, first->rank - 1);
  int64_t buffer_floats = 0;
  for (int32_t k = 0; k < call->input_count + work->kernel->output_count; ++k) {
    const belay_view *view =
        k < call->input_count ? &call->inputs[k] : &call->outputs[k - call->input_count];
    const int64_t floats = row_init(&operands[k], view);
    if (!operands[k].data) continue;
    present[walk.operand_count].row = &operands[k];
    present[walk.operand_count].origin = view->data;
    present[walk.operand_count].buffer_offset = buffer_floats;
    buffer_floats += floats;
    belay_walk_add(&walk, view->strides);
  }
  float *buffers = NULL;
  if (buffer_floats > 0) {
    buffers = belay_scratch_push((size_t)buffer_floats * sizeof(float));
    if (!buffers) return BELAY_OUT_OF_MEMORY;
    for (int32_t k = 0; k < walk.operand_count; ++k)
      present[k].row->buffer = buffers + present[k].buffer_offset;
  }

  belay_rows rows = {.call = call,
                     .length = first->dims[first->rank - 1],
                     .inputs = operands,
                     .outputs = operands + call->input_count};
  belay_walk_seek(&walk, begin);
  for (rows.number = begin; rows.number < end; ++rows.number, belay_walk_next(&walk)) {
    for (int32_t k = 0; k < walk.operand_count; ++k)
      present[k].row->data = present[k].origin + walk.offsets[k] * present[k].row->size_bytes;
    work->kernel->row(&rows);
  }
  if (buffers) belay_scratch_pop(buffers);
  return BELAY_OK;
}

belay_status belay_rows_run(const belay_call *call, const belay_row_kernel *kernel) {
  const belay_view *first = &call->inputs[0];
  const int64_t count = belay_dims_product(first->dims, first->rank - 1);
  job work = {call, kernel};
  if (count <= 1) return count == 1 ? run_range(&work, 0, 1) : BELAY_OK;
  int64_t grain = belay_grain(first->dims[first->rank - 1] + ROW_OVERHEAD);
  if (kernel->group) grain = belay_round_up(grain, kernel->group);
  return belay_parallel_for(count, grain, run_range, &work);
}
