"""libgpuimg's structs and functions, as its headers declare them."""

import ctypes
import functools
import os
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_int, c_int32, c_size_t, c_uint, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from gpuimg._lifetime import Finalized

SONAME = "libgpuimg.so.0"
MAX_OUTPUTS = 4
MAX_CHANNELS = 4
MAX_COPY_AXES = 8
MAX_COPY_THREADS = 64
MAX_FRAME_BYTES = 1 << 36
MAX_BUFFER_BYTES = 1 << 40
TIMEOUT, FULL, IDLE = -11, -12, -13
ENDED, ABANDONED = -23, -24
HOST = -1
ARGUMENT_INTEGER, ARGUMENT_TEXT = 1, 5  # kinds
ARGUMENT_IS_LIST = 2  # a flag
REFERENCE_TABLE, REFERENCE_VALUE = 1, 2
TABLE_JOB_INPUT = CHANNEL_PUBLIC = SUBSCRIBER_LATEST = 1  # flags


class Error(Exception):
    """
    A failure that libgpuimg reported. `name` is its kind, such as "CHAIN" or "LIMIT". For "VALUE"
    and "DATA", `frame` is the number of the frame whose values or chunk cannot be used; otherwise
    it is None.
    """

    __module__ = "gpuimg"  # as tracebacks and pickles name it
    frame: int | None = None

    def __init__(self, message: str, name: str) -> None:
        super().__init__(message, name)
        self.name = name

    def __str__(self) -> str:
        return str(self.args[0])


class Sized(ctypes.Structure):
    """A struct whose first field is its own size."""

    def __init__(self, **fields: Any) -> None:
        self.size = ctypes.sizeof(self)
        if fields:
            super().__init__(**fields)


class Options(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("socket", c_char_p),
        ("name", c_char_p),
        ("depth", c_uint32),
        ("priority", c_int32),
        ("timeout_ms", c_int32),
        ("reconnect_ms", c_int32),
        ("spin_us", c_int32),
        ("reserved", c_uint32),
    )


class Layout(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("type", c_uint32),
        ("channels", c_uint32),
        ("width", c_uint64),
        ("height", c_uint64),
        ("row_stride", c_uint64),
        ("frame_stride", c_uint64),
    )


class Table(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("layout", POINTER(Layout)),
        ("frames", c_uint64),
        ("data", c_void_p),
        ("flags", c_uint64),
    )


class Mapping(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("data", c_void_p),
        ("device", c_int32),
        ("reserved", c_uint32),
    )


class ArrayCopy(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("to", c_void_p),
        ("source", c_void_p),  # `from` in C
        ("sample_bytes", c_uint32),
        ("axes", c_uint32),
        ("shape", c_uint64 * MAX_COPY_AXES),
        ("to_strides", ctypes.c_int64 * MAX_COPY_AXES),
        ("from_strides", ctypes.c_int64 * MAX_COPY_AXES),
        ("threads", c_uint32),
        ("reserved", c_uint32),
    )


class Place(ctypes.Structure):
    _fields_ = (("buffer", c_void_p), ("offset", c_uint64))


class Target(ctypes.Structure):
    _fields_ = (
        ("buffer", c_void_p),
        ("offset", c_uint64),
        ("row_stride", c_uint64),
        ("frame_stride", c_uint64),
    )


class ValueInfo(Sized):
    _fields_ = (("size", c_size_t), ("name", c_char_p), ("width", c_uint64), ("group", c_uint64))


class Value(Sized):
    """`numbers` takes an address, or the doubles as bytes, which it then keeps alive."""

    _fields_ = (("size", c_size_t), ("name", c_char_p), ("numbers", c_char_p), ("count", c_uint64))


class InputInfo(Sized):
    _fields_ = (("size", c_size_t), ("name", c_char_p), ("group", c_uint64))


class Input(Sized):
    _fields_ = (("size", c_size_t), ("name", c_char_p), ("place", Place), ("frames", c_uint64))


class Job(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("plan", c_void_p),
        ("input", Place),
        ("outputs", Target * MAX_OUTPUTS),
        ("frames", c_uint64),
        ("tag", c_uint64),
        ("deadline", c_uint64),
        ("state_in", Place),
        ("state_out", Place),
        ("prior_frames", c_uint64),
        ("values", POINTER(Value)),
        ("value_count", c_size_t),
        ("first_frame", c_uint64),
        ("after", c_uint64),
        ("inputs", POINTER(Input)),
        ("input_count", c_size_t),
    )


class Completion(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("tag", c_uint64),
        ("status", c_int32),
        ("reserved", c_uint32),
        ("submitted", c_uint64),
        ("started", c_uint64),
        ("finished", c_uint64),
        ("failed_frame", c_uint64),
    )


class ChannelOptions(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("output", c_uint32),
        ("frames", c_uint32),
        ("flags", c_uint64),
    )


class ChannelInfo(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("frames", c_uint32),
        ("compressed", c_uint32),
        ("frame_bytes", c_uint64),
        ("published", c_uint64),
    )


class SubscriberOptions(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("socket", c_char_p),
        ("flags", c_uint64),
        ("wait_ms", c_int32),
        ("timeout_ms", c_int32),
        ("spin_us", c_int32),
        ("reserved", c_uint32),
    )


class Frame(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("data", c_void_p),
        ("bytes", c_uint64),
        ("number", c_uint64),
        ("missed", c_uint64),
        ("tag", c_uint64),
        ("submitted", c_uint64),
        ("finished", c_uint64),
    )


class PointCounts(Sized):
    _fields_ = (("size", c_size_t), ("done", c_uint64), ("failed", c_uint64))


class Span(ctypes.Structure):
    _fields_ = (("start", c_size_t), ("length", c_size_t))


class Operation(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("index", c_uint32),
        ("branch", c_uint32),
        ("span", Span),
    )


class Argument(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("kind", c_uint32),
        ("flags", c_uint32),
        ("text", c_char_p),
        ("numbers", POINTER(ctypes.c_double)),
        ("count", c_size_t),
        ("least", ctypes.c_double),
        ("most", ctypes.c_double),
        ("span", Span),
    )


class Reference(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("kind", c_uint32),
        ("operation", c_uint32),
        ("span", Span),
        ("width", c_uint64),
    )


_HANDLE = c_void_p
_OUT = POINTER(c_void_p)
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "last_error": (c_char_p,),
    "error_name": (c_char_p, c_int),
    "now": (c_uint64,),
    "connect": (c_int, POINTER(Options), _OUT),
    "disconnect": (None, _HANDLE),
    "hang_up": (c_int, _HANDLE, c_int),
    "client_release": (None, _HANDLE),
    "buffer_release": (None, _HANDLE),
    "plan_release": (None, _HANDLE),
    "status": (c_int, _HANDLE, _OUT),
    "layout_parse": (c_int, c_char_p, POINTER(Layout)),
    "layout_bytes": (c_uint64, POINTER(Layout), c_uint64),
    "type_name": (c_char_p, c_uint32),
    "type_size": (c_size_t, c_uint32),
    "buffer_create": (c_int, _HANDLE, c_uint64, _OUT),
    "buffer_create_device": (c_int, _HANDLE, c_uint64, _OUT),
    "buffer_map": (c_int, _HANDLE, POINTER(Mapping)),
    "buffer_import": (c_int, _HANDLE, c_int, c_uint64, _OUT),
    "buffer_data": (c_void_p, _HANDLE),
    "buffer_bytes": (c_uint64, _HANDLE),
    "buffer_destroy": (None, _HANDLE),
    "copy_array": (c_int, POINTER(ArrayCopy)),
    "plan_create": (c_int, _HANDLE, c_char_p, POINTER(Layout), POINTER(Table), c_size_t, _OUT),
    "plan_destroy": (None, _HANDLE),
    "plan_outputs": (c_uint, _HANDLE),
    "plan_output": (c_int, _HANDLE, c_uint, POINTER(Layout)),
    "plan_output_group": (c_uint64, _HANDLE, c_uint),
    "plan_frame_multiple": (c_uint64, _HANDLE),
    "plan_state_bytes": (c_uint64, _HANDLE),
    "plan_input_chunk_stride": (c_uint64, _HANDLE),
    "plan_output_chunk_stride": (c_uint64, _HANDLE, c_uint),
    "plan_values": (c_uint, _HANDLE),
    "plan_value": (c_int, _HANDLE, c_uint, POINTER(ValueInfo)),
    "plan_inputs": (c_uint, _HANDLE),
    "plan_input": (c_int, _HANDLE, c_uint, POINTER(InputInfo)),
    "submit": (c_int, _HANDLE, POINTER(Job), c_int),
    "wait": (c_int, _HANDLE, POINTER(Completion), c_int),
    "run": (c_int, _HANDLE, POINTER(Job), POINTER(Completion), c_int),
    "cancel": (c_int, _HANDLE, c_uint64),
    "fd": (c_int, _HANDLE),
    "channel_create": (c_int, _HANDLE, POINTER(ChannelOptions), _OUT),
    "channel_describe": (c_int, _HANDLE, POINTER(ChannelInfo)),
    "subscribe": (c_int, POINTER(SubscriberOptions), _OUT),
    "unsubscribe": (None, _HANDLE),
    "subscriber_describe": (c_int, _HANDLE, POINTER(ChannelInfo), POINTER(Layout)),
    "subscriber_peek": (c_int, _HANDLE, POINTER(Frame), c_int),
    "subscriber_check": (c_int, _HANDLE),
    "chain_parse": (c_int, c_char_p, _OUT),
    "chain_destroy": (None, _HANDLE),
    "chain_outputs": (c_uint, _HANDLE),
    "chain_operation": (POINTER(Operation), _HANDLE, c_size_t),
    "chain_reference": (POINTER(Reference), _HANDLE, c_size_t),
    "operation_argument_at": (POINTER(Argument), POINTER(Operation), c_size_t),
    "transform_create": (c_int, POINTER(Options), c_char_p, _OUT),
    "transform_destroy": (None, _HANDLE),
    "transform_release": (None, _HANDLE),
    "transform_points": (c_int, _HANDLE, *(c_void_p, c_size_t) * 3, c_size_t, POINTER(PointCounts)),
}


class Library(ctypes.CDLL):
    """Binds each function when it is first used."""

    def __getitem__(self, name: str) -> Any:
        try:
            function = super().__getitem__(name)
        except AttributeError:
            if not name.startswith("gpuimg_"):
                raise
            raise Error(f"{self._name} lacks {name}; upgrade libgpuimg", "SYSTEM") from None
        if signature := _SIGNATURES.get(name.removeprefix("gpuimg_")):
            function.restype, function.argtypes = signature[0], signature[1:]
        return function


@functools.cache
def library() -> Library:
    """Loads the library that GPUIMG_LIBRARY names, else a wheel's own, else the system's."""
    bundled = Path(__file__).with_name(SONAME)
    path = os.environ.get("GPUIMG_LIBRARY") or (str(bundled) if bundled.exists() else SONAME)
    try:
        return Library(path)
    except OSError as cause:
        cure = "install libgpuimg, or set GPUIMG_LIBRARY to its path"
        raise Error(f"cannot load the library: {cause}; {cure}", "SYSTEM") from None


@functools.cache
def libc() -> ctypes.CDLL:
    loaded = ctypes.CDLL(None, use_errno=True)
    loaded.free.restype, loaded.mmap.restype = None, c_void_p
    loaded.mmap.argtypes = (c_void_p, c_size_t, c_int, c_int, c_int, ctypes.c_int64)
    return loaded


def last_error(code: int) -> Error:
    """The calling thread's last failure."""
    message = library().gpuimg_last_error().decode(errors="replace")
    return Error(message, library().gpuimg_error_name(code).decode())


def check(result: int) -> int:
    """Raises the calling thread's last error if `result` is negative."""
    if result < 0:
        raise last_error(result)
    return result


def c_text(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"{text!r} has a NUL character, which would cut it short; remove it")
    return encoded


class Handle(Finalized):
    """
    Owns what a create call makes. It is destroyed when the last reference goes, and every call that
    takes it holds one, so no thread can destroy it under another. `destroy` must accept NULL.
    """

    def __init__(self, create: Any, *arguments: Any, destroy: Callable[[c_void_p], None]) -> None:
        self._as_parameter_ = c_void_p()
        self.finalize_with(destroy, self._as_parameter_)
        status = create(*arguments, ctypes.byref(self._as_parameter_))
        del arguments  # or a traceback would keep the client among them connected
        check(status)
        self.value = self._as_parameter_.value
