// The legacy entry points, and Identity. torch-npu uses Identity to change a tensor's format. belay
// stores every tensor densely in a plain format, so that is a copy in stream order.
#include <string.h>

#include "acl/acl_op_compiler.h"
#include "belay/dtype.h"
#include "ops/legacy/descriptors.h"
#include "ops/legacy/float_status.h"
#include "runtime/api.h"
#include "runtime/handle.h"

typedef struct operand {
  const belay_legacy_desc *desc;
  const belay_legacy_buffer *buffer;
} operand;

// Formats that name the dimensions of a row-major tensor, and do not tile it.
static bool is_plain(aclFormat format) {
  return format == ACL_FORMAT_ND || format == ACL_FORMAT_NC || format == ACL_FORMAT_NCL ||
         format == ACL_FORMAT_NCHW || format == ACL_FORMAT_NCDHW || format == ACL_FORMAT_NHWC ||
         format == ACL_FORMAT_NDHWC || format == ACL_FORMAT_HWCN;
}

static belay_status find_operand(const aclTensorDesc *desc, const aclDataBuffer *buffer,
                                 operand *out) {
  BELAY_TRY(BELAY_HANDLE_FIND(desc, BELAY_HANDLE_TENSOR_DESC, &out->desc));
  BELAY_TRY(BELAY_HANDLE_FIND(buffer, BELAY_HANDLE_DATA_BUFFER, &out->buffer));
  const belay_shape *shape = &out->desc->storage_shape;
  if (!is_plain(out->desc->storage_format))
    return belay_fail(BELAY_RT_UNSUPPORTED,
                      "the format is %d, but belay has no tiled formats; in PyTorch, leave "
                      "torch.npu.config.allow_internal_format off",
                      (int)out->desc->storage_format);
  const size_t size_bytes = belay_legacy_desc_size_bytes(out->desc);
  if (size_bytes == 0 && belay_shape_numel(shape) != 0)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT, "%s of shape %s has no known size",
                      belay_dtype_name(out->desc->dtype), belay_shape_text(shape).text);
  if (size_bytes > out->buffer->size_bytes)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT, "the buffer has %zu bytes, but shape %s needs %zu",
                      out->buffer->size_bytes, belay_shape_text(shape).text, size_bytes);
  return BELAY_OK;
}

static belay_status find_only_operand(const char *role, int count,
                                      const aclTensorDesc *const descs[],
                                      const aclDataBuffer *const buffers[], operand *out) {
  if (count != 1 || !descs || !buffers)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                      "Identity takes one %s, with a description and a buffer, but has %d", role,
                      descs && buffers ? count : 0);
  const belay_status status = find_operand(descs[0], buffers[0], out);
  if (status != BELAY_OK) belay_message_prefix(role);
  return status;
}

static belay_status check_match(const belay_legacy_desc *input, const belay_legacy_desc *output) {
  const bool same_order = input->storage_format == output->storage_format ||
                          input->storage_format == ACL_FORMAT_ND ||
                          output->storage_format == ACL_FORMAT_ND;
  if (!same_order)
    return belay_fail(BELAY_RT_UNSUPPORTED, "belay cannot reorder format %d into format %d",
                      (int)input->storage_format, (int)output->storage_format);
  if (input->dtype == output->dtype &&
      belay_shape_equal(&input->storage_shape, &output->storage_shape))
    return BELAY_OK;
  return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                    "output is %s %s, but must match input, which is %s %s",
                    belay_dtype_name(output->dtype), belay_shape_text(&output->storage_shape).text,
                    belay_dtype_name(input->dtype), belay_shape_text(&input->storage_shape).text);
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
  if (strcmp(opType, "Identity") != 0)
    return belay_fail(
        (belay_status)ACL_ERROR_OP_NOT_FOUND,
        "opType is \"%.100s\", but belay's only legacy operators are Identity and those for the "
        "overflow flag. "
        "PyTorch comes here when an aclnn operator is missing, or with jit_compile on",
        opType);
  const void *attributes = NULL;
  if (attr) BELAY_TRY(BELAY_HANDLE_FIND(attr, BELAY_HANDLE_ATTRIBUTES, &attributes));
  operand input;
  operand output;
  BELAY_TRY(find_only_operand("input", numInputs, inputDesc, inputs, &input));
  BELAY_TRY(find_only_operand("output", numOutputs, outputDesc, outputs, &output));
  BELAY_TRY(check_match(input.desc, output.desc));
  const size_t size_bytes = belay_legacy_desc_size_bytes(input.desc);
  const bool is_upload = input.desc->placement != ACL_MEMTYPE_DEVICE;
  return (belay_status)aclrtMemcpyAsync(
      output.buffer->data, size_bytes, input.buffer->data, size_bytes,
      is_upload ? ACL_MEMCPY_HOST_TO_DEVICE : ACL_MEMCPY_DEVICE_TO_DEVICE, stream);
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
