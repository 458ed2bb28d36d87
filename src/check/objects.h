// The lives of handles: descriptors, executors, streams, events and graphs.
#ifndef BELAY_CHECK_OBJECTS_H_
#define BELAY_CHECK_OBJECTS_H_

#include "check/stack.h"
#include "device/observer.h"

// `name` is the operator of an executor.
void belay_objects_create(belay_object_kind kind, const void *handle, const char *name);
void belay_objects_destroy(const void *handle);

// Descriptors are a framework's from now on, so where it was called from says nothing of them.
void belay_objects_keep_brief_sites(void);

// Phase one has given `executor` its plan, so its tensors are between the phases.
void belay_objects_plan(const struct belay_executor_state *executor);

// Phase two at `site` is about to queue the work of `executor` on a stream of `device_id`, or has.
void belay_objects_check_device(const struct belay_executor_state *executor, belay_site site,
                                int32_t device_id);
void belay_objects_launched(const struct belay_executor_state *executor, belay_site site);

// `call` reads or sets the raw address of `tensor`.
void belay_objects_check_phase(const char *call, const void *tensor);

typedef enum belay_dead_use {
  BELAY_DEAD_USED,
  BELAY_DEAD_DESTROYED,
  BELAY_DEAD_MEMBER_DESTROYED,  // with a list that holds it
} belay_dead_use;

// `call` was given `handle` after its end.
void belay_objects_report_dead(const char *call, const void *handle, belay_dead_use use);

// Where `handle` was made, or no site.
belay_site belay_objects_origin(const void *handle);

// Reports the handles and the memory that are left.
void belay_objects_report_leaks(void);

void belay_objects_inherit(void);  // in the child of a fork

#endif  // BELAY_CHECK_OBJECTS_H_
