"""
The publisher's end of a channel, which calls take in place of an array for `out`.

As a device array does, it has stand-ins: NumPy arrays of a result's shape, which nothing reads.
Their strides are 0, since the library chooses each frame's place in the ring.
"""

from __future__ import annotations

import atexit
import contextlib
import operator
import time
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from gpuimg import _native
from gpuimg._arrays import Array, Shape
from gpuimg._connection import Connection
from gpuimg._lifetime import WeakTable
from gpuimg._native import Error, Handle, c_text, check, library
from gpuimg._shared import Segment

if TYPE_CHECKING:
    from gpuimg._call import Output

LARGEST_SAMPLE = 8
UINT32_MAX = (1 << 32) - 1
EXIT_PATIENCE_S = 5.0

_channels: WeakTable[Channel, None] = WeakTable()


class ChannelMemory(Segment):
    """The base of a channel's stand-ins. Its connection holds the buffer, so closing can end it."""

    is_channel = True

    def __init__(self, name: str, frames: int) -> None:
        self._reserve(LARGEST_SAMPLE)
        self.frames = frames
        self.why_unusable = (
            f"channel {name!r} is closed, or belongs to another client or process, or to a "
            "connection that was lost; make a new one with plan.channel()"
        )


class Channel:
    """
    A named stream of results that other processes can read; `Plan.channel` makes one. To publish,
    give it as `out` or `into` to any plan of the same client whose output has such frames.
    """

    def __init__(
        self, connection: Connection, plan: Handle, output: Output, options: _native.ChannelOptions
    ) -> None:
        lib = library()
        buffer = connection.create(
            lambda _, made: lib.gpuimg_channel_create(plan, options, made),
            release=lib.gpuimg_buffer_release,
        )
        self._connection, self._output = connection, output
        self._name: str = options.name.decode()
        info = _native.ChannelInfo()
        check(lib.gpuimg_channel_describe(buffer, info))
        self._memory = ChannelMemory(self._name, info.frames)
        self._closed = False
        connection.keep_buffer(self._memory, buffer)
        _channels.setdefault(self, None)

    @property
    def name(self) -> str:
        return self._name

    @property
    def frames(self) -> int:
        """How many its ring holds."""
        return self._memory.frames

    def __repr__(self) -> str:
        return f"<gpuimg.Channel {self._name!r} of {_described(self._output)}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a channel cannot be pickled; give its name to gpuimg.subscribe()")

    def __enter__(self) -> Channel:
        return self

    def __exit__(self, kind: type[BaseException] | None = None, *_: object) -> None:
        self._close(0 if kind and not issubclass(kind, Exception) else self._connection.timeout)

    def close(self) -> None:
        """Waits for its jobs, for the client's `timeout` at most. It ends after the last one."""
        self._close(self._connection.timeout)

    def _close(self, patience: float) -> None:
        self._closed, connection = True, self._connection
        try:
            with contextlib.suppress(Error):  # the client was closed, and its jobs with it
                connection.wait(self._has_no_jobs, patience)
        finally:
            connection.drop_buffer(self._memory)

    def _has_no_jobs(self) -> bool:
        # The backlog comes first, since a launch leaves it only once its flights are listed.
        waiting = tuple(self._connection.backlog)
        if any(self._memory in launch.call.channels() for launch in waiting):
            return False
        return not any(self._memory in flight.held for flight in self._connection.flights())

    def _stand_in(self, output: Output, shape: Shape) -> Array:
        if self._closed:
            raise ValueError(f"channel {self._name!r} is closed; make a new one")
        ours = self._output
        if (output.form, bool(output.chunk_stride)) != (ours.form, bool(ours.chunk_stride)):
            raise ValueError(
                f"channel {self._name!r} carries {_described(ours)}, "
                f"but the result is {_described(output)}; make a channel for each kind of frame"
            )
        return np.ndarray(shape, output.form.dtype, np.asarray(self._memory), 0, (0,) * len(shape))


def channel_options(
    name: str, output: int, frames: int | None, public: bool
) -> _native.ChannelOptions:
    if frames is not None and operator.index(frames) < 2:
        raise ValueError(f"frames is {frames}; a channel's ring holds at least 2")
    return _native.ChannelOptions(
        name=c_text(name),
        output=output,
        frames=min(frames or 0, UINT32_MAX),
        flags=_native.CHANNEL_PUBLIC if public else 0,
    )


def _described(output: Output) -> str:
    return f"{'compressed ' * bool(output.chunk_stride)}{output.form.shape} {output.form.dtype}"


@atexit.register
def _close_all() -> None:
    """Or subscribers would lose the last frames, and take a script's end for its death."""
    deadline = time.monotonic() + EXIT_PATIENCE_S
    for channel in _channels.living_keys():
        channel._close(deadline - time.monotonic())
