// The small kernels of the operators that fill a cache.
#include <inttypes.h>
#include <string.h>

#include "base/arith.h"
#include "kernels/attention/spans.h"

static belay_status find_slot(const belay_token_slots_params *params, const belay_view *index,
                              int64_t entry, int64_t sequence, int64_t token, int64_t *out_slot) {
  if (entry >= index->numel)
    return belay_fail(BELAY_KERNEL_FAULT,
                      "the index has %" PRId64 " entries, but the sequences have more blocks",
                      index->numel);
  const int64_t value = ((const int64_t *)index->data)[entry];
  const int64_t size = params->block_size;
  const int64_t limit = params->source == BELAY_SLOTS_FROM_ROWS      ? size
                        : params->source == BELAY_SLOTS_FROM_STARTS  ? size - token
                        : params->source == BELAY_SLOTS_FROM_OFFSETS ? params->blocks * size
                                                                     : params->blocks;
  if (value >= 0 && value >= limit)
    return belay_fail(BELAY_KERNEL_FAULT,
                      "entry %" PRId64 " of the index is %" PRId64 ", but must be below %" PRId64
                      " for its tokens to be in the cache",
                      entry, value, limit);
  *out_slot = value < 0                                    ? -1
              : params->source == BELAY_SLOTS_FROM_ROWS    ? sequence * size + value
              : params->source == BELAY_SLOTS_FROM_STARTS  ? sequence * size + value + token
              : params->source == BELAY_SLOTS_FROM_OFFSETS ? value / size * size + token % size
                                                           : value * size + token % size;
  return BELAY_OK;
}

static belay_status find_slots(const belay_call *call) {
  const belay_token_slots_params *params = call->params;
  const belay_view *totals = &call->inputs[1];
  const belay_view *out = &call->outputs[0];
  const attention_lengths lengths = {totals->data, totals->numel, out->dims[1],
                                     belay_view_present(totals)};
  BELAY_TRY(attention_check_lengths(lengths, "tokens"));
  int64_t *slots = memset(out->data, -1, (size_t)out->numel * sizeof *slots);
  int64_t entries = 0;  // of the sequences before
  for (int64_t sequence = 0; sequence < (lengths.are_totals ? lengths.count : out->dims[0]);
       ++sequence) {
    const int64_t tokens = attention_tokens_of(lengths, sequence).used;
    const int64_t span = params->source == BELAY_SLOTS_FROM_ROWS     ? 1
                         : params->source == BELAY_SLOTS_FROM_STARTS ? tokens
                                                                     : params->block_size;
    for (int64_t token = 0; token < tokens; ++token)
      BELAY_TRY(
          find_slot(params, &call->inputs[0], entries + token / span, sequence, token, slots++));
    entries += tokens > 0 ? belay_ceil_div(tokens, span) : 0;
  }
  return BELAY_OK;
}

const belay_kernel belay_kernel_token_slots = {.name = "token_slots", .run = find_slots};

static belay_status combine_rows(const belay_call *call) {
  const float *clip = call->inputs[0].data;
  if (call->inputs[0].numel > 0 && *clip != 1)
    return belay_fail(BELAY_KERNEL_FAULT, "kNopeClipAlpha is %g, but belay implements only 1",
                      (double)*clip);
  const belay_view *out = &call->outputs[0];
  char *to = out->data;
  for (int64_t row = 0; row < out->dims[0]; ++row) {
    for (const belay_view *part = call->inputs + 1; part < call->inputs + call->input_count;
         ++part) {
      const int64_t bytes = part->numel / out->dims[0] * belay_dtype_size(part->dtype);
      if (bytes > 0) memcpy(to, (const char *)part->data + row * bytes, (size_t)bytes);
      to += bytes;
    }
  }
  return BELAY_OK;
}

const belay_kernel belay_kernel_combine_rows = {
    .name = "combine_rows", .run = combine_rows, .flags = BELAY_KERNEL_MOVES};
