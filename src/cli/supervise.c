#include "cli/supervise.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/settings.h"
#include "check/report.h"
#include "check/sarif.h"
#include "cli/command.h"

enum { HAS_FINDINGS = 66 };

// Passes on what is sent to this process alone. The terminal sends its signals to the child too.
static int wait_for(pid_t child, const sigset_t *signals) {
  for (int status = 0;;) {
    siginfo_t info;
    const int number = sigwaitinfo(signals, &info);
    if (number == SIGCHLD && waitpid(child, &status, WNOHANG) == child) return status;
    if (number > 0 && number != SIGCHLD && info.si_code <= 0 && info.si_pid != child)
      kill(child, number);
  }
}

static int die_by(int number) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});  // the child's core is the one to keep
  (void)signal(number, SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &only, NULL);
  (void)raise(number);
  return 128 + number;
}

static int run_child(int (*execute)(char **operands), char **operands, int *out_status) {
  static const int passed_on[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                  SIGUSR1, SIGUSR2, SIGALRM, SIGABRT};
  sigset_t signals;
  sigset_t original;
  sigemptyset(&signals);
  for (size_t i = 0; i < BELAY_COUNT_OF(passed_on); ++i) sigaddset(&signals, passed_on[i]);
  sigprocmask(SIG_BLOCK, &signals, &original);
  void (*const on_child)(int) = signal(SIGCHLD, SIG_DFL);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) return cli_fail("cannot start a process: %s", strerror(errno));
  if (child == 0) {
    // SIGKILL cannot be passed on.
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() != parent) _exit(CLI_TROUBLE);
    (void)signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &original, NULL);
    _exit(execute(operands));
  }
  *out_status = wait_for(child, &signals);
  return 0;
}

int cli_supervise(int (*execute)(char **operands), char **operands) {
  char sarif[PATH_MAX];
  if (belay_setting_path("BELAY_CHECK_SARIF", BELAY_PATH_OUTPUT_FILE, sarif) != BELAY_OK ||
      (*sarif && belay_sarif_create(sarif) != BELAY_OK))
    return cli_fail("%s", belay_message());

  // A file, because programs close the descriptors that they do not know before they start others.
  const char *folder = getenv("TMPDIR");
  char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%s/belay-check-XXXXXX",
                 folder && *folder == '/' ? folder : "/tmp");
  const int tally = mkostemp(path, O_CLOEXEC);
  if (tally < 0) return cli_fail("cannot make \"%s\": %s", path, strerror(errno));
  int status = 0;
  const int trouble = setenv(BELAY_TALLY_VARIABLE, path, 1) == 0
                          ? run_child(execute, operands, &status)
                          : cli_fail("cannot set %s: %s", BELAY_TALLY_VARIABLE, strerror(errno));
  const bool has_findings = lseek(tally, 0, SEEK_END) > 0;
  close(tally);
  unlink(path);
  if (trouble) return trouble;
  if (WIFSIGNALED(status)) return die_by(WTERMSIG(status));
  if (WEXITSTATUS(status) != 0 || !has_findings) return WEXITSTATUS(status);
  // A test runner hides what passing tests print, which would leave this status unexplained.
  cli_fail(
      "the status is %d, because the checker had a finding. If no report is above, the "
      "program hid it; --sarif FILE keeps them all",
      HAS_FINDINGS);
  return HAS_FINDINGS;
}
