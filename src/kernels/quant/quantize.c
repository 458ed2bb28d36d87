// A row's values are made a piece at a time. Those of a block that is longer than a piece are made
// twice: for its scale, and for its levels.
#include <math.h>

#include "kernels/formulas/quantization.h"
#include "kernels/norm/rows.h"
#include "kernels/norm/spans.h"
#include "kernels/quant/extent.h"
#include "kernels/quant/kernels.h"
#include "kernels/walk.h"

enum { PIECE = BELAY_ROW_BLOCK, ROW_INPUTS = BELAY_QUANTIZE_GROUPS };
enum { CODES, SCALES, OFFSETS, SUM, RSTD };

static const float one = 1;
static const float nothing = -0.0F;  // adding it changes no value, not even a zero's sign

typedef struct worker {
  const belay_call *call;
  const belay_quantize_params *params;
  const belay_span_loops *spans;
  const belay_extent_loops *extents;
  const belay_narrow_loops *narrow;
  int64_t length;
  float top;
  belay_row in[ROW_INPUTS];
  belay_row sum;
  float *values, *spare;  // a piece each
  float rstd;
} worker;

// ---- The values

typedef struct operand {
  const float *values;
  bool is_uniform;
} operand;

static void apply(const belay_formula *formula, int64_t count, const operand *operands,
                  float *out) {
  const void *inputs[BELAY_FORMULA_MAX_ARITY];
  uint32_t uniform = 0;
  for (int k = 0; k < formula->arity; ++k) {
    inputs[k] = operands[k].values;
    uniform |= (uint32_t)operands[k].is_uniform << k;
  }
  belay_formula_loop_for(formula, BELAY_LANE_F32)(count, out, inputs, uniform);
}

static operand read_or(belay_row *row, int64_t at, int64_t count, const float *if_absent) {
  if (!row->data) return (operand){if_absent, true};
  const bool is_uniform = row->stride_elems == 0;
  return (operand){belay_row_read(row, at, is_uniform ? 1 : count), is_uniform};
}

static const float *summed(worker *w, int64_t at, int64_t count) {
  const float *x = belay_row_read(&w->in[BELAY_QUANTIZE_X], at, count);
  const float *residual = belay_row_read(&w->in[BELAY_QUANTIZE_RESIDUAL], at, count);
  if (residual) w->spans->add(count, x, residual, w->spare);
  return residual ? w->spare : x;
}

static void find_rstd(worker *w) {
  double squares = 0;
  for (int64_t at = 0; at < w->length; at += PIECE) {
    const int64_t count = belay_min(PIECE, w->length - at);
    const float *x = summed(w, at, count);
    squares += w->spans->moments(count, x, 0).product;
    if (w->sum.data) w->sum.store(count, belay_row_address(&w->sum, at), w->sum.stride_elems, x, 1);
  }
  w->rstd = (float)(1 / sqrt(squares / (double)w->length + w->params->epsilon));
}

static const float *normalized(worker *w, int64_t at, int64_t count) {
  const bool is_kept = w->length <= PIECE && w->in[BELAY_QUANTIZE_RESIDUAL].data;
  w->spans->normalize(count, is_kept ? w->spare + at : summed(w, at, count), 0, w->rstd,
                      belay_row_read(&w->in[BELAY_QUANTIZE_GAMMA], at, count),
                      belay_row_read(&w->in[BELAY_QUANTIZE_BETA], at, count), w->values, false);
  return w->values;
}

// The half of SwiGLU's input whose operands start at `first`.
static operand restored(worker *w, int first, int64_t at, int64_t count, float *out) {
  belay_row *half = &w->in[first];
  const operand x = {belay_row_read(half, at, count), false};
  if (!half[BELAY_QUANTIZE_SCALE].data && !half[BELAY_QUANTIZE_BIAS].data &&
      !half[BELAY_QUANTIZE_ROW_SCALE].data)
    return x;
  const bool is_before = w->call->inputs[first + BELAY_QUANTIZE_BIAS].dtype == ACL_INT32;
  const operand bias = read_or(&half[BELAY_QUANTIZE_BIAS], at, count, &nothing);
  const operand none = {&nothing, true};
  apply(&belay_formula_quant_restore, count,
        (operand[]){
            x, is_before ? bias : none, read_or(&half[BELAY_QUANTIZE_SCALE], at, count, &one),
            read_or(&half[BELAY_QUANTIZE_ROW_SCALE], at, count, &one), is_before ? none : bias},
        out);
  return (operand){out, false};
}

static const float *gated(worker *w, int64_t at, int64_t count) {
  const belay_swiglu_form *form = &w->params->swiglu;
  const operand gate = restored(w, BELAY_QUANTIZE_X, at, count, w->values);
  const operand value = restored(w, BELAY_QUANTIZE_VALUE, at, count, w->spare);
  apply(&belay_formula_clipped_swiglu, count,
        (operand[]){gate, value, {&form->limit, true}, {&form->alpha, true}, {&form->bias, true}},
        w->values);
  return w->values;
}

static const float *make_values(worker *w, int64_t at, int64_t count) {
  const belay_quantize_source source = w->params->source;
  const float *x = source == BELAY_FROM_RMS_NORM ? normalized(w, at, count)
                   : source == BELAY_FROM_SWIGLU
                       ? gated(w, at, count)
                       : belay_row_read(&w->in[BELAY_QUANTIZE_X], at, count);
  belay_row *factor = &w->in[BELAY_QUANTIZE_FACTOR];
  belay_row *offset = &w->in[BELAY_QUANTIZE_OFFSET];
  if (!factor->data && !offset->data) return x;
  apply(w->params->divides ? &belay_formula_quant_over : &belay_formula_quant_times, count,
        (operand[]){
            {x, false}, read_or(factor, at, count, &one), read_or(offset, at, count, &nothing)},
        w->values);
  return w->values;
}

// ---- Scales

// For a symmetric scale, `high` is the largest magnitude.
typedef struct extent {
  float low, high;
} extent;

typedef struct mapping {
  float scale, offset;
} mapping;

static extent extent_of(const worker *w, int64_t count, const float *x) {
  extent found = {0};
  if (w->params->scaling == BELAY_SCALE_ASYMMETRIC)
    w->extents->range(count, x, &found.low, &found.high);
  else
    found.high = w->extents->magnitude(count, x);
  return found;
}

static float power_of_two_scale(const worker *w, float magnitude) {
  enum { FRACTION = 0x7fffff };
  if (!isfinite(magnitude)) return NAN;
  if (magnitude == 0) return 0;
  const uint32_t bits = belay_f32_bits(magnitude);
  const uint32_t top = belay_f32_bits(w->top);
  const bool goes_up =
      w->params->scaling == BELAY_SCALE_MX_UP && (bits & FRACTION) > (top & FRACTION);
  const int exponent = (int)(bits >> 23) - (int)(top >> 23) + goes_up;
  return exponent <= -127 ? 0x1p-127F : belay_f32_power_of_two((int)belay_min(exponent, 127));
}

static float divisor_of(float scale) { return scale == 0 ? 1 : scale; }

static mapping mapping_of(const worker *w, extent found) {
  const belay_quantize_params *params = w->params;
  if (params->scaling == BELAY_SCALE_SYMMETRIC) {
    const float scale = found.high / w->top;
    return (mapping){scale > params->highest_scale ? params->highest_scale : scale, nothing};
  }
  if (params->scaling != BELAY_SCALE_ASYMMETRIC)
    return (mapping){power_of_two_scale(w, found.high), nothing};
  const bool is_whole = !belay_dtype_in(params->encoding.dtype, BELAY_NARROW_FLOATS);
  const float scale = (found.high - found.low) / (2 * w->top + (float)is_whole);
  return (mapping){scale, w->top - found.high / divisor_of(scale)};
}

static void store(const worker *w, int output, int64_t index, float value) {
  const belay_view *view = &w->call->outputs[output];
  if (view->numel > 0)
    memcpy((char *)view->data + index * (int64_t)sizeof value, &value, sizeof value);
}

static void store_mapping(const worker *w, int64_t index, mapping found) {
  store(w, SCALES, index, found.scale);
  store(w, OFFSETS, index, found.offset);
}

// ---- Rows

static void encode(const worker *w, int64_t count, const float *x, mapping by, uint8_t *codes) {
  w->narrow->encode(w->params->encoding, count, x, divisor_of(by.scale), by.offset, codes);
}

static void encode_span(worker *w, int64_t begin, int64_t end, mapping by, uint8_t *codes) {
  for (int64_t at = begin; at < end; at += PIECE) {
    const int64_t count = belay_min(PIECE, end - at);
    encode(w, count, make_values(w, at, count), by, codes + at);
  }
}

static void quantize_long_blocks(worker *w, int64_t index, uint8_t *codes) {
  for (int64_t begin = 0; begin < w->length; begin += w->params->block, ++index) {
    const int64_t end = belay_min(begin + w->params->block, w->length);
    extent all = {INFINITY, -INFINITY};
    for (int64_t at = begin; at < end && !isnan(all.high); at += PIECE) {
      const int64_t count = belay_min(PIECE, end - at);
      const extent part = extent_of(w, count, make_values(w, at, count));
      all =
          isnan(part.high) ? part : (extent){fminf(all.low, part.low), fmaxf(all.high, part.high)};
    }
    const mapping found = mapping_of(w, all);
    store_mapping(w, index, found);
    encode_span(w, begin, end, found, codes);
  }
}

static void quantize_short_blocks(worker *w, int64_t index, uint8_t *codes) {
  const int64_t block = w->params->block;
  const int64_t piece = PIECE / block * block;
  for (int64_t begin = 0; begin < w->length; begin += piece) {
    const int64_t total = belay_min(piece, w->length - begin);
    const float *values = make_values(w, begin, total);
    for (int64_t at = 0; at < total; at += block, ++index) {
      const int64_t count = belay_min(block, total - at);
      const mapping found = mapping_of(w, extent_of(w, count, values + at));
      store_mapping(w, index, found);
      encode(w, count, values + at, found, codes + begin + at);
    }
  }
}

static bool is_table(int k) {
  const int role = k < BELAY_QUANTIZE_RESIDUAL ? k % BELAY_QUANTIZE_HALF : k;
  return role == BELAY_QUANTIZE_SCALE || role == BELAY_QUANTIZE_BIAS ||
         role >= BELAY_QUANTIZE_FACTOR;
}

static void seek(belay_row *row, const belay_view *view, int64_t number) {
  if (row->data) row->data = (char *)view->data + number * view->strides[0] * row->size_bytes;
}

static void quantize_row(worker *w, int64_t row) {
  const belay_call *call = w->call;
  const belay_view *groups = &call->inputs[BELAY_QUANTIZE_GROUPS];
  const int64_t group = belay_view_present(groups) ? belay_view_index(groups, row) : row;
  const int64_t blocks = belay_ceil_div(w->length, w->params->block);
  uint8_t *codes = (uint8_t *)call->outputs[CODES].data + row * w->length;
  if (group < 0) {
    memset(codes, 0, (size_t)w->length);
    for (int64_t i = 0; i < blocks; ++i) store_mapping(w, row * blocks + i, (mapping){0, 0});
    return;
  }
  for (int k = 0; k < ROW_INPUTS; ++k) seek(&w->in[k], &call->inputs[k], is_table(k) ? group : row);
  if (w->params->source == BELAY_FROM_RMS_NORM) {
    seek(&w->sum, &call->outputs[SUM], row);
    find_rstd(w);
    store(w, RSTD, row, w->rstd);
  }
  if (w->params->scaling == BELAY_SCALE_NONE)
    encode_span(w, 0, w->length, (mapping){1, nothing}, codes);
  else if (w->params->block > PIECE)
    quantize_long_blocks(w, row * blocks, codes);
  else
    quantize_short_blocks(w, row * blocks, codes);
}

static belay_status quantize_range(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const belay_quantize_params *params = call->params;
  worker w = {.call = call,
              .params = params,
              .spans = BELAY_ISA_SELECT(belay_spans),
              .extents = BELAY_ISA_SELECT(belay_extents),
              .narrow = BELAY_ISA_SELECT(belay_narrow),
              .length = call->inputs[BELAY_QUANTIZE_X].dims[1],
              .top = belay_largest_level(params->encoding.dtype)};
  const int64_t piece = belay_round_up(belay_min(w.length, PIECE), 16);
  int64_t starts[ROW_INPUTS];
  int64_t floats = 2 * piece;
  for (int k = 0; k < ROW_INPUTS; ++k) {
    starts[k] = floats;
    floats += belay_row_init(&w.in[k], &call->inputs[k]);
  }
  belay_row_init(&w.sum, &call->outputs[SUM]);
  if (w.sum.data && !w.sum.store) w.sum.store = belay_converter(ACL_FLOAT, ACL_FLOAT);
  w.values = belay_scratch_push((size_t)floats * sizeof(float));
  if (!w.values) return BELAY_OUT_OF_MEMORY;
  w.spare = w.values + piece;
  for (int k = 0; k < ROW_INPUTS; ++k) w.in[k].buffer = w.values + starts[k];
  for (int64_t row = begin; row < end; ++row) quantize_row(&w, row);
  belay_scratch_pop(w.values);
  return BELAY_OK;
}

static belay_status run_quantize(const belay_call *call) {
  enum { ROW_OVERHEAD = 128 };  // in element operations
  const int64_t *dims = call->inputs[BELAY_QUANTIZE_X].dims;
  return belay_parallel_for(dims[0], belay_grain(dims[1] / 2 + ROW_OVERHEAD), quantize_range,
                            (void *)call);
}

const belay_kernel belay_kernel_quantize = {
    .name = "quantize",
    .run = run_quantize,
    .strided = (BELAY_ALL_INPUTS & ~BELAY_INPUT(BELAY_QUANTIZE_GROUPS)) | BELAY_OUTPUT(SUM),
    .converts = BELAY_ALL_INPUTS | BELAY_OUTPUT(SUM),
};
