// The cores and memories of the chip. That is always the one that belay stands in for, whatever
// name is asked for, since it is the one that runs the kernel.
#ifndef TILING_PLATFORM_PLATFORM_ASCENDC_H_
#define TILING_PLATFORM_PLATFORM_ASCENDC_H_

#include <cstring>

#include "../../belay/aicore_launch.h"
#include "../../belay/aicore_tiling.h"

namespace fe {
class PlatFormInfos;
}

namespace platform_ascendc {

enum class CoreMemType {
  HBM = BELAY_CORE_GM,
  UB = BELAY_CORE_UB,
  L1 = BELAY_CORE_L1,
  L0_A = BELAY_CORE_L0A,
  L0_B = BELAY_CORE_L0B,
  L0_C = BELAY_CORE_L0C,
  BT = BELAY_CORE_BIAS,
  L2,
};

enum class SocVersion { ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B, ASCEND910_93 };

class PlatformAscendC {
 public:
  explicit PlatformAscendC(fe::PlatFormInfos * = nullptr) { belay_core_describe_platform(&c_); }

  uint32_t GetCoreNumAic() const { return static_cast<uint32_t>(c_.cube_cores); }
  uint32_t GetCoreNumAiv() const { return static_cast<uint32_t>(c_.vector_cores); }
  uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
  uint32_t GetLibApiWorkSpaceSize() const { return BELAY_CORE_SYSTEM_WORKSPACE_BYTES; }

  void GetCoreMemSize(CoreMemType memory, uint64_t &size) const {
    constexpr int64_t kL2Bytes = 192 << 20;  // an A2's
    size = static_cast<uint64_t>(
        memory == CoreMemType::L2 ? kL2Bytes : c_.memory_bytes[static_cast<int>(memory)]);
  }

  // An A3 has the cores of an A2, and answers as one.
  SocVersion GetSocVersion() const {
    if (strcmp(c_.family, "910A") == 0) return SocVersion::ASCEND910;
    if (strcmp(c_.family, "310P") == 0) return SocVersion::ASCEND310P;
    return strcmp(c_.family, "310B") == 0 ? SocVersion::ASCEND310B : SocVersion::ASCEND910B;
  }

  // The blocks that hold `slices` vector cores.
  uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cubeCores, uint32_t vectorCores) const {
    if (cubeCores == 0 || vectorCores < cubeCores) return slices;
    const uint32_t ratio = vectorCores / cubeCores;
    return (slices + ratio - 1) / ratio;
  }

 private:
  belay_core_platform c_;
};

struct PlatformAscendCManager {
  static PlatformAscendC *GetInstance(const char * = nullptr) {
    static PlatformAscendC platform;
    return &platform;
  }
};

}  // namespace platform_ascendc

#endif  // TILING_PLATFORM_PLATFORM_ASCENDC_H_
