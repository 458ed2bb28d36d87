// op::Float8E8M0, one float8_e8m0 in a byte. belay/narrow.h describes the type.
#ifndef OPDEV_FLOAT8_E8M0_H_
#define OPDEV_FLOAT8_E8M0_H_

#include "narrow_float.h"

namespace op {
using Float8E8M0 = internal::NarrowFloat<ACL_FLOAT8_E8M0>;
}

#endif  // OPDEV_FLOAT8_E8M0_H_
