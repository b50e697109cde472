"""Plans, and the ways to run them: at once, in the background, over a stream, or with asyncio."""

from __future__ import annotations

import asyncio
import itertools
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable, Iterator, Sequence
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from gpuimg._arrays import Array, Out, Result, add_axes
from gpuimg._device import DeviceArray, allocate, as_frames
from gpuimg._flight import JobGroup
from gpuimg._job import Job
from gpuimg._lifetime import Finalized
from gpuimg._native import Error, Handle, library
from gpuimg._program import Call, Carry, Program
from gpuimg._shared import Segment, segment_of, shared_array
from gpuimg._waiting import in_thread
from gpuimg.layout import Layout

# A long stack in ordinary memory is copied in batches of about this size, a few at a time.
# A batch's results span enough fresh huge pages for each copying thread to fault in its own.
BATCH_BYTES = 32 << 20
BATCHES_IN_FLIGHT = 3
# Running totals cross the link with every batch, so a batch is at least this many times as large.
BATCH_PER_STATE = 4
# The most candidates that NumPy tries in its search for a byte that `out` shares with the input.
OVERLAP_WORK = 100_000

Into: TypeAlias = Literal["new", "shared", "device"]


class Plan:
    """
    A chain bound to its tables and to a frame's shape and type; `Client.plan` makes one.

    Each call takes one frame or a stack, and gives an array, or a tuple with one for each branch.
    Shared and device arrays are used in place, so leave them alone until the job is done.
    """

    def __init__(self, program: Program) -> None:
        self._program = program

    def __repr__(self) -> str:
        form = self._program.form
        return f"<gpuimg.Plan {self._program.chain!r} for {form.shape} {form.dtype}>"

    @property
    def outputs(self) -> tuple[Layout, ...]:
        """One frame of each output."""
        return tuple(
            Layout.from_native(output.form.layout.to_native()) for output in self._program.outputs
        )

    @property
    def frame_multiple(self) -> int:
        """What a stack's length must be a multiple of."""
        return self._program.frame_multiple

    def shared_output(self, frames: int | None = None) -> Result:
        """Makes shared arrays to pass as `out`, for one input frame or for a stack of `frames`."""
        return self._make_outputs("shared", 1 if frames is None else frames, frames is not None)

    def device_output(self, frames: int | None = None) -> Result:
        """As `shared_output`, with device arrays."""
        return self._make_outputs("device", 1 if frames is None else frames, frames is not None)

    def submit(self, frames: ArrayLike, *, out: Out = None, deadline: float | None = None) -> Job:
        """
        Starts one job, first waiting for room if the client has `depth` unfinished. One that has
        not started by `deadline`, a `time.monotonic` time, fails as "EXPIRED".
        """
        call, group = self._call(*self._read(frames), out), JobGroup()
        try:
            return self._program.submit(group, call, deadline)
        except BaseException:
            group.stop()
            raise

    def run(self, frames: ArrayLike, *, out: Out = None) -> Result:
        """Runs the chain and returns its outputs: `out` if it is given, else new arrays."""
        call, group = self._call(*self._read(frames), out), JobGroup()
        try:
            self._run(call, group)
        except BaseException:
            group.stop()
            raise
        return call.result

    async def run_async(self, frames: ArrayLike, *, out: Out = None) -> Result:
        """`run` for asyncio. Once a cancelled task has ended, nothing writes `out`."""
        call = self._call(*self._read(frames), out)
        async with JobGroup() as group:
            if self._batch_frames(call) >= len(call.frames):
                return await (await in_thread(self._program.submit, group, call))._wait_async()
            jobs = self._jobs(call, group)
            while job := await in_thread(next, jobs, None):
                await job._wait_async()
        return call.result

    def map(
        self, frames: Iterable[ArrayLike], *, depth: int = 4, into: Into = "new"
    ) -> Generator[Result, None, None]:
        """
        Yields the result for each frame or stack, in order, with up to `depth` in progress.
        A result `into` "shared" or "device" memory is overwritten once you ask for the next.
        """
        return self._map(iter(frames), Ring(self, depth, into))

    def map_async(
        self,
        frames: AsyncIterable[ArrayLike] | Iterable[ArrayLike],
        *,
        depth: int = 4,
        into: Into = "new",
    ) -> AsyncGenerator[Result, None]:
        """`map` for asyncio. A result never waits for a later frame to arrive."""
        source = frames if isinstance(frames, AsyncIterable) else _asynchronously(frames)
        return self._map_async(source, Ring(self, depth, into))

    def _run(self, call: Call, group: JobGroup) -> None:
        if self._batch_frames(call) >= len(call.frames):
            self._program.submit(group, call).result()
            return
        for job in self._jobs(call, group):
            job.result()

    @staticmethod
    def _map(source: Iterator[ArrayLike], ring: Ring) -> Generator[Result, None, None]:
        try:
            yield from _results(source, ring)
        except GeneratorExit:
            raise  # this may be a finalizer, so the ring cancels the jobs as it goes
        except BaseException:
            ring.group.stop()
            raise

    @staticmethod
    async def _map_async(
        source: AsyncIterable[ArrayLike], ring: Ring
    ) -> AsyncGenerator[Result, None]:
        jobs: asyncio.Queue[Job | None] = asyncio.Queue()
        room = asyncio.Semaphore(ring.depth - 1)

        async def feed() -> None:
            try:
                async for frames in source:
                    jobs.put_nowait(await in_thread(ring.submit, frames))
                    await room.acquire()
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

    def _check_count(self, count: int) -> None:
        if count < 1:
            raise ValueError(f"the stack has {count} frames; give at least one")
        if count % self.frame_multiple:
            raise ValueError(
                f"the chain takes frames in groups of {self.frame_multiple}, but got {count}; "
                "give a stack of whole groups"
            )

    def _read(self, value: ArrayLike) -> tuple[Array, bool]:
        frames, stacked = self._program.form.read(as_frames(value))
        self._check_count(len(frames))
        return frames, stacked

    def _make_outputs(self, into: Into, count: int, stacked: bool) -> Result:
        self._check_count(count)
        connection = self._program.endpoint.connection()
        kinds = [(o.shape(count, stacked), o.form.dtype) for o in self._program.outputs]
        if into == "device":
            return _one_or_tuple([allocate(connection, *kind) for kind in kinds])
        arrays = [shared_array(*kind) for kind in kinds]
        for segment in filter(None, map(segment_of, arrays)):
            connection.buffer(segment)
        return _one_or_tuple(arrays)

    def _call(self, frames: Array, stacked: bool, out: Out) -> Call:
        outputs = self._program.outputs
        given = None if out is None else out if isinstance(out, (tuple, list)) else [out]
        if given is not None and len(given) != len(outputs):
            raise ValueError(f"out has {len(given)} arrays; give one per output, {len(outputs)}")
        arrays, targets = [], []
        for index, output in enumerate(outputs):
            form, shape = output.form, output.shape(len(frames), stacked)
            if given is None:
                array = np.empty(shape, form.dtype)
            else:
                array = _read_out(given[index], shape, form.dtype, frames)
            arrays.append(array)
            targets.append(add_axes(array, "n" * (array.ndim > len(form.axes)) + form.axes))
        return self._program.call(frames, targets, _one_or_tuple(given or arrays))

    def _batch_frames(self, call: Call) -> int:
        """How many frames go in one job: all of them, unless that would need much staging."""
        program, count = self._program, len(call.frames)
        if count == program.frame_multiple or None not in call.places:
            return count
        staged = 0 if call.places[0] else count * program.form.nbytes
        for place, output in zip(call.places[1:], program.outputs, strict=True):
            if output.group and not place:
                staged += output.frames(count) * output.form.nbytes
        most = max(BATCH_BYTES, BATCH_PER_STATE * program.state_bytes)
        if staged <= most:
            return count
        return max(1, count * most // staged // program.frame_multiple) * program.frame_multiple

    def _jobs(self, call: Call, group: JobGroup) -> Generator[Job, None, None]:
        """Submits the call in batches. The caller waits for each job that this yields."""
        program, count, step = self._program, len(call.frames), self._batch_frames(call)
        carries = program.state_bytes > 0 and step < count
        states = [Segment.create(program.state_bytes) for _ in range(2 * carries)]
        jobs: deque[Job] = deque()
        most_jobs = 1 if carries else BATCHES_IN_FLIGHT
        for first in range(0, count, step):
            last = min(first + step, count)
            targets = [
                target[first // o.group : last // o.group]
                if o.group and target is not None
                else (target if last == count else None)
                for target, o in zip(call.targets, program.outputs, strict=True)
            ]
            states.reverse()
            carry = Carry(states[0] if first else None, states[1], first) if carries else None
            batch = program.call(call.frames[first:last], targets)
            try:
                jobs.append(program.submit(group, batch, carry=carry))
            except Error as error:
                if error.name != "LIMIT" or not jobs:
                    raise
                most_jobs = len(jobs)  # the quota has staging for no more
                yield jobs.popleft()
                jobs.append(program.submit(group, batch, carry=carry))
            while len(jobs) >= (1 if last == count else most_jobs):
                yield jobs.popleft()


class Ring(Finalized):
    """Submits a stream's jobs. Each may write where the one `depth` before it did."""

    def __init__(self, plan: Plan, depth: int, into: Into) -> None:
        if depth < 1:
            raise ValueError(f"depth is {depth}; at least 1 job must be in progress")
        if into not in get_args(Into):
            raise ValueError(f"into is {into!r}; use one of {', '.join(get_args(Into))}")
        self.depth, self.group = depth, JobGroup()
        self._plan, self._into = plan, into
        self._turns = itertools.count()
        self._slots: dict[int, tuple[tuple[int, bool], Sequence[Array | None], Result]] = {}
        # When the stream is dropped, `list` runs through its latest jobs and cancels each.
        self._latest: list[tuple[Handle, int]] = []
        self.finalize_with(list, itertools.starmap(library().gpuimg_cancel, self._latest))

    def submit(self, value: ArrayLike) -> Job:
        job = self._submit(value)
        self._latest.append((job._connection.client, job._flight.tag))
        del self._latest[: -self.depth]
        return job

    def _submit(self, value: ArrayLike) -> Job:
        plan = self._plan
        frames, stacked = plan._read(value)
        if self._into == "new":
            return plan._program.submit(self.group, plan._call(frames, stacked, None))
        turn, size = next(self._turns) % self.depth, (len(frames), stacked)
        if turn not in self._slots or self._slots[turn][0] != size:
            call = plan._call(frames, stacked, plan._make_outputs(self._into, *size))
            self._slots[turn] = size, call.targets, call.result
        _, targets, result = self._slots[turn]
        return plan._program.submit(self.group, plan._program.call(frames, targets, result))


def _results(source: Iterator[ArrayLike], ring: Ring) -> Generator[Result, None, None]:
    jobs: deque[Job] = deque()
    while True:
        try:
            jobs.append(ring.submit(next(source)))
        except Exception as end:
            # The frames before a bad one, or before the source failed, are not lost.
            while jobs:
                yield jobs.popleft().result()
            if isinstance(end, StopIteration):
                return
            raise
        while len(jobs) == ring.depth or (len(jobs) > 1 and jobs[0].done()):
            yield jobs.popleft().result()


def _one_or_tuple(arrays: Sequence[Any]) -> Result:
    return tuple(arrays) if len(arrays) > 1 else arrays[0]


def _read_out(out: object, shape: tuple[int, ...], dtype: np.dtype[Any], frames: Array) -> Array:
    if not isinstance(out, (np.ndarray, DeviceArray)):
        raise TypeError(f"out is a {type(out).__name__}; give a NumPy array or a device array")
    array = as_frames(out)
    if array.shape != shape or array.dtype != dtype:
        raise ValueError(f"out is {array.shape} {array.dtype}, but the result is {shape} {dtype}")
    if not array.flags.writeable:
        raise ValueError("out is read-only; give an array that can be written")
    try:
        # NumPy takes any count here, though its annotations allow only -1 and 0.
        overlaps = np.shares_memory(array, frames, OVERLAP_WORK)  # type: ignore[arg-type]
    except RuntimeError:  # NumPy's TooHardError
        raise ValueError(
            "out interleaves with the input, and their strides are too unlike to tell quickly "
            "whether they overlap; give it memory of its own"
        ) from None
    if overlaps:
        raise ValueError("out overlaps the input; give it memory of its own")
    return array


async def _asynchronously(frames: Iterable[ArrayLike]) -> AsyncGenerator[ArrayLike, None]:
    for each in frames:
        yield each
