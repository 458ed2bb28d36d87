// Tensor descriptions and data buffers of the legacy single-operator interface.
#include "aclop/descriptors.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "belay/dtype.h"
#include "runtime/api.h"
#include "runtime/handle.h"

static void *create(const char *function, belay_handle_kind kind, const void *object,
                    size_t size_bytes) {
  void *handle = NULL;
  (void)belay_api_result(function, belay_handle_box(kind, object, size_bytes, &handle));
  return handle;
}

static belay_status destroy(const void *handle, belay_handle_kind kind, const char *name) {
  void *object = NULL;
  if (handle) BELAY_TRY(belay_handle_unbox(handle, kind, name, &object));
  if (object && kind == BELAY_HANDLE_TENSOR_DESC) free(((belay_aclop_desc *)object)->constant.data);
  free(object);
  return BELAY_OK;
}

// Tensor descriptions.

static belay_status read_shape(int numDims, const int64_t *dims, belay_shape *out_shape) {
  BELAY_TRY(BELAY_IN_RANGE(numDims, 0, BELAY_MAX_RANK));
  if (numDims > 0) BELAY_TRY(BELAY_NOT_NULL(dims));
  out_shape->rank = numDims;
  for (int i = 0; i < numDims; ++i) out_shape->dims[i] = dims[i];
  return BELAY_OK;
}

static belay_status find_desc(const aclTensorDesc *desc, belay_aclop_desc **out_desc) {
  return BELAY_HANDLE_FIND(desc, BELAY_HANDLE_TENSOR_DESC, out_desc);
}

// For getters, which cannot return a code: a wrong handle reads as an undefined tensor.
static const belay_aclop_desc *read_desc(const char *function, const aclTensorDesc *desc) {
  static const belay_aclop_desc undefined = {.dtype = ACL_DT_UNDEFINED,
                                             .format = ACL_FORMAT_UNDEFINED};
  belay_aclop_desc *found = NULL;
  return belay_api_result(function, find_desc(desc, &found)) == ACL_SUCCESS ? found : &undefined;
}

size_t belay_aclop_desc_size_bytes(const belay_aclop_desc *desc) {
  int64_t bits = 0;
  if (!belay_checked_mul(belay_shape_numel(&desc->storage_shape), belay_dtype_bits(desc->dtype),
                         &bits))
    return 0;
  return (size_t)belay_ceil_div(belay_max(bits, 0), 8);
}

aclTensorDesc *aclCreateTensorDesc(aclDataType dataType, int numDims, const int64_t *dims,
                                   aclFormat format) {
  belay_aclop_desc desc = {.dtype = dataType, .format = format, .storage_format = format};
  if (BELAY_API_RESULT(read_shape(numDims, dims, &desc.shape)) != ACL_SUCCESS) return NULL;
  desc.storage_shape = desc.shape;
  return create(__func__, BELAY_HANDLE_TENSOR_DESC, &desc, sizeof desc);
}

void aclDestroyTensorDesc(const aclTensorDesc *desc) {
  (void)BELAY_API_RESULT(destroy(desc, BELAY_HANDLE_TENSOR_DESC, "desc"));
}

aclDataType aclGetTensorDescType(const aclTensorDesc *desc) {
  return read_desc(__func__, desc)->dtype;
}

aclFormat aclGetTensorDescFormat(const aclTensorDesc *desc) {
  return read_desc(__func__, desc)->format;
}

size_t aclGetTensorDescSize(const aclTensorDesc *desc) {
  return belay_aclop_desc_size_bytes(read_desc(__func__, desc));
}

size_t aclGetTensorDescElementCount(const aclTensorDesc *desc) {
  const belay_aclop_desc *found = read_desc(__func__, desc);
  return found->dtype == ACL_DT_UNDEFINED ? 0
                                          : (size_t)belay_max(0, belay_shape_numel(&found->shape));
}

size_t aclGetTensorDescNumDims(const aclTensorDesc *desc) {
  return (size_t)read_desc(__func__, desc)->shape.rank;
}

const char *aclGetTensorDescName(aclTensorDesc *desc) { return read_desc(__func__, desc)->name; }

static belay_status read_dim(const aclTensorDesc *desc, size_t index, int64_t *dimSize) {
  belay_aclop_desc *found = NULL;
  BELAY_TRY(find_desc(desc, &found));
  BELAY_TRY(BELAY_IN_RANGE(index, 0, found->shape.rank - 1));
  BELAY_TRY(BELAY_NOT_NULL(dimSize));
  *dimSize = found->shape.dims[index];
  return BELAY_OK;
}

aclError aclGetTensorDescDimV2(const aclTensorDesc *desc, size_t index, int64_t *dimSize) {
  return BELAY_API_RESULT(read_dim(desc, index, dimSize));
}

int64_t aclGetTensorDescDim(const aclTensorDesc *desc, size_t index) {
  int64_t size = -1;
  (void)BELAY_API_RESULT(read_dim(desc, index, &size));
  return size;
}

void aclSetTensorDescName(aclTensorDesc *desc, const char *name) {
  belay_aclop_desc *found = NULL;
  if (BELAY_API_RESULT(find_desc(desc, &found)) == ACL_SUCCESS && name != found->name)
    (void)snprintf(found->name, sizeof found->name, "%s", name ? name : "");
}

aclError aclSetTensorFormat(aclTensorDesc *desc, aclFormat format) {
  belay_aclop_desc *found = NULL;
  BELAY_API_TRY(find_desc(desc, &found));
  found->storage_format = format;
  return ACL_SUCCESS;
}

aclError aclSetTensorShape(aclTensorDesc *desc, int numDims, const int64_t *dims) {
  belay_aclop_desc *found = NULL;
  BELAY_API_TRY(find_desc(desc, &found));
  return BELAY_API_RESULT(read_shape(numDims, dims, &found->storage_shape));
}

aclError aclSetTensorStorageFormat(aclTensorDesc *desc, aclFormat format) {
  return aclSetTensorFormat(desc, format);
}

aclError aclSetTensorStorageShape(aclTensorDesc *desc, int numDims, const int64_t *dims) {
  return aclSetTensorShape(desc, numDims, dims);
}

aclError aclSetTensorOriginFormat(aclTensorDesc *desc, aclFormat format) {
  belay_aclop_desc *found = NULL;
  BELAY_API_TRY(find_desc(desc, &found));
  found->format = format;
  return ACL_SUCCESS;
}

aclError aclSetTensorOriginShape(aclTensorDesc *desc, int numDims, const int64_t *dims) {
  belay_aclop_desc *found = NULL;
  BELAY_API_TRY(find_desc(desc, &found));
  return BELAY_API_RESULT(read_shape(numDims, dims, &found->shape));
}

aclError aclSetTensorConst(aclTensorDesc *desc, void *dataBuffer, size_t length) {
  belay_aclop_desc *found = NULL;
  BELAY_API_TRY(find_desc(desc, &found));
  BELAY_API_TRY(BELAY_NOT_NULL(dataBuffer));
  BELAY_API_TRY(BELAY_IN_RANGE(length, 1, INT64_MAX));
  void *copy = malloc(length);
  if (!copy) return BELAY_API_FAIL(BELAY_OUT_OF_MEMORY, "cannot allocate %zu bytes", length);
  free(found->constant.data);
  found->constant = (belay_aclop_buffer){memcpy(copy, dataBuffer, length), length};
  return ACL_SUCCESS;
}

aclError aclSetTensorPlaceMent(aclTensorDesc *desc, aclMemType memType) {
  belay_aclop_desc *found = NULL;
  BELAY_API_TRY(find_desc(desc, &found));
  BELAY_API_TRY(BELAY_IN_RANGE(memType, ACL_MEMTYPE_DEVICE, ACL_MEMTYPE_HOST_COMPILE_INDEPENDENT));
  found->placement = memType;
  return ACL_SUCCESS;
}

// Data buffers.

static belay_aclop_buffer read_buffer(const char *function, const aclDataBuffer *dataBuffer) {
  const belay_aclop_buffer *found = NULL;
  const belay_status status = BELAY_HANDLE_FIND(dataBuffer, BELAY_HANDLE_DATA_BUFFER, &found);
  (void)belay_api_result(function, status);
  return found ? *found : (belay_aclop_buffer){0};
}

aclDataBuffer *aclCreateDataBuffer(void *data, size_t size) {
  const belay_aclop_buffer buffer = {data, size};
  return create(__func__, BELAY_HANDLE_DATA_BUFFER, &buffer, sizeof buffer);
}

aclError aclDestroyDataBuffer(const aclDataBuffer *dataBuffer) {
  return BELAY_API_RESULT(destroy(dataBuffer, BELAY_HANDLE_DATA_BUFFER, "dataBuffer"));
}

aclError aclUpdateDataBuffer(aclDataBuffer *dataBuffer, void *data, size_t size) {
  belay_aclop_buffer *found = NULL;
  BELAY_API_TRY(BELAY_HANDLE_FIND(dataBuffer, BELAY_HANDLE_DATA_BUFFER, &found));
  *found = (belay_aclop_buffer){data, size};
  return ACL_SUCCESS;
}

void *aclGetDataBufferAddr(const aclDataBuffer *dataBuffer) {
  return read_buffer(__func__, dataBuffer).data;
}

size_t aclGetDataBufferSizeV2(const aclDataBuffer *dataBuffer) {
  return read_buffer(__func__, dataBuffer).size_bytes;
}

uint32_t aclGetDataBufferSize(const aclDataBuffer *dataBuffer) {
  const size_t size_bytes = read_buffer(__func__, dataBuffer).size_bytes;
  if (size_bytes <= UINT32_MAX) return (uint32_t)size_bytes;
  (void)BELAY_API_FAIL(BELAY_RT_INVALID_ARGUMENT,
                       "dataBuffer has %zu bytes, which only aclGetDataBufferSizeV2 can give",
                       size_bytes);
  return 0;
}
