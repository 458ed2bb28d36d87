// The matrix product, reductions and softmax of the built-in operators, for composing others.
//
// They follow the rules of belay/compose.h. Operands may have any strides, and any type that the
// call takes: they are converted as they are read, summed in belay_dtype_compute(dtype), and
// rounded once to `dtype`. Results are dense temporaries.
#ifndef BELAY_PRIMITIVES_H_
#define BELAY_PRIMITIVES_H_

#include "compose.h"

BELAY_BEGIN_C

// a b + bias, by torch.matmul's rules: a vector is a row on the left and a column on the right, and
// leading dimensions broadcast. `bias` broadcasts to the result, and may be null. All are floats.
BELAY_API const belay_tensor *belay_primitive_matmul(belay_executor *executor,
                                                     const belay_tensor *a, const belay_tensor *b,
                                                     const belay_tensor *bias, aclDataType dtype);

typedef enum belay_primitive_reduction {
  BELAY_PRIMITIVE_SUM,
  BELAY_PRIMITIVE_PRODUCT,
  BELAY_PRIMITIVE_MEAN,  // `dtype` is a float type
  BELAY_PRIMITIVE_MAX,   // these two propagate NaN, and refuse a dimension of size 0
  BELAY_PRIMITIVE_MIN,
} belay_primitive_reduction;

// Reduces a real tensor over `dims`, which may count from the end, or over all if it is empty.
BELAY_API const belay_tensor *belay_primitive_reduce(belay_executor *executor,
                                                     belay_primitive_reduction reduction,
                                                     const belay_tensor *x, belay_ints dims,
                                                     bool keepdim, aclDataType dtype);

// Along `dim` of a float tensor.
BELAY_API const belay_tensor *belay_primitive_softmax(belay_executor *executor,
                                                      const belay_tensor *x, int64_t dim,
                                                      aclDataType dtype);
BELAY_API const belay_tensor *belay_primitive_log_softmax(belay_executor *executor,
                                                          const belay_tensor *x, int64_t dim,
                                                          aclDataType dtype);

BELAY_END_C

#endif  // BELAY_PRIMITIVES_H_
