#include "base/json_reader.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 32 };

typedef struct reader {
  const char *document;
  const char *next;
  // The path, and after it the string being read. Each is shorter than its source in the document.
  char *path;
  belay_json_visitor visit;
  void *context;
} reader;

static belay_status expected(const reader *r, const char *what) {
  int line = 1;
  for (const char *at = r->document; at < r->next; ++at) line += *at == '\n';
  return belay_fail(BELAY_RT_INVALID_ARGUMENT, "it is not JSON: expected %s on line %d", what,
                    line);
}

static bool take(reader *r, const char *token) {
  r->next += strspn(r->next, " \t\r\n");
  const bool found = strncmp(r->next, token, strlen(token)) == 0;
  if (found) r->next += strlen(token);
  return found;
}

// The code in a \u escape, or 0 if there is none.
static uint32_t take_code_unit(reader *r) {
  char digits[5] = "";
  if (strncmp(r->next, "\\u", 2) != 0 || strspn(r->next + 2, "0123456789abcdefABCDEF") < 4)
    return 0;
  memcpy(digits, r->next + 2, 4);
  r->next += 6;
  return (uint32_t)strtoul(digits, NULL, 16);
}

static char *put_utf8(char *out, uint32_t code) {
  const int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  *out++ = (char)(extra ? (0xff80U >> extra) | code >> 6 * extra : code);
  for (int i = extra - 1; i >= 0; --i) *out++ = (char)(0x80 | (code >> 6 * i & 0x3f));
  return out;
}

// Reads what follows an opening quote.
static belay_status read_string(reader *r, char *out) {
  static const char escapes[] = "\"\\/bfnrt";
  while (*r->next != '"') {
    if ((unsigned char)*r->next < ' ') return expected(r, "a closing quote");
    const char *escape = *r->next == '\\' && r->next[1] ? strchr(escapes, r->next[1]) : NULL;
    if (*r->next != '\\') {
      *out++ = *r->next++;
    } else if (escape) {
      *out++ = "\"\\/\b\f\n\r\t"[escape - escapes];
      r->next += 2;
    } else {
      uint32_t code = take_code_unit(r);
      if (code >> 10 == 0xd800 >> 10) {
        const uint32_t low = take_code_unit(r);
        code = low >> 10 == 0xdc00 >> 10 ? 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff)) : 0;
      }
      if (code == 0) return expected(r, "the escape of a character");
      out = put_utf8(out, code);
    }
  }
  ++r->next;
  *out = '\0';
  return BELAY_OK;
}

static belay_status read_value(reader *r, int depth) {  // NOLINT(misc-no-recursion)
  char *path_end = r->path + strlen(r->path);
  if (take(r, "\"")) {
    BELAY_TRY(read_string(r, path_end + 1));
    return r->visit(r->context, r->path, path_end + 1);
  }
  const bool is_object = take(r, "{");
  if (!is_object && !take(r, "[")) {
    const size_t number_length = strspn(r->next, "0123456789+-.eE");
    r->next += number_length;
    if (number_length == 0 && !take(r, "true") && !take(r, "false") && !take(r, "null"))
      return expected(r, "a value");
    return r->visit(r->context, r->path, NULL);
  }
  if (depth == MAX_DEPTH) return expected(r, "a value that nests no deeper");
  const char *closer = is_object ? "}" : "]";
  if (take(r, closer)) return BELAY_OK;
  do {
    if (is_object) {
      if (!take(r, "\"")) return expected(r, "a key");
      *path_end = '/';
      BELAY_TRY(read_string(r, path_end + 1));
      if (!take(r, ":")) return expected(r, "a colon");
    }
    BELAY_TRY(read_value(r, depth + 1));
    *path_end = '\0';
  } while (take(r, ","));
  return take(r, closer) ? BELAY_OK : expected(r, is_object ? "a comma or }" : "a comma or ]");
}

belay_status belay_json_read(const char *document, belay_json_visitor visit, void *context) {
  reader r = {document, document, calloc(strlen(document) + 2, 1), visit, context};
  if (!r.path) return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory for reading JSON");
  belay_status status = read_value(&r, 0);
  if (status == BELAY_OK && take(&r, "") && *r.next) status = expected(&r, "the end");
  free(r.path);
  return status;
}
