// The kernels that hand a task's operands to belay_gemm.
#include "kernels/matmul/matmul.h"

#include "kernels/walk.h"

double belay_matmul_flops(const belay_call *call) {
  const belay_view *a = &call->inputs[0];
  return 2 * (double)call->outputs[0].numel * (double)a->dims[a->rank - 1];
}

// Completes `gemm`, which has its B, alpha and beta, from the operands that all these kernels have.
static void describe(const belay_call *call, belay_gemm *gemm) {
  const belay_view *c = &call->outputs[0];
  gemm->m = c->dims[c->rank - 2];
  gemm->n = c->dims[c->rank - 1];
  gemm->k = call->inputs[0].dims[c->rank - 1];
  gemm->a = belay_view_matrix(&call->inputs[0]);
  gemm->c = belay_view_matrix(c);
  gemm->addend = belay_view_matrix(&call->inputs[2]);
}

void belay_matmul_describe(const belay_call *call, bool b_has_batch, belay_gemm *gemm,
                           belay_gemm_batch *out_batch) {
  describe(call, gemm);
  const belay_view *c = &call->outputs[0];
  const belay_view *views[] = {&call->inputs[0], &call->inputs[1], c, &call->inputs[2]};
  out_batch->rank = c->rank - 2;
  for (int64_t d = 0; d < out_batch->rank; ++d) {
    out_batch->dims[d] = c->dims[d];
    for (int k = 0; k < BELAY_GEMM_OPERANDS; ++k) {
      const bool has_batch = k == BELAY_GEMM_B ? b_has_batch : views[k]->rank == c->rank;
      out_batch->strides[k][d] = has_batch ? views[k]->strides[d] : 0;
    }
  }
}

static belay_status multiply(const belay_call *call, belay_gemm *gemm) {
  belay_gemm_batch batch;
  belay_matmul_describe(call, !gemm->b.fill, gemm, &batch);
  return belay_gemm_run_batch(gemm, &batch);
}

static float factor(const belay_view *view) {
  return belay_view_present(view) ? (float)belay_view_f64(view) : 1;
}

static belay_status run_matmul(const belay_call *call) {
  const belay_matmul_params *params = call->params;
  return multiply(call, &(belay_gemm){.b = belay_view_factor(&call->inputs[1], params->cut),
                                      .alpha = factor(&call->inputs[3]),
                                      .beta = factor(&call->inputs[4]),
                                      .in_pairs = params->in_pairs});
}

const belay_kernel belay_kernel_matmul = {
    .name = "matmul",
    .run = run_matmul,
    .flags = BELAY_KERNEL_READS_ALL | BELAY_KERNEL_STRIDES_DECIDE_ROUNDING,
    .strided = BELAY_ALL_OPERANDS,
    .converts = BELAY_INPUT(0) | BELAY_INPUT(1) | BELAY_INPUT(2) | BELAY_OUTPUT(0),
    .addends = BELAY_INPUT(2),
    .flops = belay_matmul_flops,
};

belay_quantized belay_quantized_describe(const belay_call *call) {
  const belay_quantized_params *params = call->params;
  const belay_matrix integers = belay_view_factor(&call->inputs[1], params->cut);
  belay_quantized weights = {
      .data = integers.data,
      .bits = belay_dtype_bits(integers.dtype),
      .row_stride = integers.row_stride,
      .column_stride = integers.column_stride,
      .runs = integers.runs,
      .group_size = params->group_size,
      .scales = belay_view_matrix(&call->inputs[3]),
      .offsets = belay_view_matrix(&call->inputs[4]),
  };
  if (integers.dtype == ACL_INT32) {
    const bool packs_rows = params->packs_rows;
    weights.bits = 4;
    weights.runs.width *= BELAY_INT4_PER_WORD;
    weights.runs.stride *= BELAY_INT4_PER_WORD;
    weights.row_stride = packs_rows ? 1 : BELAY_INT4_PER_WORD * weights.row_stride;
    weights.column_stride = packs_rows ? BELAY_INT4_PER_WORD * weights.column_stride : 1;
  }
  return weights;
}

static belay_status run_quantized(const belay_call *call) {
  const belay_quantized weights = belay_quantized_describe(call);
  return multiply(call,
                  &(belay_gemm){.b = belay_quantized_matrix(&weights), .alpha = 1, .beta = 1});
}

const belay_kernel belay_kernel_quantized_matmul = {
    .name = "quantized_matmul",
    .run = run_quantized,
    .flags = BELAY_KERNEL_READS_ALL | BELAY_KERNEL_STRIDES_DECIDE_ROUNDING,
    .strided = BELAY_ALL_OPERANDS,
    .flops = belay_matmul_flops,
};

static void describe_integers(void *context, int64_t index, belay_gemm *gemm) {
  const belay_call *call = context;
  const belay_matmul_params *params = call->params;
  *gemm = (belay_gemm){.b = belay_view_factor(&call->inputs[1], params->cut),
                       .alpha = 1,
                       .beta = 1,
                       .column_scales = belay_view_matrix(&call->inputs[3]),
                       .row_scales = belay_view_matrix(&call->inputs[4])};
  describe(call, gemm);
  const belay_view *c = &call->outputs[0];
  belay_matrix *matrices[] = {&gemm->a,          &gemm->b, &gemm->addend, &gemm->column_scales,
                              &gemm->row_scales, &gemm->c};
  for (int32_t d = c->rank - 3; d >= 0; index /= c->dims[d--]) {
    for (int32_t i = 0; i <= call->input_count; ++i) {
      const belay_view *view = i < call->input_count ? &call->inputs[i] : c;
      if (!matrices[i]->data) continue;
      matrices[i]->data = (const char *)matrices[i]->data +
                          index % c->dims[d] * view->strides[d] * gemm_type_size(view->dtype);
    }
  }
}

static belay_status run_integers(const belay_call *call) {
  const belay_view *c = &call->outputs[0];
  return belay_gemm_run_each(belay_dims_product(c->dims, c->rank - 2), describe_integers,
                             (void *)call);
}

const belay_kernel belay_kernel_integer_matmul = {
    .name = "integer_matmul",
    .run = run_integers,
    .flags = BELAY_KERNEL_READS_ALL,
    .strided = BELAY_ALL_OPERANDS,
    .flops = belay_matmul_flops,
};
