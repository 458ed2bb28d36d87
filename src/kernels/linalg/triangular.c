#include "kernels/linalg/triangular.h"

#include "base/arith.h"
#include "kernels/doubles.h"
#include "kernels/walk.h"

// Columns of B are independent. A band of this many is solved together, from the cache.
enum { BAND = 64 };

typedef struct band {
  const void *a;
  const int64_t *a_strides;
  void *x;
  int64_t x_stride;
  int64_t order, columns;
} band;

// Takes the solved rows [first, end) out of `row`, whose coefficients are `a`.
static void eliminate_reals(const band *s, double *row, const double *a, int64_t first,
                            int64_t end) {
  belay_weighted_rows held = {.dtype = ACL_DOUBLE};
  for (int64_t p = first; p < end; ++p)
    belay_weighted_rows_add(&held, s->columns, row, (const double *)s->x + p * s->x_stride,
                            -a[p * s->a_strides[1]]);
  belay_weighted_rows_flush(&held, s->columns, row);
}

static void eliminate_complexes(const band *s, double _Complex *row, const double _Complex *a,
                                int64_t first, int64_t end) {
  for (int64_t p = first; p < end; ++p) {
    const double _Complex weight = -a[p * s->a_strides[1]];
    const double _Complex *solved = (const double _Complex *)s->x + p * s->x_stride;
    for (int64_t j = 0; j < s->columns; ++j) row[j] += weight * solved[j];
  }
}

#define DEFINE_SOLVE(name, T, eliminate)                                         \
  static void name(const band *s, const belay_triangular_params *params) {       \
    for (int64_t step = 0; step < s->order; ++step) {                            \
      const int64_t i = params->upper ? s->order - 1 - step : step;              \
      const T *a = (const T *)s->a + i * s->a_strides[0];                        \
      T *restrict row = (T *)s->x + i * s->x_stride;                             \
      const int64_t first = params->upper ? i + 1 : 0;                           \
      eliminate(s, row, a, first, first + step);                                 \
      if (params->unit_diagonal) continue;                                       \
      for (int64_t j = 0; j < s->columns; ++j) row[j] /= a[i * s->a_strides[1]]; \
    }                                                                            \
  }

DEFINE_SOLVE(solve_real, double, eliminate_reals)
DEFINE_SOLVE(solve_complex, double _Complex, eliminate_complexes)

static belay_status solve_bands(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const belay_view *a = &call->inputs[0];
  const belay_view *x = &call->outputs[0];
  const int64_t order = x->dims[x->rank - 2];
  const int64_t columns = x->dims[x->rank - 1];
  const int64_t bands = belay_ceil_div(columns, BAND);
  belay_walk walk;
  belay_walk_init(&walk, a->dims, a->rank - 2);
  belay_walk_add(&walk, a->strides);
  for (int64_t item = begin; item < end; ++item) {
    const int64_t column = item % bands * BAND;
    belay_walk_seek(&walk, item / bands);
    const band s = {.a = belay_view_at(a, walk.offsets[0]),
                    .a_strides = a->strides + a->rank - 2,
                    .x = belay_view_at(x, item / bands * order * columns + column),
                    .x_stride = columns,
                    .order = order,
                    .columns = belay_min(BAND, columns - column)};
    (x->dtype == ACL_DOUBLE ? solve_real : solve_complex)(&s, call->params);
  }
  return BELAY_OK;
}

static belay_status run(const belay_call *call) {
  const belay_view *x = &call->outputs[0];
  const int64_t order = x->dims[x->rank - 2];
  const int64_t columns = x->dims[x->rank - 1];
  return belay_parallel_for(x->numel / order / columns * belay_ceil_div(columns, BAND),
                            belay_grain(order * order), solve_bands, (void *)call);
}

const belay_kernel belay_kernel_triangular_solve = {
    .name = "triangular_solve",
    .run = run,
    .strided = BELAY_INPUT(0),
    .updates = BELAY_OUTPUT(0),
};
