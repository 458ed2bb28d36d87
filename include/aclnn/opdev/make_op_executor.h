// The macros that make an executor and add tasks to it. Those that add a task use the variable
// `executor`, take the name given to OP_TYPE_REGISTER and any OP_* packs, and give a status.
#ifndef OPDEV_MAKE_OP_EXECUTOR_H_
#define OPDEV_MAKE_OP_EXECUTOR_H_

#include "op_executor.h"

namespace op::internal {

inline aclnnStatus InferShapeOf(uint32_t opType, OpArgContext args) {
  return InferShape(opType, args.inputs, args.outputs, args.attrs);
}

inline aclnnStatus AddTask(aclOpExecutor *executor, belay_task_kind kind, uint32_t opType,
                           OpArgContext args, DSA_TASK_TYPE dsaTask = DSA_TASK_UNIFORM) {
  belay_launcher launcher = {};
  launcher.kind = kind;
  launcher.type = opType;
  launcher.dsa_task = static_cast<belay_dsa_task>(dsaTask);
  const belay_op_args borrowed = args.Borrow();
  return belay_executor_add_launcher(Unwrap(executor), &launcher, &borrowed);
}

}  // namespace op::internal

#define CREATE_EXECUTOR() UniqueExecutor(__func__)

#define INFER_SHAPE(name, ...) \
  op::internal::InferShapeOf(name##OpTypeId(), op::OpArgContext(__VA_ARGS__))

#define BELAY_ADD_TASK(kind, type, ...) \
  op::internal::AddTask(executor, (kind), (type), op::OpArgContext(__VA_ARGS__))
#define ADD_TO_LAUNCHER_LIST_AICORE(name, ...) \
  BELAY_ADD_TASK(BELAY_TASK_AI_CORE, name##OpTypeId(), __VA_ARGS__)
#define ADD_TO_LAUNCHER_LIST_AICPU(name, ...) \
  BELAY_ADD_TASK(BELAY_TASK_AI_CPU, name##OpTypeId(), __VA_ARGS__)
#define ADD_TO_LAUNCHER_LIST_DVPP(name, ...) \
  BELAY_ADD_TASK(BELAY_TASK_DVPP, name##OpTypeId(), __VA_ARGS__)
#define ADD_TO_LAUNCHER_LIST_COPY(name, ...) \
  BELAY_ADD_TASK(BELAY_TASK_COPY, name##OpTypeId(), __VA_ARGS__)
#define ADD_TO_LAUNCHER_LIST_DSA(name, dsaTask, ...)                                               \
  op::internal::AddTask(executor, BELAY_TASK_DSA, name##OpTypeId(), op::OpArgContext(__VA_ARGS__), \
                        (dsaTask))

#endif  // OPDEV_MAKE_OP_EXECUTOR_H_
