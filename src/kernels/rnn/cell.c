#include "kernels/rnn/cell.h"

#include <string.h>

#include "kernels/matmul/matmul.h"

const belay_cell belay_lstm_cell = {2, 4, BELAY_LSTM_PLANES, {BELAY_ISA_EACH(&belay_lstm_steps)}};
const belay_cell belay_gru_cell = {1, 3, BELAY_GRU_PLANES, {BELAY_ISA_EACH(&belay_gru_steps)}};

// One step of the whole batch.
typedef struct batch_step {
  const belay_cell *cell;
  belay_cell_step first;
  int64_t batch, gates;
  int64_t trace_stride;       // between sequences
  const uint8_t *is_running;  // for each sequence, or null if all are
} batch_step;

static batch_step step_of(const belay_call *call, const belay_view *trace, int64_t t) {
  const belay_cell *cell = *(const belay_cell *const *)call->params;
  const int64_t size = trace->dims[3];
  const int64_t batch = trace->dims[1];
  const int64_t stride = cell->planes * size;
  float *before = (float *)trace->data + t * batch * stride;
  const uint8_t *is_running = belay_view_present(&call->inputs[3]) ? call->inputs[3].data : NULL;
  return (batch_step){cell,   {size, before, .after = before + batch * stride},
                      batch,  cell->gates * size,
                      stride, is_running ? is_running + t * batch : NULL};
}

// The state, or its gradient, passes over padding unchanged.
static void skip_padding(const belay_cell *cell, const belay_cell_step *s) {
  const size_t plane_bytes = (size_t)s->size * sizeof(float);
  if (s->grad_h) {
    memset(s->input_part, 0, (size_t)cell->gates * plane_bytes);
    memset(s->hidden_part, 0, (size_t)cell->gates * plane_bytes);
  } else {
    memcpy(s->after, s->before, (size_t)cell->states * plane_bytes);
    memset(s->after + cell->states * s->size, 0,
           (size_t)(cell->planes - cell->states) * plane_bytes);
  }
}

static belay_status step_sequences(void *context, int64_t begin, int64_t end) {
  const batch_step *all = context;
  const belay_cell_steps *steps = all->cell->steps[belay_isa_current()];
  for (int64_t b = begin; b < end; ++b) {
    belay_cell_step s = all->first;
    s.before += b * all->trace_stride;
    s.after += b * all->trace_stride;
    s.input_part += b * all->gates;
    s.hidden_part += b * all->gates;
    if (s.grad_h) {
      s.grad_h += b * s.size;
      s.grad_state += b * all->cell->states * s.size;
    }
    if (all->is_running && !all->is_running[b])
      skip_padding(all->cell, &s);
    else
      (s.grad_h ? steps->backward : steps->forward)(&s);
  }
  return BELAY_OK;
}

static belay_status take_step(batch_step *step) {
  return belay_parallel_for(step->batch, belay_grain(4 * step->gates), step_sequences, step);
}

static belay_status run_forward(const belay_call *call) {
  const belay_view *weight = &call->inputs[1];
  const belay_view *bias = &call->inputs[2];
  const bool has_weight = belay_view_present(weight);
  for (int64_t t = 0; t < call->inputs[0].dims[0]; ++t) {
    batch_step step = step_of(call, &call->outputs[0], t);
    step.first.input_part = (float *)call->inputs[0].data + t * step.batch * step.gates;
    step.first.hidden_part = has_weight ? call->scratch[0].data : bias->data;
    if (has_weight) {
      BELAY_TRY(belay_gemm_run(&(belay_gemm){
          step.batch, step.gates, step.first.size,
          .a = {.data = step.first.before, ACL_FLOAT, step.trace_stride, 1},
          .b = belay_matrix_transposed(belay_view_matrix(weight)),
          .c = {.data = step.first.hidden_part, ACL_FLOAT, step.gates, 1},
          .addend = {.data = belay_view_present(bias) ? bias->data : NULL, ACL_FLOAT, 0, 1},
          .alpha = 1, .beta = 1}));
    }
    BELAY_TRY(take_step(&step));
  }
  return BELAY_OK;
}

static belay_status run_backward(const belay_call *call) {
  const belay_view *weight = &call->inputs[1];
  for (int64_t t = call->inputs[2].dims[0] - 1; t >= 0; --t) {
    batch_step step = step_of(call, &call->inputs[0], t);
    const int64_t size = step.first.size;
    step.first.grad_h = (const float *)call->inputs[2].data + t * step.batch * size;
    step.first.grad_state = call->outputs[0].data;
    step.first.input_part = (float *)call->outputs[1].data + t * step.batch * step.gates;
    step.first.hidden_part = (float *)call->outputs[2].data + t * step.batch * step.gates;
    BELAY_TRY(take_step(&step));
    if (!belay_view_present(weight)) continue;
    const belay_matrix grad_h = {
        .data = step.first.grad_state, ACL_FLOAT, step.cell->states * size, 1};
    BELAY_TRY(belay_gemm_run(&(belay_gemm){
        step.batch, size, step.gates,
        .a = {.data = step.first.hidden_part, ACL_FLOAT, step.gates, 1},
        .b = belay_view_matrix(weight), .c = grad_h, .addend = grad_h, .alpha = 1, .beta = 1}));
  }
  return BELAY_OK;
}

const belay_kernel belay_kernel_recurrence = {
    .name = "recurrence",
    .run = run_forward,
    .converts = BELAY_INPUT(1),
    .updates = BELAY_OUTPUT(0),
};

const belay_kernel belay_kernel_recurrence_backward = {
    .name = "recurrence_backward",
    .run = run_backward,
    .converts = BELAY_INPUT(1),
    .updates = BELAY_OUTPUT(0),
};
