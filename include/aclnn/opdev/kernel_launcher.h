// op::KernelLauncher: a task that is yet to be added to an executor.
#ifndef OPDEV_KERNEL_LAUNCHER_H_
#define OPDEV_KERNEL_LAUNCHER_H_

#include <exception>
#include <utility>

#include "op_arg_def.h"

enum DSA_TASK_TYPE {
  DSA_TASK_UNIFORM = BELAY_DSA_UNIFORM,
  DSA_TASK_NORMAL = BELAY_DSA_NORMAL,
  DSA_TASK_BITMASK = BELAY_DSA_BITMASK,
};

namespace op {

using ::DSA_TASK_TYPE;

// Make one with new. The executor's AddToKernelLauncherList calls delete it, also when they fail.
struct KernelLauncher {
  // Runs the kernel that is registered for `opType`.
  explicit KernelLauncher(uint32_t opType = 0, const OpArgContext *context = nullptr)
      : args(context ? *context : OpArgContext()) {
    c.type = opType;
  }

  // Runs `function(const belay_block &)`, which gives a status. It lives as long as any plan or
  // queued work needs it, and is called from several threads at once.
  template <class Function, class = std::invoke_result_t<const Function &, const belay_block &>>
  explicit KernelLauncher(Function function, const OpArgContext *context = nullptr)
      : KernelLauncher(0U, context) {
    c.context = new Function(std::move(function));
    c.destroy = [](void *object) { delete static_cast<Function *>(object); };
    c.run = [](const belay_block *block) {
      const Function &run = *static_cast<const Function *>(block->context);
#if defined(__cpp_exceptions)
      try {
        return static_cast<belay_status>(run(*block));
      } catch (const std::exception &error) {
        return belay_fail(BELAY_KERNEL_FAULT, "the kernel threw: %s", error.what());
      }
#else
      return static_cast<belay_status>(run(*block));
#endif
    };
  }

  ~KernelLauncher() {
    if (c.destroy) c.destroy(c.context);
  }
  BELAY_PINNED(KernelLauncher);

  uint32_t GetOpType() const { return c.type; }
  void SetRepeatable(bool repeatable) { c.runs_once = !repeatable; }

  belay_launcher c = {};
  OpArgContext args;
};

}  // namespace op

#endif  // OPDEV_KERNEL_LAUNCHER_H_
