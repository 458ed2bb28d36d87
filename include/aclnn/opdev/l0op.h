// The basic l0op:: steps. belay/steps.h has the contracts. Each gives null on failure.
#ifndef OPDEV_L0OP_H_
#define OPDEV_L0OP_H_

#include "../../belay/steps.h"
#include "op_executor.h"

namespace op::internal {

template <class Step, class... Rest>
const aclTensor *Take(Step step, aclOpExecutor *executor, const aclTensor *x, Rest... rest) {
  return Wrap<aclTensor>(step(Unwrap(executor), Unwrap(x), rest...));
}

}  // namespace op::internal

namespace l0op {

inline const aclTensor *Contiguous(const aclTensor *x, aclOpExecutor *executor) {
  return op::internal::Take(belay_step_contiguous, executor, x);
}

inline const aclTensor *ViewCopy(const aclTensor *x, const aclTensor *y, aclOpExecutor *executor) {
  return op::internal::Take(belay_step_view_copy, executor, x, op::internal::Unwrap(y));
}

inline const aclTensor *Cast(const aclTensor *self, op::DataType dstDtype,
                             aclOpExecutor *executor) {
  return op::internal::Take(belay_step_cast, executor, self, op::ToAclDataType(dstDtype));
}

inline const aclTensor *Reshape(const aclTensor *x, const aclIntArray *shape,
                                aclOpExecutor *executor) {
  return op::internal::Take(belay_step_reshape, executor, x, shape);
}
inline const aclTensor *Reshape(const aclTensor *x, const op::Shape &shape,
                                aclOpExecutor *executor) {
  const aclIntArray dims(shape.c.dims, shape.GetDimNum());
  return Reshape(x, &dims, executor);
}

inline const aclTensor *Transpose(const aclTensor *x, const aclIntArray *perm,
                                  aclOpExecutor *executor) {
  return op::internal::Take(belay_step_transpose, executor, x, nullptr, perm);
}
inline const aclTensor *Transpose(const aclTensor *x, const aclTensor *y, const aclTensor *perm,
                                  aclOpExecutor *executor) {
  return op::internal::Take(belay_step_transpose, executor, x, op::internal::Unwrap(y), perm);
}

inline const aclTensor *Slice(const aclTensor *x, const aclIntArray *offsets,
                              const aclIntArray *size, aclOpExecutor *executor) {
  return op::internal::Take(belay_step_slice, executor, x, nullptr, offsets, size);
}
inline const aclTensor *Slice(const aclTensor *x, const aclTensor *y, const aclTensor *offset,
                              const aclTensor *size, aclOpExecutor *executor) {
  return op::internal::Take(belay_step_slice, executor, x, op::internal::Unwrap(y), offset, size);
}

inline const aclTensor *TransData(const aclTensor *x, op::Format dstPrimaryFormat, int64_t groups,
                                  aclOpExecutor *executor) {
  return op::internal::Take(belay_step_trans_data, executor, x, op::ToAclFormat(dstPrimaryFormat),
                            groups, false);
}
inline const aclTensor *TransDataSpecial(const aclTensor *x, op::Format dstPrimaryFormat,
                                         int64_t groups, aclOpExecutor *executor) {
  return op::internal::Take(belay_step_trans_data, executor, x, op::ToAclFormat(dstPrimaryFormat),
                            groups, true);
}

inline const aclTensor *ReFormat(const aclTensor *x, const op::Format &format,
                                 aclOpExecutor *executor = nullptr) {
  return op::internal::Take(belay_step_reformat, executor, x, op::ToAclFormat(format));
}

}  // namespace l0op

#endif  // OPDEV_L0OP_H_
