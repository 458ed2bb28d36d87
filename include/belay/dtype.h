// Data types: sizes, names, sets, promotion and conversion. Everything here is thread-safe.
#ifndef BELAY_DTYPE_H_
#define BELAY_DTYPE_H_

#include <stdbool.h>
#include <stdint.h>

#include "../acl/acl_base.h"
#include "status.h"

BELAY_BEGIN_C

// A set of data types, one bit each.
typedef uint64_t belay_dtype_set;

#define BELAY_DTYPE(dtype) (UINT64_C(1) << (dtype))
#define BELAY_HALVES (BELAY_DTYPE(ACL_FLOAT16) | BELAY_DTYPE(ACL_BF16))
#define BELAY_FLOATS (BELAY_HALVES | BELAY_DTYPE(ACL_FLOAT) | BELAY_DTYPE(ACL_DOUBLE))
#define BELAY_INDICES (BELAY_DTYPE(ACL_INT32) | BELAY_DTYPE(ACL_INT64))
// The integers that have arithmetic.
#define BELAY_INTEGERS \
  (BELAY_INDICES | BELAY_DTYPE(ACL_INT8) | BELAY_DTYPE(ACL_UINT8) | BELAY_DTYPE(ACL_INT16))
// As in PyTorch, these can be stored, moved and converted.
#define BELAY_WIDE_UNSIGNED \
  (BELAY_DTYPE(ACL_UINT16) | BELAY_DTYPE(ACL_UINT32) | BELAY_DTYPE(ACL_UINT64))
#define BELAY_COMPLEXES (BELAY_DTYPE(ACL_COMPLEX64) | BELAY_DTYPE(ACL_COMPLEX128))
#define BELAY_REALS (BELAY_FLOATS | BELAY_INTEGERS | BELAY_DTYPE(ACL_BOOL))
#define BELAY_NUMBERS (BELAY_REALS | BELAY_COMPLEXES)
// Every type that converts to every other.
#define BELAY_CONVERTIBLE (BELAY_NUMBERS | BELAY_WIDE_UNSIGNED)

static inline bool belay_dtype_in(aclDataType dtype, belay_dtype_set set) {
  return (unsigned)dtype < 64 && ((set >> (unsigned)dtype) & 1) != 0;
}

// Bits in one element; 0 for a type with no fixed size, or an unknown one.
BELAY_API int belay_dtype_bits(aclDataType dtype) __attribute__((const));

// Whole bytes in one element; 0 for a type narrower than a byte.
static inline int64_t belay_dtype_size(aclDataType dtype) { return belay_dtype_bits(dtype) / 8; }

// The bytes that `count` elements fill. -1 if `count` is negative, or that is 2^62 or more.
BELAY_API int64_t belay_dtype_bytes(aclDataType dtype, int64_t count);

// The name used in messages, such as "float16". Never null.
BELAY_API const char *belay_dtype_name(aclDataType dtype);

// PyTorch's promote_types. ACL_DT_UNDEFINED if the two have no common type.
BELAY_API aclDataType belay_dtype_promote(aclDataType a, aclDataType b);

// PyTorch's can_cast: false from complex to real, from float to integer, and from others to bool.
BELAY_API bool belay_dtype_can_cast(aclDataType from, aclDataType to);

// The type in which kernels compute on `dtype`: float32 for it and the halves, int64 for integers
// and bool, and otherwise `dtype` itself.
BELAY_API aclDataType belay_dtype_compute(aclDataType dtype);

// Converts `count` dense values between two BELAY_CONVERTIBLE types.
//
// Narrowing to a float rounds once, to nearest even, and overflows to infinity. Integers wrap. A
// float becomes an integer by truncating to 64 bits (saturating; NaN gives 0) and then wrapping.
// Anything but zero is true. A complex number becomes real by losing its imaginary part.
BELAY_API belay_status belay_convert(const void *source, aclDataType source_dtype, int64_t count,
                                     aclDataType dtype, void *out_values);

BELAY_END_C

#endif  // BELAY_DTYPE_H_
