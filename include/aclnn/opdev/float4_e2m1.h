// op::Float4E2M1, one float4_e2m1 in a byte. belay/narrow.h describes the type.
#ifndef OPDEV_FLOAT4_E2M1_H_
#define OPDEV_FLOAT4_E2M1_H_

#include "narrow_float.h"

namespace op {
using Float4E2M1 = internal::NarrowFloat<ACL_FLOAT4_E2M1>;
}

#endif  // OPDEV_FLOAT4_E2M1_H_
