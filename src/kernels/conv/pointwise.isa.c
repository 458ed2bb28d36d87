// Convolution with a single tap, at stride 1: for each image, y = w x.
//
// A panel of x is copied into the first cache and meets all the weights, which are read where they
// lie. Sums go straight to y. Such layers are often shallow, and so bound by memory unless the next
// panel of x and of y arrives meanwhile.
#include <math.h>

#include "kernels/conv/tiles.h"

typedef struct forward {
  const belay_conv_job *job;
  int64_t plane, block_depth;
  int64_t vectors, panels;  // of a plane
  int64_t channel_blocks;
} forward;

typedef struct tile_operands {
  const float *weights;
  int64_t weights_stride;
  const float *panel;
  int64_t depth;
  float *y;
  int64_t plane, last_lanes;
  bool accumulates;
  const float *bias;  // in the last block of the depth
  // Each step of the depth asks for a line.
  const float *ahead;
  int64_t ahead_bytes, ahead_step_bytes;
} tile_operands;

BELAY_INLINE void multiply_tile(const tile_operands *operands, int rows, int vectors) {
  enum { STEPS = 4 };
  const tile_operands t = *operands;
  gemm_tile tile;
  gemm_tile_zero(&tile);
  GEMM_UNROLLED(int64_t i = 0; i < rows; ++i) {
    for (int64_t line = 0; line < vectors * (int64_t)sizeof(vf32); line += BELAY_LINE_BYTES)
      belay_prefetch(t.y + i * t.plane, vectors * (int64_t)sizeof(vf32) + line);
  }
  int64_t k = 0;
  for (int64_t ahead = t.ahead_bytes; k + STEPS <= t.depth; k += STEPS) {
    GEMM_UNROLLED(int i = 0; i < STEPS; ++i, ahead += t.ahead_step_bytes) {
      belay_prefetch_far(t.ahead, ahead);
    }
    gemm_tile_multiply(&tile, rows, vectors, STEPS, t.weights + k, t.weights_stride, 1,
                       t.panel + k * GEMM_COLUMNS, GEMM_COLUMNS);
  }
  for (; k < t.depth; ++k)
    gemm_tile_multiply(&tile, rows, vectors, 1, t.weights + k, t.weights_stride, 1,
                       t.panel + k * GEMM_COLUMNS, GEMM_COLUMNS);
  GEMM_UNROLLED(int64_t i = 0; i < rows; ++i) {
    GEMM_UNROLLED(int64_t v = 0; v < vectors; ++v) {
      const int64_t index = i * t.plane + v * VF32_LANES;
      const int64_t lanes = v == vectors - 1 ? t.last_lanes : VF32_LANES;
      vf32 sum = tile.sums[i][v];
      if (t.accumulates) sum += vf32_load_as(ACL_FLOAT, t.y, index, lanes);
      vf32_store_as(ACL_FLOAT, t.y, index, lanes, t.bias ? sum + t.bias[i] : sum);
    }
  }
}

__attribute__((noinline)) static void multiply(const tile_operands *t, int64_t rows,
                                               int64_t vectors) {
  TILE_WITH_SIZE(multiply_tile, t, rows, vectors);
}

static void copy_panel(const float *x, int64_t plane, int64_t depth, int64_t pixels, float *panel) {
  for (int64_t k = 0; k < depth; ++k, x += plane, panel += GEMM_COLUMNS) {
    GEMM_UNROLLED(int64_t i = 0; i < GEMM_COLUMNS; i += VF32_LANES) {
      if (i + VF32_LANES <= pixels)
        vf32_store(panel + i, vf32_load(x + i));
      else if (i < pixels)
        vf32_store(panel + i, vf32_load_partial(x + i, pixels - i));
    }
  }
}

// `stack` counts the groups through the batch.
static void compute_panel(const forward *f, int64_t stack, int64_t number, int64_t channel_block,
                          bool has_new_weights, float *panel) {
  enum { LEAD = 2 * GEMM_ROWS };  // rows of weights
  const belay_conv_job *job = f->job;
  const belay_conv *conv = &job->conv;
  const int64_t first = share_start(f->vectors, f->panels, number) * VF32_LANES;
  const int64_t vectors = share_start(f->vectors, f->panels, number + 1) - first / VF32_LANES;
  const int64_t pixels = belay_min(vectors * VF32_LANES, f->plane - first);
  const int64_t begin = share_start(conv->outputs, f->channel_blocks, channel_block);
  const int64_t end = share_start(conv->outputs, f->channel_blocks, channel_block + 1);
  const int64_t group_start = stack % conv->groups * conv->outputs;
  const float *x = job->x + stack * conv->inputs * f->plane + first;
  const int64_t next_panel = number + 1 < f->panels ? pixels : conv->inputs * f->plane - first;
  tile_operands t = {.weights_stride = conv->inputs,
                     .panel = panel,
                     .plane = f->plane,
                     .last_lanes = pixels - (vectors - 1) * VF32_LANES};
  for (int64_t k = 0; k < conv->inputs; k += f->block_depth) {
    t.depth = belay_min(f->block_depth, conv->inputs - k);
    t.accumulates = k > 0;
    const bool is_last = k + t.depth == conv->inputs;
    copy_panel(x + k * f->plane, f->plane, t.depth, pixels, panel);
    // The first tiles each ask for a column of lines of the next panel.
    t.ahead = x;
    t.ahead_step_bytes = f->plane * (int64_t)sizeof *x;
    const int64_t next_bytes =
        (is_last ? next_panel : (k + t.depth) * f->plane) * (int64_t)sizeof *x;
    for (int64_t row = begin, rows, line = 0; row < end; row += rows, line += BELAY_LINE_BYTES) {
      rows = next_share(end - row, GEMM_ROWS);
      t.ahead_bytes = next_bytes + line + BELAY_LINE_BYTES - 1;
      if (line >= GEMM_COLUMNS * (int64_t)sizeof *x) t.ahead_step_bytes = 0;
      t.weights = job->w + (group_start + row) * conv->inputs + k;
      for (int64_t i = LEAD; has_new_weights && i < belay_min(LEAD + rows, end - row); ++i) {
        for (int64_t at = 0; at < t.depth * (int64_t)sizeof *x; at += BELAY_LINE_BYTES)
          belay_prefetch_far(t.weights + i * conv->inputs, at);
      }
      t.y = job->y + (stack * conv->outputs + row) * f->plane + first;
      t.bias = is_last && job->bias ? job->bias + group_start + row : NULL;
      multiply(&t, rows, vectors);
    }
  }
}

static belay_status compute_panels(void *context, int64_t begin, int64_t end) {
  const forward *f = context;
  const int64_t stacks = f->job->conv.batch * f->job->conv.groups;
  float *panel = belay_scratch_push((size_t)(f->block_depth * GEMM_COLUMNS) * sizeof *panel);
  if (!panel) return BELAY_OUT_OF_MEMORY;
  for (int64_t item = begin; item < end; ++item) {
    const int64_t rest = item / f->panels;
    const bool has_new_weights =
        item == begin || (item % f->panels == 0 && (rest % stacks == 0 || f->job->conv.groups > 1));
    compute_panel(f, rest % stacks, item % f->panels, rest / stacks, has_new_weights, panel);
  }
  belay_scratch_pop(panel);
  return BELAY_OK;
}

// Each block of channels copies x again. Its weights stay in the second cache.
static int64_t channel_blocks(const belay_conv *conv) {
  enum { WEIGHTS_MAX = 96 << 10, CHANNELS_MIN = 96 };
  return belay_ceil_div(conv->outputs, belay_max(WEIGHTS_MAX / conv->inputs, CHANNELS_MIN));
}

static belay_status make_y(const belay_conv_job *job) {
  enum { CHANNELS_PER_THREAD = 24 };
  const belay_conv *conv = &job->conv;
  forward f = {.job = job,
               .plane = belay_window_outputs(&conv->window),
               .block_depth = belay_conv_block_depth(conv),
               .channel_blocks = channel_blocks(conv)};
  f.vectors = belay_ceil_div(f.plane, VF32_LANES);
  f.panels = belay_ceil_div(f.vectors, GEMM_VECTORS);
  const int64_t panels = conv->batch * conv->groups * f.panels;
  while (f.channel_blocks < conv->outputs / CHANNELS_PER_THREAD &&
         !belay_conv_shares_evenly(panels * f.channel_blocks))
    ++f.channel_blocks;
  return belay_parallel_for(panels * f.channel_blocks,
                            belay_grain(conv->inputs * (conv->outputs / f.channel_blocks)),
                            compute_panels, &f);
}

static double cost(const belay_conv_job *job) {
  enum { COPY = 4, STORE = 3 };
  const belay_conv *conv = &job->conv;
  const int64_t plane = belay_window_outputs(&conv->window);
  if (!belay_conv_is_pointwise(job)) return INFINITY;
  const int64_t vectors = belay_ceil_div(plane, VF32_LANES);
  return (double)(conv->batch * vectors) *
         ((double)conv->outputs * ((double)conv->inputs * tile_slowness(vectors) + STORE) +
          (double)(COPY * conv->inputs * channel_blocks(conv)));
}

const belay_conv_method BELAY_ISA_NAME(belay_conv_pointwise) = {.cost = cost, .make_y = make_y};
