// What the host side of an operator project takes from namespace ge. C++17.
#ifndef GRAPH_TYPES_H_
#define GRAPH_TYPES_H_

// Projects count on these being included.
#include <cmath>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "../aclnn/opdev/common_types.h"
#include "../securec.h"

namespace ge {

using graphStatus = uint32_t;
constexpr graphStatus GRAPH_SUCCESS = 0;
constexpr graphStatus GRAPH_FAILED = 0xffffffff;
constexpr graphStatus GRAPH_PARAM_INVALID = 50331649;

// In bytes; -1 for a type that has no whole number of them.
inline int GetSizeByDataType(DataType type) {
  const int64_t size = belay_dtype_size(op::ToAclDataType(type));
  return size > 0 ? static_cast<int>(size) : -1;
}

struct TypeUtils {
  static bool GetDataTypeLength(DataType type, uint32_t &length) {
    if (GetSizeByDataType(type) < 0) return false;
    length = static_cast<uint32_t>(GetSizeByDataType(type));
    return true;
  }
  static std::string DataTypeToSerialString(DataType type) { return op::ToString(type); }
  static std::string FormatToSerialString(Format format) { return op::ToString(format); }
};

class Shape {
 public:
  Shape() = default;
  explicit Shape(const std::vector<int64_t> &dims) : dims_(dims) {}
  size_t GetDimNum() const { return dims_.size(); }
  int64_t GetDim(size_t index) const { return index < dims_.size() ? dims_[index] : 0; }
  std::vector<int64_t> GetDims() const { return dims_; }
  int64_t GetShapeSize() const {
    return belay_dims_product(dims_.data(), static_cast<int64_t>(dims_.size()));
  }

 private:
  std::vector<int64_t> dims_;
};

}  // namespace ge

#endif  // GRAPH_TYPES_H_
