// Tensor descriptions and data buffers of the legacy single-operator interface.
#include "ops/legacy/descriptors.h"

#include <stdio.h>
#include <stdlib.h>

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

static belay_status find_desc(const aclTensorDesc *desc, belay_legacy_desc **out_desc) {
  return BELAY_HANDLE_FIND(desc, BELAY_HANDLE_TENSOR_DESC, out_desc);
}

// For getters, which cannot return a code: a wrong handle reads as an undefined tensor.
static const belay_legacy_desc *read_desc(const char *function, const aclTensorDesc *desc) {
  static const belay_legacy_desc undefined = {.dtype = ACL_DT_UNDEFINED,
                                              .format = ACL_FORMAT_UNDEFINED};
  belay_legacy_desc *found = NULL;
  return belay_api_result(function, find_desc(desc, &found)) == ACL_SUCCESS ? found : &undefined;
}

size_t belay_legacy_desc_size_bytes(const belay_legacy_desc *desc) {
  int64_t bits = 0;
  if (!belay_checked_mul(belay_shape_numel(&desc->storage_shape), belay_dtype_bits(desc->dtype),
                         &bits))
    return 0;
  return (size_t)belay_ceil_div(belay_max(bits, 0), 8);
}

aclTensorDesc *aclCreateTensorDesc(aclDataType dataType, int numDims, const int64_t *dims,
                                   aclFormat format) {
  belay_legacy_desc desc = {.dtype = dataType, .format = format, .storage_format = format};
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
  return belay_legacy_desc_size_bytes(read_desc(__func__, desc));
}

size_t aclGetTensorDescElementCount(const aclTensorDesc *desc) {
  const belay_legacy_desc *found = read_desc(__func__, desc);
  return found->dtype == ACL_DT_UNDEFINED ? 0
                                          : (size_t)belay_max(0, belay_shape_numel(&found->shape));
}

size_t aclGetTensorDescNumDims(const aclTensorDesc *desc) {
  return (size_t)read_desc(__func__, desc)->shape.rank;
}

const char *aclGetTensorDescName(aclTensorDesc *desc) { return read_desc(__func__, desc)->name; }

aclError aclGetTensorDescDimV2(const aclTensorDesc *desc, size_t index, int64_t *dimSize) {
  belay_legacy_desc *found = NULL;
  BELAY_API_TRY(find_desc(desc, &found));
  BELAY_API_TRY(BELAY_IN_RANGE(index, 0, found->shape.rank - 1));
  BELAY_API_TRY(BELAY_NOT_NULL(dimSize));
  *dimSize = found->shape.dims[index];
  return ACL_SUCCESS;
}

void aclSetTensorDescName(aclTensorDesc *desc, const char *name) {
  belay_legacy_desc *found = NULL;
  if (BELAY_API_RESULT(find_desc(desc, &found)) == ACL_SUCCESS && name != found->name)
    (void)snprintf(found->name, sizeof found->name, "%s", name ? name : "");
}

aclError aclSetTensorFormat(aclTensorDesc *desc, aclFormat format) {
  belay_legacy_desc *found = NULL;
  BELAY_API_TRY(find_desc(desc, &found));
  found->storage_format = format;
  return ACL_SUCCESS;
}

aclError aclSetTensorShape(aclTensorDesc *desc, int numDims, const int64_t *dims) {
  belay_legacy_desc *found = NULL;
  BELAY_API_TRY(find_desc(desc, &found));
  return BELAY_API_RESULT(read_shape(numDims, dims, &found->storage_shape));
}

aclError aclSetTensorPlaceMent(aclTensorDesc *desc, aclMemType memType) {
  belay_legacy_desc *found = NULL;
  BELAY_API_TRY(find_desc(desc, &found));
  BELAY_API_TRY(BELAY_IN_RANGE(memType, ACL_MEMTYPE_DEVICE, ACL_MEMTYPE_HOST_COMPILE_INDEPENDENT));
  found->placement = memType;
  return ACL_SUCCESS;
}

// Data buffers.

static belay_legacy_buffer read_buffer(const char *function, const aclDataBuffer *dataBuffer) {
  const belay_legacy_buffer *found = NULL;
  const belay_status status = BELAY_HANDLE_FIND(dataBuffer, BELAY_HANDLE_DATA_BUFFER, &found);
  (void)belay_api_result(function, status);
  return found ? *found : (belay_legacy_buffer){0};
}

aclDataBuffer *aclCreateDataBuffer(void *data, size_t size) {
  const belay_legacy_buffer buffer = {data, size};
  return create(__func__, BELAY_HANDLE_DATA_BUFFER, &buffer, sizeof buffer);
}

aclError aclDestroyDataBuffer(const aclDataBuffer *dataBuffer) {
  return BELAY_API_RESULT(destroy(dataBuffer, BELAY_HANDLE_DATA_BUFFER, "dataBuffer"));
}

aclError aclUpdateDataBuffer(aclDataBuffer *dataBuffer, void *data, size_t size) {
  belay_legacy_buffer *found = NULL;
  BELAY_API_TRY(BELAY_HANDLE_FIND(dataBuffer, BELAY_HANDLE_DATA_BUFFER, &found));
  *found = (belay_legacy_buffer){data, size};
  return ACL_SUCCESS;
}

void *aclGetDataBufferAddr(const aclDataBuffer *dataBuffer) {
  return read_buffer(__func__, dataBuffer).data;
}

size_t aclGetDataBufferSizeV2(const aclDataBuffer *dataBuffer) {
  return read_buffer(__func__, dataBuffer).size_bytes;
}
