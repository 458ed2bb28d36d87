// op::Float8E5M2, one float8_e5m2 in a byte. belay/narrow.h describes the type.
#ifndef OPDEV_FLOAT8_E5M2_H_
#define OPDEV_FLOAT8_E5M2_H_

#include "narrow_float.h"

namespace op {
using Float8E5M2 = internal::NarrowFloat<ACL_FLOAT8_E5M2>;
}

#endif  // OPDEV_FLOAT8_E5M2_H_
