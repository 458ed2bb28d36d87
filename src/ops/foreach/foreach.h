// Pointwise operators over lists: result i comes from member i of each input.
#ifndef BELAY_OPS_FOREACH_FOREACH_H_
#define BELAY_OPS_FOREACH_FOREACH_H_

#include "ops/elementwise/elementwise.h"

// An input: a list, or else a tensor that holds one value for all members or one for each.
typedef struct belay_each {
  belay_tensors list;
  const belay_tensor *values;
} belay_each;

static inline belay_each belay_each_member(belay_tensors list) {
  return (belay_each){.list = list};
}
static inline belay_each belay_each_value(const belay_tensor *values) {
  return (belay_each){.values = values};
}
#define BELAY_EACH(x) \
  _Generic((x), belay_tensors : belay_each_member, default : belay_each_value)(x)

// `list` is as long as `model`.
belay_status belay_expect_same_length(belay_tensors list, belay_tensors model);

// belay_plan_map_list for each member of `out`. There are as many `inputs` as `formula` takes.
belay_status belay_plan_foreach_list(belay_executor *ex, const belay_formula *formula,
                                     uint32_t promotion, belay_tensors out, int64_t operand_count,
                                     const belay_each *inputs);

// The same for plans, with a formula's bare name and a BELAY_EACH for each input.
#define belay_plan_foreach(ex, name, promotion, out, operand_count, ...)                    \
  belay_plan_foreach_list((ex), &belay_formula_##name, (promotion), (out), (operand_count), \
                          (const belay_each[]){__VA_ARGS__})

belay_status belay_plan_foreach_round(belay_executor *ex, belay_tensors x, const belay_tensor *mode,
                                      belay_tensors out);

// Multiplies each of `gradients` by `factor`, and sets `found` to 1 if any was not finite.
belay_status belay_plan_unscale(belay_executor *ex, belay_tensors gradients,
                                const belay_tensor *found, const belay_tensor *factor);

#endif  // BELAY_OPS_FOREACH_FOREACH_H_
