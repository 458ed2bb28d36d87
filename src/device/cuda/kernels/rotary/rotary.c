#include "device/cuda/kernels/rotary/rotary.h"

#include "device/cuda/kernels/describe.h"
#include "kernels/attention/kernels.h"

void belay_cuda_lower_rotary(belay_cuda_builder *b, const belay_call *call) {
  const belay_rotary_params *params = call->params;
  const belay_view *in = call->inputs;
  const belay_cuda_line operands[] = {
      {"x", &in[0]}, {"cos", &in[1]}, {"sin", &in[2]}, {"y", &call->outputs[0]}};
  const bool is_near = params->distance == 1;
  const int full = belay_cuda_vector_of(in->dtype);
  const int vector = is_near || params->distance % full == 0 ? full : 1;
  const int64_t packs = belay_ceil_div(belay_cuda_line_length(in), is_near ? vector : 2 * vector);
  belay_cuda_begin(b, "rotary", "device/cuda/kernels/rotary/rotary.cuh");
  const int64_t lines = belay_cuda_lines(b, operands, BELAY_COUNT_OF(operands), vector);
  belay_cuda_constant(b, "IS_NEAR", is_near);
  belay_cuda_integer(b, "is_transposed", params->transposed);
  belay_cuda_divider(b, "distance", params->distance);
  belay_cuda_divider(b, "packs", packs);
  belay_cuda_launch_items(b, lines * packs);
}
