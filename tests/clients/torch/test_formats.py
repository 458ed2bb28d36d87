"""Tiled formats through the unchanged wheel: npu_format_cast, and allow_internal_format."""

import copy
import ctypes

import pytest
import torch
import torch_npu
from torch import nn
from torch.nn import functional

NC1HWC0, FRACTAL_Z, NZ, NDC1HWC0, FRACTAL_Z_3D = 3, 4, 29, 32, 33
DEVICE_TO_HOST = 2


@pytest.fixture(autouse=True)
def internal_formats():
    torch.manual_seed(0)
    torch.npu.config.allow_internal_format = True
    yield
    torch.npu.synchronize()
    torch.npu.config.allow_internal_format = False


def tiled(x, layout):
    y = torch_npu.npu_format_cast(x.npu(), layout)
    assert torch_npu.get_npu_format(y) == layout
    return y


def memory_of(x, count):
    torch.npu.synchronize()
    host = torch.empty(count, dtype=x.dtype)
    size = ctypes.c_size_t(host.nbytes)
    pointers = ctypes.c_void_p(host.data_ptr()), size, ctypes.c_void_p(x.data_ptr()), size
    assert ctypes.CDLL("libascendcl.so").aclrtMemcpy(*pointers, DEVICE_TO_HOST) == 0
    return host


def cut(x, dim, width):
    """Pads `dim` with zeros, and splits it into runs."""
    padding = [0, 0] * (x.dim() - 1 - dim) + [0, -x.shape[dim] % width]
    return functional.pad(x, padding).unflatten(dim, (-1, width))


@pytest.mark.parametrize(
    ("layout", "shape", "dtype", "arrange"),
    [
        (NZ, (20, 35), torch.float16, lambda x: cut(cut(x, 1, 16), 0, 16).permute(2, 0, 1, 3)),
        (NZ, (20, 35), torch.float32, lambda x: cut(cut(x, 1, 16), 0, 16).permute(2, 0, 1, 3)),
        (NZ, (2, 20, 35), torch.int8, lambda x: cut(cut(x, 2, 32), 1, 16).permute(0, 3, 1, 2, 4)),
        (NZ, (2, 1, 5, 7), torch.int64, lambda x: cut(cut(x, 3, 16), 2, 16)),
        (NC1HWC0, (2, 19, 3, 5), torch.float16, lambda x: cut(x, 1, 16).movedim(2, -1)),
        (NC1HWC0, (19, 3), torch.float32, lambda x: cut(x, 0, 16).movedim(1, -1)),
        (
            FRACTAL_Z,
            (18, 19, 3, 2),
            torch.float16,
            lambda x: cut(cut(x, 1, 16), 0, 16).permute(2, 4, 5, 0, 1, 3),
        ),
        (
            NDC1HWC0,
            (2, 19, 2, 3, 4),
            torch.float16,
            lambda x: cut(x, 1, 16).permute(0, 3, 1, 4, 5, 2),
        ),
        (
            FRACTAL_Z_3D,
            (18, 19, 2, 3, 2),
            torch.float16,
            lambda x: cut(cut(x, 1, 16), 0, 16).permute(4, 2, 5, 6, 0, 1, 3),
        ),
    ],
)
def test_a_cast_tiles_the_bytes_and_comes_back(layout, shape, dtype, arrange):
    x = torch.randint(1, 100, shape).to(dtype)
    y = tiled(x, layout)
    expected = arrange(x).flatten()
    assert torch.equal(memory_of(y, expected.numel()), expected)
    assert torch.equal(y.cpu(), x)
    assert torch.equal(y.transpose(0, 1)[1:].cpu(), x.transpose(0, 1)[1:])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("shape", [(1, 40), (50, 40), (2, 3, 40)])
def test_linear_layers_take_tiled_weights(dtype, shape):
    x, weight, bias = (torch.randint(-3, 4, size).to(dtype) for size in (shape, (21, 40), (21,)))
    for given in (None, bias):
        got = functional.linear(x.npu(), tiled(weight, NZ), None if given is None else given.npu())
        assert torch.equal(got.cpu(), functional.linear(x, weight, given))
    assert torch.equal((x.npu() @ tiled(weight.T.contiguous(), NZ)).cpu(), x @ weight.T)


def test_quantized_products_take_tiled_weights():
    x = torch.randint(-5, 6, (3, 256), dtype=torch.int8)
    weight = torch.randint(-8, 8, (256, 64), dtype=torch.int8)
    expected = x.float() @ weight.float() / 4
    for tiles in (tiled(weight, NZ), tiled(weight.T.contiguous(), NZ).T):
        scale = torch.full((64,), 0.25).npu()
        got = torch_npu.npu_quant_matmul(x.npu(), tiles, scale, output_dtype=torch.float16)
        assert torch.equal(got.cpu(), expected.half())
    words = torch_npu.npu_convert_weight_to_int4pack(tiled(weight.int(), NZ))
    scales = torch.full((2, 64), 0.25).half().npu()
    got = torch_npu.npu_weight_quant_batchmatmul(
        x.half().npu(), words, scales, antiquant_group_size=128
    )
    assert torch.equal(got.cpu(), expected.half())


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 20, 3, padding=1),
            nn.BatchNorm2d(20),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(3, 2, 1),
        )
        self.block = nn.Sequential(
            nn.Conv2d(20, 20, 3, padding=2, dilation=2, groups=2, bias=False), nn.BatchNorm2d(20)
        )
        self.widen = nn.Sequential(
            nn.ConvTranspose2d(20, 8, 3, 2, 1, output_padding=1),
            nn.AvgPool2d(2),
            nn.AdaptiveAvgPool2d(1),
        )
        self.head = nn.Linear(8, 5)

    def forward(self, x):
        x = self.stem(x)
        return self.head(self.widen(torch.relu(x + self.block(x))).flatten(1))


def assert_near(got, expected, tolerance):
    assert (got.detach().cpu().float() - expected).norm() <= tolerance * (expected.norm() + 0.1)


# In float16 a convolution gives NC1HWC0, and every operator that meets that is a legacy one.
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.float16, 5e-2)])
@pytest.mark.parametrize("training", [False, True])
def test_a_network_of_convolutions(dtype, tolerance, training):
    reference = Network().to(dtype).float().train(training)
    model = copy.deepcopy(reference).npu().to(dtype)
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.float()
    model.stem[0].weight.data = tiled(model.stem[0].weight.data.cpu(), FRACTAL_Z)
    x, weights = torch.randn(4, 3, 12, 10).to(dtype), torch.randn(4, 5)
    if dtype == torch.float16:
        assert torch_npu.get_npu_format(model.stem[0](x.npu())) == NC1HWC0
    expected, got = reference(x.float()), model(x.npu())
    assert_near(got, expected, tolerance)
    expected.backward(weights)
    got.backward(weights.to(dtype).npu())
    for ours, theirs in zip(model.parameters(), reference.parameters(), strict=True):
        assert_near(ours.grad, theirs.grad, tolerance)
    for ours, theirs in zip(model.buffers(), reference.buffers(), strict=True):
        assert_near(ours, theirs.float(), tolerance)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: torch.add(x, x * x, alpha=2) / (x * x + 1),
        lambda x: torch.sigmoid(x) * torch.tanh(x),
        lambda x: functional.hardtanh(x).half(),
        lambda x: x - 2 * x * x,
        lambda x: torch.relu(x[:, 1:, 2:]) + torch.relu(x.flatten()[35:].view(37, 5, 7)[:18, 2:]),
        lambda x: torch.relu(x[..., ::2]),
        lambda x: torch.relu(x.permute(0, 2, 3, 1)),
        lambda x: torch.relu(x[:1, :, :1].expand(3, 19, 4, 7)),
        lambda x: torch.relu(x.as_strided((30, 40), (3, 5), 2)),
        lambda x: (x * 1).fill_(3) + (x * 1).zero_() + torch.ones_like(x),
        lambda x: x.sum((0, 2)) + x.mean((0, 2)),
        lambda x: functional.adaptive_avg_pool2d(x, (2, 3)),
    ],
)
def test_operators_on_tiled_images(function):
    x = torch.randn(2, 19, 5, 7)
    assert_near(function(tiled(x, NC1HWC0)), function(x).float(), 1e-5)


@pytest.mark.parametrize(
    "function",
    [
        torch.sigmoid,
        torch.tanh,
        functional.silu,
        functional.hardtanh,
        lambda x: functional.leaky_relu(x, 0.3),
        lambda x: torch.cat([x, x * x], 1),
    ],
)
def test_gradients_on_tiled_images(function):
    x = torch.randn(2, 19, 5, 7, requires_grad=True)
    on_device = tiled(x.detach(), NC1HWC0).requires_grad_()
    expected, got = function(x), function(on_device)
    weights = torch.randn_like(expected)
    assert_near(got, expected, 1e-5)
    expected.backward(weights)
    got.backward(tiled(weights, NC1HWC0))
    assert_near(on_device.grad, x.grad, 1e-5)
