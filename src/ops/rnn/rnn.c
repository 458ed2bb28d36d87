// Only the hidden weight is applied step by step. All else is one product over the whole sequence,
// and the second direction is the first over a reversed view.
#include "ops/rnn/rnn.h"

#include <inttypes.h>

#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/logic.h"
#include "ops/matmul/matmul.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape.h"

enum { MAX_LAYERS = 256 };
enum { INPUT_WEIGHT, HIDDEN_WEIGHT, INPUT_BIAS, HIDDEN_BIAS };

typedef struct network {
  belay_executor *ex;
  const belay_cell *cell;
  int64_t steps, batch, hidden;
  int64_t directions, passes, params_per_pass;
  const belay_tensor *is_running;  // bool [steps, batch, 1]; null if every sequence has every step
} network;

// ---- Views

static const belay_tensor *or_zero(const network *net, const belay_tensor *x) {
  return x ? x : belay_integer(net->ex, 0);
}

static const belay_tensor *time_first(const network *net, const belay_rnn *rnn,
                                      const belay_tensor *x) {
  if (x && x->shape.rank == 2)
    return belay_reshape(net->ex, x, BELAY_SHAPE(net->steps, net->batch, x->shape.dims[1]));
  return x && rnn->batch_first ? belay_transpose(net->ex, x, 0, 1) : x;
}

static const belay_tensor *with_zero_padding(const network *net, const belay_tensor *x) {
  if (!x || !net->is_running) return x;
  return belay_map(net->ex, &belay_formula_where, x->dtype, net->is_running, x, or_zero(net, NULL));
}

// Between the order of time and the order in which `pass` goes through it.
static const belay_tensor *in_order(const network *net, int64_t pass, const belay_tensor *x) {
  if (!x || pass % net->directions == 0) return x;
  return belay_slice(net->ex, x, 0, net->steps - 1, net->steps, -1);
}

// The columns of a layer's output that belong to `pass`.
static const belay_tensor *own_columns(const network *net, int64_t pass, const belay_tensor *x) {
  return belay_slice(net->ex, x, 2, pass % net->directions * net->hidden, net->hidden, 1);
}

static const belay_tensor *plane_at(const network *net, const belay_tensor *trace, int64_t plane,
                                    int64_t step) {
  return belay_select(net->ex, belay_select(net->ex, trace, 2, plane), 0, step);
}

// A plane over all steps: after each if `first` is 1, or before each if it is 0.
static const belay_tensor *plane_from(const network *net, const belay_tensor *trace, int64_t plane,
                                      int64_t first) {
  return belay_slice(net->ex, belay_select(net->ex, trace, 2, plane), 0, first, net->steps, 1);
}

static const belay_tensor *of_pass(const network *net, belay_tensors states, int64_t state,
                                   int64_t pass) {
  const belay_tensor *x = state < states.count ? states.items[state] : NULL;
  return x ? belay_select(net->ex, x, 0, pass) : NULL;
}

static const belay_tensor *param(const network *net, belay_tensors params, int64_t pass,
                                 int which) {
  return which < net->params_per_pass ? params.items[pass * net->params_per_pass + which] : NULL;
}

// ---- The kernels

static const belay_tensor *over_time(const network *net, int64_t width) {
  return belay_temporary(net->ex, ACL_FLOAT, BELAY_SHAPE(net->steps, net->batch, width));
}

static const belay_tensor *new_trace(const network *net) {
  return belay_temporary(net->ex, ACL_FLOAT,
                         BELAY_SHAPE(net->steps + 1, net->batch, net->cell->planes, net->hidden));
}

static const belay_tensor *start_trace(const network *net, const belay_rnn *rnn, int64_t pass) {
  const belay_tensor *trace = new_trace(net);
  for (int64_t s = 0; s < net->cell->states; ++s)
    belay_copy(net->ex, plane_at(net, trace, s, 0),
               or_zero(net, of_pass(net, rnn->initial, s, pass)));
  return trace;
}

static void recur(const network *net, int64_t pass, const belay_tensor *input_part,
                  const belay_tensor *weight, const belay_tensor *bias, const belay_tensor *trace) {
  belay_executor *ex = net->ex;
  const belay_shape *gates = BELAY_SHAPE(weight ? net->batch : 0, net->cell->gates * net->hidden);
  belay_record(ex, &belay_kernel_recurrence,
               .inputs = BELAY_TENSORS(input_part, belay_cast(ex, weight, ACL_FLOAT),
                                       belay_cast(ex, bias, ACL_FLOAT),
                                       in_order(net, pass, net->is_running)),
               .outputs = BELAY_TENSORS(trace),
               .scratch = BELAY_TENSORS(belay_temporary(ex, ACL_FLOAT, gates)),
               .params = &net->cell, .params_size_bytes = sizeof(const belay_cell *));
}

typedef struct gradients {
  const belay_tensor *state;  // [batch, states, hidden]
  const belay_tensor *input_part, *hidden_part;
} gradients;

// `grad_state` holds an optional gradient for each state of the last step.
static gradients recur_backward(const network *net, int64_t pass, const belay_tensor *trace,
                                const belay_tensor *weight, const belay_tensor *grad_h,
                                belay_tensors grad_state) {
  belay_executor *ex = net->ex;
  const int64_t gates = net->cell->gates * net->hidden;
  const gradients result = {
      belay_temporary(ex, ACL_FLOAT, BELAY_SHAPE(net->batch, net->cell->states, net->hidden)),
      over_time(net, gates), over_time(net, gates)};
  for (int64_t s = 0; s < net->cell->states; ++s)
    belay_copy(ex, belay_select(ex, result.state, 1, s), or_zero(net, grad_state.items[s]));
  const belay_tensor *dense_grad_h = over_time(net, net->hidden);
  belay_copy(ex, dense_grad_h, or_zero(net, grad_h));
  belay_record(ex, &belay_kernel_recurrence_backward,
               .inputs = BELAY_TENSORS(trace, belay_cast(ex, weight, ACL_FLOAT), dense_grad_h,
                                       in_order(net, pass, net->is_running)),
               .outputs = BELAY_TENSORS(result.state, result.input_part, result.hidden_part),
               .params = &net->cell, .params_size_bytes = sizeof(const belay_cell *));
  return result;
}

// ---- Checks

static belay_status expect_tensors(belay_tensors list, int64_t count, const belay_shape *shape) {
  if (list.count != count) {
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s has %" PRId64 " tensors, but must have %" PRId64,
                      list.name, list.count, count);
  }
  for (int64_t i = 0; i < count; ++i) {
    if (!list.items[i])
      return belay_fail(BELAY_NULL_ARGUMENT, "%s[%" PRId64 "] is null", list.name, i);
    if (shape) BELAY_TRY(belay_expect_shape(list.items[i], shape));
  }
  return BELAY_OK;
}

static belay_status expect_states(const network *net, belay_tensors states) {
  const belay_shape *shape = BELAY_SHAPE(net->passes, net->batch, net->hidden);
  for (int64_t s = 0; s < states.count; ++s) BELAY_TRY(belay_expect_shape(states.items[s], shape));
  return BELAY_OK;
}

static belay_status expect_output(const network *net, const belay_rnn *rnn, const belay_tensor *x) {
  return belay_expect_shape(
      x, BELAY_SHAPE(rnn->batch_first ? net->batch : net->steps,
                     rnn->batch_first ? net->steps : net->batch, net->directions * net->hidden));
}

static belay_status expect_params(const network *net, const belay_rnn *rnn, belay_tensors params) {
  BELAY_TRY(expect_tensors(params, net->passes * net->params_per_pass, NULL));
  const int64_t gates = net->cell->gates * net->hidden;
  for (int64_t pass = 0; pass < net->passes; ++pass) {
    const int64_t width =
        pass < net->directions ? belay_tensor_dim(rnn->input, -1) : net->directions * net->hidden;
    const belay_shape *shapes[] = {BELAY_SHAPE(gates, width), BELAY_SHAPE(gates, net->hidden),
                                   BELAY_SHAPE(gates), BELAY_SHAPE(gates)};
    for (int i = 0; i < 4; ++i)
      BELAY_TRY(belay_expect_shape(param(net, params, pass, i), shapes[i]));
  }
  return BELAY_OK;
}

// Sets the steps, the batch, and which of them are padding. torch-npu may pass empty batch sizes
// for none.
static belay_status measure_sequences(const belay_rnn *rnn, network *net) {
  const belay_tensor *sizes = rnn->batch_sizes;
  if (!sizes || belay_tensor_numel(sizes) == 0) {
    BELAY_TRY(belay_expect_rank(rnn->input, 3, 3));
    net->steps = belay_tensor_dim(rnn->input, rnn->batch_first);
    net->batch = belay_tensor_dim(rnn->input, !rnn->batch_first);
    net->is_running = rnn->is_running;
    return belay_expect_shape(rnn->is_running, BELAY_SHAPE(net->steps, net->batch, 1));
  }
  BELAY_TRY(belay_expect_rank(sizes, 1, 1));
  BELAY_TRY(belay_expect_rank(rnn->input, 2, 2));
  if (rnn->batch_first)
    return belay_fail(BELAY_INVALID_ARGUMENT, "batchFirst is true, but must be false with %s",
                      sizes->name);
  net->steps = belay_tensor_numel(sizes);
  const int64_t rows = belay_tensor_dim(rnn->input, 0);
  if (rows % net->steps != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "input has %" PRId64 " rows, but must have as many for each of the %" PRId64
                      " steps of %s",
                      rows, net->steps, sizes->name);
  net->batch = rows / net->steps;
  belay_executor *ex = net->ex;
  const belay_tensor *is_running =
      belay_map(ex, &belay_formula_lt, ACL_BOOL, belay_arange(ex, ACL_INT64, net->batch),
                belay_unsqueeze(ex, sizes, 1));
  net->is_running = belay_unsqueeze(ex, is_running, 2);
  return belay_executor_status(ex);
}

static belay_status describe(belay_executor *ex, const belay_rnn *rnn, network *net) {
  BELAY_TRY(belay_expect_range("numLayers", rnn->layers, 1, MAX_LAYERS));
  if (rnn->dropout != 0 && rnn->layers > 1) {
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "dropout is %g, but must be 0: dropout between layers is not implemented",
                      rnn->dropout);
  }
  *net = (network){.ex = ex,
                   .cell = rnn->cell,
                   .directions = 1 + rnn->bidirectional,
                   .passes = (1 + rnn->bidirectional) * rnn->layers,
                   .params_per_pass = rnn->has_biases ? 4 : 2};
  BELAY_TRY(measure_sequences(rnn, net));
  BELAY_TRY(belay_expect_range("the sequence length of input", net->steps, 1, INT32_MAX));
  BELAY_TRY(expect_tensors(rnn->params, net->passes * net->params_per_pass, NULL));
  BELAY_TRY(belay_expect_rank(rnn->params.items[HIDDEN_WEIGHT], 2, 2));
  net->hidden = belay_tensor_dim(rnn->params.items[HIDDEN_WEIGHT], 1);
  BELAY_TRY(belay_expect_range("the hidden size of params", net->hidden, 1, INT32_MAX));
  BELAY_TRY(expect_params(net, rnn, rnn->params));
  if (rnn->initial.count) BELAY_TRY(expect_tensors(rnn->initial, net->cell->states, NULL));
  BELAY_TRY(expect_states(net, rnn->initial));
  const belay_shape *saved = BELAY_SHAPE(net->steps, net->batch, net->hidden);
  for (int64_t plane = 0; rnn->saved && plane < net->cell->planes; ++plane)
    BELAY_TRY(expect_tensors(rnn->saved[plane], net->passes, saved));
  return BELAY_OK;
}

// ---- Networks

belay_status belay_plan_rnn(belay_executor *ex, const belay_rnn *rnn, const belay_tensor *output,
                            belay_tensors final) {
  network net;
  BELAY_TRY(describe(ex, rnn, &net));
  BELAY_TRY(expect_output(&net, rnn, output));
  BELAY_TRY(expect_states(&net, final));
  const belay_tensor *x = time_first(&net, rnn, rnn->input);
  for (int64_t pass = 0; pass < net.passes;) {
    const belay_tensor *y = over_time(&net, net.directions * net.hidden);
    for (int64_t d = 0; d < net.directions; ++d, ++pass) {
      const belay_tensor *weight =
          belay_transpose(ex, param(&net, rnn->params, pass, INPUT_WEIGHT), 0, 1);
      const belay_tensor *input_part =
          belay_matmul_add(ex, x, weight, param(&net, rnn->params, pass, INPUT_BIAS), ACL_FLOAT);
      const belay_tensor *trace = start_trace(&net, rnn, pass);
      recur(&net, pass, in_order(&net, pass, input_part),
            param(&net, rnn->params, pass, HIDDEN_WEIGHT),
            param(&net, rnn->params, pass, HIDDEN_BIAS), trace);
      belay_copy(ex, own_columns(&net, pass, y),
                 in_order(&net, pass, plane_from(&net, trace, 0, 1)));
      for (int64_t s = 0; s < final.count; ++s)
        belay_assign(ex, of_pass(&net, final, s, pass), plane_at(&net, trace, s, net.steps));
      for (int64_t plane = 0; rnn->saved && plane < net.cell->planes; ++plane) {
        belay_assign(ex, rnn->saved[plane].items[pass],
                     in_order(&net, pass, plane_from(&net, trace, plane, 1)));
      }
    }
    x = y;
  }
  return belay_assign(ex, time_first(&net, rnn, output), with_zero_padding(&net, x));
}

static const belay_tensor *layer_input(const network *net, const belay_rnn *rnn, int64_t layer) {
  // The padding has no gradient, but zero times a NaN there would reach that of the weight.
  if (layer == 0) return with_zero_padding(net, time_first(net, rnn, rnn->input));
  const belay_tensor *x = over_time(net, net->directions * net->hidden);
  for (int64_t pass = (layer - 1) * net->directions; pass < layer * net->directions; ++pass)
    belay_copy(net->ex, own_columns(net, pass, x), rnn->saved[0].items[pass]);
  return x;
}

// The gradients of the weight and the bias that turned `x` into a part of the gates.
static void linear_backward(const network *net, const belay_tensor *grad_part,
                            const belay_tensor *x, const belay_tensor *out_weight,
                            const belay_tensor *out_bias) {
  belay_executor *ex = net->ex;
  const int64_t rows = belay_shape_numel(BELAY_SHAPE(net->steps, net->batch));
  grad_part = belay_reshape(ex, grad_part, BELAY_SHAPE(rows, belay_tensor_dim(out_weight, 0)));
  x = belay_reshape(ex, x, BELAY_SHAPE(rows, belay_tensor_dim(out_weight, 1)));
  belay_assign(ex, out_weight,
               belay_matmul(ex, belay_transpose(ex, grad_part, 0, 1), x, ACL_FLOAT));
  if (out_bias)
    belay_assign(ex, out_bias, belay_reduce_sum(ex, grad_part, BELAY_DIM(0), false, ACL_FLOAT));
}

belay_status belay_plan_rnn_backward(belay_executor *ex, const belay_rnn *rnn,
                                     const belay_tensor *grad_output, belay_tensors grad_final,
                                     const belay_tensor *out_input, belay_tensors out_initial,
                                     belay_tensors out_params) {
  network net;
  BELAY_TRY(describe(ex, rnn, &net));
  BELAY_TRY(expect_output(&net, rnn, grad_output));
  BELAY_TRY(expect_states(&net, grad_final));
  BELAY_TRY(belay_expect_shape(out_input, &rnn->input->shape));
  BELAY_TRY(expect_states(&net, out_initial));
  BELAY_TRY(expect_params(&net, rnn, out_params));
  const belay_tensor *grad_y = time_first(&net, rnn, grad_output);
  for (int64_t layer = rnn->layers - 1; layer >= 0; --layer) {
    const belay_tensor *x = layer_input(&net, rnn, layer);
    const belay_tensor *grad_x = NULL;
    for (int64_t pass = layer * net.directions; pass < (layer + 1) * net.directions; ++pass) {
      const belay_tensor *trace = start_trace(&net, rnn, pass);
      for (int64_t plane = 0; plane < net.cell->planes; ++plane) {
        belay_copy(ex, plane_from(&net, trace, plane, 1),
                   in_order(&net, pass, rnn->saved[plane].items[pass]));
      }
      const gradients grad = recur_backward(
          &net, pass, trace, param(&net, rnn->params, pass, HIDDEN_WEIGHT),
          grad_y ? in_order(&net, pass, own_columns(&net, pass, grad_y)) : NULL,
          BELAY_TENSORS(of_pass(&net, grad_final, 0, pass), of_pass(&net, grad_final, 1, pass)));
      for (int64_t s = 0; s < out_initial.count; ++s)
        belay_assign(ex, of_pass(&net, out_initial, s, pass), belay_select(ex, grad.state, 1, s));
      linear_backward(&net, grad.hidden_part, plane_from(&net, trace, 0, 0),
                      param(&net, out_params, pass, HIDDEN_WEIGHT),
                      param(&net, out_params, pass, HIDDEN_BIAS));
      const belay_tensor *input_part = in_order(&net, pass, grad.input_part);
      linear_backward(&net, input_part, x, param(&net, out_params, pass, INPUT_WEIGHT),
                      param(&net, out_params, pass, INPUT_BIAS));
      grad_x = belay_matmul_add(ex, input_part, param(&net, rnn->params, pass, INPUT_WEIGHT),
                                grad_x, ACL_FLOAT);
    }
    grad_y = grad_x;
  }
  return belay_assign(ex, time_first(&net, rnn, out_input), grad_y);
}

// ---- Single steps

static belay_status describe_step(belay_executor *ex, const belay_tensor *c, network *net) {
  BELAY_TRY(belay_expect_rank(c, 2, 2));
  *net = (network){ex,
                   &belay_lstm_cell,
                   1,
                   belay_tensor_dim(c, 0),
                   .hidden = belay_tensor_dim(c, 1),
                   .directions = 1};
  return belay_expect_range("the hidden size of cx", net->hidden, 0, INT32_MAX);
}

// The four activated gates of the one step, as [batch, 4 * hidden].
static const belay_tensor *gates_of(const network *net, const belay_tensor *trace) {
  const belay_tensor *planes =
      belay_reshape(net->ex, belay_select(net->ex, trace, 0, 1),
                    BELAY_SHAPE(net->batch, BELAY_LSTM_PLANES * net->hidden));
  return belay_slice(net->ex, planes, 1, BELAY_LSTM_INPUT * net->hidden, 4 * net->hidden, 1);
}

belay_status belay_plan_lstm_cell(belay_executor *ex, belay_tensors parts, const belay_tensor *c,
                                  const belay_tensor *out_h, const belay_tensor *out_c,
                                  const belay_tensor *out_gates) {
  network net;
  BELAY_TRY(describe_step(ex, c, &net));
  const belay_tensor *biased[2];
  for (int i = 0; i < 2; ++i) {
    BELAY_TRY(belay_expect_shape(parts.items[i], BELAY_SHAPE(net.batch, 4 * net.hidden)));
    BELAY_TRY(belay_expect_shape(parts.items[2 + i], BELAY_SHAPE(4 * net.hidden)));
    biased[i] = belay_map(ex, &belay_formula_add, ACL_FLOAT, parts.items[i],
                          or_zero(&net, parts.items[2 + i]));
  }
  const belay_tensor *trace = new_trace(&net);
  belay_copy(ex, plane_at(&net, trace, BELAY_LSTM_C, 0), c);
  recur(&net, 0, belay_unsqueeze(ex, biased[0], 0), NULL, biased[1], trace);
  belay_assign(ex, out_h, plane_at(&net, trace, BELAY_LSTM_H, 1));
  belay_assign(ex, out_c, plane_at(&net, trace, BELAY_LSTM_C, 1));
  return belay_assign(ex, out_gates, gates_of(&net, trace));
}

belay_status belay_plan_lstm_cell_backward(belay_executor *ex, belay_tensors grad_state,
                                           const belay_tensor *c_before,
                                           const belay_tensor *c_after, const belay_tensor *gates,
                                           const belay_tensor *out_gates, const belay_tensor *out_c,
                                           const belay_tensor *out_bias) {
  network net;
  BELAY_TRY(describe_step(ex, c_before, &net));
  BELAY_TRY(belay_expect_shape(c_after, &c_before->shape));
  BELAY_TRY(belay_expect_shape(gates, BELAY_SHAPE(net.batch, 4 * net.hidden)));
  for (int s = 0; s < 2; ++s) BELAY_TRY(belay_expect_shape(grad_state.items[s], &c_before->shape));
  const belay_tensor *trace = new_trace(&net);
  belay_copy(ex, plane_at(&net, trace, BELAY_LSTM_C, 0), c_before);
  belay_copy(ex, gates_of(&net, trace), gates);
  belay_copy(ex, plane_at(&net, trace, BELAY_LSTM_TANH_C, 1),
             belay_map(ex, &belay_formula_tanh, ACL_FLOAT, c_after));
  const gradients grad = recur_backward(&net, 0, trace, NULL, NULL, grad_state);
  if (out_bias) {
    belay_assign(
        ex, out_bias,
        belay_reduce_sum(ex, grad.input_part, BELAY_DIM(0) | BELAY_DIM(1), false, ACL_FLOAT));
  }
  belay_assign(ex, out_c, belay_select(ex, grad.state, 1, BELAY_LSTM_C));
  return belay_assign(ex, out_gates, grad.input_part);
}
