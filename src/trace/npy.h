// NumPy's .npy format, version 1.0.
#ifndef BELAY_TRACE_NPY_H_
#define BELAY_TRACE_NPY_H_

#include <stdio.h>

#include "belay/kernel.h"

// The bytes that one element takes in a file; 0 for a type with no fixed size.
int64_t belay_npy_element_bytes(aclDataType dtype);

// Writes the elements of `view`, whose type has a size, in row-major order. Types that NumPy lacks
// keep their values in a wider one: bfloat16 in float32, complex32 in complex64, and integers under
// a byte in int8 or uint8. Floats of a byte or less give their bits, as uint8. A failure shows in
// ferror(out).
void belay_npy_write(FILE *out, const belay_view *view);

#endif  // BELAY_TRACE_NPY_H_
