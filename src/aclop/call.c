#include "aclop/call.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ops/elementwise/elementwise.h"

// ---- Attributes

static bool refuse(belay_executor *ex, belay_attribute attribute, const char *expected) {
  if (belay_executor_status(ex) == BELAY_OK)
    belay_executor_fail(
        ex, belay_fail(BELAY_INVALID_ARGUMENT, "%s %s, but must be %s", attribute.name,
                       attribute.kind ? "has another kind of value" : "is not set", expected));
  return false;
}

static bool has_numbers(belay_attribute attribute) {
  return attribute.kind == BELAY_ATTRIBUTE_INTEGERS || attribute.kind == BELAY_ATTRIBUTE_REALS;
}

static bool is_number(belay_executor *ex, belay_attribute attribute) {
  return (has_numbers(attribute) && attribute.count == 1) || refuse(ex, attribute, "one number");
}

static bool is_integer(belay_executor *ex, belay_attribute attribute) {
  return (attribute.kind == BELAY_ATTRIBUTE_INTEGERS && attribute.count == 1) ||
         refuse(ex, attribute, "one integer");
}

// The entries in `dtype`. An empty list has any kind.
static void *entries_of(belay_executor *ex, belay_attribute attribute, aclDataType dtype) {
  const bool is_real = attribute.kind == BELAY_ATTRIBUTE_REALS;
  const bool wants_reals = belay_dtype_in(dtype, BELAY_FLOATS);
  if (!has_numbers(attribute) || (is_real && !wants_reals && attribute.count > 0)) {
    refuse(ex, attribute, wants_reals ? "a list of numbers" : "a list of integers");
    return NULL;
  }
  void *entries = belay_executor_allocate(ex, attribute.count + 1, sizeof(int64_t));
  if (entries && attribute.count > 0)
    (void)belay_convert(attribute.values, is_real ? ACL_DOUBLE : ACL_INT64, attribute.count, dtype,
                        entries);
  return entries;
}

int64_t belay_aclop_int(const belay_aclop_call *call, const char *name, int64_t fallback) {
  const belay_attribute found = belay_attributes_find(&call->attributes, name);
  return found.kind && is_integer(call->ex, found) ? *(const int64_t *)found.values : fallback;
}

double belay_aclop_real(const belay_aclop_call *call, const char *name, double fallback) {
  const belay_attribute found = belay_attributes_find(&call->attributes, name);
  return found.kind && is_number(call->ex, found) ? belay_attribute_number(found, 0) : fallback;
}

belay_ints belay_aclop_ints(const belay_aclop_call *call, const char *name) {
  const belay_attribute found = belay_attributes_find(&call->attributes, name);
  const int64_t *values = found.kind ? entries_of(call->ex, found, ACL_INT64) : NULL;
  return (belay_ints){values, values ? found.count : 0, name};
}

bool belay_aclop_text_is(const belay_aclop_call *call, const char *name, const char *text) {
  const belay_attribute found = belay_attributes_find(&call->attributes, name);
  return found.kind == BELAY_ATTRIBUTE_TEXT && strcmp(found.values, text) == 0;
}

const belay_tensor *belay_aclop_reals(const belay_aclop_call *call, const char *name,
                                      int64_t count) {
  const belay_attribute found = belay_attributes_find(&call->attributes, name);
  const double *values = entries_of(call->ex, found, ACL_DOUBLE);
  if (!values) return NULL;
  if (found.count == count)
    return belay_host_tensor(call->ex, ACL_DOUBLE, BELAY_SHAPE(count), values);
  return belay_executor_fail(
      call->ex,
      belay_fail(BELAY_INVALID_ARGUMENT, "%s has %" PRId64 " entries, but must have %" PRId64, name,
                 found.count, count));
}

belay_aclop_call belay_aclop_with(const belay_aclop_call *call, belay_ints list) {
  belay_aclop_call copy = *call;
  const size_t size = call->attributes.size;
  const size_t capacity = size + belay_attribute_size_bytes(BELAY_ATTRIBUTE_INTEGERS, list.count);
  void *room = belay_executor_allocate(call->ex, 1, capacity);
  if (!room) return copy;
  if (size > 0) memcpy(room, call->attributes.data, size);
  copy.attributes = (belay_bytes){room, size, capacity};
  memcpy(belay_attributes_put(&copy.attributes, list.name, BELAY_ATTRIBUTE_INTEGERS, list.count),
         list.values, (size_t)list.count * sizeof *list.values);
  return copy;
}

// ---- Reading a recipe. Its text is ours, so only the values that it names can be wrong.

// An argument: tensors, which may be null, or else an attribute.
typedef struct term {
  belay_tensors tensors;
  belay_attribute attribute;
} term;

typedef struct reader {
  const belay_aclop_call *call;
  belay_tensors extras;
  const char *next;
} reader;

static bool takes(reader *r, const char *text) {
  if (strncmp(r->next, text, strlen(text)) != 0) return false;
  r->next += strlen(text);
  return true;
}

static const char *read_word(reader *r) {
  size_t length = 0;
  while (isalnum((unsigned char)r->next[length]) || r->next[length] == '_') ++length;
  char *word = belay_executor_allocate(r->call->ex, (int64_t)length + 1, 1);
  if (word) memcpy(word, r->next, length);
  r->next += length;
  return word ? word : "";
}

double belay_aclop_read_number(const char *text, char **out_end) {
  double value = (double)strtoll(text, out_end, 10);
  if (**out_end != '.') return value;
  const char *fraction = *out_end + 1;
  const double digits = (double)strtoll(fraction, out_end, 10);
  return value + (*text == '-' ? -digits : digits) / pow(10, (double)(*out_end - fraction));
}

static int64_t read_integer(reader *r) { return strtoll(r->next, (char **)&r->next, 10); }

static belay_attribute integers(reader *r, const char *name, const int64_t *values, int64_t count) {
  int64_t *kept = belay_executor_allocate(r->call->ex, count + 1, sizeof *kept);
  if (!kept) return (belay_attribute){.name = name};
  memcpy(kept, values, (size_t)count * sizeof *kept);
  return (belay_attribute){name, BELAY_ATTRIBUTE_INTEGERS, count, kept};
}

static belay_attribute read_literal(reader *r, const char *name) {
  int64_t values[BELAY_MAX_RANK];
  int64_t count = 0;
  if (takes(r, "[")) {
    while (!takes(r, "]")) values[count++] = read_integer(r);
    return integers(r, name, values, count);
  }
  if (isalpha((unsigned char)*r->next)) {
    const char *word = read_word(r);
    return (belay_attribute){name, BELAY_ATTRIBUTE_TEXT, (int64_t)strlen(word) + 1, word};
  }
  const bool is_real = r->next[strspn(r->next, "-0123456789")] == '.';
  const double number = belay_aclop_read_number(r->next, (char **)&r->next);
  values[0] = (int64_t)number;
  if (is_real) memcpy(values, &number, sizeof number);
  belay_attribute literal = integers(r, name, values, 1);
  if (is_real && literal.kind) literal.kind = BELAY_ATTRIBUTE_REALS;
  return literal;
}

static belay_attribute read_choice(reader *r, belay_attribute attribute) {
  const char *choices = r->next;
  int64_t place = -1;
  for (int64_t i = 0; !takes(r, "}"); ++i, takes(r, "|")) {
    const char *word = read_word(r);
    if (attribute.kind == BELAY_ATTRIBUTE_TEXT && strcmp(word, attribute.values) == 0) place = i;
  }
  if (place < 0 && belay_executor_status(r->call->ex) == BELAY_OK)
    belay_executor_fail(
        r->call->ex,
        belay_fail(BELAY_INVALID_ARGUMENT, "%s is \"%.60s\", but must be one of %.*s",
                   attribute.name,
                   attribute.kind == BELAY_ATTRIBUTE_TEXT ? (const char *)attribute.values : "",
                   (int)(r->next - choices - 1), choices));
  return integers(r, attribute.name, &place, 1);
}

static belay_attribute read_entries(reader *r, belay_attribute attribute) {
  const int64_t first = read_integer(r);
  const int64_t end = takes(r, ":") ? read_integer(r) : first + 1;
  takes(r, "]");
  if (has_numbers(attribute) && attribute.count >= end)
    return (belay_attribute){attribute.name, attribute.kind, end - first,
                             (const int64_t *)attribute.values + first};
  refuse(r->call->ex, attribute, "a list with an entry for each dimension");
  return attribute;
}

// No tensors if the row has no such operand, or if that has become an attribute.
static belay_tensors find_operand(const belay_aclop_call *call, const char *name) {
  const char *cursor = call->row->operands;
  belay_aclop_operand operand;
  for (int side = 0; side < 2; ++side) {
    for (int64_t i = 0; belay_aclop_next_operand(&cursor, &operand); ++i) {
      if (operand.is_constant || strcmp(operand.name, name) != 0) continue;
      return (belay_tensors){(side ? call->out : call->in) + i,
                             operand.repeats ? call->input_count - i : 1, "input"};
    }
  }
  return (belay_tensors){0};
}

const belay_tensor *belay_aclop_operand_named(const belay_aclop_call *call, const char *name) {
  const belay_tensors found = find_operand(call, name);
  return found.count > 0 ? found.items[0] : NULL;
}

static belay_attribute read_property(reader *r, const char *property) {
  const belay_tensors operand = find_operand(r->call, read_word(r));
  takes(r, ")");
  if (operand.count == 0) return (belay_attribute){.name = property};
  const belay_tensor *x = operand.items[0];
  if (strcmp(property, "type") == 0) return integers(r, x->name, &(int64_t){x->dtype}, 1);
  const int64_t first = strcmp(property, "plane") == 0 ? belay_min(2, x->shape.rank) : 0;
  return integers(r, x->name, x->shape.dims + first, x->shape.rank - first);
}

static term read_term(reader *r) {
  static const belay_tensor *const nothing;
  if (takes(r, "null")) return (term){.tensors = {&nothing, 1, "null"}};
  if (takes(r, "$")) return (term){.tensors = {r->extras.items + read_integer(r), 1, "input"}};
  if (!isalpha((unsigned char)*r->next)) return (term){.attribute = read_literal(r, "a constant")};
  const char *name = read_word(r);
  if (takes(r, "(")) return (term){.attribute = read_property(r, name)};
  term result = {find_operand(r->call, name), belay_attributes_find(&r->call->attributes, name)};
  if (takes(r, "=")) {
    const belay_attribute fallback = read_literal(r, name);
    if (!result.attribute.kind) result.attribute = fallback;
  }
  if (takes(r, "{")) result.attribute = read_choice(r, result.attribute);
  if (takes(r, "[")) result.attribute = read_entries(r, result.attribute);
  return result;
}

// ---- Calling an aclnn operator's plan

static const belay_tensor *as_tensor(belay_executor *ex, term t) {
  if (t.tensors.count > 0) return t.tensors.items[0];
  if (!is_number(ex, t.attribute)) return NULL;
  return t.attribute.kind == BELAY_ATTRIBUTE_REALS
             ? belay_real(ex, *(const double *)t.attribute.values)
             : belay_integer(ex, *(const int64_t *)t.attribute.values);
}

static const belay_scalar *as_scalar(belay_executor *ex, belay_attribute attribute) {
  belay_scalar *scalar =
      is_number(ex, attribute) ? belay_executor_allocate(ex, 1, sizeof *scalar) : NULL;
  const aclDataType dtype = attribute.kind == BELAY_ATTRIBUTE_REALS ? ACL_DOUBLE : ACL_INT64;
  return scalar && belay_scalar_init(scalar, attribute.values, dtype) == BELAY_OK ? scalar : NULL;
}

static belay_ints as_array(belay_executor *ex, term t, aclDataType dtype) {
  if (t.tensors.count > 0) return (belay_ints){.name = "null"};
  return (belay_ints){entries_of(ex, t.attribute, dtype), t.attribute.count, t.attribute.name};
}

static belay_value convert(belay_executor *ex, const belay_param *param, term t) {
  const belay_attribute a = t.attribute;
  if (param->flags & BELAY_PARAM_SLOT) {
    const belay_tensor *x = as_tensor(ex, t);
    return (belay_value){.tensor = x && x->shape.rank > 0 ? belay_only_element(ex, x) : x};
  }
  switch (param->kind) {
    case BELAY_PARAM_TENSOR: return (belay_value){.tensor = as_tensor(ex, t)};
    case BELAY_PARAM_TENSOR_LIST: return (belay_value){.tensors = t.tensors};
    case BELAY_PARAM_SCALAR: return (belay_value){.scalar = as_scalar(ex, a)};
    // The three have one layout.
    case BELAY_PARAM_INT_ARRAY: return (belay_value){.ints = as_array(ex, t, ACL_INT64)};
    case BELAY_PARAM_FLOAT_ARRAY: return (belay_value){.ints = as_array(ex, t, ACL_FLOAT)};
    case BELAY_PARAM_BOOL_ARRAY: return (belay_value){.ints = as_array(ex, t, ACL_BOOL)};
    case BELAY_PARAM_INTEGER:
      return (belay_value){.integer = is_integer(ex, a) ? *(const int64_t *)a.values : 0};
    case BELAY_PARAM_REAL:
      return (belay_value){.real = is_number(ex, a) ? belay_attribute_number(a, 0) : 0};
    default:
      if (a.kind != BELAY_ATTRIBUTE_TEXT) refuse(ex, a, "a string");
      return (belay_value){.string = a.values};
  }
}

belay_value belay_aclop_value(const belay_aclop_call *call, const char *name,
                              belay_param_kind kind) {
  return convert(call->ex, &(belay_param){name, .kind = kind},
                 (term){.attribute = belay_attributes_find(&call->attributes, name)});
}

// What phase one checks before it calls a plan.
static belay_status check_tensors(const belay_param *param, const belay_value *value) {
  if (param->kind > BELAY_PARAM_TENSOR_LIST) return BELAY_OK;
  const belay_tensors list =
      param->kind == BELAY_PARAM_TENSOR ? BELAY_TENSORS(value->tensor) : value->tensors;
  for (int64_t i = 0; i < list.count; ++i) {
    if (!list.items[i] && !(param->flags & (BELAY_PARAM_OPTIONAL | BELAY_PARAM_REFUSED)))
      return belay_fail(BELAY_INVALID_ARGUMENT, "%s is left out, but is needed", param->name);
    if (param->dtypes) BELAY_TRY(belay_expect_dtype(list.items[i], param->dtypes));
  }
  return BELAY_OK;
}

static const belay_operator *find_operator(const char *name) {
  size_t count = 0;
  const belay_operator *const *operators = belay_operators(&count);
  for (size_t i = 0; i < count; ++i)
    if (strcmp(operators[i]->name + strlen("aclnn"), name) == 0) return operators[i];
  return NULL;
}

static belay_status run_one(reader *r) {
  belay_executor *ex = r->call->ex;
  const char *start = r->next;
  const belay_operator *op = find_operator(read_word(r));
  belay_value *values = op ? belay_executor_allocate(ex, op->param_count, sizeof *values) : NULL;
  int32_t count = 0;
  for (; values && count < op->param_count && takes(r, count ? ", " : "("); ++count) {
    values[count] = convert(ex, &op->params[count], read_term(r));
    BELAY_TRY(belay_executor_status(ex));
    BELAY_TRY(check_tensors(&op->params[count], &values[count]));
  }
  BELAY_TRY(belay_executor_status(ex));
  // A `check` would need the caller's own handles.
  if (!op || op->check || count < op->param_count || !takes(r, ")"))
    return belay_fail(BELAY_INTERNAL, "no operator fits %s", start);
  return op->plan(ex, values);
}

belay_status belay_aclop_run(const belay_aclop_call *call, const char *recipe,
                             belay_tensors extras) {
  BELAY_TRY(belay_executor_status(call->ex));
  reader r = {call, extras, recipe};
  belay_status status = run_one(&r);
  while (status == BELAY_OK && takes(&r, "; ")) status = run_one(&r);
  if (status != BELAY_OK && belay_executor_status(call->ex) == BELAY_OK)
    belay_executor_fail(call->ex, status);
  return belay_executor_status(call->ex);
}
