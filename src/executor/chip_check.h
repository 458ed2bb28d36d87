// Applies a built-in operator's limits by chip, which tools/opgen makes from src/ops/chips/. It
// runs only when a plan is made, so a call that finds its plan in the cache pays nothing.
#ifndef BELAY_EXECUTOR_CHIP_CHECK_H_
#define BELAY_EXECUTOR_CHIP_CHECK_H_

#include "base/chip.h"
#include "belay/operator.h"

// An absent argument passes each, and a list passes if all of its members do.
typedef enum belay_test_kind {
  BELAY_TEST_NONE,
  BELAY_TEST_ABSENT,        // the chip has no such operator
  BELAY_TEST_TAKES,         // a tensor's type, or an argument that is a type, is in `set`
  BELAY_TEST_REFUSES,       // or is not
  BELAY_TEST_TYPE_OF,       // it has the type of the parameter `other`
  BELAY_TEST_FORMAT,        // its format is in `set`, or is tiled
  BELAY_TEST_NOT_EMPTY,     // it has elements
  BELAY_TEST_DENSE,         // it is contiguous
  BELAY_TEST_RANK,          // each of these four is from `minimum` to `maximum`
  BELAY_TEST_WINDOW,        // the dimensions after the second
  BELAY_TEST_MEMBERS,       // the length of a list
  BELAY_TEST_VALUE,         // an integer, or the entries of an array
  BELAY_TEST_RESULT_SHAPE,  // an output has the result's dimensions of size 1 too
} belay_test_kind;

typedef struct belay_test {
  belay_test_kind kind;
  int32_t other;
  int32_t minimum, maximum;
  uint64_t set;
  const char *words;  // that follow "must"
} belay_test;

typedef struct belay_limit {
  uint64_t params;  // that must pass `test`, one bit each
  belay_test test;
  belay_test unless;  // optional: the limit does not hold if `unless_param` passes this
  int32_t unless_param;
  belay_chips chips;
  int32_t code;
  bool is_strong;
  const char *source;
} belay_limit;

typedef struct belay_chip_limits {
  const belay_limit *rows;  // the strong ones first
  int32_t count;
  belay_chips known;                    // on which there is evidence of this operator itself
  const char *texts[BELAY_CHIP_COUNT];  // for `belay ops`: "A2: self: halves"
} belay_chip_limits;

// Checks the caller's `arguments`, whose handles must be live, by belay_chip_refuse. A chip gets
// one finding at most.
belay_status belay_chip_check(const belay_operator *op, const belay_argument *arguments);

// Checks an output that is about to take a result of `shape`, which belay itself lets differ by
// dimensions of size 1.
belay_status belay_chip_check_output(const belay_executor *executor, const belay_tensor *out,
                                     const belay_shape *shape);

#endif  // BELAY_EXECUTOR_CHIP_CHECK_H_
