// The kernels of a language model's layers that are neither attention nor plain products. States
// are float32, float16 or bfloat16 with any strides, and are computed in float32. Lists are int32.
#ifndef BELAY_KERNELS_LAYERS_LAYERS_H_
#define BELAY_KERNELS_LAYERS_LAYERS_H_

#include "base/isa.h"
#include "belay/kernel.h"

// ---- The gated delta rule. Tokens are float32.

enum { BELAY_DELTA_WIDEST_KEY = 4096 };

enum {
  BELAY_DELTA_QUERY,     // [tokens, key heads, Dk], already scaled
  BELAY_DELTA_KEY,       // the same
  BELAY_DELTA_VALUE,     // [tokens, heads, Dv]
  BELAY_DELTA_STRENGTH,  // optional: [tokens, heads]
  BELAY_DELTA_DECAY,     // optional: [tokens, heads], or [tokens, heads, Dk]
  BELAY_DELTA_LENGTHS,   // [sequences]
  BELAY_DELTA_BLOCKS,    // optional: [tokens]
  BELAY_DELTA_ACCEPTED,  // optional: [sequences]
};

// Outputs: [tokens, heads, Dv], with zeros after the last sequence; and the states [blocks, heads,
// Dv, Dk]. With blocks, a sequence starts from that of its last accepted token, or else its first,
// and every token stores its own. Without, sequence i updates state i.
extern const belay_kernel belay_kernel_delta_rule;

// ---- A causal convolution whose history is cached

enum { BELAY_LONGEST_HISTORY = 1024 };

// All but the first two are optional. Those after the lines have one entry for each sequence.
enum {
  BELAY_HISTORY_X,       // [tokens, width], of the states' type
  BELAY_HISTORY_TAPS,    // float32 [taps, width]
  BELAY_HISTORY_STARTS,  // [sequences + 1]
  BELAY_HISTORY_LINES,   // [sequences, blocks]: where in the states each block's history is
  BELAY_HISTORY_ACCEPTED,
  BELAY_HISTORY_COMPUTED,
  BELAY_HISTORY_FIRST_BLOCK,
  BELAY_HISTORY_LAST_BLOCK,
  BELAY_HISTORY_READ_BLOCK,
};

typedef struct belay_history_params {
  int64_t sequence_count;
  int64_t padding_line;  // a sequence that would read it is passed through
  int64_t block_size;
  uint32_t adds_input;
  uint32_t clears_start;  // a result is zero until the taps have as many tokens
} belay_history_params;

// Outputs: [tokens, width], and the states [lines, history, width], as aclnnFusedCausalConv1d.
extern const belay_kernel belay_kernel_cached_convolution;

// ---- Sinkhorn's iteration, on float32 [tokens, n, n]

// A row of a saved step has room for this many.
enum { BELAY_SINKHORN_ROW = 8 };

typedef struct belay_sinkhorn_params {
  int64_t iteration_count;
  float eps;
  uint32_t reserved;
} belay_sinkhorn_params;

// Outputs: the result; and optionally the matrix and the sums of each step, in an NPU's layout.
extern const belay_kernel belay_kernel_sinkhorn;
// Inputs: the result's gradient, and those two.
extern const belay_kernel belay_kernel_sinkhorn_backward;

// ---- Vector loops

// One token of one head. The last may be null.
typedef struct belay_delta_token {
  const float *query, *key, *values;
  float strength, decay;
  const float *decays;
} belay_delta_token;

typedef struct belay_layer_loops {
  // Updates `count` dense rows of a state, and gives each one's result.
  void (*delta_step)(int64_t count, int64_t width, float *rows, const belay_delta_token *token,
                     float *out);
  // sums += a * b
  void (*add_products)(int64_t count, const float *a, const float *b, float *sums);
} belay_layer_loops;

BELAY_ISA_DECLARE(belay_layer_loops, belay_layers);

#endif  // BELAY_KERNELS_LAYERS_LAYERS_H_
