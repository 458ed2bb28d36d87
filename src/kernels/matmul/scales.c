#include "kernels/matmul/scales.h"

#include <math.h>
#include <string.h>

#define KEPT_BITS UINT32_C(0xffffe000)

enum { OFFSET_PLACE = 37, OFFSET_MASK = 0x1ff, OFFSET_SIGN = 0x100 };

static belay_status run_encode(const belay_call *call) {
  const float *scales = call->inputs[0].data;
  const float *offsets = belay_view_present(&call->inputs[1]) ? call->inputs[1].data : NULL;
  const bool rounds = *(const bool *)call->params;
  uint64_t *words = call->outputs[0].data;
  for (int64_t i = 0; i < call->outputs[0].numel; ++i) {
    uint32_t bits;
    memcpy(&bits, &scales[i], sizeof bits);
    if (rounds && isfinite(scales[i])) bits += 0xfff + (bits >> 13 & 1);
    const int32_t offset =
        offsets && !isnan(offsets[i]) ? (int32_t)rintf(fminf(fmaxf(offsets[i], -256), 255)) : 0;
    words[i] =
        (bits & KEPT_BITS) | (uint64_t)(offset & OFFSET_MASK) << OFFSET_PLACE | UINT64_C(1) << 46;
  }
  return BELAY_OK;
}

float belay_scale_of_word(uint64_t word) {
  const uint32_t bits = (uint32_t)word & KEPT_BITS;
  float scale;
  memcpy(&scale, &bits, sizeof bits);
  return scale;
}

static belay_status decode(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const uint64_t *words = call->inputs[0].data;
  if (*(const bool *)call->params) {
    float *offsets = call->outputs[0].data;
    for (int64_t i = begin; i < end; ++i)
      offsets[i] =
          (float)((int32_t)((words[i] >> OFFSET_PLACE & OFFSET_MASK) ^ OFFSET_SIGN) - OFFSET_SIGN);
    return BELAY_OK;
  }
  float *scales = call->outputs[0].data;
  for (int64_t i = begin; i < end; ++i) scales[i] = belay_scale_of_word(words[i]);
  return BELAY_OK;
}

static belay_status run_decode(const belay_call *call) {
  return belay_parallel_for(call->outputs[0].numel, belay_grain(1), decode, (void *)call);
}

const belay_kernel belay_kernel_encode_scales = {
    .name = "encode_scales", .run = run_encode, .flags = BELAY_KERNEL_READS_ALL};

const belay_kernel belay_kernel_decode_scales = {
    .name = "decode_scales", .run = run_decode, .flags = BELAY_KERNEL_READS_ALL};
