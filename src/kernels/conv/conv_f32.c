#include "kernels/conv/conv_f32.h"

#include <math.h>

int64_t belay_conv_block_depth(const belay_conv *conv) {
  enum { SQUARE = 16 };  // channels whose weights transpose without an edge
  const int64_t depth = belay_conv_depth(conv);
  if (depth <= BELAY_CONV_BLOCK_DEPTH) return belay_max(depth, 1);
  const int64_t taps = belay_window_taps(&conv->window);
  const int64_t unit = taps > BELAY_CONV_BLOCK_DEPTH            ? 1
                       : taps > BELAY_CONV_BLOCK_DEPTH / SQUARE ? taps
                                                                : taps * SQUARE;
  const int64_t units = belay_ceil_div(depth, unit);
  return unit * belay_ceil_div(units, belay_ceil_div(units, BELAY_CONV_BLOCK_DEPTH / unit));
}

bool belay_conv_is_pointwise(const belay_conv_job *job) {
  const belay_conv *conv = &job->conv;
  bool fits = conv->inputs > 0 && job->y_plane_stride == belay_window_outputs(&conv->window);
  for (int a = 0; a < BELAY_AXES; ++a) {
    const belay_axis *axis = &conv->window.axes[a];
    fits &= axis->kernel == 1 && axis->pad == 0 && axis->input == axis->output &&
            (axis->stride == 1 || axis->input == 1);
  }
  return fits;
}

bool belay_conv_shares_evenly(int64_t count) {
  return belay_round_up(count, belay_thread_count()) - count <= count / 12;
}

belay_conv_run belay_conv_y_run(const belay_conv_job *job, int64_t channel, int64_t pixel) {
  const belay_conv *conv = &job->conv;
  const int64_t plane = belay_window_outputs(&conv->window);
  const int64_t width = conv->window.axes[BELAY_WIDTH].output;
  float *y =
      job->y + (pixel / plane * conv->groups * conv->outputs + channel) * job->y_plane_stride;
  int64_t rest = pixel % plane;
  if (job->y_plane_stride == plane) return (belay_conv_run){y + rest, 1, plane - rest};
  for (int a = BELAY_AXES - 1; a >= 0; --a) {
    y += rest % conv->window.axes[a].output * job->y_strides[a];
    rest /= conv->window.axes[a].output;
  }
  return (belay_conv_run){y, job->y_strides[BELAY_WIDTH], width - pixel % width};
}

static const belay_conv_method *cheapest(const belay_conv_job *job, bool makes_w) {
  const belay_conv_method *const methods[] = {BELAY_ISA_SELECT(belay_conv_depthwise),
                                              BELAY_ISA_SELECT(belay_conv_direct),
                                              &belay_conv_product,
                                              BELAY_ISA_SELECT(belay_conv_pointwise),
                                              BELAY_ISA_SELECT(belay_conv_channels),
                                              BELAY_ISA_SELECT(belay_conv_packed)};
  const size_t count = sizeof methods / sizeof methods[0];
  const belay_conv_method *best = methods[count - 1];
  double least = INFINITY;
  for (size_t i = 0; i < count && least > 0; ++i) {
    const double cost = makes_w && !methods[i]->make_w ? INFINITY : methods[i]->cost(job);
    if (cost < least) {
      best = methods[i];
      least = cost;
    }
  }
  return best;
}

belay_status belay_conv_make_y(const belay_conv_job *job) {
  return cheapest(job, false)->make_y(job);
}

belay_status belay_conv_make_w(const belay_conv_job *job) {
  return cheapest(job, true)->make_w(job);
}
