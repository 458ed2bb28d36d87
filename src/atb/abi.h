// ATB's C++ interface as C sees it, under the Itanium ABI and libstdc++.
//
// The layouts are those of the BSD-licensed headers that torch-npu is built with. A parameter
// struct stops at the last member that belay reads.
#ifndef BELAY_ATB_ABI_H_
#define BELAY_ATB_ABI_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "acl/acl.h"

typedef enum atb_status {
  ATB_OK = 0,
  ATB_INVALID_PARAM = 1,
  ATB_RUNTIME_FAILED = 4,
} atb_status;

enum { ATB_MAX_RANK = 8, ATB_INLINE_TENSORS = 65 };

typedef struct atb_tensor {
  aclDataType dtype;
  aclFormat format;
  int64_t dims[ATB_MAX_RANK];
  uint64_t rank;
  void *device_data, *host_data;
  uint64_t size_bytes;
} atb_tensor;

typedef struct atb_tensors {
  size_t capacity, count;
  atb_tensor items[ATB_INLINE_TENSORS];
  atb_tensor *heap;  // holds the tensors instead, unless it is null
} atb_tensors;

typedef struct atb_variant_pack {
  atb_tensors inputs, outputs;
} atb_variant_pack;

// A std::string whose text is on the heap.
typedef struct atb_string {
  char *text;
  size_t length, capacity, unused;
} atb_string;

typedef struct atb_context atb_context;
typedef struct atb_operation atb_operation;

typedef struct atb_linear_param {
  bool transposeA, transposeB, hasBias;
  aclDataType outDataType;
  bool enAccum;
} atb_linear_param;

typedef struct atb_elewise_param {
  int32_t elewiseType;
} atb_elewise_param;

typedef struct atb_rms_norm_param {
  int32_t layerType;
  struct {
    int32_t quantType;
    float epsilon;
    double layerNormEps;
    bool rstd;
    int32_t precisionMode, modelType, dynamicQuantType;
  } normParam;
} atb_rms_norm_param;

typedef struct atb_group_topk_param {
  int32_t groupNum, k;
  uint16_t groupMultiFlag, n;
} atb_group_topk_param;

typedef struct atb_rope_param {
  int32_t rotaryCoeff, cosFormat;
} atb_rope_param;

typedef struct atb_reshape_and_cache_param {
  int32_t compressType, kvCacheCfg;
} atb_reshape_and_cache_param;

typedef struct atb_paged_attention_param {
  int32_t headNum;
  float qkScale;
  int32_t kvHeadNum, maskType;
  bool batchRunStatusEnable;
  int32_t quantType;
  aclDataType outDataType;
  bool hasQuantOffset;
  int32_t compressType, calcType, scaleType, inputLayout;
  uint32_t mlaVHeadSize;
} atb_paged_attention_param;

typedef struct atb_self_attention_param {
  int32_t quantType;
  aclDataType outDataType;
  int32_t headNum, kvHeadNum;
  float qScale, qkScale;
  bool batchRunStatusEnable;
  uint32_t isTriuMask;
  int32_t calcType, kernelType, clampType;
  float clampMin, clampMax;
  int32_t maskType, kvcacheCfg, scaleType, inputLayout;
  uint32_t mlaVHeadSize;
  int8_t cacheType;
  uint32_t windowSize;
} atb_self_attention_param;

#endif  // BELAY_ATB_ABI_H_
