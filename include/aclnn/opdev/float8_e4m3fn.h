// op::Float8E4M3FN, one float8_e4m3fn in a byte. belay/narrow.h describes the type.
#ifndef OPDEV_FLOAT8_E4M3FN_H_
#define OPDEV_FLOAT8_E4M3FN_H_

#include "narrow_float.h"

namespace op {
using Float8E4M3FN = internal::NarrowFloat<ACL_FLOAT8_E4M3FN>;
}

#endif  // OPDEV_FLOAT8_E4M3FN_H_
