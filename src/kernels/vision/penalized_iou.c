// The formula is written once, over numbers that carry their derivatives.
#include <math.h>

#include "kernels/vision/boxes.h"

enum { COORDINATES = 8 };  // of the two boxes

typedef struct dual {
  double value, slopes[COORDINATES];
} dual;

// `value`, whose derivatives by `a` and `b` are `by_a` and `by_b`.
static dual chained(double value, dual a, double by_a, dual b, double by_b) {
  dual result = {.value = value};
  for (int i = 0; i < COORDINATES; ++i) result.slopes[i] = a.slopes[i] * by_a + b.slopes[i] * by_b;
  return result;
}

static dual constant(double value) { return (dual){.value = value}; }
static dual plus_scaled(dual a, dual b, double scale) {
  return chained(a.value + b.value * scale, a, 1, b, scale);
}
static dual plus(dual a, dual b) { return plus_scaled(a, b, 1); }
static dual minus(dual a, dual b) { return plus_scaled(a, b, -1); }
static dual times(dual a, dual b) { return chained(a.value * b.value, a, b.value, b, a.value); }
static dual over(dual a, dual b) {
  return chained(a.value / b.value, a, 1 / b.value, b, -a.value / (b.value * b.value));
}
static dual arctangent(dual a) {
  return chained(atan(a.value), a, 1 / (1 + a.value * a.value), a, 0);
}

// As in PyTorch, equal operands share the gradient.
static dual larger(dual a, dual b) {
  if (a.value == b.value) return chained(a.value, a, 0.5, b, 0.5);
  return a.value > b.value || isnan(a.value) ? a : b;
}
static dual smaller(dual a, dual b) {
  if (a.value == b.value) return larger(a, b);
  return a.value < b.value || isnan(a.value) ? a : b;
}

typedef struct box {
  dual low[2], high[2], size[2];
} box;

static const dual tiny = {.value = 1e-9};

static box read_box(const belay_call *call, int which, int64_t pair) {
  const belay_view *boxes = &call->inputs[which];
  const bool centered = ((const belay_penalized_iou *)call->params)->centered;
  dual given[4];
  for (int i = 0; i < 4; ++i) {
    given[i] = constant(((const float *)boxes->data)[i * (boxes->numel / 4) + pair]);
    given[i].slopes[4 * which + i] = 1;
  }
  box b;
  for (int d = 0; d < 2; ++d) {
    b.low[d] = centered ? plus_scaled(given[d], given[2 + d], -0.5) : given[d];
    b.high[d] = centered ? plus_scaled(given[d], given[2 + d], 0.5) : given[2 + d];
    b.size[d] = minus(b.high[d], b.low[d]);
  }
  return b;
}

static dual aspect(const box *b) { return arctangent(over(b->size[0], plus(b->size[1], tiny))); }

static dual penalized(belay_iou_penalty penalty, const box *a, const box *b, dual turn) {
  dual shared = constant(1), enclosing = constant(1), diagonal = tiny, distance = constant(0);
  for (int d = 0; d < 2; ++d) {
    const dual inner = minus(smaller(a->high[d], b->high[d]), larger(a->low[d], b->low[d]));
    const dual outer = minus(larger(a->high[d], b->high[d]), smaller(a->low[d], b->low[d]));
    const dual twice_apart = minus(plus(a->low[d], a->high[d]), plus(b->low[d], b->high[d]));
    shared = times(shared, inner.value < 0 ? constant(0) : inner);
    enclosing = times(enclosing, outer);
    diagonal = plus(diagonal, times(outer, outer));
    distance = plus_scaled(distance, times(twice_apart, twice_apart), 0.25);
  }
  const dual areas = plus(times(a->size[0], a->size[1]), times(b->size[0], b->size[1]));
  const dual either = minus(areas, shared);
  const dual iou = over(shared, plus(either, tiny));
  if (penalty == BELAY_IOU_GENERALIZED)
    return minus(iou, over(minus(enclosing, either), plus(enclosing, tiny)));
  const dual result = minus(iou, over(distance, diagonal));
  if (penalty == BELAY_IOU_DISTANCE) return result;
  // The weight of the last term counts as a constant.
  const dual unlike = times(constant(4 / (M_PI * M_PI)), times(turn, turn));
  return plus_scaled(result, unlike, -unlike.value / (1 + tiny.value - iou.value + unlike.value));
}

static void store(const belay_view *out, int64_t index, double value) {
  if (belay_view_present(out)) ((float *)out->data)[index] = (float)value;
}

static belay_status run_pairs(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const int64_t pairs = call->inputs[0].numel / 4;
  const belay_view *grad = &call->inputs[2];
  for (int64_t pair = begin; pair < end; ++pair) {
    const box a = read_box(call, 0, pair), b = read_box(call, 1, pair);
    const dual turn = minus(aspect(&b), aspect(&a));
    const dual result =
        penalized(((const belay_penalized_iou *)call->params)->penalty, &a, &b, turn);
    store(&call->outputs[0], pair, result.value);
    store(&call->outputs[1], pair, turn.value);
    for (int i = 0; belay_view_present(grad) && i < COORDINATES; ++i)
      store(&call->outputs[2 + i / 4], i % 4 * pairs + pair,
            result.slopes[i] * ((const float *)grad->data)[pair]);
  }
  return BELAY_OK;
}

static belay_status run(const belay_call *call) {
  return belay_parallel_for(call->inputs[0].numel / 4, belay_grain(500), run_pairs, (void *)call);
}

const belay_kernel belay_kernel_penalized_iou = {.name = "penalized_iou", .run = run};
