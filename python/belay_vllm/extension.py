"""Operators of vllm-ascend's compiled extension for which it has no fallback, over torch-npu's."""

from collections.abc import Callable
from typing import Any

import torch
import torch_npu
from torch import Tensor

from . import lora

_library = torch.library.Library("_C_ascend", "FRAGMENT")


def moe_gating_top_k(
    x: Tensor,
    k: int,
    k_group: int,
    group_count: int,
    group_select_mode: int,
    renorm: int,
    norm_type: int,
    out_flag: bool,
    routed_scaling_factor: float,
    eps: float,
    bias_opt: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    # torch-npu's operator normalizes the weights of a sigmoid, and never those of a softmax.
    normalizes = norm_type == 0 and renorm == 1
    weights, experts, scores = torch_npu.npu_moe_gating_top_k(
        x.float(),
        k,
        bias=None if bias_opt is None else bias_opt.float(),
        k_group=k_group,
        group_count=group_count,
        group_select_mode=group_select_mode,
        norm_type=norm_type,
        out_flag=out_flag,
        routed_scaling_factor=1.0 if normalizes else routed_scaling_factor,
        eps=eps,
    )
    if normalizes:
        weights = weights / (weights.sum(-1, keepdim=True) + eps) * routed_scaling_factor
    return weights.to(x.dtype), experts, scores


def npu_moe_init_routing_custom(
    x: Tensor, expert_idx: Tensor, *, quant_mode: int = 0, **options: Any
) -> Any:
    return torch_npu.npu_moe_init_routing_v2(x, expert_idx, quant_mode=quant_mode, **options)


def grouped_matmul_swiglu_quant_weight_nz(
    x: Tensor,
    weight: Tensor,
    weight_scale: Tensor,
    x_scale: Tensor,
    group_list: Tensor,
    *,
    swiglu_limit: float = 0.0,
    **options: Any,
) -> Any:
    if swiglu_limit:
        raise NotImplementedError(f"swiglu_limit is {swiglu_limit}, but belay supplies only 0")
    return torch_npu.npu_grouped_matmul_swiglu_quant(
        x, weight, group_list, weight_scale, x_scale, **options
    )


def npu_gemma_rms_norm(x: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> Any:
    return torch_npu.npu_gemma_rms_norm(x, gamma, epsilon)


_BY_TOKEN = "Tensor x, Tensor weight, Tensor indices, Tensor(a!) y"
_BY_SEQUENCE = "Tensor x, Tensor weight, Tensor lora_indices, Tensor seq_len, Tensor(a!) y"

# The dispatcher leaves out the arguments that equal their defaults, so a function that passes its
# options on must share those with torch-npu's.
SCHEMAS: dict[Callable[..., Any], str] = {
    moe_gating_top_k: (
        "(Tensor x, int k, int k_group, int group_count, int group_select_mode, int renorm, "
        "int norm_type, bool out_flag, float routed_scaling_factor, float eps, "
        "Tensor? bias_opt=None) -> (Tensor, Tensor, Tensor)"
    ),
    npu_moe_init_routing_custom: (
        "(Tensor x, Tensor expert_idx, *, Tensor? scale=None, Tensor? offset=None, "
        "int active_num=-1, int expert_capacity=-1, int expert_num=-1, int drop_pad_mode=0, "
        "int expert_tokens_num_type=0, bool expert_tokens_num_flag=False, int quant_mode=0, "
        "int[2] active_expert_range=[], int row_idx_type=0) -> (Tensor, Tensor, Tensor, Tensor)"
    ),
    grouped_matmul_swiglu_quant_weight_nz: (
        "(Tensor x, Tensor weight, Tensor weight_scale, Tensor x_scale, Tensor group_list, *, "
        "Tensor? bias=None, Tensor? offset=None, float swiglu_limit=0.0) "
        "-> (Tensor, Tensor, Tensor)"
    ),
    npu_gemma_rms_norm: "(Tensor x, Tensor gamma, float epsilon=1e-6) -> (Tensor, Tensor)",
    lora.bgmv_shrink: f"({_BY_TOKEN}, float scale) -> ()",
    lora.bgmv_expand: f"({_BY_TOKEN}, int slice_offset, int slice_size) -> Tensor(a!)",
    lora.sgmv_shrink: f"({_BY_SEQUENCE}, float scale) -> ()",
    lora.sgmv_expand: f"({_BY_SEQUENCE}, int slice_offset, int slice_size) -> Tensor(a!)",
}


def supply() -> list[str]:
    supplied = []
    for function, schema in SCHEMAS.items():
        name = function.__name__
        if not hasattr(torch.ops._C_ascend, name):
            _library.define(name + schema)
            _library.impl(name, function, "CompositeImplicitAutograd")
            supplied.append(f"_C_ascend.{name}")
    return supplied
