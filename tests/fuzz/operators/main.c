// Calls every operator in the table with random descriptors and attributes. run.h says what is
// expected of a call, and --help how to use this. A run also fails if an operator's kernels ran
// fewer than ten times. A call with more than 2^17 elements goes through phase one alone, and
// misaligned addresses, host tensors and reused executors are not tried.
//
// A child process makes the calls, with the search in memory that it shares with its parent. When
// it dies, the parent prints the command that repeats its last call, and starts another.
#include <getopt.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "fuzz/operators/finding.h"
#include "fuzz/operators/search.h"

static const char usage[] =
    "Usage: fuzz_operators [OPTION]...\n"
    "       fuzz_operators CALL\n"
    "\n"
    "  --seconds N    go round the operators for N seconds, instead of once\n"
    "  --calls N      calls in an operator's turn, for each of its parameters (default 40)\n"
    "  --only PREFIX  the operators whose names start so\n"
    "  --known DIR    first make the calls in DIR/*.txt, each after the outcome that it must have\n"
    "  --table        print the outcomes of each operator, and a call of it that was accepted\n"
    "  --messages     print a refusal of each wording\n"
    "  CALL           make one call, as a finding prints it\n"
    "\n"
    "BELAY_TEST_SEED seeds the search.\n";

enum {
  // A turn goes on until the operator's kernels have run this often, or it is this much longer.
  LEAST_RUNS = 10,
  MOST_EXTRA_TURNS = 200,
  MOST_FRUITFUL_TURNS = 20,
  // An operator with this many findings gets no more turns.
  MOST_FINDINGS = 3,
};

typedef struct options {
  const char *program;
  const char *only;
  const char *known;
  int64_t seconds;
  int64_t calls;
  bool prints_table;
  bool prints_messages;
} options;

typedef struct campaign {
  fuzz_dice dice;
  time_t deadline;
  size_t known_file;
  long known_offset;
  size_t turn;
  bool is_over;
  fuzz_call current;
  fuzz_search searches[];  // by operator
} campaign;

// Any larger allocation is a finding.
__attribute__((visibility("default"))) const char *asan_options(void) __asm__(
    "__asan_default_options");
const char *asan_options(void) {
  return "max_allocation_size_mb=256:quarantine_size_mb=16:malloc_context_size=4:print_legend=0";
}

__attribute__((visibility("default"))) const char *ubsan_options(void) __asm__(
    "__ubsan_default_options");
const char *ubsan_options(void) { return "print_stacktrace=1"; }

static const belay_operator *const *operators;
static size_t operator_count;

static bool is_chosen(const options *o, const belay_operator *op) {
  return strncmp(op->name, o->only, strlen(o->only)) == 0;
}

static fuzz_search *search_of(campaign *c, const belay_operator *op) {
  size_t index = 0;
  while (operators[index] != op) ++index;
  return &c->searches[index];
}

static int64_t runs_of(const belay_operator *op, const fuzz_search *search) {
  // The first has room only for weights that are whole tiles, which are rare. A barrier only waits.
  const bool only_checks = strcmp(op->name, "aclnnTransMatmulWeight") == 0 ||
                           strstr(op->name, "aclnnDistributeBarrier") != NULL;
  return search->outcomes[only_checks ? FUZZ_IDLE : FUZZ_RAN];
}

static void parse_or_exit(const char *text, fuzz_call *out_call) {
  const char *rest = fuzz_call_parse(text, out_call);
  if (!rest) return;
  (void)fprintf(stderr, "fuzz_operators: cannot read the call from \"%.40s\" on\n", rest);
  _exit(2);
}

// ---- The child

static void make_calls_in(const char *path, const options *o, campaign *c) {
  static char line[FUZZ_MAX_TEXT];
  FILE *file = fopen(path, "r");
  if (!file || fseek(file, c->known_offset, SEEK_SET) != 0) {
    perror(path);
    _exit(2);
  }
  while (fgets(line, sizeof line, file)) {
    c->known_offset = ftell(file);
    const char *text = strchr(line, ' ');
    if (line[0] == '#' || !text) continue;
    parse_or_exit(text + 1, &c->current);
    if (!is_chosen(o, c->current.op)) continue;
    fuzz_result result;
    fuzz_search_try(search_of(c, c->current.op), &c->dice, &c->current, true, &result);
    const char *outcome = fuzz_outcome_names[result.outcome];
    if (!result.lacks_library && !fuzz_read_word(&(const char *){line}, outcome))
      fuzz_finding("expected \"%.*s\", but got \"%s\" %s", (int)(text - line), line, outcome,
                   result.message);
  }
  (void)fclose(file);
}

static void make_known_calls(const options *o, campaign *c) {
  char pattern[PATH_MAX];
  (void)snprintf(pattern, sizeof pattern, "%s/*.txt", o->known);
  glob_t files;
  if (glob(pattern, 0, NULL, &files) != 0) {
    (void)fprintf(stderr, "fuzz_operators: no file matches %s\n", pattern);
    _exit(2);
  }
  for (; c->known_file < files.gl_pathc; ++c->known_file, c->known_offset = 0)
    make_calls_in(files.gl_pathv[c->known_file], o, c);
  globfree(&files);
}

static void take_turn(const options *o, campaign *c, size_t index) {
  const belay_operator *op = operators[index];
  fuzz_search *search = &c->searches[index];
  if (!is_chosen(o, op) || search->findings >= MOST_FINDINGS) return;
  search->prints_messages = o->prints_messages;
  int64_t length = 0;
  for (int32_t i = 0; i < op->param_count; ++i)
    if (!(op->params[i].flags & BELAY_PARAM_REFUSED)) length += o->calls;
  for (const int64_t start = search->calls;; fuzz_search_step(search, &c->dice, op, &c->current)) {
    const bool is_unreached = runs_of(op, search) < LEAST_RUNS && !search->lacks_library &&
                              search->calls < length * MOST_EXTRA_TURNS;
    // After the first round, the time goes to the operators that still have something to show.
    const bool is_fruitful =
        c->turn >= operator_count && search->calls - search->last_news < length / 2;
    const int64_t turns = is_fruitful ? MOST_FRUITFUL_TURNS : 1;
    if (!is_unreached && search->calls - start >= turns * length) return;
  }
}

static _Noreturn void fuzz(const options *o, campaign *c) {
  (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
  fuzz_run_start();
  if (o->known) make_known_calls(o, c);
  for (; c->turn < operator_count || time(NULL) < c->deadline; ++c->turn)
    take_turn(o, c, c->turn % operator_count);
  fuzz_run_stop();
  c->is_over = true;
  exit(0);
}

// ---- The parent

static void print_finding(const options *o, const fuzz_call *call, int status) {
  static char text[FUZZ_MAX_TEXT];
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  if (signal != 0)
    (void)fprintf(stderr, "finding: %s\n",
                  signal == SIGPROF || signal == SIGALRM ? "the call hangs" : strsignal(signal));
  fuzz_call_print(call, text);
  (void)fprintf(stderr, "To repeat it: %s '%s'\n\n", o->program, text);
}

// False if the child died outside any call, as it does of a leak.
static bool supervise(const options *o, campaign *c) {
  for (;;) {
    c->current.op = NULL;
    const pid_t child = fork();
    if (child == 0) fuzz(o, c);
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child) return false;
    if (status == 0) return true;
    if (c->is_over || !c->current.op || (WIFEXITED(status) && WEXITSTATUS(status) == 2))
      return false;
    print_finding(o, &c->current, status);
    ++search_of(c, c->current.op)->findings;
  }
}

static void print_outcomes(const char *name, const int64_t *outcomes) {
  printf("%s:", name);
  for (int k = 0; k < FUZZ_OUTCOME_COUNT; ++k)
    printf("%s %" PRId64 " %s", k > 0 ? "," : "", outcomes[k], fuzz_outcome_names[k]);
  printf("\n");
}

static int compare_integers(const void *left, const void *right) {
  const int64_t a = *(const int64_t *)left;
  const int64_t b = *(const int64_t *)right;
  return (a > b) - (a < b);
}

// Whether every operator ran, with no finding.
static bool report(const options *o, const campaign *c) {
  int64_t totals[FUZZ_OUTCOME_COUNT] = {0};
  int64_t calls = 0, findings = 0, unreached = 0;
  int64_t *runs = calloc(operator_count, sizeof *runs);
  size_t count = 0;
  for (size_t i = 0; i < operator_count; ++i) {
    const fuzz_search *search = &c->searches[i];
    if (!is_chosen(o, operators[i])) continue;
    if (search->lacks_library) {
      printf("%s: left out, since a library that it needs is missing\n", operators[i]->name);
      continue;
    }
    for (int k = 0; k < FUZZ_OUTCOME_COUNT; ++k) totals[k] += search->outcomes[k];
    calls += search->calls;
    findings += search->findings;
    runs[count] = runs_of(operators[i], search);
    const bool is_unreached = runs[count++] < LEAST_RUNS;
    unreached += is_unreached;
    if (o->prints_table || is_unreached) print_outcomes(operators[i]->name, search->outcomes);
    if (o->prints_table) printf("  %s\n", search->accepted.entries[0]);
  }
  qsort(runs, count, sizeof *runs, compare_integers);
  struct rusage used;
  (void)getrusage(RUSAGE_CHILDREN, &used);
  printf("%" PRId64 " calls of %zu operators in %ld s of CPU time, with %" PRId64 " findings\n",
         calls, count, (long)(used.ru_utime.tv_sec + used.ru_stime.tv_sec), findings);
  print_outcomes("Outcomes", totals);
  printf("Runs of an operator: least %" PRId64 ", median %" PRId64 "\n", runs[0], runs[count / 2]);
  if (unreached > 0)
    printf("%" PRId64 " operators ran fewer than %d times. Give each a known call.\n", unreached,
           LEAST_RUNS);
  free(runs);
  return count > 0 && findings == 0 && unreached == 0;
}

static int repeat(const char *text) {
  static fuzz_call call;
  fuzz_result result;
  parse_or_exit(text, &call);
  fuzz_run_start();
  fuzz_run(&call, &result);
  fuzz_run_stop();
  printf("%s%s%s\n", fuzz_outcome_names[result.outcome], result.message[0] ? ": " : "",
         result.message);
  return 0;
}

static bool read_count(const char *text, int64_t *out_count) {
  return fuzz_read_integer(&text, out_count) && *text == '\0' && *out_count >= 0 &&
         *out_count <= INT32_MAX;
}

static bool read_options(int argc, char **argv, options *o) {
  static const struct option names[] = {{"seconds", 1, NULL, 's'},
                                        {"calls", 1, NULL, 'c'},
                                        {"only", 1, NULL, 'o'},
                                        {"known", 1, NULL, 'k'},
                                        {"table", 0, NULL, 't'},
                                        {"messages", 0, NULL, 'm'},
                                        {0}};
  for (int letter; (letter = getopt_long(argc, argv, "", names, NULL)) != -1;) {
    if (letter == 'o') o->only = optarg;
    if (letter == 'k') o->known = optarg;
    if (letter == 'm') o->prints_messages = true;
    if (letter == 't') o->prints_table = true;
    if (letter == '?' || (letter == 's' && !read_count(optarg, &o->seconds)) ||
        (letter == 'c' && !read_count(optarg, &o->calls)))
      return false;
  }
  return optind == argc || (optind == 1 && argc == 2);
}

int main(int argc, char **argv) {
  options o = {.program = argv[0], .only = "", .calls = 40};
  if (!read_options(argc, argv, &o)) {
    (void)fputs(usage, stderr);
    return 2;
  }
  if (optind < argc) return repeat(argv[optind]);

  operators = belay_operators(&operator_count);
  campaign *c = mmap(NULL, sizeof *c + operator_count * sizeof(fuzz_search), PROT_READ | PROT_WRITE,
                     MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (c == MAP_FAILED) {
    perror("fuzz_operators");
    return 2;
  }
  c->dice = test_random();
  c->deadline = time(NULL) + o.seconds;
  (void)fflush(stdout);
  const bool has_ended = supervise(&o, c);
  return report(&o, c) && has_ended ? 0 : 1;
}
