// A lane is what the `T` of a formula stands for on the CPU: one number, or a vector of them.
//
// A source file includes one lane from this folder, and then code that is written once for all of
// them: the elementwise loops of map/loops.inc, or the reductions of reduce/loops.inc. A lane
// gives:
//
//   E, T, LANE_WIDTH          an element, and a group of that many
//   lane_load(from, count)    the first `count` elements of a group, which need not be aligned
//   lane_store(to, count, x)
//   lane_repeat(from)         one element in every place
//   M, K and m_...            the words of map/formula.h
//   REAL, INTEGER, COMPLEX    each as LANE_KEEP or LANE_DROP, to pick a formula's body
//   LANE_NAME(name)           `name`, with the lane and the instruction set after it
//
// All but vector.inc also give what reductions need:
//
//   lane_any(mask)            whether a comparison holds anywhere
//   lane_merge(count, a, b)   the first `count` elements of a, and the rest of b
//   lane_rotate(x, by)        with element i + by in place i
//
// The files words_*.inc are the words for one number. The GPU's kernels include them too.
#ifndef BELAY_KERNELS_LANES_LANE_H_
#define BELAY_KERNELS_LANES_LANE_H_

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "kernels/map/formula.h"

// The body for one lane need not use every parameter.
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define LANE_INLINE static inline __attribute__((always_inline))

#define LANE_KEEP(...) \
  { __VA_ARGS__ }
#define LANE_DROP(...)
#define ORDERED(...) REAL(__VA_ARGS__) INTEGER(__VA_ARGS__)
#define INEXACT(...) REAL(__VA_ARGS__) COMPLEX(__VA_ARGS__)
#define NUMBER(...) LANE_KEEP(__VA_ARGS__)

#define F(name) formula_##name

// Makes F(name) of a row. If the row has no body for the lane, nothing may call it.
#define LANE_FUNCTION(name, arity, parameters, bodies) \
  LANE_INLINE T F(name) parameters { bodies __builtin_trap(); }

#endif  // BELAY_KERNELS_LANES_LANE_H_
