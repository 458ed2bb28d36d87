// The inverse trigonometric functions on vf32, within 1 ulp. Each is some eighths of a turn plus a
// small angle, which is kept as a head and a tail until the last addition. The polynomials are
// minimax fits of (f(t) / t - 1) / t^2, in t^2.
#ifndef BELAY_KERNELS_VECTOR_ARCS_H_
#define BELAY_KERNELS_VECTOR_ARCS_H_

#include "kernels/vector/math.h"

#if defined(VF32_SLEEF)

// `eighths` is 0, 1, 2 or 4, and unless it is 0 that angle is larger than `head`.
BELAY_INLINE vf32 vf32_turned(vf32 eighths, vf32 head, vf32 tail) {
  const vf32 whole = eighths * (float)M_PI_4, sum = whole + head;
  const vf32 low = vf32_fma(eighths, vf32_splat((float)(M_PI_4 - (float)M_PI_4)), tail);
  return sum + (low + (head - (sum - whole)));
}

BELAY_INLINE vf32 vf32_atan(vf32 x) {
  static const float fit[] = {-0.0156096295F, 0.0483939089F, -0.0812218562F, 0.109178819F,
                              -0.142644674F,  0.199988797F,  -0.333333135F};
  const vf32 a = vf32_abs(x), one = vf32_splat(1);
  const vi32 is_middle = a > 0.7F, is_far = a > 2;
  const vf32 t = vf32_select(is_far, -one, vf32_select(is_middle, a - 1, a)) /
                 vf32_select(is_far, a, vf32_select(is_middle, a + 1, one));
  const vf32 tail = t * (t * t) * vf32_polynomial(t * t, fit, BELAY_COUNT_OF(fit));
  return vf32_copysign(vf32_turned(vf32_from_i32(-(is_middle + is_far)), t, tail), x);
}

// Gives the head of asin(a) for `a` up to 1/2, and where it is further of acos(a).
BELAY_INLINE vf32 vf32_short_arc(vf32 a, vi32 is_far, vf32 *out_tail) {
  static const float fit[] = {0.0376731269F, 0.0143291894F, 0.0318360552F,
                              0.0445136353F, 0.0750052109F, 0.166666597F};
  const vf32 square = vf32_select(is_far, 0.5F - 0.5F * a, a * a), root = vf32_sqrt(square);
  const vf32 head = vf32_select(is_far, root + root, a);
  // Twice what the root lost to rounding. Negating the bits gives 1 / root to a tenth.
  const vf32 lost = vf32_fma(-root, root, square) * (vf32)(0x7ef311c7U - (vu32)root);
  *out_tail = vf32_fma(head * square, vf32_polynomial(square, fit, BELAY_COUNT_OF(fit)),
                       (vf32)((vi32)lost & is_far));
  return head;
}

BELAY_INLINE vf32 vf32_negated_where(vi32 mask, vf32 x) {
  return (vf32)((vi32)x ^ (mask & INT32_MIN));
}

BELAY_INLINE vf32 vf32_asin(vf32 x) {
  const vi32 is_far = vf32_abs(x) > 0.5F;
  vf32 tail;
  const vf32 head = vf32_short_arc(vf32_abs(x), is_far, &tail);
  return vf32_copysign(vf32_turned(vf32_from_i32(is_far & 2), vf32_negated_where(is_far, head),
                                   vf32_negated_where(is_far, tail)),
                       x);
}

BELAY_INLINE vf32 vf32_acos(vf32 x) {
  const vi32 is_far = vf32_abs(x) > 0.5F, is_negative = x < 0, goes_back = ~is_far ^ is_negative;
  vf32 tail;
  const vf32 head = vf32_short_arc(vf32_abs(x), is_far, &tail);
  return vf32_turned(vf32_from_i32((~is_far & 2) | (is_far & is_negative & 4)),
                     vf32_negated_where(goes_back, head), vf32_negated_where(goes_back, tail));
}

#else
VF32_UNARY(asin, , VF32_NOWHERE)
VF32_UNARY(acos, , VF32_NOWHERE)
VF32_UNARY(atan, , VF32_NOWHERE)
#endif

#endif  // BELAY_KERNELS_VECTOR_ARCS_H_
