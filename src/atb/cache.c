// ATB's ReshapeAndCache and PagedCacheLoad.
#include "ops/cache/cache.h"

#include "atb/operation.h"
#include "belay/expect.h"

#define CACHED (BELAY_HALVES | ATB_INT8)

enum { KEY, VALUE, KEY_CACHE, VALUE_CACHE, SLOTS, CONFIGURATION };
enum { BOTH, ONLY_KEYS, BOTH_IN_TILES };

static const belay_param write_params[] = {
    ATB_IN("key", CACHED),
    ATB_OPTIONAL("value", CACHED),
    ATB_INOUT("keyCache", CACHED),
    ATB_TENSOR("valueCache", CACHED, BELAY_PARAM_READ | BELAY_PARAM_WRITTEN | BELAY_PARAM_OPTIONAL),
    ATB_IN("slotMapping", ATB_INT32),
    ATB_INTEGER("kvCacheCfg")};

static belay_status plan_write(belay_executor *ex, const belay_value *values) {
  const belay_kv_cache cache = {values[KEY].tensor, values[VALUE].tensor, values[KEY_CACHE].tensor,
                                values[VALUE_CACHE].tensor,
                                values[CONFIGURATION].integer == BOTH_IN_TILES};
  BELAY_TRY(belay_expect_rank(cache.key, 3, 3));
  BELAY_TRY(belay_expect_rank(cache.key_cache, 4, 4));
  return belay_plan_write_cache(ex, cache, values[SLOTS].tensor);
}

static belay_status choose_reshape_and_cache(const atb_reshape_and_cache_param *p,
                                             belay_atb_choice *choice) {
  static const belay_operator op =
      ATB_OPERATOR("ReshapeAndCacheOperation", write_params, .plan = plan_write);
  ATB_EXPECT(p, compressType, ATB_BIT(0));
  ATB_EXPECT(p, kvCacheCfg, ATB_BIT(BOTH) | ATB_BIT(ONLY_KEYS) | ATB_BIT(BOTH_IN_TILES));
  *choice = (belay_atb_choice){
      .op = &op,
      .absent = p->kvCacheCfg == ONLY_KEYS ? ATB_BIT(VALUE) | ATB_BIT(VALUE_CACHE) : 0,
      .raw = p->kvCacheCfg == BOTH_IN_TILES ? ATB_BIT(KEY_CACHE) | ATB_BIT(VALUE_CACHE) : 0,
      .numbers = {{.integer = p->kvCacheCfg}}};
  return BELAY_OK;
}
ATB_CREATE_OPERATION("20ReshapeAndCacheParam", atb_reshape_and_cache_param,
                     choose_reshape_and_cache)

// Tokens after the last sequence are left alone.
static const belay_param read_params[] = {ATB_OUT("key", CACHED),
                                          ATB_OUT("value", CACHED),
                                          ATB_IN("keyCache", CACHED),
                                          ATB_IN("valueCache", CACHED),
                                          ATB_IN("blockTables", ATB_INT32),
                                          ATB_IN("contextLens", ATB_INT32),
                                          ATB_OPTIONAL("seqStarts", ATB_INT32),
                                          ATB_INTEGER("isSeqLensCumsumType"),
                                          ATB_ONLY("kvCacheCfg", 1)};

static belay_status plan_read(belay_executor *ex, const belay_value *values) {
  const belay_kv_cache cache = {values[KEY].tensor, values[VALUE].tensor, values[KEY_CACHE].tensor,
                                values[VALUE_CACHE].tensor, false};
  return belay_plan_read_cache(ex, cache, values[4].tensor, values[5].tensor, values[6].tensor,
                               values[7].integer);
}

ATB_FUNCTIONS(AtbPagedCacheLoad, const aclTensor *keyCache, const aclTensor *valueCache,
              const aclTensor *blockTables, const aclTensor *contextLens, const aclTensor *key,
              const aclTensor *value, const aclTensor *seqStarts, int8_t kvCacheCfg,
              bool isSeqLensCumsumType, bool hasSeqStarts) {
  static const belay_operator op =
      ATB_OPERATOR("AtbPagedCacheLoad", read_params, .plan = plan_read);
  const belay_argument arguments[] = {{key},
                                      {value},
                                      {keyCache},
                                      {valueCache},
                                      {blockTables},
                                      {contextLens},
                                      {hasSeqStarts ? seqStarts : NULL},
                                      {.integer = isSeqLensCumsumType},
                                      {.integer = kvCacheCfg}};
  return belay_atb_prepare(&op, arguments, workspaceSize, operation, context);
}
