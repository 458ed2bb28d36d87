// The scan driver. Each line is scanned in order by one thread, alone or beside its neighbours.
#include "base/arith.h"
#include "kernels/convert.h"
#include "kernels/reduce/loops.h"
#include "kernels/walk.h"

enum { PIECE = 256 };  // elements converted at once
enum { INPUT, RESULTS, POSITIONS, OPERAND_COUNT };

typedef struct job {
  const belay_view *views[OPERAND_COUNT];  // the results stand in for absent positions
  int64_t steps[OPERAND_COUNT], sizes[OPERAND_COUNT];
  int64_t length;
  int32_t last;  // the scanned dimension
  bool has_positions;
  belay_convert_fn load, store;
  const belay_reduce_loops *loops;
} job;

static void walk_lines(const job *self, int64_t line, belay_walk *out_walk) {
  belay_walk_init(out_walk, self->views[INPUT]->dims, self->last);
  for (int k = 0; k < OPERAND_COUNT; ++k) belay_walk_add(out_walk, self->views[k]->strides);
  belay_walk_seek(out_walk, line);
}

static void *element_at(const job *self, const belay_walk *line, int operand, int64_t position) {
  return (char *)self->views[operand]->data +
         (line->offsets[operand] + position * self->steps[operand]) * self->sizes[operand];
}

static belay_status scan_each(void *context, int64_t begin, int64_t end) {
  const job *self = context;
  _Alignas(64) double _Complex values[PIECE], state;
  int64_t positions[PIECE], state_position;
  belay_walk line;
  for (walk_lines(self, begin, &line); begin < end; ++begin, belay_walk_next(&line)) {
    for (int64_t first = 0; first < self->length; first += PIECE) {
      const int64_t count = belay_min(PIECE, self->length - first);
      self->load(count, values, 1, element_at(self, &line, INPUT, first), self->steps[INPUT]);
      const bool is_dense = self->has_positions && self->steps[POSITIONS] == 1;
      self->loops->scan(count, values,
                        is_dense ? element_at(self, &line, POSITIONS, first) : positions, first,
                        &state, &state_position);
      self->store(count, element_at(self, &line, RESULTS, first), self->steps[RESULTS], values, 1);
      if (self->has_positions && !is_dense)
        belay_converter(ACL_INT64, ACL_INT64)(count, element_at(self, &line, POSITIONS, first),
                                              self->steps[POSITIONS], positions, 1);
    }
  }
  return BELAY_OK;
}

// For lines that interleave in memory: a step of all of them is one contiguous row.
static belay_status scan_abreast(void *context, int64_t begin, int64_t end) {
  const job *self = context;
  const int32_t across = self->last - 1;
  const int64_t width = self->views[INPUT]->dims[across];
  _Alignas(64) double _Complex values[PIECE], states[PIECE];
  const void *const row = values;
  for (int64_t count; begin < end; begin += count) {
    belay_walk line;
    walk_lines(self, begin, &line);
    count = belay_min(belay_min(PIECE, end - begin), width - begin % width);
    for (int64_t i = 0; i < self->length; ++i) {
      self->load(count, values, 1, element_at(self, &line, INPUT, i),
                 self->views[INPUT]->strides[across]);
      self->loops->rows(count, states, &row, 1, i == 0);
      self->store(count, element_at(self, &line, RESULTS, i), self->views[RESULTS]->strides[across],
                  states, 1);
    }
  }
  return BELAY_OK;
}

static belay_status run_scan(const belay_call *call) {
  const belay_reduce_params *params = call->params;
  const belay_view *x = &call->inputs[0], *out = &call->outputs[0], *positions = &call->outputs[1];
  job self = {.views = {x, out, belay_view_present(positions) ? positions : out},
              .length = x->dims[x->rank - 1],
              .last = x->rank - 1,
              .has_positions = belay_view_present(positions),
              .load = belay_converter(params->accumulator, x->dtype),
              .store = belay_converter(out->dtype, params->accumulator),
              .loops = &belay_reduce_table_for(params->accumulator)->loops[params->reduction]};
  for (int k = 0; k < OPERAND_COUNT; ++k) {
    self.steps[k] = self.views[k]->strides[self.last];
    self.sizes[k] = belay_dtype_size(self.views[k]->dtype);
  }
  enum { FEWEST_ABREAST = 8 };
  const int64_t lines = x->numel / self.length, grain = belay_grain(self.length);
  if (!self.has_positions && self.last > 0 && x->dims[self.last - 1] >= FEWEST_ABREAST &&
      belay_abs(x->strides[self.last - 1]) < belay_abs(self.steps[INPUT]))
    return belay_parallel_for(lines, belay_round_up(grain, PIECE), scan_abreast, &self);
  return belay_parallel_for(lines, grain, scan_each, &self);
}

const belay_kernel belay_kernel_scan = {.name = "scan",
                                        .run = run_scan,
                                        .flags = BELAY_KERNEL_READS_ALL | BELAY_KERNEL_IN_PLACE,
                                        .strided = BELAY_ALL_OPERANDS};
