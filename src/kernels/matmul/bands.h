// The loops around the tiles of a block of C, for the methods that pack B.
//
// The depth is cut into slices, and the columns into bands. A round is one band of one slice, whose
// panels of B are packed to stay in the second cache. A unit is GEMM_UNIT_ROWS rows of a round.
// Threads that have run out of blocks may take some of the units, and pack panels of their own.
#ifndef BELAY_KERNELS_MATMUL_BANDS_H_
#define BELAY_KERNELS_MATMUL_BANDS_H_

#include "kernels/matmul/blocks.h"

enum {
  GEMM_UNIT_ROWS = 48,  // whole strips, and whole vectors to transpose
  GEMM_BANDED_ROWS = GEMM_MAX_UNITS * GEMM_UNIT_ROWS,
  GEMM_BANDED_COLUMNS = 1024,
};

// Of B: half of the smallest second cache that is common with the instruction set.
#define GEMM_PANEL_FLOATS ((int64_t)(VF32_LANES == 16 ? 128 : 64) * 1024)

// One thread's round.
typedef struct gemm_band {
  const belay_gemm *gemm;
  belay_submatrix of_c;  // the whole height of the block
  int64_t p, depth;
  bool is_first;           // of its slice
  float *own, *shared;     // the memory that the method asked for, or null
  int32_t least_exponent;  // for the method, if its panels hold pairs
} gemm_band;

// The sums of the slices so far, which hold junk before the first.
typedef struct gemm_unit {
  int64_t row, rows;  // from the top of the block
  float *sums;
  int64_t stride;
} gemm_unit;

typedef struct gemm_bands {
  int64_t depth, width;  // of all but the last slice and band
  int64_t own_floats;    // for each thread; aligned
  int64_t shared_floats;
  void (*pack)(gemm_band *band);
  void (*multiply)(const gemm_band *band, const gemm_unit *unit);
} gemm_bands;

// Sums are kept in C if it can hold them, and is not still needed as the addend. Other sums have
// room for whole tiles.
static inline bool gemm_sums_in_c(const belay_gemm *gemm) {
  return gemm->c.dtype == (gemm_is_integer(gemm->step) ? ACL_INT32 : ACL_FLOAT) &&
         gemm->c.column_stride == 1 &&
         !(gemm_has_addend(gemm) && gemm->addend.data == gemm->c.data);
}

// A method's `run` and `help`.
belay_status belay_gemm_run_bands(const belay_gemm *gemm, const belay_submatrix *block,
                                  const gemm_bands *bands, gemm_board *board);
void belay_gemm_help_bands(gemm_post *post);

#endif  // BELAY_KERNELS_MATMUL_BANDS_H_
