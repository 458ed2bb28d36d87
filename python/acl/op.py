"""Single operators by type name, and their attributes: acl/acl_op.h and acl_op_compiler.h."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence

from ._binding import INT, POINTER, TEXT, Array, bind

create_attr = bind("aclopCreateAttr", result=POINTER)
destroy_attr = bind("aclopDestroyAttr", POINTER, result=None)
set_attr_bool = bind("aclopSetAttrBool", POINTER, TEXT, ctypes.c_uint8)
set_attr_int = bind("aclopSetAttrInt", POINTER, TEXT, ctypes.c_int64)
set_attr_float = bind("aclopSetAttrFloat", POINTER, TEXT, ctypes.c_float)
set_attr_string = bind("aclopSetAttrString", POINTER, TEXT, TEXT)
set_attr_data_type = bind("aclopSetAttrDataType", POINTER, TEXT, INT)
set_attr_list_bool = bind("aclopSetAttrListBool", POINTER, TEXT, Array(ctypes.c_uint8))
set_attr_list_int = bind("aclopSetAttrListInt", POINTER, TEXT, Array(ctypes.c_int64))
set_attr_list_float = bind("aclopSetAttrListFloat", POINTER, TEXT, Array(ctypes.c_float))

_OPERANDS = Array(POINTER), Array(POINTER, has_length=False)
_execute = bind(
    "aclopCompileAndExecute",
    *(TEXT, *_OPERANDS, *_OPERANDS, POINTER, INT, INT, TEXT, POINTER),
)


def execute_v2(
    op_type: str,
    input_descs: Sequence[int],
    inputs: Sequence[int],
    output_descs: Sequence[int],
    outputs: Sequence[int],
    attr: int,
    stream: int,
) -> int:
    """Queues the operator. It needs no compiled model."""
    for name, descs, buffers in ("input", input_descs, inputs), ("output", output_descs, outputs):
        if len(descs) != len(buffers):
            raise ValueError(
                f"there are {len(descs)} {name} descriptions for {len(buffers)} buffers"
            )
    operands = input_descs, inputs, output_descs, outputs
    return int(_execute(op_type, *operands, attr, 0, 0, None, stream))


execute = execute_v2
