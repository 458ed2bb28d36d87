#include "ops/attention/operands.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "ops/attention/chip_rules.h"
#include "ops/shape/plans.h"

// With lengths of their own, each of which a launch has to hold.
#define MAX_SEQUENCES (1 << 20)

// Views `x` as [batch, head, token, element], which must have `heads` heads unless that is 0.
static belay_status view(belay_executor *ex, const belay_tensor *x, belay_attention_layout layout,
                         int64_t heads, const belay_tensor **out_view) {
  const int64_t rank = (int64_t)strlen(layout.letters);
  belay_shape shape = {4, {1, 1, 1, 1}};
  int64_t strides[4] = {0};
  bool fits = x->shape.rank == rank;
  for (int64_t d = 0; fits && d < rank; ++d) {
    const char letter = layout.letters[d];
    const int to = letter == 'B'                    ? AXIS_BATCH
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
                      x->name, belay_shape_text(&x->shape).text, layout.letters, heads);
  *out_view = belay_as_strided(ex, x, &shape, strides, 0);
  return belay_executor_status(ex);
}

static belay_status view_as(belay_executor *ex, const belay_tensor *x,
                            belay_attention_layout layout, const belay_shape *shape,
                            const belay_tensor **out_view) {
  BELAY_TRY(view(ex, x, layout, shape->dims[AXIS_HEAD], out_view));
  if (belay_shape_equal(&(*out_view)->shape, shape)) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s has shape %s in the layout %s, but its batch, heads, tokens and head size "
                    "must be %s",
                    x->name, belay_shape_text(&x->shape).text, layout.letters,
                    belay_shape_text(shape).text);
}

const belay_tensor *belay_attention_view_like(belay_executor *ex, const belay_tensor *x,
                                              belay_attention_layout layout,
                                              const belay_tensor *model) {
  const belay_tensor *result = NULL;
  const belay_status status = view_as(ex, x, layout, &model->shape, &result);
  return status == BELAY_OK ? result : belay_executor_fail(ex, status);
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
  belay_shape shape = in[BELAY_ATTENTION_KEY]->shape;
  shape.dims[AXIS_ELEMENT] = depth;
  BELAY_TRY(view_as(ex, a->key_rope, o->form.key, &shape, &in[BELAY_ATTENTION_KEY_TAIL]));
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
  const int64_t *query = in[BELAY_ATTENTION_QUERY]->shape.dims;
  o->sequences = o->batch = query[AXIS_BATCH];
  o->heads = query[AXIS_HEAD];
  o->queries = query[AXIS_TOKEN];
  o->depth = query[AXIS_ELEMENT];
  int64_t key_heads = a->key_heads;
  if (key_heads == 0 && strchr(o->form.key.letters, 'H'))
    key_heads = o->depth > 0 && a->key->shape.rank == 3
                    ? belay_max(1, a->key->shape.dims[2] / o->depth)
                    : a->heads;
  BELAY_TRY(view(ex, a->value, o->form.key, key_heads, &in[BELAY_ATTENTION_VALUE]));
  belay_shape shape = in[BELAY_ATTENTION_VALUE]->shape;
  o->key_heads = shape.dims[AXIS_HEAD];
  o->keys = shape.dims[AXIS_TOKEN];
  o->value_depth = shape.dims[AXIS_ELEMENT];
  if (o->key_heads == 0 || o->heads % o->key_heads != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "value has %" PRId64 " heads, but that must divide the %" PRId64 " of query",
                      o->key_heads, o->heads);
  if (!a->pages) shape.dims[AXIS_BATCH] = o->batch;
  BELAY_TRY(view_as(ex, a->value, o->form.key, &shape, &in[BELAY_ATTENTION_VALUE]));
  shape.dims[AXIS_ELEMENT] = o->depth;
  BELAY_TRY(view_as(ex, a->key, o->form.key, &shape, &in[BELAY_ATTENTION_KEY]));
  BELAY_TRY(
      belay_expect_range("the head size of query", o->depth, 0, BELAY_ATTENTION_MAX_HEAD_SIZE));
  BELAY_TRY(belay_expect_range("the head size of value", o->value_depth, 0,
                               BELAY_ATTENTION_MAX_HEAD_SIZE));
  BELAY_TRY(belay_expect_range("the number of queries", o->queries, 0, INT32_MAX));
  BELAY_TRY(belay_expect_range("the number of keys", o->keys, 0, INT32_MAX));
  BELAY_TRY(view_ropes(ex, a, o));
  BELAY_TRY(belay_expect_shape(a->sink, BELAY_SHAPE(o->heads)));
  if (a->sink) o->sink = belay_reshape(ex, a->sink, BELAY_SHAPE(1, o->heads, 1, 1));
  return view_as(ex, a->out, o->form.out,
                 BELAY_SHAPE(o->batch, o->heads, o->queries, o->value_depth), &o->out);
}

static const belay_tensor *unless_empty(const belay_tensor *x) {
  return x && belay_tensor_numel(x) > 0 ? x : NULL;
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

// Broadcasts a bias or a mask over the scores. For inference it may have spare rows and columns.
// Where lengths decide how many it needs, belay_check_attention counts them.
static belay_status view_scores(belay_executor *ex, const belay_tensor *x, const belay_attention *a,
                                const belay_attention_operands *o, const belay_tensor **out_view) {
  if (!x) return BELAY_OK;
  BELAY_TRY(belay_expect_rank(x, 2, 4));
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
  params->window_of = mode == BELAY_SPARSE_LAST_BAND    ? BELAY_WINDOW_OF_LAST
                      : mode == BELAY_SPARSE_FIRST_BAND ? BELAY_WINDOW_OF_FIRST
                                                        : BELAY_WINDOW_OF_ALL;
}

static belay_status set_masking(belay_executor *ex, const belay_attention *a,
                                belay_attention_operands *o) {
  const belay_tensor *triangle = o->form.triangle;
  if (o->form.mode >= BELAY_SPARSE_LAST_BAND)
    BELAY_TRY(belay_expect_shape(o->form.mask, BELAY_SHAPE(2048, 2048)));
  if (o->form.packed && a->bias)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "pseShift is given, but belay does not implement it for packed sequences");
  set_window(a, o);
  if (triangle)
    o->inputs[BELAY_ATTENTION_TRIANGLE] = belay_reshape(
        ex, triangle, BELAY_SHAPE(belay_tensor_dim(triangle, -2), belay_tensor_dim(triangle, -1)));
  if (triangle && o->form.mode == BELAY_SPARSE_PREFIX) {
    if (!a->prefix) return belay_fail(BELAY_NULL_ARGUMENT, "prefix is null, but sparseMode is 6");
    BELAY_TRY(belay_expect_numel(a->prefix, o->sequences));
    o->inputs[BELAY_ATTENTION_PREFIX] = a->prefix;
  }
  BELAY_TRY(view_scores(ex, a->bias, a, o, &o->inputs[BELAY_ATTENTION_BIAS]));
  return view_scores(ex, o->form.mask, a, o, &o->inputs[BELAY_ATTENTION_MASK]);
}

static belay_status set_dropout(belay_executor *ex, const belay_attention *a,
                                belay_attention_operands *o) {
  if (!(a->keep_probability > 0 && a->keep_probability <= 1))
    return belay_fail(BELAY_INVALID_ARGUMENT, "keepProb is %g, but must be above 0 and at most 1",
                      a->keep_probability);
  if (!belay_attention_drops(a)) return BELAY_OK;
  if (!a->keep_bits && (!a->generator.seed || o->form.packed))
    return belay_fail(BELAY_NULL_ARGUMENT, "dropMask is null, but is needed since keepProb is %g",
                      a->keep_probability);
  o->params.keep_scale = (float)(1 / a->keep_probability);
  o->inputs[BELAY_ATTENTION_KEEP] = a->keep_bits;
  if (o->form.packed) return BELAY_OK;  // the lengths say how many bits it needs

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

belay_status belay_attention_prepare(belay_executor *ex, const belay_attention *attention,
                                     belay_attention_operands *out_operands) {
  belay_attention a = *attention;
  a.query_lengths = unless_empty(a.query_lengths);
  a.key_lengths = unless_empty(a.key_lengths);
  const bool training = a.kind == BELAY_TRAINING_ATTENTION;
  const float scale = (float)a.scale;
  belay_attention_operands *o = out_operands;
  *o = (belay_attention_operands){.params = {.scale = scale, .bias_scale = training ? scale : 1}};
  BELAY_TRY(belay_attention_form_of(&a, &o->form));
  o->params.packed = o->form.packed;
  BELAY_TRY(view_main_operands(ex, &a, o));
  BELAY_TRY(set_lengths(&a, o));
  BELAY_TRY(set_pages(&a, o));
  BELAY_TRY(belay_attention_judge(&a, o));
  BELAY_TRY(set_masking(ex, &a, o));
  return training ? set_dropout(ex, &a, o) : BELAY_OK;
}
