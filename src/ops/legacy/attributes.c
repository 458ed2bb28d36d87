// Clients set attributes before they name the operator, so any value must be taken, for the call
// that follows to say which operator is missing.
#include "ops/legacy/attributes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/api.h"
#include "runtime/handle.h"

static const belay_attribute_entry *find(const belay_attributes *attributes, const char *name) {
  for (int64_t i = 0; i < attributes->count; ++i)
    if (strncmp(attributes->entries[i].name, name, sizeof attributes->entries[i].name - 1) == 0)
      return &attributes->entries[i];
  return NULL;
}

static belay_status put(belay_attributes *attributes, const char *name,
                        belay_attribute_entry entry) {
  belay_attribute_entry *place = (belay_attribute_entry *)find(attributes, name);
  if (!place && attributes->count == BELAY_MAX_ATTRIBUTES)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                      "attrName is \"%.100s\", but attr already has the limit of %d attributes",
                      name, BELAY_MAX_ATTRIBUTES);
  (void)snprintf(entry.name, sizeof entry.name, "%s", name);
  *(place ? place : &attributes->entries[attributes->count++]) = entry;
  return BELAY_OK;
}

static belay_attribute_entry list_of(const int64_t *values, int64_t count) {
  belay_attribute_entry entry = {.count = count <= BELAY_MAX_ATTRIBUTE_VALUES ? count : -1};
  for (int64_t i = 0; values && i < entry.count; ++i) entry.integers[i] = values[i];
  return entry;
}

belay_status belay_attributes_set_ints(belay_attributes *attributes, const char *name,
                                       const int64_t *values, int64_t count) {
  return put(attributes, name, list_of(values, count));
}

belay_ints belay_attribute_ints(const belay_attributes *attributes, const char *name) {
  const belay_attribute_entry *entry = find(attributes, name);
  return (belay_ints){entry ? entry->integers : NULL, entry ? entry->count : 0, name};
}

int64_t belay_attribute_int(const belay_attributes *attributes, const char *name,
                            int64_t fallback) {
  const belay_attribute_entry *entry = find(attributes, name);
  return entry ? entry->integers[0] : fallback;
}

double belay_attribute_real(const belay_attributes *attributes, const char *name, double fallback) {
  const belay_attribute_entry *entry = find(attributes, name);
  return entry ? entry->real : fallback;
}

const char *belay_attribute_text(const belay_attributes *attributes, const char *name,
                                 const char *fallback) {
  const belay_attribute_entry *entry = find(attributes, name);
  return entry ? entry->text : fallback;
}

aclopAttr *aclopCreateAttr(void) {
  static const belay_attributes none;
  void *handle = NULL;
  (void)BELAY_API_RESULT(belay_handle_box(BELAY_HANDLE_ATTRIBUTES, &none, sizeof none, &handle));
  return handle;
}

void aclopDestroyAttr(const aclopAttr *attr) {
  void *object = NULL;
  if (attr)
    (void)BELAY_API_RESULT(belay_handle_unbox(attr, BELAY_HANDLE_ATTRIBUTES, "attr", &object));
  free(object);
}

static belay_status set(const aclopAttr *attr, const char *attrName, int numValues,
                        const void *values, belay_attribute_entry entry) {
  belay_attributes *attributes = NULL;
  BELAY_TRY(BELAY_HANDLE_FIND(attr, BELAY_HANDLE_ATTRIBUTES, &attributes));
  BELAY_TRY(BELAY_NOT_NULL(attrName));
  BELAY_TRY(BELAY_IN_RANGE(numValues, 0, INT32_MAX));
  if (numValues > 0) BELAY_TRY(BELAY_NOT_NULL(values));
  return put(attributes, attrName, entry);
}

static belay_status set_integer(const aclopAttr *attr, const char *attrName, int64_t value) {
  return set(attr, attrName, 0, NULL, list_of(&value, 1));
}

static const belay_attribute_entry unreadable = {.count = -1};

aclError aclopSetAttrBool(aclopAttr *attr, const char *attrName, uint8_t attrValue) {
  return BELAY_API_RESULT(set_integer(attr, attrName, attrValue != 0));
}

aclError aclopSetAttrInt(aclopAttr *attr, const char *attrName, int64_t attrValue) {
  return BELAY_API_RESULT(set_integer(attr, attrName, attrValue));
}

aclError aclopSetAttrDataType(aclopAttr *attr, const char *attrName, aclDataType attrValue) {
  return BELAY_API_RESULT(set_integer(attr, attrName, attrValue));
}

aclError aclopSetAttrFloat(aclopAttr *attr, const char *attrName, float attrValue) {
  return BELAY_API_RESULT(
      set(attr, attrName, 0, NULL, (belay_attribute_entry){.count = -1, .real = attrValue}));
}

aclError aclopSetAttrString(aclopAttr *attr, const char *attrName, const char *attrValue) {
  belay_attribute_entry entry = unreadable;
  if (attrValue) (void)snprintf(entry.text, sizeof entry.text, "%s", attrValue);
  return BELAY_API_RESULT(set(attr, attrName, 1, attrValue, entry));
}

aclError aclopSetAttrListInt(aclopAttr *attr, const char *attrName, int numValues,
                             const int64_t *values) {
  return BELAY_API_RESULT(set(attr, attrName, numValues, values, list_of(values, numValues)));
}

aclError aclopSetAttrListBool(aclopAttr *attr, const char *attrName, int numValues,
                              const uint8_t *values) {
  return BELAY_API_RESULT(set(attr, attrName, numValues, values, unreadable));
}

aclError aclopSetAttrListFloat(aclopAttr *attr, const char *attrName, int numValues,
                               const float *values) {
  return BELAY_API_RESULT(set(attr, attrName, numValues, values, unreadable));
}

aclError aclopSetAttrListListInt(aclopAttr *attr, const char *attrName, int numLists,
                                 const int *numValues, const int64_t *const values[]) {
  if (numLists > 0) BELAY_API_TRY(BELAY_NOT_NULL(numValues));
  return BELAY_API_RESULT(set(attr, attrName, numLists, (const void *)values, unreadable));
}
