// Counting values into bins.
#include <inttypes.h>
#include <math.h>

#include "kernels/sort/sort.h"
#include "kernels/walk.h"

static belay_status run_histogram(const belay_call *call) {
  const belay_view *x = &call->inputs[0];
  double low = belay_view_f64(&call->inputs[1]), high = belay_view_f64(&call->inputs[2]);
  if (!isfinite(low) || !isfinite(high))
    return belay_fail(BELAY_KERNEL_FAULT, "self ranges from %g to %g, but expected finite values",
                      low, high);
  if (low == high) {
    low -= 1;
    high += 1;
  }
  const int64_t bins = call->outputs[0].numel;
  int64_t *counts = call->outputs[0].data;
  memset(counts, 0, (size_t)bins * sizeof *counts);
  for (int64_t i = 0; i < x->numel; ++i) {
    // In the values' own precision, so that one on the edge of a bin goes where PyTorch puts it.
    double place;
    if (x->dtype == ACL_FLOAT) {
      const float value = ((const float *)x->data)[i];
      if (!(value >= (float)low && value <= (float)high)) continue;
      place = (value - (float)low) * (float)bins / ((float)high - (float)low);
      if (!isfinite(place)) place = (value - low) / (high - low) * (double)bins;
    } else {
      const double value = ((const double *)x->data)[i];
      if (!(value >= low && value <= high)) continue;
      place = (value - low) * (double)bins / (high - low);
    }
    ++counts[place < (double)bins ? (int64_t)fmax(place, 0) : bins - 1];
  }
  return BELAY_OK;
}

const belay_kernel belay_kernel_histogram = {
    .name = "histogram", .run = run_histogram, .kind = BELAY_TASK_AI_CPU};

static belay_status run_bincount(const belay_call *call) {
  const int64_t *numbers = call->inputs[0].data;
  const double *weights = belay_view_present(&call->inputs[1]) ? call->inputs[1].data : NULL;
  const int64_t count = call->inputs[0].numel, bins = call->outputs[0].numel;
  for (int64_t i = 0; i < count; ++i)
    if (numbers[i] < 0 || numbers[i] >= bins)
      return belay_fail(BELAY_KERNEL_FAULT,
                        "self holds %" PRId64 ", but expected a bin from 0 to %" PRId64, numbers[i],
                        bins - 1);
  double *totals = call->outputs[0].data;
  for (int64_t bin = 0; bin < bins; ++bin) totals[bin] = 0;
  for (int64_t i = 0; i < count; ++i) totals[numbers[i]] += weights ? weights[i] : 1;
  return BELAY_OK;
}

const belay_kernel belay_kernel_bincount = {.name = "bincount",
                                            .run = run_bincount,
                                            .kind = BELAY_TASK_AI_CPU,
                                            .flags = BELAY_KERNEL_HAS_EFFECTS};
