// Reads the rows of a cache that is more than floats: see attention_coding.
#include "kernels/attention/cache.h"
#include "kernels/attention/kernels.h"
#include "kernels/convert_narrow.h"
#include "kernels/prefetch.h"
#include "kernels/vector/vector.h"

// The rows of one head are too far apart for the hardware to prefetch.
#define ROWS_AHEAD 16

typedef struct place {
  int64_t batch, head, token;
} place;

BELAY_INLINE const char *row_at(const belay_view *view, int64_t bits, place at) {
  const int64_t *strides = view->strides;
  const int64_t offset = at.batch * strides[AXIS_BATCH] + at.head * strides[AXIS_HEAD] +
                         at.token * strides[AXIS_TOKEN];
  return (const char *)view->data + (bits < 8 ? offset / 2 : offset * (bits / 8));
}

// `table` has the value of each code of four bits.
static void widen_nibbles(const float *table, const uint8_t *bytes, int64_t count, float *to) {
  for (int64_t at = 0; at < count; at += 2) {
    to[at] = table[bytes[at / 2] & 15];
    to[at + 1] = table[bytes[at / 2] >> 4];
  }
}

typedef struct reader {
  aclDataType dtype;
  int64_t bits;              // of an element of the operand
  int64_t width;             // the values in a run
  belay_convert_fn convert;  // null for codes of four bits
  float table[16];
} reader;

static void reader_init(reader *r, const attention_cache *cache) {
  const belay_view *own = cache->coding.own;
  r->dtype = cache->coding.dtype;
  r->bits = belay_dtype_bits(own->dtype);
  r->width = own->rank > 4 ? cache->depth / own->dims[4] : cache->depth;
  const bool is_integer = r->dtype == ACL_INT4 || r->dtype == ACL_INT32;
  r->convert = is_integer || r->bits < 8 ? NULL : belay_converter(ACL_FLOAT, r->dtype);
  for (int code = 0; !r->convert && code < 16; ++code)
    r->table[code] =
        is_integer ? (float)((code ^ 8) - 8) : belay_narrow_to_f32(r->dtype, (uint8_t)code);
}

BELAY_INLINE void widen(const reader *r, const char *from, int64_t stride, float *to) {
  const int64_t width = r->width;
  if (r->dtype == ACL_INT8 && stride == 1 && width % VF32_LANES == 0) {
    for (int64_t at = 0; at < width; at += VF32_LANES)
      vf32_store(to + at, vf32_from_i32(vi32_load_i8(from + at)));
  } else if (r->convert) {
    r->convert(width, to, 1, from, stride);
  } else if (stride == 1) {
    widen_nibbles(r->table, (const uint8_t *)from, width, to);
  } else {
    for (int64_t at = 0; at < width; at += 8, from += stride * (int64_t)sizeof(int32_t))
      widen_nibbles(r->table, (const uint8_t *)from, 8, to + at);
  }
}

// A scale or an offset, which is converted only when its row changes.
typedef struct factors {
  const belay_view *view;  // may be null
  aclDataType dtype;
  int64_t bits, count;
  const char *row;
  const float *values;
  float room[BELAY_ATTENTION_MAX_HEAD_SIZE];
} factors;

static void factors_init(factors *f, const belay_view *view, aclDataType dtype) {
  f->view = view;
  f->row = NULL;
  f->values = NULL;
  f->count = 0;
  if (!view) return;
  f->dtype = dtype;
  f->bits = belay_dtype_bits(view->dtype);
  f->count = view->dims[AXIS_ELEMENT] * f->bits / belay_dtype_bits(dtype);
}

BELAY_INLINE void factors_seek(factors *f, place at) {
  const char *row = row_at(f->view, f->bits, at);
  if (row == f->row) return;
  f->row = row;
  const int64_t stride = f->view->strides[AXIS_ELEMENT];
  if (f->view->dtype == ACL_FLOAT && (stride == 1 || f->count == 1)) {
    f->values = (const float *)row;
  } else {
    belay_converter(ACL_FLOAT, f->dtype)(f->count, f->room, 1, row, stride);
    f->values = f->room;
  }
}

BELAY_INLINE void scale_vector(bool by_element, const float *scale, const float *offset, int64_t at,
                               int64_t lanes, float *row) {
  vf32 x = vf32_load_as(ACL_FLOAT, row, at, lanes);
  if (offset) x += by_element ? vf32_load_as(ACL_FLOAT, offset, at, lanes) : vf32_splat(*offset);
  x *= by_element ? vf32_load_as(ACL_FLOAT, scale, at, lanes) : vf32_splat(*scale);
  vf32_store_as(ACL_FLOAT, row, at, lanes, x);
}

BELAY_INLINE void scale_run(bool by_element, const float *scale, const float *offset, int64_t count,
                            float *row) {
  int64_t at = 0;
  for (; at + VF32_LANES <= count; at += VF32_LANES)
    scale_vector(by_element, scale, offset, at, VF32_LANES, row);
  if (at < count) scale_vector(by_element, scale, offset, at, count - at, row);
}

static void decode(const attention_cache *cache, int64_t begin, int64_t end, float *to,
                   int64_t pitch) {
  const attention_coding *coding = &cache->coding;
  const int64_t depth = cache->depth;
  if (depth == 0) return;
  reader r;
  factors scale;
  factors offset;
  reader_init(&r, cache);
  factors_init(&scale, coding->scale, coding->scale_type);
  factors_init(&offset, coding->offset, ACL_FLOAT);
  const int64_t group = scale.view ? depth / scale.count : 0;
  const int64_t shared = coding->shared ? coding->shared->dims[AXIS_TOKEN] : 0;

  for (int64_t key = begin, count = 0; key < end; key += count) {
    // The next rows that lie evenly spaced.
    const belay_view *view = key < shared ? coding->shared : coding->own;
    place at = {coding->batch, coding->head, coding->first + key - shared};
    count = end - key;
    if (key < shared) {
      at = (place){0, coding->head, key};
      count = belay_min(end, shared) - key;
    } else if (cache->pages) {
      at = (place){cache->pages[key / cache->page_keys], coding->head, key % cache->page_keys};
      count = belay_min(count, cache->page_keys - at.token);
    }
    place scale_at = cache->pages && !coding->has_paged_scales
                         ? (place){coding->sequence, coding->head, key}
                         : at;
    const int64_t run_bytes = view->rank > 4 ? view->strides[4] * r.bits / 8 : 0;
    const int64_t ahead_bytes = view->strides[AXIS_TOKEN] * r.bits / 8 * ROWS_AHEAD;
    const int64_t width_bytes = view->dims[AXIS_ELEMENT] * r.bits / 8;
    for (int64_t i = 0; i < count; ++i, ++at.token, ++scale_at.token, to += pitch) {
      const char *from = row_at(view, r.bits, at);
      for (int64_t done = 0, skipped = 0; done < depth; done += r.width, skipped += run_bytes) {
        const char *run = from + skipped;
        for (int64_t line = 0; end - begin > 1 && line < width_bytes; line += BELAY_LINE_BYTES)
          belay_prefetch(run, ahead_bytes + line);
        widen(&r, run, view->strides[AXIS_ELEMENT], to + done);
      }
      if (!scale.view) continue;
      factors_seek(&scale, scale_at);
      if (offset.view) factors_seek(&offset, scale_at);
      if (group == 1) scale_run(true, scale.values, offset.values, depth, to);
      for (int64_t g = 0; group > 1 && g < scale.count; ++g)
        scale_run(false, scale.values + g, offset.view ? offset.values + g : NULL, group,
                  to + g * group);
    }
  }
}

const attention_decoder BELAY_ISA_NAME(belay_attention_decoder) = {decode};
