// The instructions of an AI Core, which the templates of include/ascendc/ call. Write kernels with
// those: this is the interface between a compiled kernel and the library.
//
// Each call acts on the core that is running the calling kernel, and names the source line that it
// stands for. One that would fault on a chip does not return: it ends the launch, with
// BELAY_KERNEL_FAULT. An instruction meant for the other kind of core does nothing.
#ifndef BELAY_AICORE_H_
#define BELAY_AICORE_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "../acl/acl_base.h"
#include "api.h"

BELAY_BEGIN_C

#define BELAY_CORE_BLOCK_BYTES 32
#define BELAY_CORE_REPEAT_BYTES 256

// The strings are constants.
typedef struct belay_core_line {
  const char *call;
  const char *file;
  int32_t line;
} belay_core_line;

typedef enum belay_core_memory {
  BELAY_CORE_GM,
  BELAY_CORE_UB,
  BELAY_CORE_L1,
  BELAY_CORE_L0A,
  BELAY_CORE_L0B,
  BELAY_CORE_L0C,
  BELAY_CORE_BIAS,
  BELAY_CORE_MEMORY_COUNT
} belay_core_memory;

typedef enum belay_core_pipe {
  BELAY_PIPE_S,
  BELAY_PIPE_V,
  BELAY_PIPE_M,
  BELAY_PIPE_MTE1,
  BELAY_PIPE_MTE2,
  BELAY_PIPE_MTE3,
  BELAY_PIPE_FIX,
  BELAY_PIPE_ALL,  // also the number of pipes
} belay_core_pipe;

// A zeroed one has no memory.
typedef struct belay_core_tensor {
  char *address;
  uint32_t size_bytes;  // of a local tensor
  uint8_t memory;       // belay_core_memory
  uint8_t buffer;       // the number of the TPipe's buffer that it lies in, from 1; or 0
  uint8_t era;          // counts resets of the TPipe; with no buffer, 1 if it was never placed
  uint8_t dtype;        // aclDataType
} belay_core_tensor;

// ---- The core

typedef struct belay_core_identity {
  int64_t block_index;
  int64_t block_count;
  int64_t sub_block_index;
  int64_t sub_block_count;
  bool is_cube;
  uint8_t *system_workspace;
  uint8_t *user_workspace;
  void *pipe;  // the live TPipe
} belay_core_identity;

// Null outside a kernel.
BELAY_API belay_core_identity *belay_core_find(void);
BELAY_API belay_core_identity *belay_core_self(void);

BELAY_API bool belay_core_has_tiling_key(uint64_t key);
BELAY_API void belay_core_read_tiling(const belay_core_line *at, const void *data,
                                      size_t size_bytes, void *out_tiling);

// Counts instructions, so that it is the same in every run.
BELAY_API int64_t belay_core_cycle(void);

// Returns once the blocks before this one have ended or are waiting, so that what follows happens
// in the same order in every run.
BELAY_API void belay_core_take_turn(void);

BELAY_API __attribute__((noreturn)) void belay_core_assertion_failed(const belay_core_line *at,
                                                                     const char *condition);
BELAY_API void belay_core_dump(const belay_core_line *at, belay_core_tensor tensor, uint32_t tag,
                               uint32_t count);

// An integer division by zero, or one that overflows. The first tells the checker, and says whether
// a kernel is running. The second faults if one is, and otherwise prints the line.
BELAY_API bool belay_core_bad_division(const char *file, int32_t line, bool overflows);
BELAY_API void belay_core_trap_division(const char *file, int32_t line, bool overflows);

// ---- Buffers and queues. A queue, a TBuf or a pool is a number, which is 0 until it is
// initialised. Each is cut from a `pool`, or with 0 from what the TPipe has left.

BELAY_API void belay_core_reset_pipe(void);

// `own` is the number that it had before. With `shared`, it lies on that pool and takes no room.
BELAY_API uint32_t belay_core_init_pool(const belay_core_line *at, uint32_t pool,
                                        belay_core_memory memory, uint32_t size_bytes, uint32_t own,
                                        uint32_t most_buffers, uint32_t shared);
BELAY_API void belay_core_reset_pool(uint32_t pool);

// `producer` and `consumer` are the pipes that the queue orders. With BELAY_PIPE_ALL it orders all.
BELAY_API uint32_t belay_core_init_queue(const belay_core_line *at, uint32_t pool,
                                         belay_core_memory memory, uint32_t count,
                                         uint32_t size_bytes, uint32_t depth,
                                         belay_core_pipe producer, belay_core_pipe consumer);
BELAY_API belay_core_tensor belay_core_alloc(const belay_core_line *at, uint32_t queue);
BELAY_API void belay_core_free(const belay_core_line *at, uint32_t queue, belay_core_tensor tensor);
BELAY_API bool belay_core_enqueue(const belay_core_line *at, uint32_t queue,
                                  belay_core_tensor tensor);
BELAY_API belay_core_tensor belay_core_dequeue(const belay_core_line *at, uint32_t queue);
BELAY_API void belay_core_queue_state(uint32_t queue, uint32_t *out_enqueued, uint32_t *out_free);

BELAY_API uint32_t belay_core_init_buffer(const belay_core_line *at, uint32_t pool,
                                          belay_core_memory memory, uint32_t size_bytes);
// As on a chip, one that is not initialised lies at the start of UB, which kernels rely on.
BELAY_API belay_core_tensor belay_core_buffer(uint32_t buffer);
BELAY_API belay_core_tensor belay_core_place(belay_core_memory memory, uint32_t offset_bytes,
                                             uint32_t size_bytes);

// The address of one element, for the scalar unit.
BELAY_API void *belay_core_element(const belay_core_line *at, belay_core_tensor tensor,
                                   bool is_write);
// The kernel is about to use a local tensor through a plain pointer.
BELAY_API void belay_core_expose(belay_core_tensor tensor);
// What GetSize gives for a global tensor whose size was never set.
BELAY_API uint64_t belay_core_unset_size(const belay_core_line *at);

// ---- Order

BELAY_API void belay_core_set_flag(const belay_core_line *at, belay_core_pipe from,
                                   belay_core_pipe to, int32_t id);
BELAY_API void belay_core_wait_flag(const belay_core_line *at, belay_core_pipe from,
                                    belay_core_pipe to, int32_t id);
BELAY_API int32_t belay_core_find_event(const belay_core_line *at, belay_core_pipe from,
                                        belay_core_pipe to, bool reserves);
BELAY_API void belay_core_release_event(belay_core_pipe from, belay_core_pipe to, int32_t id);
BELAY_API void belay_core_barrier(belay_core_pipe pipe);
BELAY_API void belay_core_flush_cache(void);

// `core_count` is 0 for all of the launch.
BELAY_API void belay_core_sync_all(const belay_core_line *at, bool is_vector_only,
                                   int32_t core_count);
BELAY_API void belay_core_cross_set(const belay_core_line *at, int32_t mode, belay_core_pipe pipe,
                                    int32_t id);
BELAY_API void belay_core_cross_wait(const belay_core_line *at, int32_t id);
BELAY_API void belay_core_block_signal(const belay_core_line *at, bool is_wait, int32_t block,
                                       int32_t id);

// ---- Copies

typedef enum belay_core_atomic {
  BELAY_ATOMIC_NONE,
  BELAY_ATOMIC_ADD,
  BELAY_ATOMIC_MAX,
  BELAY_ATOMIC_MIN,
} belay_core_atomic;

// An undefined type keeps the one that was set.
BELAY_API void belay_core_set_atomic(const belay_core_line *at, belay_core_atomic atomic,
                                     aclDataType dtype);

// The units are those of the call.
typedef struct belay_core_bursts {
  uint32_t count, length, source_gap, destination_gap;
} belay_core_bursts;

typedef struct belay_core_padding {
  bool is_set;
  uint8_t left, right;
  uint64_t bits;
} belay_core_padding;

BELAY_API void belay_core_copy_count(const belay_core_line *at, belay_core_tensor to,
                                     belay_core_tensor from, uint32_t count);
BELAY_API void belay_core_copy(const belay_core_line *at, belay_core_tensor to,
                               belay_core_tensor from, belay_core_bursts bursts);
BELAY_API void belay_core_copy_pad(const belay_core_line *at, belay_core_tensor to,
                                   belay_core_tensor from, belay_core_bursts bursts,
                                   belay_core_padding padding);
BELAY_API void belay_core_fill_global(const belay_core_line *at, belay_core_tensor to,
                                      uint64_t count, uint64_t bits);

// ---- Vector instructions

typedef enum belay_core_form {
  BELAY_FORM_COUNT,  // mask[0] elements
  BELAY_FORM_FIRST,  // the first mask[0] lanes of each repeat
  BELAY_FORM_BITS,
  BELAY_FORM_KEPT,  // the core's mask
} belay_core_form;

// In blocks, unless the instruction says otherwise.
typedef struct belay_core_operand {
  belay_core_tensor tensor;
  uint32_t block_stride, repeat_stride;
} belay_core_operand;

// With BELAY_FORM_COUNT the operands are dense, whatever their strides.
typedef struct belay_core_vector {
  belay_core_line at;
  belay_core_form form;
  uint64_t mask[2];
  int64_t repeats;
  belay_core_operand to, a, b;
  bool has_scalar;  // in place of `b`
  uint64_t scalar;  // its bits, in the type of `a`, or else of `to`
} belay_core_vector;

// X(constant, the number of sources)
// clang-format off
#define BELAY_CORE_FORMULAS(X)                                                                    \
  X(ADD, 2) X(SUB, 2) X(MUL, 2) X(DIV, 2) X(MAX, 2) X(MIN, 2) X(ADD_RELU, 2) X(SUB_RELU, 2)       \
  X(MUL_ADD_DST, 2) X(DST_MUL_ADD, 2) X(LEAKY_RELU, 2) X(POWER, 2) X(FMOD, 2) X(AND, 2) X(OR, 2)  \
  X(XOR, 2) X(SHIFT_LEFT, 2) X(SHIFT_RIGHT, 2) X(NOT, 1) X(COPY, 1) X(ABS, 1) X(RELU, 1)          \
  X(EXP, 1) X(LN, 1) X(SQRT, 1) X(RSQRT, 1) X(RECIPROCAL, 1) X(SIN, 1) X(COS, 1) X(TAN, 1)        \
  X(ASIN, 1) X(ACOS, 1) X(ATAN, 1) X(TANH, 1) X(SIGMOID, 1) X(SILU, 1) X(ERF, 1) X(LOG2, 1)       \
  X(LOG10, 1) X(FLOOR, 1) X(CEIL, 1) X(RINT, 1) X(TRUNC, 1) X(SIGN, 1) X(FILL, 0)
// clang-format on

#define BELAY_CORE_FORMULA_CONSTANT(name, sources) BELAY_CORE_##name,
typedef enum belay_core_formula {
  BELAY_CORE_FORMULAS(BELAY_CORE_FORMULA_CONSTANT) BELAY_CORE_FORMULA_COUNT
} belay_core_formula;

typedef enum belay_core_rounding {
  BELAY_CAST_NONE,
  BELAY_CAST_RINT,
  BELAY_CAST_FLOOR,
  BELAY_CAST_CEIL,
  BELAY_CAST_ROUND,
  BELAY_CAST_TRUNC,
  BELAY_CAST_ODD,
} belay_core_rounding;

// The casts of an A2. X(from, to, the first rounding mode, the last)
// clang-format off
#define BELAY_CORE_CASTS(X)                                                                        \
  X(FLOAT, FLOAT16, NONE, ODD) X(FLOAT, FLOAT, RINT, TRUNC) X(FLOAT, BF16, RINT, TRUNC)            \
  X(FLOAT, INT16, RINT, TRUNC) X(FLOAT, INT32, RINT, TRUNC) X(FLOAT, INT64, RINT, TRUNC)           \
  X(FLOAT16, INT16, RINT, TRUNC) X(FLOAT16, INT32, RINT, TRUNC) X(FLOAT16, INT8, NONE, TRUNC)      \
  X(FLOAT16, UINT8, NONE, TRUNC) X(FLOAT16, INT4, NONE, TRUNC) X(BF16, INT32, RINT, TRUNC)         \
  X(INT64, FLOAT, RINT, TRUNC) X(INT16, FLOAT16, NONE, TRUNC) X(INT32, FLOAT, NONE, TRUNC)         \
  X(FLOAT16, FLOAT, NONE, NONE) X(BF16, FLOAT, NONE, NONE) X(INT16, FLOAT, NONE, NONE)             \
  X(INT8, FLOAT16, NONE, NONE) X(UINT8, FLOAT16, NONE, NONE) X(INT4, FLOAT16, NONE, NONE)          \
  X(INT32, INT64, NONE, NONE) X(INT32, INT16, NONE, NONE) X(INT64, INT32, NONE, NONE)
// clang-format on

typedef enum belay_core_relation {
  BELAY_CORE_LT,
  BELAY_CORE_GT,
  BELAY_CORE_EQ,
  BELAY_CORE_LE,
  BELAY_CORE_GE,
  BELAY_CORE_NE,
} belay_core_relation;

// Which lanes make one result.
typedef enum belay_core_group {
  BELAY_GROUP_PAIR,
  BELAY_GROUP_BLOCK,
  BELAY_GROUP_REPEAT,
} belay_core_group;

// What a search for an extreme leaves.
typedef enum belay_core_result {
  BELAY_RESULT_VALUE_INDEX,
  BELAY_RESULT_INDEX_VALUE,
  BELAY_RESULT_VALUE,
  BELAY_RESULT_INDEX,
} belay_core_result;

BELAY_API void belay_core_set_counter_mode(const belay_core_line *at, bool is_on);
BELAY_API void belay_core_set_mask(belay_core_form form, uint64_t low, uint64_t high);

BELAY_API void belay_core_map(const belay_core_vector *vector, belay_core_formula formula);
BELAY_API void belay_core_cast(const belay_core_vector *vector, belay_core_rounding rounding);
BELAY_API void belay_core_cast_scalar(aclDataType from, aclDataType to,
                                      belay_core_rounding rounding, const void *value,
                                      void *out_value);
BELAY_API void belay_core_compare(const belay_core_vector *vector, belay_core_relation relation);
BELAY_API void belay_core_select(const belay_core_vector *vector, belay_core_tensor bits,
                                 bool reuses_bits);

// `formula` is ADD, MAX or MIN. The repeat stride of `to` counts one repeat's results.
BELAY_API void belay_core_reduce_groups(const belay_core_vector *vector, belay_core_formula formula,
                                        belay_core_group group, belay_core_result result);
// `b` is the work tensor.
BELAY_API void belay_core_reduce(const belay_core_vector *vector, belay_core_formula formula,
                                 bool wants_index);
BELAY_API void belay_core_sum_rows(const belay_core_line *at, belay_core_tensor to,
                                   belay_core_tensor from, uint32_t rows, uint32_t pitch,
                                   uint32_t columns);

// The pattern is `b`, or else the number `scalar`. Gives how many lanes it kept.
BELAY_API uint64_t belay_core_gather_mask(const belay_core_vector *vector, bool counts);
// `a` holds the offsets.
BELAY_API void belay_core_gather(const belay_core_vector *vector, belay_core_tensor from,
                                 uint32_t base_bytes);
BELAY_API void belay_core_spread_blocks(const belay_core_vector *vector);
BELAY_API void belay_core_progression(const belay_core_vector *vector, double first, double step);

// Writes a dense matrix whose element [r, c] is from[r * row_stride + c * column_stride].
BELAY_API void belay_core_rearrange(const belay_core_line *at, belay_core_tensor to,
                                    belay_core_tensor from, uint32_t rows, uint32_t columns,
                                    uint32_t row_stride, uint32_t column_stride);
// Copies `columns` elements of each row, between two runs of padding.
BELAY_API void belay_core_pad_rows(const belay_core_line *at, belay_core_tensor to,
                                   belay_core_tensor from, uint32_t rows, uint32_t pitch,
                                   uint32_t columns, uint32_t left, uint32_t right, uint64_t bits);

#define BELAY_CORE_TRANSPOSED_BLOCKS 16

// The blocks are at these addresses in UB. The strides count blocks.
typedef struct belay_core_transposition {
  uint64_t to[BELAY_CORE_TRANSPOSED_BLOCKS], from[BELAY_CORE_TRANSPOSED_BLOCKS];
  uint32_t element_bytes, repeats, to_stride, from_stride;
  bool to_high_half, from_high_half;  // for elements of one byte
} belay_core_transposition;

BELAY_API void belay_core_transpose_blocks(const belay_core_line *at,
                                           const belay_core_transposition *transposition);

// `pitch` and `columns` count elements.
typedef struct belay_core_rows {
  uint32_t count, pitch, columns;
} belay_core_rows;

// `statistics` is null, or the tensors for the sums and the maxima, which have a block for each
// row.
BELAY_API void belay_core_softmax(const belay_core_line *at, belay_core_tensor to,
                                  belay_core_tensor from, const belay_core_tensor *statistics,
                                  belay_core_rows shape);
// Here they are for the means and the variances, and have an element for each row.
BELAY_API void belay_core_layer_norm(const belay_core_line *at, belay_core_tensor to,
                                     belay_core_tensor from, const belay_core_tensor *statistics,
                                     belay_core_rows shape, belay_core_tensor gamma,
                                     belay_core_tensor beta, float epsilon);

// Sorts each `run` of the `count` scores into records.
BELAY_API void belay_core_sort(const belay_core_line *at, belay_core_tensor to,
                               belay_core_tensor scores, belay_core_tensor indices, uint32_t count,
                               uint32_t run);
BELAY_API void belay_core_merge(const belay_core_line *at, belay_core_tensor to,
                                const belay_core_tensor runs[4], const uint16_t lengths[4],
                                uint32_t valid_bits, uint32_t repeats, bool stops_at_first_end);
BELAY_API void belay_core_merged_counts(uint16_t out_counts[4]);
BELAY_API void belay_core_extract(const belay_core_line *at, belay_core_tensor scores,
                                  belay_core_tensor indices, belay_core_tensor records,
                                  uint32_t count);

// ---- The cube

// Strides are in the units of Nd2NzParams.
typedef struct belay_core_fractals {
  uint32_t matrices, rows, columns;
  uint32_t source_matrix_stride, source_row_stride;
  uint32_t column_block_stride, row_stride, matrix_stride;
} belay_core_fractals;

BELAY_API void belay_core_copy_fractals(const belay_core_line *at, belay_core_tensor to,
                                        belay_core_tensor from, const belay_core_fractals *shape);
BELAY_API void belay_core_load_fractals(const belay_core_line *at, belay_core_tensor to,
                                        belay_core_tensor from, uint32_t first, uint32_t count,
                                        uint32_t source_stride, uint32_t destination_gap,
                                        bool transposes);
// `start` is what the sums start from: `c` itself, a bias, or a tensor with no memory for zero.
BELAY_API void belay_core_mmad(const belay_core_line *at, belay_core_tensor c, belay_core_tensor a,
                               belay_core_tensor b, belay_core_tensor start, uint32_t m, uint32_t n,
                               uint32_t k);

// A matrix in rows of `pitch` elements, or in fractals (NZ) with `pitch` rows.
typedef struct belay_core_matrix {
  belay_core_tensor tensor;
  int64_t pitch;
  int64_t first_row, first_column;  // as it is stored
  bool is_transposed;
  bool is_fractal;
} belay_core_matrix;

BELAY_API void belay_core_fixpipe(const belay_core_line *at, const belay_core_matrix *to,
                                  const belay_core_matrix *from, uint32_t m, uint32_t n, bool relu);

// The state of a Matmul object.
typedef struct belay_core_product {
  belay_core_matrix a, b, c;
  belay_core_tensor bias;  // optional
  // From int8 to half: a word for each column, or with no memory the one word `scale`.
  belay_core_tensor scales;
  uint64_t scale;
  bool is_scaled;
  int64_t m, n, k;
  void *sums;  // the library's, until the block ends
  size_t sums_bytes;
} belay_core_product;

// The first computes into the sums, the second writes those to `c`, and the third does both.
BELAY_API void belay_core_multiply(const belay_core_line *at, belay_core_product *product,
                                   bool accumulates);
BELAY_API void belay_core_store_product(const belay_core_line *at, belay_core_product *product,
                                        belay_core_atomic atomic);
BELAY_API void belay_core_multiply_all(const belay_core_line *at, belay_core_product *product,
                                       belay_core_atomic atomic);
BELAY_API void belay_core_wait_products(void);

BELAY_END_C

#endif  // BELAY_AICORE_H_
