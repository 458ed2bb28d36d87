// An Ascend C project's operator, as hand-written aclnn functions reach it.
#ifndef BELAY_AICORE_OP_TYPE_H_
#define BELAY_AICORE_OP_TYPE_H_

#include "aicore_operator.h"
#include "launcher.h"

BELAY_BEGIN_C

// Makes it the operator type of its name, for INFER_SHAPE and ADD_TO_LAUNCHER_LIST_AICORE.
BELAY_API belay_status belay_core_operator_register(const belay_core_operator *op,
                                                    belay_infer_shape_fn infer_shape);

// What that `infer_shape` does.
BELAY_API belay_status belay_core_operator_infer_shape(const belay_core_operator *op,
                                                       const belay_op_args *args);

BELAY_END_C

#endif  // BELAY_AICORE_OP_TYPE_H_
