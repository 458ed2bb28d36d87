// Convolution with a single tap, as one matrix product for each image and group. That prefetches
// the weights as it goes and wastes few lanes, so it suits deep layers over small planes.
#include <math.h>

#include "kernels/conv/conv_f32.h"
#include "kernels/matmul/gemm.h"

static belay_status make_y(const belay_conv_job *job) {
  const belay_conv *conv = &job->conv;
  const int64_t plane = belay_window_outputs(&conv->window);
  const int64_t x_size = conv->inputs * plane, y_size = conv->outputs * plane;
  return belay_gemm_run_batch(
      &(belay_gemm){
          conv->outputs, plane, conv->inputs, .a = {.data = job->w, ACL_FLOAT, conv->inputs, 1},
          .b = {.data = job->x, ACL_FLOAT, plane, 1}, .c = {.data = job->y, ACL_FLOAT, plane, 1},
          .addend = {.data = job->bias, ACL_FLOAT, 1, 0}, .alpha = 1, .beta = 1},
      &(belay_gemm_batch){2,
                          {conv->batch, conv->groups},
                          {[BELAY_GEMM_A] = {0, conv->outputs * conv->inputs},
                           [BELAY_GEMM_B] = {conv->groups * x_size, x_size},
                           [BELAY_GEMM_C] = {conv->groups * y_size, y_size},
                           [BELAY_GEMM_ADDEND] = {0, job->bias ? conv->outputs : 0}}});
}

// It sums in an order of its own, so the choice may not depend on the batch. The bounds are
// from the layers of ResNet and MobileNet.
static double cost(const belay_conv_job *job) {
  const int64_t plane = belay_window_outputs(&job->conv.window);
  const bool pays =
      job->conv.inputs >= 160 && job->conv.outputs >= 128 && plane >= 16 && plane <= 256;
  return pays && belay_conv_is_pointwise(job) ? 0 : INFINITY;
}

const belay_conv_method belay_conv_product = {.cost = cost, .make_y = make_y};
