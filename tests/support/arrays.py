"""Random arrays and exact comparisons, for the tests of every family."""

import numpy as np


def noise(rng, shape, dtype="u1", spread=1):
    """Integers over their whole range, or floats around 0 with this standard deviation."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return rng.normal(0, spread, shape).astype(dtype)
    limits = np.iinfo(dtype)
    native = rng.integers(limits.min, limits.max, shape, dtype.newbyteorder("="), endpoint=True)
    return native.astype(dtype, copy=False)


def assert_near(got, expected, counts):
    expected = np.asarray(expected)
    assert got.shape == expected.shape
    error = np.abs(got.astype(float) - expected).max()
    assert error <= counts, f"off by {error}"


def assert_same(got, expected, label=""):
    """Equal in shape, sample type and value. NaNs are all alike, and so are both zeros."""
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype.newbyteorder("=")), label
    np.testing.assert_array_equal(got, expected, err_msg=str(label))


def assert_same_bits(got, expected):
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    bits = f"u{got.itemsize}"
    if not np.array_equal(got.view(bits), expected.view(bits)):  # much the quicker of the two
        np.testing.assert_array_equal(got.view(bits), expected.view(bits))
