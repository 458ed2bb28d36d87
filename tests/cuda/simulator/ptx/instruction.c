// The syntax of one instruction: modifiers, types and arguments.
#include "ptx/decoder.h"

void sim_unknown(sim_decoder *d) {
  sim_reject(d->parser, "the simulator does not know the instruction %s", d->opcode);
}

void sim_split_opcode(sim_decoder *d, const char *opcode) {
  d->opcode = opcode;
  const size_t length = strlen(opcode);
  if (length >= sizeof d->spelling) sim_unknown(d);
  char *rest = memcpy(d->spelling, opcode, length + 1);
  d->name = strsep(&rest, ".");
  d->modifier_count = d->type_count = 0;
  memset(d->types, 0, sizeof d->types);
  while (rest) {
    const char *modifier = strsep(&rest, ".");
    const sim_type type = sim_type_named(modifier);
    if (type.kind && d->type_count < (int)SIM_COUNT(d->types))
      d->types[d->type_count++] = type;
    else if (d->modifier_count < (int)SIM_COUNT(d->modifiers))
      d->modifiers[d->modifier_count++] = modifier;
    else
      sim_unknown(d);
  }
}

int sim_take_one(sim_decoder *d, const char *choices) {
  for (int i = 0; i < d->modifier_count; ++i) {
    if (!d->modifiers[i]) continue;
    const size_t length = strlen(d->modifiers[i]);
    int place = 0;
    for (const char *choice = choices; choice; ++place) {
      if (!strncmp(choice, d->modifiers[i], length) && (choice[length] == ' ' || !choice[length])) {
        d->modifiers[i] = NULL;
        return place;
      }
      choice = strchr(choice, ' ');
      if (choice) ++choice;
    }
  }
  return -1;
}

bool sim_take(sim_decoder *d, const char *modifier) { return sim_take_one(d, modifier) >= 0; }

int sim_require_one(sim_decoder *d, const char *choices) {
  const int place = sim_take_one(d, choices);
  if (place < 0) sim_unknown(d);
  return place;
}

bool sim_decode_from(sim_decoder *d, const sim_instruction *table, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    if (strcmp(table[i].name, d->name) != 0) continue;
    table[i].decode(d);
    return true;
  }
  return false;
}

// Only the variables that a kernel uses take room. A declaration's name is its identity, since a
// function's body is read again at each call.
static uint64_t place_shared(sim_decoder *d, sim_symbol symbol) {
  if (!symbol.size_bytes) {
    d->dynamic_shared_alignment = belay_max(d->dynamic_shared_alignment, symbol.alignment);
    return SIM_SHARED_START;
  }
  for (size_t i = 0; i < d->shared.count; ++i)
    if (d->shared.items[i].name == symbol.name) return d->shared.items[i].value;
  const uint32_t offset = belay_round_up(d->kernel->static_shared_bytes, symbol.alignment);
  d->kernel->static_shared_bytes = offset + symbol.size_bytes;
  symbol.value = SIM_SHARED_START + offset;
  *SIM_APPEND(d->shared) = symbol;
  return symbol.value;
}

static sim_argument parse_scalar(sim_decoder *d) {
  sim_parser *parser = d->parser;
  if (sim_peek_number(parser))
    return (sim_argument){.kind = SIM_IS_NUMBER, .number = sim_parse_number(parser)};
  if (sim_accept(parser, "WARP_SZ"))
    return (sim_argument){.kind = SIM_IS_NUMBER, .number.bits = SIM_LANES};
  sim_argument argument = {.kind = SIM_IS_REGISTER, .negated = sim_accept(parser, "!")};
  if (sim_accept(parser, "_")) return argument;

  const char *name = sim_next(parser);
  uint32_t index;
  const sim_symbol *symbol = sim_find_symbol(parser, name, &index);
  if (!symbol || symbol->kind == SIM_FUNCTION) {
    const int special = sim_find_special(name);
    if (special < 0) sim_reject(parser, "%s is no register or variable that is known", name);
    return (sim_argument){.kind = SIM_IS_SPECIAL, .number.bits = special};
  }
  if (symbol->kind == SIM_REGISTERS) {
    argument.operand = 2 * (symbol->value + index);
    return argument;
  }
  argument = (sim_argument){.kind = SIM_IS_NUMBER, .is_variable = true, .space = symbol->space};
  argument.is_dynamic_shared = symbol->space == SIM_SHARED && !symbol->size_bytes;
  argument.number.bits = symbol->space == SIM_SHARED ? place_shared(d, *symbol) : symbol->value;
  if (sim_accept(parser, "+")) argument.number.bits += sim_parse_number(parser).bits;
  return argument;
}

static void add_item(sim_decoder *d, sim_argument *list, sim_argument item) {
  if (d->item_count == SIM_COUNT(d->items)) sim_unknown(d);
  d->items[d->item_count++] = item;
  ++list->count;
}

sim_argument sim_parse_argument(sim_decoder *d) {
  sim_parser *parser = d->parser;
  sim_argument list = {.kind = SIM_IS_LIST, .items = d->items + d->item_count};
  if (sim_accept(parser, "[")) {
    list.kind = SIM_IS_ADDRESS;
    add_item(d, &list, parse_scalar(d));
    if (sim_accept(parser, "+") || sim_peek(parser, "-")) list.number = sim_parse_number(parser);
    sim_expect(parser, "]");
  } else if (sim_accept(parser, "{")) {
    do add_item(d, &list, parse_scalar(d));
    while (sim_accept(parser, ","));
    sim_expect(parser, "}");
  } else {
    const sim_argument first = parse_scalar(d);
    if (!sim_accept(parser, "|")) return first;
    add_item(d, &list, first);
    add_item(d, &list, parse_scalar(d));
  }
  return list;
}

const sim_argument *sim_argument_at(sim_decoder *d, int index) {
  if (index >= d->argument_count) sim_reject(d->parser, "%s has too few arguments", d->opcode);
  return &d->arguments[index];
}

const sim_argument *sim_item(sim_decoder *d, int index, int item, int count) {
  const sim_argument *argument = sim_argument_at(d, index);
  const bool is_list = argument->kind == SIM_IS_LIST;
  if (count != (is_list ? argument->count : 1))
    sim_reject(d->parser, "argument %d of %s must have %d items", index + 1, d->opcode, count);
  return is_list ? &argument->items[item] : argument;
}
