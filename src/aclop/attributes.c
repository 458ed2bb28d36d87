// Clients set attributes before they name the operator, so any value must be taken.
#include "aclop/attributes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "runtime/api.h"
#include "runtime/handle.h"

typedef struct entry {
  char name[48];
  int64_t kind, count;
  int64_t values[];
} entry;

size_t belay_attribute_size_bytes(int64_t kind, int64_t count) {
  const int64_t words = kind == BELAY_ATTRIBUTE_TEXT ? belay_ceil_div(count, 8) : count;
  return sizeof(entry) + (size_t)words * sizeof(int64_t);
}

static entry *find(const belay_bytes *attributes, const char *name) {
  for (size_t offset = 0; offset < attributes->size;) {
    entry *e = (entry *)((char *)attributes->data + offset);
    if (strncmp(e->name, name, sizeof e->name - 1) == 0) return e;
    offset += belay_attribute_size_bytes(e->kind, e->count);
  }
  return NULL;
}

void *belay_attributes_put(belay_bytes *attributes, const char *name, belay_attribute_kind kind,
                           int64_t count) {
  const size_t size_bytes = belay_attribute_size_bytes(kind, count);
  if (attributes->capacity - attributes->size < size_bytes &&
      !belay_bytes_reserve(attributes, size_bytes))
    return NULL;
  entry *old = find(attributes, name);
  if (old) {
    const size_t old_bytes = belay_attribute_size_bytes(old->kind, old->count);
    attributes->size -= old_bytes;
    memmove(old, (char *)old + old_bytes,
            attributes->size - (size_t)((char *)old - (char *)attributes->data));
  }
  entry *added = memset((char *)attributes->data + attributes->size, 0, size_bytes);
  attributes->size += size_bytes;
  (void)snprintf(added->name, sizeof added->name, "%s", name);
  added->kind = kind;
  added->count = count;
  return added->values;
}

belay_attribute belay_attributes_find(const belay_bytes *attributes, const char *name) {
  const entry *e = find(attributes, name);
  if (!e) return (belay_attribute){.name = name};
  return (belay_attribute){e->name, (belay_attribute_kind)e->kind, e->count, e->values};
}

double belay_attribute_number(belay_attribute attribute, int64_t index) {
  return attribute.kind == BELAY_ATTRIBUTE_REALS
             ? ((const double *)attribute.values)[index]
             : (double)((const int64_t *)attribute.values)[index];
}

aclopAttr *aclopCreateAttr(void) {
  static const belay_bytes none;
  void *handle = NULL;
  (void)BELAY_API_RESULT(belay_handle_box(BELAY_HANDLE_ATTRIBUTES, &none, sizeof none, &handle));
  return handle;
}

void aclopDestroyAttr(const aclopAttr *attr) {
  void *object = NULL;
  if (attr)
    (void)BELAY_API_RESULT(belay_handle_unbox(attr, BELAY_HANDLE_ATTRIBUTES, "attr", &object));
  if (object) belay_bytes_deinit(object);
  free(object);
}

// `dtype` is that of the values: ACL_STRING for the bytes of a text, and undefined for nested ones.
static belay_status set(const aclopAttr *attr, const char *attrName, int64_t numValues,
                        const void *values, aclDataType dtype) {
  belay_bytes *attributes = NULL;
  BELAY_TRY(BELAY_HANDLE_FIND(attr, BELAY_HANDLE_ATTRIBUTES, &attributes));
  BELAY_TRY(BELAY_NOT_NULL(attrName));
  BELAY_TRY(BELAY_IN_RANGE(numValues, 0, INT32_MAX));
  if (numValues > 0) BELAY_TRY(BELAY_NOT_NULL(values));
  const belay_attribute_kind kind = dtype == ACL_DT_UNDEFINED ? BELAY_ATTRIBUTE_NESTED
                                    : dtype == ACL_STRING     ? BELAY_ATTRIBUTE_TEXT
                                    : dtype == ACL_FLOAT      ? BELAY_ATTRIBUTE_REALS
                                                              : BELAY_ATTRIBUTE_INTEGERS;
  const int64_t count = kind == BELAY_ATTRIBUTE_NESTED ? 0 : numValues;
  void *room = belay_attributes_put(attributes, attrName, kind, count);
  if (!room) return BELAY_OUT_OF_MEMORY;
  if (count == 0) return BELAY_OK;
  if (kind != BELAY_ATTRIBUTE_TEXT)
    return belay_convert(values, dtype, count, dtype == ACL_FLOAT ? ACL_DOUBLE : ACL_INT64, room);
  memcpy(room, values, (size_t)count);
  return BELAY_OK;
}

aclError aclopSetAttrBool(aclopAttr *attr, const char *attrName, uint8_t attrValue) {
  return BELAY_API_RESULT(set(attr, attrName, 1, &(int64_t){attrValue != 0}, ACL_INT64));
}

aclError aclopSetAttrInt(aclopAttr *attr, const char *attrName, int64_t attrValue) {
  return BELAY_API_RESULT(set(attr, attrName, 1, &attrValue, ACL_INT64));
}

aclError aclopSetAttrDataType(aclopAttr *attr, const char *attrName, aclDataType attrValue) {
  return BELAY_API_RESULT(set(attr, attrName, 1, &(int64_t){attrValue}, ACL_INT64));
}

aclError aclopSetAttrFloat(aclopAttr *attr, const char *attrName, float attrValue) {
  return BELAY_API_RESULT(set(attr, attrName, 1, &attrValue, ACL_FLOAT));
}

aclError aclopSetAttrString(aclopAttr *attr, const char *attrName, const char *attrValue) {
  BELAY_API_TRY(BELAY_NOT_NULL(attrValue));
  return BELAY_API_RESULT(
      set(attr, attrName, (int64_t)strlen(attrValue) + 1, attrValue, ACL_STRING));
}

aclError aclopSetAttrListInt(aclopAttr *attr, const char *attrName, int numValues,
                             const int64_t *values) {
  return BELAY_API_RESULT(set(attr, attrName, numValues, values, ACL_INT64));
}

aclError aclopSetAttrListBool(aclopAttr *attr, const char *attrName, int numValues,
                              const uint8_t *values) {
  return BELAY_API_RESULT(set(attr, attrName, numValues, values, ACL_UINT8));
}

aclError aclopSetAttrListFloat(aclopAttr *attr, const char *attrName, int numValues,
                               const float *values) {
  return BELAY_API_RESULT(set(attr, attrName, numValues, values, ACL_FLOAT));
}

aclError aclopSetAttrListDataType(aclopAttr *attr, const char *attrName, int numValues,
                                  const aclDataType values[]) {
  return BELAY_API_RESULT(set(attr, attrName, numValues, values, ACL_INT32));
}

aclError aclopSetAttrListString(aclopAttr *attr, const char *attrName, int numValues,
                                const char **values) {
  return BELAY_API_RESULT(set(attr, attrName, numValues, (const void *)values, ACL_DT_UNDEFINED));
}

aclError aclopSetAttrListListInt(aclopAttr *attr, const char *attrName, int numLists,
                                 const int *numValues, const int64_t *const values[]) {
  if (numLists > 0) BELAY_API_TRY(BELAY_NOT_NULL(numValues));
  return BELAY_API_RESULT(set(attr, attrName, numLists, (const void *)values, ACL_DT_UNDEFINED));
}
