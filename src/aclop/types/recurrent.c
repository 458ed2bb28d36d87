// One layer and direction of an LSTM or a GRU. Weights are [inputs, gates], in PyTorch's order of
// gates, and every state and gate is given for all steps.
#include "aclop/call.h"
#include "kernels/formulas/logic.h"
#include "ops/rnn/rnn.h"
#include "ops/shape/shape.h"

typedef const belay_aclop_call *call;

// `x` as [steps, batch, width] in the order in which the layer goes through it.
static const belay_tensor *in_time(call c, const belay_tensor *x) {
  if (!x || x->shape.rank == 2) return x ? belay_unsqueeze(c->ex, x, 0) : NULL;
  if (x->shape.rank != 3 || !belay_aclop_text_is(c, "direction", "REDIRECTIONAL")) return x;
  return belay_slice(c->ex, x, 0, belay_max(x->shape.dims[0] - 1, 0), x->shape.dims[0], -1);
}

static const belay_tensor *timed(call c, const char *name) {
  return in_time(c, belay_aclop_operand_named(c, name));
}

typedef struct layer {
  belay_rnn rnn;
  const belay_tensor *params[4], *initial[2], *planes[BELAY_LSTM_PLANES];
  belay_tensors saved[BELAY_LSTM_PLANES];
} layer;

// `names` are the weights joined, each alone, and each bias. A missing bias is zeros.
static belay_status read_params(call c, const char *const names[5], const belay_tensor *x,
                                const belay_tensor *out_params[4]) {
  belay_executor *ex = c->ex;
  const belay_tensor *joined = belay_aclop_operand_named(c, names[0]);
  for (int i = 0; i < 4; ++i) out_params[i] = belay_aclop_operand_named(c, names[1 + i]);
  if (joined) {
    BELAY_TRY(belay_expect_rank(joined, 2, 2));
    const int64_t width = belay_tensor_dim(x, -1);
    out_params[0] = belay_slice(ex, joined, 0, 0, width, 1);
    out_params[1] = belay_slice(ex, joined, 0, width, joined->shape.dims[0] - width, 1);
  }
  for (int i = 0; i < 2; ++i) out_params[i] = belay_transpose(ex, out_params[i], 0, 1);
  BELAY_TRY(belay_executor_status(ex));
  for (int i = 2; i < 4; ++i)
    if (!out_params[i])
      out_params[i] = belay_full(ex, ACL_FLOAT, BELAY_SHAPE(out_params[0]->shape.dims[0]),
                                 belay_integer(ex, 0));
  return belay_executor_status(ex);
}

// The lengths of the sequences, or a mask like the output. Anything of rank 0 stands for neither.
static const belay_tensor *read_padding(call c, int64_t steps) {
  belay_executor *ex = c->ex;
  const belay_tensor *x = belay_aclop_operand_named(c, "lengths");
  if (!x || x->shape.rank == 0 || belay_tensor_numel(x) == 0) return NULL;
  if (x->shape.rank == 1) {
    const belay_tensor *step = belay_unsqueeze(ex, belay_arange(ex, ACL_INT64, steps), 1);
    x = belay_unsqueeze(ex, belay_map(ex, &belay_formula_lt, ACL_INT64, step, x), 2);
  }
  return belay_cast(ex, belay_slice(ex, in_time(c, x), 2, 0, 1, 1), ACL_BOOL);
}

static belay_status read_layer(call c, layer *l) {
  static const char *const lstm_planes[] = {"h", "c", "i", "f", "j", "o", "tanhc"};
  static const char *const gru_planes[] = {"h", "reset", "update", "new", "hidden_new"};
  const bool is_lstm = belay_aclop_operand_named(c, "tanhc");
  const belay_cell *cell = is_lstm ? &belay_lstm_cell : &belay_gru_cell;
  const belay_tensor *x = timed(c, "x");
  BELAY_TRY(belay_executor_status(c->ex));
  BELAY_TRY(belay_expect_rank(x, 3, 3));
  BELAY_TRY(belay_expect_dtype(x, BELAY_FLOATS));
  BELAY_TRY(read_params(c, (const char *[]){"w", "w_x", "w_h", "b", "b_h"}, x, l->params));
  for (int64_t i = 0; i < cell->planes; ++i) {
    l->planes[i] = timed(c, (is_lstm ? lstm_planes : gru_planes)[i]);
    l->saved[i] = (belay_tensors){&l->planes[i], 1, "the states"};
  }
  l->initial[0] = timed(c, "init_h");
  l->initial[1] = timed(c, "init_c");
  l->rnn = (belay_rnn){
      cell,
      x,
      {l->params, 4, "the weights"},
      {l->initial, l->initial[0] || l->initial[1] ? cell->states : 0, "the initial states"},
      .has_biases = true,
      .layers = 1,
      .saved = l->saved,
      .is_running = read_padding(c, x->shape.dims[0])};
  return belay_executor_status(c->ex);
}

static belay_status plan_forward(belay_executor *ex, call c) {
  layer l;
  const belay_tensor *y = timed(c, "y");
  BELAY_TRY(read_layer(c, &l));
  return belay_plan_rnn(ex, &l.rnn, y, (belay_tensors){0});
}

static belay_status plan_backward(belay_executor *ex, call c) {
  layer l;
  const belay_tensor *params[4];
  const belay_tensor *dy = timed(c, "dy"), *dx = timed(c, "dx");
  const belay_tensor *last[] = {timed(c, "dh"), timed(c, "dc")};
  const belay_tensor *first[] = {timed(c, "dinit_h"), timed(c, "dinit_c")};
  BELAY_TRY(read_layer(c, &l));
  BELAY_TRY(
      read_params(c, (const char *[]){"dw", "dw_x", "dw_h", "db", "db_h"}, l.rnn.input, params));
  const int64_t states = l.rnn.cell->states;
  return belay_plan_rnn_backward(ex, &l.rnn, dy, (belay_tensors){last, states, NULL}, dx,
                                 (belay_tensors){first, states, NULL},
                                 (belay_tensors){params, 4, "the gradients of the weights"});
}

#define PLAIN "cell_clip=-1 num_proj=0 time_major=1 activation=tanh"
#define LSTM PLAIN " use_peephole=0 forget_bias=0 recurrent_activation=sigmoid stateful=0"
#define ONE_LAYER " cell_depth=1 keep_prob=1"
#define GRU PLAIN ONE_LAYER " gate_order==rzh reset_after=1 direction=UNIDIRECTIONAL"
#define GATES "h c i j f o tanhc"
#define JOINED "x w b lengths? init_h? init_c? -> y " GATES
#define JOINED_GRADIENT \
  "x w _ _ init_h init_c h c dy dh dc i j f o tanhc lengths? _ _ _ _ -> dw db dx dinit_h dinit_c"

// clang-format off
const belay_aclop_row belay_aclop_recurrent[] = {
    {BELAY_ACLOP(DynamicRNN, JOINED), .plan = plan_forward, .when = LSTM ONE_LAYER " cell_type=LSTM gate_order==ifjo direction=UNIDIRECTIONAL"},
    {BELAY_ACLOP(DynamicRNN, JOINED), .plan = plan_forward, .when = LSTM ONE_LAYER " cell_type=LSTM gate_order==ifjo direction=REDIRECTIONAL"},
    {BELAY_ACLOP(DynamicRNNGrad, JOINED_GRADIENT), .plan = plan_backward, .when = LSTM " gate_order==ifjo direction=UNIDIRECTIONAL"},
    {BELAY_ACLOP(DynamicRNNGrad, JOINED_GRADIENT), .plan = plan_backward, .when = LSTM " gate_order==ifjo direction=REDIRECTIONAL"},
    {BELAY_ACLOP(DynamicRNNV2, "x w_x w_h b? lengths? init_h? init_c? -> y " GATES),
     .plan = plan_forward, .when = LSTM ONE_LAYER " cell_type=LSTM gate_order==ifco direction=UNIDIRECTIONAL"},
    {BELAY_ACLOP(DynamicRNNV2Grad, "x w_x w_h _ init_h init_c h c dy dh dc i j f o tanhc lengths? _ _ _ _ -> dw_x dw_h db dx dinit_h dinit_c"),
     .plan = plan_backward, .when = LSTM ONE_LAYER " cell_type=LSTM gate_order==ifjo direction=UNIDIRECTIONAL"},
    {BELAY_ACLOP(DynamicGRUV2, "x w_x w_h b? b_h? lengths? init_h? -> y h update reset new hidden_new"), .plan = plan_forward, .when = GRU},
    {BELAY_ACLOP(DynamicGRUV2Grad, "x w_x w_h _ init_h h dy dh update reset new hidden_new lengths? _ -> dw_x dw_h db db_h dx dinit_h"),
     .plan = plan_backward, .when = GRU},
    {.recipe = NULL},
};
// clang-format on
