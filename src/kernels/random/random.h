// Kernels that draw random numbers.
//
// An element's value follows from the seed, the offset and its row-major position alone. The first
// three inputs of a kernel that draws are the seed, the offset, and an optional number to add to
// the offset. Each has one element.
#ifndef BELAY_KERNELS_RANDOM_RANDOM_H_
#define BELAY_KERNELS_RANDOM_RANDOM_H_

#include "belay/kernel.h"
#include "kernels/map/formula.h"

// `formula` takes `draw_count` draws from [0, 1), which is 1 or 2, and then the parameters. It is
// computed in double for an output of that type, and otherwise in float.
typedef struct belay_distribution {
  const belay_formula *formula;
  int64_t draw_count;
  double parameters[3];
} belay_distribution;

// Params: a belay_distribution. Output: any convertible type.
extern const belay_kernel belay_kernel_draw_reals;

// The integers from `low` on. `count` is not zero.
typedef struct belay_integer_range {
  int64_t low;
  uint64_t count;
} belay_integer_range;

// Params: a belay_integer_range. Output: any convertible type.
extern const belay_kernel belay_kernel_draw_integers;

// A mask holds element i in bit i % 8 of byte i / 8.
typedef struct belay_mask_odds {
  int64_t count;
  double zero_probability;
} belay_mask_odds;

// A bit is set if the high 31 bits of its word reach this, so a probability of 1 has one too.
static inline uint32_t belay_mask_threshold(const belay_mask_odds *odds) {
  return (uint32_t)(odds->zero_probability * 0x1p31);
}

// Params: a belay_mask_odds. Output: a mask of at least `count` bits; any after those are zero.
extern const belay_kernel belay_kernel_draw_mask;

// Input: a mask. Output: bool, with an element for each of its first bits.
extern const belay_kernel belay_kernel_unpack_mask;

// Inputs: float weights [rows, categories], and optional float64 draws from [0, 1), [rows,
// samples]. Output: with draws, int64 [rows, samples], the category that each falls in. Scratch:
// float64, shaped like the weights. Faults unless each row is finite, not negative and not all
// zero.
extern const belay_kernel belay_kernel_pick_categories;
belay_status belay_fail_weight(double weight, int64_t row);
belay_status belay_fail_total_weight(double total, int64_t row);

#endif  // BELAY_KERNELS_RANDOM_RANDOM_H_
