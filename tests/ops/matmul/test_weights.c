// Quantized weights, against sums in double.
#include <math.h>

#include "acl/acl.h"
#include "aclnnop/aclnn_weight_quant_batch_matmul_v2.h"
#include "support/tensors.h"

typedef struct weight_case {
  aclDataType integers, floats;
  int64_t m, n, k;
  int group_size;
  bool by_columns, has_offset, has_bias, per_tensor, has_infinity, has_scales_by_rows;
  int spread;  // each element of x is halved up to this many times
} weight_case;

// Its values are packed here, two to a byte for int4, into memory of exactly their size.
static aclTensor *upload_weight(const weight_case *c, const double *values) {
  const int per_byte = c->integers == ACL_INT4 ? 2 : 1;
  const int64_t strides[] = {c->by_columns ? 1 : c->n, c->by_columns ? c->k : 1};
  const int64_t numel = c->k * c->n;
  const size_t size = (size_t)(numel + per_byte - 1) / per_byte;
  uint8_t *bytes = test_allocate(size, 1);
  for (int64_t i = 0; i < numel; ++i) {
    const int64_t at = i / c->n * strides[0] + i % c->n * strides[1];
    const int value = (int)values[i];
    bytes[at / per_byte] |= per_byte == 1 ? value & 255 : (value & 15) << at % 2 * 4;
  }
  void *device = test_allocate_device(size);
  assert_ok(aclrtMemcpy(device, size, bytes, size, ACL_MEMCPY_HOST_TO_DEVICE));
  return aclCreateTensor((int64_t[]){c->k, c->n}, 2, c->integers, strides, 0, ACL_FORMAT_ND, &numel,
                         1, device);
}

static void check(weight_case c) {
  const int64_t limit = c.integers == ACL_INT4 ? 8 : 128;
  double *integers = test_allocate(c.k * c.n, sizeof(double));
  for (int64_t i = 0; i < c.k * c.n; ++i) integers[i] = test_random_integer(-limit, limit - 1);
  const int64_t group_size = c.group_size ? c.group_size : c.k;
  const test_dims groups = c.per_tensor   ? DIMS(1)
                           : c.group_size ? DIMS((c.k + group_size - 1) / group_size, c.n)
                                          : DIMS(c.n);
  const test_layout layout = c.by_columns && !c.has_scales_by_rows ? TEST_PERMUTED : TEST_PADDED;
  test_tensor *scale = test_input(c.floats, groups, layout, -1.0 / limit, 1.0 / limit);
  test_tensor *offset = test_input(c.floats, groups, TEST_DENSE, -3, 3);
  test_tensor *bias = test_input(ACL_FLOAT, DIMS(c.n), TEST_DENSE, -1, 1);
  test_tensor *x = test_input(c.floats, DIMS(c.m, c.k), test_random_integer(0, 3), -1, 1);
  for (int64_t i = 0; c.spread && i < x->numel; ++i) {
    // Both half types hold these exactly; only bfloat16 has the range for the smallest.
    const int halvings = (int)test_random_integer(0, c.floats == ACL_BF16 ? c.spread : 17);
    x->values[i] = ldexp((double)test_random_integer(-127, 127), -7 - halvings);
  }
  if (c.has_infinity) x->values[1] = INFINITY;
  test_upload(x);
  test_tensor *y = test_output(c.floats, DIMS(c.m, c.n), test_random_integer(0, 3));
  aclTensor *weight = upload_weight(&c, integers);
  assert_ok(TEST_RUN(aclnnWeightQuantBatchMatmulV2, x->handle, weight, scale->handle,
                     c.has_offset ? offset->handle : NULL, NULL, NULL,
                     c.has_bias ? bias->handle : NULL, c.group_size, y->handle));
  assert_int_equal(test_workspace_size, 0);
  assert_ok(aclDestroyTensor(weight));

  for (int64_t i = 0; i < y->numel; ++i) {
    const int64_t j = i % c.n;
    y->values[i] = c.has_bias ? bias->values[j] : 0;
    for (int64_t p = 0; p < c.k; ++p) {
      const int64_t g = c.per_tensor ? 0 : p / group_size * c.n + j;
      const double q = integers[p * c.n + j] + (c.has_offset ? offset->values[g] : 0);
      y->values[i] += x->values[i / c.n * c.k + p] * q * scale->values[g];
    }
  }
  test_check(y, 2e-5);
  test_release_all();
}

// As llama.cpp lays out Q8_0 and Q4_0, and with longer groups.
static void groups_down_dense_columns(void **state) {
  (void)state;
  for (int round = 0; round < 120; ++round) {
    check((weight_case){.integers = round % 2 ? ACL_INT4 : ACL_INT8,
                        .floats = round % 3 ? ACL_FLOAT16 : ACL_FLOAT,
                        .m = round % 5 < 3 ? 1 : test_random_integer(2, 20),
                        .n = test_random_integer(1, round % 11 ? 150 : 23),
                        .k = 32 * (round % 11 ? test_random_integer(1, 10) : 261),
                        .group_size = 32 * (round % 7 < 4 ? 1 : round % 4),
                        .by_columns = true});
  }
}

// Long rows of float16 meet int4 weights as integers: three digits each, or four if tiny values lie
// among the rest. A wider range than that has to fall back on floats.
static void long_rows_of_any_range(void **state) {
  (void)state;
  for (int round = 0; round < 90; ++round) {
    check((weight_case){.integers = round % 4 == 3 ? ACL_INT8 : ACL_INT4,
                        .floats = round % 5 ? ACL_FLOAT16 : ACL_BF16,
                        .m = test_random_integer(1, 3),
                        .n = test_random_integer(1, 11),
                        .k = 32 * test_random_integer(7, round % 9 ? 70 : 300),
                        .group_size = 32 * (round % 7 < 3 ? 1 : test_random_integer(0, 19)),
                        .by_columns = true,
                        .has_scales_by_rows = round % 11 < 2,
                        .spread = 15 * (round % 3)});
  }
}

// `x` is one row and `integers` two columns, and every partial sum is exact in float32.
static void check_exactly(test_tensor *x, const double *integers) {
  const int64_t k = x->numel;
  const weight_case c = {ACL_INT4, ACL_FLOAT, 1, 2, k, 32, .by_columns = true};
  aclTensor *weight = upload_weight(&c, integers);
  test_tensor *scale = test_input(ACL_FLOAT, DIMS(k / 32, 2), TEST_PERMUTED, 1, 1);
  test_tensor *y = test_output(ACL_FLOAT, DIMS(1, 2), TEST_DENSE);
  test_upload(x);
  assert_ok(TEST_RUN(aclnnWeightQuantBatchMatmulV2, x->handle, weight, scale->handle, NULL, NULL,
                     NULL, NULL, 32, y->handle));
  assert_ok(aclDestroyTensor(weight));
  for (int64_t i = 0; i < 2 * k; ++i) y->values[i % 2] += x->values[i / 2] * integers[i];
  test_check(y, 0);
}

static void integer_sums_are_exact(void **state) {
  (void)state;
  enum { K = 4000 };
  double *integers = test_allocate(2 * K, sizeof(double));
  test_tensor *x = test_input(ACL_FLOAT, DIMS(1, K), TEST_DENSE, 0, 0);
  // The extreme weights times the largest digits are the most that a lane can hold.
  const double extremes[] = {254, -254, 255, -255};
  for (size_t i = 0; i < BELAY_COUNT_OF(extremes); ++i) {
    for (int p = 0; p < 2 * K; ++p) integers[p] = p % 2 ? 7 : -8;
    for (int p = 0; p < K; ++p) x->values[p] = extremes[i];
    check_exactly(x, integers);
  }
  // One large element in each group, whose weights are zero, pushes the rest into lower digits.
  for (int exponent = 8; exponent < 40; ++exponent) {
    for (int p = 0; p < 2 * K; ++p) integers[p] = p / 2 % 32 == 15 ? 0 : test_random_integer(-8, 7);
    for (int p = 0; p < K; ++p)
      x->values[p] = p % 32 == 15 ? ldexp(1, exponent) : test_random_integer(-200, 200);
    check_exactly(x, integers);
  }
}

static void every_other_form(void **state) {
  (void)state;
  const aclDataType floats[] = {ACL_FLOAT, ACL_FLOAT16, ACL_BF16};
  for (int round = 0; round < 256; ++round) {
    const bool per_tensor = round % 7 == 0;
    check((weight_case){.integers = round & 1 ? ACL_INT4 : ACL_INT8,
                        .floats = floats[round % 3],
                        .m = test_random_integer(1, 15),
                        .n = test_random_integer(1, round % 37 ? 40 : 2600),
                        .k = test_random_integer(1, round % 31 ? 70 : 700),
                        .group_size = round & 16 || per_tensor ? 0 : test_random_integer(1, 40),
                        .by_columns = round & 2,
                        .has_offset = round & 4,
                        .has_bias = round & 8,
                        .per_tensor = per_tensor});
  }
}

static void aligned_columns_with_offsets(void **state) {
  (void)state;
  check((weight_case){ACL_INT4, ACL_FLOAT16, 3, 37, 192, 64, true, true, .has_bias = true});
  check((weight_case){ACL_INT8, ACL_FLOAT16, 1, 37, 48, 16, true, true, .has_bias = true});
  check((weight_case){ACL_INT4, ACL_FLOAT16, 40, 37, 64, 32, true, true, .has_bias = true});
}

// A GPU splits these weights into terms of x's type.
static void many_deep_rows(void **state) {
  (void)state;
  for (int round = 0; round < 12; ++round) {
    check((weight_case){.integers = round % 2 ? ACL_INT4 : ACL_INT8,
                        .floats = round % 3 ? ACL_FLOAT16 : ACL_BF16,
                        .m = test_random_integer(33, 50),
                        .n = test_random_integer(1, 40),
                        .k = round % 5 ? 544 : 2112,
                        .group_size = 32 * (round / 4),
                        .by_columns = true,
                        .has_offset = round >= 6,
                        .has_bias = round & 2,
                        .has_infinity = round % 6 == 1,
                        .spread = round % 5 ? 0 : 8});
  }
}

static void infinity_keeps_its_sign(void **state) {
  (void)state;
  check((weight_case){ACL_INT4, ACL_FLOAT16, 1, 20, 64, 32, true, .has_infinity = true});
  check((weight_case){ACL_INT8, ACL_FLOAT16, 1, 20, 64, 32, true, .has_infinity = true});
}

static void bad_input(void **state) {
  (void)state;
  aclTensor *x = test_output(ACL_FLOAT16, DIMS(2, 64), TEST_DENSE)->handle;
  aclTensor *w = test_output(ACL_INT8, DIMS(64, 3), TEST_DENSE)->handle;
  aclTensor *scale = test_output(ACL_FLOAT16, DIMS(2, 3), TEST_DENSE)->handle;
  aclTensor *y = test_output(ACL_FLOAT16, DIMS(2, 3), TEST_DENSE)->handle;
#define RUN(weight, quant_scale, group_size, out)                                          \
  TEST_RUN(aclnnWeightQuantBatchMatmulV2, x, weight, scale, NULL, quant_scale, NULL, NULL, \
           group_size, out)
  assert_fails(RUN(w, NULL, 16, y), 161002, "antiquantScale");
  assert_fails(RUN(w, NULL, -1, y), 161002, "antiquantGroupSize");
  assert_fails(RUN(w, scale, 32, y), 161002, "quantScale");
  assert_fails(RUN(x, NULL, 32, y), 161002, "weight");
  assert_fails(RUN(w, NULL, 32, x), 161002, "y has shape");
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(groups_down_dense_columns),
      TEST_CASE(long_rows_of_any_range),
      TEST_CASE(integer_sums_are_exact),
      TEST_CASE(every_other_form),
      TEST_CASE(aligned_columns_with_offsets),
      TEST_CASE(infinity_keeps_its_sign),
      TEST_CASE(many_deep_rows),
      TEST_CASE(bad_input),
  };
  return TEST_MAIN(cases);
}
