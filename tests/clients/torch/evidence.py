"""Finds out where the work ran: belay counts its calls, and torch-npu warns if it uses the CPU."""

import ctypes
import functools
import itertools
import re
from collections import Counter


class _Operator(ctypes.Structure):
    """The start of belay_operator."""

    _fields_ = [
        ("name", ctypes.c_char_p),
        ("params", ctypes.c_void_p),
        ("param_count", ctypes.c_int32),
        ("reserved_flags", ctypes.c_uint32),
        ("plan", ctypes.c_void_p),
        ("summary", ctypes.c_char_p),
        ("types", ctypes.c_char_p),
        ("call_count", ctypes.POINTER(ctypes.c_uint64)),
    ]


@functools.cache
def library():
    return ctypes.CDLL("libbelay.so")


@functools.cache
def _counters():
    count = ctypes.c_size_t()
    list_operators = library()["belay_operators"]
    list_operators.restype = ctypes.POINTER(ctypes.POINTER(_Operator))
    operators = [row.contents for row in list_operators(ctypes.byref(count))[: count.value]]
    return {operator.name.decode(): operator.call_count.contents for operator in operators}


def call_counts():
    """How often this process has begun each exported operator."""
    return Counter({name: counter.value for name, counter in _counters().items()})


def aclop_counts():
    """The same for each type of legacy operator."""
    row_at = library()["belay_private_aclop_row"]
    row_at.restype = ctypes.POINTER(_Operator)
    counts = Counter()
    for row in itertools.takewhile(bool, map(row_at, map(ctypes.c_size_t, itertools.count()))):
        counts[row.contents.name.decode()] += row.contents.call_count.contents.value
    return counts


def cpu_fallbacks(log):
    """What torch-npu says in `log` that it ran on the CPU. It says so once in a process."""
    found = set()
    for line in log.splitlines():
        if re.search("fall ?back to run on the CPU", line):
            name = re.search(r"aten::[\w.]+|aclnn\w+", line)
            found.add(name[0] if name else line)
    return sorted(found)
