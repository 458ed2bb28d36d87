// The checker's verdicts on random programs, against models that look at one element at a time.
#include <fcntl.h>
#include <malloc.h>
#include <string.h>
#include <unistd.h>

#include "check/report.h"
#include "check/steps.h"
#include "support/test.h"

enum { ELEMENTS = 64, BYTES = ELEMENTS * sizeof(float), STREAMS = 4, EVENTS = 3, STEPS = 60 };

static aclrtStream streams[STREAMS];
static void *workspaces[STREAMS];
static aclrtEvent events[EVENTS];

static int pick(int count) { return (int)test_random_integer(0, count - 1); }

// Findings of `rule` since the last call for it.
static uint64_t new_findings(belay_rule rule) {
  static uint64_t seen[BELAY_RULE_COUNT];
  const uint64_t count = belay_report_count(rule) - seen[rule];
  seen[rule] += count;
  return count;
}

// The reports are expected, and many.
static int hide_reports(void **state) {
  const int nowhere = open("/dev/null", O_WRONLY);
  *state = (void *)(intptr_t)dup(STDERR_FILENO);
  return dup2(nowhere, STDERR_FILENO) < 0 || close(nowhere);
}

static int show_reports(void **state) {
  const int saved = (int)(intptr_t)*state;
  return dup2(saved, STDERR_FILENO) < 0 || close(saved);
}

// One bit per element.
static uint64_t elements_of(matrix m) {
  uint64_t bits = 0;
  for (int64_t i = 0; i < m.dims[0] * m.dims[1]; ++i)
    bits |= UINT64_C(1) << (m.offset + i / m.dims[1] * m.strides[0] + i % m.dims[1] * m.strides[1]);
  return bits;
}

static matrix random_view(void *memory, int64_t rows, int64_t columns) {
  matrix m = {memory, 0, {rows, columns}, {pick(12), pick(6)}};
  m.offset = pick(ELEMENTS - (int)((rows - 1) * m.strides[0] + (columns - 1) * m.strides[1]));
  return m;
}

static bool is_folded(matrix m) {
  return __builtin_popcountll(elements_of(m)) < m.dims[0] * m.dims[1];
}

// Two views of one shape that share no element, of which the second can be an output.
static void random_operands(void *memory, matrix *out_in, matrix *out_out) {
  do {
    *out_in = random_view(memory, 1 + pick(3), 1 + pick(3));
    *out_out = random_view(memory, out_in->dims[0], out_in->dims[1]);
  } while (is_folded(*out_out) || (elements_of(*out_in) & elements_of(*out_out)));
}

// ---- Races. Each step has the set of all steps that end before it starts.

typedef struct model {
  int count;
  uint64_t reads[64];
  uint64_t writes[64];
  uint64_t before_stream[STREAMS];
  uint64_t before_event[EVENTS];
  uint64_t before_host;
} model;

// Adds a step to a stream, or for -1 does it on the host. Says whether it races.
static bool model_step(model *m, int stream, uint64_t reads, uint64_t writes) {
  const uint64_t before = m->before_host | (stream < 0 ? 0 : m->before_stream[stream]);
  bool races = false;
  for (int i = 0; i < m->count; ++i)
    races |=
        !(before >> i & 1) && ((writes & (m->reads[i] | m->writes[i])) | (reads & m->writes[i]));
  if (stream < 0) return races;
  m->reads[m->count] = reads;
  m->writes[m->count] = writes;
  m->before_stream[stream] = before | UINT64_C(1) << m->count++;
  return races;
}

static void run_random_program(float *memory, int out_verdicts[2]) {
  model m = {0};
  matrix captured_in, captured_out, in, out;
  aclmdlRI graph = NULL;
  random_operands(memory, &captured_in, &captured_out);
  MUST(aclmdlRICaptureBegin(streams[0], ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
  MUST(square(captured_in, captured_out, NULL, streams[0]));
  MUST(aclmdlRICaptureEnd(streams[0], &graph));

  for (int step = 0; step < STEPS; ++step) {
    const int s = pick(STREAMS);
    const int e = pick(EVENTS);
    const int first = pick(ELEMENTS - 4);
    const uint64_t four = UINT64_C(15) << first;
    const int choice = pick(16);
    bool races = false;
    float host[4];
    if (choice < 4) {
      random_operands(memory, &in, &out);
      MUST(square(in, out, workspaces[s], streams[s]));
      races = model_step(&m, s, elements_of(in), elements_of(out));
    } else if (choice == 4) {
      MUST(aclmdlRIExecuteAsync(graph, streams[s]));
      races = model_step(&m, s, elements_of(captured_in), elements_of(captured_out));
    } else if (choice == 5) {
      MUST(aclrtMemsetAsync(memory + first, sizeof host, 0, sizeof host, streams[s]));
      races = model_step(&m, s, 0, four);
    } else if (choice == 6) {
      MUST(aclrtMemcpy(host, sizeof host, memory + first, sizeof host, ACL_MEMCPY_DEVICE_TO_HOST));
      assert_int_equal(new_findings(BELAY_RULE_MISSING_SYNC), model_step(&m, -1, four, 0));
    } else if (choice < 10) {
      MUST(aclrtRecordEvent(events[e], streams[s]));
      m.before_event[e] = m.before_stream[s];
    } else if (choice < 14) {
      MUST(aclrtStreamWaitEvent(streams[s], events[e]));
      m.before_stream[s] |= m.before_event[e];
    } else {
      MUST(choice == 14 ? aclrtSynchronizeEvent(events[e]) : aclrtSynchronizeStream(streams[s]));
      m.before_host |= choice == 14 ? m.before_event[e] : m.before_stream[s];
    }
    assert_int_equal(new_findings(BELAY_RULE_STREAM_RACE) > 0, races);
    if (choice < 6) ++out_verdicts[races];
  }
  MUST(aclrtSynchronizeDevice() | aclmdlRIDestroy(graph));
}

static void test_races_match_the_model(void **state) {
  (void)state;
#if defined(__SANITIZE_THREAD__)
  skip();  // the races are real
#endif
  float *memory = zeroed(BYTES);
  int verdicts[2] = {0};
  for (int program = 0; program < 500; ++program) run_random_program(memory, verdicts);
  assert_true(verdicts[false] > 1000 && verdicts[true] > 1000);
  MUST(aclrtFree(memory));
}

// ---- Contents and overlap

static void test_unwritten_elements_match_the_model(void **state) {
  (void)state;
  for (int program = 0; program < 200; ++program) {
    float *memory = fresh(BYTES);
    uint64_t written = 0;
    for (int step = 0; step < 40; ++step) {
      matrix in, out;
      random_operands(memory, &in, &out);
      MUST(square(in, out, workspaces[0], streams[0]));
      assert_int_equal(new_findings(BELAY_RULE_UNINITIALIZED) > 0,
                       (elements_of(in) & ~written) != 0);
      written |= elements_of(out);
    }
    MUST(aclrtSynchronizeDevice() | aclrtFree(memory));
  }
}

static void test_overlaps_match_the_model(void **state) {
  (void)state;
  float *memory = zeroed(BYTES);
  for (int step = 0; step < 5000; ++step) {
    const matrix in = random_view(memory, 1 + pick(4), 1 + pick(4));
    const matrix out = step % 8 ? random_view(memory, in.dims[0], in.dims[1]) : in;
    bool is_in_place = in.offset == out.offset;
    for (int d = 0; d < 2; ++d) is_in_place &= in.dims[d] == 1 || in.strides[d] == out.strides[d];
    MUST(square(in, out, workspaces[0], streams[0]));
    assert_int_equal(new_findings(BELAY_RULE_OVERLAP) > 0,
                     is_folded(out) || (!is_in_place && (elements_of(in) & elements_of(out))));
  }
  MUST(aclrtSynchronizeDevice() | aclrtFree(memory));
}

// ---- Limits

static void churn(float *memory, int steps) {
  const matrix row = {memory, 0, {1, 8}, {8, 1}};
  for (int step = 0; step < steps; ++step) {
    aclrtEvent event = NULL;
    MUST(square(row, row, workspaces[0], streams[0]));
    MUST(aclrtCreateEvent(&event));
    MUST(aclrtRecordEvent(event, streams[0]) | aclrtStreamWaitEvent(streams[1], event));
    MUST(aclrtDestroyEvent(event));
    if (step % 16 == 0) MUST(aclrtFree(fresh(64)) | aclrtDestroyStream(new_stream()));
  }
}

static void test_a_run_that_never_waits_stays_bounded(void **state) {
  (void)state;
  float *memory = zeroed(BYTES);
  churn(memory, 30000);
  MUST(aclrtSynchronizeDevice());
  const size_t settled_bytes = mallinfo2().uordblks;
  churn(memory, 100000);
  // Each of those steps would cost over 400 bytes to remember.
  assert_true(mallinfo2().uordblks < settled_bytes + (24 << 20));
  MUST(aclrtSynchronizeDevice());
  assert_true(mallinfo2().uordblks < settled_bytes + (1 << 20));
  MUST(aclrtFree(memory));
}

static void test_more_busy_streams_than_clocks_make_no_finding(void **state) {
  (void)state;
  float *memory = zeroed(BYTES);
  aclrtStream chain[300];
  (void)new_findings(BELAY_RULE_STREAM_RACE);
  for (size_t i = 0; i < BELAY_COUNT_OF(chain); ++i) {
    chain[i] = new_stream();
    MUST(aclrtStreamWaitEvent(chain[i], events[0]));
    MUST(aclrtMemsetAsync(memory, BYTES, (int)i, BYTES, chain[i]));
    MUST(aclrtRecordEvent(events[0], chain[i]));
  }
  assert_int_equal(new_findings(BELAY_RULE_STREAM_RACE), 0);
  for (size_t i = 0; i < BELAY_COUNT_OF(chain); ++i) MUST(aclrtDestroyStream(chain[i]));
  MUST(aclrtFree(memory));
}

static void test_a_lower_layer_reports_under_its_rule(void **state) {
  (void)state;
  assert_true(belay_finding_is_wanted(BELAY_RULE_CHIP));
  assert_false(belay_finding_is_wanted(BELAY_RULE_LEAK));
  belay_concern concern = {
      BELAY_RULE_CHIP, belay_origin("aclnnAdd"), {{"read", "k.cpp", 7}}, .fix = "Cast it."};
  assert_string_equal(concern.origin.call, "aclnnAdd");
  char place[256];
  belay_origin_text(concern.origin, place, sizeof place);
  assert_true(strlen(place) > 0);
  belay_finding_raise(&concern, "self is %s", "float64");
  assert_int_equal(new_findings(BELAY_RULE_CHIP), 1);
  concern.rule = BELAY_RULE_LEAK;
  belay_finding_raise(&concern, "its rule is off");
  assert_int_equal(new_findings(BELAY_RULE_LEAK), 0);
}

int main(void) {
  setenv("BELAY_CHECK", "no-leak", 1);
  MUST(aclrtSetDevice(0));
  for (int i = 0; i < STREAMS; ++i) {
    streams[i] = new_stream();
    workspaces[i] = fresh(4096);
  }
  for (int i = 0; i < EVENTS; ++i) MUST(aclrtCreateEvent(&events[i]));
#define QUIETLY(test) cmocka_unit_test_setup_teardown(test, hide_reports, show_reports)
  const struct CMUnitTest tests[] = {
      QUIETLY(test_races_match_the_model),
      QUIETLY(test_unwritten_elements_match_the_model),
      QUIETLY(test_a_lower_layer_reports_under_its_rule),
      QUIETLY(test_overlaps_match_the_model),
      cmocka_unit_test(test_a_run_that_never_waits_stays_bounded),
      cmocka_unit_test(test_more_busy_streams_than_clocks_make_no_finding),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
