// The lowerings of resizing, which evaluate the CPU's filters on the GPU.
#include "device/cuda/kernels/resample/resample.h"

#include <string.h>

static void add_axes(belay_cuda_builder *b, const belay_resampling *axes, int32_t count) {
  enum { WORDS = sizeof *axes / sizeof(int64_t) };
  int64_t words[3 * WORDS];
  memcpy(words, axes, (size_t)count * sizeof *axes);
  belay_cuda_integers(b, "axes", words, count * WORDS);
}

static void launch(belay_cuda_builder *b, const belay_call *call) {
  belay_cuda_operand(b, "x", &call->inputs[0]);
  belay_cuda_operand(b, "y", &call->outputs[0]);
  belay_cuda_integer(b, "count", call->outputs[0].numel);
  belay_cuda_launch(b, belay_cuda_grid_for(call->outputs[0].numel, 256));
}

void belay_cuda_lower_resize_nearest(belay_cuda_builder *b, const belay_call *call) {
  const belay_resampling *axes = call->params;
  belay_cuda_begin(b, "resize_nearest", "device/cuda/kernels/resample/nearest.cuh");
  add_axes(b, axes, 3);
  belay_cuda_shape(b, "planes", (int64_t[]){1, axes[0].outputs, axes[1].outputs, axes[2].outputs},
                   4);
  launch(b, call);
}

static void add_table(belay_cuda_builder *b, const void *spans, const void *weights,
                      int64_t width) {
  belay_cuda_pointer(b, "spans", "int32_t", spans);
  belay_cuda_pointer(b, "weights", "double", weights);
  belay_cuda_integer(b, "width", width);
}

void belay_cuda_lower_resample(belay_cuda_builder *b, const belay_call *call) {
  const belay_resample_pass *pass = call->params;
  const belay_resampling *axis = &pass->axis;
  const int64_t width = belay_resampling_width(axis);
  const void *spans = belay_cuda_scratch(b, axis->outputs * 2 * (int64_t)sizeof(int32_t));
  const void *weights =
      belay_cuda_scratch(b, belay_resampling_reach(axis) * width * (int64_t)sizeof(double));
  belay_cuda_begin(b, "resample_taps", "device/cuda/kernels/resample/taps.cuh");
  add_axes(b, axis, 1);
  add_table(b, spans, weights, width);
  belay_cuda_launch(b, belay_cuda_grid_for(axis->outputs, 128));

  const int64_t results[] = {1, pass->transposed ? axis->inputs : axis->outputs, pass->inner};
  belay_cuda_begin(b, "resample", "device/cuda/kernels/resample/pass.cuh");
  belay_cuda_constant(b, "IS_TRANSPOSED", pass->transposed);
  add_table(b, spans, weights, width);
  belay_cuda_shape(b, "results", results, 3);
  belay_cuda_integer(b, "sources", pass->transposed ? axis->outputs : axis->inputs);
  launch(b, call);
}
