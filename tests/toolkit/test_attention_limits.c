// What chips refuse of attention and rotary embedding, each beside a twin that passes in silence.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "aclnnop/aclnn_apply_rotary_pos_emb_v2.h"
#include "aclnnop/aclnn_flash_attention_score.h"
#include "aclnnop/aclnn_fused_infer_attention_score_v4.h"
#include "aclnnop/aclnn_incre_flash_attention_v4.h"
#include "aclnnop/aclnn_prompt_flash_attention_v3.h"
#include "aclnnop/aclnn_rotary_position_embedding.h"
#include "base/chip.h"
#include "ops/attention/triangle.h"

enum { FINDING = -1 };

static char heard[4 * BELAY_MESSAGE_CAPACITY];

static void hear(const belay_chip_finding *finding) {
  const size_t used = strlen(heard);
  (void)snprintf(heard + used, sizeof heard - used, "%s\n", finding->sentence);
}

static void use_chip(const char *name) {
  setenv("BELAY_SOC", name, 1);
  setenv("BELAY_CHIP_LIMITS", "on", 1);
  assert_ok(belay_chip_configure());
  belay_chip_listen(hear);
}

// ---- Calls, which go no further than phase one

typedef enum entry { FUSED, PROMPT, INCREMENTAL, TRAINING, ROTARY, ROTARY_PAIR } entry;

// Whatever is zero is left out, or follows the query and the key. Tensors are float16 and masks
// bool, except the one that `odd` names.
typedef struct call {
  entry entry;
  const char *layout;  // null for BNSD, or for TND if there are totals
  int64_t batch, heads, key_heads, queries, keys, depth, value_depth, rope_depth;
  int64_t mode, precision, block_size;
  bool hides_key_heads, has_sink, has_headed_blocks;
  test_dims mask, bias, totals, key_lengths, cos;
  const char *odd;
  aclDataType odd_type;
} call;

static aclTensor *made[16];
static aclTensorList *lists[2];
static size_t made_count, list_count;

static aclTensor *describe(aclDataType dtype, test_dims shape) {
  if (shape.rank == 0) return NULL;
  return made[made_count++] = aclCreateTensor(shape.dims, (uint64_t)shape.rank, dtype, NULL, 0,
                                              ACL_FORMAT_ND, NULL, 0, NULL);
}

static aclTensor *named(const call *c, const char *name, test_dims shape) {
  const aclDataType usual = strcmp(name, "mask") == 0 ? ACL_BOOL : ACL_FLOAT16;
  return describe(c->odd && strcmp(c->odd, name) == 0 ? c->odd_type : usual, shape);
}

static test_dims arranged(const call *c, int64_t heads, int64_t tokens, int64_t depth) {
  test_dims shape = {0};
  for (const char *letter = c->layout; *letter; ++letter)
    shape.dims[shape.rank++] = *letter == 'B'   ? c->batch
                               : *letter == 'N' ? heads
                               : *letter == 'D' ? depth
                               : *letter == 'H' ? heads * depth
                                                : tokens;
  return shape;
}

static test_dims cached(const call *c, int64_t depth) {
  if (c->block_size == 0) return arranged(c, c->key_heads, c->keys, depth);
  return c->has_headed_blocks ? DIMS(64, c->key_heads, c->block_size, depth)
                              : DIMS(64, c->block_size, c->key_heads * depth);
}

// A list takes its member over.
static aclTensorList *listed(const aclTensor *x) {
  for (size_t i = 0; i < made_count; ++i)
    if (made[i] == x) made[i] = made[--made_count];
  return lists[list_count++] = aclCreateTensorList(&x, 1);
}

#define PLAN(op, ...) op##GetWorkspaceSize(__VA_ARGS__, &test_workspace_size, &test_executor)

static int plan(const call *c) {
  aclTensor *q = named(c, "query", arranged(c, c->heads, c->queries, c->depth));
  aclTensor *k = named(c, "key", cached(c, c->depth));
  aclTensor *v = named(c, "value", cached(c, c->value_depth));
  aclTensor *out = named(c, "out", arranged(c, c->heads, c->queries, c->value_depth));
  aclTensor *mask = named(c, "mask", c->mask), *bias = named(c, "bias", c->bias);
  aclTensor *cos = named(c, "cos", c->cos);
  aclTensor *table = describe(
      ACL_INT32, c->block_size ? DIMS(c->batch, (c->keys - 1) / c->block_size + 1) : NO_DIMS);
  aclTensorList *keys = listed(k), *values = listed(v);
  aclIntArray *totals = ints(c->totals), *lengths = ints(c->key_lengths);
  const int64_t key_heads = c->hides_key_heads ? 0 : c->key_heads;
  const test_dims rows =
      totals ? DIMS(c->queries, c->heads, 8) : DIMS(c->batch, c->heads, c->queries, 8);
  switch (c->entry) {
    case FUSED:
      return PLAN(
          aclnnFusedInferAttentionScoreV4, q, keys, values, bias, mask, totals, lengths, NULL, NULL,
          NULL, NULL, NULL, NULL, NULL, table, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
          named(c, "", c->rope_depth ? arranged(c, c->heads, c->queries, c->rope_depth) : NO_DIMS),
          named(c, "", c->rope_depth ? cached(c, c->rope_depth) : NO_DIMS), NULL, NULL,
          describe(ACL_BF16, c->has_sink ? DIMS(c->heads) : NO_DIMS), c->heads, 1, 99, 99,
          c->layout, key_heads, c->mode, c->precision, c->block_size, 0, false, 0, 0, 0, out, NULL);
    case PROMPT:
      return PLAN(aclnnPromptFlashAttentionV3, q, k, v, bias, mask, totals, lengths, NULL, NULL,
                  NULL, NULL, NULL, c->heads, 1, 99, 99, c->layout, key_heads, c->mode,
                  c->precision, out);
    case INCREMENTAL:
      return PLAN(aclnnIncreFlashAttentionV4, q, keys, values, bias, mask, lengths, NULL, NULL,
                  NULL, NULL, NULL, NULL, NULL, table, NULL, c->heads, 1, c->layout, key_heads,
                  c->block_size, c->precision, out);
    case TRAINING:
      return PLAN(aclnnFlashAttentionScoreV4, q, k, v, bias, NULL, NULL, mask, NULL, NULL, NULL,
                  NULL, NULL, NULL, NULL, totals, lengths, NULL, NULL, 1, 1, 99, 99, c->heads,
                  c->layout, c->precision, c->mode, 0, 1, "", 0, 0, describe(ACL_FLOAT, rows),
                  describe(ACL_FLOAT, rows), NULL, out);
    case ROTARY: return PLAN(aclnnRotaryPositionEmbedding, q, cos, cos, 0, out);
    default:
      return PLAN(aclnnApplyRotaryPosEmbV2, q, k, cos, cos,
                  c->layout[0] == 'T'   ? 4
                  : c->layout[1] == 'S' ? 1
                                        : 3,
                  c->mode ? "interleave" : "half");
  }
}

static void expect(call c, int code, const char *fragment, int line) {
  if (!c.layout) c.layout = c.totals.rank ? "TND" : "BNSD";
  if (!c.key_heads) c.key_heads = c.heads;
  if (!c.value_depth) c.value_depth = c.depth;
  heard[0] = '\0';
  const int status = plan(&c);
  if (status == 0) assert_ok(aclDestroyAclOpExecutor(test_executor));
  while (made_count > 0) assert_ok(aclDestroyTensor(made[--made_count]));
  while (list_count > 0) assert_ok(aclDestroyTensorList(lists[--list_count]));
  test_assert_status(status, code > 0 ? code : 0, code > 0 ? fragment : "", "the call", __FILE__,
                     line);
  if (code == FINDING ? !strstr(heard, fragment) : code == 0 && heard[0])
    fail_msg("line %d heard \"%s\"", line, heard);
}

// `good` with the assignments `change` to a copy, which is called c.
#define EXPECT(good, change, code, fragment) \
  do {                                       \
    call c = (good);                         \
    (void)(change);                          \
    expect(c, code, fragment, __LINE__);     \
  } while (0)

// One change breaks a rule, and the other does not.
#define RULE(good, passing, breaking, code, fragment) \
  do {                                                \
    EXPECT(good, passing, 0, "");                     \
    EXPECT(good, breaking, code, fragment);           \
  } while (0)

#define TRIANGLE DIMS(SIDE, SIDE)

// ---- Tests

static void training(void **state) {
  (void)state;
  use_chip("A2");
  const call good = {TRAINING, .batch = 2, .heads = 4, .queries = 16, .keys = 24, .depth = 64};
  RULE(good, c.mask = DIMS(2, 1, 16, 24), c.mask = DIMS(2, 1, 1, 24), 561103, "[2, 1, 1, 24]");
  RULE(good, c.mask = DIMS(2, 4, 16, 24), c.mask = DIMS(2, 4, 1, 24), 561103, "attenMask");
  RULE(good, c.mask = DIMS(1, 1, 16, 24), c.mask = DIMS(1, 4, 16, 24), 561103, "attenMask");
  RULE(good, c.mask = DIMS(16, 24), c.mask = DIMS(1, 24), 561103, "attenMask");
  RULE(good, c.mask = DIMS(16, 24), c.mask = DIMS(2, 16, 24), 561103, "attenMask");
  RULE(good, (c.mode = 2, c.mask = TRIANGLE), (c.mode = 2, c.mask = DIMS(16, 24)), FINDING,
       "needs [2048, 2048]");
  RULE(good, c.depth = 768, c.depth = 769, 161002, "head size of query is 769");
  RULE(good, c.value_depth = 63, c.value_depth = 65, 161002, "head size of value is 65");
  RULE(good, c.heads = 2048, c.heads = 2049, FINDING, "headNum is 2049");
  RULE(good, c.queries = 1 << 20, c.queries = (1 << 20) + 1, FINDING, "number of queries");
  RULE(good, c.keys = 1 << 20, c.keys = (1 << 20) + 1, FINDING, "number of keys");
  RULE(good, c.batch = 2 << 20, c.batch = (2 << 20) + 1, FINDING, "number of sequences");
  RULE(good, c.precision = 2, c.precision = 3, FINDING, "innerPrecise is 3");
  RULE(good, c.layout = "SBH", c.layout = "NBSD", 161002, "inputLayout is \"NBSD\"");
  RULE(good, c.bias = DIMS(2, 4, 1, 24), c.bias = DIMS(1, 1, 16, 24), FINDING, "pseShift");
  RULE(good, c.odd_type = ACL_BF16, (c.odd = "key", c.odd_type = ACL_BF16), 161002, "key has type");

  call masked = good;
  masked.mask = DIMS(16, 24), masked.odd = "mask";
  RULE(masked, c.odd_type = ACL_UINT8, c.odd_type = ACL_INT8, FINDING, "attenMask has type int8");

  call packed = good;
  packed.totals = DIMS(9, 15, 0), packed.key_lengths = DIMS(9, 24, 0);
  RULE(packed, c.mask = DIMS(9, 15), c.mask = DIMS(1, 1, 9, 15), 561103, "must have [Sq, Skv]");
  RULE(packed, c.mode = 3, c.mode = 5, 161002, "sparseMode is 5");
}

static void inference(void **state) {
  (void)state;
  use_chip("A2");
  for (entry each = FUSED; each <= PROMPT; ++each) {
    const call good = {each, .batch = 3, .heads = 4, .queries = 16, .keys = 24, .depth = 64};
    for (int64_t mode = 2; mode <= 4; ++mode) {
      call sparse = good;
      sparse.mode = mode;
      RULE(sparse, c.mask = TRIANGLE, c.mask = NO_DIMS, 561002, "attenMask is null");
      RULE(sparse, c.mask = DIMS(1, 1, SIDE, SIDE), c.mask = DIMS(16, 24), 561002, "[16, 24]");
      RULE(sparse, c.queries = 1, c.queries = 2, 561002, "attenMask is null");
    }
    RULE(good, (c.mode = 1, c.mask = DIMS(16, 24)), c.mode = 1, FINDING, "sparseMode 1 needs");
    RULE(good, c.mask = DIMS(3, 1, 16, 32), c.mask = DIMS(3, 4, 16, 24), FINDING, "all heads");
    RULE(good, c.mask = DIMS(1, 16, 24), c.mask = DIMS(3, 1, 1, 24), FINDING, "each query");
    RULE(good, c.bias = DIMS(1, 4, 16, 24), c.bias = DIMS(3, 1, 16, 24), FINDING, "pseShift");
    RULE(good, c.bias = DIMS(3, 4, 16, 24),
         (c.bias = DIMS(3, 4, 16, 24), c.odd = "bias", c.odd_type = ACL_FLOAT), FINDING,
         "pseShift has type float32");
    RULE(good, c.odd_type = ACL_BF16, (c.odd = "value", c.odd_type = ACL_BF16), 161002, "bfloat16");
    RULE(good, c.depth = 512, c.depth = 528, 561002, "head size of query is 528");
    RULE(good, c.value_depth = 64, c.value_depth = 32, FINDING, "value has head size 32");
    RULE(good, c.heads = 256, c.heads = 257, 561002, "numHeads is 257");
    RULE(good, (c.heads = 64, c.key_heads = 1), (c.heads = 65, c.key_heads = 1), FINDING, "is 65");
    RULE(good, c.hides_key_heads = true, (c.hides_key_heads = true, c.key_heads = 2), 561002,
         "numKeyValueHeads is 0");
    RULE(good, c.batch = 65536, c.batch = 65537, FINDING, "number of sequences");
    RULE(good, c.precision = 3, c.precision = 4, 561002, "innerPrecise is 4");
    RULE(good, c.layout = "BSH", c.layout = "SBH", 561002, "inputLayout is \"SBH\"");
    RULE(good, c.key_lengths = DIMS(5), c.key_lengths = DIMS(5, 6), 561002, "has 2 entries");
  }
  const call step = {FUSED, .batch = 3, .heads = 4, .queries = 1, .keys = 24, .depth = 64};
  RULE(step, c.precision = 1, c.precision = 2, 561002, "0 or 1 for one query");
  RULE(step, c.depth = 576, c.depth = 72, FINDING, "multiple of 16");
  RULE(step, c.mask = DIMS(3, 24), c.mask = DIMS(1, 24), FINDING, "attenMask has shape [1, 24]");
  RULE(step, (c.rope_depth = 64, c.depth = 512), c.rope_depth = 64, FINDING, "queryRope");
}

static void packed_inference(void **state) {
  (void)state;
  use_chip("A3");
  const call good = {FUSED,
                     .heads = 2,
                     .queries = 7,
                     .keys = 9,
                     .depth = 128,
                     .batch = 3,
                     .totals = DIMS(1, 3, 7),
                     .key_lengths = DIMS(1, 4, 9)};
  RULE(good, c.depth = 64, c.depth = 256, 561002, "head sizes 256 and 256");
  RULE(good, c.depth = 192, c.depth = 96, 561002, "head sizes 96 and 96");
  RULE(good, (c.depth = 192, c.value_depth = 128), c.value_depth = 64, 561002, "128 and 64");
  RULE(good, c.totals = DIMS(1, 2, 7), c.totals = DIMS(1, 2, 6), 561002, "ends at 6");
  RULE(good, c.totals = DIMS(1, 2, 7), c.totals = DIMS(1, 2, 8), 561002, "ends at 8");
  RULE(good, c.keys = 9, c.keys = 10, 561002, "actualSeqLengthsKv ends at 9");
  RULE(good, c.has_sink = true, (c.has_sink = true, c.depth = 192), FINDING, "learnableSink");

  call paged = good;
  paged.block_size = 128, paged.keys = 256;
  RULE(paged, c.key_lengths = DIMS(9), c.key_lengths = DIMS(9, 9), 561002, "has 2 entries");
  RULE(paged, c.block_size = 1024, c.block_size = 1040, 561002, "blockSize is 1040");
  RULE(paged, c.block_size = 16, c.block_size = 24, 561002, "blockSize is 24");
}

static void paged_inference(void **state) {
  (void)state;
  use_chip("A2");
  call good = {.batch = 1,
               .heads = 2,
               .queries = 1,
               .keys = 1024,
               .depth = 64,
               .block_size = 128,
               .key_lengths = DIMS(137)};
  RULE(good, c.mask = DIMS(1, 1, 1, 1024), c.mask = DIMS(1, 1024), 561002, "[1, 1024]");
  RULE(good, c.bias = DIMS(1, 2, 1, 1024), c.bias = DIMS(1, 1, 1, 1024), FINDING, "silently");
  RULE(good, (c.queries = 2, c.block_size = 256), (c.queries = 2, c.block_size = 64), 561002,
       "multiple of 128");
  call masked = good;
  masked.mask = DIMS(1, 1, 1, 1024);
  RULE(masked, c.key_lengths = DIMS(512), c.key_lengths = DIMS(513), FINDING, "past key 512");

  for (good.entry = FUSED; good.entry <= INCREMENTAL; good.entry += INCREMENTAL - FUSED) {
    RULE(good, c.block_size = 16, c.block_size = 8, 561002, "blockSize is 8");
    RULE(good, c.block_size = 512, c.block_size = 1024, 561002, "blockSize is 1024");
    RULE(good, c.precision = 1, c.precision = 3, 561002, "innerPrecise is 3");
    RULE(good, c.mask = DIMS(1, 1, 1024), c.mask = DIMS(1, 1, 256), FINDING, "the 1024 keys");
    RULE(good, c.has_headed_blocks = true, (c.has_headed_blocks = true, c.layout = "BSND"), FINDING,
         "[blocks, blockSize, heads * size]");
    RULE(good, (c.heads = 255, c.depth = 256), (c.heads = 256, c.depth = 256), 561002, "65536");
  }
}

static void inference_on_a_310p(void **state) {
  (void)state;
  use_chip("310P");
  const call good = {PROMPT, .batch = 1, .heads = 4, .queries = 16, .keys = 16, .depth = 64};
  RULE(good, c.entry = PROMPT, c.entry = FUSED, FINDING, "310P");
  RULE(good, c.mask = DIMS(16, 16), c.bias = DIMS(1, 4, 16, 16), FINDING, "pseShift is given");
  RULE(good, c.mask = DIMS(16, 16), (c.mode = 2, c.mask = TRIANGLE), FINDING, "sparseMode is 2");
  RULE(good, c.key_heads = 4, c.key_heads = 2, FINDING, "key has 2 heads");
  RULE(good, c.keys = 9, c.key_lengths = DIMS(9), FINDING, "lengths are given");
}

static void rotary_embedding(void **state) {
  (void)state;
  use_chip("A2");
  call good = {ROTARY, "BSND", 2, 4, 2, 5, 5, 128, .cos = DIMS(2, 5, 1, 128)};
  RULE(good, (c.depth = c.cos.dims[3] = 896), (c.depth = c.cos.dims[3] = 898), FINDING, "is 898");
  RULE(good, (c.layout = "TND", c.cos = DIMS(5, 1, 128)), (c.layout = "TD", c.cos = DIMS(5, 128)),
       FINDING, "rank 3 or 4");
  RULE(good, c.odd = NULL, (c.odd = "cos", c.odd_type = ACL_FLOAT), FINDING, "cos has type");

  good.entry = ROTARY_PAIR;
  RULE(good, (c.depth = c.cos.dims[3] = 64), (c.depth = c.cos.dims[3] = 32), 561002, "size 32");
  RULE(good, c.keys = 5, c.keys = 6, 561002, "keyRef has shape [2, 6, 2, 128]");
  RULE(good, c.cos.dims[1] = 5, c.cos.dims[1] = 1, 561002, "the 5 tokens");
  RULE(good, c.cos.dims[0] = 2, c.cos.dims[0] = 1, FINDING, "the batch");
  RULE(good, c.key_heads = 4, (c.key_heads = c.cos.dims[2] = 4), FINDING, "one head");
  RULE(good, (c.layout = "TND", c.cos = DIMS(5, 1, 128)), c.cos = DIMS(5, 1, 128), 561002,
       "rank 4");
  RULE(good, c.odd = NULL, (c.odd = "cos", c.odd_type = ACL_FLOAT), 161002, "cos has type");
  RULE(good, c.mode = 0, c.mode = 1, FINDING, "rotaryMode");
  RULE(good, c.layout = "BSND", (c.layout = "BNSD", c.cos = DIMS(2, 1, 5, 128)), FINDING,
       "layout is 3");
  RULE(good, c.heads = 128, c.heads = 256, FINDING, "258 heads");
  RULE(good, c.heads = 128, c.heads = 1024, 561002, "unified buffer");
}

// Only the kernel can see what the mask holds.
static void a_triangle_that_is_not_the_usual_one(void **state) {
  (void)state;
  use_chip("A2");
  for (triangle_kind kind = USUAL; kind <= INVERTED; ++kind) {
    const aclTensor *x = test_input(ACL_FLOAT16, DIMS(1, 1, 4, 16), TEST_DENSE, -1, 1)->handle;
    heard[0] = '\0';
    assert_ok(TEST_RUN(aclnnPromptFlashAttentionV3, x, x, x, NULL, triangle_make(kind, false), NULL,
                       NULL, NULL, NULL, NULL, NULL, NULL, 1, 1, 0, 0, "BNSD", 0, 3, 0,
                       test_output(ACL_FLOAT16, DIMS(1, 1, 4, 16), TEST_DENSE)->handle));
    assert_int_equal(strstr(heard, "above its diagonal") != NULL, kind == INVERTED);
  }
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(training),
      TEST_CASE(inference),
      TEST_CASE(packed_inference),
      TEST_CASE(paged_inference),
      TEST_CASE(inference_on_a_310p),
      TEST_CASE(rotary_embedding),
      TEST_CASE(a_triangle_that_is_not_the_usual_one),
  };
  return TEST_MAIN(cases);
}
