#include "ops/attention/operands.h"

#include <inttypes.h>
#include <string.h>

#include "base/arith.h"
#include "belay/expect.h"

// With lengths of their own, each of which the plan has to hold.
#define MAX_SEQUENCES (1 << 20)

static bool find_layout(const char *text, size_t length, belay_attention_layout *out_layout) {
  static const belay_attention_layout known[] = {{"BSH"},  {"SBH"}, {"BSND"}, {"BNSD"},
                                                 {"NBSD"}, {"NSD"}, {"TND"},  {"NTD"}};
  for (size_t i = 0; i < BELAY_COUNT_OF(known); ++i) {
    *out_layout = known[i];
    if (strlen(known[i].letters) == length && memcmp(known[i].letters, text, length) == 0)
      return true;
  }
  return false;
}

static belay_status parse_layout(const char *text, bool training, belay_attention_operands *o) {
  const size_t length = strcspn(text, "_");
  const char *second = text[length] ? text + length + 1 : text;
  if (!find_layout(text, length, &o->layout) ||
      !find_layout(second, strlen(second), &o->out_layout) ||
      !strchr(o->layout.letters, 'T') != !strchr(o->out_layout.letters, 'T'))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "inputLayout is \"%.32s\", but must be BSH, SBH, BSND, BNSD, NBSD, NSD, TND "
                      "or NTD, or those of the input and the output joined by _",
                      text);
  o->packed = strchr(o->layout.letters, 'T') != NULL;
  if (training && o->packed)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "inputLayout is \"%s\", but packed sequences are implemented only for "
                      "inference",
                      text);
  return BELAY_OK;
}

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

static belay_status view_main_operands(belay_executor *ex, const belay_attention *a,
                                       belay_attention_operands *o) {
  const belay_tensor **in = o->inputs;
  BELAY_TRY(belay_expect_range("the number of heads", a->heads, 1, INT32_MAX));
  BELAY_TRY(belay_expect_range("numKeyValueHeads", a->key_heads, 0, a->heads));
  BELAY_TRY(view(ex, a->query, o->layout, a->heads, &in[BELAY_ATTENTION_QUERY]));
  const int64_t *query = in[BELAY_ATTENTION_QUERY]->shape.dims;
  int64_t key_heads = a->key_heads;
  if (key_heads == 0 && strchr(o->layout.letters, 'H'))
    key_heads = query[AXIS_ELEMENT] > 0 && a->key->shape.rank == 3
                    ? belay_max(1, a->key->shape.dims[2] / query[AXIS_ELEMENT])
                    : a->heads;
  BELAY_TRY(view(ex, a->value, o->layout, key_heads, &in[BELAY_ATTENTION_VALUE]));
  const int64_t *value = in[BELAY_ATTENTION_VALUE]->shape.dims;
  o->batch = query[AXIS_BATCH];
  o->heads = query[AXIS_HEAD];
  o->queries = query[AXIS_TOKEN];
  o->key_heads = value[AXIS_HEAD];
  o->keys = value[AXIS_TOKEN];
  if (o->key_heads == 0 || o->heads % o->key_heads != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "value has %" PRId64 " heads, but that must divide the %" PRId64 " of query",
                      o->key_heads, o->heads);
  BELAY_TRY(view_as(ex, a->value, o->layout,
                    BELAY_SHAPE(o->batch, o->key_heads, o->keys, value[AXIS_ELEMENT]),
                    &in[BELAY_ATTENTION_VALUE]));
  BELAY_TRY(view_as(ex, a->key, o->layout,
                    BELAY_SHAPE(o->batch, o->key_heads, o->keys, query[AXIS_ELEMENT]),
                    &in[BELAY_ATTENTION_KEY]));
  BELAY_TRY(belay_expect_range("the head size of query", query[AXIS_ELEMENT], 0,
                               BELAY_ATTENTION_MAX_HEAD_SIZE));
  BELAY_TRY(belay_expect_range("the head size of value", value[AXIS_ELEMENT], 0,
                               BELAY_ATTENTION_MAX_HEAD_SIZE));
  BELAY_TRY(belay_expect_range("the number of queries", o->queries, 0, INT32_MAX));
  BELAY_TRY(belay_expect_range("the number of keys", o->keys, 0, INT32_MAX));
  return view_as(ex, a->out, o->out_layout,
                 BELAY_SHAPE(o->batch, o->heads, o->queries, value[AXIS_ELEMENT]), &o->out);
}

// Broadcasts a bias or a mask over the scores. For inference it may have spare rows and columns.
static belay_status view_scores(belay_executor *ex, const belay_tensor *x, bool training,
                                const belay_attention_operands *o, const belay_tensor **out_view) {
  if (!x) return BELAY_OK;
  if (o->packed)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s is given, but packed sequences take no bias, and a mask only with "
                      "sparseMode 2, 3 or 4",
                      x->name);
  BELAY_TRY(belay_expect_rank(x, 2, 4));
  const belay_shape *scores = BELAY_SHAPE(o->batch, o->heads, o->queries, o->keys);
  // The dimensions are [query, key], or [batch, key] for one query; [batch, query, key]; or all.
  const int64_t rank = x->shape.rank;
  int64_t places[] = {rank == 2 && o->queries != 1 ? AXIS_TOKEN : AXIS_BATCH, AXIS_HEAD, AXIS_TOKEN,
                      AXIS_ELEMENT};
  if (rank == 3) places[1] = AXIS_TOKEN;
  places[rank - 1] = AXIS_ELEMENT;
  int64_t strides[4] = {0};
  for (int64_t d = 0; d < rank; ++d) {
    const int64_t size = x->shape.dims[d];
    const int64_t wanted = scores->dims[places[d]];
    if (size == 1) continue;
    if (size < wanted || (size > wanted && (training || places[d] < AXIS_TOKEN)))
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "%s has shape %s, but must broadcast to the scores, whose shape is %s",
                        x->name, belay_shape_text(&x->shape).text, belay_shape_text(scores).text);
    strides[places[d]] = x->strides[d];
  }
  *out_view = belay_as_strided(ex, x, scores, strides, 0);
  return belay_executor_status(ex);
}

static int64_t bounded(int64_t reach) {
  return belay_max(-BELAY_ATTENTION_UNBOUNDED, belay_min(reach, BELAY_ATTENTION_UNBOUNDED));
}

// In the modes above BELAY_SPARSE_MASK, the mask is a fixed triangle that the mode already implies.
static belay_status set_masking(belay_executor *ex, const belay_attention *a, bool training,
                                belay_attention_operands *o) {
  const int64_t mode = a->sparse_mode;
  BELAY_TRY(belay_expect_range("sparseMode", mode, BELAY_SPARSE_DEFAULT, BELAY_SPARSE_BAND));
  belay_attention_params *params = &o->params;
  params->before = params->after = BELAY_ATTENTION_UNBOUNDED;
  params->ends_align = mode == BELAY_SPARSE_END_CAUSAL || mode == BELAY_SPARSE_BAND;
  if (mode == BELAY_SPARSE_CAUSAL || mode == BELAY_SPARSE_END_CAUSAL) params->after = 0;
  // A lone query in inference is the newest token, not the first, so only its mask counts.
  if (mode == BELAY_SPARSE_BAND ||
      (mode == BELAY_SPARSE_DEFAULT && a->mask && (training || o->queries > 1))) {
    params->before = bounded(a->before);
    params->after = bounded(a->after);
  }
  BELAY_TRY(view_scores(ex, a->bias, training, o, &o->inputs[BELAY_ATTENTION_BIAS]));
  if (mode > BELAY_SPARSE_MASK) return BELAY_OK;
  return view_scores(ex, a->mask, training, o, &o->inputs[BELAY_ATTENTION_MASK]);
}

// For a padded batch, `lengths` has none, one for all, or one for each sequence. For packed
// sequences it has the position at which each ends.
static belay_status check_lengths(belay_ints lengths, int64_t sequences, int64_t tokens,
                                  bool packed) {
  BELAY_TRY(belay_expect_each(lengths, 0, tokens));
  if (!packed)
    return lengths.count <= 1 ? BELAY_OK : belay_expect_count(lengths, sequences, INT64_MAX);
  BELAY_TRY(belay_expect_count(lengths, sequences, sequences));
  for (int64_t i = 1; i < sequences; ++i)
    if (lengths.values[i] < lengths.values[i - 1])
      return belay_fail(BELAY_INVALID_ARGUMENT, "%s is %s, but running totals must not fall",
                        lengths.name, belay_dims_text(lengths.values, lengths.count).text);
  return BELAY_OK;
}

static int64_t length_of(belay_ints lengths, int64_t sequence, int64_t otherwise) {
  return lengths.count == 0 ? otherwise : lengths.values[lengths.count == 1 ? 0 : sequence];
}

static belay_status set_spans(belay_executor *ex, const belay_attention *a,
                              belay_attention_operands *o) {
  if (!o->packed && a->query_lengths.count == 0 && a->key_lengths.count == 0) return BELAY_OK;
  if (o->packed && (a->query_lengths.count == 0 || a->key_lengths.count == 0))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "inputLayout is \"%s\", which needs actualSeqLengths and actualSeqLengthsKv",
                      a->layout);
  const int64_t sequences = o->packed ? a->query_lengths.count : o->batch;
  BELAY_TRY(belay_expect_range("the number of sequences", sequences, 0, MAX_SEQUENCES));
  BELAY_TRY(check_lengths(a->query_lengths, sequences, o->queries, o->packed));
  BELAY_TRY(check_lengths(a->key_lengths, sequences, o->keys, o->packed));
  belay_attention_span *spans = belay_executor_allocate(ex, sequences, sizeof *spans);
  BELAY_TRY(belay_executor_status(ex));
  for (int64_t i = 0; i < sequences; ++i) {
    belay_attention_span *span = &spans[i];
    if (o->packed && i > 0) {
      span->first_query = a->query_lengths.values[i - 1];
      span->first_key = a->key_lengths.values[i - 1];
    }
    span->queries = length_of(a->query_lengths, i, o->queries) - span->first_query;
    span->keys = length_of(a->key_lengths, i, o->keys) - span->first_key;
    span->rows = o->packed && i + 1 < sequences ? span->queries : o->queries - span->first_query;
  }
  o->inputs[BELAY_ATTENTION_SPANS] = belay_host_tensor(
      ex, ACL_INT64, BELAY_SHAPE(sequences, sizeof *spans / sizeof(int64_t)), spans);
  return belay_executor_status(ex);
}

static belay_status set_dropout(belay_executor *ex, const belay_attention *a,
                                belay_attention_operands *o) {
  if (!(a->keep_probability > 0 && a->keep_probability <= 1))
    return belay_fail(BELAY_INVALID_ARGUMENT, "keepProb is %g, but must be above 0 and at most 1",
                      a->keep_probability);
  // torch-npu makes no mask for a probability this close to 1.
  if (a->keep_probability >= 1 - 1e-9) return BELAY_OK;
  if (!a->keep_bits && !a->generator.seed)
    return belay_fail(BELAY_NULL_ARGUMENT, "dropMask is null, but is needed since keepProb is %g",
                      a->keep_probability);
  const belay_shape *scores = BELAY_SHAPE(o->batch, o->heads, o->queries, o->keys);
  const int64_t bits = belay_shape_numel(scores);
  BELAY_TRY(belay_expect_range("the number of scores", bits, 0, INT64_MAX));
  const int64_t bytes = belay_ceil_div(bits, 8);
  const belay_tensor *mask = a->keep_bits;
  if (!mask) {
    mask = belay_temporary(ex, ACL_UINT8, BELAY_SHAPE(bytes));
    BELAY_TRY(belay_executor_status(ex));
    BELAY_TRY(belay_draw_dropout_mask(ex, a->generator, bits, 1 - a->keep_probability, mask));
  } else if (belay_tensor_numel(mask) < bytes) {
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "dropMask has %" PRId64 " bytes, but needs a bit for each of %s scores",
                      belay_tensor_numel(mask), belay_shape_text(scores).text);
  }
  o->inputs[BELAY_ATTENTION_KEEP] = mask;
  o->params.keep_scale = (float)(1 / a->keep_probability);
  return BELAY_OK;
}

belay_status belay_attention_prepare(belay_executor *ex, const belay_attention *attention,
                                     bool training, belay_attention_operands *out_operands) {
  const float scale = (float)attention->scale;
  *out_operands = (belay_attention_operands){
      .params = {.scale = scale, .bias_scale = attention->scales_bias ? scale : 1}};
  BELAY_TRY(parse_layout(attention->layout, training, out_operands));
  BELAY_TRY(view_main_operands(ex, attention, out_operands));
  BELAY_TRY(set_masking(ex, attention, training, out_operands));
  return training ? set_dropout(ex, attention, out_operands)
                  : set_spans(ex, attention, out_operands);
}
