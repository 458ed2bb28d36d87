// A row, and the team of threads that works on it: LANES lanes of a warp, or if that is 0 a block.
//
// Element i belongs to way i % ways, and a thread has VECTOR neighbouring ways. A sum runs down
// each way, and then up a balanced tree that joins neighbours first. The number of ways follows
// from the length, so neither the types nor the strides change a bit of the result.
//
// A kernel is written in terms of sources, which give the pack at a place. If the row IS_HELD,
// `hold` evaluates a source once, into registers. Otherwise each use of it reads memory again.
#pragma once
#include "device/cuda/kernels/cooperate.cuh"
#include "device/cuda/kernels/lines.cuh"
#include "kernels/norm/statistics.h"

// The ways of a row that is not held have no bound on their length, so they add in double.
template <bool>
struct row_types {
  typedef int position;
  typedef float total;
};
template <>
struct row_types<false> {
  typedef int64_t position;
  typedef double total;
};
typedef row_types<IS_HELD>::position position_t;
typedef row_types<IS_HELD>::total total_t;

typedef pack<float, VECTOR> floats;

struct place {
  position_t at;
  int depth;
};

// As belay_span_sums.
struct two_sums {
  total_t plain, product;
  __forceinline__ two_sums operator+(two_sums other) const {
    return {plain + other.plain, product + other.product};
  }
};

template <class F, class... Packs>
__forceinline__ auto apply(F f, const Packs &...packs) {
  pack<decltype(f(packs[0]...)), VECTOR> results;
#pragma unroll
  for (int i = 0; i < VECTOR; ++i) results[i] = f(packs[i]...);
  return results;
}

// The source whose elements are f of those of `sources`.
template <class F, class... Sources>
__forceinline__ auto map(F f, Sources... sources) {
  return [=](place p) { return apply(f, sources(p)...); };
}

struct held_packs {
  floats packs[DEPTH];
  __forceinline__ floats operator()(place p) const { return packs[p.depth]; }
};

struct row_team {
  int64_t number;
  position_t length;  // zero for a team past the last row, which still takes part in shuffles
  int member;
  bool leads;  // this thread stores the row's statistics

  __forceinline__ row_team(const arguments &a) {
    constexpr int TEAM = LANES ? LANES : MOST_THREADS;
    const int64_t row = (int64_t)blockIdx.x * (MOST_THREADS / TEAM) + threadIdx.x / TEAM;
    const bool exists = !LANES || row < a.row_count;
    number = exists ? row : 0;
    length = exists ? (position_t)a.length : 0;
    member = threadIdx.x % TEAM;
    leads = exists && member == 0;
  }

  template <class F>
  __forceinline__ void each(F f) const {
    if constexpr (IS_HELD) {
      const int ways = (LANES ? LANES : blockDim.x) * VECTOR;
#pragma unroll
      for (int depth = 0; depth < DEPTH; ++depth) f(place{member * VECTOR + depth * ways, depth});
    } else {
#pragma unroll 2
      for (position_t at = member * VECTOR; at < length; at += MOST_THREADS * VECTOR)
        f(place{at, 0});
    }
  }

  template <class Line>
  __forceinline__ auto read(Line from, float absent = 0) const {
    return [=, length = length](place p) { return from.load(p.at, length, absent); };
  }

  template <class Source>
  __forceinline__ auto hold(Source source) const {
    if constexpr (IS_HELD) {
      held_packs held;
      each([&](place p) { held.packs[p.depth] = source(p); });
      return held;
    } else {
      return source;
    }
  }

  template <class Line, class Source>
  __forceinline__ void write(Line to, Source source) const {
    each([&](place p) { to.store(p.at, length, source(p)); });
  }

  template <class T, class Join, class Source>
  __forceinline__ T reduce(T identity, Join join, Source source) const {
    T ways[VECTOR];
#pragma unroll
    for (T &way : ways) way = identity;
    each([&](place p) {
      const auto terms = source(p);
#pragma unroll
      for (int i = 0; i < VECTOR; ++i)
        if (is_inside(p.at, i, length)) ways[i] = join(ways[i], (T)terms[i]);
    });
#pragma unroll
    for (int distance = 1; distance < VECTOR; distance *= 2) {
#pragma unroll
      for (int i = 0; i < VECTOR; i += 2 * distance) ways[i] = join(ways[i], ways[i + distance]);
    }
    if constexpr (LANES != 0)
      return warp_reduce<LANES>(ways[0], join);
    else
      return block_reduce(ways[0], identity, join);
  }

  template <class Source>
  __forceinline__ total_t sum(Source source) const {
    return reduce(total_t{}, plus(), source);
  }

  // The sums of g and of g * (x - center).
  template <class G, class X>
  __forceinline__ two_sums products(G g, X x, float center) const {
    const auto terms = [=](float g, float x) { return two_sums{g, g * (x - center)}; };
    return reduce(two_sums{}, plus(), map(terms, g, x));
  }

  // The squares are taken about a first estimate of the mean, so nothing cancels.
  template <class X>
  __forceinline__ belay_statistics statistics(X x, double share) const {
    const float center = (float)(sum(x) * share);
    const two_sums sums = products(map([=](float x) { return x - center; }, x), x, center);
    return belay_statistics_about(center, sums.plain, sums.product, share);
  }
};

struct times {
  __forceinline__ float operator()(float a, float b) const { return a * b; }
};
