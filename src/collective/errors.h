// How collectives fail.
#ifndef BELAY_COLLECTIVE_ERRORS_H_
#define BELAY_COLLECTIVE_ERRORS_H_

#include <stddef.h>

#include "acl/acl_base.h"
#include "belay/status.h"
#include "hccl/hccl_types.h"

// A code that only HCCL has, as a status. The two ranges do not meet.
#define BELAY_HCCL(name) ((belay_status)HCCL_E_##name)

// What a wait for a stream gives after a collective that could never end, as on an NPU.
#define BELAY_COLLECTIVE_TIMEOUT ((belay_status)507048)

// What an entry point returns for `status`. It puts its name in front of a failure's message.
HcclResult belay_hccl_result(const char *function, belay_status status);
#define BELAY_HCCL_RESULT(expression) belay_hccl_result(__func__, (expression))

// The same for a call that queues work for `comm` on `stream`. Where the runtime turns the failure
// into the stream's and gives success, the communicator fails too: the program will go on to its
// next call, which the other ranks must not take for this one.
HcclResult belay_hccl_result_on(HcclComm comm, aclrtStream stream, const char *function,
                                belay_status status);

// A status that names `pointer` if it is null.
#define BELAY_HCCL_NOT_NULL(pointer) \
  ((pointer) ? BELAY_OK : belay_fail(BELAY_HCCL(PTR), "%s is null, but must not be", #pointer))

static inline belay_status belay_hccl_no_memory(void) {
  return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory");
}

// Text from another process, made safe to print: it is terminated, and has no control characters.
void belay_text_disarm(char *text, size_t capacity_bytes);

// Adds to the string in `text`, as far as there is room.
void belay_text_append(char *text, size_t capacity_bytes, const char *format, ...)
    BELAY_PRINTF(3, 4);

#endif  // BELAY_COLLECTIVE_ERRORS_H_
