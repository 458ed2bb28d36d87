// op::DataType, and what can be asked of one.
#ifndef OPDEV_DATA_TYPE_UTILS_H_
#define OPDEV_DATA_TYPE_UTILS_H_

#include <algorithm>
#include <complex>
#include <initializer_list>

#include "../../belay/text.h"
#include "ascend_string.h"
#include "bfloat16.h"
#include "fp16_t.h"

namespace ge {
inline namespace enumerators {

enum DataType : int32_t {
  DT_FLOAT = 0,
  DT_FLOAT16 = 1,
  DT_INT8 = 2,
  DT_INT32 = 3,
  DT_UINT8 = 4,
  DT_INT16 = 6,
  DT_UINT16 = 7,
  DT_UINT32 = 8,
  DT_INT64 = 9,
  DT_UINT64 = 10,
  DT_DOUBLE = 11,
  DT_BOOL = 12,
  DT_STRING = 13,
  DT_DUAL_SUB_INT8 = 14,
  DT_DUAL_SUB_UINT8 = 15,
  DT_COMPLEX64 = 16,
  DT_COMPLEX128 = 17,
  DT_QINT8 = 18,
  DT_QINT16 = 19,
  DT_QINT32 = 20,
  DT_QUINT8 = 21,
  DT_QUINT16 = 22,
  DT_RESOURCE = 23,
  DT_STRING_REF = 24,
  DT_DUAL = 25,
  DT_VARIANT = 26,
  DT_BF16 = 27,
  DT_UNDEFINED = 28,
  DT_INT4 = 29,
  DT_UINT1 = 30,
  DT_INT2 = 31,
  DT_UINT2 = 32,
  DT_COMPLEX32 = 33,
  DT_HIFLOAT8 = 34,
  DT_FLOAT8_E5M2 = 35,
  DT_FLOAT8_E4M3FN = 36,
  DT_FLOAT8_E8M0 = 37,
  DT_FLOAT6_E3M2 = 38,
  DT_FLOAT6_E2M3 = 39,
  DT_FLOAT4_E2M1 = 40,
  DT_FLOAT4_E1M2 = 41,
  DT_MAX = 42,
};

}  // namespace enumerators
}  // namespace ge

namespace op {

// Both op::DataType::DT_FLOAT and op::DT_FLOAT name a type.
using namespace ge::enumerators;

// The two enums agree, apart from their values for "undefined".
inline aclDataType ToAclDataType(DataType dataType) {
  return dataType < 0 || dataType == DT_UNDEFINED || dataType >= DT_MAX
             ? ACL_DT_UNDEFINED
             : static_cast<aclDataType>(dataType);
}
inline DataType ToOpDataType(aclDataType dataType) {
  return dataType == ACL_DT_UNDEFINED ? DT_UNDEFINED : static_cast<DataType>(dataType);
}

// The width in bits; 0 for a type with no fixed size.
inline size_t TypeBits(DataType dataType) {
  return static_cast<size_t>(belay_dtype_bits(ToAclDataType(dataType)));
}

// The size in bytes, or 1000 plus the bits of a type that is narrower than a byte.
inline size_t TypeSize(DataType dataType) {
  const size_t bits = TypeBits(dataType);
  return bits % 8 == 0 ? bits / 8 : 1000 + bits;
}

// The bytes in `size` elements; with `ceil`, rounded up to a multiple of 32. -1 if it is negative
// or overflows.
inline int64_t CalcShapeBytes(int64_t size, DataType dataType, bool ceil = false) {
  const int64_t bytes = belay_dtype_bytes(ToAclDataType(dataType), size);
  return ceil && bytes > 0 ? (bytes + 31) / 32 * 32 : bytes;
}

inline DataType PromoteType(const DataType type_a, const DataType type_b) {
  return ToOpDataType(belay_dtype_promote(ToAclDataType(type_a), ToAclDataType(type_b)));
}

inline bool CanCast(const DataType from, const DataType to) {
  return belay_dtype_can_cast(ToAclDataType(from), ToAclDataType(to));
}

inline bool CheckType(const DataType dataType, const std::initializer_list<DataType> &allowed) {
  return std::find(allowed.begin(), allowed.end(), dataType) != allowed.end();
}

inline ge::AscendString ToString(DataType dataType) {
  return std::string("DT_") + belay_dtype_symbol(ToAclDataType(dataType)).text;
}

inline ge::AscendString ToString(aclDataType dataType) {
  const std::string symbol = belay_dtype_symbol(dataType).text;
  return (symbol == "UNDEFINED" ? "ACL_DT_" : "ACL_") + symbol;
}

namespace internal {

// The data type of a C++ type; ACL_DT_UNDEFINED if it has none.
template <class T>
constexpr aclDataType DtypeOf() {
  if constexpr (std::is_same_v<T, bool>) {
    return ACL_BOOL;
  } else if constexpr (std::is_integral_v<T>) {
    constexpr aclDataType by_width[2][4] = {{ACL_UINT8, ACL_UINT16, ACL_UINT32, ACL_UINT64},
                                            {ACL_INT8, ACL_INT16, ACL_INT32, ACL_INT64}};
    return by_width[std::is_signed_v<T>][__builtin_ctz(sizeof(T))];
  }
  if (std::is_same_v<T, float>) return ACL_FLOAT;
  if (std::is_same_v<T, double>) return ACL_DOUBLE;
  if (std::is_same_v<T, fp16_t>) return ACL_FLOAT16;
  if (std::is_same_v<T, bfloat16>) return ACL_BF16;
  if (std::is_same_v<T, std::complex<float>>) return ACL_COMPLEX64;
  return std::is_same_v<T, std::complex<double>> ? ACL_COMPLEX128 : ACL_DT_UNDEFINED;
}

template <class T>
using IfElement = std::enable_if_t<DtypeOf<T>() != ACL_DT_UNDEFINED, int>;

}  // namespace internal
}  // namespace op

#endif  // OPDEV_DATA_TYPE_UTILS_H_
