#include "device/cuda/kernels/shape/shape.h"

#include "device/cuda/kernels/describe.h"
#include "kernels/factory/sequence.h"
#include "kernels/shape/shape.h"

void belay_cuda_lower_cat(belay_cuda_builder *b, const belay_call *call) {
  int64_t start = 0;
  for (const belay_view *x = call->inputs; x < call->inputs + call->input_count; ++x) {
    const belay_view slice = belay_cat_next_slice(call->params, &call->outputs[0], x, &start);
    belay_cuda_assign(b, &slice, x);
  }
}

void belay_cuda_lower_triangle(belay_cuda_builder *b, const belay_call *call) {
  const belay_triangle_params *params = call->params;
  const belay_view x = belay_cuda_as_bits(&call->inputs[0]);
  const belay_view y = belay_cuda_as_bits(&call->outputs[0]);
  const int vector = belay_cuda_vector_of(x.dtype);
  const int64_t packs = belay_ceil_div(belay_cuda_line_length(&x), vector);
  belay_cuda_begin(b, "triangle", "device/cuda/kernels/shape/triangle.cuh");
  const int64_t lines = belay_cuda_lines(b, (belay_cuda_line[]){{"x", &x}, {"y", &y}}, 2, vector);
  belay_cuda_divider(b, "packs", packs);
  belay_cuda_divider(b, "rows", x.dims[x.rank - 2]);
  belay_cuda_integer(b, "first_edge", params->diagonal + !params->upper);
  belay_cuda_integer(b, "is_upper", params->upper);
  belay_cuda_launch_items(b, lines * packs);
}

void belay_cuda_lower_sequence(belay_cuda_builder *b, const belay_call *call) {
  const belay_sequence_params *params = call->params;
  const belay_view *out = &call->outputs[0];
  if (!belay_cuda_converts_all(b, call)) return;
  belay_cuda_begin(b, "sequence", "device/cuda/kernels/shape/sequence.cuh");
  belay_cuda_operand(b, "out", out);
  belay_cuda_integer(b, "out_step", out->strides[0]);
  belay_cuda_double(b, "start", params->start);
  belay_cuda_double(b, "step", params->step);
  belay_cuda_integer(b, "integer_start", params->integer_start);
  belay_cuda_integer(b, "integer_step", params->integer_step);
  belay_cuda_launch_items(b, out->numel);
}
