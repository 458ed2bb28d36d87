#include "belay/expect.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

// "3", "at least 3" or "from 3 to 5".
static belay_text range_text(int64_t minimum, int64_t maximum, int64_t unbounded) {
  belay_text result;
  if (minimum == maximum)
    (void)snprintf(result.text, sizeof result.text, "%" PRId64, minimum);
  else if (maximum >= unbounded)
    (void)snprintf(result.text, sizeof result.text, "at least %" PRId64, minimum);
  else
    (void)snprintf(result.text, sizeof result.text, "from %" PRId64 " to %" PRId64, minimum,
                   maximum);
  return result;
}

static belay_text dtypes_text(belay_dtype_set dtypes) {
  belay_text result = {""};
  for (int dtype = 0; dtypes != 0; ++dtype, dtypes >>= 1) {
    if ((dtypes & 1) == 0) continue;
    const size_t used = strlen(result.text);
    (void)snprintf(result.text + used, sizeof result.text - used, "%s%s",
                   used == 0 ? "" : (dtypes == 1 ? " or " : ", "),
                   belay_dtype_name((aclDataType)dtype));
  }
  return result;
}

belay_status belay_expect_rank(const belay_tensor *x, int64_t minimum, int64_t maximum) {
  if (!x || (x->shape.rank >= minimum && x->shape.rank <= maximum)) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT, "%s has shape %s, but its rank must be %s",
                    belay_tensor_name(x), belay_shape_text(&x->shape).text,
                    range_text(minimum, maximum, BELAY_MAX_RANK).text);
}

belay_status belay_expect_shape(const belay_tensor *x, const belay_shape *shape) {
  if (!x || belay_shape_equal(&x->shape, shape)) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT, "%s has shape %s, but must have shape %s",
                    belay_tensor_name(x), belay_shape_text(&x->shape).text,
                    belay_shape_text(shape).text);
}

static belay_shape without_ones(const belay_shape *shape) {
  belay_shape result = {0};
  for (int64_t d = 0; d < shape->rank; ++d)
    if (shape->dims[d] != 1) result.dims[result.rank++] = shape->dims[d];
  return result;
}

belay_status belay_expect_output_shape(const belay_tensor *out, const belay_shape *shape) {
  if (!out || (belay_tensor_numel(out) == 0 && belay_shape_numel(shape) == 0)) return BELAY_OK;
  const belay_shape have = without_ones(&out->shape);
  const belay_shape want = without_ones(shape);
  return belay_shape_equal(&have, &want) ? BELAY_OK : belay_expect_shape(out, shape);
}

belay_status belay_expect_numel(const belay_tensor *x, int64_t numel) {
  if (!x || belay_tensor_numel(x) == numel) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT, "%s has shape %s, but must have %" PRId64 " element%s",
                    belay_tensor_name(x), belay_shape_text(&x->shape).text, numel,
                    numel == 1 ? "" : "s");
}

belay_status belay_expect_dtype(const belay_tensor *x, belay_dtype_set dtypes) {
  if (!x || belay_dtype_in(x->dtype, dtypes)) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT, "%s has type %s, but must have type %s",
                    belay_tensor_name(x), belay_dtype_name(x->dtype), dtypes_text(dtypes).text);
}

belay_status belay_expect_same_dtype(const belay_tensor *x, const belay_tensor *model) {
  if (!x || !model || x->dtype == model->dtype) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT, "%s has type %s, but must have the type of %s, %s",
                    belay_tensor_name(x), belay_dtype_name(x->dtype), belay_tensor_name(model),
                    belay_dtype_name(model->dtype));
}

belay_status belay_expect_can_hold(const belay_tensor *out, aclDataType dtype) {
  if (!out || belay_dtype_can_cast(dtype, out->dtype)) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT, "%s has type %s, which cannot hold a result of type %s",
                    belay_tensor_name(out), belay_dtype_name(out->dtype), belay_dtype_name(dtype));
}

belay_status belay_expect_dtype_value(const char *name, aclDataType dtype, belay_dtype_set dtypes) {
  if (belay_dtype_in(dtype, dtypes)) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT, "%s is %s (%d), but must be %s", name,
                    belay_dtype_name(dtype), (int)dtype, dtypes_text(dtypes).text);
}

belay_status belay_expect_range(const char *name, int64_t value, int64_t minimum, int64_t maximum) {
  if (value >= minimum && value <= maximum) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT, "%s is %" PRId64 ", but must be %s", name, value,
                    range_text(minimum, maximum, INT64_MAX).text);
}

belay_status belay_expect_count(belay_ints ints, int64_t minimum, int64_t maximum) {
  if (ints.count >= minimum && ints.count <= maximum) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT, "%s is %s, but its length must be %s", ints.name,
                    belay_dims_text(ints.values, ints.count).text,
                    range_text(minimum, maximum, BELAY_MAX_LIST_LENGTH).text);
}

belay_status belay_expect_each(belay_ints ints, int64_t minimum, int64_t maximum) {
  for (int64_t i = 0; i < ints.count; ++i)
    if (ints.values[i] < minimum || ints.values[i] > maximum)
      return belay_fail(BELAY_INVALID_ARGUMENT, "%s is %s, but each entry must be %s", ints.name,
                        belay_dims_text(ints.values, ints.count).text,
                        range_text(minimum, maximum, INT64_MAX).text);
  return BELAY_OK;
}

belay_status belay_wrap_dim(const char *name, const belay_tensor *x, int64_t *dim) {
  if (!x) return BELAY_OK;
  const int64_t rank = x->shape.rank > 0 ? x->shape.rank : 1;
  if (*dim < -rank || *dim >= rank)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s is %" PRId64 ", but %s has rank %" PRId64 ", so it must be %s", name,
                      *dim, belay_tensor_name(x), x->shape.rank,
                      range_text(-rank, rank - 1, INT64_MAX).text);
  if (*dim < 0) *dim += rank;
  return BELAY_OK;
}

belay_status belay_wrap_dims(belay_ints dims, const belay_tensor *x, uint32_t *out_mask) {
  uint32_t mask = 0;
  for (int64_t i = 0; x && i < dims.count; ++i) {
    int64_t dim = dims.values[i];
    BELAY_TRY(belay_wrap_dim(dims.name, x, &dim));
    if ((mask >> dim) & 1)
      return belay_fail(BELAY_INVALID_ARGUMENT, "%s is %s, which names dimension %" PRId64 " twice",
                        dims.name, belay_dims_text(dims.values, dims.count).text, dim);
    mask |= UINT32_C(1) << dim;
  }
  *out_mask = mask;
  return BELAY_OK;
}

belay_status belay_result_shape(belay_tensors tensors, belay_shape *out_shape) {
  belay_shape shape = {0};
  for (int64_t i = 0; i < tensors.count; ++i) {
    const belay_tensor *x = tensors.items[i];
    if (!x || belay_shape_broadcast(&shape, &x->shape, &shape)) continue;
    const belay_tensor *other = x;
    for (int64_t j = 0; j < i; ++j)
      if (tensors.items[j] && !belay_shape_broadcast(&tensors.items[j]->shape, &x->shape, &shape))
        other = tensors.items[j];
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has shape %s, which does not broadcast with the shape of %s, %s",
                      belay_tensor_name(x), belay_shape_text(&x->shape).text,
                      belay_tensor_name(other), belay_shape_text(&other->shape).text);
  }
  *out_shape = shape;
  return BELAY_OK;
}

// A weaker operand changes the type only if it is of a higher category.
static aclDataType combine(aclDataType strong, aclDataType weak) {
  if (strong == ACL_DT_UNDEFINED) return weak;
  if (weak == ACL_DT_UNDEFINED || belay_dtype_can_cast(weak, strong)) return strong;
  if (belay_dtype_in(strong, BELAY_FLOATS))
    return strong == ACL_DOUBLE ? ACL_COMPLEX128 : ACL_COMPLEX64;
  return weak;
}

static aclDataType default_of_category(aclDataType dtype) {
  if (belay_dtype_in(dtype, BELAY_FLOATS)) return ACL_FLOAT;
  if (belay_dtype_in(dtype, BELAY_COMPLEXES)) return ACL_COMPLEX64;
  return dtype == ACL_BOOL ? ACL_BOOL : ACL_INT64;
}

belay_status belay_result_dtype(belay_tensors tensors, aclDataType *out_dtype) {
  enum { RANKED, RANK_0, SCALAR };
  aclDataType dtypes[] = {ACL_DT_UNDEFINED, ACL_DT_UNDEFINED, ACL_DT_UNDEFINED};
  for (int64_t i = 0; i < tensors.count; ++i) {
    const belay_tensor *x = tensors.items[i];
    if (!x) continue;
    const int tier = x->flags & BELAY_TENSOR_SCALAR ? SCALAR : x->shape.rank == 0 ? RANK_0 : RANKED;
    const aclDataType dtype = tier == SCALAR ? default_of_category(x->dtype) : x->dtype;
    const aclDataType common =
        dtypes[tier] == ACL_DT_UNDEFINED ? dtype : belay_dtype_promote(dtypes[tier], dtype);
    if (common == ACL_DT_UNDEFINED)
      return belay_fail(BELAY_INVALID_ARGUMENT, "%s has type %s, which has no common type with %s",
                        belay_tensor_name(x), belay_dtype_name(dtype),
                        belay_dtype_name(dtypes[tier]));
    dtypes[tier] = common;
  }
  *out_dtype = combine(dtypes[RANKED], combine(dtypes[RANK_0], dtypes[SCALAR]));
  return BELAY_OK;
}
