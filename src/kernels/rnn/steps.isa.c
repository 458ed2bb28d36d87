#include "kernels/rnn/steps.h"

#include "kernels/rnn/cell.h"
#include "kernels/vector/math.h"

// The same vector of each plane.
typedef struct units {
  int64_t plane_size, first, count;
} units;

BELAY_INLINE vf32 get(units u, const float *planes, int plane) {
  return vf32_load_as(ACL_FLOAT, planes, plane * u.plane_size + u.first, u.count);
}

BELAY_INLINE vf32 put(units u, float *planes, int plane, vf32 x) {
  vf32_store_as(ACL_FLOAT, planes, plane * u.plane_size + u.first, u.count, x);
  return x;
}

BELAY_INLINE vf32 gate(units u, const belay_cell_step *s, int number) {
  return get(u, s->input_part, number) + get(u, s->hidden_part, number);
}

BELAY_INLINE void put_gate(units u, const belay_cell_step *s, int number, vf32 gradient) {
  put(u, s->hidden_part, number, put(u, s->input_part, number, gradient));
}

// The derivatives of the two activations, from their results.
BELAY_INLINE vf32 sigmoid_slope(vf32 y) { return y * (1 - y); }
BELAY_INLINE vf32 tanh_slope(vf32 y) { return 1 - y * y; }

BELAY_INLINE void lstm_forward(units u, const belay_cell_step *s) {
  const vf32 input = put(u, s->after, BELAY_LSTM_INPUT, vf32_sigmoid(gate(u, s, 0)));
  const vf32 forget = put(u, s->after, BELAY_LSTM_FORGET, vf32_sigmoid(gate(u, s, 1)));
  const vf32 candidate = put(u, s->after, BELAY_LSTM_CANDIDATE, vf32_tanh(gate(u, s, 2)));
  const vf32 output = put(u, s->after, BELAY_LSTM_OUTPUT, vf32_sigmoid(gate(u, s, 3)));
  const vf32 c = forget * get(u, s->before, BELAY_LSTM_C) + input * candidate;
  put(u, s->after, BELAY_LSTM_C, c);
  put(u, s->after, BELAY_LSTM_H, output * put(u, s->after, BELAY_LSTM_TANH_C, vf32_tanh(c)));
}

BELAY_INLINE void lstm_backward(units u, const belay_cell_step *s) {
  const vf32 input = get(u, s->after, BELAY_LSTM_INPUT);
  const vf32 forget = get(u, s->after, BELAY_LSTM_FORGET);
  const vf32 candidate = get(u, s->after, BELAY_LSTM_CANDIDATE);
  const vf32 output = get(u, s->after, BELAY_LSTM_OUTPUT);
  const vf32 tanh_c = get(u, s->after, BELAY_LSTM_TANH_C);
  const vf32 dh = get(u, s->grad_state, BELAY_LSTM_H) + get(u, s->grad_h, 0);
  const vf32 dc = get(u, s->grad_state, BELAY_LSTM_C) + dh * output * tanh_slope(tanh_c);
  put_gate(u, s, 0, dc * candidate * sigmoid_slope(input));
  put_gate(u, s, 1, dc * get(u, s->before, BELAY_LSTM_C) * sigmoid_slope(forget));
  put_gate(u, s, 2, dc * input * tanh_slope(candidate));
  put_gate(u, s, 3, dh * tanh_c * sigmoid_slope(output));
  put(u, s->grad_state, BELAY_LSTM_H, vf32_zero());
  put(u, s->grad_state, BELAY_LSTM_C, dc * forget);
}

BELAY_INLINE void gru_forward(units u, const belay_cell_step *s) {
  const vf32 reset = put(u, s->after, BELAY_GRU_RESET, vf32_sigmoid(gate(u, s, 0)));
  const vf32 update = put(u, s->after, BELAY_GRU_UPDATE, vf32_sigmoid(gate(u, s, 1)));
  const vf32 hidden = put(u, s->after, BELAY_GRU_HIDDEN_CANDIDATE, get(u, s->hidden_part, 2));
  const vf32 candidate = vf32_tanh(get(u, s->input_part, 2) + reset * hidden);
  put(u, s->after, BELAY_GRU_CANDIDATE, candidate);
  put(u, s->after, BELAY_GRU_H, candidate + update * (get(u, s->before, BELAY_GRU_H) - candidate));
}

BELAY_INLINE void gru_backward(units u, const belay_cell_step *s) {
  const vf32 reset = get(u, s->after, BELAY_GRU_RESET);
  const vf32 update = get(u, s->after, BELAY_GRU_UPDATE);
  const vf32 candidate = get(u, s->after, BELAY_GRU_CANDIDATE);
  const vf32 dh = get(u, s->grad_state, BELAY_GRU_H) + get(u, s->grad_h, 0);
  const vf32 dn = dh * (1 - update) * tanh_slope(candidate);
  put_gate(u, s, 0, dn * get(u, s->after, BELAY_GRU_HIDDEN_CANDIDATE) * sigmoid_slope(reset));
  put_gate(u, s, 1, dh * (get(u, s->before, BELAY_GRU_H) - candidate) * sigmoid_slope(update));
  put(u, s->input_part, 2, dn);
  put(u, s->hidden_part, 2, dn * reset);
  put(u, s->grad_state, BELAY_GRU_H, dh * update);
}

#define DEFINE_STEP(name)                                                 \
  static void name##_step(const belay_cell_step *step) {                  \
    const belay_cell_step s = *step; /* which the stores cannot alias */  \
    int64_t first = 0;                                                    \
    for (; first + VF32_LANES <= s.size; first += VF32_LANES)             \
      name((units){s.size, first, VF32_LANES}, &s);                       \
    if (first < s.size) name((units){s.size, first, s.size - first}, &s); \
  }

DEFINE_STEP(lstm_forward)
DEFINE_STEP(lstm_backward)
DEFINE_STEP(gru_forward)
DEFINE_STEP(gru_backward)

const belay_cell_steps BELAY_ISA_NAME(belay_lstm_steps) = {lstm_forward_step, lstm_backward_step};
const belay_cell_steps BELAY_ISA_NAME(belay_gru_steps) = {gru_forward_step, gru_backward_step};
