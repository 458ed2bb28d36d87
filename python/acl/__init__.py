"""The toolkit's Python face of AscendCL.

Handles and addresses are integers. A call that has results gives them first, and then its code:
`pointer, code = acl.rt.malloc(size, 0)`. One that has none gives the code alone. An argument of the
wrong type raises TypeError, and one that its C type cannot hold raises OverflowError.
"""

from __future__ import annotations

import ctypes
import inspect

from . import op, rt, util
from ._binding import INT, POINTER, SIZE, TEXT, UINT32, Array, Out, bind, library

__all__ = ["op", "rt", "util"]

_init = bind("aclInit", TEXT)

finalize = bind("aclFinalize")
get_version = bind("aclrtGetVersion", Out(INT), Out(INT), Out(INT))
get_soc_name = bind("aclrtGetSocName", result=TEXT)
get_recent_err_msg = bind("aclGetRecentErrMsg", result=TEXT)
get_device_capability = bind("aclGetDeviceCapability", UINT32, INT, Out(ctypes.c_int64))

data_type_size = bind("aclDataTypeSize", INT, result=SIZE)
float16_to_float = bind("aclFloat16ToFloat", ctypes.c_uint16, result=ctypes.c_float)
float_to_float16 = bind("aclFloatToFloat16", ctypes.c_float, result=ctypes.c_uint16)

create_data_buffer = bind("aclCreateDataBuffer", POINTER, SIZE, result=POINTER)
update_data_buffer = bind("aclUpdateDataBuffer", POINTER, POINTER, SIZE)
destroy_data_buffer = bind("aclDestroyDataBuffer", POINTER)
get_data_buffer_addr = bind("aclGetDataBufferAddr", POINTER, result=POINTER)
get_data_buffer_size_v2 = bind("aclGetDataBufferSizeV2", POINTER, result=SIZE)
get_data_buffer_size = get_data_buffer_size_v2

create_tensor_desc = bind("aclCreateTensorDesc", INT, Array(ctypes.c_int64), INT, result=POINTER)
destroy_tensor_desc = bind("aclDestroyTensorDesc", POINTER, result=None)
get_tensor_desc_type = bind("aclGetTensorDescType", POINTER)
get_tensor_desc_format = bind("aclGetTensorDescFormat", POINTER)
get_tensor_desc_size = bind("aclGetTensorDescSize", POINTER, result=SIZE)
get_tensor_desc_element_count = bind("aclGetTensorDescElementCount", POINTER, result=SIZE)
get_tensor_desc_num_dims = bind("aclGetTensorDescNumDims", POINTER, result=SIZE)
get_tensor_desc_dim_v2 = bind("aclGetTensorDescDimV2", POINTER, SIZE, Out(ctypes.c_int64))
get_tensor_desc_name = bind("aclGetTensorDescName", POINTER, result=TEXT)
set_tensor_desc_name = bind("aclSetTensorDescName", POINTER, TEXT, result=None)
set_tensor_format = bind("aclSetTensorFormat", POINTER, INT)
set_tensor_shape = bind("aclSetTensorShape", POINTER, Array(ctypes.c_int64))
set_tensor_place_ment = bind("aclSetTensorPlaceMent", POINTER, INT)


def init(config_path: str | None = None) -> int:
    return int(_init(config_path))


def app_log(level: int, message: str) -> None:
    caller = inspect.stack(0)[1]
    where = caller.function.encode(), caller.filename.encode(), caller.lineno
    library.aclAppLog(level, *where, b"%s", message.encode())
