// The attributes of a legacy operator. They are plain words, so that they can be part of a plan's
// key.
#ifndef BELAY_OPS_LEGACY_ATTRIBUTES_H_
#define BELAY_OPS_LEGACY_ATTRIBUTES_H_

#include "acl/acl_op.h"
#include "belay/values.h"

enum { BELAY_MAX_ATTRIBUTES = 32, BELAY_MAX_ATTRIBUTE_VALUES = 8 };

typedef struct belay_attribute_entry {
  char name[32];
  int64_t count;  // of `integers`; -1 for a value that no operator here could read
  int64_t integers[BELAY_MAX_ATTRIBUTE_VALUES];
  double real;
  char text[16];
} belay_attribute_entry;

typedef struct belay_attributes {
  int64_t count;
  belay_attribute_entry entries[BELAY_MAX_ATTRIBUTES];
} belay_attributes;

// Adds or replaces the list `name`.
belay_status belay_attributes_set_ints(belay_attributes *attributes, const char *name,
                                       const int64_t *values, int64_t count);

// Each of these gives `fallback`, or an empty list, for an attribute that is not set.
belay_ints belay_attribute_ints(const belay_attributes *attributes, const char *name);
int64_t belay_attribute_int(const belay_attributes *attributes, const char *name, int64_t fallback);
double belay_attribute_real(const belay_attributes *attributes, const char *name, double fallback);
const char *belay_attribute_text(const belay_attributes *attributes, const char *name,
                                 const char *fallback);

#endif  // BELAY_OPS_LEGACY_ATTRIBUTES_H_
