#include "kernels/index/segments.h"

#include <inttypes.h>

#include "base/arith.h"
#include "kernels/convert.h"
#include "kernels/doubles.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/walk.h"

belay_status belay_fail_negative_repeats(int64_t count) {
  return belay_fail(BELAY_KERNEL_FAULT, "repeats holds %" PRId64 ", but none may be negative",
                    count);
}

belay_status belay_fail_repeats_total(int64_t total, int64_t size) {
  return belay_fail(BELAY_KERNEL_FAULT,
                    "repeats adds up to %" PRId64 ", but the repeated size is given as %" PRId64,
                    total, size);
}

static belay_status run_repeat_positions(const belay_call *call) {
  const belay_view *counts = &call->inputs[0];
  const belay_view *out = &call->outputs[0];
  const int64_t size = *(const int64_t *)call->params;
  // One count may stand for all positions, of which an empty tensor can have any number.
  const int64_t distinct = counts->strides[0] == 0 ? belay_min(counts->numel, 1) : counts->numel;
  int64_t total = 0;
  for (int64_t i = 0; i < distinct; ++i) {
    const int64_t count = belay_view_index(counts, i * counts->strides[0]);
    if (count < 0) return belay_fail_negative_repeats(count);
    if (!belay_checked_add(total, count, &total)) total = INT64_MAX;
  }
  if (distinct == 1 && !belay_checked_mul(total, counts->numel, &total)) total = INT64_MAX;
  if (total != size) return belay_fail_repeats_total(total, size);

  int64_t *next = out->data;
  for (int64_t i = 0; out->numel > 0 && i < counts->numel; ++i)
    for (int64_t left = belay_view_index(counts, i * counts->strides[0]); left > 0; --left)
      *next++ = i;
  return BELAY_OK;
}

const belay_kernel belay_kernel_repeat_positions = {.name = "repeat_positions",
                                                    .run = run_repeat_positions,
                                                    .kind = BELAY_TASK_AI_CPU,
                                                    .flags = BELAY_KERNEL_HAS_EFFECTS,
                                                    .strided = BELAY_INPUT(0)};

// ---- Embedding bags

enum { TABLE, INDICES, OFFSETS, WEIGHTS };
enum { RESULT, BAG_OF_INDEX, BAG_SIZES, MAX_ROWS };
enum { COLUMNS = 1024 };  // accumulated at a time

static void divide(int64_t count, double *totals, double divisor) {
  belay_formula_loop_for(&belay_formula_div, BELAY_LANE_F64)(
      count, totals, (const void *const[]){totals, &divisor}, 2);
}

// Reduces the rows that indices [begin, end) name, over `count` columns from `column` on.
static void reduce_columns(const belay_call *call, int64_t bag, int64_t begin, int64_t end,
                           int64_t column, int64_t count) {
  const belay_bag_params *params = call->params;
  const belay_view *table = &call->inputs[TABLE];
  const belay_view *result = &call->outputs[RESULT];
  const int64_t *indices = call->inputs[INDICES].data;
  const belay_view *weights = &call->inputs[WEIGHTS];
  const belay_convert_fn load = belay_converter(ACL_DOUBLE, table->dtype);
  const bool is_max = params->mode == BELAY_BAG_MAX, is_dense = table->strides[1] == 1;
  belay_weighted_rows held = {.dtype = is_dense ? table->dtype : ACL_DOUBLE};
  _Alignas(64) double totals[COLUMNS], row[COLUMNS];
  int64_t max_rows[COLUMNS];
  memset(totals, 0, (size_t)count * sizeof *totals);
  if (is_max) memset(max_rows, 0, (size_t)count * sizeof *max_rows);

  int64_t size = 0;
  for (int64_t i = begin; i < end; ++i) {
    if (indices[i] == params->padding) continue;
    const void *from =
        belay_view_at(table, indices[i] * table->strides[0] + column * table->strides[1]);
    const double weight = belay_view_present(weights) ? ((const double *)weights->data)[i] : 1;
    if (is_max || !is_dense) load(count, row, 1, from, table->strides[1]);
    if (!is_max) belay_weighted_rows_add(&held, count, totals, is_dense ? from : row, weight);
    if (!is_dense) belay_weighted_rows_flush(&held, count, totals);
    for (int64_t c = 0; is_max && c < count; ++c) {
      if (size > 0 && !(row[c] > totals[c])) continue;
      totals[c] = row[c];
      max_rows[c] = indices[i];
    }
    ++size;
  }
  belay_weighted_rows_flush(&held, count, totals);

  if (params->mode == BELAY_BAG_MEAN && size > 0) divide(count, totals, (double)size);
  const int64_t first = bag * table->dims[1] + column;
  belay_converter(result->dtype, ACL_DOUBLE)(count, belay_view_at(result, first), 1, totals, 1);
  if (is_max)
    memcpy(belay_view_at(&call->outputs[MAX_ROWS], first), max_rows,
           (size_t)count * sizeof *max_rows);
}

static belay_status reduce_bags(void *context, int64_t first_bag, int64_t end_bag) {
  const belay_call *call = context;
  const belay_bag_params *params = call->params;
  const int64_t *indices = call->inputs[INDICES].data;
  const int64_t *offsets = call->inputs[OFFSETS].data;
  const int64_t width = call->inputs[TABLE].dims[1];
  for (int64_t bag = first_bag; bag < end_bag; ++bag) {
    const bool is_closed = bag + 1 < call->inputs[OFFSETS].numel;
    const int64_t end = is_closed ? offsets[bag + 1] : call->inputs[INDICES].numel;
    int64_t size = 0;
    for (int64_t i = offsets[bag]; i < end; ++i) size += indices[i] != params->padding;
    ((int64_t *)call->outputs[BAG_SIZES].data)[bag] = size;
    for (int64_t column = 0; column < width; column += COLUMNS)
      reduce_columns(call, bag, offsets[bag], end, column, belay_min(COLUMNS, width - column));
  }
  return BELAY_OK;
}

belay_status belay_fail_bag_offset(int64_t position, int64_t offset, int64_t lowest,
                                   int64_t highest) {
  return belay_fail(BELAY_KERNEL_FAULT,
                    "offsets[%" PRId64 "] is %" PRId64 ", but must be from %" PRId64 " to %" PRId64,
                    position, offset, lowest, highest);
}

static belay_status run_embedding_bag(const belay_call *call) {
  const int64_t *offsets = call->inputs[OFFSETS].data;
  const int64_t offset_count = call->inputs[OFFSETS].numel;
  const int64_t index_count = call->inputs[INDICES].numel;
  for (int64_t i = 0; i < offset_count; ++i) {
    const int64_t lowest = i ? offsets[i - 1] : 0;
    const int64_t highest = i ? index_count : 0;
    if (offsets[i] < lowest || offsets[i] > highest)
      return belay_fail_bag_offset(i, offsets[i], lowest, highest);
  }

  for (int64_t i = 0, bag = 0; i < index_count; ++i) {
    while (bag + 1 < offset_count && offsets[bag + 1] <= i) ++bag;
    ((int64_t *)call->outputs[BAG_OF_INDEX].data)[i] = bag;
  }
  const int64_t bag_count = call->outputs[BAG_SIZES].numel;
  if (bag_count == 0) return BELAY_OK;
  int64_t cost;
  if (!belay_checked_mul(index_count / bag_count + 1, call->inputs[TABLE].dims[1], &cost))
    cost = INT64_MAX;
  return belay_parallel_for(bag_count, belay_grain(cost), reduce_bags, (void *)call);
}

const belay_kernel belay_kernel_embedding_bag = {
    .name = "embedding_bag", .run = run_embedding_bag, .strided = BELAY_INPUT(TABLE)};
