#include "kernels/matmul/distance.h"

#include <math.h>
#include <string.h>

#include "kernels/doubles.h"

static double distance(const double *x, const double *y, int64_t count, double p) {
  if (p == 1) return BELAY_ISA_SELECT(belay_doubles)->sum_gaps(count, x, y, false);
  if (p == 2) return sqrt(BELAY_ISA_SELECT(belay_doubles)->sum_gaps(count, x, y, true));
  double total = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double gap = fabs(x[i] - y[i]);
    if (isinf(p))
      total = gap > total || isnan(gap) ? gap : total;
    else
      total += p == 0 ? gap != 0 : pow(gap, p);
  }
  return p == 0 || isinf(p) ? total : pow(total, 1 / p);
}

// The derivative of a distance of `whole` by one of its differences.
static double slope(double difference, double whole, double p) {
  if (p == 0 || difference == 0) return 0;
  const double share = fabs(difference) / whole;
  return copysign(isinf(p) ? share == 1 : pow(share, p - 1), difference);
}

// A row of x, and the `count` rows that it meets.
typedef struct meeting {
  const double *x, *others;
  int64_t count, width;
  double p;
} meeting;

static meeting meeting_of(const belay_call *call, int64_t row) {
  const belay_view *x = &call->inputs[0];
  const belay_view *y = &call->inputs[call->input_count > 1];
  const int64_t width = x->dims[x->rank - 1];
  const int64_t count = y->dims[y->rank - 2];
  return (meeting){(const double *)x->data + row * width,
                   (const double *)y->data + row / x->dims[x->rank - 2] * count * width, count,
                   width, *(const double *)call->params};
}

static belay_status measure_rows(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const bool pairs = call->input_count == 1;
  for (int64_t row = begin; row < end; ++row) {
    const meeting m = meeting_of(call, row);
    double *out =
        (double *)call->outputs[0].data + row * m.count - (pairs ? row * (row + 1) / 2 : 0);
    for (int64_t j = pairs ? row + 1 : 0; j < m.count; ++j)
      *out++ = distance(m.x, m.others + j * m.width, m.width, m.p);
  }
  return BELAY_OK;
}

static belay_status differentiate_rows(void *context, int64_t begin, int64_t end) {
  const belay_doubles_table *loops = BELAY_ISA_SELECT(belay_doubles);
  const belay_call *call = context;
  for (int64_t row = begin; row < end; ++row) {
    const meeting m = meeting_of(call, row);
    const double *grad = (const double *)call->inputs[2].data + row * m.count;
    double *out = (double *)call->outputs[0].data + row * m.width;
    memset(out, 0, sizeof(double) * (size_t)m.width);
    for (int64_t j = 0; j < m.count; ++j) {
      const double *other = m.others + j * m.width;
      const double whole = m.p == 1 ? 1 : distance(m.x, other, m.width, m.p);
      if (m.p == 1 || m.p == 2) {
        loops->add_gaps(m.width, out, m.x, other, grad[j] / whole, m.p == 1);
        continue;
      }
      for (int64_t i = 0; i < m.width; ++i)
        out[i] += grad[j] * slope(m.x[i] - other[i], whole, m.p);
    }
  }
  return BELAY_OK;
}

static belay_status for_each_row(const belay_call *call, belay_range_fn body) {
  const belay_view *x = &call->inputs[0];
  const meeting first = meeting_of(call, 0);
  return belay_parallel_for(belay_dims_product(x->dims, x->rank - 1),
                            belay_grain(first.count * first.width), body, (void *)call);
}

static belay_status measure(const belay_call *call) { return for_each_row(call, measure_rows); }

static belay_status differentiate(const belay_call *call) {
  return for_each_row(call, differentiate_rows);
}

const belay_kernel belay_kernel_cross_distance = {.name = "cdist", .run = measure};
const belay_kernel belay_kernel_cross_distance_backward = {.name = "cdist_backward",
                                                           .run = differentiate};
const belay_kernel belay_kernel_pair_distance = {.name = "pdist", .run = measure};
