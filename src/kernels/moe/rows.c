#include "kernels/moe/rows.h"

#include <inttypes.h>

#include "base/arith.h"
#include "kernels/convert.h"
#include "kernels/walk.h"

// The inputs of the sums.
enum { ROWS, INDEX, WEIGHTS, ADDEND, ENDS = ADDEND, TOKEN_ROWS = WEIGHTS };

// The columns whose sums stay in L1.
enum { BLOCK = 4096 };

static int64_t row_size_bytes(const belay_view *rows) {
  return belay_dims_product(rows->dims + 1, rows->rank - 1) * belay_dtype_bits(rows->dtype) / 8;
}

static belay_status take_range(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const int32_t *index = call->inputs[INDEX].data;
  const int64_t size = row_size_bytes(call->outputs);
  const bool is_large = size >= BLOCK / 4 && size * call->outputs->dims[0] >= BELAY_UNCACHED_BYTES;
  for (int64_t i = begin; i < end; ++i) {
    char *to = (char *)call->outputs->data + i * size;
    if (index[i] < 0)
      memset(to, 0, (size_t)size);
    else if (is_large)
      belay_copy_uncached(to, (const char *)call->inputs[ROWS].data + index[i] * size, size);
    else
      memcpy(to, (const char *)call->inputs[ROWS].data + index[i] * size, (size_t)size);
  }
  if (is_large) belay_fence_uncached();
  return BELAY_OK;
}

static belay_status take_rows(const belay_call *call) {
  return belay_parallel_for(call->outputs->dims[0], belay_grain(row_size_bytes(call->outputs) / 8),
                            take_range, (void *)call);
}

const belay_kernel belay_kernel_take_rows = {
    .name = "take_rows", .run = take_rows, .flags = BELAY_KERNEL_MOVES};

static belay_status check_index(const belay_view *index, const belay_row_bounds *bounds) {
  for (int64_t i = 0; i < index->numel; ++i) {
    const int64_t row = belay_view_index(index, i);
    if (row < bounds->lowest || row > bounds->highest)
      return belay_fail(BELAY_KERNEL_FAULT,
                        "%s holds %" PRId64 ", but must hold from %" PRId64 " to %" PRId64,
                        bounds->index_name, row, bounds->lowest, bounds->highest);
  }
  return BELAY_OK;
}

static belay_status check_rows(const belay_call *call) {
  return check_index(call->inputs, call->params);
}

const belay_kernel belay_kernel_check_rows = {
    .name = "check_rows",
    .run = check_rows,
    .flags = BELAY_KERNEL_READS_ALL | BELAY_KERNEL_HAS_EFFECTS};

// Where `column` of a row is, or null if there is no such row.
static const void *row_at(const belay_view *rows, int64_t row, int64_t column) {
  return row >= 0 && row < rows->dims[0] ? belay_view_at(rows, row * rows->dims[1] + column) : NULL;
}

// Adds `count` columns of the terms of one row of the output to `sums`.
static void add_terms(const belay_call *call, bool spreads, int64_t target, int64_t column,
                      int64_t count, float *sums) {
  const belay_row_loops *loops = BELAY_ISA_SELECT(belay_expert_rows);
  const belay_view *in = call->inputs;
  const int64_t k = spreads ? *(const int64_t *)call->params : in[INDEX].dims[1];
  const int64_t *ends = spreads ? in[ENDS].data : NULL;
  const int64_t begin = !ends ? target * k : target > 0 ? ends[target - 1] : 0;
  const int64_t end = ends ? ends[target] : begin + k;
  for (int64_t term = begin; term < end; ++term) {
    const int64_t entry = belay_view_index(&in[INDEX], term);
    const void *row = row_at(&in[ROWS], spreads ? entry / k : entry, column);
    const float weight = belay_view_present(&in[WEIGHTS])
                             ? ((const float *)in[WEIGHTS].data)[spreads ? entry : term]
                             : 1;
    // With experts on other ranks, vllm-ascend gives the weight 0 to rows that nothing has written.
    if (row && (spreads || weight != 0))
      loops->add_scaled(count, in[ROWS].dtype, row, weight, sums);
  }
}

static belay_status sum_range(const belay_call *call, bool spreads, int64_t begin, int64_t end) {
  const belay_view *out = call->outputs, *addend = &call->inputs[ADDEND];
  const belay_convert_fn store = belay_converter(out->dtype, ACL_FLOAT);
  const int64_t width = out->dims[1];
  _Alignas(64) float sums[BLOCK];
  for (int64_t target = begin; target < end; ++target)
    for (int64_t column = 0; column < width; column += BLOCK) {
      const int64_t count = belay_min(BLOCK, width - column), at = target * width + column;
      if (!spreads && belay_view_present(addend))
        memcpy(sums, belay_view_at(addend, at), (size_t)count * sizeof *sums);
      else
        memset(sums, 0, (size_t)count * sizeof *sums);
      add_terms(call, spreads, target, column, count, sums);
      store(count, belay_view_at(out, at), 1, sums, 1);
    }
  return BELAY_OK;
}

static belay_status gather_range(void *context, int64_t begin, int64_t end) {
  return sum_range(context, false, begin, end);
}

static belay_status spread_range(void *context, int64_t begin, int64_t end) {
  return sum_range(context, true, begin, end);
}

static belay_status run_over_rows(const belay_call *call, belay_range_fn body) {
  const int64_t count = call->outputs->dims[0];
  const int64_t terms = belay_min(1 + call->inputs[INDEX].numel / count, BLOCK);
  return belay_parallel_for(count, belay_grain(call->inputs[ROWS].dims[1] / 4 * terms), body,
                            (void *)call);
}

static belay_status sum_rows(const belay_call *call) {
  BELAY_TRY(check_index(&call->inputs[INDEX], call->params));
  return run_over_rows(call, gather_range);
}

static belay_status spread_rows(const belay_call *call) {
  return run_over_rows(call, spread_range);
}

const belay_kernel belay_kernel_sum_rows = {.name = "sum_rows", .run = sum_rows};
const belay_kernel belay_kernel_spread_rows = {.name = "spread_rows", .run = spread_rows};

static belay_status dot_range(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const belay_row_loops *loops = BELAY_ISA_SELECT(belay_expert_rows);
  const belay_view *in = call->inputs;
  const belay_convert_fn load = belay_converter(ACL_FLOAT, in[TOKEN_ROWS].dtype);
  const int64_t k = in[INDEX].dims[1], width = in[ROWS].dims[1];
  _Alignas(64) float own[BLOCK];
  for (int64_t token = begin; token < end; ++token) {
    float *products = (float *)call->outputs->data + token * k;
    memset(products, 0, (size_t)k * sizeof *products);
    for (int64_t column = 0; column < width; column += BLOCK) {
      const int64_t count = belay_min(BLOCK, width - column);
      load(count, own, 1, row_at(&in[TOKEN_ROWS], token, column), 1);
      for (int64_t j = 0; j < k; ++j) {
        const void *row = row_at(&in[ROWS], belay_view_index(&in[INDEX], token * k + j), column);
        if (row) products[j] += loops->dot(count, in[ROWS].dtype, row, own);
      }
    }
  }
  return BELAY_OK;
}

static belay_status dot_rows(const belay_call *call) {
  BELAY_TRY(check_index(&call->inputs[INDEX], call->params));
  return run_over_rows(call, dot_range);
}

const belay_kernel belay_kernel_dot_rows = {.name = "dot_rows", .run = dot_rows};
