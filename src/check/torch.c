// torch-npu has no interface for this, so three of its function pointers are replaced by ones that
// call the originals: those that fill and run an item of the queue, and the allocator's `allocate`.
// Each is found through an exported name that spells out its type. In a build where one is not
// found, it stays as it is, and the checker knows that much less.
#include "check/torch.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/library.h"
#include "base/table.h"
#include "check/captures.h"
#include "check/checker.h"
#include "check/contents.h"
#include "check/guards.h"
#include "check/memory.h"
#include "check/python.h"
#include "check/running.h"

// ---- Its types

typedef struct std_function {
  void *state[2];
  void *manager;
  void (*invoker)(void);
} std_function;

typedef int run_invoker(const void *function, void *const *item);
typedef void fill_invoker(const void *function, void *const *item, void *const *source);

typedef struct queue_item {
  void *stream;
  int type;
  size_t parameter_bytes;
  const void *parameters;
} queue_item;

typedef struct copy_parameters {
  void *destination;
  size_t capacity_bytes;
  void *source;
  size_t size_bytes;
  aclrtMemcpyKind kind;
} copy_parameters;

// c10::DataPtr. It is returned through a hidden pointer, as a C struct of this size is.
typedef struct data_pointer {
  void *data;
  void *rest[3];
} data_pointer;

typedef data_pointer allocate_method(void *allocator, size_t size_bytes);
enum { ALLOCATE_METHOD = 2 };  // in the table of a c10::Allocator, after its destructors

static struct {
  run_invoker *run;
  fill_invoker *fill;
  allocate_method *allocate;
} original;

// ---- Tensors

// A block's last tensor may still have work in the queue, so a new one counts from its place there.
typedef struct tensor {
  belay_range range;
  belay_site site;
  uint64_t items_before;
} tensor;

enum { MAX_WAITING_TENSORS = 1 << 14 };

static struct {
  tensor ring[MAX_WAITING_TENSORS];
  uint64_t first;
  uint64_t end;
} waiting;

static uint64_t filled_count;
static uint64_t finished_count;
static _Thread_local bool is_in_item;

// Ends the wait of the tensors that came before item `number`. Without `is_in_order`, work that
// belongs after them may have been seen already, so nothing is said about them.
static void admit_tensors(uint64_t number, bool is_in_order) {
  for (; waiting.first < waiting.end; ++waiting.first) {
    const tensor *next = &waiting.ring[waiting.first % MAX_WAITING_TENSORS];
    if (next->items_before >= number) return;
    const belay_region *block = belay_regions_find_block(next->range.begin);
    if (is_in_order && block && !block->freed.call && !block->is_shared)
      belay_contents_reset(next->range, next->site);
  }
}

void belay_torch_before_command(void) {
  if (!is_in_item) waiting.first = waiting.end;
}

static data_pointer allocate(void *allocator, size_t size_bytes) {
  const data_pointer result = original.allocate(allocator, size_bytes);
  if (is_in_item || !result.data) return result;
  belay_checker_lock();
  if (waiting.end - waiting.first < MAX_WAITING_TENSORS)
    waiting.ring[waiting.end++ % MAX_WAITING_TENSORS] =
        (tensor){belay_range_at(result.data, size_bytes), belay_site_here("PyTorch's allocator"),
                 filled_count};
  if (finished_count == filled_count) admit_tensors(UINT64_MAX, true);
  belay_checker_unlock();
  return result;
}

// ---- The queue

typedef struct ticket {
  uint64_t number;  // from 1
  const belay_python_stack *python;
  belay_range download;
} ticket;

static belay_table tickets;  // by the address of their item, in one of the queues' rings

// The program may read a download before the queue has even passed it on. Only a copy has
// parameters of this size that lead from device memory to pinned memory.
static belay_range guard_download(const queue_item *item) {
  const copy_parameters *copy = item->parameters;
  if (item->parameter_bytes != sizeof *copy || copy->kind != ACL_MEMCPY_DEVICE_TO_HOST)
    return (belay_range){0};
  const belay_range bytes = belay_range_at(copy->destination, copy->size_bytes);
  if (belay_regions_find_block((uintptr_t)copy->source) && !belay_captures_are_open() &&
      belay_running_leaves_alone(bytes, true))
    belay_guards_add_download(bytes, belay_site_here("aclrtMemcpyAsync"), 0);
  return bytes;
}

static void fill_item(const void *function, void *const *item, void *const *source) {
  original.fill(function, item, source);
  belay_checker_lock();
  ++filled_count;
  ticket *self = belay_table_get(&tickets, (uintptr_t)*item);
  if (!self && (self = malloc(sizeof *self)) &&
      !belay_table_put(&tickets, (uintptr_t)*item, self)) {
    free(self);
    self = NULL;
  }
  if (self) *self = (ticket){filled_count, belay_python_stack_here(), guard_download(*source)};
  belay_checker_unlock();
}

static int run_item(const void *function, void *const *item) {
  belay_checker_lock();
  const ticket *found = belay_table_get(&tickets, (uintptr_t)*item);
  const ticket self = found ? *found : (ticket){.number = UINT64_MAX};
  admit_tensors(self.number, finished_count + 1 == self.number);
  belay_checker_unlock();

  is_in_item = true;
  belay_python_adopt(self.python);
  const int status = original.run(function, item);
  belay_python_adopt(NULL);
  is_in_item = false;

  belay_checker_lock();
  // After a failure the queue drops its other items.
  if (status != 0) belay_guards_end_unnumbered_downloads();
  belay_guards_end_download(self.download, 0);
  if (++finished_count == filled_count) admit_tensors(UINT64_MAX, true);
  belay_checker_unlock();
  return status;
}

// ---- Listening

static struct {
  _Atomic(allocate_method ***) *allocator;
  run_invoker *run;
  fill_invoker *fill;
} exported;

typedef struct segments {
  belay_range code;
  belay_range data;
  belay_range relocated;  // and then made read-only
} segments;

static int find_segments(struct dl_phdr_info *module, size_t size, void *context) {
  (void)size;
  segments found = {0};
  for (const ElfW(Phdr) *each = module->dlpi_phdr; each < module->dlpi_phdr + module->dlpi_phnum;
       ++each) {
    const belay_range range =
        belay_range_at((void *)(module->dlpi_addr + each->p_vaddr), each->p_memsz);
    if (each->p_type == PT_GNU_RELRO) found.relocated = range;
    if (each->p_type != PT_LOAD) continue;
    if (belay_range_meets(range, belay_range_at((const void *)exported.allocator, 1)))
      found.data = range;
    if (each->p_flags & PF_X) found.code = range;
  }
  *(segments *)context = found;
  return found.data.end != 0;
}

// The queue keeps the two functions side by side, in a static object.
static void listen_to_queue(belay_range data) {
  data.begin += -data.begin % sizeof(void *);
  for (uintptr_t at = data.begin; at + 2 * sizeof(std_function) <= data.end; at += sizeof(void *)) {
    std_function *pair = (std_function *)at;
    if (pair[0].invoker != (void (*)(void))exported.run ||
        pair[1].invoker != (void (*)(void))exported.fill)
      continue;
    original.run = exported.run;
    original.fill = exported.fill;
    pair[0].invoker = (void (*)(void))run_item;
    pair[1].invoker = (void (*)(void))fill_item;
    return;
  }
}

static void listen_to_allocator(const segments *library) {
  allocate_method ***allocator = *exported.allocator;
  allocate_method **method = allocator ? *allocator + ALLOCATE_METHOD : NULL;
  const belay_range entry = belay_range_at((const void *)method, sizeof *method);
  // A program may have plugged in an allocator of its own.
  if (!belay_range_holds(library->relocated, entry) ||
      (uintptr_t)*method - library->code.begin >= belay_range_bytes(library->code))
    return;
  const uintptr_t page_bytes = (uintptr_t)getpagesize();
  void *page = (void *)(entry.begin & -page_bytes);
  if (mprotect(page, page_bytes, PROT_READ | PROT_WRITE) != 0) return;
  original.allocate = *method;
  *method = allocate;
  if ((uintptr_t)page + page_bytes <= library->relocated.end)
    (void)mprotect(page, page_bytes, PROT_READ);
}

bool belay_torch_start(void) {
  static const char *const files[] = {"libtorch_npu.so", NULL};
  static const char *const symbols[] = {
      "_ZN7c10_npu19NPUCachingAllocator9allocatorE",
      "_ZNSt17_Function_handlerIFiPvEPS1_E9_M_invokeERKSt9_Any_dataOS0_",
      "_ZNSt17_Function_handlerIFvPvS0_EPS1_E9_M_invokeERKSt9_Any_dataOS0_S7_", NULL};
  static belay_library library = {
      .files = files, .symbols = symbols, .table = &exported, .flags = RTLD_NOLOAD};
  segments found;
  if (belay_library_load(&library, NULL, NULL) != BELAY_OK ||
      !dl_iterate_phdr(find_segments, &found))
    return false;
  belay_guards_expect_rounded_blocks();
  listen_to_queue(found.data);
  // Without the queue's order, a new tensor could be blamed for the reads of an old one.
  if (original.run) listen_to_allocator(&found);
  return true;
}
