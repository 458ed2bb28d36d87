// Convolution with output channels in the lanes. A tile is a few pixels by a panel of weights.
//
// x is read where it lies, an element at a time, so no patch is formed whatever the strides, and
// small planes waste no lanes. The pixels of a tile come from one region, so padding is never
// multiplied: on a plane of 7 x 7 that is a fifth of the work. The price is two transposes, of the
// weights on the way in and of the sums on the way out.
#include <math.h>

#include "kernels/conv/regions.h"
#include "kernels/conv/tiles.h"
#include "kernels/conv/window_lanes.h"

// A block's sums and its panel take 210 KB at most.
enum { BLOCK_PIXELS = 512, REGIONS_MAX = 128 };
_Static_assert(BELAY_CONV_BLOCK_DEPTH % VF32_LANES == 0, "a panel is whole squares");

// One term of a sum: its place in x from the pixel's first tap, and in the panel.
typedef struct term {
  int32_t x, panel;
} term;

// The terms of a region for one block of the depth, channel by channel.
typedef struct region_terms {
  belay_region region;
  const term *terms;
} region_terms;

typedef struct forward {
  const belay_conv_job *job;
  belay_regions regions;
  region_terms lists[REGIONS_MAX];
  int64_t block_inputs;
  int64_t pixels, pixel_blocks;
  int64_t vectors, panels;
} forward;

// Where a pixel's first tap lies in a group's first channel, and its sums in the block.
typedef struct place {
  int64_t x, sums;
} place;

typedef struct tile_operands {
  const float *x;
  const place *places;
  const term *terms;
  int64_t term_count;
  const float *panel;
  float *sums;
  bool accumulates;
  const vf32 *bias;  // in the last block of the depth
  upcoming *next, *next_end;
} tile_operands;

BELAY_INLINE void multiply_tile(tile_operands *t, int rows, int vectors) {
  enum { STRETCH = 32, LINES = 24 };  // between two calls for what is upcoming, and in each
  gemm_tile tile;
  gemm_tile_zero(&tile);
  const float *pixels[GEMM_ROWS];
  GEMM_UNROLLED(int i = 0; i < rows; ++i) pixels[i] = t->x + t->places[i].x;
  const float *panel = t->panel;
  const term *at = t->terms;
  for (const term *last = at + t->term_count; at < last;) {
    const term *end = last;
    if (t->next < t->next_end) {
      t->next += upcoming_fetch(t->next, LINES);
      if (last - at > STRETCH) end = at + STRETCH;
    }
    for (; at < end; ++at) {
      vf32 weights[GEMM_VECTORS];
      GEMM_UNROLLED(int64_t v = 0; v < vectors; ++v) {
        weights[v] = vf32_load(panel + at->panel + v * VF32_LANES);
      }
      GEMM_UNROLLED(int i = 0; i < rows; ++i) {
        const vf32 x = vf32_splat(pixels[i][at->x]);
        GEMM_UNROLLED(int v = 0; v < vectors; ++v) {
          tile.sums[i][v] = vf32_fma(x, weights[v], tile.sums[i][v]);
        }
      }
    }
  }
  const bool accumulates = t->accumulates;
  const vf32 *bias = t->bias;
  GEMM_UNROLLED(int i = 0; i < rows; ++i) {
    vf32 *sums = (vf32 *)(t->sums + t->places[i].sums);
    GEMM_UNROLLED(int v = 0; v < vectors; ++v) {
      const vf32 sum = accumulates ? tile.sums[i][v] + sums[v] : tile.sums[i][v];
      sums[v] = bias ? sum + bias[v] : sum;
    }
  }
}

__attribute__((noinline)) static void multiply(tile_operands *t, int64_t rows, int64_t vectors) {
  TILE_WITH_SIZE(multiply_tile, t, rows, vectors);
}

// One block of y, and a thread's memory for it.
typedef struct block {
  int64_t group, channel, channels;  // counted through all the groups
  int64_t first_pixel, pixels;
  int32_t ends[REGIONS_MAX];  // of each region's places
  bool is_new;                // whether this thread is yet to read its x
  upcoming next[3];
  place places[BLOCK_PIXELS];
  vf32 panel[BELAY_CONV_BLOCK_DEPTH * GEMM_VECTORS];
  vf32 sums[(BLOCK_PIXELS + VF32_LANES) * GEMM_VECTORS];  // a transpose reads whole squares
} block;

// Adds the block's pixels in one region of one image to `places`, and gives their new end.
static place *place_region(const belay_conv *conv, const block *b, belay_region region,
                           int64_t image, place *places) {
  const belay_axis *axes = conv->window.axes;
  const belay_segment *const *sides = region.sides;
  const int64_t width = axes[BELAY_WIDTH].output;
  const int64_t first = b->first_pixel - image * belay_window_outputs(&conv->window);
  for (int64_t d = sides[0]->begin; d < sides[0]->end; ++d) {
    const int64_t slice = d * axes[1].output * width - first;
    if (slice >= b->pixels) break;
    const int64_t depth = sides[0]->taps.first + (d - sides[0]->begin) * axes[0].stride;
    for (int64_t h = belay_max(sides[1]->begin, -slice / width);
         h < sides[1]->end && slice + h * width < b->pixels; ++h) {
      const int64_t row = slice + h * width;
      const int64_t height = sides[1]->taps.first + (h - sides[1]->begin) * axes[1].stride;
      const int64_t x =
          ((image * conv->groups * conv->inputs * axes[0].input + depth) * axes[1].input + height) *
              axes[2].input +
          sides[2]->taps.first - sides[2]->begin * axes[2].stride;
      const int64_t end = belay_min(sides[2]->end, b->pixels - row);
      const int64_t stride = axes[2].stride;
      for (int64_t w = belay_max(sides[2]->begin, -row); w < end; ++w)
        *places++ = (place){region.taps ? x + w * stride : 0, (row + w) * GEMM_COLUMNS};
    }
  }
  return places;
}

static void place_pixels(const forward *f, block *b) {
  const belay_conv *conv = &f->job->conv;
  const int64_t plane = belay_window_outputs(&conv->window);
  const int64_t first = b->first_pixel / plane;
  const int64_t last = (b->first_pixel + b->pixels - 1) / plane;
  place *end = b->places;
  for (int64_t r = 0; r < f->regions.count; ++r) {
    for (int64_t image = first; image <= last; ++image)
      end = place_region(conv, b, f->lists[r].region, image, end);
    b->ends[r] = (int32_t)(end - b->places);
  }
}

static void store_block(const belay_conv_job *job, const block *b) {
  enum { LEAD = 64 };  // elements of y
  const int64_t plane_stride = job->y_plane_stride;
  for (int64_t done = 0; done < b->pixels;) {
    const belay_conv_run run = belay_conv_y_run(job, b->channel, b->first_pixel + done);
    const int64_t count = belay_min(run.count, b->pixels - done);
    for (int64_t c = 0; c < b->channels; c += VF32_LANES) {
      const int64_t channels = belay_min(b->channels - c, VF32_LANES);
      for (int64_t i = 0; i < count; i += VF32_LANES) {
        const vf32 *from = b->sums + (done + i) * GEMM_VECTORS + c / VF32_LANES;
        float *to = run.y + c * plane_stride + i * run.stride;
        const int64_t lanes = belay_min(count - i, VF32_LANES);
        GEMM_UNROLLED(int64_t j = 0; j < VF32_LANES; ++j) {
          belay_prefetch(to, (j * plane_stride + LEAD) * (int64_t)sizeof *to);
        }
        vf32 square[VF32_LANES];
        GEMM_UNROLLED(int64_t j = 0; j < VF32_LANES; ++j) square[j] = from[j * GEMM_VECTORS];
        vf32_transpose(square);
        if (channels == VF32_LANES && lanes == VF32_LANES && run.stride == 1) {
          GEMM_UNROLLED(int j = 0; j < VF32_LANES; ++j)
          vf32_store(to + j * plane_stride, square[j]);
        } else {
          vf32 edge[VF32_LANES];
          GEMM_UNROLLED(int j = 0; j < VF32_LANES; ++j) edge[j] = square[j];
          for (int64_t j = 0; j < channels; ++j)
            window_store(to + j * plane_stride, run.stride, lanes, edge[j]);
        }
      }
    }
    done += count;
  }
}

// Transposes `depth` columns of the block's weights, from `k` on, in whole squares.
// belay_pack_panels would fetch rows ahead into the first cache, where these evict each other.
static void pack_weights(const belay_conv_job *job, block *b, int64_t k, int64_t depth) {
  const int64_t stride = belay_conv_depth(&job->conv);
  for (int64_t c = 0; c < b->channels; c += VF32_LANES) {
    const float *from = job->w + (b->channel + c) * stride + k;
    const int64_t rows = b->channels - c;
    vf32 *to = b->panel + c / VF32_LANES;
    for (int64_t i = 0; i < depth; i += VF32_LANES) {
      vf32 square[VF32_LANES];
      if (rows >= VF32_LANES && i + VF32_LANES <= depth) {
        GEMM_UNROLLED(int j = 0; j < VF32_LANES; ++j) square[j] = vf32_load(from + j * stride + i);
      } else {
        GEMM_UNROLLED(int j = 0; j < VF32_LANES; ++j) {
          square[j] = vf32_load_partial(from + belay_min(j, rows - 1) * stride + i,
                                        belay_min(depth - i, VF32_LANES));
        }
      }
      vf32_transpose(square);
      GEMM_UNROLLED(int j = 0; j < VF32_LANES; ++j) to[(i + j) * GEMM_VECTORS] = square[j];
    }
  }
}

// Where a pixel's first tap lies in a plane of x, or its last.
static int64_t tap_position(const belay_window *window, int64_t pixel, bool is_last) {
  int64_t position = 0;
  for (int64_t a = BELAY_AXES - 1, stride = 1; a >= 0; --a) {
    const belay_axis *axis = &window->axes[a];
    const int64_t at = pixel % axis->output * axis->stride - axis->pad +
                       is_last * (axis->kernel - 1) * axis->dilation;
    position += belay_min(belay_max(at, 0), axis->input - 1) * stride;
    pixel /= axis->output;
    stride *= axis->input;
  }
  return position;
}

// Lists what `count` pixels read of the channels from `input` on, in at most two parts.
static upcoming *list_x(const forward *f, int64_t input, int64_t pixel, int64_t count,
                        upcoming *to) {
  const belay_conv *conv = &f->job->conv;
  const int64_t outputs = belay_window_outputs(&conv->window);
  const int64_t plane = belay_window_inputs(&conv->window);
  const int64_t channels = belay_min(f->block_inputs, conv->inputs - input % conv->inputs);
  const int64_t image_size = conv->groups * conv->inputs * plane;
  const int64_t images = (pixel + count - 1) / outputs - pixel / outputs + 1;
  int64_t start = pixel / outputs * image_size + input * plane;
  if (count > 0 && images > 2) {
    *to++ = upcoming_rows(f->job->x, start, images, image_size, channels * plane);
    return to;
  }
  for (int64_t part; count > 0; pixel += part, count -= part, start += image_size) {
    part = belay_min(count, outputs - pixel % outputs);
    const int64_t first = tap_position(&conv->window, pixel, false);
    const int64_t last = tap_position(&conv->window, pixel + part - 1, true);
    *to++ = upcoming_rows(f->job->x, start + first, channels, plane, last - first + 1);
  }
  return to;
}

// Lists what is needed after the block of the depth that ends at channel `input`, and gives the
// end.
static upcoming *look_ahead(const forward *f, block *b, int64_t input) {
  const belay_conv_job *job = f->job;
  const belay_conv *conv = &job->conv;
  const int64_t depth = belay_conv_depth(conv);
  const int64_t taps = belay_window_taps(&conv->window);
  const int64_t group_input = b->group * conv->inputs;
  upcoming *to = b->next;
  if (input < conv->inputs) {
    *to++ = upcoming_rows(job->w, b->channel * depth + input * taps, b->channels, depth,
                          belay_min(f->block_inputs, conv->inputs - input) * taps);
    return b->is_new ? list_x(f, group_input + input, b->first_pixel, b->pixels, to) : to;
  }
  const int64_t channel = b->channel + b->channels;
  if (channel % conv->outputs) {
    *to++ = upcoming_rows(job->w, channel * depth, b->channels, depth, f->block_inputs * taps);
    return to;
  }
  const int64_t pixel = b->first_pixel + b->pixels;
  return list_x(f, group_input, pixel, belay_min(b->pixels, f->pixels - pixel), to);
}

static void compute_block(const forward *f, block *b) {
  const belay_conv_job *job = f->job;
  const belay_conv *conv = &job->conv;
  const int64_t taps = belay_window_taps(&conv->window);
  const int64_t vectors = belay_ceil_div(b->channels, VF32_LANES);
  vf32 bias[GEMM_VECTORS] = {0};
  if (job->bias) memcpy(bias, job->bias + b->channel, (size_t)b->channels * sizeof(float));
  tile_operands t = {.panel = (float *)b->panel, .sums = (float *)b->sums};
  for (int64_t input = 0; input < conv->inputs; input += f->block_inputs) {
    const int64_t inputs = belay_min(f->block_inputs, conv->inputs - input);
    pack_weights(job, b, input * taps, inputs * taps);
    t.next = b->next;
    t.next_end = look_ahead(f, b, input + inputs);
    t.x = job->x + (b->group * conv->inputs + input) * belay_window_inputs(&conv->window);
    t.accumulates = input > 0;
    t.bias = input + inputs == conv->inputs ? bias : NULL;
    t.places = b->places;
    for (int64_t r = 0; r < f->regions.count; ++r) {
      t.terms = f->lists[r].terms;
      t.term_count = inputs * f->lists[r].region.taps;
      for (const place *end = b->places + b->ends[r]; t.places < end;) {
        const int64_t rows = next_share(end - t.places, GEMM_ROWS);
        multiply(&t, rows, vectors);
        t.places += rows;
      }
    }
  }
  store_block(job, b);
}

static belay_status compute_blocks(void *context, int64_t begin, int64_t end) {
  const forward *f = context;
  const int64_t outputs = f->job->conv.outputs;
  block *b = belay_scratch_push(sizeof *b);
  if (!b) return BELAY_OUT_OF_MEMORY;
  for (int64_t item = begin; item < end; ++item) {
    const int64_t panel = item % f->panels;
    const int64_t number = item / f->panels % f->pixel_blocks;
    const int64_t channel = share_start(f->vectors, f->panels, panel) * VF32_LANES;
    b->group = item / f->panels / f->pixel_blocks;
    b->channel = b->group * outputs + channel;
    b->channels =
        belay_min(share_start(f->vectors, f->panels, panel + 1) * VF32_LANES, outputs) - channel;
    b->is_new = item == begin || panel == 0;
    if (b->is_new) {
      b->first_pixel = share_start(f->pixels, f->pixel_blocks, number);
      b->pixels = share_start(f->pixels, f->pixel_blocks, number + 1) - b->first_pixel;
      place_pixels(f, b);
    }
    compute_block(f, b);
  }
  belay_scratch_pop(b);
  return BELAY_OK;
}

// Writes the terms of a region for `inputs` channels, and gives their end.
static term *list_terms(const belay_window *window, belay_region region, int64_t inputs,
                        term *terms) {
  const belay_axis *axes = window->axes;
  const belay_segment *const *sides = region.sides;
  term *end = terms;
  for (int64_t d = 0; d < sides[0]->taps.count; ++d) {
    for (int64_t h = 0; h < sides[1]->taps.count; ++h) {
      const int64_t x =
          (d * axes[0].dilation * axes[1].input + h * axes[1].dilation) * axes[2].input;
      const int64_t tap =
          ((sides[0]->taps.skipped + d) * axes[1].kernel + sides[1]->taps.skipped + h) *
              axes[2].kernel +
          sides[2]->taps.skipped;
      for (int64_t w = 0; w < sides[2]->taps.count; ++w)
        *end++ = (term){(int32_t)(x + w * axes[2].dilation), (int32_t)((tap + w) * GEMM_COLUMNS)};
    }
  }
  const term step = {(int32_t)belay_window_inputs(window),
                     (int32_t)(belay_window_taps(window) * GEMM_COLUMNS)};
  for (const term *from = terms; end < terms + inputs * region.taps; ++from)
    *end++ = (term){from->x + step.x, from->panel + step.panel};
  return end;
}

// Only the blocks of the depth shape a sum, so those of the pixels may suit the number of threads.
static belay_status make_y(const belay_conv_job *job) {
  enum { PIXELS_PER_THREAD = 24 };
  const belay_conv *conv = &job->conv;
  const int64_t block_depth = belay_conv_block_depth(conv);
  forward f = {.job = job,
               .block_inputs = block_depth / belay_window_taps(&conv->window),
               .pixels = conv->batch * belay_window_outputs(&conv->window),
               .vectors = belay_ceil_div(conv->outputs, VF32_LANES)};
  (void)belay_regions_init(&conv->window, &f.regions);
  term *terms = belay_scratch_push((size_t)(f.regions.count * block_depth) * sizeof *terms);
  if (!terms) return BELAY_OUT_OF_MEMORY;
  term *end = terms;
  for (int64_t r = 0; r < f.regions.count; ++r) {
    f.lists[r] = (region_terms){belay_regions_at(&f.regions, r), end};
    end = list_terms(&conv->window, f.lists[r].region, f.block_inputs, end);
  }
  f.panels = belay_ceil_div(f.vectors, GEMM_VECTORS);
  const int64_t columns = conv->groups * f.panels;
  f.pixel_blocks = belay_ceil_div(f.pixels, BLOCK_PIXELS);
  // Each further block transposes the weights again, so they are added only to even out the shares.
  while (f.pixel_blocks < f.pixels / PIXELS_PER_THREAD &&
         !belay_conv_shares_evenly(columns * f.pixel_blocks))
    ++f.pixel_blocks;
  const int64_t cost = belay_min(belay_conv_depth(conv), INT32_MAX) * (f.pixels / f.pixel_blocks);
  const belay_status status =
      belay_parallel_for(columns * f.pixel_blocks, belay_grain(cost), compute_blocks, &f);
  belay_scratch_pop(terms);
  return status;
}

static double cost(const belay_conv_job *job) {
  enum { TRANSPOSE = 8, NARROWEST = 3 };
  const belay_conv *conv = &job->conv;
  const int64_t taps = belay_window_taps(&conv->window);
  belay_regions regions;
  if (!belay_conv_depth(conv) || taps > BELAY_CONV_BLOCK_DEPTH ||
      belay_conv_block_depth(conv) / taps * belay_window_inputs(&conv->window) > INT32_MAX ||
      !belay_regions_init(&conv->window, &regions) || regions.count > REGIONS_MAX)
    return INFINITY;
  const int64_t pixels = conv->batch * belay_window_outputs(&conv->window);
  const int64_t blocks = belay_ceil_div(pixels, BLOCK_PIXELS);
  const int64_t vectors = belay_ceil_div(conv->outputs, VF32_LANES);
  double terms = 0;
  for (int64_t r = 0; r < regions.count; ++r) {
    const belay_region region = belay_regions_at(&regions, r);
    terms += (double)region.taps * (double)belay_max(conv->batch * region.outputs, NARROWEST);
  }
  const double moved = (double)pixels * 2 + (double)blocks * (double)belay_conv_depth(conv);
  return (double)vectors *
         (terms * (double)conv->inputs * tile_slowness(vectors) + TRANSPOSE * moved);
}

const belay_conv_method BELAY_ISA_NAME(belay_conv_channels) = {.cost = cost, .make_y = make_y};
