// op::HiFloat8, one hifloat8 in a byte. belay/narrow.h describes the type.
#ifndef OPDEV_HIFLOAT8_H_
#define OPDEV_HIFLOAT8_H_

#include "narrow_float.h"

namespace op {
using HiFloat8 = internal::NarrowFloat<ACL_HIFLOAT8>;
}

#endif  // OPDEV_HIFLOAT8_H_
