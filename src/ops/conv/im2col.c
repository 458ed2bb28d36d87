// The patch matrix of an image as a tensor of its own, and the way back.
#include <inttypes.h>

#include "belay/expect.h"
#include "kernels/conv/conv.h"
#include "ops/conv/conv.h"

// The shape of the patch matrix of `image`: one dimension fewer.
static belay_status columns_shape(const belay_window *window, const belay_shape *image,
                                  belay_shape *out_shape) {
  *out_shape = *image;
  int64_t *last = &out_shape->dims[--out_shape->rank - 1];
  last[0] = belay_window_outputs(window);
  if (belay_checked_mul(last[-1], belay_window_taps(window), &last[-1])) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "the patches of an image of shape %s have too many rows",
                    belay_shape_text(image).text);
}

belay_status belay_plan_im2col(belay_executor *ex, const belay_window_args *args,
                               const belay_tensor *self, const belay_tensor *out) {
  belay_window window;
  belay_shape shape;
  BELAY_TRY(belay_expect_rank(self, 3, 4));
  BELAY_TRY(belay_window_over(args, belay_plane_of(self, 2), &window));
  BELAY_TRY(columns_shape(&window, &self->shape, &shape));
  BELAY_TRY(belay_expect_shape(out, &shape));
  BELAY_TRY(belay_expect_can_hold(out, self->dtype));
  const belay_tensor *result = belay_temporary(ex, self->dtype, &shape);
  BELAY_TRY(belay_record(ex, &belay_kernel_unfold_planes, .inputs = BELAY_TENSORS(self),
                         .outputs = BELAY_TENSORS(result), BELAY_PARAMS(window)));
  return belay_assign(ex, out, result);
}

belay_status belay_plan_col2im(belay_executor *ex, const belay_window_args *args,
                               const belay_tensor *columns, belay_ints plane,
                               const belay_tensor *out) {
  belay_window window;
  BELAY_TRY(belay_expect_rank(columns, 2, 3));
  BELAY_TRY(belay_window_over(args, plane, &window));
  belay_shape shape = columns->shape;
  int64_t *channels = &shape.dims[shape.rank++ - 2];
  if (*channels % belay_window_taps(&window)) {
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has %" PRId64 " rows, but must have a multiple of the %" PRId64
                      " taps of %s",
                      columns->name, *channels, belay_window_taps(&window), args->kernel.name);
  }
  *channels /= belay_window_taps(&window);
  channels[1] = plane.values[0];
  channels[2] = plane.values[1];
  belay_shape expected;
  BELAY_TRY(columns_shape(&window, &shape, &expected));
  BELAY_TRY(belay_expect_shape(columns, &expected));

  const aclDataType dtype =
      belay_dtype_in(columns->dtype, BELAY_DTYPE(ACL_DOUBLE) | BELAY_COMPLEXES) ? columns->dtype
                                                                                : ACL_FLOAT;
  const belay_tensor *result = belay_temporary(ex, dtype, &shape);
  BELAY_TRY(belay_record(ex, &belay_kernel_fold_columns,
                         .inputs = BELAY_TENSORS(belay_cast(ex, columns, dtype)),
                         .outputs = BELAY_TENSORS(result), BELAY_PARAMS(window)));
  return belay_assign_like(ex, out, result, columns);
}
