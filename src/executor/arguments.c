// The part of phase one that every call pays for: checking handles, and splitting the arguments
// into a cache key and the bindings for the plan's slots.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/chip.h"
#include "executor/format.h"
#include "executor/handle.h"
#include "executor/layout.h"
#include "executor/state.h"
#include "runtime/overflow.h"

// The key's word for a null argument. Nothing else starts with it.
#define ABSENT UINT64_MAX

typedef struct binder {
  belay_executor_state *state;
  const belay_param *param;
  int32_t tensor_param;
  bool exact;
} binder;

static inline belay_status add_word(belay_executor_state *state, uint64_t word) {
  uint64_t *added = belay_bytes_extend(&state->key, sizeof word);
  if (!added) return BELAY_OUT_OF_MEMORY;
  *added = word;
  return BELAY_OK;
}

// Appends `size_bytes` bytes, and zeros up to a multiple of `unit`.
static belay_status append_padded(belay_bytes *bytes, const void *data, size_t size_bytes,
                                  size_t unit) {
  if (size_bytes == 0) return BELAY_OK;
  const size_t padded = (size_bytes + unit - 1) & ~(unit - 1);
  char *added = belay_bytes_extend(bytes, padded);
  if (!added) return BELAY_OUT_OF_MEMORY;
  memcpy(added, data, size_bytes);
  memset(added + size_bytes, 0, padded - size_bytes);
  return BELAY_OK;
}

static belay_status add_bytes(belay_executor_state *state, const void *data, size_t size_bytes) {
  BELAY_TRY(add_word(state, size_bytes));
  return append_padded(&state->key, data, size_bytes, sizeof(uint64_t));
}

static belay_status add_shape(belay_executor_state *state, const belay_shape *shape) {
  return add_bytes(state, shape->dims, (size_t)shape->rank * sizeof(int64_t));
}

static inline belay_status add_value(belay_executor_state *state, uint64_t low, uint64_t high) {
  uint64_t *added = belay_bytes_extend(&state->values, BELAY_VALUE_BYTES);
  if (!added) return BELAY_OUT_OF_MEMORY;
  added[0] = low;
  added[1] = high;
  return BELAY_OK;
}

static __attribute__((cold)) belay_status refuse_handle(const binder *b, const void *handle,
                                                        belay_magic magic, int64_t member) {
  if (member < 0) return belay_handle_refuse(handle, magic, b->param->name);
  belay_text name;
  (void)snprintf(name.text, sizeof name.text, "%s[%" PRId64 "]", b->param->name, member);
  return belay_handle_refuse(handle, magic, name.text);
}

static inline bool may_be_null(const binder *b) {
  return b->param->flags & (BELAY_PARAM_OPTIONAL | BELAY_PARAM_REFUSED);
}

belay_status belay_tensor_offset_bytes(const belay_tensor *tensor, int64_t *out_offset_bytes) {
  *out_offset_bytes = 0;
  if (tensor->offset == 0 && tensor->storage->offset_elems == 0) return BELAY_OK;
  const int64_t bits = belay_dtype_bits(tensor->dtype);
  int64_t offset = 0;
  if (!belay_checked_add(tensor->offset, tensor->storage->offset_elems, &offset) || offset < 0 ||
      offset > BELAY_MAX_ELEMENTS || offset % 8 * bits % 8 != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "a tensor of %s has offset %" PRId64
                      ", but must start on a whole byte, from 0 to 2^56 elements in",
                      belay_dtype_name(tensor->dtype), offset);
  *out_offset_bytes = belay_dtype_bytes(tensor->dtype, offset);
  return BELAY_OK;
}

static inline belay_status add_slot(belay_executor_state *state, const belay_tensor *tensor,
                                    belay_slot slot) {
  belay_slot *added = belay_bytes_extend(&state->slots, sizeof *added);
  void **address = belay_bytes_extend(&state->buffers, sizeof *address);
  if (!added || !address) return BELAY_OUT_OF_MEMORY;
  *added = slot;
  *address = NULL;
  if (!tensor) return BELAY_OK;
  added->handle = (belay_tensor *)tensor;
  added->on_host = tensor->storage->placement == BELAY_ON_HOST;
  if (tensor->offset | tensor->storage->offset_elems)
    BELAY_TRY(belay_tensor_offset_bytes(tensor, &added->offset_bytes));
  if (tensor->storage->address) *address = (char *)tensor->storage->address + added->offset_bytes;
  return BELAY_OK;
}

belay_status belay_state_add_slot(belay_executor_state *state, const belay_tensor *tensor,
                                  belay_slot slot) {
  state->directory.size = 0;
  return add_slot(state, tensor, slot);
}

// This many slots are searched, so that a short call needs no table and no allocation.
enum { FIRST_SLOTS = 16 };

int32_t belay_state_slot_of(const belay_executor_state *state, const belay_storage *storage) {
  for (int32_t i = 0; i < belay_min(FIRST_SLOTS, belay_slot_count(state)); ++i) {
    const belay_slot *slot = belay_slot_at(state, i);
    if (slot->param >= 0 && slot->handle && slot->handle->storage == storage) return i;
  }
  return (int32_t)belay_table_get_index(&state->later_slots, (uintptr_t)storage);
}

static belay_status add_exact_details(belay_executor_state *state, const belay_tensor *tensor) {
  // Authors name their tensors by handle, so two that share a storage become one buffer.
  int32_t twin = belay_state_slot_of(state, tensor->storage);
  if (twin < 0) {
    twin = belay_slot_count(state) - 1;
    BELAY_TRY(belay_table_put_index(&state->later_slots, (uintptr_t)tensor->storage, twin));
  }
  const int64_t words[] = {twin,
                           tensor->offset,
                           tensor->storage->offset_elems,
                           tensor->storage_format,
                           tensor->origin_format,
                           tensor->flags};
  BELAY_TRY(add_bytes(state, words, sizeof words));
  BELAY_TRY(add_bytes(state, tensor->strides, (size_t)tensor->shape.rank * sizeof(int64_t)));
  BELAY_TRY(add_shape(state, &tensor->storage_shape));
  return add_shape(state, &tensor->origin_shape);
}

static belay_status bind_host_tensor(const binder *b, const belay_tensor *tensor) {
  const belay_storage *storage = tensor->storage;
  if (!storage->address)
    return belay_fail(BELAY_NULL_ARGUMENT, "%s is on the host and has a null address",
                      b->param->name);
  const int64_t words[] = {storage->size_bytes, tensor->offset, storage->offset_elems};
  BELAY_TRY(add_bytes(b->state, words, sizeof words));
  if (b->exact) return add_bytes(b->state, storage->address, (size_t)storage->size_bytes);
  return append_padded(&b->state->values, storage->address, (size_t)storage->size_bytes,
                       BELAY_VALUE_BYTES);
}

static inline __attribute__((always_inline)) belay_status bind_tensor(const binder *b,
                                                                      const belay_tensor *tensor,
                                                                      int32_t member) {
  const belay_slot slot = {
      .param = b->tensor_param,
      .member = member,
      .access = b->param->flags & (BELAY_PARAM_READ | BELAY_PARAM_WRITTEN | BELAY_PARAM_ORDERED)};
  if (BELAY_UNLIKELY(!belay_handle_is(tensor, BELAY_MAGIC_TENSOR))) {
    if (tensor || !may_be_null(b)) return refuse_handle(b, tensor, BELAY_MAGIC_TENSOR, member);
    BELAY_TRY(add_slot(b->state, NULL, slot));
    return add_word(b->state, ABSENT);
  }
  if (BELAY_UNLIKELY(tensor->cell)) belay_tensor_refresh(tensor);
  const belay_status status = add_slot(b->state, tensor, slot);
  if (BELAY_UNLIKELY(status != BELAY_OK)) {
    belay_message_prefix(b->param->name);
    return status;
  }

  const int64_t rank = tensor->shape.rank;
  const bool on_host = tensor->storage->placement == BELAY_ON_HOST;
  int64_t *words = belay_bytes_extend(&b->state->key, (size_t)(1 + 2 * rank) * sizeof *words);
  if (!words) return BELAY_OUT_OF_MEMORY;
  *words++ = rank | (int64_t)on_host << 7 | (int64_t)((uint32_t)tensor->format & 0xfff) << 8 |
             (int64_t)((uint32_t)tensor->storage_format & 0xfff) << 20 |
             (int64_t)((uint64_t)(uint32_t)tensor->dtype << 32);
  for (int64_t d = 0; d < rank; ++d) {
    *words++ = tensor->shape.dims[d];
    *words++ = tensor->shape.dims[d] > 1 ? tensor->strides[d] : 0;
  }
  if (BELAY_UNLIKELY(belay_format_is_tiled(tensor->storage_format) ||
                     belay_param_keys_storage(b->param))) {
    BELAY_TRY(add_shape(b->state, &tensor->storage_shape));
    BELAY_TRY(add_word(b->state, belay_tensor_tiling_key(tensor)));
  }
  if (BELAY_UNLIKELY(on_host)) BELAY_TRY(bind_host_tensor(b, tensor));
  return b->exact ? add_exact_details(b->state, tensor) : BELAY_OK;
}

static inline belay_status bind_scalar(const binder *b, const belay_scalar *scalar,
                                       int32_t member) {
  if (BELAY_UNLIKELY(!belay_handle_is(scalar, BELAY_MAGIC_SCALAR))) {
    if (scalar || !may_be_null(b)) return refuse_handle(b, scalar, BELAY_MAGIC_SCALAR, member);
    return add_word(b->state, ABSENT);
  }
  BELAY_TRY(add_word(b->state, (uint32_t)scalar->dtype));
  if (b->param->flags & BELAY_PARAM_SLOT)
    return add_value(b->state, scalar->bits[0], scalar->bits[1]);
  return add_bytes(b->state, scalar->bits, sizeof scalar->bits);
}

static __attribute__((noinline)) belay_status bind_list(const binder *b, const belay_list *list) {
  const bool of_tensors = b->param->kind == BELAY_PARAM_TENSOR_LIST;
  if (!list && may_be_null(b)) return add_word(b->state, ABSENT);
  BELAY_TRY(belay_handle_check(list, of_tensors ? BELAY_MAGIC_TENSOR_LIST : BELAY_MAGIC_SCALAR_LIST,
                               b->param->name));
  BELAY_TRY(add_word(b->state, (uint64_t)list->count));
  for (int32_t i = 0; i < list->count; ++i)
    BELAY_TRY(of_tensors ? bind_tensor(b, list->items[i], i) : bind_scalar(b, list->items[i], i));
  return BELAY_OK;
}

static belay_status bind_array(const binder *b, const belay_array *array, aclDataType dtype) {
  if (!array && may_be_null(b)) return add_word(b->state, ABSENT);
  if (b->exact && belay_handle_is(array, BELAY_MAGIC_ARRAY)) dtype = array->dtype;
  BELAY_TRY(belay_array_check(array, dtype, b->param->name));
  const size_t size_bytes = (size_t)(array->count * belay_dtype_size(dtype));
  if (!(b->param->flags & BELAY_PARAM_SLOT)) return add_bytes(b->state, array->data, size_bytes);
  BELAY_TRY(add_word(b->state, size_bytes));
  return append_padded(&b->state->values, array->data, size_bytes, BELAY_VALUE_BYTES);
}

static inline belay_status bind_argument(const binder *b, belay_argument argument) {
  switch (b->param->kind) {
    case BELAY_PARAM_TENSOR: return bind_tensor(b, argument.handle, -1);
    case BELAY_PARAM_SCALAR: return bind_scalar(b, argument.handle, -1);
    case BELAY_PARAM_TENSOR_LIST:
    case BELAY_PARAM_SCALAR_LIST: return bind_list(b, argument.handle);
    case BELAY_PARAM_INT_ARRAY: return bind_array(b, argument.handle, ACL_INT64);
    case BELAY_PARAM_FLOAT_ARRAY: return bind_array(b, argument.handle, ACL_FLOAT);
    case BELAY_PARAM_BOOL_ARRAY: return bind_array(b, argument.handle, ACL_BOOL);
    case BELAY_PARAM_STRING:
      if (!argument.string && may_be_null(b)) return add_word(b->state, ABSENT);
      BELAY_TRY(belay_pointer_check(argument.string, b->param->name));
      return add_bytes(b->state, argument.string, strlen(argument.string));
    default:
      // A number is 64 bits either way.
      if (b->param->flags & BELAY_PARAM_SLOT)
        return add_value(b->state, (uint64_t)argument.integer, 0);
      return add_word(b->state, (uint64_t)argument.integer);
  }
}

belay_status belay_state_bind_arguments(belay_executor_state *state, const belay_operator *op,
                                        const belay_argument *arguments, bool exact) {
  binder b = {.state = state, .exact = exact};
  state->op = op;
  uint64_t *words = belay_bytes_extend(&state->key, 2 * sizeof *words);
  if (!words) return BELAY_OUT_OF_MEMORY;
  words[0] = (uintptr_t)op;
  words[1] = belay_chip_key() | (uint64_t)belay_overflow_saturates() << 32;
  for (int32_t i = 0; i < op->param_count; ++i) {
    b.param = &op->params[i];
    BELAY_TRY(bind_argument(&b, arguments[i]));
    b.tensor_param += b.param->kind <= BELAY_PARAM_TENSOR_LIST;
  }
  return BELAY_OK;
}

const char *belay_slot_name(const belay_executor_state *state, int32_t slot) {
  int32_t remaining = belay_slot_at(state, slot)->param;
  for (int32_t i = 0; remaining >= 0 && i < state->op->param_count; ++i)
    if (state->op->params[i].kind <= BELAY_PARAM_TENSOR_LIST && remaining-- == 0)
      return state->op->params[i].name;
  return "a tensor";
}

belay_status belay_state_describe_arguments(const belay_executor_state *state, belay_plan *plan) {
  const int32_t slot_count = belay_slot_count(state);
  belay_program_argument *arguments =
      belay_arena_allocate(&plan->arena, (size_t)slot_count, sizeof *arguments);
  if (!arguments) return BELAY_OUT_OF_MEMORY;
  plan->program.arguments = arguments;
  for (int32_t i = 0; i < slot_count; ++i) {
    const belay_slot *slot = belay_slot_at(state, i);
    const belay_tensor *tensor = slot->handle;
    if (slot->param < 0 || slot->on_host || !belay_handle_is(tensor, BELAY_MAGIC_TENSOR)) continue;
    belay_program_argument *added = &arguments[plan->program.argument_count++];
    *added = (belay_program_argument){.name = belay_slot_name(state, i),
                                      .view = belay_layout_of(tensor),
                                      .buffer = BELAY_BUFFER_FIRST_BOUND + i,
                                      .shape_buffer = BELAY_BUFFER_NONE,
                                      .member = slot->member,
                                      .is_input = slot->access & BELAY_PARAM_READ,
                                      .is_output = slot->access & BELAY_PARAM_WRITTEN};
    belay_tensor stored;
    if (belay_tensor_stored_shape(tensor, &stored.shape)) {
      stored.dtype = tensor->dtype;
      belay_dense_strides(stored.shape.dims, stored.shape.rank, stored.strides);
      added->view = belay_layout_of(&stored);
    }
    if (!belay_layout_keep(&added->view, &plan->arena)) return BELAY_OUT_OF_MEMORY;
    for (int32_t cell = 0; cell < plan->cell_count; ++cell)
      if (plan->cell_slots[cell] == i)
        added->shape_buffer = BELAY_BUFFER_FIRST_BOUND + slot_count + cell;
  }
  return BELAY_OK;
}
