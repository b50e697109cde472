"""A submitted job, which can be waited for or awaited."""

from __future__ import annotations

import asyncio
import copy
import logging
from collections.abc import Callable, Generator
from typing import Any

from gpuimg._arrays import Result
from gpuimg._chunks import collected
from gpuimg._connection import Connection
from gpuimg._flight import Flight, JobGroup
from gpuimg._native import Error
from gpuimg._waiting import waker

NS_PER_S = 1e9


class Job:
    """What `Plan.submit` returns. `await job` is `job.result()` for asyncio."""

    __slots__ = ("_connection", "_error", "_flights", "_group", "_launching", "_result")

    def __init__(
        self, connection: Connection, group: JobGroup, result: Result, flight: Flight | None = None
    ) -> None:
        self._connection, self._group, self._result = connection, group, result
        self._flights = [flight] if flight else []  # one for each stack; they finish in order
        self._launching = not flight  # more flights may come
        self._error: Exception | None = None  # why they did not

    def done(self) -> bool:
        """Whether `result` would return or raise at once."""
        try:
            return self._connection.wait(self._finished, 0)
        except Error:
            return True

    def result(self, timeout: float | None = None) -> Result:
        """Waits for the outputs. After a "TIMEOUT" error or Ctrl-C the job still runs."""
        if not self._connection.wait(self._finished, timeout):
            raise Error(f"the job did not finish within {timeout} s; it still runs", "TIMEOUT")
        if error := self._failure():
            raise copy.copy(error)  # or the job would keep a traceback, and all that it refers to
        self._result = collected(self._result)
        return self._result

    def cancel(self) -> bool:
        """
        Asks the daemon to stop the job, and returns False if it had finished. It then fails as
        "CANCELLED", unless it was nearly done. Until it is `done` it may still write its outputs.
        """
        stopped = self._launching
        if stopped:
            self._group.cancelled = True
        for flight in self._flights.copy():
            stopped |= not flight.done and self._connection.cancel(flight)
        return stopped

    def add_done_callback(self, callback: Callable[[Job], object]) -> None:
        """
        Calls `callback(job)` once the job is done, well or not, on a thread of the package's.
        If it is done already and no other callback is due, this thread makes the call.
        """
        if not callable(callback):
            raise TypeError(f"the callback is a {type(callback).__name__}; give a function")

        def call() -> None:
            try:
                callback(self)
            except Exception:
                logging.getLogger("gpuimg").exception("a job's callback raised an exception")

        self._connection.watch(self._finished, call)

    @property
    def times(self) -> tuple[float, float, float] | None:
        """When it was submitted, started and finished, by `time.monotonic`; None until then."""
        if not (self.done() and self._finished() and self._flights):
            return None
        submitted, started, _ = self._flights[0].times
        return submitted / NS_PER_S, started / NS_PER_S, self._flights[-1].times[2] / NS_PER_S

    @property
    def tag(self) -> int | None:
        """What subscribers see with its frames, or its first stack's; None until it is sent."""
        return self._flights[0].tag if self._flights else None

    def __await__(self) -> Generator[Any, None, Result]:
        return self._wait_or_stop().__await__()

    async def _wait_or_stop(self) -> Result:
        try:
            return await self._wait_async()
        except asyncio.CancelledError:
            await self._group.stop_async()
            raise

    async def _wait_async(self) -> Result:
        finished = asyncio.Event()
        wake = waker(finished)
        try:
            self._connection.watch(self._finished, wake)
            await finished.wait()
        finally:
            self._connection.unwatch(wake)
        return self.result()

    def _collect_when_done(self) -> None:
        """Its frames reach subscribers only once a thread of this process has collected it."""
        self._connection.watch(self._finished, lambda: None)

    def _finished(self) -> bool:
        return not self._launching and (not self._flights or self._flights[-1].done)

    def _failure(self) -> Exception | None:
        """Of a finished job."""
        for flight in self._flights:
            if flight.error:
                return self._error or flight.error
        return self._error
