#include "kernels/collective/routing.h"

#include <inttypes.h>
#include <string.h>

// ---- Where tokens go

enum { NO_BIN = -1 };

typedef struct routing {
  const belay_expert_layout *layout;
  const int32_t *ids;
  const belay_view *mask;
  int64_t k;
  int64_t width;  // slots of a token
  int64_t slot_count;
} routing;

static bool is_active(const routing *r, int64_t token, int64_t column) {
  if (!belay_view_present(r->mask)) return true;
  const uint8_t *flags = r->mask->data;
  if (r->mask->rank == 1) return flags[token];
  if (column < r->k) return flags[token * r->k + column];
  for (int64_t i = 0; i < r->k; ++i)
    if (flags[token * r->k + i]) return true;
  return false;
}

static int64_t routed_count(const belay_expert_layout *layout) {
  return (layout->rank_count - layout->shared_rank_count) * layout->local_count;
}

// A bin is one expert of one rank.
static int64_t bin_of(const routing *r, int64_t slot) {
  const belay_expert_layout *layout = r->layout;
  const int64_t token = slot / r->width;
  const int64_t column = slot % r->width;
  if (!is_active(r, token, column)) return NO_BIN;
  if (column >= r->k) {
    const int64_t copies = layout->shared_rank_count / layout->shared_count;
    return ((column - r->k) * copies + layout->rank % copies) * layout->local_count;
  }
  const int64_t id = r->ids[token * r->k + column];
  return id < routed_count(layout) ? layout->shared_rank_count * layout->local_count + id : NO_BIN;
}

static belay_status classify(const routing *r, int64_t *out_special) {
  const belay_expert_layout *layout = r->layout;
  const int64_t first_copy = routed_count(layout) + layout->zero_count;
  const int64_t first_constant = first_copy + layout->copy_count;
  for (int64_t i = 0; i < r->slot_count / r->width * r->k; ++i) {
    const int64_t id = is_active(r, i / r->k, i % r->k) ? r->ids[i] : 0;
    if (id < 0 || id >= first_constant + layout->constant_count)
      return belay_fail(BELAY_KERNEL_FAULT,
                        "expertIds has %" PRId64 " for token %" PRId64
                        ", but must be from 0 to %" PRId64,
                        id, i / r->k, first_constant + layout->constant_count - 1);
    out_special[i] = id < first_copy ? 0 : id < first_constant ? 1 : 2 + id - first_constant;
  }
  return BELAY_OK;
}

// Counts each bin, and leaves each slot's turn in `rows`.
static void count_bins(const routing *r, const belay_view *out) {
  int64_t *counts = memset(out[BELAY_ROUTE_COUNTS].data, 0,
                           (size_t)out[BELAY_ROUTE_COUNTS].numel * sizeof *counts);
  int64_t *rows = out[BELAY_ROUTE_ROWS].data;
  int64_t *experts = out[BELAY_ROUTE_EXPERTS].data;
  int32_t *turns = out[BELAY_ROUTE_TURNS].data;
  for (int64_t slot = 0; slot < r->slot_count; ++slot) {
    const int64_t bin = bin_of(r, slot);
    const int64_t column = slot % r->width;
    const int64_t at = slot / r->width * r->k + column;
    rows[slot] = bin == NO_BIN ? 0 : counts[bin]++;
    experts[slot] = bin == NO_BIN    ? 0
                    : column >= r->k ? column - r->k
                                     : r->layout->shared_count + r->ids[at];
    if (column < r->k) turns[at] = (int32_t)rows[slot];
  }
}

static belay_status place_slots(const routing *r, const belay_view *out) {
  const int64_t *counts = out[BELAY_ROUTE_COUNTS].data;
  const int64_t bin_count = out[BELAY_ROUTE_COUNTS].numel;
  int64_t *starts = belay_scratch_push((size_t)bin_count * sizeof *starts);
  if (!starts) return BELAY_OUT_OF_MEMORY;
  for (int64_t bin = 0, sum = 0; bin < bin_count; sum += counts[bin++]) starts[bin] = sum;
  int64_t *rows = out[BELAY_ROUTE_ROWS].data;
  int64_t *slots = out[BELAY_ROUTE_SLOTS].data;
  for (int64_t row = 0; row < r->slot_count; ++row) slots[row] = 0;
  for (int64_t slot = 0; slot < r->slot_count; ++slot) {
    const int64_t bin = bin_of(r, slot);
    rows[slot] = bin == NO_BIN ? r->slot_count : starts[bin] + rows[slot];
    if (bin != NO_BIN) slots[rows[slot]] = slot;
  }
  belay_scratch_pop(starts);
  return BELAY_OK;
}

static belay_status route_tokens(const belay_call *call) {
  const belay_view *ids = &call->inputs[BELAY_ROUTE_IDS];
  const belay_view *rows = &call->outputs[BELAY_ROUTE_ROWS];
  const routing r = {call->params, ids->data,     &call->inputs[BELAY_ROUTE_MASK],
                     ids->dims[1], rows->dims[1], rows->numel};
  BELAY_TRY(classify(&r, call->outputs[BELAY_ROUTE_SPECIAL].data));
  count_bins(&r, call->outputs);
  const belay_view *earlier = &call->inputs[BELAY_ROUTE_EARLIER];
  if (earlier->numel > 0 && memcmp(earlier->data, call->outputs[BELAY_ROUTE_TURNS].data,
                                   (size_t)earlier->numel * sizeof(int32_t)) != 0)
    return belay_fail(
        BELAY_KERNEL_FAULT,
        "expandIdx is not what the dispatch gives for this expertIds and xActiveMask");
  return place_slots(&r, call->outputs);
}

const belay_kernel belay_kernel_route_tokens = {
    .name = "route_tokens", .run = route_tokens, .kind = BELAY_TASK_AI_CPU};

// ---- Between the order of ranks and that of experts

static belay_status sum_counts(const belay_call *call, bool reads_ends) {
  const belay_view *out = call->outputs;
  const int64_t capacity = out[BELAY_REGROUP_SOURCES].numel;
  const int64_t rank_count = out[BELAY_REGROUP_RANK_COUNTS].numel;
  const int64_t expert_count = out[BELAY_REGROUP_EXPERT_COUNTS].numel;
  int64_t *by_rank = memset(out[BELAY_REGROUP_RANK_COUNTS].data, 0, (size_t)rank_count * 8);
  int64_t *by_expert = memset(out[BELAY_REGROUP_EXPERT_COUNTS].data, 0, (size_t)expert_count * 8);
  int32_t *ends = out[BELAY_REGROUP_ENDS].data;
  for (int64_t i = 0, sum = 0; i < expert_count * rank_count; ++i) {
    const int64_t expert = i / rank_count;
    const int64_t rank = i % rank_count;
    const int64_t count = reads_ends
                              ? ((const int32_t *)call->inputs->data)[i] - sum
                              : ((const int64_t *)call->inputs->data)[rank * expert_count + expert];
    if (count < 0 || count > capacity - sum)
      return belay_fail(BELAY_KERNEL_FAULT,
                        "local expert %" PRId64 " has %" PRId64 " rows of rank %" PRId64
                        ", but must have from 0 to %" PRId64 ", for which there is still room",
                        expert, count, rank, capacity - sum);
    by_rank[rank] += count;
    by_expert[expert] += count;
    sum += count;
    ends[i] = (int32_t)sum;
  }
  return BELAY_OK;
}

static belay_status regroup_rows(const belay_call *call) {
  const belay_regrouping *params = call->params;
  BELAY_TRY(sum_counts(call, params->reads_ends));
  const belay_view *out = call->outputs;
  const int64_t capacity = out[BELAY_REGROUP_SOURCES].numel;
  const int64_t rank_count = out[BELAY_REGROUP_RANK_COUNTS].numel;
  const int32_t *ends = out[BELAY_REGROUP_ENDS].data;
  int64_t *sources = out[BELAY_REGROUP_SOURCES].data;
  int64_t travelling = 0;
  for (int64_t rank = 0; rank < rank_count; ++rank)
    for (int64_t i = rank; i < out[BELAY_REGROUP_ENDS].numel; i += rank_count)
      for (int64_t row = i > 0 ? ends[i - 1] : 0; row < ends[i]; ++row, ++travelling)
        sources[params->for_experts ? row : travelling] = params->for_experts ? travelling : row;
  for (; travelling < capacity; ++travelling)
    sources[travelling] = params->for_experts ? capacity : 0;
  return BELAY_OK;
}

const belay_kernel belay_kernel_regroup_rows = {
    .name = "regroup_rows", .run = regroup_rows, .kind = BELAY_TASK_AI_CPU};
