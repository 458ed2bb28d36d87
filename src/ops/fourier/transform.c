#include "ops/fourier/transform.h"

#include <math.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/complex_parts.h"
#include "kernels/formulas/rounding.h"
#include "kernels/fourier/fft.h"
#include "ops/index/index.h"
#include "ops/shape/shape.h"

const belay_tensor *belay_roots_of_unity(belay_executor *ex, const belay_tensor *steps,
                                         int64_t period, double radius) {
  // Whole turns are dropped in integers, so that the angle loses no accuracy.
  steps = belay_map(ex, &belay_formula_fmod, ACL_INT64, steps, belay_integer(ex, period));
  // Where there are more of them than roots, each root is worked out once.
  if (steps && belay_tensor_numel(steps) > belay_abs(period)) {
    const belay_tensor *roots =
        belay_roots_of_unity(ex, belay_arange(ex, ACL_INT64, belay_abs(period)), period, radius);
    return belay_reshape(ex, belay_index_select(ex, roots, 0, belay_flatten(ex, steps)),
                         &steps->shape);
  }
  const belay_tensor *angles = belay_map(ex, &belay_formula_mul, ACL_DOUBLE, steps,
                                         belay_real(ex, 2 * M_PI / (double)period));
  return belay_map(ex, &belay_formula_polar, ACL_COMPLEX128, belay_real(ex, radius), angles);
}

static const belay_tensor *product(belay_executor *ex, const belay_tensor *a,
                                   const belay_tensor *b) {
  return belay_map(ex, &belay_formula_mul, ACL_COMPLEX128, a, b);
}

// The transform of `x` with zeros after it. `period` is the new length, a power of two, and is
// negative for the forward direction.
static const belay_tensor *fft(belay_executor *ex, const belay_tensor *x, int64_t period) {
  if (belay_executor_status(ex) != BELAY_OK) return NULL;
  const int64_t length = period < 0 ? -period : period;
  const belay_ints pads = {(const int64_t[]){0, length - belay_tensor_dim(x, -1)}, 2, NULL};
  const belay_tensor *lines =
      belay_constant_pad(ex, belay_cast(ex, x, ACL_COMPLEX128), pads, belay_integer(ex, 0));
  const belay_tensor *roots =
      belay_roots_of_unity(ex, belay_arange(ex, ACL_INT64, length / 2), period, 1);
  const belay_status status = belay_record(ex, &belay_kernel_fft, .inputs = BELAY_TENSORS(roots),
                                           .outputs = BELAY_TENSORS(lines));
  return status == BELAY_OK ? lines : NULL;
}

// radius * exp(2 pi i * k^2 / period), for `count` values of k from `first` on.
static const belay_tensor *chirp(belay_executor *ex, int64_t first, int64_t count, int64_t period,
                                 double radius) {
  const belay_tensor *k = belay_map(ex, &belay_formula_add, ACL_INT64,
                                    belay_arange(ex, ACL_INT64, count), belay_integer(ex, first));
  return belay_roots_of_unity(ex, belay_map(ex, &belay_formula_square, ACL_INT64, k), period,
                              radius);
}

const belay_tensor *belay_fourier_transform(belay_executor *ex, const belay_tensor *x) {
  if (belay_executor_status(ex) != BELAY_OK) return NULL;
  const int64_t n = belay_tensor_dim(x, -1);
  if ((n & (n - 1)) == 0) return fft(ex, x, -n);

  // Bluestein's way: since 2jk = j^2 + k^2 - (k - j)^2, the transform is a convolution with a
  // chirp, and that can be padded to a power of two.
  int64_t padded = 1;
  while (padded < 2 * n - 1) padded *= 2;
  const belay_tensor *twist = chirp(ex, 0, n, -2 * n, 1);
  const belay_tensor *filter = chirp(ex, 1 - n, 2 * n - 1, 2 * n, 1 / (double)padded);
  const belay_tensor *spectrum = fft(ex, product(ex, x, twist), -padded);
  const belay_tensor *convolved = fft(ex, product(ex, spectrum, fft(ex, filter, -padded)), padded);
  return product(ex, belay_slice(ex, convolved, -1, n - 1, n, 1), twist);
}

belay_status belay_plan_rfft(belay_executor *ex, const belay_tensor *self, int64_t n, int64_t dim,
                             int64_t norm, const belay_tensor *out) {
  BELAY_TRY(belay_expect_rank(self, 1, BELAY_MAX_RANK - 1));
  BELAY_TRY(belay_wrap_dim("dim", self, &dim));
  BELAY_TRY(belay_expect_range("n", n, 1, 1 << 30));
  BELAY_TRY(belay_expect_range("norm", norm, 1, 3));
  belay_shape shape = self->shape;
  shape.dims[dim] = n / 2 + 1;
  shape.dims[shape.rank++] = 2;
  BELAY_TRY(belay_expect_shape(out, &shape));
  const belay_ints pads = {(const int64_t[]){0, n - self->shape.dims[dim]}, 2, "n"};
  const belay_tensor *x =
      belay_constant_pad(ex, belay_move_dim(ex, self, dim, -1), pads, belay_integer(ex, 0));
  if (n > 1) x = belay_slice(ex, belay_fourier_transform(ex, x), -1, 0, n / 2 + 1, 1);
  const double divisor = norm == 1 ? 1 : norm == 2 ? (double)n : sqrt((double)n);
  x = belay_move_dim(ex, product(ex, x, belay_real(ex, 1 / divisor)), -1, dim);
  belay_copy(ex, belay_select(ex, out, -1, 0), belay_cast(ex, x, ACL_DOUBLE));
  x = belay_map(ex, &belay_formula_imaginary_part, ACL_COMPLEX128, x);
  return belay_copy(ex, belay_select(ex, out, -1, 1), belay_cast(ex, x, ACL_DOUBLE));
}
