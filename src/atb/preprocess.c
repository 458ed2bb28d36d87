// ATB's MLAPreprocess: from hidden states to the queries of latent attention, and into its caches.
//
// op-plugin's docs give the steps. The order of the weights' rows is the one in which vllm-ascend
// lays them out for its own operator of this name.
#include "atb/layers.h"
#include "atb/operation.h"
#include "belay/expect.h"
#include "executor/format.h"
#include "ops/cache/cache.h"
#include "ops/matmul/integers.h"
#include "ops/matmul/matmul.h"
#include "ops/quant/quant.h"

enum { LATENT_SIZE = 512, PLAIN_SIZE = 128, ROPE_SIZE = 64 };

// The parameters of each of the two projections.
enum { GAMMA, BETA, SCALE, OFFSET, WEIGHT, DESCALE, BIAS, PROJECTION };

enum { INPUT, DOWN, UP = DOWN + PROJECTION, LATENT_GAMMA = UP + PROJECTION, COS, SIN, ABSORBED };
enum { SLOTS = ABSORBED + 1, QUERY, CACHE, QUERY_ROPE, ROPE_CACHE, EPSILON, IS_DYNAMIC, PIECES };

#define IN_TILES(label, types) \
  { .name = (label), .flags = BELAY_PARAM_READ, .dtypes = (types), .formats = BELAY_NZ_FORMATS }
#define PROJECTION_PARAMS(n, weight)                                                       \
  ATB_IN("gamma" n, BELAY_HALVES), ATB_IN("beta" n, BELAY_HALVES),                         \
      ATB_OPTIONAL("quantScale" n, BELAY_HALVES), ATB_OPTIONAL("quantOffset" n, ATB_INT8), \
      IN_TILES(weight, ATB_INT8), ATB_IN("deScale" n, ATB_FLOAT | BELAY_DTYPE(ACL_INT64)), \
      ATB_OPTIONAL("bias" n, ATB_INT32)

static const belay_param params[] = {ATB_IN("input", BELAY_HALVES),
                                     PROJECTION_PARAMS("0", "wdqkv"),
                                     PROJECTION_PARAMS("1", "wuq"),
                                     ATB_IN("gamma2", BELAY_HALVES),
                                     ATB_IN("cos", BELAY_HALVES),
                                     ATB_IN("sin", BELAY_HALVES),
                                     IN_TILES("wuk", BELAY_HALVES),
                                     ATB_IN("slotmapping", ATB_INT32),
                                     ATB_OUT("qOut0", BELAY_HALVES),
                                     ATB_INOUT("kvCacheOut0", BELAY_HALVES),
                                     ATB_OUT("qOut1", BELAY_HALVES),
                                     ATB_INOUT("kvCacheOut1", BELAY_HALVES),
                                     ATB_REAL("epsilon"),
                                     ATB_INTEGER("quantMode"),
                                     ATB_INTEGER("qRotaryCoeff"),
                                     ATB_INTEGER("kRotaryCoeff"),
                                     ATB_ONLY("cacheMode", 1),
                                     ATB_ONLY("transposeWdq, transposeWuq and transposeWuk", true)};

// A stack of matrices, from itself or from the shape [stack, runs, rows, C0] of its tiles.
static const belay_tensor *as_matrices(belay_executor *ex, const belay_tensor *x) {
  x = belay_untile(ex, x);
  if (!x || x->shape.rank != 4) return x;
  const int64_t *dims = x->shape.dims;
  return belay_reshape(ex, belay_transpose(ex, x, 1, 2),
                       BELAY_SHAPE(dims[0], dims[2], dims[1] * dims[3]));
}

// Normalizes and quantizes `x`, and multiplies it by a weight of [outputs, inputs].
static belay_status project(belay_executor *ex, const belay_value *values, int first,
                            const belay_tensor **x) {
  const belay_value *own = values + first;
  const belay_tensor *weight = as_matrices(ex, own[WEIGHT].tensor);
  const belay_tensor *normalized =
      belay_atb_rms_norm(ex, *x, own[GAMMA].tensor, own[BETA].tensor, values[EPSILON].real);
  BELAY_TRY(belay_executor_status(ex));
  const int64_t outputs = belay_tensor_numel(own[DESCALE].tensor);
  const belay_shape *shape = BELAY_SHAPE(outputs, belay_tensor_dim(*x, 1));
  BELAY_TRY(belay_expect_output_shape(weight, shape));
  belay_integer_product product = {.b = belay_reshape(ex, weight, shape),
                                   .column_scale = own[DESCALE].tensor,
                                   .transposes_b = true};
  if (values[IS_DYNAMIC].integer) {
    const belay_levels levels = belay_quantize(
        ex, normalized, (belay_quantization){ACL_INT8, .scaling = BELAY_SCALE_SYMMETRIC});
    product.a = levels.codes;
    product.row_scale = levels.scale;
  } else {
    for (int i = SCALE; i <= OFFSET; ++i) {
      if (!own[i].tensor)
        return belay_fail(BELAY_NULL_ARGUMENT, "%s is null, but quantMode 0 needs it",
                          params[first + i].name);
      BELAY_TRY(belay_expect_shape(own[i].tensor, BELAY_SHAPE(1)));
    }
    product.a =
        belay_atb_quantize(ex, normalized, own[SCALE].tensor, own[OFFSET].tensor, ACL_FLOAT);
    product.bias = own[BIAS].tensor;
  }
  *x = belay_temporary(ex, (*x)->dtype, BELAY_SHAPE(belay_tensor_dim(*x, 0), outputs));
  BELAY_TRY(belay_executor_status(ex));
  return belay_plan_integer_product(ex, product, *x);
}

static belay_status plan_queries(belay_executor *ex, const belay_value *values,
                                 const belay_tensor *x) {
  const belay_tensor *absorbed = as_matrices(ex, values[ABSORBED].tensor);
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_expect_rank(absorbed, 3, 3));
  const int64_t heads = absorbed->shape.dims[0];
  BELAY_TRY(belay_expect_shape(absorbed, BELAY_SHAPE(heads, PLAIN_SIZE, LATENT_SIZE)));
  BELAY_TRY(belay_expect_numel(values[UP + DESCALE].tensor, heads * (PLAIN_SIZE + ROPE_SIZE)));
  BELAY_TRY(project(ex, values, UP, &x));
  x = belay_reshape(ex, x, BELAY_SHAPE(x->shape.dims[0], heads, PLAIN_SIZE + ROPE_SIZE));
  const belay_tensor *by_head = belay_transpose(ex, belay_slice(ex, x, 2, 0, PLAIN_SIZE, 1), 0, 1);
  const belay_tensor *query = values[QUERY].tensor;
  BELAY_TRY(belay_assign(
      ex, query, belay_transpose(ex, belay_matmul(ex, by_head, absorbed, query->dtype), 0, 1)));
  return belay_assign(
      ex, values[QUERY_ROPE].tensor,
      belay_atb_rotate(ex, belay_slice(ex, x, 2, PLAIN_SIZE, ROPE_SIZE, 1), values[COS].tensor,
                       values[SIN].tensor, values[PIECES].integer));
}

static belay_status plan(belay_executor *ex, const belay_value *values) {
  enum { CACHED = LATENT_SIZE + ROPE_SIZE };
  const belay_tensor *x = values[INPUT].tensor;
  BELAY_TRY(belay_expect_rank(x, 2, 2));
  BELAY_TRY(belay_expect_range("quantMode", values[IS_DYNAMIC].integer, 0, 1));
  const int64_t rank = belay_tensor_numel(values[UP + GAMMA].tensor);
  BELAY_TRY(belay_expect_numel(values[DOWN + DESCALE].tensor, CACHED + rank));
  BELAY_TRY(project(ex, values, DOWN, &x));
  BELAY_TRY(plan_queries(ex, values, belay_slice(ex, x, 1, CACHED, rank, 1)));

  const belay_tensor *head = belay_unsqueeze(ex, x, 1);
  const belay_tensor *latent =
      belay_atb_rms_norm(ex, belay_slice(ex, head, 2, 0, LATENT_SIZE, 1),
                         values[LATENT_GAMMA].tensor, NULL, values[EPSILON].real);
  const belay_kv_cache cache = {
      belay_cast(ex, latent, x->dtype),
      belay_atb_rotate(ex, belay_slice(ex, head, 2, LATENT_SIZE, ROPE_SIZE, 1), values[COS].tensor,
                       values[SIN].tensor, values[PIECES + 1].integer),
      values[CACHE].tensor, values[ROPE_CACHE].tensor, false};
  BELAY_TRY(belay_executor_status(ex));
  return belay_plan_write_cache(ex, cache, values[SLOTS].tensor);
}

// Rows are written to the output caches, and nothing is read from those that are inputs. The sizes
// follow from the shapes, and the two scales serve only a cacheMode that is refused.
ATB_FUNCTIONS(AtbMLAPreprocess, const aclTensor *input, const aclTensor *gamma0,
              const aclTensor *beta0, const aclTensor *quantScale0, const aclTensor *quantOffset0,
              const aclTensor *wdqkv, const aclTensor *deScale0, const aclTensor *bias0,
              const aclTensor *gamma1, const aclTensor *beta1, const aclTensor *quantScale1,
              const aclTensor *quantOffset1, const aclTensor *wuq, const aclTensor *deScale1,
              const aclTensor *bias1, const aclTensor *gamma2, const aclTensor *cos,
              const aclTensor *sin, const aclTensor *wuk, const aclTensor *kvCache,
              const aclTensor *kvCacheRope, const aclTensor *slotmapping,
              const aclTensor *ctkvScale, const aclTensor *qNopeScale, uint32_t wdqDim,
              uint32_t qRopeDim, uint32_t kRopeDim, float epsilon, uint32_t qRotaryCoeff,
              uint32_t kRotaryCoeff, bool transposeWdq, bool transposeWuq, bool transposeWuk,
              uint8_t cacheMode, uint16_t quantMode, aclTensor *qOut0, aclTensor *kvCacheOut0,
              aclTensor *qOut1, aclTensor *kvCacheOut1) {
  static const belay_operator op = ATB_OPERATOR("AtbMLAPreprocess", params, .plan = plan);
  (void)kvCache, (void)kvCacheRope, (void)ctkvScale, (void)qNopeScale;
  (void)wdqDim, (void)qRopeDim, (void)kRopeDim;
  const belay_argument arguments[] = {{input},
                                      {gamma0},
                                      {beta0},
                                      {quantScale0},
                                      {quantOffset0},
                                      {wdqkv},
                                      {deScale0},
                                      {bias0},
                                      {gamma1},
                                      {beta1},
                                      {quantScale1},
                                      {quantOffset1},
                                      {wuq},
                                      {deScale1},
                                      {bias1},
                                      {gamma2},
                                      {cos},
                                      {sin},
                                      {wuk},
                                      {slotmapping},
                                      {qOut0},
                                      {kvCacheOut0},
                                      {qOut1},
                                      {kvCacheOut1},
                                      {.real = epsilon},
                                      {.integer = quantMode},
                                      {.integer = qRotaryCoeff},
                                      {.integer = kRotaryCoeff},
                                      {.integer = cacheMode},
                                      {.integer = transposeWdq && transposeWuq && transposeWuk}};
  return belay_atb_prepare(&op, arguments, workspaceSize, operation, context);
}
