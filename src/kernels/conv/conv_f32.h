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

// A sum is cut into blocks of the depth, each of which is summed from zero and in order. That keeps
// the rounding error of long sums small. The methods that are built on the register tile all cut
// alike, so the choice among them changes no sum. A block is whole channels if one fits.
#define BELAY_CONV_BLOCK_DEPTH 288
int64_t belay_conv_block_depth(const belay_conv *conv);

// Whether y = w x for each image and group, with planes of y that have no gaps.
bool belay_conv_is_pointwise(const belay_conv_job *job);

// Whether `count` equal items keep all the threads busy to nearly the end.
bool belay_conv_shares_evenly(int64_t count);

// The longest evenly spaced run of a channel of y from a pixel on. Pixels are the window's outputs,
// numbered through the batch.
typedef struct belay_conv_run {
  float *y;
  int64_t stride, count;
} belay_conv_run;
belay_conv_run belay_conv_y_run(const belay_conv_job *job, int64_t channel, int64_t pixel);

typedef struct belay_conv_method {
  // About the time of make_y for a group, in multiply-adds of vectors. It is infinite for a job
  // that the method cannot do, and zero for one that it must.
  double (*cost)(const belay_conv_job *job);
  belay_status (*make_y)(const belay_conv_job *job);
  belay_status (*make_w)(const belay_conv_job *job);  // optional
} belay_conv_method;

// Each has a file of its name. The last takes any job.
BELAY_ISA_DECLARE(belay_conv_method, belay_conv_depthwise);
BELAY_ISA_DECLARE(belay_conv_method, belay_conv_direct);
extern const belay_conv_method belay_conv_product;
BELAY_ISA_DECLARE(belay_conv_method, belay_conv_pointwise);
BELAY_ISA_DECLARE(belay_conv_method, belay_conv_channels);
BELAY_ISA_DECLARE(belay_conv_method, belay_conv_packed);

// Runs the cheapest method. The result has elements.
belay_status belay_conv_make_y(const belay_conv_job *job);
belay_status belay_conv_make_w(const belay_conv_job *job);

#endif  // BELAY_KERNELS_CONV_CONV_F32_H_
