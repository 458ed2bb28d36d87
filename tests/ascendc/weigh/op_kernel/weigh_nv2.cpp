// Each block does one element, by way of the workspace.
#include "kernel_operator.h"

extern "C" __global__ __aicore__ void weigh_nv2(GM_ADDR parts, GM_ADDR offset, GM_ADDR before,
                                                GM_ADDR after, GM_ADDR workspace, GM_ADDR data) {
  using T = DTYPE_TOTAL;
  GET_TILING_DATA(tiling, data);
  const int64_t index = AscendC::GetBlockIdx();
  AscendC::ListTensorDesc list(parts);
  AscendC::GlobalTensor<T> part, spare;
  spare.SetGlobalBuffer(reinterpret_cast<T *>(AscendC::GetUserWorkspace(workspace) + 64 * index));
  T sum = 0;
  for (uint32_t i = 0; i < list.GetSize(); ++i) {
    part.SetGlobalBuffer(list.GetDataPtr<T>(i));
    sum += part.GetValue(index) * static_cast<T>(tiling.inner.weights[i]);
  }
  if (TILING_KEY_IS(1)) spare.SetValue(0, sum);
  if (TILING_KEY_IS(2)) spare.SetValue(0, -sum);
  reinterpret_cast<T *>(after)[index] =
      reinterpret_cast<T *>(before)[index] + spare.GetValue(0) +
      (tiling.hasOffset ? reinterpret_cast<T *>(offset)[index] : 0);
}
