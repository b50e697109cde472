"""Copies samples between ordinary arrays and shared memory, on the library's threads."""

from __future__ import annotations

import functools
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuimg._native import MAX_COPY_THREADS, ArrayCopy, check, library

# NumPy has finished a smaller copy by the time that the library could have begun.
SMALLEST_LIBRARY_COPY = 256 << 10


@functools.cache
def _threads() -> int:
    """How many threads the user allows a copy, or 0 for the library's default."""
    text = os.environ.get("GPUIMG_COPY_THREADS")
    if not text:
        return 0
    if not (text.isdecimal() and 1 <= int(text) <= MAX_COPY_THREADS):
        raise ValueError(
            f"GPUIMG_COPY_THREADS is {text!r}; give a number from 1 to {MAX_COPY_THREADS}"
        )
    return int(text)


def copy_samples(to: NDArray[Any], source: NDArray[Any]) -> None:
    """Copies between separate arrays of one shape. The target's type must hold every value."""
    if to.dtype != source.dtype or to.nbytes < SMALLEST_LIBRARY_COPY:
        if source.itemsize > to.itemsize:
            _check_range(source, to.dtype)
        np.copyto(to, source, casting="unsafe")
        return
    copy, axes = ArrayCopy(), to.ndim
    copy.to, copy.source = to.ctypes.data, source.ctypes.data
    copy.sample_bytes, copy.axes, copy.threads = to.itemsize, axes, _threads()
    copy.shape[:axes] = to.shape
    copy.to_strides[:axes], copy.from_strides[:axes] = to.strides, source.strides
    check(library().gpuimg_copy_array(copy))


def _check_range(source: NDArray[Any], dtype: np.dtype[Any]) -> None:
    limits, least, most = np.iinfo(dtype), int(source.min()), int(source.max())
    if least < limits.min or most > limits.max:
        raise ValueError(
            f"{source.dtype} samples run as {dtype}, which cannot hold {least} to {most}; "
            "convert the array to float64"
        )
