// Workspace placement on random unfused graphs.
#include <stdlib.h>

#include "base/arith.h"
#include "belay/executor.h"
#include "executor/workspace.h"
#include "support/test.h"

enum { GRAPHS = 300, MOST_NODES = 200, LONGEST_LIFE = 64 };

// Recorded, but never launched.
static belay_status refuse_to_run(const belay_call *call) {
  return belay_fail(BELAY_INTERNAL, "a task with %d inputs was run", call->input_count);
}

static const belay_kernel kernel = {.name = "node", .run = refuse_to_run};

// Node i writes temporary i, which node `last_task` reads. Gives the workspace's size.
static int64_t plan_graph(belay_lifetime *lifetimes, int count) {
  belay_executor executor;
  const belay_tensor *tensors[MOST_NODES];
  assert_ok(belay_executor_init(&executor, "graph"));
  for (int i = 0; i < count; ++i) {
    const belay_tensor *inputs[MOST_NODES];
    int64_t input_count = 0;
    for (int k = 0; k < i; ++k)
      if (lifetimes[k].last_task == i) inputs[input_count++] = tensors[k];
    tensors[i] = belay_temporary(&executor, ACL_UINT8, BELAY_SHAPE(lifetimes[i].size_bytes));
    assert_ok(belay_record(&executor, &kernel, .inputs = {inputs, input_count, NULL},
                           .outputs = BELAY_TENSORS(tensors[i])));
  }
  uint64_t size = 0;
  assert_ok(belay_executor_workspace_size(&executor, &size));
  for (int i = 0; i < count; ++i)
    lifetimes[i].offset_bytes = (int64_t)tensors[i]->storage->workspace_offset_bytes;
  belay_executor_deinit(&executor);
  return (int64_t)size;
}

// Checks the placement, and gives the peak of aligned live bytes.
static int64_t check_placement(const belay_lifetime *lifetimes, int count, int64_t size_bytes) {
  int64_t peak = 0;
  for (const belay_lifetime *a = lifetimes; a < lifetimes + count; ++a) {
    assert_true(a->offset_bytes % BELAY_WORKSPACE_ALIGNMENT == 0);
    assert_in_range(a->offset_bytes + a->size_bytes, a->size_bytes, size_bytes);
    int64_t live = 0;
    for (const belay_lifetime *b = lifetimes; b <= a; ++b) {
      if (b->last_task < a->first_task) continue;
      live += belay_round_up(b->size_bytes, BELAY_WORKSPACE_ALIGNMENT);
      assert_true(a == b || a->offset_bytes >= b->offset_bytes + b->size_bytes ||
                  b->offset_bytes >= a->offset_bytes + a->size_bytes);
    }
    peak = belay_max(peak, live);
  }
  return peak;
}

static void live_temporaries_are_disjoint_and_tightly_packed(void **state) {
  (void)state;
  double ratios = 0;
  for (int graph = 0; graph < GRAPHS; ++graph) {
    belay_lifetime lifetimes[MOST_NODES];
    const int count = (int)test_random_integer(1, MOST_NODES);
    const int64_t longest = graph % 2 ? LONGEST_LIFE : test_random_integer(1, LONGEST_LIFE);
    for (int i = 0; i < count; ++i) {
      const int64_t largest = graph % 3 ? 128 << 10 : 512 << test_random_integer(0, 8);
      const int64_t last = belay_min(count - 1, i + test_random_integer(1, longest));
      lifetimes[i] = (belay_lifetime){test_random_integer(512, largest), i, (int32_t)last, 0};
    }
    const int64_t size = plan_graph(lifetimes, count);
    ratios += (double)size / (double)check_placement(lifetimes, count, size);
  }
  print_message("the workspace averages %.3f times the peak\n", ratios / GRAPHS);
  assert_true(ratios / GRAPHS <= 1.15);
}

static void an_impossible_size_is_refused(void **state) {
  (void)state;
  belay_lifetime lifetimes[4] = {{0}};
  for (int i = 0; i < 4; ++i) lifetimes[i].size_bytes = INT64_C(1) << 60;
  int64_t size = 0;
  assert_fails(belay_workspace_place(lifetimes, 4, &size), 161002, "over 2^61 bytes");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(live_temporaries_are_disjoint_and_tightly_packed),
      cmocka_unit_test(an_impossible_size_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
