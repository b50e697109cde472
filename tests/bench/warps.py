"""The warps and the frames on which resampling is measured, and a check of a peer's picture."""

import numpy as np

from bench_rotate import HEIGHT, WIDTH

BATCH_BYTES = 128 << 20  # well past the second-level cache

# A turn of 10 degrees and a slight zoom, so that nearly all of the output comes from the frame.
COSINE, SINE = 1.1 * np.cos(np.radians(10)), 1.1 * np.sin(np.radians(10))
MATRIX = np.array([[COSINE, -SINE, 0], [SINE, COSINE, 0]])
CENTRE = np.array([WIDTH - 1, HEIGHT - 1]) / 2
MATRIX[:, 2] = CENTRE - MATRIX[:, :2] @ CENTRE
AFFINE = "affine " + " ".join(str(number) for number in MATRIX.ravel())

FOCAL, K1, K2 = 2000, -0.2, 0.05
UNDISTORT = f"undistort {FOCAL} {FOCAL} {CENTRE[0]} {CENTRE[1]} {K1} {K2} 0 0"


def waves(dtype, channels, count=None):
    """Frames that all differ, smooth enough that a peer's cubic gives nearly our picture."""
    count = count or BATCH_BYTES // (WIDTH * HEIGHT * channels * np.dtype(dtype).itemsize)
    n, y, x, c = np.ogrid[:count, :HEIGHT, :WIDTH, :channels]
    peak = 65535 if dtype == "uint16" else 255
    across, down = (peak * (0.25 + 0.24 * np.sin(phase)) for phase in (x / 9 + n + c, y / 7 - n))
    return across.astype(dtype) + down.astype(dtype)


def lens_map():
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    offsets = np.stack([x, y], axis=-1) - CENTRE
    r2 = (offsets**2).sum(axis=-1, keepdims=True) / FOCAL**2
    return (CENTRE + offsets * (1 + K1 * r2 + K2 * r2**2)).astype(np.float32)[None]


def assert_same_picture(ours, theirs, leeway):
    """In the middle, since NPP has no borders. Half a pixel's shift would be twice the limit.

    The pictures may be up to `leeway` output pixels apart, by the same amount everywhere.
    """
    height, width = ours.shape[:2]
    middle = np.s_[height // 4 : -height // 4, width // 4 : -width // 4]
    ours = ours[middle].astype(np.float64)
    difference = (theirs[middle] - ours).ravel()
    slopes = np.stack([slope.ravel() for slope in np.gradient(ours, axis=(1, 0))])
    shift = np.linalg.solve(slopes @ slopes.T, slopes @ difference)
    error = np.abs(difference - shift.clip(-leeway, leeway) @ slopes).mean() / np.ptp(ours)
    if not error < 0.005:
        raise AssertionError(
            f"the peer's picture differs by {error:.2%} of the range, "
            f"and seems shifted by {shift[0]:.2f}, {shift[1]:.2f} pixels"
        )
