#include "ops/fourier/stft.h"

#include <math.h>

#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/complex_parts.h"
#include "ops/fourier/transform.h"
#include "ops/matmul/matmul.h"
#include "ops/shape/shape.h"

// Keeps the product of a frequency and a position far inside int64.
enum { MAX_FRAME_LENGTH = 1 << 20 };

// Up to this length, a product with the whole basis is faster than a fast transform.
enum { MAX_BASIS_LENGTH = 512 };

static double scale_of(belay_stft stft) {
  return stft.normalized ? 1 / sqrt((double)stft.frame_length) : 1;
}

static int64_t window_start(belay_stft stft) {
  return (stft.frame_length - stft.window_length) / 2;
}

// [frequencies, window_length]: the roots of unity, with the window and the scale folded in.
static const belay_tensor *weighted_basis(belay_executor *ex, belay_stft stft, int64_t frequencies,
                                          const belay_tensor *window) {
  const belay_tensor *positions = belay_slice(ex, belay_arange(ex, ACL_INT64, stft.frame_length), 0,
                                              window_start(stft), stft.window_length, 1);
  const belay_tensor *steps =
      belay_map(ex, &belay_formula_mul, ACL_INT64,
                belay_unsqueeze(ex, belay_arange(ex, ACL_INT64, frequencies), 1), positions);
  const belay_tensor *basis = belay_roots_of_unity(ex, steps, -stft.frame_length, scale_of(stft));
  return window ? belay_map(ex, &belay_formula_mul, ACL_COMPLEX128, basis, window) : basis;
}

// A view [batch,] window_length, frames.
static const belay_tensor *frames_of(belay_executor *ex, const belay_tensor *x, belay_stft stft,
                                     int64_t frame_count) {
  const int64_t last = x->shape.rank - 1, stride = x->strides[last];
  belay_shape shape = {.rank = last + 2, .dims = {x->shape.dims[0]}};
  int64_t strides[3] = {x->strides[0]};
  shape.dims[last] = stft.window_length;
  shape.dims[last + 1] = frame_count;
  strides[last] = stride;
  strides[last + 1] = frame_count > 1 ? stft.hop_length * stride : 0;
  return belay_as_strided(ex, x, &shape, strides, window_start(stft) * stride);
}

// [batch,] frequencies, frames.
static const belay_tensor *fast_spectrum(belay_executor *ex, belay_stft stft, int64_t frequencies,
                                         const belay_tensor *window, const belay_tensor *frames) {
  const belay_tensor *weights = belay_real(ex, scale_of(stft));
  if (window) weights = belay_map(ex, &belay_formula_mul, ACL_COMPLEX128, window, weights);
  const belay_tensor *lines = belay_map(ex, &belay_formula_mul, ACL_COMPLEX128,
                                        belay_transpose(ex, frames, -1, -2), weights);
  const int64_t before = window_start(stft),
                after = stft.frame_length - stft.window_length - before;
  lines = belay_constant_pad(ex, lines, (belay_ints){(const int64_t[]){before, after}, 2, NULL},
                             belay_integer(ex, 0));
  return belay_transpose(
      ex, belay_slice(ex, belay_fourier_transform(ex, lines), -1, 0, frequencies, 1), -1, -2);
}

static const belay_tensor *part_of(belay_executor *ex, const belay_tensor *z, bool imaginary,
                                   aclDataType dtype) {
  if (imaginary) z = belay_map(ex, &belay_formula_imaginary_part, ACL_COMPLEX128, z);
  return belay_cast(ex, z, dtype);
}

belay_status belay_plan_stft(belay_executor *ex, const belay_tensor *x, const belay_tensor *window,
                             belay_stft stft, const belay_tensor *out) {
  BELAY_TRY(belay_expect_rank(x, 1, 2));
  const int64_t last = x->shape.rank - 1, length = x->shape.dims[last];
  const int64_t longest = length < MAX_FRAME_LENGTH ? length : MAX_FRAME_LENGTH;
  BELAY_TRY(belay_expect_range("nFft", stft.frame_length, 1, longest));
  BELAY_TRY(belay_expect_range("hopLength", stft.hop_length, 1, INT64_MAX));
  BELAY_TRY(belay_expect_range("winLength", stft.window_length, 1, stft.frame_length));
  if (window) BELAY_TRY(belay_expect_shape(window, BELAY_SHAPE(stft.window_length)));
  BELAY_TRY(belay_expect_dtype(out, stft.complex_output ? BELAY_COMPLEXES : BELAY_FLOATS));

  const int64_t frequencies = stft.onesided ? stft.frame_length / 2 + 1 : stft.frame_length;
  const int64_t frame_count = (length - stft.frame_length) / stft.hop_length + 1;
  belay_shape shape = {.rank = last + (stft.complex_output ? 2 : 3), .dims = {x->shape.dims[0]}};
  shape.dims[last] = frequencies;
  shape.dims[last + 1] = frame_count;
  if (!stft.complex_output) shape.dims[last + 2] = 2;
  BELAY_TRY(belay_expect_shape(out, &shape));
  if (belay_tensor_numel(out) == 0) return BELAY_OK;

  const belay_tensor *frames = frames_of(ex, x, stft, frame_count);
  const belay_tensor *basis = NULL, *spectrum = NULL;
  if (stft.frame_length > MAX_BASIS_LENGTH) {
    spectrum = fast_spectrum(ex, stft, frequencies, window, frames);
  } else {
    basis = weighted_basis(ex, stft, frequencies, window);
    if (belay_dtype_in(x->dtype, BELAY_COMPLEXES))
      spectrum = belay_matmul(ex, basis, frames, ACL_COMPLEX128);
  }
  BELAY_TRY(belay_executor_status(ex));
  const belay_tensor *parts[2];
  for (int i = 0; i < 2; ++i)
    parts[i] = spectrum ? part_of(ex, spectrum, i, ACL_DOUBLE)
                        : belay_matmul(ex, part_of(ex, basis, i, x->dtype), frames, x->dtype);
  if (stft.complex_output)
    return belay_assign(ex, out,
                        belay_map(ex, &belay_formula_from_parts, out->dtype, parts[0], parts[1]));
  BELAY_TRY(belay_copy(ex, belay_select(ex, out, -1, 0), parts[0]));
  return belay_copy(ex, belay_select(ex, out, -1, 1), parts[1]);
}
