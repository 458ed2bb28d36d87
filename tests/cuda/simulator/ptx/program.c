// The top level of a module: its header, variables, functions and kernels.
#include <stdlib.h>

#include "ptx/decoder.h"

typedef struct loader {
  sim_parser parser;
  sim_decoder decoder;
  SIM_ARRAY(const sim_token *) entries;
} loader;

static uint64_t parse_initial_value(sim_parser *parser, sim_type type) {
  if (sim_peek_number(parser)) return sim_number_as(sim_parse_number(parser), type);
  const bool wrapped = sim_accept(parser, "generic") && sim_accept(parser, "(");
  uint32_t index;
  const sim_symbol *target = sim_find_symbol(parser, sim_next(parser), &index);
  if (!target || target->kind != SIM_VARIABLE || target->space != SIM_GLOBAL)
    sim_reject(parser, "only numbers and addresses of global variables can initialise a variable");
  if (wrapped) sim_expect(parser, ")");
  return target->value + (sim_accept(parser, "+") ? sim_parse_number(parser).bits : 0);
}

// Constant memory is global memory here.
static void define_global(sim_parser *parser, const sim_device_memory *memory) {
  sim_symbol symbol = sim_parse_variable(parser, SIM_GLOBAL);
  sim_span span;
  if (!symbol.size_bytes || !memory->allocate(memory->self, symbol.size_bytes, &span))
    sim_reject(parser, "cannot allocate %u bytes for %s", symbol.size_bytes, symbol.name);
  symbol.value = span.address;
  *SIM_APPEND(parser->symbols) = symbol;
  memset(span.host, 0, span.size_bytes);
  for (uint32_t offset = 0; !sim_accept(parser, ";");) {
    if (*parser->next->word && strchr("={},", *parser->next->word)) {
      sim_next(parser);
      continue;
    }
    const uint64_t bits = parse_initial_value(parser, symbol.type);
    if (offset == symbol.size_bytes) sim_reject(parser, "too many values for %s", symbol.name);
    memcpy(span.host + offset, &bits, symbol.type.bytes);
    offset += symbol.type.bytes;
  }
}

static void define_function(sim_parser *parser) {
  sim_symbol symbol = {.kind = SIM_FUNCTION, .definition = parser->next};
  if (sim_accept(parser, "(")) sim_skip_past(parser, ")");
  symbol.name = sim_next(parser);
  while (!sim_peek(parser, "{"))
    if (*sim_next(parser) == ';') return;  // only a prototype
  sim_skip_braces(parser);
  *SIM_APPEND(parser->symbols) = symbol;
}

static int parse_header(sim_parser *parser) {
  sim_expect(parser, ".version");
  sim_next(parser);
  sim_expect(parser, ".target");
  const char *target = sim_next(parser);
  if (strncmp(target, "sm_", 3) != 0) sim_reject(parser, "expected a target such as sm_90");
  sim_skip_past(parser, ".address_size");
  sim_expect(parser, "64");
  return (int)strtol(target + 3, NULL, 10);
}

static void load(loader *self, sim_program *program, const sim_device_memory *memory) {
  sim_parser *parser = &self->parser;
  if (setjmp(parser->on_error)) return;
  program->architecture = parse_header(parser);
  while (*parser->next->word) {
    if (sim_accept(parser, ".visible") || sim_accept(parser, ".weak") ||
        sim_accept(parser, ".extern") || sim_accept(parser, ".common"))
      continue;
    if (sim_accept(parser, ".global") || sim_accept(parser, ".const")) {
      define_global(parser, memory);
    } else if (sim_accept(parser, ".shared")) {
      const sim_symbol symbol = sim_parse_variable(parser, SIM_SHARED);
      *SIM_APPEND(parser->symbols) = symbol;
      sim_expect(parser, ";");
    } else if (sim_accept(parser, ".func")) {
      define_function(parser);
    } else if (sim_accept(parser, ".entry")) {
      *SIM_APPEND(self->entries) = parser->next;
      sim_skip_braces(parser);
    } else if (sim_accept(parser, ".section")) {
      sim_skip_braces(parser);
    } else if (sim_accept(parser, ".pragma")) {
      sim_skip_past(parser, ";");
    } else {
      sim_reject(parser, "the simulator does not know the directive %s", sim_next(parser));
    }
  }
  // Only now is every function known.
  for (size_t i = 0; i < self->entries.count; ++i) {
    parser->next = self->entries.items[i];
    self->decoder = (sim_decoder){.parser = parser, .kernel = SIM_APPEND(program->kernels)};
    sim_decode_kernel(&self->decoder);
    sim_decoder_deinit(&self->decoder);
  }
}

CUresult sim_program_init(sim_program *program, const char *text, const sim_device_memory *memory,
                          char out_message[SIM_MESSAGE_BYTES]) {
  const size_t size_bytes = strlen(text) + 1;
  *program = (sim_program){.text = memcpy(sim_allocate(size_bytes), text, size_bytes)};
  loader self = {.parser = {.text = program->text, .message = out_message}};
  program->words = sim_tokenize(&self.parser);
  load(&self, program, memory);
  sim_decoder_deinit(&self.decoder);
  free(self.entries.items);
  free(self.parser.tokens.items);
  free(self.parser.symbols.items);
  return self.parser.status;
}

void sim_program_deinit(sim_program *program) {
  for (size_t i = 0; i < program->kernels.count; ++i) {
    sim_kernel *kernel = &program->kernels.items[i];
    free(kernel->parameters.items);
    free(kernel->ops.items);
    free(kernel->constants);
  }
  free(program->kernels.items);
  free(program->words);
  free(program->text);
}
