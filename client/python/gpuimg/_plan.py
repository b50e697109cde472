"""Plans, and the ways to run them: at once, in the background, over a stream, or with asyncio."""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable, Iterator, Sequence

from gpuimg._arrays import Out, Result, Shape, one_or_tuple, sample_type
from gpuimg._call import Call, Carry
from gpuimg._channel import Channel, channel_options
from gpuimg._chunks import FramesLike, collected
from gpuimg._connection import Connection
from gpuimg._flight import JobGroup
from gpuimg._inputs import Inputs
from gpuimg._job import Job
from gpuimg._launch import launch
from gpuimg._native import Error
from gpuimg._program import Program
from gpuimg._shared import Segment
from gpuimg._stream import Into, Item, Ring, make_output, results, results_async
from gpuimg._totals import Totals
from gpuimg._values import Values, rows_between
from gpuimg._waiting import in_thread
from gpuimg.layout import Layout

# A long stack in ordinary memory is copied in batches of about this size, a few at a time.
# A batch's results span enough fresh huge pages for each copying thread to fault in its own.
BATCH_BYTES = 32 << 20
BATCHES_IN_FLIGHT = 3
# Running totals, and a frame or job input that is repeated, cross the link with every batch. So a
# batch is at least this many times as large as they are.
BATCH_PER_RESENT = 4


class Plan:
    """
    A chain bound to its tables and to a frame's shape and type; `Client.plan` makes one.

    Each call takes one frame or a stack, and gives an array, or a tuple with one for each branch.
    `values` has the numbers for each $name: one row, or a row for each frame.
    `inputs` has the array for each job input: one frame, or one for each frame.
    Shared and device arrays are used in place, so leave them alone until the job is done.
    A compressed frame is given as bytes and returned as a 1-D uint8 array; a stack is a list.
    """

    def __init__(self, program: Program, totals: Totals | None = None) -> None:
        self._program, self._totals = program, totals

    def __repr__(self) -> str:
        form, running = self._program.form, ", running" if self._totals else ""
        return f"<gpuimg.Plan {self._program.chain!r} for {form.shape} {form.dtype}{running}>"

    @property
    def outputs(self) -> tuple[Layout, ...]:
        """One frame of each output; of a compressed one, the plain frame."""
        return tuple(
            Layout.from_native(output.form.layout.to_native()) for output in self._program.outputs
        )

    @property
    def frame_multiple(self) -> int:
        """What a stack's length must be a multiple of."""
        return self._program.frame_multiple

    def shared_output(self, frames: int | Sequence[int] | None = None) -> Result:
        """
        Makes shared arrays to pass as `out`: for one frame, or for a call with that many `frames`.
        With several n's, give the side of each. A compressed output gets None.
        """
        return one_or_tuple(self._make_outputs(["shared"] * len(self.outputs), _counts(frames)))

    def device_output(self, frames: int | Sequence[int] | None = None) -> Result:
        """As `shared_output`, with device arrays."""
        return one_or_tuple(self._make_outputs(["device"] * len(self.outputs), _counts(frames)))

    def channel(
        self, name: str, *, output: int = 0, frames: int | None = None, public: bool = False
    ) -> Channel:
        """
        Makes a channel for the frames of one `output`, to pass as `out` or `into`. Its ring holds
        that many `frames`. Only this user may subscribe, unless it is `public`.
        """
        program = self._program
        if not 0 <= operator.index(output) < len(program.outputs):
            raise ValueError(f"output is {output}; the chain has {len(program.outputs)}, from 0")
        options = channel_options(name, output, frames, public)
        connection = program.endpoint.connection()
        forms = program.form, *(each.form for each in program.inputs)
        plan = program.native(connection, tuple((sample_type(each.dtype), 0, 0) for each in forms))
        return Channel(connection, plan, program.outputs[output], options)

    def running(self) -> Plan:
        """
        A plan whose jobs go on where the last left off, so that `project` gives its result for all
        the frames so far. It starts from none. Once one of its jobs has failed, the later ones do.
        """
        return Plan(self._program, Totals(self._program))

    def submit(
        self,
        frames: FramesLike,
        *,
        values: Values | None = None,
        inputs: Inputs | None = None,
        out: Out = None,
        after: Job | None = None,
        deadline: float | None = None,
        timeout: float | None = None,
    ) -> Job:
        """
        Starts one job, first waiting for room if the client has `depth` unfinished. With a
        `timeout` it waits for nothing else, and raises "FULL" if there is still no room by then.

        The job starts once the job `after` has finished, and fails as "DEPENDENCY" if that failed.
        If it has not started by `deadline`, a `time.monotonic` time, it fails as "EXPIRED".
        """
        if after is not None and not isinstance(after, Job):
            raise TypeError(f"after is a {type(after).__name__}; give the Job that submit returned")
        if timeout is not None and not timeout >= 0:
            raise ValueError(f"timeout is {timeout}; give seconds, 0 or more")
        call, group = self._program.read(frames, values, inputs, out), JobGroup()
        try:
            return self._start(call, group, deadline, after, timeout)
        except BaseException:
            group.stop()
            raise

    def run(
        self,
        frames: FramesLike,
        *,
        values: Values | None = None,
        inputs: Inputs | None = None,
        out: Out = None,
    ) -> Result:
        """Runs the chain and returns its outputs: `out` if it is given, else new arrays."""
        return self._run(self._program.read(frames, values, inputs, out))

    async def run_async(
        self,
        frames: FramesLike,
        *,
        values: Values | None = None,
        inputs: Inputs | None = None,
        out: Out = None,
    ) -> Result:
        """`run` for asyncio. Once a cancelled task has ended, nothing writes `out`."""
        call = self._program.read(frames, values, inputs, out)
        async with JobGroup() as group:
            if self._is_one_job(call):
                return await (await in_thread(self._launch, call, group))._wait_async()
            jobs = self._jobs(call, group)
            while job := await in_thread(next, jobs, None):
                await job._wait_async()
        return collected(call.result)

    def map(
        self,
        frames: Iterable[Item],
        *,
        values: Values | None = None,
        inputs: Inputs | None = None,
        depth: int = 4,
        into: Into | Sequence[Into] = "new",
    ) -> Generator[Result, None, None]:
        """
        Yields the result for each frame or stack, in order, with up to `depth` in progress.
        A result `into` "shared" or "device" memory is overwritten once you ask for the next.
        `into` may also be a channel, or have a choice for each branch.

        `values` has one row, or a row for each frame of the whole stream, and `inputs` likewise
        has frames. An item may bring its own, as (frames, values) or (frames, values, inputs).
        """
        return results(iter(frames), Ring(self, depth, into, values, inputs))

    def map_async(
        self,
        frames: AsyncIterable[Item] | Iterable[Item],
        *,
        values: Values | None = None,
        inputs: Inputs | None = None,
        depth: int = 4,
        into: Into | Sequence[Into] = "new",
    ) -> AsyncGenerator[Result, None]:
        """`map` for asyncio. A result never waits for a later frame to arrive."""
        return results_async(frames, Ring(self, depth, into, values, inputs))

    def _start(
        self,
        call: Call,
        group: JobGroup,
        deadline: float | None = None,
        after: Job | None = None,
        timeout: float | None = None,
    ) -> Job:
        """Launches a job that nobody may be waiting for."""
        job = self._launch(call, group, deadline, after, timeout)
        if any(call.channels()):
            job._collect_when_done()
        return job

    def _launch(
        self,
        call: Call,
        group: JobGroup,
        deadline: float | None = None,
        after: Job | None = None,
        timeout: float | None = None,
    ) -> Job:
        earlier = [after] if after else []
        if self._totals:
            return self._totals.launch(call, group, deadline, earlier, timeout)
        return launch(self._program, call, group, deadline, earlier, timeout)

    def _run(self, call: Call) -> Result:
        group = JobGroup()
        try:
            if self._is_one_job(call):
                return self._launch(call, group).result()
            _wait_for_each(self._jobs(call, group))
        except BaseException:
            group.stop()
            raise
        return collected(call.result)

    def _make_outputs(self, into: Sequence[Into], counts: Shape) -> list[Result]:
        """For each output's choice, what to pass as `out`."""
        branches = list(zip(into, self._program.outputs, strict=True))
        if all(each in ("shared", "device") and output.chunk_stride for each, output in branches):
            raise ValueError(
                f"a compressed output cannot go into a {into[0]} array, since its length is not "
                "known yet; take the new arrays that each call returns"
            )
        self._program.check_counts(counts)
        connection = self._program.endpoint.connection()
        return [make_output(connection, each, output, counts) for each, output in branches]

    def _is_one_job(self, call: Call) -> bool:
        """Whether `run` can tell, without asking the daemon, that it needs no batches."""
        if self._totals:
            return True
        if call.has_outer_axes:
            return False
        if call.length == self._program.frame_multiple:
            return True
        return not call.interleaves() and _batch_frames(self._program, call) >= call.length

    def _jobs(self, call: Call, group: JobGroup) -> Generator[Job, None, None]:
        """Submits the call in batches. The caller waits for each job that this yields."""
        program, connection = self._program, self._program.endpoint.connection()
        jobs: deque[Job] = deque()
        most_jobs = BATCHES_IN_FLIGHT
        for batch in _batches(program, connection, call):
            try:
                flight = program.submit(connection, group, batch)
            except Error as error:
                if error.name != "LIMIT" or not jobs:
                    raise
                most_jobs = len(jobs)  # the quota has staging for no more
                yield jobs.popleft()
                flight = program.submit(connection, group, batch)
            jobs.append(Job(connection, group, None, flight))
            while len(jobs) >= (1 if batch.carry else most_jobs):
                yield jobs.popleft()
        while jobs:
            yield jobs.popleft()


def _counts(frames: int | Sequence[int] | None) -> Shape:
    if frames is None:
        return ()
    return tuple(map(operator.index, frames if isinstance(frames, Sequence) else (frames,)))


def _wait_for_each(jobs: Iterator[Job]) -> None:
    for job in jobs:
        job.result()


def _batch_frames(program: Program, stack: Call) -> int:
    """How many frames go in one job: all, unless that is too much for staging or for a channel."""
    count, multiple = stack.length, program.frame_multiple
    # The library learns how often to repeat a frame from the rows, so one row is never a group.
    if len(stack.frames) < count and multiple > 1:
        return count
    most = _most_staged_frames(program, stack)
    for channel, output in zip(stack.channels(), program.outputs, strict=True):
        # Unfinished jobs may fill half of a ring. With a quarter each, two of them overlap.
        if channel and output.frames(count) > channel.frames // 2:
            most = min(most, channel.frames // 4 * output.group)
    return max(1, most // multiple) * multiple


def _most_staged_frames(program: Program, stack: Call) -> int:
    count, repeats = stack.length, len(stack.frames) < stack.length
    if None not in stack.places and not stack.inputs:
        return count
    staged = 0 if stack.places[0] or repeats else count * program.staged_bytes
    for place, output in zip(stack.places[1:], program.outputs, strict=True):
        if output.group and not place:
            staged += output.frames(count) * output.staged_bytes
    resent = program.state_bytes + repeats * program.staged_bytes
    for frames, place in stack.inputs:
        if len(frames) == 1:
            resent += frames.nbytes
        elif not place:
            staged += frames.nbytes
    most = max(BATCH_BYTES, BATCH_PER_RESENT * resent)
    return count if staged <= most else count * most // staged


def _batches(program: Program, connection: Connection, call: Call) -> Iterator[Call]:
    states: list[Segment] = []
    for stack in program.as_daemon_allows(connection, call).stacks():
        count, step = stack.length, _batch_frames(program, stack)
        if step >= count:
            yield stack
            continue
        if program.state_bytes and not states:
            states = [Segment.create(program.state_bytes) for _ in range(2)]
        for first in range(0, count, step):
            states.reverse()
            batch = _batch(program, stack, first, min(first + step, count))
            yield batch._replace(carry=Carry(states[0], states[1], first)) if states else batch


def _batch(program: Program, stack: Call, first: int, last: int) -> Call:
    targets = [
        target[first // output.group : last // output.group]
        if output.group and target is not None
        else (target if last == stack.length else None)
        for target, output in zip(stack.targets, program.outputs, strict=True)
    ]
    values = [
        rows_between(variable, rows, first, last)
        for variable, rows in zip(program.variables, stack.values, strict=True)
    ]
    frames = stack.frames[first:last] if len(stack.frames) > 1 else stack.frames
    inputs = [
        each.between(source.frames, first, last)
        for each, source in zip(program.inputs, stack.inputs, strict=True)
    ]
    first_frame = stack.first_frame + first
    return program.call(frames, targets, None, (last - first,), values, first_frame, inputs)
