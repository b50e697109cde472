"""Resampling in float64 NumPy, written from the definitions of the operations.

Frames are 4-D: frames x height x width x channels. Results are not rounded.
"""

import numpy as np

FAR = 2**30
CUBIC_A = -0.75


def keys_cubic(distance):
    d, a = np.abs(distance), CUBIC_A
    near = (a + 2) * d**3 - (a + 3) * d**2 + 1
    far = a * d**3 - 5 * a * d**2 + 8 * a * d - 4 * a
    return np.where(d <= 1, near, np.where(d < 2, far, 0))


def taps(coordinate, interp):
    """Pairs of index and weight along one axis."""
    if interp == "nearest":
        return [(np.rint(coordinate).astype(np.int64), np.ones_like(coordinate))]
    base = np.floor(coordinate).astype(np.int64)
    if interp == "linear":
        return [(base + k, 1 - np.abs(coordinate - (base + k))) for k in (0, 1)]
    return [(base + k, keys_cubic(coordinate - (base + k))) for k in (-1, 0, 1, 2)]


def fold(index, size, border):
    if border == "reflect" and size > 1:
        return size - 1 - np.abs(index % (2 * size - 2) - (size - 1))
    return np.clip(index, 0, size - 1)


def sample(frames, x, y, interp="linear", border="constant", value=0):
    """Reads every frame at the positions in the 2-D arrays `x` and `y`."""
    _, height, width, _ = frames.shape
    value = np.asarray(value, np.float64)
    x, y = np.broadcast_arrays(np.asarray(x, np.float64), np.asarray(y, np.float64))
    usable = (x > -FAR) & (x < width - 1 + FAR) & (y > -FAR) & (y < height - 1 + FAR)
    x, y = np.where(usable, x, 0), np.where(usable, y, 0)
    total, columns = 0, taps(x, interp)
    for row, down in taps(y, interp):
        for column, across in columns:
            read = frames[:, fold(row, height, border), fold(column, width, border)]
            if border == "constant":
                inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
                read = np.where(inside[..., None], read.astype(np.float64), value)
            total = total + (down * across)[..., None] * read
    return np.where(usable[..., None], total, value)


def grid(width, height):
    return np.meshgrid(np.arange(width, dtype=np.float64), np.arange(height, dtype=np.float64))


def matrix_sources(numbers, width, height, inverse=False):
    """For the 6 numbers of `affine` or the 9 of `perspective`, and an output of this size."""
    matrix = np.array([*numbers, 0, 0, 1][:9], np.float64).reshape(3, 3)
    matrix = matrix if inverse else np.linalg.inv(matrix)
    x, y = grid(width, height)
    u, v, depth = (row[0] * x + row[1] * y + row[2] for row in matrix)
    with np.errstate(all="ignore"):
        return u / depth, v / depth


def rotate_sources(degrees, width, height, expand=True):
    turn = np.exp(1j * np.radians(degrees))  # clockwise, since y points down
    out_width, out_height = width, height
    if expand:
        corners = np.array([0, width, 1j * height, width + 1j * height]) * turn
        out_width, out_height = (int(np.ceil(np.ptp(c))) for c in (corners.real, corners.imag))
    x, y = grid(out_width, out_height)
    source = (x - (out_width - 1) / 2 + 1j * (y - (out_height - 1) / 2)) / turn
    return source.real + (width - 1) / 2, source.imag + (height - 1) / 2


def undistort_sources(width, height, fx, fy, cx, cy, k1, k2, p1, p2, k3=0):
    column, row = grid(width, height)
    x, y = (column - cx) / fx, (row - cy) / fy
    r2 = x**2 + y**2
    radial = 1 + k1 * r2 + k2 * r2**2 + k3 * r2**3
    bent_x = x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x**2)
    bent_y = y * radial + p1 * (r2 + 2 * y**2) + 2 * p2 * x * y
    return fx * bent_x + cx, fy * bent_y + cy


def coverage(size, new_size):
    """How much of each output pixel (row) each input pixel (column) makes up."""
    edges = np.arange(new_size + 1)[:, None] * size / new_size
    return np.diff(np.clip(edges - np.arange(size), 0, 1), axis=0) * new_size / size


def resize(frames, width, height, interp="linear"):
    _, old_height, old_width, _ = frames.shape
    if interp == "area":
        down, across = coverage(old_height, height), coverage(old_width, width)
        return np.einsum("yi,nijc,xj->nyxc", down, frames.astype(np.float64), across, optimize=True)
    x, y = grid(width, height)
    x, y = (x + 0.5) * (old_width / width) - 0.5, (y + 0.5) * (old_height / height) - 0.5
    return sample(frames, x, y, interp, "replicate")
