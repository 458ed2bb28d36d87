#include "kernels/index/indexed.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "kernels/convert.h"
#include "kernels/index/loops.h"
#include "kernels/index/range.h"
#include "kernels/prefetch.h"
#include "kernels/runs.h"

enum {
  BLOCK = 256,      // offsets worked out at a time
  SHORTEST_ROW = 8  // below this, a loop over offsets beats a call per row
};

// ---- Checking

typedef struct index_check {
  belay_view index;
  int64_t step;
  int64_t minimum;
  int64_t maximum;
  bool has_negative;
  bool failed;
  int64_t culprit;
} index_check;

static inline void check_run(void *context, const int64_t *offsets, int64_t count) {
  index_check *check = context;
  if (check->failed) return;
  if (check->step == 1 && check->index.dtype == ACL_INT64 &&
      belay_indices_are_within((const char *)check->index.data + 8 * offsets[0], true, count, 0,
                               check->maximum))
    return;
  int64_t signs = 0;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t value = belay_view_index(&check->index, offsets[0] + i * check->step);
    signs |= value;
    if (BELAY_UNLIKELY(value < check->minimum || value > check->maximum)) {
      check->failed = true;
      check->culprit = value;
      return;
    }
  }
  check->has_negative |= signs < 0;
}

typedef struct shared_check {
  const belay_runs *runs;
  const index_check *start;
  atomic_bool has_negative, failed;
} shared_check;

static belay_status check_range(void *context, int64_t begin, int64_t end) {
  shared_check *shared = context;
  index_check check = *shared->start;
  belay_runs_visit(shared->runs, begin, end, check_run, &check);
  if (check.has_negative) shared->has_negative = true;
  if (check.failed) shared->failed = true;
  return BELAY_OK;
}

belay_status belay_fail_index(const char *name, int64_t culprit, int dim, int64_t lowest,
                              int64_t highest) {
  return belay_fail(BELAY_KERNEL_FAULT,
                    "%s holds %" PRId64 ", but dimension %d has size %" PRId64
                    ", so an index must be from %" PRId64 " to %" PRId64,
                    name, culprit, dim, highest + 1, lowest, highest);
}

// Checks the first `count` inputs.
static belay_status check_indices(const belay_call *call, int32_t count, bool *out_has_negative) {
  const belay_indexed_params *params = call->params;
  *out_has_negative = false;
  for (int32_t k = 0; k < count; ++k) {
    const belay_view *index = &call->inputs[k];
    // A broadcast element is looked at once.
    int64_t dims[BELAY_MAX_RANK];
    for (int32_t d = 0; d < index->rank; ++d) dims[d] = index->strides[d] ? index->dims[d] : 1;
    belay_runs runs;
    belay_runs_init(&runs, dims, index->rank, &index->strides, 1);
    const int64_t bound = params->bounds[k];
    index_check check = {.index = *index,
                         .step = belay_runs_step(&runs, 0),
                         .minimum = params->wraps ? -bound : 0,
                         .maximum = bound - 1};
    const int64_t numel = belay_dims_product(runs.dims, runs.rank);
    shared_check shared = {.runs = &runs, .start = &check};
    BELAY_TRY(belay_parallel_for(numel, 4 * belay_grain(1), check_range, &shared));
    *out_has_negative |= shared.has_negative;
    if (!shared.failed) continue;
    // Again in order, so that the message names the first.
    belay_runs_visit(&runs, 0, numel, check_run, &check);
    return belay_fail_index(params->index_name, check.culprit, params->indexed_dims[k],
                            check.minimum, check.maximum);
  }
  return BELAY_OK;
}

// ---- Moving

// The operands of the loop.
enum { TABLE, PLAIN, FIRST_INDEX };

typedef struct transfer {
  belay_runs runs;
  const belay_indexed_params *params;
  const belay_view *indices;
  int32_t index_count;
  const int64_t *table_strides;
  char *table;
  char *plain;
  int64_t size_bytes;
  bool gathers;
  belay_indexed_loop *loop;

  // At most one is set, and only when no index changes within a run.
  belay_convert_fn move_row;
  belay_formula_loop *combine_row;

  // The one index that changes within a run, if its elements can serve as offsets; else -1.
  int32_t direct_index;

  // Of a gather by rows, whose runs then leave out the last dimension. The elements from
  // `stretch_begin` to `stretch_end` of each row are neighbours in the table too.
  int64_t row_length, stretch_begin, stretch_end;

  int32_t split_dim;  // of a scatter: threads take stripes of it
} transfer;

// Adds the share of index `k` to `count` offsets into the table.
static inline void add_index(const transfer *t, int32_t k, int64_t first, int64_t step,
                             int64_t count, int64_t *offsets) {
  const belay_view index = t->indices[k];
  const int64_t bound = t->params->bounds[k];
  const int64_t stride = t->table_strides[t->params->indexed_dims[k]];
  for (int64_t i = 0; i < count; ++i) {
    const int64_t value = belay_view_index(&index, first + i * step);
    offsets[i] += (value < 0 ? value + bound : value) * stride;
  }
}

// The offsets of `count` elements of a run, from element `first` on, but for the indices that are
// the same throughout it.
static inline void find_offsets(const transfer *t, const int64_t *starts, int64_t first,
                                int64_t count, int64_t *out_offsets) {
  const int64_t table_step = belay_runs_step(&t->runs, TABLE);
  for (int64_t i = 0; i < count; ++i) out_offsets[i] = (first + i) * table_step;
  for (int32_t k = 0; k < t->index_count; ++k) {
    const int64_t step = belay_runs_step(&t->runs, FIRST_INDEX + k);
    if (step != 0)
      add_index(t, k, starts[FIRST_INDEX + k] + first * step, step, count, out_offsets);
  }
}

// Where those others put the run in the table.
static inline char *table_at(const transfer *t, const int64_t *starts) {
  int64_t offset = starts[TABLE];
  for (int32_t k = 0; k < t->index_count; ++k)
    if (belay_runs_step(&t->runs, FIRST_INDEX + k) == 0)
      add_index(t, k, starts[FIRST_INDEX + k], 0, 1, &offset);
  return t->table + offset * t->size_bytes;
}

static int64_t indexed_stride(const transfer *t, int32_t k) {
  return t->table_strides[t->params->indexed_dims[k]];
}

// No prefetcher can follow picks from a line of the table. So where they are many, the next run's
// line is fetched meanwhile.
static void transfer_direct(const transfer *t, char *table, char *plain, const int64_t *starts,
                            int64_t count) {
  enum { PIECE = 128, SPARSEST = 4 };
  const int32_t k = t->direct_index;
  const int64_t *index = (const int64_t *)t->indices[k].data + starts[FIRST_INDEX + k];
  const int64_t stride = indexed_stride(t, k), plain_step = belay_runs_step(&t->runs, PLAIN);
  const int64_t next = t->runs.rank > 1 ? t->runs.strides[TABLE][t->runs.rank - 2] : 0;
  if (stride != 1 || next == 0 || count < PIECE || t->params->bounds[k] > SPARSEST * count) {
    t->loop(count, table, index, stride, plain, plain_step);
    return;
  }
  const int64_t share = t->params->bounds[k] * t->size_bytes * PIECE / count;
  for (int64_t done = 0, at = 0; done < count; done += PIECE) {
    for (; at < (done / PIECE + 1) * share; at += BELAY_LINE_BYTES)
      belay_prefetch(table, next * t->size_bytes + at);
    t->loop(belay_min(PIECE, count - done), table, index + done, 1,
            plain + done * plain_step * t->size_bytes, plain_step);
  }
}

static void transfer_elements(const transfer *t, char *table, char *plain, const int64_t *starts,
                              int64_t count) {
  const int64_t plain_step = belay_runs_step(&t->runs, PLAIN);
  for (int64_t done = 0; done < count; done += BLOCK) {
    const int64_t length = belay_min(BLOCK, count - done);
    int64_t offsets[BLOCK];
    find_offsets(t, starts, done, length, offsets);
    t->loop(length, table, offsets, 1, plain + done * plain_step * t->size_bytes, plain_step);
  }
}

static inline void transfer_run(void *context, const int64_t *starts, int64_t count) {
  const transfer *t = context;
  char *table = table_at(t, starts);
  char *plain = t->plain + starts[PLAIN] * t->size_bytes;
  const int64_t table_step = belay_runs_step(&t->runs, TABLE);
  const int64_t plain_step = belay_runs_step(&t->runs, PLAIN);

  if (t->combine_row) {
    t->combine_row(count, table, (const void *const[]){table, plain}, 0);
  } else if (t->direct_index >= 0) {
    transfer_direct(t, table, plain, starts, count);
  } else if (!t->move_row) {
    transfer_elements(t, table, plain, starts, count);
  } else if (t->gathers) {
    t->move_row(count, plain, plain_step, table, table_step);
  } else {
    t->move_row(count, table, table_step, plain, plain_step);
  }
}

static belay_status transfer_range(void *context, int64_t begin, int64_t end) {
  transfer *t = context;
  belay_runs_visit(&t->runs, begin, end, transfer_run, t);
  return BELAY_OK;
}

// Checks the indices, and chooses the loops.
static belay_status transfer_init(transfer *t, const belay_call *call, const belay_view *table,
                                  const belay_view *plain, bool gathers) {
  t->params = call->params;
  bool has_negative = false;
  // Indices that wrap must be read anyway, to learn whether any does.
  if (!t->params->is_checked || t->params->wraps)
    BELAY_TRY(check_indices(call, call->input_count - 1, &has_negative));
  t->indices = call->inputs;
  t->index_count = call->input_count - 1;
  t->table_strides = table->strides;
  t->table = table->data;
  t->plain = plain->data;
  t->size_bytes = belay_dtype_size(table->dtype);
  t->gathers = gathers;

  int64_t following[BELAY_MAX_RANK];
  for (int32_t d = 0; d < plain->rank; ++d)
    following[d] = t->params->table_dims[d] < 0 ? 0 : table->strides[t->params->table_dims[d]];
  const int64_t *strides[BELAY_WALK_MAX_OPERANDS] = {following, plain->strides};
  for (int32_t k = 0; k < t->index_count; ++k) strides[FIRST_INDEX + k] = t->indices[k].strides;
  belay_runs_init(&t->runs, plain->dims, plain->rank, strides, FIRST_INDEX + t->index_count);

  int32_t changing_count = 0;
  t->direct_index = -1;
  for (int32_t k = 0; k < t->index_count; ++k) {
    const int64_t step = belay_runs_step(&t->runs, FIRST_INDEX + k);
    changing_count += step != 0;
    if (step == 1 && t->indices[k].dtype == ACL_INT64) t->direct_index = k;
  }
  if (changing_count > 1 || has_negative || belay_runs_step(&t->runs, TABLE) != 0)
    t->direct_index = -1;

  const bool has_rows = changing_count == 0 && t->runs.dims[t->runs.rank - 1] >= SHORTEST_ROW;
  const bool dense = belay_runs_step(&t->runs, TABLE) == 1 && belay_runs_step(&t->runs, PLAIN) == 1;
  const belay_combine combine = (belay_combine)t->params->combine;
  const aclDataType dtype = table->dtype;
  t->loop = gathers ? belay_gather_loop(dtype) : belay_scatter_loop(combine, dtype);
  t->move_row = has_rows && combine == BELAY_COMBINE_REPLACE ? belay_converter(dtype, dtype) : NULL;
  t->combine_row = has_rows && dense ? belay_combine_rows_loop(combine, dtype) : NULL;
  return BELAY_OK;
}

// Elements that are worth a thread's while. Rows move a vector at a time.
static int64_t transfer_grain(const transfer *t) {
  return belay_grain(1) * (t->move_row || t->combine_row ? 4 : 1);
}

// ---- Gathering rows that are mostly copies, as an embedding or a reflection does

// Finds the stretch, if every row has the same one and it is most of the row.
static bool has_stretch(transfer *t) {
  enum { LONGEST_ROW_BYTES = 4096 };  // beyond which a call for each row costs nothing
  const int32_t k = t->direct_index, last = t->runs.rank - 1;
  const int64_t length = t->runs.dims[last];
  if (last == 0 || belay_runs_step(&t->runs, PLAIN) != 1) return false;
  t->stretch_begin = 0;
  t->stretch_end = length;
  if (k < 0)
    return t->move_row && belay_runs_step(&t->runs, TABLE) == 1 &&
           length * t->size_bytes <= LONGEST_ROW_BYTES;
  for (int32_t d = 0; d < last; ++d)
    if (t->runs.strides[FIRST_INDEX + k][d] != 0) return false;
  const int64_t *index = t->indices[k].data;
  int64_t begin = length / 2, end = begin + 1;
  while (begin > 0 && index[begin - 1] + 1 == index[begin]) --begin;
  while (end < length && index[end - 1] + 1 == index[end]) ++end;
  t->stretch_begin = begin;
  t->stretch_end = end;
  return indexed_stride(t, k) == 1 && 2 * (end - begin) >= length;
}

static inline void gather_rows(void *context, const int64_t *starts, int64_t count) {
  enum { BYTES_AT_ONCE = 16384 };  // which stay in the first cache for the elements at their ends
  const transfer *t = context;
  const int64_t size = t->size_bytes, pitch = belay_runs_step(&t->runs, PLAIN);
  const int64_t *index = t->direct_index < 0 ? NULL : t->indices[t->direct_index].data;
  // table_at has counted the index's first element.
  char *table = table_at(t, starts) - (index ? index[0] * size : 0);
  const int64_t most = index ? belay_min(BLOCK, 1 + BYTES_AT_ONCE / (t->row_length * size)) : BLOCK;
  for (int64_t done = 0; done < count; done += most) {
    const int64_t rows = belay_min(most, count - done);
    char *plain = t->plain + (starts[PLAIN] + done * pitch) * size;
    int64_t offsets[BLOCK];
    find_offsets(t, starts, done, rows, offsets);
    belay_move_rows(&(belay_row_copy){.count = rows,
                                      .size_bytes = (t->stretch_end - t->stretch_begin) * size,
                                      .to = plain + t->stretch_begin * size,
                                      .to_pitch = pitch * size,
                                      .from = table + (index ? index[t->stretch_begin] * size : 0),
                                      .from_pitch = size,
                                      .picks = offsets});
    for (int64_t c = 0; index && c < t->row_length; ++c) {
      if (c == t->stretch_begin)
        c = t->stretch_end - 1;
      else
        t->loop(rows, table + index[c] * size, offsets, 1, plain + c * size, pitch);
    }
  }
}

static belay_status gather_row_range(void *context, int64_t begin, int64_t end) {
  belay_runs_visit(&((transfer *)context)->runs, begin, end, gather_rows, context);
  return BELAY_OK;
}

// ---- Gathering down the columns of a large matrix
//
// Each pick would miss the caches. So a strip of the table is packed, and serves every row.

enum { STRIP = 64, STRIP_BYTES = 256 << 10 };

static bool wants_strips(const transfer *t) {
  const belay_runs *runs = &t->runs;
  const int64_t bound = t->params->bounds[0];
  return t->index_count == 1 && t->indices->dtype == ACL_INT64 && runs->rank > 1 &&
         belay_runs_step(runs, TABLE) == 1 && belay_runs_step(runs, PLAIN) == 1 &&
         belay_runs_step(runs, FIRST_INDEX) == 1 && runs->strides[TABLE][runs->rank - 2] == 0 &&
         bound <= 2 * runs->dims[runs->rank - 2] && bound * STRIP * t->size_bytes <= STRIP_BYTES &&
         bound * runs->dims[runs->rank - 1] * t->size_bytes > STRIP_BYTES;
}

// An item is one strip of one matrix.
static belay_status gather_strips(void *context, int64_t begin, int64_t end) {
  enum { ROWS_AHEAD = 4 };
  const transfer *t = context;
  const int32_t down = t->runs.rank - 2;
  const int64_t size = t->size_bytes, bound = t->params->bounds[0], width = t->runs.dims[down + 1];
  const int64_t strips = belay_ceil_div(width, STRIP);
  const int64_t index_pitch = t->runs.strides[FIRST_INDEX][down],
                pitch = t->runs.strides[PLAIN][down];
  char *packed = belay_scratch_push(STRIP_BYTES);
  if (!packed) return BELAY_OUT_OF_MEMORY;
  belay_walk walk;
  belay_walk_init(&walk, t->runs.dims, down);
  for (int k = TABLE; k <= FIRST_INDEX; ++k) belay_walk_add(&walk, t->runs.strides[k]);
  for (int64_t item = begin; item < end; ++item) {
    belay_walk_seek(&walk, item / strips);
    const int64_t first = item % strips * STRIP, count = belay_min(STRIP, width - first);
    belay_move_rows(&(belay_row_copy){.count = bound,
                                      .size_bytes = count * size,
                                      .to = packed,
                                      .to_pitch = STRIP * size,
                                      .from = t->table + (walk.offsets[TABLE] + first) * size,
                                      .from_pitch = indexed_stride(t, 0) * size});
    for (int64_t row = 0; row < t->runs.dims[down]; ++row) {
      const int64_t *index =
          (const int64_t *)t->indices->data + walk.offsets[FIRST_INDEX] + row * index_pitch + first;
      char *plain = t->plain + (walk.offsets[PLAIN] + row * pitch + first) * size;
      for (int64_t i = 0; i < count; i += BELAY_LINE_BYTES / 8) {
        belay_prefetch(index, (ROWS_AHEAD * index_pitch + i) * 8);
        belay_prefetch(plain, (ROWS_AHEAD * pitch + i) * size);
      }
      int64_t offsets[STRIP];
      for (int64_t i = 0; i < count; ++i)
        offsets[i] = (index[i] + (index[i] < 0 ? bound : 0)) * STRIP + i;
      t->loop(count, packed, offsets, 1, plain, 1);
    }
  }
  belay_scratch_pop(packed);
  return BELAY_OK;
}

// ---- The kernels

static belay_status run_gather(const belay_call *call) {
  const belay_view *plain = &call->outputs[0];
  transfer t;
  BELAY_TRY(transfer_init(&t, call, &call->inputs[call->input_count - 1], plain, true));
  const int32_t last = t.runs.rank - 1;
  t.row_length = t.runs.dims[last];
  if (wants_strips(&t)) {
    const int64_t strips =
        belay_dims_product(t.runs.dims, last - 1) * belay_ceil_div(t.row_length, STRIP);
    return belay_parallel_for(strips, belay_grain(STRIP * t.runs.dims[last - 1]), gather_strips,
                              &t);
  }
  if (!has_stretch(&t))
    return belay_parallel_for(plain->numel, transfer_grain(&t), transfer_range, &t);
  t.runs.rank = last;
  return belay_parallel_for(plain->numel / t.row_length, 4 * belay_grain(t.row_length),
                            gather_row_range, &t);
}

static belay_status scatter_stripe(void *context, int64_t begin, int64_t end) {
  transfer stripe = *(const transfer *)context;
  const int32_t dim = stripe.split_dim;
  belay_view indices[BELAY_MAX_INDICES];
  for (int32_t k = 0; k < stripe.index_count; ++k) {
    indices[k] = stripe.indices[k];
    indices[k].data = belay_view_at(&indices[k], begin * stripe.runs.strides[FIRST_INDEX + k][dim]);
  }
  stripe.indices = indices;
  stripe.table += begin * stripe.runs.strides[TABLE][dim] * stripe.size_bytes;
  stripe.plain += begin * stripe.runs.strides[PLAIN][dim] * stripe.size_bytes;
  stripe.runs.dims[dim] = end - begin;
  return transfer_range(&stripe, 0, belay_dims_product(stripe.runs.dims, stripe.runs.rank));
}

// Points that differ along a dimension which the table follows never meet in it. So threads may
// share out such a dimension, and each element still gets its updates in order. -1 if none will do.
static int32_t choose_split_dim(const belay_runs *runs) {
  int32_t best = -1;
  for (int32_t d = 0; d < runs->rank; ++d) {
    if (runs->strides[TABLE][d] == 0) continue;
    if (runs->dims[d] >= belay_thread_count()) return d;
    if (best < 0 || runs->dims[d] > runs->dims[best]) best = d;
  }
  return best;
}

static belay_status run_scatter(const belay_call *call) {
  const belay_view *table = &call->outputs[0];
  belay_view plain = call->inputs[call->input_count - 1];
  uint64_t value[2];
  if (plain.dtype != table->dtype) {
    BELAY_TRY(belay_convert(plain.data, plain.dtype, 1, table->dtype, value));
    plain.data = value;
  }

  transfer t;
  BELAY_TRY(transfer_init(&t, call, table, &plain, false));
  const int64_t stripes = belay_min(plain.numel / transfer_grain(&t), belay_thread_count());
  t.split_dim = stripes > 1 ? choose_split_dim(&t.runs) : -1;
  if (t.split_dim < 0) return transfer_range(&t, 0, plain.numel);

  // One wide stripe per thread, since every stripe reads all the indices that it crosses. Stripes
  // of a row are whole cache lines, or the threads would fight over them.
  const int64_t size = t.runs.dims[t.split_dim];
  int64_t grain = belay_ceil_div(size, stripes);
  if (belay_abs(t.runs.strides[TABLE][t.split_dim]) == 1)
    grain = belay_round_up(grain, 64 / t.size_bytes);
  return belay_parallel_for(size, grain, scatter_stripe, &t);
}

// Repeated indices can make a small table take any number of updates.
static double scatter_flops(const belay_call *call) {
  const int64_t updates = call->inputs[call->input_count - 1].numel;
  return updates > call->outputs[0].numel ? (double)updates : 0;
}

static belay_status run_check(const belay_call *call) {
  bool has_negative;
  return check_indices(call, call->input_count, &has_negative);
}

const belay_kernel belay_kernel_gather = {.name = "gather",
                                          .run = run_gather,
                                          .flags = BELAY_KERNEL_MOVES,
                                          .strided = BELAY_ALL_OPERANDS};

const belay_kernel belay_kernel_scatter = {.name = "scatter",
                                           .run = run_scatter,
                                           .flops = scatter_flops,
                                           .flags = BELAY_KERNEL_MOVES,
                                           .strided = BELAY_ALL_OPERANDS,
                                           .updates = BELAY_OUTPUT(0)};

const belay_kernel belay_kernel_check_indices = {
    .name = "check_indices",
    .run = run_check,
    .flags = BELAY_KERNEL_READS_ALL | BELAY_KERNEL_HAS_EFFECTS,
    .strided = BELAY_ALL_OPERANDS};
