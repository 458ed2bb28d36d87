// ATB's contexts and operations, with their virtual tables.
#include "atb/operation.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "belay/expect.h"
#include "belay/text.h"
#include "executor/handle.h"
#include "executor/state.h"
#include "runtime/api.h"
#include "runtime/torch_npu.h"

typedef struct context_methods {
  void (*destruct)(atb_context *);
  void (*destroy)(atb_context *);
  atb_status (*set_stream)(atb_context *, aclrtStream);
  aclrtStream (*stream)(const atb_context *);
  atb_status (*set_async_tiling)(atb_context *, bool);
  bool (*async_tiling)(const atb_context *);
} context_methods;

struct atb_context {
  const context_methods *methods;
  _Atomic(aclrtStream) stream;  // torch-npu has one context for all its threads
  bool async_tiling;            // only remembered: belay has no tiling data to copy
};

typedef struct operation_methods {
  void (*destruct)(atb_operation *);
  void (*destroy)(atb_operation *);
  atb_string (*name)(const atb_operation *);
  atb_status (*infer_shape)(const atb_operation *, const void *inputs, void *outputs);
  uint32_t (*input_count)(const atb_operation *);
  uint32_t (*output_count)(const atb_operation *);
  atb_status (*setup)(atb_operation *, const atb_variant_pack *, uint64_t *, atb_context *);
  atb_status (*execute)(atb_operation *, const atb_variant_pack *, void *, uint64_t, atb_context *);
} operation_methods;

struct atb_operation {
  const operation_methods *methods;
  belay_atb_choice choice;
  aclOpExecutor *executor;  // from phase one, until it is launched
  bool is_deferred;         // phase one failed, and left that on the stream
};

static atb_status result_of(belay_status status) {
  if (status == BELAY_OK) return ATB_OK;
  return status == BELAY_INVALID_ARGUMENT || status == BELAY_NULL_ARGUMENT ? ATB_INVALID_PARAM
                                                                           : ATB_RUNTIME_FAILED;
}

static atb_status conclude(const char *function, belay_status status) {
  return result_of((belay_status)belay_conclude(function, status));
}

// ---- Contexts

static void destruct_context(atb_context *context) { context->methods = NULL; }
static void delete_context(atb_context *context) { free(context); }
static aclrtStream stream_of(const atb_context *context) { return context->stream; }
static bool async_tiling_of(const atb_context *context) { return context->async_tiling; }

static atb_status set_stream(atb_context *context, aclrtStream stream) {
  context->stream = stream;
  return ATB_OK;
}

static atb_status set_async_tiling(atb_context *context, bool enable) {
  context->async_tiling = enable;
  return ATB_OK;
}

static const context_methods context_table = {destruct_context, delete_context,   set_stream,
                                              stream_of,        set_async_tiling, async_tiling_of};

static belay_status allocate(size_t size_bytes, void **out_object) {
  *out_object = calloc(1, size_bytes);
  return *out_object ? BELAY_OK : belay_fail(BELAY_OUT_OF_MEMORY, "the host is out of memory");
}

BELAY_API atb_status belay_atb_create_context(atb_context **out_context) __asm__(
    "_ZN3atb13CreateContextEPPNS_7ContextE");
atb_status belay_atb_create_context(atb_context **out_context) {
  void *context = NULL;
  belay_status status = belay_pointer_check(out_context, "context");
  if (status == BELAY_OK) status = allocate(sizeof(atb_context), &context);
  if (status != BELAY_OK) return conclude("atb::CreateContext", status);
  *out_context = context;
  (*out_context)->methods = &context_table;
  return ATB_OK;
}

BELAY_API atb_status
belay_atb_destroy_context(atb_context *context) __asm__("_ZN3atb14DestroyContextEPNS_7ContextE");
atb_status belay_atb_destroy_context(atb_context *context) {
  delete_context(context);
  return ATB_OK;
}

// ---- The two phases

static void drop_executor(atb_operation *operation) {
  if (operation->executor) aclDestroyAclOpExecutor(operation->executor);
  operation->executor = NULL;
}

static belay_status read_lengths(const void *handle, const char *name, belay_array *out_array) {
  belay_tensor *x = NULL;
  BELAY_TRY(belay_tensor_from_handle(handle, name, &x));
  const int64_t count = belay_tensor_numel(x);
  const int32_t *given = belay_tensor_data(x);
  aclrtPtrAttributes where = {0};
  if (x->dtype != ACL_INT32 || !belay_tensor_is_dense(x))
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s has type %s, but must be dense int32", name,
                      belay_dtype_name(x->dtype));
  if (count > 0 && (!given || (aclrtPointerGetAttributes(given, &where) == ACL_SUCCESS &&
                               where.location.type == ACL_MEM_LOCATION_TYPE_DEVICE)))
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s has no data on the host, but must have", name);
  void *values = NULL;
  BELAY_TRY(allocate((size_t)(count + 1) * sizeof(int64_t), &values));
  for (int64_t i = 0; i < count; ++i) ((int64_t *)values)[i] = given[i];
  const belay_status status = belay_array_init(out_array, values, (uint64_t)count, ACL_INT64);
  free(values);
  return status;
}

// Phase one, whose failure has been logged when it returns.
static belay_status plan(atb_operation *operation, const belay_argument *given,
                         uint64_t *out_workspace_size) {
  const belay_operator *op = operation->choice.op;
  belay_argument arguments[BELAY_ATB_MAX_PARAMS] = {0};
  belay_array lengths[2];
  int used = 0;
  belay_status status = BELAY_OK;
  for (int32_t i = 0; i < op->param_count && status == BELAY_OK; ++i) {
    arguments[i] = given[i];
    if (op->params[i].kind != BELAY_PARAM_INT_ARRAY || !given[i].handle) continue;
    status = read_lengths(given[i].handle, op->params[i].name, &lengths[used]);
    if (status == BELAY_OK) arguments[i].handle = &lengths[used++];
  }
  status = status == BELAY_OK
               ? belay_operator_prepare(op, arguments, out_workspace_size, &operation->executor)
               : (belay_status)belay_conclude(op->name, status);
  while (used > 0) belay_array_deinit(&lengths[--used]);
  return status;
}

static belay_status begin_phase_one(atb_operation *operation, const atb_context *context) {
  drop_executor(operation);
  operation->is_deferred = false;
  return (belay_status)belay_conclude(operation->choice.op->name,
                                      belay_pointer_check(context, "context"));
}

// On torch-npu's thread a failure would lose its message and end the thread, or be ignored.
static atb_status end_phase_one(atb_operation *operation, belay_status status,
                                const atb_context *context, uint64_t *out_workspace_size) {
  operation->is_deferred = status != BELAY_OK && context && out_workspace_size &&
                           belay_torch_defer(context->stream, status);
  if (!operation->is_deferred) return result_of(status);
  *out_workspace_size = 0;
  return ATB_OK;
}

static const operation_methods operation_table;

static belay_status check_operation(const atb_operation *operation) {
  BELAY_TRY(belay_pointer_check(operation, "operation"));
  return operation->methods == &operation_table
             ? BELAY_OK
             : belay_fail(BELAY_INVALID_ARGUMENT, "operation is not one that this library made");
}

atb_status belay_atb_prepare(const belay_operator *op, const belay_argument *arguments,
                             uint64_t *out_workspace_size, atb_operation **operation,
                             atb_context *context) {
  const atb_status made =
      operation && *operation
          ? conclude(op->name, check_operation(*operation))
          : belay_atb_create(BELAY_OK, &(belay_atb_choice){.op = op}, operation);
  if (made != ATB_OK || !operation) return made;
  (*operation)->choice.op = op;
  belay_status status = begin_phase_one(*operation, context);
  if (status == BELAY_OK) status = plan(*operation, arguments, out_workspace_size);
  return end_phase_one(*operation, status, context, out_workspace_size);
}

atb_status belay_atb_launch(void *workspace, uint64_t workspace_size, atb_operation *operation,
                            atb_context *context) {
  belay_status status = check_operation(operation);
  if (status == BELAY_OK) status = belay_pointer_check(context, "context");
  if (status != BELAY_OK) return conclude("atb::Operation::Execute", status);
  if (operation->is_deferred) return ATB_OK;
  const belay_executor *executor = (const belay_executor *)operation->executor;
  aclrtStream stream = context->stream;
  status = executor ? belay_state_launch(executor->state, workspace, workspace_size, stream)
                    : belay_fail(BELAY_INVALID_ARGUMENT,
                                 "operation has no work to launch, so it needs phase one again");
  drop_executor(operation);
  return result_of((belay_status)belay_api_result_on(stream, operation->choice.op->name, status));
}

// ---- Variant packs

static uint32_t count_taken(const atb_operation *operation, belay_param_flag access) {
  const belay_atb_choice *choice = &operation->choice;
  uint32_t count = 0;
  for (int32_t i = 0; i < choice->op->param_count; ++i)
    count += choice->op->params[i].flags & access && !(choice->absent & ATB_BIT(i));
  return count;
}

// The tensors of one side of a pack. Callers hold a place for one that is absent with a blank.
static belay_status list_side(const atb_operation *operation, const atb_tensors *side,
                              belay_param_flag access, const atb_tensor **out_tensors) {
  const atb_tensor *items = side->heap ? side->heap : side->items;
  const uint32_t wanted = count_taken(operation, access);
  size_t count = 0;
  for (size_t i = 0; i < side->count; ++i)
    if (items[i].dtype != ACL_DT_UNDEFINED && count++ < wanted) out_tensors[count - 1] = &items[i];
  if (count == wanted) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s has %zu tensors, but these parameters need %" PRIu32,
                    access == BELAY_PARAM_READ ? "inTensors" : "outTensors", count, wanted);
}

static belay_status describe(const atb_tensor *given, const belay_param *param, bool is_raw,
                             belay_tensor *x) {
  BELAY_TRY(belay_expect_range("the rank", (int64_t)given->rank, 0, ATB_MAX_RANK));
  belay_shape shape = {.rank = (int64_t)given->rank};
  memcpy(shape.dims, given->dims, given->rank * sizeof(int64_t));
  const bool on_host = param->kind == BELAY_PARAM_INT_ARRAY;
  if (!on_host && !given->device_data && given->host_data)
    return belay_fail(BELAY_INVALID_ARGUMENT, "it is on the host, but must be on the device");
  const aclFormat format =
      is_raw && given->format == ACL_FORMAT_FRACTAL_NZ ? ACL_FORMAT_ND : given->format;
  return belay_tensor_describe_dense(x, &shape, &shape, given->dtype, format, format,
                                     on_host ? given->host_data : given->device_data);
}

// `tensors` has one for each parameter, to describe into.
static belay_status unpack(const atb_operation *operation, const atb_variant_pack *pack,
                           belay_tensor *tensors, belay_argument *arguments) {
  const belay_atb_choice *choice = &operation->choice;
  const atb_tensor *inputs[BELAY_ATB_MAX_PARAMS] = {0};
  const atb_tensor *outputs[BELAY_ATB_MAX_PARAMS] = {0};
  BELAY_TRY(list_side(operation, &pack->inputs, BELAY_PARAM_READ, inputs));
  BELAY_TRY(list_side(operation, &pack->outputs, BELAY_PARAM_WRITTEN, outputs));
  for (int32_t i = 0, read = 0, written = 0, numbers = 0; i < choice->op->param_count; ++i) {
    const belay_param *param = &choice->op->params[i];
    if (choice->absent & ATB_BIT(i)) continue;
    const atb_tensor *in = param->flags & BELAY_PARAM_READ ? inputs[read++] : NULL;
    const atb_tensor *out = param->flags & BELAY_PARAM_WRITTEN ? outputs[written++] : NULL;
    if (!in && !out) {
      arguments[i] = choice->numbers[numbers++];
      continue;
    }
    const belay_status status =
        in && out && in->device_data != out->device_data
            ? belay_fail(BELAY_INVALID_ARGUMENT, "the output must be the input, but is not")
            : describe(in ? in : out, param, choice->raw & ATB_BIT(i), &tensors[i]);
    if (status != BELAY_OK) {
      belay_message_prefix(param->name);
      return status;
    }
    arguments[i].handle = &tensors[i];
  }
  return BELAY_OK;
}

static atb_status plan_pack(atb_operation *operation, const atb_variant_pack *pack,
                            uint64_t *out_workspace_size, atb_context *context) {
  const belay_operator *op = operation->choice.op;
  belay_tensor tensors[BELAY_ATB_MAX_PARAMS];
  belay_argument arguments[BELAY_ATB_MAX_PARAMS] = {0};
  for (int32_t i = 0; i < op->param_count; ++i) belay_tensor_init(&tensors[i]);
  belay_status status = begin_phase_one(operation, context);
  if (status == BELAY_OK)
    status = (belay_status)belay_conclude(op->name, unpack(operation, pack, tensors, arguments));
  if (status == BELAY_OK) status = plan(operation, arguments, out_workspace_size);
  for (int32_t i = 0; i < op->param_count; ++i) belay_tensor_deinit(&tensors[i]);
  return end_phase_one(operation, status, context, out_workspace_size);
}

// ---- Methods

static atb_status setup(atb_operation *operation, const atb_variant_pack *pack,
                        uint64_t *out_workspace_size, atb_context *context) {
  const atb_status status = plan_pack(operation, pack, out_workspace_size, context);
  drop_executor(operation);
  return status;
}

// The pack may have other addresses than Setup saw, so this binds it again to the cached plan.
static atb_status execute(atb_operation *operation, const atb_variant_pack *pack, void *workspace,
                          uint64_t workspace_size, atb_context *context) {
  if (operation->is_deferred) return ATB_OK;
  uint64_t needed = 0;
  const atb_status status = plan_pack(operation, pack, &needed, context);
  return status == ATB_OK ? belay_atb_launch(workspace, workspace_size, operation, context)
                          : status;
}

// The caller frees the text with operator delete, so a process that asks has operator new.
static atb_string name_of(const atb_operation *operation) {
  const char *name = operation->choice.op->name;
  const size_t length = strlen(name);
  void *(*allocate_text)(size_t) = malloc;
  void *found = dlsym(RTLD_DEFAULT, "_Znwm");
  if (found) memcpy(&allocate_text, &found, sizeof found);
  char *text = allocate_text(length + 1);
  if (!text) return (atb_string){0};
  return (atb_string){memcpy(text, name, length + 1), length, length, 0};
}

static atb_status infer_shape(const atb_operation *operation, const void *inputs, void *outputs) {
  (void)inputs, (void)outputs;
  return conclude(operation->choice.op->name,
                  belay_fail(BELAY_RT_UNSUPPORTED, "belay does not implement InferShape"));
}

static uint32_t input_count(const atb_operation *operation) {
  return count_taken(operation, BELAY_PARAM_READ);
}

static uint32_t output_count(const atb_operation *operation) {
  return count_taken(operation, BELAY_PARAM_WRITTEN);
}

static void delete_operation(atb_operation *operation) {
  drop_executor(operation);
  free(operation);
}

static const operation_methods operation_table = {drop_executor, delete_operation, name_of,
                                                  infer_shape,   input_count,      output_count,
                                                  setup,         execute};

atb_status belay_atb_create(belay_status status, const belay_atb_choice *choice,
                            atb_operation **out_operation) {
  void *operation = NULL;
  if (status == BELAY_OK) status = belay_pointer_check(out_operation, "operation");
  if (status == BELAY_OK) status = allocate(sizeof(atb_operation), &operation);
  if (status != BELAY_OK) return conclude("atb::CreateOperation", status);
  *out_operation = operation;
  **out_operation = (atb_operation){.methods = &operation_table, .choice = *choice};
  return ATB_OK;
}

BELAY_API atb_status belay_atb_destroy_operation(atb_operation *operation) __asm__(
    "_ZN3atb16DestroyOperationEPNS_9OperationE");
atb_status belay_atb_destroy_operation(atb_operation *operation) {
  if (!operation) return ATB_OK;
  const belay_status status = check_operation(operation);
  if (status == BELAY_OK) delete_operation(operation);
  return conclude("atb::DestroyOperation", status);
}

// 0 for a description that is not valid.
BELAY_API uint64_t belay_atb_tensor_size(const atb_tensor *tensor) __asm__(
    "_ZN3atb5Utils13GetTensorSizeERKNS_6TensorE");
uint64_t belay_atb_tensor_size(const atb_tensor *tensor) {
  int64_t size_bytes = tensor->rank <= ATB_MAX_RANK ? belay_dtype_size(tensor->dtype) : 0;
  for (uint64_t d = 0; size_bytes > 0 && d < tensor->rank; ++d)
    if (tensor->dims[d] < 0 || !belay_checked_mul(size_bytes, tensor->dims[d], &size_bytes))
      return 0;
  return (uint64_t)size_bytes;
}

belay_status belay_atb_expect_among(const char *name, int64_t value, uint32_t taken) {
  if (value >= 0 && value < 32 && taken & ATB_BIT(value)) return BELAY_OK;
  belay_text list = {""};
  for (int i = 0; i < 32; ++i) {
    const size_t length = strlen(list.text);
    if (taken & ATB_BIT(i))
      (void)snprintf(list.text + length, sizeof list.text - length, "%s%d", length ? ", " : "", i);
  }
  return belay_fail(BELAY_INVALID_ARGUMENT, "%s is %" PRId64 ", but belay implements only %s", name,
                    value, list.text);
}
