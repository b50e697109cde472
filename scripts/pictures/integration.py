"""The picture in docs/integration.md, from a simulated powder pattern."""

import numpy as np
from PIL import Image, ImageDraw

SIDE, RINGS, SECTORS = 600, 300, 180
GAP = 0xFFFFFFFF
PEAKS = {
    3: 900,
    4: 350,
    8: 500,
    11: 300,
    12: 90,
    16: 60,
    19: 110,
    20: 70,
    24: 80,
}  # by h² + k² + l²
CHAIN = f'calc "where(v == {GAP}, nan, v)" ! integrate weights=@w.npy mode=mean nan=skip'


def pattern(radius, azimuth):
    """The rings of a face-centred cubic powder with some texture, on a detector of six modules."""
    rate = 4 + 60 * np.exp(-radius / 70)
    for index, height in PEAKS.items():
        texture = 1 + 0.6 * np.cos(4 * azimuth + index)
        rate = rate + height * texture * np.exp(-(((radius - 56 * index**0.5) / 2) ** 2))
    frame = np.random.default_rng(1).poisson(rate).astype("u4")
    frame[190:204] = frame[396:410] = frame[:, 350:358] = GAP
    return frame


def shared_between_rings(radius, first_bins):
    """Each pixel counts in its two nearest rings. `first_bins` has the bin of its ring 0."""
    pixels = np.flatnonzero(radius < RINGS - 1)
    inner, share = np.divmod(radius.flat[pixels], 1)
    inner += first_bins.flat[pixels]
    return np.r_[np.c_[inner, pixels, 1 - share], np.c_[inner + 1, pixels, share]]


def brightness(counts):
    """From 0 to 1, on a logarithmic scale."""
    return np.clip(np.log(np.maximum(counts, 3) / 3) / np.log(500), 0, 1)


def shaded(counts):
    """No data is light grey."""
    colours = 255 * np.clip(brightness(counts)[..., None] * [2, 1.6, 2.5] - [0, 0.5, 1.5], 0, 1)
    return Image.fromarray(np.nan_to_num(colours, nan=200).astype("u1"))


def pictures(submit):
    y, x = np.mgrid[:SIDE, :SIDE] - (SIDE - 1) / 2
    radius, azimuth = np.hypot(x, y), np.arctan2(y, x)
    frame, sector = pattern(radius, azimuth), np.floor(azimuth / (2 * np.pi) % 1 * SECTORS)
    profile = submit(CHAIN, frame, w=shared_between_rings(radius, 0 * sector))
    polar = submit(
        f"{CHAIN} bins={RINGS * SECTORS}", frame, w=shared_between_rings(radius, RINGS * sector)
    )

    half = SIDE // 2
    picture = Image.new("RGB", (half + 6 + RINGS, half), "white")
    picture.paste(shaded(np.where(frame == GAP, np.nan, frame)).reduce(2))
    picture.paste(shaded(polar.reshape(SECTORS, RINGS)), (half + 6, 0))
    heights = half - 1 - brightness(profile) * (half - SECTORS)
    ImageDraw.Draw(picture).line(list(enumerate(heights, half + 6)), "black")
    yield "integration", picture.quantize(96)
