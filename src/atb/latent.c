// ATB's multi-head latent attention: MLA for steps of generation, and RingMLA for prompts.
#include <math.h>

#include "atb/attend.h"
#include "atb/operation.h"
#include "belay/expect.h"
#include "ops/attention/merge.h"
#include "ops/shape/shape.h"

// Both operators start with these.
enum { QUERY, QUERY_ROPE, KEY, KEY_ROPE, OUTPUT, LOG_SUM, HEADS, KEY_HEADS, SCALE, OWN };

static belay_status attention_of(const belay_value *values, belay_atb_attention *out_attention) {
  *out_attention = (belay_atb_attention){.query = values[QUERY].tensor,
                                         .query_rope = values[QUERY_ROPE].tensor,
                                         .key = values[KEY].tensor,
                                         .key_rope = values[KEY_ROPE].tensor,
                                         .out = values[OUTPUT].tensor,
                                         .heads = values[HEADS].integer,
                                         .key_heads = values[KEY_HEADS].integer,
                                         .scale = values[SCALE].real};
  for (int i = QUERY_ROPE; i <= OUTPUT; ++i)
    BELAY_TRY(belay_expect_same_dtype(values[i].tensor, values[QUERY].tensor));
  BELAY_TRY(belay_expect_rank(values[QUERY].tensor, 3, 3));
  return belay_expect_rank(values[OUTPUT].tensor, 3, 3);
}

// ---- MLA

enum { PAGES = OWN, LENGTHS, CALCULATION };
enum { STEPS, STEPS_WITH_LOG_SUM = 2 };

static const belay_param step_params[] = {
    ATB_IN("qNope", BELAY_HALVES),
    ATB_IN("qRope", BELAY_HALVES),
    ATB_IN("ctKV", BELAY_HALVES),
    ATB_IN("kRope", BELAY_HALVES),
    ATB_OUT("attenOut", BELAY_HALVES),
    ATB_TENSOR("lse", BELAY_HALVES | ATB_FLOAT, BELAY_PARAM_WRITTEN | BELAY_PARAM_OPTIONAL),
    ATB_INTEGER("headNum"),
    ATB_INTEGER("kvHeadNum"),
    ATB_REAL("qkScale"),
    ATB_IN("blockTables", ATB_INT32),
    ATB_LENGTHS("contextLens", BELAY_PARAM_SLOT),
    ATB_INTEGER("calcType"),
    ATB_ONLY("maskType", 0),
    ATB_ONLY("cacheMode", 1)};

static belay_status plan_steps(belay_executor *ex, const belay_value *values) {
  belay_atb_attention a;
  BELAY_TRY(attention_of(values, &a));
  BELAY_TRY(belay_atb_expect_among("calcType", values[CALCULATION].integer,
                                   ATB_BIT(STEPS) | ATB_BIT(STEPS_WITH_LOG_SUM)));
  if (values[CALCULATION].integer == STEPS_WITH_LOG_SUM) {
    const belay_tensor *log_sum = values[LOG_SUM].tensor;
    if (!log_sum) return belay_fail(BELAY_NULL_ARGUMENT, "lse is null, but calcType asks for it");
    BELAY_TRY(belay_expect_shape(log_sum, BELAY_SHAPE(a.query->shape.dims[0], a.heads, 1)));
    a.log_sum = belay_select(ex, log_sum, 2, 0);
  }
  a.value = a.key;
  a.pages = values[PAGES].tensor;
  return belay_atb_attend_steps(ex, a, values[LENGTHS].tensor);
}

static belay_status check_steps(const belay_argument *arguments) {
  const belay_atb_attention a = {.key = arguments[KEY].handle, .pages = arguments[PAGES].handle};
  return belay_atb_check_steps(a, belay_ints_of(arguments[LENGTHS].handle, "contextLens"));
}

// The mask, the queries' lengths and the scales serve only the modes that are refused.
ATB_FUNCTIONS(AtbMLA, const aclTensor *qNope, const aclTensor *qRope, const aclTensor *ctKV,
              const aclTensor *kRope, const aclTensor *blockTables, const aclTensor *contextLens,
              const aclTensor *mask, const aclTensor *qSeqLen, const aclTensor *qkDescale,
              const aclTensor *pvDescale, int32_t headNum, float qkScale, int32_t kvHeadNum,
              int maskType, int calcType, int cacheMode, aclTensor *attenOut, aclTensor *lse) {
  static const belay_operator op =
      ATB_OPERATOR("AtbMLA", step_params, .plan = plan_steps, .check = check_steps);
  (void)mask, (void)qSeqLen, (void)qkDescale, (void)pvDescale;
  const belay_argument arguments[] = {{qNope},
                                      {qRope},
                                      {ctKV},
                                      {kRope},
                                      {attenOut},
                                      {lse},
                                      {.integer = headNum},
                                      {.integer = kvHeadNum},
                                      {.real = qkScale},
                                      {blockTables},
                                      {contextLens},
                                      {.integer = calcType},
                                      {.integer = maskType},
                                      {.integer = cacheMode}};
  return belay_atb_prepare(&op, arguments, workspaceSize, operation, context);
}

// ---- RingMLA

enum { VALUE = OWN, SEQUENCES, SEQUENCES_RANK, EARLIER, EARLIER_LOG_SUM, IS_CAUSAL, IS_FIRST };

static const belay_param ring_params[] = {ATB_IN("querySplit1", BELAY_HALVES),
                                          ATB_IN("querySplit2", BELAY_HALVES),
                                          ATB_IN("keySplit1", BELAY_HALVES),
                                          ATB_IN("keySplit2", BELAY_HALVES),
                                          ATB_OUT("output", BELAY_HALVES),
                                          ATB_OUT("softmaxLse", ATB_FLOAT),
                                          ATB_INTEGER("headNum"),
                                          ATB_INTEGER("kvHeadNum"),
                                          ATB_REAL("qkScale"),
                                          ATB_IN("value", BELAY_HALVES),
                                          ATB_LENGTHS("seqLen", 0),
                                          ATB_INTEGER("the rank of seqLen"),
                                          ATB_OPTIONAL("prevOut", BELAY_HALVES),
                                          ATB_OPTIONAL("prevLse", ATB_FLOAT),
                                          ATB_INTEGER("maskType"),
                                          ATB_INTEGER("calcType"),
                                          ATB_ONLY("inputLayout", 0)};

static belay_status attend_ring(belay_executor *ex, belay_atb_attention a,
                                const belay_value *values) {
  belay_ints queries = values[SEQUENCES].ints;
  belay_ints keys = queries;
  BELAY_TRY(belay_expect_range("the rank of seqLen", values[SEQUENCES_RANK].integer, 1, 2));
  if (values[SEQUENCES_RANK].integer == 2) {
    queries.count /= 2;
    keys = (belay_ints){keys.values + queries.count, keys.count - queries.count, keys.name};
  }
  return belay_atb_attend_sequences(ex, a, queries, keys);
}

static belay_status plan_ring(belay_executor *ex, const belay_value *values) {
  belay_atb_attention a;
  BELAY_TRY(attention_of(values, &a));
  BELAY_TRY(belay_expect_range("maskType", values[IS_CAUSAL].integer, 0, 1));
  BELAY_TRY(belay_expect_range("calcType", values[IS_FIRST].integer, 0, 1));
  const belay_tensor *log_sum = values[LOG_SUM].tensor;
  BELAY_TRY(belay_expect_shape(log_sum, BELAY_SHAPE(a.heads, a.query->shape.dims[0])));
  a.value = values[VALUE].tensor;
  a.masking = values[IS_CAUSAL].integer ? BELAY_ATB_CAUSAL : BELAY_ATB_UNMASKED;
  a.log_sum = belay_transpose(ex, log_sum, 0, 1);
  if (values[IS_FIRST].integer) return attend_ring(ex, a, values);

  const belay_tensor *earlier = values[EARLIER].tensor;
  const belay_tensor *earlier_log_sum = values[EARLIER_LOG_SUM].tensor;
  if (!earlier || !earlier_log_sum)
    return belay_fail(BELAY_NULL_ARGUMENT, "%s is null, but this is not the first ring",
                      earlier ? "prevLse" : "prevOut");
  BELAY_TRY(belay_expect_shape(earlier, &a.out->shape));
  BELAY_TRY(belay_expect_shape(earlier_log_sum, &log_sum->shape));
  // Tokens of no sequence keep what they had.
  belay_atb_attention own = a;
  belay_tensor *out = (belay_tensor *)belay_full(ex, ACL_FLOAT, &a.out->shape, belay_real(ex, 0));
  BELAY_TRY(belay_executor_status(ex));
  out->name = a.out->name;
  own.out = out;
  own.log_sum = belay_full(ex, ACL_FLOAT, &a.log_sum->shape, belay_real(ex, -INFINITY));
  BELAY_TRY(attend_ring(ex, own, values));
  const belay_attention_part parts[] = {
      {out, {.largest = belay_unsqueeze(ex, own.log_sum, 2)}},
      {earlier, {.largest = belay_unsqueeze(ex, belay_transpose(ex, earlier_log_sum, 0, 1), 2)}}};
  const belay_attention_part whole = belay_merge_attention(ex, parts, BELAY_COUNT_OF(parts));
  BELAY_TRY(belay_assign(ex, a.log_sum, belay_attention_log_sum(ex, whole.rows)));
  return belay_assign(ex, a.out, whole.out);
}

// The mask only stands for the triangle, and each kernelType is a precision below float32.
ATB_FUNCTIONS(AtbRingMLA, const aclTensor *querySplit1, const aclTensor *querySplit2,
              const aclTensor *keySplit1, const aclTensor *keySplit2, const aclTensor *value,
              const aclTensor *mask, const aclTensor *seqLen, const aclTensor *prevOut,
              const aclTensor *prevLse, int32_t headNum, int32_t kvHeadNum, float qkScale,
              int kernelType, int maskType, int inputLayout, int calcType, aclTensor *output,
              aclTensor *softmaxLse) {
  static const belay_operator op = ATB_OPERATOR("AtbRingMLA", ring_params, .plan = plan_ring);
  (void)mask, (void)kernelType;
  belay_tensor *lengths = NULL;
  const int64_t rank =
      belay_tensor_from_handle(seqLen, "seqLen", &lengths) == BELAY_OK ? lengths->shape.rank : 0;
  const belay_argument arguments[] = {{querySplit1},
                                      {querySplit2},
                                      {keySplit1},
                                      {keySplit2},
                                      {output},
                                      {softmaxLse},
                                      {.integer = headNum},
                                      {.integer = kvHeadNum},
                                      {.real = qkScale},
                                      {value},
                                      {seqLen},
                                      {.integer = rank},
                                      {prevOut},
                                      {prevLse},
                                      {.integer = maskType},
                                      {.integer = calcType},
                                      {.integer = inputLayout}};
  return belay_atb_prepare(&op, arguments, workspaceSize, operation, context);
}
