// Convolution in float64 and int64, which the register tile does not take. One loop makes any of
// the three operands: wherever x, w and y meet, it adds the product of two to the third.
#include "kernels/conv/conv.h"

// Both types have eight bytes. Integers wrap.
typedef union element {
  double real;
  uint64_t integer;
} element;

typedef struct wide_job {
  const belay_conv *conv;
  belay_conv_operand result, left, right;
  element *operands[3];
  const element *bias;  // or null
  int64_t sizes[3];     // of a plane of each operand, where that of w is its taps
  bool integers;
} wide_job;

typedef struct meeting {
  const wide_job *job;
  element *at[3];
} meeting;

static void multiply_run(void *context, const belay_window_run *run) {
  const meeting *m = context;
  const wide_job *job = m->job;
  const int64_t starts[] = {run->input, 0, run->output};
  const int64_t steps[] = {run->stride, 0, 1};
  element *to = m->at[job->result] + starts[job->result];
  const element *a = m->at[job->left] + starts[job->left];
  const element *b = m->at[job->right] + starts[job->right];
  const int64_t to_step = steps[job->result], a_step = steps[job->left], b_step = steps[job->right];
  if (job->integers) {
    for (int64_t i = 0; i < run->count; ++i)
      to[i * to_step].integer += a[i * a_step].integer * b[i * b_step].integer;
  } else {
    for (int64_t i = 0; i < run->count; ++i)
      to[i * to_step].real += a[i * a_step].real * b[i * b_step].real;
  }
}

// `input` and `output` count within the group.
static void multiply_planes(const wide_job *job, int64_t image, int64_t group, int64_t input,
                            int64_t output) {
  const belay_conv *conv = job->conv;
  const int64_t planes[] = {(image * conv->groups + group) * conv->inputs + input,
                            (group * conv->outputs + output) * conv->inputs + input,
                            (image * conv->groups + group) * conv->outputs + output};
  if (job->sizes[BELAY_CONV_X] == 0) return;
  meeting m = {.job = job};
  for (int i = 0; i < 3; ++i) m.at[i] = job->operands[i] + planes[i] * job->sizes[i];
  for (int64_t tap = 0; tap < job->sizes[BELAY_CONV_W]; ++tap, ++m.at[BELAY_CONV_W])
    belay_window_visit_tap(&conv->window, tap, multiply_run, &m);
}

static belay_status make_planes(void *context, int64_t begin, int64_t end) {
  const wide_job *job = context;
  const belay_conv *conv = job->conv;
  const int64_t size = job->sizes[job->result];
  const int64_t channels = job->result == BELAY_CONV_Y ? conv->outputs : conv->inputs;
  for (int64_t plane = begin; plane < end; ++plane) {
    const element start = job->bias ? job->bias[plane % (conv->groups * channels)] : (element){0};
    for (int64_t i = 0; i < size; ++i) job->operands[job->result][plane * size + i] = start;
    const int64_t channel = plane % channels;
    const int64_t rest = plane / channels;
    if (job->result == BELAY_CONV_Y) {
      for (int64_t c = 0; c < conv->inputs; ++c)
        multiply_planes(job, rest / conv->groups, rest % conv->groups, c, channel);
    } else if (job->result == BELAY_CONV_X) {
      for (int64_t o = 0; o < conv->outputs; ++o)
        multiply_planes(job, rest / conv->groups, rest % conv->groups, channel, o);
    } else {
      for (int64_t image = 0; image < conv->batch; ++image)
        multiply_planes(job, image, rest / conv->outputs, channel, rest % conv->outputs);
    }
  }
  return BELAY_OK;
}

belay_status belay_conv_run_wide(const belay_call *call, belay_conv_operand result) {
  const belay_conv *conv = call->params;
  const belay_window *window = &conv->window;
  wide_job job = {
      .conv = conv,
      .result = result,
      .left = result == BELAY_CONV_X ? BELAY_CONV_Y : BELAY_CONV_X,
      .right = result == BELAY_CONV_W ? BELAY_CONV_Y : BELAY_CONV_W,
      .bias = belay_view_present(&call->inputs[2]) ? call->inputs[2].data : NULL,
      .sizes = {belay_window_inputs(window), belay_window_taps(window),
                belay_window_outputs(window)},
      .integers = call->outputs[0].dtype == ACL_INT64,
  };
  job.operands[job.left] = call->inputs[0].data;
  job.operands[job.right] = call->inputs[1].data;
  job.operands[result] = call->outputs[0].data;
  return belay_parallel_for(call->outputs[0].numel / job.sizes[result],
                            belay_grain(job.sizes[BELAY_CONV_W] * job.sizes[BELAY_CONV_Y]),
                            make_planes, &job);
}
