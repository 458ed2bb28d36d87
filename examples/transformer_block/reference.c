// The block one token at a time, sharing no code with the operators.
#include <math.h>

#include "model.h"

static void rms_norm(const double *x, const float *gain, double *out) {
  double squares = 0;
  for (int i = 0; i < WIDTH; ++i) squares += x[i] * x[i];
  for (int i = 0; i < WIDTH; ++i) out[i] = x[i] / sqrt(squares / WIDTH + NORM_EPSILON) * gain[i];
}

static double dot(const float *weights, const double *x, int count) {
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += weights[i] * x[i];
  return sum;
}

static void rotate(const model *weights, int token, double *x) {
  for (int head = 0; head < WIDTH; head += HEAD_WIDTH) {
    for (int i = 0; i < HEAD_WIDTH / 2; ++i) {
      double *first = &x[head + i], *second = first + HEAD_WIDTH / 2;
      const double a = *first, b = *second;
      *first = a * weights->cosines[token][i] - b * weights->sines[token][i];
      *second = b * weights->cosines[token][i] + a * weights->sines[token][i];
    }
  }
}

// Attends to the first `count` tokens.
static void attend(const double *query, double keys[][WIDTH], double values[][WIDTH], int count,
                   double *out) {
  for (int head = 0; head < WIDTH; head += HEAD_WIDTH) {
    double total = 0, sums[HEAD_WIDTH] = {0};
    for (int token = 0; token < count; ++token) {
      double score = 0;
      for (int i = 0; i < HEAD_WIDTH; ++i) score += query[head + i] * keys[token][head + i];
      const double weight = exp(score / sqrt(HEAD_WIDTH));
      total += weight;
      for (int i = 0; i < HEAD_WIDTH; ++i) sums[i] += weight * values[token][head + i];
    }
    for (int i = 0; i < HEAD_WIDTH; ++i) out[head + i] = sums[i] / total;
  }
}

void reference_run(const model *weights, double output[TOKENS][WIDTH]) {
  static double keys[TOKENS][WIDTH], values[TOKENS][WIDTH];
  for (int token = 0; token < TOKENS; ++token) {
    double *x = output[token], normed[WIDTH], query[WIDTH], attended[WIDTH], hidden[HIDDEN];
    for (int i = 0; i < WIDTH; ++i) x[i] = weights->input[token][i];

    rms_norm(x, weights->attention_norm, normed);
    for (int i = 0; i < WIDTH; ++i) {
      query[i] = dot(weights->query[i], normed, WIDTH);
      keys[token][i] = dot(weights->key[i], normed, WIDTH);
      values[token][i] = dot(weights->value[i], normed, WIDTH);
    }
    rotate(weights, token, query);
    rotate(weights, token, keys[token]);
    attend(query, keys, values, token + 1, attended);
    for (int i = 0; i < WIDTH; ++i) x[i] += dot(weights->project[i], attended, WIDTH);

    rms_norm(x, weights->mlp_norm, normed);
    for (int i = 0; i < HIDDEN; ++i) {
      const double gate = dot(weights->gate[i], normed, WIDTH);
      hidden[i] = gate / (1 + exp(-gate)) * dot(weights->up[i], normed, WIDTH);
    }
    for (int i = 0; i < WIDTH; ++i) x[i] += dot(weights->down[i], hidden, HIDDEN);
  }
}
