#include "belay/tensor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "executor/cell.h"
#include "executor/handle.h"

belay_status belay_tensor_from_handle(const aclTensor *handle, const char *name,
                                      belay_tensor **out_tensor) {
  BELAY_TRY(belay_handle_check(handle, BELAY_MAGIC_TENSOR, name));
  *out_tensor = (belay_tensor *)handle;
  belay_tensor_refresh(*out_tensor);
  return BELAY_OK;
}

// Touches only the words in use: the shapes are large, and descriptors are made for every call.
static void clear(belay_tensor *tensor) {
  tensor->dtype = ACL_DT_UNDEFINED;
  tensor->format = tensor->storage_format = tensor->origin_format = ACL_FORMAT_ND;
  tensor->storage = &tensor->own_storage;
  tensor->offset = 0;
  tensor->shape.rank = tensor->storage_shape.rank = tensor->origin_shape.rank = 0;
  tensor->flags = 0;
  tensor->own_storage = (belay_storage){0};
  tensor->cell = NULL;
}

static void reset(belay_tensor *tensor) {
  if (tensor->own_storage.owns_address) free(tensor->own_storage.address);
  belay_ref_release((belay_ref *)tensor->cell);
  clear(tensor);
}

void belay_tensor_init(belay_tensor *tensor) {
  tensor->object = (belay_object){BELAY_MAGIC_TENSOR, BELAY_OWNER_CALLER};
  tensor->name = NULL;
  clear(tensor);
}

void belay_tensor_deinit(belay_tensor *tensor) {
  reset(tensor);
  tensor->object.magic = BELAY_MAGIC_DEAD;
}

static belay_status check_dims(const char *name, const int64_t *dims, uint64_t rank) {
  if (rank > BELAY_MAX_RANK)
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s has rank %" PRIu64 ", but the limit is %d", name,
                      rank, BELAY_MAX_RANK);
  if (rank > 0) BELAY_TRY(belay_pointer_check(dims, name));
  // Zeros count as ones, so that no product of some of the dimensions can overflow either.
  int64_t product = 1;
  for (uint64_t d = 0; d < rank; ++d)
    if (dims[d] < 0 || !belay_checked_mul(product, belay_max(dims[d], 1), &product) ||
        product > BELAY_MAX_ELEMENTS)
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "%s is %s, but must have no negative entry and at most 2^56 elements", name,
                        belay_dims_text(dims, (int64_t)rank).text);
  return BELAY_OK;
}

// The stride of a dimension of size 1 is never used, and clients leave garbage there.
static belay_status check_strides(const int64_t *dims, const int64_t *strides, int64_t rank,
                                  int64_t offset) {
  if (offset < 0 || offset > BELAY_MAX_ELEMENTS)
    return belay_fail(BELAY_INVALID_ARGUMENT, "offset is %" PRId64 ", but must be from 0 to 2^56",
                      offset);
  int64_t last = offset;
  for (int64_t d = 0; strides && d < rank; ++d) {
    int64_t reach = 0;
    if (dims[d] > 1 && (strides[d] < 0 || !belay_checked_mul(dims[d] - 1, strides[d], &reach) ||
                        reach > BELAY_MAX_ELEMENTS - last))
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "stride is %s for the shape %s, but must have no negative entry and reach "
                        "at most 2^56 elements",
                        belay_dims_text(strides, rank).text, belay_dims_text(dims, rank).text);
    last += reach;
  }
  return BELAY_OK;
}

static void set_dims(belay_shape *shape, const int64_t *dims, int64_t rank) {
  shape->rank = rank;
  for (int64_t d = 0; d < rank; ++d) shape->dims[d] = dims[d];
}

belay_status belay_tensor_describe(belay_tensor *tensor, const int64_t *dims, uint64_t rank,
                                   aclDataType dtype, const int64_t *strides, int64_t offset,
                                   aclFormat format, const int64_t *storage_dims,
                                   uint64_t storage_rank, void *address) {
  BELAY_TRY(check_dims("viewDims", dims, rank));
  BELAY_TRY(check_strides(dims, strides, (int64_t)rank, offset));
  // The storage shape bounds nothing, so its values are kept as they come.
  if (storage_rank > BELAY_MAX_RANK) return check_dims("storageDims", storage_dims, storage_rank);
  reset(tensor);
  tensor->dtype = dtype;
  tensor->format = tensor->storage_format = tensor->origin_format = format;
  tensor->offset = offset;
  tensor->own_storage.address = address;
  set_dims(&tensor->shape, dims, (int64_t)rank);
  set_dims(&tensor->origin_shape, dims, (int64_t)rank);
  set_dims(&tensor->storage_shape, storage_dims ? storage_dims : dims,
           (int64_t)(storage_dims ? storage_rank : rank));
  if (!strides) belay_dense_strides(dims, (int64_t)rank, tensor->strides);
  for (uint64_t d = 0; strides && d < rank; ++d) tensor->strides[d] = strides[d];
  return BELAY_OK;
}

belay_status belay_tensor_describe_dense(belay_tensor *tensor, const belay_shape *storage_shape,
                                         const belay_shape *origin_shape, aclDataType dtype,
                                         aclFormat storage_format, aclFormat origin_format,
                                         void *address) {
  BELAY_TRY(check_dims("shape", origin_shape->dims, (uint64_t)origin_shape->rank));
  BELAY_TRY(check_dims("storageShape", storage_shape->dims, (uint64_t)storage_shape->rank));
  BELAY_TRY(belay_tensor_describe(tensor, origin_shape->dims, (uint64_t)origin_shape->rank, dtype,
                                  NULL, 0, origin_format, storage_shape->dims,
                                  (uint64_t)storage_shape->rank, address));
  tensor->storage_format = storage_format;
  return BELAY_OK;
}

belay_status belay_tensor_describe_view(belay_tensor *tensor, const belay_tensor *base,
                                        const belay_shape *shape, int64_t offset) {
  BELAY_TRY(belay_handle_check(base, BELAY_MAGIC_TENSOR, "tensor"));
  BELAY_TRY(belay_tensor_describe(tensor, shape->dims, (uint64_t)shape->rank, base->dtype, NULL,
                                  offset, base->format, NULL, 0, NULL));
  tensor->storage = base->storage;
  tensor->storage_format = base->storage_format;
  tensor->origin_format = base->origin_format;
  tensor->flags = base->flags | BELAY_TENSOR_VIEW;
  tensor->name = base->name;
  if (base->flags & BELAY_TENSOR_TILED) {
    tensor->storage_shape = base->storage_shape;
    tensor->origin_shape = base->origin_shape;
  }
  return BELAY_OK;
}

static belay_status allocate_values(aclDataType dtype, int64_t count, belay_storage *out_storage) {
  if (belay_dtype_bits(dtype) == 0)
    return belay_fail(BELAY_INVALID_ARGUMENT, "dataType is %s (%d), which has no fixed size",
                      belay_dtype_name(dtype), (int)dtype);
  const int64_t size_bytes = belay_dtype_bytes(dtype, count);
  void *address = calloc((size_t)belay_max(size_bytes, 1), 1);
  if (!address)
    return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory for a tensor of %" PRId64 " bytes",
                      size_bytes);
  *out_storage = (belay_storage){.address = address,
                                 .size_bytes = size_bytes,
                                 .placement = BELAY_ON_HOST,
                                 .owns_address = true};
  return BELAY_OK;
}

belay_status belay_tensor_allocate_host(belay_tensor *tensor) {
  const belay_shape *stored = &tensor->storage_shape;
  BELAY_TRY(check_dims("storageShape", stored->dims, (uint64_t)stored->rank));
  const int64_t span = belay_strides_span(tensor->shape.dims, tensor->strides, tensor->shape.rank);
  belay_storage storage;
  BELAY_TRY(allocate_values(tensor->dtype,
                            belay_max(tensor->offset + span, belay_shape_numel(stored)), &storage));
  if (tensor->own_storage.owns_address) free(tensor->own_storage.address);
  tensor->own_storage = storage;
  tensor->storage = &tensor->own_storage;
  return BELAY_OK;
}

belay_status belay_tensor_describe_values(belay_tensor *tensor, const void *values,
                                          aclDataType values_dtype, uint64_t count,
                                          aclDataType dtype) {
  const int64_t length = (int64_t)count;
  BELAY_TRY(check_dims("size", &length, 1));
  if (count > 0) BELAY_TRY(belay_pointer_check(values, "value"));
  belay_storage storage;
  BELAY_TRY(allocate_values(dtype, length, &storage));
  belay_status status = belay_convert(values, values_dtype, length, dtype, storage.address);
  if (status == BELAY_OK)
    status =
        belay_tensor_describe(tensor, &length, 1, dtype, NULL, 0, ACL_FORMAT_ND, NULL, 0, NULL);
  if (status == BELAY_OK)
    tensor->own_storage = storage;
  else
    free(storage.address);
  return status;
}

belay_status belay_tensor_describe_handle(belay_tensor *tensor, const void *handle,
                                          aclDataType dtype) {
  const belay_scalar *scalar = handle;
  const belay_array *array = handle;
  if (belay_handle_is(handle, BELAY_MAGIC_SCALAR))
    return belay_tensor_describe_values(tensor, scalar->bits, scalar->dtype, 1, dtype);
  BELAY_TRY(belay_handle_check(handle, BELAY_MAGIC_ARRAY, "value"));
  return belay_tensor_describe_values(tensor, array->data, array->dtype, (uint64_t)array->count,
                                      dtype);
}

belay_status belay_tensor_set_values(belay_tensor *tensor, int64_t index, const void *values,
                                     aclDataType values_dtype, uint64_t count, aclDataType dtype) {
  const belay_storage *storage = tensor->storage;
  const int64_t size = belay_dtype_size(dtype);
  if (storage->placement != BELAY_ON_HOST)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "the tensor is on the device, but must be on the host");
  if (dtype != tensor->dtype || size == 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "dataType is %s, but must be the tensor's type, %s, and of whole bytes",
                      belay_dtype_name(dtype), belay_dtype_name(tensor->dtype));
  const int64_t capacity = storage->size_bytes / size;
  if (index < 0 || index > capacity || count > (uint64_t)(capacity - index))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%" PRIu64 " values from index %" PRId64 " do not fit in %" PRId64
                      " elements",
                      count, index, capacity);
  return belay_convert(values, values_dtype, (int64_t)count, dtype,
                       (char *)storage->address + index * size);
}

typedef enum which_shapes { VIEW_SHAPE, EVERY_SHAPE } which_shapes;

static void make_dense(belay_tensor *tensor, which_shapes which, const int64_t *dims,
                       int64_t rank) {
  set_dims(&tensor->shape, dims, rank);
  belay_dense_strides(dims, rank, tensor->strides);
  if (which == EVERY_SHAPE) tensor->storage_shape = tensor->origin_shape = tensor->shape;
}

void belay_tensor_refresh(const belay_tensor *tensor) {
  if (!tensor || !tensor->cell) return;
  // Pairs with the release in the kernel that reports a shape, which publishes the dimensions.
  belay_cell_words *words = &tensor->cell->words;
  const int64_t rank = atomic_exchange_explicit(&words->rank, -1, memory_order_acquire);
  if (rank >= 0) make_dense((belay_tensor *)tensor, EVERY_SHAPE, words->dims, rank);
}

static belay_status replace_shapes(belay_tensor *tensor, which_shapes which,
                                   const belay_shape *shape) {
  BELAY_TRY(check_dims("shape", shape->dims, (uint64_t)shape->rank));
  belay_tensor_refresh(tensor);
  make_dense(tensor, which, shape->dims, shape->rank);
  return BELAY_OK;
}

belay_status belay_tensor_set_shape(belay_tensor *tensor, const belay_shape *shape) {
  return replace_shapes(tensor, VIEW_SHAPE, shape);
}

belay_status belay_tensor_resize(belay_tensor *tensor, const belay_shape *shape) {
  return replace_shapes(tensor, EVERY_SHAPE, shape);
}

belay_status belay_tensor_set_strides(belay_tensor *tensor, const int64_t *strides,
                                      uint64_t count) {
  if (count != (uint64_t)tensor->shape.rank)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "strides has %" PRIu64 " entries, but the view has rank %" PRId64, count,
                      tensor->shape.rank);
  if (count > 0) BELAY_TRY(belay_pointer_check(strides, "strides"));
  BELAY_TRY(check_strides(tensor->shape.dims, strides, tensor->shape.rank, tensor->offset));
  for (uint64_t d = 0; d < count; ++d) tensor->strides[d] = strides[d];
  return BELAY_OK;
}

void belay_storage_set_address(belay_storage *storage, void *address) {
  if (storage->owns_address && address != storage->address) {
    free(storage->address);
    storage->owns_address = false;
  }
  storage->address = address;
}

belay_status belay_tensor_set_address(belay_tensor *tensor, void *address) {
  BELAY_TRY(belay_handle_check(tensor, BELAY_MAGIC_TENSOR, "tensor"));
  belay_storage_set_address(tensor->storage, address);
  return BELAY_OK;
}

void *belay_tensor_data(const belay_tensor *tensor) {
  const belay_storage *storage = tensor->storage;
  const int64_t offset_bytes =
      belay_dtype_bytes(tensor->dtype, tensor->offset + storage->offset_elems);
  return storage->address && offset_bytes >= 0 ? (char *)storage->address + offset_bytes : NULL;
}
