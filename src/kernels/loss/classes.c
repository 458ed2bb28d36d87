// Negative log-likelihood, and the margin loss over several classes.
#include <inttypes.h>

#include "belay/half.h"
#include "kernels/convert.h"
#include "kernels/index/loops.h"
#include "kernels/loss/loss.h"
#include "kernels/runs.h"

belay_status belay_fail_class(int64_t culprit, int64_t highest) {
  return belay_fail(BELAY_KERNEL_FAULT,
                    "target holds %" PRId64 ", but expected a class from 0 to %" PRId64, culprit,
                    highest);
}

belay_status belay_check_classes(const int64_t *classes, int64_t count, int64_t class_count,
                                 int64_t ignored) {
  for (int64_t i = 0; i < count; ++i)
    if (classes[i] != ignored && (classes[i] < 0 || classes[i] >= class_count))
      return belay_fail_class(classes[i], class_count - 1);
  return BELAY_OK;
}

static inline double value_at(const belay_view *view, int64_t offset) {
  if (view->dtype == ACL_BF16) return belay_bf16_to_f32(((const uint16_t *)view->data)[offset]);
  if (view->dtype == ACL_FLOAT) return ((const float *)view->data)[offset];
  belay_view element = *view;
  element.data = belay_view_at(view, offset);
  return belay_view_f64(&element);
}

static double weight_of(const belay_view *weights, int64_t index) {
  return belay_view_present(weights) ? value_at(weights, index) : 1;
}

typedef struct nll_job {
  const belay_call *call;
  belay_runs runs;  // over the places: their scores, and the dense operands
} nll_job;

static inline void nll_run(void *context, const int64_t *offsets, int64_t count) {
  const nll_job *job = context;
  const belay_view x = job->call->inputs[0], class_weights = job->call->inputs[2];
  const int64_t *classes = job->call->inputs[1].data, ignored = *(const int64_t *)job->call->params;
  const int64_t step = belay_runs_step(&job->runs, 0), class_stride = x.strides[x.rank - 1];
  double *losses = job->call->outputs[0].data, *weights = job->call->outputs[1].data;
  for (int64_t i = offsets[1], at = offsets[0]; i < offsets[1] + count; ++i, at += step) {
    const bool counts = classes[i] != ignored;
    weights[i] = counts ? weight_of(&class_weights, classes[i]) : 0;
    losses[i] = counts ? -weights[i] * value_at(&x, at + classes[i] * class_stride) : 0;
  }
}

static belay_status nll_range(void *context, int64_t begin, int64_t end) {
  belay_runs_visit(&((nll_job *)context)->runs, begin, end, nll_run, context);
  return BELAY_OK;
}

static belay_status run_nll(const belay_call *call) {
  const belay_view *x = &call->inputs[0], *classes = &call->inputs[1];
  BELAY_TRY(belay_check_classes(classes->data, classes->numel, x->dims[x->rank - 1],
                                *(const int64_t *)call->params));
  if (classes->numel == 0) return BELAY_OK;
  int64_t dense[BELAY_MAX_RANK];
  belay_dense_strides(x->dims, x->rank - 1, dense);
  nll_job job;
  job.call = call;
  belay_runs_init(&job.runs, x->dims, x->rank - 1, (const int64_t *const[]){x->strides, dense}, 2);
  return belay_parallel_for(classes->numel, belay_grain(4), nll_range, &job);
}

const belay_kernel belay_kernel_nll_loss = {
    .name = "nll_loss", .run = run_nll, .strided = BELAY_INPUT(0)};

static belay_status nll_backward_range(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const belay_view *out = &call->outputs[0];
  const double *gradients = call->inputs[0].data;
  const int64_t *classes = call->inputs[1].data, ignored = *(const int64_t *)call->params;
  const int64_t places = out->dims[2], size = belay_dtype_size(out->dtype);
  const int64_t sample_bytes = out->dims[1] * places * size;
  const belay_convert_fn store = belay_converter(out->dtype, ACL_DOUBLE);
  belay_indexed_loop *scatter = belay_scatter_loop(BELAY_COMBINE_REPLACE, out->dtype);
  enum { BLOCK = 256 };
  for (int64_t sample = begin; sample < end; ++sample) {
    char *to = (char *)out->data + sample * sample_bytes;
    memset(to, 0, (size_t)sample_bytes);
    for (int64_t first = 0; first < places; first += BLOCK) {
      const int64_t count = belay_min(BLOCK, places - first);
      double values[BLOCK], rounded[BLOCK];
      int64_t offsets[BLOCK], kept = 0;
      for (int64_t place = first, i = sample * places + first; place < first + count;
           ++place, ++i) {
        if (classes[i] == ignored) continue;
        offsets[kept] = classes[i] * places + place;
        values[kept++] = -weight_of(&call->inputs[2], classes[i]) * gradients[i];
      }
      if (kept == 0) continue;
      store(kept, rounded, 1, values, 1);
      scatter(kept, to, offsets, 1, (char *)rounded, 1);
    }
  }
  return BELAY_OK;
}

static belay_status run_nll_backward(const belay_call *call) {
  const belay_view *classes = &call->inputs[1], *out = &call->outputs[0];
  BELAY_TRY(belay_check_classes(classes->data, classes->numel, out->dims[1],
                                *(const int64_t *)call->params));
  return belay_parallel_for(out->dims[0], belay_grain(out->numel / out->dims[0]),
                            nll_backward_range, (void *)call);
}

const belay_kernel belay_kernel_nll_loss_backward = {.name = "nll_loss_backward",
                                                     .run = run_nll_backward};

static belay_status margin_range(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const int64_t width = call->inputs[0].dims[1];
  for (int64_t row = begin; row < end; ++row) {
    const double *scores = (const double *)call->inputs[0].data + row * width;
    const int64_t *classes = (const int64_t *)call->inputs[1].data + row * width;
    bool *is_target = (bool *)call->outputs[1].data + row * width;
    memset(is_target, 0, (size_t)width);
    int64_t count = 0;
    for (; count < width && classes[count] >= 0; ++count) is_target[classes[count]] = true;
    double sum = 0;
    for (int64_t k = 0; k < count; ++k) {
      for (int64_t other = 0; other < width; ++other) {
        const double shortfall = 1 - scores[classes[k]] + scores[other];
        if (!is_target[other] && shortfall > 0) sum += shortfall;
      }
    }
    ((double *)call->outputs[0].data)[row] = sum / (double)width;
  }
  return BELAY_OK;
}

static belay_status run_margin(const belay_call *call) {
  const belay_view *classes = &call->inputs[1];
  BELAY_TRY(belay_check_classes(classes->data, classes->numel, classes->dims[1], -1));
  return belay_parallel_for(classes->dims[0], belay_grain(classes->dims[1]), margin_range,
                            (void *)call);
}

// At most, when every class is a target.
static double margin_flops(const belay_call *call) {
  return 3.0 * (double)call->inputs[0].numel * (double)call->inputs[0].dims[1];
}

const belay_kernel belay_kernel_multilabel_margin_loss = {
    .name = "multilabel_margin_loss", .run = run_margin, .flops = margin_flops};
