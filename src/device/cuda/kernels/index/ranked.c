// The kernels in which an element's place follows from a running count of those before it.
#include "device/cuda/kernels/check_range.h"
#include "device/cuda/kernels/describe.h"
#include "device/cuda/kernels/index/index.h"
#include "device/cuda/kernels/reduce/reduce.h"
#include "kernels/index/masked.h"
#include "kernels/index/segments.h"

// The running sums of a vector, or of the elements of a dense tensor. It may be empty.
static belay_view running_sums(belay_cuda_builder *b, const belay_view *x, aclDataType dtype) {
  static const int64_t unit_stride = 1;
  belay_view flat = *x;
  flat.rank = 1;
  flat.dims = &x->numel;
  if (x->rank != 1) flat.strides = &unit_stride;
  const belay_view sums = belay_cuda_temporary(b, dtype, flat.dims, 1);
  if (x->numel > 0)
    belay_cuda_scan(b, &(belay_reduce_params){BELAY_REDUCE_SUM, dtype, 0}, &flat, &sums, NULL);
  return sums;
}

// Begins a kernel that includes ranks.cuh. It is launched for one item more than the mask has, so
// that an empty mask gets a shape too.
static void begin_ranked(belay_cuda_builder *b, const char *name, const char *file,
                         const belay_view *mask) {
  const belay_view ranks = running_sums(b, mask, ACL_INT64);
  belay_cuda_begin(b, name, file);
  belay_cuda_operand(b, "ranks", &ranks);
  belay_cuda_integer(b, "count", mask->numel);
}

void belay_cuda_lower_nonzero(belay_cuda_builder *b, const belay_call *call) {
  const belay_view *mask = &call->inputs[0];
  int64_t dims[BELAY_MAX_RANK];
  for (int32_t d = 0; d < mask->rank; ++d) dims[d] = belay_max(mask->dims[d], 1);
  begin_ranked(b, "nonzero", "device/cuda/kernels/index/nonzero.cuh", mask);
  belay_cuda_operand(b, "out", &call->outputs[0]);
  belay_cuda_operand(b, "out_shape", &call->outputs[1]);
  belay_cuda_constant(b, "RANK", mask->rank);
  belay_cuda_shape(b, "mask_shape", dims, mask->rank);
  belay_cuda_integer(b, "is_transposed", ((const belay_nonzero_params *)call->params)->transposed);
  belay_cuda_launch_items(b, mask->numel + 1);
}

static belay_status explain_source(const int64_t values[BELAY_CUDA_FAULT_VALUES]) {
  return belay_fail_short_source(values[0], values[1]);
}

// Pairs the true places of `table` with the first elements of `packed`. A selection has a shape.
static void lower_masked(belay_cuda_builder *b, const belay_view *mask, const belay_view *table,
                         const belay_view *packed, const belay_view *shape) {
  const belay_view table_bits = belay_cuda_as_bits(table), packed_bits = belay_cuda_as_bits(packed);
  begin_ranked(b, shape ? "masked_select" : "masked_scatter",
               "device/cuda/kernels/index/masked.cuh", mask);
  belay_cuda_operand(b, "table", &table_bits);
  belay_cuda_operand(b, "packed", &packed_bits);
  belay_cuda_operand(b, "out_shape", shape);
  belay_cuda_integer(b, "room", packed->numel);
  belay_cuda_may_fault(b, explain_source);
  belay_cuda_launch_items(b, mask->numel + 1);
}

void belay_cuda_lower_masked_select(belay_cuda_builder *b, const belay_call *call) {
  lower_masked(b, &call->inputs[0], &call->inputs[1], &call->outputs[0], &call->outputs[1]);
}

void belay_cuda_lower_masked_scatter(belay_cuda_builder *b, const belay_call *call) {
  lower_masked(b, &call->inputs[0], &call->outputs[0], &call->inputs[1], NULL);
}

static belay_status explain_count(const int64_t values[BELAY_CUDA_FAULT_VALUES]) {
  return belay_fail_negative_repeats(values[BELAY_CUDA_CULPRIT]);
}

static belay_status explain_total(const int64_t values[BELAY_CUDA_FAULT_VALUES]) {
  return belay_fail_repeats_total(values[0], values[1]);
}

// The sums are double: unlike integers they cannot wrap round to the right total, and any total
// that memory could hold is exact.
void belay_cuda_lower_repeat_positions(belay_cuda_builder *b, const belay_call *call) {
  const belay_view *counts = &call->inputs[0], *out = &call->outputs[0];
  belay_cuda_check_range(b, counts,
                         &(belay_cuda_range){.highest = INT64_MAX, .explain = explain_count});
  // One count may stand for all positions, of which an empty tensor can have any number.
  belay_view distinct = *counts;
  if (counts->strides[0] == 0) distinct.numel = belay_min(counts->numel, 1);
  const belay_view sums = running_sums(b, &distinct, ACL_DOUBLE);
  belay_cuda_begin(b, "repeat_positions", "device/cuda/kernels/index/repeat_positions.cuh");
  belay_cuda_operand(b, "sums", &sums);
  belay_cuda_operand(b, "out", out);
  belay_cuda_integer(b, "count", distinct.numel);
  belay_cuda_double(b, "copies", distinct.numel == 1 ? (double)counts->numel : 1);
  belay_cuda_integer(b, "size", out->numel);
  belay_cuda_may_fault(b, explain_total);
  belay_cuda_launch_items(b, out->numel + 1);
}
