// Arguments that many quantization operators have.
#include <inttypes.h>
#include <string.h>

#include "belay/expect.h"
#include "ops/elementwise/elementwise.h"
#include "ops/norm/steps.h"
#include "ops/quant/plans.h"

const char *belay_nearest_if_round(const char *name) {
  return strcmp(name, "round") == 0 ? NULL : name;
}

belay_status belay_aim_at(belay_quant_output out, belay_quantization *how) {
  const bool is_in_words =
      out.dst_type == ACL_INT4 && (out.y->dtype == ACL_INT8 || out.y->dtype == ACL_INT32);
  if (out.dst_type != out.y->dtype && !is_in_words)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "dstType is %" PRId64 ", but must be %d, since %s has type %s", out.dst_type,
                      (int)out.y->dtype, belay_tensor_name(out.y), belay_dtype_name(out.y->dtype));
  how->dtype = is_in_words ? ACL_INT4 : belay_level_dtype(out.y);
  return out.round_mode ? belay_rounding_named(out.round_mode, how->dtype, &how->rounding)
                        : BELAY_OK;
}

belay_status belay_static_or_dynamic(const char *mode, belay_quantization *how) {
  const bool is_dynamic = strcmp(mode, "dynamic") == 0;
  how->scaling = is_dynamic ? BELAY_SCALE_SYMMETRIC : BELAY_SCALE_NONE;
  if (is_dynamic || strcmp(mode, "static") == 0) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "quantMode is \"%.32s\", but must be \"static\" or \"dynamic\"", mode);
}

belay_status belay_mx_scaling(int64_t algorithm, belay_quantization *how) {
  how->scaling = algorithm == 1 ? BELAY_SCALE_MX_UP : BELAY_SCALE_MX;
  return belay_expect_range("scaleAlg", algorithm, 0, 1);
}

belay_status belay_swiglu_numbered(int64_t mode, int64_t dim, bool activates_left,
                                   belay_swiglu_form form, belay_swiglu *out_swiglu) {
  *out_swiglu = mode == 1 ? (belay_swiglu){dim, true, true, form}
                          : (belay_swiglu){dim, activates_left, false, BELAY_PLAIN_SWIGLU};
  return belay_expect_range("swigluMode", mode, 0, 1);
}

belay_dequantization belay_product_scales(const belay_tensor *weight_scale,
                                          const belay_tensor *row_scale, const belay_tensor *bias) {
  const bool is_before = bias && bias->dtype == ACL_INT32;
  return (belay_dequantization){is_before ? bias : NULL, weight_scale, row_scale,
                                is_before ? NULL : bias};
}

const belay_tensor *belay_by_column(belay_executor *ex, const belay_tensor *values,
                                    const belay_tensor *x) {
  return belay_per_channel(ex, values, x, -1);
}

const belay_tensor *belay_by_group(belay_executor *ex, const belay_tensor *values,
                                   const belay_tensor *groups, int64_t length) {
  if (!values) return NULL;
  const int64_t count = groups ? belay_tensor_numel(groups) : 1;
  const int64_t numel = belay_tensor_numel(values);
  const belay_shape *table = BELAY_SHAPE(count, length);
  if (numel == 1) return belay_only_element(ex, values);
  if (groups && belay_shape_equal(&values->shape, table)) return values;
  if (groups && numel == count && values->shape.dims[0] == count)
    return belay_reshape(ex, values, BELAY_SHAPE(count, 1));
  if (count == 1 && numel == length) return belay_reshape(ex, values, BELAY_SHAPE(length));
  return belay_executor_fail(
      ex,
      belay_fail(BELAY_INVALID_ARGUMENT, "%s has shape %s, but must have shape %s or [%" PRId64 "]",
                 belay_tensor_name(values), belay_shape_text(&values->shape).text,
                 belay_shape_text(table).text, count));
}

const belay_tensor *belay_by_row(belay_executor *ex, const belay_tensor *values,
                                 const belay_tensor *x) {
  if (!values) return NULL;
  belay_shape shape = x->shape;
  if (shape.rank > 0) shape.dims[shape.rank - 1] = 1;
  return belay_norm_view(ex, values, &shape);
}
