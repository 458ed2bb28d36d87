// ATB's Linear, Elewise, RmsNorm and Rope, in the forms that torch-npu asks for.
#include "atb/layers.h"

#include <inttypes.h>

#include "atb/operation.h"
#include "belay/expect.h"
#include "kernels/attention/kernels.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/rounding.h"
#include "ops/attention/rotary.h"
#include "ops/matmul/matmul.h"
#include "ops/norm/plans.h"
#include "ops/shape/shape.h"

// ---- Linear

static const belay_param linear_params[] = {
    ATB_IN("x", BELAY_HALVES), ATB_IN("weight", BELAY_HALVES), ATB_INOUT("accum", ATB_FLOAT),
    ATB_INTEGER("transposeA"), ATB_INTEGER("transposeB")};

static belay_status plan_linear(belay_executor *ex, const belay_value *values) {
  belay_product product = {values[0].tensor, values[1].tensor, .addend = values[2].tensor};
  BELAY_TRY(belay_expect_rank(product.a, 2, 3));
  BELAY_TRY(belay_expect_rank(product.b, 2, 3));
  BELAY_TRY(belay_expect_same_dtype(product.b, product.a));
  if (values[3].integer) product.a = belay_transpose(ex, product.a, -1, -2);
  if (values[4].integer) product.b = belay_transpose(ex, product.b, -1, -2);
  BELAY_TRY(belay_executor_status(ex));
  belay_shape shape;
  BELAY_TRY(belay_matmul_shape(product.a, product.b, &shape));
  BELAY_TRY(belay_expect_shape(product.addend, &shape));
  return belay_assign(ex, product.addend,
                      belay_matmul_add(ex, product.a, product.b, product.addend, ACL_FLOAT));
}

static belay_status choose_linear(const atb_linear_param *p, belay_atb_choice *choice) {
  static const belay_operator op =
      ATB_OPERATOR("LinearOperation", linear_params, .plan = plan_linear);
  ATB_EXPECT(p, enAccum, ATB_BIT(true));
  ATB_EXPECT(p, hasBias, ATB_BIT(false));
  BELAY_TRY(belay_expect_range("outDataType", p->outDataType, ACL_DT_UNDEFINED, ACL_DT_UNDEFINED));
  *choice = (belay_atb_choice){.op = &op,
                               .numbers = {{.integer = p->transposeA}, {.integer = p->transposeB}}};
  return BELAY_OK;
}
ATB_CREATE_OPERATION("11LinearParam", atb_linear_param, choose_linear)

// ---- Elewise

const belay_tensor *belay_atb_quantize(belay_executor *ex, const belay_tensor *x,
                                       const belay_tensor *scale, const belay_tensor *offset,
                                       aclDataType dtype) {
  const belay_tensor *level = belay_map(ex, &belay_formula_round, ACL_FLOAT,
                                        belay_map(ex, &belay_formula_div, dtype, x, scale));
  if (offset) level = belay_map(ex, &belay_formula_add, ACL_FLOAT, level, offset);
  return belay_cast(ex,
                    belay_map(ex, &belay_formula_clamp, ACL_FLOAT, level,
                              belay_integer(ex, INT8_MIN), belay_integer(ex, INT8_MAX)),
                    ACL_INT8);
}

static const belay_param quantize_params[] = {ATB_IN("x", BELAY_HALVES),
                                              ATB_IN("scale", BELAY_HALVES),
                                              ATB_IN("offset", ATB_INT8), ATB_OUT("y", ATB_INT8)};

// op-plugin's test has the quotient of float16 rounded to float16.
static belay_status plan_quantize(belay_executor *ex, const belay_value *values) {
  const belay_tensor *x = values[0].tensor;
  const belay_tensor *offset = belay_tensor_numel(values[2].tensor) > 0 ? values[2].tensor : NULL;
  BELAY_TRY(belay_expect_same_dtype(values[1].tensor, x));
  BELAY_TRY(belay_expect_shape(offset, &values[1].tensor->shape));
  return belay_assign(ex, values[3].tensor,
                      belay_atb_quantize(ex, x, belay_broadcast(ex, values[1].tensor, &x->shape),
                                         offset, x->dtype == ACL_BF16 ? ACL_FLOAT : x->dtype));
}

static belay_status choose_elewise(const atb_elewise_param *p, belay_atb_choice *choice) {
  enum { QUANT_PER_CHANNEL = 17 };
  static const belay_operator op =
      ATB_OPERATOR("ElewiseOperation", quantize_params, .plan = plan_quantize);
  ATB_EXPECT(p, elewiseType, ATB_BIT(QUANT_PER_CHANNEL));
  choice->op = &op;
  return BELAY_OK;
}
ATB_CREATE_OPERATION("12ElewiseParam", atb_elewise_param, choose_elewise)

// ---- RmsNorm

const belay_tensor *belay_atb_rms_norm(belay_executor *ex, const belay_tensor *x,
                                       const belay_tensor *gamma, const belay_tensor *beta,
                                       double epsilon) {
  belay_status status = belay_executor_status(ex);
  if (status == BELAY_OK) status = belay_expect_rank(x, 1, BELAY_MAX_RANK);
  if (status == BELAY_OK) status = belay_expect_numel(gamma, belay_tensor_dim(x, -1));
  if (status == BELAY_OK) status = belay_expect_numel(beta, belay_tensor_dim(x, -1));
  if (status != BELAY_OK) return belay_executor_fail(ex, status);
  const belay_norm norm = {.x = x,
                           .gamma = belay_flatten(ex, gamma),
                           .epsilon = epsilon,
                           .y = belay_temporary(ex, ACL_FLOAT, &x->shape)};
  const belay_tensor *y = belay_normalize_rows(ex, norm, false).y;
  return beta ? belay_map(ex, &belay_formula_add, ACL_FLOAT, y, belay_flatten(ex, beta)) : y;
}

static const belay_param norm_params[] = {
    ATB_IN("x", BELAY_HALVES),    ATB_IN("gamma", BELAY_HALVES),
    ATB_IN("beta", BELAY_HALVES), ATB_IN("scale", BELAY_HALVES),
    ATB_IN("offset", ATB_INT8),   ATB_OUT("output", ATB_INT8),
    ATB_REAL("epsilon")};

static belay_status plan_norm(belay_executor *ex, const belay_value *values) {
  const belay_tensor *x = values[0].tensor;
  for (int i = 1; i <= 3; ++i) BELAY_TRY(belay_expect_same_dtype(values[i].tensor, x));
  for (int i = 3; i <= 4; ++i) BELAY_TRY(belay_expect_numel(values[i].tensor, 1));
  const belay_tensor *y =
      belay_atb_rms_norm(ex, x, values[1].tensor, values[2].tensor, values[6].real);
  return belay_assign(ex, values[5].tensor,
                      belay_atb_quantize(ex, y, values[3].tensor, values[4].tensor, ACL_FLOAT));
}

static belay_status choose_rms_norm(const atb_rms_norm_param *p, belay_atb_choice *choice) {
  enum { NORM = 1, QUANT_INT8 };
  static const belay_operator op = ATB_OPERATOR("RmsNormOperation", norm_params, .plan = plan_norm);
  ATB_EXPECT(p, layerType, ATB_BIT(NORM));
  ATB_EXPECT(p, normParam.quantType, ATB_BIT(QUANT_INT8));
  ATB_EXPECT(p, normParam.rstd, ATB_BIT(false));
  ATB_EXPECT(p, normParam.precisionMode, ATB_BIT(0));
  ATB_EXPECT(p, normParam.modelType, ATB_BIT(0));
  ATB_EXPECT(p, normParam.dynamicQuantType, ATB_BIT(0));
  *choice = (belay_atb_choice){.op = &op, .numbers = {{.real = p->normParam.epsilon}}};
  return BELAY_OK;
}
ATB_CREATE_OPERATION("12RmsNormParam", atb_rms_norm_param, choose_rms_norm)

// ---- Rope

static belay_status check_tables(const belay_tensor *x, const belay_tensor *cos,
                                 const belay_tensor *sin, int64_t pieces) {
  const int64_t size = belay_tensor_dim(x, -1);
  BELAY_TRY(belay_expect_shape(cos, BELAY_SHAPE(x->shape.dims[0], size)));
  BELAY_TRY(belay_expect_shape(sin, &cos->shape));
  BELAY_TRY(belay_expect_same_dtype(sin, cos));
  BELAY_TRY(belay_expect_range("the head size", size, 2, BELAY_ROTARY_MAX_LENGTH));
  if ((pieces == 2 || pieces == 4 || pieces == size) && pieces % 2 == 0 && size % pieces == 0)
    return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "rotaryCoeff is %" PRId64
                    ", but must be 2, 4 or the head size, and cut heads of %" PRId64 " into pairs",
                    pieces, size);
}

const belay_tensor *belay_atb_rotate(belay_executor *ex, const belay_tensor *x,
                                     const belay_tensor *cos, const belay_tensor *sin,
                                     int64_t pieces) {
  belay_status status = belay_executor_status(ex);
  if (status == BELAY_OK) status = check_tables(x, cos, sin, pieces);
  if (status != BELAY_OK) return belay_executor_fail(ex, status);
  const belay_rotation rotation = {belay_unsqueeze(ex, cos, 1), belay_unsqueeze(ex, sin, 1),
                                   .mode = pieces == 2   ? 0
                                           : pieces == 4 ? 2
                                                         : 1};
  return belay_rotate(ex, x, rotation, x->dtype);
}

// Each token has its own row of the tables, so seqlen decides nothing.
static const belay_param rope_params[] = {ATB_IN("query", BELAY_HALVES),
                                          ATB_IN("key", BELAY_HALVES),
                                          ATB_IN("cos", BELAY_HALVES | ATB_FLOAT),
                                          ATB_IN("sin", BELAY_HALVES | ATB_FLOAT),
                                          ATB_IN("seqlen", ATB_INT32 | BELAY_DTYPE(ACL_UINT32)),
                                          ATB_OUT("ropeQ", BELAY_HALVES),
                                          ATB_OUT("ropeK", BELAY_HALVES),
                                          ATB_INTEGER("rotaryCoeff")};

static belay_status plan_rope(belay_executor *ex, const belay_value *values) {
  const belay_tensor *cos = values[2].tensor;
  BELAY_TRY(belay_expect_rank(cos, 2, 2));
  BELAY_TRY(belay_expect_same_dtype(values[1].tensor, values[0].tensor));
  const int64_t *table = cos->shape.dims;
  for (int i = 0; i < 2; ++i) {
    const belay_tensor *x = values[i].tensor;
    const belay_tensor *out = values[5 + i].tensor;
    BELAY_TRY(belay_expect_rank(x, 2, 4));
    BELAY_TRY(belay_expect_shape(out, &x->shape));
    BELAY_TRY(belay_expect_same_dtype(out, x));
    const int64_t tokens = x->shape.dims[0] * (x->shape.rank == 4 ? x->shape.dims[1] : 1);
    if (tokens != table[0] || table[1] == 0 || belay_tensor_dim(x, -1) % table[1] != 0)
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "%s has shape %s, but must have whole heads for each row of cos, which "
                        "has shape %s",
                        x->name, belay_shape_text(&x->shape).text,
                        belay_shape_text(&cos->shape).text);
    if (tokens == 0) continue;
    const belay_shape *heads =
        BELAY_SHAPE(tokens, belay_tensor_numel(x) / tokens / table[1], table[1]);
    BELAY_TRY(belay_assign(ex, belay_reshape(ex, out, heads),
                           belay_atb_rotate(ex, belay_reshape(ex, x, heads), cos, values[3].tensor,
                                            values[7].integer)));
  }
  return BELAY_OK;
}

static belay_status choose_rope(const atb_rope_param *p, belay_atb_choice *choice) {
  static const belay_operator op = ATB_OPERATOR("RopeOperation", rope_params, .plan = plan_rope);
  ATB_EXPECT(p, cosFormat, ATB_BIT(0));
  *choice = (belay_atb_choice){.op = &op, .numbers = {{.integer = p->rotaryCoeff}}};
  return BELAY_OK;
}
ATB_CREATE_OPERATION("9RopeParam", atb_rope_param, choose_rope)
