// Checks on output arguments that several families share.
#ifndef BELAY_OPS_OUTPUTS_H_
#define BELAY_OPS_OUTPUTS_H_

#include "belay/compose.h"

// Makes those of the `count` `outs` null that `mask` turns off. The others must be present.
belay_status belay_choose_outputs(belay_bools mask, int64_t count, const belay_tensor **outs);

// The same for one output, whose argument is called `name`.
static inline belay_status belay_choose_output(const char *name, bool is_wanted,
                                               const belay_tensor **out) {
  if (!is_wanted) *out = NULL;
  if (*out || !is_wanted) return BELAY_OK;
  return belay_fail(BELAY_NULL_ARGUMENT, "%s is null, but the other arguments ask for it", name);
}

// An output whose shape depends on the data is filled from its start, so it must be dense and hold
// the `numel` elements of the largest result. A null one passes.
belay_status belay_expect_room(const belay_tensor *out, int64_t numel);

#endif  // BELAY_OPS_OUTPUTS_H_
