// Lets threads that have run out of blocks join those that others are still working on.
//
// Blocks are large, so that they pack little, and equal. But cores are not equally fast, least of
// all in a virtual machine. So a block's owner posts it as rounds of units, which are taken in
// order by whoever is there. A unit waits only for the same unit of the round before, which is
// nearly always long done. With no visitor this costs two atomic operations a unit.
#ifndef BELAY_KERNELS_MATMUL_BOARD_H_
#define BELAY_KERNELS_MATMUL_BOARD_H_

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { GEMM_MAX_UNITS = 22, GEMM_MAX_POSTS = 64 };

typedef struct gemm_post {
  alignas(64) atomic_uint members;
  const void *work;
  int64_t rounds, units;
  atomic_int_least64_t next;
  atomic_int_least64_t rounds_done[GEMM_MAX_UNITS];
} gemm_post;

typedef struct gemm_board {
  int64_t count;
  gemm_post posts[GEMM_MAX_POSTS];
} gemm_board;

void belay_gemm_board_init(gemm_board *board, int64_t threads);

// Posts `work`. Null if there is no room, or too few units to share.
gemm_post *belay_gemm_post(gemm_board *board, const void *work, int64_t rounds, int64_t units);

// Returns when the last visitor has left, and so, if every unit was taken, when all are done.
void belay_gemm_withdraw(gemm_post *post);

// Calls `help` for each post that has enough left for another thread.
void belay_gemm_visit(gemm_board *board, void (*help)(gemm_post *post));

// Gives round * units + unit for the next unit, once it may start, or -1. The caller has to do it,
// and then say so.
int64_t belay_gemm_take(gemm_post *post);
void belay_gemm_done(gemm_post *post, int64_t taken);

#endif  // BELAY_KERNELS_MATMUL_BOARD_H_
