// Inside attention: the one way to the keys or values of a head, however they are stored.
#ifndef BELAY_KERNELS_ATTENTION_CACHE_H_
#define BELAY_KERNELS_ATTENTION_CACHE_H_

#include "base/arith.h"
#include "base/isa.h"
#include "kernels/matmul/pack.h"

// A cache that is more than rows of floats: quantized, cut into runs, or after a shared prefix.
typedef struct attention_coding {
  const belay_view *own, *shared;    // the second may be null
  const belay_view *scale, *offset;  // may be null
  int64_t sequence, batch, head, first;
  aclDataType dtype, scale_type;  // what the elements of `own` and `scale` hold
  bool has_paged_scales;
} attention_coding;

typedef struct attention_cache {
  belay_matrix rows;     // a row for each key: all of them, or those of page 0
  const int32_t *pages;  // of the sequence, or null
  int64_t page_keys, page_stride_bytes;
  int64_t depth;
  attention_coding coding;  // if its `own` is set, `rows` has no strides, and only packing reads it
} attention_cache;

typedef struct attention_decoder {
  void (*rows)(const attention_cache *cache, int64_t begin, int64_t end, float *to, int64_t pitch);
} attention_decoder;

BELAY_ISA_DECLARE(attention_decoder, belay_attention_decoder);

// The rows from `key` on that lie evenly spaced, of which there are `*out_count` before `end`.
static inline belay_matrix attention_cache_run(const attention_cache *cache, int64_t key,
                                               int64_t end, int64_t *out_count) {
  belay_matrix run = cache->rows;
  *out_count = end - key;
  if (cache->pages) {
    run.data =
        (const char *)run.data + cache->pages[key / cache->page_keys] * cache->page_stride_bytes;
    key %= cache->page_keys;
    *out_count = belay_min(*out_count, cache->page_keys - key);
  }
  run.data = belay_matrix_at(&run, key, 0);
  return run;
}

// Copies the keys [begin, end) as float32 rows.
static inline void attention_cache_pack(const attention_cache *cache, int64_t begin, int64_t end,
                                        float *to, int64_t pitch) {
  if (cache->coding.own) {
    BELAY_ISA_SELECT(belay_attention_decoder)->rows(cache, begin, end, to, pitch);
    return;
  }
  for (int64_t key = begin, count = 0; key < end; key += count) {
    const belay_matrix run = attention_cache_run(cache, key, end, &count);
    belay_pack_rows(&run, &(belay_submatrix){0, count, 0, cache->depth}, to + (key - begin) * pitch,
                    pitch);
  }
}

#endif  // BELAY_KERNELS_ATTENTION_CACHE_H_
