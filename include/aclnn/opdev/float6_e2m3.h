// op::Float6E2M3, one float6_e2m3 in a byte. belay/narrow.h describes the type.
#ifndef OPDEV_FLOAT6_E2M3_H_
#define OPDEV_FLOAT6_E2M3_H_

#include "narrow_float.h"

namespace op {
using Float6E2M3 = internal::NarrowFloat<ACL_FLOAT6_E2M3>;
}

#endif  // OPDEV_FLOAT6_E2M3_H_
