"""A chain with its tables and input form, and how one job of it is put together."""

from __future__ import annotations

import ctypes
import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from gpuimg import _chunks, _native
from gpuimg._arrays import (
    HALF,
    Array,
    Out,
    Result,
    Shape,
    Tables,
    one_or_tuple,
    sample_type,
    sent_type,
    table_frames,
)
from gpuimg._call import Call, Output, Source, check_apart, stack_starts
from gpuimg._chain import cropped_window
from gpuimg._connection import Connection
from gpuimg._copying import copy_samples
from gpuimg._device import as_frames
from gpuimg._endpoint import Endpoint
from gpuimg._flight import Flight, JobGroup
from gpuimg._form import Form
from gpuimg._inputs import Inputs, JobInput, View, counts_with, line_up_inputs, read_inputs
from gpuimg._job import NS_PER_S
from gpuimg._masks import Caller, warn_if_any_masked, warn_if_masked
from gpuimg._native import Handle, c_text, check, library
from gpuimg._shared import Place, Segment, is_on_device, locate
from gpuimg._sparse import without_matrices
from gpuimg._values import Rows, Values, Variable, native_values, read_values
from gpuimg.layout import Layout

# The daemon binds a plan to its inputs' strides, so a program has one for each that it has met.
MOST_STRIDES = 8
STAGING_ALIGNMENT = 4096

_INPUT_SIZE = ctypes.sizeof(_native.Input)

# How a job's frames, or a job input's, are sent: their type, row stride and frame stride.
Sending: TypeAlias = tuple[np.dtype[Any], int, int]


class Program:
    def __init__(
        self,
        endpoint: Endpoint,
        chain: str,
        form: Form,
        tables: Tables | None,
        inputs: Mapping[str, Form],
    ) -> None:
        self.endpoint, self.chain, self.form = endpoint, chain, form
        self._native_chain, tables = without_matrices(chain, tables or {})
        self.tables = {name: table_frames(table) for name, table in tables.items()}
        if both := inputs.keys() & self.tables.keys():
            raise ValueError(f"@{min(both)} is in both tables and inputs; leave it out of one")
        self.inputs = [JobInput(name, c_text(name), each, 1) for name, each in inputs.items()]
        connection, lib = endpoint.connection(), library()
        dense = [(_type_for(connection, each.dtype), 0, 0) for each in (form, *inputs.values())]
        plan = self.native(connection, tuple(dense))
        if inputs:
            self.inputs = _with_groups(self.inputs, plan)
        # An older library lacks the calls for chunk strides, so only chains that need them ask.
        decompresses, self._compresses = _chunks.compression_in(chain)
        self.chunk_stride: int = lib.gpuimg_plan_input_chunk_stride(plan) if decompresses else 0
        self.staged_bytes = self.chunk_stride or form.nbytes  # the room that each frame needs
        self.outputs: list[Output] = []
        for index in range(lib.gpuimg_plan_outputs(plan)):
            layout = _native.Layout()
            check(lib.gpuimg_plan_output(plan, index, layout))
            group = lib.gpuimg_plan_output_group(plan, index)
            stride = lib.gpuimg_plan_output_chunk_stride(plan, index) if self._compresses else 0
            self.outputs.append(Output(Form.of_layout(Layout.from_native(layout)), group, stride))
        self.variables: list[Variable] = []
        for index in range(lib.gpuimg_plan_values(plan)):
            info = _native.ValueInfo()
            check(lib.gpuimg_plan_value(plan, index, info))
            self.variables.append(
                Variable(os.fsdecode(info.name), info.name, info.width, info.group)
            )
        self.frame_multiple: int = lib.gpuimg_plan_frame_multiple(plan)
        self.state_bytes: int = lib.gpuimg_plan_state_bytes(plan)
        self._window = None if form.packed else cropped_window(chain)

    def native(self, connection: Connection, sendings: tuple[Sending, ...]) -> Handle:
        """The library's plan. `sendings` has one for the frames, and one for each job input."""
        known = connection.plans.get(self) or connection.plans.setdefault(self, {})
        plan = known.get(sendings)
        if plan is None:
            if len(known) >= MOST_STRIDES:
                known.clear()
            plan = known[sendings] = self._create(connection, sendings)
        return plan

    def _create(self, connection: Connection, sendings: Sequence[Sending]) -> Handle:
        lib, layout = library(), self.form.to_native(*sendings[0])

        def create(client: Handle, made: Any) -> int:
            tables = (_native.Table * (len(self.tables) + len(self.inputs)))()
            for index, (name, table) in enumerate(self.tables.items()):
                tables[index] = _native.Table(
                    name=c_text(name),
                    layout=ctypes.pointer(Layout.of(table).to_native()),
                    frames=len(table),
                    data=table.ctypes.data,
                )
            for index, each in enumerate(self.inputs):
                tables[len(self.tables) + index] = _native.Table(
                    name=each.c_name,
                    layout=ctypes.pointer(each.form.to_native(*sendings[1 + index])),
                    flags=_native.TABLE_JOB_INPUT,
                )
            chain = c_text(self._native_chain)
            return int(lib.gpuimg_plan_create(client, chain, layout, tables, len(tables), made))

        return connection.create(create, release=lib.gpuimg_plan_release)

    def read(
        self,
        frames: _chunks.FramesLike,
        values: Values | None,
        inputs: Inputs | None,
        out: Out,
        first_frame: Any = 0,
    ) -> Call:
        """Checks what a caller gave, and makes the arrays for the results unless it gave `out`."""
        array, counts = self.read_frames(frames)
        views: Sequence[View] = ()
        if self.inputs or inputs is not None:
            warn_if_any_masked(inputs)
            views, counts = self.read_inputs(inputs, counts)
        rows, counts = self.read_values(values, counts)
        targets, result = self.read_outputs(out, counts, array)
        if not views:
            return self.call(array, targets, result, counts, rows, first_frame)
        sources = line_up_inputs(self.inputs, views, counts)
        if out is not None:
            for each, source in zip(self.inputs, sources, strict=True):
                for target in targets:
                    check_apart(target, source, f"@{each.name}", "write to two arrays in turn")
        return self.call(array, targets, result, counts, rows, first_frame, sources)

    def read_frames(
        self, given: Any, first_frame: int = 0, caller: Caller | None = None
    ) -> tuple[Array, Shape]:
        if self.chunk_stride:
            return _chunks.read_chunks(given, first_frame)
        if type(given) is not np.ndarray:
            warn_if_masked(given, caller=caller)
            given = as_frames(given)
        return self.form.read(given)

    def read_inputs(self, inputs: Inputs | None, counts: Shape) -> tuple[list[View], Shape]:
        views = read_inputs(self.inputs, inputs)
        return views, counts_with(self.inputs, [sides for _, sides in views], counts)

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
            if given is None:
                array = output.new_array(counts)
            else:
                array = output.read_out(given[index], counts, frames)
            arrays.append(array)
            targets.append(output.target(array, counts))
        if self._compresses:
            return targets, _chunks.PendingResult(given, arrays)
        return targets, one_or_tuple(given or arrays)

    def call(
        self,
        frames: Array,
        targets: Sequence[Array | None],
        result: Result,
        counts: Shape,
        values: Sequence[Rows],
        first_frame: Any,
        inputs: Sequence[Array] = (),
    ) -> Call:
        """The arrays have a call's axes and the right shapes."""
        places = [None if self.chunk_stride else locate(frames, sent_type(frames.dtype))]
        for target in targets:
            places.append(None if target is None else locate(target, target.dtype))
        if len(counts) > 1 and isinstance(first_frame, int):
            first_frame += stack_starts(counts)
        length = counts[-1] if counts else 1
        sources = [_source(each) for each in inputs] if inputs else ()
        return Call(frames, targets, places, result, length, values, first_frame, sources)

    @staticmethod
    def as_daemon_allows(connection: Connection, call: Call) -> Call:
        """
        Has interleaved frames and float16 ones staged if the daemon cannot use them in place.
        Those on the device cannot be staged, so the library is left to refuse them.
        """
        if call.frames.dtype == HALF and not (connection.takes_f16() or is_on_device(call.frames)):
            call = call._replace(places=[None, *call.places[1:]])
        if not call.interleaves() or connection.takes_interleaved_frames():
            return call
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
        if self.chunk_stride:
            _chunks.check_lengths(call.frames, self.chunk_stride, call.first_frame)
        dtype = self.form.dtype if self.chunk_stride else sent_type(call.frames.dtype)
        if call.length > 1 or dtype is HALF:
            call = self.as_daemon_allows(connection, call)
            dtype = dtype if call.places[0] else _type_for(connection, dtype)
        connection.wait_for_room()
        flight = Flight()
        flight.targets, flight.writes_in_place = call.targets, any(call.places[1:])
        held = flight.held

        def buffer(segment: Segment) -> int | None:
            handle = connection.buffer(segment)
            held.extend((segment, handle))
            return handle.value

        places: list[Any] = call.places
        if call.inputs or None in places:
            places = self._stage(connection, flight, call, dtype)
        source, job = places[0], _native.Job()
        sendings: tuple[Sending, ...] = ((dtype, source.row_stride, source.frame_stride),)
        if call.inputs:
            sendings += self._add_inputs(job, call, places[len(call.places) :], buffer)
        held.append(plan := self.native(connection, sendings))
        job.plan, job.frames = plan.value, len(call.frames)
        job.input = (buffer(source.segment), source.offset)
        for index, place in enumerate(places[1 : len(call.places)]):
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
            job.value_count = len(call.values)
        if call.values or self.chunk_stride:
            job.first_frame = call.first_frame
        if after:
            job.after = after
        connection.submit(job, flight, group)
        return flight

    def _add_inputs(
        self,
        job: _native.Job,
        call: Call,
        places: list[Place],
        buffer: Callable[[Segment], int | None],
    ) -> tuple[Sending, ...]:
        natives, sendings = (_native.Input * len(places))(), []
        for index, place in enumerate(places):
            frames, native = call.inputs[index].frames, natives[index]
            native.size, native.name = _INPUT_SIZE, self.inputs[index].c_name
            native.place, native.frames = (buffer(place.segment), place.offset), len(frames)
            sendings.append((sent_type(frames.dtype), place.row_stride, place.frame_stride))
        job.inputs, job.input_count = natives, len(natives)
        return tuple(sendings)

    def _stage(
        self, connection: Connection, flight: Flight, call: Call, dtype: np.dtype[Any]
    ) -> list[Place]:
        """
        The places of the frames, the targets and the job inputs. Those without one get staging,
        and what the job reads is copied in. The frames go as `dtype`.
        """
        places: list[Any] = call.places.copy()
        arrays = [call.frames, *call.targets]
        last_target = len(call.targets)
        for frames, place in call.inputs:
            arrays.append(frames)
            places.append(place)
        if None not in places:
            return places

        offsets, end = {}, 0
        for index, array in enumerate(arrays):
            if places[index]:
                continue
            if array is not None and is_on_device(array):
                raise ValueError(
                    "this view of a device array skips samples within its rows; "
                    "use whole pixels that lie next to each other"
                )
            offsets[index] = end = end + -end % STAGING_ALIGNMENT
            if array is None:
                output = self.outputs[index - 1]
                end += output.frames(call.length) * output.staged_bytes
            elif _chunks.holds_chunks(array):
                end += len(array) * self._chunk_stride_of(index)
            else:
                end += array.size * (sent_type(array.dtype) if index else dtype).itemsize

        area = flight.staging = connection.take_staging(end)
        for index, offset in offsets.items():
            places[index] = Place(area.buffer, area.offset + offset)
            array = arrays[index]
            if array is None:
                continue
            if has_chunks := _chunks.holds_chunks(array):
                shape, staged_type = (len(array), self._chunk_stride_of(index)), np.dtype("u1")
            else:
                shape, staged_type = array.shape, sent_type(array.dtype) if index else dtype
            staged: Array = np.ndarray(shape, staged_type, area.memory, offset)
            if 0 < index <= last_target:
                flight.copies.append((array, staged))
            elif has_chunks:
                _chunks.stage_chunks(staged, array)
            elif self._window and not index:
                copy_samples(staged[self._window], array[self._window])
            else:
                copy_samples(staged, array)
        return places

    def _chunk_stride_of(self, index: int) -> int:
        """For an index of a call's places."""
        return self.outputs[index - 1].chunk_stride if index else self.chunk_stride


def _type_for(connection: Connection, dtype: np.dtype[Any]) -> np.dtype[Any]:
    """float16 is widened here for a daemon that cannot do so."""
    return sample_type(dtype) if dtype == HALF and not connection.takes_f16() else dtype


def _source(frames: Array) -> Source:
    return Source(frames, locate(frames, sent_type(frames.dtype)))


def _with_groups(inputs: Sequence[JobInput], plan: Handle) -> list[JobInput]:
    lib, groups = library(), {}
    for index in range(lib.gpuimg_plan_inputs(plan)):
        info = _native.InputInfo()
        check(lib.gpuimg_plan_input(plan, index, info))
        groups[info.name] = info.group
    return [each._replace(group=groups[each.c_name]) for each in inputs]
