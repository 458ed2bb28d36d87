// The product by groups, which finds their sizes when it runs.
#include <inttypes.h>

#include "kernels/matmul/group_list.h"
#include "kernels/matmul/matmul.h"
#include "kernels/walk.h"

belay_status belay_group_list_refused(const int64_t fault[4]) {
  return belay_fail(BELAY_KERNEL_FAULT,
                    "groupList[%" PRId64 "] is %" PRId64 ", but must be from %" PRId64
                    " to %" PRId64,
                    fault[0], fault[1], fault[2], fault[3]);
}

static belay_view member_of(belay_view stack, int64_t index) {
  if (!belay_view_present(&stack)) return stack;
  stack.data = (char *)stack.data + index * stack.strides[0] * belay_dtype_bits(stack.dtype) / 8;
  stack.numel /= *stack.dims++;
  ++stack.strides;
  --stack.rank;
  return stack;
}

void belay_group_call_init(belay_group_call *one, const belay_call *call, int64_t group) {
  const belay_group_params *params = call->params;
  const bool is_stacked = call->input_count == BELAY_GROUP_SHARED + BELAY_GROUP_OWN;
  const belay_view *own =
      call->inputs + BELAY_GROUP_SHARED + (is_stacked ? 0 : group * BELAY_GROUP_OWN);
  one->inputs[0] = call->inputs[BELAY_GROUP_A];
  for (int i = 0; i < BELAY_GROUP_OWN; ++i)
    one->inputs[1 + i] = member_of(own[i], is_stacked ? group : 0);
  one->output = params->splits_depth ? member_of(call->outputs[0], group) : call->outputs[0];
  if (params->accumulates) one->inputs[2] = one->output;
  one->call = (belay_call){.inputs = one->inputs,
                           .outputs = &one->output,
                           .input_count = 1 + BELAY_GROUP_OWN,
                           .output_count = 1,
                           .params = &params->weights};
}

typedef struct grouping {
  const belay_call *call;
  belay_group_list list, order;
  int64_t end;  // of the groups so far
  int64_t described;
  belay_quantized weights[BELAY_GEMM_MAX_JOBS];  // in turn
} grouping;

static void describe_group(void *context, int64_t index, belay_gemm *gemm) {
  grouping *g = context;
  const belay_group_params *params = g->call->params;
  const int64_t start = g->end;
  g->end = belay_group_entry(&g->list, index) + (g->list.lists_sizes ? start : 0);
  if (g->end == start && !params->splits_depth) return;

  belay_group_call one;
  belay_group_call_init(&one, g->call,
                        g->order.entries ? belay_group_entry(&g->order, index) : index);
  *gemm = (belay_gemm){.b = belay_view_factor(&one.inputs[1], params->weights.cut),
                       .alpha = 1,
                       .beta = 1,
                       .in_pairs = true};
  belay_gemm_batch no_batch;
  belay_matmul_describe(&one.call, false, gemm, &no_batch);
  if (params->splits_depth) {
    gemm->k = g->end - start;
    gemm->a.data = belay_matrix_at(&gemm->a, 0, start);
    gemm->b.data = belay_matrix_at(&gemm->b, start, 0);
    return;
  }
  gemm->m = g->end - start;
  gemm->a.data = belay_matrix_at(&gemm->a, start, 0);
  gemm->c.data = belay_matrix_at(&gemm->c, start, 0);
  if (gemm->a.dtype == ACL_INT8) {
    gemm->column_scales = belay_view_matrix(&one.inputs[3]);
    gemm->row_scales = belay_view_matrix(&g->call->inputs[BELAY_GROUP_ROW_SCALES]);
    if (gemm->row_scales.data) gemm->row_scales.data = belay_matrix_at(&gemm->row_scales, start, 0);
  } else if (belay_view_present(&one.inputs[3])) {
    belay_quantized *weights = &g->weights[g->described++ % BELAY_GEMM_MAX_JOBS];
    *weights = belay_quantized_describe(&one.call);
    gemm->b = belay_quantized_matrix(weights);
  }
}

static belay_group_list list_of(const belay_view *view, bool lists_sizes) {
  if (!belay_view_present(view)) return (belay_group_list){0};
  return (belay_group_list){view->data, view->numel, view->strides[0], view->dtype == ACL_INT64,
                            lists_sizes};
}

static belay_status run(const belay_call *call) {
  const belay_group_params *params = call->params;
  const belay_view *out = &call->outputs[0];
  grouping g;
  g.call = call;
  g.list = list_of(&call->inputs[BELAY_GROUP_LIST], params->lists_sizes);
  g.order = list_of(&call->inputs[BELAY_GROUP_ORDER], false);
  g.end = g.described = 0;
  const int64_t total = call->inputs[BELAY_GROUP_A].dims[params->splits_depth];
  int64_t start = 0, size = 0, fault[4];
  if (!belay_group_find(&g.list, 0, total, &start, &size, fault))
    return belay_group_list_refused(fault);
  for (int64_t i = 0; i < g.order.count; ++i) {
    const int64_t group = belay_group_entry(&g.order, i);
    if (group < 0 || group >= params->count)
      return belay_group_list_refused((int64_t[]){i, group, 0, params->count - 1});
  }
  BELAY_TRY(belay_gemm_run_each(g.list.count, describe_group, &g));
  if (params->clears_rest && g.end < total)
    memset(belay_view_at(out, g.end * out->dims[1]), 0,
           (size_t)belay_dtype_bytes(out->dtype, (total - g.end) * out->dims[1]));
  return BELAY_OK;
}

const belay_kernel belay_kernel_grouped_matmul = {
    .name = "grouped_matmul",
    .run = run,
    .flags = BELAY_KERNEL_STRIDES_DECIDE_ROUNDING,
    .strided = BELAY_ALL_OPERANDS,
    .updates = BELAY_OUTPUT(0),
};
