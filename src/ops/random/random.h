// Random numbers, for composing. The values follow from the generator and each element's row-major
// position, whatever the strides and the number of threads. The rules are those of belay/compose.h.
#ifndef BELAY_OPS_RANDOM_RANDOM_H_
#define BELAY_OPS_RANDOM_RANDOM_H_

#include "belay/compose.h"

// Integer tensors of one element: slots, or device memory that a replayed graph reads afresh.
typedef struct belay_generator {
  const belay_tensor *seed;
  const belay_tensor *offset;
  const belay_tensor *increment;  // optional: adds to the offset
} belay_generator;

#define BELAY_GENERATOR(seed, offset) ((belay_generator){(seed), (offset), NULL})

// These fill `out`.

// From [from, to), in any type. The parts of a complex number are drawn apart.
belay_status belay_draw_uniform(belay_executor *ex, belay_generator generator, double from,
                                double to, const belay_tensor *out);
// The variance of a complex number is shared between its parts.
belay_status belay_draw_normal(belay_executor *ex, belay_generator generator, double mean,
                               double deviation, const belay_tensor *out);
belay_status belay_draw_exponential(belay_executor *ex, belay_generator generator, double rate,
                                    const belay_tensor *out);
// 1 where a dropout with 1 - `probability` and the same generator would keep the element.
belay_status belay_draw_bernoulli(belay_executor *ex, belay_generator generator, double probability,
                                  const belay_tensor *out);
// From [from, to), all of which the type of `out` must reach. A float stays in that range.
belay_status belay_draw_integers(belay_executor *ex, belay_generator generator, int64_t from,
                                 int64_t to, const belay_tensor *out);
// From 0 up to the last integer that the type of `out` holds along with all smaller ones.
belay_status belay_draw_naturals(belay_executor *ex, belay_generator generator,
                                 const belay_tensor *out);
belay_status belay_draw_permutation(belay_executor *ex, belay_generator generator, int64_t count,
                                    const belay_tensor *out);

// The same with parameters that broadcast to `out`.
belay_status belay_draw_normal_each(belay_executor *ex, belay_generator generator,
                                    const belay_tensor *mean, const belay_tensor *deviation,
                                    const belay_tensor *out);
belay_status belay_draw_bernoulli_each(belay_executor *ex, belay_generator generator,
                                       const belay_tensor *probability, const belay_tensor *out);

// `count` indices into the last dimension of `weights`, for each row.
belay_status belay_draw_multinomial(belay_executor *ex, belay_generator generator,
                                    const belay_tensor *weights, int64_t count, bool replaces,
                                    const belay_tensor *out);

// A new temporary with draws from [0, 1), in a float type.
const belay_tensor *belay_random_units(belay_executor *ex, belay_generator generator,
                                       aclDataType dtype, const belay_shape *shape);

// ---- Dropout. A mask is uint8, with bit i % 8 of byte i / 8 set if element i is kept.

// Fills `mask` for a tensor of `count` elements, of which each is dropped with `probability`.
belay_status belay_draw_dropout_mask(belay_executor *ex, belay_generator generator, int64_t count,
                                     double probability, const belay_tensor *mask);

// The first bits of `mask`, which must have enough, as bool.
const belay_tensor *belay_unpack_bits(belay_executor *ex, const belay_tensor *mask,
                                      const belay_shape *shape);

// `x` with zeros where it is dropped, and the rest times `scale`, or divided by 1 - probability.
// `mask` may also be bool, with the shape of `x`.
const belay_tensor *belay_scale_kept(belay_executor *ex, const belay_tensor *x,
                                     const belay_tensor *mask, double scale);
const belay_tensor *belay_apply_dropout(belay_executor *ex, const belay_tensor *x,
                                        const belay_tensor *mask, double probability);

// A leaky ReLU. In training its slopes are drawn from [lower, upper) and stored in `noise`.
belay_status belay_plan_rrelu(belay_executor *ex, belay_generator generator, const belay_tensor *x,
                              const belay_tensor *noise, double lower, double upper, bool trains,
                              const belay_tensor *out);

#endif  // BELAY_OPS_RANDOM_RANDOM_H_
