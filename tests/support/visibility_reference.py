"""Runs visibility on plain arrays, and gets the right counts from the brute-force checker."""

import subprocess

import numpy as np


def mask_counts(runner, floors):
    """For a boolean map, or a stack of them."""
    frames = np.asarray(floors, "u1").reshape(-1, *np.shape(floors)[-2:], 1)
    return runner.run("visibility output=count", frames).reshape(np.shape(floors))


def wall_counts(runner, walls, width, height):
    """For a list of walls, or a stack of lists."""
    walls = np.asarray(walls, "i4")
    frames = walls.reshape(-1, *walls.shape[-2:], 1)
    counts = runner.run(f"visibility walls={width}x{height} output=count", frames)
    return counts.reshape(*walls.shape[:-2], height, width)


def brute_force(build, half_pixel_walls, width, height, viewers):
    """The counts of a list of x, y; or with None, of the whole map."""
    points = np.indices((height, width))[::-1].reshape(2, -1).T if viewers is None else viewers
    numbers = [width, height, len(half_pixel_walls), *half_pixel_walls.ravel(), *np.ravel(points)]
    output = subprocess.run(
        [build / "tests/tools/visibility_brute"],
        input=" ".join(map(str, numbers)),
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    counts = np.array(output.split(), "u4")
    return counts.reshape(height, width) if viewers is None else counts


def true_wall_counts(build, walls, width, height, viewers=None):
    return brute_force(build, 2 * np.asarray(walls, "i8"), width, height, viewers)


def true_mask_counts(build, floor, viewers=None):
    """A line between whole points touches a square exactly when it touches one of its diagonals."""
    y, x = 2 * np.array(np.nonzero(~floor))
    crosses = np.stack([x - 1, y - 1, x + 1, y + 1, x - 1, y + 1, x + 1, y - 1], axis=1)
    return brute_force(build, crosses.reshape(-1, 4), floor.shape[1], floor.shape[0], viewers)


def grid(text):
    """Reads counts such as "7 7 7 / 7 0 7 / 7 7 7"."""
    return [[int(count) for count in row.split()] for row in text.split("/")]


def some_viewers(rng, width, height, count):
    """The corners, which have the longest sight lines, and `count` random points."""
    corners = [(x, y) for x in (0, width - 1) for y in (0, height - 1)]
    return np.vstack([corners, rng.integers(0, (width, height), (count, 2))])
