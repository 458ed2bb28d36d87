// Any bytes become a valid JSON string.
#include <stdlib.h>

#include "base/json.h"
#include "support/test.h"

#define BAD "\xef\xbf\xbd"

static void test_text_stays_text(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {"", "\"\""},
      {"a\"b\\c\n\x7f", "\"a\\\"b\\\\c\\n\x7f\""},
      {"\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80", "\"\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80\""},
      {"\xe2\x82", "\"" BAD BAD "\""},                  // cut short
      {"\xc0\xa2", "\"" BAD BAD "\""},                  // a quote in too many bytes
      {"\xed\xa0\x80", "\"" BAD BAD BAD "\""},          // a surrogate
      {"\xf4\x90\x80\x80", "\"" BAD BAD BAD BAD "\""},  // past the last code point
  };
  for (size_t i = 0; i < BELAY_COUNT_OF(cases); ++i) {
    char *text = NULL;
    size_t size_bytes = 0;
    FILE *file = open_memstream(&text, &size_bytes);
    assert_true(belay_json_write(file, belay_json_text(cases[i][0])));
    assert_int_equal(fclose(file), 0);
    assert_string_equal(text, cases[i][1]);
    free(text);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(test_text_stays_text)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
