"""Reads the numbers that a call gives for a chain's $names, and deals their rows out to jobs."""

from __future__ import annotations

import ctypes
import math
import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from gpuimg import _native
from gpuimg._arrays import Array, Shape

Values: TypeAlias = Mapping[str, ArrayLike]
# A private copy of one name's numbers, in float64: bytes for one row that every frame uses, or an
# array of [outer axes x] rows x width, with one row or with a row for each frame.
Rows: TypeAlias = "bytes | Array"

_MATRICES = {6: (2, 3), 9: (3, 3)}  # by width
_LAST_ROW_SLACK = 1e-12  # how far from 0 0 1 rounding may have left an affine matrix's last row
_DOUBLE = struct.Struct("d")
_VALUE_SIZE = ctypes.sizeof(_native.Value)


class Variable(NamedTuple):
    """One $name of a plan."""

    name: str
    c_name: bytes
    width: int  # the numbers in a row
    group: int  # the frames that share a row; 0 if they all do

    def rows(self, frames: int) -> int:
        return frames // self.group if self.group else 1

    def as_given(self, rows: Array) -> Array:
        """Rows in the shape that a caller gives them, where single numbers have no axis."""
        return rows[..., 0] if self.width == 1 else rows


def read_values(
    variables: Sequence[Variable], given: Values | None, counts: Shape
) -> tuple[list[Rows], Shape]:
    """
    `counts` has the sides of the input's frame axes. Returns each variable's rows, and the sides of
    the results' frame axes, which differ if the rows make several frames from one.
    """
    values: list[Rows] = []
    varies = False
    if type(given) is not dict or len(given) != len(variables):
        given = _check_names(variables, given)
    for variable in variables:
        if variable.name not in given:
            _check_names(variables, given)
        value = given[variable.name]
        if variable.width == 1 and isinstance(value, (float, int)):
            values.append(_DOUBLE.pack(float(value)))
        elif (rows := _read_rows(variable, value)).ndim == 1:
            values.append(rows.tobytes())
        else:
            values.append(rows)
            varies = True
    return _match_frames(variables, values, counts) if varies else (values, counts)


def _check_names(variables: Sequence[Variable], given: object, complete: bool = True) -> Values:
    if given is None:
        given = {}
    if not isinstance(given, Mapping):
        raise TypeError(f'values is a {type(given).__name__}; give a dict such as {{"a": 12.5}}')
    names = [variable.name for variable in variables]
    for name in given:
        if name not in names:
            known = f"its names are {', '.join(map(repr, names))}" if names else "it has no $name"
            raise ValueError(f"values has {name!r}, which the chain does not use; {known}")
    for name in names:
        if complete and name not in given:
            raise ValueError(f"the chain needs a value for ${name}; give values={{{name!r}: ...}}")
    return given


def _read_rows(variable: Variable, value: ArrayLike) -> Array:
    """A float64 copy whose last axis is a row."""
    name, width = variable.name, variable.width
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"the rows of ${name} differ in length; give each {width}") from None
    if array.dtype.kind not in "fiub":
        raise TypeError(f"the value of ${name} holds {array.dtype}; give real numbers")
    if type(value) is not np.ndarray and np.ma.is_masked(value):
        raise ValueError(f"the value of ${name} has masked numbers; fill them in")
    if not array.size:
        raise ValueError(f"the value of ${name} is empty; give at least one row")
    rows, matrix = array.astype(np.float64, order="C"), _MATRICES.get(width)
    if width == 1:
        return rows[..., None]
    if matrix == (2, 3) and rows.shape[-2:] == (3, 3):
        if not np.allclose(rows[..., 2, :], (0, 0, 1), rtol=0, atol=_LAST_ROW_SLACK):
            raise ValueError(
                f"a 3x3 matrix for ${name} does not end in 0 0 1, so it is not affine; "
                "use perspective"
            )
        rows = rows[..., :2, :]
    if rows.shape[-2:] == matrix:
        return rows.reshape((*rows.shape[:-2], width))
    if rows.shape[-1:] != (width,):
        raise ValueError(
            f"the value of ${name} has shape {rows.shape}; "
            f"give {width} numbers or a matrix of shape {matrix}, or a stack of either"
        )
    return rows


def _match_frames(
    variables: Sequence[Variable], values: list[Rows], counts: Shape
) -> tuple[list[Rows], Shape]:
    outer, count = counts[:-1], counts[-1] if counts else 1
    arrays = {
        index: _with_frame_axes(variables[index], rows, outer, count)
        for index, rows in enumerate(values)
        if not isinstance(rows, bytes)
    }
    if count == 1:  # that frame is used for each row
        for index, rows in arrays.items():
            if rows.ndim == len(outer) + 2 and rows.shape[-2] > 1:
                count = max(count, rows.shape[-2] * variables[index].group)
    for index, rows in arrays.items():
        variable, sides = variables[index], rows.shape[:-1]
        wanted = (*outer, variable.rows(count))
        pairs = zip(reversed(sides), reversed(wanted), strict=False)
        if len(sides) > len(wanted) or any(side not in (1, full) for side, full in pairs):
            raise _mismatch(variable, sides, (*outer, count))
        shape = (*outer, *rows.shape[-2:])
        values[index] = rows if rows.shape == shape else np.broadcast_to(rows, shape)
    has_axis = counts or any(variables[index].group for index in arrays)
    return values, (*outer, count) if has_axis else ()


def _with_frame_axes(variable: Variable, rows: Array, outer: Shape, count: int) -> Array:
    """Reshapes the rows so that their axes line up with the last of the input's frame axes."""
    sides = rows.shape[:-1]
    if variable.width == 1 and len(sides) == len(outer) + 2 and sides[-1] == 1:
        return rows[..., 0]  # a column
    if outer and sides == (math.prod(outer) * variable.rows(count),):
        return rows.reshape(*outer, -1, variable.width)  # all the rows, one after another
    if not variable.group and len(sides) <= len(outer):
        return rows[..., None, :]  # the last frame axis has been combined by then
    return rows


def _mismatch(variable: Variable, sides: Shape, counts: Shape) -> ValueError:
    def text(shape: Shape) -> str:
        return " x ".join(map(str, shape))

    if variable.group:
        each = "frame" if variable.group == 1 else f"group of {variable.group}"
        cure = f"give one row, or one for each {each}"
    elif len(counts) > 1:
        cure = f"they are combined before it is used, so give one row, or {text(counts[:-1])}"
    else:
        cure = "they are combined before it is used, so give one row"
    return ValueError(f"${variable.name} has {text(sides)} rows for {text(counts)} frames; {cure}")


def rows_between(variable: Variable, rows: Rows, first: int, last: int) -> Rows:
    """The rows for that range of the last frame axis."""
    if isinstance(rows, bytes) or rows.shape[-2] == 1:
        return rows
    return rows[..., first // variable.group : last // variable.group, :]


def native_values(variables: Sequence[Variable], values: Sequence[Rows]) -> Any:
    """An array of gpuimg_value, which keeps its numbers alive."""
    natives = (_native.Value * len(variables))()
    for index, rows in enumerate(values):
        numbers, native = rows if isinstance(rows, bytes) else rows.tobytes(), natives[index]
        native.size, native.name = _VALUE_SIZE, variables[index].c_name
        native.numbers, native.count = numbers, len(numbers) // _DOUBLE.size
    return natives


class StreamValues:
    """The `values` of a whole stream. Its frames take their rows in order."""

    def __init__(self, variables: Sequence[Variable], given: Values | None) -> None:
        given = _check_names(variables, given, complete=False)
        self._constants: dict[str, Any] = {}
        self._rows_left: dict[Variable, Array] = {}
        for variable in (each for each in variables if each.name in given):
            rows = _read_rows(variable, given[variable.name]).reshape(-1, variable.width)
            if len(rows) > 1:
                self._rows_left[variable] = rows
            else:
                self._constants[variable.name] = variable.as_given(rows)[0]

    def take(self, counts: Shape, own: Values) -> Values:
        """For the next item, whose frame axes have those sides. Its `own` values come first."""
        values = self._constants.copy()
        for variable, left in self._rows_left.items():
            sides = (*counts[:-1], variable.rows(counts[-1])) if counts else ()
            taken = math.prod(sides)
            if taken > len(left):
                raise ValueError(
                    f"the rows of ${variable.name} have run out; give one for each frame of the "
                    "whole stream, or have the source give pairs of frames and values"
                )
            values[variable.name] = variable.as_given(left[:taken].reshape(*sides, variable.width))
            self._rows_left[variable] = left[taken:]
        values.update(own)
        return values

    def check_all_taken(self) -> None:
        for variable, left in self._rows_left.items():
            if len(left):
                raise ValueError(
                    f"the stream ended with {len(left)} rows of ${variable.name} left over; "
                    "give one for each frame, or have the source give pairs of frames and values"
                )
