// Columns never meet, so a thread takes a stripe of them through every sequence in turn.
#include <inttypes.h>

#include "base/arith.h"
#include "kernels/convert.h"
#include "kernels/layers/layers.h"
#include "kernels/walk.h"

enum { STRIPE = 512, RESULTS = 0, STATES };

typedef struct sequence {
  int64_t number, start, length;
  int64_t computed;  // tokens before this call, or -1 if that is not known
  int64_t offset;    // rows of the history before those that the first token uses
  int64_t first_block, last_block, read_block;
} sequence;

static int64_t entry(const belay_call *call, int input, int64_t i, int64_t otherwise) {
  const belay_view *list = &call->inputs[input];
  return belay_view_present(list) ? belay_view_index(list, i) : otherwise;
}

// The rows of history that one token uses.
static int64_t reach_of(const belay_call *call) {
  return call->inputs[BELAY_HISTORY_TAPS].dims[0] - 1;
}

static sequence sequence_at(const belay_call *call, int64_t i) {
  const belay_history_params *params = call->params;
  const int64_t each = call->inputs[BELAY_HISTORY_X].dims[0] / params->sequence_count;
  const int64_t spare = call->outputs[STATES].dims[1] - reach_of(call);
  sequence s = {.number = i,
                .start = entry(call, BELAY_HISTORY_STARTS, i, i * each),
                .computed = entry(call, BELAY_HISTORY_COMPUTED, i, -1),
                .first_block = entry(call, BELAY_HISTORY_FIRST_BLOCK, i, 0),
                .last_block = entry(call, BELAY_HISTORY_LAST_BLOCK, i, 0),
                .read_block = entry(call, BELAY_HISTORY_READ_BLOCK, i, 0)};
  s.length = entry(call, BELAY_HISTORY_STARTS, i + 1, (i + 1) * each) - s.start;
  if (s.computed != 0 && spare > 0)
    s.offset = entry(call, BELAY_HISTORY_ACCEPTED, i, spare + 1) - 1;
  return s;
}

static int64_t line_of(const belay_call *call, const sequence *s, int64_t block) {
  const belay_view *lines = &call->inputs[BELAY_HISTORY_LINES];
  return belay_view_present(lines) ? belay_view_index(lines, s->number * lines->dims[1] + block)
                                   : s->number;
}

static bool is_padding(const belay_call *call, const sequence *s) {
  const belay_history_params *params = call->params;
  return s->length == 0 || line_of(call, s, s->read_block) == params->padding_line;
}

// How many of the sequence's tokens there are up to the end of `block`, which is not its last.
static int64_t tokens_through(const belay_call *call, const sequence *s, int64_t block) {
  const int64_t size = ((const belay_history_params *)call->params)->block_size;
  const int64_t in_last = (s->computed + s->length - 1) % size + 1;
  return s->length - in_last - (s->last_block - block - 1) * size;
}

// ---- Checking

static belay_status expect_within(const sequence *s, const char *what, int64_t value,
                                  int64_t lowest, int64_t highest) {
  if (value >= lowest && value <= highest) return BELAY_OK;
  return belay_fail(BELAY_KERNEL_FAULT,
                    "%s is %" PRId64 " for sequence %" PRId64 ", but must be from %" PRId64
                    " to %" PRId64,
                    what, value, s->number, lowest, highest);
}

static belay_status check_sequence(const belay_call *call, const sequence *s) {
  const belay_view *lines = &call->inputs[BELAY_HISTORY_LINES];
  const int64_t *states = call->outputs[STATES].dims, tokens = call->outputs[RESULTS].dims[0];
  const int64_t last = belay_view_present(lines) ? lines->dims[1] - 1 : 0;
  BELAY_TRY(expect_within(s, "the start in queryStartLoc", s->start, 0, tokens));
  BELAY_TRY(expect_within(s, "the end in queryStartLoc", s->start + s->length, s->start, tokens));
  BELAY_TRY(expect_within(s, "initialStateIdx", s->read_block, 0, last));
  if (is_padding(call, s)) return BELAY_OK;
  if (belay_view_present(&call->inputs[BELAY_HISTORY_COMPUTED]))
    BELAY_TRY(expect_within(s, "numComputedTokens", s->computed, 0, INT32_MAX));
  BELAY_TRY(
      expect_within(s, "numAcceptedTokens", s->offset + 1, 1, states[1] - reach_of(call) + 1));
  BELAY_TRY(expect_within(s, "blockIdxLastScheduledToken", s->last_block, 0, last));
  BELAY_TRY(expect_within(s, "blockIdxFirstScheduledToken", s->first_block, 0, s->last_block));
  if (s->first_block < s->last_block)
    BELAY_TRY(expect_within(s, "the number of tokens in the first scheduled block",
                            tokens_through(call, s, s->first_block), 1, s->length));
  BELAY_TRY(expect_within(s, "cacheIndices", line_of(call, s, s->read_block), 0, states[0] - 1));
  for (int64_t block = s->first_block; block <= s->last_block; ++block)
    BELAY_TRY(expect_within(s, "cacheIndices", line_of(call, s, block), 0, states[0] - 1));
  return BELAY_OK;
}

// ---- Computing

typedef struct stripe {
  const belay_call *call;
  int64_t column, count;
  belay_convert_fn load, store;
  float *history;  // a row for each of a state
  float *window;   // a ring with a row for each tap
  float *row;
} stripe;

static void *token_at(const stripe *p, const belay_view *tokens, int64_t token) {
  return belay_view_at(tokens, token * tokens->dims[1] + p->column);
}

static void *state_at(const stripe *p, int64_t line, int64_t row) {
  const belay_view *states = &p->call->outputs[STATES];
  const int64_t *strides = states->strides;
  return belay_view_at(states, line * strides[0] + row * strides[1] + p->column * strides[2]);
}

// Loads a token of the sequence. Negative ones are its history.
static void load_token(const stripe *p, const sequence *s, int64_t token, float *to) {
  if (token >= 0)
    p->load(p->count, to, 1, token_at(p, p->call->inputs, s->start + token), 1);
  else
    memcpy(to, p->history + (s->offset + reach_of(p->call) + token) * STRIPE,
           (size_t)p->count * sizeof *to);
}

// Stores the `count` tokens before `end` at the end of a block's state.
static void store_history(const stripe *p, const sequence *s, int64_t block, int64_t end,
                          int64_t count) {
  const belay_view *states = &p->call->outputs[STATES];
  for (int64_t back = count; back > 0; --back) {
    load_token(p, s, end - back, p->row);
    p->store(p->count, state_at(p, line_of(p->call, s, block), states->dims[1] - back),
             states->strides[2], p->row, 1);
  }
}

static void convolve(const stripe *p, const sequence *s) {
  const belay_history_params *params = p->call->params;
  const belay_layer_loops *loops = BELAY_ISA_SELECT(belay_layers);
  const belay_view *taps = &p->call->inputs[BELAY_HISTORY_TAPS];
  const int64_t tap_count = taps->dims[0], reach = tap_count - 1;
  const size_t size = (size_t)p->count * sizeof(float);
  for (int64_t token = -reach; token < s->length; ++token) {
    float *newest = p->window + (token + reach) % tap_count * STRIPE;
    load_token(p, s, token, newest);
    if (token < 0) continue;
    if (params->adds_input)
      memcpy(p->row, newest, size);
    else
      memset(p->row, 0, size);
    const bool is_cleared = params->clears_start && s->computed + token < reach;
    for (int64_t tap = 0; !is_cleared && tap < tap_count; ++tap)
      loops->add_products(p->count, token_at(p, taps, tap),
                          p->window + (token + tap) % tap_count * STRIPE, p->row);
    p->store(p->count, token_at(p, &p->call->outputs[RESULTS], s->start + token), 1, p->row, 1);
  }
}

static void run_sequence(const stripe *p, const sequence *s) {
  const belay_view *states = &p->call->outputs[STATES];
  const int64_t reach = reach_of(p->call), known = s->offset + reach;
  if (s->computed == 0) memset(p->history, 0, (size_t)known * STRIPE * sizeof(float));
  for (int64_t row = 0; s->computed != 0 && row < known; ++row)
    p->load(p->count, p->history + row * STRIPE, 1,
            state_at(p, line_of(p->call, s, s->read_block), row), states->strides[2]);
  convolve(p, s);
  store_history(p, s, s->last_block, s->length, belay_min(states->dims[1], known + s->length));
  for (int64_t block = s->first_block; block < s->last_block; ++block)
    store_history(p, s, block, tokens_through(p->call, s, block), reach);
}

static void pass_through(const stripe *p, int64_t begin, int64_t end) {
  const belay_view *x = p->call->inputs;
  for (int64_t token = begin; token < end; ++token)
    memcpy(token_at(p, &p->call->outputs[RESULTS], token), token_at(p, x, token),
           (size_t)(p->count * belay_dtype_size(x->dtype)));
}

static belay_status run_stripes(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const belay_history_params *params = call->params;
  const belay_view *x = call->inputs;
  const int64_t depth = call->outputs[STATES].dims[1];
  float *memory = belay_scratch_push((size_t)(2 * depth + 2) * STRIPE * sizeof *memory);
  if (!memory) return BELAY_OUT_OF_MEMORY;
  for (int64_t column = begin * STRIPE; column < end * STRIPE; column += STRIPE) {
    const stripe p = {call,
                      column,
                      belay_min(STRIPE, x->dims[1] - column),
                      belay_converter(ACL_FLOAT, x->dtype),
                      belay_converter(x->dtype, ACL_FLOAT),
                      memory + STRIPE,
                      memory + (1 + depth) * STRIPE,
                      memory};
    int64_t done = 0;
    for (int64_t i = 0; i < params->sequence_count; ++i) {
      const sequence s = sequence_at(call, i);
      if (is_padding(call, &s)) continue;
      pass_through(&p, done, s.start);
      run_sequence(&p, &s);
      done = s.start + s.length;
    }
    pass_through(&p, done, x->dims[0]);
  }
  belay_scratch_pop(memory);
  return BELAY_OK;
}

static belay_status cached_convolution(const belay_call *call) {
  const belay_history_params *params = call->params;
  for (int64_t i = 0; i < params->sequence_count; ++i) {
    const sequence s = sequence_at(call, i);
    BELAY_TRY(check_sequence(call, &s));
  }
  const int64_t *dims = call->inputs->dims;
  return belay_parallel_for(belay_ceil_div(dims[1], STRIPE),
                            belay_grain(belay_min(dims[0], INT32_MAX) * STRIPE), run_stripes,
                            (void *)call);
}

const belay_kernel belay_kernel_cached_convolution = {.name = "cached_convolution",
                                                      .run = cached_convolution,
                                                      .strided = BELAY_OUTPUT(STATES),
                                                      .updates = BELAY_OUTPUT(STATES)};
