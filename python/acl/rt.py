"""The runtime. Each function is the one of acl/acl_rt.h that it is bound to."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Callable
from typing import Any

from ._binding import INT, POINTER, SIZE, UINT32, UINT64, Out, bind

get_device_count = bind("aclrtGetDeviceCount", Out(UINT32))
set_device = bind("aclrtSetDevice", INT)
get_device = bind("aclrtGetDevice", Out(INT))
reset_device = bind("aclrtResetDevice", INT)
reset_device_force = bind("aclrtResetDeviceForce", INT)
synchronize_device = bind("aclrtSynchronizeDevice")
synchronize_device_with_timeout = bind("aclrtSynchronizeDeviceWithTimeout", INT)
get_run_mode = bind("aclrtGetRunMode", Out(INT))
device_can_access_peer = bind("aclrtDeviceCanAccessPeer", Out(INT), INT, INT)
device_enable_peer_access = bind("aclrtDeviceEnablePeerAccess", INT, UINT32)
device_disable_peer_access = bind("aclrtDeviceDisablePeerAccess", INT)
set_device_sat_mode = bind("aclrtSetDeviceSatMode", INT)
get_device_sat_mode = bind("aclrtGetDeviceSatMode", Out(INT))
set_op_execute_time_out = bind("aclrtSetOpExecuteTimeOut", UINT32)
set_op_wait_timeout = bind("aclrtSetOpWaitTimeout", UINT32)

create_context = bind("aclrtCreateContext", Out(POINTER), INT)
destroy_context = bind("aclrtDestroyContext", POINTER)
set_context = bind("aclrtSetCurrentContext", POINTER)
_get_context = bind("aclrtGetCurrentContext", Out(POINTER))

create_stream = bind("aclrtCreateStream", Out(POINTER))
create_stream_with_config = bind("aclrtCreateStreamWithConfig", Out(POINTER), UINT32, UINT32)
destroy_stream = bind("aclrtDestroyStream", POINTER)
destroy_stream_force = bind("aclrtDestroyStreamForce", POINTER)
synchronize_stream = bind("aclrtSynchronizeStream", POINTER)
synchronize_stream_with_timeout = bind("aclrtSynchronizeStreamWithTimeout", POINTER, INT)
stream_query = bind("aclrtStreamQuery", POINTER, Out(INT))
set_stream_failure_mode = bind("aclrtSetStreamFailureMode", POINTER, UINT64)
set_stream_overflow_switch = bind("aclrtSetStreamOverflowSwitch", POINTER, UINT32)
get_stream_overflow_switch = bind("aclrtGetStreamOverflowSwitch", POINTER, Out(UINT32))

create_event = bind("aclrtCreateEvent", Out(POINTER))
create_event_with_flag = bind("aclrtCreateEventWithFlag", Out(POINTER), UINT32)
create_event_ex_with_flag = bind("aclrtCreateEventExWithFlag", Out(POINTER), UINT32)
destroy_event = bind("aclrtDestroyEvent", POINTER)
record_event = bind("aclrtRecordEvent", POINTER, POINTER)
reset_event = bind("aclrtResetEvent", POINTER, POINTER)
stream_wait_event = bind("aclrtStreamWaitEvent", POINTER, POINTER)
synchronize_event = bind("aclrtSynchronizeEvent", POINTER)
synchronize_event_with_timeout = bind("aclrtSynchronizeEventWithTimeout", POINTER, INT)
query_event = bind("aclrtQueryEvent", POINTER, Out(INT))
query_event_status = bind("aclrtQueryEventStatus", POINTER, Out(INT))
query_event_wait_status = bind("aclrtQueryEventWaitStatus", POINTER, Out(INT))
event_elapsed_time = bind("aclrtEventElapsedTime", Out(ctypes.c_float), POINTER, POINTER)

malloc = bind("aclrtMalloc", Out(POINTER), SIZE, INT)
malloc_align32 = bind("aclrtMallocAlign32", Out(POINTER), SIZE, INT)
malloc_cached = bind("aclrtMallocCached", Out(POINTER), SIZE, INT)
free = bind("aclrtFree", POINTER)
malloc_host = bind("aclrtMallocHost", Out(POINTER), SIZE)
free_host = bind("aclrtFreeHost", POINTER)
get_mem_info = bind("aclrtGetMemInfo", INT, Out(SIZE), Out(SIZE))

_COPY = POINTER, SIZE, POINTER, SIZE
memcpy = bind("aclrtMemcpy", *_COPY, INT)
memcpy_async = bind("aclrtMemcpyAsync", *_COPY, INT, POINTER)
memcpy2d = bind("aclrtMemcpy2d", *_COPY, SIZE, SIZE, INT)
memcpy2d_async = bind("aclrtMemcpy2dAsync", *_COPY, SIZE, SIZE, INT, POINTER)
memset = bind("aclrtMemset", POINTER, SIZE, INT, SIZE)
memset_async = bind("aclrtMemsetAsync", POINTER, SIZE, INT, SIZE, POINTER)

subscribe_report = bind("aclrtSubscribeReport", UINT64, POINTER)
unsubscribe_report = bind("aclrtUnSubscribeReport", UINT64, POINTER)
process_report = bind("aclrtProcessReport", INT)
_launch_callback = bind("aclrtLaunchCallback", POINTER, POINTER, INT, POINTER)

_pending: dict[int, tuple[Callable[[Any], object], Any]] = {}
_tickets = itertools.count(1)


@ctypes.CFUNCTYPE(None, POINTER)  # type: ignore[untyped-decorator]
def _run_pending(ticket: int) -> None:
    function, arguments = _pending.pop(ticket)
    function(arguments)


def get_context(_device: int | None = None) -> tuple[int, int]:
    """The thread's context. Programs may pass a device, which does not choose one."""
    context, code = _get_context()
    return context, code


def launch_callback(
    function: Callable[[Any], object], arguments: Any, block_type: int, stream: int
) -> int:
    """The stream's subscribed thread calls `function(arguments)` within process_report."""
    ticket = next(_tickets)
    _pending[ticket] = function, arguments
    launched = False
    try:
        address = ctypes.cast(_run_pending, POINTER).value
        code = int(_launch_callback(address, ticket, block_type, stream))
        launched = code == 0
        return code
    finally:
        if not launched:
            del _pending[ticket]
