// The operators that change a tensor's storage format.
#ifndef BELAY_OPS_FORMAT_FORMAT_H_
#define BELAY_OPS_FORMAT_FORMAT_H_

#include "belay/operator.h"

belay_status belay_plan_format_cast(belay_executor *ex, const belay_tensor *source,
                                    const belay_tensor *destination);

belay_status belay_plan_tile_weight(belay_executor *ex, const belay_tensor *weight);

// Phase two of that. It waits if `stream` is the default one.
belay_status belay_launch_tile_weight(const belay_operator *op, void *workspace,
                                      uint64_t workspace_size, aclOpExecutor *executor,
                                      aclrtStream stream);

// Makes the caller's own descriptor say what that plan leaves in its memory.
belay_status belay_describe_tiled_weight(const belay_tensor *handle);

#endif  // BELAY_OPS_FORMAT_FORMAT_H_
