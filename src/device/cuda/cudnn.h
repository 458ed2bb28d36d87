// The part of cuDNN 9 that belay uses.
#ifndef BELAY_DEVICE_CUDA_CUDNN_H_
#define BELAY_DEVICE_CUDA_CUDNN_H_

#include <stdint.h>

#include "device/cuda/driver.h"

#define BELAY_CUDNN_CONSTANTS(X)                                \
  X(CUDNN_STATUS_SUCCESS, 0)                                    \
  X(CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED, 4004) \
  X(CUDNN_DATA_FLOAT, 0)                                        \
  X(CUDNN_DATA_DOUBLE, 1)                                       \
  X(CUDNN_TENSOR_NCHW, 0)                                       \
  X(CUDNN_CROSS_CORRELATION, 1)                                 \
  X(CUDNN_FMA_MATH, 3)                                          \
  X(CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, 0)                \
  X(CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, 1)        \
  X(CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, 1)                       \
  X(CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, 1)

// NVIDIA's header, where a test has included it, gives the same.
#ifndef CUDNN_MAJOR
enum { BELAY_CUDNN_CONSTANTS(BELAY_CUDA_ENUMERATOR) };

typedef unsigned cudnnStatus_t;
typedef struct cudnnContext *cudnnHandle_t;
typedef struct cudnnTensorStruct *cudnnTensorDescriptor_t;
typedef struct cudnnFilterStruct *cudnnFilterDescriptor_t;
typedef struct cudnnConvolutionStruct *cudnnConvolutionDescriptor_t;
#endif

// clang-format off
#define BELAY_CUDNN_FUNCTIONS(X)                                                                  \
  X(const char *, cudnnGetErrorString, (cudnnStatus_t))                                           \
  X(cudnnStatus_t, cudnnCreate, (cudnnHandle_t *))                                                \
  X(cudnnStatus_t, cudnnSetStream, (cudnnHandle_t, CUstream))                                     \
  X(cudnnStatus_t, cudnnCreateTensorDescriptor, (cudnnTensorDescriptor_t *))                      \
  X(cudnnStatus_t, cudnnSetTensorNdDescriptor,                                                    \
    (cudnnTensorDescriptor_t, unsigned, int, const int *, const int *))                           \
  X(cudnnStatus_t, cudnnDestroyTensorDescriptor, (cudnnTensorDescriptor_t))                       \
  X(cudnnStatus_t, cudnnCreateFilterDescriptor, (cudnnFilterDescriptor_t *))                      \
  X(cudnnStatus_t, cudnnSetFilterNdDescriptor,                                                    \
    (cudnnFilterDescriptor_t, unsigned, unsigned, int, const int *))                              \
  X(cudnnStatus_t, cudnnDestroyFilterDescriptor, (cudnnFilterDescriptor_t))                       \
  X(cudnnStatus_t, cudnnCreateConvolutionDescriptor, (cudnnConvolutionDescriptor_t *))            \
  X(cudnnStatus_t, cudnnSetConvolutionNdDescriptor,                                               \
    (cudnnConvolutionDescriptor_t, int, const int *, const int *, const int *, unsigned,          \
     unsigned))                                                                                   \
  X(cudnnStatus_t, cudnnSetConvolutionGroupCount, (cudnnConvolutionDescriptor_t, int))            \
  X(cudnnStatus_t, cudnnSetConvolutionMathType, (cudnnConvolutionDescriptor_t, unsigned))         \
  X(cudnnStatus_t, cudnnDestroyConvolutionDescriptor, (cudnnConvolutionDescriptor_t))             \
  X(cudnnStatus_t, cudnnGetConvolutionForwardWorkspaceSize,                                       \
    (cudnnHandle_t, cudnnTensorDescriptor_t, cudnnFilterDescriptor_t,                             \
     cudnnConvolutionDescriptor_t, cudnnTensorDescriptor_t, unsigned, size_t *))                  \
  X(cudnnStatus_t, cudnnGetConvolutionBackwardDataWorkspaceSize,                                  \
    (cudnnHandle_t, cudnnFilterDescriptor_t, cudnnTensorDescriptor_t,                             \
     cudnnConvolutionDescriptor_t, cudnnTensorDescriptor_t, unsigned, size_t *))                  \
  X(cudnnStatus_t, cudnnGetConvolutionBackwardFilterWorkspaceSize,                                \
    (cudnnHandle_t, cudnnTensorDescriptor_t, cudnnTensorDescriptor_t,                             \
     cudnnConvolutionDescriptor_t, cudnnFilterDescriptor_t, unsigned, size_t *))                  \
  X(cudnnStatus_t, cudnnConvolutionForward,                                                       \
    (cudnnHandle_t, const void *, cudnnTensorDescriptor_t, const void *, cudnnFilterDescriptor_t, \
     const void *, cudnnConvolutionDescriptor_t, unsigned, void *, size_t, const void *,          \
     cudnnTensorDescriptor_t, void *))                                                            \
  X(cudnnStatus_t, cudnnConvolutionBackwardData,                                                  \
    (cudnnHandle_t, const void *, cudnnFilterDescriptor_t, const void *, cudnnTensorDescriptor_t, \
     const void *, cudnnConvolutionDescriptor_t, unsigned, void *, size_t, const void *,          \
     cudnnTensorDescriptor_t, void *))                                                            \
  X(cudnnStatus_t, cudnnConvolutionBackwardFilter,                                                \
    (cudnnHandle_t, const void *, cudnnTensorDescriptor_t, const void *, cudnnTensorDescriptor_t, \
     const void *, cudnnConvolutionDescriptor_t, unsigned, void *, size_t, const void *,          \
     cudnnFilterDescriptor_t, void *))
// clang-format on

typedef struct belay_cudnn_table {
  BELAY_CUDNN_FUNCTIONS(BELAY_LIBRARY_MEMBER)
} belay_cudnn_table;

// Filled in by belay_cudnn_open.
extern belay_cudnn_table belay_cudnn;

// Loads the library and makes the handle of device `ordinal`, whose context is current, unless that
// has been done. The handle lasts as long as the process. Thread-safe.
belay_status belay_cudnn_open(int32_t ordinal);

// A handle serves one thread at a time, and remembers the last stream that it was given.
cudnnHandle_t belay_cudnn_acquire(int32_t ordinal);
void belay_cudnn_release(int32_t ordinal);

belay_status belay_cudnn_status(const char *name, cudnnStatus_t result);

// Calls the library, and evaluates to a belay_status.
#define BELAY_DNN(function, ...) belay_cudnn_status(#function, belay_cudnn.function(__VA_ARGS__))

#endif  // BELAY_DEVICE_CUDA_CUDNN_H_
