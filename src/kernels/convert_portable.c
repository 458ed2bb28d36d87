// Conversion between every pair of types, in portable C.
#include <complex.h>
#include <string.h>

#include "belay/half.h"
#include "kernels/convert_table.h"

static inline uint64_t whole_from_real(double x) {
  if (x >= 0x1p63) return INT64_MAX;
  return x > -0x1p63 ? (uint64_t)(int64_t)x : x < 0 ? (uint64_t)INT64_MIN : 0;
}
static inline uint64_t unsigned_from_real(double x) {
  return x >= 0x1p64 ? UINT64_MAX : x >= 0x1p63 ? (uint64_t)x : whole_from_real(x);
}
static inline uint64_t whole_from_whole(uint64_t x) { return x; }

static inline float odd_from_float(float x) { return x; }

// clang-format off
#define TRUNCATED(x, from_real) _Generic((x), \
    float: (from_real), double: (from_real), float complex: (from_real), \
    double complex: (from_real), default: whole_from_whole)(x)
#define ODD(x) _Generic((x), \
    float: odd_from_float, int64_t: belay_i64_to_f32_odd, uint64_t: belay_u64_to_f32_odd, \
    default: belay_f64_to_f32_odd)(x)
// clang-format on

// How a stored element becomes a value, and how a value is stored.
#define SAME(x) (x)
#define TRUTH(x) ((x) != 0)
#define WHOLE(x) TRUNCATED(x, whole_from_real)
#define UNSIGNED(x) TRUNCATED(x, unsigned_from_real)
#define TO_F16(x) belay_f32_to_f16(ODD(x))
#define TO_BF16(x) belay_f32_to_bf16(ODD(x))

#define EACH_DESTINATION(X, from)             \
  X(from, ACL_FLOAT, float, SAME)             \
  X(from, ACL_FLOAT16, uint16_t, TO_F16)      \
  X(from, ACL_BF16, uint16_t, TO_BF16)        \
  X(from, ACL_DOUBLE, double, SAME)           \
  X(from, ACL_INT8, uint8_t, WHOLE)           \
  X(from, ACL_UINT8, uint8_t, WHOLE)          \
  X(from, ACL_INT16, uint16_t, WHOLE)         \
  X(from, ACL_UINT16, uint16_t, WHOLE)        \
  X(from, ACL_INT32, uint32_t, WHOLE)         \
  X(from, ACL_UINT32, uint32_t, WHOLE)        \
  X(from, ACL_INT64, uint64_t, WHOLE)         \
  X(from, ACL_UINT64, uint64_t, UNSIGNED)     \
  X(from, ACL_BOOL, uint8_t, TRUTH)           \
  X(from, ACL_COMPLEX64, float complex, SAME) \
  X(from, ACL_COMPLEX128, double complex, SAME)

#define DEFINE_LOOP(source, dtype, type, store)                                                 \
  static void source##_to_##dtype(int64_t count, void *to, int64_t to_stride, const void *from, \
                                  int64_t from_stride) {                                        \
    for (int64_t i = 0; i < count; ++i) {                                                       \
      const type y = (type)store(load_##source(from, i * from_stride));                         \
      memcpy((char *)to + i * to_stride * (int64_t)sizeof y, &y, sizeof y);                     \
    }                                                                                           \
  }
#define TABLE_ENTRY(source, dtype, type, store) [dtype] = source##_to_##dtype,

#define DEFINE_SOURCE(source, type, value_type, load)                       \
  static inline value_type load_##source(const void *from, int64_t index) { \
    type x;                                                                 \
    memcpy(&x, (const char *)from + index * (int64_t)sizeof x, sizeof x);   \
    return load(x);                                                         \
  }                                                                         \
  EACH_DESTINATION(DEFINE_LOOP, source)                                     \
  static const belay_convert_fn from_##source[] = {EACH_DESTINATION(TABLE_ENTRY, source)};

DEFINE_SOURCE(f32, float, float, SAME)
DEFINE_SOURCE(f16, uint16_t, float, belay_f16_to_f32)
DEFINE_SOURCE(bf16, uint16_t, float, belay_bf16_to_f32)
DEFINE_SOURCE(f64, double, double, SAME)
DEFINE_SOURCE(i8, int8_t, int8_t, SAME)
DEFINE_SOURCE(u8, uint8_t, uint8_t, SAME)
DEFINE_SOURCE(i16, int16_t, int16_t, SAME)
DEFINE_SOURCE(u16, uint16_t, uint16_t, SAME)
DEFINE_SOURCE(i32, int32_t, int32_t, SAME)
DEFINE_SOURCE(u32, uint32_t, uint32_t, SAME)
DEFINE_SOURCE(i64, int64_t, int64_t, SAME)
DEFINE_SOURCE(u64, uint64_t, uint64_t, SAME)
DEFINE_SOURCE(truth, uint8_t, uint8_t, TRUTH)
DEFINE_SOURCE(c64, float complex, float complex, SAME)
DEFINE_SOURCE(c128, double complex, double complex, SAME)

static const belay_convert_fn *const loops[] = {
    [ACL_FLOAT] = from_f32,  [ACL_FLOAT16] = from_f16,   [ACL_BF16] = from_bf16,
    [ACL_DOUBLE] = from_f64, [ACL_INT8] = from_i8,       [ACL_UINT8] = from_u8,
    [ACL_INT16] = from_i16,  [ACL_UINT16] = from_u16,    [ACL_INT32] = from_i32,
    [ACL_UINT32] = from_u32, [ACL_INT64] = from_i64,     [ACL_UINT64] = from_u64,
    [ACL_BOOL] = from_truth, [ACL_COMPLEX64] = from_c64, [ACL_COMPLEX128] = from_c128,
};

static inline __attribute__((always_inline)) void move(int64_t size, int64_t count, char *to,
                                                       int64_t to_stride, const char *from,
                                                       int64_t from_stride) {
  enum { FILL_BYTES = 64 };
  if (to_stride == 1 && from_stride == 1) {
    if (count > 0) memmove(to, from, (size_t)(count * size));
    return;
  }
  int64_t i = 0;
  if (to_stride == 1 && from_stride == 0 && count >= FILL_BYTES / size) {
    char pattern[FILL_BYTES];
    for (int64_t at = 0; at < FILL_BYTES; at += size) memcpy(pattern + at, from, (size_t)size);
    for (; i + FILL_BYTES / size <= count; i += FILL_BYTES / size)
      memcpy(to + i * size, pattern, FILL_BYTES);
  }
  for (; i < count; ++i)
    memmove(to + i * to_stride * size, from + i * from_stride * size, (size_t)size);
}

#define DEFINE_MOVE(size)                                                               \
  static void move_##size(int64_t count, void *to, int64_t to_stride, const void *from, \
                          int64_t from_stride) {                                        \
    move(size, count, to, to_stride, from, from_stride);                                \
  }
DEFINE_MOVE(1)
DEFINE_MOVE(2)
DEFINE_MOVE(8)
DEFINE_MOVE(16)

void belay_move_words(int64_t count, void *to, int64_t to_stride, const void *from,
                      int64_t from_stride) {
  move(4, count, to, to_stride, from, from_stride);
}

belay_convert_fn belay_converter_portable(aclDataType to, aclDataType from) {
  static const belay_convert_fn moves[] = {
      [1] = move_1, [2] = move_2, [4] = belay_move_words, [8] = move_8, [16] = move_16};
  if (to == from) return moves[belay_dtype_size(to)];
  if (!belay_dtype_in(to, BELAY_CONVERTIBLE) || !belay_dtype_in(from, BELAY_CONVERTIBLE))
    return NULL;
  return loops[from][to];
}
