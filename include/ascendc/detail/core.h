// What a kernel can ask of its core and its launch, and the aids to debugging.
#ifndef ASCENDC_DETAIL_CORE_H_
#define ASCENDC_DETAIL_CORE_H_

#include <cassert>
#include <cstdio>

#include "../../belay/aicore_launch.h"
#include "../../kernel_tiling/kernel_tiling.h"
#include "tensors.h"

#define g_coreType (belay_core_self()->is_cube ? ::AscendC::AIC : ::AscendC::AIV)
#define ASCEND_IS_AIC (belay_core_self()->is_cube)
#define ASCEND_IS_AIV (!belay_core_self()->is_cube)

#define TILING_KEY_IS(key) belay_core_has_tiling_key(key)
#define GET_TILING_DATA_WITH_STRUCT(Struct, name, data)                                       \
  Struct name;                                                                                \
  belay_core_read_tiling(::belay::ascendc::Line("GET_TILING_DATA", ::belay::ascendc::Here()), \
                         data, sizeof name, &name)
// An operator project's build declares BelayTilingData, unless the kernel does so itself.
#define GET_TILING_DATA(name, data) GET_TILING_DATA_WITH_STRUCT(BelayTilingData, name, data)
#define REGISTER_TILING_DEFAULT(Struct) using BelayTilingData [[maybe_unused]] = Struct
#define REGISTER_TILING_FOR_TILINGKEY(condition, Struct) static_assert(sizeof(Struct) > 0)

#define BELAY_ASSERT(condition, ...)          \
  ((condition) ? static_cast<void>(0)         \
               : belay_core_assertion_failed( \
                     ::belay::ascendc::Line("ASSERT", ::belay::ascendc::Here()), #condition))
#define ascendc_assert(...) BELAY_ASSERT(__VA_ARGS__, 0)

// A chip's compiler drops these unread, so some do not even compile outside CPU debugging.
#if !defined(ASSERT) && defined(ASCENDC_CPU_DEBUG)
#define ASSERT(...) ascendc_assert(__VA_ARGS__)
#elif !defined(ASSERT)
#define ASSERT(...) static_cast<void>(0)
#endif
#define ASCENDC_ASSERT(condition, ...) ASSERT(condition)

namespace belay::ascendc {

template <class T>
auto Printable(T value) {
  if constexpr (kIsOneOf<T, half, bfloat16_t>)
    return static_cast<double>(value);
  else
    return value;
}

}  // namespace belay::ascendc

namespace AscendC {

constexpr int32_t MIX = 0;
constexpr int32_t AIC = 1;
constexpr int32_t AIV = 2;

inline int64_t GetBlockIdx() { return belay_core_self()->block_index; }
inline int64_t GetBlockNum() { return belay_core_self()->block_count; }
inline int64_t GetSubBlockIdx() { return belay_core_self()->sub_block_index; }
inline int64_t GetSubBlockNum() { return belay_core_self()->sub_block_count; }
inline int64_t GetTaskRatio() { return GetSubBlockNum(); }
inline int64_t GetTaskRation() { return GetSubBlockNum(); }
inline int64_t GetSystemCycle() { return belay_core_cycle(); }

// These two disregard their argument once the launch has given a workspace.
inline void SetSysWorkspace(GM_ADDR workspace) {
  belay_core_identity *self = belay_core_self();
  if (!self->user_workspace) self->system_workspace = workspace;
}
inline GM_ADDR GetUserWorkspace(GM_ADDR workspace) {
  uint8_t *user = belay_core_self()->user_workspace;
  return user || !workspace ? user : workspace + BELAY_CORE_SYSTEM_WORKSPACE_BYTES;
}

struct ShapeInfo {
  ShapeInfo() = default;
  ShapeInfo(uint8_t, const uint32_t *) {}
};

template <class T>
void DumpTensor(const belay::ascendc::Tensor<T> &tensor, uint32_t tag, uint32_t count,
                const ShapeInfo & = {}, BELAY_HERE) {
  belay_core_dump(BELAY_LINE("DumpTensor"), tensor.c, tag, count);
}

// Blocks print in the order of their numbers.
template <class... Values>
void PRINTF(const char *format, Values... values) {
  if (belay_core_find()) belay_core_take_turn();
  ::printf(format, belay::ascendc::Printable(values)..., 0);
}
template <class... Values>
void printf(const char *format, Values... values) {
  PRINTF(format, values...);
}

[[noreturn]] inline void Trap(BELAY_HERE) {
  belay_core_assertion_failed(BELAY_LINE("Trap"), "the kernel reaches no Trap");
}

}  // namespace AscendC

inline GM_ADDR GetSysWorkSpacePtr() { return belay_core_self()->system_workspace; }

namespace AscendC {
using ::GetSysWorkSpacePtr;
}

#endif  // ASCENDC_DETAIL_CORE_H_
