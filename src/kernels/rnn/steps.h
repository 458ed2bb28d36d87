// The arithmetic of one step of one sequence, for the cells of cell.h.
#ifndef BELAY_KERNELS_RNN_STEPS_H_
#define BELAY_KERNELS_RNN_STEPS_H_

#include <stdint.h>

#include "base/isa.h"

typedef struct belay_cell_step {
  int64_t size;         // of one plane
  const float *before;  // the planes of the trace
  float *after;
  float *input_part, *hidden_part;  // of the gates, or going backward their gradients
  const float *grad_h;              // from this step's output
  float *grad_state;                // from later steps, and then for earlier ones
} belay_cell_step;

typedef struct belay_cell_steps {
  void (*forward)(const belay_cell_step *step);
  void (*backward)(const belay_cell_step *step);
} belay_cell_steps;

BELAY_ISA_DECLARE(belay_cell_steps, belay_lstm_steps);
BELAY_ISA_DECLARE(belay_cell_steps, belay_gru_steps);

#endif  // BELAY_KERNELS_RNN_STEPS_H_
