// Runs a transformer block through aclnn, checks it against plain loops, and prints its speed.
//
//   source TOOLKIT/set_env.sh
//   cc -O2 *.c -I"$ASCEND_HOME_PATH/include" -L"$ASCEND_HOME_PATH/lib64"
//      -lascendcl -lnnopbase -lopapi -lbelay -lm
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "acl/acl.h"
#include "belay/info.h"
#include "belay/parallel.h"
#include "model.h"

// Outputs are a few units large, and float32 sums of this length lose about five bits.
static const double tolerance = 1e-4;

// Fills an array of floats with evenly spread values, the same on every machine.
static void fill(void *array, size_t size_bytes, double mean, double deviation) {
  static uint32_t state = 1;
  for (size_t offset = 0; offset < size_bytes; offset += sizeof(float)) {
    state = state * 1664525 + 1013904223;
    const float value = (float)(mean + deviation * sqrt(12) * (state / 0x1p32 - 0.5));
    memcpy((char *)array + offset, &value, sizeof value);
  }
}
#define FILL(array, mean, deviation) fill(array, sizeof(array), mean, deviation)

static void make_model(model *m) {
  FILL(m->input, 0, 1);
  FILL(m->attention_norm, 1, 0.1);
  FILL(m->mlp_norm, 1, 0.1);
  FILL(m->query, 0, 1 / sqrt(WIDTH));
  FILL(m->key, 0, 1 / sqrt(WIDTH));
  FILL(m->value, 0, 1 / sqrt(WIDTH));
  FILL(m->project, 0, 1 / sqrt(WIDTH));
  FILL(m->gate, 0, 1 / sqrt(WIDTH));
  FILL(m->up, 0, 1 / sqrt(WIDTH));
  FILL(m->down, 0, 1 / sqrt(HIDDEN));
  for (int token = 0; token < TOKENS; ++token) {
    for (int i = 0; i < HEAD_WIDTH; ++i) {
      const double angle = token * pow(10000, -2.0 * (i % (HEAD_WIDTH / 2)) / HEAD_WIDTH);
      m->cosines[token][i] = (float)cos(angle);
      m->sines[token][i] = (float)sin(angle);
    }
    for (int other = 0; other < TOKENS; ++other)
      m->mask[token][other] = other <= token ? 0 : -INFINITY;
  }
}

int main(void) {
  static model weights;
  static float actual[TOKENS][WIDTH];
  static double expected[TOKENS][WIDTH];
  make_model(&weights);
  const double seconds = device_run(&weights, 1, actual);
  reference_run(&weights, expected);

  double worst = 0;
  for (int token = 0; token < TOKENS; ++token) {
    for (int i = 0; i < WIDTH; ++i) {
      const double error = fabs(actual[token][i] - expected[token][i]);
      if (error > worst || isnan(error)) worst = error;
    }
  }

  const double flop = 2.0 * TOKENS * WIDTH * (4 * WIDTH + 3 * HIDDEN + 2 * TOKENS);
  printf("block   %d tokens, width %d, %d heads, hidden width %d, float32\n", TOKENS, WIDTH, HEADS,
         HIDDEN);
  printf("device  %s on belay %s, ISA %s, threads %d\n", aclrtGetSocName(), belay_version(),
         belay_isa_in_use(), belay_thread_count());
  printf("speed   %.2f ms a pass, %.1f GFLOP/s\n", seconds * 1e3, flop / seconds * 1e-9);
  printf("result  %s: the largest error is %.1e, and the limit is %.0e\n",
         worst <= tolerance ? "correct" : "WRONG", worst, tolerance);
  return worst <= tolerance ? EXIT_SUCCESS : EXIT_FAILURE;
}
