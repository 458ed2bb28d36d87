// Experts that are spread over ranks.
#include <math.h>

#include "aclnnop/aclnn_allto_allv_grouped_mat_mul.h"
#include "aclnnop/aclnn_grouped_mat_mul_allto_allv.h"
#include "aclnnop/aclnn_moe_distribute_combine.h"
#include "aclnnop/aclnn_moe_distribute_combine_add_rms_norm.h"
#include "aclnnop/aclnn_moe_distribute_dispatch.h"
#include "ops/collective/group.h"

enum { LOCAL = 3, HIDDEN = 200, WIDTH = 8, MOST_TOKENS = 40, TOP = 2 };
enum { CAPACITY = MAX_RANKS * MOST_TOKENS * TOP, BINS = MAX_RANKS * LOCAL };

static const aclDataType half = ACL_FLOAT16;

static aclTensor *handle_of(const test_tensor *tensor) { return tensor ? tensor->handle : NULL; }

// ---- Products by experts

typedef struct holder {
  int64_t sent[BINS], received[BINS];
  int64_t sent_sum, received_sum;
  test_tensor *x, *weight, *y, *regrouped, *second_weight, *back, *plain_weight, *plain_y;
} holder;

static aclIntArray *counts_of(const int64_t *counts) {
  test_dims list = {rank_count * LOCAL, {0}};
  memcpy(list.dims, counts, sizeof(int64_t) * BINS);
  return test_ints(list);
}

// The last rank is sent nothing if it `idles`.
static void draw_counts(holder *all, bool idles) {
  for (int64_t from = 0; from < rank_count; ++from)
    for (int64_t bin = 0; bin < rank_count * LOCAL; ++bin) {
      const int64_t to = bin / LOCAL;
      const int64_t count = idles && to == rank_count - 1 ? 0 : test_random_integer(0, 2) * 7;
      all[from].sent[bin] = all[to].received[from * LOCAL + bin % LOCAL] = count;
      all[from].sent_sum += count;
      all[to].received_sum += count;
    }
}

static void launch_products(holder *h, int version) {
  h->x = any_input(half, DIMS(h->sent_sum, HIDDEN), -1, 1);
  h->weight = any_input(half, DIMS(LOCAL, HIDDEN, WIDTH), -0.1, 0.1);
  h->second_weight = any_input(half, DIMS(LOCAL, 5, WIDTH), -1, 1);
  h->plain_weight = any_input(half, DIMS(4, HIDDEN), -0.1, 0.1);
  h->y = any_output(half, DIMS(h->received_sum, WIDTH));
  h->regrouped = any_output(half, DIMS(h->received_sum, HIDDEN));
  h->back = any_output(half, DIMS(h->sent_sum, 5));
  h->plain_y = any_output(half, DIMS(h->sent_sum, 4));
  aclIntArray *sent = counts_of(h->sent);
  aclIntArray *received = counts_of(h->received);
  aclTensor *x = h->x->handle, *y = h->y->handle, *plain_y = h->plain_y->handle;
  if (version == 1) {
    LAUNCH(aclnnAlltoAllvGroupedMatMul, x, h->weight->handle, NULL, NULL, x,
           h->plain_weight->handle, group, rank_count, sent, received, false, true, true, y,
           plain_y, h->regrouped->handle);
    LAUNCH(aclnnGroupedMatMulAlltoAllv, y, h->second_weight->handle, NULL, NULL, NULL, NULL, group,
           rank_count, received, sent, true, false, h->back->handle, NULL);
  } else {
    LAUNCH(aclnnAlltoAllvGroupedMatMulV2, x, h->weight->handle, NULL, NULL, NULL, NULL, group,
           "ccu", rank_count, sent, received, false, false, true, y, NULL, h->regrouped->handle);
    LAUNCH(aclnnGroupedMatMulAlltoAllvV2, y, h->second_weight->handle, NULL, NULL, x,
           h->plain_weight->handle, group, "ccu", rank_count, received, sent, true, true,
           h->back->handle, plain_y);
  }
}

// Follows the row `row` of `from` to its place `place` with an expert of `to`, and back.
static void follow_row(const holder *from, int64_t row, const holder *to, int64_t expert,
                       int64_t place) {
  const double *x = from->x->values + row * HIDDEN;
  double *y = to->y->values + place * WIDTH;
  memcpy(to->regrouped->values + place * HIDDEN, x, HIDDEN * sizeof *x);
  for (int64_t j = 0; j < WIDTH; ++j)
    y[j] = dot(x, to->weight->values + expert * HIDDEN * WIDTH + j, WIDTH, HIDDEN);
  for (int64_t j = 0; j < 5; ++j)
    from->back->values[row * 5 + j] =
        dot(y, to->second_weight->values + (expert * 5 + j) * WIDTH, 1, WIDTH);
  for (int64_t j = 0; j < 4; ++j)
    from->plain_y->values[row * 4 + j] = dot(x, from->plain_weight->values + j * HIDDEN, 1, HIDDEN);
}

static void test_products_by_experts(void **state) {
  (void)state;
  for (int version = 1; version <= 2; ++version) {
    holder all[MAX_RANKS] = {0};
    draw_counts(all, version == 2);
    FOR_EACH_RANK(rank) launch_products(&all[rank], version);
    wait_for_ranks();
    int64_t rows[MAX_RANKS] = {0};
    int64_t places[MAX_RANKS] = {0};
    for (int64_t bin = 0; bin < rank_count * LOCAL; ++bin)
      for (int64_t from = 0; from < rank_count; ++from)
        for (int64_t i = 0; i < all[from].sent[bin]; ++i)
          follow_row(&all[from], rows[from]++, &all[bin / LOCAL], bin % LOCAL,
                     places[bin / LOCAL]++);
    for (const holder *h = all; h < all + rank_count; ++h) {
      test_check(h->regrouped, 0);
      test_check(h->y, 1e-5);
      test_check(h->plain_y, 1e-5);
      test_check(h->back, 3e-3);
    }
  }
}

// ---- Dispatching and combining

typedef struct scene {
  int version;
  int mask_rank;
  bool quantizes, normalizes;
  int64_t shared_ranks;  // with one shared expert
  int64_t special;       // experts of each of the three kinds
} scene;

typedef struct member {
  int64_t tokens, own_experts;
  test_tensor *x, *ids, *mask, *weights, *smoothing, *shared, *alpha1, *alpha2, *constants;
  test_tensor *rows, *row_scales, *turns, *counts, *ends, *row_weights;
  test_tensor *answers, *out, *residual, *gamma, *normed, *rstd;
} member;

static member members[MAX_RANKS];

static int64_t routed_experts(const scene *s) { return (rank_count - s->shared_ranks) * LOCAL; }

static bool is_active(const member *m, int64_t token, int64_t k) {
  if (!m->mask) return true;
  if (m->mask->shape.rank == 1) return m->mask->values[token] != 0;
  const double *flags = m->mask->values + token * TOP;
  return k < TOP ? flags[k] != 0 : flags[0] + flags[1] != 0;
}

static void draw_member(const scene *s, int64_t rank) {
  member *m = &members[rank];
  const int64_t tokens = MOST_TOKENS - 9 * rank;
  const int64_t id_count = routed_experts(s) + 3 * s->special;
  const int64_t own = rank < s->shared_ranks ? 1 : LOCAL;
  *m = (member){tokens,
                own,
                any_input(half, DIMS(tokens, HIDDEN), -1, 1),
                any_input(ACL_INT32, DIMS(tokens, TOP), 0, 0),
                .weights = any_input(ACL_FLOAT, DIMS(tokens, TOP), 0, 1),
                .rows = any_output(s->quantizes ? ACL_INT8 : half, DIMS(CAPACITY, HIDDEN)),
                .row_scales = any_output(ACL_FLOAT, DIMS(CAPACITY)),
                .turns = any_output(ACL_INT32, DIMS(tokens * TOP + 5)),
                .counts = any_output(ACL_INT64, DIMS(own)),
                .ends = any_output(ACL_INT32, DIMS(own * rank_count)),
                .row_weights = any_output(ACL_FLOAT, DIMS(CAPACITY)),
                .answers = any_input(half, DIMS(CAPACITY, HIDDEN), -1, 1),
                .out = any_output(half, DIMS(tokens, 1, HIDDEN))};
  for (int64_t token = 0; token < tokens; ++token) {
    const int64_t first = test_random_integer(0, id_count - 1);
    m->ids->values[token * TOP] = (double)first;
    m->ids->values[token * TOP + 1] =
        (double)((first + test_random_integer(1, id_count - 1)) % id_count);
  }
  test_upload(m->ids);
  if (s->mask_rank > 0)
    m->mask = any_input(ACL_BOOL, s->mask_rank == 1 ? DIMS(tokens) : DIMS(tokens, TOP), 0, 1);
  if (s->quantizes)
    m->smoothing =
        any_input(ACL_FLOAT, DIMS((s->shared_ranks > 0) + routed_experts(s), HIDDEN), 1, 2);
  if (s->version > 1) m->shared = any_input(half, DIMS(tokens, HIDDEN), -1, 1);
  test_tensor **tables[] = {&m->alpha1, &m->alpha2, &m->constants};
  for (int i = 0; i < 3 && s->special > 0; ++i)
    *tables[i] = any_input(half, DIMS(s->special, HIDDEN), -1, 1);
}

#define GROUPS(s, rank) \
  group, rank_count, rank, routed_experts(s), "", 0, 0, 0, 1, (s)->shared_ranks
#define SPECIAL(s) (s)->special, (s)->special, (s)->special

static void dispatch(const scene *s, int64_t rank) {
  const member *m = &members[rank];
#define INPUTS \
  m->x->handle, m->ids->handle, handle_of(m->smoothing), handle_of(m->mask), m->weights->handle
#define MODES GROUPS(s, rank), s->quantizes ? 2 : 0, 0, s->version % 2
#define OUTPUTS                                                                                 \
  m->rows->handle, m->row_scales->handle, m->turns->handle, m->counts->handle, m->ends->handle, \
      NULL, m->row_weights->handle
  if (s->version == 1) LAUNCH(aclnnMoeDistributeDispatch, INPUTS, MODES, OUTPUTS);
  if (s->version == 2) LAUNCH(aclnnMoeDistributeDispatchV2, INPUTS, MODES, "", OUTPUTS);
  if (s->version == 3)
    LAUNCH(aclnnMoeDistributeDispatchV3, INPUTS, NULL, MODES, "", SPECIAL(s), OUTPUTS);
  if (s->version == 4)
    LAUNCH(aclnnMoeDistributeDispatchV4, INPUTS, NULL, NULL, MODES, "fullmesh", SPECIAL(s),
           OUTPUTS);
#undef INPUTS
#undef MODES
}

#define INPUTS \
  m->answers->handle, m->ids->handle, m->turns->handle, m->ends->handle, m->weights->handle
#define OPTIONS NULL, handle_of(m->mask), NULL, NULL, NULL, m->row_weights->handle
#define TABLES \
  NULL, m->x->handle, handle_of(m->alpha1), handle_of(m->alpha2), handle_of(m->constants)
#define MODES GROUPS(s, rank), 0, 0, 0, 0

static void combine(const scene *s, int64_t rank) {
  const member *m = &members[rank];
  aclTensor *shared = handle_of(m->shared), *out = m->out->handle;
  if (s->version == 1) LAUNCH(aclnnMoeDistributeCombine, INPUTS, OPTIONS, MODES, out);
  if (s->version == 2) LAUNCH(aclnnMoeDistributeCombineV2, INPUTS, OPTIONS, shared, MODES, "", out);
  if (s->version == 3)
    LAUNCH(aclnnMoeDistributeCombineV3, INPUTS, OPTIONS, shared, TABLES, MODES, "", SPECIAL(s),
           out);
  if (s->version == 4)
    LAUNCH(aclnnMoeDistributeCombineV4, INPUTS, OPTIONS, shared, TABLES, NULL, MODES, "",
           SPECIAL(s), out);
}

static void combine_and_normalize(const scene *s, int64_t rank) {
  member *m = &members[rank];
  m->residual = any_input(half, m->out->shape, -1, 1);
  m->gamma = any_input(half, DIMS(HIDDEN), -1, 1);
  m->normed = any_output(half, m->out->shape);
  m->rstd = any_output(ACL_FLOAT, DIMS(m->tokens, 1, 1));
  aclTensor *residual = m->residual->handle, *gamma = m->gamma->handle;
  if (s->version == 2)
    LAUNCH(aclnnMoeDistributeCombineAddRmsNorm, INPUTS, residual, gamma, OPTIONS, m->shared->handle,
           MODES, "", 0.25F, m->normed->handle, m->rstd->handle, m->out->handle);
  else
    LAUNCH(aclnnMoeDistributeCombineAddRmsNormV2, INPUTS, residual, gamma, OPTIONS,
           m->shared->handle, TABLES, MODES, "", 0.25F, SPECIAL(s), m->normed->handle,
           m->rstd->handle, m->out->handle);
}

// The token becomes row `row` of `to`, whose answer comes back with `weight`.
static void deliver(const member *from, int64_t token, double weight, int64_t smoothing_row,
                    const member *to, int64_t row) {
  double *values = to->rows->values + row * HIDDEN;
  double largest = 0;
  for (int64_t j = 0; j < HIDDEN; ++j) {
    values[j] = from->x->values[token * HIDDEN + j];
    if (from->smoothing) values[j] *= from->smoothing->values[smoothing_row * HIDDEN + j];
    largest = fmax(largest, fabs(values[j]));
    from->out->values[token * HIDDEN + j] += weight * to->answers->values[row * HIDDEN + j];
  }
  for (int64_t j = 0; from->smoothing && j < HIDDEN; ++j) values[j] *= 127 / largest;
  to->row_scales->values[row] = largest / 127;
  to->row_weights->values[row] = weight;
}

static void predict_rows(const scene *s, int64_t rank) {
  const member *to = &members[rank];
  const bool is_shared = rank < s->shared_ranks;
  for (int64_t bin = 0, row = 0, start = 0; bin < to->own_experts * rank_count; ++bin) {
    const int64_t expert = bin / rank_count;
    const member *from = &members[bin % rank_count];
    const int64_t id = (rank - s->shared_ranks) * LOCAL + expert;
    for (int64_t at = 0, turn = 0; at < from->tokens * TOP; ++at) {
      if (is_shared && at % TOP == 0 && bin % s->shared_ranks == rank &&
          is_active(from, at / TOP, TOP))
        deliver(from, at / TOP, 1, 0, to, row++);
      if (is_shared || from->ids->values[at] != (double)id || !is_active(from, at / TOP, at % TOP))
        continue;
      deliver(from, at / TOP, from->weights->values[at], (s->shared_ranks > 0) + id, to, row++);
      from->turns->values[at] = (double)turn++;
    }
    to->ends->values[bin] = (double)row;
    to->counts->values[expert] = (double)(s->version % 2 ? row - start : row);
    if (bin % rank_count == rank_count - 1) start = row;
  }
}

static void predict_local_terms(const scene *s, const member *m) {
  for (int64_t at = 0; at < m->out->numel; ++at) {
    const int64_t token = at / HIDDEN;
    for (int64_t k = 0; k < TOP && s->special > 0; ++k) {
      const int64_t past = (int64_t)m->ids->values[token * TOP + k] - routed_experts(s);
      if (past < s->special || !is_active(m, token, k)) continue;
      const int64_t entry = (past - 2 * s->special) * HIDDEN + at % HIDDEN;
      const double x = m->x->values[at];
      m->out->values[at] +=
          m->weights->values[token * TOP + k] *
          (past < 2 * s->special ? x
                                 : m->alpha1->values[entry] * x +
                                       m->alpha2->values[entry] * m->constants->values[entry]);
    }
    m->out->values[at] +=
        (m->shared ? m->shared->values[at] : 0) + (m->residual ? m->residual->values[at] : 0);
  }
}

static void check_norm(const member *m) {
  for (int64_t token = 0; token < m->tokens; ++token) {
    const double *sum = m->out->values + token * HIDDEN;
    const double rstd = m->rstd->values[token] = 1 / sqrt(dot(sum, sum, 1, HIDDEN) / HIDDEN + 0.25);
    for (int64_t j = 0; j < HIDDEN; ++j)
      m->normed->values[token * HIDDEN + j] = sum[j] * rstd * m->gamma->values[j];
  }
  test_check(m->rstd, 2e-3);
  test_check(m->normed, 3e-3);
}

static void check_member(const scene *s, const member *m) {
  predict_local_terms(s, m);
  test_check(m->turns, 0);
  test_check(m->counts, 0);
  test_check(m->ends, 0);
  test_check(m->row_weights, 0);
  test_check(m->out, s->normalizes ? 2e-3 : 1e-5);
  if (s->normalizes) check_norm(m);
  if (!s->quantizes) {
    test_check(m->rows, 0);
    return;
  }
  test_check(m->row_scales, 1e-7);
  const double *got = test_download(m->rows);
  for (int64_t at = 0; at < m->rows->numel; ++at)
    assert_true(fabs(got[at] - m->rows->values[at]) < 0.5001);
}

static void test_dispatch_and_combine(void **state) {
  (void)state;
  const scene scenes[] = {
      {.version = 1},
      {1, .quantizes = true},
      {2, .mask_rank = 1, .shared_ranks = rank_count - 1},
      {2, .normalizes = true},
      {3, .mask_rank = 2, .special = 2},
      {3, .normalizes = true, .special = 1},
      {4, .mask_rank = 2, .quantizes = true, .shared_ranks = rank_count / 2, .special = 1}};
  for (const scene *s = scenes; s < scenes + BELAY_COUNT_OF(scenes); ++s) {
    FOR_EACH_RANK(rank) {
      draw_member(s, rank);
      dispatch(s, rank);
      (s->normalizes ? combine_and_normalize : combine)(s, rank);
    }
    wait_for_ranks();
    for (int64_t rank = 0; rank < rank_count; ++rank) predict_rows(s, rank);
    for (int64_t rank = 0; rank < rank_count; ++rank) check_member(s, &members[rank]);
    test_release_all();
  }
}

// This ends the communicator, so it comes last.
static void test_a_bad_id_on_one_rank_fails_all(void **state) {
  (void)state;
  const scene s = {.version = 2};
  FOR_EACH_RANK(rank) draw_member(&s, rank);
  members[rank_count - 1].ids->values[3] = 99;
  test_upload(members[rank_count - 1].ids);
  FOR_EACH_RANK(rank) dispatch(&s, rank);
  FOR_EACH_RANK(rank) {
    if (rank == rank_count - 1)
      assert_fails(aclrtSynchronizeStream(NULL), 507035, "expertIds has 99 for token 1");
    else
      assert_fails(aclrtSynchronizeStream(NULL), 507000, "rank 2 (process");
  }
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(test_products_by_experts),
      TEST_CASE(test_dispatch_and_combine),
      TEST_CASE(test_a_bad_id_on_one_rank_fails_all),
  };
  return RANKS_MAIN(cases);
}
