#include "ops/foreach/foreach.h"

#include <inttypes.h>
#include <math.h>

#include "belay/expect.h"
#include "kernels/foreach/round_mode.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/logic.h"
#include "kernels/formulas/rounding.h"
#include "ops/reduce/reduce.h"

belay_status belay_expect_same_length(belay_tensors list, belay_tensors model) {
  if (list.count == model.count) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT, "%s has %" PRId64 " members, but %s has %" PRId64,
                    list.name, list.count, model.name, model.count);
}

// Checks the length of `input`, and leaves its values with rank 0 or 1.
static belay_status fit_to(belay_executor *ex, belay_tensors out, belay_each *input) {
  if (!input->values) return belay_expect_same_length(input->list, out);
  if (belay_tensor_numel(input->values) == 1) {
    input->values = belay_only_element(ex, input->values);
  } else {
    BELAY_TRY(belay_expect_numel(input->values, out.count));
    input->values = belay_reshape(ex, input->values, BELAY_SHAPE(out.count));
  }
  return belay_executor_status(ex);
}

static const belay_tensor *member(belay_executor *ex, belay_each input, int64_t index) {
  if (!input.values) return input.list.items[index];
  return input.values->shape.rank == 0 ? input.values : belay_select(ex, input.values, 0, index);
}

// A chip rounds each step of a scaled sum in float16, as op-plugin's tests of these operators show.
// Gives the term to add to the first of `members`, or null if they are no such sum.
static const belay_tensor *rounded_term(belay_executor *ex, const belay_formula *formula,
                                        const belay_tensor *const *members) {
  const bool negates = formula == &belay_formula_sub_scaled;
  const belay_formula *inner = formula == &belay_formula_addcmul   ? &belay_formula_mul
                               : formula == &belay_formula_addcdiv ? &belay_formula_div
                                                                   : NULL;
  if (!inner && !negates && formula != &belay_formula_add_scaled) return NULL;
  for (int k = 0; k < formula->arity; ++k) {
    const belay_dtype_set types = k < formula->arity - 1 ? BELAY_DTYPE(ACL_FLOAT16) : BELAY_REALS;
    if (!members[k] || !belay_dtype_in(members[k]->dtype, types)) return NULL;
  }
  const belay_tensor *term =
      inner ? belay_map(ex, inner, ACL_FLOAT16, members[1], members[2]) : members[1];
  term = belay_map(ex, &belay_formula_mul, ACL_FLOAT16, term, members[formula->arity - 1]);
  return negates ? belay_map(ex, &belay_formula_neg, ACL_FLOAT16, term) : term;
}

belay_status belay_plan_foreach_list(belay_executor *ex, const belay_formula *formula,
                                     uint32_t promotion, belay_tensors out, int64_t operand_count,
                                     const belay_each *inputs) {
  BELAY_TRY(belay_executor_status(ex));
  belay_each fitted[BELAY_FORMULA_MAX_ARITY];
  for (int k = 0; k < formula->arity; ++k) {
    fitted[k] = inputs[k];
    BELAY_TRY(fit_to(ex, out, &fitted[k]));
  }
  for (int64_t i = 0; i < out.count; ++i) {
    const belay_tensor *members[BELAY_FORMULA_MAX_ARITY] = {0};
    for (int k = 0; k < formula->arity; ++k) members[k] = member(ex, fitted[k], i);
    const belay_tensor *term = rounded_term(ex, formula, members);
    BELAY_TRY(term ? belay_plan_map(ex, add, BELAY_SAME_TYPE, out.items[i], 2, members[0], term)
                   : belay_plan_map_list(ex, formula, promotion, out.items[i], operand_count,
                                         (belay_tensors){members, formula->arity, NULL}));
  }
  return BELAY_OK;
}

belay_status belay_plan_foreach_round(belay_executor *ex, belay_tensors x, const belay_tensor *mode,
                                      belay_tensors out) {
  mode = belay_only_element(ex, mode);
  BELAY_TRY(belay_record(ex, &belay_kernel_check_round_mode, .inputs = BELAY_TENSORS(mode)));
  return belay_plan_foreach(ex, round_by_mode, BELAY_SAME_TYPE, out, 1, BELAY_EACH(x),
                            BELAY_EACH(mode));
}

belay_status belay_plan_unscale(belay_executor *ex, belay_tensors gradients,
                                const belay_tensor *found, const belay_tensor *factor) {
  found = belay_only_element(ex, found);
  factor = belay_only_element(ex, factor);
  for (int64_t i = 0; i < gradients.count; ++i) {
    const belay_tensor *gradient = gradients.items[i];
    if (belay_tensor_numel(gradient) == 0) continue;
    const aclDataType wide = belay_dtype_compute(gradient->dtype);
    const belay_tensor *largest =
        belay_reduce_norm(ex, gradient, INFINITY, BELAY_ALL_DIMS, false, wide);
    const belay_tensor *is_finite = belay_map(ex, &belay_formula_is_finite, wide, largest);
    BELAY_TRY(belay_assign(
        ex, found,
        belay_map(ex, &belay_formula_where, ACL_FLOAT, is_finite, found, belay_integer(ex, 1))));
    BELAY_TRY(belay_plan_map(ex, mul, BELAY_SAME_TYPE, gradient, 1, gradient, factor));
  }
  return belay_executor_status(ex);
}
