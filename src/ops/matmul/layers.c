// Operators that are a small layer of a model: several products, or a product and its quantizing.
#include <inttypes.h>
#include <string.h>

#include "belay/expect.h"
#include "kernels/formulas/activation.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/logic.h"
#include "ops/index/index.h"
#include "ops/matmul/fused.h"
#include "ops/quant/quant.h"
#include "ops/shape/shape.h"

belay_status belay_plan_quantizing_product(belay_executor *ex, belay_quantizing_product p,
                                           const belay_tensor *out) {
  const bool by_token = !p.mode || strcmp(p.mode, "pertoken") == 0;
  if (!by_token && strcmp(p.mode, "pertensor") != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "xQuantMode is \"%.40s\", but must be pertoken or pertensor", p.mode);
  if (!by_token && !p.x_scale)
    return belay_fail(BELAY_NULL_ARGUMENT, "xScale is null, but pertensor needs it");
  BELAY_TRY(belay_expect_rank(p.x, 2, 2));
  BELAY_TRY(belay_expect_rank(p.weight, p.group_ends ? 3 : 2, p.group_ends ? 3 : 2));
  BELAY_TRY(belay_expect_shape(p.smoothing, BELAY_SHAPE(p.x->shape.dims[1])));
  BELAY_TRY(belay_expect_shape(p.x_scale, BELAY_SHAPE(by_token ? p.x->shape.dims[0] : 1)));
  const belay_tensor *x =
      p.smoothing ? belay_map(ex, &belay_formula_mul, ACL_FLOAT, p.x, p.smoothing) : p.x;
  const belay_levels levels = belay_quantize(
      ex, x,
      p.x_scale ? (belay_quantization){ACL_INT8, .factor = belay_unsqueeze(ex, p.x_scale, 1),
                                       .divides = true}
                : (belay_quantization){ACL_INT8, .scaling = BELAY_SCALE_SYMMETRIC});
  const belay_weight weight = {
      p.transposes_weight ? belay_transpose(ex, p.weight, -1, -2) : p.weight,
      .scale = p.weight_scale};
  BELAY_TRY(belay_executor_status(ex));
  ((belay_tensor *)levels.codes)->name = p.x->name;
  return belay_plan_scaled_product(
      ex,
      &(belay_scaled_product){levels.codes, p.x_scale ? p.x_scale : levels.scale, &weight, 1,
                              .groups.list = p.group_ends},
      out);
}

// ---- Feed-forward

belay_status belay_check_expert_tokens(belay_ints tokens, bool lists_ends, const belay_tensor *x) {
  if (tokens.count == 0) return BELAY_OK;
  const int64_t rows = belay_dims_product(x->shape.dims, x->shape.rank - 1);
  int64_t end = 0;
  BELAY_TRY(belay_expect_each(tokens, 0, rows < INT32_MAX ? rows : INT32_MAX));
  for (int64_t i = 0; i < tokens.count; ++i) {
    if (lists_ends && tokens.values[i] < end)
      return belay_fail(BELAY_INVALID_ARGUMENT, "%s is %s, but ends must not fall", tokens.name,
                        belay_dims_text(tokens.values, tokens.count).text);
    end = tokens.values[i] + (lists_ends ? 0 : end);
  }
  if (end == rows) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s covers %" PRId64 " rows, but must cover the %" PRId64 " of x", tokens.name,
                    end, rows);
}

static belay_status read_activation(const char *name, const belay_formula **out_formula) {
  static const struct {
    const char *name;
    const belay_formula *formula;
  } known[] = {{"relu", &belay_formula_relu},
               {"gelu", &belay_formula_gelu},
               {"fastgelu", &belay_formula_fast_gelu},
               {"silu", &belay_formula_silu}};
  for (size_t i = 0; i < BELAY_COUNT_OF(known); ++i) {
    *out_formula = known[i].formula;
    if (strcmp(name, known[i].name) == 0) return BELAY_OK;
  }
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "activation is \"%.40s\", but must be relu, gelu, fastgelu or silu", name);
}

// One value, or one for each column of `hidden`; with experts, that for each of them.
static const belay_tensor *by_row(belay_executor *ex, const belay_tensor *x, belay_groups groups,
                                  const belay_tensor *hidden) {
  if (!x || !hidden) return NULL;
  const int64_t experts = groups.list ? belay_tensor_numel(groups.list) : 1;
  const belay_shape shape = {
      2, {experts, belay_tensor_numel(x) == experts ? 1 : hidden->shape.dims[1]}};
  const belay_status status = belay_expect_output_shape(x, &shape);
  if (status) return belay_executor_fail(ex, status);
  x = belay_reshape(ex, x, &shape);
  return groups.list ? belay_spread_groups(ex, groups, x, hidden->shape.dims[0]) : x;
}

static belay_status check_quantization(belay_feed_forward *f) {
  const bool is_integer = f->x->dtype == ACL_INT8;
  const belay_tensor *needed[] = {f->scale, f->sum_scales[0], f->sum_scales[1]};
  for (size_t i = 0; i < BELAY_COUNT_OF(needed); ++i) {
    if (is_integer && !needed[i])
      return belay_fail(BELAY_NULL_ARGUMENT,
                        "x is int8, so it needs scale, deqScale1 and deqScale2");
  }
  const belay_tensor *unwanted[2][4] = {
      {f->scale, f->offset, f->sum_scales[0], f->sum_scales[1]},
      {f->weights[0].scale, f->weights[0].offset, f->weights[1].scale, f->weights[1].offset}};
  for (int i = 0; i < 4; ++i) {
    if (unwanted[is_integer][i])
      return belay_fail(BELAY_INVALID_ARGUMENT, "%s is given, but must be null since x has type %s",
                        unwanted[is_integer][i]->name, belay_dtype_name(f->x->dtype));
  }
  for (int i = 0; is_integer && i < 2; ++i) f->weights[i].scale = f->sum_scales[i];
  return BELAY_OK;
}

// A chip expands int8 weights in the type of `x`, rounding after the offset and after the scale.
static belay_status expand_weight(belay_executor *ex, aclDataType dtype, belay_weight *w) {
  if (!w->scale && w->offset)
    return belay_fail(BELAY_NULL_ARGUMENT, "%s is given, but its scale is null", w->offset->name);
  if (!w->scale) return BELAY_OK;
  BELAY_TRY(belay_expect_dtype(w->values, BELAY_DTYPE(ACL_INT8)));
  belay_shape columns = w->values->shape;
  columns.dims[columns.rank - 2] = 1;
  BELAY_TRY(belay_expect_output_shape(w->scale, &columns));
  BELAY_TRY(belay_expect_output_shape(w->offset, &columns));
  const belay_tensor *values = w->values;
  if (w->offset)
    values =
        belay_map(ex, &belay_formula_add, dtype, values, belay_reshape(ex, w->offset, &columns));
  values = belay_map(ex, &belay_formula_mul, dtype, values, belay_reshape(ex, w->scale, &columns));
  BELAY_TRY(belay_executor_status(ex));
  ((belay_tensor *)values)->name = w->values->name;
  *w = (belay_weight){values, .bias = w->bias};
  return BELAY_OK;
}

belay_status belay_plan_feed_forward(belay_executor *ex, belay_feed_forward f,
                                     const belay_tensor *out) {
  BELAY_TRY(belay_expect_rank(f.x, 2, BELAY_MAX_RANK));
  BELAY_TRY(check_quantization(&f));
  const belay_groups groups = {belay_unless_empty(f.tokens),
                               .list_type = f.lists_ends ? BELAY_LISTS_ENDS : BELAY_LISTS_SIZES};
  for (int i = 0; i < 2; ++i)
    BELAY_TRY(belay_expect_rank(f.weights[i].values, groups.list ? 3 : 2, groups.list ? 3 : 2));
  for (int i = 0; !f.scale && i < 2; ++i) BELAY_TRY(expand_weight(ex, f.x->dtype, &f.weights[i]));
  belay_shape shape = f.x->shape;
  const int64_t rows = belay_dims_product(shape.dims, shape.rank - 1);
  belay_scaled_product product = {
      belay_reshape(ex, f.x, BELAY_SHAPE(rows, belay_tensor_dim(f.x, -1))), NULL, f.weights, 1,
      .groups = groups};
  const belay_formula *activation = NULL;
  BELAY_TRY(read_activation(f.activation, &activation));
  if (!f.scale) product.activation = activation;
  // A chip keeps the steps that lead to int8 in float16, if the result has that type.
  const aclDataType dtype = !f.scale                    ? f.x->dtype
                            : out->dtype == ACL_FLOAT16 ? ACL_FLOAT16
                                                        : ACL_FLOAT;
  const belay_tensor *hidden = belay_scaled_matmul(ex, product, dtype);
  if (f.scale) {
    const belay_tensor *scale = belay_cast(ex, by_row(ex, f.scale, groups, hidden), dtype);
    const belay_tensor *offset = belay_cast(ex, by_row(ex, f.offset, groups, hidden), dtype);
    hidden =
        belay_map(ex, &belay_formula_mul, dtype, belay_map(ex, activation, dtype, hidden), scale);
    if (offset) hidden = belay_map(ex, &belay_formula_add, dtype, hidden, offset);
    hidden = belay_round_to_int8(ex, hidden, NULL);
  }
  product = (belay_scaled_product){hidden, NULL, f.weights + 1, 1, .groups = groups};
  shape.dims[shape.rank - 1] = belay_tensor_dim(f.weights[1].values, -1);
  return belay_assign(ex, out,
                      belay_reshape(ex, belay_scaled_matmul(ex, product, out->dtype), &shape));
}

// ---- LoRA

static const belay_tensor *adapt(belay_executor *ex, const belay_tensor *x,
                                 const belay_tensor *weights, int64_t layer,
                                 const belay_tensor *pairs) {
  const belay_weight weight = {.values =
                                   belay_transpose(ex, belay_select(ex, weights, 1, layer), 1, 2)};
  return belay_scaled_matmul(
      ex,
      (belay_scaled_product){x, NULL, &weight, 1,
                             .groups = {pairs, .list_type = BELAY_LISTS_PAIRS}},
      weights->dtype);
}

// Each row is a group of its own.
belay_status belay_plan_lora(belay_executor *ex, belay_lora lora, const belay_tensor *out) {
  BELAY_TRY(belay_expect_rank(lora.y, 2, 2));
  BELAY_TRY(belay_expect_rank(lora.x, 2, 2));
  BELAY_TRY(belay_expect_rank(lora.up, 4, 4));
  const int64_t *up = lora.up->shape.dims;
  const int64_t rows = lora.y->shape.dims[0];
  BELAY_TRY(belay_expect_shape(lora.indices, BELAY_SHAPE(rows)));
  BELAY_TRY(belay_expect_shape(lora.down, BELAY_SHAPE(up[0], up[1], up[3], lora.x->shape.dims[1])));
  BELAY_TRY(
      belay_expect_shape(lora.x, BELAY_SHAPE(rows, lora.down ? lora.x->shape.dims[1] : up[3])));
  BELAY_TRY(belay_expect_shape(out, &lora.y->shape));
  BELAY_TRY(belay_expect_range("layerIdx", lora.layer, 0, up[1] - 1));
  BELAY_TRY(belay_expect_range("ySliceSize", lora.columns, up[2], up[2]));
  BELAY_TRY(belay_expect_range("yOffset", lora.first_column, 0, lora.y->shape.dims[1] - up[2]));
  if (belay_tensor_numel(out) == 0) return BELAY_OK;

  const belay_tensor *is_used =
      belay_map(ex, &belay_formula_ne, ACL_INT64, lora.indices, belay_integer(ex, -1));
  belay_tensor *indices =
      (belay_tensor *)belay_map(ex, &belay_formula_mul, ACL_INT64, lora.indices, is_used);
  const belay_tensor *pairs = belay_temporary(ex, ACL_INT64, BELAY_SHAPE(rows, 2));
  BELAY_TRY(belay_executor_status(ex));
  indices->name = lora.indices->name;
  // Selecting checks the indices under their own name.
  belay_copy(ex, belay_select(ex, pairs, 1, 0),
             belay_index_select(ex, belay_arange(ex, ACL_INT64, up[0]), 0, indices));
  belay_copy(ex, belay_select(ex, pairs, 1, 1), belay_integer(ex, 1));
  const belay_tensor *x = lora.down ? adapt(ex, lora.x, lora.down, lora.layer, pairs) : lora.x;
  const belay_tensor *term = belay_map(ex, &belay_formula_mul, lora.y->dtype,
                                       adapt(ex, x, lora.up, lora.layer, pairs), lora.scale);
  const belay_tensor *part = belay_slice(ex, lora.y, 1, lora.first_column, lora.columns, 1);
  belay_copy(ex, part,
             belay_map(ex, &belay_formula_where, lora.y->dtype, belay_unsqueeze(ex, is_used, 1),
                       belay_map(ex, &belay_formula_add, lora.y->dtype, part, term), part));
  return belay_assign(ex, out, lora.y);
}
