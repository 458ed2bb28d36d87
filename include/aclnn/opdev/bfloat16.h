// op::bfloat16, the upper half of a float.
#ifndef OPDEV_BFLOAT16_H_
#define OPDEV_BFLOAT16_H_

#include "narrow_float.h"

namespace op {
using bfloat16 = internal::NarrowFloat<ACL_BF16>;
}

#endif  // OPDEV_BFLOAT16_H_
