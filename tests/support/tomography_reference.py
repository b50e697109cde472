"""Filtered back-projection in float64 through the FFT, and exact sinograms of discs."""

import math

import numpy as np

FILTERS = ("ramp", "shepp-logan", "hann", "none", "cosine", "hamming")

# x, y and radius as shares of the detector's width, and the attenuation that each adds
DISCS = ((0, 0, 0.42, 1), (-0.15, 0.1, 0.12, -0.6), (0.18, -0.08, 0.08, 1), (0.05, 0.25, 0.03, 2))


def filtered(sinogram, name):
    if name == "none":
        return sinogram / 2
    width = sinogram.shape[-1]
    length = max(64, 1 << (2 * width - 1).bit_length())
    frequency = np.fft.fftfreq(length)
    distance = np.rint(np.abs(frequency) * length)
    taps = -(distance % 2) / (np.pi * np.maximum(distance, 1)) ** 2
    taps[0] = 1 / 4
    window = {
        "ramp": 1,
        "shepp-logan": np.sinc(frequency),
        "cosine": np.cos(np.pi * frequency),
        "hann": np.fft.ifftshift(np.hanning(length)),
        "hamming": np.fft.ifftshift(np.hamming(length)),
    }[name]
    return np.fft.ifft(np.fft.fft(sinogram, length) * np.fft.fft(taps) * window).real[:, :width]


def even_angles(count):
    return np.linspace(0, 180, count, endpoint=False)


def backproject(sinogram, angles=None, center=None, size=None, filter="ramp", rows=slice(None)):
    """One slice, or some of its rows."""
    count, width = sinogram.shape
    angles = even_angles(count) if angles is None else np.asarray(angles, float)
    center, size = width // 2 if center is None else center, size or width
    x = np.arange(size) - size // 2
    y, columns = x[rows, None], np.arange(width) - center
    lines = zip(filtered(sinogram.astype(float), filter), np.radians(angles), strict=True)
    # NumPy's own cosine differs by processor, which can move a pixel over the detector's end.
    terms = (np.interp(x * math.cos(a) - y * math.sin(a), columns, q, 0, 0) for q, a in lines)
    return sum(terms) * np.pi / count


def sinogram_of_discs(width, angles, center=None, discs=DISCS):
    """In pixels of path, so that a slice has the discs' own attenuations."""
    offsets = np.arange(width) - (width // 2 if center is None else center)
    radians, total = np.radians(angles)[:, None], 0
    for x, y, radius, attenuation in discs:
        apart = offsets - width * (x * np.cos(radians) - y * np.sin(radians))
        total += 2 * attenuation * np.sqrt(np.maximum((width * radius) ** 2 - apart**2, 0))
    return total.astype(np.float32)
