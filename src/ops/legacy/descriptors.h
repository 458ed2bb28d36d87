// What the handles of the legacy single-operator interface stand for.
#ifndef BELAY_OPS_LEGACY_DESCRIPTORS_H_
#define BELAY_OPS_LEGACY_DESCRIPTORS_H_

#include "acl/acl_op.h"
#include "belay/shape.h"

// A dense tensor, as the program thinks of it and as it is stored.
typedef struct belay_legacy_desc {
  aclDataType dtype;
  aclFormat format;
  aclFormat storage_format;
  aclMemType placement;
  belay_shape shape;
  belay_shape storage_shape;
  char name[128];
} belay_legacy_desc;

typedef struct belay_legacy_buffer {
  void *data;
  size_t size_bytes;
} belay_legacy_buffer;

// The bytes of its storage; 0 if a dimension is unknown.
size_t belay_legacy_desc_size_bytes(const belay_legacy_desc *desc);

#endif  // BELAY_OPS_LEGACY_DESCRIPTORS_H_
