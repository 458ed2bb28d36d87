// Host values and lists: what the handles aclScalar, acl*Array and acl*List point to.
//
// Each `init` leaves a valid, empty object even when it fails, and pairs with `deinit`.
#ifndef BELAY_VALUES_H_
#define BELAY_VALUES_H_

#include "tensor.h"

BELAY_BEGIN_C

typedef struct belay_scalar {
  belay_object object;
  aclDataType dtype;
  uint32_t reserved_flags;
  uint64_t bits[2];  // the value, in its own type
  uint64_t reserved[2];
} belay_scalar;

BELAY_API belay_status belay_scalar_init(belay_scalar *scalar, const void *value,
                                         aclDataType dtype);
BELAY_API void belay_scalar_deinit(belay_scalar *scalar);

// These convert by the rules of belay_convert.
BELAY_API belay_status belay_scalar_to(const belay_scalar *scalar, aclDataType dtype,
                                       void *out_value);
BELAY_API double belay_scalar_to_f64(const belay_scalar *scalar);
BELAY_API int64_t belay_scalar_to_i64(const belay_scalar *scalar);

// An array of int64, float32, bool, float16 or bfloat16. It must not be copied or moved.
typedef struct belay_array {
  belay_object object;
  aclDataType dtype;
  uint32_t reserved_flags;
  int64_t count;
  void *data;
  uint64_t small[8];
  uint64_t reserved[2];
} belay_array;

BELAY_API belay_status belay_array_init(belay_array *array, const void *values, uint64_t count,
                                        aclDataType dtype);
BELAY_API void belay_array_deinit(belay_array *array);

// A list of tensor or scalar handles, which may be null. It must not be copied or moved. Only a
// list from aclCreateTensorList or aclCreateScalarList owns its members.
typedef struct belay_list {
  belay_object object;
  int64_t count;
  const void **items;
  const void *small[4];
  uint64_t reserved[2];
} belay_list;

// `magic` is BELAY_MAGIC_TENSOR_LIST or BELAY_MAGIC_SCALAR_LIST.
BELAY_API belay_status belay_list_init(belay_list *list, belay_magic magic,
                                       const void *const *items, uint64_t count);
BELAY_API void belay_list_deinit(belay_list *list);

// Borrowed sequences, as an operator's plan receives them. An absent one has null members.
typedef struct belay_tensors {
  const belay_tensor *const *items;
  int64_t count;
  const char *name;
} belay_tensors;

typedef struct belay_ints {
  const int64_t *values;
  int64_t count;
  const char *name;
} belay_ints;

typedef struct belay_floats {
  const float *values;
  int64_t count;
  const char *name;
} belay_floats;

typedef struct belay_bools {
  const bool *values;
  int64_t count;
  const char *name;
} belay_bools;

#ifndef __cplusplus
// Literals that last to the end of the enclosing block. Each argument is evaluated once.
#define BELAY_TENSORS(...)                                     \
  ((belay_tensors){(const belay_tensor *const[]){__VA_ARGS__}, \
                   BELAY_COUNT_OF(((const belay_tensor *const[]){__VA_ARGS__})), NULL})
#define BELAY_SHAPE(...) \
  (&(const belay_shape){BELAY_COUNT_OF(((const int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define BELAY_RANK_0 (&(const belay_shape){0})
#endif

BELAY_END_C

#endif  // BELAY_VALUES_H_
