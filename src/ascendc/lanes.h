// Masks, repeats and strides: which lanes a vector instruction works on, and where they lie.
#ifndef BELAY_ASCENDC_LANES_H_
#define BELAY_ASCENDC_LANES_H_

#include "ascendc/core.h"
#include "base/isa.h"

// Repeats with one mask. A count gives two of these if its last repeat is partial.
typedef struct belay_pass {
  int64_t first, count;
  uint64_t mask[2];
} belay_pass;

typedef struct belay_sweep {
  int64_t lanes;       // in a repeat
  int64_t repeats;     // in all passes
  int64_t lane_count;  // if the enabled lanes are the first ones with no gap; otherwise -1
  bool is_dense;       // the operands' strides do not count
  int pass_count;
  belay_pass passes[2];
} belay_sweep;

static inline bool belay_pass_has(const belay_pass *pass, int64_t lane) {
  return pass->mask[lane >> 6] >> (lane & 63) & 1;
}

// Applies the instruction's mask to the core, and says what it covers. `bits` is the widest type's.
belay_sweep belay_sweep_begin(belay_core *core, const belay_core_vector *vector, int64_t bits);

// Reports a number of repeats that does not fit its 8 bits, and gives what is left of it.
int64_t belay_repeats_of(belay_core *core, int64_t repeats);

// The enabled lanes of one operand in one pass.
typedef struct belay_layout {
  char *first;  // of repeat 0 of the instruction
  int64_t pitch_bytes;
  int piece_count;
  struct {
    int32_t offset, packed_offset, size;  // in bytes
  } pieces[128];
} belay_layout;

// Also touches those lanes.
void belay_layout_open(belay_core *core, const belay_sweep *sweep, const belay_pass *pass,
                       const belay_core_operand *operand, const char *name, bool is_write,
                       belay_layout *out_layout);

// Copies one repeat's enabled lanes to their places in `packed`, a part of core->lanes, or back.
void belay_layout_read(belay_core *core, const belay_layout *layout, int64_t repeat, char *packed);
void belay_layout_write(belay_core *core, const belay_layout *layout, int64_t repeat,
                        const char *packed);

// Dense lanes of the operands, from lane `first` of the instruction. Unused sources are null.
typedef struct belay_strip {
  belay_core *core;
  const belay_core_vector *vector;
  const void *context;
  const belay_pass *pass;  // null if all of the lanes are enabled
  int64_t first, count;
  char *to;
  const char *a, *b;
} belay_strip;

typedef struct belay_lanewise {
  void (*run)(const belay_strip *strip);  // computes the lanes, and their junk marks
  const void *context;
  int sources;
  bool reads_destination;
} belay_lanewise;

// Runs the repeats in order, each of which reads before it writes.
void belay_sweep_run(belay_core *core, const belay_core_vector *vector, const belay_sweep *sweep,
                     const belay_lanewise *work);

// ---- Formulas (formulas.c)

// For dense arrays of float, float16, bfloat16 or an integer type. With a null `b`, the second
// source is `scalar`. Arrays coincide or are disjoint.
void belay_formula_apply(belay_core_formula formula, aclDataType dtype, int64_t count, char *to,
                         const char *a, const char *b, uint64_t scalar);

void belay_fill_elements(char *to, int64_t count, int64_t size_bytes, uint64_t bits);

// The loops on floats, by formula. Those for integers alone are null.
typedef struct belay_real_loops {
  void (*loops[BELAY_CORE_FORMULA_COUNT])(int64_t count, float *to, const float *a, const float *b,
                                          float scalar);
} belay_real_loops;

BELAY_ISA_DECLARE(belay_real_loops, belay_core_real_loops);

#endif  // BELAY_ASCENDC_LANES_H_
