// Linked into a copy of libbelay.so, around the two phases. It appends each small call that
// succeeds to the file in BELAY_RECORDED_CALLS, as a line of JSON that record.py chooses from.
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "acl/acl.h"
#include "belay/operator.h"
#include "ops/cases/format.h"

__typeof__(belay_operator_prepare) real_prepare __asm__("__real_belay_operator_prepare");
__typeof__(belay_operator_prepare) wrap_prepare __asm__("__wrap_belay_operator_prepare");
__typeof__(belay_operator_launch) real_launch __asm__("__real_belay_operator_launch");
__typeof__(belay_operator_launch) wrap_launch __asm__("__wrap_belay_operator_launch");

enum { MOST_BYTES = 1 << 14, MOST_TENSORS = 64 };

typedef struct operand {
  json_t *json;
  uint8_t *data;
  int64_t size_bytes;
  uint32_t flags;
} operand;

// The call that is between its phases.
static _Thread_local struct {
  const aclOpExecutor *executor;
  json_t *json;
  operand operands[MOST_TENSORS];
  int count;
  int64_t size_bytes;
  bool is_unfit;
} call;

static json_t *hex(const void *data, int64_t size_bytes) {
  char *text = calloc((size_t)size_bytes + 1, 2);
  for (int64_t i = 0; i < size_bytes; ++i)
    sprintf(text + 2 * i, "%02x", ((const uint8_t *)data)[i]);
  json_t *json = json_string(text);
  free(text);
  return json;
}

static json_t *integers(const int64_t *values, int64_t count) {
  json_t *json = json_array();
  for (int64_t i = 0; i < count; ++i) json_array_append_new(json, json_integer(values[i]));
  return json;
}

static json_t *tensor(const belay_tensor *x, uint32_t flags) {
  if (!x) return json_null();
  json_t *json =
      json_pack("{si so}", "type", x->dtype, "shape", integers(x->shape.dims, x->shape.rank));
  int64_t span = 1;
  bool is_dense = true;
  for (int64_t d = x->shape.rank - 1; d >= 0; --d) {
    is_dense = is_dense && (x->shape.dims[d] == 1 || x->strides[d] == span);
    span += (x->shape.dims[d] - 1) * x->strides[d];
    call.is_unfit |= x->strides[d] < 0;
  }
  is_dense = is_dense || belay_tensor_numel(x) == 0;
  if (!is_dense) json_object_set_new(json, "strides", integers(x->strides, x->shape.rank));
  if (x->storage_format != ACL_FORMAT_ND) {
    json_object_set_new(json, "format", json_integer(x->storage_format));
    json_object_set_new(json, "storage", integers(x->storage_shape.dims, x->storage_shape.rank));
    if (x->storage_shape.rank > x->shape.rank) span = belay_shape_numel(&x->storage_shape);
  }
  const int64_t size_bytes = belay_tensor_numel(x) ? belay_dtype_bytes(x->dtype, span) : 0;
  call.size_bytes += size_bytes;
  call.is_unfit |= call.count == MOST_TENSORS || (!is_dense && flags & BELAY_PARAM_WRITTEN);
  if (!call.is_unfit)
    call.operands[call.count++] = (operand){json, belay_tensor_data(x), size_bytes, flags};
  return json;
}

static json_t *scalar(const belay_scalar *x) {
  if (!x) return json_null();
  return json_pack("{si so}", "type", x->dtype, "bytes", hex(x->bits, belay_dtype_size(x->dtype)));
}

static json_t *argument(const belay_param *param, belay_argument given) {
  if (param->kind == BELAY_PARAM_INTEGER) return json_integer(given.integer);
  if (param->kind == BELAY_PARAM_REAL) return json_sprintf("%.17g", given.real);
  if (!given.handle) return json_null();
  const belay_array *array = given.handle;
  const belay_list *list = given.handle;
  switch (param->kind) {
    case BELAY_PARAM_STRING: return json_string(given.string);
    case BELAY_PARAM_TENSOR: return tensor(given.handle, param->flags);
    case BELAY_PARAM_SCALAR: return scalar(given.handle);
    case BELAY_PARAM_INT_ARRAY: return integers(array->data, array->count);
    case BELAY_PARAM_FLOAT_ARRAY:
    case BELAY_PARAM_BOOL_ARRAY:
      return hex(array->data, belay_dtype_bytes(array->dtype, array->count));
    default: break;
  }
  json_t *members = json_array();
  for (int64_t i = 0; i < list->count; ++i)
    json_array_append_new(members, param->kind == BELAY_PARAM_TENSOR_LIST
                                       ? tensor(list->items[i], param->flags)
                                       : scalar(list->items[i]));
  return members;
}

belay_status wrap_prepare(const belay_operator *op, const belay_argument *arguments,
                          uint64_t *out_workspace_size, aclOpExecutor **out_executor) {
  json_decref(call.json);
  memset(&call, 0, sizeof call);
  BELAY_TRY(real_prepare(op, arguments, out_workspace_size, out_executor));
  json_t *values = json_object();
  for (int32_t i = 0; i < op->param_count; ++i) {
    json_t *value = argument(&op->params[i], arguments[i]);
    if (!json_is_null(value)) json_object_set_new(values, op->params[i].name, value);
  }
  call.json = json_pack("{ss so}", "operator", op->name, "arguments", values);
  call.executor = *out_executor;
  return BELAY_OK;
}

// An output may be an input too: a case gives it memory of its own, for the same result.
static bool overlaps_another(const operand *a, bool *out_is_partly) {
  bool overlaps = false;
  for (const operand *b = call.operands; b < call.operands + call.count; ++b) {
    if (a == b || a->data >= b->data + b->size_bytes || b->data >= a->data + a->size_bytes)
      continue;
    overlaps = true;
    *out_is_partly |=
        a->data != b->data || a->size_bytes != b->size_bytes || b->flags & BELAY_PARAM_WRITTEN;
  }
  return overlaps;
}

static bool is_unwritten(const operand *x) {
  int64_t i = 0;
  while (i < x->size_bytes && x->data[i] == CASE_UNWRITTEN) ++i;
  return i == x->size_bytes;
}

// Unlike a wait, this leaves a failure for the test to find.
static bool succeeds(aclrtStream stream) {
  aclrtStreamStatus status = ACL_STREAM_STATUS_NOT_READY;
  while (status != ACL_STREAM_STATUS_COMPLETE)
    if (aclrtStreamQuery(stream, &status) != ACL_SUCCESS) return false;
  return true;
}

belay_status wrap_launch(const belay_operator *op, void *workspace, uint64_t workspace_size,
                         aclOpExecutor *executor, aclrtStream stream) {
  const char *path = getenv("BELAY_RECORDED_CALLS");
  const bool is_fit = path && executor == call.executor && !call.is_unfit &&
                      call.size_bytes <= MOST_BYTES && succeeds(stream);
  call.executor = NULL;
  if (!is_fit) return real_launch(op, workspace, workspace_size, executor, stream);
  uint8_t before[MOST_BYTES], *at = before;
  for (const operand *x = call.operands; x < call.operands + call.count; at += x++->size_bytes) {
    if (x->flags & BELAY_PARAM_READ)
      json_object_set_new(x->json, "bytes", hex(x->data, x->size_bytes));
    if (x->size_bytes == 0 || !(x->flags & BELAY_PARAM_WRITTEN)) continue;
    memcpy(at, x->data, (size_t)x->size_bytes);
    if (!overlaps_another(x, &call.is_unfit) && !(x->flags & BELAY_PARAM_READ))
      memset(x->data, CASE_UNWRITTEN, (size_t)x->size_bytes);
  }
  BELAY_TRY(real_launch(op, workspace, workspace_size, executor, stream));
  call.is_unfit |= !succeeds(stream);
  at = before;
  for (const operand *x = call.operands; x < call.operands + call.count; at += x++->size_bytes) {
    if (!(x->flags & BELAY_PARAM_WRITTEN)) continue;
    json_object_set_new(x->json, "expected", hex(x->data, x->size_bytes));
    // A test may check that an output was left alone.
    if (x->size_bytes > 0 && is_unwritten(x)) memcpy(x->data, at, (size_t)x->size_bytes);
  }
  if (call.is_unfit) return BELAY_OK;
  FILE *file = fopen(path, "a");
  if (!file || json_dumpf(call.json, file, JSON_COMPACT) || fputc('\n', file) < 0 || fclose(file))
    abort();
  return BELAY_OK;
}
