// The kernel and the shape rule, registered under the type AddN.
#include <algorithm>

#include "kernel_operator_list_tensor_intf.h"
#include "opdev/op_arg_def.h"

namespace {

belay_status AddNKernel(const belay_block *block) {
  AscendC::ListTensorDesc inputs(block->inputs[0].list, block->inputs[0].list_length);
  const belay_view &out = block->outputs[0].view;
  const auto scale = static_cast<float>(block->attributes[0].real);
  int64_t begin = 0;
  int64_t end = 0;
  belay_block_share(block, out.numel, &begin, &end);

  auto *sum = static_cast<float *>(out.data);
  std::fill(sum + begin, sum + end, 0.0F);
  for (uint32_t k = 0; k < inputs.GetSize(); ++k) {
    const float *x = inputs.GetDataPtr<float>(k);
    for (int64_t i = begin; i < end; ++i) sum[i] += x[i];
  }
  for (int64_t i = begin; i < end; ++i) sum[i] *= scale;
  return BELAY_OK;
}

belay_status AddNShape(const belay_op_args *args) {
  const aclTensorList &inputs = *op::TensorListAt(args->inputs, 0);
  const op::Shape &shape = inputs[0]->GetViewShape();
  for (uint64_t k = 1; k < inputs.Size(); ++k) {
    if (inputs[k]->GetViewShape() == shape) continue;
    return belay_fail(BELAY_INVALID_ARGUMENT, "tensors[%d] has shape %s, but tensors[0] has %s",
                      static_cast<int>(k), op::ToString(inputs[k]->GetViewShape()).GetString(),
                      op::ToString(shape).GetString());
  }
  return belay_tensor_resize(&op::TensorAt(args->outputs, 0)->c, &shape.c);
}

}  // namespace

BELAY_REGISTER_KERNEL(AddN, AddNKernel);
BELAY_REGISTER_INFER_SHAPE(AddN, AddNShape);
