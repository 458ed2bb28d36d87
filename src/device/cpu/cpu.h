// The parts of the CPU back end. device/backend.h holds their contracts.
#ifndef BELAY_DEVICE_CPU_CPU_H_
#define BELAY_DEVICE_CPU_CPU_H_

#include "device/backend.h"

belay_status belay_cpu_allocate(belay_memory *memory);
void belay_cpu_free(belay_memory *memory);
belay_status belay_cpu_map(belay_memory *physical, void *address);
belay_status belay_cpu_unmap(belay_memory *physical, void *address);

// Runs a launch, a copy or a fill on the calling thread, with the pool's help.
belay_status belay_cpu_execute(const belay_command *command);

belay_status belay_cpu_queue_create(int32_t ordinal, belay_queue **out_queue);
belay_status belay_cpu_queue_submit(belay_queue *base, const belay_command *command);
bool belay_cpu_queue_is_idle(belay_queue *base);
bool belay_cpu_queue_wait(belay_queue *base, int64_t deadline_ns);
belay_status belay_cpu_queue_take_fault(belay_queue *base);
void belay_cpu_queue_set_skip_rule(belay_queue *base, belay_skip_rule rule);
void belay_cpu_queue_defer(belay_queue *base);
void belay_cpu_queue_hurry(belay_queue *base);
void belay_cpu_queue_forget(belay_queue *base);

belay_status belay_cpu_marker_create(belay_queue *base, bool timed, belay_marker **out_marker);
bool belay_cpu_marker_is_reached(belay_marker *base);
void belay_cpu_marker_hurry(belay_marker *base);
bool belay_cpu_marker_wait(belay_marker *base, int64_t deadline_ns);
int64_t belay_cpu_marker_time_ns(belay_marker *base);

#endif  // BELAY_DEVICE_CPU_CPU_H_
