// Questions about a view.
#ifndef OPDEV_TENSOR_VIEW_UTILS_H_
#define OPDEV_TENSOR_VIEW_UTILS_H_

#include "common_types.h"

namespace op {

inline bool IsContiguous(const aclTensor *tensor) {
  return tensor != nullptr && belay_tensor_is_dense(&tensor->GetTensor()->Fresh());
}

}  // namespace op

#endif  // OPDEV_TENSOR_VIEW_UTILS_H_
