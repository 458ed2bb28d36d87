// A block keeps ROWS queries and passes the keys under them, COLUMNS at a time, with a running
// softmax. Values load while the scores are computed, and the next keys while the values are added.
#include "device/cuda/kernels/attention/tiles.cuh"

KERNEL(THREADS) {
  if (is_for_other_triangle(a)) return;
  const integers<3> index = a.items.index_of(blockIdx.x);
  int64_t sequence = index[0] * a.items.dims[2].size + index[2];
  const int64_t head_number = a.heads.take(sequence);
  if (sequence >= a.sequences) return;
  const head h(a, sequence, head_number);
  const int64_t first = (a.items.dims[1].size - 1 - index[1]) * ROWS;
  if (first >= h.rows) return;
  const int depth = (int)a.query_dims[3];
  const int value_depth = (int)a.value_dims[3];
  const int64_t begin = h.key_begin(first);
  const int64_t end = h.key_end(first, first + ROWS);
  element *const queries = tile_at(0);
  element *const keys = tile_at(ROWS);
  element *const values = tile_at(ROWS + COLUMNS);
  const auto load_keys = [&](int64_t key) {
    if (key < end)
      load_tile<COLUMNS, key_packs>(keys, BY_KEY(h, key), key, depth, between(key, begin, end));
  };

  // For each key of a tile: the number of the latest tile in which some query saw it.
  __shared__ int last_seen[IS_MASKED ? COLUMNS : 1];
  if (IS_MASKED) {
    for (int at = threadIdx.x; at < COLUMNS; at += THREADS) last_seen[at] = 0;
    __syncthreads();
  }

  // Without a bias, a positive scale keeps the order of the scores, and can wait for the exponent.
  const bool defers_scale = !IS_MASKED && a.scale > 0;
  const float unit = defers_scale ? a.scale : 1;

  fragments<DEPTH> output = {};
  float largest[SLABS][2];
  float sum[SLABS][2] = {};
  FOR_EACH_ROW(slab, side) largest[slab][side] = HIDDEN;
  int64_t key = begin / COLUMNS * COLUMNS;
  if (key < end)
    load_tile<ROWS, query_packs>(queries, BY_QUERY(h, query), first, depth,
                                 between(first, 0, h.queries));
  load_keys(key);
  for (int number = 1; key < end; key += COLUMNS, ++number) {
    fragments<COLUMNS> biases;
    if constexpr (IS_MASKED) {
      bool sees = false;
      FOR_EACH_COLUMN(group, i, COLUMNS) {
        bool sees_column = false;
        FOR_EACH_ROW(slab, side) {
          CELL(biases) = h.bias(a, first + row_of(slab, side), key + column_of(group, i));
          sees_column |= CELL(biases) != HIDDEN;
        }
        if (sees_column) atomicExch(&last_seen[column_of(group, i)], number);
        sees |= sees_column;
      }
      if (!__syncthreads_or(sees)) {
        finish_loads();
        load_keys(key + COLUMNS);
        continue;
      }
    }
    finish_loads();
    // Zeros stand for the values that no query sees, since a weight of zero would not hide a NaN.
    const between in_window(key, begin, end);
    load_tile<COLUMNS, value_packs>(values, BY_KEY(h, value), key, value_depth, [&](int row) {
      return IS_MASKED ? last_seen[row] == number : in_window(row);
    });
    fragments<COLUMNS> scores = dot_rows(queries, keys);
    finish_loads();
    load_keys(key + COLUMNS);

    if constexpr (IS_MASKED) {
      FOR_EACH_ROW(slab, side) FOR_EACH_COLUMN(group, i, COLUMNS) {
        CELL(scores) = score_of(a, CELL(scores), CELL(biases));
      }
    } else if (!defers_scale || !h.shows(first, ROWS, key, COLUMNS)) {
      const float scale = defers_scale ? 1 : a.scale;
      FOR_EACH_ROW(slab, side) {
        const int64_t query = first + row_of(slab, side);
        const between seen(key + column_of(0, 0), h.key_begin(query), h.key_end(query, query + 1));
        FOR_EACH_COLUMN(group, i, COLUMNS) {
          CELL(scores) = seen(group * 8 + i) ? CELL(scores) * scale : HIDDEN;
        }
      }
    }
    FOR_EACH_ROW(slab, side) {
      float most = largest[slab][side];
      FOR_EACH_COLUMN(group, i, COLUMNS) most = fmaxf(most, CELL(scores));
      most = warp_reduce<4>(most, larger());
      const float shift = shift_of(most);
      const float carry = weight_of(largest[slab][side], shift, unit);
      largest[slab][side] = most;
      float added = 0;
      FOR_EACH_COLUMN(group, i, COLUMNS) {
        added += CELL(scores) = weight_of(CELL(scores), shift, unit);
        CELL(scores) *= h.kept(a, first + row_of(slab, side), key + column_of(group, i));
      }
      sum[slab][side] = fmaf(sum[slab][side], carry, added);
      FOR_EACH_COLUMN(group, i, DEPTH) CELL(output) *= carry;
    }
    add_rows(output, scores, values);
  }

  FOR_EACH_ROW(slab, side) {
    const int64_t query = first + row_of(slab, side);
    sum[slab][side] = warp_reduce<4>(sum[slab][side], plus());
    if (threadIdx.x % 4 == 0 && query < h.rows)
      store_statistics(a, h, query, largest[slab][side] * unit, sum[slab][side]);
  }
  store_rows<out_packs>(BY_QUERY(h, out), first, h.rows, value_depth, output,
                        [&](int slab, int side) { return share_of(sum[slab][side]); });
}
