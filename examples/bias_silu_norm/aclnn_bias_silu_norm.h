#ifndef ACLNN_BIAS_SILU_NORM_H_
#define ACLNN_BIAS_SILU_NORM_H_

#include "aclnn/aclnn_base.h"

#ifdef __cplusplus
extern "C" {
#endif

// h = silu(x + bias), and out = h / sqrt(sum(h * h) + eps) along the last dimension.
// The tensors are float32, float16 or bfloat16, with any strides. `bias` broadcasts to `x`.
ACLNN_API aclnnStatus aclnnBiasSiluNormGetWorkspaceSize(const aclTensor *x, const aclTensor *bias,
                                                        double eps, aclTensor *out,
                                                        uint64_t *workspaceSize,
                                                        aclOpExecutor **executor);
ACLNN_API aclnnStatus aclnnBiasSiluNorm(void *workspace, uint64_t workspaceSize,
                                        aclOpExecutor *executor, aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif  // ACLNN_BIAS_SILU_NORM_H_
