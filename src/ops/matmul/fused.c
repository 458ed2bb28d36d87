// One product, with a change of layout or an elementwise step beside it.
#include "ops/matmul/fused.h"

#include <inttypes.h>
#include <string.h>

#include "belay/expect.h"
#include "executor/format.h"
#include "kernels/formulas/activation.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/bitwise.h"
#include "ops/index/index.h"
#include "ops/matmul/plans.h"
#include "ops/quant/quant.h"
#include "ops/reduce/reduce.h"

belay_status belay_plan_gemm(belay_executor *ex, belay_product product, int64_t transposes_a,
                             int64_t transposes_b, const belay_tensor *out) {
  BELAY_TRY(belay_expect_range("transA", transposes_a, 0, 1));
  BELAY_TRY(belay_expect_range("transB", transposes_b, 0, 1));
  BELAY_TRY(belay_expect_rank(product.a, 2, 2));
  BELAY_TRY(belay_expect_rank(product.b, 2, 2));
  if (transposes_a) product.a = belay_transpose(ex, product.a, 0, 1);
  if (transposes_b) product.b = belay_transpose(ex, product.b, 0, 1);
  return belay_matmul_into(ex, &product, out);
}

static const belay_formula *gelu_named(const char *type) {
  return strcmp(type, "gelu_erf") == 0    ? &belay_formula_gelu
         : strcmp(type, "gelu_tanh") == 0 ? &belay_formula_gelu_tanh
                                          : NULL;
}

belay_status belay_plan_fused_product(belay_executor *ex, belay_product product,
                                      const belay_tensor *x3, const char *type,
                                      const belay_tensor *out) {
  const belay_formula *binary = strcmp(type, "add") == 0   ? &belay_formula_add
                                : strcmp(type, "mul") == 0 ? &belay_formula_mul
                                                           : NULL;
  const belay_formula *unary = gelu_named(type);
  if (!binary && !unary && *type && strcmp(type, "16cast32") != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "fusedOpType is \"%.40s\", but must be empty, add, mul, gelu_erf, "
                      "gelu_tanh or 16cast32",
                      type);
  if (!binary != !x3)
    return belay_fail(x3 ? BELAY_INVALID_ARGUMENT : BELAY_NULL_ARGUMENT,
                      "x3 is %s, but goes with a fusedOpType of add or mul", x3 ? "given" : "null");
  BELAY_TRY(belay_expect_rank(product.a, 2, BELAY_MAX_RANK));
  BELAY_TRY(belay_expect_rank(product.b, 2, BELAY_MAX_RANK));
  if (!binary && !unary) return belay_matmul_into(ex, &product, out);
  const belay_tensor *y = belay_matmul_add(ex, product.a, product.b, product.addend, out->dtype);
  BELAY_TRY(belay_executor_status(ex));
  return belay_assign(
      ex, out,
      unary ? belay_map(ex, unary, ACL_FLOAT, y)
            : belay_map(ex, binary, ACL_FLOAT, y, belay_broadcast(ex, x3, &y->shape)));
}

belay_status belay_plan_activated_product(belay_executor *ex, belay_integer_product p,
                                          const char *type, const belay_tensor *out) {
  p.activation = gelu_named(type);
  if (p.activation) return belay_plan_integer_product(ex, p, out);
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "fusedOpType is \"%.40s\", but must be gelu_erf or gelu_tanh", type);
}

// ---- Permuted batches

static belay_status expect_order(belay_ints order) {
  BELAY_TRY(belay_expect_count(order, 3, 3));
  BELAY_TRY(belay_expect_each(order, 0, 2));
  const int64_t *d = order.values;
  if (d[0] != d[1] && d[0] != d[2] && d[1] != d[2]) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT, "%s is %s, but must be an order of 0, 1 and 2",
                    order.name, belay_dims_text(d, 3).text);
}

// MX scales lie as their factor does, with a last dimension more.
static belay_status permute_factor(belay_executor *ex, belay_ints order, const belay_tensor **x,
                                   const belay_tensor **scale) {
  BELAY_TRY(belay_expect_rank(*x, 3, 3));
  BELAY_TRY(expect_order(order));
  const int64_t *d = order.values;
  *x = belay_permute(ex, *x, d);
  if (*scale && (*scale)->dtype == ACL_FLOAT8_E8M0) {
    BELAY_TRY(belay_expect_rank(*scale, 4, 4));
    *scale = belay_permute(ex, *scale, (int64_t[]){d[0], d[1], d[2], 3});
  } else {
    BELAY_TRY(belay_expect_rank(*scale, 1, 1));
  }
  return belay_executor_status(ex);
}

belay_status belay_plan_permuted_product(belay_executor *ex, belay_permuted_product p,
                                         const belay_tensor *out) {
  BELAY_TRY(permute_factor(ex, p.a_order, &p.a, &p.a_scale));
  // Only the matrices of a weight in tiles can be turned where they lie.
  if (p.b_order.count && p.b_order.values[0] != 0) p.b = belay_untile(ex, p.b);
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(permute_factor(ex, p.b_order, &p.b, &p.b_scale));
  BELAY_TRY(expect_order(p.out_order));
  BELAY_TRY(belay_expect_dtype(out, p.out_scale ? BELAY_DTYPE(ACL_INT8) : ~BELAY_DTYPE(ACL_INT8)));
  belay_shape shape;
  BELAY_TRY(belay_matmul_shape(p.a, p.b, &shape));
  const int64_t *d = p.out_order.values;
  const belay_shape laid = {3, {shape.dims[d[0]], shape.dims[d[1]], shape.dims[d[2]]}};
  const int64_t width = belay_dims_product(laid.dims + 1, 2);
  if (p.split < 1 || width < 0 || width % p.split != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "batchSplitFactor is %" PRId64 ", but must divide %" PRId64, p.split, width);

  const bool is_direct = p.split == 1 && !p.out_scale;
  if (is_direct) BELAY_TRY(belay_expect_shape(out, &laid));
  const belay_tensor *y = is_direct ? out : belay_temporary(ex, ACL_FLOAT, &laid);
  int64_t inverse[3];
  for (int i = 0; i < 3; ++i) inverse[d[i]] = i;
  belay_scaled_product product = {p.a, p.a_scale, &(belay_weight){p.b, .scale = p.b_scale},
                                  .weight_count = 1};
  BELAY_TRY(belay_read_group_size(p.group_size, &product));
  BELAY_TRY(belay_plan_scaled_product(ex, &product, belay_permute(ex, y, inverse)));
  if (is_direct) return BELAY_OK;
  y = belay_reshape(ex, y, BELAY_SHAPE(laid.dims[0], width));
  if (p.out_scale) {
    BELAY_TRY(belay_expect_shape(p.out_scale, BELAY_SHAPE(width)));
    y = belay_map(ex, &belay_formula_mul, ACL_FLOAT, y, belay_decode_scales(ex, p.out_scale));
    y = belay_round_to_int8(ex, y, belay_output_offset(ex, p.out_scale, NULL));
  }
  y = belay_reshape(ex, y, BELAY_SHAPE(laid.dims[0], p.split, width / p.split));
  return belay_assign(ex, out, belay_transpose(ex, y, 0, 1));
}

// ---- Sums of quantized products

belay_status belay_plan_accumulated_product(belay_executor *ex, belay_integer_product p,
                                            const belay_tensor *sums) {
  const belay_tensor *product = belay_temporary(ex, ACL_FLOAT, &sums->shape);
  if (product) ((belay_tensor *)product)->name = sums->name;
  BELAY_TRY(belay_plan_integer_product(ex, p, product));
  return belay_assign(ex, sums, belay_map(ex, &belay_formula_add, ACL_FLOAT, sums, product));
}

belay_status belay_plan_summed_products(belay_executor *ex, belay_integer_product p,
                                        belay_ints dims, const belay_tensor *out) {
  BELAY_TRY(belay_expect_count(dims, 1, 1));
  BELAY_TRY(belay_expect_each(dims, 0, 0));
  BELAY_TRY(belay_expect_rank(p.a, 3, 3));
  BELAY_TRY(belay_expect_rank(p.b, 3, 3));
  BELAY_TRY(belay_expect_shape(p.row_scale, BELAY_SHAPE(p.a->shape.dims[0], p.a->shape.dims[1])));
  const belay_tensor *products = belay_scaled_matmul(
      ex,
      (belay_scaled_product){p.a, belay_unsqueeze(ex, p.row_scale, 2),
                             &(belay_weight){p.b, .scale = p.column_scale}, .weight_count = 1},
      ACL_FLOAT);
  return belay_assign(ex, out, belay_reduce_sum(ex, products, BELAY_DIM(0), false, ACL_FLOAT));
}

// ---- Two levels of scales

// torch-npu passes float4 in tiles as bytes, with two along the last dimension in each.
static const belay_tensor *as_float4(belay_executor *ex, const belay_tensor *x) {
  static const float values[] = {0,     0.5F,  1,  1.5F,  2,  3,  4,  6,
                                 -0.0F, -0.5F, -1, -1.5F, -2, -3, -4, -6};
  if (x->dtype == ACL_FLOAT4_E2M1) return x;
  const belay_tensor *codes = belay_unpack_int4(ex, belay_cast(ex, belay_untile(ex, x), ACL_INT8));
  codes = belay_map(ex, &belay_formula_bitwise_and, ACL_INT32, codes, belay_integer(ex, 15));
  return belay_index_select(ex, belay_host_tensor(ex, ACL_FLOAT, BELAY_SHAPE(16), values), 0,
                            codes);
}

static belay_status scale_by_blocks(belay_executor *ex, const belay_tensor *scale, belay_side side,
                                    int64_t block, const belay_tensor **x) {
  BELAY_TRY(belay_executor_status(ex));
  belay_blocks blocks = {.rows = side == BELAY_LEFT ? 1 : block,
                         .columns = side == BELAY_LEFT ? block : 1};
  BELAY_TRY(belay_read_scales(ex, scale, &(*x)->shape, side, &blocks));
  *x = belay_dequantize_blocks(ex, *x, &blocks, NULL);
  return belay_executor_status(ex);
}

belay_status belay_plan_two_level_product(belay_executor *ex, belay_integer_product p,
                                          belay_outer_scales outer, const belay_tensor *out) {
  BELAY_TRY(belay_expect_range("level0GroupSize", outer.block, 1, INT32_MAX));
  BELAY_TRY(
      belay_expect_range("level1GroupSize", outer.inner_block, BELAY_MX_BLOCK, BELAY_MX_BLOCK));
  const belay_tensor *matrices[] = {p.a, p.b, outer.a, outer.b};
  for (size_t i = 0; i < BELAY_COUNT_OF(matrices); ++i)
    BELAY_TRY(belay_expect_rank(matrices[i], 2, 2));
  BELAY_TRY(belay_expect_rank(p.row_scale, 3, 3));
  BELAY_TRY(belay_expect_rank(p.column_scale, 3, 3));
  p.b = as_float4(ex, p.b);
  BELAY_TRY(scale_by_blocks(ex, p.row_scale, BELAY_LEFT, BELAY_MX_BLOCK, &p.a));
  BELAY_TRY(scale_by_blocks(ex, p.column_scale, BELAY_LEFT, BELAY_MX_BLOCK, &p.b));
  p.b = belay_transpose(ex, p.b, 0, 1);
  BELAY_TRY(scale_by_blocks(ex, outer.a, BELAY_LEFT, outer.block, &p.a));
  BELAY_TRY(scale_by_blocks(ex, outer.b, BELAY_RIGHT, outer.block, &p.b));
  return belay_matmul_into(ex, &(belay_product){p.a, p.b, .addend = p.bias}, out);
}

// ---- Convolution

belay_status belay_plan_quantized_convolution(belay_executor *ex, belay_convolution convolution,
                                              const belay_tensor *bias, const belay_tensor *scale,
                                              const char *round_mode, const belay_tensor *out) {
  const char *expected = out->dtype == ACL_HIFLOAT8 ? "round" : "rint";
  if (round_mode && *round_mode && strcmp(round_mode, expected) != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT, "roundMode is \"%.40s\", but must be %s for %s",
                      round_mode, expected, belay_dtype_name(out->dtype));
  BELAY_TRY(belay_expect_same_dtype(convolution.weight, convolution.input));
  BELAY_TRY(belay_expect_rank(out, 3, 5));
  belay_shape by_channel = {out->shape.rank - 1, {out->shape.dims[1], 1, 1, 1}};
  BELAY_TRY(belay_expect_numel(scale, by_channel.dims[0]));
  convolution.input = belay_dequantize_blocks(ex, convolution.input, &(belay_blocks){0}, NULL);
  convolution.weight = belay_dequantize_blocks(ex, convolution.weight, &(belay_blocks){0}, NULL);
  bias = belay_dequantize_blocks(ex, bias, &(belay_blocks){0}, NULL);
  belay_tensor *sums = belay_temporary(ex, ACL_FLOAT, &out->shape);
  BELAY_TRY(belay_executor_status(ex));
  sums->name = out->name;
  BELAY_TRY(belay_plan_convolution(ex, &convolution, bias, sums));
  scale = belay_reshape(ex, belay_decode_scales(ex, scale), &by_channel);
  return belay_assign(ex, out, belay_map(ex, &belay_formula_mul, ACL_FLOAT, sums, scale));
}
