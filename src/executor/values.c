#include "belay/values.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "belay/expect.h"
#include "executor/handle.h"

belay_status belay_scalar_init(belay_scalar *scalar, const void *value, aclDataType dtype) {
  *scalar = (belay_scalar){.object = {BELAY_MAGIC_SCALAR, BELAY_OWNER_CALLER}, .dtype = ACL_FLOAT};
  BELAY_TRY(belay_pointer_check(value, "value"));
  BELAY_TRY(belay_expect_dtype_value("dataType", dtype, BELAY_CONVERTIBLE));
  scalar->dtype = dtype;
  memcpy(scalar->bits, value, (size_t)belay_dtype_size(dtype));
  return BELAY_OK;
}

void belay_scalar_deinit(belay_scalar *scalar) { scalar->object.magic = BELAY_MAGIC_DEAD; }

belay_status belay_scalar_to(const belay_scalar *scalar, aclDataType dtype, void *out_value) {
  BELAY_TRY(belay_handle_check(scalar, BELAY_MAGIC_SCALAR, "scalar"));
  return belay_convert(scalar->bits, scalar->dtype, 1, dtype, out_value);
}

double belay_scalar_to_f64(const belay_scalar *scalar) {
  double value = 0;
  (void)belay_scalar_to(scalar, ACL_DOUBLE, &value);
  return value;
}

int64_t belay_scalar_to_i64(const belay_scalar *scalar) {
  int64_t value = 0;
  (void)belay_scalar_to(scalar, ACL_INT64, &value);
  return value;
}

// Copies `count` items to `small` if they fit there, and otherwise to the heap.
static belay_status copy_items(const void *items, uint64_t count, size_t item_bytes, void *small,
                               size_t small_bytes, void **out_copy) {
  if (count > BELAY_MAX_LIST_LENGTH)
    return belay_fail(BELAY_INVALID_ARGUMENT, "size is %" PRIu64 ", but the limit is %d", count,
                      BELAY_MAX_LIST_LENGTH);
  if (count > 0) BELAY_TRY(belay_pointer_check(items, "value"));
  const size_t size_bytes = count * item_bytes;
  void *copy = size_bytes <= small_bytes ? small : malloc(size_bytes);
  if (!copy)
    return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory for %" PRIu64 " items", count);
  if (count > 0) memcpy(copy, items, size_bytes);
  *out_copy = copy;
  return BELAY_OK;
}

belay_status belay_array_init(belay_array *array, const void *values, uint64_t count,
                              aclDataType dtype) {
  *array = (belay_array){
      .object = {BELAY_MAGIC_ARRAY, BELAY_OWNER_CALLER}, .dtype = dtype, .data = array->small};
  BELAY_TRY(belay_expect_dtype_value("dtype", dtype, BELAY_CONVERTIBLE));
  BELAY_TRY(copy_items(values, count, (size_t)belay_dtype_size(dtype), array->small,
                       sizeof array->small, &array->data));
  array->count = (int64_t)count;
  return BELAY_OK;
}

void belay_array_deinit(belay_array *array) {
  if (array->data != array->small) free(array->data);
  *array = (belay_array){.object = {BELAY_MAGIC_DEAD, array->object.owner}};
}

belay_status belay_list_init(belay_list *list, belay_magic magic, const void *const *items,
                             uint64_t count) {
  *list = (belay_list){.object = {magic, BELAY_OWNER_CALLER}, .items = list->small};
  void *copy = NULL;
  BELAY_TRY(copy_items(items, count, sizeof *items, list->small, sizeof list->small, &copy));
  list->items = copy;
  list->count = (int64_t)count;
  return BELAY_OK;
}

void belay_list_deinit(belay_list *list) {
  if (list->items != list->small) free(list->items);
  *list = (belay_list){.object = {BELAY_MAGIC_DEAD, list->object.owner}};
}
