#include <inttypes.h>
#include <math.h>

#include "kernels/convert.h"
#include "kernels/random/random.h"
#include "kernels/walk.h"

belay_status belay_fail_weight(double weight, int64_t row) {
  return belay_fail(BELAY_KERNEL_FAULT,
                    "self holds %g in row %" PRId64 ", but a weight must be at least 0", weight,
                    row);
}

belay_status belay_fail_total_weight(double total, int64_t row) {
  return belay_fail(BELAY_KERNEL_FAULT,
                    "row %" PRId64 " of self sums to %g, but must have a positive, finite sum", row,
                    total);
}

// Leaves the running sums of each row's weights in the scratch.
static belay_status accumulate(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const belay_view *weights = &call->inputs[0];
  const int64_t width = weights->dims[1];
  for (int64_t row = begin; row < end; ++row) {
    double *sums = (double *)call->scratch[0].data + row * width;
    belay_converter(ACL_DOUBLE, weights->dtype)(width, sums, 1, belay_view_at(weights, row * width),
                                                1);
    double total = 0;
    for (int64_t i = 0; i < width; ++i) {
      if (!(sums[i] >= 0)) return belay_fail_weight(sums[i], row);
      total += sums[i];
      sums[i] = total;
    }
    if (total == 0 || isinf(total)) return belay_fail_total_weight(total, row);
  }
  return BELAY_OK;
}

// A draw falls in the first category whose running sum exceeds it, which never has weight zero.
static belay_status pick(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const int64_t width = call->inputs[0].dims[1];
  const double *draws = call->inputs[1].data;
  int64_t *picks = call->outputs[0].data;
  for (int64_t i = begin; i < end; ++i) {
    const double *sums =
        (const double *)call->scratch[0].data + i / call->inputs[1].dims[1] * width;
    const double target = draws[i] * sums[width - 1];
    int64_t low = 0;
    for (int64_t high = width - 1; low < high;) {
      const int64_t middle = low + (high - low) / 2;
      if (sums[middle] > target)
        high = middle;
      else
        low = middle + 1;
    }
    picks[i] = low;
  }
  return BELAY_OK;
}

static belay_status run(const belay_call *call) {
  enum { SEARCH_COST = 64 };
  const int64_t *dims = call->inputs[0].dims;
  BELAY_TRY(belay_parallel_for(dims[0], belay_grain(dims[1]), accumulate, (void *)call));
  if (!belay_view_present(&call->inputs[1])) return BELAY_OK;
  return belay_parallel_for(call->inputs[1].numel, belay_grain(SEARCH_COST), pick, (void *)call);
}

const belay_kernel belay_kernel_pick_categories = {
    .name = "pick_categories", .run = run, .flags = BELAY_KERNEL_HAS_EFFECTS};
