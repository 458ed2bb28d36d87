#include "kernels/attention/head.h"
#include "kernels/convert.h"

attention_sizes attention_sizes_of_operands(const belay_call *call) {
  const int64_t *query = call->inputs[BELAY_ATTENTION_QUERY].dims;
  const int64_t *value = call->inputs[BELAY_ATTENTION_VALUE].dims;
  return (attention_sizes){.sequences = query[AXIS_BATCH],
                           .key_heads = value[AXIS_HEAD],
                           .group = query[AXIS_HEAD] / value[AXIS_HEAD],
                           .rows = query[AXIS_TOKEN],
                           .keys = value[AXIS_TOKEN],
                           .depth = query[AXIS_ELEMENT],
                           .value_depth = value[AXIS_ELEMENT]};
}

attention_sizes attention_sizes_of(const belay_call *call) {
  attention_sizes sizes = attention_sizes_of_operands(call);
  const belay_view *table = &call->inputs[BELAY_ATTENTION_SPANS];
  if (!belay_view_present(table)) return sizes;
  const belay_attention_span *spans = table->data;
  sizes.sequences = table->dims[0];
  sizes.rows = sizes.keys = 0;
  for (int64_t i = 0; i < sizes.sequences; ++i) {
    sizes.rows = belay_max(sizes.rows, spans[i].rows);
    sizes.keys = belay_max(sizes.keys, spans[i].keys);
  }
  return sizes;
}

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
  return matrix_of(view, head->batch, head->index, head->span.first_query);
}

void attention_head_init(attention_head *head, const belay_call *call, int64_t sequence,
                         int64_t index) {
  const belay_view *query = &call->inputs[BELAY_ATTENTION_QUERY];
  const belay_view *key = &call->inputs[BELAY_ATTENTION_KEY];
  const belay_view *table = &call->inputs[BELAY_ATTENTION_SPANS];
  head->call = call;
  head->params = call->params;
  head->batch = query->dims[AXIS_BATCH] == 1 ? 0 : sequence;
  head->index = index;
  head->span = belay_view_present(table)
                   ? ((const belay_attention_span *)table->data)[sequence]
                   : (belay_attention_span){.rows = query->dims[AXIS_TOKEN],
                                            .queries = query->dims[AXIS_TOKEN],
                                            .keys = key->dims[AXIS_TOKEN]};
  const int64_t shift = head->params->ends_align ? head->span.keys - head->span.queries : 0;
  head->low = shift - head->params->before;
  head->high = shift + head->params->after + 1;
  const int64_t key_head = index / (query->dims[AXIS_HEAD] / key->dims[AXIS_HEAD]);
  const int64_t first = head->span.first_query;
  head->query = matrix_of(query, head->batch, index, first);
  head->key = matrix_of(key, head->batch, key_head, head->span.first_key);
  head->value =
      matrix_of(&call->inputs[BELAY_ATTENTION_VALUE], head->batch, key_head, head->span.first_key);
  head->bias = matrix_of(&call->inputs[BELAY_ATTENTION_BIAS], head->batch, index, first);
  head->mask = matrix_of(&call->inputs[BELAY_ATTENTION_MASK], head->batch, index, first);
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

static belay_status run_forward(const belay_call *call) {
  const attention_sizes sizes = attention_sizes_of(call);
  const attention_method *method = BELAY_ISA_SELECT(belay_attention_thin);
  if (sizes.rows > method->max_queries || belay_view_present(&call->inputs[BELAY_ATTENTION_KEEP]))
    method = BELAY_ISA_SELECT(belay_attention_packed);
  return method->run(call, &sizes);
}

static belay_status run_backward(const belay_call *call) {
  const attention_sizes sizes = attention_sizes_of(call);
  return BELAY_ISA_SELECT(belay_attention_backward)->run(call, &sizes);
}

// As if nothing were masked, with each score in so many products of each depth.
static double flops(const belay_call *call, double key_products, double value_products) {
  const int64_t *query = call->inputs[BELAY_ATTENTION_QUERY].dims;
  const int64_t *value = call->inputs[BELAY_ATTENTION_VALUE].dims;
  return 2 * (double)query[AXIS_BATCH] * (double)query[AXIS_HEAD] * (double)query[AXIS_TOKEN] *
         (double)value[AXIS_TOKEN] *
         (key_products * (double)query[AXIS_ELEMENT] +
          value_products * (double)value[AXIS_ELEMENT]);
}

static double forward_flops(const belay_call *call) { return flops(call, 1, 1); }
static double backward_flops(const belay_call *call) { return flops(call, 3, 2); }

#define DENSE_INPUTS (BELAY_INPUT(BELAY_ATTENTION_SPANS) | BELAY_INPUT(BELAY_ATTENTION_KEEP))
#define FLOAT_INPUTS (BELAY_ALL_INPUTS & ~DENSE_INPUTS & ~BELAY_INPUT(BELAY_ATTENTION_MASK))

const belay_kernel belay_kernel_attention = {
    .name = "attention",
    .run = run_forward,
    .strided = BELAY_ALL_OPERANDS & ~DENSE_INPUTS,
    .converts = FLOAT_INPUTS | BELAY_ALL_OUTPUTS,
    .flops = forward_flops,
};

const belay_kernel belay_kernel_attention_backward = {
    .name = "attention_backward",
    .run = run_backward,
    .strided = (BELAY_ALL_INPUTS & ~DENSE_INPUTS) | BELAY_OUTPUT(0),
    .converts = FLOAT_INPUTS | BELAY_OUTPUT(0),
    .updates = BELAY_OUTPUT(3),
    .flops = backward_flops,
};
