"""Recurrent networks and their gradients, against CPU PyTorch."""

import pytest
import torch
from harness import aclnn, assert_close, compare, fails, rand
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

STEPS, BATCH, WIDTH, HIDDEN = 5, 3, 4, 19


class Network:
    """Random operands for torch.lstm (four gates) or torch.gru (three)."""

    def __init__(self, gates, layers=1, bidirectional=False, biases=True, batch_first=False):
        directions = 1 + bidirectional
        self.passes = layers * directions
        self.options = (biases, layers, 0.0, True, bidirectional, batch_first)
        self.x = rand(*((BATCH, STEPS) if batch_first else (STEPS, BATCH)), WIDTH)
        self.state = [rand(self.passes, BATCH, HIDDEN) / 3 for _ in range(gates - 2)]
        self.params = []
        for index in range(self.passes):
            width = WIDTH if index < directions else directions * HIDDEN
            shapes = [(width,), (HIDDEN,), *[()] * 2 * biases]
            self.params += [rand(gates * HIDDEN, *shape) / 8 for shape in shapes]

    def saved(self, count):
        return [list(torch.empty(self.passes, STEPS, BATCH, HIDDEN)) for _ in range(count)]

    def reference(self):
        """The results, random gradients for them, and the gradients of x, the state and params."""
        inputs = [t.clone().requires_grad_() for t in [self.x, *self.state, *self.params]]
        if len(self.state) == 2:
            results = torch.lstm(inputs[0], inputs[1:3], inputs[3:], *self.options)
        else:
            results = torch.gru(inputs[0], inputs[1], inputs[2:], *self.options)
        incoming = [rand(*result.shape) for result in results]
        return results, incoming, torch.autograd.grad(results, inputs, incoming)


def blank(tensors):
    return [torch.empty(tensor.shape) for tensor in tensors]


FORMS = [
    {},
    {"layers": 3, "bidirectional": True},
    {"layers": 2, "biases": False, "batch_first": True},
]


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_lstm(form):
    net = Network(4, **form)
    results, incoming, gradients = net.reference()
    outputs, saved = blank(results), net.saved(7)
    aclnn.LSTM(net.x, net.params, net.state, None, *net.options, *outputs, *saved)
    assert_close(outputs, results)
    got = blank(gradients)
    aclnn.LstmBackward(
        *(net.x, net.state, net.params, *incoming, *saved, None),
        *(*net.options, None, *got[:3], got[3:]),
    )
    assert_close(got, gradients)


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_gru(form):
    net = Network(3, **form)
    results, incoming, gradients = net.reference()
    outputs, saved = blank(results), net.saved(5)
    aclnn.GRU(net.x, net.params, *net.state, None, *net.options, *outputs, *saved)
    assert_close(outputs, results)
    got = blank(gradients)
    aclnn.GRUBackward(
        *(net.x, net.params, *net.state, *incoming, *saved, None),
        *(*net.options[:2], *net.options[4:], *got[:2], got[2:]),
    )
    assert_close(got, gradients)


@pytest.mark.parametrize("batch_first", [False, True])
def test_lstm_through_torch(batch_first):
    net = Network(4, batch_first=batch_first)
    compare(torch.lstm, net.x, net.state, net.params, *net.options, grad=True)
    compare(
        lambda *args: torch.lstm(*args)[0], net.x, net.state, net.params, *net.options, grad=True
    )
    halves = [[t.half() for t in tensors] for tensors in (net.state, net.params)]
    compare(torch.lstm, net.x.half(), *halves, True, 1, 0.0, False, False, batch_first)


@pytest.mark.parametrize("bidirectional", [False, True])
def test_lstm_over_sequences_of_several_lengths(bidirectional):
    net, lengths = Network(4, layers=2, bidirectional=bidirectional), [5, 3, 1]
    inputs = [t.clone().requires_grad_() for t in [net.x, *net.state, *net.params]]
    packed = pack_padded_sequence(inputs[0], lengths)
    y, *states = torch.lstm(*packed[:2], inputs[1:3], inputs[3:], *net.options[:-1])
    results = [pad_packed_sequence(packed._replace(data=y))[0], *states]
    incoming = [rand(*result.shape) for result in results]
    gradients = torch.autograd.grad(results, inputs, incoming)

    net.x[3:, 1:] = torch.nan
    x, sizes = net.x.flatten(0, 1), packed.batch_sizes
    outputs, saved, got = blank(results), net.saved(7), blank(gradients)
    aclnn.LSTM(x, net.params, net.state, sizes, *net.options, *outputs, *saved)
    assert_close(outputs, results)
    aclnn.LstmBackward(
        *(x, net.state, net.params, *incoming, *saved, sizes),
        *(*net.options, None, got[0].flatten(0, 1), *got[1:3], got[3:]),
    )
    assert_close(got, gradients)
    with fails("input has 15 rows"):
        aclnn.LSTM(x, net.params, net.state, sizes[:4], *net.options, *outputs, *saved)


def test_packed_sequences_through_torch():
    lstm = torch.nn.LSTM(WIDTH, HIDDEN)

    def run(x):
        y, states = lstm.to(x.device)(pack_padded_sequence(x, [5, 3, 1]))
        return pad_packed_sequence(y)[0], states

    compare(run, rand(STEPS, BATCH, WIDTH))


@pytest.mark.parametrize("biases", [False, True])
def test_lstm_cell(biases):
    # torch-npu sends torch.lstm_cell itself to a legacy operator.
    def fused(x, state, w_ih, w_hh, *rest):
        parts = x @ w_ih.T, state[0] @ w_hh.T
        return torch.ops.aten._thnn_fused_lstm_cell(*parts, state[1], *rest)[:2]

    net = Network(4, biases=biases)
    state = [s[0] for s in net.state]
    compare(fused, net.x[0], state, *net.params, grad=True, reference=torch.lstm_cell)


def test_bad_input():
    net = Network(3, layers=2)
    outputs = [torch.empty(STEPS, BATCH, HIDDEN), *blank(net.state)]

    def run(params=net.params, batch_sizes=None, dropout=0.0, saved=5 * [None]):
        options = (True, 2, dropout, True, False, False)
        aclnn.GRU(net.x, params, *net.state, batch_sizes, *options, *outputs, *saved)

    with fails("params has 7 tensors, but must have 8"):
        run(params=net.params[:-1])
    with fails("params"):
        run(params=net.params[:4] * 2)
    with fails("batchSizes"):
        run(batch_sizes=torch.tensor([3, 3]))
    with fails("dropout is 0.5"):
        run(dropout=0.5)
    with fails("hOut has 0 tensors"):
        run()
