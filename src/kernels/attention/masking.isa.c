// Finds what the window, the bias and the mask hide, so that hidden keys cost no arithmetic.
#include <math.h>

#include "kernels/attention/head.h"
#include "kernels/matmul/pack.h"
#include "kernels/vector/vector.h"

#define VECTOR_BYTES ((int64_t)sizeof(vf32))

// The bits of an element that surely hides its key, repeated to fill a word.
static uint32_t hiding_bits(aclDataType dtype) {
  switch (dtype) {
    case ACL_FLOAT: return 0xff800000U;
    case ACL_FLOAT16: return 0xfc00fc00U;
    case ACL_BF16: return 0xff80ff80U;
    default: return 0x01010101U;
  }
}

// Narrows `extent` to the columns of `x` in which some row may not hide its key. It stays plain
// only if they hold nothing but zeros. This compares bits, so it converts nothing.
static attention_extent narrow(attention_extent extent, const belay_matrix *x, int64_t size_bytes,
                               int64_t row, int64_t rows) {
  if (attention_extent_is_empty(extent)) return extent;
  const bool is_dense = x->column_stride == 1;
  const int64_t step = x->column_stride * size_bytes;
  const int64_t pitch = x->row_stride * size_bytes;
  const char *corner = (const char *)x->data + row * pitch + extent.begin * step;
  const int64_t bytes = (extent.end - extent.begin) * size_bytes;
  const vu32 hiding = (vu32){0} + hiding_bits(x->dtype);

  // Over all the rows: the bits that differ from a hiding element, and the bits that are set.
  _Alignas(vf32) uint8_t open[ATTENTION_BLOCK * sizeof(float)];
  _Alignas(vf32) uint8_t set[ATTENTION_BLOCK * sizeof(float)];
  if (!is_dense) {
    // Slow, but whether a NaN in a hidden key is seen must not follow from the strides.
    memset(open, 0, (size_t)bytes);
    memset(set, 0, (size_t)bytes);
    for (int64_t at = 0; at < bytes; ++at) {
      const char *column = corner + at / size_bytes * step + at % size_bytes;
      const uint8_t hidden = (uint8_t)(hiding[0] >> at % 4 * 8);
      for (int64_t r = 0; r < rows; ++r) {
        open[at] |= (uint8_t)column[r * pitch] ^ hidden;
        set[at] |= (uint8_t)column[r * pitch];
      }
    }
  } else if (bytes < VECTOR_BYTES) {
    memset(open, 0, VECTOR_BYTES);
    memset(set, 0, VECTOR_BYTES);
    for (int64_t r = 0; r < rows; ++r) {
      vu32 bits = {0};
      memcpy(&bits, corner + r * pitch, (size_t)bytes);
      vf32_store(open, (vf32)((vu32)vf32_load(open) | (bits ^ hiding)));
      vf32_store(set, (vf32)((vu32)vf32_load(set) | bits));
    }
  }
  for (int64_t next = 0; is_dense && bytes >= VECTOR_BYTES && next < bytes; next += VECTOR_BYTES) {
    const int64_t at = belay_min(next, bytes - VECTOR_BYTES);  // the last vector overlaps
    vu32 differing = {0};
    vu32 any = {0};
    for (int64_t r = 0; r < rows; ++r) {
      const vu32 bits = (vu32)vf32_load(corner + r * pitch + at);
      differing |= bits ^ hiding;
      any |= bits;
    }
    vf32_store(open + at, (vf32)differing);
    vf32_store(set + at, (vf32)any);
  }

  static const uint8_t zeros[sizeof set];
  int64_t first = 0;
  int64_t last = bytes;
  while (last - first >= 8 && memcmp(open + last - 8, zeros, 8) == 0) last -= 8;
  while (last > first && !open[last - 1]) --last;
  while (last - first >= 8 && memcmp(open + first, zeros, 8) == 0) first += 8;
  while (first < last && !open[first]) ++first;
  first /= size_bytes;
  last = belay_ceil_div(last, size_bytes);
  const bool only_zeros =
      memcmp(set + first * size_bytes, zeros, (size_t)((last - first) * size_bytes)) == 0;
  return (attention_extent){extent.begin + first, extent.begin + last, extent.plain && only_zeros};
}

// The key after the last that the window shows to `query`.
static int64_t window_end(const attention_head *head, int64_t query) {
  return belay_max(query + head->span->high, head->span->prefix);
}

// For each block of keys, whether a block of queries sees it.
static const uint8_t *blocks_of(const attention_head *head, int64_t block_row) {
  return head->pattern + block_row * head->call->inputs[BELAY_ATTENTION_PATTERN].dims[3];
}

// The first key that a tree covers.
static int64_t tree_root(const attention_span *span) {
  return span->keys.used - span->queries.used;
}

static __attribute__((noinline)) attention_extent narrow_to_pattern(const attention_head *head,
                                                                    attention_extent extent,
                                                                    int64_t query, int64_t last) {
  const belay_attention_params *params = head->params;
  if (params->pattern != BELAY_PATTERN_BLOCKS) {
    extent.plain &= params->pattern == BELAY_PATTERN_TREE && extent.end <= tree_root(head->span);
    return extent;
  }
  attention_extent seen = {0};
  int64_t plain_keys = 0;
  for (int64_t key = extent.begin, end = 0; key < extent.end; key = end) {
    const int64_t column = key / params->block_keys;
    end = belay_min(extent.end, (column + 1) * params->block_keys);
    bool any = false;
    bool all = true;
    for (int64_t row = query / params->block_queries; row <= last / params->block_queries; ++row) {
      any |= blocks_of(head, row)[column] != 0;
      all &= blocks_of(head, row)[column] != 0;
    }
    if (any) seen = attention_extent_union(seen, (attention_extent){key, end, false});
    if (all) plain_keys += end - key;
  }
  seen.plain = extent.plain && plain_keys == seen.end - seen.begin;
  return seen;
}

static attention_extent find_extent(const attention_head *head, int64_t query, int64_t count,
                                    int64_t key) {
  const int64_t live = belay_min(count, head->span->queries.used - query);
  if (live <= 0) return (attention_extent){0};
  const int64_t last = query + live - 1;
  attention_extent extent = {
      belay_max(key, query + head->span->low),
      belay_min(belay_min(key + ATTENTION_BLOCK, head->span->keys.used), window_end(head, last)),
      true};
  if (BELAY_UNLIKELY(head->pattern)) extent = narrow_to_pattern(head, extent, query, last);
  if (head->bias.data)
    extent = narrow(extent, &head->bias, gemm_type_size(head->bias.dtype), query, live);
  if (head->mask.data) extent = narrow(extent, &head->mask, 1, query, live);
  extent.plain &= live == count && extent.begin >= last + head->span->low &&
                  extent.end <= window_end(head, query);
  return extent;
}

static void apply_mask(const belay_matrix *mask, int64_t query, int64_t key, int64_t count,
                       float *out) {
  const uint8_t *bytes =
      (const uint8_t *)mask->data + query * mask->row_stride + key * mask->column_stride;
  int64_t at = 0;
  for (; mask->column_stride == 1 && at + VF32_LANES <= count; at += VF32_LANES)
    vf32_store(out + at, vf32_select(vi32_load_u8(bytes + at) != 0, vf32_splat(-INFINITY),
                                     vf32_load(out + at)));
  for (; at < count; ++at)
    if (bytes[at * mask->column_stride]) out[at] = -INFINITY;
}

// Only a triangle that is not the usual one comes here, so this need not be fast.
static void apply_triangle(const attention_head *head, int64_t query, int64_t key, int64_t count,
                           float *out) {
  const attention_span *span = head->span;
  const bool has_prefix = belay_view_present(&head->call->inputs[BELAY_ATTENTION_PREFIX]);
  for (int64_t at = 0; at < count; ++at) {
    const int64_t column =
        attention_triangle_column(key + at - span->prefix + ATTENTION_PREFIX_EDGE);
    if (attention_triangle_hides(head->pattern, span->diagonal + query, span->keys.used,
                                 key + at) &&
        (!has_prefix || attention_prefix_row(head->pattern)[column]))
      out[at] = -INFINITY;
  }
}

static __attribute__((noinline)) void apply_pattern(const attention_head *head, int64_t query,
                                                    int64_t key, int64_t count, float *out) {
  const belay_attention_params *params = head->params;
  if (params->pattern == BELAY_PATTERN_BLOCKS) {
    const uint8_t *blocks = blocks_of(head, query / params->block_queries);
    for (int64_t at = 0, end = 0; at < count; at = end) {
      const int64_t column = (key + at) / params->block_keys;
      end = belay_min(count, (column + 1) * params->block_keys - key);
      for (; !blocks[column] && at < end; ++at) out[at] = -INFINITY;
    }
  } else if (params->pattern == BELAY_PATTERN_TREE) {
    const uint8_t *row = head->pattern + query * head->span->queries.room;
    const int64_t root = tree_root(head->span) - key;
    for (int64_t at = belay_max(0, root); at < count; ++at)
      if (row[at - root]) out[at] = -INFINITY;
  } else {
    apply_triangle(head, query, key, count, out);
  }
}

static void fill_row(const attention_head *head, int64_t query, attention_extent extent,
                     float *out) {
  const int64_t count = extent.end - extent.begin;
  int64_t first = belay_min(count, belay_max(0, query + head->span->low - extent.begin));
  int64_t last = belay_max(first, belay_min(count, window_end(head, query) - extent.begin));
  if (query >= head->span->queries.used) first = last = 0;
  for (int64_t at = 0; at < count; at += VF32_LANES) {
    const vi32 inside = vi32_first(last - at) & ~vi32_first(first - at);
    vf32_store(out + at, vf32_select(inside, vf32_zero(), vf32_splat(-INFINITY)));
  }
  if (first == last) return;
  const belay_submatrix seen = {query, 1, extent.begin + first, last - first};
  if (head->bias.data) belay_pack_rows(&head->bias, &seen, out + first, 0);
  if (head->mask.data) apply_mask(&head->mask, query, seen.column, seen.columns, out + first);
  if (head->pattern) apply_pattern(head, query, seen.column, seen.columns, out + first);
}

const attention_masking BELAY_ISA_NAME(belay_attention_masking) = {find_extent, fill_row};
