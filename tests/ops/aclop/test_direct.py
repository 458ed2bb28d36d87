"""Legacy operators as a hand-written program calls them."""

import ctypes

import pytest
import torch
import torch.nn.functional as F
from harness import ACL_TYPES, assert_close, rand

from tests.clients.torch.evidence import library

torch.manual_seed(0)
X, DY, FILTER, ROW = rand(2, 4, 5, 3), rand(2, 4, 5, 3), rand(1, 4, 3, 3), rand(4)
DEPTHWISE = {"strides": [1] * 4, "pads": [1] * 4, "data_format": "NCHW"}
NEAREST = {"nearest_mode": "floor", "coordinate_transformation_mode": "pytorch_half_pixel"}


def call(name, *args, gives=ctypes.c_int):
    function = library()[name]
    function.restype = gives
    return function(*args)


def create(kind, *args):
    return ctypes.c_void_p(call(kind, *args, gives=ctypes.c_void_p))


def array(c_type, values):
    return (c_type * len(values))(*values)


def aclop(op_type, inputs, outputs, attributes):
    attr = create("aclopCreateAttr")
    for name, value in attributes.items():
        kind, *given = {
            int: lambda v: ("Int", ctypes.c_int64(v)),
            float: lambda v: ("Float", ctypes.c_float(v)),
            str: lambda v: ("String", v.encode()),
            list: lambda v: ("ListInt", len(v), array(ctypes.c_int64, v)),
        }[type(value)](value)
        assert call(f"aclopSetAttr{kind}", attr, name.encode(), *given) == 0
    sides, lists = [[x.contiguous().npu() for x in side] for side in (inputs, outputs)], []
    for side in sides:
        descs = [
            create(
                "aclCreateTensorDesc",
                ACL_TYPES[x.dtype],
                x.dim(),
                array(ctypes.c_int64, x.shape),
                2,
            )
            for x in side
        ]
        buffers = [
            create("aclCreateDataBuffer", ctypes.c_void_p(x.data_ptr()), ctypes.c_size_t(x.nbytes))
            for x in side
        ]
        lists += [len(side), array(ctypes.c_void_p, descs), array(ctypes.c_void_p, buffers)]
    torch.npu.synchronize()
    code = call("aclopCompileAndExecuteV2", op_type.encode(), *lists, attr, 0, 0, None, None)
    assert code == 0, call("aclGetRecentErrMsg", gives=ctypes.c_char_p)
    return sides[1]


def gradients(function, *args):
    leaves = [x.clone().requires_grad_() for x in args]
    y = function(*leaves)
    return torch.autograd.grad(y, leaves, DY.flatten()[: y.numel()].view(y.shape))


def depthwise(x, weight):
    return F.conv2d(x, weight.transpose(0, 1), padding=1, groups=4)


GROUPS = X.view(2, 2, -1)
SIZE = torch.tensor(X.shape)
CASES = {
    "Identity": ([X], {}, X),
    "TransData": ([X], {}, X),
    "BroadcastTo": ([X[:1], SIZE], {}, X[:1].expand_as(X)),
    "OnesLike": ([X], {}, torch.ones_like(X)),
    "ScatterUpdate": ([X, torch.tensor([1]), DY[:1]], {}, torch.stack([X[0], DY[0]])),
    "Scatter": (
        [X, torch.tensor([2, 2]), DY[:, :2]],
        {"reduce": "update", "axis": 1},
        torch.cat([X[:, :2], DY[:, :2]], 1),
    ),
    "AscendQuantV2": ([X, ROW[:3]], {}, (X * ROW[:3]).round().char()),
    "QuantConv2D": (
        [X.char(), FILTER.char(), torch.tensor([0.5]).view(torch.int32).long()],
        DEPTHWISE | {"dilations": [1] * 4},
        F.conv2d(X.trunc(), FILTER.trunc(), padding=1).half() / 2,
    ),
    "Diag": ([ROW], {}, ROW.diag()),
    "DiagPart": ([X[0, 0]], {"diagonal": -1}, X[0, 0].diag(-1)),
    "GatherV2D": ([X, torch.tensor([3, 0])], {"axis": 1}, X[:, [3, 0]]),
    "BiasAddGrad": ([X], {"data_format": "NCHW"}, X.sum((0, 2, 3))),
    "Selu": ([X], {}, F.selu(X)),
    "SeluGrad": ([DY, F.selu(X)], {}, *gradients(F.selu, X)),
    "Resize": ([X, SIZE, SIZE, SIZE], NEAREST, X.repeat_interleave(2, 3)),
    "ResizeGrad": ([X[..., :2], SIZE, SIZE, SIZE], NEAREST, X[..., :2].sum(3, True)),
    "DepthwiseConv2D": ([X, FILTER], DEPTHWISE, depthwise(X, FILTER)),
    "DepthwiseConv2DBackpropInput": (
        [SIZE, FILTER, DY],
        DEPTHWISE,
        gradients(depthwise, X, FILTER)[0],
    ),
    "DepthwiseConv2DBackpropFilter": ([X, SIZE, DY], DEPTHWISE, gradients(depthwise, X, FILTER)[1]),
    "GroupNorm": (
        [X, ROW, -ROW],
        {"num_groups": 2, "eps": 0.5},
        *(F.group_norm(X, 2, ROW, -ROW, 0.5), GROUPS.mean(2), GROUPS.var(2, False)),
    ),
}


@pytest.mark.parametrize("op_type", CASES)
def test_a_call(op_type):
    inputs, attributes, *expected = CASES[op_type]
    assert_close(
        aclop(op_type, inputs, [torch.empty_like(y) for y in expected], attributes), expected
    )
