#include "aclop/call.h"

typedef const belay_aclop_call *call;

// Its flags are integers.
static belay_status plan_margins(belay_executor *ex, call c) {
  const belay_tensor *flags = belay_temporary(ex, c->in[0]->dtype, &c->out[1]->shape);
  BELAY_TRY(BELAY_RUN(c, c->row->recipe, flags));
  return belay_assign(ex, c->out[1], flags);
}

// torch-npu adds the length of the longest target, times the number of classes, to `blank`.
static belay_status plan_ctc(belay_executor *ex, call c) {
  (void)ex;
  BELAY_TRY(belay_expect_rank(c->in[0], 2, 3));
  const int64_t blank =
      belay_aclop_int(c, "blank", 0) % belay_max(belay_tensor_dim(c->in[0], -1), 1);
  const belay_aclop_call plain = belay_aclop_with(c, (belay_ints){&blank, 1, "blank"});
  return BELAY_RUN(&plain, c->row->recipe, NULL);
}

#define REDUCTION "reduction=mean{none|mean|sum}"
#define KL_REDUCTION "reduction=mean{none|mean|sum|batchmean}, log_target=0"
#define CLASSES "x, target, weight, " REDUCTION ", ignore_index=-100"
#define LOGITS "x, target, weight, pos_weight, " REDUCTION
#define CTC "log_probs, targets, input_lengths, target_lengths"

// clang-format off
const belay_aclop_row belay_aclop_losses[] = {
    {BELAY_ACLOP(MseLoss, "x target -> y"), .recipe = "MseLoss(x, target, " REDUCTION ", y)"},
    {BELAY_ACLOP(MseLossGrad, "x target dy -> dx"), .recipe = "MseLossBackward(dy, x, target, " REDUCTION ", dx)"},
    {BELAY_ACLOP(LpLoss, "x target -> y"), "L1Loss(x, target, " REDUCTION ", y)", .when = "p==1"},
    {BELAY_ACLOP(L1LossGrad, "dy x target -> dx"), .recipe = "L1LossBackward(dy, x, target, " REDUCTION ", dx)"},
    {BELAY_ACLOP(SmoothL1LossV2, "x target -> y"), .recipe = "SmoothL1Loss(x, target, " REDUCTION ", sigma=1, y)"},
    {BELAY_ACLOP(SmoothL1LossGradV2, "x target dy -> dx"), .recipe = "SmoothL1LossBackward(dy, x, target, " REDUCTION ", sigma=1, dx)"},
    {BELAY_ACLOP(SoftMarginLoss, "x target -> y"), .recipe = "SoftMarginLoss(x, target, " REDUCTION ", y)"},
    {BELAY_ACLOP(SoftMarginLossGrad, "x target dy -> dx"), .recipe = "SoftMarginLossBackward(dy, x, target, " REDUCTION ", dx)"},
    {BELAY_ACLOP(BinaryCrossEntropy, "x target weight? -> y"), .recipe = "BinaryCrossEntropy(x, target, weight, " REDUCTION ", y)"},
    {BELAY_ACLOP(BinaryCrossEntropyGrad, "x target dy weight? -> dx"),
     .recipe = "BinaryCrossEntropyBackward(dy, x, target, weight, " REDUCTION ", dx)"},
    {BELAY_ACLOP(SigmoidCrossEntropyWithLogitsV2, "x target weight? pos_weight? -> y"),
     .recipe = "BinaryCrossEntropyWithLogits(" LOGITS ", y)"},
    {BELAY_ACLOP(SigmoidCrossEntropyWithLogitsGradV2, "x target dy weight? pos_weight? -> dx"),
     .recipe = "BinaryCrossEntropyWithLogitsBackward(dy, " LOGITS ", dx)"},
    {BELAY_ACLOP(KLDiv, "x target -> y"), .recipe = "KlDiv(x, target, " KL_REDUCTION ", y)"},
    {BELAY_ACLOP(KlDivLossGrad, "dy x target -> dx"), .recipe = "KlDivBackward(dy, x, target, " KL_REDUCTION ", dx)"},
    {BELAY_ACLOP(NLLLoss, "x target weight? -> y total_weight"), .recipe = "NLLLoss(" CLASSES ", y, total_weight)"},
    {BELAY_ACLOP(NLLLossGrad, "x dy target weight? total_weight -> dx"), .recipe = "NLLLossBackward(dy, " CLASSES ", total_weight, dx)"},
    {BELAY_ACLOP(MultilabelMarginLoss, "x target -> y is_target"), .recipe = "MultilabelMarginLoss(x, target, " REDUCTION ", y, $0)", .plan = plan_margins},
    {BELAY_ACLOP(SoftmaxCrossEntropyWithLogits, "x labels -> y dx"), .recipe = "SoftmaxCrossEntropyWithLogits(x, labels, y, dx)"},
    {BELAY_ACLOP(CTCLossV2, "log_probs targets #input_lengths #target_lengths -> y log_alpha"),
     .recipe = "CtcLoss(" CTC ", blank=0, zero_infinity=0, y, log_alpha)", .plan = plan_ctc},
    {BELAY_ACLOP(CTCLossV2Grad, "dy log_probs targets #input_lengths #target_lengths y log_alpha -> dx"),
     .recipe = "CtcLossBackward(dy, " CTC ", y, log_alpha, blank=0, zero_infinity=0, dx)"},
    {.recipe = NULL},
};
// clang-format on
