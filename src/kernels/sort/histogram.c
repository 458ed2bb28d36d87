// Counting values into bins.
#include <inttypes.h>

#include "kernels/index/range.h"
#include "kernels/sort/bins.h"
#include "kernels/sort/sort.h"
#include "kernels/walk.h"

belay_status belay_fail_histogram_range(double low, double high) {
  return belay_fail(BELAY_KERNEL_FAULT, "self ranges from %g to %g, but expected finite values",
                    low, high);
}

static inline __attribute__((always_inline)) void count_into_bins(bool is_float, const void *x,
                                                                  int64_t count, double low,
                                                                  double high, int64_t bins,
                                                                  int64_t *counts) {
  for (int64_t i = 0; i < count; ++i) {
    const double value = is_float ? ((const float *)x)[i] : ((const double *)x)[i];
    const int64_t bin = belay_bin_of(value, is_float, low, high, bins);
    if (bin >= 0) ++counts[bin];
  }
}

static belay_status run_histogram(const belay_call *call) {
  const belay_view *x = &call->inputs[0];
  const double low = belay_view_f64(&call->inputs[1]), high = belay_view_f64(&call->inputs[2]);
  if (!belay_bins_exist(low, high)) return belay_fail_histogram_range(low, high);
  const int64_t bins = call->outputs[0].numel;
  int64_t *counts = call->outputs[0].data;
  memset(counts, 0, (size_t)bins * sizeof *counts);
  if (x->dtype == ACL_FLOAT)
    count_into_bins(true, x->data, x->numel, low, high, bins, counts);
  else
    count_into_bins(false, x->data, x->numel, low, high, bins, counts);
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
  const bool all_fit = belay_indices_are_within(numbers, true, count, 0, bins - 1);
  for (int64_t i = 0; !all_fit && i < count; ++i)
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
