// Kinds of Adam. Each takes the weights and the two moments first, and gives them back.
#include "aclop/call.h"
#include "kernels/formulas/logic.h"
#include "ops/shorthand.h"

typedef const belay_aclop_call *call;

static const belay_tensor *input(call c, const char *name) {
  return belay_aclop_operand_named(c, name);
}

// BERT's, which corrects no bias. A positive `max_norm` clips the gradient by `norm`.
static belay_status plan_bert_adam(belay_executor *ex, call c) {
  const belay_tensor *one = belay_integer(ex, 1), *limit = input(c, "max_norm");
  const belay_tensor *excess =
      belay_f32(ex, where, belay_f32(ex, gt, limit, belay_integer(ex, 0)),
                belay_f32(ex, maximum, belay_f32(ex, div, input(c, "norm"), limit), one), one);
  const belay_tensor *grad = belay_f32(ex, div, input(c, "grad"), excess);
  const belay_tensor *m = belay_f32(ex, lerp, grad, c->in[1], input(c, "beta1"));
  const belay_tensor *v =
      belay_f32(ex, lerp, belay_f32(ex, square, grad), c->in[2], input(c, "beta2"));
  const belay_tensor *kept =
      belay_f32(ex, sub, one, belay_f32(ex, mul, input(c, "lr"), input(c, "weight_decay")));
  const belay_tensor *rate = input(c, input(c, "step_size") ? "step_size" : "lr");
  belay_assign(ex, c->out[0],
               belay_f32(ex, addcdiv, belay_f32(ex, mul, c->in[0], kept), m,
                         belay_f32(ex, add, belay_f32(ex, sqrt, v), input(c, "epsilon")),
                         belay_f32(ex, neg, rate)));
  belay_assign(ex, c->out[1], m);
  return belay_assign(ex, c->out[2], v);
}

#define STATE " -> new_var new_m new_v"
#define COPY "InplaceCopy(new_var, var); InplaceCopy(new_m, m); InplaceCopy(new_v, v); "
#define BERT "var m v lr beta1 beta2 epsilon grad max_norm norm weight_decay"

// clang-format off
const belay_aclop_row belay_aclop_optimizers[] = {
    {BELAY_ACLOP(ApplyAdamD, "var m v beta1_power beta2_power lr beta1 beta2 epsilon grad" STATE),
     .recipe = COPY "ApplyAdam(new_var, new_m, new_v, beta1_power, beta2_power, lr, beta1, beta2, epsilon, grad, 0, use_nesterov=0)"},
    {BELAY_ACLOP(ApplyAdamW, "var m v beta1_power beta2_power lr weight_decay beta1 beta2 epsilon grad max_v?" STATE),
     .recipe = COPY "ApplyAdamW(new_var, new_m, new_v, beta1_power, beta2_power, lr, weight_decay, beta1, beta2, epsilon, grad, max_v, amsgrad=0, maximize=0)"},
    {BELAY_ACLOP(ApplyAdamV2, BERT " _" STATE), .plan = plan_bert_adam, .when = "adam_mode=adam"},
    {BELAY_ACLOP(ApplyAdamV2, BERT " step_size" STATE), .plan = plan_bert_adam, .when = "adam_mode=mbart_adam"},
    {.recipe = NULL},
};
// clang-format on
