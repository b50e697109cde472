"""Reads NumPy's shapes and types as frames x height x width x channels of gpuimg's samples."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike, NDArray

from gpuimg._copying import copy_samples
from gpuimg._native import MAX_CHANNELS

if TYPE_CHECKING:
    from gpuimg._channel import Channel
    from gpuimg._device import DeviceArray

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
Axes: TypeAlias = str
Table: TypeAlias = ArrayLike | tuple[ArrayLike, Axes]
Tables: TypeAlias = Mapping[str, Table]
Target: TypeAlias = "Array | DeviceArray | Channel | None"
Out: TypeAlias = "Target | Sequence[Target]"
# An array or a list of chunks, or a tuple of those for branches. Only the chain's text tells which.
Result: TypeAlias = Any

HALF = np.dtype("f2")

_VALID_AXES = re.compile("n*hn?wc?")
_SAMPLES = {code: np.dtype(code) for code in ("u1", "i1", "u2", "i2", "u4", "i4", "f4", "f8")}
_STAND_INS = {"b1": "u1", "f2": "f4", "u8": "u4", "i8": "i4"}
_ADD_AXES: dict[str, Any] = {
    "hw": (None, ..., None),
    "hwc": (None, ...),
    "nhw": (..., None),
    "nhwc": ...,
}


def sample_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type that a chain works on, for an array of this one."""
    code = f"{dtype.kind}{dtype.itemsize}"
    sample = _SAMPLES.get(_STAND_INS.get(code, code))
    if sample is None:
        raise TypeError(f"{dtype} is not a sample type; convert the array with astype()")
    return sample


@functools.cache
def sent_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type in which frames of this one go to the device, which widens float16 itself."""
    return HALF if dtype.char == HALF.char else sample_type(dtype)


def is_sample_type(dtype: np.dtype[Any]) -> bool:
    """Whether the device takes an array of this type as it is."""
    return dtype in (*_SAMPLES.values(), HALF, np.dtype("c8"), np.dtype("c16"))


def as_array(value: ArrayLike) -> Array:
    if isinstance(value, bytes):
        return np.frombuffer(value, np.uint8)
    array = np.asarray(value)
    # A ctypes string buffer, or a memoryview of one, holds characters.
    return array.view(np.uint8) if array is not value and array.dtype == "S1" else array


def shape_and_type(value: Any) -> tuple[Shape, np.dtype[Any]]:
    # A lazy array has these too, and must not be computed for them.
    array = value if isinstance(getattr(value, "dtype", None), np.dtype) else as_array(value)
    return tuple(array.shape), array.dtype


def as_real(array: Array) -> Array:
    """A view with at least two axes, and a complex array's parts as a last axis."""
    if array.ndim < 2:
        array = array.reshape(1, array.size)
    if array.dtype.kind != "c":
        return array
    return as_strided(array.real, (*array.shape, 2), (*array.strides, array.itemsize // 2))


def axes_of(shape: Shape, dtype: np.dtype[Any], axes: str | None) -> str:
    """The axes that `as_real` gives such an array."""
    ndim, is_complex = max(len(shape), 2), dtype.kind == "c"
    if axes is None:
        has_channels = ndim == 3 and shape[-1] <= MAX_CHANNELS and not is_complex
        axes = {2: "hw", 3: "hwc" if has_channels else "nhw"}.get(ndim, "nhwc")
    if not (isinstance(axes, str) and _VALID_AXES.fullmatch(axes)):
        raise ValueError(
            f"axes is {axes!r}; use one of hw, hwc, hnw and hnwc, with any number of n's before it"
        )
    if len(axes) != ndim:
        raise ValueError(
            f"an array of shape {shape} does not have the {len(axes)} axes {axes!r}; "
            "reshape it to [frames,] height, width[, channels], or name each of its axes"
        )
    if is_complex and "c" in axes:
        raise ValueError("a complex sample is two channels already; drop the array's channel axis")
    return axes + "c" * is_complex


def add_axes(array: Array, axes: str) -> Array:
    """A view with all four axes, after any outer ones that a stack has."""
    frames: Array = array[_ADD_AXES[axes]]
    return frames


def four_axes(array: Array, axes: str | None) -> Array:
    """Views any array as [outer axes x] frames x height x width x channels."""
    axes, array = axes_of(array.shape, array.dtype, axes), as_real(array)
    if "hn" in axes:
        array = array.swapaxes(axes.index("h"), axes.index("h") + 1)
    return add_axes(array, "n" * ("n" in axes) + axes.replace("n", ""))


def split_axes(given: Any) -> tuple[Any, Axes | None]:
    """The array of a table or a job input, and its axes if they were given."""
    if isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], str):
        return given[0], given[1]
    return given, None


def split_table(table: Table) -> tuple[Array, Axes | None]:
    array, axes = split_axes(table)
    return as_array(array), axes


def table_frames(table: Table) -> Array:
    """A private, dense copy of a table, with four axes."""
    array, axes = split_table(table)
    frames = four_axes(array, axes)
    if not frames.size:
        raise ValueError(f"a table of shape {array.shape} is empty; give it at least one sample")
    frames = frames.reshape(-1, *frames.shape[-3:])
    copy = np.empty(frames.shape, sample_type(frames.dtype))
    copy_samples(copy, frames)
    return copy


def one_or_tuple(arrays: Sequence[Any]) -> Result:
    return tuple(arrays) if len(arrays) > 1 else arrays[0]
