// Scans. A thread goes through one segment of a line, starting from the scanned totals of the
// segments before it. So the order follows from the length alone.
#include "device/cuda/kernels/describe.h"
#include "device/cuda/kernels/reduce/reduce.h"

enum { SEGMENT = 32 };

// Running results, and for an extreme the places where they occurred.
typedef struct running {
  belay_view values;
  belay_view positions;
} running;

static const belay_view absent = {.dtype = ACL_DT_UNDEFINED};

static void launch_segments(belay_cuda_builder *b, const belay_reduce_params *params,
                            const running *x, const running *carry, const running *out,
                            bool gives_totals) {
  const belay_view *values = &x->values;
  const int32_t last = values->rank - 1;
  const int64_t segments = belay_ceil_div(values->dims[last], SEGMENT);
  const bool is_abreast = last > 0 && values->dims[last - 1] > 1 &&
                          belay_abs(values->strides[last - 1]) < belay_abs(values->strides[last]);
  const belay_cuda_line operands[] = {{"x", values},
                                      {"x_positions", &x->positions},
                                      {"out", &out->values},
                                      {"out_positions", &out->positions},
                                      {"carry", carry ? &carry->values : NULL},
                                      {"carry_positions", carry ? &carry->positions : NULL}};
  belay_cuda_begin(b, "scan", "device/cuda/kernels/reduce/scan.cuh");
  belay_cuda_reduction_rule(b, params);
  const int64_t lines = belay_cuda_lines(b, operands, BELAY_COUNT_OF(operands), 4);
  belay_cuda_constant(b, "SEGMENT", SEGMENT);
  belay_cuda_constant(b, "GIVES_TOTALS", gives_totals);
  belay_cuda_constant(b, "IS_ABREAST", is_abreast);
  belay_cuda_divider(b, "fastest", is_abreast ? lines : segments);
  belay_cuda_launch_items(b, lines * segments);
}

// NOLINTNEXTLINE(misc-no-recursion): each level is 32 times shorter.
static void scan(belay_cuda_builder *b, const belay_reduce_params *params, const running *x,
                 const running *out) {
  const int64_t segments = belay_ceil_div(belay_cuda_line_length(&x->values), SEGMENT);
  if (segments == 1) {
    launch_segments(b, params, x, NULL, out, false);
    return;
  }
  const running totals = {belay_cuda_lines_like(b, &x->values, params->accumulator, segments),
                          belay_view_present(&out->positions)
                              ? belay_cuda_lines_like(b, &x->values, ACL_INT64, segments)
                              : absent};
  if (!belay_cuda_check(b, BELAY_OK)) return;
  launch_segments(b, params, x, NULL, &totals, true);
  scan(b, params, &totals, &totals);
  launch_segments(b, params, x, &totals, out, false);
}

void belay_cuda_scan(belay_cuda_builder *b, const belay_reduce_params *params, const belay_view *x,
                     const belay_view *out, const belay_view *positions) {
  if (belay_cuda_check(b, BELAY_OK))
    scan(b, params, &(running){*x, absent}, &(running){*out, positions ? *positions : absent});
}

void belay_cuda_lower_scan(belay_cuda_builder *b, const belay_call *call) {
  if (belay_cuda_converts_all(b, call))
    belay_cuda_scan(b, call->params, &call->inputs[0], &call->outputs[0], &call->outputs[1]);
}
