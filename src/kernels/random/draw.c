// The kernels that turn Philox's bits into reals, integers and masks, one batch at a time.
#include "base/arith.h"
#include "kernels/convert.h"
#include "kernels/random/philox.h"
#include "kernels/random/random.h"
#include "kernels/walk.h"

enum { BATCH_WORDS = 4 * BELAY_PHILOX_BLOCKS, BATCH_COST = 4 * BATCH_WORDS };

typedef struct draw_job {
  const belay_philox_table *kernels;
  belay_philox philox;
  const void *params;
  const belay_view *out;
} draw_job;

static belay_status run_batches(const belay_call *call, int64_t batch_size, belay_range_fn body) {
  const belay_view *extra = &call->inputs[2];
  draw_job job = {
      .kernels = BELAY_ISA_SELECT(belay_philox_kernels),
      .philox = {(uint64_t)belay_view_i64(&call->inputs[0]),
                 (uint64_t)belay_view_i64(&call->inputs[1])},
      .params = call->params,
      .out = &call->outputs[0],
  };
  if (belay_view_present(extra)) job.philox.offset += (uint64_t)belay_view_i64(extra);
  return belay_parallel_for(belay_ceil_div(job.out->numel, batch_size), belay_grain(BATCH_COST),
                            body, &job);
}

// A second draw for the same elements comes from the upper half of the sequence.
static void draw_bits(const draw_job *job, int64_t batch, int64_t draw, belay_philox_batch *out) {
  job->kernels->bits(job->philox, (uint64_t)batch * BELAY_PHILOX_BLOCKS + ((uint64_t)draw << 63),
                     out);
}

// Converts `count` dense values into the elements of `out` from row-major position `first` on.
static void store(const belay_view *out, int64_t first, int64_t count, const void *values,
                  aclDataType dtype) {
  const belay_convert_fn convert = belay_converter(out->dtype, dtype);
  if (belay_strides_are_dense(out->dims, out->strides, out->rank)) {
    convert(count, belay_view_at(out, first), 1, values, 1);
    return;
  }
  const int64_t width = out->dims[out->rank - 1];
  const int64_t stride = out->strides[out->rank - 1];
  belay_walk rows;
  belay_walk_init(&rows, out->dims, out->rank - 1);
  belay_walk_add(&rows, out->strides);
  belay_walk_seek(&rows, first / width);
  for (int64_t done = 0, column = first % width; done < count; column = 0, belay_walk_next(&rows)) {
    const int64_t length = belay_min(count - done, width - column);
    convert(length, belay_view_at(out, rows.offsets[0] + column * stride), stride,
            (const char *)values + done * belay_dtype_size(dtype), 1);
    done += length;
  }
}

static aclDataType real_dtype(const belay_view *out) {
  return out->dtype == ACL_DOUBLE ? ACL_DOUBLE : ACL_FLOAT;
}

static int64_t reals_in_batch(const belay_view *out) {
  return (int64_t)sizeof(belay_philox_batch) / belay_dtype_size(real_dtype(out));
}

static belay_status draw_reals(void *context, int64_t begin, int64_t end) {
  const draw_job *job = context;
  const belay_distribution *distribution = job->params;
  const belay_formula *formula = distribution->formula;
  const aclDataType dtype = real_dtype(job->out);
  const int64_t size = reals_in_batch(job->out);
  belay_formula_loop *transform = belay_formula_loop_for(formula, belay_lane_of(dtype));
  const uint32_t uniform = (1U << formula->arity) - (1U << distribution->draw_count);

  belay_philox_batch draws[2];
  float narrow[BELAY_COUNT_OF(distribution->parameters)];
  const void *inputs[BELAY_FORMULA_MAX_ARITY] = {&draws[0], &draws[1]};
  for (size_t k = 0; k < BELAY_COUNT_OF(narrow); ++k) {
    const void *wide = &distribution->parameters[k];
    narrow[k] = (float)distribution->parameters[k];
    inputs[distribution->draw_count + (int64_t)k] = dtype == ACL_DOUBLE ? wide : &narrow[k];
  }

  for (int64_t batch = begin; batch < end; ++batch) {
    for (int64_t k = 0; k < distribution->draw_count; ++k) {
      draw_bits(job, batch, k, &draws[k]);
      (dtype == ACL_DOUBLE ? job->kernels->to_doubles : job->kernels->to_floats)(&draws[k]);
    }
    const int64_t count = belay_min(size, job->out->numel - batch * size);
    transform(count, &draws[0], inputs, uniform);
    store(job->out, batch * size, count, &draws[0], dtype);
  }
  return BELAY_OK;
}

// Each integer takes a whole block as a 128-bit fraction of the range, so no range is measurably
// biased and none needs a second try.
static belay_status draw_integers(void *context, int64_t begin, int64_t end) {
  __extension__ typedef unsigned __int128 wide;
  const draw_job *job = context;
  const belay_integer_range *range = job->params;
  for (int64_t batch = begin; batch < end; ++batch) {
    belay_philox_batch bits;
    draw_bits(job, batch, 0, &bits);
    uint64_t values[BELAY_PHILOX_BLOCKS];
    for (int i = 0; i < BELAY_PHILOX_BLOCKS; ++i) {
      const wide carry = (wide)bits.pairs[2 * i] * range->count >> 64;
      const wide scaled = (wide)bits.pairs[2 * i + 1] * range->count + carry;
      values[i] = (uint64_t)range->low + (uint64_t)(scaled >> 64);
    }
    const int64_t first = batch * BELAY_PHILOX_BLOCKS;
    store(job->out, first, belay_min(BELAY_PHILOX_BLOCKS, job->out->numel - first), values,
          ACL_INT64);
  }
  return BELAY_OK;
}

static belay_status draw_mask(void *context, int64_t begin, int64_t end) {
  enum { BATCH_BYTES = BATCH_WORDS / 8 };
  const draw_job *job = context;
  const belay_mask_odds *odds = job->params;
  const uint32_t threshold = belay_mask_threshold(odds);
  for (int64_t batch = begin; batch < end; ++batch) {
    belay_philox_batch bits;
    draw_bits(job, batch, 0, &bits);
    uint8_t flags[BATCH_WORDS];
    job->kernels->to_flags(&bits, threshold, flags);
    const int64_t wanted = belay_max(0, odds->count - batch * BATCH_WORDS);
    if (wanted < BATCH_WORDS) memset(flags + wanted, 0, (size_t)(BATCH_WORDS - wanted));

    uint8_t *bytes = (uint8_t *)job->out->data + batch * BATCH_BYTES;
    const int64_t count = belay_min(BATCH_BYTES, job->out->numel - batch * BATCH_BYTES);
    for (int64_t i = 0; i < count; ++i) {
      uint64_t eight;
      memcpy(&eight, flags + 8 * i, sizeof eight);
      // The product gathers the low bit of each byte in its top byte.
      bytes[i] = (uint8_t)(eight * UINT64_C(0x0102040810204080) >> 56);
    }
  }
  return BELAY_OK;
}

static belay_status run_reals(const belay_call *call) {
  return run_batches(call, reals_in_batch(&call->outputs[0]), draw_reals);
}
static belay_status run_integers(const belay_call *call) {
  return run_batches(call, BELAY_PHILOX_BLOCKS, draw_integers);
}
static belay_status run_mask(const belay_call *call) {
  return run_batches(call, BATCH_WORDS / 8, draw_mask);
}

const belay_kernel belay_kernel_draw_reals = {
    .name = "draw_reals", .run = run_reals, .kind = BELAY_TASK_DSA, .strided = BELAY_ALL_OUTPUTS};
const belay_kernel belay_kernel_draw_integers = {.name = "draw_integers",
                                                 .run = run_integers,
                                                 .kind = BELAY_TASK_DSA,
                                                 .strided = BELAY_ALL_OUTPUTS};
const belay_kernel belay_kernel_draw_mask = {
    .name = "draw_mask", .run = run_mask, .kind = BELAY_TASK_DSA};
