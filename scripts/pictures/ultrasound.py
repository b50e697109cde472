"""The pictures in docs/ultrasound.md, from the simulated echoes of phantoms."""

import numpy as np
import scipy.signal
from PIL import Image

FS, FC, C, PITCH, PRF = 20e6, 5e6, 1540, 3e-4, 5e3
ELEMENTS, SAMPLES, OVERSAMPLING = 128, 1200, 16
VESSEL_RADIUS, VESSEL_SPEED = 2e-3, 0.8
VESSEL_CENTRE, VESSEL_DIRECTION = 28e-3j, np.exp(np.radians(-20) * 1j)  # points are x + iz
TO_IMAGE = (
    f"demodulate fs={FS} fc={FC} cutoff=2.5e6 ! beamform fs={FS} fc={FC} c={C} pitch={PITCH} "
    "x=-0.016,1e-4,321 z=0.005,1e-4,301 window=tukey"
)


def phantom(rng, count=40000):
    """Each scatterer's place, strength and velocity."""
    points = rng.uniform(-0.019, 0.019, count) + 1j * rng.uniform(0.003, 0.037, count)
    strengths = rng.standard_normal(count)
    strengths[np.abs(points - (-8e-3 + 15e-3j)) < 3.5e-3] = 0
    strengths[np.abs(points - (8e-3 + 15e-3j)) < 3e-3] *= 3.5
    off_axis = ((points - VESSEL_CENTRE) / VESSEL_DIRECTION).imag / VESSEL_RADIUS
    strengths[np.abs(off_axis) < 1] *= 0.3
    velocities = VESSEL_SPEED * VESSEL_DIRECTION * np.maximum(1 - off_axis**2, 0)
    wires = 1j * np.array([8e-3, 12e-3, 16e-3, 20e-3])
    return np.r_[points, wires], np.r_[strengths, [40] * 4], np.r_[velocities, [0] * 4]


def record(points, strengths, degrees):
    """One plane wave's RF from the linear array."""
    outward = points.real * np.sin(np.radians(degrees)) + points.imag * np.cos(np.radians(degrees))
    places = (np.arange(ELEMENTS) - (ELEMENTS - 1) / 2) * PITCH
    return echoes(points, strengths, outward, places, np.zeros(ELEMENTS), PITCH)


def echoes(points, strengths, outward, places, normals, pitch):
    """Spikes on a fine time grid, convolved with the pulse. `outward` is the way to each point."""
    rate, length = FS * OVERSAMPLING, SAMPLES * OVERSAMPLING
    spikes = []
    for place, normal in zip(places, np.radians(normals), strict=True):
        back = np.abs(points - place)
        aside = ((points - place) * np.exp(1j * normal)).real
        directivity = np.sinc(pitch * FC / C * aside / back)
        ticks = np.rint((outward + back) / C * rate).astype(int)
        spikes.append(np.bincount(ticks, strengths * directivity, length)[:length])
    pulse = scipy.signal.gausspulse(np.arange(-256, 257) / rate, FC, bw=0.6)
    rf = scipy.signal.fftconvolve(spikes, pulse[None], mode="same")[:, ::OVERSAMPLING]
    return np.rint(100 * rf).astype(np.int16)


def fan_phantom(rng, count=70000):
    points = rng.uniform(-0.04, 0.04, count) + 1j * rng.uniform(-0.003, 0.042, count)
    strengths = rng.standard_normal(count)
    for centre, radius in (-9e-3 + 24e-3j, 4e-3), (11e-3 + 28e-3j, 3e-3):
        strengths[np.abs(points - centre) < radius] = 0
    arc = 36e-3j * np.exp(1j * np.radians(np.arange(-30, 31, 10)))
    wires = np.r_[1j * np.array([12e-3, 18e-3, 24e-3, 30e-3]), arc]
    return np.r_[points, wires], np.r_[strengths, [30] * len(wires)]


def fan(submit, places, normals, sources, fnumber, apex, degrees):
    """B-mode from a wave for each virtual source, up to `degrees` either side of z = `apex`."""
    points, strengths = fan_phantom(np.random.default_rng(2))
    nearest, farthest = -apex + 1.5e-3, -apex + 40e-3
    offsets = (points - 1j * apex) / 1j
    insonified = (np.abs(np.angle(offsets, deg=True)) < degrees + 5) & (np.abs(offsets) > nearest)
    points, strengths = points[insonified], strengths[insonified]
    paths = np.abs(np.subtract.outer(sources, places))
    pitch = abs(places[1] - places[0])
    rf = [
        echoes(points, strengths, np.abs(points - source) - least, places, normals, pitch)
        for source, least in zip(sources, paths.min(axis=1), strict=True)
    ]
    x, z = "(x * 1.25e-4 - 0.03)", f"(y * 1.25e-4 - 0.002 + {-apex})"
    in_view = f"abs(atan2({x}, {z})) < {np.radians(degrees)} and hypot({x}, {z}) < {farthest}"
    return submit(
        f"demodulate fs={FS} fc={FC} cutoff=2.5e6 ! beamform fs={FS} fc={FC} c={C} "
        f"elements=@elements.npy transmit=@transmit.npy fnumber={fnumber} window=tukey "
        "x=-0.03,1.25e-4,481 z=-0.002,1.25e-4,345 ! bmode range=55 ! "
        f'calc "where({in_view} and hypot({x}, {z}) > {nearest}, v, 0)" type=u8',
        rf,
        elements=np.c_[places.real, places.imag, normals],
        transmit=(paths - paths.min(axis=1, keepdims=True)) / C,
    )


def probes(submit):
    line = (np.arange(96) - 47.5) * 1.5e-4 + 0j
    sector = fan(submit, line, np.zeros(96), np.linspace(-4e-3, 4e-3, 7) - 2.5e-3j, 0, 0, 45)
    radius, normals = 20e-3, np.linspace(-35, 35, ELEMENTS)
    arc = 1j * radius * (np.exp(-1j * np.radians(normals)) - 1)
    sources = np.linspace(-4e-3, 4e-3, 5) - 1j * radius
    convex = fan(submit, arc, normals, sources, 1, -radius, 28)
    return Image.fromarray(np.hstack([sector, np.full((len(sector), 6), 255, np.uint8), convex]))


def pictures(submit):
    yield "ultrasound-probes", probes(submit)

    points, strengths, velocities = phantom(np.random.default_rng(1))
    angles = range(-15, 16, 3)
    ensemble = [record(points + velocities * n / PRF, strengths, 0) for n in range(16)]
    single = submit(f"{TO_IMAGE} ! bmode range=55", ensemble[:1])
    compounded = submit(
        f"{TO_IMAGE} angles={','.join(map(str, angles))} ! bmode range=55",
        [record(points, strengths, angle) for angle in angles],
    )
    speed = submit(f"{TO_IMAGE} ! doppler prf={PRF} fc={FC} c={C}", ensemble)

    share = np.clip(speed / (C * PRF / (4 * FC)), -1, 1)[..., None]
    red_or_blue = np.where(share > 0, [3, 1.1, 0], [0, 1.1, 3]) * np.abs(share) ** [1, 2, 1]
    grey = [np.dstack([levels] * 3) for levels in (single, compounded)]
    flow = np.where(np.abs(share) > 0.1, 255 * np.minimum(red_or_blue, 1), grey[1])
    gap = np.full((len(single), 6, 3), 255)
    picture = np.hstack([grey[0], gap, grey[1], gap, flow]).astype(np.uint8)
    yield "ultrasound", Image.fromarray(picture).quantize(160, Image.Quantize.MAXCOVERAGE)
