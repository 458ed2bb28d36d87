#include <math.h>

#include "kernels/vision/boxes.h"

static float upright_iou(const float a[4], const float b[4]) {
  float shared = 1, area_a = 1, area_b = 1;
  for (int d = 0; d < 2; ++d) {
    const float low = fmaxf(fminf(a[d], a[2 + d]), fminf(b[d], b[2 + d]));
    const float high = fminf(fmaxf(a[d], a[2 + d]), fmaxf(b[d], b[2 + d]));
    shared *= fmaxf(high - low, 0);
    area_a *= fabsf(a[2 + d] - a[d]);
    area_b *= fabsf(b[2 + d] - b[d]);
  }
  return shared > 0 ? shared / (area_a + area_b - shared) : 0;
}

static float rotated_iou(const float a[5], const float b[5]) {
  const double shared = belay_rotated_intersection(a, b);
  return shared > 0 ? (float)(shared / ((double)a[2] * a[3] + (double)b[2] * b[3] - shared)) : 0;
}

static belay_status run_lines(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const int64_t n = call->inputs[0].dims[1], width = call->inputs[0].dims[2];
  const int64_t most = call->outputs[0].dims[1];
  const float limit = *(const float *)call->inputs[2].data;
  for (int64_t line = begin; line < end; ++line) {
    const float *boxes = (const float *)call->inputs[0].data + line * n * width;
    const int64_t *order = (const int64_t *)call->inputs[1].data + line * n;
    const bool *eligible = (const bool *)call->inputs[3].data + line * n;
    int64_t *picks = (int64_t *)call->outputs[0].data + line * most;
    bool *kept = (bool *)call->outputs[2].data + line * n;
    int64_t count = 0;
    for (int64_t i = 0; i < n; ++i) {
      const float *box = boxes + order[i] * width;
      bool keeps = count < most && eligible[order[i]];
      for (int64_t k = 0; keeps && k < count; ++k)
        keeps = !((width == 5 ? rotated_iou : upright_iou)(box, boxes + picks[k] * width) > limit);
      kept[order[i]] = keeps;
      if (keeps) picks[count++] = order[i];
    }
    ((int64_t *)call->outputs[1].data)[line] = count;
    while (count < most) picks[count++] = 0;
  }
  return BELAY_OK;
}

static belay_status run(const belay_call *call) {
  return belay_parallel_for(call->inputs[0].dims[0], 1, run_lines, (void *)call);
}

// At most, when no box suppresses another.
static double flops(const belay_call *call) {
  const double each = call->inputs[0].dims[2] == 5 ? 400 : 20;
  return each * (double)call->inputs[0].dims[1] * (double)call->outputs[0].numel / 2;
}

const belay_kernel belay_kernel_suppress = {.name = "suppress", .run = run, .flops = flops};
