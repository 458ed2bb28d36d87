#include "aclop/operands.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "aclop/descriptors.h"
#include "belay/text.h"
#include "executor/format.h"
#include "runtime/api.h"
#include "runtime/handle.h"

typedef struct operand {
  belay_aclop_desc desc;
  belay_aclop_buffer buffer;
} operand;

static belay_status find_operand(const belay_aclop_side *side, int place, operand *out) {
  const aclTensorDesc *desc = side->descs[place];
  const aclDataBuffer *buffer = side->buffers[place];
  const belay_aclop_desc *found = NULL;
  const belay_aclop_buffer *bytes = NULL;
  BELAY_TRY(BELAY_HANDLE_FIND(desc, BELAY_HANDLE_TENSOR_DESC, &found));
  BELAY_TRY(BELAY_HANDLE_FIND(buffer, BELAY_HANDLE_DATA_BUFFER, &bytes));
  *out = (operand){*found, found->constant.data ? found->constant : *bytes};
  if (found->constant.data) out->desc.placement = ACL_MEMTYPE_HOST;
  if (found->dtype == ACL_DT_UNDEFINED || belay_aclop_desc_size_bytes(found) > 0 ||
      belay_shape_numel(&found->storage_shape) == 0)
    return BELAY_OK;
  return belay_fail(BELAY_RT_INVALID_ARGUMENT, "%s of shape %s has no known size",
                    belay_dtype_name(found->dtype), belay_shape_text(&found->storage_shape).text);
}

// TransData's callers may describe the tiles alone. What they hold is then what the other side
// does.
static void borrow_origin(belay_aclop_desc *desc, const belay_aclop_desc *other) {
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
  if (size_bytes > o->buffer.size_bytes)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT, "the buffer has %zu bytes, but shape %s needs %zu",
                      o->buffer.size_bytes, belay_shape_text(stored).text, size_bytes);
  return size_bytes == 0 || o->buffer.data
             ? BELAY_OK
             : belay_fail(BELAY_RT_INVALID_ARGUMENT, "the buffer has no address");
}

static belay_status describe(const operand *o, belay_tensor *x) {
  const belay_aclop_desc *desc = &o->desc;
  BELAY_TRY(belay_tensor_describe_dense(x, &desc->storage_shape, &desc->shape, desc->dtype,
                                        desc->storage_format, desc->format, o->buffer.data));
  BELAY_TRY(permute_strides(x));
  belay_shape stored;
  if (!belay_tensor_stored_shape(x, &stored)) stored = desc->storage_shape;
  BELAY_TRY(check_size(o, &stored));
  if (desc->placement == ACL_MEMTYPE_DEVICE) return BELAY_OK;
  x->own_storage.placement = BELAY_ON_HOST;
  x->own_storage.size_bytes = belay_dtype_bytes(desc->dtype, belay_shape_numel(&stored));
  return BELAY_OK;
}

static belay_status read_constant(const operand *o, const char *name, aclrtStream stream,
                                  belay_bytes *attributes) {
  const aclDataType dtype = o->desc.dtype;
  if (!belay_dtype_in(dtype, BELAY_REALS | BELAY_WIDE_UNSIGNED))
    return belay_fail(BELAY_RT_INVALID_ARGUMENT, "%s has type %s, but must have a real one", name,
                      belay_dtype_name(dtype));
  BELAY_TRY(check_size(o, &o->desc.storage_shape));
  const int64_t count = belay_shape_numel(&o->desc.storage_shape);
  const bool is_real = belay_dtype_in(dtype, BELAY_FLOATS);
  void *room = belay_attributes_put(
      attributes, name, is_real ? BELAY_ATTRIBUTE_REALS : BELAY_ATTRIBUTE_INTEGERS, count);
  if (!room) return BELAY_OUT_OF_MEMORY;
  if (count == 0) return BELAY_OK;
  const aclDataType wide = is_real ? ACL_DOUBLE : ACL_INT64;
  if (o->desc.placement != ACL_MEMTYPE_DEVICE)
    return belay_convert(o->buffer.data, dtype, count, wide, room);
  const size_t size_bytes = belay_aclop_desc_size_bytes(&o->desc);
  void *copy = malloc(size_bytes);
  if (!copy) return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate a copy of %s", name);
  belay_status status = (belay_status)aclrtSynchronizeStream(stream);
  if (status == BELAY_OK)
    status = (belay_status)aclrtMemcpy(copy, size_bytes, o->buffer.data, size_bytes,
                                       ACL_MEMCPY_DEVICE_TO_HOST);
  if (status == BELAY_OK) status = belay_convert(copy, dtype, count, wide, room);
  free(copy);
  return status;
}

static belay_status expect_channels_first(const belay_aclop_desc *desc) {
  const char *letters = belay_format_letters(desc->format);
  if (!letters || strncmp(letters, "NC", 2) == 0) return BELAY_OK;
  return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                    "the format is %s, but belay implements only those that start with NC",
                    letters);
}

typedef struct gatherer {
  const belay_aclop_row *row;
  const belay_aclop_side *sides;
  const char *names;  // of the row's operands, from those of the side being read
  aclrtStream stream;
  belay_bytes *attributes;
} gatherer;

// Leaves `*out_tensor` null for an operand that is none to the plan.
static belay_status take(const gatherer *g, int side, int place, const belay_aclop_operand *name,
                         const aclTensor **out_tensor) {
  operand o, other;
  BELAY_TRY(find_operand(&g->sides[side], place, &o));
  if (name->is_unread || (name->is_optional && o.desc.dtype == ACL_DT_UNDEFINED)) return BELAY_OK;
  if (o.desc.dtype == ACL_DT_UNDEFINED)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT, "the type is undefined, but %s needs its %s",
                      g->row->op.name, name->name);
  if (name->is_constant) return read_constant(&o, name->name, g->stream, g->attributes);
  if (name->is_image) BELAY_TRY(expect_channels_first(&o.desc));
  if (name->is_storage && !belay_format_is_tiled(o.desc.storage_format)) {
    o.desc.shape = o.desc.storage_shape = *BELAY_SHAPE(belay_shape_numel(&o.desc.storage_shape));
    o.desc.format = o.desc.storage_format = ACL_FORMAT_ND;
  }
  if (belay_format_is_tiled(o.desc.format) && g->sides[0].count == 1 && g->sides[1].count == 1 &&
      find_operand(&g->sides[!side], 0, &other) == BELAY_OK)
    borrow_origin(&o.desc, &other.desc);
  // torch-npu describes an output that is a dense part of a tensor with the storage of the whole.
  if (side == 1 && o.desc.storage_format == o.desc.format &&
      !belay_format_is_tiled(o.desc.format) &&
      belay_shape_numel(&o.desc.storage_shape) > belay_shape_numel(&o.desc.shape))
    o.desc.storage_shape = o.desc.shape;
  aclTensor *tensor = aclCreateTensor(NULL, 0, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0, NULL);
  *out_tensor = tensor;
  return tensor ? describe(&o, (belay_tensor *)tensor) : BELAY_OUT_OF_MEMORY;
}

// Checks the number of operands, and gives that of the list's members: one for each name at least.
static belay_status count_members(const gatherer *g, const belay_aclop_side *side, int *out_count) {
  int least = 0, most = 0;
  belay_aclop_operand name = {0};
  for (const char *cursor = g->names; belay_aclop_next_operand(&cursor, &name);) {
    ++most;
    if (!name.is_optional) least = most;
  }
  *out_count = side->count > most ? side->count : most;
  if (side->count >= least && (side->count <= most || name.repeats)) return BELAY_OK;
  return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                    "%s has %d %ss with a description and a buffer, but its operands are: %s",
                    g->row->op.name, side->count, side->role, g->row->operands);
}

static belay_status make_list(gatherer *g, int side, aclTensorList **out_list) {
  int count = 0;
  BELAY_TRY(count_members(g, &g->sides[side], &count));
  const aclTensor **tensors = (const aclTensor **)calloc((size_t)count + 1, sizeof *tensors);
  if (!tensors) return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate %d operands", count);
  belay_status status = BELAY_OK;
  belay_aclop_operand name = {0};
  for (int i = 0; i < count && status == BELAY_OK; ++i) {
    if (!name.repeats) belay_aclop_next_operand(&g->names, &name);
    if (i < g->sides[side].count) status = take(g, side, i, &name, &tensors[i]);
    if (status == BELAY_OK) continue;
    char place[32];
    (void)snprintf(place, sizeof place, "%s[%d]", g->sides[side].role, i);
    belay_message_prefix(place);
  }
  belay_aclop_next_operand(&g->names, &name);
  if (status == BELAY_OK) *out_list = aclCreateTensorList(tensors, (uint64_t)count);
  for (int i = 0; !*out_list && i < count; ++i) aclDestroyTensor(tensors[i]);
  free((void *)tensors);
  return status == BELAY_OK && !*out_list ? BELAY_OUT_OF_MEMORY : status;
}

belay_status belay_aclop_operands(const belay_aclop_row *row, const belay_aclop_side sides[2],
                                  aclrtStream stream, belay_bytes *attributes,
                                  aclTensorList *out_lists[2]) {
  gatherer g = {row, sides, row->operands, stream, attributes};
  BELAY_TRY(make_list(&g, 0, &out_lists[0]));
  return make_list(&g, 1, &out_lists[1]);
}
