// The plans of recurrent networks and of single LSTM steps.
#ifndef BELAY_OPS_RNN_RNN_H_
#define BELAY_OPS_RNN_RNN_H_

#include "belay/compose.h"
#include "kernels/rnn/cell.h"

// A network, as torch.lstm and torch.gru take it. A pass is one direction of one layer.
typedef struct belay_rnn {
  const belay_cell *cell;
  const belay_tensor *input;
  belay_tensors params;   // for each pass: the two weights, then the two biases if it has them
  belay_tensors initial;  // each state, as [passes, batch, hidden]; empty for zeros
  bool has_biases;
  int64_t layers;
  bool bidirectional, batch_first;
  double dropout;  // in effect
  // What the backward pass needs: for each plane of the trace, a [steps, batch, hidden] per pass.
  // Null if nothing is to be saved.
  const belay_tensors *saved;
  // Optional: for each step, how many sequences have not ended. The input and its gradient are then
  // [steps * batch, width], since torch-npu packs sequences without dropping their padding.
  const belay_tensor *batch_sizes;
  // Optional, in place of those: bool [steps, batch, 1], which is false for padding.
  const belay_tensor *is_running;
} belay_rnn;

// `final` has one tensor for each state.
belay_status belay_plan_rnn(belay_executor *ex, const belay_rnn *rnn, const belay_tensor *output,
                            belay_tensors final);

// Any of the incoming gradients may be absent, which means zero.
belay_status belay_plan_rnn_backward(belay_executor *ex, const belay_rnn *rnn,
                                     const belay_tensor *grad_output, belay_tensors grad_final,
                                     const belay_tensor *out_input, belay_tensors out_initial,
                                     belay_tensors out_params);

// `parts` holds the input's and the hidden state's parts of the gates, then their optional biases.
belay_status belay_plan_lstm_cell(belay_executor *ex, belay_tensors parts, const belay_tensor *c,
                                  const belay_tensor *out_h, const belay_tensor *out_c,
                                  const belay_tensor *out_gates);

// `grad_state` holds the optional gradients of h and c.
belay_status belay_plan_lstm_cell_backward(belay_executor *ex, belay_tensors grad_state,
                                           const belay_tensor *c_before,
                                           const belay_tensor *c_after, const belay_tensor *gates,
                                           const belay_tensor *out_gates, const belay_tensor *out_c,
                                           const belay_tensor *out_bias);

#endif  // BELAY_OPS_RNN_RNN_H_
