#include "device/cuda/kernels/conv/library.h"

#include "device/cuda/cudnn.h"

enum { X = BELAY_CONV_X, W = BELAY_CONV_W, Y = BELAY_CONV_Y, MOST_DIMS = 2 + BELAY_AXES };

#define MOST_WORKSPACE_BYTES ((size_t)1 << 30)

typedef struct library_call {
  int32_t ordinal;
  belay_conv_operand result;
  aclDataType dtype;
  bool adds;  // to a result that holds the bias
  cudnnTensorDescriptor_t x, y;
  cudnnFilterDescriptor_t w;
  cudnnConvolutionDescriptor_t convolution;
  unsigned algorithm;
  const void *proxies[3];
  void *workspace;
  size_t workspace_bytes;
} library_call;

// cuDNN pads both ends alike, derives the outputs from that, and counts elements in 32 bits.
static bool fits(const belay_call *call) {
  const belay_conv *conv = call->params;
  for (int a = 0; a < BELAY_AXES; ++a) {
    const belay_axis *axis = &conv->window.axes[a];
    const int64_t padded = axis->input + 2 * axis->pad;
    const int64_t slack = padded - (axis->kernel - 1) * axis->dilation - 1;
    if (slack < 0 || padded > INT32_MAX || slack / axis->stride + 1 != axis->output) return false;
  }
  const belay_view *views[] = {&call->inputs[0], &call->inputs[1], &call->outputs[0]};
  for (int i = 0; i < 3; ++i)
    if (views[i]->numel == 0 || views[i]->numel > INT32_MAX) return false;
  return call->outputs[0].dtype != ACL_INT64;
}

static void destroy_call(void *object) {
  const library_call *call = object;
  if (call->x) (void)belay_cudnn.cudnnDestroyTensorDescriptor(call->x);
  if (call->y) (void)belay_cudnn.cudnnDestroyTensorDescriptor(call->y);
  if (call->w) (void)belay_cudnn.cudnnDestroyFilterDescriptor(call->w);
  if (call->convolution) (void)belay_cudnn.cudnnDestroyConvolutionDescriptor(call->convolution);
}

static belay_status create_tensor(unsigned type, int rank, const int *dims,
                                  cudnnTensorDescriptor_t *out_tensor) {
  int strides[MOST_DIMS];
  for (int d = rank - 1, stride = 1; d >= 0; stride *= dims[d--]) strides[d] = stride;
  BELAY_TRY(BELAY_DNN(cudnnCreateTensorDescriptor, out_tensor));
  return BELAY_DNN(cudnnSetTensorNdDescriptor, *out_tensor, type, rank, dims, strides);
}

static belay_status describe(library_call *call, const belay_conv *conv) {
  const int axes = (int)belay_max(conv->window.rank, 2);  // cuDNN has no 1-D form
  const int groups = (int)conv->groups, inputs = (int)conv->inputs, outputs = (int)conv->outputs;
  int x[MOST_DIMS] = {(int)conv->batch, groups * inputs};
  int w[MOST_DIMS] = {groups * outputs, inputs};
  int y[MOST_DIMS] = {(int)conv->batch, groups * outputs};
  int pads[BELAY_AXES], strides[BELAY_AXES], dilations[BELAY_AXES];
  for (int a = 0; a < axes; ++a) {
    const belay_axis *axis = &conv->window.axes[BELAY_AXES - axes + a];
    x[2 + a] = (int)axis->input;
    w[2 + a] = (int)axis->kernel;
    y[2 + a] = (int)axis->output;
    pads[a] = (int)axis->pad;
    strides[a] = (int)axis->stride;
    dilations[a] = axis->kernel > 1 ? (int)axis->dilation : 1;
  }
  const unsigned type = call->dtype == ACL_FLOAT ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
  BELAY_TRY(create_tensor(type, 2 + axes, x, &call->x));
  BELAY_TRY(create_tensor(type, 2 + axes, y, &call->y));
  BELAY_TRY(BELAY_DNN(cudnnCreateFilterDescriptor, &call->w));
  BELAY_TRY(BELAY_DNN(cudnnSetFilterNdDescriptor, call->w, type, CUDNN_TENSOR_NCHW, 2 + axes, w));
  BELAY_TRY(BELAY_DNN(cudnnCreateConvolutionDescriptor, &call->convolution));
  BELAY_TRY(BELAY_DNN(cudnnSetConvolutionNdDescriptor, call->convolution, axes, pads, strides,
                      dilations, CUDNN_CROSS_CORRELATION, type));
  BELAY_TRY(BELAY_DNN(cudnnSetConvolutionGroupCount, call->convolution, groups));
  // The default would allow TF32.
  return BELAY_DNN(cudnnSetConvolutionMathType, call->convolution, CUDNN_FMA_MATH);
}

static bool try_algorithm(library_call *c, cudnnHandle_t handle, unsigned algorithm) {
  size_t *size = &c->workspace_bytes;
  const cudnnStatus_t answer =
      c->result == BELAY_CONV_Y ? belay_cudnn.cudnnGetConvolutionForwardWorkspaceSize(
                                      handle, c->x, c->w, c->convolution, c->y, algorithm, size)
      : c->result == BELAY_CONV_X ? belay_cudnn.cudnnGetConvolutionBackwardDataWorkspaceSize(
                                        handle, c->w, c->y, c->convolution, c->x, algorithm, size)
                                  : belay_cudnn.cudnnGetConvolutionBackwardFilterWorkspaceSize(
                                        handle, c->x, c->y, c->convolution, c->w, algorithm, size);
  c->algorithm = algorithm;
  return answer == CUDNN_STATUS_SUCCESS && *size <= MOST_WORKSPACE_BYTES;
}

// The other algorithms add atomically, or go through FFT or Winograd transforms, which lose digits
// and carry a NaN to results that do not depend on it.
static bool choose_algorithm(library_call *call) {
  static const unsigned best[] = {[X] = CUDNN_CONVOLUTION_BWD_DATA_ALGO_1,
                                  [W] = CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1,
                                  [Y] = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM};
  cudnnHandle_t handle = belay_cudnn_acquire(call->ordinal);
  const bool is_found = try_algorithm(call, handle, best[call->result]) ||
                        (call->result == BELAY_CONV_Y &&
                         try_algorithm(call, handle, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM));
  belay_cudnn_release(call->ordinal);
  return is_found;
}

static belay_status convolve(const library_call *c, const belay_cuda_run *run,
                             cudnnHandle_t handle) {
  static const float narrow[] = {0, 1};
  static const double wide[] = {0, 1};
  const void *alpha = c->dtype == ACL_FLOAT ? (const void *)&narrow[1] : &wide[1];
  const void *beta = c->dtype == ACL_FLOAT ? (const void *)&narrow[c->adds] : &wide[c->adds];
  void *x = belay_cuda_address(run, c->proxies[X]);
  void *w = belay_cuda_address(run, c->proxies[W]);
  void *y = belay_cuda_address(run, c->proxies[Y]);
  void *workspace = belay_cuda_address(run, c->workspace);
  BELAY_TRY(BELAY_DNN(cudnnSetStream, handle, belay_cuda_stream(run)));
  if (c->result == BELAY_CONV_Y) {
    return BELAY_DNN(cudnnConvolutionForward, handle, alpha, c->x, x, c->w, w, c->convolution,
                     c->algorithm, workspace, c->workspace_bytes, beta, c->y, y);
  }
  if (c->result == BELAY_CONV_X) {
    return BELAY_DNN(cudnnConvolutionBackwardData, handle, alpha, c->w, w, c->y, y, c->convolution,
                     c->algorithm, workspace, c->workspace_bytes, beta, c->x, x);
  }
  return BELAY_DNN(cudnnConvolutionBackwardFilter, handle, alpha, c->x, x, c->y, y, c->convolution,
                   c->algorithm, workspace, c->workspace_bytes, beta, c->w, w);
}

static belay_status run_call(const void *context, const belay_cuda_run *run) {
  const library_call *call = context;
  const belay_status status = convolve(call, run, belay_cudnn_acquire(call->ordinal));
  belay_cudnn_release(call->ordinal);
  return status;
}

// These calls are not told of alignment when the algorithm is chosen, so they get the best.
static belay_view aligned(belay_cuda_builder *b, const belay_view *view) {
  if ((uintptr_t)view->data % 16 == 0) return *view;
  return belay_cuda_temporary(b, view->dtype, view->dims, view->rank);
}

bool belay_cuda_convolve_by_library(belay_cuda_builder *b, const belay_call *call,
                                    belay_conv_operand result) {
  const int32_t ordinal = belay_cuda_target(b)->ordinal;
  if (!fits(call) || !belay_cuda_check(b, belay_cudnn_open(ordinal))) return false;
  library_call *planned = belay_cuda_keep(b, 1, sizeof *planned);
  if (!planned) return false;
  const belay_view *bias = &call->inputs[2];
  const belay_view *out = &call->outputs[0];
  *planned = (library_call){.ordinal = ordinal, result, out->dtype, belay_view_present(bias)};
  const belay_status status = describe(planned, call->params);
  belay_cuda_defer(b, destroy_call, planned);
  if (!belay_cuda_check(b, status) || !choose_algorithm(planned)) return false;
  if (planned->workspace_bytes > 0)
    planned->workspace = belay_cuda_scratch(b, (int64_t)planned->workspace_bytes);

  const int sources[] = {result == BELAY_CONV_X ? Y : X, result == BELAY_CONV_W ? Y : W};
  for (int i = 0; i < 2; ++i) {
    const belay_view given = belay_cuda_on_device(b, &call->inputs[i]);
    const belay_view source = aligned(b, &given);
    if (source.data != given.data) belay_cuda_assign(b, &source, &given);
    planned->proxies[sources[i]] = source.data;
  }
  const belay_view target = aligned(b, out);
  planned->proxies[result] = target.data;
  if (planned->adds) {
    const belay_view spread = {bias->data, out->dims, (const int64_t[MOST_DIMS]){0, 1},
                               out->numel, out->rank, bias->dtype};
    belay_cuda_assign(b, &target, &spread);
  }
  belay_cuda_call(b, run_call, planned);
  if (target.data != out->data) belay_cuda_assign(b, out, &target);
  return true;
}
