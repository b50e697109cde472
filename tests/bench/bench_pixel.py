"""Point operations against the memory bandwidth, and `demosaic` against NPP, on resident frames."""

import numpy as np

import gpuimg

WIDTH, HEIGHT = 2336, 1200
PIXELS = WIDTH * HEIGHT
MOVED_BYTES = 500e6  # per run, about ten times the last-level cache
POOL_BYTES = 1 << 25
BANDWIDTH_TARGET, NPP_TARGET = 0.75, 1.5
BAD_PIXEL_SHARE = 1e-3
NPP_RGGB, NPP_INTERPOLATION_UNDEFINED = 1, 0

FLATFIELD = "flatfield dark=@dark flat=@flat"

# The input, the chain, and the bytes written for each pixel.
POINT_CASES = [
    ("Mono10p", "copy", 2),
    ("Mono12p", "copy", 2),
    ("Mono12Packed", "copy", 2),
    ("Mono12p", "convert u8 scale=0.0625", 1),
    ("Mono12p", f"{FLATFIELD} ! convert u8 scale=255", 1),
    ("u8", "convert u8 scale=1.3 offset=-20", 1),
    ("u8", "convert f32", 4),
    ("u16", "convert u8 scale=0.0039", 1),
    ("u16", "convert f64", 8),
    ("f32", "convert u16 scale=0.9", 2),
    ("u8", f"{FLATFIELD} ! convert u8 scale=255", 1),
    ("u16", FLATFIELD, 4),
    ("f32", FLATFIELD, 4),
    ("u8x4", "channels 0,zero,zero,3", 4),
    ("u8x3", "channels 2,1,0", 3),
    ("u8x3", "channels 0,1,2,max", 4),
    ("u8", "channels 0,0,0", 3),
    ("u16x3", "channels 1", 2),
    ("u8x3", "channels 2,1,0 ! convert f32 scale=0.0039", 12),
    ("u8x3", "gray", 1),
    ("u16x4", "gray", 2),
    ("u8", "lut table=@curve8", 1),
    ("u8", "lut table=@palette", 3),
    ("u16", "lut table=@curve16", 2),
    ("u16", "badpixels mask=@mask", 2),
]
PACKED_BITS = {"Mono10p": 10, "Mono12p": 12, "Mono12Packed": 12}


class Inputs:
    """Random frames and tables. Long runs of frames repeat, since drawing them takes seconds."""

    def __init__(self):
        rng = np.random.default_rng(0)
        pool = rng.integers(0, 1 << 16, POOL_BYTES // 2, np.uint16)
        self.pools = {"u8": pool.view(np.uint8), "u16": pool, "f32": pool.astype(np.float32)}
        frame = (1, HEIGHT, WIDTH, 1)
        self.tables = {
            "dark": rng.uniform(90, 110, frame).astype(np.float32),
            "flat": rng.uniform(3000, 4000, frame).astype(np.float32),
            "mask": (rng.random(frame) < BAD_PIXEL_SHARE).astype(np.uint8),
            "curve8": rng.integers(0, 1 << 8, (1, 1, 1 << 8, 1), np.uint8),
            "palette": rng.integers(0, 1 << 8, (1, 1, 1 << 8, 3), np.uint8),
            "curve16": rng.integers(0, 1 << 16, (1, 1, 1 << 16, 1), np.uint16),
        }

    def frames(self, form, count):
        """An array, and what else `bench.resident` needs to know about it."""
        if form in PACKED_BITS:
            stream = np.resize(self.pools["u8"], count * PIXELS * PACKED_BITS[form] // 8)
            return stream, {"layout": gpuimg.Layout(WIDTH, HEIGHT, form), "count": count}
        name, _, channels = form.partition("x")
        return np.resize(self.pools[name], (count, HEIGHT, WIDTH, int(channels or 1))), {}

    def tables_of(self, chain):
        return {name: table for name, table in self.tables.items() if f"@{name}" in chain}


def point_operations(bench, inputs):
    for form, chain, written in POINT_CASES:
        frame_bytes = inputs.frames(form, 1)[0].nbytes + written * PIXELS
        count = round(MOVED_BYTES / frame_bytes)
        frames, options = inputs.frames(form, count)
        tables = inputs.tables_of(chain)
        # A mask counts for nothing, since a list of its few pixels is all that must be read.
        table_bytes = sum(table.nbytes for name, table in tables.items() if name != "mask")
        measure, moved = f"{form} {chain}", count * frame_bytes + table_bytes
        bench.against_copy(
            measure, moved, chain, frames, BANDWIDTH_TARGET, tables=tables, **options
        )


def npp_demosaic_seconds(frames):
    """NPP has no batched form of this call, so it gets one call for each frame."""
    import cupy

    import npp

    mosaics = cupy.asarray(frames)
    images = cupy.zeros((*frames.shape[:3], 3), frames.dtype)
    step = npp.function("nppicc", f"nppiCFAToRGB_{npp.SAMPLE_NAMES[frames.dtype.name]}_C1C3R")
    size, area = npp.Size(WIDTH, HEIGHT), npp.Rect(0, 0, WIDTH, HEIGHT)
    calls = [
        (npp.pointer(mosaic), mosaic.strides[0], size, area, npp.pointer(image), image.strides[0])
        for mosaic, image in zip(mosaics, images, strict=True)
    ]

    def queue():
        for arguments in calls:
            step(*arguments, NPP_RGGB, NPP_INTERPOLATION_UNDEFINED)

    seconds = npp.seconds(queue)
    if not (images[-1, ::2, ::2, 0] == mosaics[-1, ::2, ::2, 0]).all():
        raise AssertionError("NPP computed another image, so its time is no baseline")
    return seconds


def demosaic(bench, inputs):
    for form in ("u8", "u16"):
        count = round(MOVED_BYTES / (4 * inputs.frames(form, 1)[0].nbytes))
        frames, _ = inputs.frames(form, count)
        theirs = count / npp_demosaic_seconds(frames)
        for method in ("bilinear", "malvar"):
            chain = f"demosaic RGGB method={method}"
            ours = count / bench.resident(chain, frames)
            bench.report(
                f"{form} {chain} against NPP", ours, theirs, "frames/s", at_least=NPP_TARGET
            )
            single = 1 / bench.resident(chain, frames[:1])
            bench.report(f"{form} {chain}, one frame a launch", single, theirs, "frames/s")


def run(bench):
    inputs = Inputs()
    with bench.attempt("demosaic"):
        demosaic(bench, inputs)
    point_operations(bench, inputs)
