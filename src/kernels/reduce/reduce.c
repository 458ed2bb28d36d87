// The reduction driver. It vectorises either within a block or across neighbouring results,
// whichever reads memory better; both follow the order in reduce.h, and give the same bits.
#include "base/arith.h"
#include "kernels/convert.h"
#include "kernels/reduce/loops.h"
#include "kernels/walk.h"

enum {
  BLOCK = BELAY_REDUCE_BLOCK,
  WAYS = BELAY_REDUCE_WAYS,
  BATCH = 64,          // results converted and stored at once
  TILE_BYTES = 4096,   // of a row: a page, which the prefetcher follows to its end
  NARROWEST_TILE = 64  // to which a tile is cut so that every thread has work
};

typedef double _Complex widest;

// Dimensions of the input, without those of size 1, and merged where the strides allow.
typedef struct axes {
  int64_t rank;  // at least 1
  int64_t count;
  int64_t dims[BELAY_MAX_RANK];
  int64_t strides[BELAY_MAX_RANK];
} axes;

typedef struct job {
  const belay_call *call;
  const belay_reduce_params *params;
  const belay_reduce_table *table;
  axes kept, reduced;
  int64_t blocks;
  const char *x;
  int64_t x_size, accumulator_size, out_size;  // of an element, in bytes
  bool is_converted;
  belay_convert_fn load, store;

  // For work across results: the kept axis along which a tile lies, which `kept` then leaves out.
  int64_t width, width_stride, width_out_stride, tile;
  int64_t out_strides[BELAY_MAX_RANK];
  bool rows_abut;  // and a tile is as wide as they are
} job;

static void axes_init(axes *self, const belay_view *x, uint32_t dims) {
  self->rank = 0;
  self->count = self->dims[0] = 1;
  self->strides[0] = 0;
  for (int32_t d = 0; d < x->rank; ++d) {
    if (!(dims >> d & 1) || x->dims[d] == 1) continue;
    if (self->rank == 0 || self->strides[self->rank - 1] != x->dims[d] * x->strides[d])
      self->dims[self->rank++] = 1;
    self->dims[self->rank - 1] *= x->dims[d];
    self->strides[self->rank - 1] = x->strides[d];
    self->count *= x->dims[d];
  }
  self->rank = belay_max(self->rank, 1);
}

static void walk_axes(belay_walk *walk, const axes *over, int64_t rank, int64_t position) {
  belay_walk_init(walk, over->dims, rank);
  belay_walk_add(walk, over->strides);
  belay_walk_seek(walk, position);
}

static void job_init(job *self, const belay_call *call) {
  const belay_view *x = &call->inputs[0];
  const belay_reduce_params *params = call->params;
  self->call = call;
  self->params = params;
  self->table = belay_reduce_table_for(params->accumulator);
  axes_init(&self->kept, x, ~params->dims);
  axes_init(&self->reduced, x, params->dims);
  self->blocks = belay_ceil_div(self->reduced.count, BLOCK);
  self->x = x->data;
  self->x_size = belay_dtype_size(x->dtype);
  self->accumulator_size = belay_dtype_size(params->accumulator);
  self->out_size = belay_dtype_size(call->outputs[0].dtype);
  self->is_converted = x->dtype != params->accumulator;
  self->load = belay_converter(params->accumulator, x->dtype);
  self->store = belay_converter(call->outputs[0].dtype, params->accumulator);
}

static int64_t block_length(const job *self, int64_t block) {
  return belay_min(BLOCK, self->reduced.count - block * BLOCK);
}

// Evenly spaced elements as dense values: where they lie if possible, and otherwise in `buffer`.
static const void *fetch_run(const job *self, int64_t offset, int64_t count, int64_t stride,
                             void *buffer) {
  const char *from = self->x + offset * self->x_size;
  if (stride == 1 && !self->is_converted) return from;
  self->load(count, buffer, 1, from, stride);
  return buffer;
}

// The same for one block of the result whose first element is at `base`.
static const void *fetch_block(const job *self, int64_t base, int64_t block, void *buffer) {
  const int64_t last = self->reduced.rank - 1;
  const int64_t run = self->reduced.dims[last], stride = self->reduced.strides[last];
  const int64_t first = block * BLOCK, count = block_length(self, block);
  if (last == 0) return fetch_run(self, base + first * stride, count, stride, buffer);

  belay_walk runs;
  walk_axes(&runs, &self->reduced, last, first / run);
  for (int64_t done = 0, skip = first % run; done < count; skip = 0, belay_walk_next(&runs)) {
    const int64_t offset = base + runs.offsets[0] + skip * stride;
    const int64_t length = belay_min(run - skip, count - done);
    if (length == count) return fetch_run(self, offset, count, stride, buffer);
    self->load(length, (char *)buffer + done * self->accumulator_size, 1,
               self->x + offset * self->x_size, stride);
    done += length;
  }
  return buffer;
}

static void store_results(const job *self, int64_t position, int64_t stride, int64_t count,
                          const void *results) {
  self->store(count, (char *)self->call->outputs[0].data + position * self->out_size, stride,
              results, 1);
}

// An item is one block of one result.
static belay_status reduce_within_blocks(void *context, int64_t begin, int64_t end) {
  const job *self = context;
  const belay_reduce_loops *loops = &self->table->loops[self->params->reduction];
  _Alignas(64) widest buffer[BLOCK], results[BATCH];
  belay_walk kept;
  walk_axes(&kept, &self->kept, self->kept.rank, begin / self->blocks);
  for (int64_t item = begin, block = begin % self->blocks; item < end; item += BATCH) {
    const int64_t count = belay_min(BATCH, end - item);
    for (int64_t i = 0; i < count; ++i) {
      loops->blocks(block_length(self, block), fetch_block(self, kept.offsets[0], block, buffer), 0,
                    1, (char *)results + i * self->accumulator_size);
      if (++block < self->blocks) continue;
      block = 0;
      belay_walk_next(&kept);
    }
    store_results(self, item, 1, count, results);
  }
  return BELAY_OK;
}

// The same where each result is one block that needs no copy. Short blocks cost less than finding
// them, so they are taken many at a time.
static belay_status reduce_direct_blocks(void *context, int64_t begin, int64_t end) {
  const job *self = context;
  const belay_reduce_loops *loops = &self->table->loops[self->params->reduction];
  const int64_t run = self->kept.dims[self->kept.rank - 1],
                pitch = self->kept.strides[self->kept.rank - 1];
  _Alignas(64) widest results[BATCH];
  for (int64_t count; begin < end; begin += count) {
    belay_walk kept;
    walk_axes(&kept, &self->kept, self->kept.rank, begin);
    count = belay_min(belay_min(BATCH, end - begin), run - begin % run);
    loops->blocks(self->reduced.count, self->x + kept.offsets[0] * self->x_size, pitch, count,
                  results);
    store_results(self, begin, 1, count, results);
  }
  return BELAY_OK;
}

// Reduces `count` rows of `width` elements into the first row of `partials`, which has room for
// WAYS rows, as `buffers` has for BELAY_REDUCE_ROWS. Row i starts at base + offsets[i], or with
// null offsets where the one before it ends; then all the ways advance as one wide row.
static void reduce_tile(const job *self, int64_t base, const int64_t *offsets, int64_t count,
                        int64_t width, char *partials, char *buffers) {
  const belay_reduce_loops *loops = self->table->loops;
  const belay_reduction reduction = self->params->reduction;
  const int64_t pitch = width * self->accumulator_size;
  const void *rows[BELAY_REDUCE_ROWS];
  int64_t used = belay_min(WAYS, count), first = 0;
  // Where each way of a sum has one row, the first fold can take the rows as they lie.
  if (offsets && count <= WAYS && reduction == BELAY_REDUCE_SUM) {
    for (used = 1; 2 * used < count;) used *= 2;
    for (int64_t way = 0; way < used; ++way) {
      int taken = 0;
      for (int64_t i = way; i < count; i += used, ++taken)
        rows[taken] = fetch_run(self, base + offsets[i], width, self->width_stride,
                                buffers + taken * TILE_BYTES);
      loops[reduction].rows(width, partials + way * pitch, rows, taken, true);
    }
    first = count;
  }
  for (; first < count; first += BELAY_REDUCE_ROWS * WAYS) {
    const int64_t rest = belay_min(BELAY_REDUCE_ROWS * WAYS, count - first);
    for (int64_t way = 0, ways; way < belay_min(WAYS, rest); way += ways) {
      // The ways before rest % WAYS take one row more than the others.
      ways = offsets ? 1 : (way < rest % WAYS ? rest % WAYS : WAYS) - way;
      int taken = 0;
      for (int64_t i = first + way; i < first + rest; i += WAYS, ++taken)
        rows[taken] = fetch_run(self, base + (offsets ? offsets[i] : i * width), ways * width,
                                self->width_stride, buffers + taken * TILE_BYTES);
      loops[reduction].rows(ways * width, partials + way * pitch, rows, taken, first == 0);
    }
  }
  for (int64_t half = WAYS / 2; half > 0; half /= 2) {
    if (used <= half) continue;
    rows[0] = partials + half * pitch;
    loops[belay_reduction_joiner(reduction)].rows((used - half) * width, partials, rows, 1, false);
    used = half;
  }
}

// An item is one block of a tile of neighbouring results.
static belay_status reduce_across_results(void *context, int64_t begin, int64_t end) {
  const job *self = context;
  char *partials = belay_scratch_push((size_t)(WAYS + BELAY_REDUCE_ROWS) * TILE_BYTES);
  if (!partials) return BELAY_OUT_OF_MEMORY;
  const int64_t tiles = belay_ceil_div(self->width, self->tile);
  int64_t offsets[BLOCK], known_block = -1;
  for (int64_t item = begin; item < end; ++item) {
    const int64_t column = item % tiles * self->tile, block = item / tiles % self->blocks;
    const int64_t count = block_length(self, block);
    belay_walk walk;
    if (!self->rows_abut && block != known_block) {
      walk_axes(&walk, &self->reduced, self->reduced.rank, block * BLOCK);
      for (int64_t i = 0; i < count; ++i, belay_walk_next(&walk)) offsets[i] = walk.offsets[0];
      known_block = block;
    }
    belay_walk_init(&walk, self->kept.dims, self->kept.rank);
    belay_walk_add(&walk, self->kept.strides);
    belay_walk_add(&walk, self->out_strides);
    belay_walk_seek(&walk, item / tiles / self->blocks);

    const int64_t width = belay_min(self->tile, self->width - column);
    const int64_t skipped = self->rows_abut ? block * BLOCK * width : column * self->width_stride;
    reduce_tile(self, walk.offsets[0] + skipped, self->rows_abut ? NULL : offsets, count, width,
                partials, partials + (size_t)WAYS * TILE_BYTES);
    store_results(self, (walk.offsets[1] + column * self->width_out_stride) * self->blocks + block,
                  self->width_out_stride * self->blocks, width, partials);
  }
  belay_scratch_pop(partials);
  return BELAY_OK;
}

// Whether the reduced elements are rows along a kept axis, narrow and laid end to end.
static bool rows_abut(const job *self, int64_t axis) {
  const int64_t width = self->kept.dims[axis];
  const int64_t widest_row = TILE_BYTES / self->accumulator_size / (self->is_converted ? WAYS : 8);
  return self->kept.strides[axis] == 1 && self->reduced.rank == 1 &&
         self->reduced.strides[0] == width && width > 1 && width <= widest_row;
}

// The kept axis to vectorise along, or -1 to vectorise within blocks.
static int64_t choose_tile_axis(const job *self) {
  enum { FEWEST_COLUMNS = 8, SHORT_BLOCK = 6 };
  const axes *kept = &self->kept;
  int64_t best = -1;
  for (int64_t d = 0; d < kept->rank; ++d) {
    if (self->reduced.count >= WAYS && rows_abut(self, d)) return d;
    if (kept->dims[d] < FEWEST_COLUMNS) continue;
    if (best < 0 || belay_abs(kept->strides[d]) < belay_abs(kept->strides[best])) best = d;
  }
  if (best < 0 || self->reduced.count < SHORT_BLOCK) return best;
  const int64_t block_stride = self->reduced.strides[self->reduced.rank - 1];
  return belay_abs(kept->strides[best]) < belay_abs(block_stride) ? best : -1;
}

// An element costs a fraction of a cycle, so a range needs many of them to be worth a thread.
static int64_t grain_for(int64_t elements) { return belay_grain(elements / 4 + 8); }

static belay_status run_across_results(job *self, int64_t axis) {
  belay_dense_strides(self->kept.dims, self->kept.rank, self->out_strides);
  self->rows_abut = rows_abut(self, axis);
  self->width = self->kept.dims[axis];
  self->width_stride = self->kept.strides[axis];
  self->width_out_stride = self->out_strides[axis];
  self->kept.dims[axis] = 1;

  // With few rows for each way, folding the ways is much of the work, and they must stay in L1.
  const int64_t length = block_length(self, 0),
                strips = self->kept.count / self->width * self->blocks;
  const int64_t tile_bytes = length > 4 && length <= 2 * WAYS ? TILE_BYTES / 4 : TILE_BYTES;
  const int64_t tiles = belay_max(belay_ceil_div(self->width, tile_bytes / self->accumulator_size),
                                  belay_ceil_div(belay_thread_count(), strips));
  self->tile = self->rows_abut ? self->width
                               : belay_round_up(belay_ceil_div(self->width, tiles), NARROWEST_TILE);
  return belay_parallel_for(strips * belay_ceil_div(self->width, self->tile),
                            grain_for(length * belay_min(self->tile, self->width)),
                            reduce_across_results, self);
}

static belay_status run_reduce(const belay_call *call) {
  job self;
  job_init(&self, call);
  const int64_t axis = choose_tile_axis(&self);
  if (axis >= 0) return run_across_results(&self, axis);
  const bool is_direct = self.blocks == 1 && !self.is_converted && self.reduced.rank == 1 &&
                         self.reduced.strides[0] == 1;
  return belay_parallel_for(self.kept.count * self.blocks, grain_for(block_length(&self, 0)),
                            is_direct ? reduce_direct_blocks : reduce_within_blocks, &self);
}

const belay_kernel belay_kernel_reduce_dense = {.name = "reduce",
                                                .run = run_reduce,
                                                .flags = BELAY_KERNEL_READS_ALL,
                                                .converts = BELAY_ALL_OPERANDS};

const belay_kernel belay_kernel_reduce = {.name = "reduce",
                                          .run = run_reduce,
                                          .flags = BELAY_KERNEL_READS_ALL,
                                          .strided = BELAY_INPUT(0),
                                          .converts = BELAY_ALL_OPERANDS};

static belay_status locate_range(void *context, int64_t begin, int64_t end) {
  const job *self = context;
  const belay_view *values = &self->call->inputs[1];
  const belay_convert_fn load_value = belay_converter(self->params->accumulator, values->dtype);
  int64_t *positions = self->call->outputs[0].data;
  _Alignas(64) widest buffer[BLOCK], wanted;
  belay_walk kept;
  walk_axes(&kept, &self->kept, self->kept.rank, begin);
  for (int64_t result = begin; result < end; ++result, belay_walk_next(&kept)) {
    load_value(1, &wanted, 1, belay_view_at(values, result), 1);
    int64_t block = 0, found;
    do {
      found = self->table->find(block_length(self, block),
                                fetch_block(self, kept.offsets[0], block, buffer), &wanted);
    } while (found == BLOCK && ++block < self->blocks);
    positions[result] = block * BLOCK + found;
  }
  return BELAY_OK;
}

// For results that are neighbours in memory. It goes through the rows from the last, so that the
// first occurrence is the one that stays.
static belay_status locate_abreast(void *context, int64_t begin, int64_t end) {
  const job *self = context;
  const belay_view *values = &self->call->inputs[1];
  const int64_t width = self->kept.dims[self->kept.rank - 1];
  int64_t *positions = self->call->outputs[0].data;
  _Alignas(64) double buffer[BLOCK], wanted[BLOCK];
  for (int64_t count; begin < end; begin += count) {
    count = belay_min(belay_min(BLOCK, end - begin), width - begin % width);
    belay_walk kept;
    walk_axes(&kept, &self->kept, self->kept.rank, begin);
    belay_converter(self->params->accumulator, values->dtype)(count, wanted, 1,
                                                              belay_view_at(values, begin), 1);
    memset(positions + begin, 0, (size_t)count * sizeof *positions);
    for (int64_t i = self->reduced.count - 1; i >= 0; --i) {
      const int64_t offset = kept.offsets[0] + i * self->reduced.strides[0];
      self->table->mark(count, fetch_run(self, offset, count, 1, buffer), wanted, i,
                        positions + begin);
    }
  }
  return BELAY_OK;
}

static belay_status run_locate(const belay_call *call) {
  job self;
  job_init(&self, call);
  enum { FEWEST_ABREAST = 16, PIECE = 256 };
  const int64_t last = self.kept.rank - 1;
  if (self.reduced.rank == 1 && self.kept.strides[last] == 1 &&
      self.kept.dims[last] >= FEWEST_ABREAST)
    return belay_parallel_for(self.kept.count, belay_round_up(grain_for(self.reduced.count), PIECE),
                              locate_abreast, &self);
  return belay_parallel_for(self.kept.count, belay_grain(self.reduced.count), locate_range, &self);
}

const belay_kernel belay_kernel_locate = {
    .name = "locate", .run = run_locate, .strided = BELAY_INPUT(0)};
