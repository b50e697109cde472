"""Clients, and the calls that need none."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike, DTypeLike

from gpuimg._arrays import Array, Axes, Out, Result, Tables
from gpuimg._chain import names_in
from gpuimg._chunks import FramesLike, compression_in, read_chunks
from gpuimg._describing import LayoutLike, form_of, form_of_chunks, form_of_layout
from gpuimg._device import DeviceArray, allocate, as_frames
from gpuimg._endpoint import Endpoint
from gpuimg._examples import Example, Frames, InputsLike, read_examples, settle
from gpuimg._form import Form
from gpuimg._inputs import Inputs
from gpuimg._masks import warn_if_any_masked, warn_if_masked
from gpuimg._native import c_text
from gpuimg._plan import Plan
from gpuimg._private import PrivateDaemon
from gpuimg._program import Program
from gpuimg._shared import segment_of
from gpuimg._subscriber import Subscriber
from gpuimg._values import Values
from gpuimg._waiting import INT32_MAX, in_thread, milliseconds

PRIORITIES = {"low": -1, "normal": 0, "high": 1}
CACHED_PLANS = 16
# How long closing waits for a daemon that does not let go: at most, and after Ctrl-C.
CLOSE_PATIENCE_S = 5.0
HASTY_CLOSE_PATIENCE_S = 0.5


def _anchored(socket: str | os.PathLike[str] | None) -> str | os.PathLike[str] | None:
    """Makes a relative path absolute, for the connections that are made after a chdir."""
    path = os.fsdecode(socket or os.environ.get("GPUIMG_SOCKET", ""))
    if path and path[0] not in "/@":
        with contextlib.suppress(FileNotFoundError):  # the working folder has been removed
            if os.access(folder := os.getcwd(), os.X_OK):
                return os.path.join(folder, path)
    return socket


def address_options(socket: str | os.PathLike[str] | None, name: str | None) -> dict[str, Any]:
    if name is None:
        script = os.path.basename(sys.argv[0]) if sys.argv else ""
        name = script if script and script[0] != "-" else "python"
    socket = _anchored(socket)
    return {"socket": None if socket is None else c_text(socket), "name": c_text(name)}


def _start_private(options: dict[str, Any], settings: Mapping[str, object]) -> Endpoint:
    daemon = PrivateDaemon()
    # Nothing restarts this daemon, so there is no use in waiting for it to return.
    endpoint = Endpoint({**options, "socket": c_text(daemon.socket), "reconnect_ms": -1}, daemon)
    try:
        daemon.start(settings, endpoint.connection)
    except BaseException:
        daemon.stop()
        raise
    return endpoint


class Client:
    """
    A connection to gpuimgd, at `socket`, else $GPUIMG_SOCKET, else the standard path.

    `name` is shown to operators. At most `depth` jobs are unfinished at a time. If the daemon dies,
    they wait `reconnect` seconds for the next one. `timeout` bounds each answer to a request such
    as making a plan. Any thread can use a client, and so can a forked child or an unpickled copy.

    A `private` client starts a daemon of its own, with the configuration keys in `settings`. That
    daemon goes when the client is closed, or however this process ends.
    """

    def __init__(
        self,
        socket: str | os.PathLike[str] | None = None,
        *,
        name: str | None = None,
        priority: Literal["low", "normal", "high"] = "normal",
        depth: int = 64,
        reconnect: float = 10,
        timeout: float = 30,
        private: bool = False,
        settings: Mapping[str, object] | None = None,
    ) -> None:
        if priority not in PRIORITIES:
            raise ValueError(f"priority is {priority!r}; use one of {', '.join(PRIORITIES)}")
        if depth < 1 or not timeout > 0:
            raise ValueError(f"depth is {depth} and timeout is {timeout}; both must be positive")
        if private and socket is not None:
            raise ValueError("a private daemon has a socket of its own; leave out socket")
        if settings and not private:
            raise ValueError("settings configure a private daemon; add private=True")
        options = address_options(socket, name)
        options["priority"] = PRIORITIES[priority]
        options["depth"] = min(depth, INT32_MAX)
        options["reconnect_ms"] = milliseconds("reconnect", reconnect)
        options["timeout_ms"] = milliseconds("timeout", timeout)
        self.__setstate__(_start_private(options, settings or {}) if private else Endpoint(options))
        self._endpoint.connection()

    def __getstate__(self) -> Endpoint:
        return self._endpoint

    def __setstate__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._cached = functools.lru_cache(CACHED_PLANS)(
            functools.partial(make_plan, endpoint, None)
        )

    def __enter__(self) -> Client:
        return self

    def __exit__(self, kind: type[BaseException] | None = None, *_: object) -> None:
        if kind and not issubclass(kind, Exception):
            self._endpoint.close(HASTY_CLOSE_PATIENCE_S)
        self.close()

    def close(self) -> None:
        """Abandons unfinished jobs and disconnects. Arrays stay valid, on the device too."""
        self._endpoint.close(CLOSE_PATIENCE_S)
        self._cached.cache_clear()

    def status(self) -> dict[str, Any]:
        """The daemon's state, as `gpuimgctl status --json` prints it."""
        return self._endpoint.connection().status()

    def pin(self, array: Array) -> None:
        """Page-locks a shared array now, which otherwise delays the first job that uses it."""
        segment = segment_of(array)
        if segment is None:
            raise ValueError("the array is not shared; make it with shared_array() or attach()")
        self._endpoint.connection().buffer(segment)

    def device_array(self, shape: int | Sequence[int], dtype: DTypeLike) -> DeviceArray:
        """Makes a zeroed array on the device, for this client's jobs. That is slow: reuse it."""
        return allocate(self._endpoint.connection(), shape, dtype)

    def subscribe(self, name: str, *, latest: bool = False, wait: float = 0) -> Subscriber:
        """As `gpuimg.subscribe`, at this client's daemon. Closing the client does not close it."""
        return Subscriber(self._endpoint.options, name, latest, wait)

    def plan(
        self,
        chain: str,
        like: ArrayLike | LayoutLike,
        *,
        tables: Tables | None = None,
        inputs: InputsLike | None = None,
        axes: Axes | None = None,
    ) -> Plan:
        """
        Binds a chain to frames `like` these: one frame, a stack, or a Layout. `tables` has the
        array for each @name, which is copied. `inputs` has an array or a Layout for each @name that
        comes with the jobs instead; only its shape and type count. `axes` is as for `run`.
        After decompress, `like` describes the plain frames.
        """
        warn_if_any_masked(tables)
        form = (form_of_chunks if compression_in(chain).decompresses else form_of)(like, axes)
        examples = () if inputs is None else read_examples(inputs, Frames(form, axes))
        return make_plan(self._endpoint, tables, chain, form, examples)

    def run(
        self,
        chain: str,
        frames: FramesLike,
        *,
        values: Values | None = None,
        tables: Tables | None = None,
        inputs: Inputs | None = None,
        axes: Axes | None = None,
        layout: LayoutLike | None = None,
        out: Out = None,
    ) -> Result:
        """As `gpuimg.run`, on this client."""
        frames, form, examples = _read_call(chain, frames, tables, inputs, axes, layout)
        plan = self._plan_for(chain, form, tables, examples)
        return plan.run(frames, values=values, inputs=inputs, out=out)

    async def run_async(
        self,
        chain: str,
        frames: FramesLike,
        *,
        values: Values | None = None,
        tables: Tables | None = None,
        inputs: Inputs | None = None,
        axes: Axes | None = None,
        layout: LayoutLike | None = None,
        out: Out = None,
    ) -> Result:
        """`run` for asyncio."""
        frames, form, examples = _read_call(chain, frames, tables, inputs, axes, layout)
        plan = await in_thread(self._plan_for, chain, form, tables, examples)
        return await plan.run_async(frames, values=values, inputs=inputs, out=out)

    def _plan_for(
        self, chain: str, form: Form, tables: Tables | None, examples: tuple[Example, ...]
    ) -> Plan:
        # The caller may change a table between calls, so a plan that has one is never reused.
        if tables:
            return make_plan(self._endpoint, tables, chain, form, examples)
        return self._cached(chain, form, examples)


def make_plan(
    endpoint: Endpoint, tables: Tables | None, chain: str, form: Form, examples: tuple[Example, ...]
) -> Plan:
    if not examples:
        return Plan(Program(endpoint, chain, form, tables, {}))
    if unused := {example.name for example in examples} - names_in(chain):
        name = unused.pop()
        raise ValueError(f"inputs has {name!r}, but the chain has no @{name}; check the spelling")
    return Plan(settle(examples, functools.partial(Program, endpoint, chain, form, tables)))


def _read_call(
    chain: str,
    frames: Any,
    tables: Tables | None,
    inputs: Inputs | None,
    axes: Axes | None,
    layout: LayoutLike | None,
) -> tuple[FramesLike, Form, tuple[Example, ...]]:
    """For a call without a plan: its frames, and what its plan must suit."""
    if tables:
        warn_if_any_masked(tables)
    if compression_in(chain).decompresses:
        return _read_compressed_call(frames, inputs, form_of_chunks(layout, axes))
    if (array := as_frames(frames)) is not frames:
        warn_if_masked(frames)
    if layout is None:
        form = Form.of_array(array.shape, array.dtype, axes)
    else:
        form = form_of_layout(layout, axes)
    if inputs is None:
        return array, form, ()
    return array, form, read_examples(inputs, Frames.of_call(array, form, axes))


def _read_compressed_call(
    given: FramesLike, inputs: Inputs | None, form: Form
) -> tuple[FramesLike, Form, tuple[Example, ...]]:
    if inputs is None:
        return given, form, ()
    chunks, counts = read_chunks(given)
    frames = Frames(form, counts=counts if len(chunks) > 1 else None)
    return chunks.reshape(counts).tolist(), form, read_examples(inputs, frames)


_defaults: dict[str | None, Client] = {}  # by $GPUIMG_SOCKET


def default_client() -> Client:
    socket = os.environ.get("GPUIMG_SOCKET")
    return _defaults.get(socket) or _defaults.setdefault(socket, Client(socket))


def run(
    chain: str,
    frames: FramesLike,
    *,
    values: Values | None = None,
    tables: Tables | None = None,
    inputs: Inputs | None = None,
    axes: Axes | None = None,
    layout: LayoutLike | None = None,
    out: Out = None,
) -> Result:
    """
    Runs a chain such as "rotate 90" on a frame or a stack of frames. Returns an array, or a tuple
    with one for each branch. `tables` has the array for each @name, or a pair (array, axes).

    `values` has the numbers for each $name: one row, or a row for each frame. One frame with N rows
    gives a stack of N. `inputs` is like `tables`, but its arrays go with the job, so that new ones
    need no new plan. Each has one frame, or one for each frame.

    A 3-D array is height x width x channels if its last axis is at most 4, and otherwise a stack;
    `axes` overrides that, and may be "hnw" or start with several n's. With a `layout`, a frame may
    be any bytes-like object, and a stack a 2-D array with a frame's bytes in each row.

    After "decompress bslz4", `frames` is a bytes-like object or a list of them, and `layout` has
    the plain frame's size and type. "compress bslz4" gives a 1-D uint8 array, or a list of them.
    """
    return default_client().run(
        chain,
        frames,
        values=values,
        tables=tables,
        inputs=inputs,
        axes=axes,
        layout=layout,
        out=out,
    )


async def run_async(
    chain: str,
    frames: FramesLike,
    *,
    values: Values | None = None,
    tables: Tables | None = None,
    inputs: Inputs | None = None,
    axes: Axes | None = None,
    layout: LayoutLike | None = None,
    out: Out = None,
) -> Result:
    """`run` for asyncio."""
    client = await in_thread(default_client)
    return await client.run_async(
        chain,
        frames,
        values=values,
        tables=tables,
        inputs=inputs,
        axes=axes,
        layout=layout,
        out=out,
    )


def subscribe(
    name: str,
    *,
    latest: bool = False,
    wait: float = 0,
    socket: str | os.PathLike[str] | None = None,
) -> Subscriber:
    """
    Subscribes to the frames that are published on a channel from now on. With `latest`, each read
    gives the newest frame instead, as for a viewer. The channel, or its daemon, may take `wait`
    seconds to appear. `socket` is as for `Client`.
    """
    return Subscriber(address_options(socket, None), name, latest, wait)
