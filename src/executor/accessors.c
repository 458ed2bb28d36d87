// The calls that read or change a descriptor.
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "device/observer.h"
#include "executor/handle.h"

// Clients free shapes with delete[], so they come from operator new[] if the process has one. The
// nothrow form keeps exceptions out of C.
static struct {
  pthread_once_t once;
  void *(*allocate)(size_t, const void *nothrow);
  void (*release)(void *);
} cpp = {.once = PTHREAD_ONCE_INIT};

static void find_cpp_allocator(void) {
  void *allocate = dlsym(RTLD_DEFAULT, "_ZnamRKSt9nothrow_t");
  void *release = dlsym(RTLD_DEFAULT, "_ZdaPv");
  if (!allocate || !release) return;
  memcpy(&cpp.allocate, &allocate, sizeof allocate);
  memcpy(&cpp.release, &release, sizeof release);
}

void belay_dims_free(int64_t *dims) {
  pthread_once(&cpp.once, find_cpp_allocator);
  (cpp.release ? cpp.release : free)(dims);
}

typedef enum dims_kind { VIEW_SHAPE, STORAGE_SHAPE, VIEW_STRIDES } dims_kind;

static belay_status get_dims(const aclTensor *handle, dims_kind kind, int64_t **out_dims,
                             uint64_t *out_count) {
  static const char *const names[][2] = {{"viewDims", "viewDimsNum"},
                                         {"storageDims", "storageDimsNum"},
                                         {"stridesValue", "stridesNum"}};
  static const char nothrow = 0;
  belay_tensor *tensor = NULL;
  BELAY_TRY(belay_tensor_from_handle(handle, "tensor", &tensor));
  BELAY_TRY(belay_pointer_check(out_dims, names[kind][0]));
  BELAY_TRY(belay_pointer_check(out_count, names[kind][1]));
  const belay_shape *shape = kind == STORAGE_SHAPE ? &tensor->storage_shape : &tensor->shape;
  const size_t size_bytes = (size_t)belay_max(shape->rank, 1) * sizeof(int64_t);
  pthread_once(&cpp.once, find_cpp_allocator);
  int64_t *dims = cpp.allocate ? cpp.allocate(size_bytes, &nothrow) : malloc(size_bytes);
  if (!dims) return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory for %s", names[kind][0]);
  memcpy(dims, kind == VIEW_STRIDES ? tensor->strides : shape->dims,
         (size_t)shape->rank * sizeof(int64_t));
  *out_dims = dims;
  *out_count = (uint64_t)shape->rank;
  return BELAY_OK;
}

aclnnStatus aclGetViewShape(const aclTensor *tensor, int64_t **viewDims, uint64_t *viewDimsNum) {
  return belay_conclude(__func__, get_dims(tensor, VIEW_SHAPE, viewDims, viewDimsNum));
}

aclnnStatus aclGetStorageShape(const aclTensor *tensor, int64_t **storageDims,
                               uint64_t *storageDimsNum) {
  return belay_conclude(__func__, get_dims(tensor, STORAGE_SHAPE, storageDims, storageDimsNum));
}

aclnnStatus aclGetViewStrides(const aclTensor *tensor, int64_t **stridesValue,
                              uint64_t *stridesNum) {
  return belay_conclude(__func__, get_dims(tensor, VIEW_STRIDES, stridesValue, stridesNum));
}

static belay_status check_getter(const char *function, const aclTensor *tensor, const void *result,
                                 const char *result_name) {
  belay_status status = belay_handle_check(tensor, BELAY_MAGIC_TENSOR, "tensor");
  if (status == BELAY_OK) status = belay_pointer_check(result, result_name);
  return (belay_status)belay_conclude(function, status);
}

aclnnStatus aclGetViewOffset(const aclTensor *tensor, int64_t *offset) {
  BELAY_TRY(check_getter(__func__, tensor, offset, "offset"));
  *offset = ((const belay_tensor *)tensor)->offset;
  return BELAY_OK;
}

aclnnStatus aclGetFormat(const aclTensor *tensor, aclFormat *format) {
  BELAY_TRY(check_getter(__func__, tensor, format, "format"));
  *format = ((const belay_tensor *)tensor)->format;
  return BELAY_OK;
}

aclnnStatus aclGetDataType(const aclTensor *tensor, aclDataType *dataType) {
  BELAY_TRY(check_getter(__func__, tensor, dataType, "dataType"));
  *dataType = ((const belay_tensor *)tensor)->dtype;
  return BELAY_OK;
}

aclnnStatus aclGetRawTensorAddr(const aclTensor *tensor, void **addr) {
  BELAY_TRY(check_getter(__func__, tensor, addr, "addr"));
  BELAY_OBSERVE(BELAY_ACTIVITY_RAW_ADDRESS, .name = __func__, .object = tensor);
  *addr = ((const belay_tensor *)tensor)->storage->address;
  return BELAY_OK;
}

aclnnStatus aclSetRawTensorAddr(aclTensor *tensor, void *addr) {
  BELAY_OBSERVE(BELAY_ACTIVITY_RAW_ADDRESS, .name = __func__, .object = tensor);
  return belay_conclude(__func__, belay_tensor_set_address((belay_tensor *)tensor, addr));
}

aclnnStatus aclInitTensor(aclTensor *tensor, const int64_t *viewDims, uint64_t viewDimsNum,
                          aclDataType dataType, const int64_t *stride, int64_t offset,
                          aclFormat format, const int64_t *storageDims, uint64_t storageDimsNum,
                          void *tensorDataAddr) {
  belay_status status = belay_handle_check(tensor, BELAY_MAGIC_TENSOR, "tensor");
  if (status == BELAY_OK)
    status = belay_tensor_describe((belay_tensor *)tensor, viewDims, viewDimsNum, dataType, stride,
                                   offset, format, storageDims, storageDimsNum, tensorDataAddr);
  return belay_conclude(__func__, status);
}

static belay_status get_size(const void *handle, belay_magic magic, const char *name,
                             uint64_t *out_size) {
  BELAY_TRY(belay_handle_check(handle, magic, name));
  BELAY_TRY(belay_pointer_check(out_size, "size"));
  *out_size = (uint64_t)(magic == BELAY_MAGIC_ARRAY ? ((const belay_array *)handle)->count
                                                    : ((const belay_list *)handle)->count);
  return BELAY_OK;
}

aclnnStatus aclGetIntArraySize(const aclIntArray *array, uint64_t *size) {
  return belay_conclude(__func__, get_size(array, BELAY_MAGIC_ARRAY, "array", size));
}

aclnnStatus aclGetFloatArraySize(const aclFloatArray *array, uint64_t *size) {
  return belay_conclude(__func__, get_size(array, BELAY_MAGIC_ARRAY, "array", size));
}

aclnnStatus aclGetBoolArraySize(const aclBoolArray *array, uint64_t *size) {
  return belay_conclude(__func__, get_size(array, BELAY_MAGIC_ARRAY, "array", size));
}

aclnnStatus aclGetTensorListSize(const aclTensorList *tensorList, uint64_t *size) {
  return belay_conclude(__func__,
                        get_size(tensorList, BELAY_MAGIC_TENSOR_LIST, "tensorList", size));
}

aclnnStatus aclGetScalarListSize(const aclScalarList *scalarList, uint64_t *size) {
  return belay_conclude(__func__,
                        get_size(scalarList, BELAY_MAGIC_SCALAR_LIST, "scalarList", size));
}
