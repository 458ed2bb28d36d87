// The C library's unwinder takes microseconds per stack, and an operator needs about seven stacks.
// So each unwinding leaves a trail: where on the thread's stack its return addresses lay. A later
// call at the same depth follows that trail while the words agree. The first that differs leads to
// another trail, which agrees that far, and so on. A frame that aligns itself can have another size
// at the same depth. The word is then no return address, and says nothing of which trail is next.
#include "check/stack.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

#include "base/library.h"
#include "base/table.h"
#include "check/python.h"
#include "check/ranges.h"

enum {
  MAX_FRAMES = 40,
  BRIEF_FRAMES = 14,
  MAX_STACKS = 1 << 15,
  MAX_PAIRS = 1 << 18,
  MAX_TRAILS = 1 << 15,
  MAX_NAMES = 1 << 14
};

typedef struct trail {
  const belay_stack *stack;
  int count;
  struct {
    uintptr_t word;
    uintptr_t address;  // that it held
  } steps[];
} trail;

static struct {
  _Unwind_Reason_Code (*backtrace)(_Unwind_Trace_Fn visit, void *context);
  uintptr_t (*get_ip)(struct _Unwind_Context *frame);
  uintptr_t (*get_cfa)(struct _Unwind_Context *frame);
  uintptr_t (*get_register)(struct _Unwind_Context *frame, int number);
} unwinder;

static belay_range own_code;  // empty if belay is part of the program
static belay_table stacks;
static belay_table pairs;  // of a native stack and a Python one
static belay_table trails;
static belay_table names;

static int find_own_code(struct dl_phdr_info *module, size_t size, void *unused) {
  (void)size;
  (void)unused;
  for (int i = 0; module->dlpi_name[0] && i < module->dlpi_phnum; ++i) {
    const uintptr_t begin = module->dlpi_addr + module->dlpi_phdr[i].p_vaddr;
    const belay_range segment = {begin, begin + module->dlpi_phdr[i].p_memsz};
    if (module->dlpi_phdr[i].p_type == PT_LOAD &&
        (uintptr_t)belay_stacks_start - begin < belay_range_bytes(segment))
      own_code = segment;
  }
  return 0;
}

void belay_stacks_start(void) {
  dl_iterate_phdr(find_own_code, NULL);
  belay_library library = {
      .files = (const char *const[]){"libgcc_s.so.1", NULL},
      .symbols = (const char *const[]){"_Unwind_Backtrace", "_Unwind_GetIP", "_Unwind_GetCFA",
                                       "_Unwind_GetGR", NULL},
      .table = &unwinder};
  (void)belay_library_load(&library, NULL, NULL);
}

// Other frames have padding that the sanitizers would not let anything read.
__attribute__((no_sanitize("address", "thread"))) static uintptr_t read_return(uintptr_t word) {
#if defined(__aarch64__)
  // XPACLRI drops the signature of pointer authentication. Older cores take it for a no-op.
  const uintptr_t saved = *(const uintptr_t *)word;
  uintptr_t address;
  __asm__("mov x30, %1; hint 7; mov %0, x30" : "=r"(address) : "r"(saved) : "x30");
  return address;
#else
  return *(const uintptr_t *)word;
#endif
}

typedef struct walk {
  uintptr_t depth;  // frames below this address are the walk's own
  uintptr_t previous_top;
  uintptr_t previous_record;  // Arm's frame pointer
  int count;
  int limit;
  bool is_repeatable;
  uintptr_t addresses[MAX_FRAMES];
  uintptr_t words[MAX_FRAMES];
} walk;

static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *context) {
  walk *self = context;
  const uintptr_t address = unwinder.get_ip(frame);
  const uintptr_t top = unwinder.get_cfa(frame);  // of the frame that returns to `address`
  const uintptr_t bottom = self->previous_top;
  self->previous_top = top;
  if (address == 0) return _URC_END_OF_STACK;
#if defined(__aarch64__)
  // The address is in that frame's record, wherever the compiler put it. A search could find a
  // stale copy among its variables instead.
  const uintptr_t word = self->previous_record + sizeof(uintptr_t);
  self->previous_record = unwinder.get_register(frame, 29);
#else
  const uintptr_t word = top - sizeof(uintptr_t);
#endif
  if (top <= self->depth && self->count == 0) return _URC_NO_REASON;

  self->is_repeatable =
      self->is_repeatable && bottom <= word && word < top && read_return(word) == address;
  self->addresses[self->count] = address;
  self->words[self->count] = word;
  return ++self->count < self->limit ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static const belay_stack *keep(const uintptr_t *addresses, int count) {
  for (; count > 0 && *addresses - own_code.begin < belay_range_bytes(own_code); --count)
    ++addresses;
  const size_t size_bytes = (size_t)count * sizeof *addresses;
  const uint64_t key = belay_hash_bytes(0, addresses, size_bytes);
  belay_stack *stack = belay_table_get(&stacks, key);
  if (stack || stacks.count >= MAX_STACKS) return stack;
  stack = malloc(sizeof *stack + size_bytes);
  if (!stack || !belay_table_put(&stacks, key, stack)) {
    free(stack);
    return NULL;
  }
  *stack = (belay_stack){NULL, count, memcpy(stack + 1, addresses, size_bytes)};
  return stack;
}

// Where a search left a trail, and the keys of those that can follow.
typedef struct branch {
  int step;
  uintptr_t word;
  uint64_t by_address;  // for one that has its return address in that word
  uint64_t otherwise;
} branch;

// Leaves its trail at `end`.
static const belay_stack *unwind(uintptr_t depth, int limit, branch end) {
  walk self = {.depth = depth, .limit = limit, .is_repeatable = true};
  unwinder.backtrace(visit, &self);
  const belay_stack *stack = keep(self.addresses, self.count);
  if (!stack || !self.is_repeatable) return stack;
  const uint64_t key =
      end.step < self.count && self.words[end.step] == end.word ? end.by_address : end.otherwise;
  if (trails.count >= MAX_TRAILS) belay_table_deinit(&trails, free);
  trail *added = malloc(sizeof *added + (size_t)self.count * sizeof *added->steps);
  if (!added || !belay_table_put(&trails, key, added)) {
    free(added);
    return stack;
  }
  *added = (trail){stack, self.count};
  for (int i = 0; i < self.count; ++i) {
    added->steps[i].word = self.words[i];
    added->steps[i].address = self.addresses[i];
  }
  return stack;
}

static belay_site with_python(const char *call, const belay_stack *native) {
  const belay_python_stack *python = belay_python_stack_here();
  if (!python) return (belay_site){call, native};
  const uint64_t key = belay_hash_word(belay_hash_word(0, (uintptr_t)native), (uintptr_t)python);
  belay_stack *pair = belay_table_get(&pairs, key);
  if (pair) return (belay_site){call, pair};
  pair = pairs.count < MAX_PAIRS ? malloc(sizeof *pair) : NULL;
  if (!pair || !belay_table_put(&pairs, key, pair)) {
    free(pair);
    return (belay_site){call, native};
  }
  *pair = native ? *native : (belay_stack){0};
  pair->python = python;
  return (belay_site){call, pair};
}

__attribute__((noinline)) static const belay_stack *native_stack(int limit) {
  const uintptr_t depth = (uintptr_t)__builtin_frame_address(0);
  uint64_t key = belay_hash_word(belay_hash_word(0, depth),
                                 (uintptr_t)__builtin_return_address(0) + (uintptr_t)limit);
  branch end = {.otherwise = key};
  int step = 0;
  for (const trail *next = belay_table_get(&trails, key); next;) {
    while (step < next->count && read_return(next->steps[step].word) == next->steps[step].address)
      ++step;
    if (step >= next->count) return next->stack;
    end = (branch){step, next->steps[step].word, .otherwise = belay_hash_word(key, (uint64_t)step)};
    end.by_address = belay_hash_word(end.otherwise, read_return(end.word));
    next = belay_table_get(&trails, end.by_address);
    key = next ? end.by_address : end.otherwise;
    if (next)
      ++step;
    else
      next = belay_table_get(&trails, key);
  }
  return unwinder.backtrace ? unwind(depth, limit, end) : NULL;
}

belay_site belay_site_here(const char *call) { return with_python(call, native_stack(MAX_FRAMES)); }

belay_site belay_site_in_brief(const char *call) {
  return (belay_site){call, native_stack(BRIEF_FRAMES)};
}

belay_site belay_site_of_fault(const char *call, uintptr_t instruction) {
  walk self = {.limit = MAX_FRAMES};
  if (unwinder.backtrace) unwinder.backtrace(visit, &self);
  int first = 0;
  while (first < self.count && self.addresses[first] != instruction) ++first;
  if (first == self.count) {
    first = 0;
    self.count = 1;
  }
  self.addresses[first] = instruction + 1;  // like the address after a call
  return with_python(call, keep(self.addresses + first, self.count - first));
}

const char *belay_lasting_name(const char *name) {
  const uint64_t key = belay_hash_bytes(0, name, strlen(name));
  char *copy = belay_table_get(&names, key);
  if (copy) return copy;
  copy = names.count < MAX_NAMES ? strdup(name) : NULL;
  if (copy && belay_table_put(&names, key, copy)) return copy;
  free(copy);
  return "an operator";
}
