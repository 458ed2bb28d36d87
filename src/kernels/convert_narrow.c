#include "kernels/convert_narrow.h"

#include "kernels/runs.h"

// Elements that pass through a buffer on the stack. Of any packed type, they fill whole bytes.
enum { STRIP = 512 };

float belay_largest_level(aclDataType dtype) {
  if (dtype == ACL_INT8 || dtype == ACL_INT4) return dtype == ACL_INT8 ? 127 : 7;
  return belay_narrow_to_f32(dtype, belay_f32_to_narrow(dtype, 0x1p127F, BELAY_ROUND_EVEN, true));
}

// ---- Types of whole bytes

static void encode_nearest(aclDataType dtype, int64_t count, const float *x, uint8_t *out_codes) {
  BELAY_ISA_SELECT(belay_narrow)
      ->encode((belay_encoding){.dtype = dtype}, count, x, 1, -0.0F, out_codes);
}

static void narrow(aclDataType dtype, int64_t count, uint8_t *to, int64_t to_stride,
                   const char *from, int64_t from_stride) {
  if (to_stride == 1 && from_stride == 1) {
    encode_nearest(dtype, count, (const float *)from, to);
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    float value;
    memcpy(&value, from + i * from_stride * (int64_t)sizeof value, sizeof value);
    to[i * to_stride] = belay_f32_to_narrow(dtype, value, BELAY_ROUND_EVEN, false);
  }
}

static void widen(aclDataType dtype, int64_t count, char *to, int64_t to_stride,
                  const uint8_t *from, int64_t from_stride) {
  if (to_stride == 1 && from_stride == 1) {
    BELAY_ISA_SELECT(belay_narrow)->decode(dtype, count, from, (float *)to);
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    const float value = belay_narrow_to_f32(dtype, from[i * from_stride]);
    memcpy(to + i * to_stride * (int64_t)sizeof value, &value, sizeof value);
  }
}

// The real parts, and then the imaginary ones.
static void convert_parts(aclDataType to_part, aclDataType from_part, int64_t count, char *to,
                          int64_t to_stride, const char *from, int64_t from_stride) {
  const belay_convert_fn convert = belay_converter(to_part, from_part);
  for (int64_t part = 0; part < 2; ++part)
    convert(count, to + part * belay_dtype_size(to_part), 2 * to_stride,
            from + part * belay_dtype_size(from_part), 2 * from_stride);
}

#define BOTH_WAYS(X, dtype) X(dtype, ACL_FLOAT, narrow, dtype) X(ACL_FLOAT, dtype, widen, dtype)
#define EACH_PAIR(X)                                                     \
  BOTH_WAYS(X, ACL_FLOAT8_E4M3FN)                                        \
  BOTH_WAYS(X, ACL_FLOAT8_E5M2)                                          \
  BOTH_WAYS(X, ACL_FLOAT8_E8M0)                                          \
  BOTH_WAYS(X, ACL_HIFLOAT8)                                             \
  X(ACL_COMPLEX32, ACL_COMPLEX64, convert_parts, ACL_FLOAT16, ACL_FLOAT) \
  X(ACL_COMPLEX64, ACL_COMPLEX32, convert_parts, ACL_FLOAT, ACL_FLOAT16)

#define DEFINE_LOOP(to_dtype, from_dtype, loop, ...)                                   \
  static void to_dtype##_from_##from_dtype(int64_t count, void *to, int64_t to_stride, \
                                           const void *from, int64_t from_stride) {    \
    loop(__VA_ARGS__, count, to, to_stride, from, from_stride);                        \
  }
EACH_PAIR(DEFINE_LOOP)

belay_convert_fn belay_converter_narrow(aclDataType to, aclDataType from) {
#define MATCH(to_dtype, from_dtype, ...) \
  if (to == (to_dtype) && from == (from_dtype)) return to_dtype##_from_##from_dtype;
  EACH_PAIR(MATCH)
  return NULL;
}

// ---- Packed types

typedef struct packing {
  belay_runs runs;  // of the packed operand, and of the wide one
  uint8_t *packed;
  const belay_view *wide;
  aclDataType dtype;
  int bits;
  belay_run_fn *run;
} packing;

// An element may lie in two bytes, of which the second is touched only then.
static uint8_t read_code(const packing *p, int64_t index) {
  const int64_t bit = index * p->bits;
  const uint8_t *at = p->packed + (bit >> 3);
  const int shift = (int)(bit & 7);
  const unsigned pair = at[0] | (shift + p->bits > 8 ? (unsigned)at[1] << 8 : 0);
  return (uint8_t)(pair >> shift & ((1U << p->bits) - 1));
}

static void write_code(const packing *p, int64_t index, uint8_t code) {
  const int64_t bit = index * p->bits;
  uint8_t *at = p->packed + (bit >> 3);
  const unsigned mask = ((1U << p->bits) - 1) << (bit & 7);
  const unsigned placed = (unsigned)code << (bit & 7) & mask;
  at[0] = (uint8_t)((at[0] & ~mask) | placed);
  if (mask >> 8) at[1] = (uint8_t)((at[1] & ~(mask >> 8)) | placed >> 8);
}

static bool is_whole_strip_of_nibbles(const packing *p, int64_t first, int64_t count) {
  return p->bits == 4 && belay_runs_step(&p->runs, 0) == 1 && first % 2 == 0 && count == STRIP;
}

static void unpack_run(void *context, const int64_t *offsets, int64_t count) {
  const packing *p = context;
  uint8_t codes[STRIP] = {0};
  if (is_whole_strip_of_nibbles(p, offsets[0], count)) {
    const uint8_t *pairs = p->packed + offsets[0] / 2;
    for (int64_t i = 0; i < STRIP / 2; ++i) {
      codes[2 * i] = pairs[i] & 15;
      codes[2 * i + 1] = pairs[i] >> 4;
    }
  } else {
    const int64_t step = belay_runs_step(&p->runs, 0);
    for (int64_t i = 0; i < count; ++i) codes[i] = read_code(p, offsets[0] + i * step);
  }
  if (p->dtype == ACL_INT4)
    for (int i = 0; i < STRIP; ++i) codes[i] = (uint8_t)((codes[i] ^ 8) - 8);
  void *to = belay_view_at(p->wide, offsets[1]);
  if (p->wide->dtype == ACL_FLOAT)
    BELAY_ISA_SELECT(belay_narrow)->decode(p->dtype, count, codes, to);
  else
    memcpy(to, codes, (size_t)count);
}

static void pack_run(void *context, const int64_t *offsets, int64_t count) {
  const packing *p = context;
  uint8_t codes[STRIP];
  const void *from = belay_view_at(p->wide, offsets[1]);
  if (p->wide->dtype == ACL_FLOAT)
    encode_nearest(p->dtype, count, from, codes);
  else
    memcpy(codes, from, (size_t)count);
  if (is_whole_strip_of_nibbles(p, offsets[0], count)) {
    uint8_t *pairs = p->packed + offsets[0] / 2;
    for (int64_t i = 0; i < STRIP / 2; ++i)
      pairs[i] = (uint8_t)((codes[2 * i] & 15) | codes[2 * i + 1] << 4);
  } else {
    const int64_t step = belay_runs_step(&p->runs, 0);
    for (int64_t i = 0; i < count; ++i) write_code(p, offsets[0] + i * step, codes[i]);
  }
}

static belay_status run_range(void *context, int64_t begin, int64_t end) {
  packing *p = context;
  for (; begin < end; begin += STRIP)
    belay_runs_visit(&p->runs, begin, belay_min(begin + STRIP, end), p->run, p);
  return BELAY_OK;
}

static belay_status run_packing(const belay_view *packed, const belay_view *wide,
                                belay_run_fn *run) {
  const bool in_words = !belay_dtype_in(packed->dtype, BELAY_PACKED_TYPES);
  packing p = {.packed = packed->data,
               .wide = wide,
               .dtype = in_words ? ACL_INT4 : packed->dtype,
               .run = run};
  p.bits = belay_dtype_bits(p.dtype);
  const int64_t *strides[] = {in_words ? wide->strides : packed->strides, wide->strides};
  belay_runs_init(&p.runs, wide->dims, wide->rank, strides, 2);
  // Two threads must not write to one byte.
  const bool can_share =
      run == unpack_run || belay_strides_are_dense(wide->dims, strides[0], wide->rank);
  return belay_parallel_for(wide->numel, can_share ? 64 * (int64_t)STRIP : wide->numel, run_range,
                            &p);
}

static belay_status run_unpack(const belay_call *call) {
  return run_packing(call->inputs, call->outputs, unpack_run);
}

static belay_status run_pack(const belay_call *call) {
  return run_packing(call->outputs, call->inputs, pack_run);
}

const belay_kernel belay_kernel_unpack = {
    .name = "unpack", .run = run_unpack, .flags = BELAY_KERNEL_MOVES, .strided = BELAY_INPUT(0)};
const belay_kernel belay_kernel_pack = {
    .name = "pack", .run = run_pack, .strided = BELAY_OUTPUT(0)};
const belay_kernel belay_kernel_unpack_words = {.name = "unpack_words", .run = run_unpack};
const belay_kernel belay_kernel_pack_words = {.name = "pack_words", .run = run_pack};
