// Matrix products in float64, complex128 and int64, by plain loops.
#include "base/arith.h"
#include "kernels/matmul/matmul.h"
#include "kernels/walk.h"

// A band of this many columns of B is reused from the cache for every row of A.
enum { BAND = 8 };

// One row of one band.
typedef void row_fn(int64_t depth, int64_t count, const void *a, int64_t a_stride, const void *b,
                    const int64_t b_strides[2], void *c);

// A full, dense band has a loop of its own, whose sums the compiler keeps in vectors.
#define DEFINE_ROW(name, T)                                                                      \
  static void name(int64_t depth, int64_t count, const void *a, int64_t a_stride, const void *b, \
                   const int64_t b_strides[2], void *c) {                                        \
    T sums[BAND] = {0};                                                                          \
    for (int64_t p = 0; p < depth; ++p) {                                                        \
      const T x = ((const T *)a)[p * a_stride];                                                  \
      const T *row = (const T *)b + p * b_strides[0];                                            \
      if (count == BAND && b_strides[1] == 1) {                                                  \
        for (int64_t j = 0; j < BAND; ++j) sums[j] += x * row[j];                                \
      } else {                                                                                   \
        for (int64_t j = 0; j < count; ++j) sums[j] += x * row[j * b_strides[1]];                \
      }                                                                                          \
    }                                                                                            \
    memcpy(c, sums, sizeof(T) * (size_t)count);                                                  \
  }

DEFINE_ROW(real_row, double)
DEFINE_ROW(complex_row, double _Complex)
DEFINE_ROW(integer_row, uint64_t)

// Items are the rows of the bands of the matrices, innermost first.
static belay_status multiply_rows(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const belay_view *a = &call->inputs[0];
  const belay_view *b = &call->inputs[1];
  const belay_view *c = &call->outputs[0];
  const int32_t last = c->rank - 1;
  const int64_t m = c->dims[last - 1];
  const int64_t n = c->dims[last];
  const int64_t bands = belay_ceil_div(n, BAND);
  row_fn *const multiply = c->dtype == ACL_DOUBLE  ? real_row
                           : c->dtype == ACL_INT64 ? integer_row
                                                   : complex_row;
  belay_walk walk;
  belay_walk_init(&walk, c->dims, c->rank - 2);
  belay_walk_add(&walk, a->strides);
  belay_walk_add(&walk, b->strides);
  for (int64_t item = begin; item < end; ++item) {
    const int64_t matrix = item / m / bands;
    const int64_t column = item / m % bands * BAND;
    const int64_t row = item % m;
    if (item == begin || row == 0) belay_walk_seek(&walk, matrix);
    multiply(a->dims[last], belay_min(BAND, n - column),
             belay_view_at(a, walk.offsets[0] + row * a->strides[last - 1]), a->strides[last],
             belay_view_at(b, walk.offsets[1] + column * b->strides[last]), b->strides + last - 1,
             belay_view_at(c, (matrix * m + row) * n + column));
  }
  return BELAY_OK;
}

static belay_status run(const belay_call *call) {
  const belay_view *c = &call->outputs[0];
  const int64_t n = c->dims[c->rank - 1];
  const int64_t depth = call->inputs[0].dims[c->rank - 1];
  return belay_parallel_for(c->numel / n * belay_ceil_div(n, BAND), belay_grain(depth),
                            multiply_rows, (void *)call);
}

const belay_kernel belay_kernel_wide_matmul = {
    .name = "wide_matmul",
    .run = run,
    .flags = BELAY_KERNEL_READS_ALL,
    .strided = BELAY_ALL_INPUTS,
    .flops = belay_matmul_flops,
};
