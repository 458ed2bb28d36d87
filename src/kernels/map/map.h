// The elementwise kernel: a chain of formulas and conversions over operands of one shape.
#ifndef BELAY_KERNELS_MAP_MAP_H_
#define BELAY_KERNELS_MAP_MAP_H_

#include "base/arena.h"
#include "belay/kernel.h"
#include "kernels/map/formula.h"

#define BELAY_CHAIN_MAX_INPUTS 16
#define BELAY_CHAIN_MAX_LINKS 32

// Values below BELAY_CHAIN_MAX_INPUTS are the inputs, and this one is the result of link `index`.
#define BELAY_CHAIN_LINK(index) (BELAY_CHAIN_MAX_INPUTS + (index))

// Converts its arguments to the lane of `dtype`, applies `formula`, and rounds to `dtype`. With no
// formula, it converts its one argument to `dtype`.
typedef struct belay_link {
  const belay_formula *formula;
  aclDataType dtype;
  uint8_t arguments[BELAY_FORMULA_MAX_ARITY];
} belay_link;

static inline int belay_link_arity(const belay_link *link) {
  return link->formula ? link->formula->arity : 1;
}

// Link 0 gives the output, and has its type. A link uses only the inputs and later links.
typedef struct belay_chain {
  const belay_link *links;
  int link_count;
  int input_count;
} belay_chain;

// The lane that computes a result of type `dtype`.
belay_lane belay_lane_of(aclDataType dtype);

// Its params come from belay_map_compile. They start with their belay_chain, for other devices.
extern const belay_kernel belay_kernel_map;

// The same, for a chain that only copies dense memory.
extern const belay_kernel belay_kernel_copy;

// Schedules `chain` for the CPU. `views` are its inputs and then its output, all of one non-empty
// shape. Their dimensions are reordered and merged, and the kernel must be given them so. All
// memory comes from `arena`.
belay_status belay_map_compile(const belay_chain *chain, belay_view *views, belay_arena *arena,
                               const void **out_params);

#endif  // BELAY_KERNELS_MAP_MAP_H_
