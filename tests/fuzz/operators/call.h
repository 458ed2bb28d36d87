// One call of an operator as plain data, and as a line of text that a shell can quote:
//
//   aclnnSoftmax self=float16[2,3]/padded:1/offset:5/wild dim=-1 out=float32[2,3]/alias:1 @7
//
// A list is written {a;b}, an array [1,2] and a scalar int64:3. An argument that is left out is
// null, or has the only value that is implemented, or is 0. The last word seeds the contents.
#ifndef BELAY_TESTS_FUZZ_OPERATORS_CALL_H_
#define BELAY_TESTS_FUZZ_OPERATORS_CALL_H_

#include "belay/operator.h"

enum {
  FUZZ_MAX_ITEMS = 112,
  FUZZ_MAX_VALUES = BELAY_MAX_RANK + 2,  // enough to pass the limit
  FUZZ_MAX_TEXT = 1 << 16,
};

// A recipe for strides, so that they still suit a shape that has changed. Most concern one axis.
typedef enum fuzz_layout {
  FUZZ_DENSE,
  FUZZ_IMPLIED,    // null strides
  FUZZ_COLUMNS,    // column-major
  FUZZ_INNERMOST,  // the axis has stride 1
  FUZZ_PADDED,     // gaps between the steps along the axis
  FUZZ_REPEATED,   // the axis has stride 0
  FUZZ_CONSTANT,   // every stride is 0
  FUZZ_SLIDING,    // every stride is 1
  FUZZ_GARBAGE,    // extreme strides for dimensions of size 1
  FUZZ_FAR,        // the axis reaches nearly 2^56 elements
  FUZZ_NEGATIVE,   // the axis runs backwards
  FUZZ_LAYOUT_COUNT
} fuzz_layout;

// What a tensor's memory holds.
typedef enum fuzz_fill {
  FUZZ_TAME,  // from 0 to below 2, which mostly makes valid indices too
  FUZZ_ZEROS,
  FUZZ_ONES,
  FUZZ_RISING,   // 0, 1, 2 and so on
  FUZZ_FALLING,  // down to 1
  FUZZ_SMALL,    // of either sign
  FUZZ_WILD,     // tame, with a few extremes
  FUZZ_EXTREME,
  FUZZ_BITS,
  FUZZ_NOTHING,  // the address is null
  FUZZ_FILL_COUNT
} fuzz_fill;

// An argument, or a member of the list before it.
typedef struct fuzz_item {
  int32_t param;
  belay_param_kind kind;
  bool is_member;
  bool is_null;
  aclDataType dtype;  // of a tensor or a scalar
  fuzz_layout layout;
  fuzz_fill fill;
  int64_t axis;  // modulo the rank
  int64_t offset;
  int64_t format;
  int64_t alias;  // tensors with the same number, other than 0, share their memory
  int64_t count;  // of values: a tensor's rank, an array's length, or 1
  union {
    int64_t integers[FUZZ_MAX_VALUES];
    double reals[FUZZ_MAX_VALUES];
    char string[FUZZ_MAX_VALUES * sizeof(int64_t)];
  };
} fuzz_item;

typedef struct fuzz_call {
  const belay_operator *op;
  uint64_t seed;  // of the tensors' contents
  int32_t count;
  fuzz_item items[FUZZ_MAX_ITEMS];  // in the order of the parameters
} fuzz_call;

static inline bool fuzz_is_list(const fuzz_item *item) {
  return item->kind == BELAY_PARAM_TENSOR_LIST || item->kind == BELAY_PARAM_SCALAR_LIST;
}

static inline bool fuzz_is_tensor(const fuzz_item *item) {
  return item->kind == BELAY_PARAM_TENSOR && !item->is_null;
}

// Whether its values are in `reals`.
bool fuzz_holds_reals(const fuzz_item *item);

// Every argument left out.
void fuzz_call_init(fuzz_call *call, const belay_operator *op);
void fuzz_call_copy(fuzz_call *call, const fuzz_call *model);

// Makes each tensor dense, at the start of memory of its own. False if they all were.
bool fuzz_call_flatten(fuzz_call *call);

// For the list that is item `list`. A new member is null, and there is none if the call is full.
int32_t fuzz_member_count(const fuzz_call *call, int32_t list);
fuzz_item *fuzz_member_append(fuzz_call *call, int32_t list);
void fuzz_member_drop(fuzz_call *call, int32_t list);

// Gives the length of the text.
size_t fuzz_call_print(const fuzz_call *call, char out_text[FUZZ_MAX_TEXT]);

// Gives null, or else the place in `text` that makes no sense.
const char *fuzz_call_parse(const char *text, fuzz_call *out_call);

// Readers that move `*text` past what they accept, and otherwise give false.
bool fuzz_read_word(const char **text, const char *word);
bool fuzz_read_integer(const char **text, int64_t *out_value);
bool fuzz_read_dtype(const char **text, aclDataType *out_dtype);
bool fuzz_read_values(const char **text, fuzz_item *item);  // "[2, 3]"

#endif  // BELAY_TESTS_FUZZ_OPERATORS_CALL_H_
