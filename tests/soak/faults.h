// Makes requests for memory and threads fail, by standing in front of the C library.
//
// It sees the malloc family, mmap, mremap and pthread_create on every thread, also where the C
// library itself calls malloc, as strdup, tsearch and fopen do.
#ifndef BELAY_TESTS_SOAK_FAULTS_H_
#define BELAY_TESTS_SOAK_FAULTS_H_

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum fault_kind { FAULT_HEAP, FAULT_MAPPING, FAULT_THREAD, FAULT_KIND_COUNT } fault_kind;

typedef struct fault_plan {
  int64_t first;  // the request to refuse, counted from 0
  bool lasts;     // every later one is refused too
  atomic_int_least64_t requests;
  atomic_int_least64_t refused[FAULT_KIND_COUNT];
} fault_plan;

// Follows `plan` from now on, or for null refuses nothing.
void faults_follow(fault_plan *plan);

// What is allocated now. Blocks are exact only without a sanitizer, which has a strdup of its own.
int64_t faults_live_blocks(void);
int64_t faults_mapped_bytes(void);

#endif  // BELAY_TESTS_SOAK_FAULTS_H_
