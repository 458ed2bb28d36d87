#include "ops/attention/operands.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "ops/attention/chip_rules.h"
#include "ops/matmul/factors.h"
#include "ops/shape/plans.h"

// With lengths of their own, each of which a launch has to hold.
#define MAX_SEQUENCES (1 << 20)

#define MAX_HOLLOW_KEYS (1 << 16)

// Views `x` as [batch, head, token, element], which must have `heads` heads unless that is 0.
static belay_status view(belay_executor *ex, const belay_tensor *x, belay_attention_layout layout,
                         int64_t heads, const belay_tensor **out_view) {
  const int64_t rank = (int64_t)strlen(layout.letters);
  belay_shape shape = {belay_max(4, rank), {1, 1, 1, 1}};
  int64_t strides[5] = {0};
  bool fits = x->shape.rank == rank;
  for (int64_t d = 0; fits && d < rank; ++d) {
    const char letter = layout.letters[d];
    const int to = letter == 'B'                    ? AXIS_BATCH
                   : letter == 'R'                  ? 4
                   : letter == 'N'                  ? AXIS_HEAD
                   : letter == 'S' || letter == 'T' ? AXIS_TOKEN
                                                    : AXIS_ELEMENT;
    shape.dims[to] = x->shape.dims[d];
    strides[to] = x->strides[d];
    if (letter != 'H') continue;
    fits = heads > 0 && shape.dims[AXIS_ELEMENT] % heads == 0;
    if (!fits) break;
    shape.dims[AXIS_HEAD] = heads;
    shape.dims[AXIS_ELEMENT] /= heads;
    if (heads > 1 && belay_tensor_numel(x) > 0)
      strides[AXIS_HEAD] = strides[AXIS_ELEMENT] * shape.dims[AXIS_ELEMENT];
  }
  if (!fits || (heads != 0 && shape.dims[AXIS_HEAD] != heads))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has shape %s, but must have the layout %s with %" PRId64 " heads",
                      belay_tensor_name(x), belay_shape_text(&x->shape).text, layout.letters,
                      heads);
  *out_view = belay_as_strided(ex, x, &shape, strides, 0);
  return belay_executor_status(ex);
}

static belay_status fail_shape(const belay_tensor *x, belay_attention_layout layout,
                               const belay_shape *shape) {
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s has shape %s in the layout %s, but its batch, heads, tokens and head size "
                    "must be %s",
                    belay_tensor_name(x), belay_shape_text(&x->shape).text, layout.letters,
                    belay_shape_text(shape).text);
}

// Also gives the shape that the view has once its runs are joined and its words unpacked.
static belay_status view_cache(belay_executor *ex, const belay_tensor *x,
                               belay_attention_layout layout, int64_t heads,
                               const belay_tensor **out_view, belay_shape *out_shape) {
  BELAY_TRY(view(ex, x, layout, heads, out_view));
  const belay_tensor *cache = *out_view;
  *out_shape = cache->shape;
  out_shape->rank = 4;
  if (cache->shape.rank == 4 && belay_dtype_in(cache->dtype, BELAY_FLOATS)) return BELAY_OK;
  const bool is_split = belay_dtype_bits(cache->dtype) < 8 && belay_tensor_numel(cache) > 0;
  for (int64_t d = 0; d < cache->shape.rank; ++d) {
    const int64_t size = cache->shape.dims[d];
    if (d >= AXIS_ELEMENT && size > BELAY_ATTENTION_MAX_HEAD_SIZE)
      return belay_fail(
          BELAY_INVALID_ARGUMENT, "%s has shape %s, but its head size must be at most %d",
          belay_tensor_name(x), belay_shape_text(&x->shape).text, BELAY_ATTENTION_MAX_HEAD_SIZE);
    if (is_split && (d == AXIS_ELEMENT ? size % 2 != 0 || cache->strides[d] != 1
                                       : size > 1 && cache->strides[d] % 2 != 0))
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "%s has type %s and strides %s, but its rows must be dense, whole bytes",
                        belay_tensor_name(x), belay_dtype_name(x->dtype),
                        belay_dims_text(x->strides, x->shape.rank).text);
  }
  out_shape->dims[AXIS_ELEMENT] =
      belay_attention_depth(cache->dtype, cache->shape.dims, cache->shape.rank);
  return BELAY_OK;
}

static belay_status view_as(belay_executor *ex, const belay_tensor *x,
                            belay_attention_layout layout, const belay_shape *shape,
                            const belay_tensor **out_view) {
  belay_shape found;
  BELAY_TRY(view_cache(ex, x, layout, shape->dims[AXIS_HEAD], out_view, &found));
  return belay_shape_equal(&found, shape) ? BELAY_OK : fail_shape(x, layout, shape);
}

const belay_tensor *belay_attention_view(belay_executor *ex, const belay_tensor *x,
                                         belay_attention_layout layout, const belay_shape *shape) {
  if (belay_executor_status(ex) != BELAY_OK) return NULL;
  const belay_tensor *result = NULL;
  belay_status status = view(ex, x, layout, shape->dims[AXIS_HEAD], &result);
  if (status == BELAY_OK && !belay_shape_equal(&result->shape, shape))
    status = fail_shape(x, layout, shape);
  return status == BELAY_OK ? result : belay_executor_fail(ex, status);
}

const belay_tensor *belay_attention_view_like(belay_executor *ex, const belay_tensor *x,
                                              belay_attention_layout layout,
                                              const belay_tensor *model) {
  return model ? belay_attention_view(ex, x, layout, &model->shape) : NULL;
}

// The kernels take the rope of the keys apart, since a cache must not be copied.
static belay_status view_ropes(belay_executor *ex, const belay_attention *a,
                               belay_attention_operands *o) {
  if (!a->query_rope && !a->key_rope) return BELAY_OK;
  if (!a->query_rope || !a->key_rope)
    return belay_fail(BELAY_NULL_ARGUMENT, "%s is null, but queryRope and keyRope come together",
                      a->key_rope ? "queryRope" : "keyRope");
  const belay_tensor **in = o->inputs;
  const belay_tensor *rope = NULL;
  BELAY_TRY(view(ex, a->query_rope, o->form.query, o->heads, &rope));
  const int64_t depth = rope->shape.dims[AXIS_ELEMENT];
  BELAY_TRY(belay_expect_range("the head size of queryRope", depth, 0,
                               BELAY_ATTENTION_MAX_HEAD_SIZE - o->depth));
  BELAY_TRY(view_as(ex, a->query_rope, o->form.query,
                    BELAY_SHAPE(o->batch, o->heads, o->queries, depth), &rope));
  const int64_t *key = in[BELAY_ATTENTION_KEY]->shape.dims;
  BELAY_TRY(view_as(ex, a->key_rope, belay_attention_cache_layout(a, &o->form, a->key_rope),
                    BELAY_SHAPE(key[AXIS_BATCH], key[AXIS_HEAD], key[AXIS_TOKEN], depth),
                    &in[BELAY_ATTENTION_KEY_TAIL]));
  const belay_tensor *query = in[BELAY_ATTENTION_QUERY];
  in[BELAY_ATTENTION_QUERY] =
      belay_temporary(ex, query->dtype == rope->dtype ? query->dtype : ACL_FLOAT,
                      BELAY_SHAPE(o->batch, o->heads, o->queries, o->depth + depth));
  BELAY_TRY(belay_executor_status(ex));
  return belay_plan_cat(ex, BELAY_TENSORS(query, rope), AXIS_ELEMENT, in[BELAY_ATTENTION_QUERY]);
}

static belay_status view_main_operands(belay_executor *ex, const belay_attention *a,
                                       belay_attention_operands *o) {
  const belay_tensor **in = o->inputs;
  BELAY_TRY(belay_expect_range("the number of heads", a->heads, 1, INT32_MAX));
  BELAY_TRY(belay_expect_range("numKeyValueHeads", a->key_heads, 0, a->heads));
  BELAY_TRY(view(ex, a->query, o->form.query, a->heads, &in[BELAY_ATTENTION_QUERY]));
  if (!belay_dtype_in(a->query->dtype, BELAY_FLOATS))
    in[BELAY_ATTENTION_QUERY] = belay_cast(ex, in[BELAY_ATTENTION_QUERY], ACL_FLOAT);
  BELAY_TRY(belay_executor_status(ex));
  const int64_t *query = in[BELAY_ATTENTION_QUERY]->shape.dims;
  o->sequences = o->batch = query[AXIS_BATCH];
  o->heads = query[AXIS_HEAD];
  o->queries = query[AXIS_TOKEN];
  o->depth = query[AXIS_ELEMENT];
  int64_t key_heads = a->key_heads;
  const int64_t in_word = a->key->dtype == ACL_INT32 ? 8 : 1;
  if (key_heads == 0 && strchr(o->form.key.letters, 'H'))
    key_heads = o->depth > 0 && a->key->shape.rank == 3
                    ? belay_max(1, a->key->shape.dims[2] / belay_ceil_div(o->depth, in_word))
                    : a->heads;
  const belay_attention_layout value_layout = belay_attention_cache_layout(a, &o->form, a->value);
  belay_shape shape;
  BELAY_TRY(view_cache(ex, a->value, value_layout, key_heads, &in[BELAY_ATTENTION_VALUE], &shape));
  o->key_heads = shape.dims[AXIS_HEAD];
  o->keys = shape.dims[AXIS_TOKEN];
  o->value_depth = shape.dims[AXIS_ELEMENT];
  if (o->key_heads == 0 || o->heads % o->key_heads != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "value has %" PRId64 " heads, but that must divide the %" PRId64 " of query",
                      o->key_heads, o->heads);
  if (!a->pages) shape.dims[AXIS_BATCH] = o->batch;
  BELAY_TRY(view_as(ex, a->value, value_layout, &shape, &in[BELAY_ATTENTION_VALUE]));
  shape.dims[AXIS_ELEMENT] = o->depth;
  BELAY_TRY(view_as(ex, a->key, o->form.key, &shape, &in[BELAY_ATTENTION_KEY]));
  BELAY_TRY(
      belay_expect_range("the head size of query", o->depth, 0, BELAY_ATTENTION_MAX_HEAD_SIZE));
  BELAY_TRY(belay_expect_range("the head size of value", o->value_depth, 0,
                               BELAY_ATTENTION_MAX_HEAD_SIZE));
  BELAY_TRY(belay_expect_range("the number of queries", o->queries, 0, INT32_MAX));
  // Keys without elements take no memory, but each still has a score.
  const bool is_hollow = o->depth == 0 && o->value_depth == 0 && !a->key_rope;
  BELAY_TRY(belay_expect_range("the number of keys", o->keys, 0,
                               is_hollow ? MAX_HOLLOW_KEYS : INT32_MAX));
  BELAY_TRY(view_ropes(ex, a, o));
  BELAY_TRY(belay_expect_shape(a->sink, BELAY_SHAPE(o->heads)));
  if (a->sink) o->sink = belay_reshape(ex, a->sink, BELAY_SHAPE(1, o->heads, 1, 1));
  if (a->out)
    o->out = belay_attention_view(ex, a->out, o->form.out,
                                  BELAY_SHAPE(o->batch, o->heads, o->queries, o->value_depth));
  return belay_executor_status(ex);
}

// Totals come one for each sequence. Of plain lengths there is one for all, or enough.
static belay_status check_count(const belay_attention *a, const belay_tensor *lengths,
                                int64_t sequences, bool are_totals) {
  const int64_t count = lengths ? belay_tensor_numel(lengths) : sequences;
  if (count == sequences || (!are_totals && (count == 1 || count > sequences))) return BELAY_OK;
  belay_text clause;
  (void)snprintf(clause.text, sizeof clause.text,
                 "%s has %" PRId64 " entries, but must have %sone for each of the %" PRId64
                 " sequences",
                 lengths->name, count, are_totals ? "" : "1, or ", sequences);
  BELAY_TRY(belay_attention_judge_count(a, clause.text));
  return belay_fail(BELAY_INVALID_ARGUMENT, "%s", clause.text);
}

static belay_status set_lengths(const belay_attention *a, belay_attention_operands *o) {
  const bool packed = o->form.packed;
  const belay_tensor *queries = o->form.one_query ? NULL : a->query_lengths;
  if (!queries && !a->key_lengths && !packed && !a->pages) return BELAY_OK;
  if (packed && (!queries || !a->key_lengths))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "inputLayout is \"%s\", which needs the lengths of the queries and the keys",
                      a->layout);
  if (!packed && a->kind == BELAY_TRAINING_ATTENTION)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "inputLayout is \"%s\", but must be TND since lengths are given", a->layout);
  if (a->pages && !a->key_lengths)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "blockTable is given, which needs the lengths of the keys");
  if (packed) o->sequences = belay_tensor_numel(queries);
  BELAY_TRY(belay_expect_range("the number of sequences", o->sequences, 0, MAX_SEQUENCES));
  o->inputs[BELAY_ATTENTION_QUERY_LENGTHS] = queries;
  o->inputs[BELAY_ATTENTION_KEY_LENGTHS] = a->key_lengths;
  BELAY_TRY(check_count(a, queries, o->sequences, packed));
  return check_count(a, a->key_lengths, o->sequences, packed && !a->pages);
}

static belay_status set_pages(const belay_attention *a, belay_attention_operands *o) {
  if (!a->pages) return BELAY_OK;
  if (a->page_keys < 1 || a->page_keys != o->keys)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "blockSize is %" PRId64
                      ", but must be positive, and key has shape %s, with "
                      "%" PRId64 " tokens in a block",
                      a->page_keys, belay_shape_text(&a->key->shape).text, o->keys);
  const belay_shape *table = &a->pages->shape;
  if (table->rank != 2 || table->dims[0] < o->sequences || table->dims[1] > INT32_MAX / o->keys)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "blockTable has shape %s, but must have a row for each of the %" PRId64
                      " sequences, with blocks for fewer than 2^31 keys",
                      belay_shape_text(table).text, o->sequences);
  o->keys *= table->dims[1];
  o->inputs[BELAY_ATTENTION_PAGES] = a->pages;
  return BELAY_OK;
}

static belay_status set_padding(const belay_attention *a, belay_attention_operands *o) {
  const belay_tensor *const paddings[] = {a->query_padding, a->key_padding};
  for (int i = 0; i < 2; ++i) {
    // It has no effect without lengths.
    if (!paddings[i] || !o->inputs[BELAY_ATTENTION_QUERY_LENGTHS + i]) continue;
    if (o->form.packed || a->pages || a->shared_key || o->form.tree)
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "%s is given, but must be null with packed sequences, blockTable, a shared "
                        "prefix or sparseMode 9",
                        paddings[i]->name);
    BELAY_TRY(belay_expect_numel(paddings[i], 1));
    o->inputs[BELAY_ATTENTION_QUERY_PADDING + i] = paddings[i];
  }
  return BELAY_OK;
}

static belay_status set_shared(belay_executor *ex, const belay_attention *a,
                               belay_attention_operands *o) {
  if (!a->shared_key && !a->shared_value) return BELAY_OK;
  if (!a->shared_key || !a->shared_value)
    return belay_fail(BELAY_NULL_ARGUMENT,
                      "%s is null, but keySharedPrefix and valueSharedPrefix come together",
                      a->shared_key ? "valueSharedPrefix" : "keySharedPrefix");
  if (o->form.packed || a->pages || a->key_rope)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "keySharedPrefix is given, but must be null with packed sequences, "
                      "blockTable or keyRope");
  BELAY_TRY(belay_expect_same_dtype(a->shared_key, a->key));
  BELAY_TRY(belay_expect_same_dtype(a->shared_value, a->value));
  const int64_t room = belay_attention_extent(a->shared_key, o->form.key, "S");
  BELAY_TRY(belay_expect_range("the number of shared keys", room, 0, INT32_MAX - o->keys));
  BELAY_TRY(belay_expect_count(a->shared_length, 0, 1));
  BELAY_TRY(belay_expect_each(a->shared_length, 0, room));
  const int64_t used = a->shared_length.count > 0 ? a->shared_length.values[0] : room;
  for (int i = 0; i < 2; ++i) {
    const belay_tensor **shared = &o->inputs[BELAY_ATTENTION_SHARED_KEY + i];
    BELAY_TRY(view_as(ex, i ? a->shared_value : a->shared_key, o->form.key,
                      BELAY_SHAPE(1, o->key_heads, room, i ? o->value_depth : o->depth), shared));
    *shared = belay_slice(ex, *shared, AXIS_TOKEN, 0, used, 1);
  }
  o->keys += used;
  return belay_executor_status(ex);
}

static bool needs_extension(const belay_attention_operands *o) {
  for (int i = BELAY_ATTENTION_GRADIENT + 1; i < BELAY_ATTENTION_INPUTS; ++i)
    if (o->inputs[i]) return true;
  for (int i = BELAY_ATTENTION_KEY; i <= BELAY_ATTENTION_KEY_TAIL; ++i) {
    const belay_tensor *cache = o->inputs[i];
    if (cache && (cache->shape.rank > 4 || !belay_dtype_in(cache->dtype, BELAY_FLOATS)))
      return true;
  }
  return o->form.packed && o->inputs[BELAY_ATTENTION_BIAS];
}

belay_status belay_attention_prepare(belay_executor *ex, const belay_attention *attention,
                                     belay_attention_operands *out_operands) {
  belay_attention a = *attention;
  a.query_lengths = belay_unless_empty(a.query_lengths);
  a.key_lengths = belay_unless_empty(a.key_lengths);
  const bool training = a.kind == BELAY_TRAINING_ATTENTION;
  const float scale = (float)a.scale;
  belay_attention_operands *o = out_operands;
  *o = (belay_attention_operands){.params = {.scale = scale, .bias_scale = training ? scale : 1}};
  BELAY_TRY(belay_attention_form_of(&a, &o->form));
  o->params.packed = o->form.packed;
  BELAY_TRY(view_main_operands(ex, &a, o));
  BELAY_TRY(set_lengths(&a, o));
  BELAY_TRY(set_pages(&a, o));
  BELAY_TRY(set_padding(&a, o));
  BELAY_TRY(set_shared(ex, &a, o));
  BELAY_TRY(belay_attention_judge(&a, o));
  BELAY_TRY(belay_attention_set_levels(ex, &a, o));
  BELAY_TRY(belay_attention_set_scores(ex, &a, o));
  o->params.in_pairs = o->inputs[BELAY_ATTENTION_QUERY]->dtype == ACL_BF16;
  o->is_extended = needs_extension(o);
  return belay_executor_status(ex);
}
