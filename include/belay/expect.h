// Argument checks for plan functions. Each fails with BELAY_INVALID_ARGUMENT and a sentence that
// names the argument, its value and what was expected. An absent tensor passes every check.
#ifndef BELAY_EXPECT_H_
#define BELAY_EXPECT_H_

#include "values.h"

BELAY_BEGIN_C

BELAY_API belay_status belay_expect_rank(const belay_tensor *x, int64_t minimum, int64_t maximum);
BELAY_API belay_status belay_expect_shape(const belay_tensor *x, const belay_shape *shape);
BELAY_API belay_status belay_expect_numel(const belay_tensor *x, int64_t numel);
BELAY_API belay_status belay_expect_dtype(const belay_tensor *x, belay_dtype_set dtypes);

// `out` has `shape` apart from dimensions of size 1, or both are empty.
BELAY_API belay_status belay_expect_output_shape(const belay_tensor *out, const belay_shape *shape);

// `x` has the type of `model`.
BELAY_API belay_status belay_expect_same_dtype(const belay_tensor *x, const belay_tensor *model);

// A result of type `dtype` may be stored in `out`, by PyTorch's can_cast.
BELAY_API belay_status belay_expect_can_hold(const belay_tensor *out, aclDataType dtype);

// For an argument that is a data type.
BELAY_API belay_status belay_expect_dtype_value(const char *name, aclDataType dtype,
                                                belay_dtype_set dtypes);
BELAY_API belay_status belay_expect_range(const char *name, int64_t value, int64_t minimum,
                                          int64_t maximum);
BELAY_API belay_status belay_expect_count(belay_ints ints, int64_t minimum, int64_t maximum);

// Every entry is in the range.
BELAY_API belay_status belay_expect_each(belay_ints ints, int64_t minimum, int64_t maximum);

// Makes `*dim` count from the start. As in PyTorch, rank 0 accepts 0 and -1, and gives 0.
BELAY_API belay_status belay_wrap_dim(const char *name, const belay_tensor *x, int64_t *dim);

// The same for a list without repeats, as one bit per dimension.
BELAY_API belay_status belay_wrap_dims(belay_ints dims, const belay_tensor *x, uint32_t *out_mask);

// The shape to which all of `tensors` broadcast.
BELAY_API belay_status belay_result_shape(belay_tensors tensors, belay_shape *out_shape);

// PyTorch's result_type: rank-0 tensors, and after them scalars, count only by their category.
BELAY_API belay_status belay_result_dtype(belay_tensors tensors, aclDataType *out_dtype);

BELAY_END_C

#endif  // BELAY_EXPECT_H_
