"""Trains a small classifier with `model.npu()`, beside the same training on the CPU.

belay run -- python torch_demo.py
"""

import copy
import sys

import torch
import torch_npu  # noqa: F401  (adds the "npu" device)
from torch import nn

STEPS = 100


def train(model, points, labels):
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    losses = []
    for _ in range(STEPS):
        loss = nn.functional.cross_entropy(model(points), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def main():
    torch.manual_seed(0)
    points = torch.randn(512, 2)
    labels = (points.norm(dim=1) * 1.5).long().clamp(max=3)  # four rings
    layers = [nn.Linear(2, 64), nn.SiLU(), nn.LayerNorm(64), nn.Linear(64, 64), nn.SiLU()]
    model = nn.Sequential(*layers, nn.Linear(64, 4))

    on_npu = train(copy.deepcopy(model).npu(), points.npu(), labels.npu())
    on_cpu = train(model, points, labels)

    print(f"torch {torch.__version__} on {torch.npu.get_device_name()}")
    print("step  loss on npu  loss on cpu")
    for step in (*range(0, STEPS, 20), STEPS - 1):
        print(f"{step:4}  {on_npu[step]:11.6f}  {on_cpu[step]:11.6f}")
    agree = all(abs(a - b) <= 1e-3 * b for a, b in zip(on_npu, on_cpu))
    print("The two agree within 0.1% at every step." if agree else "The two DIFFER.")
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
