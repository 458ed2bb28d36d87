// Convolution as matrix products with the patch matrix P: y = w P, and w = y P^T.
//
// The first is fused around the register tile. Patches go straight into panels, and the weights are
// read where they lie, which matters when a layer has more weights than pixels.
#include "kernels/conv/patches.h"
#include "kernels/matmul/tile.h"

// A block's panels and sums take 340 KB at most, and so stay in a 512 KB cache.
enum { BLOCK_PIXELS = 128, BLOCK_DEPTH = BELAY_CONV_BLOCK_DEPTH, BLOCK_CHANNELS = 384 };
enum { BLOCK_VECTORS = BLOCK_PIXELS / VF32_LANES };

typedef struct forward {
  const belay_conv_job *job;
  int64_t pixels, pixel_blocks;
  int64_t block_channels, channel_blocks;
  int64_t block_depth;
} forward;

// One block of y.
typedef struct block {
  int64_t channel, channels;  // counted through all the groups
  int64_t first_pixel, pixels;
  float *panels;
  float *sums;  // rows of BLOCK_PIXELS
} block;

typedef struct tile_operands {
  const float *weights;
  int64_t weights_stride;
  const float *panel;
  int64_t depth;
  float *sums;
  bool accumulates;
} tile_operands;

BELAY_INLINE void multiply_tile(const tile_operands *t, int rows, int vectors) {
  gemm_tile tile;
  gemm_tile_zero(&tile);
  gemm_tile_multiply(&tile, rows, vectors, t->depth, t->weights, t->weights_stride, 1, t->panel,
                     GEMM_COLUMNS);
  if (t->accumulates) {
    GEMM_UNROLLED(int64_t i = 0; i < rows; ++i) {
      GEMM_UNROLLED(int64_t v = 0; v < vectors; ++v) {
        tile.sums[i][v] += vf32_load(t->sums + i * BLOCK_PIXELS + v * VF32_LANES);
      }
    }
  }
  gemm_tile_store(&tile, rows, vectors, t->sums, BLOCK_PIXELS);
}

// Tiles come in these heights, and in the whole or half the width.
static int tile_rows(int64_t left) {
  return left >= GEMM_ROWS ? GEMM_ROWS : left >= 4 ? 4 : left >= 2 ? 2 : 1;
}

BELAY_INLINE void multiply_rows(const tile_operands *t, int rows, int vectors) {
  switch (rows) {
    case GEMM_ROWS: multiply_tile(t, GEMM_ROWS, vectors); break;
    case 4: multiply_tile(t, 4, vectors); break;
    case 2: multiply_tile(t, 2, vectors); break;
    default: multiply_tile(t, 1, vectors);
  }
}

__attribute__((noinline)) static void multiply(const tile_operands *t, int rows, int64_t pixels) {
  if (pixels > GEMM_COLUMNS / 2)
    multiply_rows(t, rows, GEMM_VECTORS);
  else
    multiply_rows(t, rows, GEMM_VECTORS / 2);
}

// Adds the product of the block's weights, from column `k` on, with its panels.
static void multiply_panels(const belay_conv_job *job, const block *b, int64_t k, int64_t depth) {
  enum { LINE = 16 };
  tile_operands t = {
      .weights_stride = belay_conv_depth(&job->conv), .depth = depth, .accumulates = k > 0};
  // The next rows of weights are too short for the hardware to fetch ahead, so each tile asks for
  // its share of them.
  const int64_t share = belay_ceil_div(GEMM_ROWS, belay_ceil_div(b->pixels, GEMM_COLUMNS));
  for (int64_t row = 0; row < b->channels;) {
    const int rows = tile_rows(b->channels - row);
    t.weights = job->w + (b->channel + row) * t.weights_stride + k;
    int64_t ahead = rows;
    const int64_t ahead_end = belay_min(rows + GEMM_ROWS, b->channels - row);
    for (int64_t column = 0; column < b->pixels; column += GEMM_COLUMNS) {
      for (int64_t n = 0; n < share && ahead < ahead_end; ++n, ++ahead) {
        for (int64_t i = 0; i < depth; i += LINE)
          __builtin_prefetch(t.weights + ahead * t.weights_stride + i, 0, 2);
      }
      t.panel = b->panels + column * depth;
      t.sums = b->sums + row * BLOCK_PIXELS + column;
      multiply(&t, rows, b->pixels - column);
    }
    row += rows;
  }
}

static void store_block(const belay_conv_job *job, const block *b) {
  for (int64_t column = 0, count; column < b->pixels; column += count) {
    const belay_conv_run run = belay_conv_y_run(job, b->channel, b->first_pixel + column);
    count = belay_min(b->pixels - column, run.count);
    for (int64_t row = 0; row < b->channels; ++row) {
      const float bias = job->bias ? job->bias[b->channel + row] : 0;
      const float *sums = b->sums + row * BLOCK_PIXELS + column;
      float *to = run.y + row * job->y_plane_stride;
      for (int64_t i = 0; i < count; i += VF32_LANES) {
        const int64_t lanes = belay_min(count - i, VF32_LANES);
        window_store(to + i * run.stride, run.stride, lanes,
                     vf32_load_as(ACL_FLOAT, sums, i, lanes) + bias);
      }
    }
  }
}

static void fill_panel(const belay_conv_job *job, patch_block part, float *to) {
  patch_fill(job, part, to, GEMM_COLUMNS);
  // A tile may read more vectors, and whatever lay there might be slow denormals.
  for (int64_t v = part.count; v < belay_round_up(part.count, GEMM_VECTORS / 2); ++v) {
    for (int64_t i = 0; i < part.rows; ++i)
      vf32_store(to + i * GEMM_COLUMNS + v * VF32_LANES, vf32_zero());
  }
}

static void compute_block(const forward *f, int64_t group, const block *b) {
  const belay_conv *conv = &f->job->conv;
  const int64_t depth = belay_conv_depth(conv);
  patch_vector vectors[BLOCK_VECTORS];
  pixel at = pixel_at(&conv->window, b->first_pixel);
  const int64_t used = patch_vectors_init(vectors, conv, group, &at, b->pixels);
  if (depth == 0) memset(b->sums, 0, (size_t)b->channels * BLOCK_PIXELS * sizeof(float));
  for (int64_t k = 0; k < depth; k += f->block_depth) {
    const int64_t rows = belay_min(f->block_depth, depth - k);
    for (int64_t v = 0; v < used; v += GEMM_VECTORS) {
      fill_panel(f->job, (patch_block){&vectors[v], belay_min(used - v, GEMM_VECTORS), k, rows},
                 b->panels + v * VF32_LANES * rows);
    }
    multiply_panels(f->job, b, k, rows);
  }
  store_block(f->job, b);
}

static belay_status compute_blocks(void *context, int64_t begin, int64_t end) {
  const forward *f = context;
  const int64_t outputs = f->job->conv.outputs;
  const int64_t panels = belay_ceil_div(f->pixels, GEMM_COLUMNS);
  const int64_t each = panels / f->pixel_blocks;
  const int64_t longer = panels % f->pixel_blocks;
  block b = {.panels = belay_scratch_push((size_t)(f->block_depth + f->block_channels) *
                                          BLOCK_PIXELS * sizeof(float))};
  if (!b.panels) return BELAY_OUT_OF_MEMORY;
  b.sums = b.panels + f->block_depth * BLOCK_PIXELS;
  for (int64_t item = begin; item < end; ++item) {
    const int64_t channel = item % f->channel_blocks * f->block_channels;
    const int64_t number = item / f->channel_blocks % f->pixel_blocks;
    const int64_t group = item / f->channel_blocks / f->pixel_blocks;
    b.channel = group * outputs + channel;
    b.channels = belay_min(f->block_channels, outputs - channel);
    // The last panel may be partial, so the blocks at the end are the ones with an extra panel.
    const int64_t extra = number - (f->pixel_blocks - longer);
    b.first_pixel = (number * each + belay_max(extra, 0)) * GEMM_COLUMNS;
    b.pixels = belay_min((each + (extra >= 0)) * GEMM_COLUMNS, f->pixels - b.first_pixel);
    compute_block(f, group, &b);
  }
  belay_scratch_pop(b.panels);
  return BELAY_OK;
}

// Only the blocks of the depth shape a sum, so the other two may suit the number of threads.
static belay_status make_y(const belay_conv_job *job) {
  enum { PIXELS_PER_THREAD = 64, CHANNELS_PER_THREAD = 24 };
  const belay_conv *conv = &job->conv;
  const int64_t depth = belay_max(belay_conv_depth(conv), 1);
  const int64_t threads = belay_ceil_div(belay_thread_count(), conv->groups);
  forward f = {.job = job, .pixels = conv->batch * belay_window_outputs(&conv->window)};
  f.block_depth = belay_conv_block_depth(conv);
  f.pixel_blocks = belay_ceil_div(f.pixels, BLOCK_PIXELS);
  int64_t channel_blocks = belay_ceil_div(conv->outputs, BLOCK_CHANNELS);
  // Blocks of channels each pack the same patches, so they are the second choice.
  if (f.pixels >= threads * PIXELS_PER_THREAD) {
    f.pixel_blocks = belay_round_up(f.pixel_blocks, threads);
  } else {
    const int64_t wanted = belay_min(threads, belay_ceil_div(conv->outputs, CHANNELS_PER_THREAD));
    channel_blocks = belay_round_up(channel_blocks, wanted);
  }
  f.block_channels = belay_round_up(belay_ceil_div(conv->outputs, channel_blocks), GEMM_ROWS);
  f.channel_blocks = belay_ceil_div(conv->outputs, f.block_channels);
  const int64_t cost = belay_min(depth, INT32_MAX) * f.block_channels *
                       belay_min(f.pixels, BLOCK_PIXELS) / GEMM_COLUMNS;
  return belay_parallel_for(conv->groups * f.pixel_blocks * f.channel_blocks, belay_grain(cost),
                            compute_blocks, &f);
}

typedef struct group_of {
  const belay_conv_job *job;
  int64_t group;
} group_of;

static void fill_patches(const void *context, const belay_submatrix *part, float *to,
                         int64_t to_stride) {
  const group_of *source = context;
  const belay_conv *conv = &source->job->conv;
  pixel at = pixel_at(&conv->window, part->column);
  patch_vector vectors[BLOCK_VECTORS];
  const int64_t rest = part->columns % VF32_LANES;
  const int64_t whole = part->columns - rest;
  for (int64_t column = 0; column < whole; column += BLOCK_PIXELS) {
    const int64_t count = patch_vectors_init(vectors, conv, source->group, &at,
                                             belay_min(whole - column, BLOCK_PIXELS));
    patch_fill(source->job, (patch_block){vectors, count, part->row, part->rows}, to + column,
               to_stride);
  }
  if (!patch_vectors_init(vectors, conv, source->group, &at, rest)) return;
  vf32 last[BLOCK_DEPTH];
  for (int64_t row = 0; row < part->rows; row += BLOCK_DEPTH) {
    const int64_t rows = belay_min(part->rows - row, BLOCK_DEPTH);
    patch_fill(source->job, (patch_block){vectors, 1, part->row + row, rows}, (float *)last,
               VF32_LANES);
    for (int64_t i = 0; i < rows; ++i)
      vf32_store_partial(to + (row + i) * to_stride + whole, rest, last[i]);
  }
}

// The group's part of y, as a matrix of channels by pixels.
static void fill_y(const void *context, const belay_submatrix *part, float *to, int64_t to_stride) {
  const group_of *source = context;
  const belay_conv *conv = &source->job->conv;
  const int64_t plane = belay_window_outputs(&conv->window);
  for (int64_t column = 0, count; column < part->columns; column += count) {
    const int64_t image = (part->column + column) / plane;
    const int64_t position = (part->column + column) % plane;
    const int64_t channel = (image * conv->groups + source->group) * conv->outputs + part->row;
    count = belay_min(part->columns - column, plane - position);
    for (int64_t row = 0; row < part->rows; ++row) {
      memcpy(to + row * to_stride + column, source->job->y + (channel + row) * plane + position,
             (size_t)count * sizeof(float));
    }
  }
}

static belay_status make_groups_of_w(void *context, int64_t begin, int64_t end) {
  const belay_conv_job *job = context;
  const belay_conv *conv = &job->conv;
  const int64_t depth = belay_conv_depth(conv);
  for (group_of source = {job, begin}; source.group < end; ++source.group) {
    BELAY_TRY(belay_gemm_run(&(belay_gemm){
        .m = conv->outputs,
        .n = depth,
        .k = conv->batch * belay_window_outputs(&conv->window),
        .a = {.fill = fill_y, .context = &source},
        .b = {.fill = fill_patches, .context = &source, .fills_transpose = true},
        .c = {.data = job->w + source.group * conv->outputs * depth,
              .dtype = ACL_FLOAT,
              .row_stride = depth,
              .column_stride = 1},
        .alpha = 1,
    }));
  }
  return BELAY_OK;
}

static belay_status make_w(const belay_conv_job *job) {
  const int64_t groups = job->conv.groups;
  // With few groups, each product gets the whole pool.
  if (groups < 2 * (int64_t)belay_thread_count()) return make_groups_of_w((void *)job, 0, groups);
  return belay_parallel_for(groups, 1, make_groups_of_w, (void *)job);
}

static double cost(const belay_conv_job *job) {
  enum { FILL = 12, STORE = 10 };
  const belay_conv *conv = &job->conv;
  const int64_t pixels = conv->batch * belay_window_outputs(&conv->window);
  const double depth = (double)belay_conv_depth(conv);
  const double fills = (double)(conv->window.axes[BELAY_WIDTH].stride == 1 ? 1 : 2) *
                       (double)belay_ceil_div(conv->outputs, BLOCK_CHANNELS);
  return (double)belay_round_up(pixels, GEMM_COLUMNS / 2) / VF32_LANES *
         ((double)conv->outputs * (1.05 * depth + STORE) + FILL * fills * depth);
}

const belay_conv_method BELAY_ISA_NAME(belay_conv_packed) = {
    .cost = cost, .make_y = make_y, .make_w = make_w};
