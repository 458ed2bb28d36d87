#include "soak/frame.h"

static void destroy_tensor(void *handle) { require_ok(aclDestroyTensor(handle)); }
static void destroy_list(void *handle) { require_ok(aclDestroyTensorList(handle)); }
static void destroy_scalar(void *handle) { require_ok(aclDestroyScalar(handle)); }
static void destroy_ints(void *handle) { require_ok(aclDestroyIntArray(handle)); }

static void *keep(frame *f, void (*destroy)(void *), void *handle) {
  require(f->handle_count < (int)BELAY_COUNT_OF(f->handles));
  f->lacks_a_handle |= !handle;
  f->handles[f->handle_count].destroy = destroy;
  f->handles[f->handle_count++].handle = handle;
  return handle;
}

aclTensor *frame_plain_view(frame *f, slot which, aclDataType dtype, test_dims shape,
                            const int64_t *strides) {
  return keep(f, destroy_tensor,
              aclCreateTensor(shape.dims, (uint64_t)shape.rank, dtype, strides, 0, ACL_FORMAT_ND,
                              NULL, 0, f->data[which]));
}

aclTensor *frame_view(frame *f, slot which, aclDataType dtype, test_dims shape) {
  if (f->pitch_bytes == 0 || shape.rank == 0) return frame_plain_view(f, which, dtype, shape, NULL);
  int64_t strides[TEST_MAX_RANK];
  for (int64_t d = 0; d < shape.rank; ++d) strides[d] = 1;
  strides[shape.rank - (f->is_transposed || shape.rank == 1 ? 1 : 2)] =
      f->pitch_bytes / (int64_t)aclDataTypeSize(dtype);
  return frame_plain_view(f, which, dtype, shape, strides);
}

aclTensorList *frame_list(frame *f, aclDataType dtype, slot first, test_dims first_shape,
                          slot second, test_dims second_shape) {
  const aclTensor *members[2];
  members[0] = frame_view(f, first, dtype, first_shape);
  members[1] = frame_view(f, second, dtype, second_shape);
  aclTensorList *list = f->lacks_a_handle ? NULL : aclCreateTensorList(members, 2);
  if (list) f->handle_count -= 2;  // a list owns its members
  return keep(f, destroy_list, list);
}

aclScalar *frame_scalar(frame *f, int64_t value) {
  return keep(f, destroy_scalar, aclCreateScalar(&value, ACL_INT64));
}

aclIntArray *frame_ints(frame *f, test_dims values) {
  return keep(f, destroy_ints, aclCreateIntArray(values.dims, (uint64_t)values.rank));
}

int frame_conclude(frame *f, const char *name, test_phase_two phase_two, int status) {
  f->name = name;
  f->phase_two = phase_two;
  for (; f->handle_count > 0; --f->handle_count)
    f->handles[f->handle_count - 1].destroy(f->handles[f->handle_count - 1].handle);
  if (!f->lacks_a_handle) return status;
  f->lacks_a_handle = false;
  if (status == 0) require_ok(aclDestroyAclOpExecutor(f->executor));  // it was an optional one
  return ACL_ERROR_RT_MEMORY_ALLOCATION;
}

int frame_launch(frame *f, aclrtStream stream, int count) {
  void *workspace = NULL;
  int status = count > 1 ? aclSetAclOpExecutorRepeatable(f->executor) : 0;
  if (status == 0 && f->workspace_size > 0)
    status = aclrtMalloc(&workspace, f->workspace_size, ACL_MEM_MALLOC_HUGE_FIRST);
  for (int i = 0; i < count && status == 0; ++i)
    status = f->phase_two(workspace, f->workspace_size, f->executor, stream);
  if (status != 0 || count > 1) require_ok(aclDestroyAclOpExecutor(f->executor));
  if (workspace) require_ok(aclrtFree(workspace));
  return status;
}
