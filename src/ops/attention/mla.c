// The projections of multi-head latent attention, from a layer's input to its query and caches.
#include <inttypes.h>
#include <string.h>

#include "belay/expect.h"
#include "ops/attention/chip_rules.h"
#include "ops/attention/prolog.h"
#include "ops/matmul/matmul.h"
#include "ops/matmul/scaled.h"
#include "ops/shape/shape.h"
#include "ops/shorthand.h"

typedef struct sizes {
  int64_t sequences, tokens;  // the second counts those of all
  int64_t heads, depth, rope, rank;
} sizes;

// Rows of floats, or of levels with their scales.
typedef struct rows {
  const belay_tensor *values, *scale;
} rows;

static bool is_float(const belay_tensor *x) { return belay_dtype_in(x->dtype, BELAY_FLOATS); }

static bool is_mx(belay_projection by) { return by.scale && by.scale->dtype == ACL_FLOAT8_E8M0; }

static belay_status check_projection(belay_projection by, int64_t depth, int64_t columns) {
  BELAY_TRY(belay_expect_shape(by.weight, BELAY_SHAPE(depth, columns)));
  if (is_float(by.weight) == (by.scale != NULL))
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s has type %s, so its scale must %s",
                      by.weight->name, belay_dtype_name(by.weight->dtype),
                      by.scale ? "be null" : "be given");
  if (!is_mx(by)) return belay_expect_numel(by.scale, columns);
  BELAY_TRY(
      belay_expect_range("the rows of an MX weight, modulo 32", depth % BELAY_MX_BLOCK, 0, 0));
  return belay_expect_shape(by.scale, BELAY_SHAPE(columns, depth / BELAY_MX_BLOCK));
}

// The shape of x, with `last` in place of its last dimension.
static belay_status expect_rows(const belay_tensor *argument, const belay_tensor *x,
                                const belay_shape *last) {
  belay_shape shape = x->shape;
  --shape.rank;
  for (int64_t d = 0; d < last->rank; ++d) shape.dims[shape.rank++] = last->dims[d];
  return belay_expect_shape(argument, &shape);
}

static belay_status measure(const belay_latent_prolog *c, sizes *out_sizes) {
  BELAY_TRY(belay_expect_rank(c->x, 2, 3));
  BELAY_TRY(belay_expect_rank(c->key_up, 3, 3));
  BELAY_TRY(belay_expect_rank(c->query_down.weight, 2, 2));
  BELAY_TRY(belay_expect_rank(c->rotation.cos, 2, 3));
  const int64_t *up = c->key_up->shape.dims;
  const int64_t hidden = belay_tensor_dim(c->x, -1);
  const int64_t low = c->query_down.weight->shape.dims[1];
  const sizes s = {c->x->shape.rank == 3 ? c->x->shape.dims[0] : 1,
                   belay_dims_product(c->x->shape.dims, c->x->shape.rank - 1),
                   up[0],
                   up[1],
                   belay_tensor_dim(c->rotation.cos, -1),
                   up[2]};
  const int64_t lengths[] = {s.heads, s.depth, s.rope, s.rank, hidden, low};
  BELAY_TRY(belay_expect_each((belay_ints){lengths, 6, "the sizes N, D, Dr, Hckv, He and Hcq"}, 1,
                              1 << 24));
  BELAY_TRY(check_projection(c->query_down, hidden, low));
  BELAY_TRY(check_projection(c->query_up, low, s.heads * (s.depth + s.rope)));
  BELAY_TRY(check_projection(c->key_down, hidden, s.rank + s.rope));
  BELAY_TRY(belay_expect_same_dtype(c->query_down.weight, c->x));
  BELAY_TRY(belay_expect_same_dtype(c->key_down.weight, c->x));
  if (is_float(c->x) == (c->x_scale != NULL) || is_mx(c->query_down) != is_mx(c->key_down))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "tokenX has type %s, so it and its two weights must have %s",
                      belay_dtype_name(c->x->dtype), is_float(c->x) ? "no scales" : "like scales");
  BELAY_TRY(belay_expect_numel(c->x_scale,
                               s.tokens * (is_mx(c->query_down) ? hidden / BELAY_MX_BLOCK : 1)));
  BELAY_TRY(belay_expect_shape(c->query_gamma, BELAY_SHAPE(low)));
  BELAY_TRY(belay_expect_shape(c->key_gamma, BELAY_SHAPE(s.rank)));
  BELAY_TRY(belay_expect_numel(c->smooth, low));
  BELAY_TRY(expect_rows(c->rotation.cos, c->x, BELAY_SHAPE(s.rope)));
  BELAY_TRY(expect_rows(c->rotation.sin, c->x, BELAY_SHAPE(s.rope)));
  BELAY_TRY(expect_rows(c->query, c->x, BELAY_SHAPE(s.heads, s.rank)));
  BELAY_TRY(expect_rows(c->query_rope, c->x, BELAY_SHAPE(s.heads, s.rope)));
  BELAY_TRY(expect_rows(c->norm, c->x, BELAY_SHAPE(low)));
  BELAY_TRY(belay_attention_judge_size("Hckv", s.rank, 512, 512, 1));
  BELAY_TRY(belay_attention_judge_size("Dr", s.rope, 64, 64, 1));
  BELAY_TRY(belay_attention_judge_size("D", s.depth, 128, 192, 64));
  BELAY_TRY(belay_attention_judge_size("Hcq", low, 1536, 2048, 512));
  *out_sizes = s;
  return BELAY_OK;
}

// Levels give float32.
static const belay_tensor *project(belay_executor *ex, rows x, belay_projection by) {
  if (belay_executor_status(ex) != BELAY_OK) return NULL;
  if (!by.scale) return belay_matmul(ex, x.values, by.weight, x.values->dtype);
  belay_weight weight = {by.weight, .scale = belay_flatten(ex, by.scale)};
  belay_scaled_product product = {x.values, belay_flatten(ex, x.scale), &weight, .weight_count = 1};
  if (is_mx(by)) {
    const belay_shape *blocks = BELAY_SHAPE(x.values->shape.dims[0], by.scale->shape.dims[1]);
    weight.scale = belay_transpose(ex, belay_cast(ex, by.scale, ACL_FLOAT), 0, 1);
    product.x_scale = belay_reshape(ex, belay_cast(ex, x.scale, ACL_FLOAT), blocks);
    product.block_rows = product.block_columns = 1;
    product.block_depth = BELAY_MX_BLOCK;
  }
  return belay_executor_status(ex) == BELAY_OK ? belay_scaled_matmul(ex, product, ACL_FLOAT) : NULL;
}

static const belay_tensor *scaled(belay_executor *ex, const belay_tensor *x, double factor) {
  return factor == 1 ? x : belay_f32(ex, mul, x, belay_real(ex, factor));
}

// Stores `x` in the argument `out`, which may be absent, and has another shape.
static belay_status store(belay_executor *ex, const belay_tensor *out, const belay_tensor *x) {
  BELAY_TRY(belay_executor_status(ex));
  if (!out) return BELAY_OK;
  if (!x)
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s is given, but nothing is quantized for it",
                      out->name);
  if (!is_float(x) || (!is_float(out) && out->dtype != ACL_FLOAT8_E8M0))
    BELAY_TRY(belay_expect_dtype(out, BELAY_DTYPE(x->dtype)));
  BELAY_TRY(belay_expect_numel(out, belay_tensor_numel(x)));
  return belay_assign(ex, out, belay_reshape(ex, x, &out->shape));
}

static belay_status normalize_query(belay_executor *ex, const belay_latent_prolog *c, rows x,
                                    rows *out_rows) {
  const belay_tensor *low = project(ex, x, c->query_down);
  const belay_tensor *gamma = scaled(ex, c->query_gamma, c->query_factor);
  const aclDataType dtype = c->query_up.weight->dtype;
  if (c->query_up.scale) {
    const belay_quantization how = {dtype,
                                    is_mx(c->query_up) ? BELAY_SCALE_MX : BELAY_SCALE_SYMMETRIC,
                                    .factor = c->smooth ? belay_flatten(ex, c->smooth) : NULL,
                                    .block = is_mx(c->query_up) ? BELAY_MX_BLOCK : 0};
    const belay_levels levels =
        belay_quantize(ex, belay_normalize_heads(ex, low, gamma, c->query_epsilon, ACL_FLOAT), how);
    *out_rows = (rows){levels.codes, levels.scale};
  } else if (c->smooth) {
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "smoothScalesCq is given, but weightUqQr has no levels");
  } else {
    *out_rows = (rows){.values = belay_normalize_heads(ex, low, gamma, c->query_epsilon, dtype)};
  }
  BELAY_TRY(store(ex, c->norm, out_rows->values));
  return store(ex, c->norm_scale, out_rows->scale);
}

static belay_status make_query(belay_executor *ex, const belay_latent_prolog *c, sizes s, rows x) {
  rows low;
  BELAY_TRY(normalize_query(ex, c, x, &low));
  const belay_tensor *heads = belay_reshape(ex, project(ex, low, c->query_up),
                                            BELAY_SHAPE(s.tokens, s.heads, s.depth + s.rope));
  const aclDataType dtype = c->key_up->dtype;
  const belay_tensor *plain = belay_cast(ex, belay_slice(ex, heads, 2, 0, s.depth, 1), dtype);
  const belay_tensor *query = belay_transpose(
      ex, belay_matmul(ex, belay_transpose(ex, plain, 0, 1), c->key_up, dtype), 0, 1);
  const belay_tensor *rope = belay_rotate(ex, belay_slice(ex, heads, 2, s.depth, s.rope, 1),
                                          c->rotation, c->query_rope->dtype);
  if (!is_float(c->query)) {
    if (!c->query_scale || !c->latents.scale)
      return belay_fail(BELAY_NULL_ARGUMENT,
                        "queryOut has type %s, which needs dequantScaleQNopeOut and quantScaleCkv",
                        belay_dtype_name(c->query->dtype));
    const belay_levels levels = belay_quantize(
        ex, query, (belay_quantization){c->query->dtype, .scaling = BELAY_SCALE_SYMMETRIC});
    query = levels.codes;
    BELAY_TRY(store(ex, c->query_scale, levels.scale));
    // Attention multiplies a whole score by the scales of the query and the key.
    rope = belay_f32(ex, div, belay_f32(ex, mul, rope, c->latents.scale),
                     belay_unsqueeze(ex, levels.scale, 2));
  }
  BELAY_TRY(store(ex, c->query, query));
  return store(ex, c->query_rope, rope);
}

// Gives the slots, and views the caches by block and row.
static belay_status place(belay_executor *ex, belay_latent_prolog *c, sizes s,
                          const belay_tensor **out_slots, bool *out_has_runs) {
  const char *mode = c->mode ? c->mode : "PA_BSND";
  *out_has_runs = strcmp(mode, "PA_NZ") == 0 || strcmp(mode, "PA_BLK_NZ") == 0;
  if (strcmp(mode, "BSND") == 0 || strcmp(mode, "TND") == 0) {
    for (int i = 0; i < (c->tile ? 1 : 2); ++i) {
      const belay_tensor **cache = i ? &c->ropes.cache : &c->latents.cache;
      BELAY_TRY(belay_expect_rank(*cache, 3, 4));
      BELAY_TRY(expect_rows(*cache, c->x, BELAY_SHAPE(1, belay_tensor_dim(*cache, -1))));
      if ((*cache)->shape.rank == 3) *cache = belay_unsqueeze(ex, *cache, 0);
    }
    *out_slots = belay_arange(ex, ACL_INT64, s.tokens);
    return belay_executor_status(ex);
  }
  const bool by_block = strcmp(mode, "PA_BLK_BSND") == 0 || strcmp(mode, "PA_BLK_NZ") == 0;
  if (!by_block && !*out_has_runs && strcmp(mode, "PA_BSND") != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "cacheMode is \"%.32s\", but must be PA_BSND, PA_NZ, PA_BLK_BSND, PA_BLK_NZ, "
                      "BSND or TND",
                      mode);
  const bool needs_totals = by_block && c->x->shape.rank == 2;
  if (!c->index || (needs_totals && !c->totals))
    return belay_fail(BELAY_NULL_ARGUMENT, "%s is null, but cacheMode is %s",
                      c->index ? "actualSeqLen" : "cacheIndex", mode);
  BELAY_TRY(belay_expect_rank(c->latents.cache, 4, 4));
  const int64_t *dims = c->latents.cache->shape.dims;
  if (!c->tile)
    BELAY_TRY(belay_expect_shape(c->ropes.cache, BELAY_SHAPE(dims[0], dims[1], 1, s.rope)));
  if (!by_block) BELAY_TRY(belay_expect_numel(c->index, s.tokens));
  const belay_token_slots_params blocks = {BELAY_SLOTS_FROM_BLOCKS, dims[0], dims[1]};
  *out_slots = by_block ? belay_token_slots(ex, c->index, needs_totals ? c->totals : NULL, blocks,
                                            s.sequences, s.tokens / s.sequences)
                        : belay_flatten(ex, c->index);
  return belay_executor_status(ex);
}

// The rows that aclnnKvQuantSparseFlashAttention reads.
static belay_status combine(belay_executor *ex, const belay_latent_prolog *c, sizes s,
                            const belay_tensor *rope, const belay_tensor **latent) {
  const belay_tensor *cache = c->latents.cache;
  BELAY_TRY(belay_expect_numel(c->clip, 1));
  BELAY_TRY(belay_expect_range("Hckv modulo tileSize", s.rank % c->tile, 0, 0));
  const int64_t bytes = s.rank + s.rope * belay_dtype_size(c->query_rope->dtype) +
                        s.rank / c->tile * (int64_t)sizeof(float);
  BELAY_TRY(belay_expect_range("the last dimension of kvCacheRef", belay_tensor_dim(cache, -1),
                               bytes, bytes));
  const belay_levels levels = belay_quantize(
      ex, *latent, (belay_quantization){cache->dtype, BELAY_SCALE_SYMMETRIC, .block = c->tile});
  *latent = belay_temporary(ex, cache->dtype, BELAY_SHAPE(s.tokens, 1, bytes));
  return belay_record(
      ex, &belay_kernel_combine_rows,
      .inputs = BELAY_TENSORS(c->clip, levels.codes, belay_cast(ex, rope, c->query_rope->dtype),
                              levels.scale),
      .outputs = BELAY_TENSORS(*latent));
}

static belay_status fill_caches(belay_executor *ex, belay_latent_prolog *c, sizes s, rows x) {
  const belay_tensor *both = belay_unsqueeze(ex, project(ex, x, c->key_down), 1);
  const belay_tensor *latent =
      belay_normalize_heads(ex, belay_slice(ex, both, 2, 0, s.rank, 1),
                            scaled(ex, c->key_gamma, c->key_factor), c->key_epsilon, ACL_FLOAT);
  const belay_tensor *rope =
      belay_rotate(ex, belay_slice(ex, both, 2, s.rank, s.rope, 1), c->rotation, ACL_FLOAT);
  const belay_tensor *slots = NULL;
  bool has_runs = false;
  BELAY_TRY(place(ex, c, s, &slots, &has_runs));
  BELAY_TRY(c->tile ? combine(ex, c, s, rope, &latent)
                    : belay_store_tokens(ex, rope, c->ropes, slots, has_runs));
  return belay_store_tokens(ex, latent, c->latents, slots, has_runs);
}

belay_status belay_plan_latent_prolog(belay_executor *ex, belay_latent_prolog call) {
  sizes s;
  BELAY_TRY(measure(&call, &s));
  if (s.tokens == 0) return BELAY_OK;
  // Beside a quantized query the cache has one scale, which the second version may repeat.
  if (!is_float(call.query) && call.latents.scale)
    call.latents.scale = belay_slice(ex, belay_flatten(ex, call.latents.scale), 0, 0, 1, 1);
  call.rotation.cos = belay_reshape(ex, call.rotation.cos, BELAY_SHAPE(s.tokens, 1, s.rope));
  call.rotation.sin = belay_reshape(ex, call.rotation.sin, BELAY_SHAPE(s.tokens, 1, s.rope));
  const rows x = {belay_reshape(ex, call.x, BELAY_SHAPE(s.tokens, belay_tensor_dim(call.x, -1))),
                  call.x_scale};
  // The caches come first, so that a fault in their index leaves the outputs alone.
  BELAY_TRY(fill_caches(ex, &call, s, x));
  return make_query(ex, &call, s, x);
}

static belay_status agree(const char *name, int64_t mode, int64_t wanted) {
  if (mode == wanted) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s is %" PRId64 ", but the types and the other modes need %" PRId64, name,
                    mode, wanted);
}

belay_status belay_latent_apply_modes(belay_latent_modes modes, belay_latent_prolog *call) {
  enum { BY_TENSOR = 1, BY_CHANNEL, BY_TILE };
  const belay_latent_prolog *c = call;
  BELAY_TRY(agree("weightQuantMode", modes.weights,
                  is_float(c->x)                ? !is_float(c->query_up.weight)
                  : c->x->dtype == ACL_INT8     ? 2
                  : is_mx(c->query_down)        ? 3
                  : c->x->dtype == ACL_HIFLOAT8 ? 5
                                                : 4));
  BELAY_TRY(agree("queryQuantMode", modes.query, !is_float(c->query)));
  const int64_t cache = is_float(c->latents.cache) ? 0
                        : !is_float(c->query)      ? BY_TENSOR
                        : c->latents.scale         ? BY_CHANNEL
                                                   : BY_TILE;
  BELAY_TRY(agree("kvCacheQuantMode", modes.cache, cache));
  BELAY_TRY(agree("ckvkrRepoMode", modes.rope_place, cache == BY_TILE));
  BELAY_TRY(agree("quantScaleRepoMode", modes.scale_place, cache == BY_TILE));
  if (cache != BY_TILE) return BELAY_OK;
  call->tile = modes.tile;
  return belay_expect_range("tileSize", modes.tile, 1, INT32_MAX);
}
