// The books are only a hint, so every access is relaxed. A thread of the program that blocks or
// ends stays in them until another takes its core, which costs that one a needless move.
#include "base/cores.h"

#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>

#include "base/clock.h"

// Where other processes fill the cores, moving is of no use. This keeps its cost under 1%.
enum { NS_BETWEEN_MOVES = 4000000 };

typedef struct tenant {
  int core;  // where it last checked in
  int64_t moved_ns;
} tenant;

static _Thread_local tenant self;
static struct { alignas(64) _Atomic(const tenant *) tenant; } cores[CPU_SETSIZE];

static const tenant *tenant_of(int core) {
  return atomic_load_explicit(&cores[core].tenant, memory_order_relaxed);
}

void belay_cores_check_out(void) {
  if (tenant_of(self.core) == &self)
    atomic_store_explicit(&cores[self.core].tenant, NULL, memory_order_relaxed);
}

static bool move_to_a_free_core(void) {
  const int64_t now_ns = belay_now_ns();
  if (now_ns - self.moved_ns < NS_BETWEEN_MOVES) return false;
  self.moved_ns = now_ns;
  cpu_set_t allowed, unused, found;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return false;
  unused = allowed;
  for (int core = 0; core < CPU_SETSIZE; ++core)
    if (CPU_ISSET(core, &allowed) && tenant_of(core)) CPU_CLR(core, &unused);
  if (CPU_COUNT(&unused) == 0 || sched_setaffinity(0, sizeof unused, &unused) != 0) return false;
  // Unless the program has set another meanwhile.
  if (sched_getaffinity(0, sizeof found, &found) != 0 || CPU_EQUAL(&found, &unused))
    (void)sched_setaffinity(0, sizeof allowed, &allowed);
  return true;
}

void belay_cores_check_in(bool may_move) {
  const int core = sched_getcpu();
  if (core < 0 || core >= CPU_SETSIZE || tenant_of(core) == &self) return;
  belay_cores_check_out();
  if (may_move && tenant_of(core) && move_to_a_free_core()) {
    belay_cores_check_in(false);
    return;
  }
  self.core = core;
  atomic_store_explicit(&cores[core].tenant, &self, memory_order_relaxed);
}
