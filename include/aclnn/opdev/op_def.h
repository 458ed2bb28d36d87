// Operator types: a name, with a kernel and a shape rule registered under it.
#ifndef OPDEV_OP_DEF_H_
#define OPDEV_OP_DEF_H_

#include <cstdint>

#include "../../belay/launcher.h"

namespace op {

enum class OpImplMode : uint32_t {
  IMPL_MODE_DEFAULT = 0x1,
  IMPL_MODE_HIGH_PERFORMANCE = 0x2,
  IMPL_MODE_HIGH_PRECISION = 0x4,
  IMPL_MODE_SUPER_PERFORMANCE = 0x8,
  IMPL_MODE_SUPPORT_OUT_OF_BOUND_INDEX = 0x10,
  IMPL_MODE_ENABLE_FLOAT32_EXECUTION = 0x20,
  IMPL_MODE_ENABLE_HI_FLOAT32_EXECUTION = 0x40,
  IMPL_MODE_KEEP_FP16 = 0x80,
  IMPL_MODE_RESERVED = 0xFFFFFFFF,
};

enum class OpExecMode : uint32_t {
  OP_EXEC_MODE_DEFAULT = 0,
  OP_EXEC_MODE_HF32 = 1,
  OP_EXEC_MODE_HF32T = OP_EXEC_MODE_HF32,
  OP_EXEC_MODE_RESERVED = 0xFFFFFFFF,
};

}  // namespace op

// Defines the function <name>OpTypeId(). Several files may do so for one name.
#define OP_TYPE_REGISTER(name)                                \
  inline uint32_t name##OpTypeId() {                          \
    static const uint32_t id = belay_op_type_register(#name); \
    return id;                                                \
  }                                                           \
  static_assert(true)

// These stand at namespace scope, and take effect when the library is loaded. On an NPU, the
// operator package's kernel binary and prototype do their job.
#define BELAY_REGISTER_KERNEL(name, function)                     \
  [[maybe_unused]] static const belay_status name##KernelStatus = \
      belay_op_type_set_kernel(belay_op_type_register(#name), (function))
#define BELAY_REGISTER_INFER_SHAPE(name, function)                    \
  [[maybe_unused]] static const belay_status name##InferShapeStatus = \
      belay_op_type_set_infer_shape(belay_op_type_register(#name), (function))

#endif  // OPDEV_OP_DEF_H_
