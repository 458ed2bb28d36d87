// Counting values into bins.
#include <inttypes.h>

#include "kernels/sort/bins.h"
#include "kernels/sort/sort.h"
#include "kernels/walk.h"

belay_status belay_fail_histogram_range(double low, double high) {
  return belay_fail(BELAY_KERNEL_FAULT, "self ranges from %g to %g, but expected finite values",
                    low, high);
}

static belay_status run_histogram(const belay_call *call) {
  const belay_view *x = &call->inputs[0];
  const double low = belay_view_f64(&call->inputs[1]), high = belay_view_f64(&call->inputs[2]);
  if (!belay_bins_exist(low, high)) return belay_fail_histogram_range(low, high);
  const int64_t bins = call->outputs[0].numel;
  int64_t *counts = call->outputs[0].data;
  memset(counts, 0, (size_t)bins * sizeof *counts);
  for (int64_t i = 0; i < x->numel; ++i) {
    const int64_t bin = x->dtype == ACL_FLOAT
                            ? belay_bin_of(((const float *)x->data)[i], true, low, high, bins)
                            : belay_bin_of(((const double *)x->data)[i], false, low, high, bins);
    if (bin >= 0) ++counts[bin];
  }
  return BELAY_OK;
}

const belay_kernel belay_kernel_histogram = {
    .name = "histogram", .run = run_histogram, .kind = BELAY_TASK_AI_CPU};

belay_status belay_fail_bin(int64_t culprit, int64_t highest) {
  return belay_fail(BELAY_KERNEL_FAULT,
                    "self holds %" PRId64 ", but expected a bin from 0 to %" PRId64, culprit,
                    highest);
}

static belay_status run_bincount(const belay_call *call) {
  const int64_t *numbers = call->inputs[0].data;
  const double *weights = belay_view_present(&call->inputs[1]) ? call->inputs[1].data : NULL;
  const int64_t count = call->inputs[0].numel, bins = call->outputs[0].numel;
  for (int64_t i = 0; i < count; ++i)
    if (numbers[i] < 0 || numbers[i] >= bins) return belay_fail_bin(numbers[i], bins - 1);
  double *totals = call->outputs[0].data;
  for (int64_t bin = 0; bin < bins; ++bin) totals[bin] = 0;
  for (int64_t i = 0; i < count; ++i) totals[numbers[i]] += weights ? weights[i] : 1;
  return BELAY_OK;
}

const belay_kernel belay_kernel_bincount = {.name = "bincount",
                                            .run = run_bincount,
                                            .kind = BELAY_TASK_AI_CPU,
                                            .flags = BELAY_KERNEL_HAS_EFFECTS};
