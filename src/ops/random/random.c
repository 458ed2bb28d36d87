#include "ops/random/random.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/formulas/activation.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/complex_parts.h"
#include "kernels/formulas/logic.h"
#include "kernels/formulas/random.h"
#include "kernels/random/random.h"
#include "ops/bounds.h"
#include "ops/elementwise/elementwise.h"
#include "ops/sort/sort.h"

static belay_status record_draw(belay_executor *ex, const belay_kernel *kernel,
                                belay_generator generator, const void *params,
                                size_t params_size_bytes, const belay_tensor *out) {
  BELAY_TRY(belay_expect_numel(generator.seed, 1));
  BELAY_TRY(belay_expect_numel(generator.offset, 1));
  return belay_record(
      ex, kernel, .inputs = BELAY_TENSORS(generator.seed, generator.offset, generator.increment),
      .outputs = BELAY_TENSORS(out), .params = params, .params_size_bytes = params_size_bytes);
}

static belay_status draw_reals(belay_executor *ex, belay_generator generator,
                               belay_distribution distribution, const belay_tensor *out) {
  return record_draw(ex, &belay_kernel_draw_reals, generator, &distribution, sizeof distribution,
                     out);
}

// Both parts of a complex output come from `distribution`.
static belay_status draw_parts(belay_executor *ex, belay_generator generator,
                               belay_distribution distribution, const belay_tensor *out) {
  if (!belay_dtype_in(out->dtype, BELAY_COMPLEXES))
    return draw_reals(ex, generator, distribution, out);
  const belay_tensor *parts =
      belay_temporary(ex, belay_part_dtype(out->dtype), BELAY_SHAPE(belay_tensor_numel(out), 2));
  BELAY_TRY(draw_reals(ex, generator, distribution, parts));
  const belay_tensor *real = belay_reshape(ex, belay_select(ex, parts, 1, 0), &out->shape);
  const belay_tensor *imaginary = belay_reshape(ex, belay_select(ex, parts, 1, 1), &out->shape);
  return belay_plan_map(ex, from_parts, BELAY_TO_COMPLEX, out, 2, real, imaginary);
}

// The bits of precision in a float type.
static int digits(aclDataType dtype) {
  return dtype == ACL_DOUBLE    ? DBL_MANT_DIG
         : dtype == ACL_FLOAT   ? FLT_MANT_DIG
         : dtype == ACL_FLOAT16 ? 11
                                : 8;
}

static double largest_float(aclDataType dtype) {
  return dtype == ACL_DOUBLE    ? DBL_MAX
         : dtype == ACL_FLOAT   ? FLT_MAX
         : dtype == ACL_FLOAT16 ? 65504
                                : 0x1.fep127;
}

// The largest value of a float type that is less than `limit`, once that is rounded to the type as
// a comparison would round it. `limit` is within the type's range.
static double float_below(aclDataType dtype, double limit) {
  uint64_t bits = 0;
  double nearest;
  belay_convert(&limit, ACL_DOUBLE, 1, dtype, &bits);
  belay_convert(&bits, dtype, 1, ACL_DOUBLE, &nearest);
  const uint64_t sign = UINT64_C(1) << (belay_dtype_bits(dtype) - 1);
  bits = nearest > 0 ? bits - 1 : (bits | sign) + 1;
  belay_convert(&bits, dtype, 1, ACL_DOUBLE, &nearest);
  return nearest;
}

// The integers in [from, to), or the first after `from` if there is none.
static belay_status draw_uniform_integers(belay_executor *ex, belay_generator generator,
                                          double from, double to, const belay_tensor *out) {
  const double largest = 0x1.fffffffffffffp62;  // that is an int64
  BELAY_TRY(belay_expect_between("from", from, -0x1p63, largest));
  BELAY_TRY(belay_expect_between("to", to, from, 0x1p63));
  const int64_t first = (int64_t)ceil(from);
  const int64_t end = to > largest ? INT64_MAX : (int64_t)ceil(to);
  return belay_draw_integers(ex, generator, first, belay_max(end, first + 1), out);
}

belay_status belay_draw_uniform(belay_executor *ex, belay_generator generator, double from,
                                double to, const belay_tensor *out) {
  const aclDataType dtype = belay_part_dtype(out->dtype);
  if (!belay_dtype_in(dtype, BELAY_FLOATS))
    return draw_uniform_integers(ex, generator, from, to, out);
  const double largest = largest_float(dtype);
  BELAY_TRY(belay_expect_between("from", from, -largest, largest));
  BELAY_TRY(belay_expect_between("to", to, from, largest));
  BELAY_TRY(
      belay_expect_between("to - from", to - from, 0, largest_float(belay_dtype_compute(dtype))));
  const double highest = fmax(from, float_below(dtype, to));
  return draw_parts(
      ex, generator,
      (belay_distribution){&belay_formula_draw_uniform, 1, {from, to - from, highest}}, out);
}

belay_status belay_draw_normal(belay_executor *ex, belay_generator generator, double mean,
                               double deviation, const belay_tensor *out) {
  BELAY_TRY(belay_expect_between("std", deviation, 0, INFINITY));
  if (belay_dtype_in(out->dtype, BELAY_COMPLEXES)) deviation *= M_SQRT1_2;
  return draw_parts(ex, generator,
                    (belay_distribution){&belay_formula_draw_normal, 2, {mean, deviation}}, out);
}

belay_status belay_draw_exponential(belay_executor *ex, belay_generator generator, double rate,
                                    const belay_tensor *out) {
  BELAY_TRY(belay_expect_between("lambd", rate, DBL_MIN, INFINITY));
  return draw_reals(ex, generator, (belay_distribution){&belay_formula_draw_exponential, 1, {rate}},
                    out);
}

static belay_status draw_range(belay_executor *ex, belay_generator generator,
                               belay_integer_range range, const belay_tensor *out) {
  return record_draw(ex, &belay_kernel_draw_integers, generator, &range, sizeof range, out);
}

static bool is_unsigned(aclDataType dtype) {
  return belay_dtype_in(dtype,
                        BELAY_WIDE_UNSIGNED | BELAY_DTYPE(ACL_UINT8) | BELAY_DTYPE(ACL_BOOL));
}

// The last int64 that `dtype` holds along with all those from 0 to it.
static int64_t last_natural(aclDataType dtype) {
  if (dtype == ACL_BOOL) return 1;
  if (belay_dtype_in(dtype, BELAY_FLOATS)) return INT64_C(1) << digits(dtype);
  return INT64_MAX >> belay_max(0, 64 - belay_dtype_bits(dtype) - is_unsigned(dtype));
}

// The distance between the values of a float type around `x`, or 1 if that is less.
static int64_t integer_spacing(aclDataType dtype, int64_t x) {
  const uint64_t magnitude = x < 0 ? -(uint64_t)x : (uint64_t)x;
  return INT64_C(1) << belay_max(0, 64 - __builtin_clzll(magnitude | 1) - digits(dtype));
}

// Moves the ends of [first, last] inwards to values of a float type, so that no integer between
// them is rounded to one outside. False if that leaves nothing.
static bool narrow_to_floats(aclDataType dtype, int64_t *first, int64_t *last) {
  const int64_t spacing = integer_spacing(dtype, *first);
  if (!belay_checked_add(*first, spacing - 1, first)) return false;
  *first &= -spacing;
  *last &= -integer_spacing(dtype, *last);
  return *first <= *last;
}

belay_status belay_draw_integers(belay_executor *ex, belay_generator generator, int64_t from,
                                 int64_t to, const belay_tensor *out) {
  int64_t highest = last_natural(out->dtype);
  int64_t lowest = is_unsigned(out->dtype) ? 0 : -highest - 1;
  if (belay_dtype_in(out->dtype, BELAY_FLOATS)) {
    highest = out->dtype == ACL_FLOAT16 ? (int64_t)largest_float(ACL_FLOAT16) : INT64_MAX;
    lowest = out->dtype == ACL_FLOAT16 ? -highest : INT64_MIN;
  }
  const int64_t end = highest == INT64_MAX ? highest : highest + 1;
  BELAY_TRY(belay_expect_range("from", from, lowest, end - 1));
  BELAY_TRY(belay_expect_range("to", to, from + 1, end));
  int64_t first = from, last = to - 1;
  if (belay_dtype_in(out->dtype, BELAY_FLOATS) && !narrow_to_floats(out->dtype, &first, &last))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "from is %" PRId64 " and to is %" PRId64
                      ", but %s has no value in that range",
                      from, to, belay_dtype_name(out->dtype));
  const belay_integer_range range = {first, (uint64_t)last - (uint64_t)first + 1};
  return draw_range(ex, generator, range, out);
}

belay_status belay_draw_naturals(belay_executor *ex, belay_generator generator,
                                 const belay_tensor *out) {
  return draw_range(ex, generator, (belay_integer_range){0, (uint64_t)last_natural(out->dtype) + 1},
                    out);
}

belay_status belay_draw_permutation(belay_executor *ex, belay_generator generator, int64_t count,
                                    const belay_tensor *out) {
  const int64_t last = last_natural(out->dtype);
  BELAY_TRY(belay_expect_range("n", count, 0, last == INT64_MAX ? last : last + 1));
  BELAY_TRY(belay_expect_shape(out, BELAY_SHAPE(count)));
  // The order of 63-bit keys, among which a tie is too rare to matter.
  const belay_tensor *keys = belay_temporary(ex, ACL_INT64, &out->shape);
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_draw_naturals(ex, generator, keys));
  return belay_assign(ex, out, belay_sort(ex, keys, 0, false).indices);
}

static const belay_tensor *drawn(belay_executor *ex, belay_generator generator,
                                 belay_distribution distribution, aclDataType dtype,
                                 const belay_shape *shape) {
  const belay_tensor *result = belay_temporary(ex, dtype, shape);
  const belay_status status = draw_reals(ex, generator, distribution, result);
  return status == BELAY_OK ? result : belay_executor_fail(ex, status);
}

const belay_tensor *belay_random_units(belay_executor *ex, belay_generator generator,
                                       aclDataType dtype, const belay_shape *shape) {
  const belay_distribution unit = {&belay_formula_draw_uniform, 1, {0, 1, float_below(dtype, 1)}};
  return drawn(ex, generator, unit, dtype, shape);
}

belay_status belay_draw_normal_each(belay_executor *ex, belay_generator generator,
                                    const belay_tensor *mean, const belay_tensor *deviation,
                                    const belay_tensor *out) {
  const aclDataType wide = belay_dtype_compute(out->dtype);
  const belay_distribution standard = {&belay_formula_draw_normal, 2, {0, 1}};
  const belay_tensor *draws = drawn(ex, generator, standard, wide, &out->shape);
  return belay_assign(ex, out,
                      belay_map(ex, &belay_formula_add_scaled, wide, mean, draws, deviation));
}

belay_status belay_draw_bernoulli_each(belay_executor *ex, belay_generator generator,
                                       const belay_tensor *probability, const belay_tensor *out) {
  const aclDataType wide = belay_dtype_compute(probability->dtype);
  const belay_tensor *draws = belay_random_units(ex, generator, wide, &out->shape);
  return belay_assign(ex, out, belay_map(ex, &belay_formula_lt, wide, draws, probability));
}

belay_status belay_draw_multinomial(belay_executor *ex, belay_generator generator,
                                    const belay_tensor *weights, int64_t count, bool replaces,
                                    const belay_tensor *out) {
  BELAY_TRY(belay_expect_rank(weights, 1, 2));
  const int64_t rows = weights->shape.rank == 2 ? weights->shape.dims[0] : 1;
  const int64_t width = belay_tensor_dim(weights, -1);
  BELAY_TRY(belay_expect_range("the last dimension of self", width, 1, INT64_MAX));
  BELAY_TRY(belay_expect_range("numSamples", count, 1, replaces ? INT64_MAX : width));
  const belay_shape *table = BELAY_SHAPE(rows, width);
  const belay_shape *samples = BELAY_SHAPE(rows, count);
  weights = belay_reshape(ex, weights, table);

  const bool searches = replaces || count == 1;
  const belay_tensor *draws =
      searches ? belay_random_units(ex, generator, ACL_DOUBLE, samples) : NULL;
  const belay_tensor *picks = searches ? belay_temporary(ex, ACL_INT64, samples) : NULL;
  BELAY_TRY(belay_record(ex, &belay_kernel_pick_categories, .inputs = BELAY_TENSORS(weights, draws),
                         .outputs = BELAY_TENSORS(picks),
                         .scratch = BELAY_TENSORS(belay_temporary(ex, ACL_DOUBLE, table))));
  if (!searches) {
    // A race in which each category arrives after an exponential time with its weight as the rate.
    const belay_distribution standard = {&belay_formula_draw_exponential, 1, {1}};
    const belay_tensor *speeds = belay_map(ex, &belay_formula_div, ACL_DOUBLE, weights,
                                           drawn(ex, generator, standard, ACL_DOUBLE, table));
    picks = belay_sort_first(ex, speeds, 1, true, count).indices;
  }
  return belay_assign(ex, out, picks);
}

static belay_status expect_mask_of(const belay_tensor *mask, int64_t count) {
  const int64_t size_bytes = belay_ceil_div(count, 8);
  if (belay_tensor_numel(mask) >= size_bytes) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s has %" PRId64 " bytes, but %" PRId64 " elements need %" PRId64, mask->name,
                    belay_tensor_numel(mask), count, size_bytes);
}

belay_status belay_draw_dropout_mask(belay_executor *ex, belay_generator generator, int64_t count,
                                     double probability, const belay_tensor *mask) {
  BELAY_TRY(belay_expect_between("prob", probability, 0, 1));
  if (count < 0)
    return belay_fail(BELAY_INVALID_ARGUMENT, "shape has a negative size, or too many elements");
  BELAY_TRY(expect_mask_of(mask, count));
  const belay_mask_odds odds = {count, probability};
  return record_draw(ex, &belay_kernel_draw_mask, generator, &odds, sizeof odds, mask);
}

const belay_tensor *belay_unpack_bits(belay_executor *ex, const belay_tensor *mask,
                                      const belay_shape *shape) {
  const belay_tensor *flags = belay_temporary(ex, ACL_BOOL, shape);
  const belay_status status =
      belay_record(ex, &belay_kernel_unpack_mask, .inputs = BELAY_TENSORS(mask),
                   .outputs = BELAY_TENSORS(flags));
  return status == BELAY_OK ? flags : NULL;
}

// It is a dropout's mask because PyTorch drops out in place with it.
belay_status belay_draw_bernoulli(belay_executor *ex, belay_generator generator, double probability,
                                  const belay_tensor *out) {
  BELAY_TRY(belay_expect_between("prob", probability, 0, 1));
  const int64_t count = belay_tensor_numel(out);
  const belay_tensor *mask = belay_temporary(ex, ACL_UINT8, BELAY_SHAPE(belay_ceil_div(count, 8)));
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_draw_dropout_mask(ex, generator, count, 1 - probability, mask));
  return belay_copy(ex, out, belay_unpack_bits(ex, mask, &out->shape));
}

const belay_tensor *belay_scale_kept(belay_executor *ex, const belay_tensor *x,
                                     const belay_tensor *mask, double scale) {
  if (belay_executor_status(ex) != BELAY_OK) return NULL;
  const bool is_packed = mask->dtype != ACL_BOOL;
  const belay_status status =
      is_packed ? expect_mask_of(mask, belay_tensor_numel(x)) : belay_expect_shape(mask, &x->shape);
  if (status != BELAY_OK) return belay_executor_fail(ex, status);
  const belay_tensor *kept = is_packed ? belay_unpack_bits(ex, mask, &x->shape) : mask;
  return belay_map(ex, &belay_formula_masked_scale, x->dtype, x, kept, belay_real(ex, scale));
}

const belay_tensor *belay_apply_dropout(belay_executor *ex, const belay_tensor *x,
                                        const belay_tensor *mask, double probability) {
  if (belay_executor_status(ex) != BELAY_OK) return NULL;
  const belay_status status = belay_expect_between("prob", probability, 0, 1);
  if (status != BELAY_OK) return belay_executor_fail(ex, status);
  return belay_scale_kept(ex, x, mask, probability < 1 ? 1 / (1 - probability) : 0);
}

belay_status belay_plan_rrelu(belay_executor *ex, belay_generator generator, const belay_tensor *x,
                              const belay_tensor *noise, double lower, double upper, bool trains,
                              const belay_tensor *out) {
  BELAY_TRY(belay_expect_between("upper", upper, lower, INFINITY));
  if (!trains)
    return belay_plan_map(ex, leaky_relu, BELAY_SAME_TYPE, out, 1, x,
                          belay_real(ex, (lower + upper) / 2));
  BELAY_TRY(belay_expect_shape(noise, &x->shape));
  const aclDataType wide = belay_dtype_compute(x->dtype);
  const belay_distribution range = {&belay_formula_draw_uniform, 1, {lower, upper - lower, upper}};
  const belay_tensor *slopes = drawn(ex, generator, range, wide, &x->shape);
  BELAY_TRY(belay_plan_map(ex, leaky_relu_backward, BELAY_SAME_TYPE, noise, 2, belay_integer(ex, 1),
                           x, slopes));
  return belay_plan_map(ex, mul, BELAY_SAME_TYPE, out, 2, x, noise);
}
