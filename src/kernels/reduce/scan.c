// The scan driver. Each line is scanned in order by one thread.
#include "base/arith.h"
#include "kernels/convert.h"
#include "kernels/reduce/loops.h"
#include "kernels/walk.h"

// Lines that interleave in memory advance together, a piece at a time, so that they share the cache
// lines which any of them brings in.
enum { GANG = 16, PIECE = 128, OPERANDS = 3 };

typedef struct line {
  double _Complex state;
  int64_t state_position;
  int64_t offsets[OPERANDS];
} line;

typedef struct job {
  const belay_view *views[OPERANDS];  // the input, the results, and the positions or null
  int64_t steps[OPERANDS], sizes[OPERANDS];
  int64_t length, gang;
  belay_convert_fn load, store;
  const belay_reduce_loops *loops;
} job;

static void *element_at(const job *self, const line *of, int operand, int64_t position) {
  return (char *)self->views[operand]->data +
         (of->offsets[operand] + position * self->steps[operand]) * self->sizes[operand];
}

static void scan_piece(const job *self, line *of, int64_t first) {
  _Alignas(64) double _Complex values[PIECE];
  int64_t positions[PIECE];
  const int64_t count = belay_min(PIECE, self->length - first);
  self->load(count, values, 1, element_at(self, of, 0, first), self->steps[0]);
  self->loops->scan(count, values, positions, first, &of->state, &of->state_position);
  self->store(count, element_at(self, of, 1, first), self->steps[1], values, 1);
  if (!self->views[2]) return;
  int64_t *out_positions = element_at(self, of, 2, first);
  for (int64_t i = 0; i < count; ++i) out_positions[i * self->steps[2]] = positions[i];
}

static belay_status scan_range(void *context, int64_t begin, int64_t end) {
  const job *self = context;
  belay_walk walk;
  belay_walk_init(&walk, self->views[0]->dims, self->views[0]->rank - 1);
  for (int k = 0; k < OPERANDS; ++k)
    belay_walk_add(&walk, self->views[self->views[k] ? k : 0]->strides);
  belay_walk_seek(&walk, begin);
  for (; begin < end; begin += self->gang) {
    line lines[GANG];
    const int64_t count = belay_min(self->gang, end - begin);
    for (int64_t i = 0; i < count; ++i, belay_walk_next(&walk))
      memcpy(lines[i].offsets, walk.offsets, sizeof lines[i].offsets);
    for (int64_t first = 0; first < self->length; first += PIECE)
      for (int64_t i = 0; i < count; ++i) scan_piece(self, &lines[i], first);
  }
  return BELAY_OK;
}

static belay_status run_scan(const belay_call *call) {
  const belay_reduce_params *params = call->params;
  const belay_view *x = &call->inputs[0], *out = &call->outputs[0], *positions = &call->outputs[1];
  job self = {.views = {x, out, belay_view_present(positions) ? positions : NULL},
              .length = x->dims[x->rank - 1],
              .load = belay_converter(params->accumulator, x->dtype),
              .store = belay_converter(out->dtype, params->accumulator),
              .loops = &belay_reduce_table_for(params->accumulator)->loops[params->reduction]};
  for (int k = 0; k < OPERANDS && self.views[k]; ++k) {
    self.steps[k] = self.views[k]->strides[x->rank - 1];
    self.sizes[k] = belay_dtype_size(self.views[k]->dtype);
  }
  self.gang = self.steps[0] == 1 && self.steps[1] == 1 ? 1 : GANG;
  return belay_parallel_for(x->numel / self.length,
                            belay_round_up(belay_grain(self.length), self.gang), scan_range, &self);
}

const belay_kernel belay_kernel_scan = {
    .name = "scan", .run = run_scan, .flags = BELAY_KERNEL_IN_PLACE, .strided = BELAY_ALL_OPERANDS};
