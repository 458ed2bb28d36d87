// Plans of the convolution operators, and of the patch matrices that they are made of.
#ifndef BELAY_OPS_CONV_CONV_H_
#define BELAY_OPS_CONV_CONV_H_

#include "ops/conv/window.h"

// The lists are as in belay_window_args.
typedef struct belay_convolution {
  const belay_tensor *input;   // [batch, channels, 1 to 3 more]
  const belay_tensor *weight;  // in PyTorch's layout
  belay_ints stride, padding, dilation;
  int64_t groups;
  bool transposed;
  belay_ints output_padding;  // read only if transposed
} belay_convolution;

// `bias` may be absent.
belay_status belay_plan_convolution(belay_executor *ex, const belay_convolution *convolution,
                                    const belay_tensor *bias, const belay_tensor *out);

// `outs` are the gradients of the input, the weight and the bias. Absent ones are not computed.
belay_status belay_plan_convolution_backward(belay_executor *ex,
                                             const belay_convolution *convolution,
                                             const belay_tensor *grad,
                                             const belay_tensor *const outs[3]);

belay_status belay_plan_depthwise(belay_executor *ex, belay_convolution convolution,
                                  belay_ints kernel, const belay_tensor *bias,
                                  const belay_tensor *out);

// Views of a [time, batch, channels] tensor, and of its [taps, inputs, outputs] weight, in the
// layouts above.
const belay_tensor *belay_from_tbc(belay_executor *ex, const belay_tensor *x);
const belay_tensor *belay_from_tbc_weight(belay_executor *ex, const belay_tensor *weight);

belay_status belay_plan_im2col(belay_executor *ex, const belay_window_args *args,
                               const belay_tensor *self, const belay_tensor *out);
belay_status belay_plan_col2im(belay_executor *ex, const belay_window_args *args,
                               const belay_tensor *columns, belay_ints plane,
                               const belay_tensor *out);

#endif  // BELAY_OPS_CONV_CONV_H_
