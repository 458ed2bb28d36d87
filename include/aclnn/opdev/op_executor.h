// aclOpExecutor and its kin, over belay/executor.h, which has the contract of each call.
//
// An allocator gives null on failure, and what it gives lives as long as the executor.
#ifndef OPDEV_OP_EXECUTOR_H_
#define OPDEV_OP_EXECUTOR_H_

#include <memory>

#include "common_types.h"
#include "kernel_launcher.h"
#include "op_cache.h"
#include "op_config.h"
#include "op_errno.h"

struct BELAY_FACE aclOpExecutor {
  aclOpExecutor() { belay_executor_init(&c, nullptr); }
  ~aclOpExecutor() { belay_executor_deinit(&c); }
  BELAY_PINNED(aclOpExecutor);

  // ---- Temporaries and views

  aclTensor *AllocTensor(const op::Shape &shape, op::DataType dataType,
                         op::Format format = op::FORMAT_ND) {
    return AllocTensor(shape, shape, dataType, format, format);
  }
  aclTensor *AllocTensor(const op::Shape &storageShape, const op::Shape &originShape,
                         op::DataType dataType, op::Format storageFormat, op::Format originFormat) {
    return Alloc(BELAY_ON_DEVICE, storageShape, originShape, dataType, storageFormat, originFormat);
  }
  aclTensor *AllocTensor(op::DataType dataType, op::Format storageFormat, op::Format originFormat) {
    return AllocTensor(op::Shape(), op::Shape(), dataType, storageFormat, originFormat);
  }
  aclTensor *CreateView(const aclTensor *tensor, const op::Shape &shape, int64_t offset) {
    return op::internal::Wrap<aclTensor>(
        belay_executor_alloc_view(&c, op::internal::Unwrap(tensor), &shape.c, offset));
  }
  aclnnStatus AddTensorRelation(const aclTensor *tensorOut, const aclTensor *tensorMiddle) {
    return belay_executor_relate(&c, op::internal::Unwrap(tensorOut),
                                 op::internal::Unwrap(tensorMiddle));
  }

  // ---- Host values

  aclTensor *AllocHostTensor(const op::Shape &shape, op::DataType dataType,
                             op::Format format = op::FORMAT_ND) {
    return AllocHostTensor(shape, shape, dataType, format, format);
  }
  aclTensor *AllocHostTensor(const op::Shape &storageShape, const op::Shape &originShape,
                             op::DataType dataType, op::Format storageFormat,
                             op::Format originFormat) {
    return Alloc(BELAY_ON_HOST, storageShape, originShape, dataType, storageFormat, originFormat);
  }
  // T is any integer, bool, char, float, double, op::fp16_t or op::bfloat16.
  template <class T, op::internal::IfElement<T> = 0>
  aclTensor *AllocHostTensor(const T *value, uint64_t size, op::DataType dataType) {
    return op::internal::Wrap<aclTensor>(belay_executor_alloc_values(
        &c, value, op::internal::DtypeOf<T>(), size, op::ToAclDataType(dataType)));
  }

  template <class T, op::internal::IfElement<T> = 0>
  aclTensor *ConvertToTensor(const T *value, uint64_t size, op::DataType dataType) {
    return AllocHostTensor(value, size, dataType);
  }
  template <class T>
  aclTensor *ConvertToTensor(const aclArray<T> *value, op::DataType dataType) {
    return op::internal::Wrap<aclTensor>(
        belay_executor_convert(&c, value, op::ToAclDataType(dataType)));
  }
  aclTensor *ConvertToTensor(const aclScalar *value, op::DataType dataType) {
    return op::internal::Wrap<aclTensor>(
        belay_executor_convert(&c, value, op::ToAclDataType(dataType)));
  }

  aclScalar *AllocScalar(const void *data, op::DataType dataType) {
    return op::internal::Wrap<aclScalar>(
        belay_executor_alloc_scalar(&c, data, op::ToAclDataType(dataType)));
  }
  template <class T, op::internal::IfElement<T> = 0>
  aclScalar *AllocScalar(T value) {
    return AllocScalar(&value, op::ToOpDataType(op::internal::DtypeOf<T>()));
  }
  aclIntArray *AllocIntArray(const int64_t *value, uint64_t size) {
    return AllocArray<aclIntArray>(value, size);
  }
  aclFloatArray *AllocFloatArray(const float *value, uint64_t size) {
    return AllocArray<aclFloatArray>(value, size);
  }
  aclBoolArray *AllocBoolArray(const bool *value, uint64_t size) {
    return AllocArray<aclBoolArray>(value, size);
  }
  aclTensorList *AllocTensorList(const aclTensor *const *tensors, uint64_t size) {
    return AllocList<aclTensorList>(BELAY_MAGIC_TENSOR_LIST, tensors, size);
  }
  aclScalarList *AllocScalarList(const aclScalar *const *scalars, uint64_t size) {
    return AllocList<aclScalarList>(BELAY_MAGIC_SCALAR_LIST, scalars, size);
  }

  // ---- Tasks. Each of these deletes `obj`. A null `args` means the launcher's own.

  // An AI Core task, or the DSA task that CreatDSAKernelLauncher made.
  aclnnStatus AddToKernelLauncherList(op::KernelLauncher *obj) {
    return Add(obj ? obj->c.kind : BELAY_TASK_AI_CORE, 0, obj, nullptr);
  }
  aclnnStatus AddToKernelLauncherListDvpp(uint32_t opType, op::KernelLauncher *obj,
                                          op::OpArgContext *args) {
    return Add(BELAY_TASK_DVPP, opType, obj, args);
  }
  aclnnStatus AddToKernelLauncherListAiCpu(int32_t opType, op::KernelLauncher *obj,
                                           op::OpArgContext *args) {
    return Add(BELAY_TASK_AI_CPU, static_cast<uint32_t>(opType), obj, args);
  }
  aclnnStatus AddToKernelLauncherListCopyTask(uint32_t opType, op::KernelLauncher *obj,
                                              op::OpArgList &inputs, op::OpArgList &outputs,
                                              op::OpArgList &workspace) {
    op::OpArgContext args(BELAY_OP_PACK(inputs, inputs), BELAY_OP_PACK(outputs, outputs),
                          BELAY_OP_PACK(workspace, workspace));
    return Add(BELAY_TASK_COPY, opType, obj, &args);
  }

  // ---- The workspace. These seal the executor.

  // 0 after a failure, which phase two reports.
  uint64_t GetWorkspaceSize() const {
    uint64_t size = 0;
    belay_executor_workspace_size(&c, &size);
    return size;
  }
  [[deprecated("use GetWorkspaceSize")]] uint64_t GetLinearWorkspaceSize() const {
    return GetWorkspaceSize();
  }
  op::FVector<uint64_t> GetWorkspaceOffsets() const {
    uint64_t count = 0;
    belay_executor_workspace_offsets(&c, 0, nullptr, &count);
    op::FVector<uint64_t> offsets(count);
    belay_executor_workspace_offsets(&c, count, offsets.data(), &count);
    return offsets;
  }
  aclnnStatus SetWorkspaceOffsets(const op::FVector<uint64_t> &workspaceOffsets) {
    return belay_executor_set_workspace_offsets(&c, workspaceOffsets.data(),
                                                workspaceOffsets.size());
  }
  aclnnStatus UpdateTensorAddr(void *workspaceAddr, const size_t size) {
    return belay_executor_set_workspace(&c, workspaceAddr, size);
  }
  const op::KernelGraph *GetGraph() const {
    return op::internal::Wrap<op::KernelGraph>(belay_executor_plan(&c));
  }

  // ---- Running

  void *GetWorkspaceAddr() const { return belay_executor_workspace(&c); }
  aclrtStream GetStream() const { return belay_executor_stream(&c); }
  void SetStream(aclrtStream stream) { belay_executor_set_stream(&c, stream); }
  aclnnStatus Run() { return belay_executor_run(&c); }

  // ---- Reuse

  aclnnStatus SetIOTensorList() { return belay_executor_infer_arguments(&c); }
  op::FVector<const aclTensor *> GetInputTensors() const { return Tensors(BELAY_PARAM_READ); }
  op::FVector<const aclTensor *> GetOutputTensors() const { return Tensors(BELAY_PARAM_WRITTEN); }
  aclnnStatus SetRepeatable() { return belay_executor_set_repeatable(&c); }
  bool IsRepeatable() const { return belay_executor_is_repeatable(&c); }
  bool CheckLauncherRepeatable() const { return belay_executor_can_repeat(&c); }
  aclnnStatus UpdateStorageAddr() { return belay_executor_update_addresses(&c); }
  aclnnStatus RepeatRunWithCache(void *workspaceAddr, aclrtStream stream) {
    return belay_executor_repeat(&c, workspaceAddr, stream);
  }

  // ---- The cache

  // Seals the executor, after which GetOpExecCache gives its plan if the cache could hold it.
  aclnnStatus FinalizeCache() {
    uint64_t size = 0;
    return belay_executor_workspace_size(&c, &size);
  }
  const op::OpExecCache *GetOpExecCache() const {
    return op::internal::Wrap<op::OpExecCache>(belay_executor_cached_plan(&c));
  }
  aclnnStatus AddCache() { return belay_executor_add_to_cache(&c); }
  aclnnStatus DeleteCache() { return belay_executor_remove_from_cache(&c); }
  void AbandonCache(bool disableRepeat = false) { belay_executor_abandon_cache(&c, disableRepeat); }

  // ---- Diagnostics and configuration

  uint64_t GetMagicNumber() const { return c.object.magic; }
  op::internal::OpLogInfo GetLogInfo() const {
    const belay_log_info *info = belay_executor_log_info(&c);
    return info ? *info : belay_log_info();
  }
  void SetLogInfo(const op::internal::OpLogInfo &logInfo) {
    if (belay_log_info *info = belay_executor_log_info(&c)) *info = logInfo;
  }
  op::OpConfigInfo GetOpConfigInfo() const {
    const belay_op_config *config = belay_executor_config(&c);
    return config ? *config : belay_op_config();
  }
  void SetOpConfigInfo(const op::OpConfigInfo &opConfigInfo) {
    if (belay_op_config *config = belay_executor_config(&c)) *config = opConfigInfo;
  }

  mutable belay_executor c;

 private:
  aclTensor *Alloc(belay_placement placement, const op::Shape &storageShape,
                   const op::Shape &originShape, op::DataType dataType, op::Format storageFormat,
                   op::Format originFormat) {
    return op::internal::Wrap<aclTensor>(belay_executor_alloc_tensor(
        &c, placement, &storageShape.c, &originShape.c, op::ToAclDataType(dataType),
        op::ToAclFormat(storageFormat), op::ToAclFormat(originFormat)));
  }
  template <class Array, class T>
  Array *AllocArray(const T *value, uint64_t size) {
    return op::internal::Wrap<Array>(
        belay_executor_alloc_array(&c, value, size, op::internal::DtypeOf<T>()));
  }
  template <class List>
  List *AllocList(belay_magic magic, const void *members, uint64_t size) {
    return op::internal::Wrap<List>(
        belay_executor_alloc_list(&c, magic, static_cast<const void *const *>(members), size));
  }
  op::FVector<const aclTensor *> Tensors(uint32_t access) const {
    op::FVector<const aclTensor *> tensors(belay_executor_tensors(&c, access, 0, nullptr));
    belay_executor_tensors(&c, access, tensors.size(), tensors.data());
    return tensors;
  }
  aclnnStatus Add(belay_task_kind kind, uint32_t opType, op::KernelLauncher *obj,
                  op::OpArgContext *args) {
    if (!obj) return belay_executor_add_launcher(&c, nullptr, nullptr);
    const std::unique_ptr<op::KernelLauncher> owner(obj);
    belay_launcher launcher = std::exchange(obj->c, {});
    launcher.kind = kind;
    if (opType != 0) launcher.type = opType;
    const belay_op_args borrowed = (args ? *args : obj->args).Borrow();
    return belay_executor_add_launcher(&c, &launcher, &borrowed);
  }
};

// Owns an executor until ReleaseTo hands it to the caller of phase one.
class UniqueExecutor {
 public:
  UniqueExecutor() : UniqueExecutor(nullptr) {}
  explicit UniqueExecutor(const char *funcName) { belay_executor_create(funcName, &executor_); }
  UniqueExecutor(UniqueExecutor &&other) noexcept
      : executor_(std::exchange(other.executor_, nullptr)) {}
  [[deprecated("it takes the executor from its source; move instead")]] UniqueExecutor(
      const UniqueExecutor &other)
      : executor_(std::exchange(other.executor_, nullptr)) {}
  UniqueExecutor &operator=(const UniqueExecutor &) = delete;
  ~UniqueExecutor() {
    if (executor_) belay_executor_destroy(executor_);
  }

  aclOpExecutor *get() const { return op::internal::Wrap<aclOpExecutor>(executor_); }
  aclOpExecutor *operator->() const { return get(); }
  void ReleaseTo(aclOpExecutor **executor) {
    if (belay_executor_release(executor_, executor) == BELAY_OK) executor_ = nullptr;
  }

 private:
  mutable belay_executor *executor_ = nullptr;
};

inline aclnnStatus CommonOpExecutorRun(void *workspace, uint64_t workspaceSize,
                                       aclOpExecutor *executor, aclrtStream stream) {
  return belay_phase_two(workspace, workspaceSize, op::internal::Unwrap(executor), stream);
}

inline const op::OpExecCache *GetOpExecCacheFromExecutor(aclOpExecutor *executor) {
  return executor ? executor->GetOpExecCache() : nullptr;
}

inline void InitL2Phase1Context(const char *l2Name, aclOpExecutor **executor) {
  belay_enter_phase_one(l2Name, executor);
}
inline void InitL2Phase2Context(const char *l2Name, aclOpExecutor *executor) {
  belay_enter_phase_two(l2Name, op::internal::Unwrap(executor));
}
inline void InitL0Context(const char *profilingName, aclOpExecutor *executor) {
  belay_enter_step(profilingName, op::internal::Unwrap(executor));
}

// These two give a launcher for AddToKernelLauncherList, or null if `executor` or `args` is.
inline op::KernelLauncher *CreatAiCoreKernelLauncher(const char *l0Name, uint32_t opType,
                                                     aclOpExecutor *executor,
                                                     op::OpArgContext *args) {
  if (!executor || !args) return belay_fail(nullptr, "%s is null", executor ? "args" : "executor");
  auto *launcher = new op::KernelLauncher(opType, args);
  launcher->c.name = l0Name;
  return launcher;
}
inline op::KernelLauncher *CreatDSAKernelLauncher(const char *l0Name, uint32_t opType,
                                                  DSA_TASK_TYPE dsaTask, aclOpExecutor *executor,
                                                  op::OpArgContext *args) {
  op::KernelLauncher *launcher = CreatAiCoreKernelLauncher(l0Name, opType, executor, args);
  if (!launcher) return nullptr;
  launcher->c.kind = BELAY_TASK_DSA;
  launcher->c.dsa_task = static_cast<belay_dsa_task>(dsaTask);
  return launcher;
}

inline aclnnStatus InferShape(uint32_t optype, op::OpArgList &inputs, op::OpArgList &outputs,
                              op::OpArgList &attrs) {
  op::OpArgContext context(BELAY_OP_PACK(inputs, inputs), BELAY_OP_PACK(outputs, outputs),
                           BELAY_OP_PACK(attrs, attrs));
  const belay_op_args args = context.Borrow();
  return belay_infer_shape(optype, &args);
}

namespace op {
using ::CommonOpExecutorRun;
using ::CreatAiCoreKernelLauncher;
using ::CreatDSAKernelLauncher;
using ::GetOpExecCacheFromExecutor;
using ::InferShape;
using ::InitL0Context;
using ::InitL2Phase1Context;
using ::InitL2Phase2Context;
using ::UniqueExecutor;
}  // namespace op

#endif  // OPDEV_OP_EXECUTOR_H_
