// The task that runs the kernel of an operator project.
#ifndef BELAY_ASCENDC_OPERATOR_TASK_H_
#define BELAY_ASCENDC_OPERATOR_TASK_H_

#include "belay/aicore_op_type.h"

// Records the kernel for `combination` as `tiled` says. There is one entry of `inputs` and of
// `outputs` for each port.
belay_status belay_operator_task_record(belay_executor *executor, const belay_core_context *tiled,
                                        int32_t combination, const belay_tensors *inputs,
                                        const belay_tensors *outputs);

#endif  // BELAY_ASCENDC_OPERATOR_TASK_H_
