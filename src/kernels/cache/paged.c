#include "kernels/cache/paged.h"

#include <inttypes.h>

#include "base/arith.h"
#include "kernels/convert.h"
#include "kernels/walk.h"

enum { SLOT_OF_ZEROS = -1, NO_SLOT = -2 };

// ---- Moving tokens

// One token's elements, in a cache or outside.
typedef struct token_place {
  char *data;
  int64_t part_stride, stride;
} token_place;

static token_place place_in(const belay_view *view, int64_t offset) {
  const int64_t *strides = view->strides + view->rank - 2;
  return (token_place){belay_view_at(view, offset), strides[0], strides[1]};
}

static token_place slot_place(const belay_view *cache, int64_t slot) {
  return place_in(
      cache, slot / cache->dims[1] * cache->strides[0] + slot % cache->dims[1] * cache->strides[1]);
}

static void copy_token(const belay_view *tokens, token_place to, token_place from) {
  int64_t parts = tokens->dims[1], width = tokens->dims[2];
  const int64_t size = belay_dtype_size(tokens->dtype);
  const bool has_runs = to.stride == 1 && from.stride == 1;
  if (has_runs && to.part_stride == width && from.part_stride == width) {
    width *= parts;
    parts = 1;
  }
  for (int64_t part = 0; part < parts; ++part) {
    char *target = to.data + part * to.part_stride * size;
    const char *source = from.data + part * from.part_stride * size;
    if (has_runs)
      memcpy(target, source, (size_t)(width * size));
    else
      belay_converter(tokens->dtype, tokens->dtype)(width, target, to.stride, source, from.stride);
  }
}

typedef struct cache_write {
  const belay_call *call;
  int64_t share_count;
} cache_write;

// Threads share out runs of slots and not tokens, so that writes to one slot stay in order.
static belay_status write_shares(void *context, int64_t begin, int64_t end) {
  enum { RUN = 8 };
  const cache_write *work = context;
  const belay_view *slots = work->call->inputs;
  for (int32_t i = 0; i < work->call->output_count; ++i) {
    const belay_view *tokens = &work->call->inputs[1 + i], *cache = &work->call->outputs[i];
    for (int64_t token = 0; tokens->numel > 0 && token < slots->numel; ++token) {
      const int64_t slot = belay_view_index(slots, token);
      const int64_t share = slot / RUN % work->share_count;
      if (slot < 0 || share < begin || share >= end) continue;
      copy_token(tokens, slot_place(cache, slot), place_in(tokens, token * tokens->strides[0]));
    }
  }
  return BELAY_OK;
}

static belay_status write_cache(const belay_call *call) {
  const int64_t capacity = belay_dims_product(call->outputs->dims, 2);
  for (int64_t token = 0; token < call->inputs->numel; ++token)
    if (belay_view_index(call->inputs, token) >= capacity)
      return belay_fail(BELAY_KERNEL_FAULT,
                        "slotMapping holds %" PRId64 " for token %" PRId64
                        ", but must be below %" PRId64 ", the number of slots in the cache",
                        belay_view_index(call->inputs, token), token, capacity);
  const int64_t worthwhile = 1 + call->inputs[1].numel / belay_grain(1) / 2;
  cache_write work = {call, belay_min(worthwhile, belay_thread_count())};
  return belay_parallel_for(work.share_count, 1, write_shares, &work);
}

const belay_kernel belay_kernel_write_cache = {.name = "write_cache",
                                               .run = write_cache,
                                               .flags = BELAY_KERNEL_MOVES,
                                               .strided = BELAY_ALL_OPERANDS & ~BELAY_INPUT(0),
                                               .updates = BELAY_ALL_OUTPUTS};

static belay_status read_range(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  uint64_t zero[2] = {0};
  for (int32_t i = 0; i < call->output_count; ++i) {
    const belay_view *cache = &call->inputs[1 + i], *tokens = &call->outputs[i];
    for (int64_t token = begin; tokens->numel > 0 && token < end; ++token) {
      const int64_t slot = belay_view_index(call->inputs, token);
      if (slot == NO_SLOT) continue;
      copy_token(
          tokens, place_in(tokens, token * tokens->strides[0]),
          slot == SLOT_OF_ZEROS ? (token_place){(char *)zero, 0, 0} : slot_place(cache, slot));
    }
  }
  return BELAY_OK;
}

static belay_status read_cache(const belay_call *call) {
  const int64_t count = call->inputs->numel;
  return belay_parallel_for(count, belay_grain(call->outputs->numel / count / 2), read_range,
                            (void *)call);
}

const belay_kernel belay_kernel_read_cache = {.name = "read_cache",
                                              .run = read_cache,
                                              .flags = BELAY_KERNEL_MOVES,
                                              .strided = BELAY_ALL_OPERANDS & ~BELAY_INPUT(0),
                                              .updates = BELAY_ALL_OUTPUTS};

// ---- Finding slots

static belay_status list_slots(const belay_call *call) {
  const belay_paging *paging = call->params;
  const belay_view *table = &call->inputs[0], *lengths = &call->inputs[1];
  const belay_view *starts = &call->inputs[2];
  int64_t *slots = call->outputs->data, token = 0;
  for (int64_t sequence = 0; sequence < table->dims[0]; ++sequence) {
    const int64_t before = paging->has_totals ? belay_view_index(lengths, sequence) : 0;
    const int64_t after = belay_view_index(lengths, sequence + paging->has_totals);
    const int64_t start = belay_view_present(starts) ? belay_view_index(starts, sequence) : 0;
    if (before < 0 || after < before || start < 0)
      return belay_fail(BELAY_KERNEL_FAULT,
                        "seqLens and seqOffset give sequence %" PRId64 " the tokens from %" PRId64
                        " to %" PRId64 " at offset %" PRId64 ", but must rise and not be negative",
                        sequence, before, after, start);
    const int64_t first = belay_min(start / paging->block_size, table->dims[1]);
    for (int64_t j = 0; j < after - before && token < call->outputs->numel; ++j) {
      const int64_t page = first + j / paging->block_size;
      const int64_t block =
          page < table->dims[1] ? belay_view_index(table, sequence * table->dims[1] + page) : -1;
      slots[token++] = block >= 0 && block < paging->block_count
                           ? block * paging->block_size + j % paging->block_size
                           : SLOT_OF_ZEROS;
    }
  }
  while (token < call->outputs->numel) slots[token++] = NO_SLOT;
  return BELAY_OK;
}

const belay_kernel belay_kernel_list_slots = {.name = "list_slots", .run = list_slots};

// The position that entry `i` of the batch moves to. Nonsense wraps, and is refused afterwards.
static int64_t next_position(const belay_call *call, int64_t i) {
  const belay_view *accepted = &call->inputs[BELAY_STEP_ACCEPTED];
  if (!belay_view_present(accepted)) return belay_view_index(&call->outputs[BELAY_STEP_LENGTHS], i);
  return (int64_t)((uint64_t)belay_view_index(&call->outputs[BELAY_STEP_POSITIONS], i) + 1 +
                   (uint64_t)belay_view_index(accepted, i / call->inputs->dims[1]));
}

// The token before the first that was not accepted, which has the least value, counting round.
static int64_t last_accepted(const int64_t *sampled, int64_t count) {
  int64_t end = count, least = -1;
  for (int64_t j = count - 1; j >= 0; --j)
    if (sampled[j] <= least) least = sampled[end = j];
  return sampled[(end + count - 1) % count];
}

static void advance_entry(const belay_call *call, int64_t i, int64_t position) {
  const belay_step_params *params = call->params;
  const belay_view *in = call->inputs, *table = &in[BELAY_STEP_TABLE];
  const bool speculates = belay_view_present(&in[BELAY_STEP_ACCEPTED]);
  const int64_t each = in->dims[1], sequence = i / each;
  const int64_t row = sequence * table->dims[1], page = position / params->block_size;
  // Without speculation, an NPU adds the start of the row to the block, and not to its place.
  const uint64_t block = speculates ? (uint64_t)belay_view_index(table, row + page)
                                    : (uint64_t)belay_view_index(table, page) + (uint64_t)row;
  const int64_t values[] = {
      [BELAY_STEP_TOKENS] = i % each ? belay_view_index(&in[BELAY_STEP_DRAFTS], i - sequence - 1)
                                     : last_accepted((const int64_t *)in->data + i, each),
      [BELAY_STEP_POSITIONS] = position,
      [BELAY_STEP_LENGTHS] = position + 1,
      [BELAY_STEP_SLOTS] = (int64_t)(block * (uint64_t)params->block_size +
                                     (uint64_t)(position % params->block_size))};
  for (int j = 0; j < call->output_count; ++j) ((int64_t *)call->outputs[j].data)[i] = values[j];
}

static belay_status advance_step(const belay_call *call) {
  const belay_step_params *params = call->params;
  const belay_view *out = call->outputs;
  const int64_t count = call->inputs[BELAY_STEP_SAMPLED].numel;
  const int64_t room = call->inputs[BELAY_STEP_TABLE].dims[1] * params->block_size;
  int64_t *positions = call->scratch->data;
  for (int64_t i = 0; i < count; ++i) {
    positions[i] = next_position(call, i);
    if (positions[i] < 0 || positions[i] >= room)
      return belay_fail(BELAY_KERNEL_FAULT,
                        "entry %" PRId64 " would move to position %" PRId64
                        ", but blockTables has room for those from 0 to %" PRId64,
                        i, positions[i], room - 1);
  }
  for (int64_t i = 0; i < count; ++i) advance_entry(call, i, positions[i]);
  for (int64_t i = count; i < out->numel; i += params->padding_step) {
    ((int64_t *)out[BELAY_STEP_TOKENS].data)[i] = 0;
    ((int64_t *)out[BELAY_STEP_POSITIONS].data)[i] = 0;
    ((int64_t *)out[BELAY_STEP_SLOTS].data)[i] = -1;
  }
  return BELAY_OK;
}

const belay_kernel belay_kernel_advance_step = {
    .name = "advance_step", .run = advance_step, .updates = BELAY_ALL_OUTPUTS};
