// Arguments that many quantization operators have.
#include <inttypes.h>
#include <string.h>

#include "belay/expect.h"
#include "ops/elementwise/elementwise.h"
#include "ops/norm/steps.h"
#include "ops/quant/plans.h"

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

belay_status belay_choose(const char *name, const char *value, const char *first,
                          const char *second, bool *out_is_second) {
  *out_is_second = strcmp(value, second) == 0;
  if (*out_is_second || strcmp(value, first) == 0) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT, "%s is \"%.32s\", but must be \"%s\" or \"%s\"", name,
                    value, first, second);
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
