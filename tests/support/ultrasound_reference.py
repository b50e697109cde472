"""The ultrasound operations written straight from their definitions in float64, and test input."""

from dataclasses import dataclass, replace

import numpy as np

import arrays

SAMPLE_TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "f4", "f8"]


def noise(rng, shape, dtype="f4"):
    return arrays.noise(rng, shape, dtype, spread=1000)


def signal(frames):
    """Drops the channel axis: one channel is real, and two are complex."""
    values = frames.astype(np.float64)
    return values[..., 0] if values.shape[-1] == 1 else values[..., 0] + 1j * values[..., 1]


def as_frames(values):
    parts = [values.real, values.imag] if np.iscomplexobj(values) else [values]
    return np.stack(parts, axis=-1).astype(np.float32)


def error_of_peak(got, expected):
    assert got.shape == expected.shape
    return np.abs(got - expected).max() / np.abs(expected).max()


def same_bits(a, b):
    return a.shape == b.shape and a.dtype == b.dtype and a.tobytes() == b.tobytes()


def listed(values):
    return ",".join(repr(float(value)) for value in values)


@dataclass(frozen=True)
class Scan:
    """The arguments of `beamform`. The defaults suit 24 elements and 150 samples."""

    fs: float = 10e6
    fc: float = 4e6
    c: float = 1540.0
    t0: float = 3e-6
    pitch: float = 3e-4
    x: tuple = (-4.03e-3, 2.1e-4, 37)
    z: tuple = (1.07e-3, 6.3e-4, 21)
    fnumber: float = 1.0
    window: str = "rect"
    angles: tuple = (0.0,)
    delay: tuple = (0.0,)

    but = replace

    def chain(self):
        return (
            f"beamform fs={self.fs!r} fc={self.fc!r} c={self.c!r} t0={self.t0!r} "
            f"pitch={self.pitch!r} x={listed(self.x)} z={listed(self.z)} fnumber={self.fnumber!r} "
            f"window={self.window} angles={listed(self.angles)} delay={listed(self.delay)}"
        )

    def demodulate(self, cutoff):
        return f"demodulate fs={self.fs!r} fc={self.fc!r} t0={self.t0!r} cutoff={cutoff!r}"

    def grid(self):
        return np.meshgrid(*(at + np.arange(count) * step for at, step, count in (self.x, self.z)))

    def element_x(self, elements):
        return (np.arange(elements) - (elements - 1) / 2) * self.pitch

    def waves(self):
        return zip(np.radians(self.angles), np.resize(self.delay, len(self.angles)), strict=True)


# The rotating disk of the public test data, and the grid that mach-beamform is benchmarked on.
DISK = Scan(
    fs=20e6 / 3,
    fc=5e6,
    c=1480.0,
    t0=9.95e-6,
    pitch=0.298e-3,
    x=(-0.0125, 1e-4, 251),
    z=(0.01, 1e-4, 251),
)


def delaysum(frames, table):
    """Exact for integers, and else in float64. `table` is rows x columns x elements."""
    wide = frames.astype(np.float64 if frames.dtype.kind == "f" else np.int64)
    terms = wide[:, np.arange(table.shape[2]), table]
    return np.where(table[..., None] >= 0, terms, 0).sum(axis=3)


def apodization(window, position):
    """`position` is 0 at the aperture's centre and 1 at its edge."""
    if window == "hann":
        return np.cos(np.pi / 2 * position) ** 2
    if window == "tukey":
        return np.where(position <= 0.5, 1, np.cos(np.pi * (position - 0.5)) ** 2)
    return 1


def beamform(records, scan):
    """`records` is frames x elements x samples, real or complex."""
    frames, elements, samples = records.shape
    x, z = scan.grid()
    groups = records.reshape(frames // len(scan.angles), len(scan.angles), elements, samples)
    images = np.zeros((len(groups), *x.shape), records.dtype)
    for e, element_x in enumerate(scan.element_x(elements)):
        if scan.fnumber:
            offset, half = np.abs(x - element_x), z / (2 * scan.fnumber)
        else:
            offset, half = abs(element_x), elements * scan.pitch / 2
        position = offset / np.maximum(half, 1e-30)
        weight = np.where(offset <= half, apodization(scan.window, position), 0)
        for wave, (angle, delay) in enumerate(scan.waves()):
            path = x * np.sin(angle) + z * np.cos(angle) + np.hypot(x - element_x, z)
            tau = path / scan.c + delay
            at = (tau - scan.t0) * scan.fs
            turn = np.exp(2j * np.pi * scan.fc * tau) if np.iscomplexobj(records) else 1
            for image, record in zip(images, groups[:, wave, e], strict=True):
                image += weight * turn * np.interp(at, np.arange(samples), record, left=0, right=0)
    return images


def bmode(values, decibels):
    """Before it is truncated."""
    size = np.abs(values)
    with np.errstate(divide="ignore"):
        level = 20 * np.log10(size / size.max(axis=(1, 2), keepdims=True))
    return np.clip(255 * (level + decibels) / decibels, 0, 255)


def doppler(iq, prf, fc, c):
    return -c * prf / (4 * np.pi * fc) * np.angle((iq[:-1] * iq[1:].conj()).sum(axis=0))


def echoes(scan, elements, samples, points, strengths=None):
    """RF from point targets (x, z), one frame per angle: a Gaussian pulse of a few cycles each."""
    x, z = np.transpose(points)[:, :, None]
    strengths = np.ones(len(x)) if strengths is None else strengths
    times = scan.t0 + np.arange(samples) / scan.fs
    rf = np.zeros((len(scan.angles), elements, samples))
    for frame, (angle, delay) in zip(rf, scan.waves(), strict=True):
        reached = delay + (x * np.sin(angle) + z * np.cos(angle)) / scan.c
        for row, element_x in zip(frame, scan.element_x(elements), strict=True):
            cycles = (times - reached - np.hypot(x - element_x, z) / scan.c) * scan.fc
            row[:] = strengths @ (np.exp(-(cycles**2) / 2) * np.cos(2 * np.pi * cycles))
    return rf
