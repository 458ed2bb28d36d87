// A formula cannot fail, so a rounding mode that is known only at run time is checked by a task.
#ifndef BELAY_KERNELS_FOREACH_ROUND_MODE_H_
#define BELAY_KERNELS_FOREACH_ROUND_MODE_H_

#include "belay/kernel.h"

// The modes, one bit for each.
enum { BELAY_ROUND_MODES = 1 << 1 | 1 << 2 | 1 << 3 | 1 << 5 | 1 << 7 };

// Input: a mode for the formula round_by_mode. Faults if it is none of them.
extern const belay_kernel belay_kernel_check_round_mode;
belay_status belay_fail_round_mode(double mode);

#endif  // BELAY_KERNELS_FOREACH_ROUND_MODE_H_
