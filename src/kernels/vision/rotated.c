#include <math.h>
#include <string.h>

#include "kernels/vision/boxes.h"

// Each of four cuts adds a corner to a convex polygon. Rounding can at worst double them.
enum { MOST_CORNERS = 64 };

typedef struct polygon {
  int count;
  double corners[MOST_CORNERS][2];
} polygon;

// Keeps the part where `sign` times coordinate `d` is at most `limit`.
static void cut(const polygon *p, int d, double sign, double limit, polygon *out) {
  out->count = 0;
  for (int i = 0; i < p->count; ++i) {
    const double *from = p->corners[i], *to = p->corners[(i + 1) % p->count];
    const double before = sign * from[d] - limit, after = sign * to[d] - limit;
    if (before <= 0) memcpy(out->corners[out->count++], from, sizeof p->corners[i]);
    if ((before <= 0) == (after <= 0)) continue;
    for (int k = 0; k < 2; ++k)
      out->corners[out->count][k] = from[k] + (to[k] - from[k]) * before / (before - after);
    ++out->count;
  }
}

// In the frame of `b`, whose sides are then along the axes.
double belay_rotated_intersection(const float a[5], const float b[5]) {
  const double dx = (double)a[0] - b[0], dy = (double)a[1] - b[1];
  const double reach = (fabsf(a[2]) + fabsf(a[3]) + fabsf(b[2]) + fabsf(b[3])) / 2;
  if (!(a[2] * a[3] > 0 && b[2] * b[3] > 0 && dx * dx + dy * dy < reach * reach)) return 0;
  const double frame = b[4] * (M_PI / 180), turn = ((double)a[4] - b[4]) * (M_PI / 180);
  const double x = dx * cos(frame) + dy * sin(frame), y = dy * cos(frame) - dx * sin(frame);
  polygon p, rest;
  p.count = 4;
  for (int i = 0; i < 4; ++i) {
    const double along = (i == 1 || i == 2 ? 0.5 : -0.5) * a[2],
                 across = (i < 2 ? -0.5 : 0.5) * a[3];
    p.corners[i][0] = x + along * cos(turn) - across * sin(turn);
    p.corners[i][1] = y + along * sin(turn) + across * cos(turn);
  }
  for (int d = 0; d < 2; ++d) {
    cut(&p, d, 1, fabsf(b[2 + d]) / 2, &rest);
    cut(&rest, d, -1, fabsf(b[2 + d]) / 2, &p);
  }
  double twice = 0;
  for (int i = 0; i < p.count; ++i) {
    const double *from = p.corners[i], *to = p.corners[(i + 1) % p.count];
    twice += from[0] * to[1] - from[1] * to[0];
  }
  return fabs(twice) / 2;
}

static belay_status run_pairs(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const float *a = call->inputs[0].data, *b = call->inputs[1].data;
  const int64_t n = call->outputs[0].dims[1], k = call->outputs[0].dims[2];
  for (int64_t i = begin; i < end; ++i)
    ((float *)call->outputs[0].data)[i] =
        (float)belay_rotated_intersection(a + i / k * 5, b + (i / (n * k) * k + i % k) * 5);
  return BELAY_OK;
}

static belay_status run(const belay_call *call) {
  return belay_parallel_for(call->outputs[0].numel, belay_grain(100), run_pairs, (void *)call);
}

const belay_kernel belay_kernel_rotated_intersections = {.name = "rotated_intersections",
                                                         .run = run};
