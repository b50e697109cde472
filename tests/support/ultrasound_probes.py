"""Probes and waves for `beamform elements= transmit=`, and its definition in float64.

Points are x + iz here.
"""

from dataclasses import dataclass

import numpy as np

from ultrasound_reference import Scan, apodization, listed


def linear(count, pitch):
    return np.c_[(np.arange(count) - (count - 1) / 2) * pitch, np.zeros(count)]


def convex(count, pitch, radius):
    """Its middle is at the origin. A negative radius makes it concave."""
    normal = linear(count, pitch)[:, 0] / radius
    return np.c_[radius * np.sin(normal), radius * (np.cos(normal) - 1), np.degrees(normal)]


def ring(count, radius):
    """Around the origin, facing inwards."""
    return convex(count, 2 * np.pi * radius / count, -radius) - [0, radius, 0]


def diverging(elements, sources, c=Scan.c):
    """A wave from each virtual source behind the probe. Its first element fires at time 0."""
    times = np.abs(np.subtract.outer(sources, elements[:, 0] + 1j * elements[:, 1])) / c
    return times - times.min(axis=1, keepdims=True)


def one_at_a_time(count, firing):
    return np.where(np.equal.outer(firing, np.arange(count)), 0.0, np.nan)


@dataclass(frozen=True, eq=False)
class ProbeScan(Scan):
    """`elements` takes the place of `pitch`, and `transmit` that of `angles`, if it is given."""

    elements: np.ndarray | None = None
    transmit: np.ndarray | None = None

    def chain(self, suffix=""):
        where = f"pitch={self.pitch!r}" if self.elements is None else f"elements=@e{suffix}"
        waves = f"angles={listed(self.angles)}" if self.transmit is None else f"transmit=@t{suffix}"
        return (
            f"beamform fs={self.fs!r} fc={self.fc!r} c={self.c!r} t0={self.t0!r} {where} {waves} "
            f"x={listed(self.x)} z={listed(self.z)} fnumber={self.fnumber!r} "
            f"window={self.window} delay={listed(self.delay)}"
        )

    def arrays(self):
        named = {"e": self.elements, "t": self.transmit}
        return {name: array for name, array in named.items() if array is not None}

    def tables(self):
        """As frames x height x width x channels."""
        return {name: array[None, :, :, None] for name, array in self.arrays().items()}

    def wave_count(self):
        return len(self.angles if self.transmit is None else self.transmit)

    def geometry(self, count):
        """The elements' places, and their normals in radians."""
        rows = linear(count, self.pitch) if self.elements is None else self.elements.astype("f8")
        normals = rows[:, 2] if rows.shape[1] == 3 else np.zeros(count)
        return rows[:, 0] + 1j * rows[:, 1], np.radians(normals)

    def arrivals(self, places, points):
        """When each wave reaches the points."""
        if self.transmit is None:
            paths = [points.real * np.sin(a) + points.imag * np.cos(a) for a, _ in self.waves()]
            times = np.divide(paths, self.c)
        else:
            travel = np.abs(points[..., None] - places) / self.c
            times = [np.nanmin(firing + travel, axis=-1) for firing in self.transmit]
        return np.add(np.transpose(times), self.delay).T


def beamform(records, scan):
    """`records` is frames x elements x samples, real or complex."""
    _, count, samples = records.shape
    x, z = scan.grid()
    pixels = x + 1j * z
    places, normals = scan.geometry(count)
    arrivals = scan.arrivals(places, pixels)
    groups = records.reshape(-1, len(arrivals), count, samples)
    images = np.zeros((len(groups), *x.shape), records.dtype)
    for e, (place, normal) in enumerate(zip(places, normals, strict=True)):
        if scan.fnumber:
            seen = (pixels - place) * np.exp(1j * normal)  # turned so that the normal is +z
            offset, half = np.abs(seen.real), seen.imag / (2 * scan.fnumber)
        else:
            offset, half = abs(e - (count - 1) / 2), count / 2
        position = offset / np.maximum(half, 1e-30)
        weight = np.where(offset <= half, apodization(scan.window, position), 0)
        for wave, arrival in enumerate(arrivals):
            tau = arrival + np.abs(pixels - place) / scan.c
            at = (tau - scan.t0) * scan.fs
            turn = np.exp(2j * np.pi * scan.fc * tau) if np.iscomplexobj(records) else 1
            for image, record in zip(images, groups[:, wave, e], strict=True):
                image += weight * turn * np.interp(at, np.arange(samples), record, left=0, right=0)
    return images


def echoes(scan, samples, point, arrivals):
    """RF from a point target that each wave reaches at the given time: a pulse of a few cycles."""
    places, _ = scan.geometry(len(scan.elements))
    heard = np.add.outer(arrivals, np.abs(point - places) / scan.c)
    cycles = (scan.t0 + np.arange(samples) / scan.fs - heard[..., None]) * scan.fc
    return np.exp(-(cycles**2) / 2) * np.cos(2 * np.pi * cycles)
