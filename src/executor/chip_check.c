#include "executor/chip_check.h"

#include <inttypes.h>
#include <stdio.h>

#include "belay/text.h"
#include "executor/format.h"
#include "executor/state.h"

typedef struct call {
  const belay_operator *op;
  const belay_argument *arguments;
} call;

// Where a test failed.
typedef struct culprit {
  int32_t param;
  int64_t member;              // of a list, or -1
  const belay_tensor *tensor;  // null if it is a number, an array or a whole list
  int64_t value;               // for those
} culprit;

static bool is_within(const belay_test *test, int64_t value) {
  return value >= test->minimum && value <= test->maximum;
}

static bool number_passes(const belay_test *test, int64_t value) {
  if (test->kind == BELAY_TEST_VALUE) return is_within(test, value);
  return belay_dtype_in((aclDataType)value, test->set) == (test->kind == BELAY_TEST_TAKES);
}

static bool tensor_passes(const call *c, const belay_test *test, const belay_tensor *x) {
  switch (test->kind) {
    case BELAY_TEST_TAKES:
    case BELAY_TEST_REFUSES: return number_passes(test, x->dtype);
    case BELAY_TEST_TYPE_OF: {
      const belay_tensor *model = c->arguments[test->other].handle;
      return !model || model->dtype == x->dtype;
    }
    case BELAY_TEST_FORMAT:
      return belay_format_is_tiled(x->format) ||
             ((uint32_t)x->format < 64 && test->set & BELAY_FORMAT(x->format));
    case BELAY_TEST_NOT_EMPTY: return belay_tensor_numel(x) > 0;
    case BELAY_TEST_DENSE: return belay_tensor_is_dense(x);
    case BELAY_TEST_RANK: return is_within(test, x->shape.rank);
    case BELAY_TEST_WINDOW:
      for (int64_t d = 2; d < x->shape.rank; ++d)
        if (!is_within(test, x->shape.dims[d])) return false;
      return true;
    default: return true;
  }
}

static bool passes(const call *c, const belay_test *test, int32_t param, culprit *out_culprit) {
  const belay_argument argument = c->arguments[param];
  *out_culprit = (culprit){.param = param, .member = -1};
  switch (c->op->params[param].kind) {
    case BELAY_PARAM_TENSOR:
      out_culprit->tensor = argument.handle;
      return !argument.handle || tensor_passes(c, test, argument.handle);
    case BELAY_PARAM_TENSOR_LIST: {
      const belay_tensors list = belay_tensors_of(argument.handle, NULL);
      out_culprit->value = list.count;
      if (test->kind == BELAY_TEST_MEMBERS) return is_within(test, list.count);
      for (int64_t i = 0; i < list.count; ++i) {
        if (!list.items[i] || tensor_passes(c, test, list.items[i])) continue;
        *out_culprit = (culprit){.param = param, .member = i, .tensor = list.items[i]};
        return false;
      }
      return true;
    }
    case BELAY_PARAM_INT_ARRAY: {
      const belay_ints ints = belay_ints_of(argument.handle, NULL);
      for (int64_t i = 0; i < ints.count; ++i) {
        if (number_passes(test, ints.values[i])) continue;
        *out_culprit = (culprit){.param = param, .member = i, .value = ints.values[i]};
        return false;
      }
      return true;
    }
    default: out_culprit->value = argument.integer; return number_passes(test, argument.integer);
  }
}

// Whether the call breaks `limit`. The second culprit is the argument that would have lifted it.
static bool breaks(const call *c, const belay_limit *limit, culprit out_culprits[2]) {
  if (limit->test.kind == BELAY_TEST_ABSENT) return true;
  for (uint64_t params = limit->params; params != 0; params &= params - 1)
    if (!passes(c, &limit->test, __builtin_ctzll(params), &out_culprits[0]))
      return !limit->unless.kind ||
             !passes(c, &limit->unless, limit->unless_param, &out_culprits[1]);
  return false;
}

// "self has type float64".
static belay_text describe(const call *c, const belay_test *test, const culprit *at) {
  belay_text result;
  size_t room = sizeof result.text;
  const int used = snprintf(result.text, room, at->member < 0 ? "%s " : "%s[%" PRId64 "] ",
                            c->op->params[at->param].name, at->member);
  char *rest = result.text + used;
  room -= (size_t)used;
  const belay_tensor *x = at->tensor;
  if (test->kind == BELAY_TEST_VALUE)
    (void)snprintf(rest, room, "is %" PRId64, at->value);
  else if (test->kind == BELAY_TEST_MEMBERS)
    (void)snprintf(rest, room, "has %" PRId64 " members", at->value);
  else if (!x)
    (void)snprintf(rest, room, "is %s", belay_dtype_name((aclDataType)at->value));
  else if (test->kind == BELAY_TEST_FORMAT)
    (void)snprintf(rest, room, "has format %s", belay_format_symbol(x->format));
  else if (test->kind == BELAY_TEST_DENSE)
    (void)snprintf(rest, room, "has strides %.200s",
                   belay_dims_text(x->strides, x->shape.rank).text);
  else if (test->kind <= BELAY_TEST_TYPE_OF)
    (void)snprintf(rest, room, "has type %s", belay_dtype_name(x->dtype));
  else
    (void)snprintf(rest, room, "has shape %.200s", belay_shape_text(&x->shape).text);
  return result;
}

// A call that nothing objects to is taken by the A2 and A3, for which the clients are written, and
// by other chips only if something is known of the operator there.
static belay_chip_rule rule_of(const belay_chip_limits *limits, const belay_limit *limit,
                               belay_chips chips, belay_chips objecting) {
  return (belay_chip_rule){.strong = limit->is_strong ? chips : 0,
                           .weak = limit->is_strong ? 0 : chips,
                           .accepting = (limits->known | BELAY_ON_A2_A3) & ~objecting,
                           .code = limit->code,
                           .source = limit->source};
}

static belay_status object(const call *c, const belay_limit *limit, belay_chips chips,
                           const culprit culprits[2]) {
  const belay_chip_limits *limits = c->op->chip_limits;
  belay_chips objecting = 0;
  culprit others[2];
  for (int32_t i = 0; i < limits->count; ++i)
    if (breaks(c, &limits->rows[i], others)) objecting |= limits->rows[i].chips;
  const belay_chip_rule rule = rule_of(limits, limit, chips, objecting);
  if (limit->test.kind == BELAY_TEST_ABSENT)
    return belay_chip_refuse(rule, "this operator is not on every chip");
  const belay_text fault = describe(c, &limit->test, &culprits[0]);
  if (!limit->unless.kind)
    return belay_chip_refuse(rule, "%s, but must %s", fault.text, limit->test.words);
  return belay_chip_refuse(rule, "%s and %s, but the first must %s, or the second %s", fault.text,
                           describe(c, &limit->unless, &culprits[1]).text, limit->test.words,
                           limit->unless.words);
}

belay_status belay_chip_check(const belay_operator *op, const belay_argument *arguments) {
  const belay_chip_limits *limits = op->chip_limits;
  const call c = {op, arguments};
  belay_chips unheard = limits ? belay_chips_judged() : 0;
  for (int32_t i = 0; unheard && i < limits->count; ++i) {
    const belay_limit *limit = &limits->rows[i];
    culprit culprits[2] = {0};
    if (!(limit->chips & unheard) || !breaks(&c, limit, culprits)) continue;
    BELAY_TRY(object(&c, limit, limit->chips & unheard, culprits));
    unheard &= ~limit->chips;
  }
  return BELAY_OK;
}

belay_status belay_chip_check_output(const belay_executor *executor, const belay_tensor *out,
                                     const belay_shape *shape) {
  const belay_operator *op = ((const belay_executor_state *)executor->state)->op;
  // A view of an argument has that argument's name too, but not its own storage.
  if (!op || !op->chip_limits || out->storage != &out->own_storage ||
      belay_shape_equal(&out->shape, shape) || belay_tensor_numel(out) == 0)
    return BELAY_OK;
  const belay_chip_limits *limits = op->chip_limits;
  belay_chips objecting = 0;
  for (int32_t i = 0; i < limits->count; ++i) {
    const belay_limit *limit = &limits->rows[i];
    if (limit->test.kind != BELAY_TEST_RESULT_SHAPE ||
        op->params[__builtin_ctzll(limit->params)].name != out->name)
      continue;
    BELAY_TRY(belay_chip_refuse(rule_of(limits, limit, limit->chips & ~objecting, BELAY_ON_ALL),
                                "%s has shape %s, but must have the result's, %s", out->name,
                                belay_shape_text(&out->shape).text, belay_shape_text(shape).text));
    objecting |= limit->chips;
  }
  return BELAY_OK;
}
