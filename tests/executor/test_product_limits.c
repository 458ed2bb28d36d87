// The chips' limits on tiled, quantized and grouped products, each beside a twin that is right.
#include "aclnnop/aclnn_addmm.h"
#include "aclnnop/aclnn_batch_matmul.h"
#include "aclnnop/aclnn_grouped_matmul_weight_nz.h"
#include "aclnnop/aclnn_matmul.h"
#include "aclnnop/aclnn_mm.h"
#include "aclnnop/aclnn_npu_format_cast.h"
#include "aclnnop/aclnn_quant_matmul_weight_nz.h"
#include "aclnnop/aclnn_trans_matmul_weight.h"
#include "aclnnop/aclnn_weight_quant_batch_matmul_v2.h"
#include "executor/chip_findings.h"
#include "support/tiles.h"

// `wrong` is refused, or gives a finding, with `fragment`. `right` passes in silence.
#define REFUSED(chip, right, wrong, code, fragment) \
  do {                                              \
    PASSES(chip, right);                            \
    assert_fails(wrong, code, fragment);            \
    test_release_tiles();                           \
  } while (0)
#define DOUBTED(chip, right, wrong, fragment) \
  do {                                        \
    PASSES(chip, right);                      \
    assert_ok(wrong);                         \
    assert_any_finding(fragment);             \
    test_release_tiles();                     \
  } while (0)
#define PASSES(chip, call) (use_chip(chip, "on"), assert_ok(call), assert_findings(0, ""))

static void assert_any_finding(const char *fragment) {
  assert_findings(finding_count > 0 ? finding_count : 1, fragment);
}

static test_tensor *zeros(aclDataType dtype, test_dims shape) {
  return test_input(dtype, shape, TEST_DENSE, 0, 0);
}
static aclTensor *plain(aclDataType dtype, test_dims shape) { return zeros(dtype, shape)->handle; }
static aclTensor *half(test_dims shape) { return plain(ACL_FLOAT16, shape); }
static aclTensor *tiled(test_dims shape) {
  return test_nz(zeros(ACL_FLOAT16, shape), ACL_FLOAT16, 16, false);
}

static int matmul_nz(int64_t k, int64_t n, bool in_tiles) {
  return TEST_RUN(aclnnMatmulWeightNz, half(DIMS(4, k)), (in_tiles ? tiled : half)(DIMS(k, n)),
                  half(DIMS(4, n)), 0);
}

static int addmm_nz(int64_t n, bool in_tiles) {
  const aclScalar *one = test_scalar(ACL_FLOAT, 1);
  return TEST_RUN(aclnnAddmmWeightNz, half(DIMS(n)), half(DIMS(4, 16)),
                  (in_tiles ? tiled : half)(DIMS(16, n)), one, one, half(DIMS(4, n)), 0);
}

static void dense_products(void **state) {
  (void)state;
  REFUSED("A2", matmul_nz(64, 2, true), matmul_nz(64, 1, true), 161002, "neither k nor n may be 1");
  REFUSED("A3", matmul_nz(2, 16, true), matmul_nz(1, 16, true), 161002, "neither k nor n may be 1");
  REFUSED("A2", matmul_nz(16, 16, true), matmul_nz(16, 16, false), 161002,
          "must have format FRACTAL_NZ");
  REFUSED("A2", matmul_nz(16, 16, true),
          TEST_RUN(aclnnMatmulWeightNz, half(DIMS(2, 4, 16)), tiled(DIMS(16, 16)),
                   half(DIMS(2, 4, 16)), 0),
          161002, "must have 2 dimensions");
  DOUBTED("A2", addmm_nz(2, true), addmm_nz(1, true), "neither k nor n may be 1");
  DOUBTED("A2", addmm_nz(2, true), addmm_nz(2, false), "must have format FRACTAL_NZ");
  DOUBTED("A2", TEST_RUN(aclnnMm, half(DIMS(4, 16)), half(DIMS(16, 1)), half(DIMS(4, 1)), 0),
          TEST_RUN(aclnnMm, half(DIMS(4, 16)), tiled(DIMS(16, 1)), half(DIMS(4, 1)), 0),
          "neither k nor n");
  PASSES("310P", matmul_nz(16, 16, true));
}

typedef struct quantized {
  int64_t batch, m, k, n;
  int group_size;
  aclDataType x, weight, scale, bias;
  bool in_tiles, transposes_weight, transposes_x, has_flat_offset;
} quantized;

static int run_quantized(quantized q) {
  const int64_t groups = q.group_size ? (q.k + q.group_size - 1) / q.group_size : 1;
  test_tensor *w = zeros(ACL_INT8, DIMS(q.k, q.n));
  aclTensor *x = test_input(q.x, q.batch ? DIMS(q.batch, q.m, q.k) : DIMS(q.m, q.k),
                            q.transposes_x ? TEST_PERMUTED : TEST_DENSE, 0, 0)
                     ->handle;
  return TEST_RUN(aclnnWeightQuantBatchMatmulV2, x,
                  q.in_tiles ? test_nz(w, q.weight, 64, q.transposes_weight) : w->handle,
                  plain(q.scale, DIMS(groups, q.n)),
                  q.has_flat_offset ? plain(q.scale, DIMS(1)) : NULL, NULL, NULL,
                  plain(q.bias, DIMS(q.n)), q.group_size,
                  plain(q.x, q.batch ? DIMS(q.batch, q.m, q.n) : DIMS(q.m, q.n)));
}

// These start from a call that is right, and the later members override.
#pragma GCC diagnostic ignored "-Woverride-init"
#define QUANTIZED(...)                            \
  run_quantized((quantized){.m = 2,               \
                            .k = 512,             \
                            .n = 64,              \
                            .x = ACL_FLOAT16,     \
                            .weight = ACL_INT8,   \
                            .scale = ACL_FLOAT16, \
                            .bias = ACL_FLOAT16,  \
                            __VA_ARGS__})
#define INT4_TILES(...) \
  QUANTIZED(.weight = ACL_INT32, .in_tiles = true, .group_size = 128, __VA_ARGS__)

static void quantized_weights(void **state) {
  (void)state;
  REFUSED("A2", QUANTIZED(), QUANTIZED(.batch = 2), 161002, "must have 2 dimensions");
  REFUSED("A2", INT4_TILES(.group_size = 64), INT4_TILES(.group_size = 256), 161002, "64 or 128");
  REFUSED("A3", INT4_TILES(.weight = ACL_INT4), INT4_TILES(.weight = ACL_INT4, .group_size = 32),
          161002, "64 or 128");
  REFUSED("A2", QUANTIZED(.m = 65536, .k = 2, .n = 1),
          QUANTIZED(.m = 65536, .k = 2, .n = 1, .transposes_x = true), 161002,
          "at most 65535 rows");
  DOUBTED("A2", INT4_TILES(), INT4_TILES(.transposes_weight = true), "must not be transposed");
  DOUBTED("A2", INT4_TILES(.group_size = 0, .transposes_weight = true), INT4_TILES(.group_size = 0),
          "must be transposed");
  DOUBTED("A2", INT4_TILES(), INT4_TILES(.n = 32), "a multiple of 64 columns");
  DOUBTED("A2", QUANTIZED(.group_size = 256), QUANTIZED(.group_size = 48), "a multiple of 32");
  DOUBTED("A2", QUANTIZED(.group_size = 32, .k = 32), QUANTIZED(.group_size = 512),
          "below the depth");
  DOUBTED("A2", QUANTIZED(.k = 2, .n = 65535), QUANTIZED(.k = 2, .n = 65536),
          "at most 65535 columns");
  DOUBTED("A2", QUANTIZED(.k = 65535, .n = 2), QUANTIZED(.k = 65536, .n = 2),
          "at most 65535 columns");
  DOUBTED("A2", QUANTIZED(), QUANTIZED(.scale = ACL_FLOAT), "antiquantScale has type float32");
  DOUBTED("A2", QUANTIZED(.x = ACL_BF16, .scale = ACL_BF16, .bias = ACL_FLOAT),
          QUANTIZED(.x = ACL_BF16, .scale = ACL_BF16, .bias = ACL_BF16), "bias has type bfloat16");
  DOUBTED("A2", QUANTIZED(), QUANTIZED(.has_flat_offset = true), "antiquantOffset has shape [1]");
}

typedef struct integers {
  int64_t k, n;
  aclDataType scale, bias, out;
  bool flags_transpose, views_transpose, has_row_scale, has_full_bias;
} integers;

static int run_integers(integers q) {
  test_tensor *w = zeros(ACL_INT8, q.flags_transpose ? DIMS(q.n, q.k) : DIMS(q.k, q.n));
  return TEST_RUN(aclnnQuantMatmulWeightNz, plain(ACL_INT8, DIMS(2, q.k)),
                  test_nz(w, ACL_INT8, 32, q.views_transpose),
                  q.has_row_scale ? plain(ACL_FLOAT, DIMS(2)) : NULL, plain(q.scale, DIMS(q.n)),
                  NULL, NULL, NULL, NULL, plain(q.bias, q.has_full_bias ? DIMS(2, q.n) : DIMS(q.n)),
                  false, q.flags_transpose, 0, plain(q.out, DIMS(2, q.n)));
}

#define INTEGERS(...)      \
  run_integers((integers){ \
      .k = 32, .n = 32, .scale = ACL_INT64, .bias = ACL_INT32, .out = ACL_FLOAT16, __VA_ARGS__})

static void integer_products(void **state) {
  (void)state;
  REFUSED("310P", INTEGERS(.flags_transpose = true), INTEGERS(), 561000, "must be false and true");
  REFUSED("310P", INTEGERS(.views_transpose = true),
          INTEGERS(.views_transpose = true, .flags_transpose = true), 561000,
          "must be false and true");
  REFUSED("A2", INTEGERS(), INTEGERS(.scale = ACL_FLOAT16), 161002, "x2Scale has type float16");
  REFUSED("A2", INTEGERS(.k = 2, .n = 65535), INTEGERS(.k = 2, .n = 65536), 161002,
          "at most 65535 columns");
  DOUBTED("A2", INTEGERS(.views_transpose = true),
          INTEGERS(.k = 2, .n = 65536, .views_transpose = true), "at most 65535 columns");
  DOUBTED("A2", INTEGERS(.k = 65535, .n = 2), INTEGERS(.k = 65536, .n = 2),
          "x1 has shape [2, 65536]");
  DOUBTED("A2", INTEGERS(.out = ACL_BF16, .scale = ACL_BF16), INTEGERS(.out = ACL_BF16),
          "float32 or bfloat16");
  DOUBTED("A2", INTEGERS(.scale = ACL_FLOAT), INTEGERS(.scale = ACL_BF16),
          "float32, int64 or uint64");
  DOUBTED("A2", INTEGERS(.has_row_scale = true, .scale = ACL_FLOAT),
          INTEGERS(.has_row_scale = true), "since x1Scale has float32");
  DOUBTED("A2", INTEGERS(.has_row_scale = true, .scale = ACL_FLOAT, .bias = ACL_FLOAT),
          INTEGERS(.bias = ACL_FLOAT), "bias has type float32");
  DOUBTED("A2", INTEGERS(), INTEGERS(.has_full_bias = true), "must be [n]");
  DOUBTED("310P", INTEGERS(.flags_transpose = true, .scale = ACL_FLOAT),
          INTEGERS(.flags_transpose = true, .scale = ACL_FLOAT, .has_row_scale = true),
          "x1Scale is given");
}

typedef struct grouped {
  int64_t groups, k, n;
  aclDataType x, bias;
  bool is_plain, transposes_x;
} grouped;

static int run_grouped(grouped g) {
  test_tensor *x = test_input(g.x, DIMS(2, g.k), g.transposes_x ? TEST_PERMUTED : TEST_DENSE, 0, 0);
  test_tensor *w = zeros(ACL_FLOAT16, DIMS(g.groups, g.k, g.n));
  test_tensor *bias = zeros(g.bias, DIMS(g.groups, g.n));
  test_tensor *y = zeros(g.x, DIMS(2, g.n));
  test_nz(w, ACL_FLOAT16, 16, false);
  return TEST_RUN(aclnnGroupedMatmulWeightNz, test_list(&x, 1),
                  g.is_plain ? test_list(&w, 1) : test_last_view_as_list(), test_list(&bias, 1),
                  NULL, NULL, NULL, NULL, NULL, plain(ACL_INT64, DIMS(g.groups)), NULL, NULL, NULL,
                  2, 0, 1, 0, NULL, 0, test_list(&y, 1), NULL, NULL);
}

#define GROUPED(...)     \
  run_grouped((grouped){ \
      .groups = 2, .k = 16, .n = 16, .x = ACL_FLOAT16, .bias = ACL_FLOAT16, __VA_ARGS__})

static void grouped_products(void **state) {
  (void)state;
  REFUSED("A2", GROUPED(.n = 368), GROUPED(.n = 360), 161002, "multiples of 16");
  REFUSED("A3", GROUPED(.k = 24, .is_plain = true), GROUPED(.k = 24), 161002, "multiples of 16");
  DOUBTED("310P", GROUPED(.is_plain = true), GROUPED(.is_plain = true, .n = 8),
          "n must be a multiple of 16");
  DOUBTED("A2", GROUPED(.groups = 1024), GROUPED(.groups = 1025), "at most 1024");
  DOUBTED("A2", GROUPED(), GROUPED(.transposes_x = true), "is transposed");
  DOUBTED("A2", GROUPED(), GROUPED(.bias = ACL_FLOAT), "bias[0] has type float32");
  DOUBTED("A2", GROUPED(), GROUPED(.x = ACL_FLOAT, .bias = ACL_FLOAT),
          "weight[0] has type float16");
  DOUBTED("A2", GROUPED(), GROUPED(.is_plain = true, .k = 1, .n = 65536, .groups = 1),
          "at most 65535 columns");
}

static int ask(aclDataType dtype, aclFormat from, test_dims shape, aclFormat to) {
  int64_t *dims = NULL;
  uint64_t rank = 0;
  int format = 0;
  const int status = aclnnNpuFormatCastCalculateSizeAndFormat(
      test_view(zeros(dtype, shape), dtype, from, shape, false, shape), to, ACL_FLOAT16, &dims,
      &rank, &format);
  belay_dims_free(dims);
  return status;
}

static int size_of(test_dims shape, bool is_first_version) {
  uint64_t size = 0;
  return is_first_version ? aclnnCalculateMatmulWeightSize(test_ints(shape), &size)
                          : aclnnCalculateMatmulWeightSizeV2(test_ints(shape), ACL_INT8, &size);
}

static int prepare(aclDataType dtype, test_dims shape) {
  return TEST_RUN(aclnnTransMatmulWeight, plain(dtype, shape));
}

static void conversions(void **state) {
  (void)state;
  const aclFormat nz = ACL_FORMAT_FRACTAL_NZ, nd = ACL_FORMAT_ND;
  REFUSED("A2", ask(ACL_FLOAT, nd, DIMS(2, 2), nz), ask(ACL_FLOAT, nd, DIMS(2), nz), 161002,
          "rank 2 to 6");
  REFUSED("A2", ask(ACL_INT32, nd, DIMS(2, 2), nz), ask(ACL_INT64, nd, DIMS(2, 2), nz), 161002,
          "int64");
  REFUSED("A2", ask(ACL_FLOAT, ACL_FORMAT_NCDHW, DIMS(1, 1, 1, 1, 1), ACL_FORMAT_NDC1HWC0),
          ask(ACL_FLOAT, ACL_FORMAT_NCHW, DIMS(1, 1, 1, 1), ACL_FORMAT_NC1HWC0), 161002,
          "from NCHW to NC1HWC0");
  REFUSED("A2", size_of(DIMS(2, 2, 2), true), size_of(DIMS(2, 2, 2, 2), true), 161002, "at most 3");
  REFUSED("310P", size_of(DIMS(2, 2), true), size_of(DIMS(2, 2, 2), true), 161002, "2 entries");
  REFUSED("A2", size_of(DIMS(1, 1, 1, 1, 1, 1), false), size_of(DIMS(1, 1, 1, 1, 1, 1, 1), false),
          161002, "at most 6");
  REFUSED("A2", size_of(DIMS(2, 1), false), size_of(DIMS(2, 0), false), 161002, "no zero");
  REFUSED("A2", prepare(ACL_INT8, DIMS(2, 16, 32)), prepare(ACL_FLOAT16, DIMS(2, 16, 32)), 161002,
          "rank at most 2");
  DOUBTED("A2", prepare(ACL_FLOAT16, DIMS(16, 16)), prepare(ACL_FLOAT16, DIMS(17, 16)),
          "leaves it in rows");
}

// 2049 is the first integer that float16 lacks.
static void test_a_cube_without_float32_rounds_its_operands(void **state) {
  (void)state;
  const char *const chips[] = {"310P", "910A", "A2"};
  for (int i = 0; i < 3; ++i) {
    use_chip(chips[i], "on");
    aclTensor *x = test_input(ACL_FLOAT, DIMS(2, 2), TEST_DENSE, 2049, 2049)->handle;
    test_tensor *out = test_output(ACL_FLOAT, DIMS(2, 2), TEST_DENSE);
    assert_ok(TEST_RUN(aclnnMm, x, x, out->handle, 1));
    for (int j = 0; j < 4; ++j) out->values[j] = i < 2 ? 2.0 * 2048 * 2048 : 2.0 * 2049 * 2049;
    test_check(out, 0);
  }
}

int main(void) {
  const struct CMUnitTest cases[] = {TEST_CASE(test_a_cube_without_float32_rounds_its_operands),
                                     TEST_TILED_CASE(dense_products),
                                     TEST_TILED_CASE(quantized_weights),
                                     TEST_TILED_CASE(integer_products),
                                     TEST_TILED_CASE(grouped_products),
                                     TEST_TILED_CASE(conversions)};
  return TEST_MAIN(cases);
}
