// Tensors of more than 4 GiB: over 2^32 bytes as uint8, and over 2^31 elements as float16.
//
// The input repeats with a prime period, so an index that wraps at a power of two reads another
// value. Results then repeat too: one period is compared with a formula, and the rest with that.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "soak/frame.h"

#include "aclnnop/aclnn_argmax.h"
#include "aclnnop/aclnn_bitwise_xor_scalar.h"
#include "aclnnop/aclnn_cast.h"
#include "aclnnop/aclnn_cat.h"
#include "aclnnop/aclnn_copy.h"
#include "aclnnop/aclnn_cumsum.h"
#include "aclnnop/aclnn_fast_layer_norm.h"
#include "aclnnop/aclnn_flip.h"
#include "aclnnop/aclnn_gather.h"
#include "aclnnop/aclnn_index_select.h"
#include "aclnnop/aclnn_logsoftmax.h"
#include "aclnnop/aclnn_mm.h"
#include "aclnnop/aclnn_mul.h"
#include "aclnnop/aclnn_mv.h"
#include "aclnnop/aclnn_permute.h"
#include "aclnnop/aclnn_reduce_sum.h"
#include "aclnnop/aclnn_rms_norm.h"
#include "aclnnop/aclnn_scatter.h"
#include "aclnnop/aclnn_softmax.h"
#include "aclnnop/aclnn_take.h"
#include "aclnnop/aclnn_uniform.h"

#define BYTES ((INT64_C(1) << 32) + (4 << 20))
#define HALVES (BYTES / 2)
#define BYTE_ROWS (BYTES / COLUMNS)
#define HALF_ROWS (HALVES / COLUMNS)
#define NEEDED_BYTES (INT64_C(9) << 30)  // the two tensors, and any workspace

enum { PERIOD = 251, MIDDLE = PERIOD / 2, COLUMNS = 4096, TILE = PERIOD * COLUMNS, POISON = 0xfe };

// X is the input and OUT the output. Y and INDEX are small.
static frame call;
static frame *const f = &call;
static aclDataType input_dtype = ACL_DT_UNDEFINED;

#define VIEW(which, dtype, ...) frame_view(f, which, dtype, DIMS(__VA_ARGS__))
#define U8(which, ...) VIEW(which, ACL_UINT8, __VA_ARGS__)
#define F16(which, ...) VIEW(which, ACL_FLOAT16, __VA_ARGS__)
#define I64(which, ...) VIEW(which, ACL_INT64, __VA_ARGS__)
#define INTS(...) frame_ints(f, DIMS(__VA_ARGS__))

#define RUN(op, ...)                                  \
  do {                                                \
    assert_ok(FRAME_PLAN(f, op, __VA_ARGS__));        \
    assert_ok(frame_launch(f, test_stream(), 1));     \
    assert_ok(aclrtSynchronizeStream(test_stream())); \
  } while (0)

static int64_t byte_at(int64_t i) { return i % PERIOD; }
static double half_at(int64_t i) { return (double)(byte_at(i) - MIDDLE) / 32; }

// How many of the first `count` positions are `residue` past a multiple of the period.
static int64_t occurrences(int64_t residue, int64_t count) {
  return count / PERIOD + (residue < count % PERIOD);
}

static void use_input(aclDataType dtype) {
  if (dtype == input_dtype) return;
  input_dtype = dtype;
  char *x = f->data[X];
  for (int i = 0; i < TILE; ++i) {
    if (dtype == ACL_UINT8)
      x[i] = (char)byte_at(i);
    else
      ((aclFloat16 *)f->data[X])[i] = aclFloatToFloat16((float)half_at(i));
  }
  const int64_t tile_bytes = TILE * (int64_t)aclDataTypeSize(dtype);
  for (int64_t at = tile_bytes; at < BYTES; at += tile_bytes)
    memcpy(x + at, x, (size_t)(BYTES - at < tile_bytes ? BYTES - at : tile_bytes));
}

static double result_at(aclDataType dtype, int64_t i) {
  if (dtype == ACL_UINT8) return ((const uint8_t *)f->data[OUT])[i];
  if (dtype == ACL_INT64) return (double)((const int64_t *)f->data[OUT])[i];
  return aclFloat16ToFloat(((const aclFloat16 *)f->data[OUT])[i]);
}

// A float16 result may be off by one unit in its last place, or by what cancels near zero.
static void expect_element(aclDataType dtype, int64_t i, double expected) {
  const double actual = result_at(dtype, i);
  const double tolerance = dtype == ACL_FLOAT16 ? fabs(expected) / 1024 + 1e-6 : 0;
  if (!(fabs(actual - expected) <= tolerance))
    fail_msg("%s: element %" PRId64 " is %.9g, but should be %.9g", f->name, i, actual, expected);
}

// Also poisons the result, for the next one.
static void expect_repeats(aclDataType dtype, int64_t count, int64_t period) {
  const size_t size = aclDataTypeSize(dtype);
  char *out = f->data[OUT];
  for (int64_t at = period; at < count; at += period)
    if (memcmp(out + at * size, out, (size_t)(count - at < period ? count - at : period) * size) !=
        0)
      fail_msg("%s: the %" PRId64 " elements from %" PRId64 " are wrong", f->name, period, at);
  memset(out, POISON, (size_t)count * size);
}

// `formula` gives element `i`.
#define EXPECT(dtype, count, period, formula)                                           \
  do {                                                                                  \
    for (int64_t i = 0; i < (period); ++i) expect_element(dtype, i, (double)(formula)); \
    expect_repeats(dtype, count, period);                                               \
  } while (0)

// ---- Over 2^32 bytes

static void memset_and_memcpy(void **state) {
  (void)state;
  use_input(ACL_UINT8);
  f->name = "the runtime";
  assert_ok(aclrtMemset(f->data[OUT], BYTES, 7, BYTES));
  EXPECT(ACL_UINT8, BYTES, TILE, 7);
  assert_ok(
      aclrtMemcpyAsync(f->data[OUT], BYTES, f->data[X], BYTES, ACL_MEMCPY_DEVICE_TO_DEVICE, NULL));
  assert_ok(aclrtSynchronizeStream(NULL));
  EXPECT(ACL_UINT8, BYTES, TILE, byte_at(i));
  assert_ok(aclrtMemcpy2d(f->data[OUT], 100, f->data[X], COLUMNS, 100, BYTE_ROWS,
                          ACL_MEMCPY_DEVICE_TO_DEVICE));
  EXPECT(ACL_UINT8, 100 * BYTE_ROWS, 100 * PERIOD, byte_at(i / 100 * COLUMNS + i % 100));
}

static void elementwise(void **state) {
  (void)state;
  use_input(ACL_UINT8);
  RUN(aclnnMuls, U8(X, BYTES), frame_scalar(f, 3), U8(OUT, BYTES));
  EXPECT(ACL_UINT8, BYTES, TILE, byte_at(i) * 3 % 256);
  RUN(aclnnBitwiseXorTensor, U8(X, BYTE_ROWS, COLUMNS), U8(X, COLUMNS),
      U8(OUT, BYTE_ROWS, COLUMNS));
  EXPECT(ACL_UINT8, BYTES, TILE, byte_at(i) ^ byte_at(i % COLUMNS));
  RUN(aclnnCast, U8(X, HALVES), ACL_FLOAT16, F16(OUT, HALVES));
  EXPECT(ACL_FLOAT16, HALVES, TILE, byte_at(i));
}

static void strided_and_transposed_copies(void **state) {
  (void)state;
  use_input(ACL_UINT8);
  RUN(aclnnInplaceCopy, U8(OUT, HALVES),
      frame_plain_view(f, X, ACL_UINT8, DIMS(HALVES), (int64_t[]){2}));
  EXPECT(ACL_UINT8, HALVES, TILE, byte_at(2 * i));
  RUN(aclnnPermute, U8(X, COLUMNS, BYTE_ROWS), INTS(1, 0), U8(OUT, BYTE_ROWS, COLUMNS));
  EXPECT(ACL_UINT8, BYTES, TILE, byte_at(i % COLUMNS * BYTE_ROWS + i / COLUMNS));
  RUN(aclnnFlip, U8(X, BYTES), INTS(0), U8(OUT, BYTES));
  EXPECT(ACL_UINT8, BYTES, TILE, byte_at(BYTES - 1 - i));
}

static void cat(void **state) {
  (void)state;
  use_input(ACL_UINT8);
  f->data[OUT2] = f->data[X];
  RUN(aclnnCat, frame_list(f, ACL_UINT8, X, DIMS(BYTE_ROWS, COLUMNS - 1), OUT2, DIMS(BYTE_ROWS, 1)),
      1, U8(OUT, BYTE_ROWS, COLUMNS));
  EXPECT(ACL_UINT8, BYTES, TILE,
         byte_at(i % COLUMNS < COLUMNS - 1 ? i - i / COLUMNS : i / COLUMNS));
  RUN(aclnnCat, frame_list(f, ACL_UINT8, X, DIMS(BYTES - 9), OUT2, DIMS(9)), 0, U8(OUT, BYTES));
  for (int i = 0; i < 9; ++i) expect_element(ACL_UINT8, BYTES - 9 + i, i);
  EXPECT(ACL_UINT8, BYTES - 9, TILE, byte_at(i));
}

// Of `count` input bytes that lie `step` apart.
static int64_t sum_of_bytes(int64_t first, int64_t step, int64_t count) {
  int64_t sum = 0;
  for (int64_t i = 0; i < PERIOD; ++i) sum += occurrences(i, count) * byte_at(first + i * step);
  return sum;
}

static void reductions(void **state) {
  (void)state;
  use_input(ACL_UINT8);
  RUN(aclnnReduceSum, U8(X, BYTES), INTS(0), true, ACL_INT64, I64(OUT, 1));
  EXPECT(ACL_INT64, 1, 1, sum_of_bytes(0, 1, BYTES));
  RUN(aclnnReduceSum, U8(X, BYTE_ROWS, COLUMNS), INTS(1), false, ACL_INT64, I64(OUT, BYTE_ROWS));
  EXPECT(ACL_INT64, BYTE_ROWS, PERIOD, sum_of_bytes(i * COLUMNS, 1, COLUMNS));
  RUN(aclnnReduceSum, U8(X, BYTE_ROWS, COLUMNS), INTS(0), false, ACL_INT64, I64(OUT, COLUMNS));
  EXPECT(ACL_INT64, COLUMNS, PERIOD, sum_of_bytes(i, COLUMNS, BYTE_ROWS));
}

static void arg_reductions(void **state) {
  (void)state;
  use_input(ACL_UINT8);
  uint8_t *peak = (uint8_t *)f->data[X] + BYTES - 5;
  *peak = 255;
  input_dtype = ACL_DT_UNDEFINED;
  RUN(aclnnArgMax, U8(X, BYTES), 0, true, I64(OUT, 1));
  EXPECT(ACL_INT64, 1, 1, BYTES - 5);
  *peak = (uint8_t)byte_at(BYTES - 5);
  input_dtype = ACL_UINT8;
}

static void scans(void **state) {
  (void)state;
  use_input(ACL_UINT8);
  RUN(aclnnCumsum, U8(X, BYTES), 0, ACL_UINT8, U8(OUT, BYTES));
  EXPECT(ACL_UINT8, BYTES, PERIOD * 256, sum_of_bytes(0, 1, i + 1) % 256);
}

static void far_indices(void **state) {
  (void)state;
  use_input(ACL_UINT8);
  const int64_t places[] = {BYTES - 1, INT64_C(1) << 32, INT64_C(1) << 31, 5};
  const int64_t count = BELAY_COUNT_OF(places);
  memcpy(f->data[INDEX], places, sizeof places);
  RUN(aclnnIndexSelect, U8(X, BYTES), 0, I64(INDEX, count), U8(OUT, count));
  EXPECT(ACL_UINT8, count, count, byte_at(places[i]));
  RUN(aclnnTake, U8(X, BYTE_ROWS, COLUMNS), I64(INDEX, count), U8(OUT, count));
  EXPECT(ACL_UINT8, count, count, byte_at(places[i]));
  RUN(aclnnInplaceScatter, U8(OUT, BYTES), 0, I64(INDEX, count), U8(X, count), 0);
  for (int64_t i = 0; i < count; ++i) {
    expect_element(ACL_UINT8, places[i], (double)i);
    ((uint8_t *)f->data[OUT])[places[i]] = POISON;
  }
  EXPECT(ACL_UINT8, BYTES, TILE, POISON);

  for (int64_t row = 0; row < BYTE_ROWS; ++row)
    ((int64_t *)f->data[INDEX])[row] = BYTE_ROWS - 1 - row;
  RUN(aclnnIndexSelect, U8(X, BYTE_ROWS, COLUMNS), 0, I64(INDEX, BYTE_ROWS),
      U8(OUT, BYTE_ROWS, COLUMNS));
  EXPECT(ACL_UINT8, BYTES, TILE, byte_at((BYTE_ROWS - 1 - i / COLUMNS) * COLUMNS + i % COLUMNS));
}

// ---- Over 2^31 float16 elements

#define MATRIX(which) F16(which, HALF_ROWS, COLUMNS)

// The same index for every row, which turns it by one column.
static aclTensor *turning_index(void) {
  for (int64_t i = 0; i < COLUMNS; ++i) ((int64_t *)f->data[INDEX])[i] = (i + 1) % COLUMNS;
  return frame_plain_view(f, INDEX, ACL_INT64, DIMS(HALF_ROWS, COLUMNS), (int64_t[]){0, 1});
}

static void gather_and_scatter(void **state) {
  (void)state;
  use_input(ACL_FLOAT16);
  RUN(aclnnGather, MATRIX(X), 1, turning_index(), MATRIX(OUT));
  EXPECT(ACL_FLOAT16, HALVES, TILE, half_at(i - i % COLUMNS + (i + 1) % COLUMNS));
  RUN(aclnnInplaceScatter, MATRIX(OUT), 1, turning_index(), MATRIX(X), 0);
  EXPECT(ACL_FLOAT16, HALVES, TILE, half_at(i - i % COLUMNS + (i + COLUMNS - 1) % COLUMNS));
}

typedef struct moments {
  double mean;
  double mean_square;
  double log_sum_exp;
} moments;

// Of each row of `length` elements, by its number modulo the period.
static const moments *row_moments(int64_t length) {
  static moments rows[PERIOD];
  for (int64_t row = 0; row < PERIOD; ++row) {
    double sum = 0, squares = 0, exponentials = 0;
    for (int64_t i = 0; i < PERIOD; ++i) {
      const double x = half_at(row * length + i), count = (double)occurrences(i, length);
      sum += count * x;
      squares += count * x * x;
      exponentials += count * exp(x);
    }
    rows[row] = (moments){sum / (double)length, squares / (double)length, log(exponentials)};
  }
  return rows;
}

static double standardized(double x, moments m) {
  return (x - m.mean) / sqrt(m.mean_square - m.mean * m.mean + 1e-5);
}

static void norms(void **state) {
  (void)state;
  use_input(ACL_FLOAT16);
  const moments *m = row_moments(COLUMNS);
  RUN(aclnnRmsNorm, MATRIX(X), F16(X, COLUMNS), 1e-5, MATRIX(OUT), NULL);
  EXPECT(ACL_FLOAT16, HALVES, TILE,
         half_at(i) * half_at(i % COLUMNS) / sqrt(m[i / COLUMNS].mean_square + 1e-5));
  m = row_moments(HALVES);
  RUN(aclnnLayerNorm, F16(X, HALVES), INTS(HALVES), NULL, NULL, 1e-5, F16(OUT, HALVES), NULL, NULL);
  EXPECT(ACL_FLOAT16, HALVES, TILE, standardized(half_at(i), *m));
}

static void softmax(void **state) {
  (void)state;
  use_input(ACL_FLOAT16);
  const moments *m = row_moments(COLUMNS);
  RUN(aclnnSoftmax, MATRIX(X), 1, MATRIX(OUT));
  EXPECT(ACL_FLOAT16, HALVES, TILE, exp(half_at(i) - m[i / COLUMNS].log_sum_exp));
  m = row_moments(HALVES);
  RUN(aclnnLogSoftmax, F16(X, HALVES), 0, F16(OUT, HALVES));
  EXPECT(ACL_FLOAT16, HALVES, TILE, half_at(i) - m->log_sum_exp);
}

// Y becomes a vector that picks its first element, and twice its last.
static aclTensor *picker(int64_t length) {
  aclFloat16 *y = memset(f->data[Y], 0, (size_t)length * sizeof *y);
  y[0] = aclFloatToFloat16(1);
  y[length - 1] = aclFloatToFloat16(2);
  return F16(Y, length);
}

static void products(void **state) {
  (void)state;
  use_input(ACL_FLOAT16);
  RUN(aclnnMv, MATRIX(X), picker(COLUMNS), F16(OUT, HALF_ROWS), 0);
  EXPECT(ACL_FLOAT16, HALF_ROWS, PERIOD, half_at(i * COLUMNS) + 2 * half_at((i + 1) * COLUMNS - 1));
  RUN(aclnnMv,
      frame_plain_view(f, X, ACL_FLOAT16, DIMS(COLUMNS, HALF_ROWS), (int64_t[]){1, COLUMNS}),
      picker(HALF_ROWS), F16(OUT, COLUMNS), 0);
  EXPECT(ACL_FLOAT16, COLUMNS, PERIOD, half_at(i) + 2 * half_at(HALVES - COLUMNS + i));
  RUN(aclnnMm, F16(X, HALF_ROWS, 2), F16(X, 2, COLUMNS), MATRIX(OUT), 0);
  EXPECT(ACL_FLOAT16, HALVES, TILE,
         half_at(i / COLUMNS * 2) * half_at(i % COLUMNS) +
             half_at(i / COLUMNS * 2 + 1) * half_at(COLUMNS + i % COLUMNS));
}

// A value depends only on its position, so the start is that of a short draw. The part past 2^31
// must be drawn too, and be no copy of the start.
static void random_numbers(void **state) {
  (void)state;
  const int64_t edge = INT64_C(1) << 31, count = HALVES - edge;
  const size_t size_bytes = (size_t)count * sizeof(aclFloat16);
  const aclFloat16 *out = f->data[OUT];
  RUN(aclnnInplaceUniform, F16(Y, count), 0, 1, 7, 12);
  RUN(aclnnInplaceUniform, F16(OUT, HALVES), 0, 1, 7, 12);
  assert_true(memcmp(out, f->data[Y], size_bytes) == 0);
  double sum = 0, squares = 0, products_with_start = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double x = result_at(ACL_FLOAT16, edge + i) - 0.5;
    sum += x;
    squares += x * x;
    products_with_start += x * (result_at(ACL_FLOAT16, i) - 0.5);
  }
  // The mean of 2^21 draws has a deviation of 0.0002, and the others less.
  assert_true(fabs(sum / (double)count) < 0.001);
  assert_true(fabs(squares / (double)count - 1.0 / 12) < 0.001);
  assert_true(fabs(products_with_start / (double)count) < 0.001);
}

static int set_up(void **state) {
  if (test_start(state) != 0) return 1;
  f->data[X] = soak_device_memory(BYTES);
  f->data[OUT] = memset(soak_device_memory(BYTES), POISON, BYTES);
  f->data[Y] = soak_device_memory(BYTE_ROWS * sizeof(int64_t));
  f->data[INDEX] = soak_device_memory(BYTE_ROWS * sizeof(int64_t));
  return 0;
}

// A device's memory is the container's limit, if there is one.
static bool has_memory(void) {
  size_t free_bytes = 0, total_bytes = 0;
  require_ok(aclrtSetDevice(0) || aclrtGetMemInfo(ACL_HBM_MEM, &free_bytes, &total_bytes));
  require_ok(aclFinalize());
  return total_bytes >= NEEDED_BYTES &&
         soak_read_figure("/proc/meminfo", "MemAvailable:") >= NEEDED_BYTES >> 10;
}

int main(int argc, char **argv) {
  soak_read_arguments(argc, argv);
  if (!has_memory()) {
    printf("skipped: these tests need %" PRId64 " GiB of free memory\n", NEEDED_BYTES >> 30);
    return 77;
  }
  char limit[32];
  snprintf(limit, sizeof limit, "%" PRId64, NEEDED_BYTES);
  setenv("BELAY_DEVICE_MEMORY", limit, 1);
  const struct CMUnitTest tests[] = {cmocka_unit_test(memset_and_memcpy),
                                     cmocka_unit_test(elementwise),
                                     cmocka_unit_test(strided_and_transposed_copies),
                                     cmocka_unit_test(cat),
                                     cmocka_unit_test(reductions),
                                     cmocka_unit_test(arg_reductions),
                                     cmocka_unit_test(scans),
                                     cmocka_unit_test(far_indices),
                                     cmocka_unit_test(gather_and_scatter),
                                     cmocka_unit_test(norms),
                                     cmocka_unit_test(softmax),
                                     cmocka_unit_test(products),
                                     cmocka_unit_test(random_numbers)};
  return cmocka_run_group_tests(tests, set_up, test_stop);
}
