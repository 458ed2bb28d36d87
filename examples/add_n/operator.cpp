// The host side, written as it would be for an NPU.
#include "aclnn_add_n.h"
#include "opdev/l0op.h"
#include "opdev/make_op_executor.h"
#include "opdev/op_dfx.h"

namespace l0op {

OP_TYPE_REGISTER(AddN);

static const aclTensor *AddN(const aclTensorList *tensors, double scale, aclOpExecutor *executor) {
  L0_DFX(AddN, tensors, scale);
  aclTensor *sum = executor->AllocTensor(op::DT_FLOAT, op::FORMAT_ND, op::FORMAT_ND);
  CHECK_RET(sum != nullptr, nullptr);
  aclnnStatus status = INFER_SHAPE(AddN, OP_INPUT(tensors), OP_OUTPUT(sum));
  CHECK_RET(status == ACLNN_SUCCESS, nullptr);
  status = ADD_TO_LAUNCHER_LIST_AICORE(AddN, OP_INPUT(tensors), OP_OUTPUT(sum), OP_ATTR(scale));
  return status == ACLNN_SUCCESS ? sum : nullptr;
}

}  // namespace l0op

aclnnStatus aclnnAddNGetWorkspaceSize(const aclTensorList *tensors, double scale, aclTensor *out,
                                      uint64_t *workspaceSize, aclOpExecutor **executor) {
  L2_DFX_PHASE_1(aclnnAddN, DFX_IN(tensors, scale), DFX_OUT(out));
  OP_CHECK(tensors != nullptr && out != nullptr,
           OP_LOGE(ACLNN_ERR_PARAM_NULLPTR, "%s is null", out ? "tensors" : "out"),
           return ACLNN_ERR_PARAM_NULLPTR);
  OP_CHECK(tensors->Size() > 0, OP_LOGE(ACLNN_ERR_PARAM_INVALID, "tensors is empty"),
           return ACLNN_ERR_PARAM_INVALID);
  auto owner = CREATE_EXECUTOR();
  CHECK_RET(owner.get() != nullptr, ACLNN_ERR_INNER_CREATE_EXECUTOR);

  op::FVector<const aclTensor *> floats;
  for (uint64_t k = 0; k < tensors->Size(); ++k) {
    const aclTensor *dense = l0op::Contiguous((*tensors)[k], owner.get());
    CHECK_RET(dense != nullptr, ACLNN_ERR_PARAM_NULLPTR);
    floats.push_back(l0op::Cast(dense, op::DT_FLOAT, owner.get()));
    CHECK_RET(floats.back() != nullptr, ACLNN_ERR_PARAM_INVALID);
  }
  const aclTensorList *list = owner->AllocTensorList(floats.data(), floats.size());
  CHECK_RET(list != nullptr, ACLNN_ERR_INNER_NULLPTR);
  const aclTensor *sum = l0op::AddN(list, scale, owner.get());
  CHECK_RET(sum != nullptr, ACLNN_ERR_PARAM_INVALID);
  sum = l0op::Cast(sum, out->GetDataType(), owner.get());
  CHECK_RET(sum != nullptr && l0op::ViewCopy(sum, out, owner.get()) != nullptr,
            ACLNN_ERR_PARAM_INVALID);

  *workspaceSize = owner->GetWorkspaceSize();
  owner.ReleaseTo(executor);
  return ACLNN_SUCCESS;
}

aclnnStatus aclnnAddN(void *workspace, uint64_t workspaceSize, aclOpExecutor *executor,
                      aclrtStream stream) {
  L2_DFX_PHASE_2(aclnnAddN);
  return CommonOpExecutorRun(workspace, workspaceSize, executor, stream);
}
