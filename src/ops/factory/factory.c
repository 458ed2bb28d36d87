#include "ops/factory/factory.h"

#include <inttypes.h>
#include <math.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/factory/sequence.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/index.h"
#include "ops/shape/shape.h"

static belay_status record_sequence(belay_executor *ex, belay_sequence_params params,
                                    const belay_tensor *to) {
  return belay_record(ex, &belay_kernel_sequence, .outputs = BELAY_TENSORS(to),
                      BELAY_PARAMS(params));
}

const belay_tensor *belay_arange(belay_executor *ex, aclDataType dtype, int64_t count) {
  const belay_tensor *result = belay_temporary(ex, dtype, BELAY_SHAPE(count));
  const belay_sequence_params params = {.step = 1, .integer_step = 1};
  return record_sequence(ex, params, result) ? NULL : result;
}

const belay_tensor *belay_full(belay_executor *ex, aclDataType dtype, const belay_shape *shape,
                               const belay_tensor *value) {
  const belay_tensor *result = belay_temporary(ex, dtype, shape);
  return belay_copy(ex, result, value) ? NULL : result;
}

static double range_length(double steps, bool closed) {
  return closed ? trunc(steps + 1) : ceil(steps);
}

// -1 if the truncated numbers make no range.
static int64_t integer_range_length(int64_t start, int64_t end, int64_t step, bool closed) {
  if (step == 0 || (step > 0 ? end < start : end > start)) return -1;
  const uint64_t span =
      step > 0 ? (uint64_t)end - (uint64_t)start : (uint64_t)start - (uint64_t)end;
  const uint64_t stride = step > 0 ? (uint64_t)step : -(uint64_t)step;
  const uint64_t whole = span / stride;
  return whole < INT64_MAX ? (int64_t)whole + (closed || span % stride != 0) : -1;
}

belay_status belay_plan_range(belay_executor *ex, const belay_scalar *start,
                              const belay_scalar *end, const belay_scalar *step, bool closed,
                              const belay_tensor *out) {
  const belay_sequence_params params = {belay_scalar_to_f64(start), belay_scalar_to_f64(step),
                                        belay_scalar_to_i64(start), belay_scalar_to_i64(step)};
  const double stop = belay_scalar_to_f64(end);
  const double steps = (stop - params.start) / params.step;
  if (!isfinite(steps) || steps < 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "start is %g, end is %g and step is %g, but the ends must be finite and the "
                      "step must lead from one to the other",
                      params.start, stop, params.step);

  // Callers size the output in double (torch-npu), in float (llama.cpp) or in integers, and these
  // can disagree. Each is right by its own lights.
  const int64_t length = belay_tensor_numel(out);
  const float narrow_steps = ((float)stop - (float)params.start) / (float)params.step;
  const bool is_float = belay_dtype_in(out->dtype, BELAY_FLOATS);
  if ((double)length != range_length(steps, closed) &&
      (double)length != range_length(closed ? (narrow_steps + 1) - 1 : narrow_steps, closed) &&
      (is_float || length != integer_range_length(params.integer_start, belay_scalar_to_i64(end),
                                                  params.integer_step, closed)))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "out has %" PRId64 " elements, but the range from %g to %g by %g has %.0f",
                      length, params.start, stop, params.step, range_length(steps, closed));

  const belay_tensor *result = belay_temporary(ex, out->dtype, BELAY_SHAPE(length));
  BELAY_TRY(record_sequence(ex, params, result));
  return belay_assign(ex, out, belay_reshape(ex, result, &out->shape));
}

belay_status belay_plan_spaced(belay_executor *ex, const belay_tensor *start,
                               const belay_tensor *end, int64_t steps, const belay_tensor *base,
                               const belay_tensor *out) {
  BELAY_TRY(belay_expect_range("steps", steps, 0, INT64_MAX));
  BELAY_TRY(belay_expect_numel(out, steps));
  if (steps == 0) return BELAY_OK;
  const aclDataType wide =
      belay_dtype_in(out->dtype, BELAY_COMPLEXES) ? ACL_COMPLEX128 : ACL_DOUBLE;
  const belay_tensor *ends[] = {belay_cast(ex, start, out->dtype), belay_cast(ex, end, out->dtype)};
  const belay_tensor *result = belay_temporary(ex, out->dtype, BELAY_SHAPE(steps));

  // Each half is measured from its own end, so that both ends are exact. The roundings are
  // PyTorch's, which shows when a point is truncated to an integer.
  const belay_formula *advance = base ? &belay_formula_add_scaled : &belay_formula_add_scaled_fused;
  const int64_t first_half = belay_max(steps / 2, 1);
  for (int side = 0; side < 2 && side < steps; ++side) {
    const int64_t count = side ? steps - first_half : first_half;
    const belay_tensor *step = belay_integer(ex, 0);
    if (steps > 1)
      step = belay_map(ex, &belay_formula_div, wide,
                       belay_map(ex, &belay_formula_sub, wide, ends[!side], ends[side]),
                       belay_integer(ex, steps - 1));
    const belay_tensor *points =
        belay_map(ex, advance, wide, ends[side], belay_arange(ex, wide, count), step);
    if (base) points = belay_map(ex, &belay_formula_pow, wide, base, points);
    const belay_tensor *half =
        belay_slice(ex, result, 0, side ? steps - 1 : 0, count, side ? -1 : 1);
    BELAY_TRY(belay_copy(ex, half, points));
  }
  return belay_assign(ex, out, belay_reshape(ex, result, &out->shape));
}

belay_status belay_plan_eye(belay_executor *ex, int64_t rows, int64_t columns,
                            const belay_tensor *out) {
  BELAY_TRY(belay_expect_range("n", rows, 0, INT64_MAX));
  BELAY_TRY(belay_expect_range("m", columns, 0, INT64_MAX));
  const belay_tensor *matrix = belay_output_view(ex, out, NULL, BELAY_SHAPE(rows, columns));
  BELAY_TRY(belay_copy(ex, matrix, belay_integer(ex, 0)));
  return belay_copy(ex, belay_diagonal(ex, matrix), belay_integer(ex, 1));
}
