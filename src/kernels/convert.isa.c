#include "kernels/convert_table.h"
#include "kernels/vector/vector.h"

BELAY_INLINE vf32 load(aclDataType dtype, const void *array, int64_t index) {
  const char *bytes = array;
  switch (dtype) {
    case ACL_INT8: return vf32_from_i32(vi32_load_i8(bytes + index));
    case ACL_UINT8: return vf32_from_i32(vi32_load_u8(bytes + index));
    case ACL_BOOL: return vf32_from_i32(-(vi32_load_u8(bytes + index) != 0));
    case ACL_INT32: return vf32_from_i32((vi32)vf32_load(bytes + 4 * index));
    default: return vf32_load_as(dtype, array, index, VF32_LANES);
  }
}

BELAY_INLINE void store(aclDataType dtype, void *array, int64_t index, vf32 x) {
  typedef int16_t words __attribute__((vector_size(2 * VF32_LANES)));
  typedef int8_t bytes __attribute__((vector_size(VF32_LANES), aligned(1), may_alias));
  if (dtype != ACL_BOOL) {
    vf32_store_as(dtype, array, index, VF32_LANES, x);
    return;
  }
  words truths;
  vi32_store_u16(&truths, -(x != 0));
  *(bytes *)((char *)array + index) = __builtin_convertvector(truths, bytes);
}

BELAY_INLINE void convert(aclDataType to_dtype, aclDataType from_dtype, int64_t count, void *to,
                          int64_t to_stride, const void *from, int64_t from_stride) {
  int64_t i = 0;
  if (to_stride == 1 && from_stride == 1)
    for (; i + VF32_LANES <= count; i += VF32_LANES)
      store(to_dtype, to, i, load(from_dtype, from, i));
  if (i < count)
    belay_converter_portable(to_dtype, from_dtype)(
        count - i, (char *)to + i * belay_dtype_size(to_dtype), to_stride,
        (const char *)from + i * belay_dtype_size(from_dtype), from_stride);
}

#define EACH_PAIR(X)        \
  X(ACL_FLOAT, ACL_FLOAT16) \
  X(ACL_FLOAT, ACL_BF16)    \
  X(ACL_FLOAT, ACL_INT8)    \
  X(ACL_FLOAT, ACL_UINT8)   \
  X(ACL_FLOAT, ACL_BOOL)    \
  X(ACL_FLOAT, ACL_INT32)   \
  X(ACL_FLOAT16, ACL_FLOAT) \
  X(ACL_FLOAT16, ACL_BF16)  \
  X(ACL_BF16, ACL_FLOAT)    \
  X(ACL_BF16, ACL_FLOAT16)  \
  X(ACL_BOOL, ACL_FLOAT)

#define DEFINE_LOOP(to_dtype, from_dtype)                                              \
  static void to_dtype##_from_##from_dtype(int64_t count, void *to, int64_t to_stride, \
                                           const void *from, int64_t from_stride) {    \
    convert(to_dtype, from_dtype, count, to, to_stride, from, from_stride);            \
  }
EACH_PAIR(DEFINE_LOOP)

// Pairs that do not pass through float32: narrow integers on their way to and from their lane, and
// doubles. Each row has the two types, how they are stored, and what to do to a value first. The
// sizes differ, so the sides cannot share memory, and the compiler vectorizes a block of known
// length.
#define SAME(x) (x)
#define TRUTH(x) ((x) != 0)
#define EACH_PLAIN_PAIR(X)                         \
  X(ACL_INT64, ACL_INT32, int64_t, int32_t, SAME)  \
  X(ACL_INT64, ACL_UINT8, int64_t, uint8_t, SAME)  \
  X(ACL_INT64, ACL_BOOL, int64_t, uint8_t, TRUTH)  \
  X(ACL_INT32, ACL_INT64, uint32_t, int64_t, SAME) \
  X(ACL_UINT8, ACL_INT64, uint8_t, int64_t, SAME)  \
  X(ACL_BOOL, ACL_INT64, uint8_t, int64_t, TRUTH)  \
  X(ACL_DOUBLE, ACL_FLOAT, double, float, SAME)    \
  X(ACL_FLOAT, ACL_DOUBLE, float, double, SAME)

#define DEFINE_PLAIN_LOOP(to_dtype, from_dtype, to_type, from_type, prepare)                     \
  static void to_dtype##_from_##from_dtype(int64_t count, void *restrict to, int64_t to_stride,  \
                                           const void *restrict from, int64_t from_stride) {     \
    enum { BLOCK = 4 * VF32_LANES };                                                             \
    typedef to_type loose_to __attribute__((aligned(1), may_alias));                             \
    typedef from_type loose_from __attribute__((aligned(1), may_alias));                         \
    loose_to *y = to;                                                                            \
    const loose_from *x = from;                                                                  \
    for (; to_stride == 1 && from_stride == 1 && count >= BLOCK;                                 \
         count -= BLOCK, x += BLOCK, y += BLOCK) {                                               \
      for (int i = 0; i < BLOCK; ++i) y[i] = (to_type)prepare(x[i]);                             \
    }                                                                                            \
    for (int64_t i = 0; i < count; ++i) y[i * to_stride] = (to_type)prepare(x[i * from_stride]); \
  }
EACH_PLAIN_PAIR(DEFINE_PLAIN_LOOP)

static belay_convert_fn find(aclDataType to, aclDataType from) {
#define MATCH(to_dtype, from_dtype) \
  if (to == (to_dtype) && from == (from_dtype)) return to_dtype##_from_##from_dtype;
#define MATCH_PLAIN(to_dtype, from_dtype, ...) MATCH(to_dtype, from_dtype)
  EACH_PAIR(MATCH)
  EACH_PLAIN_PAIR(MATCH_PLAIN)
  return NULL;
}

BELAY_INLINE void transpose_tile(int64_t size, char *to, int64_t to_stride, const char *from,
                                 int64_t from_stride) {
  vf32 tile[VF32_LANES];
#pragma GCC unroll 16
  for (int64_t i = 0; i < VF32_LANES; ++i) {
    const char *row = from + i * from_stride * size;
    tile[i] = size == 4 ? vf32_load(row) : (vf32)vi32_load_u16(row);
  }
  vf32_transpose(tile);
#pragma GCC unroll 16
  for (int64_t i = 0; i < VF32_LANES; ++i) {
    char *row = to + i * to_stride * size;
    if (size == 4)
      vf32_store(row, tile[i]);
    else
      vi32_store_u16(row, (vi32)tile[i]);
  }
}

static void transpose(int64_t rows, int64_t columns, int64_t size_bytes, void *to,
                      int64_t to_stride, const void *from, int64_t from_stride) {
  for (int64_t r = 0; r < rows; r += VF32_LANES) {
    for (int64_t c = 0; c < columns; c += VF32_LANES) {
      char *tile_to = (char *)to + (r * to_stride + c) * size_bytes;
      const char *tile_from = (const char *)from + (c * from_stride + r) * size_bytes;
      if (size_bytes == 4)
        transpose_tile(4, tile_to, to_stride, tile_from, from_stride);
      else
        transpose_tile(2, tile_to, to_stride, tile_from, from_stride);
    }
  }
}

const belay_convert_table BELAY_ISA_NAME(belay_convert_loops) = {find, VF32_LANES, transpose};
