"""A chain with its tables and input form, and how one job of it is put together."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuimg import _native
from gpuimg._arrays import Array, Form, Result, Tables, table_frames
from gpuimg._chain import parse
from gpuimg._connection import Connection, Endpoint
from gpuimg._copying import copy_samples
from gpuimg._flight import Flight, JobGroup
from gpuimg._job import NS_PER_S, Job
from gpuimg._native import Handle, c_text, check, library
from gpuimg._shared import Place, Segment, locate, segment_of
from gpuimg.layout import Layout

# The daemon binds a plan to its input's strides, so a program has one for each that it has met.
MOST_STRIDES = 8
STAGING_ALIGNMENT = 4096


class Output(NamedTuple):
    form: Form
    group: int  # input frames for each of its own; 0 if they all make one

    def frames(self, count: int) -> int:
        return count // self.group if self.group else 1

    def shape(self, count: int, stacked: bool) -> tuple[int, ...]:
        return (self.frames(count), *self.form.shape) if stacked and self.group else self.form.shape


class Call(NamedTuple):
    """A job's checked arrays, with all four axes, and what the caller gets."""

    frames: Array
    targets: Sequence[Array | None]  # None for an output that is thrown away
    places: list[Place | None]  # of the frames and then each target; None if it must be staged
    result: Result


class Carry(NamedTuple):
    """The running totals between jobs that together combine one stack of frames."""

    source: Segment | None
    target: Segment
    prior_frames: int


class Program:
    def __init__(self, endpoint: Endpoint, chain: str, form: Form, tables: Tables | None) -> None:
        self.endpoint, self.chain, self.form = endpoint, chain, form
        self.tables = {name: table_frames(table) for name, table in (tables or {}).items()}
        plan, lib = self.native(endpoint.connection(), 0, 0), library()
        self.outputs: list[Output] = []
        for index in range(lib.gpuimg_plan_outputs(plan)):
            layout = _native.Layout()
            check(lib.gpuimg_plan_output(plan, index, layout))
            group = lib.gpuimg_plan_output_group(plan, index)
            self.outputs.append(Output(Form.of_layout(Layout.from_native(layout)), group))
        self.frame_multiple: int = lib.gpuimg_plan_frame_multiple(plan)
        self.state_bytes: int = lib.gpuimg_plan_state_bytes(plan)
        self._window = None if form.packed else _cropped_window(chain)

    def native(self, connection: Connection, row_stride: int, frame_stride: int) -> Handle:
        known = connection.plans.get(self) or connection.plans.setdefault(self, {})
        plan = known.get((row_stride, frame_stride))
        if plan is None:
            if len(known) >= MOST_STRIDES:
                known.clear()
            layout = self.form.layout.to_native()
            if self.form.packed:  # each frame's array ends at its last sample, without row padding
                layout.frame_stride = frame_stride or self.form.nbytes
            else:
                layout.row_stride, layout.frame_stride = row_stride, frame_stride
            plan = known[row_stride, frame_stride] = self._create(connection, layout)
        return plan

    def _create(self, connection: Connection, layout: _native.Layout) -> Handle:
        lib = library()

        def create(client: Handle, made: Any) -> int:
            tables = (_native.Table * len(self.tables))()
            for index, (name, table) in enumerate(self.tables.items()):
                tables[index] = _native.Table(
                    name=c_text(name),
                    layout=ctypes.pointer(Layout.of(table).to_native()),
                    frames=len(table),
                    data=table.ctypes.data,
                )
            chain = c_text(self.chain)
            return int(lib.gpuimg_plan_create(client, chain, layout, tables, len(tables), made))

        return connection.create(create, release=lib.gpuimg_plan_release)

    def call(self, frames: Array, targets: Sequence[Array | None], result: Result = None) -> Call:
        """The arrays have four axes and the right shapes."""
        places = [locate(frames, self.form.dtype)]
        for target in targets:
            places.append(None if target is None else locate(target, target.dtype))
        return Call(frames, targets, places, result)

    def submit(
        self, group: JobGroup, call: Call, deadline: float | None = None, carry: Carry | None = None
    ) -> Job:
        connection = self.endpoint.connection()
        connection.wait_for_room()
        flight = Flight()
        flight.writes_in_place = any(call.places[1:])
        source, *places = self._stage(connection, flight, call)
        plan = self.native(connection, source.row_stride, source.frame_stride)
        held = flight.held = [plan]

        def buffer(segment: Segment) -> int | None:
            handle = connection.buffer(segment)
            held.extend((segment, handle))
            return handle.value

        job = _native.Job(plan=plan.value, frames=len(call.frames))
        job.input = (buffer(source.segment), source.offset)
        for index, place in enumerate(places):
            job.outputs[index] = (buffer(place.segment), *place[1:])
        if deadline is not None and deadline != math.inf:
            job.deadline = min(max(1, int(deadline * NS_PER_S)), (1 << 64) - 1)
        if carry:
            job.state_in.buffer = carry.source and buffer(carry.source)
            job.state_out.buffer = buffer(carry.target)
            job.prior_frames = carry.prior_frames
        connection.submit(job, flight, group)
        return Job(connection, flight, call.result)

    def _stage(self, connection: Connection, flight: Flight, call: Call) -> list[Place]:
        """Gives every array a place. Those without one get staging, and the input is copied in."""
        places: list[Any] = call.places.copy()
        if None not in places:
            return places

        count, arrays, offsets, end = len(call.frames), (call.frames, *call.targets), {}, 0
        for index, array in enumerate(arrays):
            if places[index]:
                continue
            if array is not None and (segment := segment_of(array)) and segment.on_device:
                raise ValueError(
                    "this view of a device array skips samples within its rows; "
                    "use whole pixels that lie next to each other"
                )
            offsets[index] = end = end + -end % STAGING_ALIGNMENT
            output = self.outputs[index - 1]
            end += output.frames(count) * output.form.nbytes if index else count * self.form.nbytes

        area = flight.staging = connection.take_staging(end)
        for index, offset in offsets.items():
            places[index] = Place(area.buffer, area.offset + offset)
            array = arrays[index]
            if array is None:
                continue
            dtype = array.dtype if index else self.form.dtype
            staged: Array = np.ndarray(array.shape, dtype, area.memory, offset)
            if index:
                flight.copies.append((array, staged))
            elif self._window:
                copy_samples(staged[self._window], array[self._window])
            else:
                copy_samples(staged, array)
        return places


def _cropped_window(chain: str) -> tuple[slice, ...] | None:
    """If every output starts with a crop, the index of all that they read from the frames."""
    parsed = parse(chain)
    firsts = [parsed.path(output)[0] for output in range(parsed.outputs)]
    if any(first.name != "crop" for first in firsts):
        return None
    crops = [first.arguments for first in firsts]
    rows = slice(min(c["y"] for c in crops), max(c["y"] + c["h"] for c in crops))
    columns = slice(min(c["x"] for c in crops), max(c["x"] + c["w"] for c in crops))
    return slice(None), rows, columns
