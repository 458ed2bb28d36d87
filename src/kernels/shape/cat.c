// Concatenation, written as an Ascend C kernel would be: shapes and addresses come from a packed
// list, and what the list has no room for (strides and types) comes beside it as attributes.
#include "belay/list_desc.h"
#include "kernels/convert.h"
#include "kernels/runs.h"
#include "kernels/shape/shape.h"

enum { TO, FROM };
enum { LONGEST_ROW = 1024 };  // beyond which a call for each row costs nothing

typedef struct member_copy {
  belay_runs runs;
  belay_convert_fn convert;
  char *data[2];
  int64_t size_bytes[2];
  int64_t row_length;
} member_copy;

static inline void copy_run(void *context, const int64_t *offsets, int64_t count) {
  const member_copy *copy = context;
  copy->convert(count, copy->data[TO] + offsets[TO] * copy->size_bytes[TO],
                belay_runs_step(&copy->runs, TO),
                copy->data[FROM] + offsets[FROM] * copy->size_bytes[FROM],
                belay_runs_step(&copy->runs, FROM));
}

// The same where an element of the runs is a dense row.
static inline void copy_rows(void *context, const int64_t *offsets, int64_t count) {
  const member_copy *copy = context;
  const int64_t size = copy->size_bytes[TO];
  belay_move_rows(&(belay_row_copy){.count = count,
                                    .size_bytes = copy->row_length * size,
                                    .to = copy->data[TO] + offsets[TO] * size,
                                    .to_pitch = belay_runs_step(&copy->runs, TO) * size,
                                    .from = copy->data[FROM] + offsets[FROM] * size,
                                    .from_pitch = belay_runs_step(&copy->runs, FROM) * size});
}

static belay_status copy_range(void *context, int64_t begin, int64_t end) {
  const belay_runs *runs = &((const member_copy *)context)->runs;
  // Knowing this, the compiler unrolls the steps from one run to the next.
  if (runs->operand_count != 2) __builtin_unreachable();
  if (((const member_copy *)context)->row_length > 1)
    belay_runs_visit(runs, begin, end, copy_rows, context);
  else
    belay_runs_visit(runs, begin, end, copy_run, context);
  return BELAY_OK;
}

// Only the ranks, strides and types of `attributes` are read.
static belay_status join(belay_list_desc *list, const belay_view *attributes,
                         const belay_cat_params *params, const belay_view *out) {
  int64_t dims[BELAY_MAX_RANK];
  belay_tensor_desc member = {.shape = (uint64_t *)dims};
  member_copy copy;
  copy.size_bytes[TO] = belay_dtype_size(out->dtype);
  for (int64_t i = 0, start = 0; belay_list_desc_get(list, (uint32_t)i, &member); ++i) {
    const belay_view input = {.dims = dims, .rank = attributes[i].rank};
    const belay_view slice = belay_cat_next_slice(params, out, &input, &start);
    const int64_t *const strides[] = {slice.strides, attributes[i].strides};
    belay_runs_init(&copy.runs, dims, slice.rank, strides, 2);
    copy.convert = belay_converter(out->dtype, attributes[i].dtype);
    copy.data[TO] = slice.data;
    copy.data[FROM] = member.data;
    copy.size_bytes[FROM] = belay_dtype_size(attributes[i].dtype);
    const bool has_rows = copy.runs.rank > 1 && copy.runs.dims[copy.runs.rank - 1] <= LONGEST_ROW &&
                          attributes[i].dtype == out->dtype &&
                          belay_runs_step(&copy.runs, TO) == 1 &&
                          belay_runs_step(&copy.runs, FROM) == 1;
    copy.row_length = has_rows ? copy.runs.dims[--copy.runs.rank] : 1;
    // Dense runs move a vector at a time, hence the larger grain.
    BELAY_TRY(belay_parallel_for(belay_dims_product(copy.runs.dims, copy.runs.rank),
                                 4 * belay_grain(copy.row_length), copy_range, &copy));
  }
  return BELAY_OK;
}

// Whether the output has the 4-byte elements of two dense inputs in turn.
static bool alternates(const belay_call *call) {
  const belay_view *out = &call->outputs[0];
  if (call->input_count != 2 || !((const belay_cat_params *)call->params)->stacks ||
      belay_dtype_size(out->dtype) != 4 || out->strides[0] != 1)
    return false;
  for (const belay_view *x = call->inputs; x < call->inputs + 2; ++x) {
    if (x->dtype != out->dtype || !belay_strides_are_dense(x->dims, x->strides, x->rank))
      return false;
    for (int32_t d = 0; d < x->rank; ++d)
      if (x->dims[d] > 1 && out->strides[d + 1] != 2 * x->strides[d]) return false;
  }
  return true;
}

static belay_status alternate(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const void *const inputs[] = {belay_view_at(&call->inputs[0], begin),
                                belay_view_at(&call->inputs[1], begin)};
  belay_pair_floats(end - begin, belay_view_at(&call->outputs[0], 2 * begin), inputs, 0);
  return BELAY_OK;
}

static belay_status run_cat(const belay_call *call) {
  if (alternates(call))
    return belay_parallel_for(call->inputs->numel, 2 * belay_grain(1), alternate, (void *)call);
  void *block;
  uint32_t length;
  BELAY_TRY(belay_list_desc_pack(call->inputs, call->input_count, &block, &length));
  belay_list_desc list;
  belay_list_desc_init(&list, block, length, (uint32_t)call->input_count);
  const belay_status status = join(&list, call->inputs, call->params, &call->outputs[0]);
  belay_scratch_pop(block);
  return status;
}

const belay_kernel belay_kernel_cat = {
    .name = "cat", .run = run_cat, .flags = BELAY_KERNEL_MOVES, .strided = BELAY_ALL_OPERANDS};
