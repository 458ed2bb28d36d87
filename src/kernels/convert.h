// Conversion loops between data types, by the rules of belay_convert.
#ifndef BELAY_KERNELS_CONVERT_H_
#define BELAY_KERNELS_CONVERT_H_

#include "belay/dtype.h"

// Converts `count` elements. Strides count elements and may be zero or negative. Neither side need
// be aligned. The two may be the same memory, element for element.
typedef void (*belay_convert_fn)(int64_t count, void *to, int64_t to_stride, const void *from,
                                 int64_t from_stride);

// The fastest loop for this machine. Any type of whole bytes converts to itself, bit for bit;
// otherwise both are BELAY_CONVERTIBLE, or a pair of belay_converter_narrow. Null for the rest.
belay_convert_fn belay_converter(aclDataType to, aclDataType from);

// The loop in portable C, which the vector ones use for strided data.
belay_convert_fn belay_converter_portable(aclDataType to, aclDataType from);

// Sets to[r * to_stride + c] = from[c * from_stride + r] for elements of `size_bytes` bytes.
void belay_transpose_block(int64_t rows, int64_t columns, int64_t size_bytes, void *to,
                           int64_t to_stride, const void *from, int64_t from_stride);

// Rows of one byte or more, which do not overlap their places, unless each is its own. Row i is at
// `from` plus `from_pitch` bytes times picks[i], or with no picks times i.
typedef struct belay_row_copy {
  int64_t count, size_bytes;
  char *to;
  int64_t to_pitch;
  const char *from;
  int64_t from_pitch;
  const int64_t *picks;
} belay_row_copy;
void belay_move_rows(const belay_row_copy *rows);

// A belay_formula_loop from two float32 inputs to the complex64 numbers with those parts.
void belay_pair_floats(int64_t count, void *out, const void *const *inputs, uint32_t uniform);

// From this size on, an output and its inputs no longer fit in a last-level cache. Stores that pass
// the caches by then save reading each line before it is overwritten.
#define BELAY_UNCACHED_BYTES (16 << 20)

// Copies with stores that pass the caches by, where the machine has them. Other threads may not see
// those before the copying thread's next belay_fence_uncached.
void belay_copy_uncached(void *to, const void *from, int64_t size_bytes);
void belay_fence_uncached(void);

#endif  // BELAY_KERNELS_CONVERT_H_
