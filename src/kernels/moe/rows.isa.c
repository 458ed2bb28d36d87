#include "kernels/moe/rows.h"

#include "kernels/vector/vector.h"

enum { LANES = VF32_LANES, CHAINS = 4 };

BELAY_INLINE void add_vector(aclDataType dtype, const void *row, vf32 weight, float *sums,
                             int64_t at, int64_t count) {
  const vf32 sum = vf32_load_as(ACL_FLOAT, sums, at, count);
  vf32_store_as(ACL_FLOAT, sums, at, count,
                vf32_fma(vf32_load_as(dtype, row, at, count), weight, sum));
}

BELAY_INLINE void add_scaled_as(int64_t count, aclDataType dtype, const void *row, float weight,
                                float *sums) {
  int64_t at = 0;
#pragma GCC unroll 4
  for (; at + LANES <= count; at += LANES)
    add_vector(dtype, row, vf32_splat(weight), sums, at, LANES);
  if (at < count) add_vector(dtype, row, vf32_splat(weight), sums, at, count - at);
}

static void add_scaled(int64_t count, aclDataType dtype, const void *row, float weight,
                       float *sums) {
  if (dtype == ACL_FLOAT)
    add_scaled_as(count, ACL_FLOAT, row, weight, sums);
  else if (dtype == ACL_FLOAT16)
    add_scaled_as(count, ACL_FLOAT16, row, weight, sums);
  else
    add_scaled_as(count, ACL_BF16, row, weight, sums);
}

BELAY_INLINE float dot_as(int64_t count, aclDataType dtype, const void *row, const float *other) {
  vf32 sums[CHAINS] = {0};
  int64_t at = 0;
  while (at + (int64_t)CHAINS * LANES <= count) {
#pragma GCC unroll 4
    for (int i = 0; i < CHAINS; ++i, at += LANES)
      sums[i] = vf32_fma(vf32_load_as(dtype, row, at, LANES), vf32_load(other + at), sums[i]);
  }
  for (; at < count; at += LANES) {
    const int64_t part = count - at < LANES ? count - at : LANES;
    sums[0] = vf32_fma(vf32_load_as(dtype, row, at, part), vf32_load_as(ACL_FLOAT, other, at, part),
                       sums[0]);
  }
  return vf32_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

static float dot(int64_t count, aclDataType dtype, const void *row, const float *other) {
  return dtype == ACL_FLOAT     ? dot_as(count, ACL_FLOAT, row, other)
         : dtype == ACL_FLOAT16 ? dot_as(count, ACL_FLOAT16, row, other)
                                : dot_as(count, ACL_BF16, row, other);
}

const belay_row_loops BELAY_ISA_NAME(belay_expert_rows) = {add_scaled, dot};
