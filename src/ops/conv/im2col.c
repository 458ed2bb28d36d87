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

static const belay_tensor *pad_with_zeros(belay_executor *ex, const belay_tensor *x,
                                          const belay_axis *h, const belay_axis *w) {
  const int64_t sizes[] = {h->pad + h->input + h->pad_after, w->pad + w->input + w->pad_after};
  if (sizes[0] == h->input && sizes[1] == w->input) return x;
  const belay_shape shape = belay_shape_with_plane(x, (belay_ints){sizes, 2, NULL});
  const belay_tensor *padded = belay_temporary(ex, x->dtype, &shape);
  const belay_tensor *rows = belay_slice(ex, padded, -2, h->pad, h->input, 1);
  belay_copy(ex, padded, belay_integer(ex, 0));
  belay_copy(ex, belay_slice(ex, rows, -1, w->pad, w->input, 1), x);
  return belay_executor_status(ex) == BELAY_OK ? padded : NULL;
}

// The patches are a view of the padded image, so this is a copy.
belay_status belay_plan_im2col(belay_executor *ex, const belay_window_args *args,
                               const belay_tensor *self, const belay_tensor *out) {
  belay_window window;
  belay_shape shape;
  BELAY_TRY(belay_expect_rank(self, 3, 4));
  BELAY_TRY(belay_window_over(args, belay_plane_of(self, 2), &window));
  BELAY_TRY(columns_shape(&window, &self->shape, &shape));
  BELAY_TRY(belay_expect_shape(out, &shape));
  BELAY_TRY(belay_expect_can_hold(out, self->dtype));
  if (belay_tensor_numel(out) == 0) return BELAY_OK;

  const belay_axis *axes = &window.axes[BELAY_HEIGHT];
  const belay_tensor *padded = pad_with_zeros(ex, self, &axes[0], &axes[1]);
  if (!padded) return belay_executor_status(ex);
  const int64_t lead = self->shape.rank - 2;
  int64_t strides[6] = {padded->strides[0], padded->strides[1]};
  shape = self->shape;
  shape.rank += 2;
  for (int64_t a = 0; a < 2; ++a) {
    shape.dims[lead + a] = axes[a].kernel;
    shape.dims[lead + 2 + a] = axes[a].output;
    // A step that is never taken may be too large to form.
    const int64_t stride = padded->strides[lead + a];
    strides[lead + a] = axes[a].kernel > 1 ? stride * axes[a].dilation : 0;
    strides[lead + 2 + a] = axes[a].output > 1 ? stride * axes[a].stride : 0;
  }
  return belay_copy(ex, belay_reshape(ex, out, &shape),
                    belay_as_strided(ex, padded, &shape, strides, 0));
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
