// One part of the gradients of ROWS keys and their values. The scores are transposed here: a row is
// a key. Parts take the tiles of queries in turn, so that a causal mask gives them equal work.
#include "device/cuda/kernels/attention/backward.cuh"

KERNEL(THREADS) {
  if (is_for_other_triangle(a)) return;
  const integers<3> index = a.items.index_of(blockIdx.x);
  int64_t key_head = index[1];
  const int64_t part = a.parts.take(key_head);
  head h(a, index[0], key_head * a.group.size);
  const int64_t first = index[2] * ROWS;
  const int depth = (int)a.query_dims[3];
  const int value_depth = (int)a.value_dims[3];
  element *const keys = tile_at(0);
  element *const values = tile_at(ROWS);
  element *const queries = tile_at(2 * ROWS);
  element *const gradients = tile_at(2 * ROWS + COLUMNS);
  __shared__ float shifts[COLUMNS], shares[COLUMNS], means[COLUMNS];
  const between own(first, 0, h.keys);
  load_tile<ROWS, key_packs>(keys, BY_KEY(h, key), first, depth, own);
  load_tile<ROWS, value_packs>(values, BY_KEY(h, value), first, value_depth, own);
  finish_loads();

  fragments<DEPTH> key_sums = {};
  fragments<DEPTH> value_sums = {};
  const int64_t first_tile = max((int64_t)0, first - h.high + 1) / COLUMNS;
  const int64_t end = min(h.rows, first + ROWS - h.low);
  for (int64_t turn = first_tile * a.group.size + part;; turn += a.parts.size) {
    int64_t query = turn;
    h.index = key_head * a.group.size + a.group.take(query);
    query *= COLUMNS;
    if (query >= end) break;
    const between passing(query, 0, h.rows);
    load_tile<COLUMNS, query_packs>(queries, BY_QUERY(h, query), query, depth, passing);
    load_tile<COLUMNS, gradient_packs>(gradients, BY_QUERY(h, gradient), query, value_depth,
                                       passing);
    for (int at = threadIdx.x; at < COLUMNS; at += THREADS) {
      const statistics row = statistics_of(a, h, query + at);
      shifts[at] = row.shift;
      shares[at] = row.share;
      means[at] = passing(at) ? a.means[h.row_number(a, query + at)] : 0;
    }
    finish_loads();
    fragments<COLUMNS> weights = dot_rows(keys, queries);
    fragments<COLUMNS> slopes = dot_rows(values, gradients);
    const bool is_plain = !IS_MASKED && h.shows(query, COLUMNS, first, ROWS);
    FOR_EACH_ROW(slab, side) FOR_EACH_COLUMN(group, i, COLUMNS) {
      const int at = column_of(group, i);
      differentiate(a, h, query + at, first + row_of(slab, side), is_plain,
                    {shifts[at], shares[at], means[at]}, CELL(weights), CELL(slopes));
    }
    add_rows(value_sums, weights, gradients);
    add_rows(key_sums, slopes, queries);
    __syncthreads();
  }

  const int64_t corner = (index[0] * a.items.dims[1].size + index[1]) * h.keys;
  const auto one = [](int, int) { return 1.0F; };
  store_rows<false>(matrix<float>{a.key_sums + corner * a.key_pitch, a.key_pitch, 1}, first, h.keys,
                    (int)a.key_pitch, key_sums, one);
  store_rows<false>(matrix<float>{a.value_sums + corner * a.value_pitch, a.value_pitch, 1}, first,
                    h.keys, (int)a.value_pitch, value_sums, one);
}
