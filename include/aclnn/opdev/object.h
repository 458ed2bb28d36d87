// What the descriptor classes share. Each is standard-layout over one C struct, its member `c`, so
// a handle that C made is such an object, and the reverse.
#ifndef OPDEV_OBJECT_H_
#define OPDEV_OBJECT_H_

#include "../../belay/text.h"
#include "ascend_string.h"

#define BELAY_FACE __attribute__((may_alias))

// The C structs point into themselves.
#define BELAY_PINNED(name)                \
  name(const name &) = delete;            \
  name(name &&) = delete;                 \
  name &operator=(const name &) = delete; \
  name &operator=(name &&) = delete

namespace op::internal {

// These two keep null as null.
template <class Face>
Face *Wrap(const void *c) {
  return static_cast<Face *>(const_cast<void *>(c));
}

template <class Face>
auto *Unwrap(const Face *face) {
  return Wrap<decltype(Face::c)>(face);
}

inline ge::AscendString Describe(const void *handle) {
  ge::AscendString text(belay_describe(handle, 0, nullptr), '\0');
  belay_describe(handle, text.size() + 1, text.data());
  return text;
}

}  // namespace op::internal

#endif  // OPDEV_OBJECT_H_
