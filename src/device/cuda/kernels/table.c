// The kernels that have a lowering. All others are staged.
#include "device/cuda/kernels/attention/attention.h"
#include "device/cuda/kernels/conv/conv.h"
#include "device/cuda/kernels/foreach/round_mode.h"
#include "device/cuda/kernels/index/index.h"
#include "device/cuda/kernels/linalg/triangular.h"
#include "device/cuda/kernels/loss/loss.h"
#include "device/cuda/kernels/map.h"
#include "device/cuda/kernels/matmul/matmul.h"
#include "device/cuda/kernels/norm/norm.h"
#include "device/cuda/kernels/pool/pool.h"
#include "device/cuda/kernels/random/random.h"
#include "device/cuda/kernels/reduce/reduce.h"
#include "device/cuda/kernels/resample/resample.h"
#include "device/cuda/kernels/rotary/rotary.h"
#include "device/cuda/kernels/shape/shape.h"
#include "device/cuda/kernels/sort/sort.h"
#include "kernels/attention/kernels.h"
#include "kernels/factory/sequence.h"
#include "kernels/foreach/round_mode.h"
#include "kernels/index/indexed.h"
#include "kernels/index/masked.h"
#include "kernels/index/segments.h"
#include "kernels/loss/loss.h"
#include "kernels/norm/kernels.h"
#include "kernels/random/random.h"
#include "kernels/shape/shape.h"
#include "kernels/sort/sort.h"

static const struct {
  const belay_kernel *kernel;
  belay_cuda_lower_fn *lower;
} lowerings[] = {
    {&belay_kernel_attention, belay_cuda_lower_attention},
    {&belay_kernel_attention_backward, belay_cuda_lower_attention_backward},
    {&belay_kernel_map, belay_cuda_lower_map},
    {&belay_kernel_copy, belay_cuda_lower_map},
    {&belay_kernel_matmul, belay_cuda_lower_matmul},
    {&belay_kernel_wide_matmul, belay_cuda_lower_wide_matmul},
    {&belay_kernel_quantized_matmul, belay_cuda_lower_quantized_matmul},
    {&belay_kernel_integer_matmul, belay_cuda_lower_integer_matmul},
    {&belay_kernel_grouped_matmul, belay_cuda_lower_grouped_matmul},
    {&belay_kernel_conv, belay_cuda_lower_conv},
    {&belay_kernel_conv_transposed, belay_cuda_lower_conv_transposed},
    {&belay_kernel_conv_weight, belay_cuda_lower_conv_weight},
    {&belay_kernel_unfold_planes, belay_cuda_lower_unfold_planes},
    {&belay_kernel_fold_columns, belay_cuda_lower_fold_columns},
    {&belay_kernel_average_pool, belay_cuda_lower_average_pool},
    {&belay_kernel_average_pool_backward, belay_cuda_lower_average_pool_backward},
    {&belay_kernel_max_pool, belay_cuda_lower_max_pool},
    {&belay_kernel_unpool, belay_cuda_lower_unpool},
    {&belay_kernel_resize_nearest, belay_cuda_lower_resize_nearest},
    {&belay_kernel_resample, belay_cuda_lower_resample},
    {&belay_kernel_resample_image, belay_cuda_lower_resample},
    {&belay_kernel_triangular_solve, belay_cuda_lower_triangular_solve},
    {&belay_kernel_reduce, belay_cuda_lower_reduce},
    {&belay_kernel_reduce_dense, belay_cuda_lower_reduce},
    {&belay_kernel_locate, belay_cuda_lower_locate},
    {&belay_kernel_scan, belay_cuda_lower_scan},
    {&belay_kernel_softmax, belay_cuda_lower_softmax},
    {&belay_kernel_log_softmax, belay_cuda_lower_log_softmax},
    {&belay_kernel_softmax_backward, belay_cuda_lower_softmax_backward},
    {&belay_kernel_log_softmax_backward, belay_cuda_lower_log_softmax_backward},
    {&belay_kernel_normalize, belay_cuda_lower_normalize},
    {&belay_kernel_normalize_backward, belay_cuda_lower_normalize_backward},
    {&belay_kernel_moments, belay_cuda_lower_moments},
    {&belay_kernel_gradient_sums, belay_cuda_lower_gradient_sums},
    {&belay_kernel_gather, belay_cuda_lower_gather},
    {&belay_kernel_scatter, belay_cuda_lower_scatter},
    {&belay_kernel_check_indices, belay_cuda_lower_check_indices},
    {&belay_kernel_nonzero, belay_cuda_lower_nonzero},
    {&belay_kernel_masked_select, belay_cuda_lower_masked_select},
    {&belay_kernel_masked_scatter, belay_cuda_lower_masked_scatter},
    {&belay_kernel_repeat_positions, belay_cuda_lower_repeat_positions},
    {&belay_kernel_embedding_bag, belay_cuda_lower_embedding_bag},
    {&belay_kernel_cat, belay_cuda_lower_cat},
    {&belay_kernel_triangle, belay_cuda_lower_triangle},
    {&belay_kernel_sequence, belay_cuda_lower_sequence},
    {&belay_kernel_rotary, belay_cuda_lower_rotary},
    {&belay_kernel_nll_loss, belay_cuda_lower_nll_loss},
    {&belay_kernel_nll_loss_backward, belay_cuda_lower_nll_loss_backward},
    {&belay_kernel_draw_reals, belay_cuda_lower_draw_reals},
    {&belay_kernel_draw_integers, belay_cuda_lower_draw_integers},
    {&belay_kernel_draw_mask, belay_cuda_lower_draw_mask},
    {&belay_kernel_unpack_mask, belay_cuda_lower_unpack_mask},
    {&belay_kernel_pick_categories, belay_cuda_lower_pick_categories},
    {&belay_kernel_check_round_mode, belay_cuda_lower_check_round_mode},
    {&belay_kernel_sort, belay_cuda_lower_sort},
    {&belay_kernel_search, belay_cuda_lower_search},
    {&belay_kernel_unique, belay_cuda_lower_unique},
    {&belay_kernel_histogram, belay_cuda_lower_histogram},
    {&belay_kernel_bincount, belay_cuda_lower_bincount},
};

belay_cuda_lower_fn *belay_cuda_lowering_of(const belay_kernel *kernel) {
  for (size_t i = 0; i < BELAY_COUNT_OF(lowerings); ++i)
    if (lowerings[i].kernel == kernel) return lowerings[i].lower;
  return NULL;
}
