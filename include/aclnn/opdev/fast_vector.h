// op::FVector, a std::vector that starts with room for N elements.
#ifndef OPDEV_FAST_VECTOR_H_
#define OPDEV_FAST_VECTOR_H_

#include <cstddef>
#include <vector>

namespace op {

template <class T, size_t N = 8>
class FVector : public std::vector<T> {
 public:
  using std::vector<T>::vector;
  FVector() { this->reserve(N); }
  FVector(const std::vector<T> &other) : std::vector<T>(other) {}
};

}  // namespace op

#endif  // OPDEV_FAST_VECTOR_H_
