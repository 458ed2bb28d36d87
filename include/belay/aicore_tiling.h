// What the host side of an Ascend C kernel asks of belay: the chip's sizes, and how to split a
// matrix product. include/tiling/ calls this. Thread-safe.
#ifndef BELAY_AICORE_TILING_H_
#define BELAY_AICORE_TILING_H_

#include "aicore.h"
#include "status.h"

BELAY_BEGIN_C

// The fields of the library's tiling data. X(type, name)
// clang-format off
#define BELAY_CUBE_TILING_FIELDS(X)                                                              \
  X(int32_t, usedCoreNum) X(int32_t, M) X(int32_t, N) X(int32_t, Ka) X(int32_t, Kb)              \
  X(int32_t, singleCoreM) X(int32_t, singleCoreN) X(int32_t, singleCoreK) X(int32_t, baseM)      \
  X(int32_t, baseN) X(int32_t, baseK) X(int32_t, depthA1) X(int32_t, depthB1) X(int32_t, stepM)  \
  X(int32_t, stepN) X(int32_t, isBias) X(int32_t, transLength) X(int32_t, iterateOrder)          \
  X(int32_t, shareMode) X(int32_t, shareL1Size) X(int32_t, shareL0CSize) X(int32_t, shareUbSize) \
  X(int32_t, batchM) X(int32_t, batchN) X(int32_t, singleBatchM) X(int32_t, singleBatchN)        \
  X(int32_t, stepKa) X(int32_t, stepKb) X(int32_t, dbL0A) X(int32_t, dbL0B) X(int32_t, dbL0C)    \
  X(int32_t, ALayoutInfoB) X(int32_t, ALayoutInfoS) X(int32_t, ALayoutInfoN)                     \
  X(int32_t, ALayoutInfoG) X(int32_t, ALayoutInfoD) X(int32_t, BLayoutInfoB)                     \
  X(int32_t, BLayoutInfoS) X(int32_t, BLayoutInfoN) X(int32_t, BLayoutInfoG)                     \
  X(int32_t, BLayoutInfoD) X(int32_t, CLayoutInfoB) X(int32_t, CLayoutInfoS1)                    \
  X(int32_t, CLayoutInfoN) X(int32_t, CLayoutInfoG) X(int32_t, CLayoutInfoS2)                    \
  X(int32_t, BatchNum) X(int32_t, reserved)
#define BELAY_SOFTMAX_TILING_FIELDS(X) X(uint32_t, srcM) X(uint32_t, srcK)
#define BELAY_LAYER_NORM_TILING_FIELDS(X) \
  X(uint32_t, bLength) X(uint32_t, sLength) X(uint32_t, hLength) X(uint32_t, originalHLength)
#define BELAY_UNPAD_TILING_FIELDS(X) X(uint32_t, srcHeight) X(uint32_t, srcWidth)
#define BELAY_PAD_TILING_FIELDS(X) \
  BELAY_UNPAD_TILING_FIELDS(X) X(uint32_t, srcOriWidth) X(uint32_t, reserved)
// clang-format on

typedef struct belay_core_platform {
  const char *family;  // "A2"
  int64_t cube_cores;
  int64_t vector_cores;
  int64_t memory_bytes[BELAY_CORE_MEMORY_COUNT];
} belay_core_platform;

// Of the chip that belay stands in for, which is the one that runs the kernel.
BELAY_API void belay_core_describe_platform(belay_core_platform *out_platform);

// Each array is M, N, K. A size that is not above 0 is belay's to choose.
typedef struct belay_core_split {
  int32_t shape[3];
  int32_t single[3];  // of one core
  int32_t base[3];    // of one step of the cube
  int32_t cores;      // at most; afterwards, how many are used
  int32_t element_bytes;
} belay_core_split;

// Fills in the sizes that are open. Fails if those that are given do not fit the chip.
BELAY_API belay_status belay_core_split_product(belay_core_split *split);

BELAY_END_C

#endif  // BELAY_AICORE_TILING_H_
