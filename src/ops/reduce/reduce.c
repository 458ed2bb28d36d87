// Reductions and scans, composed from their kernels.
#include "ops/reduce/reduce.h"

#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/logic.h"
#include "kernels/reduce/reduce.h"
#include "ops/elementwise/elementwise.h"
#include "ops/reduce/lines.h"
#include "ops/reduce/plans.h"

belay_shape belay_reduced_shape(const belay_tensor *x, uint32_t dims, bool keepdim) {
  belay_shape shape = {0};
  for (int64_t d = 0; d < x->shape.rank; ++d) {
    if (!(dims & BELAY_DIM(d)))
      shape.dims[shape.rank++] = x->shape.dims[d];
    else if (keepdim)
      shape.dims[shape.rank++] = 1;
  }
  return shape;
}

int64_t belay_reduced_count(const belay_tensor *x, uint32_t dims) {
  const belay_shape reduced = belay_reduced_shape(x, ~dims, false);
  return belay_shape_numel(&reduced);
}

static bool is_complex(aclDataType dtype) { return belay_dtype_in(dtype, BELAY_COMPLEXES); }

static aclDataType accumulator_for(aclDataType dtype) {
  if (is_complex(dtype)) return ACL_COMPLEX128;
  return belay_dtype_in(dtype, BELAY_FLOATS) ? belay_dtype_compute(dtype) : ACL_INT64;
}

// Types of one or two bytes are exact in float32, which has the vector loops.
static aclDataType comparand_for(aclDataType dtype) {
  return belay_dtype_size(dtype) <= 2 ? ACL_FLOAT : accumulator_for(dtype);
}

static belay_status check_operand(const belay_executor *ex, const belay_tensor *x,
                                  aclDataType dtype) {
  BELAY_TRY(belay_executor_status(ex));
  if (!x) return belay_fail(BELAY_NULL_ARGUMENT, "the tensor to reduce is null");
  BELAY_TRY(belay_expect_dtype(x, BELAY_CONVERTIBLE));
  return belay_expect_dtype_value("dtype", dtype, BELAY_CONVERTIBLE);
}

// Whether composing may go on. If not, the failure has stuck.
static bool accepts(belay_executor *ex, belay_status status) {
  if (status != BELAY_OK) belay_executor_fail(ex, status);
  return status == BELAY_OK;
}

// Up to this many for each result, the layout hardly matters.
enum { CACHED_ELEMS = 4096 };

// If memory runs along a reduced dimension other than the last, each element of a block would come
// from another cache line, and a tiled copy is several times faster.
static const belay_kernel *kernel_for(const belay_tensor *x, uint32_t dims) {
  enum { LINE_ELEMS = 16 };
  bool has_unit_stride = false;
  int64_t last_stride = 0;
  for (int64_t d = 0; d < x->shape.rank; ++d) {
    if (!(dims & BELAY_DIM(d)) || x->shape.dims[d] == 1) continue;
    last_stride = belay_abs(x->strides[d]);
    has_unit_stride = has_unit_stride || last_stride == 1;
  }
  return has_unit_stride && last_stride >= LINE_ELEMS && belay_reduced_count(x, dims) > CACHED_ELEMS
             ? &belay_kernel_reduce_dense
             : &belay_kernel_reduce;
}

// The last of several reduced dimensions, if it is long, or else none. Reducing it alone first is
// an order that follows from the shape, and yet is fast whichever dimension memory runs along.
static uint32_t leading_pass_dims(const belay_tensor *x, uint32_t dims) {
  enum { LONG = 256 };  // shorter lines would spend much of their time folding partial results
  int64_t d = x->shape.rank - 1;
  while (d >= 0 && (!(dims & BELAY_DIM(d)) || x->shape.dims[d] == 1)) --d;
  const int64_t count = belay_reduced_count(x, dims);
  return count > CACHED_ELEMS && x->shape.dims[d] >= LONG && x->shape.dims[d] < count ? BELAY_DIM(d)
                                                                                      : 0;
}

static const belay_tensor *reduce(belay_executor *ex, const belay_tensor *x,
                                  belay_reduce_params params, bool keepdim, aclDataType dtype) {
  if (!accepts(ex, check_operand(ex, x, dtype))) return NULL;
  const belay_shape shape = belay_reduced_shape(x, params.dims, keepdim);
  const belay_tensor *result = belay_temporary(ex, dtype, &shape);
  if (belay_tensor_numel(x) == 0) {
    const belay_tensor *identity = belay_real(ex, belay_reduction_identity(params.reduction));
    return belay_copy(ex, result, identity) == BELAY_OK ? result : NULL;
  }
  const belay_reduce_params lines = {params.reduction, params.accumulator,
                                     leading_pass_dims(x, params.dims)};
  if (lines.dims) {
    x = reduce(ex, x, lines, true, params.accumulator);
    if (!x) return NULL;
    params.reduction = belay_reduction_joiner(params.reduction);
  }
  for (int64_t count = belay_reduced_count(x, params.dims); count > BELAY_REDUCE_BLOCK;) {
    count = belay_ceil_div(count, BELAY_REDUCE_BLOCK);
    const belay_tensor *partials =
        belay_temporary(ex, params.accumulator, BELAY_SHAPE(belay_shape_numel(&shape), count));
    belay_record(ex, kernel_for(x, params.dims), .inputs = BELAY_TENSORS(x),
                 .outputs = BELAY_TENSORS(partials), BELAY_PARAMS(params));
    x = partials;
    params.reduction = belay_reduction_joiner(params.reduction);
    params.dims = BELAY_DIM(1);
  }
  belay_record(ex, &belay_kernel_reduce, .inputs = BELAY_TENSORS(x),
               .outputs = BELAY_TENSORS(result), BELAY_PARAMS(params));
  return belay_executor_status(ex) == BELAY_OK ? result : NULL;
}

static const belay_tensor *accumulate(belay_executor *ex, belay_reduction reduction,
                                      const belay_tensor *x, uint32_t dims, bool keepdim,
                                      aclDataType dtype) {
  return reduce(ex, x, (belay_reduce_params){reduction, accumulator_for(dtype), dims}, keepdim,
                dtype);
}

const belay_tensor *belay_reduce_sum(belay_executor *ex, const belay_tensor *x, uint32_t dims,
                                     bool keepdim, aclDataType dtype) {
  return accumulate(ex, BELAY_REDUCE_SUM, x, dims, keepdim, dtype);
}

const belay_tensor *belay_reduce_prod(belay_executor *ex, const belay_tensor *x, uint32_t dims,
                                      bool keepdim, aclDataType dtype) {
  return accumulate(ex, BELAY_REDUCE_PRODUCT, x, dims, keepdim, dtype);
}

const belay_tensor *belay_reduce_nansum(belay_executor *ex, const belay_tensor *x, uint32_t dims,
                                        bool keepdim, aclDataType dtype) {
  if (x && belay_dtype_in(x->dtype, BELAY_FLOATS) && belay_dtype_in(dtype, BELAY_FLOATS))
    return accumulate(ex, BELAY_REDUCE_SUM_OF_NUMBERS, x, dims, keepdim, dtype);
  if (x && belay_dtype_in(x->dtype, BELAY_FLOATS | BELAY_COMPLEXES))
    x = belay_map(ex, &belay_formula_where, x->dtype,
                  belay_map(ex, &belay_formula_is_nan, x->dtype, x), belay_real(ex, 0), x);
  return belay_reduce_sum(ex, x, dims, keepdim, dtype);
}

const belay_tensor *belay_reduce_mean(belay_executor *ex, const belay_tensor *x, uint32_t dims,
                                      bool keepdim, aclDataType dtype) {
  if (!accepts(ex, belay_expect_dtype_value("dtype", dtype, BELAY_FLOATS | BELAY_COMPLEXES)))
    return NULL;
  const belay_tensor *sum = belay_reduce_sum(ex, x, dims, keepdim, accumulator_for(dtype));
  if (!sum) return NULL;
  return belay_map(ex, &belay_formula_div, dtype, sum,
                   belay_real(ex, (double)belay_reduced_count(x, dims)));
}

const belay_tensor *belay_sum_to_shape(belay_executor *ex, const belay_tensor *x,
                                       const belay_shape *shape, aclDataType dtype) {
  if (!accepts(ex, check_operand(ex, x, dtype))) return NULL;
  belay_shape both;
  if (!belay_shape_broadcast(shape, &x->shape, &both) || !belay_shape_equal(&both, &x->shape))
    return belay_executor_fail(
        ex, belay_fail(BELAY_INVALID_ARGUMENT,
                       "a gradient has shape %s, but expected one that broadcasts to %s",
                       belay_shape_text(shape).text, belay_shape_text(&x->shape).text));
  const int64_t added = x->shape.rank - shape->rank;
  uint32_t dims = 0;
  for (int64_t d = 0; d < x->shape.rank; ++d)
    if (x->shape.dims[d] != (d < added ? 1 : shape->dims[d - added])) dims |= BELAY_DIM(d);
  return belay_reshape(ex,
                       dims ? belay_reduce_sum(ex, x, dims, true, dtype)
                            : belay_contiguous(ex, belay_cast(ex, x, dtype)),
                       shape);
}

// ---- Extremes

static const belay_tensor *extreme(belay_executor *ex, belay_reduction reduction,
                                   const belay_tensor *x, uint32_t dims, bool keepdim) {
  if (!accepts(ex, check_operand(ex, x, ACL_FLOAT)) ||
      !accepts(ex, belay_expect_dtype(x, BELAY_REALS)) ||
      !accepts(ex, belay_expect_elements(x, dims)))
    return NULL;
  return reduce(ex, x, (belay_reduce_params){reduction, comparand_for(x->dtype), dims}, keepdim,
                x->dtype);
}

const belay_tensor *belay_reduce_max(belay_executor *ex, const belay_tensor *x, uint32_t dims,
                                     bool keepdim) {
  return extreme(ex, BELAY_REDUCE_MAX, x, dims, keepdim);
}

const belay_tensor *belay_reduce_min(belay_executor *ex, const belay_tensor *x, uint32_t dims,
                                     bool keepdim) {
  return extreme(ex, BELAY_REDUCE_MIN, x, dims, keepdim);
}

const belay_tensor *belay_locate(belay_executor *ex, const belay_tensor *x, uint32_t dims,
                                 const belay_tensor *extremes) {
  if (!extremes) return NULL;
  const belay_reduce_params params = {.accumulator = comparand_for(x->dtype), .dims = dims};
  const belay_tensor *positions = belay_temporary(ex, ACL_INT64, &extremes->shape);
  belay_record(ex, &belay_kernel_locate, .inputs = BELAY_TENSORS(x, extremes),
               .outputs = BELAY_TENSORS(positions), BELAY_PARAMS(params));
  return belay_executor_status(ex) == BELAY_OK ? positions : NULL;
}

// A product of truth values is their conjunction, and a sum of them is true if any is.
static const belay_tensor *reduce_truths(belay_executor *ex, belay_reduction reduction,
                                         const belay_tensor *x, uint32_t dims, bool keepdim) {
  return reduce(ex, belay_cast(ex, x, ACL_BOOL), (belay_reduce_params){reduction, ACL_FLOAT, dims},
                keepdim, ACL_BOOL);
}

const belay_tensor *belay_reduce_all(belay_executor *ex, const belay_tensor *x, uint32_t dims,
                                     bool keepdim) {
  return reduce_truths(ex, BELAY_REDUCE_PRODUCT, x, dims, keepdim);
}

const belay_tensor *belay_reduce_any(belay_executor *ex, const belay_tensor *x, uint32_t dims,
                                     bool keepdim) {
  return reduce_truths(ex, BELAY_REDUCE_SUM, x, dims, keepdim);
}

// ---- Norms and moments

// The type in which to work on `x` for a result of type `dtype`: the wider, and a float at least.
static aclDataType working_type(const belay_tensor *x, aclDataType dtype) {
  const aclDataType wider = belay_dtype_in(x->dtype, BELAY_FLOATS | BELAY_COMPLEXES)
                                ? belay_dtype_promote(x->dtype, dtype)
                                : dtype;
  return belay_dtype_promote(wider, ACL_FLOAT);
}

// A real tensor with the magnitudes of `x`, but not always their signs.
static const belay_tensor *without_phase(belay_executor *ex, const belay_tensor *x) {
  if (!x || !is_complex(x->dtype)) return x;
  return belay_cast(ex, belay_map(ex, &belay_formula_abs, x->dtype, x), belay_part_dtype(x->dtype));
}

const belay_tensor *belay_reduce_norm(belay_executor *ex, const belay_tensor *x, double p,
                                      uint32_t dims, bool keepdim, aclDataType dtype) {
  if (!accepts(ex, check_operand(ex, x, dtype))) return NULL;
  if (p < 0 || isinf(p)) accepts(ex, belay_expect_elements(x, dims));
  const aclDataType type = belay_part_dtype(working_type(x, dtype));
  x = without_phase(ex, x);
  const belay_tensor *norm;
  if (p == 2) {
    norm = belay_map(ex, &belay_formula_sqrt, type,
                     accumulate(ex, BELAY_REDUCE_SUM_OF_SQUARES, x, dims, keepdim, type));
  } else if (p == 1) {
    norm = accumulate(ex, BELAY_REDUCE_SUM_OF_MAGNITUDES, x, dims, keepdim, type);
  } else if (p == 0) {
    norm = belay_reduce_sum(ex, belay_cast(ex, x, ACL_BOOL), dims, keepdim, ACL_INT64);
  } else if (p == INFINITY) {
    norm = accumulate(ex, BELAY_REDUCE_MAX_OF_MAGNITUDES, x, dims, keepdim, type);
  } else if (p == -INFINITY) {
    norm = extreme(ex, BELAY_REDUCE_MIN, belay_map(ex, &belay_formula_abs, type, x), dims, keepdim);
  } else {
    const belay_tensor *powers =
        belay_map(ex, &belay_formula_pow, type, belay_map(ex, &belay_formula_abs, type, x),
                  belay_real(ex, p));
    norm = belay_map(ex, &belay_formula_pow, type,
                     belay_reduce_sum(ex, powers, dims, keepdim, type), belay_real(ex, 1 / p));
  }
  return belay_cast(ex, norm, dtype);
}

const belay_tensor *belay_reduce_logsumexp(belay_executor *ex, const belay_tensor *x, uint32_t dims,
                                           bool keepdim, aclDataType dtype) {
  if (!accepts(ex, check_operand(ex, x, dtype))) return NULL;
  const aclDataType type = working_type(x, dtype), real = belay_part_dtype(type);
  const belay_tensor *largest =
      reduce(ex, x, (belay_reduce_params){BELAY_REDUCE_MAX, real, dims}, true, real);
  // Subtracting an infinity from itself would give NaN.
  const belay_tensor *is_finite =
      belay_map(ex, &belay_formula_lt, real, belay_map(ex, &belay_formula_abs, real, largest),
                belay_real(ex, INFINITY));
  const belay_tensor *shift =
      belay_map(ex, &belay_formula_where, real, is_finite, largest, belay_real(ex, 0));
  const belay_tensor *powers =
      belay_map(ex, &belay_formula_exp, type, belay_map(ex, &belay_formula_sub, type, x, shift));
  const belay_tensor *logarithm =
      belay_map(ex, &belay_formula_log, type, belay_reduce_sum(ex, powers, dims, true, type));
  const belay_shape shape = belay_reduced_shape(x, dims, keepdim);
  return belay_reshape(
      ex, belay_cast(ex, belay_map(ex, &belay_formula_add, type, logarithm, shift), dtype), &shape);
}

// Two passes, since the mean of the squares less the square of the mean cancels badly.
const belay_tensor *belay_reduce_variance(belay_executor *ex, const belay_tensor *x,
                                          double correction, uint32_t dims, bool keepdim,
                                          aclDataType dtype, const belay_tensor **out_mean) {
  if (out_mean) *out_mean = NULL;
  if (!accepts(ex, check_operand(ex, x, dtype))) return NULL;
  const aclDataType type = working_type(x, dtype), real = belay_part_dtype(type);
  const belay_tensor *mean = belay_reduce_mean(ex, x, dims, true, type);
  const belay_tensor *distances =
      without_phase(ex, belay_map(ex, &belay_formula_sub, type, x, mean));
  const belay_tensor *sum =
      accumulate(ex, BELAY_REDUCE_SUM_OF_SQUARES, distances, dims, keepdim, real);
  if (!sum) return NULL;
  if (out_mean) *out_mean = belay_reshape(ex, mean, &sum->shape);
  const double freedom = fmax((double)belay_reduced_count(x, dims) - correction, 0);
  return belay_cast(ex, belay_map(ex, &belay_formula_div, real, sum, belay_real(ex, freedom)),
                    dtype);
}

// ---- Scans

const belay_tensor *belay_scan(belay_executor *ex, belay_reduction reduction, const belay_tensor *x,
                               int64_t dim, aclDataType dtype, const belay_tensor **out_positions) {
  if (!accepts(ex, check_operand(ex, x, dtype)) || !accepts(ex, belay_wrap_dim("dim", x, &dim)))
    return NULL;
  // The error of a running sum grows with its length, and a double costs no more time per step.
  const belay_reduce_params params = {
      .reduction = reduction,
      .accumulator = belay_dtype_in(dtype, BELAY_FLOATS) ? ACL_DOUBLE : accumulator_for(dtype)};
  const belay_tensor *result = belay_temporary(ex, dtype, &x->shape);
  const belay_tensor *positions = out_positions ? belay_temporary(ex, ACL_INT64, &x->shape) : NULL;
  belay_record(
      ex, &belay_kernel_scan, .inputs = BELAY_TENSORS(belay_lines(ex, x, dim)),
      .outputs = BELAY_TENSORS(belay_lines(ex, result, dim), belay_lines(ex, positions, dim)),
      BELAY_PARAMS(params));
  if (out_positions) *out_positions = positions;
  return belay_executor_status(ex) == BELAY_OK ? result : NULL;
}
