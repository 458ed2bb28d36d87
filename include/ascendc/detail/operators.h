// `dst = a + b` and the like: one instruction over whole tensors.
#ifndef ASCENDC_DETAIL_OPERATORS_H_
#define ASCENDC_DETAIL_OPERATORS_H_

#include "compare.h"
#include "elementwise.h"

namespace belay::ascendc {

// An operator has no default arguments, so its right operand brings the line.
template <class T>
struct Operand {
  using Type = Operand;
  Operand(const AscendC::LocalTensor<T> &of, Here from = Here()) : tensor(of), at(from) {}
  AscendC::LocalTensor<T> tensor;
  Here at;
};

template <class Body>
struct Expression {
  using IsExpression = void;
  Body Into;
};
template <class Body>
Expression(Body) -> Expression<Body>;

}  // namespace belay::ascendc

#define BELAY_OPERATOR(symbol, Name, ...)                                     \
  template <class T>                                                          \
  auto operator symbol(const LocalTensor<T> &a,                               \
                       const typename belay::ascendc::Operand<T>::Type &b) {  \
    return belay::ascendc::Expression{                                        \
        [=](const auto &dst) { Name(dst, a, b.tensor, __VA_ARGS__, b.at); }}; \
  }

namespace AscendC {

BELAY_OPERATOR(+, Add, dst.GetSize())
BELAY_OPERATOR(-, Sub, dst.GetSize())
BELAY_OPERATOR(*, Mul, dst.GetSize())
BELAY_OPERATOR(/, Div, dst.GetSize())
BELAY_OPERATOR(&, And, dst.GetSize())
BELAY_OPERATOR(|, Or, dst.GetSize())
BELAY_OPERATOR(<, Compare, CMPMODE::LT, a.GetSize())
BELAY_OPERATOR(>, Compare, CMPMODE::GT, a.GetSize())
BELAY_OPERATOR(==, Compare, CMPMODE::EQ, a.GetSize())
BELAY_OPERATOR(<=, Compare, CMPMODE::LE, a.GetSize())
BELAY_OPERATOR(>=, Compare, CMPMODE::GE, a.GetSize())
BELAY_OPERATOR(!=, Compare, CMPMODE::NE, a.GetSize())

}  // namespace AscendC

#endif  // ASCENDC_DETAIL_OPERATORS_H_
