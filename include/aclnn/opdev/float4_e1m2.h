// op::Float4E1M2, one float4_e1m2 in a byte. belay/narrow.h describes the type.
#ifndef OPDEV_FLOAT4_E1M2_H_
#define OPDEV_FLOAT4_E1M2_H_

#include "narrow_float.h"

namespace op {
using Float4E1M2 = internal::NarrowFloat<ACL_FLOAT4_E1M2>;
}

#endif  // OPDEV_FLOAT4_E1M2_H_
