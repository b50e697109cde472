"""Every family of operations from device buffer to device buffer, against its kernels alone."""

import numpy as np

import ultrasound_reference
from bench_pixel import FLATFIELD, Inputs
from bench_rotate import HEIGHT, WIDTH
from bench_ultrasound import DEMODULATE, ELEMENTS, SAMPLES
from gpuimg import Layout
from instruments import noise
from on_device import DeviceBuffers
from ultrasound_reference import DISK
from warps import AFFINE, UNDISTORT, lens_map

TARGET = 0.85
POINTS = 1_000_000
MAP_SIDE, WALL_SHARE = 256, 0.2
MAPS = 16  # in a job, since 256 MB of them would take seconds

U8_CHAINS = {
    "rotate 90": "rotate 90",
    "flip h": "flip h",
    "convert": "convert u8 scale=1.3 offset=-20",
    "lut": "lut table=@curve8",
    "demosaic": "demosaic rggb",
    "affine": AFFINE,
    "resize": "resize 1280 720",
    "resize by area": "resize 1280 720 interp=area",
    "remap": "remap map=@map",
    "bin 2": "bin 2",
    "project max": "project max",
    "stats": "stats",
    "histogram": "histogram",
    "demosaic ! undistort ! rotate 90": f"demosaic rggb ! {UNDISTORT} ! rotate 90",
}
U16_CHAINS = {
    "flatfield": FLATFIELD,
    "badpixels": "badpixels mask=@mask",
    "three branches": "{ rotate 90 ; bin 8 ! convert u8 scale=0.0039 ; stats }",
}
# For rows that are not multiples of 16 bytes.
ODD_CHAINS = {name: U8_CHAINS[name] for name in ("rotate 90", "convert", "affine")}


def cases():
    """The row's name, the chain, one frame, and options for `serve`."""
    rng = np.random.default_rng(0)
    u8 = noise(1, WIDTH, HEIGHT)
    yield "rotate 90, u8, one frame a job", "rotate 90", u8, {"count": 1}
    for form, frame, chains in (
        ("u8", u8, U8_CHAINS),
        ("u16", noise(1, WIDTH, HEIGHT, "u2"), U16_CHAINS),
        (f"u8, {WIDTH - 1}x{HEIGHT - 1}", noise(1, WIDTH - 1, HEIGHT - 1), ODD_CHAINS),
    ):
        for name, chain in chains.items():
            yield f"{name}, {form}", chain, frame, {}

    packed = Layout(WIDTH, HEIGHT, "Mono12p")
    yield "unpacking Mono12p", "copy", noise(1, WIDTH * 3 // 2, HEIGHT), {"layout": packed}
    points = rng.uniform((0, 0), (84, 6), (1, POINTS, 2))[..., None]
    yield "crs, 4326 to UTM", "crs EPSG:4326 EPSG:32631 grids=0", points, {}
    iq = ultrasound_reference.noise(rng, (1, ELEMENTS, SAMPLES, 2))
    yield "beamform, IQ", DISK.chain(), iq, {}
    rf = ultrasound_reference.noise(rng, (1, ELEMENTS, SAMPLES, 1), "i2")
    yield "RF to B-mode", f"{DEMODULATE} ! {DISK.chain()} ! bmode range=30", rf, {}
    maze = (rng.random((1, MAP_SIDE, MAP_SIDE, 1)) > WALL_SHARE).astype("u1")
    yield f"visibility, {MAPS} maps a job", "visibility", maze, {"count": MAPS}


def run(bench):
    inputs = Inputs()
    inputs.tables["map"] = lens_map()
    with bench.clients(1) as (client,):
        buffers = DeviceBuffers(client)
        for name, chain, frame, options in cases():
            with bench.attempt(name):
                tables = inputs.tables_of(chain)
                buffers.load(frame)
                count, ours, _ = buffers.serve(chain, tables, **options)
                theirs = bench.resident(
                    chain, buffers.frames[:count], tables, options.get("layout")
                )
                measure, target = f"{name}, against its kernels", TARGET if count > 1 else None
                bench.report(measure, count / ours, count / theirs, "frames/s", at_least=target)
