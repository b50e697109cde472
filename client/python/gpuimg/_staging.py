"""Staging: the shared memory that jobs' ordinary arrays are copied through."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

import numpy as np

from gpuimg._native import Error, Handle, library
from gpuimg._shared import Segment

SMALLEST_AREA = 64 << 10
MOST_IDLE_BYTES = 256 << 20

# Each buffer takes a descriptor. So in a deep queue a new one has an area for every few unfinished
# jobs, and the number of buffers grows only with the logarithm of the depth.
JOBS_PER_NEW_AREA = 4
MOST_BYTES_AT_ONCE = 64 << 20


class StagingBuffer(Segment):
    """A buffer of the library's, which goes with the last of its areas."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        lib = library()
        self._cover(lib.gpuimg_buffer_data(handle), lib.gpuimg_buffer_bytes(handle))


class Area:
    """One job's part of a buffer."""

    def __init__(self, buffer: StagingBuffer, offset: int, nbytes: int) -> None:
        self.buffer, self.offset, self.nbytes = buffer, offset, nbytes
        self.memory = np.asarray(buffer)[offset : offset + nbytes]


class StagingPool:
    """Needs no lock: an idle area belongs to the thread that takes it out of the dict."""

    def __init__(self, depth: int) -> None:
        self._depth = depth
        self._idle: dict[Area, int] = {}  # with their sizes, oldest first

    def take(self, nbytes: int, unfinished: int, create: Callable[[int], StagingBuffer]) -> Area:
        if nbytes <= MOST_IDLE_BYTES:  # sizes are rounded up so that they recur
            nbytes = max(SMALLEST_AREA, 1 << (nbytes - 1).bit_length())
        if area := self._take_idle(nbytes):
            return area

        count = min(
            unfinished // JOBS_PER_NEW_AREA, self._depth - unfinished, MOST_BYTES_AT_ONCE // nbytes
        )
        try:
            buffer = create(max(count, 1) * nbytes)
        except Error as error:
            if count <= 1 or error.name not in ("LIMIT", "NO_MEMORY", "SYSTEM"):
                raise
            buffer = create(nbytes)
        for offset in range(nbytes, buffer.nbytes, nbytes):
            self._idle[Area(buffer, offset, nbytes)] = nbytes
        return Area(buffer, 0, nbytes)

    def _take_idle(self, nbytes: int) -> Area | None:
        for area in reversed(list(self._idle)):
            if area.nbytes == nbytes and self._idle.pop(area, 0):
                return area
        return None

    def give_back(self, area: Area) -> None:
        idle = self._idle
        idle[area] = area.nbytes
        while len(idle) > self._depth or sum(idle.values()) > MOST_IDLE_BYTES:
            with contextlib.suppress(IndexError):  # another thread took them all
                idle.pop(list(idle)[0], None)  # noqa: RUF015 - an iterator could see it change

    def has_idle(self) -> bool:
        return bool(self._idle)

    def clear(self) -> None:
        self._idle.clear()
