// The bounds-checked functions that the host side of a kernel uses. Each gives EOK, or an error
// number after which the destination holds zeros.
#ifndef BELAY_SECUREC_H_
#define BELAY_SECUREC_H_

#include <errno.h>
#include <string.h>

#ifndef EOK
#define EOK 0
#endif

typedef int errno_t;

static inline errno_t memset_s(void *to, size_t capacity, int value, size_t count) {
  if (!to) return EINVAL;
  memset(to, count <= capacity ? value : 0, count <= capacity ? count : capacity);
  return count <= capacity ? EOK : ERANGE;
}

static inline errno_t memmove_s(void *to, size_t capacity, const void *from, size_t count) {
  if (!to) return EINVAL;
  if (!from || count > capacity) {
    memset(to, 0, capacity);
    return from ? ERANGE : EINVAL;
  }
  memmove(to, from, count);
  return EOK;
}

static inline errno_t memcpy_s(void *to, size_t capacity, const void *from, size_t count) {
  return memmove_s(to, capacity, from, count);
}

#endif  // BELAY_SECUREC_H_
