// A stand-in for cuDNN: the three convolutions of dense float32 or float64 tensors, by the
// algorithms that add products in a fixed order.
#include <stdatomic.h>

#include "stand_in.h"

#pragma GCC visibility push(default)
#include <cudnn.h>
#pragma GCC visibility pop

#define BAD CUDNN_STATUS_BAD_PARAM
#define UNSUPPORTED CUDNN_STATUS_NOT_SUPPORTED

enum { X, W, Y, OPERANDS, AXES = 3 };

typedef struct array {
  cudnnDataType_t type;
  int rank;
  int dims[2 + AXES];  // the unused are 1
} array;

struct cudnnConvolutionStruct {
  cudnnDataType_t type;
  cudnnMathType_t math;
  int axes, groups;
  int pads[AXES], strides[AXES], dilations[AXES];
};

struct cudnnContext {
  CUcontext context;
  cudaStream_t stream;
  _Atomic(const void *) streams_owner;  // the thread that last set it
};

static _Thread_local char this_thread;

// ---- Descriptors

const char *cudnnGetErrorString(cudnnStatus_t status) {
  return status == BAD           ? "CUDNN_STATUS_BAD_PARAM"
         : status == UNSUPPORTED ? "CUDNN_STATUS_NOT_SUPPORTED"
                                 : "a status of the stand-in";
}

#define DEFINE_LIFETIME(kind, type, name)                              \
  cudnnStatus_t cudnnCreate##kind(cudnn##kind##_t *name) {             \
    *name = calloc(1, sizeof(type));                                   \
    return *name ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_INTERNAL_ERROR; \
  }                                                                    \
  cudnnStatus_t cudnnDestroy##kind(cudnn##kind##_t name) {             \
    free(name);                                                        \
    return CUDNN_STATUS_SUCCESS;                                       \
  }

DEFINE_LIFETIME(TensorDescriptor, array, tensorDesc)
DEFINE_LIFETIME(FilterDescriptor, array, filterDesc)
DEFINE_LIFETIME(ConvolutionDescriptor, struct cudnnConvolutionStruct, convDesc)

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
  REQUIRE(current_context(), CUDNN_STATUS_NOT_INITIALIZED);
  *handle = calloc(1, sizeof **handle);
  if (!*handle) return CUDNN_STATUS_INTERNAL_ERROR;
  (*handle)->context = current_context();
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
  handle->stream = streamId;
  handle->streams_owner = &this_thread;
  return CUDNN_STATUS_SUCCESS;
}

static int64_t count_from(const array *x, int first) {
  int64_t count = 1;
  for (int d = first; d < 2 + AXES; ++d) count *= x->dims[d];
  return count;
}

static cudnnStatus_t set_array(array *self, cudnnDataType_t type, int rank, const int *dims) {
  REQUIRE(type == CUDNN_DATA_FLOAT || type == CUDNN_DATA_DOUBLE, UNSUPPORTED);
  REQUIRE(rank == 4 || rank == 5, UNSUPPORTED);
  *self = (array){type, rank, {1, 1, 1, 1, 1}};
  for (int d = 0; d < rank; ++d) {
    REQUIRE(dims[d] > 0, BAD);
    self->dims[d] = dims[d];
    REQUIRE(count_from(self, 0) <= INT32_MAX, UNSUPPORTED);
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensorDesc,
                                         cudnnDataType_t dataType, int nbDims, const int dimA[],
                                         const int strideA[]) {
  array *self = (array *)tensorDesc;
  const cudnnStatus_t status = set_array(self, dataType, nbDims, dimA);
  for (int d = 0; !status && d < nbDims; ++d)
    REQUIRE(strideA[d] == count_from(self, d + 1), UNSUPPORTED);
  return status;
}

cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t filterDesc,
                                         cudnnDataType_t dataType, cudnnTensorFormat_t format,
                                         int nbDims, const int filterDimA[]) {
  REQUIRE(format == CUDNN_TENSOR_NCHW, UNSUPPORTED);
  return set_array((array *)filterDesc, dataType, nbDims, filterDimA);
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t convDesc,
                                              int arrayLength, const int padA[],
                                              const int filterStrideA[], const int dilationA[],
                                              cudnnConvolutionMode_t mode,
                                              cudnnDataType_t computeType) {
  REQUIRE((arrayLength == 2 || arrayLength == 3) && mode == CUDNN_CROSS_CORRELATION, UNSUPPORTED);
  *convDesc = (struct cudnnConvolutionStruct){computeType, CUDNN_DEFAULT_MATH, arrayLength, 1,
                                              {0},         {1, 1, 1},          {1, 1, 1}};
  for (int a = 0; a < arrayLength; ++a) {
    REQUIRE(padA[a] >= 0 && filterStrideA[a] > 0 && dilationA[a] > 0, BAD);
    convDesc->pads[a] = padA[a];
    convDesc->strides[a] = filterStrideA[a];
    convDesc->dilations[a] = dilationA[a];
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t convDesc, int groupCount) {
  REQUIRE(groupCount > 0, BAD);
  convDesc->groups = groupCount;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t convDesc,
                                          cudnnMathType_t mathType) {
  convDesc->math = mathType;
  return CUDNN_STATUS_SUCCESS;
}

// ---- Convolutions

typedef struct job {
  int result;
  unsigned algorithm;
  struct cudnnConvolutionStruct convolution;
  array arrays[OPERANDS];
  const void *addresses[OPERANDS];
  void *workspace;
  double alpha, beta;
} job;

static job job_of(int result, unsigned algorithm, cudnnConvolutionDescriptor_t convolution,
                  const void *x, const void *w, const void *y) {
  return (job){result, algorithm, *convolution,
               .arrays = {*(const array *)x, *(const array *)w, *(const array *)y}};
}

static cudnnStatus_t check(cudnnHandle_t handle, const job *j) {
  const struct cudnnConvolutionStruct *c = &j->convolution;
  const int *x = j->arrays[X].dims, *w = j->arrays[W].dims, *y = j->arrays[Y].dims;
  REQUIRE(handle && handle->context == current_context(), BAD);
  for (int i = 0; i < OPERANDS; ++i)
    REQUIRE(j->arrays[i].rank == 2 + c->axes && j->arrays[i].type == c->type, BAD);
  REQUIRE(x[0] == y[0] && x[1] == w[1] * c->groups && y[1] == w[0] && w[0] % c->groups == 0, BAD);
  for (int a = 0; a < AXES; ++a) {
    const int slack = x[2 + a] + 2 * c->pads[a] - (w[2 + a] - 1) * c->dilations[a] - 1;
    REQUIRE(slack >= 0 && y[2 + a] == slack / c->strides[a] + 1, BAD);
  }
  // The real library takes these too, but would then use TF32, atomics or transforms.
  REQUIRE(c->math == CUDNN_FMA_MATH, BAD);
  REQUIRE(j->algorithm == 1 || (j->result == Y && j->algorithm == 0), BAD);
  return CUDNN_STATUS_SUCCESS;
}

// The manual's tables promise dilation for few of these algorithms.
static bool is_offered(const job *j) {
  const int *dilations = j->convolution.dilations;
  const bool is_dilated = dilations[0] > 1 || dilations[1] > 1 || dilations[2] > 1;
  return !is_dilated || j->algorithm == 0;
}

static cudnnStatus_t size_workspace(cudnnHandle_t handle, job j, size_t *out_size) {
  // Callers take a refusal for "no algorithm" and fall back, which would hide their mistake.
  if (check(handle, &j)) abort();
  *out_size = j.algorithm == 0 ? 0 : WORKSPACE_BYTES;
  return is_offered(&j) ? CUDNN_STATUS_SUCCESS : UNSUPPORTED;
}

static double load(cudnnDataType_t type, const void *from, int64_t i) {
  return type == CUDNN_DATA_FLOAT ? ((const float *)from)[i] : ((const double *)from)[i];
}

// The position in a plane of x where a tap of an output lies, or -1.
static int64_t position_of(const job *j, int64_t output, int64_t tap) {
  int64_t position = 0;
  for (int a = 0; a < AXES; ++a) {
    const int64_t o = output / count_from(&j->arrays[Y], 3 + a) % j->arrays[Y].dims[2 + a];
    const int64_t k = tap / count_from(&j->arrays[W], 3 + a) % j->arrays[W].dims[2 + a];
    const int64_t at =
        o * j->convolution.strides[a] + k * j->convolution.dilations[a] - j->convolution.pads[a];
    if (at < 0 || at >= j->arrays[X].dims[2 + a]) return -1;
    position = position * j->arrays[X].dims[2 + a] + at;
  }
  return position;
}

static void add_products(const job *j, void *const data[OPERANDS], double *sums) {
  const int64_t inputs = count_from(&j->arrays[X], 2), taps = count_from(&j->arrays[W], 2);
  const int64_t outputs = count_from(&j->arrays[Y], 2);
  const int64_t filters = j->arrays[W].dims[0], channels = j->arrays[W].dims[1];
  const int left = (j->result + 1) % OPERANDS, right = (j->result + 2) % OPERANDS;
  const cudnnDataType_t type = j->convolution.type;
  for (int64_t pair = 0; pair < outputs * taps; ++pair) {
    const int64_t position = position_of(j, pair / taps, pair % taps);
    for (int64_t plane = 0; position >= 0 && plane < j->arrays[Y].dims[0] * filters; ++plane) {
      int64_t at[] = {
          [X] = plane / (filters / j->convolution.groups) * channels * inputs + position,
          [W] = plane % filters * channels * taps + pair % taps,
          [Y] = plane * outputs + pair / taps};
      for (int64_t c = 0; c < channels; ++c, at[X] += inputs, at[W] += taps)
        sums[at[j->result]] +=
            load(type, data[left], at[left]) * load(type, data[right], at[right]);
    }
  }
}

static CUresult convolve(const void *arguments) {
  const job *j = arguments;
  const cudnnDataType_t type = j->convolution.type;
  void *data[OPERANDS];
  for (int i = 0; i < OPERANDS; ++i) {
    const int64_t size_bytes = count_from(&j->arrays[i], 0) * (type == CUDNN_DATA_FLOAT ? 4 : 8);
    data[i] = reach(j->addresses[i], size_bytes, i == j->result, "a tensor of a cuDNN convolution");
    if (!data[i]) return CUDA_ERROR_ILLEGAL_ADDRESS;
  }
  if (j->algorithm != 0 && !use_workspace(j->workspace)) return CUDA_ERROR_ILLEGAL_ADDRESS;
  const int64_t count = count_from(&j->arrays[j->result], 0);
  double *sums = calloc((size_t)count, sizeof *sums);
  if (!sums) return CUDA_ERROR_OUT_OF_MEMORY;
  add_products(j, data, sums);
  for (int64_t i = 0; i < count; ++i) {
    const double value =
        j->alpha * sums[i] + (j->beta != 0 ? j->beta * load(type, data[j->result], i) : 0);
    if (type == CUDNN_DATA_FLOAT)
      ((float *)data[j->result])[i] = (float)value;
    else
      ((double *)data[j->result])[i] = value;
  }
  free(sums);
  return CUDA_SUCCESS;
}

static cudnnStatus_t start(cudnnHandle_t handle, job j, const void *const addresses[OPERANDS],
                           const void *alpha, const void *beta, void *workspace,
                           size_t workspace_bytes) {
  const cudnnStatus_t status = check(handle, &j);
  if (status) return status;
  REQUIRE(is_offered(&j), UNSUPPORTED);
  REQUIRE(handle->streams_owner == &this_thread, BAD);
  REQUIRE(j.algorithm == 0 || workspace_bytes >= WORKSPACE_BYTES, BAD);
  for (int i = 0; i < OPERANDS; ++i) {
    REQUIRE(addresses[i] && (uintptr_t)addresses[i] % 16 == 0, BAD);
    j.addresses[i] = addresses[i];
  }
  j.workspace = workspace;
  j.alpha = load(j.convolution.type, alpha, 0);
  j.beta = load(j.convolution.type, beta, 0);
  return cuda_sim_launch(handle->stream, convolve, &j, sizeof j) ? CUDNN_STATUS_EXECUTION_FAILED
                                                                 : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnFilterDescriptor_t wDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t yDesc,
    cudnnConvolutionFwdAlgo_t algo, size_t *sizeInBytes) {
  return size_workspace(handle, job_of(Y, algo, convDesc, xDesc, wDesc, yDesc), sizeInBytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t handle, cudnnFilterDescriptor_t wDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t dxDesc,
    cudnnConvolutionBwdDataAlgo_t algo, size_t *sizeInBytes) {
  return size_workspace(handle, job_of(X, algo, convDesc, dxDesc, wDesc, dyDesc), sizeInBytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnFilterDescriptor_t gradDesc,
    cudnnConvolutionBwdFilterAlgo_t algo, size_t *sizeInBytes) {
  return size_workspace(handle, job_of(W, algo, convDesc, xDesc, gradDesc, dyDesc), sizeInBytes);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha,
                                      cudnnTensorDescriptor_t xDesc, const void *x,
                                      cudnnFilterDescriptor_t wDesc, const void *w,
                                      cudnnConvolutionDescriptor_t convDesc,
                                      cudnnConvolutionFwdAlgo_t algo, void *workSpace,
                                      size_t workSpaceSizeInBytes, const void *beta,
                                      cudnnTensorDescriptor_t yDesc, void *y) {
  return start(handle, job_of(Y, algo, convDesc, xDesc, wDesc, yDesc), (const void *[]){x, w, y},
               alpha, beta, workSpace, workSpaceSizeInBytes);
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void *alpha,
                                           cudnnFilterDescriptor_t wDesc, const void *w,
                                           cudnnTensorDescriptor_t dyDesc, const void *dy,
                                           cudnnConvolutionDescriptor_t convDesc,
                                           cudnnConvolutionBwdDataAlgo_t algo, void *workSpace,
                                           size_t workSpaceSizeInBytes, const void *beta,
                                           cudnnTensorDescriptor_t dxDesc, void *dx) {
  return start(handle, job_of(X, algo, convDesc, dxDesc, wDesc, dyDesc),
               (const void *[]){dx, w, dy}, alpha, beta, workSpace, workSpaceSizeInBytes);
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void *alpha,
                                             cudnnTensorDescriptor_t xDesc, const void *x,
                                             cudnnTensorDescriptor_t dyDesc, const void *dy,
                                             cudnnConvolutionDescriptor_t convDesc,
                                             cudnnConvolutionBwdFilterAlgo_t algo, void *workSpace,
                                             size_t workSpaceSizeInBytes, const void *beta,
                                             cudnnFilterDescriptor_t dwDesc, void *dw) {
  return start(handle, job_of(W, algo, convDesc, xDesc, dwDesc, dyDesc),
               (const void *[]){x, dw, dy}, alpha, beta, workSpace, workSpaceSizeInBytes);
}
