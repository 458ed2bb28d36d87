// A fused operator in C: two built-in formulas and a kernel of its own.
#include <math.h>

#include "aclnn_bias_silu_norm.h"
#include "belay/expect.h"
#include "belay/launcher.h"

// Each block normalises its share of the rows.
static belay_status normalise(const belay_block *block) {
  const belay_view *h = &block->inputs[0].view;
  const double eps = block->attributes[0].real;
  const int64_t width = h->dims[h->rank - 1];
  int64_t begin = 0;
  int64_t end = 0;
  belay_block_share(block, h->numel / width, &begin, &end);
  for (int64_t row = begin; row < end; ++row) {
    const float *from = (const float *)h->data + row * width;
    float *to = (float *)block->outputs[0].view.data + row * width;
    double sum = eps;
    for (int64_t i = 0; i < width; ++i) sum += (double)from[i] * from[i];
    for (int64_t i = 0; i < width; ++i) to[i] = (float)(from[i] / sqrt(sum));
  }
  return BELAY_OK;
}

enum { X, BIAS, EPS, OUT };

// Runs once for each new set of shapes. Later calls get its plan from the cache.
static belay_status plan(belay_executor *ex, const belay_value *values) {
  const belay_tensor *x = values[X].tensor;
  const belay_tensor *out = values[OUT].tensor;
  BELAY_TRY(belay_expect_rank(x, 1, BELAY_MAX_RANK));
  BELAY_TRY(belay_expect_shape(out, &x->shape));
  if (belay_tensor_numel(x) == 0) return BELAY_OK;

  // The conversions, the strides and both formulas become one task.
  const belay_tensor *bias = belay_broadcast(ex, values[BIAS].tensor, &x->shape);
  const belay_tensor *sum = belay_map(ex, belay_formula_find("add"), ACL_FLOAT, x, bias);
  const belay_tensor *h = belay_map(ex, belay_formula_find("silu"), ACL_FLOAT, sum);

  const belay_tensor *y = belay_temporary(ex, ACL_FLOAT, &x->shape);
  const belay_launcher launcher = {.name = "normalise", .run = normalise};
  const belay_op_args args = {.inputs = BELAY_OP_ARGS(BELAY_TENSOR_ARG(h)),
                              .outputs = BELAY_OP_ARGS(BELAY_TENSOR_ARG(y)),
                              .attributes = BELAY_OP_ARGS(BELAY_REAL_ARG(values[EPS].real))};
  BELAY_TRY(belay_executor_add_launcher(ex, &launcher, &args));

  // If `out` is dense float32, the kernel writes straight to it.
  return belay_assign(ex, out, y);
}

#define FLOATS (BELAY_HALVES | BELAY_DTYPE(ACL_FLOAT))

static const belay_param params[] = {
    [X] = {.name = "x", .flags = BELAY_PARAM_READ, .dtypes = FLOATS},
    [BIAS] = {.name = "bias", .flags = BELAY_PARAM_READ, .dtypes = FLOATS},
    [EPS] = {.name = "eps", .kind = BELAY_PARAM_REAL},
    [OUT] = {.name = "out", .flags = BELAY_PARAM_WRITTEN, .dtypes = FLOATS},
};

static const belay_operator declaration = {.name = "aclnnBiasSiluNorm",
                                           .params = params,
                                           .param_count = BELAY_COUNT_OF(params),
                                           .plan = plan};

aclnnStatus aclnnBiasSiluNormGetWorkspaceSize(const aclTensor *x, const aclTensor *bias, double eps,
                                              aclTensor *out, uint64_t *workspaceSize,
                                              aclOpExecutor **executor) {
  const belay_argument arguments[] = {
      {.handle = x}, {.handle = bias}, {.real = eps}, {.handle = out}};
  return belay_operator_prepare(&declaration, arguments, workspaceSize, executor);
}

aclnnStatus aclnnBiasSiluNorm(void *workspace, uint64_t workspaceSize, aclOpExecutor *executor,
                              aclrtStream stream) {
  return belay_operator_launch(&declaration, workspace, workspaceSize, executor, stream);
}
