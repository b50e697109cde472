"""`Plan.map` and `Plan.map_async`: a job for each item of a stream, a few at a time."""

from __future__ import annotations

import asyncio
import itertools
import math
from collections import deque
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    Generator,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, get_args

from gpuimg._arrays import Array, Result, Shape
from gpuimg._call import Call, Output
from gpuimg._channel import Channel
from gpuimg._chunks import FramesLike
from gpuimg._connection import Connection
from gpuimg._device import allocate
from gpuimg._flight import JobGroup
from gpuimg._inputs import Inputs, StreamInputs, View, check_is_mapping, line_up_inputs
from gpuimg._job import Job
from gpuimg._lifetime import Finalized
from gpuimg._masks import Caller, warn_if_any_masked
from gpuimg._native import Handle, library
from gpuimg._shared import segment_of, shared_array
from gpuimg._values import StreamValues, Values
from gpuimg._waiting import in_thread

if TYPE_CHECKING:
    from gpuimg._plan import Plan

Memory: TypeAlias = Literal["new", "shared", "device"]
Into: TypeAlias = Memory | Channel
Item: TypeAlias = (
    "FramesLike | tuple[FramesLike, Values] | tuple[FramesLike, Values | None, Inputs]"
)


class Slot(NamedTuple):
    """Where every `depth`th job writes, as long as the items have these frame axes."""

    counts: Shape
    out: list[Any]
    targets: list[Any]
    result: Result


class Ring(Finalized):
    """Submits a stream's jobs. Each may write where the one `depth` before it did."""

    def __init__(
        self,
        plan: Plan,
        depth: int,
        into: Into | Sequence[Into],
        values: Values | None,
        inputs: Inputs | None,
    ) -> None:
        if depth < 1:
            raise ValueError(f"depth is {depth}; at least 1 job must be in progress")
        self._into = _read_into(into, len(plan._program.outputs))
        self.depth, self.group = depth, JobGroup()
        self._values = StreamValues(plan._program.variables, values)
        self._inputs = StreamInputs(plan._program.inputs, inputs)
        self._caller = Caller.find()
        warn_if_any_masked(inputs, self._caller)
        self._plan, self._all_new = plan, all(each == "new" for each in self._into)
        self._turns, self._frames_so_far = itertools.count(), 0
        self._slots: dict[int, Slot] = {}
        # When the stream is dropped, `list` runs through its latest jobs and cancels each.
        self._latest: list[tuple[Handle, int]] = []
        self._most_flights = 1  # in one job
        self.finalize_with(list, itertools.starmap(library().gpuimg_cancel, self._latest))

    def submit(self, item: Any) -> Job:
        job = self._plan._start(self._call(item), self.group)
        for flight in job._flights:
            self._latest.append((job._connection.client, flight.tag))
        self._most_flights = max(self._most_flights, len(job._flights))
        del self._latest[: -self.depth * self._most_flights]
        return job

    def check_all_taken(self) -> None:
        self._values.check_all_taken()
        self._inputs.check_all_taken()

    def _split(self, item: Any) -> tuple[Any, Values, Inputs]:
        """An item's frames, and its own values and inputs."""
        if not (isinstance(item, tuple) and len(item) in (2, 3)):
            return item, {}, {}
        if len(item) == 3 and (item[1] is None or isinstance(item[1], Mapping)):
            return item[0], item[1] or {}, check_is_mapping(item[2])
        if not isinstance(item[1], Mapping):
            return item, {}, {}
        program, (frames, own) = self._plan._program, item
        names = {each.name for each in program.inputs} - {each.name for each in program.variables}
        values = {name: each for name, each in own.items() if name not in names}
        return frames, values, {name: each for name, each in own.items() if name in names}

    def _call(self, item: Any) -> Call:
        program = self._plan._program
        item, own_values, own_inputs = self._split(item)
        frames, counts = program.read_frames(item, self._frames_so_far, self._caller)
        views: list[View] = []
        if own_inputs or program.inputs:
            warn_if_any_masked(own_inputs, self._caller)
            views, counts = program.read_inputs(self._inputs.take(counts, own_inputs), counts)
        values = self._values.take(counts, own_values) if own_values or program.variables else None
        rows, counts = program.read_values(values, counts)
        inputs = line_up_inputs(program.inputs, views, counts) if views else []
        if self._all_new:
            targets, result = program.read_outputs(None, counts, frames)
        else:
            targets, result = self._next_outputs(counts, frames)
        first_frame = self._frames_so_far
        self._frames_so_far += math.prod(counts)
        return program.call(frames, targets, result, counts, rows, first_frame, inputs)

    def _next_outputs(self, counts: Shape, frames: Array) -> tuple[list[Any], Result]:
        program, turn = self._plan._program, next(self._turns) % self.depth
        slot = self._slots.get(turn)
        if slot is None or slot.counts != counts:
            out = self._plan._make_outputs(self._into, counts)
        elif "new" in self._into:
            branches = zip(self._into, program.outputs, slot.out, strict=True)
            out = [
                _new_output(output, counts) if each == "new" else old
                for each, output, old in branches
            ]
        else:
            return slot.targets, slot.result
        slot = self._slots[turn] = Slot(counts, out, *program.read_outputs(out, counts, frames))
        return slot.targets, slot.result


def _read_into(into: Into | Sequence[Into], outputs: int) -> list[Into]:
    """A choice for each output."""
    if isinstance(into, (tuple, list)):
        choices = list(into)
    else:
        choices = [into] * (outputs if isinstance(into, str) else 1)
    for each in choices:
        if not (isinstance(each, Channel) or (isinstance(each, str) and each in get_args(Memory))):
            names = ", ".join(get_args(Memory))
            raise ValueError(f"into is {each!r}; use one of {names}, or a channel")
    if len(choices) != outputs:
        raise ValueError(f"into has {len(choices)} choices; give one per output, {outputs}")
    return choices


def _new_output(output: Output, counts: Shape) -> Result:
    return None if output.chunk_stride else output.new_array(counts)


def make_output(connection: Connection, into: Into, output: Output, counts: Shape) -> Result:
    """What to pass as `out` for one output."""
    if isinstance(into, Channel):
        return into
    if into == "new" or output.chunk_stride:
        return _new_output(output, counts)
    if into == "device":
        return allocate(connection, output.shape(counts), output.form.dtype)
    array = shared_array(output.shape(counts), output.form.dtype)
    if segment := segment_of(array):
        connection.buffer(segment)
    return array


def results(source: Iterator[Item], ring: Ring) -> Generator[Result, None, None]:
    try:
        yield from _results(source, ring)
    except GeneratorExit:
        raise  # this may be a finalizer, so the ring cancels the jobs as it goes
    except BaseException:
        ring.group.stop()
        raise


def _results(source: Iterator[Item], ring: Ring) -> Generator[Result, None, None]:
    jobs: deque[Job] = deque()
    while True:
        try:
            jobs.append(ring.submit(next(source)))
        except Exception as end:
            # The frames before a bad one, or before the source failed, are not lost.
            while jobs:
                yield jobs.popleft().result()
            if isinstance(end, StopIteration):
                break
            raise
        while len(jobs) == ring.depth or (len(jobs) > 1 and jobs[0].done()):
            yield jobs.popleft().result()
    ring.check_all_taken()


async def results_async(
    items: AsyncIterable[Item] | Iterable[Item], ring: Ring
) -> AsyncGenerator[Result, None]:
    source = items if isinstance(items, AsyncIterable) else _asynchronously(items)
    jobs: asyncio.Queue[Job | None] = asyncio.Queue()
    room = asyncio.Semaphore(ring.depth - 1)

    async def feed() -> None:
        try:
            async for item in source:
                jobs.put_nowait(await in_thread(ring.submit, item))
                await room.acquire()
            ring.check_all_taken()
        finally:
            jobs.put_nowait(None)

    feeder = asyncio.create_task(feed())
    try:
        while job := await jobs.get():
            yield await job._wait_async()
            room.release()
        await feeder
    finally:
        feeder.cancel()
        await ring.group.stop_async()
        await asyncio.gather(feeder, return_exceptions=True)


async def _asynchronously(items: Iterable[Item]) -> AsyncGenerator[Item, None]:
    for each in items:
        yield each
