// What the tests of the C++ face share.
#ifndef BELAY_TESTS_SUPPORT_FACE_H_
#define BELAY_TESTS_SUPPORT_FACE_H_

#include <algorithm>
#include <vector>

#include "acl/acl.h"
#include "aclnn/opdev/framework_op.h"
#include "aclnn/opdev/l0op.h"
#include "aclnn/opdev/make_op_executor.h"
#include "aclnn/opdev/op_dfx.h"

// Last, because cmocka's macros take names that the standard library uses.
#include "support/tensors.h"

using Values = std::vector<double>;

inline test_dims Dims(const op::Shape &shape) {
  test_dims dims = {shape.c.rank, {}};
  std::copy_n(shape.c.dims, shape.c.rank, dims.dims);
  return dims;
}

inline test_tensor *Input(const op::Shape &shape, const Values &values,
                          aclDataType dtype = ACL_FLOAT, test_layout layout = TEST_DENSE) {
  assert_int_equal(shape.GetShapeSize(), values.size());
  return test_input_values(dtype, Dims(shape), layout, values.data());
}

inline test_tensor *Output(const op::Shape &shape, aclDataType dtype = ACL_FLOAT,
                           test_layout layout = TEST_DENSE) {
  return test_output(dtype, Dims(shape), layout);
}

#define assert_holds(tensor, ...)                          \
  do {                                                     \
    const Values &held = __VA_ARGS__;                      \
    assert_int_equal((tensor)->numel, held.size());        \
    std::copy(held.begin(), held.end(), (tensor)->values); \
    test_check((tensor), 0);                               \
  } while (0)

#define assert_text(text, expected) assert_string_equal((text).GetString(), (expected))

// Asserts that `call` gives null, and a message that contains `fragment`.
#define assert_refused(call, fragment) assert_fails((call) == nullptr, true, (fragment))

// Ends phase one, runs phase two and waits.
inline int Finish(UniqueExecutor &owner) {
  test_workspace_size = owner->GetWorkspaceSize();
  owner.ReleaseTo(&test_executor);
  return test_finish(ACLNN_SUCCESS, CommonOpExecutorRun);
}

// y = factor * x + addend, on float32. The factor is an attribute, and the addend an optional
// input.
inline belay_status ScaleKernel(const belay_block *block) {
  const auto *x = static_cast<const float *>(block->inputs[0].view.data);
  auto *y = static_cast<float *>(block->outputs[0].view.data);
  const bool adds = block->input_count > 1 && belay_view_present(&block->inputs[1].view);
  const float addend = adds ? *static_cast<const float *>(block->inputs[1].view.data) : 0;
  int64_t begin = 0;
  int64_t end = 0;
  belay_block_share(block, block->outputs[0].view.numel, &begin, &end);
  for (int64_t i = begin; i < end; ++i)
    y[i] = static_cast<float>(block->attributes[0].real) * x[i] + addend;
  return BELAY_OK;
}

OP_TYPE_REGISTER(Scale);
BELAY_REGISTER_KERNEL(Scale, ScaleKernel);

inline aclTensor *Scale(const aclTensor *x, double factor, aclOpExecutor *executor) {
  L0_DFX(Scale, x, factor);
  aclTensor *y = executor->AllocTensor(x->GetViewShape(), op::DT_FLOAT);
  assert_ok(
      ADD_TO_LAUNCHER_LIST_AICORE(Scale, OP_INPUT(x, OP_EMPTY_ARG), OP_OUTPUT(y), OP_ATTR(factor)));
  return y;
}

#endif  // BELAY_TESTS_SUPPORT_FACE_H_
