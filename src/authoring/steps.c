#include "belay/steps.h"

#include <inttypes.h>

#include "acl/acl.h"
#include "authoring/attempt.h"
#include "belay/expect.h"
#include "executor/format.h"
#include "executor/handle.h"

static const belay_tensor *contiguous(belay_executor *executor, const belay_tensor *x) {
  return belay_executor_can_use(executor, x) ? belay_contiguous(executor, x) : NULL;
}

const belay_tensor *belay_step_contiguous(belay_executor *executor, const belay_tensor *x) {
  return BELAY_ATTEMPT(executor, contiguous(executor, x));
}

const belay_tensor *belay_step_cast(belay_executor *executor, const belay_tensor *x,
                                    aclDataType dtype) {
  return BELAY_ATTEMPT(executor,
                       belay_executor_can_use(executor, x) ? belay_cast(executor, x, dtype) : NULL);
}

static bool is_same_memory(const belay_tensor *x, const belay_tensor *y) {
  const belay_storage *a = x->storage;
  const belay_storage *b = y->storage;
  return (a == b || (a->address && a->address == b->address)) &&
         x->offset + a->offset_elems == y->offset + b->offset_elems;
}

const belay_tensor *belay_step_view_copy(belay_executor *executor, const belay_tensor *x,
                                         const belay_tensor *y) {
  if (!belay_executor_can_use(executor, x) || !belay_executor_can_use(executor, y) ||
      !belay_executor_holds(executor, belay_expect_same_dtype(y, x)) ||
      !belay_executor_holds(executor, belay_expect_shape(y, &x->shape)))
    return NULL;
  if (is_same_memory(x, y)) {
    belay_executor_abandon_cache(executor, true);
    // Within one buffer nothing protects the source, and its strides may differ.
    x = belay_clone(executor, x, x->dtype);
  }
  return belay_copy(executor, belay_as_stored(executor, y), belay_as_stored(executor, x)) ==
                 BELAY_OK
             ? y
             : NULL;
}

// Reads an int array or a host tensor into the dimensions of a shape.
static belay_status read_list(const char *name, const void *handle, belay_shape *out_list) {
  const belay_tensor *tensor = handle;
  const belay_array *array = handle;
  const bool is_tensor = belay_handle_is(handle, BELAY_MAGIC_TENSOR);
  if (!is_tensor) BELAY_TRY(belay_array_check(handle, ACL_INT64, name));
  out_list->rank = is_tensor ? belay_tensor_numel(tensor) : array->count;
  if (out_list->rank > BELAY_MAX_RANK)
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s has %" PRId64 " entries, but the limit is %d",
                      name, out_list->rank, BELAY_MAX_RANK);
  if (!is_tensor)
    return belay_convert(array->data, ACL_INT64, array->count, ACL_INT64, out_list->dims);

  int64_t offset_bytes = 0;
  BELAY_TRY(belay_tensor_offset_bytes(tensor, &offset_bytes));
  const belay_storage *storage = tensor->storage;
  if (storage->placement != BELAY_ON_HOST || !storage->address || !belay_tensor_is_dense(tensor) ||
      !belay_dtype_in(tensor->dtype, BELAY_INTEGERS) ||
      offset_bytes + out_list->rank * belay_dtype_size(tensor->dtype) > storage->size_bytes)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s decides a shape, so it must be a dense host tensor of integers", name);
  return belay_convert((const char *)storage->address + offset_bytes, tensor->dtype, out_list->rank,
                       ACL_INT64, out_list->dims);
}

static bool read_one_per_dim(belay_executor *executor, const char *name, const void *handle,
                             const belay_tensor *x, belay_shape *out_list) {
  return belay_executor_can_use(executor, x) &&
         belay_executor_holds(executor, read_list(name, handle, out_list)) &&
         belay_executor_holds(executor,
                              belay_expect_count((belay_ints){out_list->dims, out_list->rank, name},
                                                 x->shape.rank, x->shape.rank));
}

static const belay_tensor *reshape(belay_executor *executor, const belay_tensor *x,
                                   const void *handle) {
  belay_shape shape;
  if (!belay_executor_can_use(executor, x) ||
      !belay_executor_holds(executor, read_list("shape", handle, &shape)))
    return NULL;
  for (int64_t d = 0; d < shape.rank; ++d) {
    if (shape.dims[d] != -1) continue;
    shape.dims[d] = 1;
    const int64_t others = belay_shape_numel(&shape);
    shape.dims[d] = others > 0 ? belay_tensor_numel(x) / others : -1;
    break;
  }
  return belay_reshape(executor, belay_contiguous(executor, x), &shape);
}

const belay_tensor *belay_step_reshape(belay_executor *executor, const belay_tensor *x,
                                       const void *shape) {
  return BELAY_ATTEMPT(executor, reshape(executor, x, shape));
}

// Copies `view` to `y`, or to a new dense tensor if that is null.
static const belay_tensor *materialise(belay_executor *executor, const belay_tensor *view,
                                       const belay_tensor *y) {
  if (!view) return NULL;
  if (!y) return belay_clone(executor, view, view->dtype);
  return belay_step_view_copy(executor, view, y);
}

static const belay_tensor *transpose(belay_executor *executor, const belay_tensor *x,
                                     const belay_tensor *y, const void *handle) {
  belay_shape order;
  if (!read_one_per_dim(executor, "perm", handle, x, &order) ||
      !belay_executor_holds(
          executor,
          belay_expect_each((belay_ints){order.dims, order.rank, "perm"}, 0, order.rank - 1)))
    return NULL;
  return materialise(executor, belay_permute(executor, x, order.dims), y);
}

const belay_tensor *belay_step_transpose(belay_executor *executor, const belay_tensor *x,
                                         const belay_tensor *y, const void *order) {
  return BELAY_ATTEMPT(executor, transpose(executor, x, y, order));
}

static const belay_tensor *slice(belay_executor *executor, const belay_tensor *x,
                                 const belay_tensor *y, const void *offsets, const void *sizes) {
  belay_shape starts;
  belay_shape counts;
  if (!read_one_per_dim(executor, "offsets", offsets, x, &starts) ||
      !read_one_per_dim(executor, "size", sizes, x, &counts) ||
      !belay_executor_holds(
          executor,
          belay_expect_each((belay_ints){starts.dims, starts.rank, "offsets"}, 0, INT64_MAX)))
    return NULL;
  for (int64_t d = 0; x && d < starts.rank; ++d) {
    const int64_t count = counts.dims[d] == -1 ? x->shape.dims[d] - starts.dims[d] : counts.dims[d];
    x = belay_slice(executor, x, d, starts.dims[d], count, 1);
  }
  return materialise(executor, x, y);
}

const belay_tensor *belay_step_slice(belay_executor *executor, const belay_tensor *x,
                                     const belay_tensor *y, const void *offsets,
                                     const void *sizes) {
  return BELAY_ATTEMPT(executor, slice(executor, x, y, offsets, sizes));
}

static bool can_upload(belay_executor *executor, const belay_tensor *x) {
  if (!belay_executor_holds(executor, belay_handle_check(x, BELAY_MAGIC_TENSOR, "src")))
    return false;
  return belay_executor_holds(
      executor,
      x->storage->placement == BELAY_ON_HOST
          ? belay_executor_abandon_cache(executor, true)
          : belay_fail(BELAY_INVALID_ARGUMENT, "src is on the device, but must be on the host"));
}

const belay_tensor *belay_step_upload(belay_executor *executor, const belay_tensor *x) {
  return BELAY_ATTEMPT(executor,
                       can_upload(executor, x) ? belay_clone(executor, x, x->dtype) : NULL);
}

static const belay_tensor *upload_now(belay_executor *executor, const belay_tensor *x) {
  belay_tensor *y = can_upload(executor, x) ? belay_executor_new_tensor(executor) : NULL;
  if (!y) return NULL;
  const size_t size = (size_t)x->storage->size_bytes;
  void *memory = NULL;
  belay_status status =
      (belay_status)aclrtMalloc(&memory, size ? size : 1, ACL_MEM_MALLOC_HUGE_FIRST);
  if (status == BELAY_OK)
    status = (belay_status)aclrtMemcpy(memory, size, x->storage->address, size,
                                       ACL_MEMCPY_HOST_TO_DEVICE);
  if (status == BELAY_OK)
    status = belay_tensor_describe(y, x->shape.dims, (uint64_t)x->shape.rank, x->dtype, x->strides,
                                   x->offset, x->format, NULL, 0, memory);
  if (belay_executor_holds(executor, status)) return y;
  if (memory) (void)aclrtFree(memory);
  return NULL;
}

const belay_tensor *belay_step_upload_now(belay_executor *executor, const belay_tensor *x) {
  return BELAY_ATTEMPT(executor, upload_now(executor, x));
}

// The first `size_bytes` bytes of a dense tensor.
static const belay_tensor *bytes_of(belay_executor *executor, const belay_tensor *x,
                                    int64_t size_bytes) {
  int64_t offset_bytes = 0;
  if (!belay_executor_holds(executor, belay_tensor_offset_bytes(x, &offset_bytes))) return NULL;
  belay_tensor *view = (belay_tensor *)belay_as_strided(executor, x, BELAY_SHAPE(size_bytes),
                                                        (const int64_t[]){1}, 0);
  if (!view) return NULL;
  view->dtype = ACL_UINT8;
  view->offset = offset_bytes - x->storage->offset_elems;
  return view;
}

belay_status belay_step_copy_bytes(belay_executor *executor, const belay_tensor *source,
                                   const belay_tensor *destination) {
  if (!belay_executor_can_use(executor, source) || !belay_executor_can_use(executor, destination))
    return belay_executor_status(executor);
  const int64_t size = belay_tensor_numel(source) * belay_dtype_size(source->dtype);
  const int64_t capacity = belay_tensor_numel(destination) * belay_dtype_size(destination->dtype);
  if (!belay_tensor_is_dense(source) || !belay_tensor_is_dense(destination) || size > capacity ||
      belay_dtype_size(source->dtype) == 0)
    return belay_executor_note(
        executor, belay_fail(BELAY_INVALID_ARGUMENT,
                             "src has %" PRId64 " bytes and dst has %" PRId64
                             ", but dst must hold src, and both must be dense and of whole bytes",
                             size, capacity));
  BELAY_TRY(belay_executor_abandon_cache(executor, true));
  return belay_copy(executor, bytes_of(executor, destination, size),
                    bytes_of(executor, source, size));
}
