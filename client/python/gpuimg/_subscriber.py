"""
The reader's end of a channel.

A read looks at a frame in the ring, copies it, checks that it was not overwritten meanwhile, and
only then counts it as taken. So one that Ctrl-C or a cancelled task cuts short loses no frame.
"""

from __future__ import annotations

import dataclasses
import math
import os
import threading
import time
import types
from typing import Any, NoReturn

import numpy as np

from gpuimg import _native
from gpuimg._arrays import Array
from gpuimg._call import check_out
from gpuimg._copying import copy_samples
from gpuimg._form import Form
from gpuimg._job import NS_PER_S
from gpuimg._native import Error, Handle, c_text, check, library
from gpuimg._waiting import SLICE_MS, check_wanted, in_thread, interruptibly, milliseconds
from gpuimg.layout import Layout

# Even with no time to wait, a read goes on past this many frames that are overwritten as it copies.
TRIES = 4


@dataclasses.dataclass(frozen=True, eq=False)
class Frame:
    """One frame of a channel."""

    array: Array  # the caller's own; a compressed frame is a 1-D uint8 array
    number: int  # counted by the publisher, from 0
    missed: int  # frames between the one read before and this one
    tag: int  # of the job that made it
    submitted: float  # when that job was, by `time.monotonic`
    time: float  # when it finished


class Subscriber:
    """
    Reads a channel's frames; `gpuimg.subscribe` makes one. Iterating, also with `async for`, gives
    each `Frame` until the channel ends or the subscriber is closed.
    """

    def __init__(
        self, client_options: dict[str, Any], name: str, latest: bool, wait: float
    ) -> None:
        options = _native.SubscriberOptions(
            name=c_text(name),
            socket=client_options["socket"],
            flags=_native.SUBSCRIBER_LATEST if latest else 0,
            timeout_ms=client_options.get("timeout_ms", 0),
            # Not in slices: a channel that appeared between two would not be read from its start.
            wait_ms=milliseconds("wait", wait) if wait else 0,
        )
        self._name, self._latest, lib = name, latest, library()
        self._handle: Handle | None = interruptibly(
            lambda: Handle(lib.gpuimg_subscribe, options, destroy=lib.gpuimg_unsubscribe)
        )
        info, layout = _native.ChannelInfo(), _native.Layout()
        check(lib.gpuimg_subscriber_describe(self._handle, info, layout))
        self._layout, self._compressed = Layout.from_native(layout), bool(info.compressed)
        self._form = Form.of_layout(self._layout)
        self._locks: dict[int, threading.RLock] = {}  # by process: a fork may copy one that is held

        self._seen = _native.Frame()  # what the library gave last
        self._next: int | None = None  # the first frame that was neither taken nor counted missed
        self._lost_to = 0  # frames before this one can no longer be taken
        self._missed = self._missed_at_end = 0

    @property
    def name(self) -> str:
        return self._name

    @property
    def layout(self) -> Layout:
        """One frame; of a compressed channel, the plain frame."""
        return self._layout

    @property
    def compressed(self) -> bool:
        return self._compressed

    @property
    def missed(self) -> int:
        """All the frames missed so far, with those after the last one once the end was read."""
        return self._missed + self._missed_at_end

    def __repr__(self) -> str:
        return f"<gpuimg.Subscriber to {self._name!r}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a subscriber cannot be pickled; subscribe in each process")

    def __enter__(self) -> Subscriber:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Also ends other threads' reads. Frames stay valid."""
        self._handle = None

    def read(self, *, out: Array | None = None, timeout: float | None = None) -> Frame:
        """
        Waits for the next frame, and copies it into a new array or into `out`. Raises "TIMEOUT";
        or, after the last frame, "ENDED", or "ABANDONED" if the publisher died.
        """
        if out is not None:
            self._check_out(out)
        deadline = _deadline(timeout)
        while not (frame := self._take(*self._fetch(out, deadline))):
            pass
        return frame

    async def read_async(self, *, timeout: float | None = None) -> Frame:
        """`read` for asyncio."""
        deadline = _deadline(timeout)
        while not (frame := self._take(*await in_thread(self._fetch, None, deadline))):
            pass
        return frame

    def __iter__(self) -> Subscriber:
        return self

    def __next__(self) -> Frame:
        try:
            return self.read()
        except Error as error:
            if error.name not in ("ENDED", "CANCELLED"):
                raise
        raise StopIteration

    def __aiter__(self) -> Subscriber:
        return self

    async def __anext__(self) -> Frame:
        try:
            return await self.read_async()
        except Error as error:
            if error.name not in ("ENDED", "CANCELLED"):
                raise
        raise StopAsyncIteration

    def _check_out(self, out: object) -> None:
        if self._compressed:
            raise ValueError("a compressed frame cannot go into out, since its length varies")
        if not isinstance(out, np.ndarray):
            raise TypeError(f"out is a {type(out).__name__}; give a NumPy array")
        check_out(out, self._form.shape, self._form.dtype)

    def _take(self, seen: _native.Frame, array: Array) -> Frame | None:
        """Returns None if another thread was first."""
        number, first = seen.number, self._next or 0
        times = seen.submitted / NS_PER_S, seen.finished / NS_PER_S
        frame = Frame(array, number, number - first, seen.tag, *times)
        # The rest has no call or loop, so neither another thread nor Ctrl-C comes in between.
        if number < first or first != self._next:
            return None
        self._next = number + 1
        self._missed += number - first
        return frame

    def _fetch(self, out: Array | None, deadline: float) -> tuple[_native.Frame, Array]:
        """Copies the next whole frame, but leaves it to be taken."""
        while True:
            left_ms = 1000 * (deadline - time.monotonic())
            if fetched := self._take_turn(out, math.ceil(min(max(left_ms, 0), SLICE_MS))):
                return fetched
            if left_ms <= 0:
                raise Error(f"no frame came on channel {self._name!r} in time", "TIMEOUT")
            check_wanted()

    def _take_turn(self, out: Array | None, slice_ms: int) -> tuple[_native.Frame, Array] | None:
        lock = self._locks.setdefault(os.getpid(), threading.RLock())
        try:
            if not lock.acquire(timeout=slice_ms / 1000):
                return None
            return self._try_to_fetch(out, slice_ms)
        finally:
            try:  # noqa: SIM105 - Ctrl-C could strike in a call before the release
                lock.release()
            except RuntimeError:
                pass  # this thread did not get it

    def _try_to_fetch(self, out: Array | None, slice_ms: int) -> tuple[_native.Frame, Array] | None:
        handle = self._handle  # which keeps the ring mapped, even if another thread closes
        if handle is None:
            raise Error(f"the subscriber to {self._name!r} was closed", "CANCELLED")
        if self._has_frame() and self._latest:  # from a read that was cut short, perhaps long ago
            info = _native.ChannelInfo()
            check(library().gpuimg_subscriber_describe(handle, info, None))
            self._lost_to = max(self._lost_to, min(info.published - 1, self._seen.number + 1))
        for _ in range(TRIES):
            if not (self._has_frame() or self._peek(handle, slice_ms)):
                break
            seen, array = self._seen, self._copy(out)
            if library().gpuimg_subscriber_check(handle) == 0:
                return seen, array
            self._lost_to, slice_ms = seen.number + 1, 0
        return None

    def _has_frame(self) -> bool:
        """Whether the frame that the library gave last is still to be taken."""
        seen = self._seen
        if not seen.data:
            return False
        if self._next is None:
            self._next = seen.number - seen.missed
        return bool(seen.number >= max(self._next, self._lost_to))

    def _peek(self, handle: Handle, slice_ms: int) -> bool:
        seen = self._seen = _native.Frame()
        status = library().gpuimg_subscriber_peek(handle, seen, slice_ms)
        if status in (_native.ENDED, _native.ABANDONED):
            lost = max(self._lost_to - (self._next or 0), 0)
            self._missed_at_end = max(self._missed_at_end, lost + seen.missed)
        return status != _native.TIMEOUT and check(status) == 0 and self._has_frame()

    def _copy(self, out: Array | None) -> Array:
        seen, form = self._seen, self._form
        shape, kind = ((seen.bytes,), "|u1") if self._compressed else (form.shape, form.dtype.str)
        interface = {"version": 3, "shape": shape, "typestr": kind, "data": (seen.data, True)}
        in_ring = np.asarray(types.SimpleNamespace(__array_interface__=interface))
        array = np.empty_like(in_ring) if out is None else out
        copy_samples(array, in_ring)
        return array


def _deadline(timeout: float | None) -> float:
    if timeout is not None and not timeout >= 0:
        raise ValueError(f"timeout is {timeout}; give seconds, 0 or more")
    return math.inf if timeout is None else time.monotonic() + timeout
