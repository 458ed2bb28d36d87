// The statements of a body: scopes, declarations, labels, branches and calls.
#include "ptx/decoder.h"

#include <stdlib.h>

enum { MAX_CALL_DEPTH = 32, MAX_CALL_PARAMETERS = 64 };

static void decode_scope(sim_decoder *d);

static uint32_t new_label(sim_decoder *d) {
  *SIM_APPEND(d->label_ops) = 0;
  return d->label_ops.count - 1;
}

static void place_label(sim_decoder *d, uint32_t number) {
  d->label_ops.items[number] = d->kernel->ops.count;
}

// Branches go forward too, so a scope's labels are declared as it opens.
static void declare_labels(sim_decoder *d) {
  int depth = 0;
  for (const sim_token *token = d->parser->next; depth >= 0 && *token->word; ++token) {
    depth += (*token->word == '{') - (*token->word == '}');
    if (depth || *token[1].word != ':') continue;
    const sim_label label = {token->word, token, new_label(d)};
    *SIM_APPEND(d->labels) = label;
  }
}

static sim_label parse_label(sim_decoder *d) {
  const char *name = sim_next(d->parser);
  for (size_t i = d->labels.count; i--;)
    if (!strcmp(d->labels.items[i].name, name)) return d->labels.items[i];
  sim_reject(d->parser, "there is no label %s", name);
}

static sim_op *emit_control(sim_decoder *d, sim_control control, uint32_t label) {
  sim_op *op = sim_emit(d, NULL);
  op->control = control;
  op->immediate = label;
  return op;
}

static void declare_registers(sim_decoder *d) {
  sim_parser *parser = d->parser;
  const sim_type type = sim_type_named(sim_next(parser) + 1);
  if (!type.kind) sim_reject(parser, "expected the type of a scalar register");
  do {
    sim_symbol symbol = {.name = sim_next(parser), .type = type, .value = d->registers.count};
    if (sim_accept(parser, "<")) {
      symbol.count = sim_parse_number(parser).bits;
      sim_expect(parser, ">");
    }
    for (uint32_t i = 0; i == 0 || i < symbol.count; ++i)
      sim_new_register(d, sim_lane_bytes(type), false);
    *SIM_APPEND(parser->symbols) = symbol;
  } while (sim_accept(parser, ","));
  sim_expect(parser, ";");
}

static void declare_variable(sim_decoder *d, sim_space space) {
  sim_symbol symbol = sim_parse_variable(d->parser, space);
  if (space == SIM_LOCAL) {
    symbol.value = belay_round_up(d->local_bytes, symbol.alignment);
    d->local_bytes = symbol.value + symbol.size_bytes;
    d->kernel->local_bytes = belay_max(d->kernel->local_bytes, belay_round_up(d->local_bytes, 16));
  }
  *SIM_APPEND(d->parser->symbols) = symbol;
  sim_expect(d->parser, ";");
}

typedef struct call_site {
  sim_symbol variables[MAX_CALL_PARAMETERS];  // the result first
  int count, bound;
} call_site;

static void parse_actuals(sim_decoder *d, call_site *call) {
  sim_parser *parser = d->parser;
  if (!sim_accept(parser, "(")) return;
  for (; !sim_accept(parser, ")"); sim_accept(parser, ",")) {
    uint32_t index;
    const sim_symbol *symbol = sim_find_symbol(parser, sim_next(parser), &index);
    if (!symbol || symbol->kind != SIM_VARIABLE || call->count == MAX_CALL_PARAMETERS)
      sim_reject(parser, "a call takes up to %d .param variables", MAX_CALL_PARAMETERS);
    call->variables[call->count++] = *symbol;
  }
}

// The callee's parameters become other names for the caller's variables.
static void bind_formals(sim_decoder *d, call_site *call) {
  sim_parser *parser = d->parser;
  if (!sim_accept(parser, "(")) return;
  for (; !sim_accept(parser, ")"); sim_accept(parser, ",")) {
    sim_expect(parser, ".param");
    sim_symbol formal = sim_parse_variable(parser, SIM_LOCAL);
    if (call->bound == call->count) sim_reject(parser, "a call has too few arguments");
    formal.value = call->variables[call->bound++].value;
    *SIM_APPEND(parser->symbols) = formal;
  }
}

static void decode_call(sim_decoder *d) {
  sim_parser *parser = d->parser;
  call_site call = {0};
  parse_actuals(d, &call);
  sim_accept(parser, ",");
  const char *name = sim_next(parser);
  sim_accept(parser, ",");
  parse_actuals(d, &call);

  // A failed assertion calls this, which the driver supplies.
  if (!strcmp(name, "__assertfail")) {
    sim_split_opcode(d, "trap.assert");
    sim_decode_collective(d);
    return;
  }
  uint32_t index;
  const sim_symbol *function = sim_find_symbol(parser, name, &index);
  if (!function || function->kind != SIM_FUNCTION)
    sim_reject(parser, "%s is not a function of this module; the simulator calls no other", name);
  if (d->call_depth == MAX_CALL_DEPTH) sim_reject(parser, "the simulator runs no recursion");

  const sim_token *const after = parser->next;
  const size_t symbol_count = parser->symbols.count;
  const uint32_t outer_return = d->return_label;
  d->return_label = new_label(d);
  if (d->blank.guard) emit_control(d, SIM_BRANCH, d->return_label)->guard_flip ^= SIM_ALL_LANES;
  parser->next = function->definition;
  bind_formals(d, &call);
  sim_next(parser);
  bind_formals(d, &call);
  sim_skip_past(parser, "{");
  ++d->call_depth;
  decode_scope(d);
  --d->call_depth;
  place_label(d, d->return_label);
  d->return_label = outer_return;
  parser->symbols.count = symbol_count;
  parser->next = after;
}

static void index_is(sim_warp *warp, const sim_op *op, uint32_t mask) {
  const uint32_t *index = sim_row(warp, op->src[0]);
  uint32_t bits = 0;
  SIM_EACH_LANE(lane) bits |= index[lane] == op->mode ? sim_lane_bits[lane] : 0;
  sim_write_predicate(warp, op->dst[0], bits, mask);
}

// A jump table becomes a branch for each of its entries.
static void decode_indexed_branch(sim_decoder *d) {
  sim_parser *parser = d->parser;
  const sim_argument argument = sim_parse_argument(d);
  const sim_operand index = sim_value(d, &argument, SIM_B32);
  sim_expect(parser, ",");
  const sim_label table = parse_label(d);
  const sim_token *const after = parser->next;
  const uint32_t skip = new_label(d);
  if (d->blank.guard) emit_control(d, SIM_BRANCH, skip)->guard_flip ^= SIM_ALL_LANES;
  d->blank.guard = d->blank.guard_flip = 0;
  parser->next = table.token + 2;
  sim_expect(parser, ".branchtargets");
  uint32_t entry = 0;
  do {
    const sim_operand taken = sim_unary(d, index_is, 0, index);
    sim_last_op(d)->mode = entry++;
    emit_control(d, SIM_BRANCH, parse_label(d).number)->guard = taken;
  } while (sim_accept(parser, ","));
  place_label(d, skip);
  parser->next = after;
}

static bool decode_control(sim_decoder *d) {
  const bool returns = !strcmp(d->name, "ret");
  if (!strcmp(d->name, "bra"))
    emit_control(d, SIM_BRANCH, parse_label(d).number);
  else if (returns && d->call_depth)
    emit_control(d, SIM_BRANCH, d->return_label);
  else if (returns || !strcmp(d->name, "exit"))
    emit_control(d, SIM_EXIT, 0);
  else if (!strcmp(d->name, "brx"))
    decode_indexed_branch(d);
  else if (!strcmp(d->name, "call"))
    decode_call(d);
  else
    return false;
  return true;
}

static void decode_instruction(sim_decoder *d) {
  static bool (*const groups[])(sim_decoder *) = {
      sim_decode_move,    sim_decode_integer,    sim_decode_bits,      sim_decode_float,
      sim_decode_compare, sim_decode_load_store, sim_decode_convert,   sim_decode_collective,
      sim_decode_atomic,  sim_decode_matrix,     sim_decode_async_copy};
  sim_parser *parser = d->parser;
  d->blank = (sim_op){.text_offset = parser->next->text_offset};
  d->first_op = d->kernel->ops.count;
  d->argument_count = d->item_count = 0;
  if (sim_accept(parser, "@")) {
    const uint32_t flip = sim_accept(parser, "!") ? SIM_ALL_LANES : 0;
    const sim_argument guard = sim_parse_argument(d);
    d->blank.guard = sim_value(d, &guard, SIM_PRED);
    d->blank.guard_flip = flip;
  }
  sim_split_opcode(d, sim_next(parser));
  if (decode_control(d)) {
    sim_expect(parser, ";");
    return;
  }

  for (; !sim_accept(parser, ";"); sim_accept(parser, ",")) {
    if (d->argument_count == SIM_COUNT(d->arguments)) sim_unknown(d);
    d->arguments[d->argument_count++] = sim_parse_argument(d);
  }
  for (size_t group = 0; !groups[group](d);)
    if (++group == SIM_COUNT(groups)) sim_unknown(d);
  for (int i = 0; i < d->modifier_count; ++i)
    if (d->modifiers[i]) sim_unknown(d);
}

// From after an opening brace to after its match.
static void decode_scope(sim_decoder *d) {
  sim_parser *parser = d->parser;
  const size_t symbol_count = parser->symbols.count, label_count = d->labels.count;
  const uint32_t local_bytes = d->local_bytes;
  declare_labels(d);
  while (!sim_accept(parser, "}")) {
    if (sim_accept(parser, ";")) continue;
    if (sim_accept(parser, "{")) {
      decode_scope(d);
    } else if (sim_accept(parser, ".reg")) {
      declare_registers(d);
    } else if (sim_accept(parser, ".local") || sim_accept(parser, ".param")) {
      declare_variable(d, SIM_LOCAL);
    } else if (sim_accept(parser, ".shared")) {
      declare_variable(d, SIM_SHARED);
    } else if (sim_accept(parser, ".pragma") || sim_accept(parser, ".branchtargets")) {
      sim_skip_past(parser, ";");
    } else if (*parser->next->word && *parser->next[1].word == ':') {
      place_label(d, parse_label(d).number);
      sim_next(parser);
    } else {
      decode_instruction(d);
    }
  }
  parser->symbols.count = symbol_count;
  d->labels.count = label_count;
  d->local_bytes = local_bytes;
}

static void parse_parameters(sim_decoder *d) {
  sim_parser *parser = d->parser;
  sim_kernel *kernel = d->kernel;
  sim_expect(parser, "(");
  for (; !sim_accept(parser, ")"); sim_accept(parser, ",")) {
    sim_expect(parser, ".param");
    sim_symbol symbol = sim_parse_variable(parser, SIM_PARAM);
    symbol.value = belay_round_up(kernel->parameter_bytes, symbol.alignment);
    kernel->parameter_bytes = symbol.value + symbol.size_bytes;
    *SIM_APPEND(kernel->parameters) = (sim_parameter){symbol.value, symbol.size_bytes};
    *SIM_APPEND(parser->symbols) = symbol;
  }
}

static void parse_launch_bounds(sim_decoder *d) {
  sim_parser *parser = d->parser;
  while (!sim_accept(parser, "{")) {
    const char *directive = sim_next(parser);
    uint32_t shape[3] = {1, 1, 1};
    for (int i = 0; i == 0 || (i < 3 && sim_accept(parser, ",")); ++i)
      shape[i] = sim_parse_number(parser).bits;
    if (!strcmp(directive, ".maxntid"))
      d->kernel->max_threads = shape[0] * shape[1] * shape[2];
    else if (!strcmp(directive, ".reqntid"))
      memcpy(d->kernel->required_block, shape, sizeof shape);
    else if (strcmp(directive, ".minnctapersm") != 0 && strcmp(directive, ".maxnreg") != 0)
      sim_reject(parser, "the simulator does not know the directive %s", directive);
  }
}

static void lay_out_constants(sim_decoder *d) {
  sim_kernel *kernel = d->kernel;
  if (d->dynamic_shared_alignment)
    kernel->static_shared_bytes =
        belay_round_up(kernel->static_shared_bytes, d->dynamic_shared_alignment);
  kernel->constants = sim_allocate(d->constants.count * SIM_ROW_BYTES);
  for (size_t i = 0; i < d->constants.count; ++i) {
    sim_constant constant = d->constants.items[i];
    if (constant.after_static_shared) constant.bits += kernel->static_shared_bytes;
    char *row = kernel->constants + i * SIM_ROW_BYTES;
    SIM_EACH_LANE(lane) memcpy(row + lane * constant.bytes, &constant.bits, constant.bytes);
  }
}

void sim_decode_kernel(sim_decoder *d) {
  sim_parser *parser = d->parser;
  sim_kernel *kernel = d->kernel;
  const size_t symbol_count = parser->symbols.count;
  kernel->name = sim_next(parser);
  kernel->text = parser->text;
  sim_new_register(d, 8, false);  // operand 0
  d->carry = sim_new_register(d, 4, false);
  parse_parameters(d);
  parse_launch_bounds(d);
  decode_scope(d);
  d->blank.guard = 0;
  emit_control(d, SIM_EXIT, 0);
  parser->symbols.count = symbol_count;

  for (sim_op *op = kernel->ops.items; op < kernel->ops.items + kernel->ops.count; ++op)
    if (op->control == SIM_BRANCH) op->immediate = d->label_ops.items[op->immediate];
  lay_out_constants(d);
  sim_allocate_registers(d);
}

void sim_decoder_deinit(sim_decoder *d) {
  free(d->registers.items);
  free(d->constants.items);
  free(d->labels.items);
  free(d->label_ops.items);
  free(d->shared.items);
  *d = (sim_decoder){0};
}
