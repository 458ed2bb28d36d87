#include "ops/attention/steps.h"

#include <float.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/attention/sparse.h"
#include "ops/quant/quant.h"
#include "ops/reduce/reduce.h"
#include "ops/shorthand.h"

// The backward kernel is cut into about this many items, if each still gets a few strips. This may
// not follow the number of threads, since it decides the rounding.
#define WANTED_ITEMS 16
#define STRIPS_PER_PART 4

const belay_tensor *belay_attention_weight(belay_executor *ex, const belay_tensor *score,
                                           belay_attention_statistics row) {
  const belay_tensor *term = belay_f32(ex, exp, belay_f32(ex, sub, score, row.largest));
  return row.sum ? belay_f32(ex, div, term, row.sum) : term;
}

const belay_tensor *belay_attention_log_sum(belay_executor *ex, belay_attention_statistics row) {
  return belay_f32(ex, add, row.largest, belay_f32(ex, log, row.sum));
}

// A sink joins each row's statistics, and takes its share from `result`.
static const belay_tensor *add_sink(belay_executor *ex, const belay_tensor *sink,
                                    const belay_tensor *result, belay_attention_statistics *rows) {
  // A finite score keeps a row that sees no key from giving infinity - infinity.
  sink = belay_f32(ex, maximum, sink, belay_real(ex, -FLT_MAX));
  belay_attention_statistics joined = {belay_f32(ex, maximum, rows->largest, sink), NULL};
  const belay_tensor *of_keys =
      belay_f32(ex, mul, rows->sum, belay_attention_weight(ex, rows->largest, joined));
  joined.sum = belay_f32(ex, add, of_keys, belay_attention_weight(ex, sink, joined));
  *rows = joined;
  return belay_f32(ex, mul, result, belay_f32(ex, div, of_keys, joined.sum));
}

belay_status belay_attention_run(belay_executor *ex, const belay_attention_operands *operands,
                                 belay_attention_statistics *out_statistics) {
  const belay_attention_operands *o = operands;
  belay_attention_statistics found = {0};
  if (out_statistics || o->sink) {
    const belay_shape *shape = BELAY_SHAPE(o->batch, o->heads, o->queries, 1);
    found.largest = belay_temporary(ex, ACL_FLOAT, shape);
    found.sum = belay_temporary(ex, ACL_FLOAT, shape);
  }
  const bool is_final = !o->sink && !o->out_factor && !o->out_scale;
  const belay_tensor *result =
      belay_temporary(ex, is_final ? o->out->dtype : ACL_FLOAT, &o->out->shape);
  BELAY_TRY(belay_record(ex,
                         o->inputs[BELAY_ATTENTION_SELECTION] ? &belay_kernel_selected_attention
                                                              : &belay_kernel_attention,
                         BELAY_PARAMS(o->params),
                         .inputs = belay_attention_inputs(o, BELAY_ATTENTION_OUTPUT),
                         .outputs = BELAY_TENSORS(result, found.largest, found.sum)));
  if (o->sink) result = add_sink(ex, o->sink, result, &found);
  if (o->out_factor) result = belay_f32(ex, mul, result, o->out_factor);
  if (o->out_scale)
    result = belay_quantize(ex, result,
                            (belay_quantization){o->out->dtype, .factor = o->out_scale,
                                                 .offset = o->out_offset})
                 .codes;
  if (out_statistics) *out_statistics = found;
  return belay_assign(ex, o->out, result);
}

const belay_tensor *belay_attention_regroup(belay_executor *ex, const belay_tensor *totals,
                                            const belay_tensor *x, int64_t heads, int64_t tokens,
                                            bool to_sequences) {
  const belay_attention_regroup_params params = {to_sequences};
  const belay_shape *shape = BELAY_SHAPE(1, heads, tokens, 1);
  const belay_tensor *result = belay_temporary(ex, ACL_FLOAT, shape);
  const belay_tensor *flat = belay_reshape(ex, belay_cast(ex, x, ACL_FLOAT), shape);
  const belay_status status =
      belay_record(ex, &belay_kernel_attention_regroup, BELAY_PARAMS(params),
                   .inputs = BELAY_TENSORS(totals, flat), .outputs = BELAY_TENSORS(result));
  return status == BELAY_OK ? result : NULL;
}

const belay_tensor *belay_attention_ungroup(belay_executor *ex,
                                            const belay_attention_operands *operands,
                                            const belay_tensor *x) {
  const belay_attention_operands *o = operands;
  const belay_shape shape = belay_attention_grouped_shape(o);
  const belay_status status = belay_expect_shape(x, &shape);
  if (status != BELAY_OK) return belay_executor_fail(ex, status);
  return belay_reshape(ex, belay_transpose(ex, x, -1, -2),
                       BELAY_SHAPE(o->batch, o->heads, o->queries, 1));
}

const belay_tensor *belay_attention_sums(belay_executor *ex,
                                         const belay_attention_operands *operands, int64_t depth) {
  const belay_attention_operands *o = operands;
  // The workspace follows this, so it may not depend on how many packed sequences there are.
  const int64_t strips =
      belay_ceil_div(o->queries, BELAY_ATTENTION_STRIP) * (o->heads / o->key_heads);
  const int64_t parts = belay_max(
      1, belay_min(WANTED_ITEMS / belay_max(1, o->batch) / o->key_heads, strips / STRIPS_PER_PART));
  return belay_temporary(ex, ACL_FLOAT,
                         BELAY_SHAPE(o->batch, o->key_heads, parts, o->keys,
                                     belay_round_up(depth, BELAY_ATTENTION_PADDING)));
}

const belay_tensor *belay_attention_total(belay_executor *ex, const belay_tensor *sums,
                                          int64_t first, int64_t depth) {
  const belay_tensor *used = belay_slice(ex, sums, -1, first, depth, 1);
  if (!used) return NULL;
  return belay_tensor_dim(sums, 2) == 1
             ? belay_select(ex, used, 2, 0)
             : belay_reduce_sum(ex, used, BELAY_DIM(2), false, ACL_FLOAT);
}
