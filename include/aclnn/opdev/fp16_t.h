// op::fp16_t, an IEEE half.
#ifndef OPDEV_FP16_T_H_
#define OPDEV_FP16_T_H_

#include "narrow_float.h"

namespace op {
using fp16_t = internal::NarrowFloat<ACL_FLOAT16>;
}

#endif  // OPDEV_FP16_T_H_
