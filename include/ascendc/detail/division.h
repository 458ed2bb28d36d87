// Integer division as a chip has it: by zero, or of the least number by -1, it does not trap.
//
// belay's kernel compiler turns `a / b` into `a / Division() ->* b`, and `a /= b` into
// `a /= Division() = b`; likewise for `%`. Those two operators bind so that `b` is the whole
// divisor. They wrap it if it is an integer, and pass anything else on as it is.
#ifndef ASCENDC_DETAIL_DIVISION_H_
#define ASCENDC_DETAIL_DIVISION_H_

#include <limits>

#include "language.h"

// A debugger steps over these.
#define BELAY_UNSEEN __attribute__((always_inline, artificial)) constexpr

namespace belay::ascendc {

// Tensors pass by reference, and numbers by value, since one may be a bit-field.
template <class T>
using IfObject = std::enable_if_t<!std::is_scalar_v<std::decay_t<T>>, int>;
template <class T>
using IfScalar = std::enable_if_t<std::is_scalar_v<T>, int>;

template <class B>
struct Divisor {
  template <bool isRemainder, class A>
  BELAY_UNSEEN auto Of(A dividend) const {
    using R = decltype(dividend / value);
    const auto a = static_cast<R>(dividend), b = static_cast<R>(value);
    if constexpr (std::is_integral_v<R>) {
      const bool wraps = std::is_signed_v<R> && b == R(-1) && a == std::numeric_limits<R>::min();
      if (unlikely(b == 0 || wraps) && belay_core_bad_division(file, line, wraps))
        return wraps == isRemainder ? R(0) : a;
    }
    if constexpr (isRemainder)
      return a % b;
    else
      return a / b;
  }

  B value;
  const char *file;
  int line;
};

#define BELAY_DIVIDING(op, isRemainder)                                         \
  template <class A, class B, IfScalar<A> = 0>                                  \
  BELAY_UNSEEN auto operator op(A a, Divisor<B> b) {                            \
    return b.template Of<isRemainder>(a);                                       \
  }                                                                             \
  template <class A, class B, IfObject<A> = 0>                                  \
  BELAY_UNSEEN decltype(auto) operator op(A &&a, Divisor<B> b) {                \
    return static_cast<A &&>(a) op b.value;                                     \
  }                                                                             \
  template <class A, class B, IfScalar<A> = 0>                                  \
  BELAY_UNSEEN A &operator op##=(A &a, Divisor<B> b) {                          \
    return a = static_cast<std::remove_cv_t<A>>(b.template Of<isRemainder>(a)); \
  }                                                                             \
  template <class A, class B, IfObject<A> = 0>                                  \
  BELAY_UNSEEN decltype(auto) operator op##=(A &&a, Divisor<B> b) {             \
    return static_cast<A &&>(a) op## = b.value;                                 \
  }
BELAY_DIVIDING(/, false)
BELAY_DIVIDING(%, true)

struct Division {
  explicit constexpr Division(const char *atFile = __builtin_FILE(), int atLine = __builtin_LINE())
      : file(atFile), line(atLine) {}

#define BELAY_TAKING_DIVISOR(op)                                                 \
  template <class B, IfScalar<B> = 0>                                            \
  BELAY_UNSEEN auto operator op(B b) const {                                     \
    if constexpr (std::is_convertible_v<B, int> && !std::is_floating_point_v<B>) \
      return Divisor<B>{b, file, line};                                          \
    else                                                                         \
      return b;                                                                  \
  }                                                                              \
  template <class B, IfObject<B> = 0>                                            \
  BELAY_UNSEEN B &&operator op(B &&b) const {                                    \
    return static_cast<B &&>(b);                                                 \
  }
  BELAY_TAKING_DIVISOR(->*)
  BELAY_TAKING_DIVISOR(=)

  const char *file;
  int line;
};

}  // namespace belay::ascendc

#endif  // ASCENDC_DETAIL_DIVISION_H_
