// The arguments of a task. These borrow the handles and strings that they are given.
#ifndef OPDEV_OP_ARG_DEF_H_
#define OPDEV_OP_ARG_DEF_H_

#include <memory>
#include <string>
#include <vector>

#include "common_types.h"
#include "op_def.h"

namespace op {

namespace internal {

template <class T>
constexpr belay_param_kind KindOf() {
  using Value = std::decay_t<T>;
  using Object = std::remove_const_t<std::remove_pointer_t<Value>>;
  if (std::is_same_v<Object, aclTensor> || std::is_null_pointer_v<Value>) return BELAY_PARAM_TENSOR;
  if (std::is_same_v<Object, aclTensorList>) return BELAY_PARAM_TENSOR_LIST;
  if (std::is_same_v<Object, aclScalar>) return BELAY_PARAM_SCALAR;
  if (std::is_same_v<Object, aclScalarList>) return BELAY_PARAM_SCALAR_LIST;
  if (std::is_same_v<Object, aclIntArray>) return BELAY_PARAM_INT_ARRAY;
  if (std::is_same_v<Object, aclBoolArray>) return BELAY_PARAM_BOOL_ARRAY;
  if (std::is_base_of_v<aclArray<float>, Object> || std::is_same_v<Object, aclFp16Array> ||
      std::is_same_v<Object, aclBf16Array>)
    return BELAY_PARAM_FLOAT_ARRAY;
  if (std::is_same_v<Value, std::string> || std::is_convertible_v<Value, const char *>)
    return BELAY_PARAM_STRING;
  return std::is_integral_v<Value> || std::is_enum_v<Value> ? BELAY_PARAM_INTEGER
                                                            : BELAY_PARAM_REAL;
}

template <class T>
belay_argument ArgumentOf(const T &value) {
  belay_argument argument = {};
  if constexpr (KindOf<T>() == BELAY_PARAM_INTEGER)
    argument.integer = static_cast<int64_t>(value);
  else if constexpr (KindOf<T>() == BELAY_PARAM_REAL)
    argument.real = static_cast<double>(value);
  else if constexpr (std::is_same_v<T, std::string>)
    argument.string = value.c_str();
  else
    argument.handle = value;
  return argument;
}

}  // namespace internal

// Tensors and lists, or attributes: numbers, enums, strings, scalars and arrays.
class OpArgList {
 public:
  OpArgList() = default;

  template <class... Values>
  static OpArgList Of(const Values &...values) {
    OpArgList list;
    (list.Append(values), ...);
    return list;
  }

  template <class T>
  void Append(const T &value) {
    items_.push_back({internal::KindOf<T>(), internal::ArgumentOf(value)});
  }
  // A std::string may be a temporary, so it is kept.
  void Append(const std::string &value) {
    strings_.push_back(std::make_shared<std::string>(value));
    Append(strings_.back()->c_str());
  }

  size_t Size() const { return items_.size(); }
  const belay_op_arg &operator[](size_t index) const { return items_[index]; }
  belay_op_arg_list Borrow() const { return {items_.data(), static_cast<int64_t>(items_.size())}; }

 private:
  std::vector<belay_op_arg> items_;
  std::vector<std::shared_ptr<std::string>> strings_;
};

struct OpOutShape {
  const aclTensor *shape = nullptr;
  int64_t outputIndex = 0;
};

// All that a task is given. It is made from any of the OP_* packs below, in any order.
struct OpArgContext {
  OpArgList inputs;
  OpArgList outputs;
  OpArgList workspace;
  OpArgList attrs;
  std::vector<const char *> attrNames;
  OpOutShape outShape;
  OpImplMode implMode = OpImplMode::IMPL_MODE_DEFAULT;
  OpExecMode execMode = OpExecMode::OP_EXEC_MODE_DEFAULT;
  int64_t blockCount = 0;

  template <class T>
  struct Pack {
    T OpArgContext::*member;
    T value;
  };

  OpArgContext() = default;
  template <class... T>
  explicit OpArgContext(Pack<T>... packs) {
    ((this->*packs.member = std::move(packs.value)), ...);
  }

  // Valid until this object changes.
  belay_op_args Borrow() {
    if (!attrNames.empty() && attrNames.size() < attrs.Size()) attrNames.resize(attrs.Size());
    belay_op_args args = {};
    args.inputs = inputs.Borrow();
    args.outputs = outputs.Borrow();
    args.workspace = workspace.Borrow();
    args.attributes = attrs.Borrow();
    args.attribute_names = attrNames.empty() ? nullptr : attrNames.data();
    args.shape = internal::Unwrap(outShape.shape);
    args.shaped_output = outShape.outputIndex;
    args.block_count = blockCount;
    args.impl_mode = static_cast<uint32_t>(implMode);
    args.exec_mode = static_cast<uint32_t>(execMode);
    return args;
  }
};

// For shape rules: operand `index` of a list, or null if it is not there or of another kind.
inline aclTensor *TensorAt(belay_op_arg_list list, int64_t index) {
  const bool exists =
      index >= 0 && index < list.count && list.items[index].kind == BELAY_PARAM_TENSOR;
  return exists ? internal::Wrap<aclTensor>(list.items[index].value.handle) : nullptr;
}
inline const aclTensorList *TensorListAt(belay_op_arg_list list, int64_t index) {
  const bool exists =
      index >= 0 && index < list.count && list.items[index].kind == BELAY_PARAM_TENSOR_LIST;
  return exists ? internal::Wrap<aclTensorList>(list.items[index].value.handle) : nullptr;
}

}  // namespace op

#define BELAY_OP_PACK(member, ...)                                                       \
  (op::OpArgContext::Pack<decltype(op::OpArgContext::member)>{&op::OpArgContext::member, \
                                                              __VA_ARGS__})

#define OP_INPUT(...) BELAY_OP_PACK(inputs, op::OpArgList::Of(__VA_ARGS__))
#define OP_OUTPUT(...) BELAY_OP_PACK(outputs, op::OpArgList::Of(__VA_ARGS__))
#define OP_WORKSPACE(...) BELAY_OP_PACK(workspace, op::OpArgList::Of(__VA_ARGS__))
#define OP_ATTR(...) BELAY_OP_PACK(attrs, op::OpArgList::Of(__VA_ARGS__))
#define OP_ATTR_NAMES(...) \
  BELAY_OP_PACK(attrNames, \
                std::vector<const char *>(std::initializer_list<const char *>(__VA_ARGS__)))
#define OP_OUTSHAPE(...) BELAY_OP_PACK(outShape, __VA_ARGS__)
#define OP_OPTION(mode) BELAY_OP_PACK(implMode, static_cast<op::OpImplMode>(mode))
#define OP_MODE(mode) BELAY_OP_PACK(execMode, static_cast<op::OpExecMode>(mode))
#define OP_EMPTY_ARG nullptr

// belay's own: the number of blocks, which on an NPU the kernel's tiling would decide.
#define OP_BLOCKS(count) BELAY_OP_PACK(blockCount, static_cast<int64_t>(count))

#endif  // OPDEV_OP_ARG_DEF_H_
