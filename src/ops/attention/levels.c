// The scales of attention's quantized operands.
#include <inttypes.h>
#include <string.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "ops/attention/operands.h"
#include "ops/matmul/factors.h"
#include "ops/quant/quant.h"
#include "ops/shorthand.h"

static bool is_float(const belay_tensor *x) { return belay_dtype_in(x->dtype, BELAY_FLOATS); }

static belay_status fail_unscaled(const belay_tensor *x, const char *scales) {
  return belay_fail(BELAY_NULL_ARGUMENT, "%s has type %s, which needs %s", belay_tensor_name(x),
                    belay_dtype_name(x->dtype), scales);
}

// The argument `x`, which has one element or as many as `shape`, as what broadcasts to that.
static belay_status spread(belay_executor *ex, const belay_tensor *x, const belay_shape *shape,
                           const char *meaning, const belay_tensor **out_spread) {
  if (!x) return BELAY_OK;
  const int64_t count = belay_tensor_numel(x);
  if (count != 1 && count != belay_shape_numel(shape))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has shape %s, but must have one element, or %s, as in %s",
                      belay_tensor_name(x), belay_shape_text(&x->shape).text, meaning,
                      belay_shape_text(shape).text);
  *out_spread = belay_reshape(ex, x, count == 1 ? BELAY_SHAPE(1, 1, 1, 1) : shape);
  return belay_executor_status(ex);
}

// The shape [batch, head, token, group] of a cache's scales.
static belay_status shape_of_scales(const belay_attention *a, const belay_attention_operands *o,
                                    belay_cache_levels levels, int64_t depth,
                                    belay_shape *out_shape) {
  const int64_t mode = levels.mode;
  const int64_t *cache = o->inputs[BELAY_ATTENTION_KEY]->shape.dims;
  const int64_t last = levels.scale->shape.rank > 0 ? belay_tensor_dim(levels.scale, -1) : 1;
  const bool by_position = mode == BELAY_SCALE_BY_TOKEN || mode == BELAY_SCALE_BY_HEAD_AND_TOKEN;
  const bool by_slot = mode >= BELAY_SCALE_BY_SLOT;
  const int64_t heads =
      mode == BELAY_SCALE_BY_TOKEN || mode == BELAY_SCALE_BY_SLOT ? 1 : o->key_heads;
  if ((by_position || by_slot) && a->shared_key)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has the mode %" PRId64 ", but beside a shared prefix must have 0 or 2",
                      levels.scale->name, mode);
  if (by_slot && mode != BELAY_SCALE_BY_GROUP && !a->pages)
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s has the mode %" PRId64 ", which needs blockTable",
                      levels.scale->name, mode);
  if (mode == BELAY_SCALE_BY_GROUP && (last == 0 || depth % last != 0 || last > depth))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has shape %s, but its last dimension must divide the head size, %" PRId64,
                      levels.scale->name, belay_shape_text(&levels.scale->shape).text, depth);
  *out_shape = by_position ? *BELAY_SHAPE(a->pages ? o->sequences : o->batch, heads,
                                          belay_max(last, o->keys), 1)
               : by_slot   ? *BELAY_SHAPE(cache[AXIS_BATCH], heads, cache[AXIS_TOKEN],
                                        mode == BELAY_SCALE_BY_GROUP ? last : 1)
                           : *BELAY_SHAPE(1, heads, 1, mode == BELAY_SCALE_BY_CHANNEL ? depth : 1);
  return BELAY_OK;
}

// `which` is 0 for the key and 1 for the value.
static belay_status set_cache(belay_executor *ex, const belay_attention *a,
                              belay_attention_operands *o, belay_cache_levels levels, int which) {
  if (levels.offset && !levels.scale)
    return belay_fail(BELAY_NULL_ARGUMENT, "%s is given, but its scale is null",
                      levels.offset->name);
  if (!levels.scale) return BELAY_OK;
  BELAY_TRY(
      belay_expect_range(which ? "the mode of the value's scale" : "the mode of the key's scale",
                         levels.mode, BELAY_SCALE_BY_CHANNEL, BELAY_SCALE_BY_GROUP));
  BELAY_TRY(belay_expect_shape(levels.offset, &levels.scale->shape));
  belay_shape shape = *BELAY_SHAPE(1, 1, 1, 1);
  if (belay_tensor_numel(levels.scale) != 1)
    BELAY_TRY(shape_of_scales(a, o, levels, which ? o->value_depth : o->depth, &shape));
  if (levels.mode >= BELAY_SCALE_BY_SLOT) o->params.paged_scales |= 1 << which;
  const belay_tensor *const given[] = {levels.scale, levels.offset};
  for (int i = 0; i < 2 && given[i]; ++i) {
    const belay_tensor *x = NULL;
    BELAY_TRY(spread(ex, given[i], &shape, "those that its mode says", &x));
    x = belay_cast(ex, x, ACL_FLOAT);
    BELAY_TRY(belay_executor_status(ex));
    // The kernels step through every dimension, whatever its size.
    const int64_t *cache = o->inputs[BELAY_ATTENTION_KEY]->shape.dims;
    belay_shape whole = *BELAY_SHAPE(belay_max(cache[AXIS_BATCH], o->sequences), o->key_heads,
                                     belay_max(cache[AXIS_TOKEN], o->keys), shape.dims[3]);
    for (int d = 0; d < AXIS_ELEMENT; ++d)
      if (shape.dims[d] != 1) whole.dims[d] = shape.dims[d];
    o->inputs[BELAY_ATTENTION_KEY_SCALE + 2 * which + i] = belay_broadcast(ex, x, &whole);
  }
  return belay_executor_status(ex);
}

static const belay_tensor *times(belay_executor *ex, const belay_tensor *x,
                                 const belay_tensor *factor) {
  return factor ? belay_f32(ex, mul, x, factor) : x;
}

// A scale for a whole tensor, which may be encoded.
static belay_status read_one(belay_executor *ex, const belay_tensor *scale,
                             const belay_tensor **out_scale) {
  if (!scale) return BELAY_OK;
  BELAY_TRY(belay_expect_numel(scale, 1));
  *out_scale = belay_reshape(ex, belay_decode_scales(ex, scale), BELAY_SHAPE(1));
  return belay_executor_status(ex);
}

static belay_status scale_query(belay_executor *ex, const belay_attention *a,
                                belay_attention_operands *o, const belay_tensor *key_scale) {
  const belay_tensor **query = &o->inputs[BELAY_ATTENTION_QUERY];
  const belay_tensor *by_row = NULL;
  if (a->query_scale) {
    belay_shape rows = a->query->shape;
    rows.dims[rows.rank - 1] = strchr(o->form.query.letters, 'H') ? o->heads : 1;
    BELAY_TRY(spread(ex, a->query_scale, &rows, "one for each token and head", &by_row));
    if (belay_tensor_numel(by_row) != 1)
      by_row = belay_attention_view(ex, by_row, o->form.query,
                                    BELAY_SHAPE(o->batch, o->heads, o->queries, 1));
  }
  const belay_tensor *of_scores = NULL;
  const belay_tensor *of_keys = NULL;
  BELAY_TRY(read_one(ex, a->score_scale, &of_scores));
  BELAY_TRY(read_one(ex, key_scale, &of_keys));
  *query = times(ex, times(ex, times(ex, *query, by_row), of_scores), of_keys);
  return belay_executor_status(ex);
}

static belay_status scale_output(belay_executor *ex, const belay_attention *a,
                                 belay_attention_operands *o) {
  const belay_tensor *of_weights = NULL;
  BELAY_TRY(read_one(ex, a->weight_scale, &of_weights));
  BELAY_TRY(read_one(ex, a->product_scale, &o->out_factor));
  if (o->out_factor) o->out_factor = times(ex, o->out_factor, of_weights);
  if (!a->out) return BELAY_OK;
  if (!is_float(a->out) && !a->out_scale) return fail_unscaled(a->out, "quantScale2");
  if (is_float(a->out) && (a->out_scale || a->out_offset))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s is given, but %s has type %s, which has no levels",
                      (a->out_scale ? a->out_scale : a->out_offset)->name, a->out->name,
                      belay_dtype_name(a->out->dtype));
  const belay_shape *channels = BELAY_SHAPE(1, o->heads, 1, o->value_depth);
  BELAY_TRY(spread(ex, a->out_scale, channels, "one for each channel", &o->out_scale));
  return spread(ex, a->out_offset, channels, "one for each channel", &o->out_offset);
}

belay_status belay_attention_set_levels(belay_executor *ex, const belay_attention *attention,
                                        belay_attention_operands *operands) {
  const belay_attention *a = attention;
  if (!is_float(a->query) && !a->query_scale && !a->score_scale)
    return fail_unscaled(a->query, "dequantScaleQuery or deqScale1");
  if (!is_float(a->key) && !a->key_levels.scale && !a->score_scale)
    return fail_unscaled(a->key, "an antiquant scale or deqScale1");
  if (!is_float(a->value) && !a->value_levels.scale && !a->product_scale)
    return fail_unscaled(a->value, "an antiquant scale or deqScale2");
  // The rope of a quantized query comes divided by both scales, so they apply to the whole score.
  belay_cache_levels key = a->key_levels;
  const belay_tensor *whole_scale = a->query_rope && a->query_scale ? key.scale : NULL;
  if (whole_scale) key.scale = NULL;
  BELAY_TRY(set_cache(ex, a, operands, key, 0));
  BELAY_TRY(set_cache(ex, a, operands, a->value_levels, 1));
  BELAY_TRY(scale_query(ex, a, operands, whole_scale));
  return scale_output(ex, a, operands);
}

belay_status belay_attention_split_levels(belay_executor *ex, belay_cache_levels both,
                                          belay_attention *attention) {
  if (attention->key_levels.scale || attention->value_levels.scale) return BELAY_OK;
  if (!both.scale && !both.offset) return BELAY_OK;
  BELAY_TRY(belay_expect_range("antiquantMode", both.mode, 0, BELAY_SCALE_BY_TOKEN));
  const belay_tensor *halves[2][2] = {0};
  const belay_tensor *const given[] = {both.scale, both.offset};
  for (int i = 0; i < 2; ++i) {
    if (!given[i]) continue;
    if (given[i]->shape.rank == 0 || given[i]->shape.dims[0] != 2)
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "%s has shape %s, but its first dimension must be 2: the key and the value",
                        given[i]->name, belay_shape_text(&given[i]->shape).text);
    for (int half = 0; half < 2; ++half) halves[half][i] = belay_select(ex, given[i], 0, half);
  }
  attention->key_levels = (belay_cache_levels){halves[0][0], halves[0][1], both.mode};
  attention->value_levels = (belay_cache_levels){halves[1][0], halves[1][1], both.mode};
  return belay_executor_status(ex);
}

const belay_tensor *belay_attention_from_blocks(belay_executor *ex, const belay_tensor *x,
                                                const belay_tensor *scales, const char *layout) {
  enum { LEAST_BLOCK = 128, MOST_BLOCK = 512 };
  const bool by_token = strcmp(layout, "BSND") == 0;
  belay_status status = belay_expect_rank(x, 4, 4);
  if (!by_token && strcmp(layout, "BNSD") != 0)
    status = belay_fail(BELAY_INVALID_ARGUMENT,
                        "inputLayout is \"%.32s\", but must be BNSD or BSND", layout);
  if (status == BELAY_OK) status = belay_expect_rank(scales, 4, 4);
  if (status != BELAY_OK) return belay_executor_fail(ex, status);
  const int64_t tokens = x->shape.dims[by_token ? 1 : 2];
  int64_t block = LEAST_BLOCK;
  while (block < MOST_BLOCK && belay_ceil_div(tokens, block) > scales->shape.dims[2]) block *= 2;
  status = belay_expect_shape(scales, BELAY_SHAPE(x->shape.dims[0], x->shape.dims[by_token ? 2 : 1],
                                                  belay_ceil_div(tokens, block), 1));
  if (status != BELAY_OK) return belay_executor_fail(ex, status);
  scales = belay_spread_blocks(ex, scales, 2, block, tokens);
  belay_tensor *values = belay_temporary(ex, ACL_FLOAT, &x->shape);
  if (by_token) scales = belay_transpose(ex, scales, 1, 2);
  if (belay_copy(ex, values, belay_dequantize(ex, x, (belay_dequantization){.scale = scales})))
    return NULL;
  values->name = belay_tensor_name(x);
  return values;
}
