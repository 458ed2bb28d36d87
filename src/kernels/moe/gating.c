#include "kernels/moe/gating.h"

#include <inttypes.h>

#include "base/arith.h"
#include "kernels/index/indexed.h"
#include "kernels/norm/spans.h"
#include "kernels/sampling/ranking.h"

// A thread's buffers. Each has room for a value per expert.
typedef struct gate {
  const belay_ranking_loops *loops;
  float *biased, *group_scores;
  int32_t *keys, *group_keys, *best;  // the best groups, and then the best experts
} gate;

enum { GATE_BUFFERS = 5 };

// Leaves keys only to the experts of the best groups.
static void rule_out_groups(const gate *g, const belay_gating_params *params, const float *scores,
                            int64_t expert_count) {
  const int64_t size = expert_count / params->group_count;
  for (int64_t group = 0; group < params->group_count; ++group) {
    int32_t best[2];
    g->loops->take_largest(size, g->keys + group * size, 1 + params->sums_two, best);
    const float *members = scores + group * size;
    g->group_scores[group] = members[best[0]] + (params->sums_two ? members[best[1]] : 0);
  }
  g->loops->make_keys(params->group_count, g->group_scores, g->group_keys);
  g->loops->take_largest(params->group_count, g->group_keys, params->kept_groups, g->best);
  for (int64_t i = 0; i < expert_count; ++i) g->keys[i] = BELAY_NO_KEY;
  for (int64_t i = 0; i < params->kept_groups; ++i)
    g->loops->make_keys(size, scores + g->best[i] * size, g->keys + g->best[i] * size);
}

static void choose_for_token(const belay_call *call, const gate *g, int64_t token) {
  const belay_gating_params *params = call->params;
  const int64_t expert_count = call->inputs[0].dims[1], k = call->outputs[0].dims[1];
  const float *scores = (const float *)call->inputs[0].data + token * expert_count;
  const float *ranked = scores;
  if (belay_view_present(&call->inputs[1])) {
    BELAY_ISA_SELECT(belay_spans)->add(expert_count, scores, call->inputs[1].data, g->biased);
    ranked = g->biased;
  }
  g->loops->make_keys(expert_count, ranked, g->keys);
  if (params->kept_groups < params->group_count) rule_out_groups(g, params, ranked, expert_count);

  float *weights = (float *)call->outputs[0].data + token * k;
  g->loops->take_largest(expert_count, g->keys, k, g->best);
  float sum = 0;
  for (int64_t j = 0; j < k; ++j) sum += scores[g->best[j]];
  const float divisor = params->normalizes ? sum + params->eps : 1;
  for (int64_t j = 0; j < k; ++j) weights[j] = scores[g->best[j]] / divisor * params->scale;
  memcpy((int32_t *)call->outputs[1].data + token * k, g->best, (size_t)k * sizeof *g->best);
}

static belay_status choose_for_tokens(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const int64_t size = call->inputs[0].dims[1];
  int32_t *memory = belay_scratch_push((size_t)size * GATE_BUFFERS * sizeof *memory);
  if (!memory) return BELAY_OUT_OF_MEMORY;
  const gate g = {BELAY_ISA_SELECT(belay_ranking),
                  (float *)memory,
                  (float *)memory + size,
                  memory + 2 * size,
                  memory + 3 * size,
                  memory + 4 * size};
  for (int64_t token = begin; token < end; ++token) choose_for_token(call, &g, token);
  belay_scratch_pop(memory);
  return BELAY_OK;
}

static belay_status choose_experts(const belay_call *call) {
  const int64_t *dims = call->inputs[0].dims;
  return belay_parallel_for(dims[0], belay_grain(dims[1] * call->outputs[0].dims[1]),
                            choose_for_tokens, (void *)call);
}

const belay_kernel belay_kernel_choose_experts = {
    .name = "choose_experts", .run = choose_experts, .flags = BELAY_KERNEL_READS_ALL};

static belay_status list_experts(const belay_call *call) {
  const int64_t expert_count = call->inputs->dims[1], k = call->outputs->dims[1];
  for (int64_t token = 0; token < call->inputs->dims[0]; ++token) {
    const uint8_t *marks = (const uint8_t *)call->inputs->data + token * expert_count;
    int32_t *experts = (int32_t *)call->outputs->data + token * k;
    int64_t count = 0;
    for (int64_t expert = 0; expert < expert_count; ++expert) {
      if (count < k) experts[count] = (int32_t)expert;
      count += marks[expert] != 0;
    }
    if (count != k)
      return belay_fail(BELAY_KERNEL_FAULT,
                        "routingMap marks %" PRId64 " experts for token %" PRId64
                        ", but must mark %" PRId64 ", the number of rows for each token",
                        count, token, k);
  }
  return BELAY_OK;
}

const belay_kernel belay_kernel_list_experts = {
    .name = "list_experts", .run = list_experts, .flags = BELAY_KERNEL_READS_ALL};

static belay_status balance_experts(const belay_call *call) {
  const belay_balance_params *params = call->params;
  const belay_view *experts = &call->inputs[0], *table = &call->inputs[1];
  for (int64_t i = 0; i < experts->numel; ++i) {
    const int64_t expert = belay_view_index(experts, i);
    if (expert < 0 || expert >= table->dims[0])
      return belay_fail_index("expertIds", expert, 0, 0, table->dims[0] - 1);
    const int32_t *row = (const int32_t *)table->data + expert * table->dims[1];
    if (row[0] < 1 || row[0] >= table->dims[1])
      return belay_fail(BELAY_KERNEL_FAULT,
                        "eplbTable gives expert %" PRId64
                        " %d copies, but must give it from 1 to %" PRId64,
                        expert, row[0], table->dims[1] - 1);
    const int64_t copy = params->by_token
                             ? i / experts->dims[1] % row[0]
                             : params->rank / belay_ceil_div(params->rank_count, row[0]);
    ((int32_t *)call->outputs->data)[i] = row[1 + copy];
  }
  return BELAY_OK;
}

const belay_kernel belay_kernel_balance_experts = {.name = "balance_experts",
                                                   .run = balance_experts};
