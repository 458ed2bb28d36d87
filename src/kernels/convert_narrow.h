// Conversion to and from the types that have no arithmetic: the narrow floats, int4 and complex32.
#ifndef BELAY_KERNELS_CONVERT_NARROW_H_
#define BELAY_KERNELS_CONVERT_NARROW_H_

#include "base/isa.h"
#include "belay/kernel.h"
#include "belay/narrow.h"
#include "kernels/convert.h"

// The loops between BELAY_BYTE_FLOATS and float32, and between complex32 and complex64. Null for
// any other pair.
belay_convert_fn belay_converter_narrow(aclDataType to, aclDataType from);

// How floats become codes, one in each byte. int8 and int4 always saturate, take NaN as 0, and fill
// the byte with their sign.
typedef struct belay_encoding {
  aclDataType dtype;  // one of BELAY_NARROW_FLOATS, int8 or int4
  belay_rounding rounding;
  int32_t saturates;
} belay_encoding;

// The largest finite value of such a type.
float belay_largest_level(aclDataType dtype);

// Loops over dense elements, which need no alignment.
typedef struct belay_narrow_loops {
  // The codes of x / divisor + offset.
  void (*encode)(belay_encoding encoding, int64_t count, const float *x, float divisor,
                 float offset, uint8_t *out_codes);
  // For BELAY_NARROW_FLOATS.
  void (*decode)(aclDataType dtype, int64_t count, const uint8_t *codes, float *out);
} belay_narrow_loops;

BELAY_ISA_DECLARE(belay_narrow_loops, belay_narrow);

// packed -> wide, and wide -> packed. `packed` has one of BELAY_PACKED_TYPES and any strides.
// `wide` has its shape, and holds either codes as int8 or, for a float type, values as float32.
extern const belay_kernel belay_kernel_unpack;
extern const belay_kernel belay_kernel_pack;

// The same for int4 that fill a dense tensor of a wider integer type.
extern const belay_kernel belay_kernel_unpack_words;
extern const belay_kernel belay_kernel_pack_words;

#endif  // BELAY_KERNELS_CONVERT_NARROW_H_
