// The tiling data of the library's calls, as a kernel has it. tiling/tiling_api.h makes the host's
// classes from the same lists.
#ifndef KERNEL_TILING_KERNEL_TILING_H_
#define KERNEL_TILING_KERNEL_TILING_H_

#include "../belay/aicore_tiling.h"

#define BELAY_TILING_MEMBER(type, name) type name = 0;

namespace AscendC {
namespace tiling {

struct TCubeTiling {
  BELAY_CUBE_TILING_FIELDS(BELAY_TILING_MEMBER)
};
struct SoftMaxTiling {
  BELAY_SOFTMAX_TILING_FIELDS(BELAY_TILING_MEMBER)
};
struct LayerNormTiling {
  BELAY_LAYER_NORM_TILING_FIELDS(BELAY_TILING_MEMBER)
};
struct PadTiling {
  BELAY_PAD_TILING_FIELDS(BELAY_TILING_MEMBER)
};
struct UnPadTiling {
  BELAY_UNPAD_TILING_FIELDS(BELAY_TILING_MEMBER)
};

}  // namespace tiling
}  // namespace AscendC

using AscendC::tiling::LayerNormTiling;
using AscendC::tiling::PadTiling;
using AscendC::tiling::SoftMaxTiling;
using AscendC::tiling::TCubeTiling;
using AscendC::tiling::UnPadTiling;

#endif  // KERNEL_TILING_KERNEL_TILING_H_
