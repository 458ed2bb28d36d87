"""Other engines, running a model that was written for PyTorch."""

import importlib
import io
import os
import warnings
from typing import Any

import torch

from bench.cases.native import Run
from bench.cases.operators import looped


def onnx_runtime(model: Any, *inputs: Any) -> Run:
    """The model in ONNX Runtime, with every optimization and as many threads as PyTorch has."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read as the library loads
    runtime = importlib.import_module("onnxruntime")
    runtime.disable_telemetry_events()
    exported = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model.eval(), inputs, exported, dynamo=False)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = runtime.InferenceSession(exported.getvalue(), options, ["CPUExecutionProvider"])
    feed = {slot.name: x.numpy() for slot, x in zip(session.get_inputs(), inputs)}
    return looped("cpu", lambda: session.run(None, feed))
