// What the forms of a reduction share. An item is one block of one result, or of a pack of results.
#pragma once
#include "device/cuda/kernels/reduce/rule.cuh"

struct item_place {
  const x_t *x;    // the result's first element
  int64_t result;  // its number
  int64_t block;
  int length;  // of the block. Zero for a thread past the last item

  __forceinline__ item_place(const arguments &a, int64_t kept, int64_t block, bool exists = true)
      : block(block) {
    const auto index = a.kept.index_of(exists ? kept : 0);
    x = a.x + offset_of(index, a.x_kept);
    result = offset_of(index, a.result_kept);
    const int64_t rest = a.count - block * BLOCK;
    length = !exists ? 0 : rest < BLOCK ? (int)rest : BLOCK;
  }

  __forceinline__ int64_t position(int at) const { return block * BLOCK + at; }

  __forceinline__ const x_t *element(const arguments &a, int at) const {
    return x + offset_of(a.reduced.index_of(position(at)), a.x_reduced);
  }

  // The number of result `i` of the pack.
  __forceinline__ int64_t neighbour(const arguments &a, int i) const {
    return result + i * a.result_step;
  }

  __forceinline__ void store(const arguments &a, int i, accumulator_t value) const {
    a.out[neighbour(a, i) * a.blocks.size + block] = convert<out_t>(value);
  }
};

// One way of one result.
struct partial {
  accumulator_t value;
  lane_t<wanted_t> wanted;

  __forceinline__ void start(const arguments &a, int64_t result) {
    value = (accumulator_t)a.identity;
    if constexpr (has_wanted) wanted = widen(a.wanted[result]);
  }

  __forceinline__ void take(x_t x, int64_t position) {
    if constexpr (!has_wanted)
      value = step(value, convert<accumulator_t>(x));
    else if (matches(convert<lane_t<wanted_t>>(x), wanted))
      value = step(value, position);
  }
};

// Gives `take` the pack at every WAYS-th place from `at` up to `last`, and gives the place after.
// It loads BATCH packs at once: a loop that is only unrolled keeps a branch between its loads.
template <int BATCH, class Locate, class Take>
__forceinline__ int walk(int at, int last, Locate locate, Take take) {
#pragma unroll 1
  for (; at + (BATCH - 1) * WAYS <= last; at += BATCH * WAYS) {
    pack<x_t, VECTOR> packs[BATCH];
#pragma unroll
    for (int i = 0; i < BATCH; ++i) packs[i] = load_pack<VECTOR>(locate(at + i * WAYS));
#pragma unroll
    for (int i = 0; i < BATCH; ++i) take(packs[i], at + i * WAYS);
  }
  if constexpr (BATCH > 1) return walk<1>(at, last, locate, take);
  return at;
}

// Folds COUNT ways in halves. It goes depth first, so few of them are alive at once.
template <int COUNT, int DISTANCE = 1, class Way>
__forceinline__ accumulator_t fold(Way way, int first = 0) {
  if constexpr (DISTANCE == COUNT)
    return way(first);
  else
    return join(fold<COUNT, 2 * DISTANCE>(way, first),
                fold<COUNT, 2 * DISTANCE>(way, first + DISTANCE));
}
