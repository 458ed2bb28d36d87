// Attention for a few queries, as in generation, where the cost is in reading the cache.
//
// The queries of all heads that share a key head are rows of one item, which reads keys and values
// in their own type. If there are few items, each is split along the keys and merged afterwards.
#include "kernels/attention/softmax.h"
#include "kernels/convert.h"
#include "kernels/matmul/blocks.h"
#include "kernels/matmul/tile.h"

#define MAX_ROWS 16  // of an item
#define TILE_ROWS 4  // of those, held in registers at once

#define ADDRESS_LANES (VF32_LANES > 2 ? VF32_LANES / 2 : 2)

// Splits aim at this many items, and have at least this many blocks. These may not follow the
// number of threads, since they decide the rounding.
#define WANTED_ITEMS 32
#define SPLIT_BLOCKS 3

typedef struct job {
  const belay_call *call;
  attention_sizes sizes;
  int64_t rows;    // of an item, at most
  int64_t chunks;  // items of one key head, before splitting
  int64_t splits, split_keys;
  int64_t pitch;   // of a row's state: its output, and then LARGEST and SUM from the end
  float *partial;  // the states of all splits, if there are several
} job;

enum { LARGEST = -2, SUM = -1 };

typedef struct item {
  int64_t rows;
  attention_head heads[MAX_ROWS];
  int64_t queries[MAX_ROWS];
} item;

typedef struct worker {
  float *queries;  // zero-padded to `query_pitch`
  int64_t query_pitch;
  int64_t tail_at;  // the part of a query that meets the keys' tails starts a vector
  float *states;
  float *scores;  // rows of ATTENTION_BLOCK
  float *staged;  // a block of keys or values that are not rows of adjacent floats
} worker;

// Rows of keys or values. Those of one head are too far apart for the hardware to prefetch, so each
// loop that reads some fetches the ones for the next: the values, or the keys of the next block.
typedef struct source {
  const char *const *rows;  // the last is repeated up to a whole vector of them
  const char *const *next;  // as many
  aclDataType dtype;
  int64_t count, depth;
} source;

// Prefetches what corresponds to `count` elements of a row. Rows that are a power of two apart
// would evict each other from the first cache; the second is a quarter faster on a long sequence.
BELAY_INLINE void fetch_next(aclDataType dtype, source x, int64_t row, int64_t column,
                             int64_t count) {
  const int64_t size = gemm_type_size(dtype);
  for (int64_t line = 0; line < count * size; line += BELAY_LINE_BYTES)
    belay_prefetch_far(x.next[row], column * size + line);
}

BELAY_INLINE void dot_step(aclDataType dtype, int rows, const char *const keys[2],
                           const float *queries, int64_t pitch, int64_t at, int64_t lanes,
                           vf32 sums[TILE_ROWS][2]) {
  const vf32 first = vf32_load_as(dtype, keys[0], at, lanes);
  const vf32 second = vf32_load_as(dtype, keys[1], at, lanes);
  GEMM_UNROLLED(int64_t i = 0; i < rows; ++i) {
    const vf32 query = vf32_load(queries + i * pitch + at);
    sums[i][0] = vf32_fma(query, first, sums[i][0]);
    sums[i][1] = vf32_fma(query, second, sums[i][1]);
  }
}

// Leaves in out_sums[i][k] a vector whose lanes add up to the product of query i and key + k.
BELAY_INLINE void dot_keys(aclDataType dtype, int rows, source keys, int64_t key,
                           const float *queries, int64_t pitch,
                           vf32 out_sums[TILE_ROWS][VF32_LANES]) {
  for (int64_t k = 0; k < VF32_LANES; k += 2) {
    const char *const pair[2] = {keys.rows[key + k], keys.rows[key + k + 1]};
    vf32 sums[TILE_ROWS][2] = {0};
    int64_t at = 0;
    for (; at + 4 * VF32_LANES <= keys.depth; at += 4 * VF32_LANES) {
      fetch_next(dtype, keys, key + k, at, 4 * VF32_LANES);
      fetch_next(dtype, keys, key + k + 1, at, 4 * VF32_LANES);
      GEMM_UNROLLED(int64_t v = 0; v < 4; ++v) {
        dot_step(dtype, rows, pair, queries, pitch, at + v * VF32_LANES, VF32_LANES, sums);
      }
    }
    for (; at + VF32_LANES <= keys.depth; at += VF32_LANES)
      dot_step(dtype, rows, pair, queries, pitch, at, VF32_LANES, sums);
    if (at < keys.depth) dot_step(dtype, rows, pair, queries, pitch, at, keys.depth - at, sums);
    GEMM_UNROLLED(int i = 0; i < rows; ++i) {
      out_sums[i][k] = sums[i][0];
      out_sums[i][k + 1] = sums[i][1];
    }
  }
}

// Adds the weighted values to `vectors` vectors of each row, the last of which has `lanes`.
BELAY_INLINE void weigh_columns(aclDataType dtype, int rows, int vectors, int64_t lanes,
                                source values, int64_t column, const float *weights, float *out,
                                int64_t pitch) {
  vf32 sums[TILE_ROWS][4] = {0};
  for (int64_t k = 0; k < values.count; ++k) {
    fetch_next(dtype, values, k, column, vectors * VF32_LANES);
    GEMM_UNROLLED(int64_t v = 0; v < vectors; ++v) {
      const vf32 value = vf32_load_as(dtype, values.rows[k], column + v * VF32_LANES, lanes);
      GEMM_UNROLLED(int64_t i = 0; i < rows; ++i) {
        sums[i][v] = vf32_fma(vf32_splat(weights[i * ATTENTION_BLOCK + k]), value, sums[i][v]);
      }
    }
  }
  GEMM_UNROLLED(int64_t i = 0; i < rows; ++i) {
    GEMM_UNROLLED(int64_t v = 0; v < vectors; ++v) {
      float *at = out + i * pitch + column + v * VF32_LANES;
      vf32_store(at, vf32_load(at) + sums[i][v]);
    }
  }
}

BELAY_INLINE void weigh_rows(aclDataType dtype, int rows, source values, const float *weights,
                             float *out, int64_t pitch) {
  const int vectors = rows * 5 < VF32_REGISTERS ? 4 : 2;
  int64_t column = 0;
  for (; column + vectors * VF32_LANES <= values.depth; column += vectors * VF32_LANES)
    weigh_columns(dtype, rows, vectors, VF32_LANES, values, column, weights, out, pitch);
  for (; column < values.depth; column += VF32_LANES)
    weigh_columns(dtype, rows, 1, belay_min(VF32_LANES, values.depth - column), values, column,
                  weights, out, pitch);
}

// Runs `function(dtype, rows, ...)` with both as constants.
#define FOR_TILE(dtype, rows, function, ...)                         \
  switch (rows) {                                                    \
    case 1: GEMM_FOR_TYPE(dtype, function, 1, __VA_ARGS__); break;   \
    case 2: GEMM_FOR_TYPE(dtype, function, 2, __VA_ARGS__); break;   \
    case 3: GEMM_FOR_TYPE(dtype, function, 3, __VA_ARGS__); break;   \
    default: GEMM_FOR_TYPE(dtype, function, TILE_ROWS, __VA_ARGS__); \
  }

static __attribute__((noinline)) void score(int64_t rows, source keys, const float *queries,
                                            int64_t pitch, bool adds, float *scores) {
  for (int64_t key = 0; key < keys.count; key += VF32_LANES) {
    vf32 sums[TILE_ROWS][VF32_LANES];
    FOR_TILE(keys.dtype, rows, dot_keys, keys, key, queries, pitch, sums)
    for (int64_t i = 0; i < rows; ++i) {
      vf32 square[VF32_LANES];
      GEMM_UNROLLED(int k = 0; k < VF32_LANES; ++k) square[k] = sums[i][k];
      vf32_transpose(square);
      GEMM_UNROLLED(int k = 1; k < VF32_LANES; ++k) square[0] += square[k];
      float *at = scores + i * ATTENTION_BLOCK + key;
      vf32_store(at, adds ? vf32_load(at) + square[0] : square[0]);
    }
  }
}

static void weigh(int64_t rows, source values, const float *weights, float *out, int64_t pitch) {
  FOR_TILE(values.dtype, rows, weigh_rows, values, weights, out, pitch)
}

// Raises a state's largest score to at least `largest`, and gives the shift for new terms.
static vf32 raise_largest(float *state, int64_t pitch, float largest) {
  float *end = state + pitch;
  if (largest > end[LARGEST]) {
    const vf32 factor = vf32_exp_nonpositive(vf32_splat(end[LARGEST] - largest));
    for (int64_t at = 0; at < pitch; at += VF32_LANES)
      vf32_store(state + at, vf32_load(state + at) * factor);
    end[LARGEST] = largest;
  }
  return attention_shift(vf32_splat(end[LARGEST]));
}

// Turns one row's products into weights. `bias` may be null.
static void absorb(const belay_attention_params *params, int64_t count, float *scores,
                   const float *bias, float *state, int64_t pitch) {
  vf32 largest = vf32_splat(-INFINITY);
  for (int64_t at = 0; at < count; at += VF32_LANES) {
    vf32 x = vf32_load(scores + at) * params->scale;
    if (bias) x = attention_biased(x, vf32_load(bias + at), vf32_splat(params->bias_scale));
    x = vf32_select(vi32_first(count - at), x, vf32_splat(-INFINITY));
    vf32_store(scores + at, x);
    largest = vf32_max(x, largest);
  }
  const vf32 shift = raise_largest(state, pitch, vf32_largest(largest));
  vf32 sum = vf32_zero();
  for (int64_t at = 0; at < count; at += VF32_LANES) {
    const vf32 weight = vf32_exp_nonpositive(vf32_load(scores + at) - shift);
    vf32_store(scores + at, weight);
    sum += weight;
  }
  state[pitch + SUM] += vf32_sum(sum);
}

// Gives the address of each key, and repeats the last. `out_rows` has room for a vector more.
BELAY_INLINE void locate(const attention_cache *cache, int64_t begin, int64_t end,
                         int64_t padded_count, const char **out_rows) {
  typedef uint64_t addresses __attribute__((vector_size(ADDRESS_LANES * sizeof(uint64_t))));
  const uint64_t stride_bytes =
      (uint64_t)(cache->rows.row_stride * gemm_type_size(cache->rows.dtype));
  addresses steps;
  GEMM_UNROLLED(int i = 0; i < ADDRESS_LANES; ++i) steps[i] = stride_bytes * (uint64_t)i;
  for (int64_t key = begin, count = 0; key < end; key += count) {
    addresses rows = steps + (uintptr_t)attention_cache_run(cache, key, end, &count).data;
    for (int64_t i = 0; i < count; i += ADDRESS_LANES, rows += ADDRESS_LANES * stride_bytes)
      memcpy(out_rows + (key - begin) + i, &rows, sizeof rows);
  }
  for (int64_t k = end - begin; k < padded_count; ++k) out_rows[k] = out_rows[k - 1];
}

BELAY_INLINE source source_of(const attention_cache *cache, attention_extent extent, float *staged,
                              const char **rows) {
  const int64_t count = extent.end - extent.begin;
  attention_cache copy;
  if (cache->rows.column_stride != 1) {
    attention_cache_pack(cache, extent.begin, extent.end, staged, cache->depth);
    copy = (attention_cache){{.data = staged, ACL_FLOAT, cache->depth, 1}, .depth = cache->depth};
    cache = &copy;
    extent.begin = 0;
  }
  locate(cache, extent.begin, extent.begin + count, belay_round_up(count, VF32_LANES), rows);
  return (source){rows, rows, cache->rows.dtype, count, cache->depth};
}

static bool masked_alike(const item *it, int64_t a, int64_t b) {
  return it->queries[a] == it->queries[b] && it->heads[a].bias.data == it->heads[b].bias.data &&
         it->heads[a].mask.data == it->heads[b].mask.data &&
         it->heads[a].pattern == it->heads[b].pattern;
}

static void do_block(const job *work, const worker *w, const item *it, float *states, int64_t key) {
  const attention_masking *masking = &BELAY_ISA_NAME(belay_attention_masking);
  attention_extent extents[MAX_ROWS];
  attention_extent all = {0};
  for (int64_t i = 0; i < it->rows; ++i) {
    extents[i] = i > 0 && masked_alike(it, i, i - 1)
                     ? extents[i - 1]
                     : masking->extent(&it->heads[i], it->queries[i], 1, key);
    all = attention_extent_union(all, extents[i]);
  }
  if (attention_extent_is_empty(all)) return;

  const attention_sizes *sizes = &work->sizes;
  const attention_head *head = &it->heads[0];
  const char *addresses[4][ATTENTION_BLOCK + ADDRESS_LANES];
  source keys = source_of(&head->key, all, w->staged, addresses[0]);
  source values =
      source_of(&head->value, all, w->staged + ATTENTION_BLOCK * sizes->depth, addresses[1]);
  source tails = {0};
  if (sizes->tail_depth > 0)
    tails = source_of(&head->key_tail, all, w->staged + ATTENTION_BLOCK * keys.depth, addresses[2]);
  keys.next = values.rows;
  const int64_t next_end = belay_min(all.end + values.count, head->span->keys.used);
  if (all.end == key + ATTENTION_BLOCK && all.end < next_end) {
    locate(&head->key, all.end, next_end, values.count, addresses[3]);
    values.next = addresses[3];
  }
  for (int64_t first = 0; first < it->rows; first += TILE_ROWS) {
    const int64_t rows = belay_min(TILE_ROWS, it->rows - first);
    const float *queries = w->queries + first * w->query_pitch;
    score(rows, keys, queries, w->query_pitch, false, w->scores);
    if (tails.rows) score(rows, tails, queries + w->tail_at, w->query_pitch, true, w->scores);
    for (int64_t i = first; i < first + rows; ++i) {
      float bias[ATTENTION_BLOCK];
      const bool plain =
          extents[i].plain && extents[i].begin == all.begin && extents[i].end == all.end;
      if (!plain) masking->row(&it->heads[i], it->queries[i], all, bias);
      absorb(work->call->params, keys.count, w->scores + (i - first) * ATTENTION_BLOCK,
             plain ? NULL : bias, states + i * work->pitch, work->pitch);
    }
    weigh(rows, values, w->scores, states + first * work->pitch, work->pitch);
  }
}

// `number` counts items before splitting. Rows go by position, and then by head.
static void item_init(item *it, const job *work, int64_t number) {
  const attention_sizes *sizes = &work->sizes;
  const int64_t key_head = number / work->chunks % sizes->key_heads;
  const int64_t sequence = number / work->chunks / sizes->key_heads;
  const int64_t first = number % work->chunks * work->rows;
  for (it->rows = 0; it->rows < work->rows; ++it->rows) {
    const int64_t row = first + it->rows;
    attention_head *head = &it->heads[it->rows];
    attention_head_init(head, work->call, sizes, sequence,
                        key_head * sizes->group + row % sizes->group);
    it->queries[it->rows] = row / sizes->group;
    if (row / sizes->group >= head->span->queries.room) break;
  }
}

// Merges the splits, whose states lie one after another, into the first, and stores the result.
static void finish(const job *work, const item *it, float *states) {
  const int64_t pitch = work->pitch;
  for (int64_t i = 0; i < it->rows; ++i) {
    float *state = states + i * pitch;
    for (int64_t split = 1; split < work->splits; ++split) {
      const float *other = state + split * work->rows * pitch;
      const vf32 shift = raise_largest(state, pitch, other[pitch + LARGEST]);
      const vf32 factor = vf32_exp_nonpositive(other[pitch + LARGEST] - shift);
      for (int64_t at = 0; at < work->sizes.value_depth; at += VF32_LANES)
        vf32_store(state + at, vf32_fma(vf32_load(other + at), factor, vf32_load(state + at)));
      state[pitch + SUM] += other[pitch + SUM] * factor[0];
    }
    const attention_head *head = &it->heads[i];
    attention_store_statistics(head, it->queries[i], 1, state + pitch + LARGEST,
                               state + pitch + SUM);
    const vf32 share = attention_share(vf32_splat(state[pitch + SUM]));
    for (int64_t at = 0; at < work->sizes.value_depth; at += VF32_LANES)
      vf32_store(state + at, vf32_load(state + at) * share);
    const belay_matrix out = attention_rows_of(head, &work->call->outputs[0]);
    if (out.data)
      belay_converter(out.dtype, ACL_FLOAT)(work->sizes.value_depth,
                                            belay_matrix_at(&out, it->queries[i], 0),
                                            out.column_stride, state, 1);
  }
}

static void do_split(const job *work, const worker *w, int64_t number, int64_t split) {
  item it;
  item_init(&it, work, number);
  if (it.rows == 0) return;
  float *states = work->partial
                      ? work->partial + (number * work->splits + split) * work->rows * work->pitch
                      : w->states;
  memset(states, 0, (size_t)(it.rows * work->pitch) * sizeof(float));
  memset(w->queries, 0, (size_t)(it.rows * w->query_pitch) * sizeof(float));
  for (int64_t i = 0; i < it.rows; ++i) {
    states[(i + 1) * work->pitch + LARGEST] = -INFINITY;
    float *query = w->queries + i * w->query_pitch;
    const int64_t tail = work->sizes.tail_depth;
    const int64_t front = work->sizes.depth - tail;
    belay_pack_rows(&it.heads[i].query, &(belay_submatrix){it.queries[i], 1, 0, front}, query, 0);
    if (tail > 0)
      belay_pack_rows(&it.heads[i].query, &(belay_submatrix){it.queries[i], 1, front, tail},
                      query + w->tail_at, 0);
  }
  const int64_t begin = split * work->split_keys;
  const int64_t end = belay_min(begin + work->split_keys, it.heads[0].span->keys.used);
  for (int64_t key = begin; key < end; key += ATTENTION_BLOCK) do_block(work, w, &it, states, key);
  if (!work->partial) finish(work, &it, states);
}

static void worker_init(void *self, const void *context, attention_buffers *buffers) {
  worker *w = self;
  const job *work = context;
  w->tail_at = belay_round_up(work->sizes.depth - work->sizes.tail_depth, VF32_LANES);
  w->query_pitch = w->tail_at + belay_round_up(work->sizes.tail_depth, VF32_LANES);
  w->queries = attention_take(buffers, work->rows * w->query_pitch);
  w->states = attention_take(buffers, work->rows * work->pitch);
  w->scores = attention_take(buffers, TILE_ROWS * ATTENTION_BLOCK);
  w->staged =
      attention_take(buffers, ATTENTION_BLOCK * (work->sizes.depth + work->sizes.value_depth));
}

static belay_status do_range(void *context, int64_t begin, int64_t end) {
  const job *work = context;
  worker w;
  void *memory = attention_buffers_push(worker_init, &w, work);
  if (!memory) return BELAY_OUT_OF_MEMORY;
  // Heads are usually interleaved in memory, so they take turns on the same keys.
  const int64_t heads = work->sizes.key_heads * work->chunks;
  for (int64_t at = begin; at < end; ++at)
    do_split(work, &w, at / heads / work->splits * heads + at % heads, at / heads % work->splits);
  belay_scratch_pop(memory);
  return BELAY_OK;
}

static belay_status run(const belay_call *call, const attention_sizes *sizes) {
  job work = {call, *sizes, .rows = belay_min(MAX_ROWS, sizes->rows * sizes->group),
              .pitch = belay_round_up(sizes->value_depth, 16) + 16};
  work.chunks = belay_ceil_div(sizes->rows * sizes->group, MAX_ROWS);
  const int64_t items = sizes->sequences * sizes->key_heads * work.chunks;
  if (items == 0) return BELAY_OK;
  const int64_t blocks = belay_ceil_div(sizes->keys, ATTENTION_BLOCK);
  const int64_t split_blocks =
      belay_max(SPLIT_BLOCKS, belay_ceil_div(blocks, belay_ceil_div(WANTED_ITEMS, items)));
  work.split_keys = split_blocks * ATTENTION_BLOCK;
  work.splits = belay_max(1, belay_ceil_div(blocks, split_blocks));

  const int64_t item_floats = work.splits * work.rows * work.pitch;
  if (work.splits > 1) {
    work.partial = belay_scratch_push((size_t)(items * item_floats) * sizeof(float));
    if (!work.partial) return BELAY_OUT_OF_MEMORY;
  }
  const belay_status status = belay_parallel_for(
      items * work.splits,
      attention_grain(sizes, work.rows, belay_min(sizes->keys, work.split_keys)), do_range, &work);
  for (int64_t number = 0; status == BELAY_OK && work.partial && number < items; ++number) {
    item it;
    item_init(&it, &work, number);
    finish(&work, &it, work.partial + number * item_floats);
  }
  belay_scratch_pop(work.partial);
  return status;
}

// A query costs about half as much again here as a lane of a panel does, used or not.
const attention_method BELAY_ISA_NAME(belay_attention_thin) = {run, GEMM_COLUMNS * 5 / 8};
