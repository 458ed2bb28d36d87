// The checker's handler for SIGSEGV. It passes every fault that is not the checker's to the handler
// that it displaced.
#ifndef BELAY_CHECK_FAULTS_H_
#define BELAY_CHECK_FAULTS_H_

#include <stdbool.h>
#include <stdint.h>

typedef struct belay_page_fault {
  uintptr_t address;
  uintptr_t instruction;
  const char *verb;  // "reads" or "writes", or "touches" where the processor does not say
} belay_page_fault;

// Says whether the fault has been dealt with, so that the access can be tried again. It runs on the
// faulting thread, perhaps on a small stack.
typedef bool belay_fault_claim(const belay_page_fault *fault);

// Makes sure that `claim` sees faults first. False if the program has displaced it too often.
bool belay_faults_watch(belay_fault_claim *claim);

#endif  // BELAY_CHECK_FAULTS_H_
