// Counting: values into bins, and distinct slices.
#include "device/cuda/kernels/check_range.h"
#include "device/cuda/kernels/describe.h"
#include "device/cuda/kernels/index/index.h"
#include "device/cuda/kernels/reduce/reduce.h"
#include "device/cuda/kernels/sort/sort.h"
#include "kernels/index/indexed.h"
#include "kernels/sort/sort.h"

// Both kernels count in scratch and copy that out, since a fault stops a copy but not a clearing.
static belay_view zeros_like(belay_cuda_builder *b, const belay_view *out, aclDataType dtype) {
  const belay_view zeros = belay_cuda_temporary(b, dtype, out->dims, out->rank);
  belay_cuda_clear(b, zeros.data, belay_dtype_bytes(dtype, zeros.numel));
  return zeros;
}

static belay_status explain_ends(const int64_t values[BELAY_CUDA_FAULT_VALUES]) {
  return belay_fail_histogram_range(belay_cuda_fault_real(values[0]),
                                    belay_cuda_fault_real(values[1]));
}

// Without the two ends of a range, the elements of `x` are the numbers of their bins.
static void count_into_bins(belay_cuda_builder *b, const belay_view *x, const belay_view *ends,
                            const belay_view *out) {
  const belay_view counts = zeros_like(b, out, ACL_INT64);
  belay_cuda_begin(b, "histogram", "device/cuda/kernels/sort/histogram.cuh");
  belay_cuda_operand(b, "x", x);
  belay_cuda_operand(b, "low", ends);
  belay_cuda_operand(b, "high", ends ? &ends[1] : NULL);
  belay_cuda_operand(b, "counts", &counts);
  belay_cuda_integer(b, "bins", out->numel);
  belay_cuda_may_fault(b, explain_ends);
  belay_cuda_launch_items(b, x->numel);
  belay_cuda_assign(b, out, &counts);
}

void belay_cuda_lower_histogram(belay_cuda_builder *b, const belay_call *call) {
  count_into_bins(b, &call->inputs[0], &call->inputs[1], &call->outputs[0]);
}

static belay_status explain_bin(const int64_t values[BELAY_CUDA_FAULT_VALUES]) {
  return belay_fail_bin(values[BELAY_CUDA_CULPRIT], values[BELAY_CUDA_HIGHEST]);
}

void belay_cuda_lower_bincount(belay_cuda_builder *b, const belay_call *call) {
  const belay_view *numbers = &call->inputs[0], *out = &call->outputs[0];
  belay_cuda_check_range(b, numbers,
                         &(belay_cuda_range){.highest = out->numel - 1, .explain = explain_bin});
  if (out->numel == 0) return;
  if (call->inputs[1].numel == 0) {
    count_into_bins(b, numbers, NULL, out);
    return;
  }
  // A scatter adds the weights in the CPU's order.
  const belay_view totals = zeros_like(b, out, ACL_DOUBLE);
  const belay_indexed_params params = {
      .bounds = {out->numel}, .table_dims = {-1}, .combine = BELAY_COMBINE_ADD};
  belay_cuda_lower_scatter(b, &(belay_call){call->inputs, &totals, NULL, 2, 1, 0, &params});
  belay_cuda_assign(b, out, &totals);
}

// Declares what slices.cuh needs.
static void declare_slices(belay_cuda_builder *b, const belay_view *x,
                           const belay_cuda_sorted *sorted) {
  const belay_view bits = belay_cuda_as_bits(x);
  belay_cuda_operand(b, "x", &bits);
  belay_cuda_shape(b, "x_shape", x->dims, x->rank);
  belay_cuda_declare_sorted(b, "sorted", sorted);
}

void belay_cuda_lower_unique(belay_cuda_builder *b, const belay_call *call) {
  const belay_unique_params *params = call->params;
  const belay_view *x = &call->inputs[0], *out = call->outputs;
  const int64_t count = x->dims[1];
  // The sort takes one key for each slice.
  if (x->numel == 0 || (params->sorts && x->numel > count)) {
    belay_cuda_decline(b);
    return;
  }
  const belay_view line = {x->data, &x->dims[1], &x->strides[1], count, 1, x->dtype};
  const belay_cuda_sorted sorted =
      params->sorts ? belay_cuda_sort_lines(b, &line, count, false) : (belay_cuda_sorted){0};

  const belay_view ranks = belay_cuda_temporary(b, ACL_INT64, &count, 1);
  belay_cuda_begin(b, "unique_heads", "device/cuda/kernels/sort/unique_heads.cuh");
  declare_slices(b, x, &sorted);
  belay_cuda_declare_key_format(b, x->dtype);
  belay_cuda_operand(b, "heads", &ranks);
  belay_cuda_launch_items(b, count);
  belay_cuda_scan(b, &(belay_reduce_params){BELAY_REDUCE_SUM, ACL_INT64, 0}, &ranks, &ranks, NULL);

  const belay_view out_bits = belay_cuda_as_bits(&out[0]);
  belay_cuda_begin(b, "unique", "device/cuda/kernels/sort/unique.cuh");
  declare_slices(b, x, &sorted);
  belay_cuda_operand(b, "ranks", &ranks);
  belay_cuda_operand(b, "out", &out_bits);
  belay_cuda_operand(b, "inverse", &out[1]);
  belay_cuda_operand(b, "counts", &out[2]);
  belay_cuda_operand(b, "out_shape", &out[3]);
  belay_cuda_operand(b, "counts_shape", &out[4]);
  belay_cuda_constant(b, "RANK", (int)params->shape.rank);
  belay_cuda_integers(b, "dims", params->shape.dims, (int32_t)params->shape.rank);
  belay_cuda_integer(b, "dim", params->dim);
  belay_cuda_launch_items(b, x->numel);
}
