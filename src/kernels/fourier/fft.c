// Cooley and Tukey's transform, in passes of radix 2.
#include "kernels/fourier/fft.h"

// C's own product of complex numbers is a call, for the sake of infinities.
typedef struct point {
  double real, imaginary;
} point;

static void reverse_index_bits(point *line, int64_t length) {
  for (int64_t i = 1, reversed = 0; i < length; ++i) {
    int64_t bit = length / 2;
    for (; reversed & bit; bit /= 2) reversed ^= bit;
    reversed |= bit;
    if (i >= reversed) continue;
    const point moved = line[i];
    line[i] = line[reversed];
    line[reversed] = moved;
  }
}

// Joins the transforms of `half` points at `even` and after it. Its roots are `step` apart.
static void join(point *even, int64_t half, const point *roots, int64_t step) {
  point *odd = even + half;
  for (int64_t k = 0; k < half; ++k) {
    const point root = roots[k * step], a = even[k], b = odd[k];
    const point turned = {b.real * root.real - b.imaginary * root.imaginary,
                          b.real * root.imaginary + b.imaginary * root.real};
    even[k] = (point){a.real + turned.real, a.imaginary + turned.imaginary};
    odd[k] = (point){a.real - turned.real, a.imaginary - turned.imaginary};
  }
}

static int64_t length_of(const belay_view *lines) { return lines->dims[lines->rank - 1]; }

static belay_status transform_lines(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const int64_t length = length_of(&call->outputs[0]);
  for (int64_t i = begin; i < end; ++i) {
    point *line = (point *)call->outputs[0].data + i * length;
    reverse_index_bits(line, length);
    for (int64_t half = 1; half < length; half *= 2)
      for (int64_t first = 0; first < length; first += 2 * half)
        join(line + first, half, call->inputs[0].data, length / (2 * half));
  }
  return BELAY_OK;
}

static belay_status run_fft(const belay_call *call) {
  enum { COST_PER_POINT = 32 };
  const int64_t length = length_of(&call->outputs[0]);
  return belay_parallel_for(call->outputs[0].numel / length, belay_grain(COST_PER_POINT * length),
                            transform_lines, (void *)call);
}

const belay_kernel belay_kernel_fft = {.name = "fft", .run = run_fft, .updates = BELAY_OUTPUT(0)};
