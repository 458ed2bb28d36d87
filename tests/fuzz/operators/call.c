#include "fuzz/operators/call.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const layout_names[FUZZ_LAYOUT_COUNT] = {
    "dense",    "implied", "columns", "innermost", "padded",  "repeated",
    "constant", "sliding", "garbage", "far",       "negative"};
static const char *const fill_names[FUZZ_FILL_COUNT] = {
    "tame", "zeros", "ones", "rising", "falling", "small", "wild", "extreme", "bits", "nothing"};

bool fuzz_holds_reals(const fuzz_item *item) {
  return item->kind == BELAY_PARAM_REAL || item->kind == BELAY_PARAM_FLOAT_ARRAY ||
         (item->kind == BELAY_PARAM_SCALAR &&
          belay_dtype_in(item->dtype, BELAY_FLOATS | BELAY_COMPLEXES));
}

static bool is_number(belay_param_kind kind) {
  return kind == BELAY_PARAM_INTEGER || kind == BELAY_PARAM_REAL;
}

void fuzz_call_init(fuzz_call *call, const belay_operator *op) {
  call->op = op;
  call->seed = 0;
  call->count = op->param_count;
  for (int32_t i = 0; i < op->param_count; ++i) {
    const belay_param *param = &op->params[i];
    fuzz_item *item = &call->items[i];
    *item = (fuzz_item){.param = i,
                        .kind = param->kind,
                        .is_null = !is_number(param->kind),
                        .format = ACL_FORMAT_ND,
                        .count = is_number(param->kind) || param->kind == BELAY_PARAM_SCALAR};
    if (param->kind == BELAY_PARAM_INTEGER) item->integers[0] = param->only;
    if (param->kind == BELAY_PARAM_REAL) item->reals[0] = (double)param->only;
  }
}

void fuzz_call_copy(fuzz_call *call, const fuzz_call *model) {
  memcpy(call, model, offsetof(fuzz_call, items) + (size_t)model->count * sizeof(fuzz_item));
}

bool fuzz_call_flatten(fuzz_call *call) {
  bool changes = false;
  for (fuzz_item *item = call->items; item < call->items + call->count; ++item) {
    changes |= item->layout != FUZZ_DENSE || item->offset != 0 || item->alias != 0;
    item->layout = FUZZ_DENSE;
    item->axis = item->offset = item->alias = 0;
  }
  return changes;
}

int32_t fuzz_member_count(const fuzz_call *call, int32_t list) {
  int32_t end = list + 1;
  while (end < call->count && call->items[end].is_member) ++end;
  return end - list - 1;
}

fuzz_item *fuzz_member_append(fuzz_call *call, int32_t list) {
  if (call->count == FUZZ_MAX_ITEMS) return NULL;
  const int32_t at = list + 1 + fuzz_member_count(call, list);
  fuzz_item *member = &call->items[at];
  memmove(member + 1, member, (size_t)(call->count++ - at) * sizeof *member);
  const bool is_tensor = call->items[list].kind == BELAY_PARAM_TENSOR_LIST;
  *member = (fuzz_item){.param = call->items[list].param,
                        .kind = is_tensor ? BELAY_PARAM_TENSOR : BELAY_PARAM_SCALAR,
                        .is_member = true,
                        .is_null = true,
                        .format = ACL_FORMAT_ND,
                        .count = !is_tensor};
  return member;
}

void fuzz_member_drop(fuzz_call *call, int32_t list) {
  const int32_t at = list + fuzz_member_count(call, list);
  if (at > list)
    memmove(&call->items[at], &call->items[at + 1],
            (size_t)(--call->count - at) * sizeof(fuzz_item));
}

// ---- Printing

typedef struct writer {
  char *text;
  size_t length;
} writer;

static BELAY_PRINTF(2, 3) void put(writer *w, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = vsnprintf(w->text + w->length, FUZZ_MAX_TEXT - w->length, format, arguments);
  va_end(arguments);
  if (length > 0 && w->length + (size_t)length < FUZZ_MAX_TEXT) w->length += (size_t)length;
}

static void put_value(writer *w, const fuzz_item *item, int64_t index) {
  if (fuzz_holds_reals(item))
    put(w, "%.17g", item->reals[index]);
  else
    put(w, "%" PRId64, item->integers[index]);
}

static void put_values(writer *w, const fuzz_item *item) {
  put(w, "[");
  for (int64_t i = 0; i < item->count; ++i) {
    if (i > 0) put(w, ",");
    put_value(w, item, i);
  }
  put(w, "]");
}

static void put_dtype(writer *w, aclDataType dtype) {
  if (belay_dtype_bits(dtype) > 0)
    put(w, "%s", belay_dtype_name(dtype));
  else
    put(w, "%d", (int)dtype);
}

static void put_tensor(writer *w, const fuzz_item *item) {
  put_dtype(w, item->dtype);
  put_values(w, item);
  if (item->layout != FUZZ_DENSE) put(w, "/%s:%" PRId64, layout_names[item->layout], item->axis);
  if (item->offset != 0) put(w, "/offset:%" PRId64, item->offset);
  if (item->format != ACL_FORMAT_ND) put(w, "/format:%" PRId64, item->format);
  if (item->alias != 0) put(w, "/alias:%" PRId64, item->alias);
  if (item->fill != FUZZ_TAME) put(w, "/%s", fill_names[item->fill]);
}

static void put_item(writer *w, const fuzz_item *item) {
  if (item->is_null) {
    put(w, "null");
  } else if (item->kind == BELAY_PARAM_TENSOR) {
    put_tensor(w, item);
  } else if (item->kind == BELAY_PARAM_STRING) {
    put(w, "%s", item->string);
  } else if (item->kind == BELAY_PARAM_SCALAR) {
    put_dtype(w, item->dtype);
    put(w, ":");
    put_value(w, item, 0);
  } else if (is_number(item->kind)) {
    put_value(w, item, 0);
  } else {
    put_values(w, item);
  }
}

size_t fuzz_call_print(const fuzz_call *call, char out_text[FUZZ_MAX_TEXT]) {
  writer w = {out_text, 0};
  put(&w, "%s", call->op->name);
  for (int32_t i = 0; i < call->count; ++i) {
    const fuzz_item *item = &call->items[i];
    const belay_param *param = &call->op->params[item->param];
    const bool is_default = item->kind == BELAY_PARAM_INTEGER && item->integers[0] == param->only;
    if (item->is_member || item->is_null || is_default) continue;
    put(&w, " %s=", param->name);
    if (!fuzz_is_list(item)) {
      put_item(&w, item);
      continue;
    }
    put(&w, "{");
    for (int32_t k = 1; k <= fuzz_member_count(call, i); ++k) {
      if (k > 1) put(&w, ";");
      put_item(&w, item + k);
    }
    put(&w, "}");
  }
  if (call->seed != 0) put(&w, " @%" PRIu64, call->seed);
  return w.length;
}

// ---- Parsing

bool fuzz_read_word(const char **text, const char *word) {
  const char *at = *text;
  while (*word && *at == *word) ++at, ++word;
  const bool runs_on =
      at > *text && isalnum((unsigned char)at[-1]) && (isalnum((unsigned char)*at) || *at == '_');
  if (*word || runs_on) return false;
  *text = at;
  return true;
}

static bool move_to(const char **text, const char *end) {
  const bool moves = end != *text;
  *text = end;
  return moves;
}

bool fuzz_read_integer(const char **text, int64_t *out_value) {
  char *end = NULL;
  *out_value = strtoll(*text, &end, 10);
  return move_to(text, end);
}

static bool read_value(const char **text, fuzz_item *item, int64_t index) {
  if (!fuzz_holds_reals(item)) return fuzz_read_integer(text, &item->integers[index]);
  char *end = NULL;
  item->reals[index] = strtod(*text, &end);
  return move_to(text, end);
}

bool fuzz_read_values(const char **text, fuzz_item *item) {
  if (!fuzz_read_word(text, "[")) return false;
  for (item->count = 0; !fuzz_read_word(text, "]"); ++item->count) {
    if (item->count == FUZZ_MAX_VALUES || !read_value(text, item, item->count)) return false;
    fuzz_read_word(text, ",");
  }
  return true;
}

bool fuzz_read_dtype(const char **text, aclDataType *out_dtype) {
  for (*out_dtype = 0; *out_dtype <= ACL_FLOAT4_E1M2; ++*out_dtype)
    if (fuzz_read_word(text, belay_dtype_name(*out_dtype))) return true;
  return false;
}

static bool read_any_dtype(const char **text, aclDataType *out_dtype) {
  int64_t number = 0;
  if (!fuzz_read_integer(text, &number)) return fuzz_read_dtype(text, out_dtype);
  *out_dtype = (aclDataType)number;
  return true;
}

static bool read_setting(const char **text, const char *name, int64_t *out_value) {
  return fuzz_read_word(text, name) && fuzz_read_word(text, ":") &&
         fuzz_read_integer(text, out_value);
}

static bool read_trait(const char **text, fuzz_item *item) {
  for (int layout = 0; layout < FUZZ_LAYOUT_COUNT; ++layout) {
    if (!read_setting(text, layout_names[layout], &item->axis)) continue;
    item->layout = (fuzz_layout)layout;
    return item->axis >= 0;
  }
  for (int fill = 0; fill < FUZZ_FILL_COUNT; ++fill) {
    if (!fuzz_read_word(text, fill_names[fill])) continue;
    item->fill = (fuzz_fill)fill;
    return true;
  }
  return read_setting(text, "offset", &item->offset) ||
         read_setting(text, "format", &item->format) || read_setting(text, "alias", &item->alias);
}

static bool read_item(const char **text, fuzz_item *item) {
  if (is_number(item->kind)) return read_value(text, item, 0);
  item->is_null = fuzz_read_word(text, "null");
  if (item->is_null) return true;
  if (item->kind == BELAY_PARAM_SCALAR)
    return read_any_dtype(text, &item->dtype) && fuzz_read_word(text, ":") &&
           read_value(text, item, 0);
  if (item->kind == BELAY_PARAM_STRING) {
    const size_t length = strcspn(*text, " \n");
    (void)snprintf(item->string, sizeof item->string, "%.*s", (int)length, *text);
    *text += length;
    return true;
  }
  if (item->kind != BELAY_PARAM_TENSOR) return fuzz_read_values(text, item);
  if (!read_any_dtype(text, &item->dtype) || !fuzz_read_values(text, item)) return false;
  while (fuzz_read_word(text, "/"))
    if (!read_trait(text, item)) return false;
  return true;
}

static bool read_list(const char **text, fuzz_call *call, int32_t list) {
  if (!fuzz_read_word(text, "{")) return false;
  call->items[list].is_null = false;
  while (!fuzz_read_word(text, "}")) {
    fuzz_item *member = fuzz_member_append(call, list);
    if (!member || !read_item(text, member)) return false;
    fuzz_read_word(text, ";");
  }
  return true;
}

static bool read_argument(const char **text, fuzz_call *call) {
  if (fuzz_read_word(text, "@")) return fuzz_read_integer(text, (int64_t *)&call->seed);
  for (int32_t i = 0; i < call->count; ++i) {
    fuzz_item *item = &call->items[i];
    if (!fuzz_read_word(text, call->op->params[item->param].name)) continue;
    return fuzz_read_word(text, "=") &&
           (fuzz_is_list(item) ? read_list(text, call, i) : read_item(text, item));
  }
  return false;
}

static int compare_name(const void *key, const void *entry) {
  return strcmp(key, (*(const belay_operator *const *)entry)->name);
}

const char *fuzz_call_parse(const char *text, fuzz_call *out_call) {
  belay_text name;
  (void)snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(text, " \n"), text);
  size_t count = 0;
  const belay_operator *const *operators = belay_operators(&count);
  const belay_operator *const *found =
      bsearch(name.text, operators, count, sizeof(belay_operator *), compare_name);
  if (!found) return text;
  fuzz_call_init(out_call, *found);
  for (text += strlen(name.text); fuzz_read_word(&text, " ");)
    if (!read_argument(&text, out_call)) return text;
  return *text == '\0' || *text == '\n' ? NULL : text;
}
