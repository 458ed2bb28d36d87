// Checks for a hand-written phase one. Each leaves a message and then does `then`.
#ifndef ACLNN_KERNELS_COMMON_OP_ERROR_CHECK_H_
#define ACLNN_KERNELS_COMMON_OP_ERROR_CHECK_H_

#include "../../aclnn/opdev/common_types.h"
#include "../../aclnn/opdev/op_log.h"

#define OP_CHECK_NULL(pointer, then) \
  OP_CHECK((pointer) != nullptr, OP_LOGE(ACLNN_ERR_PARAM_NULLPTR, "%s is null", #pointer), then)

#define OP_CHECK_DTYPE_NOT_SUPPORT(tensor, types, then)                                    \
  OP_CHECK(std::count((types).begin(), (types).end(), (tensor)->GetDataType()) > 0,        \
           OP_LOGE(ACLNN_ERR_PARAM_INVALID, "%s has type %s, which is not in %s", #tensor, \
                   op::ToString((tensor)->GetDataType()).GetString(), #types),             \
           then)

#define OP_CHECK_DTYPE_NOT_MATCH(tensor, type, then)                                              \
  OP_CHECK(                                                                                       \
      (tensor)->GetDataType() == (type),                                                          \
      OP_LOGE(ACLNN_ERR_PARAM_INVALID, "%s has type %s, but must have %s", #tensor,               \
              op::ToString((tensor)->GetDataType()).GetString(), op::ToString(type).GetString()), \
      then)

#define OP_CHECK_SHAPE_NOT_EQUAL(first, second, then)                                 \
  OP_CHECK((first)->GetViewShape() == (second)->GetViewShape(),                       \
           OP_LOGE(ACLNN_ERR_PARAM_INVALID, "%s has shape %s, but %s has %s", #first, \
                   op::ToString((first)->GetViewShape()).GetString(), #second,        \
                   op::ToString((second)->GetViewShape()).GetString()),               \
           then)

// These two keep the message of the call that failed, and log their own.
#define OP_CHECK_INFERSHAPE(has_failed, then, ...) \
  OP_CHECK(!(has_failed), ACL_APP_LOG(ACL_ERROR, __VA_ARGS__), then)
#define OP_CHECK_ADD_TO_LAUNCHER_LIST_AICORE OP_CHECK_INFERSHAPE

#endif  // ACLNN_KERNELS_COMMON_OP_ERROR_CHECK_H_
