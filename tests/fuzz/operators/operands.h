// The handles and the device memory of one call. Memory is reached only through the runtime.
#ifndef BELAY_TESTS_FUZZ_OPERATORS_OPERANDS_H_
#define BELAY_TESTS_FUZZ_OPERATORS_OPERANDS_H_

#include "fuzz/operators/call.h"

// Ends with the last byte of the views in it, so that a sanitizer sees any overrun.
typedef struct fuzz_block {
  int64_t size_bytes;
  void *device;
  uint8_t *before;    // what it holds at the start
  uint8_t *after;     // and at the last check
  uint8_t *writable;  // for each byte, whether an output covers it
} fuzz_block;

typedef struct fuzz_operands {
  const fuzz_call *call;
  // Optional, for a dense call: the same tensors in another layout, whose first values it takes.
  const struct fuzz_operands *model;
  // The elements of the tensors that are not empty, or the room for them if that is more.
  double elements;
  bool has_null_address;
  bool outputs_overlap;  // themselves or each other; known once they are in memory

  // By item. Tensors that share memory use the block of the first of them.
  int64_t strides[FUZZ_MAX_ITEMS][FUZZ_MAX_VALUES];
  int32_t homes[FUZZ_MAX_ITEMS];
  fuzz_block blocks[FUZZ_MAX_ITEMS];
  const void *handles[FUZZ_MAX_ITEMS];

  belay_argument arguments[FUZZ_MAX_ITEMS];  // by parameter
} fuzz_operands;

// Works out strides and sizes. `call` is borrowed.
void fuzz_operands_init(fuzz_operands *operands, const fuzz_call *call);
void fuzz_operands_deinit(fuzz_operands *operands);

// Makes the handles, in place of any earlier ones. False if one of them is refused. Tensors that
// are not yet in memory get addresses that fault when they are used.
bool fuzz_operands_describe(fuzz_operands *operands);

// Allocates the blocks if need be, and gives them their first contents.
void fuzz_operands_upload(fuzz_operands *operands);

// A digest of all the blocks. It is a finding if a byte has changed that no output covers.
uint64_t fuzz_operands_check(const fuzz_operands *operands);

// After a check of both. It is a finding if an output differs from the model's by more than
// tolerance * (1 + |value|). With no tolerance, NaN matches only NaN.
void fuzz_operands_compare(const fuzz_operands *operands, double tolerance);

#endif  // BELAY_TESTS_FUZZ_OPERATORS_OPERANDS_H_
