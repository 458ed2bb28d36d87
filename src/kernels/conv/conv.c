// The convolution kernels. A transposed convolution is turned into ordinary ones.
#include "kernels/conv/conv_f32.h"
#include "kernels/matmul/pack.h"
#include "kernels/prefetch.h"

static const float *bias_of(const belay_call *call) {
  return belay_view_present(&call->inputs[2]) ? call->inputs[2].data : NULL;
}

static belay_status run_conv(const belay_call *call) {
  if (call->outputs[0].dtype != ACL_FLOAT) return belay_conv_run_wide(call, BELAY_CONV_Y);
  const belay_conv *conv = call->params;
  const belay_axis *axes = conv->window.axes;
  return belay_conv_make_y(&(belay_conv_job){
      .conv = *conv,
      .x = call->inputs[0].data,
      .w = call->inputs[1].data,
      .y = call->outputs[0].data,
      .bias = bias_of(call),
      .y_plane_stride = belay_window_outputs(&conv->window),
      .y_strides = {axes[1].output * axes[2].output, axes[2].output, 1},
  });
}

static belay_status run_conv_weight(const belay_call *call) {
  if (call->outputs[0].dtype != ACL_FLOAT) return belay_conv_run_wide(call, BELAY_CONV_W);
  const belay_conv *conv = call->params;
  return belay_conv_make_w(&(belay_conv_job){.conv = *conv,
                                             .x = call->inputs[0].data,
                                             .w = call->outputs[0].data,
                                             .y = call->inputs[1].data});
}

// The elements of x whose indices leave the same remainders by the strides form a phase. They all
// meet the same taps, so a phase is a convolution of y at stride 1 with those taps, reversed. No
// product with an inserted zero is ever computed, and no element is written twice.
typedef struct phase {
  const belay_conv *whole;
  const float *weights;
  int64_t last_tap[BELAY_AXES];  // the whole's tap that comes first in the phase
  int64_t tap_step[BELAY_AXES];
  belay_conv_job job;
} phase;

static void choose_phase(phase *part, int a, int64_t remainder) {
  const belay_axis *axis = &part->whole->window.axes[a];
  const int64_t divisor = belay_gcd(axis->stride, axis->dilation);
  const int64_t step = axis->stride / divisor;
  int64_t last = axis->kernel - 1;
  const int64_t lowest = belay_max(axis->kernel - step, 0);
  while (last >= lowest && (remainder + axis->pad - last * axis->dilation) % axis->stride) --last;
  const bool has_taps = last >= lowest;
  part->last_tap[a] = last;
  part->tap_step[a] = step;
  part->job.conv.window.axes[a] = (belay_axis){
      .input = axis->output,
      .output = belay_ceil_div(axis->input - remainder, axis->stride),
      .kernel = has_taps ? last / step + 1 : 0,
      .stride = 1,
      .dilation = axis->dilation / divisor,
      .pad = has_taps ? (last * axis->dilation - remainder - axis->pad) / axis->stride : 0,
  };
}

// Channels on each side of a block of weights that is transposed while it is in the cache.
enum { GATHER_BLOCK = 16, GATHER_AHEAD = 4 };

// Writes the phase's weights for some blocks of its output channels.
static belay_status gather_weights(void *context, int64_t begin, int64_t end) {
  const phase *part = context;
  const belay_conv *conv = &part->job.conv;
  const int64_t taps = belay_window_taps(&conv->window);
  const int64_t all_taps = belay_window_taps(&part->whole->window);
  const int64_t blocks = belay_ceil_div(conv->outputs, GATHER_BLOCK);
  int64_t *sources = belay_scratch_push((size_t)taps * sizeof *sources);
  if (!sources) return BELAY_OUT_OF_MEMORY;
  for (int64_t t = 0; t < taps; ++t) {
    int64_t index[BELAY_AXES];
    belay_window_split_tap(&conv->window, t, index);
    sources[t] = 0;
    for (int a = 0; a < BELAY_AXES; ++a) {
      sources[t] = sources[t] * part->whole->window.axes[a].kernel + part->last_tap[a] -
                   index[a] * part->tap_step[a];
    }
  }
  for (int64_t item = begin; item < end; ++item) {
    const int64_t group_offset = item / blocks * conv->inputs * conv->outputs;
    const int64_t first = item % blocks * GATHER_BLOCK;
    const int64_t count = belay_min(GATHER_BLOCK, conv->outputs - first);
    if (all_taps == 1) {
      belay_pack_rows(&(belay_matrix){part->weights + group_offset, ACL_FLOAT, 1,
                                      .column_stride = conv->outputs},
                      &(belay_submatrix){first, count, 0, conv->inputs},
                      part->job.w + group_offset + first * conv->inputs, conv->inputs);
      continue;
    }
    for (int64_t c = 0; c < conv->inputs; ++c) {
      const int64_t ahead = (group_offset + (c + GATHER_AHEAD) * conv->outputs + first) * all_taps;
      for (int64_t i = 0; i < count * all_taps; i += BELAY_LINE_BYTES / sizeof(float))
        belay_prefetch(part->weights, (ahead + i) * (int64_t)sizeof(float));
      for (int64_t o = first; o < first + count; ++o) {
        const float *from = part->weights + (group_offset + c * conv->outputs + o) * all_taps;
        float *to = part->job.w + (group_offset + o * conv->inputs + c) * taps;
        for (int64_t t = 0; t < taps; ++t) to[t] = from[sources[t]];
      }
    }
  }
  belay_scratch_pop(sources);
  return BELAY_OK;
}

static belay_status run_conv_transposed(const belay_call *call) {
  if (call->outputs[0].dtype != ACL_FLOAT) return belay_conv_run_wide(call, BELAY_CONV_X);
  const belay_conv *whole = call->params;
  phase part = {.whole = whole,
                .weights = call->inputs[1].data,
                .job = {.conv = *whole,
                        .x = call->inputs[0].data,
                        .w = call->scratch[0].data,
                        .bias = bias_of(call),
                        .y_plane_stride = belay_window_inputs(&whole->window)}};
  belay_conv *conv = &part.job.conv;
  conv->inputs = whole->outputs;
  conv->outputs = whole->inputs;

  int64_t counts[BELAY_AXES];
  for (int a = 0; a < BELAY_AXES; ++a)
    counts[a] = belay_min(whole->window.axes[a].stride, whole->window.axes[a].input);
  for (int64_t number = 0; number < counts[0] * counts[1] * counts[2]; ++number) {
    part.job.y = call->outputs[0].data;
    for (int64_t a = BELAY_AXES - 1, rest = number, dense_stride = 1; a >= 0; --a) {
      choose_phase(&part, (int)a, rest % counts[a]);
      part.job.y += rest % counts[a] * dense_stride;
      part.job.y_strides[a] = whole->window.axes[a].stride * dense_stride;
      rest /= counts[a];
      dense_stride *= whole->window.axes[a].input;
    }
    const int64_t depth = belay_conv_depth(conv);
    if (depth) {
      BELAY_TRY(belay_parallel_for(conv->groups * belay_ceil_div(conv->outputs, GATHER_BLOCK),
                                   belay_grain(GATHER_BLOCK * depth), gather_weights, &part));
    }
    BELAY_TRY(belay_conv_make_y(&part.job));
  }
  return BELAY_OK;
}

static double conv_flops(const belay_call *call) {
  const belay_conv *conv = call->params;
  return 2.0 * (double)conv->batch * (double)conv->groups * (double)conv->outputs *
         (double)belay_conv_depth(conv) * (double)belay_window_outputs(&conv->window);
}

const belay_kernel belay_kernel_conv = {.name = "conv", .run = run_conv, .flops = conv_flops};
const belay_kernel belay_kernel_conv_transposed = {
    .name = "conv_transposed", .run = run_conv_transposed, .flops = conv_flops};
const belay_kernel belay_kernel_conv_weight = {
    .name = "conv_weight", .run = run_conv_weight, .flops = conv_flops};
