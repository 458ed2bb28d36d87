// What each case of the program of mistakes starts with. x, y and z hold zeros, and so does
// `pinned`.
#ifndef BELAY_TESTS_CHECK_SCENE_H_
#define BELAY_TESTS_CHECK_SCENE_H_

#include "check/steps.h"

enum { BYTES = 4 * 8 * sizeof(float), WORKSPACE_BYTES = 4096 };

extern bool faulty;
extern aclrtStream stream, side;
extern aclrtEvent event;
extern float *x, *y, *z, *pinned;
extern void *workspace, *side_workspace;

typedef struct mistake {
  const char *rule;
  const char *name;
  void (*run)(void);
} mistake;

#define CASE(rule, name) \
  { rule, #name, name }

// Each ends with a case that has no name.
extern const mistake content_mistakes[], graph_mistakes[], host_mistakes[];

static inline matrix dense(void *memory) { return (matrix){memory, 0, {4, 8}, {8, 1}}; }
static inline matrix every_other(void *memory, int64_t first) {
  return (matrix){memory, first, {4, 4}, {8, 2}};
}

static inline void finish(void) { MUST(aclrtSynchronizeDevice()); }

static inline void download(void *to, const void *from) {
  MUST(aclrtMemcpy(to, BYTES, from, BYTES, ACL_MEMCPY_DEVICE_TO_HOST));
}

static inline void queue_upload(void) {
  MUST(aclrtMemcpyAsync(x, BYTES, pinned, BYTES, ACL_MEMCPY_HOST_TO_DEVICE, stream));
}

static inline void queue_download(void) {
  MUST(aclrtMemcpyAsync(pinned, BYTES, x, BYTES, ACL_MEMCPY_DEVICE_TO_HOST, stream));
}

#endif  // BELAY_TESTS_CHECK_SCENE_H_
