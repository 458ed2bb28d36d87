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

// For values of `dtype` that lie in a row of bytes, which are `stride` apart.
__attribute__((noinline)) static void widen_bytes(aclDataType dtype, const char *from,
                                                  int64_t stride, int64_t count, float *to) {
  char dense[BELAY_ATTENTION_MAX_HEAD_SIZE * sizeof(float)];
  for (int64_t i = 0; i < count * belay_dtype_size(dtype); ++i) dense[i] = from[i * stride];
  belay_converter(ACL_FLOAT, dtype)(count, to, 1, dense, 1);
}

typedef struct reader {
  bool is_bytes;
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
  r->is_bytes = r->bits == 8 && belay_dtype_bits(r->dtype) > 8;
  r->width = own->rank > 4 ? cache->depth / own->dims[4] : cache->depth;
  const bool is_integer = r->dtype == ACL_INT4 || r->dtype == ACL_INT32;
  r->convert = is_integer || r->bits < 8 ? NULL : belay_converter(ACL_FLOAT, r->dtype);
  for (int code = 0; !r->convert && code < 16; ++code)
    r->table[code] =
        is_integer ? (float)((code ^ 8) - 8) : belay_narrow_to_f32(r->dtype, (uint8_t)code);
}

BELAY_INLINE bool is_vectors(const reader *r, int64_t stride) {
  return r->dtype == ACL_INT8 && stride == 1 && r->width % VF32_LANES == 0;
}

BELAY_INLINE void widen(const reader *r, const char *from, int64_t stride, float *to) {
  const int64_t width = r->width;
  if (is_vectors(r, stride)) {
    for (int64_t at = 0; at < width; at += VF32_LANES)
      vf32_store(to + at, vf32_from_i32(vi32_load_i8(from + at)));
  } else if (r->is_bytes && stride != 1) {
    widen_bytes(r->dtype, from, stride, width, to);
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
    return;
  }
  if (f->view->dtype == f->dtype || stride == 1)
    belay_converter(ACL_FLOAT, f->dtype)(f->count, f->room, 1, row, stride);
  else
    widen_bytes(f->dtype, row, stride, f->count, f->room);
  f->values = f->room;
}

// The elements are in `row`, or if `is_direct`, whole vectors of int8 at `bytes`.
BELAY_INLINE void scale_run(bool is_direct, const char *bytes, bool by_element, const float *scale,
                            const float *offset, int64_t count, float *row) {
  for (int64_t at = 0; at < count; at += VF32_LANES) {
    const int64_t lanes = is_direct ? VF32_LANES : belay_min(VF32_LANES, count - at);
    vf32 x = is_direct ? vf32_from_i32(vi32_load_i8(bytes + at))
                       : vf32_load_as(ACL_FLOAT, row, at, lanes);
    if (offset) x += by_element ? vf32_load_as(ACL_FLOAT, offset, at, lanes) : vf32_splat(*offset);
    x *= by_element ? vf32_load_as(ACL_FLOAT, scale, at, lanes) : vf32_splat(*scale);
    vf32_store_as(ACL_FLOAT, row, at, lanes, x);
  }
}

// Rows that lie evenly spaced.
typedef struct stretch {
  const belay_view *view;
  place first, first_scale;
  int64_t count;
  bool prefetches;
} stretch;

// `group` is the number of elements that share a scale. If `is_direct`, they are int8 that are
// scaled as they are read, and a group is one element or a row.
BELAY_INLINE void read_rows(bool is_direct, const reader *r, stretch s, int64_t depth,
                            int64_t group, factors *scale, factors *offset, float *to,
                            int64_t pitch) {
  const belay_view *view = s.view;
  const int64_t width = r->width;
  const int64_t run_bytes = view->rank > 4 ? view->strides[4] * r->bits / 8 : 0;
  const int64_t row_bytes = view->strides[AXIS_TOKEN] * r->bits / 8;
  const int64_t fetched_bytes = s.prefetches ? view->dims[AXIS_ELEMENT] * r->bits / 8 : 0;
  const char *first = row_at(view, r->bits, s.first);
  for (int64_t i = 0; i < s.count; ++i, ++s.first_scale.token, to += pitch) {
    if (scale->view && (i == 0 || scale->view->strides[AXIS_TOKEN] != 0))
      factors_seek(scale, s.first_scale);
    if (offset->view) factors_seek(offset, s.first_scale);
    const float *scales = scale->values;
    const float *offsets = offset->values;
    for (int64_t done = 0, skipped = i * row_bytes; done < depth;
         done += width, skipped += run_bytes) {
      const char *run = first + skipped;
      for (int64_t line = 0; line < fetched_bytes; line += BELAY_LINE_BYTES)
        belay_prefetch(run, ROWS_AHEAD * row_bytes + line);
      if (!is_direct)
        widen(r, run, view->strides[AXIS_ELEMENT], to + done);
      else if (group == 1)
        scale_run(true, run, true, scales + done, offsets ? offsets + done : NULL, width,
                  to + done);
      else
        scale_run(true, run, false, scales, offsets, width, to + done);
    }
    if (is_direct || !scales) continue;
    if (group == 1) scale_run(false, NULL, true, scales, offsets, depth, to);
    for (int64_t g = 0; group > 1 && g < scale->count; ++g)
      scale_run(false, NULL, false, scales + g, offsets ? offsets + g : NULL, group,
                to + g * group);
  }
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

  for (int64_t key = begin; key < end;) {
    stretch s = {coding->own,
                 {coding->batch, coding->head, coding->first + key - shared},
                 .count = end - key,
                 .prefetches = end - begin > 1};
    if (key < shared) {
      s.view = coding->shared;
      s.first = (place){0, coding->head, key};
      s.count = belay_min(end, shared) - key;
    } else if (cache->pages) {
      s.first = (place){cache->pages[key / cache->page_keys], coding->head, key % cache->page_keys};
      s.count = belay_min(s.count, cache->page_keys - s.first.token);
    }
    s.first_scale = cache->pages && !coding->has_paged_scales
                        ? (place){coding->sequence, coding->head, key}
                        : s.first;
    float *rows = to + (key - begin) * pitch;
    if (scale.view && is_vectors(&r, s.view->strides[AXIS_ELEMENT]) &&
        (group == 1 || group == depth))
      read_rows(true, &r, s, depth, group, &scale, &offset, rows, pitch);
    else
      read_rows(false, &r, s, depth, group, &scale, &offset, rows, pitch);
    key += s.count;
  }
}

const attention_decoder BELAY_ISA_NAME(belay_attention_decoder) = {decode};
