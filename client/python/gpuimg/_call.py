"""A call's checked arrays and values, and the stacks that its jobs each take."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuimg._arrays import Array, Result, Shape, add_axes
from gpuimg._channel import Channel, ChannelMemory
from gpuimg._chunks import ONE_ELEMENT, holds_chunks
from gpuimg._device import DeviceArray, as_frames
from gpuimg._form import Form
from gpuimg._shared import Place, Segment
from gpuimg._values import Rows

# The most candidates that NumPy tries in its search for a byte that two arrays share.
OVERLAP_WORK = 100_000
STACK_AXES = 4  # frames, height, width and channels


class Output(NamedTuple):
    form: Form
    group: int  # input frames for each of its own; 0 if they all make one
    chunk_stride: int = 0  # 0 unless it is compressed

    @property
    def staged_bytes(self) -> int:
        """The room that each of its frames needs."""
        return self.chunk_stride or self.form.nbytes

    def frames(self, count: int) -> int:
        return count // self.group if self.group else 1

    def shape(self, counts: Shape) -> Shape:
        """Of the result, for a call whose frame axes have those sides."""
        frame = () if self.chunk_stride else self.form.shape
        if not counts:
            return frame
        last = (self.frames(counts[-1]),) if self.group else ()
        return (*counts[:-1], *last, *frame)

    def target(self, result: Array, counts: Shape) -> Array:
        """A view of the result with a call's axes."""
        if self.chunk_stride:
            return result.reshape(*counts[:-1], -1, *ONE_ELEMENT)
        if not counts:
            return add_axes(result, self.form.axes)
        stack = result if self.group else np.expand_dims(result, len(counts) - 1)
        return add_axes(stack, "n" + self.form.axes)

    def new_array(self, counts: Shape) -> Array:
        return np.empty(self.shape(counts), object if self.chunk_stride else self.form.dtype)

    def read_out(self, out: object, counts: Shape, frames: Array) -> Array:
        """Checks the caller's `out` for this output. No array of the caller's takes chunks."""
        if isinstance(out, Channel):
            return out._stand_in(self, self.shape(counts))
        if not self.chunk_stride:
            return _read_out(out, self.shape(counts), self.form.dtype, frames)
        if out is not None:
            raise ValueError(
                "a compressed output cannot go into out, since its length is not known yet; "
                "call without out, or give None for that branch"
            )
        return self.new_array(counts)


class Carry(NamedTuple):
    """The running totals between jobs that together combine one stack of frames."""

    source: Segment  # unused while there are no prior frames
    target: Segment
    prior_frames: int


class Source(NamedTuple):
    """A job input's frames in one call."""

    frames: Array
    place: Place | None  # None if they must be staged

    def stack(self, index: Shape) -> Source:
        frames = self.frames[index]
        return Source(frames, self.place and self.place.moved_to(frames))


class Call(NamedTuple):
    """
    Its arrays are frames x height x width x channels. With several n's they have outer axes before
    those, and each stack along them is a job of its own.
    """

    frames: Array
    targets: Sequence[Array | None]  # None for an output that is thrown away
    places: list[Place | None]  # of the frames and then each target; None if it must be staged
    result: Result  # what the caller gets, once it has been `collected`
    length: int  # the frames in a stack; more than the input has if its one frame is repeated
    values: Sequence[Rows]  # for each of the program's variables
    first_frame: Any  # its number in errors; with outer axes, an array with each stack's
    inputs: Sequence[Source] = ()  # for each of the program's job inputs
    carry: Carry | None = None

    @property
    def has_outer_axes(self) -> bool:
        return self.frames.ndim > STACK_AXES

    def interleaves(self) -> bool:
        """Whether the device would use interleaved frames in place."""
        return any([place.interleaves for place in self.places if place])

    def channels(self) -> list[ChannelMemory | None]:
        """For each output, the channel that it goes to, if any."""
        segments = [place.segment if place else None for place in self.places[1:]]
        return [each if isinstance(each, ChannelMemory) else None for each in segments]

    def sources(self) -> list[Source]:
        """All that the job reads: the frames, and then each job input."""
        return [Source(self.frames, self.places[0]), *self.inputs]

    def stacks(self) -> Iterator[Call]:
        if not self.has_outer_axes:
            yield self
            return
        for index in np.ndindex(self.frames.shape[:-STACK_AXES]):
            arrays = [None if each is None else each[index] for each in self.targets]
            places = [
                place.moved_to(array) if place and array is not None else None
                for place, array in zip(self.places, (self.frames[index], *arrays), strict=True)
            ]
            values = [rows if isinstance(rows, bytes) else rows[index] for rows in self.values]
            frames, first_frame = self.frames[index], int(self.first_frame[index])
            inputs = [source.stack(index) for source in self.inputs]
            yield Call(frames, arrays, places, None, self.length, values, first_frame, inputs)


def stack_starts(counts: Shape) -> Array:
    """The number of each stack's first frame, if frames are counted through all their axes."""
    return np.arange(0, math.prod(counts), counts[-1]).reshape(counts[:-1])


def overlap(one: Array, other: Array) -> bool | None:
    """Whether they share a byte, or None if that cannot be told quickly."""
    if holds_chunks(other):
        return any(overlap(one, chunk) is not False for chunk in other.flat)
    try:
        # NumPy takes any count here, though its annotations allow only -1 and 0.
        return np.shares_memory(one, other, OVERLAP_WORK)  # type: ignore[arg-type]
    except RuntimeError:  # NumPy's TooHardError
        return None


def _read_out(out: object, shape: Shape, dtype: np.dtype[Any], frames: Array) -> Array:
    if not isinstance(out, (np.ndarray, DeviceArray)):
        raise TypeError(
            f"out is a {type(out).__name__}; give a NumPy array, a device array or a channel"
        )
    array = as_frames(out)
    check_out(array, shape, dtype)
    check_apart(array, frames, "the input", "give it memory of its own")
    return array


def check_out(array: Array, shape: Shape, dtype: np.dtype[Any]) -> None:
    if array.shape != shape or array.dtype != dtype:
        raise ValueError(f"out is {array.shape} {array.dtype}, but the result is {shape} {dtype}")
    if not array.flags.writeable:
        raise ValueError("out is read-only; give an array that can be written")


def check_apart(out: Array, source: Array, what: str, cure: str) -> None:
    overlaps = overlap(out, source)
    if overlaps is None:
        raise ValueError(
            f"out interleaves with {what}, and their strides are too unlike to tell quickly "
            f"whether they overlap; {cure}"
        )
    if overlaps:
        raise ValueError(f"out overlaps {what}; {cure}")
