// Large operators through the C interface, for a machine whose PyTorch is not torch-npu's.
#include <math.h>

#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_copy.h"
#include "aclnnop/aclnn_flash_attention_score.h"
#include "aclnnop/aclnn_mm.h"
#include "aclnnop/aclnn_normal.h"
#include "aclnnop/aclnn_reduce_sum.h"
#include "aclnnop/aclnn_softmax.h"
#include "belay/tensor.h"
#include "bench.h"
#include "device.h"

typedef aclnnStatus phase_two(void *, uint64_t, aclOpExecutor *, aclrtStream);

static uint64_t needed_bytes;
static aclOpExecutor *executor;

static int finish(aclnnStatus status, phase_two *launch) {
  static void *workspace;
  static uint64_t workspace_bytes;
  if (status == 0 && needed_bytes > workspace_bytes) {
    if (workspace) (void)aclrtFree(workspace);
    status = aclrtMalloc(&workspace, needed_bytes, ACL_MEM_MALLOC_HUGE_FIRST);
    workspace_bytes = needed_bytes;
  }
  return status ? status : launch(workspace, needed_bytes, executor, bench_stream());
}

#define RUN(op, ...) finish(op##GetWorkspaceSize(__VA_ARGS__, &needed_bytes, &executor), op)

int64_t bench_tensor(int64_t dtype, int64_t is_transposed, int64_t rank, int64_t d0, int64_t d1,
                     int64_t d2, int64_t d3) {
  const int64_t dims[] = {d0, d1, d2, d3};
  const int64_t count = belay_dims_product(dims, rank);
  void *memory = NULL;
  if (!bench_stream() ||
      failed(aclrtMalloc(&memory, (size_t)belay_dtype_bytes((aclDataType)dtype, count), 0)))
    return -1;
  aclTensor *tensor = aclCreateTensor(dims, (uint64_t)rank, (aclDataType)dtype,
                                      is_transposed ? (const int64_t[]){1, d0} : NULL, 0,
                                      ACL_FORMAT_ND, &count, 1, memory);
  if (dtype != ACL_BOOL && failed(RUN(aclnnInplaceNormal, tensor, 0, 1, count, 0))) return -1;
  return (int64_t)(intptr_t)tensor;
}

static int attend(aclTensor *const *t) {
  enum { CAUSAL_FROM_THE_TOP = 2 };
  const int64_t *dims = ((const belay_tensor *)t[0])->shape.dims;
  return RUN(aclnnFlashAttentionScore, t[0], t[1], t[2], NULL, NULL, NULL, t[3], NULL,
             1 / sqrt((double)dims[3]), 1, INT32_MAX, 0, dims[1], "BNSD", 0, CAUSAL_FROM_THE_TOP,
             t[4], t[5], NULL, t[6]);
}

static int run_once(bench_work work, aclTensor *const *t, const aclScalar *one) {
  switch (work) {
    case BENCH_ADD: return RUN(aclnnAdd, t[0], t[1], one, t[2]);
    case BENCH_SUM: return RUN(aclnnReduceSum, t[0], NULL, false, ACL_FLOAT, t[1]);
    case BENCH_COPY: return RUN(aclnnInplaceCopy, t[1], t[0]);
    case BENCH_SOFTMAX: return RUN(aclnnSoftmax, t[0], -1, t[1]);
    case BENCH_PRODUCT: return RUN(aclnnMm, t[0], t[1], t[2], 0);
    default: return attend(t);
  }
}

int64_t bench_operator(int64_t work, int64_t tensors, int64_t count) {
  aclScalar *one = aclCreateScalar(&(float){1}, ACL_FLOAT);
  int status = 0;
  for (int64_t i = 0; i < count && status == 0; ++i)
    status = run_once((bench_work)work, (aclTensor *const *)(intptr_t)tensors, one);
  const bool has_failed = failed(status) || failed(aclrtSynchronizeStream(bench_stream()));
  aclDestroyScalar(one);
  return has_failed ? -1 : 0;
}
