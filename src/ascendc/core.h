// An AI Core while it runs one block, and the steps that all instructions share.
//
// An instruction begins, touches each operand, and then does its work at once: program order is
// one of the orders that a correct kernel allows. Whether others are allowed is for watch.h.
#ifndef BELAY_ASCENDC_CORE_H_
#define BELAY_ASCENDC_CORE_H_

#include <inttypes.h>
#include <string.h>

#include "ascendc/fibre.h"
#include "ascendc/run.h"
#include "base/arena.h"
#include "base/arith.h"

enum {
  CORE_BLOCK = BELAY_CORE_BLOCK_BYTES,
  CORE_REPEAT = BELAY_CORE_REPEAT_BYTES,
  CORE_PIPES = BELAY_PIPE_ALL,
  CORE_EVENTS = 8,
  CORE_BUFFERS = 255,
  CORE_WAVE = 96,    // the most cores that any chip has
  CORE_JUNK = 0x5a,  // large and finite in every type
  // All local memories, and room for the lanes of one repeat. The checker's marks follow.
  CORE_LOCAL_BYTES = 2 << 20,
};

// For each pipe, how many of its instructions are known to have ended.
typedef struct belay_clock {
  uint32_t ended[CORE_PIPES];
} belay_clock;

typedef enum belay_buffer_state {
  BELAY_BUFFER_HELD,
  BELAY_BUFFER_ENQUEUED,
  BELAY_BUFFER_IDLE,
  BELAY_BUFFER_FREED,
} belay_buffer_state;

typedef struct belay_buffer {
  belay_core_tensor whole;
  belay_buffer_state state;
  belay_core_line made, changed;
  uint32_t queue;
  uint8_t next;               // the buffer behind it in its queue
  int8_t event;               // that its queue holds for it, or -1
  belay_clock clock;          // at the last EnQue or FreeTensor
  belay_clock written, used;  // for the checker: the last by each pipe, of any of its bytes

  // In the first buffer of a queue.
  uint8_t count, cursor, head, tail, enqueued;
  uint32_t depth;
  belay_core_pipe producer, consumer;

  // In a pool, after which lie `count` entries for its buffers. `cursor` of them are in use.
  bool is_pool;
  int64_t laid_bytes;
} belay_buffer;

typedef struct belay_events {
  uint8_t raised[CORE_EVENTS];
  uint8_t reserved, queued;  // a bit for each id
} belay_events;

typedef struct belay_event_notes {
  belay_core_line set;
  belay_clock clock;
} belay_event_notes;

typedef struct belay_usage {
  uint64_t instructions[CORE_PIPES];
  uint64_t bytes[CORE_PIPES];  // written
  int64_t peak_bytes[BELAY_CORE_MEMORY_COUNT];
} belay_usage;

typedef enum belay_need {
  BELAY_NEED_NOTHING,
  BELAY_NEED_TURN,
  BELAY_NEED_MEETING,  // `request`
  BELAY_NEED_BURIAL,   // it has ended or faulted
} belay_need;

typedef enum belay_request_kind {
  BELAY_REQUEST_SET,
  BELAY_REQUEST_WAIT,
  BELAY_REQUEST_SYNC,
  BELAY_REQUEST_SIGNAL,
  BELAY_REQUEST_AWAIT,
} belay_request_kind;

typedef struct belay_request {
  belay_request_kind kind;
  int32_t mode, id;
  int32_t number;  // of cores in a barrier, or of the block that is signalled
  belay_core_pipe pipe;
  bool has_arrived;
} belay_request;

typedef struct belay_core {
  belay_core_identity self;
  belay_run *run;
  struct belay_watch *watch;
  int32_t number;  // in the launch
  belay_need need;
  belay_request request;
  bool has_turn, has_faulted;

  // The instruction at hand.
  const belay_core_line *at;
  const belay_core_line *kept_at;  // the checker's copy, once it needs one
  belay_core_pipe pipe;

  uint64_t mask[2];
  bool counts;
  belay_core_line counts_since;
  belay_core_atomic atomic;
  aclDataType atomic_dtype;
  belay_core_line atomic_since;
  uint16_t merged[4];
  bool asked_key, matched_key;
  uint32_t flushes;

  int64_t filled_bytes[BELAY_CORE_MEMORY_COUNT];  // beyond these lies an earlier block's data
  int64_t laid_bytes[BELAY_CORE_MEMORY_COUNT];
  uint32_t buffer_count;  // entries in use
  uint32_t laid_count;    // the buffers that the TPipe itself has laid
  uint8_t era;
  belay_region other_region;  // the last that was found outside the launch's
  belay_events events[CORE_PIPES][CORE_PIPES];
  belay_usage usage;
  belay_arena arena;

  // The checker's.
  belay_clock issued, known[CORE_PIPES];
  uint32_t flushed;  // the scalar unit's count when its cache was last written back
  bool has_met;      // `others` is valid

  // What follows is not cleared for each block.
  belay_fibre fibre;
  char *memories[BELAY_CORE_MEMORY_COUNT];
  char *lanes;  // 4 repeats
  struct belay_core *next_idle;
  belay_buffer buffers[CORE_BUFFERS + 1];  // from 1
  belay_event_notes notes[CORE_PIPES][CORE_PIPES][CORE_EVENTS];
  belay_clock others[CORE_WAVE];
  char message[BELAY_MESSAGE_CAPACITY];
} belay_core;

extern const char *const belay_pipe_names[CORE_PIPES + 1];
extern const char *const belay_memory_names[BELAY_CORE_MEMORY_COUNT];

// ---- Life (core.c)

// Null, with the message set, if memory is exhausted.
belay_core *belay_core_create(belay_run *run, int32_t number);
void belay_core_destroy(belay_core *core);

// Runs it until it has a need.
void belay_core_resume(belay_core *core);

// The core that runs on this thread. Outside a kernel, this ends the program.
belay_core *belay_core_current(void);
// The same, for a call at `at` that is no instruction of a pipe.
belay_core *belay_core_at(const belay_core_line *at);
// The same, and counts an instruction. Null if this kind of core has no such pipe.
belay_core *belay_core_begin(const belay_core_line *at, belay_core_pipe pipe);
void belay_core_issue(belay_core *core, belay_core_pipe pipe);
bool belay_core_has_pipe(const belay_core *core, belay_core_pipe pipe);

// Gives the thread back until `need` is met.
void belay_core_pause(belay_core *core, belay_need need);

// Zeroed memory that lasts until the block ends.
void *belay_core_allocate(belay_core *core, size_t size_bytes);

// "block 3", or "vector core 1 of block 3".
belay_text belay_core_name(const belay_run *run, int32_t number);

// Ends the launch as the chip would. The text is a clause about the instruction at hand.
_Noreturn void belay_core_fault(belay_core *core, const char *format, ...) BELAY_PRINTF(2, 3);

// ---- Memory (memory.c)

// `count` runs of bytes, `pitch_bytes` from one start to the next.
typedef struct belay_rows {
  int64_t count, pitch_bytes, size_bytes;
} belay_rows;

static inline belay_rows belay_one_row(int64_t size_bytes) {
  return (belay_rows){1, size_bytes, size_bytes};
}

static inline int64_t belay_core_bits(belay_core_tensor tensor) {
  return belay_dtype_bits((aclDataType)tensor.dtype);
}

static inline int64_t belay_core_size(belay_core_tensor tensor) {
  return belay_ceil_div(belay_core_bits(tensor), 8);
}

static inline belay_core_tensor belay_core_offset(belay_core_tensor tensor, int64_t bytes) {
  tensor.address = (char *)((uintptr_t)tensor.address + (uintptr_t)bytes);
  return tensor;
}

// Faults unless `tensor`, the operand called `name`, lies in `memory` at a multiple of `alignment`.
void belay_core_expect(belay_core *core, belay_core_tensor tensor, const char *name,
                       belay_core_memory memory, int64_t alignment);

// Says that the instruction at hand reads or writes these bytes. Faults if they do not exist.
void belay_core_touch(belay_core *core, belay_core_tensor tensor, const char *name, belay_rows rows,
                      bool is_write);

// Both, for dense bytes of the unified buffer that start on a block. Gives their address.
char *belay_core_use(belay_core *core, belay_core_tensor tensor, const char *name,
                     int64_t size_bytes, bool is_write);

// The region that holds `address`, or null.
const belay_region *belay_core_region(const belay_core *core, const char *address);

// ---- Flags (events.c)

// A queue takes and gives back an id of the pair. -1 stands for none.
int8_t belay_core_hold_event(belay_core *core, belay_core_pipe from, belay_core_pipe to);
void belay_core_drop_event(belay_core *core, belay_core_pipe from, belay_core_pipe to, int8_t id);
void belay_core_check_events_left(belay_core *core);

// ---- Global memory's atomics (copy.c)

// Stores `size_bytes`, or combines them with what is there. The caller has taken its turn.
void belay_core_store(belay_core_atomic atomic, aclDataType dtype, char *to, const char *from,
                      int64_t size_bytes);

#endif  // BELAY_ASCENDC_CORE_H_
