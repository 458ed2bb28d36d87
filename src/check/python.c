// Frameworks call belay without the GIL, and taking it could deadlock with their locks. But a
// thread's frames stand still while it is in a native call, so they are read in place, as Python's
// own faulthandler does. The functions called here allocate nothing and count no references.
#include "check/python.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/library.h"
#include "base/table.h"
#include "check/symbols.h"

enum { MAX_FRAMES = 40, MAX_KNOWN = 1 << 16, MAX_TEXT_CHARACTERS = 1024 };

#define PYTHON_SYMBOLS(X)                               \
  X(const char *, Py_GetVersion, (void))                \
  X(int, Py_IsInitialized, (void))                      \
  X(void *, PyGILState_GetThisThreadState, (void))      \
  X(int, PyCode_Addr2Line, (uintptr_t, int))            \
  X(ssize_t, PyUnicode_GetLength, (uintptr_t))          \
  X(uint32_t, PyUnicode_ReadChar, (uintptr_t, ssize_t)) \
  X(void, PyCode_Type, (void)) /* only its address is used */

static struct { PYTHON_SYMBOLS(BELAY_LIBRARY_MEMBER) } python;

// Offsets in bytes, on a 64-bit machine. A minor version never changes its own.
typedef struct layout {
  int minor_version;
  int top;         // PyThreadState: the top frame, or a struct that has it
  int top_within;  // in that struct, or -1
  int caller;      // a frame's
  int code;
  int position;       // an int, or from 3.11 a pointer to an instruction
  int position_unit;  // bytes in a step of that int, or 0
  int owner;          // a byte that is 3 or more in the interpreter's own frames, or -1
  int instructions;   // a code object's
  int file;           // and its name is in the next word
  int characters;     // of an ASCII string
} layout;

static const layout layouts[] = {
    {9, 24, -1, 24, 32, 104, 1, -1, 0, 104, 48},  {10, 24, -1, 24, 32, 96, 2, -1, 0, 104, 48},
    {11, 56, 8, 48, 32, 56, 0, 69, 184, 112, 48}, {12, 56, 0, 8, 0, 56, 0, 70, 192, 112, 40},
    {13, 72, -1, 8, 0, 56, 0, 70, 200, 112, 40},  {14, 72, -1, 8, 0, 56, 0, 74, 208, 112, 40},
};

static const layout *at;  // null without a Python that is known
static belay_table frames;
static belay_table stacks;

static uintptr_t main_state;
static const belay_python_stack *main_in_backward;  // until the main thread next calls belay

typedef enum thread_role { UNKNOWN, MAIN, AUTOGRAD, OTHER } thread_role;
static _Thread_local thread_role role;
static _Thread_local const belay_python_stack *adopted;

void belay_python_start(void) {
  static const char *const symbols[] = {PYTHON_SYMBOLS(BELAY_LIBRARY_SYMBOL) NULL};
  static const char *const program_itself[] = {"", NULL};
  static belay_library library = {.files = program_itself, .symbols = symbols, .table = &python};
  if (belay_library_load(&library, NULL, NULL) != BELAY_OK) return;
  const char *version = python.Py_GetVersion();
  if (strncmp(version, "3.", 2) != 0 || strstr(version, "free-threading")) return;
  for (size_t i = 0; i < BELAY_COUNT_OF(layouts); ++i)
    if (layouts[i].minor_version == strtol(version + 2, NULL, 10)) at = &layouts[i];
}

void belay_python_adopt(const belay_python_stack *stack) { adopted = stack; }

void belay_python_inherit(void) {
  role = UNKNOWN;
  main_state = 0;
  main_in_backward = NULL;
}

// ---- Frames that stand still

static uintptr_t word(uintptr_t object, int offset) {
  return *(const uintptr_t *)(object + (uintptr_t)offset);
}

typedef uintptr_t word_reader(uintptr_t object, int offset);

static uintptr_t top_frame(uintptr_t state, word_reader *read_word) {
  const uintptr_t top = read_word(state, at->top);
  return top && at->top_within >= 0 ? read_word(top, at->top_within) : top;
}

// 3.14 keeps a tag in the low bits.
static uintptr_t code_of(uintptr_t frame, word_reader *read_word) {
  return read_word(frame, at->code) & ~(uintptr_t)3;
}

// As UTF-8, with the bytes that a path had before Python decoded it. Null if memory is exhausted.
static char *copy_text(uintptr_t text) {
  const ssize_t length = belay_min(python.PyUnicode_GetLength(text), MAX_TEXT_CHARACTERS);
  char *copy = length >= 0 ? malloc(4 * (size_t)length + 1) : NULL;
  char *end = copy;
  for (ssize_t i = 0; copy && i < length; ++i) {
    const uint32_t c = python.PyUnicode_ReadChar(text, i);
    const bool is_byte = c < 0x80 || (c >= 0xdc80 && c <= 0xdcff);
    int rest = is_byte ? 0 : 1 + (c >= 0x800) + (c >= 0x10000);
    *end++ = (char)(c < ' ' || c == 0x7f ? '?' : is_byte ? c : 0xff80U >> rest | c >> 6 * rest);
    while (rest-- > 0) *end++ = (char)(0x80 | (c >> 6 * rest & 0x3f));
  }
  if (copy) *end = '\0';
  return copy;
}

// Tells strings apart by their address and, for plain ASCII, their last characters.
static uint64_t mark_of(uintptr_t text) {
  enum { LENGTH = 16, STATE = 32, COMPACT_ASCII = 3 << 5 };
  uint64_t tail = 0;
  if ((word(text, STATE) & COMPACT_ASCII) == COMPACT_ASCII && word(text, LENGTH) >= sizeof tail)
    memcpy(&tail, (const char *)text + at->characters + word(text, LENGTH) - sizeof tail,
           sizeof tail);
  return belay_hash_word(text << 16, tail);
}

typedef struct place {
  uintptr_t code;
  int offset_bytes;
  uint64_t key;
} place;

// False for a frame that runs no Python code.
static bool place_of(uintptr_t frame, place *out_place) {
  if (at->owner >= 0 && *(const char *)(frame + (uintptr_t)at->owner) >= 3) return false;
  const uintptr_t code = code_of(frame, word);
  if (!code || word(code, sizeof(void *)) != (uintptr_t)python.PyCode_Type) return false;
  const int offset_bytes = at->position_unit
                               ? *(const int *)(frame + (uintptr_t)at->position) * at->position_unit
                               : (int)(word(frame, at->position) - code) - at->instructions;
  // Another code object may come to have the address, as may its names.
  const uint64_t names = mark_of(word(code, at->file)) + 3 * mark_of(word(code, at->file + 8));
  *out_place =
      (place){code, offset_bytes, belay_hash_word(code + ((uint64_t)offset_bytes << 47), names)};
  return true;
}

static bool is_installed(const char *file) {
  return strstr(file, "/site-packages/") || strstr(file, "/dist-packages/") ||
         strstr(file, "/lib/python3") || strstr(file, "<frozen ");
}

static const belay_frame *frame_at(const place *self) {
  belay_frame *frame = belay_table_get(&frames, self->key);
  if (frame || !(frame = malloc(sizeof *frame))) return frame;
  *frame = (belay_frame){.function = copy_text(word(self->code, at->file + 8)),
                         .file = copy_text(word(self->code, at->file)),
                         .line = python.PyCode_Addr2Line(self->code, self->offset_bytes),
                         .module = "",
                         .is_python = true};
  frame->is_installed = frame->file && is_installed(frame->file);
  if (frame->function && frame->file && belay_table_put(&frames, self->key, frame)) return frame;
  free(frame->function);
  free(frame->file);
  free(frame);
  return NULL;
}

static const belay_python_stack *stack_of(uintptr_t state) {
  place places[MAX_FRAMES];
  int count = 0;
  uint64_t key = 0;
  for (uintptr_t frame = top_frame(state, word); frame && count < MAX_FRAMES;
       frame = word(frame, at->caller))
    if (place_of(frame, &places[count])) key = belay_hash_word(key, places[count++].key);
  belay_python_stack *stack = belay_table_get(&stacks, key);
  if (stack || count == 0 || stacks.count >= MAX_KNOWN) return stack;
  stack = malloc(sizeof *stack + (size_t)count * sizeof(belay_frame *));
  bool is_whole = stack != NULL;
  for (int i = 0; is_whole && i < count; ++i)
    is_whole = (stack->frames[i] = frame_at(&places[i])) != NULL;
  if (!is_whole || !belay_table_put(&stacks, key, stack)) {
    free(stack);
    return NULL;
  }
  stack->count = count;
  return stack;
}

// ---- PyTorch's autograd threads

static bool peek_bytes(uintptr_t address, void *out_bytes, size_t size_bytes) {
  return process_vm_readv(getpid(), &(struct iovec){out_bytes, size_bytes}, 1,
                          &(struct iovec){(void *)address, size_bytes}, 1,
                          0) == (ssize_t)size_bytes;
}

// Like `word`, for memory that another thread may be freeing.
static uintptr_t peek(uintptr_t object, int offset) {
  uintptr_t value = 0;
  return peek_bytes(object + (uintptr_t)offset, &value, sizeof value) ? value : 0;
}

// The main thread stands still too, while it waits for a backward pass.
static const belay_python_stack *stack_in_backward(void) {
  static const char waiter[] = "_engine_run_backward";
  if (main_in_backward || !main_state) return main_in_backward;
  char name[sizeof waiter];
  const uintptr_t text = peek(code_of(top_frame(main_state, peek), peek), at->file + 8);
  if (peek_bytes(text + (uintptr_t)at->characters, name, sizeof name) &&
      memcmp(name, waiter, sizeof name) == 0)
    main_in_backward = stack_of(main_state);
  return main_in_backward;
}

static thread_role find_role(void) {
  static const char autograd[] = "pt_autograd";
  char name[16] = "";
  (void)prctl(PR_GET_NAME, name);
  if (gettid() == getpid()) return MAIN;
  return strncmp(name, autograd, strlen(autograd)) == 0 ? AUTOGRAD : OTHER;
}

const belay_python_stack *belay_python_stack_here(void) {
  if (!at || adopted) return adopted;
  if (!python.Py_IsInitialized()) return NULL;
  if (role == UNKNOWN) role = find_role();
  const uintptr_t state = (uintptr_t)python.PyGILState_GetThisThreadState();
  if (role == MAIN) {
    main_state = state;
    main_in_backward = NULL;
  }
  const belay_python_stack *own = state ? stack_of(state) : NULL;
  return own || role != AUTOGRAD ? own : stack_in_backward();
}
