// Checks on output arguments that several families share.
#ifndef BELAY_OPS_OUTPUTS_H_
#define BELAY_OPS_OUTPUTS_H_

#include "belay/compose.h"

// Makes those of the `count` `outs` null that `mask` turns off. The others must be present.
belay_status belay_choose_outputs(belay_bools mask, int64_t count, const belay_tensor **outs);

#endif  // BELAY_OPS_OUTPUTS_H_
