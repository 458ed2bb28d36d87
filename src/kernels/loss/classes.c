// Negative log-likelihood, and the margin loss over several classes.
#include <inttypes.h>

#include "kernels/convert.h"
#include "kernels/loss/loss.h"
#include "kernels/walk.h"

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

static double value_at(const belay_view *view, int64_t offset) {
  if (view->dtype == ACL_FLOAT) return ((const float *)view->data)[offset];
  belay_view element = *view;
  element.data = belay_view_at(view, offset);
  return belay_view_f64(&element);
}

static double weight_of(const belay_view *weights, int64_t index) {
  return belay_view_present(weights) ? value_at(weights, index) : 1;
}

static belay_status nll_range(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const belay_view *x = &call->inputs[0];
  const int64_t *classes = call->inputs[1].data, ignored = *(const int64_t *)call->params;
  double *losses = call->outputs[0].data, *weights = call->outputs[1].data;
  belay_walk walk;
  belay_walk_init(&walk, x->dims, x->rank - 1);
  belay_walk_add(&walk, x->strides);
  belay_walk_seek(&walk, begin);
  for (int64_t i = begin; i < end; ++i, belay_walk_next(&walk)) {
    losses[i] = weights[i] = 0;
    if (classes[i] == ignored) continue;
    weights[i] = weight_of(&call->inputs[2], classes[i]);
    losses[i] = -weights[i] * value_at(x, walk.offsets[0] + classes[i] * x->strides[x->rank - 1]);
  }
  return BELAY_OK;
}

static belay_status run_nll(const belay_call *call) {
  const belay_view *x = &call->inputs[0], *classes = &call->inputs[1];
  BELAY_TRY(belay_check_classes(classes->data, classes->numel, x->dims[x->rank - 1],
                                *(const int64_t *)call->params));
  return belay_parallel_for(classes->numel, belay_grain(8), nll_range, (void *)call);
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
  for (int64_t sample = begin; sample < end; ++sample) {
    char *to = (char *)out->data + sample * sample_bytes;
    memset(to, 0, (size_t)sample_bytes);
    for (int64_t place = 0, i = sample * places; place < places; ++place, ++i) {
      if (classes[i] == ignored) continue;
      const double gradient = -weight_of(&call->inputs[2], classes[i]) * gradients[i];
      store(1, to + (classes[i] * places + place) * size, 1, &gradient, 1);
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

const belay_kernel belay_kernel_multilabel_margin_loss = {.name = "multilabel_margin_loss",
                                                          .run = run_margin};
