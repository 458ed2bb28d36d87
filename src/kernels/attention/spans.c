#include "kernels/attention/spans.h"

#include <inttypes.h>
#include <string.h>

#include "base/arith.h"
#include "base/chip.h"

static bool has(const belay_call *call, int input) {
  return belay_view_present(&call->inputs[input]);
}

static int64_t depth_of(const belay_view *cache) {
  return belay_attention_depth(cache->dtype, cache->dims, cache->rank);
}

attention_sizes attention_sizes_of_operands(const belay_call *call) {
  const belay_attention_params *params = call->params;
  const int64_t *query = call->inputs[BELAY_ATTENTION_QUERY].dims;
  const int64_t *value = call->inputs[BELAY_ATTENTION_VALUE].dims;
  const int64_t pages =
      has(call, BELAY_ATTENTION_PAGES) ? call->inputs[BELAY_ATTENTION_PAGES].dims[1] : 1;
  return (attention_sizes){
      .sequences = params->packed ? call->inputs[BELAY_ATTENTION_QUERY_LENGTHS].numel + 1
                                  : query[AXIS_BATCH],
      .key_heads = value[AXIS_HEAD],
      .group = query[AXIS_HEAD] / value[AXIS_HEAD],
      .rows = query[AXIS_TOKEN],
      .keys = pages * value[AXIS_TOKEN],
      .depth = query[AXIS_ELEMENT],
      .tail_depth = query[AXIS_ELEMENT] - depth_of(&call->inputs[BELAY_ATTENTION_KEY]),
      .value_depth = depth_of(&call->inputs[BELAY_ATTENTION_VALUE]),
      .is_extended = call->input_count == BELAY_ATTENTION_INPUTS};
}

static attention_lengths query_lengths(const belay_call *call, const attention_sizes *sizes) {
  const belay_attention_params *params = call->params;
  const belay_view *view = &call->inputs[BELAY_ATTENTION_QUERY_LENGTHS];
  return (attention_lengths){view->data, view->numel, sizes->rows, params->packed};
}

static attention_lengths key_lengths(const belay_call *call, const attention_sizes *sizes) {
  const belay_attention_params *params = call->params;
  const belay_view *view = &call->inputs[BELAY_ATTENTION_KEY_LENGTHS];
  return (attention_lengths){view->data, view->numel, sizes->keys,
                             params->packed && !has(call, BELAY_ATTENTION_PAGES)};
}

belay_status attention_check_lengths(attention_lengths lengths, const char *tokens) {
  int64_t count = lengths.count;
  while (lengths.are_totals && count > 0 && lengths.values[count - 1] == 0) --count;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t least = lengths.are_totals && i > 0 ? lengths.values[i - 1] : 0;
    if (lengths.values[i] < least || lengths.values[i] > lengths.tokens)
      return belay_fail(BELAY_KERNEL_FAULT,
                        "entry %" PRId64 " of the %s' %s is %" PRId64 ", but must be from %" PRId64
                        " to %" PRId64,
                        i, tokens, lengths.are_totals ? "running totals" : "lengths",
                        lengths.values[i], least, lengths.tokens);
  }
  return BELAY_OK;
}

belay_status attention_check_call_lengths(const belay_call *call) {
  const attention_sizes sizes = attention_sizes_of_operands(call);
  BELAY_TRY(attention_check_lengths(query_lengths(call, &sizes), "queries"));
  return attention_check_lengths(key_lengths(call, &sizes), "keys");
}

// Moves the tokens to the end of their room, less the padding. If they do not fit, none is used.
static void pad(attention_tokens *tokens, const belay_view *padding) {
  if (!belay_view_present(padding)) return;
  const int64_t after = belay_max(0, *(const int64_t *)padding->data);
  if (after > tokens->room - tokens->used) {
    tokens->used = 0;
    return;
  }
  tokens->first = tokens->room - tokens->used - after;
  tokens->room -= tokens->first;
}

static void extend(attention_span *span, const belay_call *call) {
  pad(&span->queries, &call->inputs[BELAY_ATTENTION_QUERY_PADDING]);
  pad(&span->keys, &call->inputs[BELAY_ATTENTION_KEY_PADDING]);
  if (has(call, BELAY_ATTENTION_SHARED_KEY))
    span->keys.used += call->inputs[BELAY_ATTENTION_SHARED_KEY].dims[AXIS_TOKEN];
}

static void set_window(attention_span *span, const belay_attention_params *params,
                       attention_lengths queries) {
  const int64_t next = span->sequence + 1;
  const bool is_last = next >= queries.count || queries.values[next] == 0;
  const int64_t shift = span->keys.used - span->queries.used;
  span->low = -BELAY_ATTENTION_UNBOUNDED;
  if (params->window_of == BELAY_WINDOW_OF_LAST && !is_last) {
    span->diagonal = shift;
  } else if (params->window_of == BELAY_WINDOW_OF_FIRST && span->sequence > 0) {
    span->diagonal = 0;
  } else {
    span->low = (params->ends_align ? shift : 0) - params->before;
    span->diagonal = (params->ends_align ? shift : 0) + params->after;
  }
  span->high = span->diagonal + 1;
}

static void fill_spans(const belay_call *call, const attention_sizes *sizes, int64_t count) {
  const belay_attention_params *params = call->params;
  const belay_view *inputs = call->inputs;
  const attention_lengths queries = query_lengths(call, sizes);
  const attention_lengths keys = key_lengths(call, sizes);
  const belay_view *prefix = &inputs[BELAY_ATTENTION_PREFIX];
  int64_t bits = 0;
  for (int64_t i = 0; i < count; ++i) {
    attention_span *span = &sizes->spans[i];
    *span = (attention_span){i, attention_tokens_of(queries, i), attention_tokens_of(keys, i),
                             .prefix = i < prefix->numel ? ((const int64_t *)prefix->data)[i] : 0,
                             .first_bit = bits};
    if (sizes->is_extended) {
      extend(span, call);
      if (params->pattern == BELAY_PATTERN_TREE) bits += span->queries.room * span->queries.room;
    }
    if (span->queries.used == 0) span->keys.used = 0;
    set_window(span, params, queries);
    if (params->packed && has(call, BELAY_ATTENTION_KEEP))
      bits += sizes->key_heads * sizes->group * span->queries.used * span->keys.used;
  }
}

belay_status attention_fail_page(int64_t sequence, int64_t place, int64_t page, int64_t pages) {
  return belay_fail(BELAY_KERNEL_FAULT,
                    "blockTable[%" PRId64 ", %" PRId64 "] is %" PRId64
                    ", but the cache has %" PRId64 " blocks",
                    sequence, place, page, pages);
}

// The pages before the window are never read, and a server may have given them away.
static belay_status check_pages(const belay_call *call, const attention_span *span) {
  const belay_view *table = &call->inputs[BELAY_ATTENTION_PAGES];
  const int64_t *cache = call->inputs[BELAY_ATTENTION_KEY].dims;
  for (int64_t i = belay_max(0, span->low) / cache[AXIS_TOKEN];
       i < belay_ceil_div(span->keys.used, cache[AXIS_TOKEN]); ++i) {
    const int32_t page = ((const int32_t *)table->data)[span->sequence * table->dims[1] + i];
    if (page < 0 || page >= cache[AXIS_BATCH])
      return attention_fail_page(span->sequence, i, page, cache[AXIS_BATCH]);
  }
  return BELAY_OK;
}

// Whether the first `count` bytes of `row` show `shown` keys and hide the rest.
static bool is_step(const uint8_t *row, int64_t count, int64_t shown) {
  static const uint8_t zeros[ATTENTION_TRIANGLE];
  shown = belay_min(shown, count);
  return memcmp(row, zeros, (size_t)shown) == 0 && !memchr(row + shown, 0, (size_t)(count - shown));
}

// Looks only at what the queries would read, and at nothing twice: a step of generation needs one
// row of the four megabytes.
static bool is_usual(const belay_view *triangle, const attention_span *spans, int64_t count) {
  const uint8_t *bytes = triangle->data;
  int16_t checked[ATTENTION_TRIANGLE] = {0};  // columns of each row
  for (const attention_span *span = spans; span < spans + count; ++span) {
    const int64_t keys = span->keys.used;
    for (int64_t query = 0; keys > 0 && query < span->queries.used; ++query) {
      const int64_t diagonal = span->diagonal + query;
      const int64_t row = attention_triangle_row(diagonal, keys);
      const int64_t columns =
          row == diagonal ? belay_min(keys, ATTENTION_TRIANGLE) : ATTENTION_TRIANGLE;
      if (columns <= checked[row]) continue;
      if (!is_step(bytes + row * ATTENTION_TRIANGLE, columns, row + 1)) return false;
      checked[row] = (int16_t)columns;
    }
  }
  return triangle->dims[0] == ATTENTION_TRIANGLE ||
         is_step(attention_prefix_row(bytes), ATTENTION_TRIANGLE, ATTENTION_PREFIX_EDGE);
}

static belay_status use_triangle(attention_sizes *sizes, const belay_view *triangle,
                                 int64_t count) {
  if (is_usual(triangle, sizes->spans, count)) return BELAY_OK;
  sizes->triangle = triangle->data;
  for (int64_t i = 0; i < count; ++i) sizes->spans[i].high = BELAY_ATTENTION_UNBOUNDED;
  return belay_chip_refuse(
      (belay_chip_rule){.weak = BELAY_ON_A2_A3, .source = "op-plugin's docs", .is_silent = true},
      "attenMask is not 1 above its diagonal and 0 elsewhere, which this sparseMode needs for a "
      "right result");
}

static void set_longest(attention_sizes *sizes) {
  sizes->rows = sizes->keys = 0;
  for (int64_t i = 0; i < (sizes->spans_differ ? sizes->sequences : 1); ++i) {
    sizes->rows = belay_max(sizes->rows, sizes->spans[i].queries.room);
    sizes->keys = belay_max(sizes->keys, sizes->spans[i].keys.used);
  }
}

belay_status attention_sizes_push(const belay_call *call, attention_sizes *out_sizes) {
  attention_sizes *sizes = out_sizes;
  *sizes = attention_sizes_of_operands(call);
  sizes->spans_differ = has(call, BELAY_ATTENTION_QUERY_LENGTHS) ||
                        has(call, BELAY_ATTENTION_KEY_LENGTHS) ||
                        has(call, BELAY_ATTENTION_PREFIX) || sizes->is_extended;
  const int64_t count = sizes->spans_differ ? sizes->sequences : 1;
  const bool is_padded = sizes->is_extended && has(call, BELAY_ATTENTION_QUERY_PADDING);
  sizes->spans = belay_scratch_push((size_t)count * (1 + is_padded) * sizeof *sizes->spans);
  if (!sizes->spans) return BELAY_OUT_OF_MEMORY;
  fill_spans(call, sizes, count);
  // The rows before padded queries are a sequence of their own, which sees nothing.
  for (int64_t i = 0; is_padded && i < count; ++i)
    sizes->spans[sizes->sequences++] =
        (attention_span){i, .queries = {.room = sizes->spans[i].queries.first}};
  set_longest(sizes);
  for (int64_t i = 0; has(call, BELAY_ATTENTION_PAGES) && i < count; ++i)
    BELAY_TRY(check_pages(call, &sizes->spans[i]));
  if (!has(call, BELAY_ATTENTION_TRIANGLE)) return BELAY_OK;
  return use_triangle(sizes, &call->inputs[BELAY_ATTENTION_TRIANGLE], count);
}

attention_sizes attention_sizes_take_short(attention_sizes *sizes, int64_t rows) {
  attention_sizes taken = *sizes;
  if (!sizes->spans_differ) {
    (sizes->rows <= rows ? sizes : &taken)->sequences = 0;
    return taken;
  }
  // Those with no rows are dropped.
  int64_t kept = 0;
  taken.sequences = 0;
  for (int64_t i = 0; i < sizes->sequences; ++i) {
    const attention_span span = sizes->spans[i];
    if (span.queries.room == 0) continue;
    int64_t to = kept++;
    if (span.queries.room <= rows) {
      sizes->spans[to] = sizes->spans[taken.sequences];
      to = taken.sequences++;
    }
    sizes->spans[to] = span;
  }
  sizes->spans += taken.sequences;
  sizes->sequences = kept - taken.sequences;
  set_longest(&taken);
  set_longest(sizes);
  return taken;
}
