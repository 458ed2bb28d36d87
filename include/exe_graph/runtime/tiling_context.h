// What an operator's tiling function and shape rule are given. Each getter gives null for an index
// that names nothing. The tensors have shapes and types, but no data.
#ifndef EXE_GRAPH_RUNTIME_TILING_CONTEXT_H_
#define EXE_GRAPH_RUNTIME_TILING_CONTEXT_H_

#include "../../belay/aicore_op_type.h"
#include "../../graph/types.h"

namespace fe {
// It only stands for the chip: platform_ascendc::PlatformAscendC has the answers.
class PlatFormInfos {};
}  // namespace fe

namespace gert {

// It has the layout of two members of belay_tensor.
class __attribute__((may_alias)) StorageShape {
 public:
  const Shape &GetStorageShape() const { return storage_; }
  const Shape &GetOriginShape() const { return origin_; }
  const Shape &GetShape() const { return origin_; }
  Shape &MutableStorageShape() { return storage_; }
  Shape &MutableOriginShape() { return origin_; }

 private:
  static_assert(offsetof(belay_tensor, origin_shape) ==
                offsetof(belay_tensor, storage_shape) + sizeof(Shape));
  Shape storage_, origin_;
};

using CompileTimeTensorDesc = Tensor;

class __attribute__((may_alias)) ContinuousVector {
 public:
  size_t GetSize() const { return c_.count; }
  size_t GetCapacity() const { return c_.count; }
  const void *GetData() const { return c_.items; }

 private:
  belay_core_list c_;
};

template <class T>
class __attribute__((may_alias)) TypedContinuousVector : public ContinuousVector {
 public:
  const T *GetData() const { return static_cast<const T *>(ContinuousVector::GetData()); }
};

// An integer is stored as int64_t, and a real number as float.
class RuntimeAttrs {
 public:
  explicit RuntimeAttrs(const belay_core_context &context) : c_(context) {}
  size_t GetAttrNum() const { return static_cast<size_t>(c_.op->attribute_count); }
  template <class T>
  const T *GetAttrPointer(size_t index) const {
    return index < GetAttrNum() ? static_cast<const T *>(c_.attributes[index]) : nullptr;
  }
  const int64_t *GetInt(size_t index) const { return GetAttrPointer<int64_t>(index); }
  const float *GetFloat(size_t index) const { return GetAttrPointer<float>(index); }
  const bool *GetBool(size_t index) const { return GetAttrPointer<bool>(index); }
  const char *GetStr(size_t index) const { return GetAttrPointer<char>(index); }
  const TypedContinuousVector<int64_t> *GetListInt(size_t index) const {
    return GetAttrPointer<TypedContinuousVector<int64_t>>(index);
  }
  const TypedContinuousVector<float> *GetListFloat(size_t index) const {
    return GetAttrPointer<TypedContinuousVector<float>>(index);
  }

 private:
  const belay_core_context &c_;
};

class TilingData {
 public:
  explicit TilingData(belay_core_context &context) : c_(context) {}
  void *GetData() const { return c_.data; }
  size_t GetCapacity() const { return c_.capacity_bytes; }
  size_t GetDataSize() const { return c_.size_bytes; }
  void SetDataSize(size_t size) { c_.size_bytes = size; }
  template <class T>
  ge::graphStatus Append(const T &value) {
    if (c_.size_bytes + sizeof value > c_.capacity_bytes) return ge::GRAPH_FAILED;
    memcpy(static_cast<char *>(c_.data) + c_.size_bytes, &value, sizeof value);
    c_.size_bytes += sizeof value;
    return ge::GRAPH_SUCCESS;
  }

 private:
  belay_core_context &c_;
};

// A plain index counts the members of lists one by one. An absent tensor keeps its place.
class OperatorContext {
 public:
  explicit OperatorContext(belay_core_context &context) : c_(context), attrs_(context) {}
  const char *GetNodeName() const { return c_.op->name; }
  const char *GetNodeType() const { return c_.op->name; }
  const RuntimeAttrs *GetAttrs() const { return &attrs_; }

  const Tensor *GetInputTensor(size_t index) const {
    return Nth(c_.inputs, c_.op->input_count, index);
  }
  const Tensor *GetDynamicInputTensor(size_t port, size_t member) const {
    const bool exists = port < static_cast<size_t>(c_.op->input_count) &&
                        member < static_cast<size_t>(c_.inputs[port].count);
    return exists ? reinterpret_cast<const Tensor *>(c_.inputs[port].items[member]) : nullptr;
  }
  const Tensor *GetOptionalInputTensor(size_t port) const { return GetDynamicInputTensor(port, 0); }
  const Tensor *GetRequiredInputTensor(size_t port) const { return GetDynamicInputTensor(port, 0); }

  const Tensor *GetInputDesc(size_t index) const { return GetInputTensor(index); }
  const Tensor *GetOptionalInputDesc(size_t port) const { return GetOptionalInputTensor(port); }
  const Tensor *GetRequiredInputDesc(size_t port) const { return GetOptionalInputTensor(port); }
  const Tensor *GetDynamicInputDesc(size_t port, size_t member) const {
    return GetDynamicInputTensor(port, member);
  }
  const Tensor *GetOutputDesc(size_t index) const {
    return Nth(c_.outputs, c_.op->output_count, index);
  }

 protected:
  belay_core_context &c_;

 private:
  static const Tensor *Nth(const belay_tensors *ports, int32_t count, size_t index) {
    for (const belay_tensors *port = ports; port < ports + count; ++port) {
      const auto members = static_cast<size_t>(port->count);
      if (index < members) return reinterpret_cast<const Tensor *>(port->items[index]);
      if (index == 0) break;
      index -= members > 0 ? members : 1;
    }
    return nullptr;
  }
  RuntimeAttrs attrs_;
};

// Gives the belay_shape at `member` of each tensor as a `Result`.
template <class Result, belay_shape belay_tensor::*member>
class ShapeContext : public OperatorContext {
 public:
  using OperatorContext::OperatorContext;
  const Result *GetInputShape(size_t index) const { return Of(GetInputTensor(index)); }
  const Result *GetOptionalInputShape(size_t port) const { return GetDynamicInputShape(port, 0); }
  const Result *GetRequiredInputShape(size_t port) const { return GetDynamicInputShape(port, 0); }
  const Result *GetDynamicInputShape(size_t port, size_t index) const {
    return Of(GetDynamicInputTensor(port, index));
  }
  Result *GetOutputShape(size_t index) const { return Of(GetOutputDesc(index)); }

 private:
  static Result *Of(const Tensor *tensor) {
    return tensor ? reinterpret_cast<Result *>(const_cast<belay_shape *>(&(tensor->c.*member)))
                  : nullptr;
  }
};

class InferShapeContext : public ShapeContext<Shape, &belay_tensor::origin_shape> {
 public:
  using ShapeContext::ShapeContext;
};

class TilingContext : public ShapeContext<StorageShape, &belay_tensor::storage_shape> {
 public:
  explicit TilingContext(belay_core_context &context, const void *compileInfo = nullptr)
      : ShapeContext(context), data_(context), compileInfo_(compileInfo) {}

  fe::PlatFormInfos *GetPlatformInfo() const { return &platform_; }
  template <class T = void>
  const T *GetCompileInfo() const {
    return static_cast<const T *>(compileInfo_);
  }

  ge::graphStatus SetBlockDim(uint32_t count) { return c_.block_count = count, ge::GRAPH_SUCCESS; }
  uint32_t GetBlockDim() const { return c_.block_count; }
  ge::graphStatus SetTilingKey(uint64_t key) { return c_.key = key, ge::GRAPH_SUCCESS; }
  uint64_t GetTilingKey() const { return c_.key; }
  size_t *GetWorkspaceSizes(size_t count) {
    return count <= BELAY_CORE_MAX_WORKSPACES ? c_.workspace_bytes : nullptr;
  }
  TilingData *GetRawTilingData() { return &data_; }
  template <class T>
  T *GetTilingData() {
    if (sizeof(T) > c_.capacity_bytes) return nullptr;
    c_.size_bytes = sizeof(T);
    return static_cast<T *>(c_.data);
  }

  // An output with an InitValue is always cleared, and the blocks of a wave always start together.
  ge::graphStatus SetNeedAtomic(bool) { return ge::GRAPH_SUCCESS; }
  ge::graphStatus SetScheduleMode(uint32_t) { return ge::GRAPH_SUCCESS; }

 private:
  TilingData data_;
  const void *compileInfo_;
  mutable fe::PlatFormInfos platform_;
};

class TilingParseContext {
 public:
  TilingParseContext(const char *name, void *compileInfo) : name_(name), info_(compileInfo) {}
  const char *GetNodeName() const { return name_; }
  fe::PlatFormInfos *GetPlatformInfo() { return &platform_; }
  template <class T>
  T *GetCompiledInfo() {
    return static_cast<T *>(info_);
  }

 private:
  const char *name_;
  void *info_;
  fe::PlatFormInfos platform_;
};

// The caller of an aclnn function gives its outputs their types, so no rule is asked for them.
class InferDataTypeContext : public OperatorContext {
 public:
  using OperatorContext::OperatorContext;
  ge::DataType GetInputDataType(size_t index) const { return Of(GetInputTensor(index)); }
  ge::DataType GetOutputDataType(size_t index) const { return Of(GetOutputDesc(index)); }
  ge::DataType GetOptionalInputDataType(size_t port) const {
    return Of(GetOptionalInputDesc(port));
  }
  ge::DataType GetRequiredInputDataType(size_t port) const {
    return Of(GetOptionalInputDesc(port));
  }
  ge::DataType GetDynamicInputDataType(size_t port, size_t member) const {
    return Of(GetDynamicInputTensor(port, member));
  }
  ge::graphStatus SetOutputDataType(size_t index, ge::DataType type) {
    return GetOutputDataType(index) == type ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
  }

 private:
  static ge::DataType Of(const Tensor *tensor) {
    return tensor ? tensor->GetDataType() : ge::DT_UNDEFINED;
  }
};

}  // namespace gert

#endif  // EXE_GRAPH_RUNTIME_TILING_CONTEXT_H_
