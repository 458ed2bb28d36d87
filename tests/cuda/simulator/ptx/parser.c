#include "ptx/parser.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "belay/half.h"

static bool in_word(char c) {
  return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '%';
}

static const char *past(const char *text, const char *end) {
  const char *found = strstr(text, end);
  return found ? found + strlen(end) : text + strlen(text);
}

// An opcode keeps its modifiers, but each directive is a token of its own.
static const char *token_end(const char *start) {
  const char *c = start + 1;
  if (*start == '"') return past(c, "\"");
  if (!in_word(*start) && *start != '.') return c;
  for (;;) {
    if (c[0] == ':' && c[1] == ':')
      c += 2;
    else if (in_word(*c) || (*c == '.' && *start != '.'))
      ++c;
    else
      return c;
  }
}

char *sim_tokenize(sim_parser *parser) {
  char *words = sim_allocate(2 * strlen(parser->text) + 1), *word = words;
  const char *c = parser->text;
  while (*c) {
    if (isspace((unsigned char)*c)) {
      ++c;
    } else if (c[0] == '/' && (c[1] == '/' || c[1] == '*')) {
      c = past(c + 2, c[1] == '/' ? "\n" : "*/");
    } else {
      const size_t length = token_end(c) - c;
      memcpy(word, c, length);
      word[length] = 0;
      if (!strcmp(word, ".loc") || !strcmp(word, ".file")) {
        c = past(c, "\n");
        continue;
      }
      *SIM_APPEND(parser->tokens) = (sim_token){word, c - parser->text};
      word += length + 1;
      c += length;
    }
  }
  *SIM_APPEND(parser->tokens) = (sim_token){"", c - parser->text};
  parser->next = parser->tokens.items;
  return words;
}

void sim_reject(sim_parser *parser, const char *format, ...) {
  const char *at = parser->text + parser->next[-(parser->next > parser->tokens.items)].text_offset;
  const char *start = parser->text;
  int line = 1;
  for (const char *c = start; c < at; ++c)
    if (*c == '\n') ++line, start = c + 1;
  start += strspn(start, " \t");
  const int used = snprintf(parser->message, SIM_MESSAGE_BYTES, "PTX line %d, `%.*s`: ", line,
                            (int)belay_min(strcspn(start, "\n"), 200), start);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(parser->message + used, SIM_MESSAGE_BYTES - used, format, arguments);
  va_end(arguments);
  if (!parser->status) parser->status = CUDA_ERROR_INVALID_PTX;
  longjmp(parser->on_error, 1);
}

bool sim_peek(const sim_parser *parser, const char *word) {
  return parser->next->word[0] == word[0] && !strcmp(parser->next->word, word);
}

bool sim_accept(sim_parser *parser, const char *word) {
  const bool found = sim_peek(parser, word);
  parser->next += found;
  return found;
}

const char *sim_next(sim_parser *parser) {
  if (!*parser->next->word) sim_reject(parser, "the text ends too soon");
  return parser->next++->word;
}

void sim_expect(sim_parser *parser, const char *word) {
  const char *found = sim_next(parser);
  if (strcmp(found, word) != 0) sim_reject(parser, "found %s, but expected %s", found, word);
}

void sim_skip_past(sim_parser *parser, const char *word) {
  while (!sim_accept(parser, word)) sim_next(parser);
}

void sim_skip_braces(sim_parser *parser) {
  sim_skip_past(parser, "{");
  for (int depth = 1; depth;) {
    const char first = *sim_next(parser);
    depth += (first == '{') - (first == '}');
  }
}

bool sim_peek_number(const sim_parser *parser) {
  return sim_peek(parser, "-") || isdigit((unsigned char)*parser->next->word);
}

sim_number sim_parse_number(sim_parser *parser) {
  const bool negative = sim_accept(parser, "-");
  const char *word = sim_next(parser);
  const int prefix = word[0] == '0' ? tolower((unsigned char)word[1]) : 0;
  sim_number number = {0};
  char *end = NULL;
  if (prefix == 'f' || prefix == 'd') {
    number = (sim_number){strtoull(word + 2, &end, 16), prefix == 'f' ? 4 : 8};
  } else if (strchr(word, '.')) {
    const double value = strtod(word, &end);
    memcpy(&number.bits, &value, number.float_bytes = sizeof value);
  } else {
    number.bits = prefix == 'b' ? strtoull(word + 2, &end, 2) : strtoull(word, &end, 0);
    end += *end == 'U';
  }
  if (*end) sim_reject(parser, "found %s, but expected a number", word);
  if (negative && number.float_bytes)
    number.bits ^= UINT64_C(1) << (8 * number.float_bytes - 1);
  else if (negative)
    number.bits = -number.bits;
  return number;
}

uint64_t sim_number_as(sim_number number, sim_type type) {
  if (type.kind != 'f' || !number.float_bytes || number.float_bytes == type.bytes)
    return number.bits;
  double value = belay_f32_from_bits(number.bits);
  if (type.bytes == 8) return *(uint64_t *)memcpy(&number.bits, &value, sizeof value);
  memcpy(&value, &number.bits, sizeof value);
  return belay_f32_bits((float)value);
}

sim_type sim_type_named(const char *name) {
  static const struct {
    const char *name;
    sim_type type;
  } floats[] = {{"f32", {'f', 4, false}},  {"f64", {'f', 8, false}},  {"f16", {'h', 2, false}},
                {"f16x2", {'h', 4, true}}, {"bf16", {'B', 2, false}}, {"bf16x2", {'B', 4, true}},
                {"pred", {'p', 0, false}}};
  static const char *const widths[] = {"8", "16", "32", "64"};
  if (name[0] == 'b' || name[0] == 'u' || name[0] == 's')
    for (size_t i = 0; i < SIM_COUNT(widths); ++i)
      if (!strcmp(name + 1, widths[i])) return SIM_TYPE(name[0], 1 << i);
  for (size_t i = 0; i < SIM_COUNT(floats); ++i)
    if (!strcmp(name, floats[i].name)) return floats[i].type;
  return SIM_TYPE(0, 0);
}

sim_symbol sim_parse_variable(sim_parser *parser, sim_space space) {
  sim_symbol symbol = {.kind = SIM_VARIABLE, .space = space};
  if (sim_accept(parser, ".align")) symbol.alignment = sim_parse_number(parser).bits;
  symbol.type = sim_type_named(sim_next(parser) + 1);
  if (!symbol.type.bytes) sim_reject(parser, "expected the type of a variable");
  if (sim_accept(parser, ".ptr")) {  // a promise about what it points to
    sim_accept(parser, ".global");
    if (sim_accept(parser, ".align")) sim_parse_number(parser);
  }
  symbol.name = sim_next(parser);
  symbol.size_bytes = symbol.type.bytes;
  if (!symbol.alignment) symbol.alignment = symbol.type.bytes;
  while (sim_accept(parser, "[")) {
    symbol.size_bytes *= sim_peek(parser, "]") ? 0 : sim_parse_number(parser).bits;
    sim_expect(parser, "]");
  }
  return symbol;
}

sim_symbol *sim_find_symbol(sim_parser *parser, const char *name, uint32_t *out_index) {
  size_t stem = strlen(name);
  while (stem && isdigit((unsigned char)name[stem - 1])) --stem;
  const unsigned long index = name[stem] ? strtoul(name + stem, NULL, 10) : UINT32_MAX;
  for (size_t i = parser->symbols.count; i--;) {
    sim_symbol *symbol = &parser->symbols.items[i];
    *out_index = symbol->count ? index : 0;
    if (symbol->count
            ? index < symbol->count && !strncmp(symbol->name, name, stem) && !symbol->name[stem]
            : !strcmp(symbol->name, name))
      return symbol;
  }
  return NULL;
}
