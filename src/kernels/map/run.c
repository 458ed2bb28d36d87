// Runs a scheduled chain.
#include <stdalign.h>
#include <string.h>

#include "base/arith.h"
#include "kernels/map/schedule.h"
#include "kernels/prefetch.h"
#include "kernels/walk.h"

// ---- One block

static void convert_rows(const belay_map_step *step, int64_t rows, int64_t columns, char *to,
                         const char *from) {
  enum { NARROW = 8 };
  const belay_map_strides *out = &step->to_strides;
  const belay_map_strides *in = &step->from_strides;
  if (out->dense && in->dense) {
    step->convert(rows * columns, to, 1, from, 1);
  } else if (step->transposes) {
    belay_transpose_block(rows, columns, out->size_bytes, to, out->dense ? columns : out->row, from,
                          in->column);
  } else if (step->keeps_type && out->column == 1 && in->column == 1 && columns > 1) {
    const int64_t size = out->size_bytes;
    belay_move_rows(&(belay_row_copy){.count = rows,
                                      .size_bytes = columns * size,
                                      .to = to,
                                      .to_pitch = (out->dense ? columns : out->row) * size,
                                      .from = from,
                                      .from_pitch = (in->dense ? columns : in->row) * size});
  } else if (columns < NARROW && rows > columns) {
    for (int64_t c = 0; c < columns; ++c)
      step->convert(rows, to + c * out->column * out->size_bytes, out->dense ? columns : out->row,
                    from + c * in->column * in->size_bytes, in->dense ? columns : in->row);
  } else {
    const int64_t to_step = (out->dense ? columns : out->row) * out->size_bytes;
    const int64_t from_step = (in->dense ? columns : in->row) * in->size_bytes;
    for (int64_t r = 0; r < rows; ++r)
      step->convert(columns, to + r * to_step, out->column, from + r * from_step, in->column);
  }
}

// `bases` has the address of the block in each operand, and then that of the registers.
static void run_block(const belay_map_schedule *schedule, char *const *bases, int64_t rows,
                      int64_t columns) {
  const belay_map_step *end = schedule->steps + schedule->step_count;
  for (const belay_map_step *step = schedule->steps; step < end; ++step) {
    char *to = bases[step->to.base] + step->to.offset_bytes;
    if (step->loop) {
      const void *inputs[BELAY_FORMULA_MAX_ARITY];
      for (int k = 0; k < step->arity; ++k)
        inputs[k] = bases[step->from[k].base] + step->from[k].offset_bytes;
      step->loop(step->single ? 1 : rows * columns, to, inputs, step->uniform);
      continue;
    }
    const char *from = bases[step->from[0].base] + step->from[0].offset_bytes;
    if (step->single || rows == 1)
      step->convert(step->single ? 1 : columns, to, step->to_strides.column, from,
                    step->from_strides.column);
    else
      convert_rows(step, rows, columns, to, from);
  }
}

// ---- One block of a large output

// One row, a strip at a time. `bases` is used up.
static void stream_strips(const belay_map_schedule *schedule, char **bases, int64_t columns,
                          bool streams) {
  enum { COLUMNS_AHEAD = 1024 };
  const int output = schedule->operand_count - 1;
  const int64_t size = belay_map_output_size_bytes(schedule);
  int64_t strides[BELAY_MAP_MAX_OPERANDS];
  for (int k = 0; k < output; ++k)
    strides[k] =
        schedule->grid_strides[(k + 1) * schedule->grid_rank - 1] / schedule->block_columns;
  alignas(BELAY_LINE_BYTES) char strip[BELAY_MAP_STRIP_BYTES];
  char *to = bases[output];
  for (int64_t count; columns > 0; columns -= count, to += count * size) {
    // A line that two strips shared would be read after all.
    const int64_t to_next_line = (int64_t)(-(uintptr_t)to % BELAY_LINE_BYTES) / size;
    count = belay_min(belay_min(columns, schedule->strip_columns),
                      to_next_line ? to_next_line : columns);
    for (int k = 0; k < output; ++k) {
      if (strides[k] > (int64_t)sizeof(double)) continue;
      for (int64_t at = 0; at < count * strides[k]; at += BELAY_LINE_BYTES)
        belay_prefetch(bases[k], COLUMNS_AHEAD * strides[k] + at);
    }
    bases[output] = streams ? strip : to;
    run_block(schedule, bases, 1, count);
    if (streams) belay_copy_uncached(to, strip, count * size);
    for (int k = 0; k < output; ++k) bases[k] += count * strides[k];
  }
}

// A line more than a row, so that the rows of the buffer fall in different sets of the cache.
static int64_t buffer_pitch_bytes(const belay_map_schedule *schedule) {
  return belay_round_up(schedule->block_columns * schedule->steps->to_strides.size_bytes,
                        2 * BELAY_LINE_BYTES) +
         BELAY_LINE_BYTES;
}

static void stream_transposed(const belay_map_schedule *schedule, char *const *bases, int64_t rows,
                              int64_t columns, char *buffer) {
  enum { ROWS_AHEAD = 8 };
  const belay_map_step *step = schedule->steps;
  const int64_t size = step->to_strides.size_bytes, pitch = buffer_pitch_bytes(schedule);
  belay_transpose_block(rows, columns, size, buffer, pitch / size, bases[step->from[0].base],
                        step->from_strides.column);
  const int64_t to_pitch = step->to_strides.row * size;
  char *to = bases[step->to.base];
  for (int64_t r = 0; r < rows; ++r, to += to_pitch) {
    // The lines at the ends of a row are shared with other blocks, and go through the cache.
    if (((uintptr_t)to + (uintptr_t)(ROWS_AHEAD * to_pitch)) % BELAY_LINE_BYTES) {
      belay_prefetch(to, ROWS_AHEAD * to_pitch);
      belay_prefetch(to, ROWS_AHEAD * to_pitch + columns * size);
    }
    belay_copy_uncached(to, buffer + r * pitch, columns * size);
  }
}

// ---- A span

uint32_t belay_map_dense_operands(const belay_map_schedule *schedule, const belay_view *views) {
  if (schedule->tiling == BELAY_MAP_TRANSPOSED) return 0;
  uint32_t dense = 0;
  for (int k = 0; k < schedule->operand_count; ++k)
    dense |= (uint32_t)belay_strides_are_dense(views[k].dims, views[k].strides, views->rank) << k;
  return dense;
}

void belay_map_run_span(const belay_map_schedule *schedule, const belay_view *views, uint32_t dense,
                        char *const *data, int64_t begin, int64_t end) {
  alignas(64) char registers[BELAY_MAP_REGISTER_BYTES];
  char *bases[BELAY_MAP_MAX_OPERANDS + 1];
  bases[schedule->operand_count] = registers;
  const int last = views->rank - 1;
  const int64_t widest = schedule->route == BELAY_MAP_STREAMED_CHAIN ? schedule->strip_columns
                                                                     : schedule->block_columns;
  // Most spans are part of a single row.
  if (schedule->rows == 1 && end - begin <= widest && views->rank == 2) {
    for (int k = 0; k < schedule->operand_count; ++k) {
      const int64_t offset = dense >> k & 1 ? 0 : begin * views[k].strides[last];
      bases[k] = offset ? data[k] + offset * belay_dtype_size(views[k].dtype) : data[k];
    }
    run_block(schedule, bases, 1, end - begin);
    return;
  }
  int64_t sizes[BELAY_MAP_MAX_OPERANDS];
  belay_walk walk;
  belay_walk_init(&walk, views->dims, last);
  for (int k = 0; k < schedule->operand_count; ++k) {
    sizes[k] = belay_dtype_size(views[k].dtype);
    belay_walk_add(&walk, views[k].strides);
  }
  belay_walk_seek(&walk, begin / schedule->columns);
  int64_t column = begin % schedule->columns;
  for (int64_t at = begin; at < end;) {
    const int64_t columns = belay_min(belay_min(end - at, widest), schedule->columns - column);
    int64_t rows = 1;
    if (schedule->block_rows > 1 && columns == schedule->columns)
      rows = belay_min(belay_min((end - at) / columns, schedule->block_rows),
                       schedule->rows - walk.index[last - 1]);
    for (int k = 0; k < schedule->operand_count; ++k) {
      const int64_t offset = walk.offsets[k] + column * views[k].strides[last];
      bases[k] = data[k] + (dense >> k & 1 ? at - begin : offset) * sizes[k];
    }
    run_block(schedule, bases, rows, columns);
    at += rows * columns;
    column += columns;
    if (column < schedule->columns) continue;
    column = 0;
    if (rows > 1)
      belay_walk_seek(&walk, at / schedule->columns);
    else
      belay_walk_next(&walk);
  }
}

// ---- All blocks

static char *operand_data(const belay_call *call, int index) {
  return index < call->input_count ? call->inputs[index].data : call->outputs[0].data;
}

static belay_status run_blocks(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const belay_map_schedule *schedule = call->params;
  const int rank = schedule->grid_rank;
  alignas(64) char registers[BELAY_MAP_REGISTER_BYTES];
  char *bases[BELAY_MAP_MAX_OPERANDS + 1];
  bases[schedule->operand_count] = registers;

  char *buffer = NULL;
  if (schedule->route == BELAY_MAP_STREAMED_TRANSPOSE) {
    buffer = belay_scratch_push((size_t)(schedule->block_rows * buffer_pitch_bytes(schedule)));
    if (!buffer) return BELAY_OUT_OF_MEMORY;
  }
  // In place, the output's lines have been read anyway.
  bool streams = schedule->route != BELAY_MAP_DIRECT;
  for (int k = 0; k < call->input_count; ++k)
    streams &= call->inputs[k].data != call->outputs[0].data;

  belay_walk walk;
  belay_walk_init(&walk, schedule->grid_dims, rank);
  for (int k = 0; k < schedule->operand_count; ++k)
    belay_walk_add(&walk, schedule->grid_strides + (ptrdiff_t)k * rank);
  belay_walk_seek(&walk, begin);
  for (int64_t block = begin; block < end; ++block, belay_walk_next(&walk)) {
    for (int k = 0; k < schedule->operand_count; ++k)
      bases[k] = operand_data(call, k) + walk.offsets[k];
    const int64_t rows = belay_min(schedule->block_rows,
                                   schedule->rows - walk.index[rank - 2] * schedule->block_rows);
    const int64_t columns =
        belay_min(schedule->block_columns,
                  schedule->columns - walk.index[rank - 1] * schedule->block_columns);
    const belay_map_step *first = schedule->steps;
    if (schedule->route == BELAY_MAP_STREAMED_TRANSPOSE)
      stream_transposed(schedule, bases, rows, columns, buffer);
    else if (schedule->route == BELAY_MAP_STREAMED_CHAIN)
      stream_strips(schedule, bases, columns, streams);
    else if (schedule->route == BELAY_MAP_STREAMED_COPY && streams)
      belay_copy_uncached(bases[first->to.base], bases[first->from[0].base],
                          columns * first->to_strides.size_bytes);
    else
      run_block(schedule, bases, rows, columns);
  }
  if (schedule->route != BELAY_MAP_DIRECT) belay_fence_uncached();
  if (buffer) belay_scratch_pop(buffer);
  return BELAY_OK;
}

static belay_status run_grid(const belay_call *call) {
  const belay_map_schedule *schedule = call->params;
  return belay_parallel_for(schedule->block_count, schedule->grain, run_blocks, (void *)call);
}

// For a task that was meant for another device.
__attribute__((noinline)) static belay_status schedule_and_run(const belay_call *call) {
  belay_view views[BELAY_MAP_MAX_OPERANDS];
  memcpy(views, call->inputs, (size_t)call->input_count * sizeof *views);
  views[call->input_count] = call->outputs[0];
  belay_map_schedule schedule = *(const belay_map_schedule *)call->params;
  belay_call scheduled = *call;
  scheduled.params = &schedule;
  belay_arena arena = {0};
  belay_status status = belay_map_complete(&schedule, views, &arena);
  if (status == BELAY_OK) status = run_grid(&scheduled);
  belay_arena_deinit(&arena);
  return status;
}

static belay_status run_map(const belay_call *call) {
  const belay_map_schedule *schedule = call->params;
  if (schedule->block_count != 1) return schedule->steps ? run_grid(call) : schedule_and_run(call);

  alignas(64) char registers[BELAY_MAP_REGISTER_BYTES];
  char *bases[BELAY_MAP_MAX_OPERANDS + 1];
  for (int k = 0; k < schedule->operand_count; ++k) bases[k] = operand_data(call, k);
  bases[schedule->operand_count] = registers;
  run_block(schedule, bases, schedule->rows, schedule->columns);
  return BELAY_OK;
}

const belay_kernel belay_kernel_map = {
    .name = "map",
    .run = run_map,
    .flags = BELAY_KERNEL_READS_ALL | BELAY_KERNEL_IN_PLACE,
    .strided = BELAY_ALL_OPERANDS,
};

const belay_kernel belay_kernel_copy = {
    .name = "copy",
    .run = run_map,
    .kind = BELAY_TASK_COPY,
    .flags = BELAY_KERNEL_IN_PLACE,
};
