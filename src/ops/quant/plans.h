// The plans of the quantization operators.
#ifndef BELAY_OPS_QUANT_PLANS_H_
#define BELAY_OPS_QUANT_PLANS_H_

#include "ops/quant/quant.h"

// An output of levels, with the arguments that describe it and the outputs that go with it.
typedef struct belay_quant_output {
  const belay_tensor *y;
  int64_t dst_type;        // the type of `y`, or of its levels
  const char *round_mode;  // null for the nearest level
  const belay_tensor *scale, *offset;
} belay_quant_output;

// For an operator that has no argument for the type.
static inline belay_quant_output belay_output_of(const belay_tensor *y, const belay_tensor *scale) {
  return (belay_quant_output){y, y->dtype, NULL, scale, NULL};
}

// Sets the type and the rounding of `how`.
belay_status belay_aim_at(belay_quant_output out, belay_quantization *how);

// Sets `*out_is_second` by a string argument that has two values.
belay_status belay_choose(const char *name, const char *value, const char *first,
                          const char *second, bool *out_is_second);

// A parameter with one element, or one for each index of the last dimension of `x`.
const belay_tensor *belay_by_column(belay_executor *ex, const belay_tensor *values,
                                    const belay_tensor *x);

// A parameter with a row or an element for each of `groups`, or for one group if they are absent.
// It may also have one element for all. Gives what broadcasts to [groups, length].
const belay_tensor *belay_by_group(belay_executor *ex, const belay_tensor *values,
                                   const belay_tensor *groups, int64_t length);

// A parameter with an element for each row of `x`.
const belay_tensor *belay_by_row(belay_executor *ex, const belay_tensor *values,
                                 const belay_tensor *x);

// ---- Scales of any value

belay_status belay_plan_quantize_rows(belay_executor *ex, const belay_tensor *x,
                                      belay_quantization how, belay_quant_output out);

// `mode` is "pertoken", "perchannel" or "pertensor". With `out.offset` it is asymmetric.
belay_status belay_plan_dynamic_quant(belay_executor *ex, const belay_tensor *x,
                                      const belay_tensor *smooth, const belay_tensor *group_ends,
                                      const char *mode, belay_quant_output out);

#endif  // BELAY_OPS_QUANT_PLANS_H_
