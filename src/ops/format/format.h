// The operators that change a tensor's storage format.
#ifndef BELAY_OPS_FORMAT_FORMAT_H_
#define BELAY_OPS_FORMAT_FORMAT_H_

#include "belay/compose.h"

belay_status belay_plan_format_cast(belay_executor *ex, const belay_tensor *source,
                                    const belay_tensor *destination);

belay_status belay_plan_tile_weight(belay_executor *ex, const belay_tensor *weight);

// Makes the caller's own descriptor say what that plan leaves in its memory.
belay_status belay_describe_tiled_weight(const belay_tensor *handle);

#endif  // BELAY_OPS_FORMAT_FORMAT_H_
