// Preloaded into test-backend-ops for one run, in which it then names every case and runs none. Its
// own `support` mode leaves out the cases of several operators, and it has no other way to list.
#include <stdbool.h>

bool ggml_backend_supports_op(void *backend, const void *node);

bool ggml_backend_supports_op(void *backend, const void *node) {
  (void)backend;
  (void)node;
  return false;
}
