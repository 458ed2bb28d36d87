#include "ops/sampling/sampling.h"

#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/sampling/sampling.h"
#include "ops/outputs.h"
#include "ops/shape/shape.h"

static belay_status check_scores(const belay_tensor *scores, belay_tensors settings) {
  BELAY_TRY(belay_expect_rank(scores, 2, 2));
  BELAY_TRY(belay_expect_range("the vocabulary's size", scores->shape.dims[1], 1, INT32_MAX / 2));
  for (int64_t i = 0; i < settings.count; ++i)
    BELAY_TRY(belay_expect_numel(settings.items[i], scores->shape.dims[0]));
  return BELAY_OK;
}

static const belay_tensor *scratch_for(belay_executor *ex, const belay_tensor *scores,
                                       int64_t words) {
  const int64_t worthwhile = belay_ceil_div(belay_tensor_numel(scores), belay_grain(words));
  const int64_t threads =
      belay_min(belay_min(belay_thread_count(), scores->shape.dims[0]), worthwhile);
  return belay_temporary(ex, ACL_INT32, BELAY_SHAPE(threads, words, scores->shape.dims[1]));
}

belay_status belay_plan_top_k_top_p(belay_executor *ex, const belay_tensor *logits,
                                    const belay_tensor *p, const belay_tensor *k,
                                    const belay_tensor *out) {
  if (!p && !k) return belay_fail(BELAY_NULL_ARGUMENT, "p and k are null, but one must be given");
  BELAY_TRY(check_scores(logits, BELAY_TENSORS(p, k)));
  return belay_record(ex, &belay_kernel_top_k_top_p,
                      .inputs = BELAY_TENSORS(logits, k, belay_cast(ex, p, ACL_FLOAT)),
                      .outputs = BELAY_TENSORS(belay_output_view(ex, out, logits, &logits->shape)),
                      .scratch = BELAY_TENSORS(scratch_for(ex, logits, BELAY_FILTER_WORDS)));
}

belay_status belay_plan_sample(belay_executor *ex, belay_sampling s) {
  enum { LARGEST_K = 1024, K_ALIGNMENT = 8 };
  BELAY_TRY(check_scores(s.scores, BELAY_TENSORS(s.k, s.p, s.min_p)));
  BELAY_TRY(belay_expect_range("ksMax", s.largest_k, 1, INT64_MAX));
  BELAY_TRY(belay_expect_numel(s.choice, s.scores->shape.dims[0]));
  // With the lists, the caller draws a token itself, and may have put its seeds here.
  if (s.wants_lists && s.noise && s.noise->dtype == ACL_INT64) s.noise = NULL;
  BELAY_TRY(belay_expect_dtype(s.noise, BELAY_DTYPE(ACL_FLOAT)));
  BELAY_TRY(belay_expect_shape(s.noise, &s.scores->shape));
  BELAY_TRY(belay_choose_output("logitsTopKPSelect", s.wants_scores, &s.kept_scores));
  BELAY_TRY(belay_choose_output("logitsIdx", s.wants_lists, &s.tokens));
  BELAY_TRY(belay_choose_output("logitsSortMasked", s.wants_lists, &s.probabilities));
  const belay_tensors outputs = BELAY_TENSORS(s.choice, s.kept_scores, s.tokens, s.probabilities);
  for (int64_t i = 1; i < outputs.count; ++i)
    BELAY_TRY(belay_expect_shape(outputs.items[i], &s.scores->shape));
  const belay_sample_params params = {
      belay_round_up(belay_min(s.largest_k, LARGEST_K), K_ALIGNMENT), (float)s.eps, s.has_logits};
  return belay_record(ex, &belay_kernel_sample_tokens,
                      .inputs = BELAY_TENSORS(s.scores, s.k, belay_cast(ex, s.p, ACL_FLOAT),
                                              belay_cast(ex, s.min_p, ACL_FLOAT), s.noise),
                      .outputs = outputs,
                      .scratch = BELAY_TENSORS(scratch_for(ex, s.scores, BELAY_SAMPLE_WORDS)),
                      BELAY_PARAMS(params));
}
