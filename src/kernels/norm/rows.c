#include "kernels/norm/rows.h"

#include "kernels/walk.h"

// What a row costs before its first element, in element operations.
#define ROW_OVERHEAD 32

typedef struct job {
  const belay_call *call;
  const belay_row_method *method;
  bool uncached;
} job;

static bool is_better_uncached(const belay_call *call) {
  enum { SHORTEST_ROW = 256 };  // of which the ends, which go through the cache, are a small part
  const belay_view *out = &call->outputs[0];
  if (out->numel < BELAY_UNCACHED_BYTES / (int64_t)sizeof(float) || out->dtype != ACL_FLOAT ||
      out->dims[out->rank - 1] < SHORTEST_ROW || out->strides[out->rank - 1] != 1 ||
      (uintptr_t)out->data % sizeof(float)) {
    return false;
  }
  // In place, the output's lines have been read anyway.
  for (int32_t k = 0; k < call->input_count; ++k)
    if (call->inputs[k].data == out->data) return false;
  return true;
}

int64_t belay_row_init(belay_row *row, const belay_view *view) {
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

// The operands that are present. The rows of the last dimension that has several are a fixed step
// apart, so only the dimensions before it are walked.
typedef struct cursor {
  belay_walk walk;
  int64_t inner_count;
  struct {
    belay_row *row;
    char *origin;
    int64_t step_bytes;
    int64_t buffer_offset;
  } operands[BELAY_ROW_MAX_OPERANDS];
  int64_t buffer_floats;
} cursor;

static void cursor_init(cursor *c, const job *work, belay_row *out_rows) {
  const belay_call *call = work->call;
  const belay_view *first = &call->inputs[0];
  int32_t inner = first->rank - 2;
  while (inner >= 0 && first->dims[inner] == 1) --inner;
  belay_walk_init(&c->walk, first->dims, belay_max(inner, 0));
  c->inner_count = inner < 0 ? 1 : first->dims[inner];
  c->buffer_floats = 0;
  for (int32_t k = 0; k < call->input_count + work->method->output_count; ++k) {
    const belay_view *view =
        k < call->input_count ? &call->inputs[k] : &call->outputs[k - call->input_count];
    belay_row *row = &out_rows[k];
    const int64_t floats = belay_row_init(row, view);
    row->uncached = work->uncached && k == call->input_count;
    if (!row->data) continue;
    const int32_t at = c->walk.operand_count;
    c->operands[at].row = row;
    c->operands[at].origin = row->data;
    c->operands[at].step_bytes = inner < 0 ? 0 : view->strides[inner] * row->size_bytes;
    c->operands[at].buffer_offset = c->buffer_floats;
    c->buffer_floats += floats;
    belay_walk_add(&c->walk, view->strides);
  }
}

static belay_status run_range(void *context, int64_t begin, int64_t end) {
  const job *work = context;
  const belay_view *first = &work->call->inputs[0];
  belay_row operands[BELAY_ROW_MAX_OPERANDS];
  cursor c;
  cursor_init(&c, work, operands);
  const int32_t count = c.walk.operand_count;
  float *buffers = NULL;
  if (c.buffer_floats > 0) {
    buffers = belay_scratch_push((size_t)c.buffer_floats * sizeof(float));
    if (!buffers) return BELAY_OUT_OF_MEMORY;
    for (int32_t k = 0; k < count; ++k)
      c.operands[k].row->buffer = buffers + c.operands[k].buffer_offset;
  }

  belay_rows rows = {.call = work->call,
                     .length = first->dims[first->rank - 1],
                     .number = begin,
                     .inputs = operands,
                     .outputs = operands + work->call->input_count};
  belay_walk_seek(&c.walk, begin / c.inner_count);
  for (int64_t inner = begin % c.inner_count; rows.number < end; inner = 0) {
    for (int32_t k = 0; k < count; ++k) {
      belay_row *row = c.operands[k].row;
      row->data = c.operands[k].origin + c.walk.offsets[k] * row->size_bytes +
                  inner * c.operands[k].step_bytes;
    }
    const int64_t stop = belay_min(end, rows.number + c.inner_count - inner);
    for (work->method->row(&rows); ++rows.number < stop; work->method->row(&rows))
      for (int32_t k = 0; k < count; ++k) c.operands[k].row->data += c.operands[k].step_bytes;
    belay_walk_next(&c.walk);
  }
  if (work->uncached) belay_fence_uncached();
  if (buffers) belay_scratch_pop(buffers);
  return BELAY_OK;
}

belay_status belay_rows_run(const belay_call *call, const belay_row_method *method) {
  const belay_view *first = &call->inputs[0];
  const int64_t count = belay_dims_product(first->dims, first->rank - 1);
  job work = {call, method, method->streams && is_better_uncached(call)};
  if (count <= 1) return count == 1 ? run_range(&work, 0, 1) : BELAY_OK;
  int64_t grain = belay_grain(first->dims[first->rank - 1] + ROW_OVERHEAD);
  if (method->group) grain = belay_round_up(grain, method->group);
  return belay_parallel_for(count, grain, run_range, &work);
}
