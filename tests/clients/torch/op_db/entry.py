"""Runs every sample of one entry on the CPU and on `npu`."""

import contextlib
import functools
import re
import warnings
from collections import Counter
from unittest import mock

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_utils import noncontiguous_like, set_rng_seed
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from tests.clients.torch.evidence import call_counts
from tests.clients.torch.op_db import agreement
from tests.clients.torch.op_db.outcome import ERROR, WRONG_VALUE, Failure, Outcome
from tests.clients.torch.op_db.unspecified import SPECIFIED_PART, UNINITIALISED

ENTRIES = {entry.full_name: entry for entry in op_db}
DTYPES = torch.float32, torch.int64, torch.bool
# The positions, after the input, of tensors that PyTorch wants on the host.
HOST_ARGUMENTS = {"tensor_split": {0}}

_seed = torch.manual_seed


def _is_strided(tensor):
    return tensor.layout == torch.strided


def _fills_storage(tensor):
    return tensor.is_contiguous() and tensor.nbytes == tensor.untyped_storage().nbytes()


def _copy(tensor, device, dtype=None):
    """A copy with the same strides and surroundings, which takes no operator to make."""
    tensor = tensor.detach()
    if not _is_strided(tensor) or _fills_storage(tensor):
        return tensor.to(device, dtype, copy=True)
    storage = tensor.new_empty(0).set_(tensor.untyped_storage()).to(device, dtype, copy=True)
    return storage.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def _download(tensor):
    on_host = tensor.detach().cpu()
    return on_host.resolve_conj().resolve_neg() if _is_strided(on_host) else on_host.to_dense()


def _is_differentiable(value):
    return torch.is_tensor(value) and value.requires_grad


def _sentence(error):
    """The client wraps belay's sentence in many lines, with the time and the process."""
    text = str(error).strip()
    ours = re.search(r"\bacl\w+: .*", text)
    return ours[0] if ours else f"{type(error).__name__}: {text.partition(chr(10))[0]}"


class _NoReference(Exception):
    """PyTorch itself refuses the sample on the CPU."""


class _Run:
    """One sample in one layout. Its results are lists of CPU tensors and plain values."""

    def __init__(self, entry, sample, operators):
        self.entry, self.sample, self.operators = entry, sample, operators

    @contextlib.contextmanager
    def _in_entry(self, device):
        """Surrounds the entry's own work, apart from that of placing and fetching its tensors."""
        # Reading the counters is slow, and the first call settles that the entry reaches belay.
        before = None if device == "cpu" or self.operators else call_counts()
        try:
            yield
        except Exception as error:
            if device == "cpu":
                raise _NoReference(_sentence(error)) from error
            raise
        finally:
            if before is not None:
                self.operators.update(call_counts() - before)

    def _arguments(self, device, wide):
        def place(value, device=device):
            if isinstance(value, (str, torch.device)) and str(value) == "cpu":
                return type(value)(device)
            if value is torch.float32 and wide:
                return torch.float64
            if not torch.is_tensor(value):
                return value
            dtype = torch.float64 if wide and value.dtype == torch.float32 else None
            return _copy(value, device, dtype).requires_grad_(value.requires_grad)

        def place_all(value):
            return value if isinstance(value, torch.Size) else tree_map(place, value)

        on_host = HOST_ARGUMENTS.get(self.entry.name, ())
        args = [x if i in on_host else place_all(x) for i, x in enumerate(self.sample.args)]
        kwargs = {name: place_all(value) for name, value in self.sample.kwargs.items()}
        if self.entry.is_factory_function:
            kwargs["device"] = device
        return [place_all(self.sample.input), *args], kwargs

    def _gradients(self, device, inputs, outputs, copies, observed):
        """Weighs what was observed at random. The way back to `copies` is taken on the CPU."""
        observed = [y for y in tree_leaves(observed) if _is_differentiable(y)]
        if not (inputs and observed):
            return []
        generator = torch.Generator().manual_seed(0)
        weights = [torch.randn(y.shape, generator=generator).to(y.dtype) for y in observed]
        weights = torch.autograd.grad(observed, copies, weights, allow_unused=True)
        used = [(y, w.contiguous().to(y.device)) for y, w in zip(outputs, weights) if w is not None]
        with self._in_entry(device):
            gradients = torch.autograd.grad(
                [y for y, _ in used], inputs, [w for _, w in used], allow_unused=True
            )
        return [
            torch.zeros(x.shape, dtype=x.dtype) if gradient is None else _download(gradient)
            for x, gradient in zip(inputs, gradients)
        ]

    def results(self, device, wide=False):
        """Yields the outputs with the arguments as they were left, then the gradients."""
        args, kwargs = self._arguments(device, wide)
        tensors = [x for x in tree_leaves((args, kwargs)) if torch.is_tensor(x)]
        inputs = [x for x in tensors if x.requires_grad]
        with self._in_entry(device):
            result = self.entry(*args, **kwargs)
        if describe := UNINITIALISED.get(self.entry.name):
            result = describe(self.sample, result)

        copy = tree_map_only(
            torch.Tensor, lambda y: _download(y).requires_grad_(y.requires_grad), result
        )
        specified = SPECIFIED_PART.get(self.entry.name)
        observed = specified(self.sample, copy) if specified else copy
        leaves = tree_leaves(observed) + tensors
        yield [_download(value) if torch.is_tensor(value) else value for value in leaves]

        outputs, copies = (list(filter(_is_differentiable, tree_leaves(y))) for y in (result, copy))
        if outputs and not specified:
            observed = self.sample.output_process_fn_grad(copy)
        yield self._gradients(device, inputs, outputs, copies, observed)

    def reference(self, wide=False):
        """The stages that the CPU can run, and why it cannot run the rest."""
        stages = []
        try:
            for stage in self.results("cpu", wide):
                stages.append(stage)
        except _NoReference as refusal:
            return stages, str(refusal)
        return stages, None

    def differences(self, expected, is_random):
        """Yields the differences of each stage."""
        if is_random:
            references = [self.reference()[0] for _ in range(agreement.DRAWS)]
            draws = [self.results("npu") for _ in range(agreement.DRAWS)]
            for wanted in zip(*references):
                yield agreement.distribution_differences([next(draw) for draw in draws], wanted)
            return
        exact = functools.cache(lambda: self.reference(wide=True)[0] + [None, None])
        for stage, (wanted, actual) in enumerate(zip(expected, self.results("npu"))):
            yield agreement.differences(actual, wanted, lambda stage=stage: exact()[stage])


def _check_run(run, where, outcome, note_place):
    note_place(f"{where}, on the CPU")
    _seed(0)
    state = torch.get_rng_state()
    expected, refusal = run.reference()
    outcome.refusals += [f"{where}: {refusal}"] if refusal else []
    outcome.compared += bool(expected)
    differences = run.differences(expected, is_random=not state.equal(torch.get_rng_state()))
    for stage in ("result", "gradient")[: len(expected)]:
        note_place(place := f"{where}, {stage}")
        try:
            kind, details = WRONG_VALUE, list(next(differences))
        except Exception as error:
            kind, details = ERROR, [_sentence(error)]
            if refusal := re.match(r"(.*)\. The \w+ refuses this, ", details[0]):
                outcome.chip_refusals.append(refusal[1])
                return
        outcome.failures += [Failure(kind, place, text, run.sample.summary()) for text in details]
        if kind == ERROR:
            return


def _strided(value):
    return noncontiguous_like(value) if torch.is_tensor(value) and _is_strided(value) else value


def _samples(entry, dtype):
    set_rng_seed(0)
    grad = dtype == torch.float32 and dtype in entry.supported_backward_dtypes("cpu")
    for index, sample in enumerate(list(entry.sample_inputs("cpu", dtype, requires_grad=grad))):
        yield f"sample {index}", sample
        if any(map(torch.is_tensor, tree_leaves((sample.input, sample.args, sample.kwargs)))):
            yield f"sample {index} strided", sample.transform(_strided)


def check_entry(name, note_place):
    """Runs in a process of its own, whose settings it changes."""
    warnings.simplefilter("ignore")
    warnings.filterwarnings("default", message=".*run on the CPU")
    torch.set_num_threads(1)
    entry, outcome, operators = ENTRIES[name], Outcome(name), Counter()
    samples = [
        (f"{str(dtype).removeprefix('torch.')} {label}", sample)
        for dtype in DTYPES
        if dtype in entry.supported_dtypes("cpu")
        for label, sample in _samples(entry, dtype)
    ]
    # The database seeds a random operator alike at each call, but a distribution takes many draws.
    with (
        mock.patch("torch.manual_seed", lambda seed: None),
        mock.patch("torch.testing._utils.freeze_rng_state", contextlib.nullcontext),
    ):
        for where, sample in samples:
            _check_run(_Run(entry, sample, operators), where, outcome, note_place)
    outcome.operators = sorted(operators)
    return outcome
