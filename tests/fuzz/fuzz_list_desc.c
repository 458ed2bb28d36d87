// A libFuzzer target for the tensor-list parser: `make fuzz-list`.
//
// Beyond what the sanitizers see, the parser must agree with a second reading of the layout on
// which blocks are valid, and on every field of those that are.
#include <stdlib.h>

#include "belay/list_desc.h"

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

enum { MAX_SIZE = 4096 };

static uint64_t little_endian(const uint8_t *at, int size) {
  uint64_t value = 0;
  while (size-- > 0) value = value << 8 | at[size];
  return value;
}

// The number of tensors, or -1 for a bad block.
static int64_t find_records(const uint8_t *block, size_t size, size_t *out_starts) {
  if (size < 8) return -1;
  const uint64_t table = little_endian(block, 8);
  size_t at = 8;
  int64_t count = 0;
  while (at != table) {
    if (at + 8 > size || little_endian(block + at, 4) > 25) return -1;
    out_starts[count++] = at;
    at += 8 * (1 + little_endian(block + at, 4));
  }
  return at + 8 * (size_t)count <= size ? count : -1;
}

static void check_member(belay_list_desc *list, const uint8_t *block, const size_t *starts,
                         uint32_t index) {
  uint64_t shape[BELAY_MAX_RANK];
  belay_tensor_desc desc = {.shape = shape};
  const bool exists = index < belay_list_desc_size(list);
  REQUIRE(belay_list_desc_get(list, index, &desc) == exists);
  REQUIRE(belay_list_desc_data(list, index) == desc.data);
  REQUIRE(belay_tensor_desc_dim(&desc, desc.rank) == 0);
  if (!exists) {
    REQUIRE(!desc.data && desc.rank == 0);
    return;
  }
  const uint8_t *record = block + starts[index];
  REQUIRE(desc.rank == little_endian(record, 4) && desc.index == little_endian(record + 4, 4));
  REQUIRE((uintptr_t)desc.data == little_endian(block + little_endian(block, 8) + 8 * index, 8));
  for (uint32_t d = 0; d < desc.rank; ++d)
    REQUIRE(shape[d] == little_endian(record + 8 + 8 * d, 8) &&
            shape[d] == belay_tensor_desc_dim(&desc, d));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// The first byte is the expected count, or 255 for none. The block after it is not aligned.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 0 || size > MAX_SIZE) return 0;
  const uint32_t expected = data[0] == 255 ? BELAY_LIST_UNCHECKED : data[0];
  const uint8_t *block = data + 1;
  size_t starts[MAX_SIZE / 8];
  const int64_t count = find_records(block, size - 1, starts);
  const bool valid = count >= 0 && (expected == BELAY_LIST_UNCHECKED || expected == count);

  belay_list_desc list;
  REQUIRE(belay_list_desc_init(&list, block, (uint32_t)size - 1, expected) == valid);
  REQUIRE(belay_list_desc_size(&list) == (valid ? count : 0));
  for (uint32_t index = 0; index <= belay_list_desc_size(&list); ++index)
    check_member(&list, block, starts, index);
  for (size_t i = 0; i < size && i < 4; ++i) check_member(&list, block, starts, data[size - 1 - i]);

  // A valid block needs no length.
  if (valid) {
    REQUIRE(belay_list_desc_init(&list, block, BELAY_LIST_UNCHECKED, BELAY_LIST_UNCHECKED));
    REQUIRE(belay_list_desc_size(&list) == count);
  }
  return 0;
}
