// Runs the case of every operator in the table, on any device. record.py says where they come from.
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "belay/operator.h"
#include "ops/cases/format.h"
#include "support/composed.h"
#include "support/device.h"

enum { MOST = 128 };

static json_t *cases;  // by operator

static struct {
  struct {
    const char *name;
    const json_t *json;
    const void *device;
  } outputs[MOST];
  int output_count;
} call;

static const char *text_of(const json_t *json, const char *key) {
  return json_string_value(json_object_get(json, key));
}

static uint8_t *from_hex(const char *text) {
  uint8_t *bytes = test_allocate(strlen(text) / 2 + 1, 1);
  for (size_t i = 0; text[2 * i]; ++i)
    bytes[i] = (uint8_t)strtol((char[]){text[2 * i], text[2 * i + 1], 0}, NULL, 16);
  return bytes;
}

static int64_t *integers(const json_t *json) {
  if (!json) return NULL;
  int64_t *values = test_allocate(json_array_size(json) + 1, sizeof *values);
  for (size_t i = 0; i < json_array_size(json); ++i)
    values[i] = json_integer_value(json_array_get(json, i));
  return values;
}

static aclDataType type_of(const json_t *json) {
  return (aclDataType)json_integer_value(json_object_get(json, "type"));
}

static aclTensor *tensor(const json_t *json, const char *name) {
  if (json_is_null(json)) return NULL;
  const char *bytes = text_of(json, "bytes"), *expected = text_of(json, "expected");
  const size_t size_bytes = strlen(bytes ? bytes : expected) / 2;
  void *device = test_allocate_device(size_bytes);
  if (size_bytes > 0) {
    uint8_t *contents = from_hex(bytes ? bytes : expected);
    if (!bytes) memset(contents, CASE_UNWRITTEN, size_bytes);
    test_write(device, contents, size_bytes);
  }
  if (json_object_get(json, "within")) {
    call.outputs[call.output_count].name = name;
    call.outputs[call.output_count].json = json;
    call.outputs[call.output_count++].device = device;
  }
  const json_t *shape = json_object_get(json, "shape"), *format = json_object_get(json, "format");
  const json_t *storage = format ? json_object_get(json, "storage") : shape;
  return aclCreateTensor(integers(shape), json_array_size(shape), type_of(json),
                         integers(json_object_get(json, "strides")), 0,
                         format ? (aclFormat)json_integer_value(format) : ACL_FORMAT_ND,
                         integers(storage), json_array_size(storage), device);
}

static aclScalar *scalar(const json_t *json) {
  if (json_is_null(json)) return NULL;
  return aclCreateScalar(from_hex(text_of(json, "bytes")), type_of(json));
}

static const void *create(const belay_param *param, const json_t *json) {
  const char *text = json_string_value(json);
  const size_t count = json_array_size(json);
  const void *members[MOST];
  switch (param->kind) {
    case BELAY_PARAM_STRING: return text;
    case BELAY_PARAM_TENSOR: return tensor(json, param->name);
    case BELAY_PARAM_SCALAR: return scalar(json);
    case BELAY_PARAM_INT_ARRAY: return aclCreateIntArray(integers(json), count);
    case BELAY_PARAM_FLOAT_ARRAY:
      return aclCreateFloatArray((const float *)from_hex(text), strlen(text) / 8);
    case BELAY_PARAM_BOOL_ARRAY:
      return aclCreateBoolArray((const bool *)from_hex(text), strlen(text) / 2);
    case BELAY_PARAM_TENSOR_LIST:
      for (size_t i = 0; i < count; ++i) members[i] = tensor(json_array_get(json, i), param->name);
      return aclCreateTensorList((const aclTensor *const *)members, count);
    default:
      for (size_t i = 0; i < count; ++i) members[i] = scalar(json_array_get(json, i));
      return aclCreateScalarList((const aclScalar *const *)members, count);
  }
}

static aclnnStatus destroy(belay_param_kind kind, const void *handle) {
  switch (kind) {
    case BELAY_PARAM_TENSOR: return aclDestroyTensor(handle);
    case BELAY_PARAM_SCALAR: return aclDestroyScalar(handle);
    case BELAY_PARAM_INT_ARRAY: return aclDestroyIntArray(handle);
    case BELAY_PARAM_FLOAT_ARRAY: return aclDestroyFloatArray(handle);
    case BELAY_PARAM_BOOL_ARRAY: return aclDestroyBoolArray(handle);
    case BELAY_PARAM_TENSOR_LIST: return aclDestroyTensorList(handle);
    case BELAY_PARAM_SCALAR_LIST: return aclDestroyScalarList(handle);
    default: return ACLNN_SUCCESS;
  }
}

// Each element as a complex number.
static const double *widen(const void *elements, aclDataType dtype, int64_t count) {
  double *values = test_allocate(2 * (size_t)count, sizeof *values);
  assert_ok(belay_convert(elements, dtype, count, ACL_COMPLEX128, values));
  return values;
}

static void compare(const char *name, const json_t *json, const void *device) {
  const size_t size_bytes = strlen(text_of(json, "expected")) / 2;
  const uint8_t *expected = from_hex(text_of(json, "expected"));
  if (size_bytes == 0) return;
  const void *actual = test_read(test_allocate(size_bytes, 1), device, size_bytes);
  if (memcmp(actual, expected, size_bytes) == 0) return;
  double rtol = 0, atol = 0;
  assert_ok(json_unpack(json_object_get(json, "within"), "[FF]", &rtol, &atol));
  const aclDataType dtype = type_of(json);
  if (rtol + atol == 0 && belay_dtype_compute(dtype) == ACL_INT64)
    assert_memory_equal(actual, expected, size_bytes);
  const int64_t count = (int64_t)size_bytes * 8 / belay_dtype_bits(dtype);
  const double *got = widen(actual, dtype, count), *want = widen(expected, dtype, count);
  for (int64_t i = 0; i < 2 * count; ++i) {
    const double allowed = atol + rtol * hypot(want[i & ~1], want[i | 1]);
    if (got[i] == want[i] || (isnan(got[i]) && isnan(want[i]))) continue;
    if (isinf(want[i]) || !(fabs(got[i] - want[i]) <= allowed))
      fail_msg("element %d of %s is %.9g, not %.9g", (int)(i / 2), name, got[i], want[i]);
  }
}

static void assert_named_in(const char *file_name, const char *name) {
  char path[FILENAME_MAX], *text = NULL;
  snprintf(path, sizeof path, "%s/%s", BELAY_TESTS_FOLDER, file_name);
  FILE *file = fopen(path, "r");
  size_t size_bytes = 0;
  const bool is_named = file && getdelim(&text, &size_bytes, 0, file) > 0 && strstr(text, name);
  free(text);
  if (file) fclose(file);
  if (!is_named) fail_msg("%s no longer names it: run `make record-cases`", file_name);
}

static void gives_what_is_expected(void **state) {
  const belay_operator *op = *state;
  const json_t *json = json_object_get(cases, op->name);
  if (!json) fail_msg("it has no case: give it a test, and run `make record-cases`");
  if (text_of(json, "tested_in")) {
    assert_named_in(text_of(json, "tested_in"), op->name);
    return;
  }
  call.output_count = 0;
  belay_argument arguments[MOST] = {0};
  for (int32_t i = 0; i < op->param_count; ++i) {
    const belay_param *param = &op->params[i];
    const json_t *value = json_object_get(json_object_get(json, "arguments"), param->name);
    if (param->kind == BELAY_PARAM_INTEGER)
      arguments[i].integer = json_integer_value(value);
    else if (value && param->kind == BELAY_PARAM_REAL)
      arguments[i].real = strtod(json_string_value(value), NULL);
    else if (value)
      arguments[i].handle = create(param, value);
  }
  assert_ok(belay_operator_prepare(op, arguments, &test_workspace_size, &test_executor));
  assert_ok(test_launch());
  for (int32_t i = 0; i < op->param_count; ++i)
    assert_ok(destroy(op->params[i].kind, arguments[i].handle));
  assert_true(call.output_count > 0);
  for (int i = 0; i < call.output_count; ++i)
    compare(call.outputs[i].name, call.outputs[i].json, call.outputs[i].device);
}

// With an argument, it runs the operators whose names contain that.
int main(int argc, char **argv) {
  if (test_isa_is_missing()) return 77;
  cases = json_object();
  FILE *file = fopen(BELAY_TESTS_FOLDER "/ops/cases/cases.jsonl", "r");
  for (json_t *json; file && (json = json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL));)
    json_object_set_new(cases, text_of(json, "operator"), json);
  if (file) fclose(file);

  size_t count = 0, chosen = 0;
  const belay_operator *const *operators = belay_operators(&count);
  struct CMUnitTest *tests = calloc(count, sizeof *tests);
  for (size_t i = 0; i < count; ++i)
    if (argc > 1 ? strstr(operators[i]->name, argv[1]) != NULL : test_is_in_share())
      tests[chosen++] = (struct CMUnitTest){operators[i]->name, gives_what_is_expected, NULL,
                                            test_teardown, (void *)operators[i]};
  const int failures = _cmocka_run_group_tests("cases", tests, chosen, test_start, test_stop);
  free(tests);
  json_decref(cases);
  return failures != 0 || chosen == 0;
}
