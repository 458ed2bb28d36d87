#include "device/cuda/kernels/norm/norm.h"

#include "device/cuda/kernels/describe.h"
#include "kernels/formulas/normalization.h"
#include "kernels/norm/kernels.h"

// The classes of rows, by their ways. See row.cuh.
enum {
  DEPTH = 4,        // elements of a way that registers hold
  TINY_WAYS = 16,   // a few lanes have a row
  WARP_WAYS = 128,  // up to a warp has one
  WAYS_STEP = 256,  // a block has one, with a multiple of this, which is whole warps
  MOST_WAYS = 4096
};

static int vector_for(const belay_view *view) { return belay_dtype_size(view->dtype) == 2 ? 8 : 4; }

// Ends the description of a kernel that includes row.cuh.
static void launch_rows(belay_cuda_builder *b, const belay_cuda_line *operands, int32_t count) {
  const int vector = vector_for(operands[0].view);
  const int64_t rows = belay_cuda_lines(b, operands, count, vector);
  const int64_t length = belay_cuda_line_length(operands[0].view);
  const int64_t needed = belay_ceil_div(length, DEPTH);
  const int ways = needed <= TINY_WAYS ? TINY_WAYS
                   : needed <= WARP_WAYS
                       ? WARP_WAYS
                       : (int)belay_min(belay_round_up(needed, WAYS_STEP), MOST_WAYS);
  const int team = ways / vector;
  const bool shares_block = ways <= WARP_WAYS;
  const int32_t threads = shares_block ? BELAY_CUDA_THREADS : team;
  belay_cuda_constant(b, "DEPTH", DEPTH);
  belay_cuda_constant(b, "IS_HELD", needed <= ways);
  belay_cuda_constant(b, "LANES", shares_block ? team : 0);
  belay_cuda_constant(b, "MOST_THREADS", shares_block ? threads : MOST_WAYS / vector);
  belay_cuda_integer(b, "row_count", rows);
  belay_cuda_double(b, "share", 1 / (double)length);
  belay_cuda_launch(b, (belay_cuda_grid){{belay_ceil_div(rows, threads / team)}, threads, 0});
}

static void lower_softmax(belay_cuda_builder *b, const belay_call *call, bool is_log) {
  const belay_cuda_line operands[] = {{"x", &call->inputs[0]}, {"y", &call->outputs[0]}};
  belay_cuda_begin(b, "softmax", "device/cuda/kernels/norm/softmax.cuh");
  belay_cuda_constant(b, "IS_LOG", is_log);
  launch_rows(b, operands, BELAY_COUNT_OF(operands));
}

static void lower_softmax_backward(belay_cuda_builder *b, const belay_call *call, bool is_log) {
  const belay_cuda_line operands[] = {
      {"dy", &call->inputs[0]}, {"y", &call->inputs[1]}, {"dx", &call->outputs[0]}};
  belay_cuda_begin(b, "softmax_backward", "device/cuda/kernels/norm/softmax_backward.cuh");
  belay_cuda_constant(b, "IS_LOG", is_log);
  launch_rows(b, operands, BELAY_COUNT_OF(operands));
}

void belay_cuda_lower_softmax(belay_cuda_builder *b, const belay_call *call) {
  lower_softmax(b, call, false);
}
void belay_cuda_lower_log_softmax(belay_cuda_builder *b, const belay_call *call) {
  lower_softmax(b, call, true);
}
void belay_cuda_lower_softmax_backward(belay_cuda_builder *b, const belay_call *call) {
  lower_softmax_backward(b, call, false);
}
void belay_cuda_lower_log_softmax_backward(belay_cuda_builder *b, const belay_call *call) {
  lower_softmax_backward(b, call, true);
}

void belay_cuda_lower_normalize(belay_cuda_builder *b, const belay_call *call) {
  const belay_normalize_params *params = call->params;
  const belay_view *in = call->inputs, *out = call->outputs;
  const belay_cuda_line operands[] = {{"x", &in[0]},        {"gamma", &in[1]}, {"beta", &in[2]},
                                      {"residual", &in[3]}, {"y", &out[0]},    {"mean", &out[1]},
                                      {"rstd", &out[2]},    {"sum", &out[3]}};
  belay_cuda_begin(b, "normalize", "device/cuda/kernels/norm/normalize.cuh");
  belay_cuda_formula(b, &belay_formula_norm_rstd, BELAY_LANE_F64);
  belay_cuda_constant(b, "IS_CENTERED", params->centered && in->numel > 0);
  belay_cuda_double(b, "epsilon", params->epsilon);
  launch_rows(b, operands, BELAY_COUNT_OF(operands));
}

void belay_cuda_lower_moments(belay_cuda_builder *b, const belay_call *call) {
  const belay_view *out = call->outputs;
  const belay_cuda_line operands[] = {
      {"x", &call->inputs[0]}, {"mean", &out[0]}, {"remainder", &out[1]}, {"variance", &out[2]}};
  belay_cuda_begin(b, "moments", "device/cuda/kernels/norm/moments.cuh");
  launch_rows(b, operands, BELAY_COUNT_OF(operands));
}

void belay_cuda_lower_gradient_sums(belay_cuda_builder *b, const belay_call *call) {
  const belay_view *in = call->inputs, *out = call->outputs;
  const belay_cuda_line operands[] = {
      {"dy", &in[0]}, {"x", &in[1]}, {"mean", &in[2]}, {"plain", &out[0]}, {"product", &out[1]}};
  belay_cuda_begin(b, "gradient_sums", "device/cuda/kernels/norm/gradient_sums.cuh");
  launch_rows(b, operands, BELAY_COUNT_OF(operands));
}

void belay_cuda_lower_normalize_backward(belay_cuda_builder *b, const belay_call *call) {
  const belay_view *in = call->inputs, *dx = &call->outputs[0], *partials = &call->outputs[1];
  const belay_cuda_line operands[] = {{"dy", &in[0]},   {"x", &in[1]},     {"mean", &in[3]},
                                      {"rstd", &in[4]}, {"gamma", &in[2]}, {"dx", dx}};
  // These come first, since dx may be the memory of dy or x.
  if (partials->numel > 0) {
    const int vector = vector_for(in);
    const int64_t packs = belay_ceil_div(belay_cuda_line_length(in), vector);
    belay_cuda_begin(b, "affine_gradient", "device/cuda/kernels/norm/affine_gradient.cuh");
    belay_cuda_integer(b, "row_count", belay_cuda_lines(b, operands, 4, vector));
    belay_cuda_operand(b, "partials", partials);
    belay_cuda_constant(b, "GROUP", BELAY_NORMALIZE_GROUP);
    belay_cuda_divider(b, "packs", packs);
    belay_cuda_launch_items(b, partials->dims[0] * packs);
  }
  if (dx->numel == 0) return;
  belay_cuda_begin(b, "normalize_backward", "device/cuda/kernels/norm/normalize_backward.cuh");
  belay_cuda_formula(b, &belay_formula_norm_slope, BELAY_LANE_F64);
  belay_cuda_formula(b, &belay_formula_norm_offset, BELAY_LANE_F64);
  belay_cuda_formula(b, &belay_formula_norm_gradient, BELAY_LANE_F32);
  launch_rows(b, operands, BELAY_COUNT_OF(operands));
}
