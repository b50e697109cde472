"""
Clean-up that runs no Python code.

Python raises KeyboardInterrupt in whatever code runs next, and throws away what a finalizer raises.
So a `__del__` method, `weakref.finalize` or a WeakKeyDictionary would swallow a Ctrl-C now and
then. A C function cannot, and the interrupt stays pending until the program's own code goes on.
"""

from __future__ import annotations

import functools
import operator
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

K = TypeVar("K")
V = TypeVar("V")


class _LastCall:
    call: Callable[[], object] = int  # which does nothing
    __del__: Any = property(operator.attrgetter("call"))


class Finalized:
    """Makes one call when the last reference goes."""

    def finalize_with(self, function: Callable[..., object], *arguments: object) -> None:
        """`function` is written in C and never waits. No argument may refer back to this object."""
        last = _LastCall()
        last.call = functools.partial(function, *arguments)
        # The garbage collector finalizes a cycle's objects in any order, so one of them might use
        # this object after the call. It cannot see into an array, whose content thus goes last.
        self._last_call = np.array(last, object)


class WeakTable(Finalized, Generic[K, V]):
    """Keeps a value for as long as its key lives. Any thread may use it."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[weakref.ref[K], V]] = {}
        self.finalize_with(self._entries.clear)  # the entries refer back to their dict

    def get(self, key: K) -> V | None:
        entry = self._entries.get(id(key))
        return entry[1] if entry else None

    def setdefault(self, key: K, value: V) -> V:
        forget = functools.partial(self._entries.pop, id(key))
        return self._entries.setdefault(id(key), (weakref.ref(key, forget), value))[1]

    def discard(self, key: K) -> None:
        self._entries.pop(id(key), None)

    def living_keys(self) -> list[K]:
        keys = [reference() for reference, _ in self._entries.copy().values()]
        return [key for key in keys if key is not None]

    def clear(self) -> None:
        self._entries.clear()
