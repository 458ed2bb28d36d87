// Calls every operator in the table with random descriptors and attributes. Each call must succeed
// or give a documented error with a message. Under the sanitizers this finds stray accesses too:
// operands lie in heap blocks of their exact size.
//
// BELAY_FUZZ_CALLS sets the calls per operator, and BELAY_FUZZ_OPERATOR picks those whose name
// starts with it, and prints each call.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "acl/acl.h"
#include "belay/operator.h"
#include "belay/text.h"
#include "support/tensors.h"

enum {
  MOST_PARAMS = 64,
  MOST_MEMBERS = 3,
  MOST_ELEMENTS = 1 << 14,
  MOST_WORKSPACE = 1 << 26,
  MOST_REPAIRS = 12,
};

#define ANY_OF(array) ((array)[test_random() % BELAY_COUNT_OF(array)])

static bool one_in(uint64_t odds) { return test_random() % odds == 0; }

typedef struct sketch {
  belay_shape shape;
  aclDataType dtype;
} sketch;

// One call, described so that it can be repaired and made again.
typedef struct attempt {
  const belay_operator *op;
  sketch tensors[MOST_PARAMS];
  belay_shape numbers[MOST_PARAMS];
  bool absent[MOST_PARAMS];
  belay_argument arguments[MOST_PARAMS];
  void *blocks[MOST_PARAMS * MOST_MEMBERS];
  int block_count;
  int64_t members;
} attempt;

static int64_t any_integer(void) {
  static const int64_t extremes[] = {INT64_MIN,        INT64_MAX,        INT32_MIN, INT32_MAX,
                                     INT64_C(1) << 32, INT64_C(1) << 62, -26,       26};
  if (one_in(25)) return ANY_OF(extremes);
  return one_in(3) ? test_random_integer(-4, 6) : test_random_integer(0, 2);
}

static double any_real(void) {
  static const double specials[] = {0,    1,      2,        -1,        0.5, 1e-30,
                                    1e30, -1e300, INFINITY, -INFINITY, NAN};
  return one_in(2) ? ANY_OF(specials) : test_random_real(0, 1);
}

static aclDataType any_dtype(belay_dtype_set allowed) {
  for (;;) {
    const aclDataType dtype = (aclDataType)test_random_integer(0, ACL_INT4);
    if (belay_dtype_in(dtype, allowed ? allowed : BELAY_CONVERTIBLE)) return dtype;
  }
}

static belay_shape any_shape(void) {
  belay_shape shape = {.rank = test_random_integer(0, 5)};
  for (int64_t d = 0; d < shape.rank; ++d)
    shape.dims[d] = one_in(20) ? 0 : test_random_integer(1, 4);
  if (shape.rank > 0 && one_in(5)) shape.dims[shape.rank - 1] = test_random_integer(5, 40);
  return shape;
}

static void sketch_call(attempt *a) {
  const sketch common = {any_shape(), one_in(2) ? ACL_FLOAT : any_dtype(0)};
  const int64_t length = test_random_integer(0, 4);
  a->members = test_random_integer(0, MOST_MEMBERS);
  for (int32_t i = 0; i < a->op->param_count; ++i) {
    const belay_param *param = &a->op->params[i];
    sketch *tensor = &a->tensors[i];
    *tensor = common;
    if (one_in(8)) tensor->shape = any_shape();
    if (one_in(8) && tensor->shape.rank > 0) --tensor->shape.rank;
    if (one_in(30) || (param->dtypes && !belay_dtype_in(tensor->dtype, param->dtypes)))
      tensor->dtype = any_dtype(param->dtypes);
    a->numbers[i].rank = one_in(4) ? test_random_integer(0, 8) : length;
    for (int64_t k = 0; k < BELAY_MAX_RANK; ++k) a->numbers[i].dims[k] = any_integer();
    if (param->flags & BELAY_PARAM_REFUSED) a->numbers[i].dims[0] = param->only;
    a->absent[i] =
        param->flags & BELAY_PARAM_REFUSED || (param->flags & BELAY_PARAM_OPTIONAL && one_in(2));
  }
}

static aclTensor *make_tensor(attempt *a, const sketch *wanted) {
  const belay_shape *shape = &wanted->shape;
  int64_t strides[BELAY_MAX_RANK];
  const bool reversed = one_in(4);
  int64_t span = one_in(4) ? 2 : 1;
  for (int64_t i = 0; i < shape->rank; ++i) {
    const int64_t d = reversed ? i : shape->rank - 1 - i;
    strides[d] = span;
    span *= shape->dims[d] ? shape->dims[d] : 1;
  }
  span = belay_strides_span(shape->dims, strides, shape->rank);
  char *block = calloc((size_t)belay_dtype_bytes(wanted->dtype, span) + (span == 0), 1);
  a->blocks[a->block_count++] = block;
  // Mostly values that are valid as indices too.
  const bool is_wild = one_in(6);
  const int64_t size = belay_dtype_size(wanted->dtype);
  for (int64_t i = 0; i < span && belay_dtype_in(wanted->dtype, BELAY_CONVERTIBLE); ++i) {
    const double tame = test_random_real(0, 1.5);
    const double value = !is_wild ? tame : one_in(2) ? any_real() : (double)any_integer();
    assert_ok(belay_convert(&value, ACL_DOUBLE, 1, wanted->dtype, block + i * size));
  }
  return aclCreateTensor(shape->dims, (uint64_t)shape->rank, wanted->dtype, strides, 0,
                         ACL_FORMAT_ND, NULL, 0, block);
}

static aclScalar *make_scalar(void) {
  double real = any_real();
  int64_t integer = any_integer();
  return one_in(2) ? aclCreateScalar(&real, ACL_DOUBLE) : aclCreateScalar(&integer, ACL_INT64);
}

static const void *make_handle(attempt *a, int32_t i) {
  static const char *const words[] = {"BSND", "BNSD", "BSH", "SBH",  "TND",
                                      "none", "mean", "sum", "tanh", ""};
  const belay_param_kind kind = a->op->params[i].kind;
  const belay_shape *numbers = &a->numbers[i];
  const void *members[MOST_MEMBERS];
  float floats[BELAY_MAX_RANK];
  bool bools[BELAY_MAX_RANK];
  for (int64_t k = 0; k < numbers->rank; ++k) {
    floats[k] = (float)any_real();
    bools[k] = numbers->dims[k] != 0;
  }
  switch (kind) {
    case BELAY_PARAM_TENSOR: return make_tensor(a, &a->tensors[i]);
    case BELAY_PARAM_SCALAR: return make_scalar();
    case BELAY_PARAM_TENSOR_LIST:
      for (int64_t k = 0; k < a->members; ++k) members[k] = make_tensor(a, &a->tensors[i]);
      return aclCreateTensorList((const aclTensor *const *)members, (uint64_t)a->members);
    case BELAY_PARAM_SCALAR_LIST:
      for (int64_t k = 0; k < a->members; ++k) members[k] = make_scalar();
      return aclCreateScalarList((const aclScalar *const *)members, (uint64_t)a->members);
    case BELAY_PARAM_INT_ARRAY: return aclCreateIntArray(numbers->dims, (uint64_t)numbers->rank);
    case BELAY_PARAM_FLOAT_ARRAY: return aclCreateFloatArray(floats, (uint64_t)numbers->rank);
    case BELAY_PARAM_BOOL_ARRAY: return aclCreateBoolArray(bools, (uint64_t)numbers->rank);
    default: return ANY_OF(words);
  }
}

static void make_arguments(attempt *a, bool prints) {
  for (int32_t i = 0; i < a->op->param_count; ++i) {
    const belay_param *param = &a->op->params[i];
    belay_argument *argument = &a->arguments[i];
    belay_text text;
    if (param->kind == BELAY_PARAM_INTEGER) {
      argument->integer = a->numbers[i].dims[0];
      (void)snprintf(text.text, sizeof text.text, "%" PRId64, argument->integer);
    } else if (param->kind == BELAY_PARAM_REAL) {
      argument->real = param->flags & BELAY_PARAM_REFUSED ? (double)param->only : any_real();
      (void)snprintf(text.text, sizeof text.text, "%g", argument->real);
    } else {
      argument->handle = a->absent[i] ? NULL : make_handle(a, i);
      if (param->kind == BELAY_PARAM_STRING && argument->string)
        (void)snprintf(text.text, sizeof text.text, "%s", argument->string);
      else if (prints)
        belay_describe(argument->handle, sizeof text.text, text.text);
    }
    if (prints) print_error("%s\n  %s = %s", i ? "" : a->op->name, param->name, text.text);
  }
  if (prints) print_error("\n");
}

static void release_arguments(attempt *a) {
  for (int32_t i = 0; i < a->op->param_count; ++i) {
    const void *handle = a->arguments[i].handle;
    const belay_param_kind kind = a->op->params[i].kind;
    if (kind == BELAY_PARAM_TENSOR) assert_ok(aclDestroyTensor(handle));
    if (kind == BELAY_PARAM_TENSOR_LIST) assert_ok(aclDestroyTensorList(handle));
    if (kind == BELAY_PARAM_SCALAR) assert_ok(aclDestroyScalar(handle));
    if (kind == BELAY_PARAM_SCALAR_LIST) assert_ok(aclDestroyScalarList(handle));
    if (kind == BELAY_PARAM_INT_ARRAY) assert_ok(aclDestroyIntArray(handle));
    if (kind == BELAY_PARAM_FLOAT_ARRAY) assert_ok(aclDestroyFloatArray(handle));
    if (kind == BELAY_PARAM_BOOL_ARRAY) assert_ok(aclDestroyBoolArray(handle));
  }
  while (a->block_count > 0) free(a->blocks[--a->block_count]);
}

// Reads "2, 3]". False if a tensor of that shape would be large.
static bool read_shape(const char *text, belay_shape *out_shape) {
  belay_shape shape = {0};
  double numel = 1;
  for (char *end = NULL; *text != ']' && shape.rank < BELAY_MAX_RANK; text = end + (*end == ',')) {
    const int64_t dim = shape.dims[shape.rank++] = strtoll(text, &end, 10);
    numel *= dim ? (double)dim : 1;
    if (end == text || dim < 0 || numel > MOST_ELEMENTS) return false;
  }
  *out_shape = shape;
  return true;
}

// Changes the argument that a refusal starts with, as the message asks if it gives a shape. This is
// what takes random calls past the checks and into the kernels.
static bool repair(attempt *a, const char *message) {
  const char *subject = message + strlen(a->op->name) + strlen(": ");
  for (int32_t i = 0; i < a->op->param_count; ++i) {
    const belay_param *param = &a->op->params[i];
    const size_t length = strlen(param->name);
    if (strncmp(subject, param->name, length) != 0 || !strchr(" [", subject[length])) continue;
    const char *wanted = strstr(subject, "must have shape [");
    if (wanted) return read_shape(strchr(wanted, '[') + 1, &a->tensors[i].shape);
    if (strstr(subject, "type"))
      a->tensors[i].dtype = one_in(2) && belay_dtype_in(a->tensors[0].dtype, param->dtypes)
                                ? a->tensors[0].dtype
                                : any_dtype(param->dtypes);
    else
      a->tensors[i].shape = any_shape();
    if (strstr(subject, "length")) a->numbers[i].rank = test_random_integer(0, 6);
    for (int64_t k = 0; k < BELAY_MAX_RANK; ++k)
      a->numbers[i].dims[k] = test_random_integer(one_in(2), 2);
    a->absent[i] = false;
    return !(param->flags & BELAY_PARAM_REFUSED);
  }
  return false;
}

static int call(const attempt *a) {
  uint64_t size = 0;
  aclOpExecutor *executor = NULL;
  BELAY_TRY(belay_operator_prepare(a->op, a->arguments, &size, &executor));
  if (size > MOST_WORKSPACE) return aclDestroyAclOpExecutor(executor);
  void *workspace = size ? memset(malloc(size), 0x7b, size) : NULL;
  assert_ok(belay_operator_launch(a->op, workspace, size, executor, test_stream()));
  const int status = aclrtSynchronizeStream(test_stream());
  free(workspace);
  return status;
}

// Whether the call, once repaired, ran.
static bool fuzz_once(const belay_operator *op, bool prints) {
  static attempt a;
  a.op = op;
  assert_true(op->param_count <= MOST_PARAMS);
  sketch_call(&a);
  for (int repairs = 0;; ++repairs) {
    make_arguments(&a, prints);
    const uint64_t messages = belay_message_count();
    const int status = call(&a);
    release_arguments(&a);
    if (status == BELAY_OK) return true;
    const bool is_documented = status == BELAY_NULL_ARGUMENT || status == BELAY_INVALID_ARGUMENT ||
                               status == BELAY_KERNEL_FAULT || status == BELAY_OUT_OF_MEMORY;
    if (!is_documented || belay_message_count() == messages)
      fail_msg("%s gave %d, and the message \"%s\"", op->name, status, belay_message());
    if (status != BELAY_INVALID_ARGUMENT || repairs == MOST_REPAIRS || !repair(&a, belay_message()))
      return false;
  }
}

static void every_call_succeeds_or_says_why_not(void **state) {
  (void)state;
  const char *setting = getenv("BELAY_FUZZ_CALLS");
  const char *chosen = getenv("BELAY_FUZZ_OPERATOR");
  const long calls = setting ? strtol(setting, NULL, 10) : 40;
  size_t count = 0;
  const belay_operator *const *operators = belay_operators(&count);
  size_t tried = 0;
  size_t reached = 0;
  for (size_t i = 0; i < count; ++i) {
    if (chosen && strncmp(operators[i]->name, chosen, strlen(chosen)) != 0) continue;
    bool ran = false;
    for (long k = 0; k < calls; ++k) ran = fuzz_once(operators[i], chosen != NULL) || ran;
    ++tried;
    reached += ran;
  }
  print_message("%zu of %zu operators got past their checks\n", reached, tried);
  assert_true(chosen || reached > tried * 3 / 4);
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST_CASE(every_call_succeeds_or_says_why_not)};
  return TEST_MAIN(tests);
}
