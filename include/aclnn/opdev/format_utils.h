// op::Format.
#ifndef OPDEV_FORMAT_UTILS_H_
#define OPDEV_FORMAT_UTILS_H_

#include "../../belay/text.h"
#include "ascend_string.h"

namespace ge {
inline namespace enumerators {

enum Format : int32_t {
  FORMAT_NCHW = 0,
  FORMAT_NHWC = 1,
  FORMAT_ND = 2,
  FORMAT_NC1HWC0 = 3,
  FORMAT_FRACTAL_Z = 4,
  FORMAT_NC1HWC0_C04 = 12,
  FORMAT_FRACTAL_Z_C04 = 13,
  FORMAT_CHWN = 14,
  FORMAT_HWCN = 16,
  FORMAT_NDHWC = 27,
  FORMAT_FRACTAL_ZZ = 28,
  FORMAT_FRACTAL_NZ = 29,
  FORMAT_NCDHW = 30,
  FORMAT_DHWCN = 31,
  FORMAT_NDC1HWC0 = 32,
  FORMAT_FRACTAL_Z_3D = 33,
  FORMAT_CN = 34,
  FORMAT_NC = 35,
  FORMAT_NCL = 47,
};

}  // namespace enumerators
}  // namespace ge

namespace op {

using namespace ge::enumerators;

inline aclFormat ToAclFormat(Format format) {
  return format < 0 || format > 63 ? ACL_FORMAT_UNDEFINED : static_cast<aclFormat>(format);
}
inline Format ToOpFormat(aclFormat format) { return static_cast<Format>(format); }

inline ge::AscendString ToString(Format format) { return belay_format_symbol(ToAclFormat(format)); }

}  // namespace op

#endif  // OPDEV_FORMAT_UTILS_H_
