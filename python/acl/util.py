"""Between addresses and Python's objects, and threads for callbacks. Only arrays need NumPy."""

from __future__ import annotations

import ctypes
import math
import threading
from collections.abc import Callable, Sequence
from typing import Any

from ._binding import POINTER, to_c

_NUMPY_TYPES = dict([*enumerate("?bBhHiIlLqQfdgFDG"), (23, "e")])  # by NumPy's own numbers
_threads: dict[int, threading.Thread] = {}


def bytes_to_ptr(data: bytes) -> int:
    """The address holds as long as `data` lives."""
    if not isinstance(data, bytes):
        raise TypeError(f"data is a {type(data).__name__}, but must be bytes")
    return ctypes.cast(ctypes.c_char_p(data), POINTER).value or 0


def _memory(pointer: int, size: int) -> Any:
    if size < 0 or (size > 0 and not pointer):
        raise ValueError(f"{size} bytes at address {pointer} cannot be read")
    return (ctypes.c_char * size).from_address(to_c(POINTER, pointer).value or 0)


def ptr_to_bytes(pointer: int, size: int) -> bytes:
    """A copy of host memory."""
    return bytes(_memory(pointer, size))


def numpy_to_ptr(array: Any) -> int:
    """The address holds as long as `array` lives."""
    if not array.flags.c_contiguous:
        raise ValueError(f"array has strides {array.strides}: use numpy_contiguous_to_ptr")
    return int(array.ctypes.data)


def numpy_contiguous_to_ptr(array: Any) -> tuple[int, Any]:
    """Also gives the array that owns the address, which is a copy if `array` is not dense."""
    dense = array if array.flags.c_contiguous else array.copy()
    return numpy_to_ptr(dense), dense


def ptr_to_numpy(pointer: int, shape: Sequence[int], type_number: int) -> Any:
    """A view of host memory. `type_number` is the `num` of a NumPy type."""
    import numpy

    if type_number not in _NUMPY_TYPES:
        raise ValueError(f"type_number is {type_number}, but must be 0 to 16, or 23")
    dtype = numpy.dtype(_NUMPY_TYPES[type_number])
    memory = _memory(pointer, math.prod(shape) * dtype.itemsize)
    return numpy.frombuffer(memory, dtype).reshape(shape)


def start_thread(function: Callable[[Any], object], arguments: Any) -> tuple[int, int]:
    """Runs `function(arguments)`. The id suits acl.rt.subscribe_report."""
    thread = threading.Thread(target=function, args=(arguments,), daemon=True)
    thread.start()
    assert thread.ident
    _threads[thread.ident] = thread
    return thread.ident, 0


def stop_thread(thread_id: int) -> int:
    """Waits until the thread's function returns."""
    if thread_id not in _threads:
        raise ValueError(f"thread_id is {thread_id}, but must come from start_thread")
    _threads.pop(thread_id).join()
    return 0
