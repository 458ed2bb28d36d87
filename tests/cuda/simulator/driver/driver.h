// The simulated driver's objects. One lock guards them all: each entry point holds it, as does
// every function here unless it says otherwise, and it is let go only to wait and to run work.
#ifndef BELAY_TESTS_CUDA_SIMULATOR_DRIVER_DRIVER_H_
#define BELAY_TESTS_CUDA_SIMULATOR_DRIVER_DRIVER_H_

#include <pthread.h>

#include "ptx/ptx.h"

enum {
  SIM_MAX_DEVICES = 16,
  SIM_MAX_CAPTURED_STREAMS = 16,
  // An H100's limits.
  SIM_THREADS_PER_BLOCK = 1024,
  SIM_THREADS_PER_MULTIPROCESSOR = 2048,
  SIM_BLOCKS_PER_MULTIPROCESSOR = 32,
  SIM_MAX_BLOCK_Z = 64,
  SIM_MAX_GRID_YZ = 65535,
  SIM_SHARED_BYTES = 48 << 10,
  SIM_SHARED_OPT_IN_BYTES = 227 << 10,
  SIM_SHARED_RESERVED_BYTES = 1 << 10,
  SIM_SHARED_PER_MULTIPROCESSOR_BYTES = 228 << 10,
  SIM_PARAMETER_BYTES = 32764,
  SIM_MAX_PITCH = INT32_MAX,
  SIM_GRANULE_BYTES = 2 << 20,
};

typedef struct CUctx_st {
  CUdevice device;
  int references;
  uint32_t peers;  // a bit for each device whose memory this one may use
  size_t used_bytes;
  CUstream default_stream;  // started at its first use
  CUresult sticky_error;
  char sticky_message[SIM_MESSAGE_BYTES];
} sim_context;

typedef struct sim_driver_state {
  pthread_mutex_t lock;
  pthread_cond_t progress;  // some work has ended
  bool initialized, forked;
  int device_count, capability, multiprocessors;
  size_t memory_bytes;
  uint64_t delay_ns;
  bool check_races, verbose;
  int running;    // pieces of work that are using memory outside the lock
  int quiescing;  // threads that wait for there to be none
  sim_context contexts[SIM_MAX_DEVICES];
  SIM_ARRAY(CUstream) streams;
} sim_driver_state;

extern sim_driver_state sim_driver;

// entry.c

#define SIM_TRY(call)                            \
  do {                                           \
    const CUresult status_ = (call);             \
    if (status_ != CUDA_SUCCESS) return status_; \
  } while (0)

// Opens an entry point: takes the lock until it returns, and fails if it lacks what it needs.
typedef enum sim_needs { SIM_NOTHING, SIM_INITIALIZED, SIM_CONTEXT } sim_needs;
#define SIM_ENTER(needs)                                                                    \
  __attribute__((cleanup(sim_leave))) const CUresult entered_ = sim_enter(__func__, needs); \
  SIM_TRY(entered_)
CUresult sim_enter(const char *function, sim_needs needs);
void sim_leave(const CUresult *entered);

// Records why the call fails, and gives `status`.
CUresult sim_refuse(CUresult status, const char *format, ...) SIM_PRINTF(2);
#define SIM_REQUIRE(condition)       \
  SIM_TRY((condition) ? CUDA_SUCCESS \
                      : sim_refuse(CUDA_ERROR_INVALID_VALUE, "expected %s", #condition))

// The context of the work that this thread runs, during which it may make no call.
extern _Thread_local sim_context *sim_working_context;

// The live handles. Checking one also fails on a context's sticky error, if it has a context.
typedef enum sim_kind {
  SIM_STREAM,
  SIM_EVENT,
  SIM_MODULE,
  SIM_KERNEL_HANDLE,
  SIM_GRAPH,
  SIM_GRAPH_EXEC,
  SIM_PHYSICAL
} sim_kind;
typedef struct sim_handle {
  sim_kind kind;
  sim_context *context;
} sim_handle;
void sim_handle_open(sim_handle *handle, sim_kind kind, sim_context *context);
void sim_handle_close(sim_handle *handle);
CUresult sim_handle_check(const void *handle, sim_kind kind);

// device.c and context.c

CUresult sim_check_device(CUdevice device);
sim_context *sim_current_context(void);
CUresult sim_context_status(const sim_context *context);
// Waits for all of a context's streams.
void sim_context_drain(sim_context *context);

// stream.c

// Something that a stream runs, shared between queues and graphs. It heads a larger allocation.
typedef struct sim_work {
  int references;
  bool on_host;  // a host function: it may block, and uses no device memory
  // Called without the lock. A failure, with its message, becomes the sticky error.
  CUresult (*run)(struct sim_work *work, sim_context *context, char out_message[SIM_MESSAGE_BYTES]);
  void (*deinit)(struct sim_work *work);  // optional
} sim_work;
void sim_work_release(sim_work *work);

// A place in a stream's order.
typedef struct sim_mark {
  int references;
  CUstream stream;  // null once the stream has passed it
  uint64_t sequence, time_ns;
} sim_mark;
sim_mark *sim_mark_create(CUstream stream);
void sim_mark_release(sim_mark *mark);  // takes null too
// Whether the stream has passed it. If not, the stream now gets on with it.
bool sim_mark_poll(sim_mark *mark);
void sim_mark_wait(sim_mark *mark);

// For each stream of a capture, how many of its nodes come before some point.
typedef struct sim_capture_clock {
  uint32_t nodes[SIM_MAX_CAPTURED_STREAMS];
} sim_capture_clock;

struct CUstream_st {
  sim_handle handle;
  bool blocking, closing;
  pthread_cond_t wake;
  struct sim_entry *head, *tail;
  uint64_t queued, demanded;
  struct sim_capture *capture;
  int capture_index;
  sim_capture_clock capture_clock;
};

// The stream that a handle names, which for null is the current context's default stream.
CUresult sim_stream_find(CUstream handle, CUstream *out_stream);
// The same, for what only the current context may queue.
CUresult sim_stream_find_current(CUstream handle, CUstream *out_stream);
// Queues or captures `work`, taking the caller's reference even on failure.
CUresult sim_stream_submit(CUstream stream, sim_work *work);
void sim_stream_wait_for(CUstream stream, sim_mark *mark);
CUresult sim_stream_drain(CUstream stream);

// graph.c

// Fails a call that may not happen during a capture in a strict mode, and spoils that capture.
CUresult sim_capture_check_unsafe_call(void);
// The same for the captures on a context's streams, or its blocking streams, in any mode.
CUresult sim_capture_check_context(const sim_context *context, bool blocking_only);
CUresult sim_capture_spoil(struct sim_capture *capture, CUresult status, const char *why);
CUresult sim_capture_add(CUstream stream, sim_work *work);
// Captures are named by a number, as events outlive them. Null if it has ended.
uint64_t sim_capture_id(const struct sim_capture *capture);
struct sim_capture *sim_capture_find(uint64_t id);
CUresult sim_capture_join(CUstream stream, struct sim_capture *capture,
                          const sim_capture_clock *clock);

// regions.c and memory.c

typedef enum sim_region_kind {
  SIM_ALLOCATED,
  SIM_VARIABLE_STORAGE,
  SIM_PINNED,
  SIM_MAPPED
} sim_region_kind;

typedef struct sim_region {
  uint64_t address, size_bytes;
  char *host;
  sim_region_kind kind;
  CUdevice device;
  uint32_t readers, writers;  // of a mapping: a bit for each device
  struct sim_physical *physical;
} sim_region;

// Pointers to regions last until the lock is let go or a region is added or removed.
sim_region *sim_region_find(uint64_t address);
void sim_region_add(sim_region region);
void sim_region_remove(sim_region *region);
// Waits until no work is using memory, so that some may be taken away.
void sim_memory_quiesce(void);
CUresult sim_memory_charge(sim_context *context, size_t size_bytes);
CUresult sim_memory_allocate(sim_context *context, sim_region_kind kind, size_t size_bytes,
                             sim_span *out_span);
CUresult sim_memory_free(uint64_t address, sim_region_kind kind);
// Addresses that fault on the host, or null.
char *sim_reserve_addresses(size_t size_bytes);
// Where the host has a range that `context` may use; or null, and why not. A null context stands
// for a copy, which needs no peer access.
char *sim_memory_translate(const sim_context *context, uint64_t address, size_t size_bytes,
                           bool write, char out_why[SIM_MESSAGE_BYTES]);
// A sim_device_memory's `find`, for a context. Takes the lock itself.
bool sim_memory_find(void *context, uint64_t address, sim_span *out_span,
                     char out_why[SIM_MESSAGE_BYTES]);

// module.c

struct CUmod_st {
  sim_handle handle;
  int references;  // the handle's, and one for each launch that is queued or in a graph
  bool unloaded;
  sim_program program;
  struct CUfunc_st *functions;
  SIM_ARRAY(uint64_t) variables;
};

struct CUfunc_st {
  sim_handle handle;
  CUmodule module;
  const sim_kernel *kernel;
  uint32_t max_dynamic_shared_bytes;
};

void sim_module_release(CUmodule module);
uint32_t sim_max_threads(const sim_kernel *kernel);

#endif  // BELAY_TESTS_CUDA_SIMULATOR_DRIVER_DRIVER_H_
