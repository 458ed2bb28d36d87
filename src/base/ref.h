// A reference count, embedded as the first member of a shared object.
#ifndef BELAY_BASE_REF_H_
#define BELAY_BASE_REF_H_

#include <stdatomic.h>
#include <stdint.h>

typedef struct belay_ref {
  atomic_int_least64_t count;
  void (*destroy)(struct belay_ref *ref);
} belay_ref;

// Starts the count at one.
static inline void belay_ref_init(belay_ref *ref, void (*destroy)(belay_ref *)) {
  atomic_init(&ref->count, 1);
  ref->destroy = destroy;
}

static inline void belay_ref_retain(belay_ref *ref) {
  atomic_fetch_add_explicit(&ref->count, 1, memory_order_relaxed);
}

// Accepts null. Acquire-release makes every owner's writes visible to the one that destroys.
static inline void belay_ref_release(belay_ref *ref) {
  if (ref && atomic_fetch_sub_explicit(&ref->count, 1, memory_order_acq_rel) == 1)
    ref->destroy(ref);
}

#endif  // BELAY_BASE_REF_H_
