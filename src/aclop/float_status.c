#include "aclop/float_status.h"

#include <string.h>

#include "aclop/descriptors.h"
#include "runtime/handle.h"
#include "runtime/overflow.h"

enum { FLOAT_ONE = 0x3f800000 };

// A status is eight numbers, of which the first tells of an overflow.
typedef struct status_operator {
  const char *type;
  bool clears;
  bool has_input;  // which is a status that it writes too
  bool has_output;
  uint32_t input_word, output_word;  // what stands for an overflow there
} status_operator;

static const status_operator operators[] = {
    {"NPUAllocFloatStatus", .has_output = true},
    {"NPUGetFloatStatus", .has_input = true, .has_output = true, .input_word = FLOAT_ONE},
    {"NPUClearFloatStatus", .clears = true, .has_input = true, .has_output = true},
    {"NPUGetFloatStatusV2", .has_output = true, .output_word = 1},
    {"NPUClearFloatStatusV2", .clears = true},
};

static belay_status find_status(const char *role, belay_aclop_buffers buffers, bool is_wanted,
                                void **out_address) {
  const int count = buffers.items ? buffers.count : 0;
  if (count != is_wanted)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT, "the operator has %d %s(s), but must have %d",
                      count, role, is_wanted);
  if (!is_wanted) return BELAY_OK;
  const aclDataBuffer *buffer = buffers.items[0];
  const belay_aclop_buffer *found = NULL;
  BELAY_TRY(BELAY_HANDLE_FIND(buffer, BELAY_HANDLE_DATA_BUFFER, &found));
  *out_address = found->data;
  if (found->data && found->size_bytes >= BELAY_OVERFLOW_STATUS_BYTES) return BELAY_OK;
  return belay_fail(BELAY_RT_INVALID_ARGUMENT, "the %s has %zu bytes at %p, but must have %d", role,
                    found->size_bytes, found->data, BELAY_OVERFLOW_STATUS_BYTES);
}

static belay_status run(const status_operator *op, belay_aclop_buffers inputs,
                        belay_aclop_buffers outputs, aclrtStream stream) {
  void *input = NULL;
  void *output = NULL;
  BELAY_TRY(find_status("input", inputs, op->has_input, &input));
  BELAY_TRY(find_status("output", outputs, op->has_output, &output));
  if (op->clears) BELAY_TRY(belay_overflow_clear(stream));
  if (input) BELAY_TRY(belay_overflow_read(input, op->input_word, stream));
  return output ? belay_overflow_read(output, op->output_word, stream) : BELAY_OK;
}

bool belay_aclop_float_status(const char *type, belay_aclop_buffers inputs,
                              belay_aclop_buffers outputs, aclrtStream stream,
                              belay_status *out_status) {
  for (size_t i = 0; i < BELAY_COUNT_OF(operators); ++i) {
    if (strcmp(type, operators[i].type) != 0) continue;
    *out_status = run(&operators[i], inputs, outputs, stream);
    return true;
  }
  return false;
}
