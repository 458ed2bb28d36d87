// The float32 loops behind the convolution kernels. They use the worker pool, and fail only for
// want of scratch memory.
#ifndef BELAY_KERNELS_CONV_CONV_F32_H_
#define BELAY_KERNELS_CONV_CONV_F32_H_

#include "base/isa.h"
#include "kernels/conv/conv.h"

// The operands of conv.h. Here the padding may be negative, and there may be no taps.
typedef struct belay_conv_job {
  belay_conv conv;
  const float *x;
  float *w;
  float *y;
  const float *bias;  // or null

  // When y is the result, its planes may have gaps: the strides of a channel, then of each axis.
  int64_t y_plane_stride;
  int64_t y_strides[BELAY_AXES];
} belay_conv_job;

static inline int64_t belay_conv_x_size(const belay_conv *conv) {
  return conv->batch * conv->groups * conv->inputs * belay_window_inputs(&conv->window);
}

// The length of a row of w.
static inline int64_t belay_conv_depth(const belay_conv *conv) {
  return conv->inputs * belay_window_taps(&conv->window);
}

typedef struct belay_conv_table {
  belay_status (*make_y)(const belay_conv_job *job);
  belay_status (*make_w)(const belay_conv_job *job);
} belay_conv_table;

// As matrix products with the patches of x, which are formed a block at a time.
BELAY_ISA_DECLARE(belay_conv_table, belay_conv_packed);

// Straight from x, for groups with too few channels to pay for packing, as in depthwise
// convolution.
// It takes at most BELAY_DIRECT_TAPS_MAX taps.
BELAY_ISA_DECLARE(belay_conv_table, belay_conv_direct);
#define BELAY_DIRECT_TAPS_MAX 1024

#endif  // BELAY_KERNELS_CONV_CONV_F32_H_
