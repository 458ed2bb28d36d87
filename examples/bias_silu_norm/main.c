// Calls the operator as any program would, and checks its result.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "acl/acl.h"
#include "aclnn_bias_silu_norm.h"

enum { ROWS = 100, WIDTH = 48 };

static void must(int status) {
  if (status == 0) return;
  (void)fprintf(stderr, "error %d: %s\n", status, aclGetRecentErrMsg());
  exit(1);
}

// The three tensors share one block, which mirrors this.
static struct {
  float x[WIDTH][ROWS];  // transposed
  float bias[WIDTH];
  float out[ROWS][WIDTH];
} host;

static aclTensor *view(void *device, const float *first, uint64_t rank, const int64_t *dims,
                       const int64_t *strides) {
  const int64_t offset = ((const char *)first - (const char *)&host) / (int64_t)sizeof(float);
  return aclCreateTensor(dims, rank, ACL_FLOAT, strides, offset, ACL_FORMAT_ND, NULL, 0, device);
}

static double worst_error(double eps) {
  double worst = 0;
  for (int row = 0; row < ROWS; ++row) {
    double h[WIDTH];
    double sum = eps;
    for (int i = 0; i < WIDTH; ++i) {
      const double z = (double)host.x[i][row] + host.bias[i];
      h[i] = z / (1 + exp(-z));
      sum += h[i] * h[i];
    }
    for (int i = 0; i < WIDTH; ++i) {
      const double error = fabs(host.out[row][i] - h[i] / sqrt(sum));
      if (!(error <= worst)) worst = isnan(error) ? INFINITY : error;
    }
  }
  return worst;
}

int main(void) {
  const double eps = 1e-6;
  for (int i = 0; i < WIDTH; ++i) {
    host.bias[i] = cosf((float)i);
    for (int row = 0; row < ROWS; ++row) host.x[i][row] = 3 * sinf((float)(i * ROWS + row));
  }
  void *device = NULL;
  must(aclInit(NULL));
  must(aclrtSetDevice(0));
  must(aclrtMalloc(&device, sizeof host, ACL_MEM_MALLOC_HUGE_FIRST));
  must(aclrtMemcpy(device, sizeof host, &host, sizeof host, ACL_MEMCPY_HOST_TO_DEVICE));
  const int64_t dims[] = {ROWS, WIDTH};
  aclTensor *x = view(device, host.x[0], 2, dims, (const int64_t[]){1, ROWS});
  aclTensor *bias = view(device, host.bias, 1, dims + 1, NULL);
  aclTensor *out = view(device, host.out[0], 2, dims, NULL);

  uint64_t size = 0;
  aclOpExecutor *executor = NULL;
  void *workspace = NULL;
  must(aclnnBiasSiluNormGetWorkspaceSize(x, bias, eps, out, &size, &executor));
  must(aclrtMalloc(&workspace, size, ACL_MEM_MALLOC_HUGE_FIRST));
  must(aclnnBiasSiluNorm(workspace, size, executor, NULL));
  must(aclrtSynchronizeStream(NULL));
  must(aclrtMemcpy(&host, sizeof host, device, sizeof host, ACL_MEMCPY_DEVICE_TO_HOST));

  must(aclDestroyTensor(x) | aclDestroyTensor(bias) | aclDestroyTensor(out));
  must(aclrtFree(workspace) | aclrtFree(device));
  must(aclFinalize());
  const double error = worst_error(eps);
  printf("workspace %llu bytes, largest error %.1e\n", (unsigned long long)size, error);
  return error < 1e-6 ? 0 : 1;
}
