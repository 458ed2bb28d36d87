// New tensors, copies and elementwise work.
#include <inttypes.h>
#include <string.h>

#include "belay/expect.h"
#include "executor/chip_check.h"
#include "executor/handle.h"
#include "executor/state.h"
#include "kernels/convert_narrow.h"

static belay_status describe(belay_tensor *tensor, aclDataType dtype, const belay_shape *shape) {
  BELAY_TRY(belay_pointer_check(shape, "shape"));
  return belay_tensor_describe_dense(tensor, shape, shape, dtype, ACL_FORMAT_ND, ACL_FORMAT_ND,
                                     NULL);
}

belay_tensor *belay_temporary(belay_executor *executor, aclDataType dtype,
                              const belay_shape *shape) {
  belay_tensor *tensor = belay_executor_new_tensor(executor);
  if (!tensor) return NULL;
  const belay_status status = describe(tensor, dtype, shape);
  if (status != BELAY_OK) belay_message_prefix("for a result computed from the arguments");
  return belay_executor_own(executor, tensor, status);
}

belay_tensor *belay_host_tensor(belay_executor *executor, aclDataType dtype,
                                const belay_shape *shape, const void *values) {
  belay_tensor *tensor = belay_executor_new_tensor(executor);
  if (!tensor) return NULL;
  belay_status status = describe(tensor, dtype, shape);
  if (status == BELAY_OK) status = belay_tensor_allocate_host(tensor);
  if (status == BELAY_OK && values)
    memcpy(tensor->storage->address, values, (size_t)tensor->storage->size_bytes);
  return belay_executor_own(executor, tensor, status);
}

static belay_tensor *constant(belay_executor *executor, aclDataType dtype, const void *value) {
  belay_tensor *tensor = belay_host_tensor(executor, dtype, BELAY_RANK_0, value);
  if (tensor) tensor->flags |= BELAY_TENSOR_SCALAR;
  return tensor;
}

belay_tensor *belay_real(belay_executor *executor, double value) {
  return constant(executor, ACL_DOUBLE, &value);
}

belay_tensor *belay_integer(belay_executor *executor, int64_t value) {
  return constant(executor, ACL_INT64, &value);
}

static bool can_convert(aclDataType to, aclDataType from) {
  const belay_dtype_set known =
      BELAY_CONVERTIBLE | BELAY_BYTE_FLOATS | BELAY_PACKED_TYPES | BELAY_DTYPE(ACL_COMPLEX32);
  return (belay_dtype_in(to, known) && belay_dtype_in(from, known)) || belay_converter(to, from);
}

static belay_status check_copy(const belay_tensor *destination, const belay_tensor *source) {
  const char *to = destination->name ? destination->name : "the destination";
  const char *from = source->name ? source->name : "the source";
  if (!can_convert(destination->dtype, source->dtype))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has type %s, which cannot be copied to %s, of type %s", from,
                      belay_dtype_name(source->dtype), to, belay_dtype_name(destination->dtype));
  // As in PyTorch's copy_, the source may have extra leading dimensions of size 1.
  for (int64_t d = 0; d < source->shape.rank; ++d) {
    const int64_t at = d - source->shape.rank + destination->shape.rank;
    const int64_t size = source->shape.dims[d];
    if (size != 1 && (at < 0 || size != destination->shape.dims[at]))
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "%s has shape %s, which does not broadcast to the shape of %s, %s", from,
                        belay_shape_text(&source->shape).text, to,
                        belay_shape_text(&destination->shape).text);
  }
  return BELAY_OK;
}

// The type through which `dtype`, which has no arithmetic, converts to and from all others.
static aclDataType gateway_of(aclDataType dtype) {
  return dtype == ACL_COMPLEX32 ? ACL_COMPLEX64 : dtype == ACL_INT4 ? ACL_INT8 : ACL_FLOAT;
}

// A copy for which there is no single loop.
static belay_status copy_in_steps(belay_executor *executor, const belay_tensor *destination,
                                  const belay_tensor *source) {
  const aclDataType to = destination->dtype;
  const aclDataType from = source->dtype;
  if (belay_dtype_in(to, BELAY_PACKED_TYPES)) {
    const belay_tensor *wide = belay_temporary(executor, gateway_of(to), &destination->shape);
    belay_copy(executor, wide, source);
    return belay_record(executor, &belay_kernel_pack, .inputs = BELAY_TENSORS(wide),
                        .outputs = BELAY_TENSORS(destination));
  }
  if (belay_dtype_in(from, BELAY_PACKED_TYPES)) {
    const belay_tensor *wide = belay_temporary(executor, gateway_of(from), &source->shape);
    belay_record(executor, &belay_kernel_unpack, .inputs = BELAY_TENSORS(source),
                 .outputs = BELAY_TENSORS(wide));
    return belay_copy(executor, destination, wide);
  }
  const aclDataType gateway = gateway_of(belay_dtype_in(from, BELAY_CONVERTIBLE) ? to : from);
  return belay_copy(executor, destination, belay_clone(executor, source, gateway));
}

belay_status belay_copy(belay_executor *executor, const belay_tensor *destination,
                        const belay_tensor *source) {
  if (!belay_executor_can_use(executor, destination) || !belay_executor_can_use(executor, source))
    return belay_executor_status(executor);
  BELAY_TRY(belay_executor_note(executor, check_copy(destination, source)));
  if (!belay_converter(destination->dtype, source->dtype))
    return copy_in_steps(executor, destination, source);
  return belay_record_link(executor, (belay_link){.dtype = destination->dtype},
                           BELAY_TENSORS(source), destination);
}

const belay_tensor *belay_clone(belay_executor *executor, const belay_tensor *x,
                                aclDataType dtype) {
  if (!belay_executor_can_use(executor, x)) return NULL;
  belay_tensor *clone = belay_temporary(executor, dtype, &x->shape);
  if (belay_copy(executor, clone, x) != BELAY_OK) return NULL;
  clone->name = x->name;
  clone->format = clone->storage_format = clone->origin_format = x->format;
  return clone;
}

const belay_tensor *belay_cast(belay_executor *executor, const belay_tensor *x, aclDataType dtype) {
  if (!x || !belay_executor_can_use(executor, x)) return NULL;
  return x->dtype == dtype ? x : belay_clone(executor, x, dtype);
}

const belay_tensor *belay_contiguous(belay_executor *executor, const belay_tensor *x) {
  if (!x || !belay_executor_can_use(executor, x)) return NULL;
  return belay_tensor_is_dense(x) ? x : belay_clone(executor, x, x->dtype);
}

belay_status belay_assign(belay_executor *executor, const belay_tensor *out,
                          const belay_tensor *result) {
  if (!out || !belay_executor_can_use(executor, out) || !belay_executor_can_use(executor, result))
    return belay_executor_status(executor);
  BELAY_TRY(belay_executor_note(executor, belay_expect_output_shape(out, &result->shape)));
  BELAY_TRY(belay_executor_note(executor, belay_chip_check_output(executor, out, &result->shape)));
  return belay_copy(executor, out, belay_reshape(executor, result, &out->shape));
}

static belay_status check_map(const belay_formula *formula, aclDataType dtype,
                              belay_tensors inputs) {
  BELAY_TRY(belay_pointer_check(formula, "formula"));
  if (inputs.count != formula->arity)
    return belay_fail(BELAY_INTERNAL, "%s takes %d inputs, but was given %" PRId64, formula->name,
                      formula->arity, inputs.count);
  for (int64_t k = 0; k < inputs.count; ++k) {
    BELAY_TRY(belay_handle_check(inputs.items[k], BELAY_MAGIC_TENSOR, "an operand"));
    BELAY_TRY(belay_expect_dtype(inputs.items[k], BELAY_CONVERTIBLE));
  }
  if (!belay_dtype_in(dtype, BELAY_CONVERTIBLE) || !formula->bodies[belay_lane_of(dtype)])
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "the arguments have type %s, for which %s is not defined",
                      belay_dtype_name(dtype), formula->name);
  return BELAY_OK;
}

const belay_tensor *belay_map_list(belay_executor *executor, const belay_formula *formula,
                                   aclDataType dtype, belay_tensors inputs) {
  belay_shape shape;
  if (belay_executor_status(executor) != BELAY_OK ||
      !belay_executor_holds(executor, check_map(formula, dtype, inputs)) ||
      !belay_executor_holds(executor, belay_result_shape(inputs, &shape)))
    return NULL;
  const belay_tensor *result = belay_temporary(executor, dtype, &shape);
  if (!result) return NULL;
  const belay_link link = {.formula = formula, .dtype = dtype};
  return belay_record_link(executor, link, inputs, result) == BELAY_OK ? result : NULL;
}
