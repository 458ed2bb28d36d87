#include "belay/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

belay_text belay_dtype_symbol(aclDataType dtype) {
  if (dtype == ACL_FLOAT) return (belay_text){"FLOAT"};
  if (dtype == ACL_DOUBLE) return (belay_text){"DOUBLE"};
  if (dtype == ACL_BF16) return (belay_text){"BF16"};
  belay_text result = {""};
  const char *name = belay_dtype_name(dtype);
  for (size_t i = 0; name[i]; ++i) result.text[i] = (char)toupper((unsigned char)name[i]);
  return result;
}

typedef struct writer {
  char *text;
  size_t capacity;
  size_t length;
} writer;

static BELAY_PRINTF(2, 3) void put(writer *w, const char *format, ...) {
  const bool has_room = w->length < w->capacity;
  va_list arguments;
  va_start(arguments, format);
  const int added = vsnprintf(has_room ? w->text + w->length : NULL,
                              has_room ? w->capacity - w->length : 0, format, arguments);
  va_end(arguments);
  if (added > 0) w->length += (size_t)added;
}

// The fewest digits that read back as the same float, or double.
static void put_real(writer *w, double value, bool is_double) {
  char digits[32];
  for (int precision = 6; precision <= 17; ++precision) {
    (void)snprintf(digits, sizeof digits, "%.*g", precision, value);
    if ((is_double ? strtod(digits, NULL) : strtof(digits, NULL)) == value) break;
  }
  put(w, "%s", digits);
}

static void put_value(writer *w, const void *value, aclDataType dtype) {
  double parts[2] = {0, 0};
  int64_t whole = 0;
  (void)belay_convert(value, dtype, 1, ACL_COMPLEX128, parts);
  (void)belay_convert(value, dtype, 1, ACL_INT64, &whole);
  if (dtype == ACL_BOOL) {
    put(w, "%s", whole ? "true" : "false");
  } else if (belay_dtype_in(dtype, BELAY_COMPLEXES)) {
    put(w, "(");
    put_real(w, parts[0], dtype == ACL_COMPLEX128);
    put(w, ", ");
    put_real(w, parts[1], dtype == ACL_COMPLEX128);
    put(w, ")");
  } else if (belay_dtype_in(dtype, BELAY_FLOATS)) {
    put_real(w, parts[0], dtype == ACL_DOUBLE);
  } else {
    put(w, dtype == ACL_UINT64 ? "%" PRIu64 : "%" PRId64, whole);
  }
}

static void put_values(writer *w, const void *values, aclDataType dtype, int64_t count) {
  put(w, "[");
  for (int64_t i = 0; i < count; ++i) {
    put(w, "%s", i ? ", " : "");
    put_value(w, (const char *)values + i * belay_dtype_size(dtype), dtype);
  }
  put(w, "]");
}

static void put_tensor(writer *w, const belay_tensor *tensor) {
  belay_tensor_refresh(tensor);
  put(w, "tensor(%s ", belay_dtype_name(tensor->dtype));
  put_values(w, tensor->shape.dims, ACL_INT64, tensor->shape.rank);
  put(w, ", strides ");
  put_values(w, tensor->strides, ACL_INT64, tensor->shape.rank);
  put(w, ", offset %" PRId64 ", %s, ", tensor->offset, belay_format_symbol(tensor->storage_format));
  if (tensor->storage->placement == BELAY_ON_HOST)
    put(w, "on the host)");
  else if (tensor->storage->from_workspace)
    put(w, "in the workspace)");
  else
    put(w, "at 0x%" PRIxPTR ")", (uintptr_t)tensor->storage->address);
}

static void put_handle(writer *w, const void *handle, bool is_member) {
  const uint32_t magic = handle ? ((const belay_object *)handle)->magic : 0;
  const belay_scalar *scalar = handle;
  const belay_array *array = handle;
  const belay_list *list = handle;
  if (magic == BELAY_MAGIC_TENSOR) {
    put_tensor(w, handle);
  } else if (magic == BELAY_MAGIC_SCALAR) {
    put(w, "%s(", belay_dtype_name(scalar->dtype));
    put_value(w, scalar->bits, scalar->dtype);
    put(w, ")");
  } else if (magic == BELAY_MAGIC_ARRAY) {
    put_values(w, array->data, array->dtype, array->count);
  } else if (!is_member && (magic == BELAY_MAGIC_TENSOR_LIST || magic == BELAY_MAGIC_SCALAR_LIST)) {
    put(w, "[");
    for (int64_t i = 0; i < list->count; ++i) {
      put(w, "%s", i ? ", " : "");
      put_handle(w, list->items[i], true);
    }
    put(w, "]");
  } else {
    put(w, "%s", handle ? "not a live descriptor" : "null");
  }
}

size_t belay_describe(const void *handle, size_t capacity, char *out_text) {
  writer w = {out_text, out_text ? capacity : 0, 0};
  put_handle(&w, handle, false);
  return w.length;
}

void belay_list_item(const char *list, size_t index, size_t capacity, char *out_text) {
  for (; index > 0 && strchr(list, ','); --index) list = strchr(list, ',') + 1;
  list += strspn(list, " ");
  (void)snprintf(out_text, capacity, "%.*s", (int)strcspn(list, ","), list);
}
