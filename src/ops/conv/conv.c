#include "ops/conv/conv.h"

#include <inttypes.h>

#include "belay/expect.h"
#include "kernels/conv/conv.h"
#include "ops/reduce/reduce.h"

static belay_status expect_channels(const belay_convolution *c, const belay_conv *conv) {
  const belay_shape *weight = &c->weight->shape;
  if (weight->dims[0] % c->groups) {
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "groups is %" PRId64 ", but must divide the first dimension of %s, %s",
                      c->groups, c->weight->name, belay_shape_text(weight).text);
  }
  const int64_t channels = c->groups * (c->transposed ? conv->outputs : conv->inputs);
  if (c->input->shape.dims[1] != channels) {
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has %" PRId64 " channels, but %s, of shape %s, takes %" PRId64
                      " when groups is %" PRId64,
                      c->input->name, c->input->shape.dims[1], c->weight->name,
                      belay_shape_text(weight).text, channels, c->groups);
  }
  return BELAY_OK;
}

// Gives the kernels' parameters, and the shape of the result.
static belay_status describe(const belay_convolution *c, belay_conv *out_conv,
                             belay_shape *out_shape) {
  BELAY_TRY(belay_expect_rank(c->weight, 3, 2 + BELAY_AXES));
  BELAY_TRY(belay_expect_rank(c->input, c->weight->shape.rank, c->weight->shape.rank));
  BELAY_TRY(belay_expect_range("groups", c->groups, 1, INT32_MAX));
  const int64_t *channels = c->weight->shape.dims;
  BELAY_TRY(belay_expect_each((belay_ints){channels, 2, c->weight->name}, 0, INT32_MAX));
  *out_conv = (belay_conv){.batch = c->input->shape.dims[0],
                           .groups = c->groups,
                           .inputs = channels[1],
                           .outputs = channels[0] / c->groups};
  BELAY_TRY(expect_channels(c, out_conv));

  const int64_t rank = c->weight->shape.rank - 2;
  const belay_window_args args = {rank, belay_plane_of(c->weight, rank), c->stride, c->padding,
                                  .dilation = c->dilation};
  const belay_ints plane = belay_plane_of(c->input, rank);
  if (c->transposed) {
    BELAY_TRY(belay_window_under(&args, plane, c->output_padding, &out_conv->window));
    *out_shape = belay_window_input_shape(&out_conv->window, c->input);
  } else {
    BELAY_TRY(belay_window_over(&args, plane, &out_conv->window));
    *out_shape = belay_window_output_shape(&out_conv->window, c->input);
  }
  out_shape->dims[1] = c->groups * (c->transposed ? out_conv->inputs : out_conv->outputs);
  return BELAY_OK;
}

// Runs one of the three kernels on `inputs`, and gives a result of `shape`.
static const belay_tensor *convolve(belay_executor *ex, const belay_kernel *kernel,
                                    const belay_conv *conv, aclDataType dtype, belay_tensors inputs,
                                    const belay_shape *shape) {
  dtype = belay_dtype_compute(dtype);
  const belay_tensor *result = belay_temporary(ex, dtype, shape);
  const belay_tensor *cast[3] = {0};
  for (int64_t i = 0; i < inputs.count; ++i) cast[i] = belay_cast(ex, inputs.items[i], dtype);
  const bool gathers = kernel == &belay_kernel_conv_transposed && dtype == ACL_FLOAT;
  const belay_tensor *weights =
      gathers ? belay_temporary(ex, dtype, &inputs.items[1]->shape) : NULL;
  const belay_status status =
      belay_record(ex, kernel, .inputs = {cast, 3, NULL}, .outputs = BELAY_TENSORS(result),
                   .scratch = {&weights, gathers, NULL}, BELAY_PARAMS(*conv));
  return status == BELAY_OK ? result : NULL;
}

static const belay_kernel *kernel_for(bool transposed) {
  return transposed ? &belay_kernel_conv_transposed : &belay_kernel_conv;
}

belay_status belay_plan_convolution(belay_executor *ex, const belay_convolution *convolution,
                                    const belay_tensor *bias, const belay_tensor *out) {
  BELAY_TRY(belay_executor_status(ex));
  belay_conv conv;
  belay_shape shape;
  BELAY_TRY(describe(convolution, &conv, &shape));
  BELAY_TRY(belay_expect_shape(bias, BELAY_SHAPE(shape.dims[1])));
  const belay_tensors inputs = BELAY_TENSORS(convolution->input, convolution->weight, bias);
  aclDataType dtype;
  BELAY_TRY(belay_result_dtype(inputs, &dtype));
  BELAY_TRY(belay_expect_can_hold(out, dtype));
  return belay_assign(
      ex, out, convolve(ex, kernel_for(convolution->transposed), &conv, dtype, inputs, &shape));
}

belay_status belay_plan_convolution_backward(belay_executor *ex,
                                             const belay_convolution *convolution,
                                             const belay_tensor *grad,
                                             const belay_tensor *const outs[3]) {
  BELAY_TRY(belay_executor_status(ex));
  const belay_tensor *input = convolution->input;
  const belay_tensor *weight = convolution->weight;
  belay_conv conv;
  belay_shape shape;
  BELAY_TRY(describe(convolution, &conv, &shape));
  BELAY_TRY(belay_expect_shape(grad, &shape));
  aclDataType dtype;
  BELAY_TRY(belay_result_dtype(BELAY_TENSORS(grad, input, weight), &dtype));
  dtype = belay_dtype_compute(dtype);
  if (outs[2]) {
    BELAY_TRY(belay_assign(ex, outs[2], belay_reduce_sum(ex, grad, ~BELAY_DIM(1), false, dtype)));
  }
  // One copy serves both kernels.
  if (outs[0] && outs[1]) grad = belay_contiguous(ex, belay_cast(ex, grad, dtype));
  if (outs[0]) {
    BELAY_TRY(belay_assign(ex, outs[0],
                           convolve(ex, kernel_for(!convolution->transposed), &conv, dtype,
                                    BELAY_TENSORS(grad, weight), &input->shape)));
  }
  if (!outs[1]) return BELAY_OK;
  const belay_tensors x_and_y =
      convolution->transposed ? BELAY_TENSORS(grad, input) : BELAY_TENSORS(input, grad);
  return belay_assign(
      ex, outs[1], convolve(ex, &belay_kernel_conv_weight, &conv, dtype, x_and_y, &weight->shape));
}

belay_status belay_plan_depthwise(belay_executor *ex, belay_convolution convolution,
                                  belay_ints kernel, const belay_tensor *bias,
                                  const belay_tensor *out) {
  int64_t taps[BELAY_AXES];
  BELAY_TRY(belay_expect_rank(convolution.input, 4, 4));
  BELAY_TRY(belay_expect_rank(convolution.weight, 4, 4));
  BELAY_TRY(belay_axes_read(kernel, 2, 1, taps));
  BELAY_TRY(belay_expect_shape(
      convolution.weight, BELAY_SHAPE(convolution.weight->shape.dims[0], 1, taps[1], taps[2])));
  convolution.groups = convolution.input->shape.dims[1];
  return belay_plan_convolution(ex, &convolution, bias, out);
}

static const belay_tensor *permute_rank_3(belay_executor *ex, const belay_tensor *x,
                                          const int64_t *order) {
  const belay_status status = belay_expect_rank(x, 3, 3);
  return status == BELAY_OK ? belay_permute(ex, x, order) : belay_executor_fail(ex, status);
}

const belay_tensor *belay_from_tbc(belay_executor *ex, const belay_tensor *x) {
  return permute_rank_3(ex, x, (const int64_t[]){1, 2, 0});
}

const belay_tensor *belay_from_tbc_weight(belay_executor *ex, const belay_tensor *weight) {
  return permute_rank_3(ex, weight, (const int64_t[]){2, 1, 0});
}
