// ADD_TO_LAUNCHER_LIST_AICPU and OP_ATTR_NAMES, which are defined beside their kin.
#ifndef OPDEV_AICPU_AICPU_TASK_H_
#define OPDEV_AICPU_AICPU_TASK_H_

#include "../make_op_executor.h"

#endif  // OPDEV_AICPU_AICPU_TASK_H_
