#include "collective/identity.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/table.h"

// Two machines may have one name, but not one boot.
static uint64_t hash_machine(const char *host_name) {
  char boot[64] = "";
  FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
  const char *text = file && fgets(boot, sizeof boot, file) ? boot : host_name;
  if (file) (void)fclose(file);
  return belay_hash_bytes(0, text, strlen(text));
}

static uint64_t hash_namespace(uint64_t machine, const char *path) {
  struct stat found;
  return belay_hash_word(machine, stat(path, &found) == 0 ? found.st_ino : 0);
}

belay_identity belay_identity_here(int32_t ordinal) {
  belay_identity self = {.pid = getpid(), .ordinal = ordinal};
  (void)gethostname(self.host_name, sizeof self.host_name - 1);
  const uint64_t machine = hash_machine(self.host_name);
  self.host = hash_namespace(machine, "/proc/self/ns/net");
  self.process = belay_hash_word(hash_namespace(machine, "/proc/self/ns/pid"), (uint64_t)self.pid);
  cpu_set_t mask = {0};
  (void)sched_getaffinity(self.pid, sizeof mask, &mask);
  self.cores = belay_hash_bytes(machine, &mask, sizeof mask);
  return self;
}

belay_rank_words belay_rank_text(int32_t rank, const belay_identity *identity) {
  belay_rank_words words;
  (void)snprintf(words.text, sizeof words.text, "rank %d (process %d on %s)", rank, identity->pid,
                 identity->host_name);
  return words;
}
