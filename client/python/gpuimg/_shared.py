"""Arrays in shared memory. They own their mapping, so they outlive any client and any fork."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import math
import mmap
import operator
import os
import resource
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpuimg import _native
from gpuimg._arrays import Array, Axes, as_array, four_axes, sent_type
from gpuimg._lifetime import Finalized

# Python builds for old C libraries lack os.memfd_create and these names.
_MFD_CLOEXEC_ALLOW_SEALING = 0x1 | 0x2
_F_ADD_SEALS = 1033
_F_SEAL_SHRINK_GROW = 0x2 | 0x4
_F_DUPFD_CLOEXEC = 1030
_MAP_FIXED = 0x10
_STANDARD_STREAMS = 3
_BYTE_IN: Any = ctypes.c_char.from_buffer


@contextlib.contextmanager
def _standard_streams_reserved() -> Iterator[None]:
    """Fills the places of closed standard streams, or a stray print could write into an array."""
    stand_ins = []
    try:
        with contextlib.suppress(OSError):  # no place at all is free
            while (fd := os.open("/", os.O_PATH)) < _STANDARD_STREAMS:
                stand_ins.append(fd)
            os.close(fd)
        yield
    finally:
        for fd in stand_ins:
            os.close(fd)


def _failure(what: str, code: int) -> OSError:
    flag = {errno.EMFILE: "-n", errno.EFBIG: "-f"}.get(code)
    cure = f"; raise the limit with ulimit {flag}" if flag else ""
    return OSError(code, f"{what}: {os.strerror(code)}{cure}")


class Segment(Finalized):
    """A mapped descriptor, and the base of the arrays in it. The last view to go unmaps it."""

    fd = -1
    on_device = is_channel = False
    why_unusable = ""  # on any connection but the one that made it; empty if every one can use it

    def __init__(self, fd: int, nbytes: int) -> None:
        # Not mmap.mmap(fd), which would keep a second descriptor, in any free place.
        self._reserve(nbytes)
        access, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | _MAP_FIXED
        if _native.libc().mmap(self.address, nbytes, access, flags, fd, 0) != self.address:
            raise _failure("cannot map shared memory for reading and writing", ctypes.get_errno())
        self.fd = _native.libc().fcntl(fd, _F_DUPFD_CLOEXEC, _STANDARD_STREAMS)
        if self.fd < 0:
            raise _failure("cannot keep shared memory open", ctypes.get_errno())
        self.finalize_with(os.close, self.fd)

    def _reserve(self, nbytes: int) -> None:
        """Covers blank address space, which is unmapped when this object goes."""
        self._mapping = mmap.mmap(-1, nbytes, mmap.MAP_PRIVATE, mmap.PROT_READ)
        self._cover(np.frombuffer(self._mapping, np.uint8).ctypes.data, nbytes)

    def _cover(self, address: int, nbytes: int) -> None:
        self.address, self.nbytes = address, nbytes
        self.__array_interface__ = {
            "version": 3,
            "shape": (self.nbytes,),
            "typestr": "|u1",
            "data": (self.address, False),
        }

    @classmethod
    def create(cls, nbytes: int) -> Segment:
        # Past this limit ftruncate also sends SIGXFSZ, which not every program ignores.
        most = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
        if most != resource.RLIM_INFINITY and nbytes > most:
            raise _failure("cannot make shared memory, which counts as a file", errno.EFBIG)
        with _standard_streams_reserved():
            fd = _native.libc().memfd_create(b"gpuimg-array", _MFD_CLOEXEC_ALLOW_SEALING)
        if fd < 0:
            raise _failure("cannot make shared memory", ctypes.get_errno())
        try:
            os.ftruncate(fd, nbytes)
            fcntl.fcntl(fd, _F_ADD_SEALS, _F_SEAL_SHRINK_GROW)
            return cls(fd, nbytes)
        finally:
            os.close(fd)

    def array(self, shape: tuple[int, ...], dtype: np.dtype[Any], offset: int = 0) -> Array:
        return np.ndarray(shape, dtype, np.asarray(self), offset)


class Place(NamedTuple):
    """Where the device finds frames. A stride of 0 means no padding."""

    segment: Segment
    offset: int = 0
    row_stride: int = 0
    frame_stride: int = 0

    @property
    def interleaves(self) -> bool:
        """Whether the same row of every frame comes before the next row of any."""
        return 0 < self.frame_stride < self.row_stride

    def moved_to(self, frames: Array) -> Place:
        """For other frames with the same strides, in the same segment."""
        return self._replace(offset=frames.ctypes.data - self.segment.address)


def segment_of(array: Array) -> Segment | None:
    base: Any = array
    while base is not None and not isinstance(base, Segment):
        base = base.obj if isinstance(base, memoryview) else getattr(base, "base", None)
    return base


def is_on_device(array: Array) -> bool:
    """Whether it is a device array's stand-in, which holds no samples."""
    segment = segment_of(array)
    return segment is not None and segment.on_device


def locate(frames: Array, dtype: np.dtype[Any]) -> Place | None:
    """Where four-axis frames lie, or the first stack of them, if the device can use them there."""
    segment = segment_of(frames)
    if segment is None or frames.dtype != dtype or not (flags := frames.flags).aligned:
        return None
    if segment.is_channel:
        return Place(segment)
    if flags.c_contiguous and flags.writeable:  # the usual case, and quicker than `ctypes.data`
        return Place(segment, ctypes.addressof(_BYTE_IN(frames)) - segment.address)
    stack = frames[(0,) * (frames.ndim - 4)]
    if not stack[0, 0].flags.c_contiguous:
        return None
    count, height = stack.shape[:2]
    row_bytes = stack[0, 0].nbytes
    row = stack.strides[1] if height > 1 else row_bytes
    frame = stack.strides[0] if count > 1 else row * height
    span = row * (height - 1) + row_bytes
    one_after_another = row >= row_bytes and frame >= span
    interleaved = frame >= row_bytes and row >= frame * (count - 1) + row_bytes
    if not (one_after_another or interleaved) or span > _native.MAX_FRAME_BYTES:
        return None
    offset = frames.ctypes.data - segment.address
    return Place(segment, offset, row * (row != row_bytes), frame * (frame != row * height))


def measure(
    shape: int | Sequence[int], dtype: DTypeLike
) -> tuple[tuple[int, ...], np.dtype[Any], int]:
    sides = tuple(map(operator.index, shape if isinstance(shape, Sequence) else (shape,)))
    kind = np.dtype(dtype)
    if kind.hasobject:
        raise TypeError("Python objects cannot be shared; use a numeric dtype")
    if not kind.itemsize or any(side < 1 for side in sides):
        raise ValueError(f"an array of shape {sides} is empty; make every side at least 1")
    nbytes = math.prod(sides) * kind.itemsize
    if nbytes > _native.MAX_BUFFER_BYTES:
        raise ValueError(f"an array of shape {sides} is over the limit of 1 TiB; make it smaller")
    return sides, kind, nbytes


def shared_array(shape: int | Sequence[int], dtype: DTypeLike) -> Array:
    """
    Makes a zeroed array that the device reads and writes in place, as it does the array's views.
    Any client can use it, and forked children share it. Making one is slow: reuse it.
    """
    sides, kind, nbytes = measure(shape, dtype)
    return Segment.create(nbytes).array(sides, kind)


def attach(
    memory: str | int, shape: int | Sequence[int], dtype: DTypeLike, offset: int = 0
) -> Array:
    """
    Views existing shared memory as a shared array. `memory` is the name of a POSIX shm object, or a
    descriptor of one or of a memfd, which the caller keeps. The object must not shrink.
    """
    if isinstance(memory, str):
        name = memory.lstrip("/")
        if not name or "/" in name:
            raise ValueError(f"{memory!r} is not a POSIX shm name; give one such as '/camera0'")
        with _standard_streams_reserved(), open(f"/dev/shm/{name}", "r+b", buffering=0) as file:
            return attach(file.fileno(), shape, dtype, offset)
    sides, kind, nbytes = measure(shape, dtype)
    size = os.fstat(memory).st_size
    if not 0 <= offset <= size - nbytes:
        raise ValueError(
            f"the array needs {nbytes} bytes at offset {offset}, but the shared memory has {size}"
        )
    return Segment(memory, offset + nbytes).array(sides, kind, offset)


def is_shared(array: ArrayLike, *, axes: Axes | None = None) -> bool:
    """
    Whether this is shared memory that the device can use where it lies, so that no job has to copy
    it. `axes` is as for `run`.
    """
    if not isinstance(array, (np.ndarray, memoryview)):
        return False
    view = as_array(array)
    if axes is None and view.ndim > 3:
        has_channels = view.shape[-1] <= _native.MAX_CHANNELS and view.dtype.kind != "c"
        axes = ("hwc" if has_channels else "hw").rjust(view.ndim, "n")
    frames = four_axes(view, axes)
    try:
        return bool(view.size) and locate(frames, sent_type(frames.dtype)) is not None
    except TypeError:  # no job takes such samples
        return False
