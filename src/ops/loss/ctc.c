// Connectionist temporal classification.
#include <inttypes.h>

#include "belay/expect.h"
#include "kernels/loss/loss.h"
#include "ops/loss/plans.h"

// The inputs that both kernels begin with.
typedef struct operands {
  const belay_tensor *log_probs, *labels, *sequences;
} operands;

// Finds each sequence's labels, which are either rows of `targets` or laid end to end in it.
static belay_status describe_sequences(const belay_ctc *ctc, belay_ctc_sequence *out_sequences) {
  const bool has_rows = ctc->targets->shape.rank == 2;
  const int64_t width = belay_tensor_dim(ctc->targets, -1), states = ctc->log_alpha->shape.dims[2];
  for (int64_t n = 0, first = 0; n < ctc->target_lengths.count; ++n) {
    const int64_t length = ctc->target_lengths.values[n];
    BELAY_TRY(belay_expect_range("an entry of targetLengths", length, 0,
                                 has_rows ? width : width - first));
    if (states == 0 || length > (states - 1) / 2)
      return belay_fail(
          BELAY_INVALID_ARGUMENT,
          "%s has shape %s, but expected a last dimension above twice the target length %" PRId64,
          ctc->log_alpha->name, belay_shape_text(&ctc->log_alpha->shape).text, length);
    out_sequences[n] = (belay_ctc_sequence){ctc->input_lengths.values[n], length, first};
    first += has_rows ? width : length;
  }
  return BELAY_OK;
}

static belay_status prepare(belay_executor *ex, const belay_ctc *ctc, operands *out_operands) {
  BELAY_TRY(belay_expect_rank(ctc->log_probs, 2, 3));
  BELAY_TRY(belay_expect_rank(ctc->targets, 1, 2));
  BELAY_TRY(belay_expect_rank(ctc->log_alpha, 3, 3));
  const int64_t steps = ctc->log_probs->shape.dims[0],
                classes = belay_tensor_dim(ctc->log_probs, -1);
  const int64_t batch = ctc->log_probs->shape.rank == 3 ? ctc->log_probs->shape.dims[1] : 1;
  BELAY_TRY(belay_expect_range("the number of elements in logProbs",
                               belay_tensor_numel(ctc->log_probs), 1, INT64_MAX));
  BELAY_TRY(belay_expect_range("blank", ctc->blank, 0, classes - 1));
  BELAY_TRY(belay_expect_count(ctc->input_lengths, batch, batch));
  BELAY_TRY(belay_expect_count(ctc->target_lengths, batch, batch));
  BELAY_TRY(belay_expect_each(ctc->input_lengths, 0, steps));
  BELAY_TRY(belay_expect_numel(ctc->losses, batch));
  BELAY_TRY(
      belay_expect_shape(ctc->log_alpha, BELAY_SHAPE(batch, steps, ctc->log_alpha->shape.dims[2])));
  if (ctc->targets->shape.rank == 2)
    BELAY_TRY(belay_expect_shape(ctc->targets, BELAY_SHAPE(batch, ctc->targets->shape.dims[1])));

  belay_ctc_sequence *sequences = belay_executor_allocate(ex, batch, sizeof *sequences);
  if (!sequences) return belay_executor_status(ex);
  BELAY_TRY(describe_sequences(ctc, sequences));
  *out_operands = (operands){
      belay_reshape(ex, belay_cast(ex, ctc->log_probs, belay_dtype_compute(ctc->log_probs->dtype)),
                    BELAY_SHAPE(steps, batch, classes)),
      belay_cast(ex, ctc->targets, ACL_INT64),
      belay_host_tensor(ex, ACL_INT64, BELAY_SHAPE(batch, sizeof *sequences / sizeof(int64_t)),
                        sequences)};
  return belay_executor_status(ex);
}

belay_status belay_plan_ctc(belay_executor *ex, belay_ctc ctc) {
  operands in;
  BELAY_TRY(prepare(ex, &ctc, &in));
  const belay_ctc_params params = {.blank = ctc.blank};
  const belay_tensor *losses = belay_temporary(ex, ACL_DOUBLE, &ctc.losses->shape);
  const belay_tensor *log_alpha = belay_temporary(ex, ACL_DOUBLE, &ctc.log_alpha->shape);
  belay_record(ex, &belay_kernel_ctc_loss,
               .inputs = BELAY_TENSORS(in.log_probs, in.labels, in.sequences),
               .outputs = BELAY_TENSORS(losses, log_alpha), BELAY_PARAMS(params));
  belay_assign(ex, ctc.losses, losses);
  return belay_assign(ex, ctc.log_alpha, log_alpha);
}

belay_status belay_plan_ctc_backward(belay_executor *ex, belay_ctc ctc,
                                     const belay_tensor *gradient, bool zeroes_infinity,
                                     const belay_tensor *out) {
  operands in;
  BELAY_TRY(prepare(ex, &ctc, &in));
  const int64_t batch = ctc.input_lengths.count;
  BELAY_TRY(belay_expect_numel(gradient, batch));
  const belay_ctc_params params = {ctc.blank, zeroes_infinity};
  const belay_tensor *result = belay_temporary(ex, ACL_DOUBLE, &in.log_probs->shape);
  const belay_tensor *beta =
      belay_temporary(ex, ACL_DOUBLE, BELAY_SHAPE(batch, ctc.log_alpha->shape.dims[2]));
  belay_record(ex, &belay_kernel_ctc_loss_backward,
               .inputs = BELAY_TENSORS(
                   in.log_probs, in.labels, in.sequences, belay_cast(ex, ctc.losses, ACL_DOUBLE),
                   belay_cast(ex, ctc.log_alpha, ACL_DOUBLE), belay_cast(ex, gradient, ACL_DOUBLE)),
               .outputs = BELAY_TENSORS(result), .scratch = BELAY_TENSORS(beta),
               BELAY_PARAMS(params));
  return belay_assign(ex, out, result);
}
