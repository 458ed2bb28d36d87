// PTX as tokens, and the declarations that modules and function bodies have in common. A failure
// jumps out to sim_program_init, which owns all that was allocated.
#ifndef BELAY_TESTS_CUDA_SIMULATOR_PTX_PARSER_H_
#define BELAY_TESTS_CUDA_SIMULATOR_PTX_PARSER_H_

#include "ptx/machine.h"

typedef struct sim_token {
  const char *word;  // empty after the last
  uint32_t text_offset;
} sim_token;

typedef struct sim_type {
  char kind;  // b, u, s, f; h for f16, B for bf16, p for a predicate; 0 for none
  uint8_t bytes;
  bool paired;  // two 16-bit floats, in 4 bytes
} sim_type;

#define SIM_TYPE(kind, bytes) ((sim_type){kind, bytes, false})
#define SIM_B32 SIM_TYPE('b', 4)
#define SIM_B64 SIM_TYPE('b', 8)
#define SIM_F32 SIM_TYPE('f', 4)
#define SIM_PRED SIM_TYPE('p', 0)

typedef struct sim_symbol {
  const char *name;
  enum { SIM_REGISTERS, SIM_VARIABLE, SIM_FUNCTION } kind;
  sim_type type;
  uint32_t count;  // of the registers name0, name1...; 0 for the single register `name`
  uint64_t value;  // the first register's number, or the address
  sim_space space;
  uint32_t alignment, size_bytes;  // no size: dynamic shared memory
  const sim_token *definition;     // a function's, from its result on
} sim_symbol;

typedef struct sim_parser {
  const char *text;
  SIM_ARRAY(sim_token) tokens;
  const sim_token *next;
  SIM_ARRAY(sim_symbol) symbols;  // inner scopes last
  jmp_buf on_error;
  CUresult status;
  char *message;
} sim_parser;

// Fills `tokens`, leaving out comments and debugging information. Gives the storage of the words.
char *sim_tokenize(sim_parser *parser);

// Fails with CUDA_ERROR_INVALID_PTX, quoting the line of the token read last.
_Noreturn void sim_reject(sim_parser *parser, const char *format, ...) SIM_PRINTF(2);

bool sim_peek(const sim_parser *parser, const char *word);
bool sim_accept(sim_parser *parser, const char *word);
void sim_expect(sim_parser *parser, const char *word);
const char *sim_next(sim_parser *parser);
void sim_skip_past(sim_parser *parser, const char *word);
void sim_skip_braces(sim_parser *parser);

typedef struct sim_number {
  uint64_t bits;
  uint8_t float_bytes;  // 0 for an integer
} sim_number;

bool sim_peek_number(const sim_parser *parser);
sim_number sim_parse_number(sim_parser *parser);
uint64_t sim_number_as(sim_number number, sim_type type);

// The type called `name`, without a dot; or one of kind 0.
sim_type sim_type_named(const char *name);

// Reads what follows a state space: attributes, the type, the name and any dimensions.
sim_symbol sim_parse_variable(sim_parser *parser, sim_space space);

// The innermost symbol that declares `name`, or null. `out_index` is a register's place in a range.
sim_symbol *sim_find_symbol(sim_parser *parser, const char *name, uint32_t *out_index);

#endif  // BELAY_TESTS_CUDA_SIMULATOR_PTX_PARSER_H_
