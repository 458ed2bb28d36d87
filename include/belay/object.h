// The tag at the start of every descriptor and executor.
#ifndef BELAY_OBJECT_H_
#define BELAY_OBJECT_H_

#include <stdint.h>

typedef enum belay_magic {
  BELAY_MAGIC_TENSOR = 0x626c5465,
  BELAY_MAGIC_SCALAR = 0x626c5363,
  BELAY_MAGIC_ARRAY = 0x626c4172,
  BELAY_MAGIC_TENSOR_LIST = 0x626c544c,
  BELAY_MAGIC_SCALAR_LIST = 0x626c534c,
  BELAY_MAGIC_EXECUTOR = 0x626c4578,
  BELAY_MAGIC_DEAD = 0x626c4465,
} belay_magic;

// Who ends an object's life.
typedef enum belay_owner {
  BELAY_OWNER_CALLER,    // it lies in the caller's storage, between init and deinit
  BELAY_OWNER_LIBRARY,   // a create call made it, and a destroy call ends it
  BELAY_OWNER_EXECUTOR,  // it lives as long as the executor that made it
} belay_owner;

typedef struct belay_object {
  uint32_t magic;  // belay_magic
  uint32_t owner;  // belay_owner
} belay_object;

// Members of one list or array.
#define BELAY_MAX_LIST_LENGTH (1 << 20)

#endif  // BELAY_OBJECT_H_
