// Recurrent cells, run over time in dense float32.
//
// A trace [steps + 1, batch, planes, hidden] keeps all that the backward pass needs. Its step 0
// holds only the initial state. Gates are in PyTorch's order, and `gates` is hidden times their
// number.
#ifndef BELAY_KERNELS_RNN_CELL_H_
#define BELAY_KERNELS_RNN_CELL_H_

#include "belay/kernel.h"
#include "kernels/rnn/steps.h"

// The planes of a trace. The state comes first.
enum {
  BELAY_LSTM_H,
  BELAY_LSTM_C,
  BELAY_LSTM_INPUT,
  BELAY_LSTM_FORGET,
  BELAY_LSTM_CANDIDATE,
  BELAY_LSTM_OUTPUT,
  BELAY_LSTM_TANH_C,
  BELAY_LSTM_PLANES
};
enum {
  BELAY_GRU_H,
  BELAY_GRU_RESET,
  BELAY_GRU_UPDATE,
  BELAY_GRU_CANDIDATE,
  BELAY_GRU_HIDDEN_CANDIDATE,  // the hidden state's part of the candidate, before the reset
  BELAY_GRU_PLANES
};

typedef struct belay_cell {
  int64_t states, gates, planes;
  const belay_cell_steps *steps[BELAY_ISA_COUNT];
} belay_cell;

extern const belay_cell belay_lstm_cell;
extern const belay_cell belay_gru_cell;

// The params of both kernels are a pointer to the cell. Their fourth input is optional: a bool
// [steps, batch] that is false for padding, over which a sequence keeps its state.

// Inputs: the input's part of the gates [steps, batch, gates], the hidden weight [gates, hidden]
// and its optional bias. Output: the trace, given with its step 0. Scratch: [batch, gates].
// Without a weight, the hidden part is the bias alone, as [batch, gates].
extern const belay_kernel belay_kernel_recurrence;

// Inputs: the trace, the optional hidden weight, and the gradient of h at every step. Outputs: the
// gradient of the state [batch, states, hidden], given for the last step and left for step 0; and
// those of the input's and the hidden state's parts of the gates.
extern const belay_kernel belay_kernel_recurrence_backward;

#endif  // BELAY_KERNELS_RNN_CELL_H_
