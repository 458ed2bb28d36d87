// Which chip a hand-written operator is running on.
#ifndef OPDEV_PLATFORM_H_
#define OPDEV_PLATFORM_H_

#include "../../tiling/platform/platform_ascendc.h"

namespace op {

using platform_ascendc::SocVersion;

inline const platform_ascendc::PlatformAscendC &GetCurrentPlatformInfo() {
  return *platform_ascendc::PlatformAscendCManager::GetInstance();
}

}  // namespace op

#endif  // OPDEV_PLATFORM_H_
