// The plans of rotary position embedding. `mode` says which elements of a row are paired: 0 those
// of its two halves, 1 neighbours, 2 those of the two halves of each half. Mode 3 moves
// the even elements before the odd ones, and is then mode 0.
#ifndef BELAY_OPS_ATTENTION_ROTARY_H_
#define BELAY_OPS_ATTENTION_ROTARY_H_

#include "belay/compose.h"

typedef struct belay_rotation {
  const belay_tensor *cos;
  const belay_tensor *sin;
  int64_t mode;
} belay_rotation;

belay_status belay_plan_rotary(belay_executor *ex, const belay_tensor *x, belay_rotation rotation,
                               const belay_tensor *y);

// In place, on a query and a key. `layout` matters only to a chip.
belay_status belay_plan_rotary_pair(belay_executor *ex, const belay_tensor *query,
                                    const belay_tensor *key, belay_rotation rotation,
                                    int64_t layout);

// Without `x`, the gradients of the tables are left alone.
belay_status belay_plan_rotary_backward(belay_executor *ex, const belay_tensor *dy,
                                        const belay_tensor *x, belay_rotation rotation,
                                        const belay_tensor *dx, const belay_tensor *dcos,
                                        const belay_tensor *dsin);

// The mode called `name`.
belay_status belay_rotary_mode(const char *name, int64_t *out_mode);

#endif  // BELAY_OPS_ATTENTION_ROTARY_H_
