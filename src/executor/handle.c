#include "executor/handle.h"

#include "device/observer.h"

static const char *kind_name(uint32_t magic) {
  switch (magic) {
    case BELAY_MAGIC_TENSOR: return "a tensor";
    case BELAY_MAGIC_SCALAR: return "a scalar";
    case BELAY_MAGIC_ARRAY: return "an array";
    case BELAY_MAGIC_TENSOR_LIST: return "a tensor list";
    case BELAY_MAGIC_SCALAR_LIST: return "a scalar list";
    case BELAY_MAGIC_EXECUTOR: return "an executor";
    case BELAY_MAGIC_DEAD: return "an object that was destroyed or used up";
    default: return "not a handle";
  }
}

belay_status belay_handle_refuse(const void *handle, belay_magic magic, const char *name) {
  if (!handle)
    return belay_fail(BELAY_NULL_ARGUMENT, "%s is null, but must be %s", name, kind_name(magic));
  const uint32_t actual = ((const belay_object *)handle)->magic;
  belay_message_set("%s (%p) is %s, but must be %s", name, handle, kind_name(actual),
                    kind_name(magic));
  if (actual == BELAY_MAGIC_DEAD) BELAY_OBSERVE(BELAY_ACTIVITY_DEAD_HANDLE, .object = handle);
  return BELAY_INVALID_ARGUMENT;
}

belay_status belay_array_check(const void *handle, aclDataType dtype, const char *name) {
  BELAY_TRY(belay_handle_check(handle, BELAY_MAGIC_ARRAY, name));
  const belay_array *array = handle;
  if (array->dtype == dtype) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT, "%s is an array of %s, but must be one of %s", name,
                    belay_dtype_name(array->dtype), belay_dtype_name(dtype));
}
