// Custom kernels, the five kinds of launcher, and the basic steps.
#include <atomic>
#include <memory>
#include <numeric>
#include <stdexcept>

#include "aclnnop/aclnn_copy.h"
#include "aclnnop/aclnn_nonzero.h"
#include "aclnnop/aclnn_normal.h"
#include "aclnnop/aclnn_uniform.h"
#include "aclnnop/aclnn_upsample_bilinear_2d.h"
#include "kernel_operator_list_tensor_intf.h"
#include "support/face.h"

namespace {

using op::KernelLauncher;
using op::OpArgContext;
using op::OpArgList;
using op::Shape;

bool HasTask(const aclOpExecutor *executor, belay_task_kind kind) {
  const op::KernelGraph *graph = executor->GetGraph();
  for (size_t i = 0; i < graph->GetTaskCount(); ++i)
    if (graph->GetTask(i).kind == kind) return true;
  return false;
}

Values Count(size_t length) {
  Values values(length);
  std::iota(values.begin(), values.end(), 1);
  return values;
}

void ai_core_kernels_take_any_operands(void **) {
  test_tensor *x = Input({2, 2}, {1, 2, 3, 4}, ACL_FLOAT, TEST_PERMUTED);
  test_tensor *y = Output({2, 2}, ACL_FLOAT, TEST_GAPPED);
  UniqueExecutor owner;
  {
    // The host tensor ends before the task runs.
    const aclScalar addend(100);
    const aclTensor host(&addend, op::DT_FLOAT);
    OpArgContext args(OP_INPUT(x->handle, &host), OP_OUTPUT(y->handle), OP_ATTR(2));
    assert_ok(owner->AddToKernelLauncherList(
        CreatAiCoreKernelLauncher("Scale", ScaleOpTypeId(), owner.get(), &args)));
  }
  assert_ok(Finish(owner));
  assert_holds(y, {102, 104, 106, 108});
  assert_refused(CreatAiCoreKernelLauncher("Scale", ScaleOpTypeId(), nullptr, nullptr),
                 "executor is null");
}

void blocks_get_their_index_attributes_and_lists(void **) {
  test_tensor *members[] = {Input({2, 3}, Count(6), ACL_INT32, TEST_PERMUTED),
                            Input({}, {7}, ACL_INT32)};
  test_tensor *y = Output({5}, ACL_INT64);
  UniqueExecutor owner;
  const auto token = std::make_shared<int>(0);
  const auto kernel = [token](const belay_block &block) {
    AscendC::ListTensorDesc list(block.inputs[0].list, block.inputs[0].list_length, 2);
    const belay_attribute *a = block.attributes;
    const int64_t facts[] = {list.GetDataPtr<int32_t>(0)[1] + 10 * list.GetDataPtr<int32_t>(1)[0],
                             static_cast<const int64_t *>(a[0].data)[1] + a[0].count,
                             a[1].name == std::string("mode") &&
                                 static_cast<const char *>(a[1].data) == std::string("fast"),
                             a[2].integer + block.impl_mode + block.exec_mode,
                             block.workspace[0].view.numel + block.count};
    static_cast<int64_t *>(block.outputs[0].view.data)[block.index] = facts[block.index];
    return BELAY_OK;
  };
  OpArgContext args(
      OP_INPUT(test_list(members, 2)), OP_OUTPUT(y->handle),
      OP_WORKSPACE(owner->AllocTensor({100}, op::DT_INT8)),
      OP_ATTR_NAMES({"pads", "mode", "alpha"}),
      OP_ATTR(test_ints(Dims({5, 40})), std::string("fast"), test_scalar(ACL_FLOAT, 1000)),
      OP_OPTION(op::OpImplMode::IMPL_MODE_HIGH_PRECISION),
      OP_MODE(op::OpExecMode::OP_EXEC_MODE_HF32T), OP_BLOCKS(5));
  assert_ok(owner->AddToKernelLauncherList(new KernelLauncher(kernel, &args)));
  assert_int_equal(token.use_count(), 3);
  assert_ok(Finish(owner));
  assert_holds(y, {72, 42, 1, 1005, 105});
  assert_int_equal(token.use_count(), 2);
}

void the_configuration_sets_the_blocks(void **) {
  UniqueExecutor owner;
  op::OpConfigInfo config = owner->GetOpConfigInfo();
  config.aivNum = 300;
  config.isDeterministicOn = true;
  owner->SetOpConfigInfo(config);
  assert_int_equal(owner->GetOpConfigInfo().aivNum, 300);
  Values order;
  assert_ok(owner->AddToKernelLauncherList(new KernelLauncher([&order](const belay_block &block) {
    order.push_back(static_cast<double>(block.index + 1));
    return BELAY_OK;
  })));
  assert_ok(Finish(owner));
  assert_true(order == Count(300));
}

void a_kernel_failure_reaches_the_wait(void **) {
  UniqueExecutor owner;
  auto *launcher = new KernelLauncher([](const belay_block &block) {
    if (block.index == 7) throw std::runtime_error("no");
    return BELAY_OK;
  });
  launcher->SetRepeatable(false);
  assert_ok(owner->AddToKernelLauncherList(launcher));
  assert_false(owner->CheckLauncherRepeatable());
  assert_fails(Finish(owner), 507035, "block 7: the kernel threw: no");

  aclOpExecutor first;
  assert_fails(first.AddToKernelLauncherList(nullptr), 161001, "launcher is null");
  aclOpExecutor second;
  aclOpExecutor *executor = &second;
  assert_fails(ADD_TO_LAUNCHER_LIST_AICPU(Scale, OP_ATTR_NAMES({"one"}), OP_ATTR(1, 2)), 561104,
               "only 1 names");
}

belay_status KeepPositive(const belay_block *block) {
  const belay_view &x = block->inputs[0].view;
  const auto *from = static_cast<const float *>(x.data);
  auto *to = static_cast<float *>(block->outputs[0].view.data);
  block->shape[0] = block->count;
  block->shape[1] = std::copy_if(from, from + x.numel, to, [](float v) { return v > 0; }) - to;
  return BELAY_OK;
}

void ai_cpu_kernels_report_a_shape(void **) {
  test_tensor *y = Output({4});
  UniqueExecutor owner;
  const aclTensor *shape = owner->AllocTensor({9}, op::DT_INT64);
  OpArgContext args(OP_INPUT(Input({4}, {-1, 2, 0, 4})->handle), OP_OUTPUT(y->handle),
                    OP_OUTSHAPE({shape, 0}));
  const uint32_t type = belay_op_type_register("KeepPositive");
  assert_ok(belay_op_type_set_kernel(type, KeepPositive));
  assert_ok(
      owner->AddToKernelLauncherListAiCpu(static_cast<int32_t>(type), new KernelLauncher(), &args));
  assert_true(HasTask(owner.get(), BELAY_TASK_AI_CPU));
  assert_ok(Finish(owner));
  assert_true(y->handle->GetViewShape() == Shape({2}) && test_download(y)[1] == 4);
}

void dvpp_and_copy_tasks(void **) {
  test_tensor *x = Input({2}, {1, 2});
  test_tensor *y = Output({2});
  test_tensor *z = Output({2});
  UniqueExecutor owner;
  OpArgContext args(OP_INPUT(x->handle), OP_OUTPUT(y->handle), OP_ATTR(3));
  assert_ok(owner->AddToKernelLauncherListDvpp(ScaleOpTypeId(), new KernelLauncher(), &args));
  OpArgList outputs = OpArgList::Of(z->handle);
  OpArgList none;
  assert_ok(
      owner->AddToKernelLauncherListCopyTask(0, new KernelLauncher(), args.outputs, outputs, none));
  assert_true(HasTask(owner.get(), BELAY_TASK_DVPP));
  assert_true(HasTask(owner.get(), BELAY_TASK_COPY));
  assert_ok(Finish(owner));
  assert_holds(z, {3, 6});
}

OP_TYPE_REGISTER(Random);

void dsa_tasks_draw_what_the_operators_do(void **) {
  test_tensor *uniform = Output({64});
  test_tensor *normal = Output({64});
  test_tensor *mask = Output({2}, ACL_UINT8);
  UniqueExecutor owner;
  aclOpExecutor *executor = owner.get();
  OpArgContext args(OP_OUTPUT(uniform->handle), OP_ATTR(42, 8, -1.0, 3.0));
  assert_ok(executor->AddToKernelLauncherList(
      CreatDSAKernelLauncher("Random", RandomOpTypeId(), DSA_TASK_UNIFORM, executor, &args)));
  assert_ok(ADD_TO_LAUNCHER_LIST_DSA(Random, DSA_TASK_NORMAL, OP_OUTPUT(normal->handle),
                                     OP_ATTR(42, 8, 5.0, 2.0)));
  assert_ok(ADD_TO_LAUNCHER_LIST_DSA(Random, DSA_TASK_BITMASK, OP_OUTPUT(mask->handle),
                                     OP_ATTR(42, 8, 0.0)));
  assert_true(HasTask(executor, BELAY_TASK_DSA));
  assert_ok(Finish(owner));
  assert_holds(mask, {255, 255});

  test_tensor *expected = Output({64});
  assert_ok(TEST_RUN(aclnnInplaceUniform, expected->handle, -1.0, 3.0, 42, 8));
  assert_memory_equal(test_download(uniform), test_download(expected), 64 * sizeof(double));
  assert_ok(TEST_RUN(aclnnInplaceNormal, expected->handle, 5, 2, 42, 8));
  assert_memory_equal(test_download(normal), test_download(expected), 64 * sizeof(double));
}

#define assert_kind(kind, name, ...)                                                    \
  assert_ok(name##GetWorkspaceSize(__VA_ARGS__, &test_workspace_size, &test_executor)); \
  assert_true(HasTask(test_executor, kind));                                            \
  assert_ok(aclDestroyAclOpExecutor(test_executor))

void built_in_operators_use_every_kind(void **) {
  aclTensor *x = Input({1, 1, 2, 2}, Count(4))->handle;
  assert_kind(BELAY_TASK_AI_CORE, aclnnInplaceCopy, Output({1, 1, 2, 2}, ACL_INT8)->handle, x);
  assert_kind(BELAY_TASK_COPY, aclnnInplaceCopy, Output({1, 1, 2, 2})->handle, x);
  assert_kind(BELAY_TASK_DSA, aclnnInplaceUniform, x, 0, 1, 1, 0);
  assert_kind(BELAY_TASK_DSA, aclnnInplaceNormal, x, 0, 1, 1, 0);
  assert_kind(BELAY_TASK_AI_CPU, aclnnNonzero, x, Output({4, 4}, ACL_INT64)->handle);
  assert_kind(BELAY_TASK_DVPP, aclnnUpsampleBilinear2d, x, test_ints(Dims({4, 4})), false, 0, 0,
              Output({1, 1, 4, 4})->handle);
}

belay_status RepeatShape(const belay_op_args *args) {
  const int64_t times = args->attributes.items[0].value.integer;
  if (times < 0) return belay_fail(BELAY_INVALID_ARGUMENT, "times is negative");
  const Shape shape = {times, op::TensorAt(args->inputs, 0)->Numel()};
  return belay_tensor_resize(&op::TensorAt(args->outputs, 0)->c, &shape.c);
}

OP_TYPE_REGISTER(Repeat);
BELAY_REGISTER_INFER_SHAPE(Repeat, RepeatShape);

void shapes_are_inferred_by_type(void **) {
  aclOpExecutor executor;
  const aclTensor *x = executor.AllocTensor({2, 3}, op::DT_FLOAT);
  aclTensor *y = executor.AllocTensor(op::DT_FLOAT, op::FORMAT_ND, op::FORMAT_ND);
  OpArgContext args(OP_INPUT(x), OP_OUTPUT(y), OP_ATTR(4));
  assert_ok(InferShape(RepeatOpTypeId(), args.inputs, args.outputs, args.attrs));
  assert_true(y->GetViewShape() == Shape({4, 6}) && y->GetStorageShape() == Shape({4, 6}));
  assert_fails(INFER_SHAPE(Repeat, OP_INPUT(x), OP_OUTPUT(y), OP_ATTR(-1)), 561001,
               "Repeat: times is negative");
  assert_fails(INFER_SHAPE(Scale, OP_INPUT(x), OP_OUTPUT(y)), 561001,
               "(Scale), which has no shape rule");
  assert_string_equal(belay_op_type_name(RepeatOpTypeId()), "Repeat");
}

void the_basic_steps_fuse_into_one_task(void **) {
  test_tensor *x = Input({2, 6}, Count(12), ACL_FLOAT16, TEST_PADDED);
  test_tensor *y = Output({2, 2}, ACL_INT32, TEST_GAPPED);
  UniqueExecutor owner;
  aclOpExecutor *executor = owner.get();
  const aclTensor *t = l0op::Cast(l0op::Contiguous(x->handle, executor), op::DT_INT32, executor);
  assert_refused(l0op::Reshape(t, Shape({5}), executor), "cannot be reshaped to [5]");
  assert_refused(l0op::Transpose(t, test_ints(Dims({1, 1})), executor), "twice");
  assert_refused(l0op::Slice(t, test_ints(Dims({0, 5})), test_ints(Dims({1, 2})), executor),
                 "do not lie");
  assert_refused(l0op::Contiguous(nullptr, executor), "null");
  assert_refused(l0op::ReFormat(t, op::FORMAT_NCHW, executor), "needs rank 4");
  t = l0op::Transpose(l0op::Reshape(t, test_ints(Dims({2, -1, 3})), executor),
                      test_ints(Dims({2, 1, 0})), executor);
  t = l0op::Slice(t, test_ints(Dims({1, 1, 0})), test_ints(Dims({-1, 1, 2})), executor);
  t = l0op::ReFormat(l0op::Reshape(t, Shape({2, 2}), executor), op::FORMAT_NC, executor);
  assert_int_equal(t->GetStorageFormat(), op::FORMAT_NC);
  assert_ptr_equal(l0op::ViewCopy(t, y->handle, executor), y->handle);
  assert_true(executor->GetGraph()->GetTaskCount() == 1 && executor->GetWorkspaceSize() == 0);
  assert_ok(Finish(owner));
  assert_holds(y, {5, 11, 6, 12});
}

void steps_can_fill_a_given_tensor(void **) {
  aclTensor *x = Input({2, 2}, Count(4))->handle;
  test_tensor *y = Output({2, 2});
  test_tensor *z = Output({1, 2});
  UniqueExecutor owner;
  const auto host = [&](const Shape &list) {
    return owner->ConvertToTensor(list.c.dims, 2, op::DT_INT32);
  };
  assert_refused(l0op::Transpose(x, y->handle, Input({2}, {1, 0}, ACL_INT64)->handle, owner.get()),
                 "host tensor");
  assert_non_null(l0op::Transpose(x, y->handle, host({1, 0}), owner.get()));
  assert_non_null(l0op::Slice(x, z->handle, host({1, 0}), host({1, 2}), owner.get()));
  assert_ok(Finish(owner));
  assert_holds(y, {1, 3, 2, 4});
  assert_holds(z, {3, 4});
}

// Converts the numbers from 1 up, and checks that they come back. Gives the storage.
Values Converted(const Shape &shape, op::Format from, op::Format to, const Shape &stored,
                 bool special = false) {
  const Values values = Count(static_cast<size_t>(shape.GetShapeSize()));
  test_tensor *flat = Output({stored.GetShapeSize()});
  test_tensor *back = Output(shape);
  UniqueExecutor owner;
  const aclTensor *x = l0op::ReFormat(Input(shape, values)->handle, from);
  const aclTensor *y = (special ? l0op::TransDataSpecial : l0op::TransData)(x, to, 1, owner.get());
  assert_true(y && y->GetStorageShape() == stored && y->GetStorageFormat() == to);
  l0op::ViewCopy(owner->CreateView(y, {stored.GetShapeSize()}, 0), flat->handle, owner.get());
  l0op::ViewCopy(l0op::TransData(y, from, 1, owner.get()), back->handle, owner.get());
  assert_ok(Finish(owner));
  assert_holds(back, values);
  const double *storage = test_download(flat);
  return {storage, storage + flat->numel};
}

void formats_convert_both_ways(void **) {
  assert_true(Converted({1, 2, 1, 2}, op::FORMAT_NCHW, op::FORMAT_NHWC, {1, 1, 2, 2}) ==
              Values({1, 3, 2, 4}));
  // Channel 9 of pixel 1, and the padding after channel 9 of pixel 0.
  Values s = Converted({1, 10, 1, 2}, op::FORMAT_NCHW, op::FORMAT_NC1HWC0, {1, 2, 1, 2, 8});
  assert_true(s[16 + 8 + 1] == 20 && s[16 + 2] == 0);
  s = Converted({1, 1, 2, 10}, op::FORMAT_NHWC, op::FORMAT_NC1HWC0, {1, 1, 1, 2, 16}, true);
  assert_true(s[16 + 9] == 20 && s[10] == 0);
  // Row 17, column 9 of the second matrix.
  s = Converted({2, 18, 10}, op::FORMAT_ND, op::FORMAT_FRACTAL_NZ, {2, 2, 2, 16, 8});
  assert_true(s[512 + 256 + 128 + 8 + 1] == 360);
  // Filter 2, channel 1, tap 1.
  s = Converted({3, 2, 1, 2}, op::FORMAT_NCHW, op::FORMAT_FRACTAL_Z, {2, 1, 16, 8});
  assert_true(s[128 + 2 * 8 + 1] == 12);
  assert_true(Converted({1, 2, 3, 1, 1}, op::FORMAT_NCDHW, op::FORMAT_NDC1HWC0,
                        {1, 3, 1, 1, 1, 8})[17] == 6);
  assert_true(Converted({1, 2, 3, 1, 1}, op::FORMAT_NCDHW, op::FORMAT_FRACTAL_Z_3D,
                        {3, 1, 16, 8})[257] == 6);
  aclOpExecutor executor;
  assert_refused(l0op::TransData(Output({4})->handle, op::FORMAT_NC1HWC0, 1, &executor),
                 "cannot be rearranged");
  assert_refused(l0op::TransData(Output({4})->handle, op::FORMAT_FRACTAL_Z, 2, &executor),
                 "groups is 2");
}

void framework_copies_prevent_reuse(void **) {
  const float values[] = {1, 2};
  test_tensor *y = Output({2});
  test_tensor *z = Output({2}, ACL_INT32);
  UniqueExecutor owner;
  const aclTensor *host = owner->AllocHostTensor(values, 2, op::DT_FLOAT);
  assert_refused(op::CopyToNpu(y->handle, owner.get()), "must be on the host");
  assert_true(owner->CheckLauncherRepeatable());
  l0op::ViewCopy(op::CopyToNpu(host, owner.get()), y->handle, owner.get());
  const aclTensor *uploaded = op::CopyToNpuSync(host, owner.get());
  void *memory = uploaded->GetStorageAddr();
  assert_ok(op::CopyNpuToNpu(uploaded, z->handle, owner.get()));
  assert_fails(aclSetAclOpExecutorRepeatable(owner.get()), 561000, "cannot be repeated");
  assert_ok(Finish(owner));
  assert_holds(y, {1, 2});
  assert_holds(z, {0x3f800000, 0x40000000});
  assert_ok(aclrtFree(memory));

  aclOpExecutor executor;
  l0op::ViewCopy(y->handle, y->handle, &executor);
  assert_false(executor.CheckLauncherRepeatable());
}

}  // namespace

int main() {
  const CMUnitTest tests[] = {
      TEST_CASE(ai_core_kernels_take_any_operands),
      TEST_CASE(blocks_get_their_index_attributes_and_lists),
      TEST_CASE(the_configuration_sets_the_blocks),
      TEST_CASE(a_kernel_failure_reaches_the_wait),
      TEST_CASE(ai_cpu_kernels_report_a_shape),
      TEST_CASE(dvpp_and_copy_tasks),
      TEST_CASE(dsa_tasks_draw_what_the_operators_do),
      TEST_CASE(built_in_operators_use_every_kind),
      TEST_CASE(shapes_are_inferred_by_type),
      TEST_CASE(the_basic_steps_fuse_into_one_task),
      TEST_CASE(steps_can_fill_a_given_tensor),
      TEST_CASE(formats_convert_both_ways),
      TEST_CASE(framework_copies_prevent_reuse),
  };
  return TEST_MAIN(tests);
}
