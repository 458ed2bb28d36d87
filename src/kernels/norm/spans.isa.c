#include "kernels/norm/spans.h"

#include <math.h>

#include "base/arith.h"
#include "kernels/prefetch.h"
#include "kernels/vector/uncached.h"

// Independent chains, to cover the latency of an addition.
#define CHAINS 4
#define STRIDE (CHAINS * VF32_LANES)

// A chain adds this many terms before it joins the total, which bounds the rounding error.
#define CHAIN_TERMS 16

// The arguments of one loop. Every step is inlined, so these live in registers.
typedef struct span {
  const float *x;
  const float *dy;
  const float *gamma;
  const float *beta;
  float *out;
  float *second_out;
  vf32 center;
  vf32 scale;
  vf32 slope;
  vf32 offset;
  bool prefetches;
  bool uncached;
} span;

typedef struct sums {
  vf32 plain;
  vf32 product;
} sums;

// Each does the `lanes` elements from `at` on.
typedef vf32 (*map_step)(const span *s, int64_t at, int64_t lanes);
typedef sums (*sum_step)(const span *s, int64_t at, int64_t lanes, sums so_far);

BELAY_INLINE vf32 load(const float *array, int64_t at, int64_t lanes) {
  return vf32_load_as(ACL_FLOAT, array, at, lanes);
}

// Puts `padding` in the lanes past the end.
BELAY_INLINE vf32 pad(vf32 x, int64_t lanes, float padding) {
  return lanes == VF32_LANES ? x : vf32_select(vi32_first(lanes), x, vf32_splat(padding));
}

// A pass that finds its span in the cache would leave memory idle, so it may fetch what follows,
// which in a dense tensor is the next row. Passes with two inputs measured faster without.
BELAY_INLINE void fetch_next(const float *array, int64_t count, int64_t at) {
  enum { LINE = 16, MIN_DISTANCE = 1024 };
  const uintptr_t next = (uintptr_t)(array + at) + sizeof(float) * belay_max(count, MIN_DISTANCE);
#pragma GCC unroll 4
  for (int64_t line = 0; line < STRIDE; line += LINE)
    __builtin_prefetch((const void *)(next + sizeof(float) * line), 0, 2);
}

BELAY_INLINE void map_edge(map_step step, int64_t at, int64_t end, const span *s) {
  for (; at + VF32_LANES <= end; at += VF32_LANES) vf32_store(s->out + at, step(s, at, VF32_LANES));
  if (at < end) vf32_store_partial(s->out + at, end - at, step(s, at, end - at));
}

BELAY_INLINE void map(map_step step, int64_t count, span s) {
  int64_t at = 0;
  if (s.uncached) {
    // The ends are not whole strides of whole lines, and go through the cache.
    at = belay_min(count, (int64_t)(-(uintptr_t)s.out % BELAY_LINE_BYTES / sizeof(float)));
    for (int64_t i = count - (count - at) % STRIDE; i < count; i += BELAY_LINE_BYTES / 4)
      belay_prefetch(s.out + i, 0);
    map_edge(step, 0, at, &s);
  }
  for (; at + STRIDE <= count; at += STRIDE) {
    if (s.prefetches) fetch_next(s.x, count, at);
#pragma GCC unroll 4
    for (int64_t k = 0; k < STRIDE; k += VF32_LANES) {
      const vf32 y = step(&s, at + k, VF32_LANES);
      if (s.uncached)
        vf32_store_uncached(s.out + at + k, y);
      else
        vf32_store(s.out + at + k, y);
    }
  }
  map_edge(step, at, count, &s);
}

BELAY_INLINE belay_span_sums sum(sum_step step, int64_t count, span s) {
  sums total = {0};
  int64_t at = 0;
  while (at + STRIDE <= count) {
    sums chains[CHAINS] = {0};
    const int64_t end = belay_min(count, at + CHAIN_TERMS * STRIDE);
    for (; at + STRIDE <= end; at += STRIDE) {
      if (s.prefetches) fetch_next(s.x, count, at);
      if (s.prefetches && s.out) fetch_next(s.out, count, at);
#pragma GCC unroll 4
      for (int k = 0; k < CHAINS; ++k)
        chains[k] = step(&s, at + k * VF32_LANES, VF32_LANES, chains[k]);
    }
    total.plain += (chains[0].plain + chains[1].plain) + (chains[2].plain + chains[3].plain);
    total.product +=
        (chains[0].product + chains[1].product) + (chains[2].product + chains[3].product);
  }
  for (; at + VF32_LANES <= count; at += VF32_LANES) total = step(&s, at, VF32_LANES, total);
  if (at < count) total = step(&s, at, count - at, total);
  return (belay_span_sums){vf32_sum(total.plain), vf32_sum(total.product)};
}

static float largest(int64_t count, const float *x) {
  const vf32 lowest = vf32_splat(-INFINITY);
  vf32 chains[CHAINS] = {lowest, lowest, lowest, lowest};
  int64_t at = 0;
  for (; at + STRIDE <= count; at += STRIDE) {
#pragma GCC unroll 4
    for (int k = 0; k < CHAINS; ++k)
      chains[k] = vf32_max(vf32_load(x + at + k * VF32_LANES), chains[k]);
  }
  vf32 result = vf32_max(vf32_max(chains[0], chains[1]), vf32_max(chains[2], chains[3]));
  for (; at < count; at += VF32_LANES) {
    const int64_t lanes = belay_min(VF32_LANES, count - at);
    result = vf32_max(pad(load(x, at, lanes), lanes, -INFINITY), result);
  }
  return vf32_largest(result);
}

BELAY_INLINE sums exponentials_step(const span *s, int64_t at, int64_t lanes, sums so_far) {
  const vf32 term = vf32_exp_nonpositive(pad(load(s->x, at, lanes) - s->center, lanes, -INFINITY));
  if (s->out) vf32_store_as(ACL_FLOAT, s->out, at, lanes, term);
  so_far.plain += term;
  return so_far;
}

static float exponentials(int64_t count, const float *x, float shift, float *out) {
  return (float)sum(exponentials_step, count,
                    (span){.x = x, .center = vf32_splat(shift), .out = out, .prefetches = true})
      .plain;
}

BELAY_INLINE vf32 distance(const span *s, int64_t at, int64_t lanes) {
  return pad(load(s->x, at, lanes) - s->center, lanes, 0);
}

BELAY_INLINE vf32 weighted_gradient(const span *s, int64_t at, int64_t lanes) {
  const vf32 dy = load(s->dy, at, lanes);
  return s->gamma ? dy * load(s->gamma, at, lanes) : dy;
}

BELAY_INLINE sums moments_step(const span *s, int64_t at, int64_t lanes, sums so_far) {
  const vf32 d = distance(s, at, lanes);
  return (sums){so_far.plain + d, vf32_fma(d, d, so_far.product)};
}

static belay_span_sums moments(int64_t count, const float *x, float center) {
  return sum(moments_step, count, (span){.x = x, .center = vf32_splat(center)});
}

BELAY_INLINE sums products_step(const span *s, int64_t at, int64_t lanes, sums so_far) {
  const vf32 g = weighted_gradient(s, at, lanes);
  return (sums){so_far.plain + g, vf32_fma(g, distance(s, at, lanes), so_far.product)};
}

static belay_span_sums products(int64_t count, const float *dy, const float *gamma, const float *x,
                                float center) {
  return sum(products_step, count,
             (span){.x = x, .dy = dy, .gamma = gamma, .center = vf32_splat(center)});
}

BELAY_INLINE vf32 rescale_step(const span *s, int64_t at, int64_t lanes) {
  return vf32_fma(distance(s, at, lanes), s->scale, s->offset);
}

static void rescale(int64_t count, const float *x, float shift, float scale, float offset,
                    float *out) {
  map(rescale_step, count,
      (span){.x = x,
             .center = vf32_splat(shift),
             .scale = vf32_splat(scale),
             .offset = vf32_splat(offset),
             .out = out});
}

BELAY_INLINE vf32 normalize_step(const span *s, int64_t at, int64_t lanes) {
  const vf32 y = distance(s, at, lanes) * s->scale;
  if (!s->gamma) return s->beta ? y + load(s->beta, at, lanes) : y;
  const vf32 gamma = load(s->gamma, at, lanes);
  return s->beta ? vf32_fma(y, gamma, load(s->beta, at, lanes)) : y * gamma;
}

static void normalize(int64_t count, const float *x, float mean, float rstd, const float *gamma,
                      const float *beta, float *out, bool uncached) {
  const span s = {.x = x,
                  .gamma = gamma,
                  .beta = beta,
                  .center = vf32_splat(mean),
                  .scale = vf32_splat(rstd),
                  .out = out,
                  .prefetches = true,
                  .uncached = uncached};
  // The usual cases get copies of the loop with no test in them. Memory hides the tests in the
  // rest.
  if (gamma && beta && !uncached)
    map(normalize_step, count, s);
  else if (gamma && !uncached)
    map(normalize_step, count, s);
  else
    map(normalize_step, count, s);
}

BELAY_INLINE vf32 add_step(const span *s, int64_t at, int64_t lanes) {
  return load(s->x, at, lanes) + load(s->beta, at, lanes);
}

static void add(int64_t count, const float *a, const float *b, float *out) {
  map(add_step, count, (span){.x = a, .beta = b, .out = out});
}

BELAY_INLINE vf32 softmax_gradient_step(const span *s, int64_t at, int64_t lanes) {
  return load(s->x, at, lanes) * (load(s->dy, at, lanes) - s->offset);
}

static void softmax_gradient(int64_t count, const float *dy, const float *y, float total,
                             float *out) {
  map(softmax_gradient_step, count,
      (span){.x = y, .dy = dy, .offset = vf32_splat(total), .out = out});
}

BELAY_INLINE vf32 log_softmax_gradient_step(const span *s, int64_t at, int64_t lanes) {
  return vf32_fma(vf32_exp(load(s->x, at, lanes)), s->scale, load(s->dy, at, lanes));
}

static void log_softmax_gradient(int64_t count, const float *dy, const float *y, float total,
                                 float *out) {
  map(log_softmax_gradient_step, count,
      (span){.x = y, .dy = dy, .scale = vf32_splat(-total), .out = out});
}

BELAY_INLINE vf32 input_gradient_step(const span *s, int64_t at, int64_t lanes) {
  return vf32_fma(weighted_gradient(s, at, lanes), s->scale,
                  vf32_fma(distance(s, at, lanes), s->slope, s->offset));
}

static void input_gradient(int64_t count, const float *dy, const float *gamma, const float *x,
                           belay_span_gradient gradient, float *out) {
  map(input_gradient_step, count,
      (span){.x = x,
             .dy = dy,
             .gamma = gamma,
             .center = vf32_splat(gradient.mean),
             .scale = vf32_splat(gradient.scale),
             .slope = vf32_splat(gradient.slope),
             .offset = vf32_splat(gradient.offset),
             .out = out});
}

BELAY_INLINE vf32 affine_gradient_step(const span *s, int64_t at, int64_t lanes) {
  const vf32 dy = load(s->dy, at, lanes);
  vf32_store_as(ACL_FLOAT, s->second_out, at, lanes, load(s->second_out, at, lanes) + dy);
  return vf32_fma(dy, distance(s, at, lanes) * s->scale, load(s->out, at, lanes));
}

static void affine_gradient(int64_t count, const float *dy, const float *x, float mean, float rstd,
                            float *dgamma, float *dbeta) {
  map(affine_gradient_step, count,
      (span){.x = x,
             .dy = dy,
             .center = vf32_splat(mean),
             .scale = vf32_splat(rstd),
             .out = dgamma,
             .second_out = dbeta});
}

const belay_span_loops BELAY_ISA_NAME(belay_spans) = {
    .largest = largest,
    .exponentials = exponentials,
    .moments = moments,
    .products = products,
    .rescale = rescale,
    .normalize = normalize,
    .add = add,
    .softmax_gradient = softmax_gradient,
    .log_softmax_gradient = log_softmax_gradient,
    .input_gradient = input_gradient,
    .affine_gradient = affine_gradient,
};
