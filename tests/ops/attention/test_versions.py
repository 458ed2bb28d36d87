"""Every version of fused attention in the operator table, on one small problem."""

import re

import pytest
import torch
from harness import aclnn, assert_close, declarations, rand

from tests.ops.attention.reference import SCALE, attend, operands

SETTINGS = {
    "scaleValue": SCALE,
    "keepProb": 1,
    "preTokens": 99,
    "nextTokens": 99,
    "headNum": 2,
    "numHeads": 2,
    "numKeyValueHeads": 1,
    "inputLayout": "BNSD",
}


def versions(pattern):
    return [name for name in declarations() if re.fullmatch(rf"aclnn({pattern})(V\d)?", name)]


def call(name, **given):
    """With the arguments that this version has. Any that is not given is null or plain."""
    values = []
    for param in declarations()[name].params:
        value = (SETTINGS | given).get(param.name, param.only if param.kind.is_number else None)
        values.append([value] if param.kind.enum == "TENSOR_LIST" else value)
    return getattr(aclnn, name)(*values)


@pytest.mark.parametrize("name", versions("FusedInferAttentionScore|(Prompt|Incre)FlashAttention"))
def test_inference(name):
    q, k, v = operands(1, 2, 1, 1 if "Incre" in name else 3, 5, 8, dtype=torch.float16)
    got = call(name, query=q, key=k, value=v, attentionOut=torch.empty_like(q))
    assert_close(got, attend(q.float(), k.float(), v.float()))


@pytest.mark.parametrize(
    "name", versions("FlashAttention(VarLen)?Score|FlashAttention(Unpadding)?ScoreGrad")
)
def test_training(name):
    q, k, v = inputs = [x.requires_grad_() for x in operands(1, 2, 1, 3, 5, 4)]
    out, dy = attend(q, k, v), rand(1, 2, 3, 4)
    scores = (q @ k.mT * SCALE).detach()
    largest = scores.amax(-1, True)
    total = (scores - largest).exp().sum(-1, True)
    is_packed = "VarLen" in name or "Unpadding" in name

    def arrange(x):
        return (x[0].transpose(0, 1) if is_packed else x).detach().contiguous()

    def statistic(x):
        return x.repeat(1, 1, 1, 8).view((3, 2, 8) if is_packed else (1, 2, 3, 8))

    given = dict(
        zip(("query", "key", "value", "dy", "attentionIn"), map(arrange, (*inputs, dy, out)))
    )
    given |= {"softmaxMax": statistic(largest), "softmaxSum": statistic(total)}
    if is_packed:
        given |= {"inputLayout": "TND", "actualSeqQLen": [3], "actualSeqKvLen": [5]}
    if "Grad" in name:
        expected = [arrange(x) for x in torch.autograd.grad(out, inputs, dy)]
        given |= dict(zip(("dqOut", "dkOut", "dvOut"), map(torch.empty_like, expected)))
    else:
        expected = [statistic(largest), statistic(total), arrange(out)]
        outputs = "softmaxMax", "softmaxSum", "attentionOut"
        given |= dict(zip(outputs, map(torch.empty_like, expected)))
    assert_close(call(name, **given), expected)
