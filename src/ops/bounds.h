// A check on arguments that several families share.
#ifndef BELAY_OPS_BOUNDS_H_
#define BELAY_OPS_BOUNDS_H_

#include <math.h>

#include "belay/status.h"

// Like belay_expect_range, for a real number. NaN fails.
static inline belay_status belay_expect_between(const char *name, double value, double minimum,
                                                double maximum) {
  if (value >= minimum && value <= maximum) return BELAY_OK;
  if (maximum == INFINITY)
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s is %g, but must be at least %g", name, value,
                      minimum);
  return belay_fail(BELAY_INVALID_ARGUMENT, "%s is %g, but must be from %g to %g", name, value,
                    minimum, maximum);
}

#endif  // BELAY_OPS_BOUNDS_H_
