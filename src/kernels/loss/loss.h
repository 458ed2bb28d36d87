// The kernels of losses that look up classes. Each checks every class before it writes anything.
// Classes are int64, and operands that are not said to have any type are float64.
#ifndef BELAY_KERNELS_LOSS_LOSS_H_
#define BELAY_KERNELS_LOSS_LOSS_H_

#include "belay/kernel.h"

// Fails unless each of `count` classes is `ignored`, or from 0 to class_count - 1.
belay_status belay_check_classes(const int64_t *classes, int64_t count, int64_t class_count,
                                 int64_t ignored);
belay_status belay_fail_class(int64_t culprit, int64_t highest);

// The parameter of these two is the int64 class to ignore. Weights have any type, or are absent.
//
// Inputs: log-probabilities [..., C] of any type, classes [...] and weights [C].
// Outputs: each sample's weighted loss, and its weight.
extern const belay_kernel belay_kernel_nll_loss;
// Inputs: the gradient of each sample's loss [N, S], classes [N, S] and weights [C].
// Output: the gradient [N, C, S], of any type.
extern const belay_kernel belay_kernel_nll_loss_backward;

// Inputs: scores [N, C], and classes [N, C] that end at the first -1 of a row.
// Outputs: losses [N], and bool [N, C] that marks the classes of each row.
extern const belay_kernel belay_kernel_multilabel_margin_loss;

typedef struct belay_ctc_sequence {
  int64_t step_count;
  int64_t label_count;
  int64_t first_label;
} belay_ctc_sequence;

typedef struct belay_ctc_params {
  int64_t blank;
  int64_t zeroes_infinity;
} belay_ctc_params;

// Inputs: log-probabilities [T, N, C], which may be float32; labels; and N of belay_ctc_sequence.
// Outputs: losses [N], and log alpha [N, T, states], with room for twice the most labels and one.
extern const belay_kernel belay_kernel_ctc_loss;
// Inputs: those three, those two outputs, and the gradient of the losses.
// Output: the gradient [T, N, C]. Scratch: [N, states].
extern const belay_kernel belay_kernel_ctc_loss_backward;

#endif  // BELAY_KERNELS_LOSS_LOSS_H_
