// The attributes of a legacy operator. They lie end to end in plain words, so that they can be part
// of a plan's key.
#ifndef BELAY_ACLOP_ATTRIBUTES_H_
#define BELAY_ACLOP_ATTRIBUTES_H_

#include "acl/acl_op.h"
#include "base/bytes.h"
#include "belay/values.h"

typedef enum belay_attribute_kind {
  BELAY_ATTRIBUTE_UNSET,
  BELAY_ATTRIBUTE_INTEGERS,  // int64; also bools and types
  BELAY_ATTRIBUTE_REALS,     // double
  BELAY_ATTRIBUTE_TEXT,
  BELAY_ATTRIBUTE_NESTED,  // a list of lists or of strings, which no operator here reads
} belay_attribute_kind;

// A view of one. A number is a list of one, and a text counts its terminator.
typedef struct belay_attribute {
  const char *name;
  belay_attribute_kind kind;
  int64_t count;
  const void *values;
} belay_attribute;

// The room that one takes.
size_t belay_attribute_size_bytes(int64_t kind, int64_t count);

// Adds or replaces an attribute, and gives the zeroed room for its values. Null, with the message
// set, if memory is exhausted. A name counts up to its 47th byte.
void *belay_attributes_put(belay_bytes *attributes, const char *name, belay_attribute_kind kind,
                           int64_t count);

belay_attribute belay_attributes_find(const belay_bytes *attributes, const char *name);

// Entry `index` of a list of numbers.
double belay_attribute_number(belay_attribute attribute, int64_t index);

#endif  // BELAY_ACLOP_ATTRIBUTES_H_
