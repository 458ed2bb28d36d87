#include "ascendc/fibre.h"

#include <stdint.h>
#include <string.h>

#include "base/poison.h"

// Each is null unless the process has that sanitizer.
#define SANITIZER __attribute__((weak, visibility("default")))
SANITIZER void asan_leave(void **out_frames, const void *stack,
                          size_t size_bytes) __asm__("__sanitizer_start_switch_fiber");
SANITIZER void asan_arrive(void *frames, const void **out_stack,
                           size_t *out_size_bytes) __asm__("__sanitizer_finish_switch_fiber");
SANITIZER void *tsan_current(void) __asm__("__tsan_get_current_fiber");
SANITIZER void *tsan_create(unsigned flags) __asm__("__tsan_create_fiber");
SANITIZER void tsan_destroy(void *state) __asm__("__tsan_destroy_fiber");
SANITIZER void tsan_switch(void *state, unsigned flags) __asm__("__tsan_switch_to_fiber");

// Saves the registers that a call preserves, swaps the stack pointer with `*saved`, and loads them.
void belay_fibre_switch(void **saved);
// Where a new fibre's first switch returns to. It calls one saved register with another, and tells
// debuggers that no frame lies beyond it.
void belay_fibre_entry(void);

#define FUNCTION(name) \
  ".p2align 4\n.globl " name "\n.hidden " name "\n.type " name ", %function\n" name ":\n"

// clang-format off
#if defined(__x86_64__)
enum { FRAME_WORDS = 7, FUNCTION_WORD = 3, ARGUMENT_WORD = 4, RETURN_WORD = 6 };
__asm__(".pushsection .text\n"
        FUNCTION("belay_fibre_switch")
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov (%rdi), %rax; mov %rsp, (%rdi); mov %rax, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n"
        FUNCTION("belay_fibre_entry")
        ".cfi_startproc; .cfi_undefined rip\n"
        "mov %rbx, %rdi; call *%r12; ud2\n"
        ".cfi_endproc\n"
        ".popsection");
#elif defined(__aarch64__)
enum { FRAME_WORDS = 20, FUNCTION_WORD = 0, ARGUMENT_WORD = 1, RETURN_WORD = 11 };
#define PAIRS(move)                                                                              \
  move " x19, x20, [sp]\n"      move " x21, x22, [sp, 16]\n"  move " x23, x24, [sp, 32]\n"       \
  move " x25, x26, [sp, 48]\n"  move " x27, x28, [sp, 64]\n"  move " x29, x30, [sp, 80]\n"       \
  move " d8, d9, [sp, 96]\n"    move " d10, d11, [sp, 112]\n" move " d12, d13, [sp, 128]\n"      \
  move " d14, d15, [sp, 144]\n"
__asm__(".pushsection .text\n"
        FUNCTION("belay_fibre_switch")
        "sub sp, sp, 160\n" PAIRS("stp")
        "ldr x1, [x0]\n mov x2, sp\n str x2, [x0]\n mov sp, x1\n"
        PAIRS("ldp") "add sp, sp, 160\n ret\n"
        FUNCTION("belay_fibre_entry")
        ".cfi_startproc\n .cfi_undefined x30\n"
        "mov x0, x20\n blr x19\n brk 0\n"
        ".cfi_endproc\n"
        ".popsection");
#else
#error "belay's fibres need x86-64 or AArch64"
#endif
// clang-format on

static void arrive(belay_fibre *fibre, void *frames) {
  if (asan_arrive) asan_arrive(frames, &fibre->outer, &fibre->outer_bytes);
}

static void start(belay_fibre *fibre) {
  arrive(fibre, NULL);
  fibre->body(fibre->argument);
}

void belay_fibre_prepare(belay_fibre *fibre, void (*body)(void *argument), void *argument) {
  uintptr_t *frame = (uintptr_t *)(fibre->stack + fibre->stack_bytes) - FRAME_WORDS;
  memset(frame, 0, FRAME_WORDS * sizeof *frame);
  frame[FUNCTION_WORD] = (uintptr_t)start;
  frame[ARGUMENT_WORD] = (uintptr_t)fibre;
  frame[RETURN_WORD] = (uintptr_t)belay_fibre_entry;
  fibre->saved = frame;
  fibre->body = body;
  fibre->argument = argument;
  if (tsan_create) fibre->own_state = tsan_create(0);
}

void belay_fibre_resume(belay_fibre *fibre) {
  void *frames = NULL;
  if (asan_leave) asan_leave(&frames, fibre->stack, fibre->stack_bytes);
  if (tsan_switch) {
    fibre->outer_state = tsan_current();
    tsan_switch(fibre->own_state, 0);
  }
  belay_fibre_switch(&fibre->saved);
  if (asan_arrive) asan_arrive(frames, NULL, NULL);
}

static void leave(belay_fibre *fibre, void **out_frames) {
  if (asan_leave) asan_leave(out_frames, fibre->outer, fibre->outer_bytes);
  if (tsan_switch) tsan_switch(fibre->outer_state, 0);
  belay_fibre_switch(&fibre->saved);
}

void belay_fibre_yield(belay_fibre *fibre) {
  void *frames = NULL;
  leave(fibre, &frames);
  arrive(fibre, frames);
}

void belay_fibre_exit(belay_fibre *fibre) {
  leave(fibre, NULL);
  __builtin_unreachable();
}

void belay_fibre_discard(belay_fibre *fibre) {
  belay_unpoison(fibre->saved, (size_t)(fibre->stack + fibre->stack_bytes - (char *)fibre->saved));
  if (tsan_destroy) tsan_destroy(fibre->own_state);
}
