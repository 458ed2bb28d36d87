// One decoder block in the style of Llama, in float32:
//
//   h      = input + attention(rms_norm(input))     causal, with rotary positions
//   output = h + down(silu(gate(n)) * up(n))        where n = rms_norm(h)
#ifndef TRANSFORMER_BLOCK_MODEL_H_
#define TRANSFORMER_BLOCK_MODEL_H_

enum { TOKENS = 128, HEADS = 8, HEAD_WIDTH = 64, WIDTH = HEADS * HEAD_WIDTH, HIDDEN = 1408 };

#define NORM_EPSILON 1e-5

// Everything that the block reads. A weight has one row for each output, as in a checkpoint.
typedef struct model {
  float input[TOKENS][WIDTH];
  float attention_norm[WIDTH], mlp_norm[WIDTH];
  float query[WIDTH][WIDTH], key[WIDTH][WIDTH], value[WIDTH][WIDTH], project[WIDTH][WIDTH];
  float gate[HIDDEN][WIDTH], up[HIDDEN][WIDTH], down[WIDTH][HIDDEN];
  float cosines[TOKENS][HEAD_WIDTH], sines[TOKENS][HEAD_WIDTH];  // both halves of a row are equal
  float mask[TOKENS][TOKENS];                                    // 0 or minus infinity
} model;

// Computes the block in plain loops over doubles.
void reference_run(const model *weights, double output[TOKENS][WIDTH]);

// Computes the block through AscendCL, again and again for about `seconds`. Returns the time of one
// pass, in seconds. Ends the program with a message if a call fails.
double device_run(const model *weights, double seconds, float output[TOKENS][WIDTH]);

#endif  // TRANSFORMER_BLOCK_MODEL_H_
