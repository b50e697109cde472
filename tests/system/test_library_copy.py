"""gpuimg_copy_array against NumPy's copy: any strides, on any number of threads."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import harness
from gpuimg._native import ArrayCopy, check, library
from python_tools import fails_as, noise


def describe(to, source, threads=0):
    copy = ArrayCopy(to=to.ctypes.data, source=source.ctypes.data, threads=threads)
    copy.sample_bytes, copy.axes = to.itemsize, to.ndim
    copy.shape[: to.ndim] = to.shape
    copy.to_strides[: to.ndim], copy.from_strides[: to.ndim] = to.strides, source.strides
    return copy


def random_view(rng, shape, dtype):
    """Returns random bytes, and a function that views any such bytes as an array of this shape."""
    order = rng.permutation(len(shape)) if rng.random() < 0.3 else np.arange(len(shape))
    steps = rng.choice([1, 1, 1, 1, -1, 2], len(shape))
    sides = [shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)]
    padded = [side + (rng.random() < 0.2) for side in sides]
    start = harness.GUARD_BYTES + rng.integers(2)  # half of them are not aligned

    def view(memory):
        whole = np.ndarray(padded, dtype, memory, start)
        window = whole[(*(slice(side) for side in sides), ...)]
        return window[(*(slice(None, None, step) for step in steps), ...)].transpose(
            order.argsort()
        )

    return noise(rng, 2 * start + int(np.prod(padded)) * np.dtype(dtype).itemsize), view


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8"])
@pytest.mark.parametrize(
    ("shape", "threads"),
    [
        ((), 0),
        ((1, 1), 0),
        ((3, 0, 2), 0),
        ((2, 3, 1, 2, 5, 2, 2, 3), 0),
        ((524_289,), 2),
        ((701, 769), 1),
        ((701, 769), 0),
        ((3, 251, 239, 3), 5),
        ((150_001, 1, 4), 64),
    ],
    ids=str,
)
def test_it_writes_the_samples_and_nothing_else(rng, shape, threads, dtype):
    for _ in range(8):
        (memory, view), (other, other_view) = (random_view(rng, shape, dtype) for _ in range(2))
        source, expected = other_view(other), memory.copy()
        view(expected)[...] = source
        check(library().gpuimg_copy_array(describe(view(memory), source, threads)))
        assert np.array_equal(memory, expected), (view(memory).strides, source.strides)


def test_a_source_may_repeat_its_samples(rng):
    source = np.broadcast_to(noise(rng, (1, 900, 1)), (400, 900, 3))
    to = np.zeros(source.shape, "u1")
    check(library().gpuimg_copy_array(describe(to, source, 3)))
    assert_array_equal(to, source)


def test_many_threads_may_copy_at_once():
    def work(threads):
        source, to = np.zeros((2, 1 << 17), "u8")
        for number in range(100):
            source[...] = 100 * threads + number
            check(library().gpuimg_copy_array(describe(to, source, threads)))
            assert np.array_equal(to, source)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(2, 6)))


@pytest.mark.parametrize(
    ("field", "value", "name", "words"),
    [
        ("size", 0, "INVALID", "sizeof"),
        ("to", None, "INVALID", "NULL"),
        ("source", None, "INVALID", "NULL"),
        ("sample_bytes", 0, "INVALID", "1, 2, 4 or 8"),
        ("sample_bytes", 3, "INVALID", "1, 2, 4 or 8"),
        ("sample_bytes", 16, "INVALID", "1, 2, 4 or 8"),
        ("reserved", 1, "INVALID", "reserved"),
        ("axes", 9, "LIMIT", "9 axes"),
        ("threads", 65, "LIMIT", "65 threads"),
        ("shape", (ctypes.c_uint64 * 8)(1 << 21, 1 << 21), "LIMIT", "1 TiB"),
        ("shape", (ctypes.c_uint64 * 8)(1 << 32, 1 << 32), "LIMIT", "1 TiB"),
    ],
)
def test_a_bad_copy_is_refused(field, value, name, words):
    to, source = np.zeros((2, 2), "u1"), np.ones((2, 2), "u1")
    copy = describe(to, source)
    setattr(copy, field, value)
    with fails_as(name, words):
        check(library().gpuimg_copy_array(copy))
    assert not to.any()
