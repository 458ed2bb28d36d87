"""The benchmark's sweep runs on belay, and reaches every operator that PyTorch has on the CPU."""

import os
import re
import subprocess
import sys

from tests.clients.torch.evidence import call_counts, cpu_fallbacks
from tools.opgen.parse import ROOT, parse_all

# These have no one function of PyTorch's CPU to stand beside.
NPU_FAMILIES = "attention|cache|collective|format|layers|moe|quant|sampling|vision"
NPU_OPERATORS = r"""
    .*(Quant|Grouped|Fused(Linear|Cross|Matmul)|WeightNz|RmsNorm|DeepNorm|MaskedSoftmax).*
    (SwiGlu|GeGlu|FastGelu|AddLayerNorm|GroupNormS|ScatterNd|StridedSlice|CrossEntropyLoss).*
    BatchNorm(Stats|Reduce|Gather|Elemt).* SyncBatchNormGatherStats ThnnFusedLstmCell.*
    Swish GeluMul ClippedSwiglu MaskedScale GatherNd ScatterUpdate ScatterList AddLora FFNV2
    TransposeBatchMatMul SoftmaxCrossEntropyWithLogits ConfusionTranspose
"""
# No eager call of the sweep leads to these. On the default chip the wheel takes another operator, a
# view or the CPU for the function, or keeps them for graphs or for tensors in place of numbers.
UNREACHED = r"""
    ConvDepthwise2d Selu.* HardswishBackward GeluV2 GeluBackwardV2 Square Cast LessScalar IsInf
    Lgamma Digamma Range Rfft1D GatherV[23] IndexAddV2 IndexFillTensor ScatterReduce NonzeroV2
    Slogdet (L1Loss|BinaryCrossEntropyWithLogits|KlDiv|KlDivTarget|Cdist)Backward Gemm InstanceNorm
    MaxPool MaxPool2dWithIndices Dropout(GenMaskV2Tensor|V3|Backward)? SimThreadExponential
    (Uniform|Normal|Random|RandomWithoutFromTo|Multinomial|Bernoulli)Tensor Bernoulli
    RandomWithoutFromTo MeanV2 Sum Einsum Aminmax(Dim|All) Norm Var CumsumV2 UpsampleNearest[12]d
    Resize Permute Slice(V2)? Flatten SplitTensor Expand RepeatInterleave(Tensor|Grad)? Diag Argsort
    Bucketize Ger LSTM GRU SplitWithSize
"""
# These keep state between calls, or need sparse operands, which one expression cannot set up.
NOT_ONE_LINE = "ApplyAdam.* FusedSgd AmpUpdateScale (Lstm|GRU)Backward CoalesceSparse"
EXCUSED = f"acl(nn)?(Inplace)?({'|'.join(f'{NPU_OPERATORS} {UNREACHED} {NOT_ONE_LINE}'.split())})"


def rows_without_a_case():
    """The signatures of one declaration share a plan, so one case stands for them all."""
    from bench.cases.sweep import calls
    from bench.sweep import cases

    for case in cases().values():
        _, _, call = next(calls("npu", case))
        call()
    counts = call_counts()
    for file in parse_all():
        for block in () if re.fullmatch(NPU_FAMILIES, file.path.parent.name) else file.blocks:
            names = [operator.name for operator in block.operators]
            is_excused = re.fullmatch(EXCUSED, names[0])
            if not is_excused and not any(counts[name] for name in names):
                yield names[0]


def test_every_operator_with_a_twin_has_a_case():
    env = {**os.environ, "BELAY_CHIP_LIMITS": "off", "TASK_QUEUE_ENABLE": "0"}
    command = [sys.executable, "-B", "-m", "tests.clients.torch.test_sweep"]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert cpu_fallbacks(done.stderr) == []
    assert done.stdout.split() == [], "these need a line in bench/cases/sweep.txt"


if __name__ == "__main__":
    print(*rows_without_a_case())
