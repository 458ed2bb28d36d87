// The life of a core, and its faults.
#include "ascendc/core.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "ascendc/watch.h"
#include "base/fork.h"

const char *const belay_pipe_names[] = {"S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX", "ALL"};
const char *const belay_memory_names[] = {"GM", "UB", "L1", "L0A", "L0B", "L0C", "the bias table"};

// One mapping holds a guard, the stack, the local memories, their marks, and the core itself. Only
// the pages that a kernel uses exist.
enum { GUARD_BYTES = 1 << 20, STACK_BYTES = 4 << 20 };
#define MAPPING_BYTES (GUARD_BYTES + STACK_BYTES + 2 * CORE_LOCAL_BYTES + sizeof(belay_core))

// Room for the largest of any chip. The first entry is for the lanes.
static const int64_t room_kib[BELAY_CORE_MEMORY_COUNT] = {4, 256, 1024, 64, 64, 256, 4};

static belay_spinlock idle_lock;
static belay_core *idle;  // the latest first, since its memory is in the caches
static int idle_count;
static _Thread_local belay_core *current;

BELAY_HOLD_OVER_FORK(BELAY_RANK_LEAF, idle_cores, &idle_lock)

static belay_core *map_core(void) {
  char *mapping = mmap(NULL, MAPPING_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) {
    belay_message_set("out of host memory for an AI Core");
    return NULL;
  }
  (void)mprotect(mapping, GUARD_BYTES, PROT_NONE);
  (void)madvise(mapping, MAPPING_BYTES, MADV_NOHUGEPAGE);
  char *local = mapping + GUARD_BYTES + STACK_BYTES;
  belay_core *core = (belay_core *)(local + 2 * CORE_LOCAL_BYTES);
  core->fibre = (belay_fibre){.stack = mapping + GUARD_BYTES, .stack_bytes = STACK_BYTES};
  core->lanes = local;
  for (int memory = BELAY_CORE_UB; memory < BELAY_CORE_MEMORY_COUNT; ++memory)
    core->memories[memory] = local += room_kib[memory - 1] << 10;
  return core;
}

static void check_state_left(belay_core *core) {
  belay_core_check_events_left(core);
  if (belay_core_at(&core->atomic_since)->atomic != BELAY_ATOMIC_NONE)
    belay_watch_report(core,
                       (belay_mistake){BELAY_RULE_KERNEL_STATE,
                                       .fix = "Call SetAtomicNone after the last atomic copy."},
                       "is still in force at the end, so the next kernel's copies accumulate");
  if (belay_core_at(&core->counts_since)->counts)
    belay_watch_report(core,
                       (belay_mistake){BELAY_RULE_KERNEL_STATE,
                                       .fix = "Call SetMaskNorm and ResetMask before returning."},
                       "is still in force at the end, so the next kernel's masks are counts");
  if (core->asked_key && !core->matched_key) {
    belay_core_at(&(belay_core_line){"TILING_KEY_IS", NULL, 0});
    belay_watch_report(
        core,
        (belay_mistake){BELAY_RULE_KERNEL_STATE, .fix = "Test for each key that the tiling sets."},
        "never names the key %" PRIu64 ", so a chip has no kernel for it", core->run->tiling_key);
  }
}

static void run_kernel(void *argument) {
  belay_core *core = argument;
  core->run->invoke(core->run->function, core->run->values);
  if (core->watch) check_state_left(core);
  core->need = BELAY_NEED_BURIAL;
  belay_fibre_exit(&core->fibre);
}

static belay_core_identity identity_of(const belay_run *run, int32_t number) {
  const belay_core_kernel *kernel = run->kernel;
  const int32_t each = kernel->cube_cores + kernel->vector_cores;
  const int32_t sub = number % each - kernel->cube_cores;
  const int32_t ratio = sub < 0 ? 1 : kernel->vector_cores;
  const int32_t sub_index = sub < 0 ? 0 : sub;
  return (belay_core_identity){.block_index = number / each * ratio + sub_index,
                               .block_count = run->block_count,
                               .sub_block_index = sub_index,
                               .sub_block_count = ratio,
                               .is_cube = sub < 0,
                               .system_workspace = run->system_workspace,
                               .user_workspace = run->user_workspace};
}

belay_core *belay_core_create(belay_run *run, int32_t number) {
  belay_spinlock_acquire(&idle_lock);
  belay_core *core = idle;
  if (core) {
    idle = core->next_idle;
    --idle_count;
  }
  belay_spinlock_release(&idle_lock);
  if (!core) core = map_core();
  if (!core) return NULL;
  memset(core, 0, offsetof(belay_core, fibre));
  core->self = identity_of(run, number);
  core->run = run;
  core->watch = run->watch;
  core->number = number;
  core->mask[0] = core->mask[1] = UINT64_MAX;
  belay_fibre_prepare(&core->fibre, run_kernel, core);
  return core;
}

void belay_core_destroy(belay_core *core) {
  belay_fibre_discard(&core->fibre);
  belay_arena_deinit(&core->arena);
  belay_spinlock_acquire(&idle_lock);
  const bool is_kept = idle_count < CORE_WAVE;
  if (is_kept) {
    core->next_idle = idle;
    idle = core;
    ++idle_count;
  }
  belay_spinlock_release(&idle_lock);
  if (!is_kept) munmap(core->fibre.stack - GUARD_BYTES, MAPPING_BYTES);
}

void belay_core_resume(belay_core *core) {
  core->need = BELAY_NEED_NOTHING;
  current = core;
  belay_fibre_resume(&core->fibre);
  current = NULL;
}

void belay_core_pause(belay_core *core, belay_need need) {
  core->need = need;
  belay_fibre_yield(&core->fibre);
}

belay_core_identity *belay_core_find(void) { return current ? &current->self : NULL; }

belay_core *belay_core_current(void) {
  if (BELAY_LIKELY(current)) return current;
  (void)fputs("belay: a kernel was called like a function: launch it, or use ICPU_RUN_KF\n",
              stderr);
  abort();
}

belay_core_identity *belay_core_self(void) { return &belay_core_current()->self; }

belay_core *belay_core_at(const belay_core_line *at) {
  belay_core *core = belay_core_current();
  core->at = at;
  core->kept_at = NULL;
  return core;
}

bool belay_core_has_pipe(const belay_core *core, belay_core_pipe pipe) {
  if (core->self.is_cube) return pipe != BELAY_PIPE_V;
  return pipe != BELAY_PIPE_M && pipe != BELAY_PIPE_MTE1 && pipe != BELAY_PIPE_FIX;
}

void belay_core_issue(belay_core *core, belay_core_pipe pipe) {
  core->pipe = pipe;
  ++core->usage.instructions[pipe];
  // The scalar unit's count moves only when it is published, so that runs of accesses merge.
  core->issued.ended[pipe] += pipe != BELAY_PIPE_S;
}

belay_core *belay_core_begin(const belay_core_line *at, belay_core_pipe pipe) {
  belay_core *core = belay_core_at(at);
  if (!belay_core_has_pipe(core, pipe)) return NULL;
  belay_core_issue(core, pipe);
  return core;
}

void *belay_core_allocate(belay_core *core, size_t size_bytes) {
  void *memory = belay_arena_allocate(&core->arena, size_bytes, 1);
  if (!memory) belay_core_fault(core, "finds no host memory for %zu bytes", size_bytes);
  return memory;
}

belay_text belay_core_name(const belay_run *run, int32_t number) {
  const int32_t each = run->kernel->cube_cores + run->kernel->vector_cores;
  const belay_core_identity self = identity_of(run, number);
  belay_text name;
  if (each == 1)
    (void)snprintf(name.text, sizeof name.text, "block %d", number);
  else if (self.is_cube)
    (void)snprintf(name.text, sizeof name.text, "the cube core of block %d", number / each);
  else
    (void)snprintf(name.text, sizeof name.text, "vector core %" PRId64 " of block %d",
                   self.sub_block_index, number / each);
  return name;
}

void belay_core_fault(belay_core *core, const char *format, ...) {
  char clause[BELAY_MESSAGE_CAPACITY / 2];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(clause, sizeof clause, format, arguments);
  va_end(arguments);
  (void)snprintf(core->message, sizeof core->message, "%s:%d: %s in %s %s", core->at->file,
                 core->at->line, core->at->call, belay_core_name(core->run, core->number).text,
                 clause);
  // Reporting may itself run out of memory, and come back here.
  if (!core->has_faulted) {
    core->has_faulted = true;
    belay_watch_report(
        core, (belay_mistake){BELAY_RULE_KERNEL_FAULT, .fix = "A chip stops or hangs here too."},
        "%s", clause);
  }
  core->need = BELAY_NEED_BURIAL;
  belay_fibre_exit(&core->fibre);
}

void belay_core_take_turn(void) {
  belay_core *core = belay_core_current();
  if (!core->has_turn) belay_core_pause(core, BELAY_NEED_TURN);
}

bool belay_core_has_tiling_key(uint64_t key) {
  belay_core *core = belay_core_current();
  core->asked_key = true;
  core->matched_key |= key == core->run->tiling_key;
  return key == core->run->tiling_key;
}

int64_t belay_core_cycle(void) {
  belay_core *core = belay_core_current();
  uint64_t count = 0;
  ++core->usage.instructions[BELAY_PIPE_S];
  for (int pipe = 0; pipe < CORE_PIPES; ++pipe) count += core->usage.instructions[pipe];
  return (int64_t)count;
}

void belay_core_assertion_failed(const belay_core_line *at, const char *condition) {
  belay_core_fault(belay_core_at(at), "fails: %s", condition);
}

static const char *division_clause(bool overflows) {
  return overflows ? "divides the least integer by -1" : "divides an integer by zero";
}

bool belay_core_bad_division(const char *file, int32_t line, bool overflows) {
  if (!current) return false;
  belay_watch_report(belay_core_at(&(belay_core_line){"a division", file, line}),
                     (belay_mistake){BELAY_RULE_KERNEL_STATE, .fix = "Test the divisor first."},
                     "%s, so a chip goes on with a result that is not defined",
                     division_clause(overflows));
  return true;
}

void belay_core_trap_division(const char *file, int32_t line, bool overflows) {
  if (current)
    belay_core_fault(belay_core_at(&(belay_core_line){"a division", file, line}), "%s",
                     division_clause(overflows));
  (void)fprintf(stderr, "belay: %s:%d: host code %s\n", file, line, division_clause(overflows));
}

void belay_core_dump(const belay_core_line *at, belay_core_tensor tensor, uint32_t tag,
                     uint32_t count) {
  belay_core_take_turn();
  belay_core *core = belay_core_at(at);
  const aclDataType dtype = (aclDataType)tensor.dtype;
  const int64_t size = belay_dtype_size(dtype);
  if (size == 0) belay_core_fault(core, "cannot print %s", belay_dtype_name(dtype));
  belay_core_barrier(BELAY_PIPE_ALL);
  belay_core_issue(core, BELAY_PIPE_S);
  belay_core_touch(core, tensor, "the tensor", belay_one_row(count * size), false);
  printf("DumpTensor %u in %s: %s in %s [", tag, belay_core_name(core->run, core->number).text,
         belay_dtype_name(dtype), belay_memory_names[tensor.memory]);
  for (uint32_t i = 0; i < count; ++i) {
    double value = 0;
    (void)belay_convert(tensor.address + i * size, dtype, 1, ACL_DOUBLE, &value);
    printf("%s%.*g", i > 0 ? ", " : "", belay_dtype_in(dtype, BELAY_FLOATS) ? 7 : 17, value);
  }
  puts("]");
}
