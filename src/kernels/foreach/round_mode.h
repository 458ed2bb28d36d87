// A formula cannot fail, so a rounding mode that is known only at run time is checked by a task.
#ifndef BELAY_KERNELS_FOREACH_ROUND_MODE_H_
#define BELAY_KERNELS_FOREACH_ROUND_MODE_H_

#include "belay/kernel.h"

// Input: a mode for the formula round_by_mode. Faults if it is none of them.
extern const belay_kernel belay_kernel_check_round_mode;

#endif  // BELAY_KERNELS_FOREACH_ROUND_MODE_H_
