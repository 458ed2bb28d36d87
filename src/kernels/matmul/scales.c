#include "kernels/matmul/scales.h"

#include <string.h>

#define KEPT_BITS UINT32_C(0xffffe000)

static belay_status run_encode(const belay_call *call) {
  const float *scales = call->inputs[0].data;
  uint64_t *words = call->outputs[0].data;
  for (int64_t i = 0; i < call->outputs[0].numel; ++i) {
    uint32_t bits;
    memcpy(&bits, &scales[i], sizeof bits);
    words[i] = (bits & KEPT_BITS) | UINT64_C(1) << 46;
  }
  return BELAY_OK;
}

float belay_scale_of_word(uint64_t word) {
  const uint32_t bits = (uint32_t)word & KEPT_BITS;
  float scale;
  memcpy(&scale, &bits, sizeof bits);
  return scale;
}

static belay_status run_decode(const belay_call *call) {
  const uint64_t *words = call->inputs[0].data;
  float *scales = call->outputs[0].data;
  for (int64_t i = 0; i < call->outputs[0].numel; ++i) scales[i] = belay_scale_of_word(words[i]);
  return BELAY_OK;
}

const belay_kernel belay_kernel_encode_scales = {
    .name = "encode_scales", .run = run_encode, .flags = BELAY_KERNEL_READS_ALL};

const belay_kernel belay_kernel_decode_scales = {
    .name = "decode_scales", .run = run_decode, .flags = BELAY_KERNEL_READS_ALL};
