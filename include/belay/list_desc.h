// A list of tensors as one block of memory, which is how an Ascend C kernel receives it. All fields
// are little-endian:
//
//   u64 offset in bytes from the start to the pointer table
//   per tensor: u32 rank, u32 index, u64 shape[rank]
//   per tensor: u64 data pointer
//
// Reading is inline, so it needs no library. A block need not be aligned, and must outlive the
// objects that read it and stay unchanged. Each object is for one thread at a time, and may be
// copied. docs/custom-operators.md has an example.
#ifndef BELAY_LIST_DESC_H_
#define BELAY_LIST_DESC_H_

#include <string.h>

#include "kernel.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "belay needs a little-endian machine"
#endif

BELAY_BEGIN_C

// For a length or a count that is not to be checked.
#define BELAY_LIST_UNCHECKED UINT32_C(0xffffffff)

// A parsed block. A zeroed one is an empty list. Its members are private.
typedef struct belay_list_desc {
  const unsigned char *block;
  uint64_t table_offset;
  uint64_t cursor_offset;  // records differ in size, so the last one found is remembered
  uint32_t cursor;
  uint32_t count;
  uint64_t reserved[2];
} belay_list_desc;

// One member of a list. Zero it before its first use.
typedef struct belay_tensor_desc {
  uint64_t *shape;  // optional, and the caller's: room for the rank, which is at most 25
  void *data;
  uint32_t rank;
  uint32_t index;                     // as the block records it
  const unsigned char *stored_shape;  // private
  uint64_t reserved[2];
} belay_tensor_desc;

// Packs the shapes and addresses of `count` operands of a running kernel, such as a run of
// call->inputs, into a block in the thread's scratch memory. Release it with belay_scratch_pop.
// Strides and types are not part of it. An absent operand has rank 0 and a null pointer.
// `out_length` is optional, and gets the block's size in bytes.
BELAY_API belay_status belay_list_desc_pack(const belay_view *views, int32_t count,
                                            void **out_block, uint32_t *out_length);

// Private: these two read a field at any address.
static inline uint32_t belay_list_desc_u32(const unsigned char *at) {
  uint32_t value;
  memcpy(&value, at, sizeof value);
  return value;
}

static inline uint64_t belay_list_desc_u64(const unsigned char *at) {
  return belay_list_desc_u32(at) | (uint64_t)belay_list_desc_u32(at + 4) << 32;
}

// Parses `block`, reading nothing past `length` bytes, and expecting `count` tensors. Gives false
// and an empty list if the block is null, is cut short, has another count or a rank above 25, or
// if its records do not end exactly at the pointer table.
static inline bool belay_list_desc_init(belay_list_desc *list, const void *block, uint32_t length,
                                        uint32_t count) {
  memset(list, 0, sizeof *list);
  if (!block || length < 8) return false;
  const unsigned char *bytes = (const unsigned char *)block;
  const uint64_t table_offset = belay_list_desc_u64(bytes);
  if (table_offset > length || table_offset % 8 != 0) return false;

  uint64_t offset = 8;
  uint32_t found = 0;
  for (; offset < table_offset && found < count; ++found) {
    const uint64_t rank = belay_list_desc_u32(bytes + offset);
    if (rank > BELAY_MAX_RANK) return false;
    offset += 8 + 8 * rank;
  }
  if (offset != table_offset || (length - table_offset) / 8 < found) return false;
  if (count != BELAY_LIST_UNCHECKED && found != count) return false;

  list->block = bytes;
  list->table_offset = table_offset;
  list->cursor_offset = 8;
  list->count = found;
  return true;
}

static inline uint32_t belay_list_desc_size(const belay_list_desc *list) { return list->count; }

// The data pointer of a member. Null if `index` is out of range.
static inline void *belay_list_desc_data(const belay_list_desc *list, uint32_t index) {
  if (index >= list->count) return NULL;
  const unsigned char *entry = list->block + list->table_offset + 8 * (uint64_t)index;
  return (void *)(uintptr_t)belay_list_desc_u64(entry);
}

// Describes a member, and copies its dimensions to desc->shape unless that is null. If `index` is
// out of range it gives false, rank 0 and a null pointer. Members taken in order cost O(1) each.
static inline bool belay_list_desc_get(belay_list_desc *list, uint32_t index,
                                       belay_tensor_desc *desc) {
  desc->data = belay_list_desc_data(list, index);
  desc->rank = 0;
  desc->index = index;
  if (index >= list->count) return false;

  if (index < list->cursor) {
    list->cursor = 0;
    list->cursor_offset = 8;
  }
  for (; list->cursor < index; ++list->cursor)
    list->cursor_offset += 8 + 8 * belay_list_desc_u32(list->block + list->cursor_offset);
  const unsigned char *record = list->block + list->cursor_offset;
  desc->rank = belay_list_desc_u32(record);
  desc->index = belay_list_desc_u32(record + 4);
  desc->stored_shape = record + 8;
  if (desc->shape) memcpy(desc->shape, desc->stored_shape, desc->rank * sizeof *desc->shape);
  return true;
}

// The size of a dimension, with or without desc->shape. 0 if there is no such dimension.
static inline uint64_t belay_tensor_desc_dim(const belay_tensor_desc *desc, uint32_t dim) {
  return dim < desc->rank ? belay_list_desc_u64(desc->stored_shape + 8 * (size_t)dim) : 0;
}

BELAY_END_C

#endif  // BELAY_LIST_DESC_H_
