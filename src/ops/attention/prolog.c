#include "ops/attention/prolog.h"

#include <inttypes.h>
#include <string.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "ops/attention/chip_rules.h"
#include "ops/cache/cache.h"
#include "ops/norm/plans.h"
#include "ops/shape/shape.h"

#define RUN_BYTES 32

// The argument `x`, which may be absent, as what broadcasts to [heads, size].
static belay_status by_channel(belay_executor *ex, const belay_tensor **x, int64_t heads,
                               int64_t size) {
  if (!*x) return BELAY_OK;
  const int64_t count = belay_tensor_numel(*x);
  if (count != 1 && count != size && count != heads * size)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has shape %s, but must have 1 element, the %" PRId64
                      " of a head, or those of all %" PRId64 " heads",
                      belay_tensor_name(*x), belay_shape_text(&(*x)->shape).text, size, heads);
  *x = belay_reshape(ex, *x, count > size ? BELAY_SHAPE(heads, size) : BELAY_SHAPE(count));
  return belay_executor_status(ex);
}

static belay_status as_runs(belay_executor *ex, const belay_tensor **cache, int64_t width) {
  const int64_t *dims = (*cache)->shape.dims;
  const int64_t run = RUN_BYTES / belay_dtype_size((*cache)->dtype);
  if (dims[3] == run && dims[1] == width / run) return BELAY_OK;
  if (width % run != 0 || belay_dims_product(dims + 2, 2) != width ||
      !belay_tensor_is_dense(*cache))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has shape %s, but in this cacheMode must be dense, with the %" PRId64
                      " elements of a token in whole runs of %" PRId64,
                      belay_tensor_name(*cache), belay_shape_text(&(*cache)->shape).text, width,
                      run);
  *cache = belay_reshape(ex, *cache, BELAY_SHAPE(dims[0], width / run, dims[1], run));
  return belay_executor_status(ex);
}

belay_status belay_store_tokens(belay_executor *ex, const belay_tensor *x, belay_token_cache to,
                                const belay_tensor *slots, bool has_runs) {
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_expect_rank(to.cache, 4, 4));
  const aclDataType dtype = to.cache->dtype;
  const int64_t *dims = x->shape.dims;
  if (dims[0] == 0) return BELAY_OK;
  if (x->dtype != dtype && !belay_dtype_in(dtype, BELAY_FLOATS)) {
    if (!to.scale)
      return belay_fail(BELAY_NULL_ARGUMENT, "%s has type %s, but its scale is null",
                        belay_tensor_name(to.cache), belay_dtype_name(dtype));
    BELAY_TRY(by_channel(ex, &to.scale, dims[1], dims[2]));
    BELAY_TRY(by_channel(ex, &to.offset, dims[1], dims[2]));
    const belay_quantization how = {dtype, .factor = to.scale, .offset = to.offset,
                                    .divides = to.divides};
    x = belay_quantize(ex, x, how).codes;
  } else if (to.scale || to.offset) {
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s is given, but %s has type %s, which has no levels",
                      belay_tensor_name(to.scale ? to.scale : to.offset),
                      belay_tensor_name(to.cache), belay_dtype_name(dtype));
  }
  if (has_runs) BELAY_TRY(as_runs(ex, &to.cache, dims[1] * dims[2]));
  const belay_kv_cache write = {belay_cast(ex, x, dtype), .key_cache = to.cache,
                                .has_runs = has_runs};
  BELAY_TRY(belay_executor_status(ex));
  return belay_plan_write_cache(ex, write, slots);
}

const belay_tensor *belay_token_slots(belay_executor *ex, const belay_tensor *index,
                                      const belay_tensor *totals, belay_token_slots_params params,
                                      int64_t sequences, int64_t tokens) {
  belay_status status =
      belay_expect_range("the rows of a block of the cache", params.block_size, 1, INT32_MAX);
  if (status == BELAY_OK)
    status =
        belay_expect_range("the blocks of the cache", params.blocks,
                           params.source <= BELAY_SLOTS_FROM_STARTS ? sequences : 0, INT32_MAX);
  if (status == BELAY_OK && !totals)
    status =
        belay_expect_numel(index, sequences * (params.source == BELAY_SLOTS_FROM_ROWS ? tokens
                                               : params.source == BELAY_SLOTS_FROM_STARTS
                                                   ? 1
                                                   : belay_ceil_div(tokens, params.block_size)));
  if (status != BELAY_OK) return belay_executor_fail(ex, status);
  const belay_tensor *slots = belay_temporary(ex, ACL_INT64, BELAY_SHAPE(sequences, tokens));
  belay_record(
      ex, &belay_kernel_token_slots, BELAY_PARAMS(params),
      .inputs = BELAY_TENSORS(belay_cast(ex, index, ACL_INT64), belay_cast(ex, totals, ACL_INT64)),
      .outputs = BELAY_TENSORS(slots));
  return belay_flatten(ex, slots);
}

const belay_tensor *belay_normalize_heads(belay_executor *ex, const belay_tensor *x,
                                          const belay_tensor *gamma, double epsilon,
                                          aclDataType dtype) {
  if (belay_executor_status(ex) != BELAY_OK) return NULL;
  const belay_tensor *y = belay_temporary(ex, dtype, &x->shape);
  belay_status status = belay_expect_shape(gamma, BELAY_SHAPE(belay_tensor_dim(x, -1)));
  if (status == BELAY_OK && y)
    status = belay_plan_rms_norm(ex, (belay_norm){x, gamma, .epsilon = epsilon, .y = y});
  return status == BELAY_OK ? y : belay_executor_fail(ex, status);
}

// Floats for a cache, without rounding what is still to be quantized.
static aclDataType type_for(belay_token_cache to, const belay_tensor *out) {
  const aclDataType dtype = to.cache->dtype;
  return belay_dtype_in(dtype, BELAY_FLOATS) && (!out || out->dtype == dtype) ? dtype : ACL_FLOAT;
}

static belay_status fail_mode(const char *mode, const char *known) {
  return belay_fail(BELAY_INVALID_ARGUMENT, "cacheMode is \"%.32s\", but must be %s", mode, known);
}

// Gives the slots, and views the caches by block and row.
static belay_status place_latents(belay_executor *ex, belay_latent_cache *c,
                                  const belay_tensor **out_slots, bool *out_has_runs) {
  const char *mode = c->mode ? c->mode : "Norm";
  const int64_t *dims = c->kv->shape.dims;
  BELAY_TRY(belay_expect_rank(c->keys.cache, 4, 4));
  BELAY_TRY(belay_expect_rank(c->values.cache, 4, 4));
  *out_has_runs = strcmp(mode, "PA_NZ") == 0 || strcmp(mode, "PA_BLK_NZ") == 0;
  belay_token_slots_params params = {.source = BELAY_SLOTS_FROM_OFFSETS};
  if (strcmp(mode, "Norm") == 0) {
    params.source = BELAY_SLOTS_FROM_ROWS;
    c->keys.cache = belay_transpose(ex, c->keys.cache, 1, 2);
    c->values.cache = belay_transpose(ex, c->values.cache, 1, 2);
    BELAY_TRY(belay_executor_status(ex));
  } else if (strcmp(mode, "PA") == 0 || strcmp(mode, "PA_BNSD") == 0 ||
             strcmp(mode, "PA_NZ") == 0) {
    BELAY_TRY(belay_expect_numel(c->index, dims[0] * dims[2]));
    *out_slots = belay_flatten(ex, c->index);
    return belay_executor_status(ex);
  } else if (strcmp(mode, "PA_BLK_BNSD") != 0 && !*out_has_runs) {
    return fail_mode(mode, "Norm, PA, PA_BNSD, PA_NZ, PA_BLK_BNSD or PA_BLK_NZ");
  }
  params.blocks = c->keys.cache->shape.dims[0];
  params.block_size = c->keys.cache->shape.dims[1];
  const belay_tensor *const caches[] = {c->keys.cache, c->values.cache};
  for (int i = 0; i < 2; ++i)
    BELAY_TRY(belay_expect_shape(caches[i], BELAY_SHAPE(params.blocks, params.block_size, dims[1],
                                                        caches[i]->shape.dims[3])));
  *out_slots = belay_token_slots(ex, c->index, NULL, params, dims[0], dims[2]);
  return belay_executor_status(ex);
}

// From [batch, head, token, element] to [tokens, head, element].
static const belay_tensor *by_token(belay_executor *ex, const belay_tensor *x) {
  if (!x) return NULL;
  const int64_t *dims = x->shape.dims;
  return belay_reshape(ex, belay_transpose(ex, x, 1, 2),
                       BELAY_SHAPE(dims[0] * dims[2], dims[1], dims[3]));
}

belay_status belay_plan_latent_cache(belay_executor *ex, belay_latent_cache call) {
  BELAY_TRY(belay_expect_rank(call.kv, 4, 4));
  BELAY_TRY(belay_expect_rank(call.rotation.cos, 4, 4));
  const int64_t *dims = call.kv->shape.dims;
  if (belay_tensor_numel(call.kv) == 0) return BELAY_OK;
  const int64_t rope = call.rotation.cos->shape.dims[3];
  BELAY_TRY(belay_expect_range("the last dimension of cos", rope, 2, dims[3] - !call.value));
  BELAY_TRY(belay_attention_judge_size("the last dimension of cos", rope, 64, 64, 1));
  const aclDataType key_type = type_for(call.keys, call.key_out);
  const belay_tensor *key = NULL;
  const belay_tensor *value = call.value;
  if (value) {
    BELAY_TRY(belay_expect_rank(value, 4, 4));
    BELAY_TRY(
        belay_expect_shape(value, BELAY_SHAPE(dims[0], dims[1], dims[2], value->shape.dims[3])));
    key = belay_normalize_heads(ex, call.kv, call.gamma, call.epsilon, ACL_FLOAT);
    const belay_tensor *turned =
        belay_rotate(ex, belay_slice(ex, key, 3, 0, rope, 1), call.rotation, ACL_FLOAT);
    key = belay_cat(ex, BELAY_TENSORS(turned, belay_slice(ex, key, 3, rope, dims[3] - rope, 1)), 3);
  } else {
    const int64_t rank = dims[3] - rope;
    BELAY_TRY(belay_attention_judge_size("the length of gamma", rank, 512, 512, 1));
    value = belay_normalize_heads(ex, belay_slice(ex, call.kv, 3, 0, rank, 1), call.gamma,
                                  call.epsilon, type_for(call.values, call.value_out));
    key = belay_rotate(ex, belay_slice(ex, call.kv, 3, rank, rope, 1), call.rotation, key_type);
  }
  BELAY_TRY(belay_executor_status(ex));
  const belay_tensor *slots = NULL;
  bool has_runs = false;
  BELAY_TRY(place_latents(ex, &call, &slots, &has_runs));
  BELAY_TRY(belay_store_tokens(ex, by_token(ex, key), call.keys, slots, has_runs));
  BELAY_TRY(belay_store_tokens(ex, by_token(ex, value), call.values, slots, has_runs));
  BELAY_TRY(belay_assign(ex, call.key_out, key));
  return belay_assign(ex, call.value_out, value);
}

// Stores the argument `out`, which may be absent, and may join any neighbouring dimensions of `x`.
static belay_status store_heads(belay_executor *ex, const belay_tensor *out,
                                const belay_tensor *x) {
  BELAY_TRY(belay_executor_status(ex));
  if (!out) return BELAY_OK;
  BELAY_TRY(belay_expect_numel(out, belay_tensor_numel(x)));
  return belay_assign(ex, out, belay_reshape(ex, x, &out->shape));
}

// `x` is [batch, token, head, element], with heads[i] for each part. `gammas` may be null.
static belay_status split_heads(belay_executor *ex, const belay_fused_heads *c,
                                const belay_tensor *x, const int64_t heads[3],
                                const belay_tensor *const *gammas, double epsilon,
                                const belay_tensor *slots, bool has_runs,
                                const belay_tensor **out_query) {
  BELAY_TRY(belay_executor_status(ex));
  const int64_t *dims = x->shape.dims;
  belay_rotation rotation = c->rotation;
  const int64_t rows = belay_tensor_numel(rotation.cos) / dims[3];
  const belay_shape *angles =
      BELAY_SHAPE(rows == 1 ? 1 : dims[0], rows == 1 || rows == dims[0] ? 1 : dims[1], 1, dims[3]);
  BELAY_TRY(belay_expect_numel(rotation.cos, belay_shape_numel(angles)));
  BELAY_TRY(belay_expect_shape(rotation.sin, &rotation.cos->shape));
  rotation.cos = belay_reshape(ex, rotation.cos, angles);
  rotation.sin = belay_reshape(ex, rotation.sin, angles);
  for (int64_t i = 0, first = 0; i < 3; first += heads[i++]) {
    const belay_tensor *part = belay_slice(ex, x, 2, first, heads[i], 1);
    if (i < 2 && gammas) part = belay_normalize_heads(ex, part, gammas[i], epsilon, ACL_FLOAT);
    if (i < 2) part = belay_rotate(ex, part, rotation, ACL_FLOAT);
    BELAY_TRY(store_heads(ex, c->outs[i], part));
    if (i == 0) *out_query = part;
    if (i == 0) continue;
    part = belay_reshape(ex, part, BELAY_SHAPE(dims[0] * dims[1], heads[i], dims[3]));
    BELAY_TRY(belay_store_tokens(ex, part, i == 1 ? c->keys : c->values, slots, has_runs));
  }
  return BELAY_OK;
}

belay_status belay_plan_normalized_heads(belay_executor *ex, belay_fused_heads call,
                                         belay_ints sizes, belay_ints heads,
                                         const belay_tensor *const gammas[2], double epsilon,
                                         const belay_tensor *query) {
  if (call.mode && strcmp(call.mode, "PA_NZ") != 0) return fail_mode(call.mode, "PA_NZ");
  BELAY_TRY(belay_expect_count(sizes, 4, 4));
  BELAY_TRY(belay_expect_each(sizes, 1, INT32_MAX));
  BELAY_TRY(belay_expect_count(heads, 3, 3));
  BELAY_TRY(belay_expect_each(heads, 1, INT32_MAX));
  const int64_t *dims = sizes.values;
  BELAY_TRY(belay_expect_range("the sum of headNums",
                               heads.values[0] + heads.values[1] + heads.values[2], dims[2],
                               dims[2]));
  BELAY_TRY(belay_expect_shape(call.x, BELAY_SHAPE(dims[0] * dims[1], dims[2] * dims[3])));
  const belay_tensor *x =
      belay_reshape(ex, call.x, BELAY_SHAPE(dims[0], dims[1], dims[2], dims[3]));
  const belay_tensor *rotated = NULL;
  BELAY_TRY(split_heads(ex, &call, x, heads.values, gammas, epsilon, call.index, true, &rotated));
  return store_heads(ex, query, rotated);
}

belay_status belay_plan_dequantized_heads(belay_executor *ex, belay_fused_heads call,
                                          belay_ints widths, belay_dequantization scales,
                                          const char *quant_mode, const char *layout) {
  if (quant_mode && strcmp(quant_mode, "static") != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "quantMode is \"%.32s\", but belay implements only static", quant_mode);
  if (layout && strcmp(layout, "BSND") != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT, "layout is \"%.32s\", but belay implements only BSND",
                      layout);
  const bool is_paged = call.mode && strcmp(call.mode, "page") == 0;
  if (call.mode && !is_paged && strcmp(call.mode, "contiguous") != 0)
    return fail_mode(call.mode, "contiguous or page");
  BELAY_TRY(belay_expect_rank(call.x, 2, 3));
  BELAY_TRY(belay_expect_rank(call.keys.cache, 4, 4));
  BELAY_TRY(belay_expect_shape(call.values.cache, &call.keys.cache->shape));
  const int64_t *cache = call.keys.cache->shape.dims;
  const int64_t width = belay_tensor_dim(call.x, -1);
  BELAY_TRY(belay_expect_range("the head size of the caches", cache[3], 1, width));
  BELAY_TRY(belay_expect_count(widths, 3, 3));
  BELAY_TRY(belay_expect_each(widths, 0, width));
  int64_t heads[3];
  for (int i = 0; i < 3; ++i) heads[i] = widths.values[i] / cache[3];
  const int64_t all = heads[0] + heads[1] + heads[2];
  if (all * cache[3] != width || widths.values[0] + widths.values[1] + widths.values[2] != width)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "sizeSplits is %s, but must cut the %" PRId64
                      " columns of x into heads of %" PRId64,
                      belay_dims_text(widths.values, 3).text, width, cache[3]);
  if (belay_tensor_numel(call.x) == 0) return BELAY_OK;
  const int64_t batch = call.x->shape.dims[0];
  const int64_t tokens = call.x->shape.rank == 3 ? call.x->shape.dims[1] : 1;
  const belay_tensor *x = belay_reshape(ex, call.x, BELAY_SHAPE(batch, tokens, width));
  if (call.x->dtype == ACL_INT32) {
    if (!scales.scale)
      return belay_fail(BELAY_NULL_ARGUMENT, "weightScale is null, but x is int32");
    BELAY_TRY(belay_expect_shape(scales.scale, BELAY_SHAPE(width)));
    BELAY_TRY(belay_expect_numel(scales.row_scale, batch * tokens));
    if (scales.row_scale)
      scales.row_scale = belay_reshape(ex, scales.row_scale, BELAY_SHAPE(batch, tokens, 1));
    x = belay_dequantize(ex, x, scales);
  } else if (scales.scale || scales.row_scale) {
    return belay_fail(BELAY_INVALID_ARGUMENT, "x has type %s, but must have int32 for its scales",
                      belay_dtype_name(call.x->dtype));
  }
  const belay_token_slots_params starts = {BELAY_SLOTS_FROM_STARTS, cache[0], cache[1]};
  const belay_tensor *slots =
      is_paged ? call.index : belay_token_slots(ex, call.index, NULL, starts, batch, tokens);
  const belay_tensor *query = NULL;
  return split_heads(ex, &call, belay_reshape(ex, x, BELAY_SHAPE(batch, tokens, all, cache[3])),
                     heads, NULL, 0, slots, false, &query);
}
