#include "collective/call.h"

#include <inttypes.h>

#include "base/chip.h"
#include "collective/errors.h"
#include "device/finding.h"

static const struct {
  const char *name;
  bool has_count;
  const char *root;  // what it is called
} kinds[BELAY_CALL_KIND_COUNT] = {
    [BELAY_ALL_REDUCE] = {"HcclAllReduce", true, NULL},
    [BELAY_REDUCE] = {"HcclReduce", true, "root"},
    [BELAY_REDUCE_SCATTER] = {"HcclReduceScatter", true, NULL},
    [BELAY_REDUCE_SCATTER_V] = {"HcclReduceScatterV", false, NULL},
    [BELAY_BROADCAST] = {"HcclBroadcast", true, "root"},
    [BELAY_SCATTER] = {"HcclScatter", true, "root"},
    [BELAY_ALL_GATHER] = {"HcclAllGather", true, NULL},
    [BELAY_ALL_GATHER_V] = {"HcclAllGatherV", false, NULL},
    [BELAY_ALL_TO_ALL] = {"HcclAlltoAll", true, NULL},
    [BELAY_ALL_TO_ALL_V] = {"HcclAlltoAllV", false, NULL},
    [BELAY_ALL_TO_ALL_ROWS] = {"HcclAlltoAllV", true, NULL},
    [BELAY_BARRIER] = {"HcclBarrier", false, NULL},
    [BELAY_SEND] = {"HcclSend", true, "to rank"},
    [BELAY_RECEIVE] = {"HcclRecv", true, "from rank"},
};

#define TYPE(name, size_bytes, dtype) [HCCL_DATA_TYPE_##name] = {#name, size_bytes, dtype}
static const struct {
  const char *name;
  int size_bytes;
  aclDataType dtype;  // if it can be reduced
} types[] = {
    TYPE(INT8, 1, ACL_INT8),
    TYPE(INT16, 2, ACL_INT16),
    TYPE(INT32, 4, ACL_INT32),
    TYPE(INT64, 8, ACL_INT64),
    TYPE(FP16, 2, ACL_FLOAT16),
    TYPE(BFP16, 2, ACL_BF16),
    TYPE(FP32, 4, ACL_FLOAT),
    TYPE(FP64, 8, ACL_DT_UNDEFINED),
    TYPE(UINT8, 1, ACL_DT_UNDEFINED),
    TYPE(UINT16, 2, ACL_DT_UNDEFINED),
    TYPE(UINT32, 4, ACL_DT_UNDEFINED),
    TYPE(UINT64, 8, ACL_DT_UNDEFINED),
    TYPE(INT128, 16, ACL_DT_UNDEFINED),
    TYPE(HIF8, 1, ACL_DT_UNDEFINED),
    TYPE(FP8E4M3, 1, ACL_DT_UNDEFINED),
    TYPE(FP8E5M2, 1, ACL_DT_UNDEFINED),
    TYPE(FP8E8M0, 1, ACL_DT_UNDEFINED),
};

static const char *const op_names[] = {"SUM", "PROD", "MAX", "MIN"};

const char *belay_call_name(belay_call_kind kind) { return kinds[kind].name; }

int64_t belay_call_type_bytes(unsigned type) {
  return type < BELAY_COUNT_OF(types) ? types[type].size_bytes : 0;
}

aclDataType belay_call_dtype(unsigned type) {
  return belay_call_type_bytes(type) > 0 ? types[type].dtype : ACL_DT_UNDEFINED;
}

HcclDataType belay_call_type_of(aclDataType dtype) {
  for (unsigned type = 0; dtype != ACL_DT_UNDEFINED && type < BELAY_COUNT_OF(types); ++type)
    if (belay_call_dtype(type) == dtype) return (HcclDataType)type;
  return HCCL_DATA_TYPE_RESERVED;
}

belay_call_words belay_call_text(const belay_terms *terms) {
  belay_call_words words = {""};
  if (terms->kind >= BELAY_CALL_KIND_COUNT || belay_call_type_bytes(terms->type) == 0 ||
      terms->op >= BELAY_COUNT_OF(op_names))
    return (belay_call_words){"an unknown call"};
#define ADD(...) belay_text_append(words.text, sizeof words.text, __VA_ARGS__)
  if (*terms->fused) ADD("%.*s's ", (int)sizeof terms->fused, terms->fused);
  ADD("%s", kinds[terms->kind].name);
  if (terms->kind != BELAY_BARRIER) {
    ADD("(");
    if (kinds[terms->kind].has_count) ADD("count %" PRId64 ", ", terms->count);
    ADD("%s", types[terms->type].name);
    if (belay_call_reduces(terms->kind)) ADD(", %s", op_names[terms->op]);
    if (kinds[terms->kind].root) ADD(", %s %d", kinds[terms->kind].root, terms->root);
    ADD(")");
  }
#undef ADD
  belay_text_disarm(words.text, sizeof words.text);
  return words;
}

static belay_status check_type(const char *name, HcclDataType type, HcclReduceOp op) {
  if (belay_call_dtype(type) == ACL_DT_UNDEFINED)
    return belay_fail(BELAY_HCCL(NOT_SUPPORT),
                      "dataType is %s, but a reduction takes only INT8, INT16, INT32, INT64, FP16, "
                      "BFP16 and FP32",
                      types[type].name);
  if (type != HCCL_DATA_TYPE_INT16 && type != HCCL_DATA_TYPE_BFP16) return BELAY_OK;
  belay_chip_rule rule = {.strong = BELAY_ON_910A,
                          .accepting = BELAY_ON_A2_A3,
                          .code = HCCL_E_NOT_SUPPORT,
                          .source = "the manual",
                          .call = name};
  if (op != HCCL_REDUCE_PROD)
    return belay_chip_refuse(rule, "dataType is %s, which cannot be reduced", types[type].name);
  rule.strong |= rule.accepting;
  rule.accepting = 0;
  return belay_chip_refuse(rule, "dataType is %s, which cannot be reduced by PROD",
                           types[type].name);
}

belay_status belay_call_check_reduction(const char *name, HcclDataType type, HcclReduceOp op) {
  if ((unsigned)op >= BELAY_COUNT_OF(op_names))
    return belay_fail(BELAY_HCCL(PARA), "op is %d, but must be SUM, PROD, MAX or MIN (0 to 3)",
                      (int)op);
  const belay_status status = check_type(name, type, op);
  if (status != BELAY_OK && belay_finding_is_wanted(BELAY_RULE_COLLECTIVE_TYPE)) {
    char sentence[BELAY_MESSAGE_CAPACITY] = "";
    belay_text_append(sentence, sizeof sentence, "%s", belay_message());
    belay_finding_raise(&(belay_concern){.rule = BELAY_RULE_COLLECTIVE_TYPE,
                                         .origin = belay_origin(name),
                                         .subject = types[type].name,
                                         .fix = "Convert the data to FP32 or INT32 first."},
                        "%s: %s", name, sentence);
  }
  return status;
}
