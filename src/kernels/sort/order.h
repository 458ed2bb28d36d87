// The order of real elements, as unsigned keys, and the one stable sort of them.
#ifndef BELAY_KERNELS_SORT_ORDER_H_
#define BELAY_KERNELS_SORT_ORDER_H_

#include <string.h>

#include "belay/dtype.h"

// Keys rise with the values of one type. The two zeros share a key, and so do all NaNs, whose key
// is the largest.
typedef uint64_t belay_key;

typedef struct belay_keyed {
  belay_key key;
  int64_t index;
} belay_keyed;

// The bits of a float type's positive infinity, or 0 for any other type.
static inline uint64_t belay_infinity_bits(aclDataType dtype) {
  if (dtype == ACL_FLOAT) return 0x7f800000;
  if (dtype == ACL_DOUBLE) return UINT64_C(0x7ff0000000000000);
  if (dtype == ACL_FLOAT16) return 0x7c00;
  return dtype == ACL_BF16 ? 0x7f80 : 0;
}

#define BELAY_KEY_OF_ZERO (UINT64_C(1) << 63)

static inline bool belay_key_is_nan(aclDataType dtype, belay_key key) {
  const uint64_t infinity = belay_infinity_bits(dtype);
  return infinity != 0 && key > BELAY_KEY_OF_ZERO + infinity;
}

// The key of element `offset` of an array of a real type whose elements have `size_bytes` bytes.
// It is a few instructions if the type and size are constants.
static inline __attribute__((always_inline)) belay_key belay_key_at(aclDataType dtype,
                                                                    int64_t size_bytes,
                                                                    const void *array,
                                                                    int64_t offset) {
  const char *from = (const char *)array + offset * size_bytes;
  uint64_t bits = 0;  // little-endian, like every host that belay supports
  if (size_bytes == 4)
    memcpy(&bits, from, 4);
  else if (size_bytes == 8)
    memcpy(&bits, from, 8);
  else if (size_bytes == 2)
    memcpy(&bits, from, 2);
  else
    memcpy(&bits, from, 1);
  if (dtype == ACL_BOOL) return BELAY_KEY_OF_ZERO + (bits != 0);
  if (dtype == ACL_UINT8) return BELAY_KEY_OF_ZERO + bits;
  const uint64_t sign = UINT64_C(1) << (8 * size_bytes - 1), magnitude = bits & (sign - 1);
  const uint64_t infinity = belay_infinity_bits(dtype);
  if (infinity == 0) return BELAY_KEY_OF_ZERO + magnitude - (bits & sign);
  if (magnitude > infinity) return BELAY_KEY_OF_ZERO + infinity + 1;
  const uint64_t negative = 0 - (bits >> (8 * size_bytes - 1));
  return BELAY_KEY_OF_ZERO + ((magnitude ^ negative) - negative);
}

// Sorts `items` by key, stably and in linear time. `spare` has room for as many.
void belay_sort_keyed(belay_keyed *items, belay_keyed *spare, int64_t count);

#endif  // BELAY_KERNELS_SORT_ORDER_H_
