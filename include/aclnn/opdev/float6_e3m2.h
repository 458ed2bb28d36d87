// op::Float6E3M2, one float6_e3m2 in a byte. belay/narrow.h describes the type.
#ifndef OPDEV_FLOAT6_E3M2_H_
#define OPDEV_FLOAT6_E3M2_H_

#include "narrow_float.h"

namespace op {
using Float6E3M2 = internal::NarrowFloat<ACL_FLOAT6_E3M2>;
}

#endif  // OPDEV_FLOAT6_E3M2_H_
