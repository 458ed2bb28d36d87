// The keys of each type, and the one stable sort of them.
#ifndef BELAY_KERNELS_SORT_ORDER_H_
#define BELAY_KERNELS_SORT_ORDER_H_

#include <string.h>

#include "base/arith.h"
#include "belay/dtype.h"
#include "kernels/sort/floats.h"
#include "kernels/sort/key.h"

// The bits of a float type's positive infinity, or 0 for any other type.
static inline uint64_t belay_infinity_bits(aclDataType dtype) {
  if (dtype == ACL_FLOAT) return 0x7f800000;
  if (dtype == ACL_DOUBLE) return UINT64_C(0x7ff0000000000000);
  if (dtype == ACL_FLOAT16) return 0x7c00;
  return dtype == ACL_BF16 ? 0x7f80 : 0;
}

static inline belay_key_format belay_key_format_of(aclDataType dtype, int64_t size_bytes) {
  return (belay_key_format){dtype == ACL_UINT8 ? 0 : UINT64_C(1) << (8 * size_bytes - 1),
                            belay_infinity_bits(dtype), dtype == ACL_BOOL};
}

static inline bool belay_key_is_nan(aclDataType dtype, belay_key key) {
  return belay_key_exceeds_infinity(belay_infinity_bits(dtype), key);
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
  return belay_key_of(belay_key_format_of(dtype, size_bytes), bits);
}

// Sorts `items` by key, stably and in linear time. `spare` has room for as many.
void belay_sort_keyed(belay_keyed *items, belay_keyed *spare, int64_t count);

typedef struct belay_sort_line {
  const void *data;
  int64_t length, stride;
  belay_key flip;  // all ones to reverse the order
} belay_sort_line;

// Leaves the first `count` elements of the order at the start of `items`. Whenever the items fill
// up, they are sorted and cut to `count`; from then on, only what beats the last is worth keeping.
static inline __attribute__((always_inline)) void belay_select_first(
    aclDataType dtype, int64_t size_bytes, belay_sort_line from, int64_t count, belay_keyed *items,
    int64_t capacity) {
  enum { STEPS_BETWEEN_SKIPS = 16 };
  for (int64_t i = 0; i < capacity; ++i)
    items[i] =
        (belay_keyed){belay_key_at(dtype, size_bytes, from.data, i * from.stride) ^ from.flip, i};
  belay_sort_keyed(items, items + capacity, capacity);
  for (int64_t i = capacity; i < from.length;) {
    const belay_key threshold = items[count - 1].key;
    int64_t held = count;
    const int64_t last_kept = items[count - 1].index;
    while (i < from.length && held < capacity) {
      int64_t end = from.length;
      if (from.stride == 1 && belay_dtype_in(dtype, BELAY_SORT_FLOATS)) {
        i = BELAY_ISA_SELECT(belay_sort_floats)
                ->skip_losers(dtype, from.data, i, end, last_kept, from.flip != 0);
        end = belay_min(end, i + STEPS_BETWEEN_SKIPS);
      }
      for (; i < end && held < capacity; ++i) {
        const belay_key key =
            belay_key_at(dtype, size_bytes, from.data, i * from.stride) ^ from.flip;
        if (BELAY_UNLIKELY(key < threshold)) items[held++] = (belay_keyed){key, i};
      }
    }
    belay_sort_keyed(items, items + capacity, held);
  }
}

#endif  // BELAY_KERNELS_SORT_ORDER_H_
