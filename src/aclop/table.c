#include "aclop/table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "aclop/call.h"
#include "aclop/projects.h"
#include "executor/format.h"

static const belay_aclop_row *const families[] = {
    belay_aclop_pointwise, belay_aclop_shapes,     belay_aclop_products,   belay_aclop_reductions,
    belay_aclop_norms,     belay_aclop_windows,    belay_aclop_indexing,   belay_aclop_losses,
    belay_aclop_random,    belay_aclop_resizing,   belay_aclop_recurrent,  belay_aclop_boxes,
    belay_aclop_fused,     belay_aclop_optimizers, belay_aclop_quantizers,
};

const belay_aclop_row *belay_private_aclop_row(size_t index) {
  for (size_t i = 0; i < BELAY_COUNT_OF(families); ++i)
    for (const belay_aclop_row *row = families[i]; row->op.name; ++row)
      if (index-- == 0) return row;
  return NULL;
}

bool belay_aclop_next_operand(const char **cursor, belay_aclop_operand *out_operand) {
  const char *word = *cursor + strspn(*cursor, " ");
  const size_t length = strcspn(word, " ");
  *cursor = word + length;
  if (length == 0 || *word == '-') return false;
  *out_operand = (belay_aclop_operand){.is_optional = memchr(word, '?', length) || *word == '_',
                                       .repeats = word[length - 1] == '.',
                                       .is_constant = *word == '#',
                                       .is_image = *word == '@',
                                       .is_storage = *word == '*',
                                       .is_unread = *word == '_'};
  word += strspn(word, "#@*");
  memcpy(out_operand->name, word, strcspn(word, " ?."));
  return true;
}

// ---- Choosing a row

// `value` ends at a space.
static bool has_value(belay_attribute attribute, const char *value) {
  const size_t length = strcspn(value, " ");
  if (attribute.kind == BELAY_ATTRIBUTE_TEXT)
    return (size_t)attribute.count == length + 1 && memcmp(attribute.values, value, length) == 0;
  char *end = NULL;
  const double number = belay_aclop_read_number(value, &end);
  bool matches = attribute.kind != BELAY_ATTRIBUTE_NESTED && end == value + length;
  for (int64_t i = 0; matches && i < attribute.count; ++i)
    matches = (float)belay_attribute_number(attribute, i) == (float)number;
  return matches;
}

static belay_text text_of(belay_attribute attribute) {
  belay_text text = {"a list"};
  if (attribute.kind == BELAY_ATTRIBUTE_TEXT)
    (void)snprintf(text.text, sizeof text.text, "\"%.60s\"", (const char *)attribute.values);
  else if (attribute.count == 1)
    (void)snprintf(text.text, sizeof text.text, "%g", belay_attribute_number(attribute, 0));
  return text;
}

// The first condition of `row` that the attributes do not meet, with the attribute; or null.
static const char *unmet(const belay_aclop_row *row, const belay_bytes *attributes,
                         belay_attribute *out_attribute) {
  for (const char *word = row->when; word && *word; word += strspn(word, " ")) {
    char name[48] = "";
    const size_t length = strcspn(word, " =");
    memcpy(name, word, length);
    const size_t signs = strspn(word + length, "=");
    *out_attribute = belay_attributes_find(attributes, name);
    if (out_attribute->kind == BELAY_ATTRIBUTE_UNSET
            ? signs != 1
            : signs > 0 && !has_value(*out_attribute, word + length + signs))
      return word;
    word += strcspn(word, " ");
  }
  return NULL;
}

// `first` to `last` are the rows of one type.
static belay_status refuse(const belay_aclop_row *first, const belay_aclop_row *last,
                           const belay_bytes *attributes) {
  belay_attribute attribute;
  const char *condition = unmet(first, attributes, &attribute);
  char choices[400] = "";
  for (const belay_aclop_row *row = first; row <= last; ++row) {
    const size_t used = strlen(choices);
    (void)snprintf(choices + used, sizeof choices - used, "%s%s", used ? "; or " : "", row->when);
  }
  return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                    "the attribute %.*s is %s, but belay implements %s only with: %s",
                    (int)strcspn(condition, " ="), condition,
                    attribute.kind == BELAY_ATTRIBUTE_UNSET ? "not set" : text_of(attribute).text,
                    first->op.name, choices);
}

belay_status belay_aclop_find(const char *type, const belay_bytes *attributes,
                              const belay_aclop_row **out_row) {
  const belay_aclop_row *first = NULL, *last = NULL;
  for (size_t i = 0; !first && i < BELAY_COUNT_OF(families); ++i) {
    for (const belay_aclop_row *row = families[i]; row->op.name; ++row) {
      if (*row->op.name != *type || strcmp(row->op.name, type) != 0) continue;
      if (!first) first = row;
      *out_row = last = row;
      if (!unmet(row, attributes, &(belay_attribute){0})) return BELAY_OK;
    }
  }
  if (first) return refuse(first, last, attributes);
  BELAY_TRY(belay_aclop_find_in_projects(type, out_row));
  if (*out_row) return BELAY_OK;
  return belay_fail((belay_status)ACL_ERROR_OP_NOT_FOUND,
                    "opType is \"%.100s\", which is not among the legacy operators that "
                    "`belay ops --aclop` lists, nor in an installed operator package",
                    type);
}

// ---- Planning

const belay_param belay_aclop_params[BELAY_ACLOP_PARAMS] = {
    {"input", BELAY_PARAM_TENSOR_LIST, BELAY_PARAM_READ | BELAY_PARAM_OPTIONAL,
     .formats = BELAY_TILED_FORMATS},
    {"output", BELAY_PARAM_TENSOR_LIST, BELAY_PARAM_WRITTEN | BELAY_PARAM_OPTIONAL,
     .formats = BELAY_TILED_FORMATS},
    {"attr", .kind = BELAY_PARAM_INT_ARRAY},
    {"opType", .kind = BELAY_PARAM_INTEGER},
    {"serial", .kind = BELAY_PARAM_INTEGER, .flags = BELAY_PARAM_SLOT},
};

static const belay_tensor *plain_output(belay_executor *ex, const belay_tensor *out) {
  if (!belay_tensor_is_tiled(out)) return out;
  belay_tensor *plain = belay_temporary(ex, out->dtype, &out->shape);
  if (!plain) return NULL;
  plain->name = out->name;
  if (!belay_format_is_tiled(out->format)) plain->format = out->format;
  return plain;
}

// A tiled output is composed in a temporary. The copies on either side fuse where they can.
belay_status belay_aclop_plan(belay_executor *ex, const belay_value *values) {
  const belay_aclop_row *row = (const void *)(uintptr_t)values[BELAY_ACLOP_ROW]
                                   .integer;  // NOLINT(performance-no-int-to-ptr)
  const belay_tensors inputs = values[BELAY_ACLOP_INPUTS].tensors;
  const belay_tensors outputs = values[BELAY_ACLOP_OUTPUTS].tensors;
  const belay_ints words = values[BELAY_ACLOP_ATTRIBUTES].ints;
  const belay_tensor **in =
      belay_executor_allocate(ex, inputs.count + outputs.count, sizeof(const belay_tensor *));
  if (!in) return belay_executor_status(ex);
  const belay_tensor **out = in + inputs.count;
  for (int64_t i = 0; i < inputs.count; ++i) in[i] = belay_untile(ex, inputs.items[i]);
  for (int64_t i = 0; i < outputs.count; ++i) out[i] = plain_output(ex, outputs.items[i]);
  BELAY_TRY(belay_executor_status(ex));
  const belay_aclop_call call = {
      .ex = ex,
      .row = row,
      .in = in,
      .out = out,
      .input_count = inputs.count,
      .output_count = outputs.count,
      .stored = inputs.items,
      .attributes = {(void *)words.values, .size = (size_t)words.count * sizeof(int64_t)},
      .serial = values[BELAY_ACLOP_SERIAL].tensor};
  const belay_status status =
      row->plan ? row->plan(ex, &call) : belay_aclop_run(&call, row->recipe, (belay_tensors){0});
  BELAY_TRY(status);
  for (int64_t i = 0; i < outputs.count; ++i)
    if (out[i] != outputs.items[i]) belay_retile(ex, outputs.items[i], out[i]);
  return belay_executor_status(ex);
}
