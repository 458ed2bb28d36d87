// Threads share out the channels, so that each element of a gradient is summed in one order.
#include "kernels/vision/regions.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/arith.h"

typedef struct job {
  const belay_regions *params;
  const belay_view *images, *bins;
  const float *regions;
} job;

// A region along y or x, in the image's coordinates.
typedef struct extent {
  float start, bin;
  int64_t samples, size;
} extent;

static extent extent_of(const job *j, const float *region, int d) {
  const belay_regions *p = j->params;
  float start = region[2 - d], end = region[4 - d];
  float least = p->is_aligned ? -INFINITY : 1;
  if (p->is_position_sensitive) {
    start = roundf(start);
    end = roundf(end) + 1;
    least = 0.1F;
  } else {
    end += p->end_offset;
  }
  const float shift = p->is_aligned ? 0.5F : 0;
  start = start * p->scale - shift;
  const float bin = fmaxf(end * p->scale - shift - start, least) / (float)j->bins->dims[2 + d];
  const float pixels = fminf(fmaxf(ceilf(bin), 0), BELAY_REGION_MAX_SAMPLES + 1);
  return (extent){start, bin, p->samples > 0 ? p->samples : (int64_t)pixels,
                  j->images->dims[2 + d]};
}

// The whole pixels from `*out_first` that a bin covers.
static int64_t pixels_of(const extent *e, int64_t bin, int64_t *out_first) {
  const float size = (float)e->size;
  const float first = floorf(e->start + (float)bin * e->bin);
  const float end = ceilf(e->start + (float)(bin + 1) * e->bin);
  *out_first = (int64_t)fminf(fmaxf(first, 0), size);
  return belay_max(belay_min((int64_t)fminf(fmaxf(end, 0), size), e->size) - *out_first, 0);
}

// One bin of some channels.
typedef struct target {
  float *pixels, *values;
  int64_t channels, pixel_stride, value_stride;
  bool is_backward;
} target;

static void exchange(const target *t, int64_t pixel, float weight) {
  for (int64_t c = 0; c < t->channels; ++c) {
    float *image = &t->pixels[c * t->pixel_stride + pixel], *bin = &t->values[c * t->value_stride];
    if (t->is_backward)
      *image += weight * *bin;
    else
      *bin += weight * *image;
  }
}

static void average_pixels(const target *t, const extent e[2], const int64_t bin[2]) {
  int64_t top = 0, left = 0;
  const int64_t height = pixels_of(&e[0], bin[0], &top), width = pixels_of(&e[1], bin[1], &left);
  for (int64_t y = top; y < top + height; ++y)
    for (int64_t x = left; x < left + width; ++x)
      exchange(t, y * e[1].size + x, 1 / (float)(height * width));
}

// False for a sample more than a pixel outside the image.
static bool find_neighbours(const extent *e, int64_t bin, int64_t sample, int64_t out_pixels[2],
                            float out_weights[2]) {
  float at = e->start + (float)bin * e->bin + ((float)sample + 0.5F) * e->bin / (float)e->samples;
  if (!(at >= -1 && at <= (float)e->size)) return false;
  at = fminf(fmaxf(at, 0), (float)(e->size - 1));
  out_pixels[0] = belay_min((int64_t)at, e->size - 1);
  out_pixels[1] = belay_min(out_pixels[0] + 1, e->size - 1);
  out_weights[1] = at - (float)out_pixels[0];
  out_weights[0] = 1 - out_weights[1];
  return true;
}

// What the samples of a bin give each pixel along one axis, so that a fine grid costs no more than
// the pixels under it.
typedef struct shares {
  int count;
  int64_t pixels[2 * BELAY_REGION_MAX_SAMPLES];
  float weights[2 * BELAY_REGION_MAX_SAMPLES];
} shares;

static void share_out(const extent *e, int64_t bin, shares *out) {
  out->count = 0;
  int64_t pixels[2];
  float weights[2];
  for (int64_t sample = 0; sample < e->samples; ++sample) {
    if (!find_neighbours(e, bin, sample, pixels, weights)) continue;
    for (int i = 0; i < 2; ++i) {
      // Samples move one way, so a pixel that has been met is among the last few.
      int at = (int)belay_max(out->count - 3, 0);
      while (at < out->count && out->pixels[at] != pixels[i]) ++at;
      if (at == out->count) out->weights[out->count++] = 0;
      out->pixels[at] = pixels[i];
      out->weights[at] += weights[i] / (float)e->samples;
    }
  }
}

static void average_samples(const target *t, const extent e[2], const int64_t bin[2]) {
  shares rows, columns;
  share_out(&e[0], bin[0], &rows);
  share_out(&e[1], bin[1], &columns);
  for (int y = 0; y < rows.count; ++y)
    for (int x = 0; x < columns.count; ++x)
      exchange(t, rows.pixels[y] * e[1].size + columns.pixels[x],
               rows.weights[y] * columns.weights[x]);
}

static bool has_image(const job *j, const float *region) {
  return region[0] >= 0 && region[0] < (double)j->images->dims[0];
}

static belay_status run_channels(void *context, int64_t begin, int64_t end) {
  const job *j = context;
  const int64_t *dims = j->bins->dims;
  const int64_t bins = dims[2] * dims[3], plane = j->images->dims[2] * j->images->dims[3];
  const bool is_sensitive = j->params->is_position_sensitive;
  const int64_t pixel_stride = is_sensitive ? bins * plane : plane;
  for (int64_t r = 0; r < dims[0]; ++r) {
    const float *region = j->regions + 5 * r;
    if (!has_image(j, region)) continue;
    const extent e[2] = {extent_of(j, region, 0), extent_of(j, region, 1)};
    float *image = (float *)j->images->data + ((int64_t)region[0] * dims[1] + begin) * pixel_stride;
    for (int64_t b = 0; b < bins; ++b) {
      const target t = {image + (is_sensitive ? b * plane : 0),
                        (float *)j->bins->data + (r * dims[1] + begin) * bins + b,
                        end - begin,
                        pixel_stride,
                        bins,
                        j->params->is_backward};
      (is_sensitive ? average_pixels : average_samples)(
          &t, e, (const int64_t[]){b / dims[3], b % dims[3]});
    }
  }
  return BELAY_OK;
}

// A region that starts past the image reads nothing of it, so its index may be any.
static belay_status check_region(const job *j, int64_t r) {
  const float *region = j->regions + 5 * r;
  const extent e[2] = {extent_of(j, region, 0), extent_of(j, region, 1)};
  const bool is_sensitive = j->params->is_position_sensitive;
  if (is_sensitive && (e[0].start >= (float)e[0].size || e[1].start >= (float)e[1].size))
    return BELAY_OK;
  if (!has_image(j, region))
    return belay_fail(BELAY_KERNEL_FAULT,
                      "region %" PRId64 " is in image %g, but there are only %" PRId64, r,
                      region[0], j->images->dims[0]);
  if (is_sensitive || belay_max(e[0].samples, e[1].samples) <= BELAY_REGION_MAX_SAMPLES)
    return BELAY_OK;
  return belay_fail(BELAY_KERNEL_FAULT,
                    "region %" PRId64 " has bins of %g by %g pixels, but they may span at most %d",
                    r, e[0].bin, e[1].bin, BELAY_REGION_MAX_SAMPLES);
}

static belay_status run(const belay_call *call) {
  const belay_regions *params = call->params;
  const belay_view *x = &call->inputs[0], *y = &call->outputs[0];
  job j = {params, params->is_backward ? y : x, params->is_backward ? x : y, call->inputs[1].data};
  for (int64_t r = 0; r < j.bins->dims[0]; ++r) BELAY_TRY(check_region(&j, r));
  memset(y->data, 0, (size_t)y->numel * sizeof(float));
  if (x->numel == 0) return BELAY_OK;
  return belay_parallel_for(j.bins->dims[1], 16, run_channels, &j);
}

// Of placing the samples along both axes of each bin, where their number is known.
static double flops(const belay_call *call) {
  const belay_regions *params = call->params;
  const int64_t *dims = (params->is_backward ? call->inputs : call->outputs)->dims;
  return 2 * 20.0 * params->samples * (double)dims[0] * (double)dims[2] * (double)dims[3];
}

const belay_kernel belay_kernel_pool_regions = {.name = "pool_regions", .run = run, .flops = flops};
