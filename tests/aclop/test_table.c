// Every row of the table, with operands and attributes at random: it runs or says why not.
#include <stdio.h>
#include <stdlib.h>

#include "acl/acl_op_compiler.h"
#include "aclop/table.h"
#include "runtime/fixture.h"

enum { MOST_OPERANDS = 32, BYTES = 4096, ROUNDS = 150 };

static unsigned seed = 1;
static int below(int limit) { return rand_r(&seed) % limit; }

// Gives each word of `text` a number or a list, and each condition its value.
static void set_attributes(aclopAttr *attr, const char *text, bool are_conditions) {
  char copy[512], *rest = NULL;
  (void)snprintf(copy, sizeof copy, "%s", text ? text : "");
  for (char *word = strtok_r(copy, " ,([", &rest); word; word = strtok_r(NULL, " ,([", &rest)) {
    char *value = strrchr(word, '=');
    word[strcspn(word, "=)")] = '\0';
    const int64_t list[] = {below(3), 1, below(3), 1 + below(2), below(2), 1};
    if (value && are_conditions && value[1] > '9')
      assert_ok(aclopSetAttrString(attr, word, value + 1));
    else if (value && are_conditions && strchr(value + 1, '.'))
      assert_ok(aclopSetAttrFloat(attr, word, strtof(value + 1, NULL)));
    else if (value && are_conditions)
      assert_ok(aclopSetAttrInt(attr, word, strtol(value + 1, NULL, 10)));
    else if (strstr("pads strides ksizes shifts max_shape means stds weight featmap_size", word))
      assert_ok(aclopSetAttrListInt(attr, word, 2 + 2 * below(3), list));
    else if (!value)
      assert_ok(aclopSetAttrInt(attr, word, below(4) - 1));
  }
}

static aclError run_at_random(const belay_aclop_row *row, char *memory) {
  static const aclDataType dtypes[] = {ACL_INT32, ACL_UINT8, ACL_BOOL, ACL_COMPLEX64,
                                       ACL_DT_UNDEFINED};
  aclTensorDesc *descs[MOST_OPERANDS];
  aclDataBuffer *buffers[MOST_OPERANDS];
  int64_t dims[5];
  int counts[2] = {0}, count = 0, rank = 0;
  const int variety = 1 + below(12);
  const char *cursor = row->operands;
  belay_aclop_operand name;
  for (int side = 0; side < 2; ++side) {
    for (; belay_aclop_next_operand(&cursor, &name); ++count, ++counts[side]) {
      if (count == 0 || below(variety) == 0) {
        rank = below(6);
        for (int d = 0; d < rank; ++d) dims[d] = d < 2 ? below(6) : 1 + below(2);
      }
      const aclDataType dtype = below(8) == 0      ? dtypes[below(5)]
                                : name.is_constant ? ACL_INT32
                                                   : ACL_FLOAT;
      descs[count] = aclCreateTensorDesc(dtype, name.is_constant ? below(2) && rank : rank, dims,
                                         ACL_FORMAT_ND);
      buffers[count] = aclCreateDataBuffer(memory + (size_t)count * BYTES, BYTES);
    }
  }
  aclopAttr *attr = aclopCreateAttr();
  set_attributes(attr, "pads strides ksize ksizes count c1_len axis max_size_per_class max_shape",
                 false);
  set_attributes(attr, row->recipe, false);
  set_attributes(attr, row->when, true);
  assert_ok(aclrtMemset(memory, (size_t)count * BYTES, 0, (size_t)count * BYTES));
  const aclError error = aclopCompileAndExecuteV2(
      row->op.name, counts[0], descs, buffers, counts[1], descs + counts[0], buffers + counts[0],
      attr, ACL_ENGINE_SYS, ACL_COMPILE_SYS, NULL, stream);
  aclopDestroyAttr(attr);
  for (int i = 0; i < count; ++i) {
    aclDestroyTensorDesc(descs[i]);
    assert_ok(aclDestroyDataBuffer(buffers[i]));
  }
  return error;
}

static void test_each_row_runs_or_refuses(void **state) {
  (void)state;
  void *memory = NULL;
  assert_ok(aclrtMalloc(&memory, (size_t)MOST_OPERANDS * BYTES, ACL_MEM_MALLOC_HUGE_FIRST));
  size_t rows = 0, working = 0;
  for (const belay_aclop_row *row; (row = belay_private_aclop_row(rows)); ++rows) {
    bool has_run = false;
    for (int round = 0; round < ROUNDS; ++round) {
      const aclError error = run_at_random(row, memory);
      const char *message = error ? aclGetRecentErrMsg() : NULL;
      has_run = has_run || error == ACL_SUCCESS;
      // A factorization may lack its library.
      if (error != ACL_SUCCESS && error != BELAY_RT_INVALID_ARGUMENT &&
          error != BELAY_KERNEL_FAULT && !strstr(message, "LAPACK"))
        fail_msg("%s gave %d: %s", row->op.name, error, message);
    }
    working += has_run;
  }
  assert_true(working > rows / 2);
  assert_ok(aclrtFree(memory));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup_teardown(test_each_row_runs_or_refuses, start_runtime, stop_runtime),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
