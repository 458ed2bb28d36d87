#include <string.h>

#include "kernels/attention/head.h"
#include "kernels/convert.h"

// Inlined, since a copy through memory would cost generation more than the rest of the set-up.
static inline __attribute__((always_inline)) belay_matrix matrix_of(const belay_view *view,
                                                                    int64_t batch, int64_t head,
                                                                    int64_t token) {
  if (view->numel == 0) return (belay_matrix){0};
  const int64_t *strides = view->strides;
  const int64_t offset =
      batch * strides[AXIS_BATCH] + head * strides[AXIS_HEAD] + token * strides[AXIS_TOKEN];
  const bool is_float = belay_dtype_in(view->dtype, BELAY_FLOATS);
  return (belay_matrix){
      .data = (char *)view->data + offset * (is_float ? gemm_type_size(view->dtype) : 1),
      .dtype = view->dtype,
      .row_stride = strides[AXIS_TOKEN],
      .column_stride = view->dims[AXIS_ELEMENT] == 1 ? 1 : strides[AXIS_ELEMENT]};
}

belay_matrix attention_rows_of(const attention_head *head, const belay_view *view) {
  return matrix_of(view, head->batch, head->index, head->span->queries.first);
}

static inline __attribute__((always_inline)) void cache_init(attention_cache *cache,
                                                             const attention_head *head, int input,
                                                             int64_t key_head) {
  const belay_view *view = &head->call->inputs[input];
  const belay_view *table = &head->call->inputs[BELAY_ATTENTION_PAGES];
  const bool is_paged = belay_view_present(table) && view->numel > 0;
  cache->rows = matrix_of(view, is_paged ? 0 : head->batch, key_head, head->span->keys.first);
  cache->depth = view->dims[AXIS_ELEMENT];
  cache->pages = NULL;
  cache->coding.own = NULL;
  if (!is_paged) return;
  cache->pages = (const int32_t *)table->data + head->span->sequence * table->dims[1];
  cache->page_keys = view->dims[AXIS_TOKEN];
  cache->page_stride_bytes = view->strides[AXIS_BATCH] * gemm_type_size(view->dtype);
}

static const belay_view *if_present(const belay_view *view) {
  return belay_view_present(view) ? view : NULL;
}

void attention_cache_init(attention_cache *cache, const attention_head *head, int input,
                          int64_t key_head) {
  const belay_view *inputs = head->call->inputs;
  const belay_view *own = &inputs[input];
  const int which = input - BELAY_ATTENTION_KEY;
  attention_coding coding = {own, .sequence = head->span->sequence, .batch = head->batch,
                             .head = key_head, .first = head->span->keys.first};
  if (input == BELAY_ATTENTION_KEY || input == BELAY_ATTENTION_VALUE) {
    coding.shared = if_present(&inputs[BELAY_ATTENTION_SHARED_KEY + which]);
    coding.scale = if_present(&inputs[BELAY_ATTENTION_KEY_SCALE + 2 * which]);
    coding.offset = if_present(&inputs[BELAY_ATTENTION_KEY_OFFSET + 2 * which]);
    coding.has_paged_scales = head->params->paged_scales >> which & 1;
    coding.scale_type =
        head->params->is_combined || !coding.scale ? ACL_FLOAT : coding.scale->dtype;
  }
  const bool is_bytes = head->params->is_combined && input == BELAY_ATTENTION_KEY_TAIL;
  coding.dtype = is_bytes ? (aclDataType)head->params->tail_type : own->dtype;
  cache_init(cache, head, input, key_head);
  if (!coding.shared && !coding.scale && own->rank == 4 && belay_dtype_in(own->dtype, BELAY_FLOATS))
    return;
  cache->coding = coding;
  cache->rows = (belay_matrix){.data = own->data, .dtype = ACL_FLOAT};
  cache->depth = belay_attention_depth(own->dtype, own->dims, own->rank);
  if (is_bytes) cache->depth /= belay_dtype_size(coding.dtype);
  cache->page_stride_bytes = 0;
}

// The scores of padded sequences keep their places in a bias or a mask.
static void skip_padding(belay_matrix *scores, const attention_span *span, int64_t size_bytes) {
  if (!scores->data) return;
  scores->data = (const char *)scores->data + (span->queries.first * scores->row_stride +
                                               span->keys.first * scores->column_stride) *
                                                  size_bytes;
}

static __attribute__((noinline)) void extend_head(attention_head *head,
                                                  const attention_sizes *sizes) {
  const int64_t key_head = head->index / sizes->group;
  attention_cache_init(&head->key, head, BELAY_ATTENTION_KEY, key_head);
  attention_cache_init(&head->value, head, BELAY_ATTENTION_VALUE, key_head);
  if (sizes->tail_depth > 0)
    attention_cache_init(&head->key_tail, head, BELAY_ATTENTION_KEY_TAIL, key_head);
  const attention_span *span = head->span;
  const belay_view *pattern = &head->call->inputs[BELAY_ATTENTION_PATTERN];
  if (head->params->pattern != BELAY_PATTERN_NONE && span->keys.used > 0)
    head->pattern =
        (const uint8_t *)pattern->data + (head->params->pattern == BELAY_PATTERN_TREE
                                              ? span->first_bit
                                              : (span->sequence * pattern->dims[1] + head->index) *
                                                    pattern->dims[2] * pattern->dims[3]);
  if (head->params->packed) {
    head->bias = matrix_of(&head->call->inputs[BELAY_ATTENTION_BIAS],
                           span->keys.used > 0 ? span->sequence : 0, head->index, 0);
    return;
  }
  skip_padding(&head->bias, span, gemm_type_size(head->bias.dtype));
  skip_padding(&head->mask, span, 1);
}

void attention_head_init(attention_head *head, const belay_call *call, const attention_sizes *sizes,
                         int64_t sequence, int64_t index) {
  head->call = call;
  head->params = call->params;
  head->span = &sizes->spans[sizes->spans_differ ? sequence : 0];
  head->batch = head->params->packed ? 0 : sizes->spans_differ ? head->span->sequence : sequence;
  head->index = index;
  head->pattern = sizes->triangle;
  const int64_t key_head = index / sizes->group;
  cache_init(&head->key, head, BELAY_ATTENTION_KEY, key_head);
  if (sizes->tail_depth > 0) cache_init(&head->key_tail, head, BELAY_ATTENTION_KEY_TAIL, key_head);
  cache_init(&head->value, head, BELAY_ATTENTION_VALUE, key_head);
  head->query = matrix_of(&call->inputs[BELAY_ATTENTION_QUERY], head->batch, index,
                          head->span->queries.first);
  head->bias = matrix_of(&call->inputs[BELAY_ATTENTION_BIAS], head->batch, index, 0);
  head->mask = matrix_of(&call->inputs[BELAY_ATTENTION_MASK], head->batch, index, 0);
  if (BELAY_UNLIKELY(sizes->is_extended)) extend_head(head, sizes);
}

float *attention_start_sums(const attention_head *head, const belay_view *sums, int64_t key_head,
                            int64_t part) {
  if (sums->numel == 0) return NULL;
  const int64_t *dims = sums->dims;
  const int64_t slab = (head->batch * dims[1] + key_head) * dims[2] + part;
  float *rows = (float *)sums->data + (slab * dims[3] + head->span->keys.first) * dims[4];
  return memset(rows, 0, (size_t)(head->span->keys.room * dims[4]) * sizeof(float));
}

void attention_store_statistics(const attention_head *head, int64_t query, int64_t count,
                                const float *largest, const float *sum) {
  const float *const values[] = {largest, sum};
  for (int k = 0; k < 2; ++k) {
    const belay_matrix to = attention_rows_of(head, &head->call->outputs[1 + k]);
    if (to.data)
      belay_converter(to.dtype, ACL_FLOAT)(count, belay_matrix_at(&to, query, 0), to.row_stride,
                                           values[k], 1);
  }
}

// A server puts prompts and steps of generation in one call, so each sequence gets its own method.
static belay_status attend(const belay_call *call, attention_sizes sizes) {
  const attention_method *thin = BELAY_ISA_SELECT(belay_attention_thin);
  const bool drops = belay_view_present(&call->inputs[BELAY_ATTENTION_KEEP]);
  const attention_sizes few = attention_sizes_take_short(&sizes, drops ? 0 : thin->max_queries);
  if (few.sequences > 0) BELAY_TRY(thin->run(call, &few));
  return sizes.sequences > 0 ? BELAY_ISA_SELECT(belay_attention_packed)->run(call, &sizes)
                             : BELAY_OK;
}

static belay_status run(const belay_call *call) {
  attention_sizes sizes;
  belay_status status = attention_sizes_push(call, &sizes);
  if (status == BELAY_OK)
    status = call->output_count > 3 ? BELAY_ISA_SELECT(belay_attention_backward)->run(call, &sizes)
                                    : attend(call, sizes);
  belay_scratch_pop(sizes.spans);
  return status;
}

// As if nothing were masked and packed sequences were equally long, with each score in so many
// products of each depth.
static double flops(const belay_call *call, double key_products, double value_products) {
  const belay_attention_params *params = call->params;
  const attention_sizes sizes = attention_sizes_of_operands(call);
  double scores =
      (double)sizes.key_heads * (double)sizes.group * (double)sizes.rows * (double)sizes.keys;
  if (!params->packed)
    scores *= (double)sizes.sequences;
  else if (!belay_view_present(&call->inputs[BELAY_ATTENTION_PAGES]))
    scores /= (double)(sizes.sequences - 1);
  return 2 * scores *
         (key_products * (double)sizes.depth + value_products * (double)sizes.value_depth);
}

static double forward_flops(const belay_call *call) { return flops(call, 1, 1); }
static double backward_flops(const belay_call *call) { return flops(call, 3, 2); }

const belay_kernel belay_kernel_attention = {
    .name = "attention",
    .run = run,
    .strided = BELAY_ATTENTION_STRIDED | BELAY_ALL_OUTPUTS,
    .converts = BELAY_ATTENTION_CONVERTS | BELAY_ALL_OUTPUTS,
    .flops = forward_flops,
};

const belay_kernel belay_kernel_attention_backward = {
    .name = "attention_backward",
    .run = run,
    .strided = BELAY_ATTENTION_STRIDED | BELAY_OUTPUT(0),
    .converts = BELAY_ATTENTION_CONVERTS | BELAY_OUTPUT(0),
    .updates = BELAY_OUTPUT(3),
    .flops = backward_flops,
};

static belay_status regroup(const belay_call *call) {
  const belay_attention_regroup_params *params = call->params;
  const belay_view *x = &call->inputs[1];
  const int64_t heads = x->dims[AXIS_HEAD];
  const attention_lengths totals = {call->inputs[0].data, call->inputs[0].numel,
                                    x->dims[AXIS_TOKEN], true};
  BELAY_TRY(attention_check_lengths(totals, "queries"));
  for (int64_t sequence = 0; sequence <= totals.count; ++sequence) {
    const attention_tokens own = attention_tokens_of(totals, sequence);
    for (int64_t head = 0; own.room > 0 && head < heads; ++head) {
      const int64_t places[] = {head * totals.tokens + own.first,
                                own.first * heads + head * own.room};
      memcpy((float *)call->outputs[0].data + places[params->to_sequences],
             (const float *)x->data + places[!params->to_sequences],
             (size_t)own.room * sizeof(float));
    }
  }
  return BELAY_OK;
}

const belay_kernel belay_kernel_attention_regroup = {.name = "attention_regroup", .run = regroup};
