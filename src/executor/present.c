#include "executor/present.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "belay/expect.h"
#include "belay/text.h"
#include "executor/format.h"
#include "executor/layout.h"

// Visits the arguments in the order in which arguments.c bound them.
typedef struct presenter {
  belay_executor *executor;
  belay_graph *graph;
  const belay_param *param;
  int32_t slot;
  int64_t values_offset_bytes;
} presenter;

static belay_status new_argument(presenter *p, int64_t member, belay_tensor **out_tensor) {
  enum { INDEX_BYTES = sizeof "[1048576]" };
  *out_tensor = belay_executor_new_tensor(p->executor);
  if (!*out_tensor) return BELAY_OUT_OF_MEMORY;
  (*out_tensor)->name = p->param->name;
  if (member < 0) return BELAY_OK;
  const size_t size = strlen(p->param->name) + INDEX_BYTES;
  char *name = belay_arena_allocate(&p->graph->arena, size, 1);
  if (!name) return BELAY_OUT_OF_MEMORY;
  (void)snprintf(name, size, "%s[%d]", p->param->name, (int)member);
  (*out_tensor)->name = name;
  return BELAY_OK;
}

// The tensor has no address: a plan must not depend on the values in its slots.
static belay_status place_in_values(presenter *p, belay_tensor *tensor, int64_t size_bytes) {
  tensor->own_storage.placement = BELAY_ON_HOST;
  tensor->own_storage.size_bytes = size_bytes;
  const belay_buffer buffer = {.kind = BELAY_BUFFER_IS_VALUE,
                               .storage = tensor->storage,
                               .name = tensor->name,
                               .position = p->values_offset_bytes};
  p->values_offset_bytes += belay_round_up(size_bytes, BELAY_VALUE_BYTES);
  return belay_graph_adopt(p->graph, buffer);
}

static belay_status present_value(presenter *p, aclDataType dtype, int64_t member,
                                  const belay_tensor **out_tensor) {
  belay_tensor *tensor = NULL;
  BELAY_TRY(new_argument(p, member, &tensor));
  tensor->dtype = dtype;
  tensor->flags = BELAY_TENSOR_SCALAR;
  *out_tensor = tensor;
  return place_in_values(p, tensor, belay_dtype_size(dtype));
}

static belay_status present_scalar(presenter *p, const belay_scalar *scalar, int64_t member,
                                   const belay_tensor **out_tensor) {
  return scalar ? present_value(p, scalar->dtype, member, out_tensor) : BELAY_OK;
}

static belay_status present_array(presenter *p, const belay_array *array,
                                  const belay_tensor **out_tensor) {
  if (!array) return BELAY_OK;
  belay_tensor *tensor = NULL;
  BELAY_TRY(new_argument(p, -1, &tensor));
  tensor->dtype = array->dtype;
  BELAY_TRY(belay_tensor_resize(tensor, BELAY_SHAPE(array->count)));
  *out_tensor = tensor;
  return place_in_values(p, tensor, array->count * belay_dtype_size(array->dtype));
}

static belay_status present_tiling(const belay_param *param, const belay_tensor *handle,
                                   belay_tensor *tensor) {
  if (belay_format_in(handle->storage_format, param->formats))
    return belay_tensor_take_tiling(tensor, handle);
  belay_text taken = {"a plain format, such as ND"};
  for (aclFormat format = 0; format < 64; ++format) {
    const size_t length = strlen(taken.text);
    if (belay_format_in(format, param->formats))
      (void)snprintf(taken.text + length, sizeof taken.text - length, ", or %s",
                     belay_format_symbol(format));
  }
  return belay_fail(BELAY_INVALID_ARGUMENT, "%s has format %s, but must have %s", tensor->name,
                    belay_format_symbol(handle->storage_format), taken.text);
}

static belay_status present_tensor(presenter *p, const belay_tensor *handle, int64_t member,
                                   const belay_tensor **out_tensor) {
  const int32_t slot = p->slot++;
  if (!handle) return BELAY_OK;
  belay_tensor *tensor = NULL;
  BELAY_TRY(new_argument(p, member, &tensor));
  tensor->dtype = handle->dtype;
  tensor->format = tensor->storage_format = tensor->origin_format = handle->format;
  tensor->shape = tensor->storage_shape = tensor->origin_shape = handle->shape;
  memcpy(tensor->strides, handle->strides, (size_t)handle->shape.rank * sizeof(int64_t));
  belay_strides_normalise(tensor->shape.dims, tensor->strides, tensor->shape.rank);
  if (belay_param_keys_storage(p->param)) {
    tensor->storage_shape = handle->storage_shape;
    // The offset is in the address, so a length counts from there.
    int64_t *length = tensor->storage_shape.dims;
    if (tensor->storage_shape.rank == 1) *length = belay_max(*length, 0) - handle->offset;
  }
  *out_tensor = tensor;

  if (p->param->dtypes != 0)
    BELAY_TRY(belay_expect_dtype(tensor, p->param->dtypes));
  else if (belay_dtype_size(tensor->dtype) == 0 && !(p->param->flags & BELAY_PARAM_REFUSED))
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s has type %s, but must have one of whole bytes",
                      tensor->name, belay_dtype_name(tensor->dtype));
  if (belay_format_is_tiled(handle->storage_format) && !(p->param->flags & BELAY_PARAM_REFUSED))
    BELAY_TRY(present_tiling(p->param, handle, tensor));
  if (handle->storage->placement == BELAY_ON_HOST) {
    tensor->offset = handle->offset + handle->storage->offset_elems;
    return place_in_values(p, tensor, handle->storage->size_bytes);
  }
  return belay_graph_adopt(p->graph, (belay_buffer){.kind = BELAY_BUFFER_IS_BOUND,
                                                    .storage = tensor->storage,
                                                    .name = tensor->name,
                                                    .position = slot});
}

static belay_status present_list(presenter *p, const belay_list *list, belay_tensors *out_tensors) {
  *out_tensors = (belay_tensors){.name = p->param->name};
  if (!list) return BELAY_OK;
  const belay_tensor **items =
      belay_arena_allocate(&p->graph->arena, (size_t)list->count, sizeof(const belay_tensor *));
  if (!items) return BELAY_OUT_OF_MEMORY;
  for (int64_t i = 0; i < list->count; ++i)
    BELAY_TRY(p->param->kind == BELAY_PARAM_TENSOR_LIST
                  ? present_tensor(p, list->items[i], i, &items[i])
                  : present_scalar(p, list->items[i], i, &items[i]));
  *out_tensors = (belay_tensors){items, list->count, p->param->name};
  return BELAY_OK;
}

static belay_status present(presenter *p, belay_argument argument, belay_value *out_value) {
  const bool is_slot = p->param->flags & BELAY_PARAM_SLOT;
  switch (p->param->kind) {
    case BELAY_PARAM_TENSOR: return present_tensor(p, argument.handle, -1, &out_value->tensor);
    case BELAY_PARAM_TENSOR_LIST: return present_list(p, argument.handle, &out_value->tensors);
    case BELAY_PARAM_SCALAR:
      if (is_slot) return present_scalar(p, argument.handle, -1, &out_value->tensor);
      out_value->scalar = argument.handle;
      break;
    case BELAY_PARAM_SCALAR_LIST:
      if (is_slot) return present_list(p, argument.handle, &out_value->tensors);
      out_value->scalars = argument.handle;
      break;
    case BELAY_PARAM_INT_ARRAY:
    case BELAY_PARAM_FLOAT_ARRAY:
    case BELAY_PARAM_BOOL_ARRAY:
      if (is_slot) return present_array(p, argument.handle, &out_value->tensor);
      // The three have one layout.
      out_value->ints = belay_ints_of(argument.handle, p->param->name);
      break;
    case BELAY_PARAM_STRING: out_value->string = argument.string; break;
    default:
      if (is_slot)
        return present_value(p, p->param->kind == BELAY_PARAM_REAL ? ACL_DOUBLE : ACL_INT64, -1,
                             &out_value->tensor);
      out_value->integer = argument.integer;
  }
  return BELAY_OK;
}

static bool is_given(belay_param_kind kind, const void *handle) {
  if (!handle) return false;
  switch (kind) {
    case BELAY_PARAM_TENSOR: return belay_tensor_numel(handle) > 0;
    case BELAY_PARAM_TENSOR_LIST:
    case BELAY_PARAM_SCALAR_LIST: return ((const belay_list *)handle)->count > 0;
    case BELAY_PARAM_SCALAR: return true;
    case BELAY_PARAM_STRING: return *(const char *)handle != '\0';
    default: return ((const belay_array *)handle)->count > 0;
  }
}

static belay_status check_refused(const belay_param *param, belay_argument argument) {
  if (param->kind == BELAY_PARAM_INTEGER || param->kind == BELAY_PARAM_REAL) {
    const double value = param->kind == BELAY_PARAM_REAL ? argument.real : (double)argument.integer;
    if (value == (double)param->only) return BELAY_OK;
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s is %.17g, but belay implements only %" PRId64,
                      param->name, value, param->only);
  }
  if (!is_given(param->kind, argument.handle)) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s is given, but belay does not implement it, so it must be null",
                    param->name);
}

belay_status belay_state_present(belay_executor_state *state, const belay_argument *arguments,
                                 const belay_value **out_values) {
  const belay_operator *op = state->op;
  presenter p = {.executor = &state->handle, .graph = belay_executor_recorder(&state->handle)};
  belay_value *values = belay_executor_allocate(p.executor, op->param_count, sizeof *values);
  if (!values) return BELAY_OUT_OF_MEMORY;
  for (int32_t i = 0; i < op->param_count; ++i) {
    belay_param param = op->params[i];
    if (param.flags & BELAY_PARAM_REFUSED) {
      BELAY_TRY(check_refused(&param, arguments[i]));
      param.dtypes = 0;
    }
    p.param = &param;
    BELAY_TRY(present(&p, arguments[i], &values[i]));
  }
  *out_values = values;
  return BELAY_OK;
}
