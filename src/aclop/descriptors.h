// What the handles of the legacy single-operator interface stand for.
#ifndef BELAY_ACLOP_DESCRIPTORS_H_
#define BELAY_ACLOP_DESCRIPTORS_H_

#include "acl/acl_op.h"
#include "belay/shape.h"

typedef struct belay_aclop_buffer {
  void *data;
  size_t size_bytes;
} belay_aclop_buffer;

// A dense tensor, as the program thinks of it and as it is stored.
typedef struct belay_aclop_desc {
  aclDataType dtype;
  aclFormat format;
  aclFormat storage_format;
  aclMemType placement;
  belay_shape shape;
  belay_shape storage_shape;
  belay_aclop_buffer constant;  // its own copy of the values, if it has been given any
  char name[128];
} belay_aclop_desc;

// The bytes of its storage; 0 if a dimension is unknown.
size_t belay_aclop_desc_size_bytes(const belay_aclop_desc *desc);

#endif  // BELAY_ACLOP_DESCRIPTORS_H_
