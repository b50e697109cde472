"""
Waits that Ctrl-C, or cancelling an asyncio task, can end.

These use `_thread`, since `threading` and `concurrent.futures` take locks and have finalizers in
Python code, where an interrupt can leave a lock held or be lost.
"""

from __future__ import annotations

import _thread
import asyncio
import contextlib
import contextvars
import math
import threading
import time
from collections.abc import Callable, Sized
from typing import Any, Generic, TypeVar

# The library's waits ignore signals, so they are made in slices of this length.
SLICE_MS = 50
INT32_MAX = (1 << 31) - 1

T = TypeVar("T")


def milliseconds(name: str, seconds: float) -> int:
    """As the C options have them, where 0 means the default and a negative number none."""
    if not seconds >= 0:
        raise ValueError(f"{name} is {seconds}; give seconds, 0 or more")
    return math.ceil(min(1000 * seconds, INT32_MAX)) or -1


class UnwantedError(Exception):
    """Ends the work that a thread does for a cancelled task. No caller ever sees it."""


class _Errand:
    """Work that a thread does for an asyncio task."""

    wanted = True


_errand: contextvars.ContextVar[_Errand | None] = contextvars.ContextVar("errand", default=None)


def check_wanted() -> None:
    """Comes between the slices of every wait."""
    errand = _errand.get()
    if errand and not errand.wanted:
        raise UnwantedError


class _WouldWaitError(Exception):
    """Ends an attempt that `try_without_waiting` makes."""


_may_wait = contextvars.ContextVar("may_wait", default=True)


def may_wait() -> bool:
    return _may_wait.get()


def check_may_wait() -> None:
    """Comes before each wait on a job's way to the library."""
    if not _may_wait.get():
        raise _WouldWaitError


def try_without_waiting(call: Callable[[], object]) -> bool:
    """Makes a call that can be repeated. Returns False if it stopped where it would have waited."""
    context = contextvars.copy_context()
    context.run(_may_wait.set, False)
    try:
        context.run(call)
    except _WouldWaitError:
        return False
    return True


async def in_thread(call: Callable[..., T], *arguments: Any) -> T:
    """As `asyncio.to_thread`, but cancelling the task also ends the call's waits."""
    errand = _Errand()

    def work() -> T:
        _errand.set(errand)
        return call(*arguments)

    try:
        return await asyncio.to_thread(work)
    finally:
        errand.wanted = False


def waker(event: asyncio.Event) -> Callable[[], None]:
    """Gives a function with which any thread can set an event of the running loop."""
    loop = asyncio.get_running_loop()

    def wake() -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(event.set)

    return wake


class Alarm:
    """Lets one thread sleep until another rings. A ring that comes first is kept."""

    def __init__(self) -> None:
        self._silent = _thread.allocate_lock()
        self._silent.acquire()

    def ring(self) -> None:
        with contextlib.suppress(RuntimeError):  # it has rung already
            self._silent.release()

    def sleep(self, slice_ms: int) -> None:
        self._silent.acquire(timeout=slice_ms / 1000)


class BackgroundCall(Generic[T]):
    """A call that cannot be cut into slices, made on a thread of its own."""

    def __init__(self, call: Callable[[], T]) -> None:
        self.finished = False
        self._wanted = True
        self._calls = [call]  # a list, so that what it holds is let go before `finished`
        self._values: list[T] = []
        self._errors: list[BaseException] = []
        self._alarm = Alarm()
        try:
            _thread.start_new_thread(self._work, ())
        except RuntimeError:  # no thread can start while the interpreter exits
            self._work()

    def _work(self) -> None:
        try:
            self._values.append(self._calls.pop()())
        except BaseException as error:
            self._errors.append(error)
        if not self._wanted:
            self._drop_outcome()
        self.finished = True
        self._alarm.ring()

    def _drop_outcome(self) -> None:
        self._wanted = False
        self._values.clear()
        self._errors.clear()

    def wait(self, timeout: float = math.inf) -> None:
        deadline = time.monotonic() + timeout
        while not self.finished:
            check_wanted()
            if time.monotonic() >= deadline:
                raise TimeoutError
            self._alarm.sleep(SLICE_MS)

    def result(self, timeout: float = math.inf) -> T:
        """If the wait is cut short, whatever the call makes is dropped as soon as it is made."""
        try:
            self.wait(timeout)
            if self._errors:
                raise self._errors.pop()
            return self._values.pop()
        finally:
            self._drop_outcome()


class Worker:
    """One thread at most, which lives only while there is work in a queue."""

    def __init__(self) -> None:
        self._working = threading.Lock()

    def serve(self, queue: Sized, step: Callable[[], object]) -> None:
        """Sees that `step` is called until the queue is empty. Comes after each addition to it."""
        if not self._working.locked():
            try:
                _thread.start_new_thread(self._work, (queue, step))
            except RuntimeError:  # no thread can start while the interpreter exits
                self._work(queue, step)

    def _work(self, queue: Sized, step: Callable[[], object]) -> None:
        # What is added just before the release starts no thread, so the loop looks again.
        while queue and self._working.acquire(False):
            try:
                while queue:
                    step()
            finally:
                self._working.release()


def can_be_interrupted() -> bool:
    """Whether this thread gets Ctrl-C, or works for a task that may be cancelled."""
    return _thread.get_ident() == threading.main_thread().ident or _errand.get() is not None


def interruptibly(call: Callable[[], T]) -> T:
    """Makes a call that cannot be cut into slices and may wait for a daemon."""
    return BackgroundCall(call).result() if can_be_interrupted() else call()
