// The runtime's settings, devices and contexts.
#ifndef BELAY_RUNTIME_RUNTIME_H_
#define BELAY_RUNTIME_RUNTIME_H_

#include "acl/acl.h"
#include "device/backend.h"

enum { BELAY_OPTION_COUNT = ACL_OPT_STRONG_CONSISTENCY + 1 };

// For each aclrtDevResLimitType, the limit plus 1, or 0 for none.
typedef struct belay_core_limits {
  atomic_uint_least32_t counts[ACL_RT_DEV_RES_VECTOR_CORE + 1];
} belay_core_limits;

typedef struct belay_device {
  int32_t ordinal;  // the back end's number for it, which ASCEND_RT_VISIBLE_DEVICES maps ids to
  int64_t memory_size_bytes;
  belay_core_limits core_limits;
  atomic_uint abort_count;  // odd during an abort

  // Under the lock.
  aclrtContext primary_context;  // made on first use
  bool was_forced;               // aclrtResetDeviceForce has come since it was last set
} belay_device;

// Constant from belay_runtime_start until aclFinalize.
typedef struct belay_runtime_state {
  const belay_backend *backend;
  int32_t device_count;
  belay_device devices[BELAY_MAX_DEVICES];
  atomic_int default_device_id;  // for threads that have set none, or -1; aclInit sets it
  atomic_uint_least32_t saturating_devices;  // a bit for each id; aclrtSetDeviceSatMode changes it
} belay_runtime_state;

extern belay_runtime_state belay_runtime;

// Reads the settings, unless that has been done. Clients call much of the runtime before aclInit.
belay_status belay_runtime_start(void);

// Starts the runtime, and fails if `device_id`, the argument called `name`, is no device's.
belay_status belay_runtime_check_device(const char *name, int64_t device_id);

// One lock guards the runtime's tables and lists. It is never held while waiting, and a launch
// takes it only under capture.
void belay_runtime_lock(void);
void belay_runtime_unlock(void);

typedef struct belay_context {
  struct belay_context *next;
  aclrtContext handle;
  int32_t device_id;
  aclrtStream default_stream;
  int64_t set_count;        // of a primary one: sets that no reset has undone; under the lock
  atomic_bool is_released;  // that has fallen to zero
  atomic_int options[BELAY_OPTION_COUNT];
} belay_context;

// The calling thread's context.
belay_status belay_context_current(belay_context **out_context);

// The handle of that context, or null. Makes none, and sets no message.
aclrtContext belay_context_peek(void);

// The rule that a call breaks by using what hardware has freed in aclrtResetDevice.
belay_status belay_context_refuse_released(const char *what, int32_t device_id);

// Makes the device's primary context current, and counts that.
belay_status belay_device_bind(int32_t device_id);

// Undoes one of those, or with `force` all, and waits for the device.
belay_status belay_device_release(int32_t device_id, bool force, const char *call);

// Waits for the current device, and takes a fault.
belay_status belay_device_synchronize(int32_t timeout, const char *call);

// Fails if the device is being aborted, or has been since its count was `abort_count`.
belay_status belay_device_check_abort(int32_t device_id, unsigned abort_count);

// The device that the calling thread would use, or -1. Takes no lock and sets no message.
int32_t belay_current_device_id(void);

// Destroys every context, with its streams. Gives the first of their faults.
belay_status belay_contexts_destroy(void);

#endif  // BELAY_RUNTIME_RUNTIME_H_
