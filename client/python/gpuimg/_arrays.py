"""Reads NumPy's shapes and types as frames x height x width x channels of gpuimg's samples."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike, NDArray

from gpuimg._copying import copy_samples
from gpuimg._native import MAX_CHANNELS
from gpuimg.layout import Layout

if TYPE_CHECKING:
    from gpuimg._device import DeviceArray

Array: TypeAlias = NDArray[Any]
Axes: TypeAlias = Literal["hw", "hwc", "nhw", "nhwc"]
Tables: TypeAlias = Mapping[str, ArrayLike]
Out: TypeAlias = "Array | DeviceArray | Sequence[Array | DeviceArray] | None"
# An array, or a tuple of them if the chain has branches. Only the chain's text tells which.
Result: TypeAlias = Any

CACHED_FORMS = 64

_SAMPLES = {code: np.dtype(code) for code in ("u1", "i1", "u2", "i2", "u4", "i4", "f4", "f8")}
_STAND_INS = {"b1": "u1", "f2": "f4", "u8": "u4", "i8": "i4"}
_ADD_AXES: dict[str, Any] = {
    "hw": (None, ..., None),
    "hwc": (None, ...),
    "nhw": (..., None),
    "nhwc": ...,
}


def sample_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type that the device gets for an array of this one."""
    code = f"{dtype.kind}{dtype.itemsize}"
    sample = _SAMPLES.get(_STAND_INS.get(code, code))
    if sample is None:
        raise TypeError(f"{dtype} is not a sample type; convert the array with astype()")
    return sample


def is_sample_type(dtype: np.dtype[Any]) -> bool:
    """Whether the device takes an array of this type as it is."""
    return dtype in (*_SAMPLES.values(), np.dtype("c8"), np.dtype("c16"))


def as_array(value: ArrayLike) -> Array:
    if isinstance(value, bytes):
        return np.frombuffer(value, np.uint8)
    return np.asarray(value)


def as_real(array: Array) -> Array:
    """A view with at least two axes, and a complex array's parts as a last axis."""
    if array.ndim < 2:
        array = array.reshape(1, array.size)
    if array.dtype.kind != "c":
        return array
    return as_strided(array.real, (*array.shape, 2), (*array.strides, array.itemsize // 2))


def axes_of(shape: tuple[int, ...], dtype: np.dtype[Any], axes: str | None) -> str:
    """The axes that `as_real` gives such an array."""
    ndim, is_complex = max(len(shape), 2), dtype.kind == "c"
    if axes is None:
        has_channels = ndim == 3 and shape[-1] <= MAX_CHANNELS and not is_complex
        axes = {2: "hw", 3: "hwc" if has_channels else "nhw"}.get(ndim, "nhwc")
    if axes not in _ADD_AXES:
        raise ValueError(f"axes is {axes!r}; use one of {', '.join(_ADD_AXES)}")
    if len(axes) != ndim:
        raise ValueError(
            f"an array of shape {shape} does not have the {len(axes)} axes {axes!r}; "
            "reshape it to [frames,] height, width[, channels]"
        )
    if is_complex and "c" in axes:
        raise ValueError("a complex sample is two channels already; drop the array's channel axis")
    return axes + "c" * is_complex


def add_axes(array: Array, axes: str) -> Array:
    """A view with all four axes."""
    frames: Array = array[_ADD_AXES[axes]]
    return frames


def table_frames(value: ArrayLike) -> Array:
    """A private, dense copy of a table, with all four axes."""
    array = as_array(value)
    frames = add_axes(as_real(array), axes_of(array.shape, array.dtype, None))
    if not frames.size:
        raise ValueError(f"a table of shape {array.shape} is empty; give it at least one sample")
    copy = np.empty(frames.shape, sample_type(frames.dtype))
    copy_samples(copy, frames)
    return copy


@dataclass(frozen=True)
class Form:
    """One frame as an array. A packed frame is a row of bytes."""

    axes: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    layout: Layout  # without strides, except a packed frame's rows
    packed: bool = False

    @classmethod
    @functools.lru_cache(CACHED_FORMS)
    def of_array(cls, shape: tuple[int, ...], dtype: np.dtype[Any], axes: str | None) -> Form:
        axes = axes_of(shape, dtype, axes)
        if 0 in shape:
            raise ValueError(f"the array of shape {shape} is empty; give at least one sample")
        shape = (1, 1, *shape)[-max(len(shape), 2) :]
        if dtype.kind == "c":
            shape, dtype = (*shape, 2), np.dtype(f"f{dtype.itemsize // 2}")
        if axes[0] == "n":
            axes, shape = axes[1:], shape[1:]
        height, width, channels = (*shape, 1)[:3]
        if channels > MAX_CHANNELS:
            raise ValueError(
                f"the last axis would be {channels} channels, but the limit is {MAX_CHANNELS}; "
                "order the axes as [frames,] height, width[, channels]"
            )
        dtype = sample_type(dtype)
        layout = Layout(width, height, f"{dtype.kind}{8 * dtype.itemsize}x{channels}")
        return cls(axes, shape, dtype, layout)

    @classmethod
    def of_layout(cls, layout: Layout) -> Form:
        if layout.packed:
            rows = Layout(layout.width, layout.height, layout.format, layout.row_stride)
            if not rows.nbytes():
                raise ValueError(f"the row stride of {layout} does not suit its rows")
            return cls("hw", (1, rows.nbytes()), layout.dtype, rows, packed=True)
        axes = "hwc" if layout.channels > 1 else "hw"
        shape = (layout.height, layout.width, layout.channels)[: len(axes)]
        return cls.of_array(shape, layout.dtype, axes)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def read(self, given: Array) -> tuple[Array, bool]:
        """Views one such frame or a stack with all four axes. Also says whether it was a stack."""
        array = self._trim(given) if self.packed else as_real(given)
        stacked = array.shape != self.shape
        if stacked and array.shape[1:] != self.shape:
            shape = self.shape[1:] if self.packed else self.shape
            raise ValueError(
                f"the plan takes a frame of shape {shape} or a stack of them, not {given.shape}; "
                "make a plan for each shape"
            )
        if array.dtype != self.dtype and sample_type(array.dtype) != self.dtype:
            raise TypeError(
                f"the plan takes {self.dtype} samples, not {given.dtype}; make a plan for each type"
            )
        return add_axes(array, "n" * stacked + self.axes), stacked

    def _trim(self, array: Array) -> Array:
        """Drops what follows each packed frame, unless that is enough to be another frame."""
        size = self.shape[-1]
        if array.ndim and size < array.shape[-1] < 2 * size:
            array = array[..., :size]
        return np.atleast_1d(array)[..., None, :]
