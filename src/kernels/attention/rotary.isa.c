#include "kernels/attention/rotary.h"

#include "kernels/attention/kernels.h"
#include "kernels/vector/vector.h"

typedef struct row {
  const float *x, *cos, *sin;
  float *y;
  bool transposed;
} row;

BELAY_INLINE vf32 swap_neighbours(vf32 x) {
  static const int32_t partners[16] = {1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14};
  return vf32_permute(x, (vi32)vf32_load(partners));
}

// Pairs are neighbours, so they lie in one vector.
BELAY_INLINE void rotate_near(row r, int64_t at, int64_t lanes) {
  static const float signs[16] = {-1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1};
  const vf32 x = vf32_load_as(ACL_FLOAT, r.x, at, lanes);
  vf32 sin = vf32_load_as(ACL_FLOAT, r.sin, at, lanes) * vf32_load(signs);
  if (r.transposed) sin = swap_neighbours(sin);
  vf32_store_as(ACL_FLOAT, r.y, at, lanes,
                vf32_fma(x, vf32_load_as(ACL_FLOAT, r.cos, at, lanes), swap_neighbours(x) * sin));
}

BELAY_INLINE void rotate_far(row r, int64_t at, int64_t other, int64_t lanes) {
  const vf32 a = vf32_load_as(ACL_FLOAT, r.x, at, lanes);
  const vf32 b = vf32_load_as(ACL_FLOAT, r.x, other, lanes);
  const vf32 sin_a = -vf32_load_as(ACL_FLOAT, r.sin, at, lanes);
  const vf32 sin_b = vf32_load_as(ACL_FLOAT, r.sin, other, lanes);
  const vf32 cos_a = vf32_load_as(ACL_FLOAT, r.cos, at, lanes);
  const vf32 cos_b = vf32_load_as(ACL_FLOAT, r.cos, other, lanes);
  vf32_store_as(ACL_FLOAT, r.y, at, lanes, vf32_fma(a, cos_a, b * (r.transposed ? sin_b : sin_a)));
  vf32_store_as(ACL_FLOAT, r.y, other, lanes,
                vf32_fma(b, cos_b, a * (r.transposed ? sin_a : sin_b)));
}

BELAY_INLINE void rotate(const belay_rows *rows, int64_t distance, bool transposed) {
  const int64_t length = rows->length;
  const row r = {.x = belay_row_read(&rows->inputs[0], 0, length),
                 .cos = belay_row_read(&rows->inputs[1], 0, length),
                 .sin = belay_row_read(&rows->inputs[2], 0, length),
                 .y = belay_row_target(&rows->outputs[0], 0),
                 .transposed = transposed};
  if (distance == 1) {
    int64_t at = 0;
    for (; at + VF32_LANES <= length; at += VF32_LANES) rotate_near(r, at, VF32_LANES);
    if (at < length) rotate_near(r, at, length - at);
  } else {
    for (int64_t middle = distance; middle < length; middle += 2 * distance) {
      int64_t at = middle - distance;
      for (; at + VF32_LANES <= middle; at += VF32_LANES)
        rotate_far(r, at, at + distance, VF32_LANES);
      if (at < middle) rotate_far(r, at, at + distance, middle - at);
    }
  }
  belay_row_commit(&rows->outputs[0], 0, length);
}

static void rotate_row(const belay_rows *rows) {
  const belay_rotary_params *params = rows->call->params;
  if (params->transposed)
    rotate(rows, params->distance, true);
  else
    rotate(rows, params->distance, false);
}

const belay_row_method BELAY_ISA_NAME(belay_rotary_rows) = {.row = rotate_row, .output_count = 1};
