"""The picture in docs/tomography.md, from the exact projections of a rod with pores and grains."""

import numpy as np
from PIL import Image

WIDTH, ANGLES, CENTER = 320, 320, 161.5
ROD_RADIUS = 140


def discs(rng, attempts=400):
    """Each is a place x + iy, a radius and the attenuation that it adds."""
    inside = []
    for radius in np.geomspace(26, 2.5, attempts // 4).repeat(4):
        place = complex(*rng.uniform(-ROD_RADIUS, ROD_RADIUS, 2))
        is_free = all(abs(place - other) > radius + size + 9 for other, size, _ in inside)
        if is_free and abs(place) + radius < ROD_RADIUS - 6:
            inside.append((place, radius, rng.choice([-1, 0.6, 1.2])))
    return [(0j, ROD_RADIUS, 1), *inside]


def sinogram_of(sample):
    turns = np.exp(1j * np.linspace(0, np.pi, ANGLES, endpoint=False))[:, None]
    total = 0
    for place, radius, attenuation in sample:
        apart = np.arange(WIDTH) - CENTER - (place * turns).real
        total += 2 * attenuation * np.sqrt(np.maximum(radius**2 - apart**2, 0))
    return total.astype(np.float32)


def pictures(submit):
    sinogram = sinogram_of(discs(np.random.default_rng(2)))
    shown = submit(f"convert u8 scale={255 / sinogram.max()}", sinogram)
    right, wrong = (
        submit(f"backproject center={center} filter=hann ! convert u8 scale=110", sinogram)
        for center in (CENTER, CENTER + 4)
    )
    gap = np.full((WIDTH, 6), 255, np.uint8)
    yield "tomography", Image.fromarray(np.hstack([shown, gap, right, gap, wrong]))
