#include "ops/matmul/integers.h"

#include "base/arith.h"
#include "belay/expect.h"
#include "executor/format.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/bitwise.h"
#include "kernels/matmul/matmul.h"
#include "kernels/matmul/scales.h"
#include "ops/matmul/limits.h"
#include "ops/shape/shape.h"

// A product of two int8 is at most 2^14. These many add up exactly in float32, and within int32.
enum { EXACT_DEPTH = 1 << 10, MAX_DEPTH = (1 << 17) - 1 };

// Each int32 of `words` as eight int4 along the last dimension, lowest first.
static const belay_tensor *unpack(belay_executor *ex, const belay_tensor *words) {
  static const int64_t to_top[BELAY_INT4_PER_WORD] = {60, 56, 52, 48, 44, 40, 36, 32};
  if (!words) return NULL;
  const belay_tensor *raised =
      belay_map(ex, &belay_formula_shift_left, ACL_INT64, belay_unsqueeze(ex, words, -1),
                belay_host_tensor(ex, ACL_INT64, BELAY_SHAPE(BELAY_INT4_PER_WORD), to_top));
  belay_tensor *values = (belay_tensor *)belay_cast(
      ex, belay_map(ex, &belay_formula_shift_right, ACL_INT64, raised, belay_integer(ex, 60)),
      ACL_FLOAT16);
  if (!values) return NULL;
  values->name = words->name;
  belay_shape shape = words->shape;
  shape.dims[shape.rank - 1] *= BELAY_INT4_PER_WORD;
  return belay_reshape(ex, values, &shape);
}

// A matrix in tiles is read where it lies, as quantized weights whose scale is one.
static const belay_tensor *float_product(belay_executor *ex, const belay_tensor *a,
                                         const belay_tensor *b) {
  if (!a || !belay_tensor_is_tiled(b))
    return belay_matmul(ex, belay_cast(ex, a, ACL_FLOAT16), belay_cast(ex, b, ACL_FLOAT16),
                        ACL_FLOAT);
  const belay_tensor *one = belay_host_tensor(ex, ACL_FLOAT, BELAY_RANK_0, &(float){1});
  const belay_quantized_tensor weight = {
      b, belay_broadcast(ex, one, BELAY_SHAPE(1, b->shape.dims[1])), .group_size = EXACT_DEPTH};
  belay_shape shape = a->shape;
  shape.dims[shape.rank - 1] = b->shape.dims[1];
  const belay_tensor *sums = belay_temporary(ex, ACL_FLOAT, &shape);
  return belay_record_quantized_product(ex, belay_cast(ex, a, ACL_FLOAT), &weight, NULL, sums)
             ? NULL
             : sums;
}

static const belay_tensor *exact_product(belay_executor *ex, const belay_tensor *a,
                                         const belay_tensor *b) {
  const int64_t depth = belay_tensor_dim(a, -1);
  const belay_tensor *sum = belay_integer(ex, 0);
  for (int64_t start = 0; start == 0 || start < depth; start += EXACT_DEPTH) {
    const int64_t count = belay_min(EXACT_DEPTH, depth - start);
    const belay_tensor *part = float_product(ex, belay_slice(ex, a, -1, start, count, 1),
                                             belay_slice(ex, b, -2, start, count, 1));
    sum = belay_map(ex, &belay_formula_add, ACL_INT32, sum, part);
  }
  return sum;
}

// One scale for all, or one for each of `count`, as a vector of floats.
static belay_status as_scales(belay_executor *ex, int64_t count, const belay_tensor **scale) {
  if (!*scale) return BELAY_OK;
  if (belay_tensor_numel(*scale) != 1)
    BELAY_TRY(belay_expect_output_shape(*scale, BELAY_SHAPE(count)));
  const belay_tensor *given = belay_flatten(ex, *scale);
  BELAY_TRY(belay_executor_status(ex));
  *scale = given;
  if (belay_dtype_in(given->dtype, BELAY_FLOATS)) return BELAY_OK;
  *scale = belay_temporary(ex, ACL_FLOAT, &given->shape);
  return belay_record(ex, &belay_kernel_decode_scales, .inputs = BELAY_TENSORS(given),
                      .outputs = BELAY_TENSORS(*scale));
}

belay_status belay_plan_integer_product(belay_executor *ex, belay_integer_product p,
                                        const belay_tensor *out) {
  BELAY_TRY(belay_expect_rank(p.a, 2, BELAY_MAX_RANK - 1));
  BELAY_TRY(belay_expect_rank(p.b, 2, BELAY_MAX_RANK - 1));
  BELAY_TRY(belay_expect_same_dtype(p.b, p.a));
  const belay_integer_product given = p;
  const bool has_words = p.a->dtype == ACL_INT32;
  if (has_words || p.b->shape.rank > 2) p.b = belay_untile(ex, p.b);
  if (has_words) p.a = unpack(ex, p.a);
  if (p.transposes_a) p.a = belay_transpose(ex, p.a, -1, -2);
  if (p.transposes_b) p.b = belay_transpose(ex, p.b, -1, -2);
  BELAY_TRY(belay_executor_status(ex));
  if (has_words) {
    const bool packs_rows = belay_tensor_dim(p.b, -2) != belay_tensor_dim(p.a, -1);
    p.b = packs_rows ? belay_transpose(ex, unpack(ex, belay_transpose(ex, p.b, -1, -2)), -1, -2)
                     : unpack(ex, p.b);
    BELAY_TRY(belay_executor_status(ex));
  }
  belay_shape shape;
  BELAY_TRY(belay_matmul_shape(p.a, p.b, &shape));
  BELAY_TRY(belay_expect_shape(out, &shape));
  BELAY_TRY(
      belay_expect_range("the last dimension of x1", belay_tensor_dim(p.a, -1), 0, MAX_DEPTH));
  if (out->dtype == ACL_INT32) {
    BELAY_TRY(belay_expect_same_dtype(p.bias, out));
    if (p.row_scale)
      return belay_fail(BELAY_INVALID_ARGUMENT, "%s is given, but must be null since %s is int32",
                        p.row_scale->name, out->name);
  }
  BELAY_TRY(belay_limit_integer_product(&given, out));
  if (belay_tensor_numel(out) == 0) return BELAY_OK;

  const belay_tensor *bias = p.bias ? belay_broadcast(ex, p.bias, &shape) : NULL;
  const bool is_bias_scaled = bias && bias->dtype == ACL_INT32;
  const belay_tensor *result = exact_product(ex, p.a, p.b);
  if (is_bias_scaled) result = belay_map(ex, &belay_formula_add, ACL_INT32, result, bias);
  if (out->dtype == ACL_INT32) return belay_assign(ex, out, result);

  BELAY_TRY(as_scales(ex, belay_tensor_dim(out, -1), &p.column_scale));
  BELAY_TRY(as_scales(ex, belay_tensor_dim(out, -2), &p.row_scale));
  result = belay_map(ex, &belay_formula_mul, ACL_FLOAT, result, p.column_scale);
  if (p.row_scale)
    result =
        belay_map(ex, &belay_formula_mul, ACL_FLOAT, result, belay_unsqueeze(ex, p.row_scale, 1));
  if (bias && !is_bias_scaled) result = belay_map(ex, &belay_formula_add, ACL_FLOAT, result, bias);
  return belay_assign(ex, out, result);
}

belay_status belay_plan_encode_scales(belay_executor *ex, const belay_tensor *scale,
                                      const belay_tensor *out) {
  BELAY_TRY(belay_expect_shape(out, &scale->shape));
  return belay_record(ex, &belay_kernel_encode_scales, .inputs = BELAY_TENSORS(scale),
                      .outputs = BELAY_TENSORS(out));
}
