#include "base/arith.h"
#include "kernels/convert_table.h"
#include "kernels/prefetch.h"
#include "kernels/vector/neighbours.h"
#include "kernels/vector/vector.h"

typedef double doubles __attribute__((vector_size(8 * VF32_LANES), aligned(1), may_alias));
typedef int64_t longs __attribute__((vector_size(8 * VF32_LANES), aligned(1), may_alias));

// Clears the low bits in `dropped`, and sets the next if any of them was.
#define ROUNDED_TO_ODD(bits, dropped) (((bits) | (((bits) & (dropped)) + (dropped))) & ~(dropped))

// For a half: 14 bits, the last set if any after it was, which float32 holds exactly wherever the
// half is not zero or infinite. So rounding twice gives what rounding once would.
BELAY_INLINE vf32 load_doubles_for_halves(const void *from) {
  const longs bits = ROUNDED_TO_ODD(*(const longs *)from, ((int64_t)1 << 39) - 1);
  return __builtin_convertvector((doubles)bits, vf32);
}

// The same, by way of a double that holds the integer, or all of it that matters.
BELAY_INLINE vf32 load_longs_for_halves(const void *from) {
  const longs x = *(const longs *)from, is_large = -((x >> 53) ^ (x >> 63)) >> 63;
  const doubles wide = __builtin_convertvector(ROUNDED_TO_ODD(x, is_large & 0x7ff), doubles);
  return load_doubles_for_halves(&wide);
}

BELAY_INLINE vf32 load(aclDataType dtype, const void *array, int64_t index) {
  const char *bytes = array;
  switch (dtype) {
    case ACL_INT8: return vf32_from_i32(vi32_load_i8(bytes + index));
    case ACL_UINT8: return vf32_from_i32(vi32_load_u8(bytes + index));
    case ACL_BOOL: return vf32_from_i32(-(vi32_load_u8(bytes + index) != 0));
    case ACL_INT32: return vf32_from_i32((vi32)vf32_load(bytes + 4 * index));
    case ACL_DOUBLE: return load_doubles_for_halves(bytes + 8 * index);
    case ACL_INT64: return load_longs_for_halves(bytes + 8 * index);
    default: return vf32_load_as(dtype, array, index, VF32_LANES);
  }
}

BELAY_INLINE void store(aclDataType dtype, void *array, int64_t index, vf32 x) {
  typedef int16_t words __attribute__((vector_size(2 * VF32_LANES)));
  typedef int8_t bytes __attribute__((vector_size(VF32_LANES), aligned(1), may_alias));
  char *to = (char *)array + index * (dtype == ACL_BOOL ? 1 : dtype == ACL_INT32 ? 4 : 8);
  if (dtype == ACL_BOOL) {
    words truths;
    vi32_store_u16(&truths, -(x != 0));
    *(bytes *)to = __builtin_convertvector(truths, bytes);
  } else if (dtype == ACL_DOUBLE) {
    *(doubles *)to = __builtin_convertvector(x, doubles);
  } else if (dtype != ACL_INT32 && dtype != ACL_INT64) {
    vf32_store_as(dtype, array, index, VF32_LANES, x);
  } else if (BELAY_UNLIKELY(vi32_any(~(vf32_abs(x) < 0x1p31F)))) {
    const vf32 spilled = x;
    belay_converter_portable(dtype, ACL_FLOAT)(VF32_LANES, to, 1, &spilled, 1);
  } else if (dtype == ACL_INT32) {
    vf32_store(to, (vf32) __builtin_convertvector(x, vi32));
  } else {
    *(longs *)to = __builtin_convertvector(__builtin_convertvector(x, vi32), longs);
  }
}

BELAY_INLINE void convert(aclDataType to_dtype, aclDataType from_dtype, int64_t count, void *to,
                          int64_t to_stride, const void *from, int64_t from_stride) {
  int64_t i = 0;
  if (to_stride == 1 && from_stride == 1) {
#pragma GCC unroll 4
    for (int64_t rest = count / VF32_LANES; rest > 0; --rest, i += VF32_LANES)
      store(to_dtype, to, i, load(from_dtype, from, i));
  }
  if (i < count)
    belay_converter_portable(to_dtype, from_dtype)(
        count - i, (char *)to + i * belay_dtype_size(to_dtype), to_stride,
        (const char *)from + i * belay_dtype_size(from_dtype), from_stride);
}

// Every pair here gives the same through float32.
#define EACH_TO_FLOAT(X, to) X(to, ACL_INT8) X(to, ACL_UINT8) X(to, ACL_BOOL)
#define EACH_FROM_FLOAT(X, from) X(ACL_BOOL, from) X(ACL_INT32, from) X(ACL_INT64, from)
#define EACH_WITH_HALF(X, half, other) \
  EACH_TO_FLOAT(X, half)               \
  EACH_FROM_FLOAT(X, half)             \
  X(half, ACL_INT64)                   \
  X(ACL_FLOAT, half) X(half, ACL_FLOAT) X(ACL_DOUBLE, half) X(half, ACL_DOUBLE) X(half, other)
#define EACH_PAIR(X)            \
  EACH_TO_FLOAT(X, ACL_FLOAT)   \
  EACH_FROM_FLOAT(X, ACL_FLOAT) \
  X(ACL_FLOAT, ACL_INT32)       \
  EACH_WITH_HALF(X, ACL_FLOAT16, ACL_BF16) EACH_WITH_HALF(X, ACL_BF16, ACL_FLOAT16)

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
  X(ACL_INT32, ACL_BOOL, int32_t, uint8_t, TRUTH)  \
  X(ACL_INT32, ACL_INT8, int32_t, int8_t, SAME)    \
  X(ACL_INT32, ACL_UINT8, int32_t, uint8_t, SAME)  \
  X(ACL_INT32, ACL_INT16, int32_t, int16_t, SAME)  \
  X(ACL_BOOL, ACL_INT32, uint8_t, int32_t, TRUTH)  \
  X(ACL_INT8, ACL_INT32, uint8_t, int32_t, SAME)   \
  X(ACL_UINT8, ACL_INT32, uint8_t, int32_t, SAME)  \
  X(ACL_INT16, ACL_INT32, uint16_t, int32_t, SAME) \
  X(ACL_FLOAT, ACL_INT64, float, int64_t, SAME)    \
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

BELAY_INLINE vi32 falling_lanes(void) {
  static const int32_t falling[16] = {15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0};
  return (vi32)vf32_load(falling + 16 - VF32_LANES);
}

// For a vector's worth of elements or more. The last store overlaps the one before.
BELAY_INLINE void fill(int64_t size, int64_t count, char *to, const void *from) {
  uint32_t word = 0;
  memcpy(&word, from, (size_t)size);
  const vf32 x = (vf32)((vu32){0} + (size == 2 ? word * 0x10001 : word));
  const int64_t last = count * size - (int64_t)sizeof x;
  for (int64_t at = 0; at < last; at += sizeof x) vf32_store(to + at, x);
  vf32_store(to + last, x);
}

// Runs of 4-byte elements that are reversed, or too short to be worth a call of memmove.
static void move_words(int64_t count, void *to, int64_t to_stride, const void *from,
                       int64_t from_stride) {
  enum { SHORT_RUN = 2048 };
  const vi32 reversal = falling_lanes();
  char *y = to;
  const char *x = from;
  if (to_stride == 1 && from_stride == -1) {
    // From the far end, so that the reads rise through memory, as they do from one run to the next.
    for (; count >= VF32_LANES; count -= VF32_LANES)
      vf32_store(y + 4 * (count - VF32_LANES),
                 vf32_permute(vf32_load(x - 4 * (count - 1)), reversal));
  } else if (to_stride == 1 && from_stride == 0 && count >= VF32_LANES) {
    fill(4, count, to, from);
    return;
  } else if (to_stride == 1 && from_stride == 1 && count <= SHORT_RUN) {
    for (; count >= VF32_LANES; count -= VF32_LANES, y += sizeof(vf32), x += sizeof(vf32))
      vf32_store(y, vf32_load(x));
  }
  if (count > 0) belay_move_words(count, y, to_stride, x, from_stride);
}

static void move_halves(int64_t count, void *to, int64_t to_stride, const void *from,
                        int64_t from_stride) {
  if (to_stride == 1 && from_stride == 0 && count >= 2 * VF32_LANES) {
    fill(2, count, to, from);
    return;
  }
  for (; to_stride == 1 && from_stride == -1 && count >= VF32_LANES; count -= VF32_LANES) {
    const vf32 x = (vf32)vi32_load_u16((const char *)from - 2 * (count - 1));
    vi32_store_u16((char *)to + 2 * (count - VF32_LANES), (vi32)vf32_permute(x, falling_lanes()));
  }
  if (count > 0)
    belay_converter_portable(ACL_UINT16, ACL_UINT16)(count, to, to_stride, from, from_stride);
}

BELAY_INLINE void move_piece(int64_t size_bytes, char *to, const char *from) {
  if (size_bytes == sizeof(vf32))
    vf32_store(to, vf32_load(from));
  else
    memmove(to, from, (size_t)size_bytes);
}

// In pieces of `piece` bytes, the last of which overlaps the one before.
BELAY_INLINE void move_rows_by(int64_t piece, belay_row_copy rows) {
  enum { AHEAD = 2 };
  const int64_t last = rows.size_bytes - piece;
  for (int64_t i = 0; i < rows.count; ++i, rows.to += rows.to_pitch) {
    const char *from = rows.from + (rows.picks ? rows.picks[i] : i) * rows.from_pitch;
    const int64_t later =
        (rows.picks ? rows.picks[belay_min(i + AHEAD, rows.count - 1)] : i + AHEAD) *
        rows.from_pitch;
    for (int64_t at = 0; at < last; at += piece) {
      belay_prefetch(rows.from, later + at);
      move_piece(piece, rows.to + at, from + at);
    }
    move_piece(piece, rows.to + last, from + last);
  }
}

static void move_rows(const belay_row_copy *rows) {
  if (rows->size_bytes >= (int64_t)sizeof(vf32))
    move_rows_by(sizeof(vf32), *rows);
  else if (rows->size_bytes >= 16)
    move_rows_by(16, *rows);
  else if (rows->size_bytes >= 8)
    move_rows_by(8, *rows);
  else if (rows->size_bytes >= 4)
    move_rows_by(4, *rows);
  else
    move_rows_by(1, *rows);
}

static void pair_floats(int64_t count, void *out, const void *const *inputs, uint32_t uniform) {
  const char *real = inputs[0], *imaginary = inputs[1];
  char *to = out;
  int64_t i = 0;
  for (; !uniform && i + VF32_LANES <= count; i += VF32_LANES) {
    vf32 pairs[2];
    vf32_zip(vf32_load(real + 4 * i), vf32_load(imaginary + 4 * i), pairs);
    vf32_store(to + 8 * i, pairs[0]);
    vf32_store(to + 8 * i + sizeof(vf32), pairs[1]);
  }
  for (; i < count; ++i) {
    memcpy(to + 8 * i, real + (uniform & 1 ? 0 : 4 * i), 4);
    memcpy(to + 8 * i + 4, imaginary + (uniform & 2 ? 0 : 4 * i), 4);
  }
}

static belay_convert_fn find(aclDataType to, aclDataType from) {
  if (to == from)
    return belay_dtype_size(to) == 4 ? move_words : belay_dtype_size(to) == 2 ? move_halves : NULL;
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

// Long runs of the source are read one band after another, each fetching the next. Short ones are
// in the cache after their first tile, and then it is better to write in sequence.
BELAY_INLINE void transpose_as(int64_t size, int64_t rows, int64_t columns, char *to,
                               int64_t to_stride, const char *from, int64_t from_stride) {
  enum { LONG_RUN = 128 };
  const int64_t band = rows >= LONG_RUN ? VF32_LANES : columns;
  for (int64_t first = 0; first < columns; first += band) {
    for (int64_t r = 0; r < rows; r += VF32_LANES) {
      if (rows >= LONG_RUN && r * size % BELAY_LINE_BYTES == 0) {
#pragma GCC unroll 16
        for (int64_t c = VF32_LANES; c < 2 * VF32_LANES; ++c)
          belay_prefetch_far(from, ((first + c) * from_stride + r) * size);
      }
      for (int64_t c = first; c < first + band; c += VF32_LANES)
        transpose_tile(size, to + (r * to_stride + c) * size, to_stride,
                       from + (c * from_stride + r) * size, from_stride);
    }
  }
}

static void transpose(int64_t rows, int64_t columns, int64_t size_bytes, void *to,
                      int64_t to_stride, const void *from, int64_t from_stride) {
  if (size_bytes == 4)
    transpose_as(4, rows, columns, to, to_stride, from, from_stride);
  else
    transpose_as(2, rows, columns, to, to_stride, from, from_stride);
}

static void copy_uncached(void *to, const void *from, int64_t size_bytes) {
  int64_t done = 0;
#if defined(VECTOR_AVX2) || defined(VECTOR_AVX512)
  enum { HALF = BELAY_LINE_BYTES / 2 };
  done = belay_min(size_bytes, (int64_t)(-(uintptr_t)to % BELAY_LINE_BYTES));
  if (done > 0) memcpy(to, from, (size_t)done);
  for (; done + BELAY_LINE_BYTES <= size_bytes; done += BELAY_LINE_BYTES) {
    for (int64_t at = done; at < done + BELAY_LINE_BYTES; at += HALF)
      _mm256_stream_si256((void *)((char *)to + at),
                          _mm256_loadu_si256((const void *)((const char *)from + at)));
  }
#endif
  if (done < size_bytes)
    memcpy((char *)to + done, (const char *)from + done, (size_t)(size_bytes - done));
}

static void fence_uncached(void) {
#if defined(VECTOR_AVX2) || defined(VECTOR_AVX512)
  _mm_sfence();
#endif
}

const belay_convert_table BELAY_ISA_NAME(belay_convert_loops) = {
    find, VF32_LANES, transpose, move_rows, pair_floats, copy_uncached, fence_uncached};
