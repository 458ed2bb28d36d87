"""Makes a Python function of a C one, from the kinds of its parameters."""

from __future__ import annotations

import ctypes
import numbers
import operator
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

library = ctypes.CDLL("libbelay.so")  # it has the functions of all the vendor's libraries

INT = ctypes.c_int
UINT32 = ctypes.c_uint32
UINT64 = ctypes.c_uint64
SIZE = ctypes.c_size_t
POINTER = ctypes.c_void_p
TEXT = ctypes.c_char_p


@dataclass(frozen=True)
class Out:
    """A pointer to a result, which the caller does not pass."""

    c_type: Any


@dataclass(frozen=True)
class Array:
    """A list, which C takes as its length and then its address."""

    c_type: Any
    has_length: bool = True


def to_c(c_type: Any, value: Any) -> Any:
    """Unlike ctypes, it does not wrap an integer that is too large."""
    if c_type is TEXT:
        return TEXT(None if value is None else os.fsencode(value))
    if c_type is ctypes.c_float and isinstance(value, numbers.Real):
        return c_type(float(value))
    number = 0 if value is None and c_type is POINTER else operator.index(value)
    if (c_type(number).value or 0) != number:
        raise OverflowError(f"it does not fit {c_type.__name__}")
    return c_type(number)


def from_c(c_type: Any, value: Any) -> Any:
    if c_type is TEXT:
        return None if value is None else os.fsdecode(value)
    return (value or 0) if c_type is POINTER else value


def c_arguments(kind: Any, value: Any) -> list[Any]:
    if not isinstance(kind, Array):
        return [to_c(kind, value)]
    items = [to_c(kind.c_type, item) for item in value]
    return [INT(len(items))] * kind.has_length + [(kind.c_type * len(items))(*items)]


def bind(name: str, *kinds: Any, result: Any = INT) -> Callable[..., Any]:
    count = sum(not isinstance(kind, Out) for kind in kinds)

    function = library[name]
    function.restype = result

    def call(*given: Any) -> Any:
        if len(given) != count:
            raise TypeError(f"{name} takes {count} arguments, but got {len(given)}")
        values = enumerate(given, 1)
        arguments, outputs = [], []
        for kind in kinds:
            if isinstance(kind, Out):
                outputs.append(kind.c_type())
                arguments.append(ctypes.byref(outputs[-1]))
                continue
            position, value = next(values)
            try:
                arguments += c_arguments(kind, value)
            except (TypeError, OverflowError) as error:
                raise type(error)(f"{name}: argument {position} is {value!r}: {error}") from None
        code = from_c(result, function(*arguments))
        return (*(from_c(type(cell), cell.value) for cell in outputs), code) if outputs else code

    call.__name__ = call.__qualname__ = name
    return call
