// Copies that an operator makes itself. belay/steps.h has the contracts.
#ifndef OPDEV_FRAMEWORK_OP_H_
#define OPDEV_FRAMEWORK_OP_H_

#include "../../belay/steps.h"
#include "op_executor.h"

namespace op {

inline const aclTensor *CopyToNpu(const aclTensor *src, aclOpExecutor *executor) {
  return internal::Wrap<aclTensor>(
      belay_step_upload(internal::Unwrap(executor), internal::Unwrap(src)));
}

inline const aclTensor *CopyToNpuSync(const aclTensor *src, aclOpExecutor *executor) {
  return internal::Wrap<aclTensor>(
      belay_step_upload_now(internal::Unwrap(executor), internal::Unwrap(src)));
}

inline aclnnStatus CopyNpuToNpu(const aclTensor *src, const aclTensor *dst,
                                aclOpExecutor *executor) {
  return belay_step_copy_bytes(internal::Unwrap(executor), internal::Unwrap(src),
                               internal::Unwrap(dst));
}

}  // namespace op

#endif  // OPDEV_FRAMEWORK_OP_H_
