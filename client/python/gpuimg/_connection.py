"""
One C client in one process: its buffers and plans, and who gets which completion.

Ctrl-C can strike between any two statements here. So a completion stays where the library wrote it
until it has been handled, and handling it twice is harmless. Threads share state through single
operations on dicts, and none ever blocks on a lock that the main thread takes.

Since Python 3.11, an interrupt at a loop's jump back can skip the handlers around that loop. So
wherever a handler in this package must run, its loop is in a function of its own.
"""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import json
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from gpuimg import _native
from gpuimg._flight import Flight, JobGroup
from gpuimg._lifetime import WeakTable
from gpuimg._native import Error, Handle, check, library
from gpuimg._private import PrivateDaemon
from gpuimg._shared import Segment
from gpuimg._staging import Area, StagingBuffer, StagingPool
from gpuimg._waiting import (
    SLICE_MS,
    Alarm,
    BackgroundCall,
    T,
    Worker,
    can_be_interrupted,
    check_may_wait,
    check_wanted,
    interruptibly,
    may_wait,
)
from gpuimg.layout import Layout

if TYPE_CHECKING:
    from gpuimg._launch import Launch

# While a cancelled job runs on, the daemon is asked this often whether it is still there.
PROBE_INTERVAL_S = 0.1
MOST_SILENCE_S = 1.0
# While every unfinished job is still in the backlog, the library has nothing to sleep on.
BACKLOG_POLL_S = 0.0005

_INTERLEAVED = Layout(1, 2, "u8", row_stride=2, frame_stride=1)
_F16 = Layout(1, 1, "f16")

_connections: WeakTable[Connection, None] = WeakTable()


class Connection:
    def __init__(self, options: _native.Options, daemon: PrivateDaemon | None) -> None:
        lib = library()
        self._daemon = daemon  # which must run for as long as a job can be waited for
        release = lib.gpuimg_client_release
        self._client: Handle | None = interruptibly(
            lambda: Handle(lib.gpuimg_connect, options, destroy=release)
        )
        self.usable = True  # for new jobs
        self._ended: tuple[str, str] | None = None  # why not even old ones will finish
        self.depth: int = options.depth
        self.timeout: float = options.timeout_ms / 1000
        self.plans: WeakTable[object, dict[object, Handle]] = WeakTable()
        self._buffers: WeakTable[Segment, Handle] = WeakTable()
        self._staging = StagingPool(self.depth)
        self._requests: set[BackgroundCall[Any]] = set()  # that may not have finished
        self._tags = itertools.count(1)
        self._flights: dict[int, Flight] = {}
        self.backlog: deque[Launch] = deque()  # jobs that the library does not have yet
        self._launcher = Worker()  # which serves that
        self._takes: dict[Layout, bool] = {}  # whether the daemon takes such frames

        self._collecting = threading.RLock()  # held by the one thread that collects completions
        self._completion = _native.Completion()  # that thread's
        self._sleepers: set[Alarm] = set()  # the others, which it wakes after each turn
        self._watched: dict[Callable[[], object], Callable[[], bool]] = {}
        self._watcher = Worker()  # which serves that
        _connections.setdefault(self, None)

    @property
    def client(self) -> Handle:
        client = self._client
        if client is None:
            raise Error(*self._ended or ())
        return client

    def close(self, why: str, name: str, patience: float) -> None:
        """Waits for the daemon to let go of the arrays, for `patience` seconds at most."""
        self.usable = False
        self._ended = self._ended or (why, name)
        client, flights, lib = self._client, self._flights, library()
        self._client, self._flights = None, {}
        if client is None:
            return
        for flight in flights.copy().values():
            lib.gpuimg_cancel(client, flight.tag)
            flight.let_go()
        self._staging.clear()
        self.plans.clear()
        # Device arrays count against the quota, so the last of them ends the connection instead.
        stays = any(segment.on_device for segment in self._buffers.living_keys())
        self._buffers.clear()

        deadline, completion = time.monotonic() + min(patience, self.timeout), _native.Completion()
        while True:
            if stays:
                waiting = lib.gpuimg_wait(client, completion, SLICE_MS) in (0, _native.TIMEOUT)
            else:
                waiting = lib.gpuimg_hang_up(client, SLICE_MS) == _native.TIMEOUT
            if not waiting or time.monotonic() >= deadline:
                return

    def _note(self, error: Error) -> Error:
        if error.name == "REFUSED":  # an older daemon may have taken over
            self._takes.clear()
        if error.name != "DISCONNECTED":
            return error
        self.usable = False
        return Error(*self._ended) if self._ended else error

    def request(self, call: Callable[[], T], may_retry: bool = True) -> T:
        check_may_wait()
        earlier = [each for each in self._requests.copy() if not each.finished]
        try:
            if not can_be_interrupted():
                return call()
            request = BackgroundCall(call)
            self._requests = {*earlier, request}
            return request.result()
        except Error as error:
            if error.name != "LIMIT" or not (may_retry and (earlier or self._staging.has_idle())):
                raise self._note(error) from None
        # Idle staging holds quota. So does what an interrupted request made, until that finishes.
        self._staging.clear()
        for each in earlier:
            each.wait()
        return self.request(call, may_retry=False)

    def create(self, create: Any, *arguments: Any, release: Any) -> Handle:
        """Makes a buffer or a plan."""
        return self.request(lambda: Handle(create, self.client, *arguments, destroy=release))

    def keep_buffer(self, segment: Segment, buffer: Handle) -> Handle:
        buffer = self._buffers.setdefault(segment, buffer)
        if self._ended:  # another thread has closed the client meanwhile
            self._buffers.clear()
        return buffer

    def drop_buffer(self, segment: Segment) -> None:
        """It is released once no job holds it."""
        self._buffers.discard(segment)

    def buffer(self, segment: Segment) -> Handle:
        """Has the daemon page-lock a segment, once, for as long as the segment lives."""
        buffer = self._buffers.get(segment)
        if buffer is not None:
            return buffer
        if segment.why_unusable:
            raise ValueError(segment.why_unusable)
        lib = library()
        buffer = self.create(
            lambda client, made: lib.gpuimg_buffer_import(client, segment.fd, segment.nbytes, made),
            release=lib.gpuimg_buffer_release,
        )
        return self.keep_buffer(segment, buffer)

    def takes_interleaved_frames(self) -> bool:
        return self._takes_frames(_INTERLEAVED)

    def takes_f16(self) -> bool:
        return self._takes_frames(_F16)

    def _takes_frames(self, sample: Layout) -> bool:
        """An older daemon refuses a plan for them, and an older library their format's name."""
        answer = self._takes.get(sample)
        if answer is None:
            lib = library()
            create, release = lib.gpuimg_plan_create, lib.gpuimg_plan_release
            try:
                layout = sample.to_native()
                answer = bool(self.create(create, b"copy", layout, None, 0, release=release))
            except Error as error:
                if error.name not in ("REFUSED", "INVALID"):
                    raise
                answer = False
            self._takes[sample] = answer
        return answer

    def status(self) -> dict[str, Any]:
        return self.request(self._read_status)

    def _read_status(self) -> dict[str, Any]:
        text = Handle(library().gpuimg_status, self.client, destroy=_native.libc().free)
        return dict(json.loads(ctypes.string_at(text.value or 0)))

    def take_staging(self, nbytes: int) -> Area:
        """Shared memory for one job's ordinary arrays."""
        return self._staging.take(nbytes, len(self._flights), self._create_staging)

    def _create_staging(self, nbytes: int) -> StagingBuffer:
        lib = library()
        buffer = self.create(lib.gpuimg_buffer_create, nbytes, release=lib.gpuimg_buffer_release)
        staging = StagingBuffer(buffer)
        self.keep_buffer(staging, buffer)
        return staging

    def flights(self) -> list[Flight]:
        """The jobs that the library has, and that have not been collected."""
        return list(self._flights.values())

    def wait_for_room(self) -> None:
        """Comes before a job takes staging memory, so that the depth bounds that too."""
        if len(self._flights) >= self.depth:
            check_may_wait()
            self.wait(lambda: len(self._flights) < self.depth)

    def submit(self, job: _native.Job, flight: Flight, group: JobGroup) -> None:
        job.tag = flight.tag = next(self._tags)
        try:
            group.add(self, flight)
            self._flights[flight.tag] = flight
            self._hand_over(job, group)
            if group.cancelled:  # by another thread, perhaps too early to find this job
                self.cancel(flight)
        except BaseException:
            flight.abandoned = True
            if not self.cancel(flight):  # it was not accepted, or has finished already
                self._flights.pop(flight.tag, None)
                flight.writes_in_place, flight.done = False, True
                flight.held.clear()  # or the traceback would keep a closed channel from ending
            raise

    def _hand_over(self, job: _native.Job, group: JobGroup) -> None:
        slice_ms = SLICE_MS if may_wait() else 0
        while (status := library().gpuimg_submit(self.client, job, slice_ms)) == _native.FULL:
            check_may_wait()
            group.check()
        if status:
            raise self._note(_native.last_error(status))

    def cancel(self, flight: Flight) -> bool:
        client = self._client
        return client is not None and library().gpuimg_cancel(client, flight.tag) > 0

    def wait(self, ready: Callable[[], bool], timeout: float | None = None) -> bool:
        """Collects completions, or lets another thread do so, until `ready` or the timeout."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        alarm = None
        try:
            while not ready():
                if self._ended:
                    raise Error(*self._ended)
                left_ms = 1000 * (deadline - time.monotonic())
                slice_ms = math.ceil(min(max(left_ms, 0), SLICE_MS))
                collected = self._take_turn(ready, slice_ms)
                if collected:
                    continue
                if left_ms <= 0:
                    return ready()
                check_wanted()
                if collected is None and alarm:
                    alarm.sleep(slice_ms)
                elif collected is None:  # and then try again, since that turn may just have ended
                    self._sleepers.add(alarm := Alarm())
            return True
        finally:
            if alarm:
                self._sleepers.discard(alarm)

    def wait_while_daemon_answers(self, flight: Flight) -> bool:
        """For a cancelled job. Returns False if the daemon is stopped, or takes too long."""
        deadline = time.monotonic() + self.timeout
        with contextlib.suppress(Error, TimeoutError):
            while not self.wait(lambda: flight.done, PROBE_INTERVAL_S):
                left = deadline - time.monotonic()
                BackgroundCall(self._read_status).result(min(left, MOST_SILENCE_S))
        return flight.done

    def _take_turn(self, ready: Callable[[], bool], slice_ms: int) -> bool | None:
        """Returns whether it got anywhere, or None if another thread is collecting."""
        # Not `with`: Python 3.14 can raise KeyboardInterrupt after taking the lock and before the
        # block. It raises only at calls and loops, so nothing may come before the release.
        try:
            if not self._collecting.acquire(False):
                return None
            return ready() or self._collect(slice_ms)
        finally:
            try:
                self._collecting.release()
            except RuntimeError:
                pass  # this thread did not get it
            else:
                for alarm in tuple(self._sleepers):
                    alarm.ring()

    def _collect(self, slice_ms: int) -> bool:
        completion = self._completion
        if completion.tag not in self._flights:
            status = library().gpuimg_wait(self.client, completion, slice_ms)
            if status in (_native.TIMEOUT, _native.IDLE):
                if status == _native.IDLE and slice_ms and self.backlog:
                    time.sleep(BACKLOG_POLL_S)
                return False
            check(status)
        flight = self._flights.get(completion.tag)
        if flight:
            self._finish(flight, completion)
            self._flights.pop(flight.tag, None)
        return True

    def _finish(self, flight: Flight, completion: _native.Completion) -> None:
        if not flight.done:
            flight.times = (completion.submitted, completion.started, completion.finished)
            if completion.status:
                flight.error = self._note(_native.last_error(completion.status))
                if flight.error.name in ("VALUE", "DATA"):
                    flight.error.frame = completion.failed_frame
            elif flight.staging:
                flight.copy_results()
            if self._ended:  # another thread has closed the client, and taken the copies away
                flight.error = Error(*self._ended)
        staging = flight.let_go()
        if staging and not self._ended:
            self._staging.give_back(staging)
        del staging  # so that whoever sees `done` can have its quota
        flight.done = True

    def watch(self, ready: Callable[[], bool], wake: Callable[[], object]) -> None:
        """
        Calls `wake` once, from any thread, when waiting for `ready` would not block. A thread does
        the waiting, since copying results would stall an event loop. Wakes that are due keep their
        order.
        """
        if self._ended or (ready() and not self._has_wake_due()):
            wake()
            return
        self._watched[wake] = ready
        self._watcher.serve(self._watched, self._wake_some)

    def unwatch(self, wake: Callable[[], object]) -> None:
        self._watched.pop(wake, None)

    def _has_wake_due(self) -> bool:
        return any(ready() for ready in list(self._watched.values()))

    def _wake_some(self) -> None:
        with contextlib.suppress(Error):
            self.wait(lambda: not self._watched or self._has_wake_due())
        # Jobs finish in order, so looking at the latest first never finds one without the earlier.
        watched = reversed(self._watched.copy().items())
        for wake in reversed([wake for wake, ready in watched if self._ended or ready()]):
            with contextlib.suppress(BaseException):  # such as a callback's sys.exit()
                wake()
            self.unwatch(wake)

    def add_to_backlog(self, launch: Launch) -> None:
        try:
            self.backlog.append(launch)
            self._launcher.serve(self.backlog, self._launch_next)
        except KeyboardInterrupt:  # later jobs would wait behind this one for ever
            self._launcher.serve(self.backlog, self._launch_next)
            raise

    def _launch_next(self) -> None:
        try:
            self.backlog[0].run_from_backlog()
        finally:
            self.backlog.popleft()


def _close_inherited() -> None:
    for connection in _connections.living_keys():
        connection.close("the job belongs to the parent process; submit it again here", "FORKED", 0)


os.register_at_fork(after_in_child=_close_inherited)
