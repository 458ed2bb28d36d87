// Descriptors that live as long as an executor.
#include "authoring/attempt.h"
#include "executor/handle.h"

static belay_tensor *new_tensor(belay_executor *executor, belay_placement placement,
                                const belay_shape *storage_shape, const belay_shape *origin_shape,
                                aclDataType dtype, aclFormat storage_format,
                                aclFormat origin_format) {
  belay_tensor *tensor = belay_executor_new_tensor(executor);
  if (!tensor) return NULL;
  belay_status status = belay_tensor_describe_dense(
      tensor, storage_shape ? storage_shape : BELAY_RANK_0,
      origin_shape ? origin_shape : BELAY_RANK_0, dtype, storage_format, origin_format, NULL);
  if (status == BELAY_OK && placement == BELAY_ON_HOST) status = belay_tensor_allocate_host(tensor);
  return belay_executor_own(executor, tensor, status);
}

belay_tensor *belay_executor_alloc_tensor(belay_executor *executor, belay_placement placement,
                                          const belay_shape *storage_shape,
                                          const belay_shape *origin_shape, aclDataType dtype,
                                          aclFormat storage_format, aclFormat origin_format) {
  return BELAY_ATTEMPT(executor, new_tensor(executor, placement, storage_shape, origin_shape, dtype,
                                            storage_format, origin_format));
}

static belay_tensor *new_values(belay_executor *executor, const void *values,
                                aclDataType values_dtype, uint64_t count, aclDataType dtype) {
  belay_tensor *tensor = belay_executor_new_tensor(executor);
  if (!tensor) return NULL;
  return belay_executor_own(
      executor, tensor, belay_tensor_describe_values(tensor, values, values_dtype, count, dtype));
}

belay_tensor *belay_executor_alloc_values(belay_executor *executor, const void *values,
                                          aclDataType values_dtype, uint64_t count,
                                          aclDataType dtype) {
  return BELAY_ATTEMPT(executor, new_values(executor, values, values_dtype, count, dtype));
}

static belay_tensor *new_converted(belay_executor *executor, const void *handle,
                                   aclDataType dtype) {
  belay_tensor *tensor = belay_executor_new_tensor(executor);
  if (!tensor) return NULL;
  return belay_executor_own(executor, tensor, belay_tensor_describe_handle(tensor, handle, dtype));
}

belay_tensor *belay_executor_convert(belay_executor *executor, const void *handle,
                                     aclDataType dtype) {
  return BELAY_ATTEMPT(executor, new_converted(executor, handle, dtype));
}

static belay_tensor *new_view(belay_executor *executor, const belay_tensor *tensor,
                              const belay_shape *shape, int64_t offset) {
  belay_tensor *view = belay_executor_new_tensor(executor);
  return view && belay_executor_holds(executor, belay_pointer_check(shape, "shape")) &&
                 belay_executor_holds(executor,
                                      belay_tensor_describe_view(view, tensor, shape, offset))
             ? view
             : NULL;
}

belay_tensor *belay_executor_alloc_view(belay_executor *executor, const belay_tensor *tensor,
                                        const belay_shape *shape, int64_t offset) {
  return BELAY_ATTEMPT(executor, new_view(executor, tensor, shape, offset));
}

static void *allocate(belay_executor *executor, size_t size_bytes) {
  return BELAY_ATTEMPT(executor, belay_executor_allocate(executor, 1, size_bytes));
}

// Gives an object that `status` says was initialised, once its end is arranged.
static void *keep(belay_executor *executor, void *object, void (*end)(void *),
                  belay_status status) {
  if (status == BELAY_OK) {
    ((belay_object *)object)->owner = BELAY_OWNER_EXECUTOR;
    status = belay_graph_defer(&executor->state->graph, end, object);
  }
  return BELAY_ATTEMPT(executor, belay_executor_holds(executor, status) ? object : NULL);
}

static void end_scalar(void *scalar) { belay_scalar_deinit(scalar); }
static void end_array(void *array) { belay_array_deinit(array); }
static void end_list(void *list) { belay_list_deinit(list); }

belay_scalar *belay_executor_alloc_scalar(belay_executor *executor, const void *value,
                                          aclDataType dtype) {
  belay_scalar *scalar = allocate(executor, sizeof *scalar);
  return scalar ? keep(executor, scalar, end_scalar, belay_scalar_init(scalar, value, dtype))
                : NULL;
}

belay_array *belay_executor_alloc_array(belay_executor *executor, const void *values,
                                        uint64_t count, aclDataType dtype) {
  belay_array *array = allocate(executor, sizeof *array);
  return array ? keep(executor, array, end_array, belay_array_init(array, values, count, dtype))
               : NULL;
}

belay_list *belay_executor_alloc_list(belay_executor *executor, belay_magic magic,
                                      const void *const *items, uint64_t count) {
  belay_list *list = allocate(executor, sizeof *list);
  return list ? keep(executor, list, end_list, belay_list_init(list, magic, items, count)) : NULL;
}
