#include "ops/conv/window.h"

#include <inttypes.h>

#include "belay/expect.h"

belay_status belay_axes_read(belay_ints list, int64_t rank, int64_t minimum,
                             int64_t out_values[BELAY_AXES]) {
  if (list.count > 1 && list.count != rank) {
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s is %s, but must have one entry, or one for each of %" PRId64 " axes",
                      list.name, belay_dims_text(list.values, list.count).text, rank);
  }
  BELAY_TRY(belay_expect_each(list, minimum, BELAY_PLANE_MAX));
  for (int64_t a = 0, i = rank - BELAY_AXES; a < BELAY_AXES; ++a, ++i)
    out_values[a] = i < 0 || list.count == 0 ? minimum : list.values[list.count == 1 ? 0 : i];
  return BELAY_OK;
}

belay_ints belay_plane_of(const belay_tensor *x, int64_t rank) {
  return (belay_ints){x->shape.dims + x->shape.rank - rank, rank, x->name};
}

belay_status belay_expect_plane(belay_ints plane, int64_t rank, int64_t minimum) {
  BELAY_TRY(belay_expect_count(plane, rank, rank));
  int64_t size = 1;
  for (int64_t i = 0; i < rank; ++i) {
    if (plane.values[i] < minimum ||
        !belay_checked_mul(size, belay_max(plane.values[i], 1), &size) || size > BELAY_PLANE_MAX) {
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "%s has the spatial size %s, but each dimension must be at least %" PRId64
                        ", and their product at most %d",
                        plane.name, belay_dims_text(plane.values, rank).text, minimum,
                        BELAY_PLANE_MAX);
    }
  }
  return BELAY_OK;
}

belay_shape belay_shape_with_plane(const belay_tensor *x, belay_ints plane) {
  belay_shape shape = x->shape;
  for (int64_t i = 0; i < plane.count; ++i)
    shape.dims[shape.rank - plane.count + i] = plane.values[i];
  return shape;
}

static belay_status read_padding(belay_ints padding, int64_t rank, int64_t out_before[BELAY_AXES],
                                 int64_t out_after[BELAY_AXES]) {
  belay_ints before = padding;
  belay_ints after = padding;
  int64_t sides[2][BELAY_AXES];
  if (padding.count == 2 * rank) {
    BELAY_TRY(belay_expect_each(padding, 0, BELAY_PLANE_MAX));
    for (int64_t i = 0; i < padding.count; ++i) sides[i % 2][i / 2] = padding.values[i];
    before = (belay_ints){sides[0], rank, padding.name};
    after = (belay_ints){sides[1], rank, padding.name};
  }
  BELAY_TRY(belay_axes_read(before, rank, 0, out_before));
  return belay_axes_read(after, rank, 0, out_after);
}

// Sets all but the outputs. `plane` becomes the inputs.
static belay_status read_window(const belay_window_args *args, belay_ints plane, int64_t minimum,
                                belay_window *out_window) {
  int64_t input[BELAY_AXES], kernel[BELAY_AXES], stride[BELAY_AXES], dilation[BELAY_AXES];
  int64_t before[BELAY_AXES], after[BELAY_AXES];
  BELAY_TRY(belay_expect_plane(plane, args->rank, minimum));
  BELAY_TRY(belay_expect_count(args->kernel, 1, args->rank));
  BELAY_TRY(belay_axes_read(plane, args->rank, 0, input));
  BELAY_TRY(belay_axes_read(args->kernel, args->rank, 1, kernel));
  BELAY_TRY(belay_axes_read(args->stride, args->rank, 1, stride));
  BELAY_TRY(belay_axes_read(args->dilation, args->rank, 1, dilation));
  BELAY_TRY(read_padding(args->padding, args->rank, before, after));
  out_window->rank = args->rank;
  for (int a = 0; a < BELAY_AXES; ++a) {
    out_window->axes[a] = (belay_axis){.input = a < BELAY_AXES - args->rank ? 1 : input[a],
                                       .kernel = kernel[a],
                                       .stride = stride[a],
                                       .dilation = dilation[a],
                                       .pad = before[a],
                                       .pad_after = after[a]};
  }
  return BELAY_OK;
}

static int64_t extent_of(const belay_axis *axis) { return (axis->kernel - 1) * axis->dilation + 1; }

// Checks the limit on what the windows cover, which bounds every product that the kernels form.
static belay_status expect_coverage(const belay_window *window) {
  int64_t sizes[BELAY_AXES];
  for (int a = 0; a < BELAY_AXES; ++a) {
    const belay_axis *axis = &window->axes[a];
    sizes[a] = belay_max(axis->pad + axis->input + axis->pad_after, extent_of(axis));
  }
  const belay_ints padded = {sizes + BELAY_AXES - window->rank, window->rank, "the padded input"};
  return belay_expect_plane(padded, window->rank, 1);
}

belay_status belay_window_over(const belay_window_args *args, belay_ints plane,
                               belay_window *out_window) {
  BELAY_TRY(read_window(args, plane, 0, out_window));
  for (int a = 0; a < BELAY_AXES; ++a) {
    belay_axis *axis = &out_window->axes[a];
    const int64_t padded = axis->pad + axis->input + axis->pad_after;
    const int64_t slack = padded - extent_of(axis) + (args->ceil_mode ? axis->stride - 1 : 0);
    if (slack < 0) {
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "%s spans %" PRId64 " elements of spatial dimension %" PRId64
                        ", but %s has only %" PRId64 " there, padding included",
                        args->kernel.name, extent_of(axis), a + args->rank - BELAY_AXES, plane.name,
                        padded);
    }
    axis->output = slack / axis->stride + 1;
    // An overhanging window must not start in the padding at the end.
    if (args->ceil_mode && (axis->output - 1) * axis->stride >= axis->pad + axis->input)
      --axis->output;
  }
  return expect_coverage(out_window);
}

belay_status belay_window_under(const belay_window_args *args, belay_ints plane,
                                belay_ints output_padding, belay_window *out_window) {
  int64_t extra[BELAY_AXES];
  BELAY_TRY(read_window(args, plane, 1, out_window));
  BELAY_TRY(belay_axes_read(output_padding, args->rank, 0, extra));
  for (int a = 0; a < BELAY_AXES; ++a) {
    belay_axis *axis = &out_window->axes[a];
    if (extra[a] >= belay_max(axis->stride, axis->dilation)) {
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "%s has the entry %" PRId64 ", but must be below the stride, %" PRId64
                        ", or the dilation, %" PRId64,
                        output_padding.name, extra[a], axis->stride, axis->dilation);
    }
    axis->output = axis->input;
    const int64_t padded = (axis->output - 1) * axis->stride + extent_of(axis) + extra[a];
    axis->input = padded - axis->pad - axis->pad_after;
    if (axis->input < 1) {
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "%s is %s, which leaves nothing of a result of %" PRId64 " elements",
                        args->padding.name,
                        belay_dims_text(args->padding.values, args->padding.count).text, padded);
    }
  }
  return expect_coverage(out_window);
}

static belay_shape side_shape(const belay_window *window, const belay_tensor *x, bool outputs) {
  int64_t sizes[BELAY_AXES];
  for (int a = 0; a < BELAY_AXES; ++a)
    sizes[a] = outputs ? window->axes[a].output : window->axes[a].input;
  return belay_shape_with_plane(
      x, (belay_ints){sizes + BELAY_AXES - window->rank, window->rank, NULL});
}

belay_shape belay_window_input_shape(const belay_window *window, const belay_tensor *x) {
  return side_shape(window, x, false);
}

belay_shape belay_window_output_shape(const belay_window *window, const belay_tensor *x) {
  return side_shape(window, x, true);
}

belay_status belay_assign_like(belay_executor *ex, const belay_tensor *out,
                               const belay_tensor *result, const belay_tensor *model) {
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_expect_can_hold(out, model->dtype));
  return belay_assign(ex, out, result);
}
