// aclStorage and aclTensor, and with them all the descriptor classes.
//
// A constructor that is given bad arguments leaves a rank-0 tensor of type DT_UNDEFINED, and a
// setter leaves the tensor as it was. Either leaves the reason for aclGetRecentErrMsg.
#ifndef OPDEV_COMMON_TYPES_H_
#define OPDEV_COMMON_TYPES_H_

#include "format_utils.h"
#include "host_values.h"
#include "shape_utils.h"

class BELAY_FACE aclStorage {
 public:
  aclStorage() = default;
  explicit aclStorage(void *addr) : aclStorage(addr, false) {}
  explicit aclStorage(bool fromWorkspace) : aclStorage(nullptr, fromWorkspace) {}
  aclStorage(void *addr, bool fromWorkspace) {
    SetAddr(addr);
    SetFromWorkspace(fromWorkspace);
  }
  BELAY_PINNED(aclStorage);

  void *GetAddr() const { return c.address; }
  void SetAddr(void *addr) { belay_storage_set_address(&c, addr); }
  uint64_t GetWorkspaceOffset() const { return c.workspace_offset_bytes; }
  void SetWorkspaceOffset(uint64_t offset) { c.workspace_offset_bytes = offset; }
  bool IsFromWorkspace() const { return c.from_workspace; }
  void SetFromWorkspace(bool fromWorkspace) { c.from_workspace = fromWorkspace; }
  void *GetExtend() const { return c.extend; }
  void SetExtend(void *extend) { c.extend = extend; }
  // In elements.
  int64_t GetStorageOffset() const { return c.offset_elems; }
  void SetStorageOffset(int64_t offset) { c.offset_elems = offset; }

  belay_storage c = {};
};

namespace gert {

enum TensorPlacement { kOnDeviceHbm = BELAY_ON_DEVICE, kOnHost = BELAY_ON_HOST };

// A tensor as its storage has it, with no view.
class BELAY_FACE Tensor {
 public:
  Tensor() = delete;
  BELAY_PINNED(Tensor);

  const Shape &GetStorageShape() const { return Shape::Of(Fresh().storage_shape); }
  const Shape &GetOriginShape() const { return Shape::Of(Fresh().origin_shape); }
  ge::Format GetStorageFormat() const { return op::ToOpFormat(c.storage_format); }
  ge::Format GetOriginFormat() const { return op::ToOpFormat(c.origin_format); }
  ge::DataType GetDataType() const { return op::ToOpDataType(c.dtype); }
  TensorPlacement GetPlacement() const {
    return static_cast<TensorPlacement>(c.storage->placement);
  }
  int64_t GetShapeSize() const { return GetStorageShape().GetShapeSize(); }
  // In bytes.
  int64_t GetSize() const { return belay_dtype_bytes(c.dtype, GetShapeSize()); }
  void *GetAddr() const { return c.storage->address; }
  template <class T>
  T *GetData() const {
    return static_cast<T *>(GetAddr());
  }

  // With the data-dependent shape that a finished task has left, if any.
  const belay_tensor &Fresh() const { return belay_tensor_refresh(&c), c; }

  belay_tensor c;
};

}  // namespace gert

namespace op {
using TensorPlacement = gert::TensorPlacement;
}

struct BELAY_FACE aclTensor {
  aclTensor() { belay_tensor_init(&c); }
  ~aclTensor() { belay_tensor_deinit(&c); }
  BELAY_PINNED(aclTensor);

  // Over the caller's device memory.
  aclTensor(const int64_t *viewDims, uint64_t viewDimsNum, aclDataType dataType,
            const int64_t *stride, int64_t offset, const aclFormat format,
            const int64_t *storageDims, uint64_t storageDimsNum, void *tensorDataAddr)
      : aclTensor() {
    InitTensor(viewDims, viewDimsNum, dataType, stride, offset, format, storageDims, storageDimsNum,
               tensorDataAddr);
  }
  aclTensor(const op::Shape &shape, op::DataType dataType, op::Format format, void *tensorDataAddr)
      : aclTensor(shape, shape, dataType, format, format, tensorDataAddr) {}
  aclTensor(const op::Shape &storageShape, const op::Shape &originShape, op::DataType dataType,
            op::Format storageFormat, op::Format originFormat, void *tensorDataAddr)
      : aclTensor() {
    belay_tensor_describe_dense(&c, &storageShape.c, &originShape.c, op::ToAclDataType(dataType),
                                op::ToAclFormat(storageFormat), op::ToAclFormat(originFormat),
                                tensorDataAddr);
  }

  // Temporaries. One that an executor uses must live until that executor is sealed.
  aclTensor(op::DataType dataType, op::Format storageFormat, op::Format originFormat)
      : aclTensor(op::Shape(), op::Shape(), dataType, storageFormat, originFormat) {}
  aclTensor(const op::Shape &shape, op::DataType dataType, op::Format format)
      : aclTensor(shape, shape, dataType, format, format) {}
  aclTensor(const op::Shape &storageShape, const op::Shape &originShape, op::DataType dataType,
            op::Format storageFormat, op::Format originFormat)
      : aclTensor(storageShape, originShape, dataType, storageFormat, originFormat, nullptr) {
    SetFromWorkspace(true);
  }

  // A dense view, `offset` elements into the storage of `other`, which must outlive it.
  aclTensor(const aclTensor &other, const op::Shape &shape, int64_t offset) : aclTensor() {
    belay_tensor_describe_view(&c, &other.c, &shape.c, offset);
  }

  // Rank-1 host tensors, with their own copy of the values, converted to `dataType`.
  template <class T, op::internal::IfElement<T> = 0>
  aclTensor(const T *value, uint64_t size, op::DataType dataType) : aclTensor() {
    belay_tensor_describe_values(&c, value, op::internal::DtypeOf<T>(), size,
                                 op::ToAclDataType(dataType));
  }
  template <class T>
  aclTensor(const aclArray<T> *value, op::DataType dataType) : aclTensor() {
    belay_tensor_describe_handle(&c, value, op::ToAclDataType(dataType));
  }
  aclTensor(const aclScalar *value, op::DataType dataType) : aclTensor() {
    belay_tensor_describe_handle(&c, value, op::ToAclDataType(dataType));
  }

  aclnnStatus InitTensor(const int64_t *viewDims, uint64_t viewDimsNum, aclDataType dataType,
                         const int64_t *stride, int64_t offset, aclFormat format,
                         const int64_t *storageDims, uint64_t storageDimsNum,
                         void *tensorDataAddr) {
    return aclInitTensor(this, viewDims, viewDimsNum, dataType, stride, offset, format, storageDims,
                         storageDimsNum, tensorDataAddr);
  }

  gert::Tensor *GetTensor() const { return op::internal::Wrap<gert::Tensor>(this); }
  const op::Shape &GetViewShape() const { return op::Shape::Of(GetTensor()->Fresh().shape); }
  const op::Shape &GetStorageShape() const { return GetTensor()->GetStorageShape(); }
  const op::Shape &GetOriginalShape() const { return GetTensor()->GetOriginShape(); }
  op::Format GetViewFormat() const { return op::ToOpFormat(c.format); }
  op::Format GetStorageFormat() const { return GetTensor()->GetStorageFormat(); }
  op::Format GetOriginalFormat() const { return GetTensor()->GetOriginFormat(); }
  op::Strides GetViewStrides() const {
    return op::Strides(c.strides, c.strides + GetViewShape().GetDimNum());
  }
  int64_t GetViewOffset() const { return c.offset; }
  op::DataType GetDataType() const { return GetTensor()->GetDataType(); }
  op::TensorPlacement GetPlacement() const { return GetTensor()->GetPlacement(); }
  int64_t Numel() const { return GetViewShape().GetShapeSize(); }
  bool IsEmpty() const { return Numel() == 0; }
  bool IsView() const { return (c.flags & BELAY_TENSOR_VIEW) != 0; }
  ge::AscendString ToString() const { return op::internal::Describe(this); }

  // Views share their storage, so these reach all of them.
  aclStorage *GetStorage() const { return op::internal::Wrap<aclStorage>(c.storage); }
  void *GetStorageAddr() const { return GetStorage()->GetAddr(); }
  void SetStorageAddr(void *addr) const { GetStorage()->SetAddr(addr); }
  int64_t GetStorageOffset() const { return GetStorage()->GetStorageOffset(); }
  void SetStorageOffset(int64_t offset) const { GetStorage()->SetStorageOffset(offset); }
  uint64_t GetWorkspaceOffset() const { return GetStorage()->GetWorkspaceOffset(); }
  bool IsFromWorkspace() const { return GetStorage()->IsFromWorkspace(); }
  void SetFromWorkspace(bool from_workspace) const {
    GetStorage()->SetFromWorkspace(from_workspace);
  }

  // The address of the view's first element; null if the storage has none.
  void *GetData() const { return belay_tensor_data(&c); }

  // This makes the strides dense.
  void SetViewShape(const op::Shape &shape) { belay_tensor_set_shape(&c, &shape.c); }
  void SetStorageShape(const op::Shape &shape) { c.storage_shape = shape.c; }
  void SetOriginalShape(const op::Shape &shape) { c.origin_shape = shape.c; }
  void SetViewFormat(op::Format format) { c.format = op::ToAclFormat(format); }
  void SetStorageFormat(op::Format format) { c.storage_format = op::ToAclFormat(format); }
  void SetOriginalFormat(op::Format format) { c.origin_format = op::ToAclFormat(format); }
  void SetViewStrides(const op::Strides &strides) {
    belay_tensor_set_strides(&c, strides.data(), strides.size());
  }
  void SetViewOffset(int64_t offset) const { c.offset = offset; }
  void SetDataType(op::DataType dataType) { c.dtype = op::ToAclDataType(dataType); }
  void SetView(bool is_view) {
    c.flags = is_view ? c.flags | BELAY_TENSOR_VIEW : c.flags & ~uint32_t{BELAY_TENSOR_VIEW};
  }

  // For a host tensor, whose type `dataType` must be.
  template <class T, op::internal::IfElement<T> = 0>
  aclnnStatus SetData(int64_t index, const T value, op::DataType dataType) {
    return belay_tensor_set_values(&c, index, &value, op::internal::DtypeOf<T>(), 1,
                                   op::ToAclDataType(dataType));
  }
  template <class T, op::internal::IfElement<T> = 0>
  aclnnStatus SetData(const T *value, uint64_t size, op::DataType dataType) {
    return belay_tensor_set_values(&c, 0, value, op::internal::DtypeOf<T>(), size,
                                   op::ToAclDataType(dataType));
  }
  aclnnStatus SetBoolData(const bool *value, uint64_t size, op::DataType dataType) {
    return SetData(value, size, dataType);
  }
  aclnnStatus SetIntData(const int64_t *value, uint64_t size, op::DataType dataType) {
    return SetData(value, size, dataType);
  }
  aclnnStatus SetFloatData(const float *value, uint64_t size, op::DataType dataType) {
    return SetData(value, size, dataType);
  }
  aclnnStatus SetFp16Data(const op::fp16_t *value, uint64_t size, op::DataType dataType) {
    return SetData(value, size, dataType);
  }
  aclnnStatus SetBf16Data(const op::bfloat16 *value, uint64_t size, op::DataType dataType) {
    return SetData(value, size, dataType);
  }

  mutable belay_tensor c;
};

namespace op {

// Any of the nine descriptor classes, by reference or by a pointer that may be null.
template <class T, std::enable_if_t<std::is_same_v<decltype(T::c.object), belay_object>, int> = 0>
ge::AscendString ToString(const T *t) {
  return internal::Describe(t);
}
template <class T, std::enable_if_t<std::is_same_v<decltype(T::c.object), belay_object>, int> = 0>
ge::AscendString ToString(const T &t) {
  return internal::Describe(&t);
}

}  // namespace op

#endif  // OPDEV_COMMON_TYPES_H_
