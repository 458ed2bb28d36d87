// aclOpExecutor: allocators, views, the workspace, reuse and the cache.
#include "aclnnop/aclnn_add.h"
#include "support/face.h"

namespace {

using op::Shape;

// Reads a host tensor back through a queued copy, after its executor has gone.
#define assert_uploads(call, ...)                                                          \
  do {                                                                                     \
    UniqueExecutor owner;                                                                  \
    const aclTensor *host = owner->call;                                                   \
    assert_int_equal(host->GetPlacement(), gert::kOnHost);                                 \
    test_tensor *y = Output(host->GetViewShape(), op::ToAclDataType(host->GetDataType())); \
    l0op::ViewCopy(host, y->handle, owner.get());                                          \
    assert_ok(Finish(owner));                                                              \
    assert_holds(y, __VA_ARGS__);                                                          \
  } while (0)

template <class T>
void CheckHostTensorOf(T first, double expected) {
  const T values[] = {first, T(0), T(1)};
  assert_uploads(AllocHostTensor(values, 3, op::DT_DOUBLE), {expected, 0, 1});
  assert_uploads(ConvertToTensor(values + 1, 2, op::DT_BF16), {0, 1});
  aclOpExecutor executor;
  assert_refused(executor.AllocHostTensor(static_cast<const T *>(nullptr), 3, op::DT_INT64),
                 "value is null");
}

void host_tensors_convert_their_values(void **) {
  CheckHostTensorOf<int64_t>(-5000000000, -5e9);
  CheckHostTensorOf<uint64_t>(UINT64_MAX, 0x1p64);
  CheckHostTensorOf<bool>(true, 1);
  CheckHostTensorOf<char>('A', 65);
  CheckHostTensorOf<int32_t>(-70000, -70000);
  CheckHostTensorOf<uint32_t>(4000000000U, 4e9);
  CheckHostTensorOf<int16_t>(-300, -300);
  CheckHostTensorOf<uint16_t>(60000, 60000);
  CheckHostTensorOf<int8_t>(-100, -100);
  CheckHostTensorOf<uint8_t>(200, 200);
  CheckHostTensorOf<double>(0.1, 0.1);
  CheckHostTensorOf<float>(0.1F, 0.1F);
  CheckHostTensorOf<op::fp16_t>(-1.5, -1.5);
  CheckHostTensorOf<op::bfloat16>(3e38, 0x1.c4p127);

  int64_t ten[10] = {INT64_MAX, 1, 2, 3, 4, 5, 6, 7, 8, 9};
  aclOpExecutor executor;
  const aclTensor *tensor = executor.AllocHostTensor(ten, 10, op::DT_INT64);
  assert_true(tensor->GetViewShape() == Shape({10}) && tensor->GetStorageAddr() != ten);
  assert_memory_equal(tensor->GetData(), ten, sizeof ten);
  assert_refused(executor.AllocHostTensor(ten, 10, op::DT_STRING), "no fixed size");
}

void host_tensors_of_a_shape_start_as_zeros(void **) {
  assert_uploads(AllocHostTensor({2, 2}, op::DT_INT16), {0, 0, 0, 0});
  aclOpExecutor executor;
  aclTensor *tensor = executor.AllocHostTensor({1, 1, 1, 1, 8}, {1, 3, 1, 1}, op::DT_FLOAT,
                                               op::FORMAT_NC1HWC0, op::FORMAT_NCHW);
  assert_true(tensor->GetOriginalShape()[1] == 3 &&
              tensor->GetStorageFormat() == op::FORMAT_NC1HWC0);
  assert_ok(tensor->SetData(7, 1.0F, op::DT_FLOAT));
  assert_refused(executor.AllocHostTensor({INT64_MAX, 2}, op::DT_FLOAT), "at most 2^56");
}

void arrays_and_scalars_become_tensors(void **) {
  const int64_t ints[] = {3, -4};
  const bool bools[] = {false, true};
  const float floats[] = {1.5F, -2.5F};
  const op::fp16_t halves[] = {0.5};
  const op::bfloat16 bfloats[] = {-8};
  const aclFp16Array fp16_array(halves, 1);
  const aclBf16Array bf16_array(bfloats, 1);
  aclOpExecutor other;
  assert_uploads(ConvertToTensor(other.AllocIntArray(ints, 2), op::DT_FLOAT16), {3, -4});
  assert_uploads(ConvertToTensor(other.AllocBoolArray(bools, 2), op::DT_INT32), {0, 1});
  assert_uploads(ConvertToTensor(other.AllocFloatArray(floats, 2), op::DT_INT8), {1, -2});
  assert_uploads(ConvertToTensor(&fp16_array, op::DT_FLOAT), {0.5});
  assert_uploads(ConvertToTensor(&bf16_array, op::DT_FLOAT), {-8});
  const aclScalar *scalars[] = {other.AllocScalar(2.5), other.AllocScalar(ints, op::DT_INT64)};
  assert_uploads(ConvertToTensor(scalars[0], op::DT_FLOAT), {2.5});
  assert_uploads(ConvertToTensor((*other.AllocScalarList(scalars, 2))[1], op::DT_FLOAT), {3});
  assert_refused(other.ConvertToTensor(static_cast<const aclScalar *>(nullptr), op::DT_FLOAT),
                 "value is null");
  assert_refused(other.AllocIntArray(nullptr, 1), "value is null");
  assert_fails(aclDestroyScalar(scalars[0]), 161002, "belongs to an executor");
}

void views_share_memory(void **) {
  test_tensor *x = Input({6}, {1, 2, 3, 4, 5, 6});
  test_tensor *y = Output({2, 2});
  UniqueExecutor owner("views");
  const aclTensor *tail = owner->CreateView(x->handle, {5}, 1);
  assert_true(tail->IsView() && tail->GetStorage() == x->handle->GetStorage());
  const aclTensor *square = owner->CreateView(Scale(tail, 10, owner.get()), {2, 2}, 1);
  assert_refused(owner->CreateView(x->handle, {2}, -1), "offset is -1");
  assert_refused(owner->CreateView(nullptr, {2}, 0), "tensor is null");
  l0op::ViewCopy(square, y->handle, owner.get());
  assert_ok(Finish(owner));
  assert_holds(y, {30, 40, 50, 60});
}

// Two temporaries that are alive together, and a third that fusion removes.
struct Chain {
  test_tensor *x = Input({3}, {1, 2, 3});
  test_tensor *y = Output({3});
  aclOpExecutor executor;
  aclTensor *first = Scale(x->handle, 2, &executor);
  aclTensor *second = Scale(first, 3, &executor);
  const aclTensor *result = l0op::ViewCopy(Scale(second, 5, &executor), y->handle, &executor);
};

void an_author_can_run_the_executor(void **) {
  Chain chain;
  aclOpExecutor &executor = chain.executor;
  assert_int_equal(executor.GetMagicNumber(), BELAY_MAGIC_EXECUTOR);
  assert_int_equal(executor.GetWorkspaceSize(), 128);
  assert_true(executor.GetWorkspaceOffsets() == op::FVector<uint64_t>({0, 64}));
  assert_fails(executor.Run(), 161002, "workspaceSize is 0");

  char *workspace = static_cast<char *>(test_allocate_device(128));
  assert_fails(executor.UpdateTensorAddr(workspace, 127), 161002, "asked for 128");
  assert_ok(executor.UpdateTensorAddr(workspace, 128));
  assert_true(executor.GetWorkspaceAddr() == workspace &&
              chain.second->GetStorageAddr() == workspace + 64);
  executor.SetStream(test_stream());
  assert_ptr_equal(executor.GetStream(), test_stream());
  assert_ok(executor.Run());
  assert_holds(chain.y, {30, 60, 90});

  assert_refused(l0op::ViewCopy(chain.first, chain.y->handle, &executor), "sealed");
  assert_fails(aclDestroyAclOpExecutor(&executor), 161002, "caller's storage");
}

void an_author_can_move_temporaries(void **) {
  Chain chain;
  aclOpExecutor &executor = chain.executor;
  assert_fails(executor.SetWorkspaceOffsets({0}), 161002, "has 2 temporaries");
  assert_fails(executor.SetWorkspaceOffsets({32, 32}), 161002, "would overlap");
  assert_fails(executor.SetWorkspaceOffsets({0, 65}), 161002, "multiple of 16");
  assert_ok(executor.SetWorkspaceOffsets({1024, 16}));
  assert_true(executor.GetWorkspaceSize() == 1088 && chain.first->GetWorkspaceOffset() == 1024);
  assert_true(executor.GetWorkspaceOffsets() == op::FVector<uint64_t>({1024, 16}));

  test_tensor *workspace = test_input(ACL_FLOAT, Dims({272}), TEST_DENSE, 0, 0);
  assert_ok(CommonOpExecutorRun(workspace->device, 1088, &executor, test_stream()));
  assert_holds(chain.y, {30, 60, 90});
  const double *memory = test_download(workspace);
  assert_true(memory[256] == 2 && memory[4] == 6 && memory[0] == 0);
}

void the_graph_shows_what_fused(void **) {
  Chain chain;
  const op::KernelGraph *graph = chain.executor.GetGraph();
  assert_true(graph->GetNodeCount() == 4 && graph->GetTaskCount() == 3);
  assert_string_equal(graph->GetTask(2).name, "Scale");
  assert_int_equal(graph->GetTask(2).call.outputs[0].numel, 3);
  assert_null(graph->GetTask(3).name);
}

void a_relation_follows_its_output(void **) {
  test_tensor *x = Input({2}, {1, 2});
  test_tensor *y = Output({2}, ACL_FLOAT, TEST_PADDED);
  test_tensor *other = Output({2}, ACL_FLOAT, TEST_PADDED);
  aclOpExecutor executor;
  const aclTensor *middle = Scale(x->handle, 4, &executor);
  middle->SetFromWorkspace(false);
  middle->SetStorageAddr(y->device);
  middle->SetStorageOffset(y->offset);
  assert_ok(executor.AddTensorRelation(y->handle, middle));
  assert_ok(executor.SetIOTensorList());
  assert_true(executor.GetInputTensors() == op::FVector<const aclTensor *>({x->handle}));
  assert_true(executor.GetOutputTensors() == op::FVector<const aclTensor *>({y->handle}));
  assert_int_equal(executor.GetWorkspaceSize(), 0);

  assert_fails(executor.RepeatRunWithCache(nullptr, test_stream()), 161002,
               "not been made repeatable");
  assert_true(executor.CheckLauncherRepeatable() && !executor.IsRepeatable());
  assert_ok(executor.SetRepeatable());
  assert_true(executor.IsRepeatable());
  assert_ok(executor.RepeatRunWithCache(nullptr, test_stream()));
  assert_holds(y, {4, 8});
  y->handle->SetStorageAddr(other->device);
  assert_ok(executor.UpdateStorageAddr());
  assert_ok(executor.RepeatRunWithCache(nullptr, test_stream()));
  assert_holds(other, {4, 8});

  aclOpExecutor second;
  assert_fails(
      second.AddTensorRelation(y->handle, Scale(Input({3}, {1, 2, 3})->handle, 1, &second)), 161002,
      "hold tensorMiddle");
}

void a_temporary_can_be_given_an_address(void **) {
  test_tensor *y = Output({2});
  UniqueExecutor owner;
  const aclTensor *result = Scale(Input({2}, {1, 2})->handle, 3, owner.get());
  result->SetFromWorkspace(false);
  result->SetStorageAddr(y->device);
  assert_ok(Finish(owner));
  assert_holds(y, {3, 6});
}

// An operator that counts how often its body runs, and lets a test act on its executor.
int compositions = 0;
void (*meddle)(aclOpExecutor *) = nullptr;

aclnnStatus aclnnScaleGetWorkspaceSize(const aclTensor *self, const aclScalar *factor,
                                       aclTensor *out, uint64_t *workspaceSize,
                                       aclOpExecutor **executor) {
  L2_DFX_PHASE_1(aclnnScale, DFX_IN(self, factor), DFX_OUT(out));
  ++compositions;
  auto owner = CREATE_EXECUTOR();
  l0op::ViewCopy(Scale(self, factor->ToDouble(), owner.get()), out, owner.get());
  if (meddle) std::exchange(meddle, nullptr)(owner.get());
  *workspaceSize = owner->GetWorkspaceSize();
  if (factor->ToBool()) owner.ReleaseTo(executor);
  return ACLNN_SUCCESS;
}

aclnnStatus aclnnScale(void *workspace, uint64_t workspaceSize, aclOpExecutor *executor,
                       aclrtStream stream) {
  L2_DFX_PHASE_2(aclnnScale);
  return CommonOpExecutorRun(workspace, workspaceSize, executor, stream);
}

// Whether a call on new tensors had to run the body.
bool Composes(double factor) {
  const int before = compositions;
  test_tensor *y = Output({2});
  assert_ok(
      TEST_RUN(aclnnScale, Input({2}, {1, 2})->handle, test_scalar(ACL_FLOAT, factor), y->handle));
  assert_holds(y, {factor, 2 * factor});
  return compositions > before;
}

void phase_one_uses_the_cache(void **) {
  belay_cache_clear();
  assert_true(Composes(2) && !Composes(2) && Composes(3) && !Composes(2));
  // The same handle twice is another plan.
  test_tensor *x = Input({2}, {1, 2});
  assert_ok(TEST_RUN(aclnnScale, x->handle, test_scalar(ACL_FLOAT, 5), x->handle));
  assert_holds(x, {5, 10});
  assert_true(Composes(5));
  assert_fails(TEST_RUN(aclnnScale, x->handle, test_scalar(ACL_FLOAT, 0), x->handle), 561102,
               "ReleaseTo");
}

void an_author_can_steer_the_cache(void **) {
  belay_cache_clear();
  meddle = [](aclOpExecutor *executor) {
    assert_null(executor->GetOpExecCache());
    assert_ok(executor->FinalizeCache());
    assert_true(executor->GetOpExecCache() &&
                executor->GetOpExecCache() == GetOpExecCacheFromExecutor(executor));
    assert_int_equal(belay_cache_read_counts().plans, 0);
    assert_ok(executor->AddCache());
    assert_int_equal(belay_cache_read_counts().plans, 1);
    assert_ok(executor->DeleteCache());
    assert_int_equal(belay_cache_read_counts().plans, 0);
  };
  assert_true(Composes(2) && Composes(2) && !Composes(2));
  meddle = [](aclOpExecutor *executor) {
    executor->AbandonCache(true);
    assert_fails(executor->AddCache(), 161002, "abandoned");
    assert_fails(executor->SetRepeatable(), 561000, "cannot be repeated");
  };
  assert_true(Composes(3) && Composes(3));
  meddle = [](aclOpExecutor *executor) { assert_ok(executor->SetWorkspaceOffsets({})); };
  assert_true(Composes(4) && Composes(4));
  assert_fails(aclOpExecutor().AddCache(), 161002, "never declared");
}

void contexts_name_the_phases(void **) {
  aclOpExecutor *released = test_executor;
  InitL2Phase1Context("aclnnNamed", &released);
  assert_null(released);
  UniqueExecutor owner("ignored");
  op::internal::OpLogInfo info = owner->GetLogInfo();
  assert_true(info.l2ApiName == std::string("aclnnNamed") && info.phase == 1 &&
              info.l2SequenceCounter > 0);
  InitL0Context("Step", owner.get());
  assert_string_equal(owner->GetLogInfo().l0Name, "Step");
  assert_fails(owner->AddToKernelLauncherList(new op::KernelLauncher()), 561003, "Step: ");
  info.l2SequenceCounter = 99;
  owner->SetLogInfo(info);
  InitL2Phase2Context("aclnnNamed", owner.get());
  assert_true(owner->GetLogInfo().l2SequenceCounter == 99 && owner->GetLogInfo().phase == 2);
  assert_fails(CommonOpExecutorRun(nullptr, 0, owner.get(), nullptr), 561003, "aclnnNamed: Step: ");
}

void a_unique_executor_owns_it_until_release(void **) {
  const aclOpExecutor *dropped = UniqueExecutor().get();
  assert_int_equal(dropped->GetMagicNumber(), BELAY_MAGIC_DEAD);
  UniqueExecutor first("owner");
  aclOpExecutor *executor = first.get();
  UniqueExecutor second(std::move(first));
  aclOpExecutor *released = nullptr;
  second.ReleaseTo(&released);
  assert_true(released == executor && second.get() == nullptr);
  assert_fails(CommonOpExecutorRun(nullptr, 0, nullptr, nullptr), 161001, "executor is null");
  assert_ok(aclDestroyAclOpExecutor(released));
}

void methods_work_on_a_built_in_executor(void **) {
  test_tensor *x = Input({2}, {1, 2});
  test_tensor *y = Output({2});
  assert_ok(aclnnAddGetWorkspaceSize(x->handle, x->handle, test_scalar(ACL_FLOAT, 2), y->handle,
                                     &test_workspace_size, &test_executor));
  assert_int_equal(test_executor->GetInputTensors().size(), 2);
  assert_ptr_equal(test_executor->GetOutputTensors()[0], y->handle);
  assert_string_equal(test_executor->GetLogInfo().l2ApiName, "aclnnAdd");
  assert_ok(test_finish(ACLNN_SUCCESS, CommonOpExecutorRun));
  assert_holds(y, {3, 6});
}

}  // namespace

int main() {
  const CMUnitTest tests[] = {
      TEST_CASE(host_tensors_convert_their_values),
      TEST_CASE(host_tensors_of_a_shape_start_as_zeros),
      TEST_CASE(arrays_and_scalars_become_tensors),
      TEST_CASE(views_share_memory),
      TEST_CASE(an_author_can_run_the_executor),
      TEST_CASE(an_author_can_move_temporaries),
      TEST_CASE(the_graph_shows_what_fused),
      TEST_CASE(a_relation_follows_its_output),
      TEST_CASE(a_temporary_can_be_given_an_address),
      TEST_CASE(phase_one_uses_the_cache),
      TEST_CASE(an_author_can_steer_the_cache),
      TEST_CASE(contexts_name_the_phases),
      TEST_CASE(a_unique_executor_owns_it_until_release),
      TEST_CASE(methods_work_on_a_built_in_executor),
  };
  return TEST_MAIN(tests);
}
