// The operators that come before attention: each normalizes or rotates new tokens, and stores them
// in caches. A negative index leaves its tokens out.
#ifndef BELAY_OPS_ATTENTION_PROLOG_H_
#define BELAY_OPS_ATTENTION_PROLOG_H_

#include "kernels/attention/kernels.h"
#include "ops/attention/rotary.h"
#include "ops/quant/quant.h"

// ---- prolog.c

// A cache of floats, or of the levels of x * scale + offset. Those broadcast to [heads, size].
typedef struct belay_token_cache {
  const belay_tensor *cache;
  const belay_tensor *scale, *offset;  // optional
  bool divides;                        // by the scale
} belay_token_cache;

// Stores `x`, which is [tokens, heads, size], at `slots` of a cache [blocks, rows, heads, size].
// With `has_runs`, the memory of that holds [blocks, heads * size / run, rows, run], for runs of 32
// bytes, and its shape may say so too.
belay_status belay_store_tokens(belay_executor *ex, const belay_tensor *x, belay_token_cache to,
                                const belay_tensor *slots, bool has_runs);

// The slots of `sequences` rows of `tokens`, as a vector. `totals` may be absent.
const belay_tensor *belay_token_slots(belay_executor *ex, const belay_tensor *index,
                                      const belay_tensor *totals, belay_token_slots_params params,
                                      int64_t sequences, int64_t tokens);

// RMS norm of the last dimension, in `dtype`.
const belay_tensor *belay_normalize_heads(belay_executor *ex, const belay_tensor *x,
                                          const belay_tensor *gamma, double epsilon,
                                          aclDataType dtype);

typedef struct belay_latent_cache {
  const belay_tensor *kv, *value;  // the second is optional
  const belay_tensor *gamma;
  double epsilon;
  belay_rotation rotation;
  const belay_tensor *index;
  const char *mode;
  belay_token_cache keys, values;
  const belay_tensor *key_out, *value_out;  // optional
} belay_latent_cache;

belay_status belay_plan_latent_cache(belay_executor *ex, belay_latent_cache call);

// A projection that holds the heads of the query, the key and the value in turn.
typedef struct belay_fused_heads {
  const belay_tensor *x;
  belay_rotation rotation;
  const belay_tensor *index;
  const char *mode;
  belay_token_cache keys, values;
  const belay_tensor *outs[3];  // optional: of each, before any quantizing
} belay_fused_heads;

// `sizes` is [batch, tokens, heads, size].
belay_status belay_plan_normalized_heads(belay_executor *ex, belay_fused_heads call,
                                         belay_ints sizes, belay_ints heads,
                                         const belay_tensor *const gammas[2], double epsilon,
                                         const belay_tensor *query);

belay_status belay_plan_dequantized_heads(belay_executor *ex, belay_fused_heads call,
                                          belay_ints widths, belay_dequantization scales,
                                          const char *quant_mode, const char *layout);

// ---- mla.c

// A matrix of floats, or of levels with a scale for each column or for each MX block.
typedef struct belay_projection {
  const belay_tensor *weight, *scale;
} belay_projection;

// The projections of multi-head latent attention. The types say what is quantized.
typedef struct belay_latent_prolog {
  const belay_tensor *x, *x_scale;
  belay_projection query_down, query_up, key_down;
  const belay_tensor *key_up;
  const belay_tensor *query_gamma, *key_gamma;
  double query_epsilon, key_epsilon;
  double query_factor, key_factor;
  const belay_tensor *smooth;  // optional
  belay_rotation rotation;

  const char *mode;
  const belay_tensor *index, *totals;
  belay_token_cache latents, ropes;
  int64_t tile;              // if not 0, a row of `latents` has levels, its rope and tiles' scales
  const belay_tensor *clip;  // optional

  const belay_tensor *query, *query_rope;
  const belay_tensor *query_scale, *norm, *norm_scale;  // optional
} belay_latent_prolog;

belay_status belay_plan_latent_prolog(belay_executor *ex, belay_latent_prolog call);

// Checks that the modes of aclnnMlaPrologV3WeightNz agree with the types, and sets the tile.
typedef struct belay_latent_modes {
  int64_t weights, cache, query, rope_place, scale_place, tile;
} belay_latent_modes;

belay_status belay_latent_apply_modes(belay_latent_modes modes, belay_latent_prolog *call);

#endif  // BELAY_OPS_ATTENTION_PROLOG_H_
