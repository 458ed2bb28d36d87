// The rows of a state never meet, so a thread takes a band of them through every token, in L1.
#include <inttypes.h>

#include "base/arith.h"
#include "kernels/convert.h"
#include "kernels/layers/layers.h"
#include "kernels/walk.h"

enum { BAND = 32, RESULTS = 0, STATES };

typedef struct band {
  const belay_call *call;
  int64_t head, first, count;
  float *rows;
} band;

static void move_band(const band *b, int64_t block, bool stores) {
  const belay_view *states = &b->call->outputs[STATES];
  const int64_t *strides = states->strides, width = states->dims[3];
  const bool is_dense = strides[2] == width && strides[3] == 1;
  const int64_t length = is_dense ? b->count * width : width;
  for (int64_t row = 0; row < (is_dense ? 1 : b->count); ++row) {
    void *stored = belay_view_at(
        states, block * strides[0] + b->head * strides[1] + (b->first + row) * strides[2]);
    float *held = b->rows + row * width;
    if (stores)
      belay_converter(states->dtype, ACL_FLOAT)(length, stored, strides[3], held, 1);
    else
      belay_converter(ACL_FLOAT, states->dtype)(length, held, 1, stored, strides[3]);
  }
}

static float *results_at(const band *b, int64_t token) {
  const belay_view *out = &b->call->outputs[RESULTS];
  return (float *)out->data + (token * out->dims[1] + b->head) * out->dims[2] + b->first;
}

static void step_band(const band *b, int64_t token) {
  const belay_view *in = b->call->inputs, *decay = &in[BELAY_DELTA_DECAY];
  const int64_t *keys = in[BELAY_DELTA_KEY].dims, *values = in[BELAY_DELTA_VALUE].dims;
  const int64_t at = token * values[1] + b->head;
  const int64_t key_at = (token * keys[1] + b->head / (values[1] / keys[1])) * keys[2];
  belay_delta_token t = {
      .query = (const float *)in[BELAY_DELTA_QUERY].data + key_at,
      .key = (const float *)in[BELAY_DELTA_KEY].data + key_at,
      .values = (const float *)in[BELAY_DELTA_VALUE].data + at * values[2] + b->first,
      .strength = 1,
      .decay = 1};
  if (belay_view_present(&in[BELAY_DELTA_STRENGTH]))
    t.strength = ((const float *)in[BELAY_DELTA_STRENGTH].data)[at];
  if (belay_view_present(decay) && decay->rank == 2) t.decay = ((const float *)decay->data)[at];
  if (belay_view_present(decay) && decay->rank == 3)
    t.decays = (const float *)decay->data + at * keys[2];
  BELAY_ISA_SELECT(belay_layers)->delta_step(b->count, keys[2], b->rows, &t, results_at(b, token));
}

static int64_t accepted_count(const belay_call *call, int64_t sequence) {
  const belay_view *accepted = &call->inputs[BELAY_DELTA_ACCEPTED];
  return belay_view_present(accepted) ? belay_view_index(accepted, sequence) : 1;
}

static void run_band(const band *b) {
  const belay_view *lengths = &b->call->inputs[BELAY_DELTA_LENGTHS];
  const belay_view *blocks = &b->call->inputs[BELAY_DELTA_BLOCKS];
  const bool is_paged = belay_view_present(blocks);
  int64_t token = 0;
  for (int64_t sequence = 0; sequence < lengths->numel; ++sequence) {
    const int64_t end = token + belay_view_index(lengths, sequence);
    if (end == token) continue;
    const int64_t last_accepted = token + accepted_count(b->call, sequence) - 1;
    move_band(b, is_paged ? belay_view_index(blocks, last_accepted) : sequence, false);
    for (; token < end; ++token) {
      step_band(b, token);
      if (is_paged) move_band(b, belay_view_index(blocks, token), true);
    }
    if (!is_paged) move_band(b, sequence, true);
  }
  for (; token < b->call->outputs[RESULTS].dims[0]; ++token)
    memset(results_at(b, token), 0, (size_t)b->count * sizeof(float));
}

static belay_status run_bands(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const int64_t *dims = call->outputs[STATES].dims, each = belay_ceil_div(dims[2], BAND);
  float *rows = belay_scratch_push((size_t)dims[3] * BAND * sizeof *rows);
  if (!rows) return BELAY_OUT_OF_MEMORY;
  for (int64_t i = begin; i < end; ++i) {
    const int64_t first = i % each * BAND;
    run_band(&(band){call, i / each, first, belay_min(BAND, dims[2] - first), rows});
  }
  belay_scratch_pop(rows);
  return BELAY_OK;
}

static belay_status check_sequences(const belay_call *call) {
  const belay_view *lengths = &call->inputs[BELAY_DELTA_LENGTHS];
  const belay_view *blocks = &call->inputs[BELAY_DELTA_BLOCKS];
  const int64_t room = call->outputs[RESULTS].dims[0], block_count = call->outputs[STATES].dims[0];
  int64_t total = 0;
  for (int64_t i = 0; i < lengths->numel; ++i) {
    const int64_t length = belay_view_index(lengths, i), accepted = accepted_count(call, i);
    if (length < 0 || length > room - total)
      return belay_fail(BELAY_KERNEL_FAULT,
                        "actualSeqLengths holds %" PRId64 " for sequence %" PRId64
                        ", but must be from 0 to %" PRId64 ", the tokens that are left",
                        length, i, room - total);
    if (length > 0 && (accepted < 1 || accepted > length))
      return belay_fail(BELAY_KERNEL_FAULT,
                        "numAcceptedTokens holds %" PRId64 " for sequence %" PRId64
                        ", but must be from 1 to its length, %" PRId64,
                        accepted, i, length);
    total += length;
  }
  for (int64_t token = 0; token < belay_min(total, blocks->numel); ++token)
    if (belay_view_index(blocks, token) < 0 || belay_view_index(blocks, token) >= block_count)
      return belay_fail(BELAY_KERNEL_FAULT,
                        "ssmStateIndices holds %" PRId64 ", but must be from 0 to %" PRId64,
                        belay_view_index(blocks, token), block_count - 1);
  return BELAY_OK;
}

static belay_status delta_rule(const belay_call *call) {
  BELAY_TRY(check_sequences(call));
  const int64_t *dims = call->outputs[STATES].dims;
  const int64_t tokens = belay_min(call->outputs[RESULTS].dims[0], INT32_MAX);
  return belay_parallel_for(dims[1] * belay_ceil_div(dims[2], BAND),
                            belay_grain(tokens * BAND * dims[3]), run_bands, (void *)call);
}

const belay_kernel belay_kernel_delta_rule = {.name = "delta_rule",
                                              .run = delta_rule,
                                              .strided = BELAY_OUTPUT(STATES),
                                              .updates = BELAY_OUTPUT(STATES)};
