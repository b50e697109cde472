"""
Arrays that stay on the device, and their export through DLPack.

Each has a stand-in: a NumPy array of the same shape over blank address space, which nothing reads.
NumPy can then do the slicing, and a job finds its place as it does in a shared array.
"""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpuimg import _native
from gpuimg._arrays import Array, as_array, is_sample_type
from gpuimg._connection import Connection
from gpuimg._native import check, library
from gpuimg._shared import Segment, measure

_DL_CPU, _DL_CUDA = 1, 2
_NUMPY_HAS_VERSIONED = np.lib.NumpyVersion(np.__version__) >= "2.1.0"
# Where the DLTensor lies in each kind of capsule.
_TENSOR_OFFSETS = {b"dltensor": 0, b"dltensor_versioned": 32}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _TensorHead(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
    )


class DeviceMemory(Segment):
    """A device buffer, and the base of its stand-ins. It keeps its C client connected."""

    on_device = True
    why_unusable = (
        "the device array belongs to another client or process, or to a connection that was lost; "
        "make a new one with this client"
    )

    def __init__(self, connection: Connection, nbytes: int) -> None:
        lib = library()
        self._buffer = connection.create(
            lib.gpuimg_buffer_create_device, nbytes, release=lib.gpuimg_buffer_release
        )
        self._reserve(nbytes)
        connection.keep_buffer(self, self._buffer)

    def map(self) -> tuple[int, tuple[int, int]]:
        """Its address in this process, and its DLPack device."""
        mapping = _native.Mapping()
        check(library().gpuimg_buffer_map(self._buffer, mapping))
        is_host = mapping.device == _native.HOST
        return mapping.data, (_DL_CPU, 0) if is_host else (_DL_CUDA, mapping.device)


class DeviceArray:
    """
    An array in the device's memory, for the jobs of the client that made it to read and write.
    `torch.from_dlpack` and `cupy.from_dlpack` view it without a copy. Indexing gives views.
    """

    __slots__ = ("_memory", "_stand_in")

    def __init__(self, memory: DeviceMemory, stand_in: Array) -> None:
        self._memory, self._stand_in = memory, stand_in

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._stand_in.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._stand_in.dtype

    @property
    def ndim(self) -> int:
        return self._stand_in.ndim

    @property
    def nbytes(self) -> int:
        return self._stand_in.nbytes

    def __len__(self) -> int:
        return len(self._stand_in)

    def __repr__(self) -> str:
        return f"<gpuimg.DeviceArray {self.shape} {self.dtype}>"

    def __getitem__(self, key: Any) -> DeviceArray:
        parts = key if isinstance(key, tuple) else (key,)
        if not all(map(_gives_view, parts)):
            raise TypeError(f"{key!r} would need a copy; index with integers and forward slices")
        # With an ellipsis, even a single sample is a view.
        return DeviceArray(self._memory, self._stand_in[parts if ... in parts else (*parts, ...)])

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError('the array is on the device; download it with run("copy", array)')

    def __reduce__(self) -> NoReturn:
        raise TypeError('a device array cannot be pickled; download it with run("copy", array)')

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """Names no stream, since a finished job has left the device."""
        address, (kind, _) = self._memory.map()
        if kind != _DL_CUDA:
            raise AttributeError("on the CPU back end the array is in host memory; use from_dlpack")
        host = self._stand_in.__array_interface__
        start = address + host["data"][0] - self._memory.address
        layout = {key: host[key] for key in ("shape", "typestr", "strides")}
        return {**layout, "data": (start, False), "stream": None, "version": 3}

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._memory.map()[1]

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """A finished job has left the device, so a consumer's `stream` has nothing to wait for."""
        if stream is not None and not (isinstance(stream, int) and stream >= -1):
            raise ValueError(f"stream is {stream!r}; give a CUDA stream as an integer, or None")
        address, device = self._memory.map()
        if copy or (dl_device is not None and tuple(dl_device) != device):
            raise BufferError(
                f"the array is exported only in place, on DLPack device {device}; "
                "copy the tensor afterwards"
            )
        # NumPy's capsule holds the stand-in, and so the memory. Its deleter is safe where one
        # written with ctypes is not: while an exception is raised, and after the interpreter exits.
        if _NUMPY_HAS_VERSIONED:
            capsule = self._stand_in.__dlpack__(max_version=max_version)
        else:
            capsule = self._stand_in.__dlpack__()
        name = _capsule_name(capsule)
        tensor = _TensorHead.from_address(_capsule_pointer(capsule, name) + _TENSOR_OFFSETS[name])
        tensor.data += address - self._memory.address
        tensor.device_type, tensor.device_id = device
        return capsule


def _gives_view(index: object) -> bool:
    if isinstance(index, slice):
        return index.step is None or index.step > 0
    is_integer = isinstance(index, int | np.integer) and not isinstance(index, bool)
    return is_integer or index is None or index is ...


def allocate(connection: Connection, shape: int | Sequence[int], dtype: DTypeLike) -> DeviceArray:
    sides, kind, nbytes = measure(shape, dtype)
    if not is_sample_type(kind):
        raise TypeError(f"the device has no {kind} samples; use a sample type or a complex one")
    memory = DeviceMemory(connection, nbytes)
    return DeviceArray(memory, memory.array(sides, kind))


def as_frames(value: ArrayLike) -> Array:
    """A job's input or output as a NumPy array, which may be a stand-in."""
    if type(value) is np.ndarray:
        return value
    return value._stand_in if isinstance(value, DeviceArray) else as_array(value)
