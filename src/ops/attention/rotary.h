// The plans of rotary position embedding. `mode` says which elements of a row are paired: 0 those
// of its two halves, 1 neighbours, 2 those of the two halves of each half. Mode 3 moves
// the even elements before the odd ones, and is then mode 0.
#ifndef BELAY_OPS_ATTENTION_ROTARY_H_
#define BELAY_OPS_ATTENTION_ROTARY_H_

#include "belay/compose.h"

enum { BELAY_ROTATE_HALF, BELAY_ROTATE_INTERLEAVE, BELAY_ROTATE_QUARTER, BELAY_ROTATE_DEALT };

typedef struct belay_rotation {
  const belay_tensor *cos;
  const belay_tensor *sin;
  int64_t mode;
} belay_rotation;

// For composing, with no chip's rules: the rotated `x`, in `dtype`.
const belay_tensor *belay_rotate(belay_executor *ex, const belay_tensor *x, belay_rotation rotation,
                                 aclDataType dtype);

// A `matrix`, if there is one, gives what the sines multiply, in place of the mode.
belay_status belay_plan_rotary_by_matrix(belay_executor *ex, const belay_tensor *x,
                                         belay_rotation rotation, const belay_tensor *matrix,
                                         const belay_tensor *y);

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

// Rotates the first elements of each head of [tokens, heads * head_size] by rows of a table.
typedef struct belay_table_rotation {
  const belay_tensor *positions;  // [tokens], or a row of them for each of `sections`
  const belay_tensor *table;      // a row has the cosine of each pair, and then the sines
  belay_ints sections;            // how many pairs follow each row of positions
  bool sections_alternate;
  int64_t head_size;
  int64_t mode;
} belay_table_rotation;

belay_status belay_plan_rotary_from_table(belay_executor *ex, belay_table_rotation rotation,
                                          belay_tensors inputs, belay_tensors outputs);

// The mode called `name`.
belay_status belay_rotary_mode(const char *name, int64_t *out_mode);

#endif  // BELAY_OPS_ATTENTION_ROTARY_H_
