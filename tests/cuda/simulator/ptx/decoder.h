// Turns a kernel's statements into ops. Calls are inlined.
//
// To add an instruction, write a function that takes its modifiers, reads its arguments with
// sim_source, builds the result with sim_compute and hands it to sim_assign, and name it in the
// table of its group. A modifier that nothing takes makes the load fail.
#ifndef BELAY_TESTS_CUDA_SIMULATOR_PTX_DECODER_H_
#define BELAY_TESTS_CUDA_SIMULATOR_PTX_DECODER_H_

#include "ptx/parser.h"

typedef struct sim_argument {
  enum { SIM_IS_REGISTER, SIM_IS_NUMBER, SIM_IS_SPECIAL, SIM_IS_LIST, SIM_IS_ADDRESS } kind;
  bool negated;
  sim_operand operand;  // a register; 0 for `_`
  sim_number number;    // also a variable's address, an address's offset, a special's index
  bool is_variable, is_dynamic_shared;
  sim_space space;  // a variable's
  int count;
  struct sim_argument *items;  // of {a, b} or a|b; the base of an address
} sim_argument;

typedef struct sim_label {
  const char *name;
  const sim_token *token;
  uint32_t number;
} sim_label;

typedef struct sim_register {
  uint8_t bytes;  // of a lane: 4 or 8, or 0 for a predicate
  bool temporary;
} sim_register;

typedef struct sim_constant {
  uint64_t bits;
  uint8_t bytes;
  bool after_static_shared;  // `bits` counts from there
} sim_constant;

typedef struct sim_decoder {
  sim_parser *parser;
  sim_kernel *kernel;
  SIM_ARRAY(sim_register) registers;
  SIM_ARRAY(sim_constant) constants;
  SIM_ARRAY(sim_label) labels;    // in scope
  SIM_ARRAY(uint32_t) label_ops;  // by number
  SIM_ARRAY(sim_symbol) shared;   // the variables that have a place
  uint32_t local_bytes, dynamic_shared_alignment;
  uint32_t return_label;
  int call_depth;
  sim_operand carry;

  // The instruction at hand.
  const char *opcode;
  char spelling[128];
  const char *name, *modifiers[16];  // a modifier is null once taken
  int modifier_count;
  sim_type types[4];
  int type_count;
  sim_argument arguments[8], items[32];
  int argument_count, item_count;
  sim_op blank;  // its guard and place in the text
  size_t first_op;
} sim_decoder;

// decoder.c: statements. Reads from a kernel's name to its closing brace.
void sim_decode_kernel(sim_decoder *d);
void sim_decoder_deinit(sim_decoder *d);

// registers.c: gives every operand its offset.
void sim_allocate_registers(sim_decoder *d);

// instruction.c: the syntax of one instruction.
void sim_split_opcode(sim_decoder *d, const char *opcode);
sim_argument sim_parse_argument(sim_decoder *d);
_Noreturn void sim_unknown(sim_decoder *d);
bool sim_take(sim_decoder *d, const char *modifier);
// Takes one of some modifiers, which spaces part, and gives its place among them or -1.
int sim_take_one(sim_decoder *d, const char *choices);
int sim_require_one(sim_decoder *d, const char *choices);
const sim_argument *sim_argument_at(sim_decoder *d, int index);
// An item of a list of `count`. Anything else is a list of one.
const sim_argument *sim_item(sim_decoder *d, int index, int item, int count);

// emit.c: operands and ops.
sim_operand sim_new_register(sim_decoder *d, int bytes, bool temporary);
int sim_register_bytes(const sim_decoder *d, sim_operand operand);
sim_operand sim_constant_of(sim_decoder *d, uint64_t bits, int bytes);
// Appends an op under the instruction's guard. The pointer lasts until the next.
sim_op *sim_emit(sim_decoder *d, sim_handler run);
sim_op *sim_last_op(sim_decoder *d);
// Appends an op whose result, of `bytes` in a lane or else a predicate, is a new temporary.
sim_operand sim_compute(sim_decoder *d, sim_handler run, int bytes, sim_operand a, sim_operand b,
                        sim_operand c);
sim_operand sim_unary(sim_decoder *d, sim_handler run, int bytes, sim_operand a);
sim_operand sim_value(sim_decoder *d, const sim_argument *argument, sim_type type);
sim_operand sim_source(sim_decoder *d, int index, sim_type type);
// Sign- or zero-extends a value of `type` to lanes of `bytes`, or truncates it.
sim_operand sim_extend(sim_decoder *d, sim_operand value, sim_type type, int bytes);
// Stores a result. A temporary is used up by this, so compute all results before the first.
void sim_assign_to(sim_decoder *d, const sim_argument *argument, sim_type type, sim_operand value);
void sim_assign(sim_decoder *d, sim_type type, sim_operand value);
sim_operand sim_not(sim_decoder *d, sim_operand predicate);

// Shared between the groups of instructions.
typedef enum sim_rounding { SIM_NEAREST, SIM_ZERO, SIM_DOWN, SIM_UP } sim_rounding;
#define SIM_ROUNDINGS "rn rz rm rp"
void sim_round_last_op(sim_decoder *d, int rounding);
sim_operand sim_flush(sim_decoder *d, sim_operand value, sim_type type);
sim_operand sim_saturate(sim_decoder *d, sim_operand value, int bytes);
sim_operand sim_relu(sim_decoder *d, sim_operand value);
// One half of a 16-bit float or pair as an f32, and back.
sim_operand sim_widen_half(sim_decoder *d, sim_operand value, sim_type type, int half);
sim_operand sim_narrow_half(sim_decoder *d, sim_operand value, sim_type type, int rounding);
sim_operand sim_pack_halves(sim_decoder *d, sim_operand low, sim_operand high);
// Converts `count` halves of a kind, a multiple of 8.
void sim_widen_halves(const uint16_t *halves, char kind, int count, float *out_values);
int sim_find_special(const char *name);
sim_operand sim_read_special(sim_decoder *d, int special);
sim_space sim_take_space(sim_decoder *d);
typedef struct sim_address {
  sim_space space;
  sim_operand base;
  int64_t offset;
} sim_address;
sim_address sim_address_at(sim_decoder *d, int index, sim_space space);
// Appends an op that accesses `address`, with the base as its first source.
sim_op *sim_emit_access(sim_decoder *d, sim_handler run, sim_address address);

// Groups of instructions. Each gives false, having taken nothing, for one that is not its own.
typedef struct sim_instruction {
  const char *name;
  void (*decode)(sim_decoder *d);
} sim_instruction;
bool sim_decode_from(sim_decoder *d, const sim_instruction *table, size_t count);
bool sim_decode_integer(sim_decoder *d);
bool sim_decode_bits(sim_decoder *d);
bool sim_decode_float(sim_decoder *d);
bool sim_decode_convert(sim_decoder *d);
bool sim_decode_compare(sim_decoder *d);
bool sim_decode_move(sim_decoder *d);
bool sim_decode_load_store(sim_decoder *d);
bool sim_decode_atomic(sim_decoder *d);
bool sim_decode_async_copy(sim_decoder *d);
bool sim_decode_collective(sim_decoder *d);
bool sim_decode_matrix(sim_decoder *d);

static inline bool sim_is_half(sim_type type) { return type.kind == 'h' || type.kind == 'B'; }
static inline bool sim_is_float(sim_type type) { return type.kind == 'f' || sim_is_half(type); }
static inline int sim_lane_bytes(sim_type type) { return type.bytes == 8 ? 8 : type.bytes ? 4 : 0; }

#endif  // BELAY_TESTS_CUDA_SIMULATOR_PTX_DECODER_H_
