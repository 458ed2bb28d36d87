// The lowerings of convolution. Kernels of our own take what cuDNN does not, and depthwise layers,
// which have no matrix product in them.
#include "device/cuda/kernels/conv/conv.h"

#include "device/cuda/kernels/conv/library.h"
#include "device/cuda/kernels/conv/window.h"
#include "device/cuda/kernels/describe.h"

static bool uses_library(belay_cuda_builder *b, const belay_call *call, belay_conv_operand result) {
  const belay_conv *conv = call->params;
  const bool is_depthwise = conv->inputs == 1 && conv->outputs == 1;
  return !is_depthwise && belay_cuda_convolve_by_library(b, call, result);
}

static void convolve(belay_cuda_builder *b, const belay_call *call, bool is_transposed) {
  if (uses_library(b, call, is_transposed ? BELAY_CONV_X : BELAY_CONV_Y)) return;
  const belay_conv *conv = call->params;
  const belay_view *result = &call->outputs[0];
  belay_cuda_begin(b, is_transposed ? "conv_transposed" : "conv",
                   "device/cuda/kernels/conv/direct.cuh");
  belay_cuda_constant(b, "IS_TRANSPOSED", is_transposed);
  belay_cuda_type(b, "sum_t", result->dtype == ACL_INT64 ? ACL_UINT64 : result->dtype);
  belay_cuda_operand(b, "source", &call->inputs[0]);
  belay_cuda_operand(b, "w", &call->inputs[1]);
  belay_cuda_operand(b, "bias", &call->inputs[2]);
  belay_cuda_operand(b, "result", result);
  belay_cuda_window(b, &conv->window);
  belay_cuda_divider(b, "groups", conv->groups);
  belay_cuda_divider(b, "channels", is_transposed ? conv->inputs : conv->outputs);
  belay_cuda_integer(b, "sources", is_transposed ? conv->outputs : conv->inputs);
  belay_cuda_integer(b, "count", result->numel);
  belay_cuda_launch(b, belay_cuda_grid_for(result->numel, 256));
}

void belay_cuda_lower_conv(belay_cuda_builder *b, const belay_call *call) {
  convolve(b, call, false);
}

void belay_cuda_lower_conv_transposed(belay_cuda_builder *b, const belay_call *call) {
  convolve(b, call, true);
}

void belay_cuda_lower_conv_weight(belay_cuda_builder *b, const belay_call *call) {
  if (uses_library(b, call, BELAY_CONV_W)) return;
  const belay_conv *conv = call->params;
  const belay_axis *axes = conv->window.axes;
  const int64_t dims[] = {conv->groups,   conv->outputs,  conv->inputs,
                          axes[0].kernel, axes[1].kernel, axes[2].kernel};
  belay_cuda_begin(b, "conv_weight", "device/cuda/kernels/conv/direct_weight.cuh");
  belay_cuda_operand(b, "x", &call->inputs[0]);
  belay_cuda_operand(b, "y", &call->inputs[1]);
  belay_cuda_operand(b, "result", &call->outputs[0]);
  belay_cuda_window(b, &conv->window);
  belay_cuda_shape(b, "weights", dims, 3 + BELAY_AXES);
  belay_cuda_integer(b, "batch", conv->batch);
  belay_cuda_integer(b, "groups", conv->groups);
  // Enough warps that each thread has about eight products.
  const int64_t terms = conv->batch * belay_window_outputs(&conv->window);
  const int32_t threads = 32 * (int32_t)belay_min(terms / 256 + 1, 32);
  belay_cuda_launch(b, (belay_cuda_grid){{call->outputs[0].numel}, threads, 0});
}

void belay_cuda_lower_unfold_planes(belay_cuda_builder *b, const belay_call *call) {
  const belay_axis *axes = &((const belay_window *)call->params)->axes[BELAY_HEIGHT];
  const belay_view planes = belay_cuda_as_bits(&call->inputs[0]);
  const belay_view columns = belay_cuda_as_bits(&call->outputs[0]);
  const int64_t elements[] = {1, axes[0].kernel, axes[1].kernel, axes[0].output, axes[1].output};
  belay_cuda_begin(b, "unfold_planes", "device/cuda/kernels/conv/unfold.cuh");
  belay_cuda_operand(b, "planes", &planes);
  belay_cuda_operand(b, "columns", &columns);
  belay_cuda_window(b, call->params);
  belay_cuda_shape(b, "elements", elements, BELAY_COUNT_OF(elements));
  belay_cuda_launch_items(b, columns.numel);
}

void belay_cuda_lower_fold_columns(belay_cuda_builder *b, const belay_call *call) {
  belay_view columns = call->inputs[0], planes = call->outputs[0];
  const int parts = belay_dtype_in(planes.dtype, BELAY_COMPLEXES) ? 2 : 1;
  if (parts == 2)
    columns.dtype = planes.dtype = planes.dtype == ACL_COMPLEX64 ? ACL_FLOAT : ACL_DOUBLE;
  belay_cuda_begin(b, "fold_columns", "device/cuda/kernels/conv/fold.cuh");
  belay_cuda_constant(b, "PARTS", parts);
  belay_cuda_operand(b, "columns", &columns);
  belay_cuda_operand(b, "planes", &planes);
  belay_cuda_window(b, call->params);
  belay_cuda_integer(b, "count", planes.numel);
  belay_cuda_launch(b, belay_cuda_grid_for(planes.numel * parts, 256));
}
