// The aclCreate and aclDestroy calls.
#include "base/slab.h"
#include "device/observer.h"
#include "executor/handle.h"

enum { QUARANTINE = 32 };

BELAY_SLAB(tensors, belay_tensor, QUARANTINE)
BELAY_SLAB(scalars, belay_scalar, QUARANTINE)
BELAY_SLAB(arrays, belay_array, QUARANTINE)
BELAY_SLAB(lists, belay_list, QUARANTINE)

static belay_status destroy(const void *handle, belay_magic magic, const char *name);

static belay_object_kind kind_of(const belay_object *object) {
  switch (object->magic) {
    case BELAY_MAGIC_TENSOR: return BELAY_OBJECT_TENSOR;
    case BELAY_MAGIC_SCALAR: return BELAY_OBJECT_SCALAR;
    case BELAY_MAGIC_ARRAY: return BELAY_OBJECT_ARRAY;
    case BELAY_MAGIC_TENSOR_LIST: return BELAY_OBJECT_TENSOR_LIST;
    default: return BELAY_OBJECT_SCALAR_LIST;
  }
}

// Destroys every member that it can, and gives the last failure.
static belay_status destroy_members(const belay_list *list, belay_magic magic) {
  belay_status status = BELAY_OK;
  for (int64_t i = 0; i < list->count; ++i) {
    const belay_object *member = list->items[i];
    // A member that stands twice, or that the caller has destroyed already, is simply gone.
    if (member && member->magic == BELAY_MAGIC_DEAD)
      BELAY_OBSERVE(
          BELAY_ACTIVITY_DEAD_MEMBER,
          .name = magic == BELAY_MAGIC_TENSOR ? "aclDestroyTensorList" : "aclDestroyScalarList",
          .object = member);
    if (!member || member->magic == BELAY_MAGIC_DEAD || member->owner != BELAY_OWNER_LIBRARY)
      continue;
    const belay_status member_status = destroy(member, magic, "a member");
    if (member_status != BELAY_OK) status = member_status;
  }
  return status;
}

static void release(belay_object *object) {
  switch (object->magic) {
    case BELAY_MAGIC_TENSOR:
      belay_tensor_deinit((belay_tensor *)object);
      belay_slab_free(&tensors, object);
      break;
    case BELAY_MAGIC_SCALAR:
      belay_scalar_deinit((belay_scalar *)object);
      belay_slab_free(&scalars, object);
      break;
    case BELAY_MAGIC_ARRAY:
      belay_array_deinit((belay_array *)object);
      belay_slab_free(&arrays, object);
      break;
    default: belay_list_deinit((belay_list *)object); belay_slab_free(&lists, object);
  }
}

static belay_status destroy(const void *handle, belay_magic magic, const char *name) {
  if (!handle) return BELAY_OK;
  BELAY_OBSERVE(BELAY_ACTIVITY_DESTROY_BEGIN, .object = handle);
  BELAY_TRY(belay_handle_check(handle, magic, name));
  belay_object *object = (belay_object *)handle;
  if (object->owner != BELAY_OWNER_LIBRARY)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s (%p) belongs to %s, but must come from an aclCreate call", name, handle,
                      object->owner == BELAY_OWNER_EXECUTOR ? "an executor" : "the caller");
  belay_status status = BELAY_OK;
  if (magic == BELAY_MAGIC_TENSOR_LIST) status = destroy_members(handle, BELAY_MAGIC_TENSOR);
  if (magic == BELAY_MAGIC_SCALAR_LIST) status = destroy_members(handle, BELAY_MAGIC_SCALAR);
  BELAY_OBSERVE(BELAY_ACTIVITY_DESTROY, .object = object);
  release(object);
  return status;
}

static void *allocate(const char *function, belay_slab *slab) {
  void *object = belay_slab_allocate(slab);
  return object ? object : belay_fail(NULL, "%s: out of host memory", function);
}

// Hands out an object that `status` says was initialised, or takes it back.
static void *finish_creating(const char *function, void *memory, belay_status status) {
  belay_object *object = memory;
  object->owner = BELAY_OWNER_LIBRARY;
  if (belay_conclude(function, status) == BELAY_OK) {
    BELAY_OBSERVE(BELAY_ACTIVITY_CREATE, .object_kind = kind_of(object), .object = object);
    return object;
  }
  release(object);
  return NULL;
}

aclTensor *aclCreateTensor(const int64_t *viewDims, uint64_t viewDimsNum, aclDataType dataType,
                           const int64_t *stride, int64_t offset, aclFormat format,
                           const int64_t *storageDims, uint64_t storageDimsNum, void *tensorData) {
  belay_tensor *tensor = allocate(__func__, &tensors);
  if (!tensor) return NULL;
  belay_tensor_init(tensor);
  return finish_creating(
      __func__, tensor,
      belay_tensor_describe(tensor, viewDims, viewDimsNum, dataType, stride, offset, format,
                            storageDims, storageDimsNum, tensorData));
}

aclScalar *aclCreateScalar(void *value, aclDataType dataType) {
  belay_scalar *scalar = allocate(__func__, &scalars);
  if (!scalar) return NULL;
  return finish_creating(__func__, scalar, belay_scalar_init(scalar, value, dataType));
}

static void *create_array(const char *function, const void *values, uint64_t count,
                          aclDataType dtype) {
  belay_array *array = allocate(function, &arrays);
  if (!array) return NULL;
  return finish_creating(function, array, belay_array_init(array, values, count, dtype));
}

aclIntArray *aclCreateIntArray(const int64_t *value, uint64_t size) {
  return create_array(__func__, value, size, ACL_INT64);
}

aclFloatArray *aclCreateFloatArray(const float *value, uint64_t size) {
  return create_array(__func__, value, size, ACL_FLOAT);
}

aclBoolArray *aclCreateBoolArray(const bool *value, uint64_t size) {
  return create_array(__func__, value, size, ACL_BOOL);
}

static void *create_list(const char *function, belay_magic magic, const void *items,
                         uint64_t count) {
  belay_list *list = allocate(function, &lists);
  if (!list) return NULL;
  return finish_creating(function, list, belay_list_init(list, magic, items, count));
}

aclTensorList *aclCreateTensorList(const aclTensor *const *value, uint64_t size) {
  return create_list(__func__, BELAY_MAGIC_TENSOR_LIST, value, size);
}

aclScalarList *aclCreateScalarList(const aclScalar *const *value, uint64_t size) {
  return create_list(__func__, BELAY_MAGIC_SCALAR_LIST, value, size);
}

aclnnStatus aclDestroyTensor(const aclTensor *tensor) {
  return belay_conclude(__func__, destroy(tensor, BELAY_MAGIC_TENSOR, "tensor"));
}

aclnnStatus aclDestroyScalar(const aclScalar *scalar) {
  return belay_conclude(__func__, destroy(scalar, BELAY_MAGIC_SCALAR, "scalar"));
}

aclnnStatus aclDestroyIntArray(const aclIntArray *array) {
  return belay_conclude(__func__, destroy(array, BELAY_MAGIC_ARRAY, "array"));
}

aclnnStatus aclDestroyFloatArray(const aclFloatArray *array) {
  return belay_conclude(__func__, destroy(array, BELAY_MAGIC_ARRAY, "array"));
}

aclnnStatus aclDestroyBoolArray(const aclBoolArray *array) {
  return belay_conclude(__func__, destroy(array, BELAY_MAGIC_ARRAY, "array"));
}

aclnnStatus aclDestroyTensorList(const aclTensorList *array) {
  return belay_conclude(__func__, destroy(array, BELAY_MAGIC_TENSOR_LIST, "array"));
}

aclnnStatus aclDestroyScalarList(const aclScalarList *array) {
  return belay_conclude(__func__, destroy(array, BELAY_MAGIC_SCALAR_LIST, "array"));
}
