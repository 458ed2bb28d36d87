// The gradients of ROWS queries, and of their scores. It also leaves their means.
#include "device/cuda/kernels/attention/backward.cuh"

KERNEL(THREADS) {
  if (is_for_other_triangle(a)) return;
  const integers<3> index = a.items.index_of(blockIdx.x);
  const head h(a, index[0], index[1]);
  const int64_t first = (a.items.dims[2].size - 1 - index[2]) * ROWS;
  const int depth = (int)a.query_dims[3];
  const int value_depth = (int)a.value_dims[3];
  element *const queries = tile_at(0);
  element *const gradients = tile_at(ROWS);
  element *const keys = tile_at(2 * ROWS);
  element *const values = tile_at(2 * ROWS + COLUMNS);
  const between own(first, 0, h.rows);
  load_tile<ROWS, query_packs>(queries, BY_QUERY(h, query), first, depth, own);
  load_tile<ROWS, gradient_packs>(gradients, BY_QUERY(h, gradient), first, value_depth, own);

  statistics rows[SLABS][2];
  FOR_EACH_ROW(slab, side) {
    const int64_t query = first + row_of(slab, side);
    float mean = 0;
    for (int d = threadIdx.x % 4; d < value_depth && query < h.rows; d += 4)
      mean = fmaf(widen(BY_QUERY(h, out)(query, d)), widen(BY_QUERY(h, gradient)(query, d)), mean);
    rows[slab][side] = statistics_of(a, h, query);
    rows[slab][side].mean = mean = warp_reduce<4>(mean, plus());
    if (threadIdx.x % 4 == 0 && query < h.rows) a.means[h.row_number(a, query)] = mean;
  }
  finish_loads();

  fragments<DEPTH> result = {};
  const int64_t begin = h.key_begin(first);
  const int64_t end = h.key_end(first, first + ROWS);
  for (int64_t key = begin / COLUMNS * COLUMNS; key < end; key += COLUMNS) {
    const between passing(key, begin, end);
    load_tile<COLUMNS, key_packs>(keys, BY_KEY(h, key), key, depth, passing);
    load_tile<COLUMNS, value_packs>(values, BY_KEY(h, value), key, value_depth, passing);
    finish_loads();
    fragments<COLUMNS> weights = dot_rows(queries, keys);
    fragments<COLUMNS> slopes = dot_rows(gradients, values);
    const bool is_plain = !IS_MASKED && h.shows(first, ROWS, key, COLUMNS);
    FOR_EACH_ROW(slab, side) FOR_EACH_COLUMN(group, i, COLUMNS) {
      const int64_t query = first + row_of(slab, side);
      const int64_t column = key + column_of(group, i);
      differentiate(a, h, query, column, is_plain, rows[slab][side], CELL(weights), CELL(slopes));
      if (IS_MASKED && query < h.rows && column < h.keys)
        REALS(h, score_gradient).set(query, column, CELL(slopes));
    }
    add_rows(result, slopes, keys);
    __syncthreads();
  }
  store_rows<query_gradient_packs>(BY_QUERY(h, query_gradient), first, h.rows, depth, result,
                                   [&](int, int) { return a.scale; });
}
