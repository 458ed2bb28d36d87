// The elementwise kernel: a chain of formulas and conversions over operands of one shape.
//
//   formula.h    the formulas, which loops.inc and descriptors.inc compile
//   arrange.c    orders and merges the operands' dimensions. Other devices need no more than this
//   steps.c      turns the chain into inner loops over one block
//   schedule.c   chooses the blocks
//   run.c        runs the steps over the blocks
#ifndef BELAY_KERNELS_MAP_MAP_H_
#define BELAY_KERNELS_MAP_MAP_H_

#include "base/arena.h"
#include "base/arith.h"
#include "belay/kernel.h"
#include "kernels/map/formula.h"

#define BELAY_CHAIN_MAX_INPUTS 16
#define BELAY_CHAIN_MAX_LINKS 32
#define BELAY_MAP_MAX_OPERANDS (BELAY_CHAIN_MAX_INPUTS + 1)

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

// Its params come from belay_map_compile or belay_map_describe, and start with their belay_chain.
extern const belay_kernel belay_kernel_map;

// The same, for a chain that only copies dense memory.
extern const belay_kernel belay_kernel_copy;

// Whether an input with these strides is read in tiles, down the rows, and transposed.
static inline bool belay_map_transposes(int64_t rows, int64_t row_stride, int64_t column_stride) {
  enum { FEWEST_ROWS = 4 };
  return row_stride == 1 && belay_abs(column_stride) > 1 && rows >= FEWEST_ROWS;
}

// `views` are `count - 1` inputs and then an output, all of one non-empty shape. Reorders and
// merges their dimensions, leaving at least two: the last are the rows and the columns. The new
// dimensions and strides are in `arena`.
belay_status belay_map_arrange(belay_view *views, int count, belay_arena *arena);

// Arranges the chain's `views`, which the kernel must then be given, and makes the kernel's params
// in `arena`, with a schedule for the CPU.
belay_status belay_map_compile(const belay_chain *chain, belay_view *views, belay_arena *arena,
                               const void **out_params);

// The same without the schedule, for a task that another device will run. If it is left to the CPU
// after all, it is scheduled at each run.
belay_status belay_map_describe(const belay_chain *chain, belay_view *views, belay_arena *arena,
                                const void **out_params);

#endif  // BELAY_KERNELS_MAP_MAP_H_
