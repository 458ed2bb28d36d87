// What the driver and the interpreter share: host allocation, time and junk.
#ifndef BELAY_TESTS_CUDA_SIMULATOR_SUPPORT_H_
#define BELAY_TESTS_CUDA_SIMULATOR_SUPPORT_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SIM_COUNT(array) (sizeof(array) / sizeof(array)[0])
#define SIM_PRINTF(index) __attribute__((format(printf, index, index + 1)))

enum {
  SIM_JUNK = 0xff,  // a NaN in every floating-point type
  SIM_MESSAGE_BYTES = 1024,
};

// Zeroed, and aligned to a cache line. The simulator's own bookkeeping aborts the test if the host
// has no memory left, as no CUDA error means that.
void *sim_allocate(size_t size_bytes);

// A growing array, which is empty when zeroed. SIM_APPEND gives the new, zeroed item.
#define SIM_ARRAY(type)     \
  struct {                  \
    type *items;            \
    size_t count, capacity; \
  }
#define SIM_APPEND(array)                                                                \
  ((array).items =                                                                       \
       sim_grow((array).items, (array).count, &(array).capacity, sizeof *(array).items), \
   &(array).items[(array).count++])
void *sim_grow(void *items, size_t count, size_t *capacity, size_t item_bytes);

uint64_t sim_now_ns(void);

#endif  // BELAY_TESTS_CUDA_SIMULATOR_SUPPORT_H_
