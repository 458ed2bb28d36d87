#include "ops/attention/merge.h"

#include <float.h>
#include <inttypes.h>
#include <string.h>

#include "belay/expect.h"
#include "ops/shorthand.h"

#define MAX_PARTS 256

static const belay_tensor *plus(belay_executor *ex, const belay_tensor *sum,
                                const belay_tensor *term) {
  return sum ? belay_f32(ex, add, sum, term) : term;
}

belay_attention_part belay_merge_attention(belay_executor *ex, const belay_attention_part *parts,
                                           int64_t count) {
  belay_attention_part whole = {.rows.largest = parts[0].rows.largest};
  for (int64_t i = 1; i < count; ++i)
    whole.rows.largest = belay_f32(ex, maximum, whole.rows.largest, parts[i].rows.largest);
  // A finite shift keeps a row that sees no key from giving infinity - infinity.
  const belay_attention_statistics shift = {
      .largest = belay_f32(ex, maximum, whole.rows.largest, belay_real(ex, -FLT_MAX))};
  for (int64_t i = 0; i < count; ++i) {
    const belay_tensor *share = belay_attention_weight(ex, parts[i].rows.largest, shift);
    if (parts[i].rows.sum) share = belay_f32(ex, mul, share, parts[i].rows.sum);
    whole.rows.sum = plus(ex, whole.rows.sum, share);
    whole.out = plus(ex, whole.out, belay_f32(ex, mul, parts[i].out, share));
  }
  whole.out = belay_f32(ex, div, whole.out,
                        belay_f32(ex, maximum, whole.rows.sum, belay_real(ex, FLT_MIN)));
  return whole;
}

belay_status belay_plan_attention_update(belay_executor *ex, belay_tensors log_sums,
                                         belay_tensors outs, const belay_tensor *out,
                                         const belay_tensor *log_sum) {
  BELAY_TRY(belay_expect_range("the length of lse", log_sums.count, 1, MAX_PARTS));
  BELAY_TRY(
      belay_expect_range("the length of localOut", outs.count, log_sums.count, log_sums.count));
  BELAY_TRY(belay_expect_rank(out, 2, 2));
  belay_attention_part parts[MAX_PARTS];
  for (int64_t i = 0; i < outs.count; ++i) {
    BELAY_TRY(belay_expect_shape(outs.items[i], &out->shape));
    BELAY_TRY(belay_expect_shape(log_sums.items[i], BELAY_SHAPE(out->shape.dims[0])));
    parts[i] = (belay_attention_part){outs.items[i],
                                      {.largest = belay_unsqueeze(ex, log_sums.items[i], 1)}};
  }
  const belay_attention_part whole = belay_merge_attention(ex, parts, outs.count);
  BELAY_TRY(belay_assign(ex, out, whole.out));
  return belay_assign(ex, log_sum, belay_attention_log_sum(ex, whole.rows));
}

typedef struct ring {
  belay_attention_layout layout, statistics;
  belay_shape shape;           // [batch, head, token, element]
  const belay_tensor *totals;  // if the statistics hold a block for each sequence
} ring;

static const belay_tensor *by_head(belay_executor *ex, const ring *r, const belay_tensor *x) {
  const int64_t *dims = r->shape.dims;
  x = belay_slice(ex, x, -1, 0, 1, 1);
  return r->totals ? belay_attention_regroup(ex, r->totals, x, dims[1], dims[2], false)
                   : belay_attention_view(ex, x, r->statistics,
                                          BELAY_SHAPE(dims[0], dims[1], dims[2], 1));
}

static belay_status store(belay_executor *ex, const ring *r, const belay_tensor *argument,
                          const belay_tensor *x) {
  const int64_t *dims = r->shape.dims;
  if (r->totals)
    x = belay_reshape(ex, belay_attention_regroup(ex, r->totals, x, dims[1], dims[2], true),
                      BELAY_SHAPE(dims[2], dims[1], 1));
  else if (argument->shape.rank == 3)
    x = belay_transpose(ex, belay_select(ex, x, 0, 0), 0, 1);
  return belay_copy(ex, argument, x);
}

belay_status belay_plan_ring_update(belay_executor *ex, const belay_attention_part parts[3],
                                    const belay_tensor *totals, const char *layout,
                                    const char *statistics_layout) {
  const bool packed = layout && strcmp(layout, "TND") == 0;
  if (!packed && layout && strcmp(layout, "SBH") != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT, "inputLayout is \"%.32s\", but must be SBH or TND",
                      layout);
  const char *order = statistics_layout ? statistics_layout : "";
  if (*order && strcmp(order, "SBH") != 0 && strcmp(order, "TND") != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "inputSoftmaxLayout is \"%.32s\", but must be empty, SBH or TND", order);
  const belay_tensor *model = parts[0].rows.largest;
  BELAY_TRY(belay_expect_rank(parts[0].out, 3, 3));
  BELAY_TRY(belay_expect_rank(model, packed ? 3 : 4, packed ? 3 : 4));
  const int64_t *dims = parts[0].out->shape.dims;
  const int64_t heads = model->shape.dims[1];
  BELAY_TRY(belay_expect_range("the number of heads", heads, 1, INT32_MAX));
  ring r = packed ? (ring){{"TND"}, {"TND"}, .shape = *BELAY_SHAPE(1, heads, dims[0], dims[2])}
                  : (ring){{"SBH"},
                           {"BNSD"},
                           .shape = *BELAY_SHAPE(dims[1], heads, dims[0], dims[2] / heads)};
  if (packed && strcmp(order, "TND") != 0) {
    if (!totals)
      return belay_fail(BELAY_NULL_ARGUMENT, "actualSeqQlen is null, but inputLayout is TND");
    r.totals = totals;
  }
  const belay_shape *rows = packed ? BELAY_SHAPE(dims[0], heads, BELAY_STATISTIC_COPIES)
                                   : BELAY_SHAPE(dims[1], heads, dims[0], BELAY_STATISTIC_COPIES);
  belay_attention_part views[3];
  for (int i = 0; i < 3; ++i) {
    BELAY_TRY(belay_expect_shape(parts[i].rows.largest, rows));
    BELAY_TRY(belay_expect_shape(parts[i].rows.sum, rows));
    views[i].out = belay_attention_view(ex, parts[i].out, r.layout, &r.shape);
    if (i < 2)
      views[i].rows = (belay_attention_statistics){by_head(ex, &r, parts[i].rows.largest),
                                                   by_head(ex, &r, parts[i].rows.sum)};
  }
  const belay_attention_part whole = belay_merge_attention(ex, views, 2);
  BELAY_TRY(belay_assign(ex, views[2].out, whole.out));
  BELAY_TRY(store(ex, &r, parts[2].rows.largest, whole.rows.largest));
  return store(ex, &r, parts[2].rows.sum, whole.rows.sum);
}
