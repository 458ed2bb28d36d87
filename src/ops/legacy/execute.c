// The legacy entry points, which run a row of the table as a two-phase operator.
#include <string.h>

#include "acl/acl_op_compiler.h"
#include "belay/text.h"
#include "executor/format.h"
#include "ops/legacy/descriptors.h"
#include "ops/legacy/float_status.h"
#include "ops/legacy/table.h"
#include "runtime/api.h"
#include "runtime/handle.h"
#include "runtime/memory.h"
#include "runtime/stream.h"

typedef struct operand {
  belay_legacy_desc desc;
  const belay_legacy_buffer *buffer;
} operand;

// The inputs or the outputs.
typedef struct side {
  const char *role;
  int count;
  operand operands[BELAY_LEGACY_MAX_OPERANDS];
  aclTensorList *list;
} side;

static belay_status find_operand(const aclTensorDesc *desc, const aclDataBuffer *buffer,
                                 operand *out) {
  const belay_legacy_desc *found = NULL;
  BELAY_TRY(BELAY_HANDLE_FIND(desc, BELAY_HANDLE_TENSOR_DESC, &found));
  BELAY_TRY(BELAY_HANDLE_FIND(buffer, BELAY_HANDLE_DATA_BUFFER, &out->buffer));
  out->desc = *found;
  if (belay_legacy_desc_size_bytes(found) > 0 || belay_shape_numel(&found->storage_shape) == 0)
    return BELAY_OK;
  return belay_fail(BELAY_RT_INVALID_ARGUMENT, "%s of shape %s has no known size",
                    belay_dtype_name(found->dtype), belay_shape_text(&found->storage_shape).text);
}

static belay_status find_side(const char *type, int least, int most,
                              const aclTensorDesc *const descs[],
                              const aclDataBuffer *const buffers[], side *s) {
  if (!descs || !buffers) s->count = 0;
  if (s->count < least || s->count > most)
    return belay_fail(
        BELAY_RT_INVALID_ARGUMENT,
        "%s takes from %d to %d %ss, each with a description and a buffer, but has %d", type, least,
        most, s->role, s->count);
  belay_status status = BELAY_OK;
  for (int i = 0; i < s->count && status == BELAY_OK; ++i)
    status = find_operand(descs[i], buffers[i], &s->operands[i]);
  if (status != BELAY_OK) belay_message_prefix(s->role);
  return status;
}

// TransData's callers may describe the tiles alone. What they hold is then what the other side
// does.
static void borrow_origin(belay_legacy_desc *desc, const belay_legacy_desc *other) {
  if (!belay_format_is_tiled(desc->format) || belay_format_is_tiled(other->format)) return;
  desc->format = other->format;
  desc->shape = other->shape;
}

// Stored in another plain order, a tensor is a view with permuted strides.
static belay_status permute_strides(belay_tensor *x) {
  const char *logical = belay_format_letters(x->origin_format);
  const char *stored = belay_format_letters(x->storage_format);
  if (belay_format_is_tiled(x->storage_format)) return BELAY_OK;
  if (!logical || !stored || logical == stored) {
    if (belay_shape_numel(&x->storage_shape) == belay_tensor_numel(x)) return BELAY_OK;
  } else if (strlen(logical) == (size_t)x->shape.rank && strlen(stored) == strlen(logical) &&
             strspn(logical, stored) == strlen(logical) && x->storage_shape.rank == x->shape.rank) {
    int64_t strides[BELAY_MAX_RANK];
    bool agrees = true;
    belay_dense_strides(x->storage_shape.dims, x->shape.rank, strides);
    for (int64_t d = 0; d < x->shape.rank; ++d) {
      const int64_t place = strchr(stored, logical[d]) - stored;
      x->strides[d] = strides[place];
      agrees = agrees && x->storage_shape.dims[place] == x->shape.dims[d];
    }
    if (agrees) return BELAY_OK;
  }
  return belay_fail(BELAY_RT_INVALID_ARGUMENT, "%s in %s cannot be stored as %s in %s",
                    belay_shape_text(&x->shape).text, belay_format_symbol(x->origin_format),
                    belay_shape_text(&x->storage_shape).text,
                    belay_format_symbol(x->storage_format));
}

static belay_status check_size(const operand *o, const belay_shape *stored) {
  const size_t size_bytes = (size_t)belay_dtype_bytes(o->desc.dtype, belay_shape_numel(stored));
  if (size_bytes > o->buffer->size_bytes)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT, "the buffer has %zu bytes, but shape %s needs %zu",
                      o->buffer->size_bytes, belay_shape_text(stored).text, size_bytes);
  return size_bytes == 0 || o->buffer->data
             ? BELAY_OK
             : belay_fail(BELAY_RT_INVALID_ARGUMENT, "the buffer has no address");
}

static belay_status describe(const operand *o, belay_tensor *x) {
  const belay_legacy_desc *desc = &o->desc;
  BELAY_TRY(belay_tensor_describe_dense(x, &desc->storage_shape, &desc->shape, desc->dtype,
                                        desc->storage_format, desc->format, o->buffer->data));
  BELAY_TRY(permute_strides(x));
  belay_shape stored;
  if (!belay_tensor_stored_shape(x, &stored)) stored = desc->storage_shape;
  BELAY_TRY(check_size(o, &stored));
  if (desc->placement == ACL_MEMTYPE_DEVICE) return BELAY_OK;
  x->own_storage.placement = BELAY_ON_HOST;
  x->own_storage.size_bytes = belay_dtype_bytes(desc->dtype, belay_shape_numel(&stored));
  return BELAY_OK;
}

static belay_status make_list(side *s) {
  const aclTensor *tensors[BELAY_LEGACY_MAX_OPERANDS] = {0};
  belay_status status = BELAY_OK;
  for (int i = 0; i < s->count && status == BELAY_OK; ++i) {
    aclTensor *tensor = aclCreateTensor(NULL, 0, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0, NULL);
    tensors[i] = tensor;
    status = tensor ? describe(&s->operands[i], (belay_tensor *)tensor) : BELAY_OUT_OF_MEMORY;
  }
  if (status == BELAY_OK) s->list = aclCreateTensorList(tensors, (uint64_t)s->count);
  if (s->list) return BELAY_OK;
  for (int i = 0; i < s->count; ++i) aclDestroyTensor(tensors[i]);
  belay_message_prefix(s->role);
  return status == BELAY_OK ? BELAY_OUT_OF_MEMORY : status;
}

static belay_status read_constant(const operand *o, int place, belay_attributes *attributes) {
  const int64_t count = belay_shape_numel(&o->desc.storage_shape);
  int64_t values[BELAY_MAX_ATTRIBUTE_VALUES];
  char name[] = "input[0]";
  name[strlen("input[")] = (char)('0' + place);
  if (o->desc.placement == ACL_MEMTYPE_DEVICE || count > BELAY_MAX_ATTRIBUTE_VALUES)
    return belay_fail(BELAY_RT_UNSUPPORTED,
                      "%s decides a shape, so it must be on the host, with at most %d values", name,
                      BELAY_MAX_ATTRIBUTE_VALUES);
  BELAY_TRY(check_size(o, &o->desc.storage_shape));
  if (count > 0) BELAY_TRY(belay_convert(o->buffer->data, o->desc.dtype, count, ACL_INT64, values));
  return belay_attributes_set_ints(attributes, name, values, count);
}

// The workspace is freed at once. The runtime keeps its memory until the work has run.
static belay_status launch(const belay_operator *op, uint64_t size_bytes, aclOpExecutor *executor,
                           aclrtStream stream) {
  belay_stream *found = NULL;
  belay_memory_block *block = NULL;
  BELAY_TRY(belay_stream_find(stream, &found));
  if (size_bytes > 0)
    BELAY_TRY(belay_block_create(
        (belay_memory){.kind = BELAY_MEMORY_DEVICE, .size_bytes = size_bytes, .is_workspace = true},
        found->device_id, &block));
  void *workspace = block ? block->memory.address : NULL;
  const belay_status status = belay_operator_launch(op, workspace, size_bytes, executor, stream);
  if (block) (void)belay_block_free("the workspace", workspace, BELAY_MEMORY_DEVICE);
  return status;
}

static belay_status run(const belay_legacy_row *row, side *inputs, side *outputs,
                        const belay_attributes *attributes, aclrtStream stream) {
  BELAY_TRY(make_list(inputs));
  BELAY_TRY(make_list(outputs));
  const size_t used_bytes = offsetof(belay_attributes, entries) +
                            (size_t)attributes->count * sizeof(belay_attribute_entry);
  aclIntArray *words = aclCreateIntArray((const void *)attributes, used_bytes / sizeof(int64_t));
  if (!words) return BELAY_OUT_OF_MEMORY;
  const belay_argument arguments[BELAY_LEGACY_PARAMS] = {
      {inputs->list}, {outputs->list}, {words}, {.integer = (int64_t)(uintptr_t)row}};
  uint64_t size_bytes = 0;
  aclOpExecutor *executor = NULL;
  belay_status status = belay_operator_prepare(&row->op, arguments, &size_bytes, &executor);
  if (status == BELAY_OK) status = launch(&row->op, size_bytes, executor, stream);
  if (status != BELAY_OK && executor) aclDestroyAclOpExecutor(executor);
  aclDestroyIntArray(words);
  return status == BELAY_INVALID_ARGUMENT ? BELAY_RT_INVALID_ARGUMENT : status;
}

static belay_status execute(const char *opType, int numInputs,
                            const aclTensorDesc *const inputDesc[],
                            const aclDataBuffer *const inputs[], int numOutputs,
                            const aclTensorDesc *const outputDesc[],
                            const aclDataBuffer *const outputs[], const aclopAttr *attr,
                            aclrtStream stream) {
  BELAY_TRY(BELAY_NOT_NULL(opType));
  belay_status status = BELAY_OK;
  if (belay_legacy_float_status(opType, (belay_legacy_buffers){inputs, numInputs},
                                (belay_legacy_buffers){outputs, numOutputs}, stream, &status))
    return status;
  const belay_legacy_row *row = belay_legacy_find(opType);
  if (!row)
    return belay_fail(
        (belay_status)ACL_ERROR_OP_NOT_FOUND,
        "opType is \"%.100s\", which is not among belay's legacy operators. PyTorch comes "
        "here when an aclnn operator is missing, for a tensor in a tiled format, or with "
        "jit_compile on",
        opType);
  const belay_attributes *given = NULL;
  if (attr) BELAY_TRY(BELAY_HANDLE_FIND(attr, BELAY_HANDLE_ATTRIBUTES, &given));
  belay_attributes attributes = given ? *given : (belay_attributes){0};
  side in = {"input", .count = numInputs};
  side out = {"output", .count = numOutputs};
  BELAY_TRY(find_side(opType, row->least_inputs, row->most_inputs, inputDesc, inputs, &in));
  BELAY_TRY(find_side(opType, row->outputs, row->outputs, outputDesc, outputs, &out));
  for (int i = 0; i < row->constants; ++i) {
    --in.count;
    BELAY_TRY(read_constant(&in.operands[in.count], in.count, &attributes));
  }
  if (row->most_inputs == 1) {
    borrow_origin(&in.operands[0].desc, &out.operands[0].desc);
    borrow_origin(&out.operands[0].desc, &in.operands[0].desc);
  }
  status = run(row, &in, &out, &attributes, stream);
  aclDestroyTensorList(in.list);
  aclDestroyTensorList(out.list);
  return status;
}

aclError aclopCompileAndExecute(const char *opType, int numInputs,
                                const aclTensorDesc *const inputDesc[],
                                const aclDataBuffer *const inputs[], int numOutputs,
                                const aclTensorDesc *const outputDesc[],
                                aclDataBuffer *const outputs[], const aclopAttr *attr,
                                aclopEngineType engineType, aclopCompileType compileFlag,
                                const char *opPath, aclrtStream stream) {
  // These say how to compile the operator.
  (void)engineType;
  (void)compileFlag;
  (void)opPath;
  return BELAY_API_RESULT_ON(stream,
                             execute(opType, numInputs, inputDesc, inputs, numOutputs, outputDesc,
                                     (const aclDataBuffer *const *)outputs, attr, stream));
}

aclError aclopCompileAndExecuteV2(const char *opType, int numInputs, aclTensorDesc *inputDesc[],
                                  aclDataBuffer *inputs[], int numOutputs,
                                  aclTensorDesc *outputDesc[], aclDataBuffer *outputs[],
                                  aclopAttr *attr, aclopEngineType engineType,
                                  aclopCompileType compileFlag, const char *opPath,
                                  aclrtStream stream) {
  const aclError error = aclopCompileAndExecute(
      opType, numInputs, (const aclTensorDesc *const *)inputDesc,
      (const aclDataBuffer *const *)inputs, numOutputs, (const aclTensorDesc *const *)outputDesc,
      outputs, attr, engineType, compileFlag, opPath, stream);
  return error != ACL_SUCCESS ? error : aclrtSynchronizeStream(stream);
}
