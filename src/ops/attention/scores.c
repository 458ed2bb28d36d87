// The arguments of attention that hide scores, add to them or drop their weights.
#include <inttypes.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/attention/sparse.h"
#include "ops/attention/operands.h"
#include "ops/shape/shape.h"

// Broadcasts a bias or a mask over the scores. For inference it may have spare rows and columns.
// Where lengths decide how many it needs, belay_check_attention counts them.
static belay_status view_scores(belay_executor *ex, const belay_tensor *x, const belay_attention *a,
                                const belay_attention_operands *o, const belay_tensor **out_view) {
  if (!x) return BELAY_OK;
  BELAY_TRY(belay_expect_rank(x, 2, 4));
  if (o->form.packed && x == a->bias)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "pseShift has shape %s, but packed sequences take one only in training, as "
                      "[B or 1, N, 1024, Skv]",
                      belay_shape_text(&x->shape).text);
  const belay_shape *scores = BELAY_SHAPE(o->batch, o->heads, o->queries, o->keys);
  // The dimensions are [query, key], or [batch, key] for one query; [batch, query, key]; or all.
  const int64_t rank = x->shape.rank;
  int64_t places[] = {rank == 2 && !o->form.one_query ? AXIS_TOKEN : AXIS_BATCH, AXIS_HEAD,
                      AXIS_TOKEN, AXIS_ELEMENT};
  if (rank == 3) places[1] = AXIS_TOKEN;
  places[rank - 1] = AXIS_ELEMENT;
  belay_shape shape = *scores;
  int64_t strides[4] = {0};
  for (int64_t d = 0; d < rank; ++d) {
    const int64_t size = x->shape.dims[d];
    const int64_t place = places[d];
    const int64_t wanted = scores->dims[place];
    if (size == 1) continue;
    const bool may_be_short =
        o->form.packed ? place >= AXIS_TOKEN : a->pages && place == AXIS_ELEMENT;
    const bool may_be_long =
        may_be_short || (a->kind != BELAY_TRAINING_ATTENTION && place >= AXIS_TOKEN);
    if ((size < wanted && !may_be_short) || (size > wanted && !may_be_long))
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "%s has shape %s, but must broadcast to the scores, whose shape is %s",
                        x->name, belay_shape_text(&x->shape).text, belay_shape_text(scores).text);
    shape.dims[place] = belay_min(size, wanted);
    strides[place] = x->strides[d];
  }
  *out_view = belay_as_strided(ex, x, &shape, strides, 0);
  return belay_executor_status(ex);
}

static int64_t bounded(int64_t reach) {
  return belay_max(-BELAY_ATTENTION_UNBOUNDED, belay_min(reach, BELAY_ATTENTION_UNBOUNDED));
}

// A triangle stands at the end of the window. A whole mask in its place decides that end itself.
static void set_window(const belay_attention *a, belay_attention_operands *o) {
  const belay_sparse_mode mode = o->form.mode;
  const bool is_band = mode == BELAY_SPARSE_BAND || mode >= BELAY_SPARSE_LAST_BAND;
  belay_attention_params *params = &o->params;
  params->ends_align = mode >= BELAY_SPARSE_END_CAUSAL;
  params->before =
      is_band || mode == BELAY_SPARSE_DEFAULT ? bounded(a->before) : BELAY_ATTENTION_UNBOUNDED;
  params->after = mode == BELAY_SPARSE_DEFAULT ? bounded(a->after)
                  : !o->form.triangle          ? BELAY_ATTENTION_UNBOUNDED
                  : is_band                    ? bounded(a->after)
                                               : 0;
  if (a->kind == BELAY_SPARSE_ATTENTION && a->sparse_mode == BELAY_SPARSE_END_CAUSAL) {
    params->ends_align = true;
    params->after = 0;
  }
  params->window_of = mode == BELAY_SPARSE_LAST_BAND    ? BELAY_WINDOW_OF_LAST
                      : mode == BELAY_SPARSE_FIRST_BAND ? BELAY_WINDOW_OF_FIRST
                                                        : BELAY_WINDOW_OF_ALL;
}

// Such a bias depends only on how far a key is behind the query, so its last row has all of it.
static belay_status view_short_bias(belay_executor *ex, const belay_attention *a,
                                    belay_attention_operands *o) {
  const int64_t *dims = a->bias->shape.dims;
  const int64_t keys = dims[AXIS_ELEMENT];
  const bool is_causal = a->sparse_mode == BELAY_SPARSE_DEFAULT ||
                         a->sparse_mode == BELAY_SPARSE_CAUSAL ||
                         a->sparse_mode == BELAY_SPARSE_END_CAUSAL;
  if (!a->mask || !is_causal || (dims[AXIS_BATCH] != 1 && dims[AXIS_BATCH] != o->sequences) ||
      dims[AXIS_HEAD] != o->heads || keys < 1 || keys > INT32_MAX ||
      (!o->form.packed && (keys != o->keys || keys != o->queries)))
    return belay_fail(
        BELAY_INVALID_ARGUMENT,
        "pseShift has shape %s, but its last 1024 rows must be [B or 1, N, 1024, Skv], "
        "and need as many queries as keys, and a mask with sparseMode 0, 2 or 3",
        belay_shape_text(&a->bias->shape).text);
  const belay_tensor *row =
      belay_constant_pad(ex, belay_select(ex, a->bias, AXIS_TOKEN, dims[AXIS_TOKEN] - 1),
                         (belay_ints){(int64_t[]){0, keys}, 2, NULL}, belay_real(ex, 0));
  BELAY_TRY(belay_executor_status(ex));
  o->inputs[BELAY_ATTENTION_BIAS] = belay_as_strided(
      ex, row, BELAY_SHAPE(o->sequences, o->heads, keys, keys),
      (int64_t[]){dims[AXIS_BATCH] == 1 ? 0 : row->strides[0], row->strides[1], -1, 1}, keys - 1);
  return belay_executor_status(ex);
}

static belay_status set_masking(belay_executor *ex, const belay_attention *a,
                                belay_attention_operands *o) {
  const belay_tensor *triangle = o->form.triangle;
  if (o->form.mode >= BELAY_SPARSE_LAST_BAND)
    BELAY_TRY(belay_expect_shape(o->form.mask, BELAY_SHAPE(2048, 2048)));
  set_window(a, o);
  if (triangle)
    o->inputs[BELAY_ATTENTION_TRIANGLE] = belay_reshape(
        ex, triangle, BELAY_SHAPE(belay_tensor_dim(triangle, -2), belay_tensor_dim(triangle, -1)));
  if (triangle && o->form.mode == BELAY_SPARSE_PREFIX) {
    if (!a->prefix) return belay_fail(BELAY_NULL_ARGUMENT, "prefix is null, but sparseMode is 6");
    BELAY_TRY(belay_expect_numel(a->prefix, o->sequences));
    o->inputs[BELAY_ATTENTION_PREFIX] = a->prefix;
  }
  BELAY_TRY(o->form.has_short_bias
                ? view_short_bias(ex, a, o)
                : view_scores(ex, a->bias, a, o, &o->inputs[BELAY_ATTENTION_BIAS]));
  return view_scores(ex, o->form.mask, a, o, &o->inputs[BELAY_ATTENTION_MASK]);
}

static belay_status set_tree(const belay_attention *a, belay_attention_operands *o) {
  o->params.pattern = BELAY_PATTERN_TREE;
  o->inputs[BELAY_ATTENTION_PATTERN] = a->mask;
  return o->form.packed
             ? belay_expect_rank(a->mask, 1, 1)
             : belay_expect_shape(a->mask, BELAY_SHAPE(o->batch, o->queries, o->queries));
}

static belay_status set_blocks(const belay_attention *a, belay_attention_operands *o) {
  o->params.pattern = BELAY_PATTERN_BLOCKS;
  o->params.block_queries = (int32_t)a->block_queries;
  o->params.block_keys = (int32_t)a->block_keys;
  o->inputs[BELAY_ATTENTION_PATTERN] = a->blocks;
  BELAY_TRY(belay_expect_rank(a->blocks, 4, 4));
  return belay_expect_shape(a->blocks, BELAY_SHAPE(o->sequences, o->heads, a->blocks->shape.dims[2],
                                                   a->blocks->shape.dims[3]));
}

belay_status belay_attention_check_group(const belay_attention_operands *operands) {
  return belay_expect_range("the number of query heads for each key head",
                            operands->heads / operands->key_heads, 1, BELAY_SPARSE_MAX_GROUP);
}

static belay_status set_selection(belay_executor *ex, const belay_attention *a,
                                  belay_attention_operands *o) {
  BELAY_TRY(belay_expect_range("the size of a selected block", a->block_keys, 1, INT32_MAX));
  BELAY_TRY(belay_attention_check_group(o));
  BELAY_TRY(belay_expect_rank(a->selection, 3, 4));
  const int64_t entries = belay_tensor_dim(a->selection, -1);
  BELAY_TRY(
      belay_expect_range("the number of selected blocks", entries, 0, BELAY_SPARSE_MAX_ENTRIES));
  o->params.block_keys = (int32_t)a->block_keys;
  o->params.rounds_weights = a->rounds_weights && belay_dtype_in(a->query->dtype, BELAY_HALVES);
  o->inputs[BELAY_ATTENTION_SELECTION] =
      belay_attention_view(ex, a->selection, belay_attention_by_token(&o->form),
                           BELAY_SHAPE(o->batch, o->key_heads, o->queries, entries));
  return belay_executor_status(ex);
}

static belay_status set_dropout(belay_executor *ex, const belay_attention *a,
                                belay_attention_operands *o) {
  if (!(a->keep_probability > 0 && a->keep_probability <= 1))
    return belay_fail(BELAY_INVALID_ARGUMENT, "keepProb is %g, but must be above 0 and at most 1",
                      a->keep_probability);
  if (!belay_attention_drops(a)) return BELAY_OK;
  if (!a->keep_bits && !a->generator.seed)
    return belay_fail(BELAY_NULL_ARGUMENT, "dropMask is null, but is needed since keepProb is %g",
                      a->keep_probability);
  o->params.keep_scale = (float)(1 / a->keep_probability);
  o->inputs[BELAY_ATTENTION_KEEP] = a->keep_bits;
  // The lengths say how many bits packed sequences need. belay draws as many as they could.
  if (o->form.packed && a->keep_bits) return BELAY_OK;

  const belay_shape *scores = BELAY_SHAPE(o->batch, o->heads, o->queries, o->keys);
  const int64_t bits = belay_shape_numel(scores);
  BELAY_TRY(belay_expect_range("the number of scores", bits, 0, INT64_MAX));
  const int64_t bytes = belay_ceil_div(bits, 8);
  if (!a->keep_bits) {
    const belay_tensor *drawn = belay_temporary(ex, ACL_UINT8, BELAY_SHAPE(bytes));
    BELAY_TRY(belay_executor_status(ex));
    o->inputs[BELAY_ATTENTION_KEEP] = drawn;
    return belay_draw_dropout_mask(ex, a->generator, bits, 1 - a->keep_probability, drawn);
  }
  if (belay_tensor_numel(a->keep_bits) >= bytes) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "dropMask has %" PRId64 " bytes, but needs a bit for each of %s scores",
                    belay_tensor_numel(a->keep_bits), belay_shape_text(scores).text);
}

belay_status belay_attention_set_scores(belay_executor *ex, const belay_attention *attention,
                                        belay_attention_operands *operands) {
  BELAY_TRY(set_masking(ex, attention, operands));
  if (operands->form.tree) BELAY_TRY(set_tree(attention, operands));
  if (attention->blocks) BELAY_TRY(set_blocks(attention, operands));
  if (attention->selection) BELAY_TRY(set_selection(ex, attention, operands));
  return attention->kind == BELAY_TRAINING_ATTENTION ? set_dropout(ex, attention, operands)
                                                     : BELAY_OK;
}
