#include "trace/npy.h"

#include <inttypes.h>

#include "base/arith.h"
#include "belay/half.h"
#include "kernels/walk.h"

enum { CHUNK_BYTES = 16 << 10 };

int64_t belay_npy_element_bytes(aclDataType dtype) {
  const int64_t size_bytes = belay_ceil_div(belay_dtype_bits(dtype), 8);
  return dtype == ACL_BF16 || dtype == ACL_COMPLEX32 ? 2 * size_bytes : size_bytes;
}

// NumPy's letter for the type.
static char kind_of(aclDataType dtype) {
  if (dtype == ACL_BOOL) return 'b';
  if (belay_dtype_in(dtype, BELAY_FLOATS)) return 'f';
  if (belay_dtype_in(dtype, BELAY_COMPLEXES | BELAY_DTYPE(ACL_COMPLEX32))) return 'c';
  return belay_dtype_in(dtype, BELAY_DTYPE(ACL_INT4) | BELAY_DTYPE(ACL_INT8) |
                                   BELAY_DTYPE(ACL_INT16) | BELAY_DTYPE(ACL_INT32) |
                                   BELAY_DTYPE(ACL_INT64))
             ? 'i'
             : 'u';
}

static void write_header(FILE *out, const belay_view *view) {
  enum { PREFIX_BYTES = 10, ALIGNMENT = 64 };
  char text[BELAY_MAX_RANK * sizeof "9223372036854775807, " + 128];
  int used = snprintf(text, sizeof text, "{'descr': '<%c%d', 'fortran_order': False, 'shape': (",
                      kind_of(view->dtype), (int)belay_npy_element_bytes(view->dtype));
  for (int32_t d = 0; d < view->rank; ++d)
    used += snprintf(text + used, sizeof text - (size_t)used, "%" PRId64 ",", view->dims[d]);
  used += snprintf(text + used, sizeof text - (size_t)used, ")}");
  const int length = (int)belay_round_up(PREFIX_BYTES + used + 1, ALIGNMENT) - PREFIX_BYTES;
  (void)fprintf(out, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, length & 0xff, length >> 8, length - 1, text);
}

// Elements under a byte are packed from the low bits up, and may straddle two bytes.
static uint8_t unpack(const uint8_t *data, int64_t index, int bits, bool is_signed) {
  const uint8_t *first = data + ((index * bits) >> 3);
  const int shift = (int)((index * bits) & 7);
  const unsigned both = first[0] | (shift + bits > 8 ? (unsigned)first[1] << 8 : 0);
  const unsigned value = (both >> shift) & ((1U << bits) - 1);
  return (uint8_t)(is_signed && value >> (bits - 1) ? value - (1U << bits) : value);
}

static void widen(aclDataType dtype, const char *element, char *out) {
  uint16_t parts[2] = {0};
  memcpy(parts, element, (size_t)belay_dtype_size(dtype));
  const float values[] = {
      dtype == ACL_BF16 ? belay_bf16_to_f32(parts[0]) : belay_f16_to_f32(parts[0]),
      belay_f16_to_f32(parts[1])};
  memcpy(out, values, 2 * (size_t)belay_dtype_size(dtype));
}

void belay_npy_write(FILE *out, const belay_view *view) {
  write_header(out, view);
  if (view->numel == 0) return;
  const int bits = belay_dtype_bits(view->dtype);
  const size_t size_bytes = (size_t)belay_npy_element_bytes(view->dtype);
  const bool is_verbatim = (size_t)bits == 8 * size_bytes;
  if (is_verbatim && belay_strides_are_dense(view->dims, view->strides, view->rank)) {
    (void)fwrite(view->data, size_bytes, (size_t)view->numel, out);
    return;
  }

  const bool is_signed = kind_of(view->dtype) == 'i';
  char chunk[CHUNK_BYTES];
  size_t used = 0;
  belay_walk walk;
  belay_walk_init(&walk, view->dims, view->rank);
  belay_walk_add(&walk, view->strides);
  belay_walk_seek(&walk, 0);
  for (int64_t left = view->numel; left > 0; --left, belay_walk_next(&walk)) {
    const char *element = (const char *)view->data + walk.offsets[0] * (bits / 8);
    if (is_verbatim)
      memcpy(chunk + used, element, size_bytes);
    else if (bits < 8)
      chunk[used] = (char)unpack(view->data, walk.offsets[0], bits, is_signed);
    else
      widen(view->dtype, element, chunk + used);
    used += size_bytes;
    if (used < sizeof chunk && left > 1) continue;
    if (fwrite(chunk, 1, used, out) != used) return;
    used = 0;
  }
}
