// ATB's SelfAttention and PagedAttention.
#include "atb/attend.h"
#include "atb/operation.h"
#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"

// Each operator here ends in the output and these numbers.
#define ATTENTION_TAIL                                                               \
  ATB_OUT("output", BELAY_HALVES), ATB_INTEGER("headNum"), ATB_INTEGER("kvHeadNum"), \
      ATB_REAL("qkScale"), ATB_INTEGER("masking")

static belay_atb_attention attention_of(const belay_value *values, const belay_value *tail) {
  return (belay_atb_attention){.query = values[0].tensor,
                               .key = values[1].tensor,
                               .value = values[2].tensor,
                               .out = tail[0].tensor,
                               .heads = tail[1].integer,
                               .key_heads = tail[2].integer,
                               .scale = tail[3].real,
                               .masking = (belay_atb_masking)tail[4].integer};
}

static belay_status attend(belay_executor *ex, belay_atb_attention a, belay_ints query_lengths,
                           belay_ints key_lengths) {
  BELAY_TRY(belay_expect_same_dtype(a.key, a.query));
  BELAY_TRY(belay_expect_same_dtype(a.out, a.query));
  return belay_atb_attend_sequences(ex, a, query_lengths, key_lengths);
}

// ---- SelfAttention

static const belay_param encoder_params[] = {
    ATB_IN("query", BELAY_HALVES),      ATB_IN("key", BELAY_HALVES), ATB_IN("value", BELAY_HALVES),
    ATB_OPTIONAL("mask", BELAY_HALVES), ATB_LENGTHS("seqLen", 0),    ATTENTION_TAIL};

static belay_status plan_encoder(belay_executor *ex, const belay_value *values) {
  belay_atb_attention a = attention_of(values, values + 5);
  a.mask = values[3].tensor;
  return attend(ex, a, values[4].ints, values[4].ints);
}

static const belay_param prefix_params[] = {
    ATB_IN("query", BELAY_HALVES),      ATB_IN("key", BELAY_HALVES),
    ATB_IN("value", BELAY_HALVES),      ATB_IN("blockTables", ATB_INT32),
    ATB_OPTIONAL("mask", BELAY_HALVES), ATB_LENGTHS("seqLen", 0),
    ATB_LENGTHS("kvSeqLen", 0),         ATTENTION_TAIL};

static belay_status plan_prefix(belay_executor *ex, const belay_value *values) {
  belay_atb_attention a = attention_of(values, values + 7);
  a.pages = values[3].tensor;
  return attend(ex, a, values[5].ints, values[6].ints);
}

static const belay_operator encoder =
    ATB_OPERATOR("SelfAttentionOperation", encoder_params, .plan = plan_encoder);
static const belay_operator prefix_encoder =
    ATB_OPERATOR("SelfAttentionOperation", prefix_params, .plan = plan_prefix);

enum { SELF_UNMASKED, SELF_NORM, SELF_ALIBI, SELF_COMPRESSED, SELF_CAUSAL = 9 };

static belay_status choose_self_attention(const atb_self_attention_param *p,
                                          belay_atb_choice *choice) {
  enum { PA_ENCODER = 3, PREFIX_ENCODER };
  static const belay_atb_masking maskings[] = {BELAY_ATB_UNMASKED, BELAY_ATB_SQUARE,
                                               BELAY_ATB_BY_HEAD, BELAY_ATB_END_CAUSAL};
  ATB_EXPECT(p, calcType, ATB_BIT(PA_ENCODER) | ATB_BIT(PREFIX_ENCODER));
  const bool is_prefix = p->calcType == PREFIX_ENCODER;
  ATB_EXPECT(p, maskType, is_prefix ? ATB_BIT(SELF_COMPRESSED) : ATB_BIT(SELF_COMPRESSED + 1) - 1);
  ATB_EXPECT(p, kernelType, ATB_BIT(3) - 1);  // each is a precision below float32
  ATB_EXPECT(p, quantType, ATB_BIT(0));
  ATB_EXPECT(p, batchRunStatusEnable, ATB_BIT(0));
  ATB_EXPECT(p, clampType, ATB_BIT(0));
  ATB_EXPECT(p, scaleType, ATB_BIT(0));
  ATB_EXPECT(p, inputLayout, ATB_BIT(0));
  ATB_EXPECT(p, mlaVHeadSize, ATB_BIT(0));
  ATB_EXPECT(p, windowSize, ATB_BIT(0));
  *choice = (belay_atb_choice){.op = is_prefix ? &prefix_encoder : &encoder,
                               .absent = p->maskType == SELF_UNMASKED ? ATB_BIT(3) : 0,
                               .numbers = {{.integer = p->headNum},
                                           {.integer = p->kvHeadNum},
                                           {.real = p->qkScale},
                                           {.integer = maskings[p->maskType]}}};
  return BELAY_OK;
}
ATB_CREATE_OPERATION("18SelfAttentionParam", atb_self_attention_param, choose_self_attention)

// Only the masks that slopes go with are left out, and those are refused by their type.
static const belay_param prefix_function_params[] = {ATB_IN("query", BELAY_HALVES),
                                                     ATB_IN("key", BELAY_HALVES),
                                                     ATB_IN("value", BELAY_HALVES),
                                                     ATB_IN("blockTables", ATB_INT32),
                                                     ATB_OPTIONAL("mask", BELAY_HALVES),
                                                     ATB_LENGTHS("seqLen", 0),
                                                     ATB_LENGTHS("kvSeqLen", 0),
                                                     ATTENTION_TAIL,
                                                     ATB_INTEGER("maskType"),
                                                     ATB_REFUSED("slopes")};

static belay_status plan_prefix_function(belay_executor *ex, const belay_value *values) {
  BELAY_TRY(belay_atb_expect_among("maskType", values[12].integer,
                                   ATB_BIT(SELF_COMPRESSED) | ATB_BIT(SELF_CAUSAL)));
  return plan_prefix(ex, values);
}

ATB_FUNCTIONS(AtbSelfAttentionPrefixEncoder, const aclTensor *query, const aclTensor *key,
              const aclTensor *value, const aclTensor *blockTables, const aclTensor *mask,
              const aclTensor *seqLen, const aclTensor *kvSeqLen, const aclTensor *slopes,
              int maskType, int32_t headNum, int32_t kvHeadNum, float qkScale, aclTensor *output) {
  static const belay_operator op = ATB_OPERATOR(
      "AtbSelfAttentionPrefixEncoder", prefix_function_params, .plan = plan_prefix_function);
  const belay_argument arguments[] = {{query},
                                      {key},
                                      {value},
                                      {blockTables},
                                      {mask},
                                      {seqLen},
                                      {kvSeqLen},
                                      {output},
                                      {.integer = headNum},
                                      {.integer = kvHeadNum},
                                      {.real = qkScale},
                                      {.integer = BELAY_ATB_END_CAUSAL},
                                      {.integer = maskType},
                                      {slopes}};
  return belay_atb_prepare(&op, arguments, workspaceSize, operation, context);
}

// ---- PagedAttention

enum { QUERY, KEYS, VALUES, PAGES, KEY_LENGTHS, MASK, KEY_SCALE, VALUE_SCALE, STEP_TAIL };
enum { LATENT_SIZE = STEP_TAIL + 5, QUANT_TYPE };
enum { UNQUANTIZED, QUANTIZED_CACHE, ALL_QUANTIZED = 3 };

static const belay_param step_params[] = {ATB_IN("query", BELAY_HALVES | ATB_INT8),
                                          ATB_IN("keyCache", BELAY_HALVES | ATB_INT8),
                                          ATB_OPTIONAL("valueCache", BELAY_HALVES | ATB_INT8),
                                          ATB_IN("blockTables", ATB_INT32),
                                          ATB_LENGTHS("contextLens", BELAY_PARAM_SLOT),
                                          ATB_OPTIONAL("mask", BELAY_HALVES),
                                          ATB_OPTIONAL("kDescale", ATB_FLOAT),
                                          ATB_OPTIONAL("vDescale", ATB_FLOAT),
                                          ATTENTION_TAIL,
                                          ATB_INTEGER("mlaVHeadSize"),
                                          ATB_INTEGER("quantType")};

// Multiplies `x`, of [tokens, heads, size], by a scale for each head if the query is quantized, or
// else for each element of a key's heads.
static const belay_tensor *descale(belay_executor *ex, const belay_atb_attention *a,
                                   const belay_tensor *x, const belay_tensor *scale) {
  const int64_t *dims = x->shape.dims;
  const int64_t groups = a->query->dtype == ACL_INT8 ? dims[1] : belay_tensor_dim(a->key, 2);
  const int64_t size = a->query->dtype == ACL_INT8 ? 1 : dims[2];
  belay_status status = belay_expect_numel(scale, groups * size);
  if (status == BELAY_OK) status = belay_expect_range("kvHeadNum", groups, 1, dims[1]);
  if (status != BELAY_OK) return belay_executor_fail(ex, status);
  x = belay_reshape(ex, x, BELAY_SHAPE(dims[0], groups, dims[1] / groups, dims[2]));
  scale = belay_reshape(ex, scale, BELAY_SHAPE(groups, 1, size));
  return belay_reshape(ex, belay_map(ex, &belay_formula_mul, ACL_FLOAT, x, scale),
                       BELAY_SHAPE(dims[0], dims[1], dims[2]));
}

// The scales move to the query and the output. A chip also rounds the weights to int8.
static belay_status plan_quantized_steps(belay_executor *ex, belay_atb_attention a,
                                         const belay_value *values) {
  BELAY_TRY(belay_expect_dtype(
      a.query, values[QUANT_TYPE].integer == ALL_QUANTIZED ? ATB_INT8 : BELAY_HALVES));
  BELAY_TRY(belay_expect_dtype(a.key, ATB_INT8));
  BELAY_TRY(belay_expect_dtype(a.value, ATB_INT8));
  BELAY_TRY(belay_expect_rank(a.query, 3, 3));
  BELAY_TRY(belay_expect_rank(a.out, 3, 3));
  belay_atb_attention plain = a;
  plain.query = descale(ex, &a, a.query, values[KEY_SCALE].tensor);
  plain.key = belay_cast(ex, a.key, ACL_FLOAT16);
  plain.value = belay_cast(ex, a.value, ACL_FLOAT16);
  belay_tensor *out = belay_temporary(ex, ACL_FLOAT, &a.out->shape);
  BELAY_TRY(belay_executor_status(ex));
  out->name = a.out->name;
  plain.out = out;
  BELAY_TRY(belay_atb_attend_steps(ex, plain, values[KEY_LENGTHS].tensor));
  return belay_assign(ex, a.out, descale(ex, &a, out, values[VALUE_SCALE].tensor));
}

static belay_status plan_steps(belay_executor *ex, const belay_value *values) {
  belay_atb_attention a = attention_of(values, values + STEP_TAIL);
  a.pages = values[PAGES].tensor;
  a.mask = values[MASK].tensor;
  BELAY_TRY(belay_expect_rank(a.key, 4, 4));
  if (!a.value) {
    const int64_t size = values[LATENT_SIZE].integer;
    BELAY_TRY(belay_expect_range("mlaVHeadSize", size, 1, belay_tensor_dim(a.key, -1)));
    a.value = belay_slice(ex, a.key, -1, 0, size, 1);
  }
  if (values[QUANT_TYPE].integer != UNQUANTIZED) return plan_quantized_steps(ex, a, values);
  BELAY_TRY(belay_expect_same_dtype(a.query, a.out));
  BELAY_TRY(belay_expect_same_dtype(a.key, a.query));
  return belay_atb_attend_steps(ex, a, values[KEY_LENGTHS].tensor);
}

static belay_status check_steps(const belay_argument *arguments) {
  const belay_atb_attention a = {.key = arguments[KEYS].handle,
                                 .pages = arguments[PAGES].handle,
                                 .mask = arguments[MASK].handle};
  return belay_atb_check_steps(a, belay_ints_of(arguments[KEY_LENGTHS].handle, "contextLens"));
}

static const belay_param chunk_params[] = {
    ATB_IN("query", BELAY_HALVES),      ATB_IN("keyCache", BELAY_HALVES),
    ATB_IN("valueCache", BELAY_HALVES), ATB_IN("blockTables", ATB_INT32),
    ATB_LENGTHS("contextLens", 0),      ATB_IN("mask", BELAY_HALVES),
    ATB_LENGTHS("qSeqLens", 0),         ATTENTION_TAIL};

static belay_status plan_chunks(belay_executor *ex, const belay_value *values) {
  belay_atb_attention a = attention_of(values, values + MASK + 2);
  a.pages = values[PAGES].tensor;
  a.mask = values[MASK].tensor;
  return attend(ex, a, values[MASK + 1].ints, values[KEY_LENGTHS].ints);
}

static belay_status choose_paged_attention(const atb_paged_attention_param *p,
                                           belay_atb_choice *choice) {
  static const belay_operator steps = ATB_OPERATOR("PagedAttentionOperation", step_params,
                                                   .plan = plan_steps, .check = check_steps);
  static const belay_operator chunks =
      ATB_OPERATOR("PagedAttentionOperation", chunk_params, .plan = plan_chunks);
  enum { UNMASKED, ALIBI = 2, SPEC, COMPRESSED = 5 };
  static const belay_atb_masking maskings[] = {[ALIBI] = BELAY_ATB_BY_HEAD,
                                               [SPEC] = BELAY_ATB_BY_TOKEN,
                                               [COMPRESSED] = BELAY_ATB_END_CAUSAL};
  ATB_EXPECT(p, calcType, ATB_BIT(0) | ATB_BIT(1));
  if (p->calcType) {
    ATB_EXPECT(p, maskType, ATB_BIT(SPEC) | ATB_BIT(COMPRESSED));
    ATB_EXPECT(p, quantType, ATB_BIT(UNQUANTIZED));
    ATB_EXPECT(p, mlaVHeadSize, ATB_BIT(0));
  } else {
    ATB_EXPECT(p, maskType, ATB_BIT(UNMASKED) | ATB_BIT(ALIBI));
    ATB_EXPECT(p, quantType,
               ATB_BIT(UNQUANTIZED) | ATB_BIT(QUANTIZED_CACHE) | ATB_BIT(ALL_QUANTIZED));
  }
  ATB_EXPECT(p, batchRunStatusEnable, ATB_BIT(0));
  ATB_EXPECT(p, hasQuantOffset, ATB_BIT(0));
  ATB_EXPECT(p, compressType, ATB_BIT(0));
  ATB_EXPECT(p, scaleType, ATB_BIT(0));
  ATB_EXPECT(p, inputLayout, ATB_BIT(0));
  *choice = (belay_atb_choice){.op = p->calcType ? &chunks : &steps,
                               .numbers = {{.integer = p->headNum},
                                           {.integer = p->kvHeadNum},
                                           {.real = p->qkScale},
                                           {.integer = maskings[p->maskType]},
                                           {.integer = p->mlaVHeadSize},
                                           {.integer = p->quantType}}};
  if (p->calcType) return BELAY_OK;
  choice->absent = (p->mlaVHeadSize ? ATB_BIT(VALUES) : 0) | (p->maskType ? 0 : ATB_BIT(MASK)) |
                   (p->quantType ? 0 : ATB_BIT(KEY_SCALE) | ATB_BIT(VALUE_SCALE));
  return BELAY_OK;
}
ATB_CREATE_OPERATION("19PagedAttentionParam", atb_paged_attention_param, choose_paged_attention)
