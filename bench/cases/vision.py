"""Convolutional networks and their layers. The weights are random."""

import functools
from typing import Any

import torch
from torch import nn

from bench.cases import peers
from bench.cases.native import Run
from bench.cases.operators import looped, values
from tests.clients.torch.resnet import ResNet18


def unit(inputs: int, outputs: int, taps: int = 1, stride: int = 1, groups: int = 1) -> list[Any]:
    convolution = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, groups=groups, bias=False)
    return [convolution, nn.BatchNorm2d(outputs)]


class Residual(nn.Module):  # type: ignore[misc]
    def __init__(self, body: list[Any], shortcut: list[Any]) -> None:
        super().__init__()
        self.body, self.shortcut = nn.Sequential(*body), nn.Sequential(*shortcut)

    def forward(self, x: Any) -> Any:
        return self.body(x).add_(self.shortcut(x))


def classifier(layers: list[Any], width: int) -> Any:
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 1000))


def resnet50() -> Any:
    relu, inputs = nn.ReLU(inplace=True), 64
    layers = [*unit(3, inputs, 7, 2), relu, nn.MaxPool2d(3, 2, 1)]
    for width, count, first_stride in ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)):
        for stride in [first_stride] + [1] * (count - 1):
            outputs = 4 * width
            body = [*unit(inputs, width), relu, *unit(width, width, 3, stride), relu]
            shortcut = [] if inputs == outputs else unit(inputs, outputs, 1, stride)
            layers += [Residual(body + unit(width, outputs), shortcut), relu]
            inputs = outputs
    return classifier(layers, inputs)


def mobilenet_v2() -> Any:
    relu, inputs = nn.ReLU6(inplace=True), 16
    layers = [*unit(3, 32, 3, 2), relu, *unit(32, 32, 3, groups=32), relu, *unit(32, inputs)]
    stages = ((24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))
    for outputs, count, first_stride in stages:
        for stride in [first_stride] + [1] * (count - 1):
            wide = 6 * inputs
            body = [*unit(inputs, wide), relu, *unit(wide, wide, 3, stride, wide), relu]
            body += unit(wide, outputs)
            layers += [Residual(body, [])] if inputs == outputs else body
            inputs = outputs
    return classifier([*layers, *unit(inputs, 1280), relu], 1280)


NETWORKS = {"ResNet-18": ResNet18, "ResNet-50": resnet50, "MobileNetV2": mobilenet_v2}


def network(device: str, name: str, images: int) -> tuple[Any, Any]:
    torch.manual_seed(0)
    model = NETWORKS[name]().eval().requires_grad_(False).to(device)
    return model, values(device, images, 3, 224, 224)


@functools.lru_cache(maxsize=1)  # neighbouring rows share it, and exporting takes seconds
def on_onnx_runtime(name: str, images: int) -> Run:
    return peers.onnx_runtime(*network("cpu", name, images))


def forward(engine: str, name: str, images: int) -> Run:
    """`engine` is "onnx", a device, or "graph" for a graph that is captured on "npu"."""
    if engine == "onnx":
        return on_onnx_runtime(name, images)
    device = "npu" if engine == "graph" else engine
    model, batch = network(device, name, images)
    if engine != "graph":
        return looped(device, lambda: model(batch))
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        model(batch)
    return looped(device, graph.replay)


def layer(device: str, images: int, side: int, *shape: int) -> Run:
    """One convolution, with `shape` as `unit` takes it. oneDNN gets the layout that suits it."""
    layout = torch.channels_last if device == "cpu" else torch.contiguous_format
    convolution = unit(*shape)[0].requires_grad_(False).to(device, memory_format=layout)
    x = values(device, images, shape[0], side, side).contiguous(memory_format=layout)
    return looped(device, lambda: convolution(x))
