// The integer product in every layout, with and without the CPU's dot product of bytes.
#include <stdlib.h>

#include "base/arith.h"
#include "base/features.h"
#include "kernels/matmul/gemm.h"
#include "support/tensors.h"

typedef enum layout { ROWS, COLUMNS, STRIDED, RUNS_OF_COLUMNS, RUNS_OF_ROWS, NARROW_RUNS } layout;

static const int64_t sizes[][3] = {{1, 1, 1},      {1, 200, 300}, {2, 37, 130},
                                   {5, 601, 70},   {7, 70, 1100}, {19, 65, 67},
                                   {55, 70, 1411}, {20, 1100, 9}, {3, 5, 0}};

// Its memory is exactly as large as the layout needs. The caller frees it.
static belay_matrix random_matrix(int64_t rows, int64_t columns, layout order) {
  const bool by_columns = order == COLUMNS || order == RUNS_OF_ROWS;
  const int64_t lines = by_columns ? columns : rows;
  const int64_t length = by_columns ? rows : columns;
  const int64_t width = order == NARROW_RUNS ? 4 : 32;
  belay_matrix x = {.dtype = ACL_INT8, .row_stride = length, .column_stride = 1};
  int64_t count = lines * length;
  if (order == STRIDED) {
    x.row_stride *= 2;
    x.column_stride *= 2;
    count *= 2;
  } else if (order >= RUNS_OF_COLUMNS) {
    x.row_stride = width;
    x.runs = (belay_tile_runs){width, width * lines};
    count = lines * belay_round_up(length, width);
  }
  int8_t *data = malloc((size_t)belay_max(count, 1));
  assert_non_null(data);
  // Half are the extremes, which would saturate a sum in 16 bits.
  for (int64_t i = 0; i < count; ++i) {
    const double value = test_random_real(-256, 256);
    data[i] = (int8_t)(value < -128 ? -128 : value > 127 ? 127 : value);
  }
  x.data = data;
  return by_columns ? belay_matrix_transposed(x) : x;
}

static void check(const int64_t size[3], layout a_order, layout b_order) {
  const int64_t m = size[0], n = size[1], k = size[2];
  int32_t *sums = calloc((size_t)(m * n + n), sizeof *sums);
  assert_non_null(sums);
  int32_t *bias = sums + m * n;
  for (int64_t j = 0; j < n; ++j) bias[j] = (int32_t)test_random_real(-1e6, 1e6);
  const belay_gemm gemm = {m,
                           n,
                           k,
                           .a = random_matrix(m, k, a_order),
                           .b = random_matrix(k, n, b_order),
                           .c = {.data = sums, ACL_INT32, n, 1},
                           .addend = {.data = bias, ACL_INT32, 0, 1},
                           .alpha = 1,
                           .beta = 1};
  assert_ok(belay_gemm_run(&gemm));
  for (int64_t i = 0; i < m * n; ++i) {
    int32_t sum = bias[i % n];
    for (int64_t p = 0; p < k; ++p)
      sum += *(const int8_t *)belay_matrix_at(&gemm.a, i / n, p) *
             *(const int8_t *)belay_matrix_at(&gemm.b, p, i % n);
    assert_int_equal(sums[i], sum);
  }
  free((void *)gemm.a.data);
  free((void *)gemm.b.data);
  free(sums);
}

static void sums_are_exact(void **state) {
  (void)state;
  for (int hides = 0; hides < 2; ++hides) {
    belay_features_hide(hides ? BELAY_HAS_BYTE_DOT : 0);
    for (size_t i = 0; i < BELAY_COUNT_OF(sizes); ++i) {
      for (layout order = ROWS; order <= NARROW_RUNS; ++order)
        check(sizes[i], (layout)((order + i) % (STRIDED + 1)), order);
    }
  }
}

int main(void) {
  const struct CMUnitTest cases[] = {cmocka_unit_test(sums_are_exact)};
  return test_isa_is_missing() ? 77 : cmocka_run_group_tests(cases, NULL, NULL);
}
