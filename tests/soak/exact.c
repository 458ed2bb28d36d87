#include "soak/exact.h"

#include <stdlib.h>
#include <string.h>

#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_bitwise_xor_scalar.h"
#include "aclnnop/aclnn_cat.h"
#include "aclnnop/aclnn_cumsum.h"
#include "aclnnop/aclnn_flip.h"
#include "aclnnop/aclnn_maximum.h"
#include "aclnnop/aclnn_mm.h"
#include "aclnnop/aclnn_mul.h"
#include "aclnnop/aclnn_permute.h"
#include "aclnnop/aclnn_reduce_sum.h"
#include "aclnnop/aclnn_roll.h"
#include "aclnnop/aclnn_sort.h"
#include "aclnnop/aclnn_tril.h"

exact_call exact_draw(int64_t longest_side) {
  exact_call call = {.kind = (exact_kind)test_random_integer(0, EXACT_KIND_COUNT - 1)};
  call.rows = test_random_integer(1, longest_side);
  call.columns = test_random_integer(1, longest_side);
  return call;
}

static int64_t product_depth(exact_call call) { return call.rows < 3 || call.columns < 3 ? 1 : 3; }

static aclTensor *matrix(frame *f, slot which, int64_t rows, int64_t columns) {
  return frame_view(f, which, ACL_INT32, DIMS(rows, columns));
}

int exact_plan(frame *f, exact_call call) {
  const int64_t m = call.rows, n = call.columns, k = product_depth(call);
  aclTensor *x = matrix(f, X, m, call.kind == EXACT_PRODUCT ? k : n);
  aclTensor *y = matrix(f, Y, call.kind == EXACT_PRODUCT ? k : m, n);
  aclTensor *out = matrix(f, OUT, call.kind == EXACT_SUM ? 1 : m, n);
  switch (call.kind) {
    case EXACT_ADD: return FRAME_PLAN(f, aclnnAdd, x, y, frame_scalar(f, 5), out);
    case EXACT_MUL: return FRAME_PLAN(f, aclnnMul, x, y, out);
    case EXACT_XOR: return FRAME_PLAN(f, aclnnBitwiseXorTensor, x, y, out);
    case EXACT_MAXIMUM: return FRAME_PLAN(f, aclnnMaximum, x, y, out);
    case EXACT_TRANSPOSE:
      return FRAME_PLAN(f, aclnnPermute, matrix(f, X, n, m), frame_ints(f, DIMS(1, 0)), out);
    case EXACT_FLIP: return FRAME_PLAN(f, aclnnFlip, x, frame_ints(f, DIMS(0)), out);
    case EXACT_ROLL:
      return FRAME_PLAN(f, aclnnRoll, x, frame_ints(f, DIMS(-1)), frame_ints(f, DIMS(1)), out);
    case EXACT_TRIL: return FRAME_PLAN(f, aclnnTril, x, 0, out);
    case EXACT_CAT:
      return FRAME_PLAN(f, aclnnCat, frame_list(f, ACL_INT32, X, DIMS(m, n - 1), Y, DIMS(m, 1)), 1,
                        out);
    case EXACT_SUM:
      return FRAME_PLAN(f, aclnnReduceSum, x, frame_ints(f, DIMS(0)), true, ACL_INT32, out);
    case EXACT_CUMSUM: return FRAME_PLAN(f, aclnnCumsum, x, 1, ACL_INT32, out);
    case EXACT_PRODUCT: return FRAME_PLAN(f, aclnnMm, x, y, out, 0);
    default:
      return FRAME_PLAN(f, aclnnSort, x, true, 1, false, out,
                        frame_view(f, OUT2, ACL_INT64, DIMS(m, n)));
  }
}

int64_t exact_count(exact_call call) {
  return (call.kind == EXACT_SUM ? 1 : call.rows) * call.columns;
}

// `out` holds the earlier elements. A row that is to be sorted is only copied.
static uint32_t element(exact_call call, const uint32_t *x, const uint32_t *y, const uint32_t *out,
                        int64_t i) {
  const int64_t m = call.rows, n = call.columns, k = product_depth(call);
  const int64_t row = i / n, column = i % n;
  uint32_t sum = 0;
  switch (call.kind) {
    case EXACT_ADD: return x[i] + 5 * y[i];
    case EXACT_MUL: return x[i] * y[i];
    case EXACT_XOR: return x[i] ^ y[i];
    case EXACT_MAXIMUM: return (int32_t)x[i] > (int32_t)y[i] ? x[i] : y[i];
    case EXACT_TRANSPOSE: return x[column * m + row];
    case EXACT_FLIP: return x[(m - 1 - row) * n + column];
    case EXACT_ROLL: return x[row * n + (column + 1) % n];
    case EXACT_TRIL: return column <= row ? x[i] : 0;
    case EXACT_CAT: return column < n - 1 ? x[i - row] : y[row];
    case EXACT_SUM:
      for (int64_t j = 0; j < m; ++j) sum += x[j * n + column];
      return sum;
    case EXACT_CUMSUM: return x[i] + (column > 0 ? out[i - 1] : 0);
    case EXACT_PRODUCT:
      for (int64_t j = 0; j < k; ++j) sum += x[row * k + j] * y[j * n + column];
      return sum;
    default: return x[i];
  }
}

static int as_int32(const void *left, const void *right) {
  const int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
  return a < b ? -1 : a > b;
}

void exact_model(exact_call call, const uint32_t *x, const uint32_t *y, uint32_t *out) {
  for (int64_t i = 0; i < exact_count(call); ++i) out[i] = element(call, x, y, out, i);
  for (int64_t row = 0; call.kind == EXACT_SORT && row < call.rows; ++row)
    qsort(out + row * call.columns, (size_t)call.columns, sizeof *out, as_int32);
}

frame exact_frame_create(int64_t capacity) {
  frame f = {0};
  const size_t size_bytes = (size_t)capacity * sizeof(int64_t);
  uint32_t *values = malloc(size_bytes);
  require(values);
  for (slot each = X; each < SLOT_COUNT; ++each) {
    for (size_t i = 0; i < size_bytes / sizeof *values; ++i)
      values[i] = (uint32_t)((i + 1) * (i + each + 2)) * 2654435761U;
    f.data[each] = soak_device_memory(size_bytes);
    require_ok(
        aclrtMemcpy(f.data[each], size_bytes, values, size_bytes, ACL_MEMCPY_HOST_TO_DEVICE));
  }
  free(values);
  return f;
}

void exact_frame_destroy(frame *f) {
  for (slot each = X; each < SLOT_COUNT; ++each) require_ok(aclrtFree(f->data[each]));
}

void exact_launch(frame *f, exact_call call, aclrtStream stream) {
  require_ok(exact_plan(f, call));
  require_ok(frame_launch(f, stream, 1));
}

void exact_verify(const frame *f, exact_call call) {
  const size_t size_bytes = (size_t)exact_count(call) * sizeof(uint32_t);
  uint32_t *expected = malloc(size_bytes);
  require(expected);
  exact_model(call, f->data[X], f->data[Y], expected);
  require(memcmp(f->data[OUT], expected, size_bytes) == 0);
  free(expected);
}
