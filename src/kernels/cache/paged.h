// The kernels of a paged cache. Slot s is row s % size of block s / size, for blocks of one size.
#ifndef BELAY_KERNELS_CACHE_PAGED_H_
#define BELAY_KERNELS_CACHE_PAGED_H_

#include "belay/kernel.h"

// In these two, tokens are [tokens, parts, width] and a cache is [blocks, size, parts, width], of
// one type and with any strides. There are one or two of each: keys, and then values.

// Inputs: a vector of slots, and the tokens. Outputs: the caches. A negative slot is skipped, the
// last of several writes wins, and a slot past the cache is a fault that writes nothing.
extern const belay_kernel belay_kernel_write_cache;

// Inputs: slots from the next kernel, and the caches. Outputs: the tokens.
extern const belay_kernel belay_kernel_read_cache;

typedef struct belay_paging {
  int64_t block_count, block_size;
  int64_t has_totals;  // the lengths are running totals, from a first entry of their own
} belay_paging;

// Inputs: a table [sequences, blocks of one]; the lengths; and optionally where each starts, which
// is rounded down to a block. Output: the int64 slots of the sequences' tokens, as far as there is
// room. One with no block in the cache is read as zeros, and any spare room is left alone.
extern const belay_kernel belay_kernel_list_slots;

typedef struct belay_step_params {
  int64_t block_size;
  int64_t padding_step;  // of the sequences that have no query, every such one is cleared
} belay_step_params;

// All are int64, and the last two are there only for speculation.
enum { BELAY_STEP_SAMPLED, BELAY_STEP_TABLE, BELAY_STEP_DRAFTS, BELAY_STEP_ACCEPTED };
enum { BELAY_STEP_TOKENS, BELAY_STEP_POSITIONS, BELAY_STEP_LENGTHS, BELAY_STEP_SLOTS };

// Moves a batch on by the tokens that were sampled, as aclnnAdvanceStep and its V2 do. Scratch:
// an int64 for each of those.
extern const belay_kernel belay_kernel_advance_step;

#endif  // BELAY_KERNELS_CACHE_PAGED_H_
