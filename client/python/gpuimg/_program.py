"""A chain with its tables and input form, and how one job of it is put together."""

from __future__ import annotations

import ctypes
import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpuimg import _native
from gpuimg._arrays import Array, Out, Result, Shape, Tables, one_or_tuple, table_frames
from gpuimg._call import Call, Output, read_out, stack_starts
from gpuimg._chain import Reference, parse
from gpuimg._connection import Connection, Endpoint
from gpuimg._copying import copy_samples
from gpuimg._device import as_frames
from gpuimg._flight import Flight, JobGroup
from gpuimg._form import Form
from gpuimg._job import NS_PER_S
from gpuimg._native import Handle, c_text, check, library
from gpuimg._shared import Place, Segment, is_on_device, locate
from gpuimg._values import Rows, Values, Variable, native_values, read_values
from gpuimg.layout import Layout

# The daemon binds a plan to its input's strides, so a program has one for each that it has met.
MOST_STRIDES = 8
STAGING_ALIGNMENT = 4096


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
        self.variables: list[Variable] = []
        for index in range(lib.gpuimg_plan_values(plan)):
            info = _native.ValueInfo()
            check(lib.gpuimg_plan_value(plan, index, info))
            self.variables.append(
                Variable(os.fsdecode(info.name), info.name, info.width, info.group)
            )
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

    def read(
        self, frames: ArrayLike, values: Values | None, out: Out, first_frame: Any = 0
    ) -> Call:
        """Checks what a caller gave, and makes the arrays for the results unless it gave `out`."""
        array, counts = self.read_frames(frames)
        rows, counts = self.read_values(values, counts)
        targets, result = self.read_outputs(out, counts, array)
        return self.call(array, targets, result, counts, rows, first_frame)

    def read_frames(self, frames: ArrayLike) -> tuple[Array, Shape]:
        return self.form.read(as_frames(frames))

    def read_values(self, values: Values | None, counts: Shape) -> tuple[Sequence[Rows], Shape]:
        """Also settles how many frames the call has, since its rows may make several from one."""
        rows: Sequence[Rows] = ()
        if self.variables or values is not None:
            rows, counts = read_values(self.variables, values, counts)
        if counts or self.frame_multiple > 1:
            self.check_counts(counts)
        return rows, counts

    def check_counts(self, counts: Shape) -> None:
        if min(counts, default=1) < 1:
            raise ValueError(f"the stack has {min(counts)} frames; give at least one")
        count = counts[-1] if counts else 1
        if count % self.frame_multiple:
            raise ValueError(
                f"the chain takes frames in groups of {self.frame_multiple}, but got {count}; "
                "give a stack of whole groups"
            )

    def read_outputs(self, out: Out, counts: Shape, frames: Array) -> tuple[list[Any], Result]:
        """A call's targets, and its result."""
        outputs = self.outputs
        given = None if out is None else out if isinstance(out, (tuple, list)) else [out]
        if given is not None and len(given) != len(outputs):
            raise ValueError(f"out has {len(given)} arrays; give one per output, {len(outputs)}")
        arrays, targets = [], []
        for index, output in enumerate(outputs):
            shape, dtype = output.shape(counts), output.form.dtype
            if given is None:
                array = np.empty(shape, dtype)
            else:
                array = read_out(given[index], shape, dtype, frames)
            arrays.append(array)
            targets.append(output.target(array, counts))
        return targets, one_or_tuple(given or arrays)

    def call(
        self,
        frames: Array,
        targets: Sequence[Array | None],
        result: Result,
        counts: Shape,
        values: Sequence[Rows],
        first_frame: Any,
    ) -> Call:
        """The arrays have a call's axes and the right shapes."""
        places = [locate(frames, self.form.dtype)]
        for target in targets:
            places.append(None if target is None else locate(target, target.dtype))
        if len(counts) > 1 and isinstance(first_frame, int):
            first_frame += stack_starts(counts)
        length = counts[-1] if counts else 1
        return Call(frames, targets, places, result, length, values, first_frame)

    @staticmethod
    def as_daemon_allows(connection: Connection, call: Call) -> Call:
        """Has interleaved frames staged if the daemon cannot use them in place."""
        if not call.interleaves() or connection.takes_interleaved_frames():
            return call
        # Those on the device cannot be staged, so the library is left to refuse them.
        places = [
            None if place and place.interleaves and not place.segment.on_device else place
            for place in call.places
        ]
        return call._replace(places=places)

    def submit(
        self,
        connection: Connection,
        group: JobGroup,
        call: Call,
        deadline: float | None = None,
        after: int = 0,
    ) -> Flight:
        """For a call without outer axes. `after` is an unfinished flight's tag."""
        if call.length > 1:
            call = self.as_daemon_allows(connection, call)
        connection.wait_for_room()
        flight = Flight()
        flight.targets, flight.writes_in_place = call.targets, any(call.places[1:])
        held = flight.held

        def buffer(segment: Segment) -> int | None:
            handle = connection.buffer(segment)
            held.extend((segment, handle))
            return handle.value

        source, *places = self._stage(connection, flight, call)
        held.append(plan := self.native(connection, source.row_stride, source.frame_stride))
        job = _native.Job()
        job.plan, job.frames = plan.value, len(call.frames)
        job.input = (buffer(source.segment), source.offset)
        for index, place in enumerate(places):
            job.outputs[index] = (buffer(place.segment), *place[1:])
        if deadline is not None and deadline != math.inf:
            job.deadline = min(max(1, int(deadline * NS_PER_S)), (1 << 64) - 1)
        if carry := call.carry:
            job.state_in.buffer = buffer(carry.source) if carry.prior_frames else None
            job.state_out.buffer = buffer(carry.target)
            job.prior_frames = carry.prior_frames
            # A running plan's totals outlive the call, and are written again if it is cancelled.
            flight.writes_in_place |= carry.target.on_device
        if call.values:
            job.values = native_values(self.variables, call.values)
            job.value_count, job.first_frame = len(call.values), call.first_frame
        if after:
            job.after = after
        connection.submit(job, flight, group)
        return flight

    def _stage(self, connection: Connection, flight: Flight, call: Call) -> list[Place]:
        """Gives every array a place. Those without one get staging, and the input is copied in."""
        places: list[Any] = call.places.copy()
        if None not in places:
            return places

        arrays, offsets, end = (call.frames, *call.targets), {}, 0
        for index, array in enumerate(arrays):
            if places[index]:
                continue
            if array is not None and is_on_device(array):
                raise ValueError(
                    "this view of a device array skips samples within its rows; "
                    "use whole pixels that lie next to each other"
                )
            offsets[index] = end = end + -end % STAGING_ALIGNMENT
            if index:
                output = self.outputs[index - 1]
                end += output.frames(call.length) * output.form.nbytes
            else:
                end += len(call.frames) * self.form.nbytes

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
    """If every output starts with a fixed crop, the index of all that they read from the frames."""
    parsed = parse(chain)
    firsts = [parsed.path(output)[0] for output in range(parsed.outputs)]
    if any(first.name != "crop" for first in firsts):
        return None
    crops = [first.arguments for first in firsts]
    if any(isinstance(argument, Reference) for c in crops for argument in c.values()):
        return None
    rows = slice(min(c["y"] for c in crops), max(c["y"] + c["h"] for c in crops))
    columns = slice(min(c["x"] for c in crops), max(c["x"] + c["w"] for c in crops))
    return slice(None), rows, columns
