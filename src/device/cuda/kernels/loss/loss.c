#include "device/cuda/kernels/loss/loss.h"

#include "device/cuda/kernels/check_range.h"
#include "device/cuda/kernels/describe.h"
#include "kernels/loss/loss.h"

static belay_status explain_class(const int64_t values[BELAY_CUDA_FAULT_VALUES]) {
  return belay_fail_class(values[BELAY_CUDA_CULPRIT], values[BELAY_CUDA_HIGHEST]);
}

// Checks the classes, and begins a kernel that looks them up.
static void begin_lookup(belay_cuda_builder *b, const char *name, const char *file,
                         const belay_call *call, int64_t class_count) {
  const int64_t *ignored = call->params;
  belay_cuda_check_range(
      b, &call->inputs[1],
      &(belay_cuda_range){
          .highest = class_count - 1, .exception = ignored, .explain = explain_class});
  belay_cuda_begin(b, name, file);
  belay_cuda_operand(b, "classes", &call->inputs[1]);
  belay_cuda_operand(b, "weights", &call->inputs[2]);
  belay_cuda_integer(b, "ignored", *ignored);
}

void belay_cuda_lower_nll_loss(belay_cuda_builder *b, const belay_call *call) {
  const belay_view *x = &call->inputs[0];
  begin_lookup(b, "nll_loss", "device/cuda/kernels/loss/nll_loss.cuh", call,
               belay_cuda_line_length(x));
  belay_cuda_operand(b, "losses", &call->outputs[0]);
  belay_cuda_operand(b, "sample_weights", &call->outputs[1]);
  belay_cuda_launch_items(b, belay_cuda_lines(b, &(belay_cuda_line){"x", x}, 1, 1));
}

// The gradient is written whole by one kernel, since a fault would not stop a clearing of memory.
void belay_cuda_lower_nll_loss_backward(belay_cuda_builder *b, const belay_call *call) {
  const belay_view *out = &call->outputs[0];
  const int full = belay_cuda_vector_of(out->dtype);
  const int vector = (uintptr_t)out->data % BELAY_CUDA_ACCESS_BYTES == 0 ? full : 1;
  begin_lookup(b, "nll_loss_backward", "device/cuda/kernels/loss/nll_loss_backward.cuh", call,
               out->dims[1]);
  belay_cuda_operand(b, "gradients", &call->inputs[0]);
  belay_cuda_operand(b, "out", out);
  belay_cuda_shape(b, "out_shape", out->dims, 3);
  belay_cuda_constant(b, "VECTOR", vector);
  belay_cuda_integer(b, "count", out->numel);
  belay_cuda_launch_items(b, belay_ceil_div(out->numel, vector));
}
