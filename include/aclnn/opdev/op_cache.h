// An executor's plan: the graph that it runs, and the object that the cache holds.
#ifndef OPDEV_OP_CACHE_H_
#define OPDEV_OP_CACHE_H_

#include "../../belay/cache.h"
#include "../../belay/executor.h"

namespace op {

// Never constructed: a pointer to one is a pointer to a belay_plan.
class OpExecCache {
 public:
  OpExecCache() = delete;

  // As recorded, and after fusion.
  size_t GetNodeCount() const { return static_cast<size_t>(belay_plan_node_count(Plan())); }
  size_t GetTaskCount() const { return static_cast<size_t>(belay_plan_task_count(Plan())); }

  // All zero past the end.
  belay_task_info GetTask(size_t index) const {
    belay_task_info info = {};
    if (index < GetTaskCount()) belay_plan_task(Plan(), static_cast<int32_t>(index), &info);
    return info;
  }

 private:
  const belay_plan *Plan() const { return reinterpret_cast<const belay_plan *>(this); }
};

using KernelGraph = OpExecCache;

}  // namespace op

#endif  // OPDEV_OP_CACHE_H_
