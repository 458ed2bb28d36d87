// Arrays, scalars and lists. A constructor that is given bad arguments leaves an empty or zero
// object, and the reason for aclGetRecentErrMsg.
#ifndef OPDEV_HOST_VALUES_H_
#define OPDEV_HOST_VALUES_H_

#include "../../belay/values.h"
#include "data_type_utils.h"
#include "object.h"

template <class T>
class BELAY_FACE aclArray {
 public:
  aclArray() : aclArray(nullptr, 0) {}
  aclArray(const T *value, uint64_t size) {
    belay_array_init(&c, value, size, op::internal::DtypeOf<T>());
  }
  ~aclArray() { belay_array_deinit(&c); }
  BELAY_PINNED(aclArray);

  uint64_t Size() const { return static_cast<uint64_t>(c.count); }
  const T *GetData() const { return static_cast<const T *>(c.data); }
  const T &operator[](uint64_t index) const { return GetData()[index]; }
  T &operator[](uint64_t index) { return static_cast<T *>(c.data)[index]; }
  ge::AscendString ToString() const { return op::internal::Describe(this); }

  belay_array c;
};

struct aclIntArray : aclArray<int64_t> {
  using aclArray::aclArray;
};
struct aclFloatArray : aclArray<float> {
  using aclArray::aclArray;
};
struct aclBoolArray : aclArray<bool> {
  using aclArray::aclArray;
};
struct aclFp16Array : aclArray<op::fp16_t> {
  using aclArray::aclArray;
};
struct aclBf16Array : aclArray<op::bfloat16> {
  using aclArray::aclArray;
};

// It converts by the rules of belay_convert.
struct BELAY_FACE aclScalar {
  aclScalar() : aclScalar(0.0F) {}
  aclScalar(const void *data, op::DataType dataType) {
    belay_scalar_init(&c, data, op::ToAclDataType(dataType));
  }
  template <class T, op::internal::IfElement<T> = 0>
  explicit aclScalar(T value) {
    belay_scalar_init(&c, &value, op::internal::DtypeOf<T>());
  }
  ~aclScalar() { belay_scalar_deinit(&c); }
  BELAY_PINNED(aclScalar);

  op::DataType GetDataType() const { return op::ToOpDataType(c.dtype); }
  const void *GetData() const { return c.bits; }

  template <class T, op::internal::IfElement<T> = 0>
  T To() const {
    T value{};
    belay_scalar_to(&c, op::internal::DtypeOf<T>(), &value);
    return value;
  }
  float ToFloat() const { return To<float>(); }
  double ToDouble() const { return To<double>(); }
  bool ToBool() const { return To<bool>(); }
  int8_t ToInt8() const { return To<int8_t>(); }
  int16_t ToInt16() const { return To<int16_t>(); }
  int32_t ToInt32() const { return To<int32_t>(); }
  int64_t ToInt64() const { return To<int64_t>(); }
  uint8_t ToUint8() const { return To<uint8_t>(); }
  uint16_t ToUint16() const { return To<uint16_t>(); }
  uint32_t ToUint32() const { return To<uint32_t>(); }
  uint64_t ToUint64() const { return To<uint64_t>(); }
  op::fp16_t ToFp16() const { return To<op::fp16_t>(); }
  op::bfloat16 ToBf16() const { return To<op::bfloat16>(); }
  op::bfloat16 BFloat16() const { return ToBf16(); }
  std::complex<float> ToComplex64() const { return To<std::complex<float>>(); }
  std::complex<double> ToComplex128() const { return To<std::complex<double>>(); }

  ge::AscendString ToStr() const { return op::internal::Describe(this); }
  ge::AscendString ToString() const { return ToStr(); }

  belay_scalar c;
};

namespace op::internal {

// A list that is constructed borrows its members.
template <class Member, belay_magic Magic>
class BELAY_FACE List {
 public:
  List() : List(nullptr, 0) {}
  List(const Member *const *members, uint64_t size) {
    belay_list_init(&c, Magic, reinterpret_cast<const void *const *>(members), size);
  }
  ~List() { belay_list_deinit(&c); }
  BELAY_PINNED(List);

  uint64_t Size() const { return static_cast<uint64_t>(c.count); }
  const Member *const *GetData() const { return reinterpret_cast<const Member *const *>(c.items); }
  // Null past the end.
  Member *operator[](uint64_t index) const {
    return index < Size() ? Wrap<Member>(c.items[index]) : nullptr;
  }
  ge::AscendString ToString() const { return Describe(this); }

  belay_list c;
};

}  // namespace op::internal

struct aclTensorList : op::internal::List<aclTensor, BELAY_MAGIC_TENSOR_LIST> {
  using List::List;
};
struct aclScalarList : op::internal::List<aclScalar, BELAY_MAGIC_SCALAR_LIST> {
  using List::List;
};

#endif  // OPDEV_HOST_VALUES_H_
