// The parts of the CPU back end. device/backend.h holds their contracts.
#ifndef BELAY_DEVICE_CPU_CPU_H_
#define BELAY_DEVICE_CPU_CPU_H_

#include "device/backend.h"

belay_status belay_cpu_allocate(belay_memory *memory);
void belay_cpu_free(belay_memory *memory);
belay_status belay_cpu_map(belay_memory *physical, void *address);
belay_status belay_cpu_unmap(belay_memory *physical, void *address);
belay_status belay_cpu_share(belay_memory *memory, void *address, int descriptor, bool is_export);

// Whether two addresses may name one byte, as they can once shared memory has been mapped.
bool belay_cpu_may_map_twice(void);

// Runs one task of a launch, unobserved.
belay_status belay_cpu_run_task(const belay_task *task, void *const *buffers);

// Runs a launch, a copy or a fill on the calling thread, with the pool's help.
belay_status belay_cpu_execute(const belay_command *command);

// Runs the tasks [first, end) of a launch. The caller announces the command's begin and end.
belay_status belay_cpu_run_tasks(void *state, const belay_command *command, int32_t first,
                                 int32_t end);

#endif  // BELAY_DEVICE_CPU_CPU_H_
