"""Usage: self_test.py CLIENT. The last step of `belay setup`, in the new environment."""

import os
import sys

import torch
import torch_npu


def gradient(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    weight = weight.clone().requires_grad_()
    (x @ weight).softmax(-1).square().sum().backward()
    return weight.grad


operands = torch.randn(8, 16), torch.randn(16, 4)
on_npu = gradient(*(operand.npu() for operand in operands))
torch.testing.assert_close(on_npu.cpu(), gradient(*operands), rtol=1e-4, atol=1e-4)
print(f"torch {torch.__version__} and torch-npu {torch_npu.__version__} agree with the CPU.")

if sys.argv[1] == "vllm":
    os.environ["VLLM_LOGGING_LEVEL"] = "ERROR"
    import belay_vllm
    from vllm.plugins import load_general_plugins

    load_general_plugins()
    if not belay_vllm.is_wanted():
        sys.exit("vLLM has not chosen vllm-ascend as its platform.")
    print("vLLM has found vllm-ascend and belay's plugin.")
