// Connectionist temporal classification, by the forward-backward recursion in log space.
//
// The states of a sequence are its labels, with a blank before, between and after them.
#include <math.h>

#include "base/arith.h"
#include "kernels/conv/reals.h"
#include "kernels/loss/loss.h"

typedef struct lattice {
  const belay_view *log_probs;
  int64_t start;  // of this sequence's first step among them
  const int64_t *labels;
  int64_t steps, states, blank;
  int64_t step_stride;  // of log_probs
} lattice;

static lattice lattice_of(const belay_call *call, int64_t n) {
  const belay_view *log_probs = &call->inputs[0];
  const belay_ctc_sequence *sequence = (const belay_ctc_sequence *)call->inputs[2].data + n;
  return (lattice){.log_probs = log_probs,
                   .start = n * log_probs->dims[2],
                   .labels = sequence->label_count
                                 ? (const int64_t *)call->inputs[1].data + sequence->first_label
                                 : NULL,
                   .steps = sequence->step_count,
                   .states = 2 * sequence->label_count + 1,
                   .blank = ((const belay_ctc_params *)call->params)->blank,
                   .step_stride = log_probs->dims[1] * log_probs->dims[2]};
}

static int64_t class_of(const lattice *self, int64_t state) {
  return state % 2 ? self->labels[state / 2] : self->blank;
}

static double log_prob(const lattice *self, int64_t step, int64_t class) {
  return belay_reals_get(self->log_probs, self->start + step * self->step_stride + class);
}

static double emission(const lattice *self, int64_t step, int64_t state) {
  return log_prob(self, step, class_of(self, state));
}

// Whether a path may reach `state` over the blank before it.
static bool can_skip_to(const lattice *self, int64_t state) {
  return state >= 2 && state < self->states && class_of(self, state) != class_of(self, state - 2);
}

// Most terms are the largest, or too small to add to it, and those need no exponential.
static double share_of(double gap) { return gap == 0 ? 1 : gap < -40 ? 0 : exp(gap); }

static double log_sum(double a, double b, double c) {
  const double larger = a > b ? a : b, largest = larger > c ? larger : c;
  const double shift = isinf(largest) ? 0 : largest;
  return log(share_of(a - shift) + share_of(b - shift) + share_of(c - shift)) + shift;
}

static belay_status forward_range(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const belay_view *log_alpha = &call->outputs[1];
  const int64_t pitch = log_alpha->dims[2], size = log_alpha->dims[1] * pitch;
  for (int64_t n = begin; n < end; ++n) {
    const lattice self = lattice_of(call, n);
    double *alpha = (double *)log_alpha->data + n * size,
           *loss = (double *)call->outputs[0].data + n;
    for (int64_t i = 0; i < size; ++i) alpha[i] = -INFINITY;
    if (self.steps == 0) {
      *loss = self.states == 1 ? 0 : INFINITY;
      continue;
    }
    for (int64_t s = 0; s < belay_min(2, self.states); ++s) alpha[s] = emission(&self, 0, s);
    for (int64_t t = 1; t < self.steps; ++t, alpha += pitch)
      for (int64_t s = 0; s < self.states; ++s)
        alpha[pitch + s] =
            emission(&self, t, s) + log_sum(alpha[s], s > 0 ? alpha[s - 1] : -INFINITY,
                                            can_skip_to(&self, s) ? alpha[s - 2] : -INFINITY);
    *loss = -log_sum(alpha[self.states - 1], self.states > 1 ? alpha[self.states - 2] : -INFINITY,
                     -INFINITY);
  }
  return BELAY_OK;
}

// As in PyTorch, this is the gradient by the scores whose log-softmax the input is: each class's
// probability, less the share of all paths that pass through it.
static void backward_sequence(const belay_call *call, int64_t n) {
  const lattice self = lattice_of(call, n);
  const belay_view *log_alpha = &call->inputs[4], *out = &call->outputs[0];
  const int64_t classes = out->dims[2], pitch = log_alpha->dims[2];
  const double loss = ((const double *)call->inputs[3].data)[n];
  const double scale = isinf(loss) ? NAN : ((const double *)call->inputs[5].data)[n];
  const bool is_dropped = isinf(loss) && ((const belay_ctc_params *)call->params)->zeroes_infinity;

  // The probability of finishing from each state, without the emission of the current step.
  double *beta = (double *)call->scratch[0].data + n * pitch;
  for (int64_t s = 0; s < self.states; ++s) beta[s] = s >= self.states - 2 ? 0 : -INFINITY;
  for (int64_t t = out->dims[0] - 1; t >= 0; --t) {
    double *gradient = (double *)out->data + t * self.step_stride + n * classes;
    const bool counts = t < self.steps && !is_dropped;
    for (int64_t c = 0; c < classes; ++c)
      gradient[c] = counts ? scale * exp(log_prob(&self, t, c)) : 0;
    if (!counts) continue;
    const double *alpha = (const double *)log_alpha->data + (n * out->dims[0] + t) * pitch;
    for (int64_t s = 0; s < self.states; ++s) {
      gradient[class_of(&self, s)] -= scale * exp(alpha[s] + beta[s] + loss);
      beta[s] += emission(&self, t, s);
    }
    for (int64_t s = 0; s < self.states; ++s)
      beta[s] = log_sum(beta[s], s + 1 < self.states ? beta[s + 1] : -INFINITY,
                        can_skip_to(&self, s + 2) ? beta[s + 2] : -INFINITY);
  }
}

static belay_status backward_range(void *context, int64_t begin, int64_t end) {
  for (int64_t n = begin; n < end; ++n) backward_sequence(context, n);
  return BELAY_OK;
}

static belay_status run_sequences(const belay_call *call, belay_range_fn body) {
  const belay_view *log_probs = &call->inputs[0];
  for (int64_t n = 0; n < log_probs->dims[1]; ++n) {
    const lattice self = lattice_of(call, n);
    BELAY_TRY(belay_check_classes(self.labels, self.states / 2, log_probs->dims[2], self.blank));
  }
  return belay_parallel_for(log_probs->dims[1], 1, body, (void *)call);
}

static belay_status run_forward(const belay_call *call) {
  return run_sequences(call, forward_range);
}
static belay_status run_backward(const belay_call *call) {
  return run_sequences(call, backward_range);
}

const belay_kernel belay_kernel_ctc_loss = {.name = "ctc_loss", .run = run_forward};
const belay_kernel belay_kernel_ctc_loss_backward = {.name = "ctc_loss_backward",
                                                     .run = run_backward};
