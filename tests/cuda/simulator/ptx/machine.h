// The machine that runs decoded kernels, a warp at a time.
//
// A register is a row of 32 lanes, of 4 or 8 bytes each; narrower values lie in the low bits of 4,
// under bits that mean nothing. A predicate is one mask. An instruction is decoded to one or more
// ops, each a loop over the lanes.
#ifndef BELAY_TESTS_CUDA_SIMULATOR_PTX_MACHINE_H_
#define BELAY_TESTS_CUDA_SIMULATOR_PTX_MACHINE_H_

#include <setjmp.h>
#include <string.h>

#include "base/arith.h"
#include "ptx/ptx.h"

enum {
  SIM_LANES = 32,
  SIM_ROW_BYTES = SIM_LANES * 8,
  SIM_MAX_THREADS = 1024,
  SIM_BARRIERS = 16,
  SIM_SHARED_START = 1024,  // CUDA reserves what lies below
  SIM_WINDOW_SHIFT = 56,    // a generic address has its sim_space above this bit
};
#define SIM_ALL_LANES UINT32_MAX

#define SIM_EACH_LANE(lane) for (int lane = 0; lane < SIM_LANES; ++lane)
#define SIM_EACH_ACTIVE(lane, mask) \
  for (uint32_t rest_ = (mask), lane; rest_ && (lane = __builtin_ctz(rest_), 1); rest_ &= rest_ - 1)

typedef enum sim_space { SIM_GLOBAL, SIM_SHARED, SIM_LOCAL, SIM_PARAM, SIM_GENERIC } sim_space;

// The offset of a register; or, with bit 0 set, of a constant. 0 is a row that takes unwanted
// results. Until registers are allocated, twice the register's number stands for its offset.
typedef uint32_t sim_operand;

typedef struct sim_warp sim_warp;
typedef struct sim_op sim_op;
typedef void (*sim_handler)(sim_warp *warp, const sim_op *op, uint32_t mask);

typedef enum sim_control {
  SIM_PLAIN,
  SIM_BRANCH,  // to the op `immediate`
  SIM_EXIT,
  SIM_COLLECTIVE,  // runs once the lanes in `members` have come to this op
  SIM_WARP_SYNC,   // waits until the lanes in `members` have come to any such op
  SIM_BARRIER,     // src: number, threads (0 for all), vote. With `mode`, does not wait
} sim_control;

struct sim_op {
  sim_handler run;
  sim_operand guard;
  uint32_t guard_flip;
  uint8_t control, space, element_bytes, count;
  uint32_t mode;
  uint32_t spare_lanes;  // all, if nothing will read what the inactive lanes of dst[0] hold
  int64_t immediate;
  sim_operand dst[4], src[10], members;
  uint32_t text_offset;
  sim_handler inner;  // what `run` wraps
};

// Lanes that are at the same op.
typedef struct sim_group {
  uint32_t pc, mask;
  bool parked;  // until more lanes come
} sim_group;

// A cp.async of some lanes, which has yet to land.
typedef struct sim_pending_copy {
  char *targets[SIM_LANES], *sources[SIM_LANES];
  uint32_t groups[SIM_LANES], mask, size_bytes;
  uint8_t read_bytes[SIM_LANES];
} sim_pending_copy;

typedef struct sim_block sim_block;
typedef struct sim_races sim_races;

struct sim_warp {
  char *banks[2];  // registers, constants
  sim_block *block;
  char *local;
  uint32_t first_thread, existing, exited;
  int barrier;  // the one it waits at, or -1
  uint32_t barrier_votes;
  uint16_t epoch;  // counts the times that its lanes met
  int group_count;
  sim_group groups[SIM_LANES];
  SIM_ARRAY(sim_pending_copy) copies;
  uint32_t committed[SIM_LANES];
};

struct sim_block {
  const sim_launch *launch;
  uint32_t index[3], thread_count, warp_count;
  uint32_t thread_index[3][SIM_MAX_THREADS];
  sim_warp warps[SIM_MAX_THREADS / SIM_LANES];
  char *shared;
  uint32_t shared_bytes;
  sim_races *races;  // null if races are not checked
  uint32_t epoch;    // counts barriers and blocks
  struct {
    uint32_t arrived, votes;
  } barriers[SIM_BARRIERS];
  sim_span spans[16];  // the global memory used so far
  uint32_t span_count;
  uint64_t sink[4];             // where inactive lanes load and store
  uint64_t scratch[SIM_LANES];  // a result, until it is blended
  jmp_buf on_fault;
  CUresult status;
  char *message;
};

static inline void *sim_row(const sim_warp *warp, sim_operand operand) {
  return warp->banks[operand & 1] + (operand & ~1U);
}

static inline uint32_t sim_predicate(const sim_warp *warp, sim_operand operand) {
  return *(const uint32_t *)sim_row(warp, operand);
}

static inline uint64_t sim_lane(const sim_warp *warp, sim_operand operand, int bytes, int lane) {
  const void *row = sim_row(warp, operand);
  return bytes == 8 ? ((const uint64_t *)row)[lane] : ((const uint32_t *)row)[lane];
}

static inline void sim_set_lane(sim_warp *warp, sim_operand operand, int bytes, int lane,
                                uint64_t value) {
  void *row = sim_row(warp, operand);
  if (bytes == 8)
    ((uint64_t *)row)[lane] = value;
  else
    ((uint32_t *)row)[lane] = value;
}

// A table, where a shift would keep compilers from vectorising.
extern const uint32_t sim_lane_bits[SIM_LANES];

// Takes each lane from `set` or `clear` by its bit in `mask`. Any of the rows may be the same.
void sim_blend32(uint32_t *out_row, const uint32_t *set, const uint32_t *clear, uint32_t mask);
void sim_blend64(uint64_t *out_row, const uint64_t *set, const uint64_t *clear, uint32_t mask);

static inline void sim_write(sim_warp *warp, sim_operand operand, const void *values, size_t bytes,
                             uint32_t mask) {
  void *row = warp->banks[0] + operand;
  if (BELAY_LIKELY(mask == SIM_ALL_LANES))
    memcpy(row, values, SIM_LANES * bytes);
  else if (bytes == 8)
    sim_blend64(row, values, row, mask);
  else
    sim_blend32(row, values, row, mask);
}

static inline void sim_write_predicate(sim_warp *warp, sim_operand operand, uint32_t bits,
                                       uint32_t mask) {
  uint32_t *word = sim_row(warp, operand);
  *word = (*word & ~mask) | (bits & mask);
}

// Where to put all lanes of an op's result: its register, or if some lanes must be kept, the
// scratch row, which sim_finish then blends in.
static inline void *sim_target(sim_warp *warp, const sim_op *op, uint32_t mask) {
  return (mask | op->spare_lanes) == SIM_ALL_LANES ? warp->banks[0] + op->dst[0]
                                                   : (char *)warp->block->scratch;
}

static inline void sim_finish(sim_warp *warp, const sim_op *op, size_t bytes, uint32_t mask) {
  if ((mask | op->spare_lanes) != SIM_ALL_LANES)
    sim_write(warp, op->dst[0], warp->block->scratch, bytes, mask);
}

// Before a loop in which no lane depends on another. Two rows are the same or disjoint.
#if defined(__clang__)
#define SIM_INDEPENDENT
#else
#define SIM_INDEPENDENT _Pragma("GCC ivdep")
#endif

// Defines a handler that computes `expression`, of type R, from the lanes a, b and c of its
// sources. SIM_MAP computes all lanes, as vectors; SIM_MAP_ACTIVE is for what costs more.
#define SIM_MAP_OVER(loop, name, R, A, B, C, expression)              \
  static void name(sim_warp *warp, const sim_op *op, uint32_t mask) { \
    const A *row_a = sim_row(warp, op->src[0]);                       \
    const B *row_b = sim_row(warp, op->src[1]);                       \
    const C *row_c = sim_row(warp, op->src[2]);                       \
    const uint32_t mode = op->mode;                                   \
    R *results = sim_target(warp, op, mask);                          \
    loop {                                                            \
      const A a = row_a[lane];                                        \
      const B b = row_b[lane];                                        \
      const C c = row_c[lane];                                        \
      (void)a, (void)b, (void)c, (void)mode;                          \
      results[lane] = (R)(expression);                                \
    }                                                                 \
    sim_finish(warp, op, sizeof(R), mask);                            \
  }
#define SIM_MAP_MIXED(...) SIM_MAP_OVER(SIM_INDEPENDENT SIM_EACH_LANE(lane), __VA_ARGS__)
#define SIM_MAP(name, R, T, expression) SIM_MAP_MIXED(name, R, T, T, T, expression)
#define SIM_MAP_ACTIVE(name, R, T, expression) \
  SIM_MAP_OVER(SIM_EACH_ACTIVE(lane, mask), name, R, T, T, T, expression)

// Ends the launch with a report of the kernel, block, thread and instruction.
_Noreturn void sim_fault(sim_warp *warp, const sim_op *op, int lane, CUresult status,
                         const char *format, ...) SIM_PRINTF(5);

typedef enum sim_access {
  SIM_READ = 1,
  SIM_WRITE = 2,
  SIM_SYNCHRONIZING = 4,  // atomic or volatile, and so no race
} sim_access;

// Checks each active lane's access of `size_bytes` at `base` + `offset`, or faults, and gives
// where the bytes are. Inactive lanes get the block's sink.
void sim_resolve(sim_warp *warp, const sim_op *op, uint32_t mask, sim_space space, sim_operand base,
                 int64_t offset, uint32_t size_bytes, sim_access access,
                 char *out_pointers[SIM_LANES]);

sim_races *sim_races_create(size_t shared_bytes);
void sim_races_destroy(sim_races *races);  // takes null too
// Records accesses of some lanes to shared memory, and faults if one races with an earlier access.
void sim_races_check(sim_warp *warp, const sim_op *op, uint32_t mask,
                     char *const pointers[SIM_LANES], uint32_t size_bytes, bool write);

#endif  // BELAY_TESTS_CUDA_SIMULATOR_PTX_MACHINE_H_
