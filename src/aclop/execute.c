// The legacy entry points, which run a row of the table as a two-phase operator.
#include <string.h>

#include "acl/acl_op_compiler.h"
#include "aclop/descriptors.h"
#include "aclop/float_status.h"
#include "aclop/operands.h"
#include "runtime/api.h"
#include "runtime/handle.h"
#include "runtime/memory.h"
#include "runtime/stream.h"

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

static belay_status run(const belay_aclop_row *row, aclTensorList *const lists[2],
                        const belay_bytes *attributes, aclrtStream stream) {
  aclIntArray *words = aclCreateIntArray(attributes->data, attributes->size / sizeof(int64_t));
  if (!words) return BELAY_OUT_OF_MEMORY;
  const belay_argument arguments[BELAY_ACLOP_PARAMS] = {
      {lists[0]},
      {lists[1]},
      {words},
      {.integer = (int64_t)(uintptr_t)row},
      {.integer = (int64_t)__atomic_load_n(row->op.call_count, __ATOMIC_RELAXED)}};
  uint64_t size_bytes = 0;
  aclOpExecutor *executor = NULL;
  belay_status status = belay_operator_prepare(&row->op, arguments, &size_bytes, &executor);
  if (status == BELAY_OK) status = launch(&row->op, size_bytes, executor, stream);
  if (status != BELAY_OK && executor) aclDestroyAclOpExecutor(executor);
  aclDestroyIntArray(words);
  return status == BELAY_INVALID_ARGUMENT || status == BELAY_NULL_ARGUMENT
             ? BELAY_RT_INVALID_ARGUMENT
             : status;
}

// Gives their descriptions the shapes that depend on the data, once the work has run.
static belay_status report_shapes(const belay_aclop_side *outputs, const aclTensorList *list) {
  const belay_tensors tensors = belay_tensors_of(list, NULL);
  for (int i = 0; i < outputs->count; ++i) {
    if (!tensors.items[i] || !tensors.items[i]->cell) continue;
    belay_tensor_refresh(tensors.items[i]);
    const aclTensorDesc *outputDesc = outputs->descs[i];
    belay_aclop_desc *desc = NULL;
    BELAY_TRY(BELAY_HANDLE_FIND(outputDesc, BELAY_HANDLE_TENSOR_DESC, &desc));
    desc->shape = desc->storage_shape = tensors.items[i]->shape;
  }
  return BELAY_OK;
}

static belay_status copy_attributes(const aclopAttr *attr, belay_bytes *out_attributes) {
  const belay_bytes *given = NULL;
  if (attr) BELAY_TRY(BELAY_HANDLE_FIND(attr, BELAY_HANDLE_ATTRIBUTES, &given));
  if (!given || given->size == 0) return BELAY_OK;
  void *room = belay_bytes_extend(out_attributes, given->size);
  if (room) memcpy(room, given->data, given->size);
  return room ? BELAY_OK : BELAY_OUT_OF_MEMORY;
}

static belay_status execute(const char *opType, const belay_aclop_side sides[2],
                            const aclopAttr *attr, aclrtStream stream, bool waits) {
  BELAY_TRY(BELAY_NOT_NULL(opType));
  belay_status status = BELAY_OK;
  belay_bytes attributes = {0};
  aclTensorList *lists[2] = {0};
  if (!belay_aclop_float_status(opType, (belay_aclop_buffers){sides[0].buffers, sides[0].count},
                                (belay_aclop_buffers){sides[1].buffers, sides[1].count}, stream,
                                &status)) {
    const belay_aclop_row *row = NULL;
    status = copy_attributes(attr, &attributes);
    if (status == BELAY_OK) status = belay_aclop_find(opType, &attributes, &row);
    if (status == BELAY_OK) status = belay_aclop_operands(row, sides, stream, &attributes, lists);
    if (status == BELAY_OK) status = run(row, lists, &attributes, stream);
  }
  if (status == BELAY_OK && waits) status = (belay_status)aclrtSynchronizeStream(stream);
  if (status == BELAY_OK && waits && lists[1]) status = report_shapes(&sides[1], lists[1]);
  aclDestroyTensorList(lists[0]);
  aclDestroyTensorList(lists[1]);
  belay_bytes_deinit(&attributes);
  return status;
}

static belay_aclop_side side_of(const char *role, int count, const void *descs,
                                const void *buffers) {
  return (belay_aclop_side){role, descs && buffers ? count : 0, (const aclTensorDesc *const *)descs,
                            (const aclDataBuffer *const *)buffers};
}

// The engine, the flag and the path say how to compile the operator.
aclError aclopCompileAndExecute(const char *opType, int numInputs,
                                const aclTensorDesc *const inputDesc[],
                                const aclDataBuffer *const inputs[], int numOutputs,
                                const aclTensorDesc *const outputDesc[],
                                aclDataBuffer *const outputs[], const aclopAttr *attr,
                                aclopEngineType engineType, aclopCompileType compileFlag,
                                const char *opPath, aclrtStream stream) {
  (void)engineType, (void)compileFlag, (void)opPath;
  const belay_aclop_side sides[] = {
      side_of("input", numInputs, (const void *)inputDesc, (const void *)inputs),
      side_of("output", numOutputs, (const void *)outputDesc, (const void *)outputs)};
  return BELAY_API_RESULT_ON(stream, execute(opType, sides, attr, stream, false));
}

aclError aclopCompileAndExecuteV2(const char *opType, int numInputs, aclTensorDesc *inputDesc[],
                                  aclDataBuffer *inputs[], int numOutputs,
                                  aclTensorDesc *outputDesc[], aclDataBuffer *outputs[],
                                  aclopAttr *attr, aclopEngineType engineType,
                                  aclopCompileType compileFlag, const char *opPath,
                                  aclrtStream stream) {
  (void)engineType, (void)compileFlag, (void)opPath;
  const belay_aclop_side sides[] = {
      side_of("input", numInputs, (const void *)inputDesc, (const void *)inputs),
      side_of("output", numOutputs, (const void *)outputDesc, (const void *)outputs)};
  return BELAY_API_RESULT_ON(stream, execute(opType, sides, attr, stream, true));
}
