// Storage formats.
#ifndef BELAY_EXECUTOR_FORMAT_H_
#define BELAY_EXECUTOR_FORMAT_H_

#include "belay/operator.h"

#define BELAY_TILED_FORMATS                                                               \
  (BELAY_FORMAT(ACL_FORMAT_NC1HWC0) | BELAY_FORMAT(ACL_FORMAT_NC1HWC0_C04) |              \
   BELAY_FORMAT(ACL_FORMAT_FRACTAL_Z) | BELAY_FORMAT(ACL_FORMAT_NDC1HWC0) |               \
   BELAY_FORMAT(ACL_FORMAT_FRACTAL_Z_3D) | BELAY_FORMAT(ACL_FORMAT_FRACTAL_NZ) |          \
   BELAY_FORMAT(ACL_FORMAT_FRACTAL_NZ_C0_2) | BELAY_FORMAT(ACL_FORMAT_FRACTAL_NZ_C0_4) |  \
   BELAY_FORMAT(ACL_FORMAT_FRACTAL_NZ_C0_8) | BELAY_FORMAT(ACL_FORMAT_FRACTAL_NZ_C0_16) | \
   BELAY_FORMAT(ACL_FORMAT_FRACTAL_NZ_C0_32))

// Whether the storage shape, and not only the strides, says where the elements are.
static inline bool belay_format_is_tiled(aclFormat format) {
  return (uint32_t)format < 64 && BELAY_TILED_FORMATS & BELAY_FORMAT(format);
}

#endif  // BELAY_EXECUTOR_FORMAT_H_
