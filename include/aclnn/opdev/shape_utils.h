// op::Shape and op::Strides.
#ifndef OPDEV_SHAPE_UTILS_H_
#define OPDEV_SHAPE_UTILS_H_

#include <initializer_list>

#include "../../belay/shape.h"
#include "ascend_string.h"
#include "fast_vector.h"

namespace gert {

// Up to 25 dimensions. Reading past the last of them gives kInvalidDimValue; writing does nothing.
class __attribute__((may_alias)) Shape {
 public:
  static constexpr size_t kMaxDimNum = BELAY_MAX_RANK;
  static constexpr int64_t kInvalidDimValue = INT64_MIN;

  Shape() = default;
  Shape(std::initializer_list<int64_t> dims) {
    for (int64_t dim : dims) AppendDim(dim);
  }

  size_t GetDimNum() const { return static_cast<size_t>(c.rank); }
  void SetDimNum(size_t count) {
    if (count <= kMaxDimNum) c.rank = static_cast<int64_t>(count);
  }
  int64_t GetDim(size_t index) const {
    return index < kMaxDimNum ? c.dims[index] : kInvalidDimValue;
  }
  void SetDim(size_t index, int64_t dim) {
    if (index < kMaxDimNum) c.dims[index] = dim;
  }
  Shape &AppendDim(int64_t dim) {
    if (GetDimNum() < kMaxDimNum) c.dims[c.rank++] = dim;
    return *this;
  }

  // The number of elements; -1 if a dimension is negative or the product overflows.
  int64_t GetShapeSize() const { return belay_shape_numel(&c); }
  bool IsScalar() const { return c.rank == 0; }
  void SetScalar() { c.rank = 0; }

  const int64_t &operator[](size_t index) const { return c.dims[index]; }
  int64_t &operator[](size_t index) { return c.dims[index]; }
  bool operator==(const Shape &other) const { return belay_shape_equal(&c, &other.c); }
  bool operator!=(const Shape &other) const { return !(*this == other); }

  static const Shape &Of(const belay_shape &shape) {
    return reinterpret_cast<const Shape &>(shape);
  }

  belay_shape c = {};
};

}  // namespace gert

namespace op {

using Shape = gert::Shape;
using Strides = FVector<int64_t>;

inline void ToContiguousStrides(const Shape &shape, Strides &strides) {
  strides.resize(shape.GetDimNum());
  belay_dense_strides(shape.c.dims, shape.c.rank, strides.data());
}

// NumPy's rule. On false, `broadcastShape` is as it was.
inline bool BroadcastInferShape(const Shape &self, const Shape &other, Shape &broadcastShape) {
  return belay_shape_broadcast(&self.c, &other.c, &broadcastShape.c);
}

inline ge::AscendString ToString(const Shape &shape) { return belay_shape_text(&shape.c).text; }

template <size_t N>
ge::AscendString ToString(const FVector<int64_t, N> &strides) {
  return belay_dims_text(strides.data(), static_cast<int64_t>(strides.size())).text;
}

}  // namespace op

#endif  // OPDEV_SHAPE_UTILS_H_
