// A handler that the program installs later may pass faults back to ours, and ours then displaces
// it in turn. So each installation has an entry point of its own, and the chain has no loop.
#include "check/faults.h"

#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <ucontext.h>

typedef void handler(int number, siginfo_t *info, void *context);

enum { GENERATIONS = 4 };

static belay_fault_claim *claimant;
static struct sigaction displaced[GENERATIONS];
static size_t installed_count;

static belay_page_fault describe(const siginfo_t *info, const ucontext_t *context) {
  belay_page_fault fault = {.address = (uintptr_t)info->si_addr, .verb = "touches"};
#if defined(__x86_64__)
  fault.instruction = (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
  fault.verb = context->uc_mcontext.gregs[REG_ERR] & 2 ? "writes" : "reads";
#elif defined(__aarch64__)
  fault.instruction = (uintptr_t)context->uc_mcontext.pc;
#endif
  return fault;
}

static void pass_on(struct sigaction *next, int number, siginfo_t *info, void *context) {
  const struct sigaction action = *next;
  const bool was_sent = info->si_code <= 0;
  if (action.sa_handler == SIG_IGN && was_sent) return;
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
    // A real fault happens again on return, and leaves the core that it would have left.
    (void)signal(number, SIG_DFL);
    if (was_sent) (void)raise(number);
    return;
  }
  if ((unsigned)action.sa_flags & SA_RESETHAND) next->sa_handler = SIG_DFL;
  sigset_t blocked = action.sa_mask;
  if (!(action.sa_flags & SA_NODEFER)) sigaddset(&blocked, number);
  (void)pthread_sigmask(SIG_BLOCK, &blocked, NULL);
  if (action.sa_flags & SA_SIGINFO)
    action.sa_sigaction(number, info, context);
  else
    action.sa_handler(number);
}

static void handle(int generation, int number, siginfo_t *info, void *context) {
  const int program_errno = errno;
  const belay_page_fault fault = describe(info, context);
  const bool is_claimed = info->si_code == SEGV_ACCERR && claimant(&fault);
  errno = program_errno;
  if (!is_claimed) pass_on(&displaced[generation], number, info, context);
}

#define ENTRY(generation)                                                       \
  static void handle_##generation(int number, siginfo_t *info, void *context) { \
    handle(generation, number, info, context);                                  \
  }
ENTRY(0)
ENTRY(1)
ENTRY(2)
ENTRY(3)

bool belay_faults_watch(belay_fault_claim *claim) {
  static handler *const entries[GENERATIONS] = {handle_0, handle_1, handle_2, handle_3};
  struct sigaction current;
  if (sigaction(SIGSEGV, NULL, &current) != 0) return false;
  for (size_t i = 0; i < installed_count; ++i)
    if (current.sa_sigaction == entries[i]) return true;
  if (installed_count == GENERATIONS) return false;
  if (!claimant) claimant = claim;
  displaced[installed_count] = current;
  // A handler for a stack overflow needs the alternate stack.
  const struct sigaction own = {.sa_sigaction = entries[installed_count++],
                                .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
  return sigaction(SIGSEGV, &own, NULL) == 0;
}
