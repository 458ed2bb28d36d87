"""PyTorch's operators through the legacy interface. Each case names types that it must reach."""

import copy

import pytest
import torch
import torch.nn.functional as F
from harness import assert_close, compare, rand
from torch import nn

from tests.clients.torch.evidence import aclop_counts

pytestmark = pytest.mark.usefixtures("jit")

torch.manual_seed(0)
X, Y, Z = rand(3, 4, 6), rand(3, 4, 6), rand(3, 4, 6)
UNIT, POSITIVE = rand(3, 4, 6, low=-0.9, high=0.9), rand(3, 4, 6, low=1.1)
SHARE, MATRIX, SQUARE = rand(3, 4, 6, low=0.1, high=0.9), rand(5, 6), rand(4, 4) + 6 * torch.eye(4)
IMAGE, VOLUME = rand(2, 4, 7, 6), rand(2, 3, 5, 6, 4)
INTS, SMALL = torch.randint(-9, 9, (3, 4, 6)).int(), torch.randint(4, (3, 4, 6)).int()
MASK, INDEX, CLASSES = X > 0, torch.randint(4, (3, 4, 6)), torch.tensor([1, 5, 0, 2, 2])
UNARY = """Abs Neg Sign Exp Expm1 Log1p Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Atanh Erf Erfc
    Erfinv Reciprocal Ceil Floor Trunc Round IsFinite"""
BINARY = "Add Sub Mul Maximum Minimum Pow Atan2 Xlogy LogAddExp Less Greater"


def check(types, function, *args, **options):
    before = aclop_counts()
    compare(function, *args, **options)
    assert set(types.split()) <= set(aclop_counts() - before)


def cases(*rows):
    return pytest.mark.parametrize("row", rows, ids=[row[0].split()[0] for row in rows])


def new(function):
    """For a function that makes a tensor on the device of its argument."""
    return lambda x: function(device=x.device)


@cases(
    *[(name, getattr(torch, name.lower()), UNIT) for name in UNARY.split()],
    *[(name, getattr(torch, name.lower()), POSITIVE) for name in ("Sqrt", "Rsqrt", "Acosh")],
    *[(name, getattr(torch, name.lower()), POSITIVE, SHARE) for name in BINARY.split()],
    ("Log", lambda x: (x.log(), x.log2(), x.log10()), POSITIVE),
    ("LogAddExp", torch.logaddexp2, X, Y),
    ("Square", lambda x: x**2, X),
    ("AxpyV2 RealDiv", lambda x, y: torch.add(x, y, alpha=3) / y, X, POSITIVE),
    ("FloorDiv FloorMod Mod", lambda x, y: (x // y, x % y, x.fmod(y)), X, POSITIVE),
    (
        "Addcmul Addcdiv Lerp",
        lambda *v: (v[0].addcmul(*v[1:], value=2), torch.addcdiv(*v), torch.lerp(*v)),
        X,
        Y,
        POSITIVE,
    ),
    ("ClipByValueV2", lambda x, y: (x.clamp(-1, 2), x.clamp(y, y + 1)), X, Y),
    ("Select MaskedFill", lambda m, x, y: (torch.where(m, x, y), y.masked_fill(m, 3)), MASK, X, Y),
    (
        "NanToNum",
        lambda x: x.nan_to_num(1, 2, 3),
        torch.tensor([0, torch.nan, torch.inf, -torch.inf]),
    ),
    (
        "Equal NotEqual LessEqual GreaterEqual",
        lambda a, b: (a == b, a != b, a <= b, a >= 1),
        INTS,
        SMALL,
    ),
    (
        "IsClose TensorEqual",
        lambda x, y: (x.isclose(y, 0.2, 0.5), x.equal(y), x.equal(x + 0)),
        X,
        Y,
    ),
    ("LogicalNot LogicalAnd LogicalOr", lambda a, b: (~a, a & b, a.logical_or(b)), MASK, Y > 0),
    ("Invert BitwiseAnd BitwiseOr BitwiseXor", lambda a, b: (~a, a & b, a | b, a ^ b), INTS, SMALL),
    ("LeftShift RightShift", lambda a, b: (a << b, a >> b), INTS, SMALL),
    ("Cast", lambda x: x.int(), X),
    ("Transpose", lambda x: x.permute(2, 0, 1).contiguous(), X),
    (
        "Slice AsStrided",
        lambda x: (
            x[:, 1:3] + 1,
            x[..., ::2] + 1,
            x.clone(memory_format=torch.contiguous_format).as_strided((4, 5), (3, 2), 1) + 1,
        ),
        X,
    ),
    ("ViewCopy", lambda x, y: (z := x + 1, z[:, 1::2, 2:].copy_(y[:, :2, :4]))[0], X, Y),
    ("ConcatD Pack", lambda *v: (torch.cat(v * 6, 1), torch.stack(v, 2)), X, Y),
    (
        "Tile ReverseV2 Roll",
        lambda x: (x.repeat(2, 1, 2, 1), x.flip(0, 2), x.roll((1, -2), (0, 2)), x.roll(5)),
        X,
    ),
    ("ShuffleChannel", lambda x: F.channel_shuffle(x, 2), IMAGE),
    ("Tril Triu", lambda x: (x.tril(1), x.triu(-1)), X),
    ("FillDiagonal", lambda x: x.clone().fill_diagonal_(2), MATRIX),
    ("Fill ZerosLike", lambda x: (x.clone().fill_(3), torch.zeros_like(x)), X),
    ("Eye", new(lambda **on: torch.eye(3, 5, **on)), X),
    (
        "Range LinSpace",
        new(lambda **on: (torch.arange(2, 11, 3, **on), torch.linspace(-1, 2, 7, **on))),
        X,
    ),
    ("LogSpaceD", new(lambda **on: torch.logspace(-1, 2, 5, base=3, **on)), X),
    ("RangeD", new(lambda **on: torch.range(1, 4, 0.5, **on)), X),
    ("OneHot", lambda x: F.one_hot(x, 7), CLASSES),
    (
        "Dot Cross Trace",
        lambda x, y: (x[0].dot(y[1]), torch.cross(x[:3], y[:3], 0), x.trace()),
        MATRIX,
        rand(5, 6),
    ),
    ("Pdist", lambda x: torch.pdist(x, 3), MATRIX),
    (
        "MatrixInverse LogMatrixDeterminant",
        lambda x: (x.inverse(), tuple(torch.slogdet(x))),
        SQUARE,
    ),
    (
        "MatrixTriangularSolve",
        lambda b, a: [torch.triangular_solve(b, a, up)[0] for up in (False, True)],
        rand(4, 2),
        SQUARE,
    ),
    ("Qr", lambda x: torch.mm(*torch.linalg.qr(x)), MATRIX),
    ("Svd", lambda x: torch.linalg.svd(x)[1], MATRIX),
    (
        "ReduceSum ReduceMean ReduceProd",
        lambda x: (x.sum((0, 2)), x.mean(1, True), x.prod(-1), x.sum()),
        UNIT,
    ),
    ("ReduceAll ReduceAny", lambda m: (m.all(0), m.any(1, True)), MASK),
    ("ReduceMax ReduceMin ReduceLogSumExp", lambda x: (x.amax((0, 1)), x.min(), x.logsumexp(1)), X),
    (
        "ReduceStdWithMean ReduceMeanD ReduceStdV2Update",
        lambda x: (x.std(1), x.var((0, 2), correction=0), x.var(1)),
        X,
    ),
    (
        "LpNormReduceV2 LpNormUpdateV2",
        lambda x: [x.norm(p, 1) for p in (0, 1, 2, 3, torch.inf, -torch.inf)],
        X,
    ),
    ("Renorm", lambda x: x.renorm(2, 1, 7), X),
    ("ArgMaxV2 ArgMin", lambda x: (x.argmax(1).long(), x.argmin(2).long()), X),
    ("ArgMaxWithValue ArgMinWithValue", lambda x: (*x.max(1), *x.min(0, True)), X),
    (
        "Cumsum Cumprod Cummax Cummin",
        lambda x: (x.cumsum(1), x.cumprod(0), *x.cummax(2), *x.cummin(1)),
        X,
    ),
    ("Sort TopKV2", lambda x: (*x.sort(1, True), *x.topk(2)), X),
    ("SearchSorted", torch.searchsorted, X.sort()[0], Y),
    ("Histogram Bincount", lambda x, k: (x.histc(5, -2, 2), k.bincount()), X, CLASSES),
    (
        "UniqueWithCountsAndSorting",
        lambda x: x.unique(return_inverse=True, return_counts=True),
        INTS,
    ),
    ("UniqueConsecutive", lambda x: x.unique_consecutive(return_counts=True), CLASSES),
    (
        "GatherV2 GatherElements Gather",
        lambda x, i: (x.index_select(1, i[0, 0]), x.gather(1, i), x.take(i)),
        X,
        INDEX,
    ),
    ("Index", lambda x, i: (x[:, i[0]], x[i[0] % 3, :, i[1]]), X, INDEX),
    (
        "IndexPutV2",
        lambda x, i, v: x.index_put((i[:, 0, 0] % 3, i[:, 0, 1]), v[:, 0], True),
        X,
        INDEX,
        Y,
    ),
    ("IndexFillD", lambda x, i: x.index_fill(1, i[0, 0], 9), X, INDEX),
    ("InplaceIndexAdd", lambda x, i, v: x.index_add(2, i[0, 0], v, alpha=2), X, INDEX, Y),
    (
        "ScatterElements",
        lambda x, i, v: (x.scatter_add(1, i, v), x.scatter(2, v.argsort(), v)),
        X,
        INDEX,
        Y,
    ),
    (
        "ScatterNdUpdate ScatterNdAdd",
        lambda x, i, v: [x.clone().put_(i, v, adds) for adds in (False, True)],
        X,
        torch.tensor([7, 2]),
        rand(2),
    ),
    (
        "RepeatInterleave",
        lambda x, n: (x.repeat_interleave(2, 1), x.repeat_interleave(n, 0)),
        MATRIX,
        CLASSES,
    ),
    (
        "MaskedScatter MaskedSelect NonZero",
        lambda x, m, y: (x.masked_scatter(m, y), x.masked_select(m), m.nonzero(), torch.where(m)),
        X,
        MASK,
        Y,
    ),
    (
        "EmbeddingBag",
        lambda w, i, o: F.embedding_bag(i, w, o),
        MATRIX,
        CLASSES % 5,
        torch.tensor([0, 2]),
    ),
    (
        "MultilabelMarginLoss",
        F.multilabel_margin_loss,
        MATRIX,
        torch.tensor([[3, 0, -1, 1, 1, 1]] * 5),
    ),
    ("GroupNormSwish", lambda x, w, b: F.group_norm(x, 2, w, b), IMAGE, rand(4), rand(4)),
    ("Quantize", lambda x: torch.quantize_per_tensor(x, 0.13, 3, torch.qint8).int_repr(), X),
)
def test_results(row):
    check(*row, tolerance=1e-4)


def padded(mode):
    return lambda x: F.pad(x, (1, 2, 2, 0), mode)


def resized(mode, size, **options):
    return lambda x: F.interpolate(x, size, mode=mode, **options)


def batch_norm(training):
    def run(x, weight, bias):
        mean, variance = weight.detach() * 0.5, bias.detach().abs() + 1
        return F.batch_norm(x, mean, variance, weight, bias, training), mean, variance

    return run


@cases(
    ("Relu ReluGrad", F.relu, X),
    ("LeakyRelu LeakyReluGrad", lambda x: F.leaky_relu(x, 0.2), X),
    ("PRelu PReluGrad", F.prelu, IMAGE, rand(4)),
    ("ThresholdV2D ThresholdGradV2D", lambda x: F.threshold(x, 0.5, 2), X),
    ("ClipByValue HardtanhGrad", F.hardtanh, X),
    ("CeluV2", lambda x: F.celu(x, 2), X),
    ("Elu EluGradV2", lambda x: F.elu(x, 2), X),
    ("Sigmoid SigmoidGrad Tanh TanhGrad", lambda x: x.sigmoid() * x.tanh(), X),
    ("LogSigmoid LogSigmoidGrad", F.logsigmoid, X),
    ("Swish SiluGrad", F.silu, X),
    ("Mish MishGrad", F.mish, X),
    ("Gelu GeluGrad", F.gelu, X),
    ("SoftplusV2 SoftplusV2Grad", lambda x: F.softplus(x, 2, 4), X),
    (
        "HardSigmoid HardSigmoidGrad HardSwish HardSwishGrad",
        lambda x: (F.hardsigmoid(x), F.hardswish(x)),
        2 * X,
    ),
    (
        "HardShrink HardShrinkGrad SoftShrink SoftShrinkGrad",
        lambda x: (F.hardshrink(x, 1), F.softshrink(x, 2)),
        X,
    ),
    ("GLU GLUGrad", lambda x: F.glu(x, 1), X),
    ("PadV3", lambda x: F.pad(x, (1, -1, 0, 2), value=3), IMAGE),
    ("MirrorPad PadV3Grad", padded("reflect"), IMAGE),
    ("PadV3 PadV3Grad", padded("replicate"), IMAGE),
    ("MatMul", F.linear, X, MATRIX, rand(5)),
    ("BatchMatMul", lambda x, y: x @ y.mT, X, Y),
    (
        "Cdist CdistGrad",
        lambda x, y: [
            torch.cdist(x.contiguous(), y[0].contiguous(), p) for p in (1, 2, 3, torch.inf)
        ],
        X,
        Y,
    ),
    ("GatherV2 EmbeddingDenseGrad", lambda w, i: F.embedding(i, w, 1), MATRIX, INDEX),
    ("MseLoss MseLossGrad", F.mse_loss, X, Y),
    ("LpLoss L1LossGrad", lambda x, y: F.l1_loss(x, y, reduction="sum"), X, Y),
    ("SmoothL1LossV2 SmoothL1LossGradV2", lambda x, y: F.smooth_l1_loss(x, y, beta=2), X, Y),
    ("SoftMarginLoss SoftMarginLossGrad", lambda x, m: F.soft_margin_loss(x, m * 2.0 - 1), Y, MASK),
    (
        "BinaryCrossEntropy BinaryCrossEntropyGrad",
        lambda x, m: F.binary_cross_entropy(x, m.float()),
        SHARE,
        MASK,
    ),
    (
        "SigmoidCrossEntropyWithLogitsV2 SigmoidCrossEntropyWithLogitsGradV2",
        lambda x, m: F.binary_cross_entropy_with_logits(x, m.float()),
        Y,
        MASK,
    ),
    ("KLDiv KlDivLossGrad", lambda x, k: F.kl_div(x, (k + 1) / 4, reduction="sum"), X, SMALL),
    (
        "NLLLoss NLLLossGrad LogSoftmaxV2 LogSoftmaxGrad",
        lambda x, k: F.cross_entropy(x, k, ignore_index=2),
        MATRIX,
        CLASSES,
    ),
    (
        "CTCLossV2 CTCLossV2Grad",
        lambda x, k: F.ctc_loss(x.log_softmax(2), k, [7, 6], [3, 2]),
        rand(7, 2, 5),
        torch.tensor([[1, 2, 2], [4, 3, 0]]),
    ),
    ("SoftmaxV2 SoftmaxGrad", lambda x: x.softmax(1), X),
    (
        "BNTrainingReduce BNTrainingUpdate BNTrainingUpdateGrad BNTrainingReduceGrad",
        batch_norm(True),
        IMAGE,
        rand(4),
        rand(4),
    ),
    (
        "BN3DTrainingReduce BN3DTrainingUpdate BN3DTrainingUpdateGrad BN3DTrainingReduceGrad",
        batch_norm(True),
        VOLUME,
        rand(3),
        rand(3),
    ),
    ("BNInfer BNInferGrad", batch_norm(False), IMAGE, rand(4), rand(4)),
    (
        "LayerNorm LayerNormGrad",
        lambda x, w, b: F.layer_norm(x, (4, 6), w, b),
        X,
        rand(4, 6),
        rand(4, 6),
    ),
    (
        "Conv2D Conv2DBackpropInput Conv2DBackpropFilter",
        lambda *v: F.conv2d(*v, (2, 1), (1, 2), (1, 2), 2),
        IMAGE,
        rand(6, 2, 3, 2),
        rand(6),
    ),
    (
        "Conv2DTranspose",
        lambda *v: F.conv_transpose2d(*v, 2, 1, (1, 0)),
        IMAGE,
        rand(4, 3, 3, 3),
        rand(3),
    ),
    (
        "Conv3D Conv3DBackpropInput Conv3DBackpropFilter",
        lambda *v: F.conv3d(*v, (1, 2, 1), (1, 0, 1)),
        VOLUME,
        rand(2, 3, 3, 2, 2),
        rand(2),
    ),
    (
        "Conv3DTranspose",
        lambda *v: F.conv_transpose3d(*v, 2, 1),
        VOLUME,
        rand(3, 2, 3, 3, 3),
        rand(2),
    ),
    ("MaxPoolWithArgmaxV1 MaxPoolGradWithArgmaxV1", lambda x: F.max_pool2d(x, 3, 2, 1), IMAGE),
    ("MaxPool3D MaxPool3DGrad", lambda x: F.max_pool3d(x, 2, 2, ceil_mode=True), VOLUME),
    ("AvgPoolV2 AvgPoolV2Grad", lambda x: F.avg_pool2d(x, 3, 2, 1), IMAGE),
    (
        "AvgPool3D AvgPool3DGrad",
        lambda x: F.avg_pool3d(x, 3, 2, 1, count_include_pad=False),
        VOLUME,
    ),
    ("AdaptiveAvgPool2d AdaptiveAvgPool2dGrad", lambda x: F.adaptive_avg_pool2d(x, (3, 4)), IMAGE),
    ("Im2col Col2im", lambda x: F.unfold(x, (2, 3), (2, 1), (1, 2), 2), IMAGE),
    ("ResizeNearestNeighborV2 ResizeNearestNeighborV2Grad", resized("nearest", (9, 4)), IMAGE),
    *[
        (
            "ResizeBilinearV2 ResizeBilinearV2Grad",
            resized("bilinear", (9, 4), align_corners=a),
            IMAGE,
        )
        for a in (False, True)
    ],
    *[("ResizeD ResizeGradD", resized("linear", 9, align_corners=a), X) for a in (False, True)],
    *[
        ("ResizeD ResizeGradD", resized("bicubic", (9, 4), align_corners=a), IMAGE)
        for a in (False, True)
    ],
    ("UpsampleNearest3d UpsampleNearest3dGrad", resized("nearest", (7, 4, 8)), VOLUME),
    ("UpsampleTrilinear3d UpsampleTrilinear3dGrad", resized("trilinear", (7, 4, 8)), VOLUME),
    ("AffineGrid", lambda x: F.affine_grid(x, (2, 1, 3, 4), False), rand(2, 2, 3)),
    (
        "GridSampler2D GridSampler2DGrad",
        lambda x, g: F.grid_sample(x, g, "bilinear", "border", False),
        IMAGE,
        rand(2, 3, 2, 2) / 2,
    ),
    (
        "GridSampler3D GridSampler3DGrad",
        lambda x, g: F.grid_sample(x, g, align_corners=True),
        VOLUME,
        rand(2, 3, 2, 2, 3) / 2,
    ),
)
def test_gradients(row):
    check(*row, grad=True, tolerance=2e-4)


@pytest.mark.parametrize(
    ("draw", "mean", "deviation"),
    [
        (lambda x: x.uniform_(1, 3), 2, 3**-0.5),
        (lambda x: x.normal_(1, 2), 1, 2),
        (lambda x: x.bernoulli_(0.2), 0.2, 0.4),
        (lambda x: F.dropout(x, 0.2), 1, 0.5),
        (lambda x: torch.ops.npu.dropout_with_byte_mask(x, 0.2, True), 1, 0.5),
        (lambda x: torch.randperm(len(x), device="npu") / len(x), 0.5, 12**-0.5),
        (lambda x: torch.multinomial(x[:2].cumsum(0), len(x), True).float(), 2 / 3, 2**0.5 / 3),
    ],
)
def test_draws(draw, mean, deviation):
    first, second = (draw(torch.ones(20000).npu()).cpu() for _ in range(2))
    assert not torch.equal(first, second)
    assert_close([first.mean(), first.std()], list(torch.tensor([mean, deviation]).float()), 0.03)


def with_weights(module):
    def run(x, *weights):
        named = dict(zip(dict(module.named_parameters()), weights, strict=True))
        return torch.func.functional_call(copy.deepcopy(module).to(weights[0].device), named, (x,))

    return run


@pytest.mark.parametrize(
    ("module", "shape"),
    [
        (nn.GRU(5, 6), (4, 3, 5)),
        (nn.GRU(5, 6, 2, bias=False, batch_first=True, bidirectional=True), (3, 4, 5)),
        (nn.LSTM(5, 6, 2), (4, 3, 5)),
        (nn.LSTM(5, 6, 3, bias=False, batch_first=True, bidirectional=True), (3, 4, 5)),
        (nn.LSTMCell(5, 6), (3, 5)),
    ],
    ids=repr,
)
@pytest.mark.parametrize("compiles", [False, True])
def test_recurrent_layers(module, shape, compiles):
    torch.npu.set_compile_mode(jit_compile=compiles)

    compare(with_weights(module), rand(*shape), *module.parameters(), grad=True, tolerance=1e-4)


def test_an_lstm_over_packed_sequences():
    """torch-npu misplaces the gradients of the packed input and of a reversed last state."""
    module, x = nn.LSTM(5, 6, 2, bidirectional=True), rand(4, 3, 5)

    def run(*weights):
        packed = nn.utils.rnn.pack_padded_sequence(x.to(weights[0].device), torch.tensor([4, 2, 1]))
        y, states = with_weights(module)(packed, *weights)
        return nn.utils.rnn.pad_packed_sequence(y)[0], [state.detach() for state in states]

    compare(run, *module.parameters(), grad=True, tolerance=1e-4)


def test_large_workspaces_are_used_again():
    """Several are queued at once, and each is larger or smaller than the one before."""
    rows = [rand(count, 96) for count in (80, 130, 90, 160, 80)]
    compare(lambda *rows: [torch.cdist(x, x + 1, 1) for x in rows], *rows, tolerance=1e-4)


def test_an_output_that_is_part_of_a_tensor():
    compare(lambda x, i, v: x.index_copy(0, i, v[:2]), X, torch.tensor([2, 0]), Y)
