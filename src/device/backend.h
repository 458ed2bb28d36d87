// What the runtime needs from a kind of device. The runtime checks arguments and keeps the books;
// a back end holds memory and runs commands. Every entry is thread-safe. A deadline is in the time
// of belay_now_ns.
#ifndef BELAY_DEVICE_BACKEND_H_
#define BELAY_DEVICE_BACKEND_H_

#include "device/command.h"

#define BELAY_MAX_DEVICES 16

// Every block is followed by at least this many bytes of its own, because clients overrun.
#define BELAY_MEMORY_SLACK_BYTES 4096
#define BELAY_MEMORY_ALIGNMENT 512
// The unit of virtual and physical memory.
#define BELAY_MEMORY_GRANULE_BYTES ((size_t)2 << 20)

typedef enum belay_memory_kind {
  BELAY_MEMORY_DEVICE,
  BELAY_MEMORY_PINNED,
  BELAY_MEMORY_RESERVED,  // addresses at which physical memory can be mapped
  BELAY_MEMORY_PHYSICAL,  // has no address of its own, only a token
} belay_memory_kind;

// The runtime describes the memory that it wants, and the back end fills in `address`.
typedef struct belay_memory {
  belay_memory_kind kind;
  int32_t ordinal;
  size_t size_bytes;  // whole granules, for the last two kinds
  size_t alignment;   // of a reservation: a power of two, at least a granule
  void *address;
  uint64_t handle;    // the back end's own
  bool is_workspace;  // belay's own for some work, so it is freed while that is still queued
  bool is_borrowed;   // pinned memory that is the program's own, and no back end's
  bool is_shared;     // other processes reach it
} belay_memory;

// Commands that run in order. Each back end extends this. Work keeps its queue alive.
typedef struct belay_queue {
  belay_ref ref;
} belay_queue;

// When a queue skips its launches, copies and fills.
typedef enum belay_skip_rule {
  BELAY_SKIP_NEVER,
  BELAY_SKIP_AFTER_FAULT,  // until the fault is taken
  BELAY_SKIP_ALWAYS,
} belay_skip_rule;

typedef struct belay_backend {
  const char *name;
  bool shares_host_memory;  // the host can read and write device memory directly

  // Checks the back end's settings and counts its devices, which have ordinals from 0.
  belay_status (*open)(int32_t *out_device_count);
  const char *(*describe)(int32_t ordinal);
  int64_t (*memory_size_bytes)(int32_t ordinal);
  int64_t (*free_memory_bytes)(int32_t ordinal);  // optional, where others use the device too
  int64_t (*core_count)(int32_t ordinal);
  int64_t (*cache_size_bytes)(int32_t ordinal);

  // No queued work uses memory that is freed or unmapped.
  belay_status (*allocate)(belay_memory *memory);
  void (*free)(belay_memory *memory);
  belay_status (*map)(belay_memory *physical, void *address);
  belay_status (*unmap)(belay_memory *physical, void *address);
  // Optional: puts the pages of a file, from its start, behind device or physical memory
  // that now lies at `address`. If `is_export` they get its contents. Nothing is running meanwhile.
  // It borrows `descriptor` for as long as the memory can be mapped.
  belay_status (*share)(belay_memory *memory, void *address, int descriptor, bool is_export);
  // Optional: lets one device's kernels use another's memory, if the machine allows it.
  belay_status (*enable_peer)(int32_t ordinal, int32_t peer_ordinal);

  // Does a copy or a fill now, whatever is queued.
  belay_status (*transfer)(const belay_command *command);

  belay_status (*queue_create)(int32_t ordinal, belay_queue **out_queue);
  // Borrows `command`. Waits only while the queue is full. On failure nothing is queued; a failure
  // of the command itself becomes the queue's fault.
  belay_status (*queue_submit)(belay_queue *queue, const belay_command *command);
  // Optional: submits all of a graph in one step, and says whether it did. `*replay` starts as
  // null, and is released with the graph.
  bool (*queue_replay)(belay_queue *queue, const belay_command_node *first,
                       _Atomic(belay_ref *) *replay);
  bool (*queue_is_idle)(belay_queue *queue);
  // Waits for the commands submitted so far; false if the deadline comes first.
  bool (*queue_wait)(belay_queue *queue, int64_t deadline_ns);

  bool (*marker_is_reached)(belay_marker *marker);
  bool (*marker_wait)(belay_marker *marker, int64_t deadline_ns);
  // When a timed marker was reached.
  int64_t (*marker_time_ns)(belay_marker *marker);
} belay_backend;

extern const belay_backend belay_cpu_backend;
extern const belay_backend belay_cuda_backend;

#endif  // BELAY_DEVICE_BACKEND_H_
