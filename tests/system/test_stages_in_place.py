"""
Stages on a client's own memory: with any strides, and while the client rewrites it. Each family's
tests compare its results with a reference, so here a plain run gives the expected bits.
"""

import contextlib
import ctypes
import dataclasses
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from arrays import assert_same_bits, noise
from device_memory import Placed, fetch
from gpuimg import Layout, _native

ROW_ALIGNMENT = 16
FRAMES = 10
HEIGHT = 19
SIGNAL = "fs=2e7 fc=5e6"
BEAM = f"beamform {SIGNAL} c=1540 pitch=1e-4 x=-1e-3,1e-4,{{width}} z=2e-4,1e-4,11"

# Each chain, with the format of its frames.
CHAINS = {
    "convert": ("convert f64 scale=0.5", "u8x3"),
    "flatfield": ("flatfield dark=@dark flat=@flat ! convert u8 scale=200", "u16"),
    "channels": ("channels 2,max,0", "i16x4"),
    "spread": ("channels 0,0,0", "u8"),
    "gray": ("gray", "u8x3"),
    "unpack": ("copy", "Mono12p"),
    "lut": ("lut table=@curve", "u16"),
    "badpixels": ("badpixels mask=@mask", "u16"),
    "demosaic": ("demosaic grbg method=malvar", "u8"),
    "bin": ("bin 2", "u8"),
    "wide bin": ("bin 9 2 mode=sum", "u32x3"),
    "project frames": ("project sum", "u8"),
    "project x": ("project mean axis=x", "f32x3"),
    "project y": ("project max axis=y", "u8"),
    "byte histogram": ("histogram bins=37", "u8x3"),
    "histogram": ("histogram bins=301 range=-2,2", "f64"),
    "stats": ("stats", "u16x3"),
    "float stats": ("stats", "f32"),
    "points": ('proj "+proj=utm +zone=31 +ellps=WGS84"', "f64"),
    "points with heights": ('proj "+proj=cart +ellps=WGS84"', "f64"),
    "delaysum": ("delaysum table=@delays", "i16"),
    "demodulate": (f"demodulate {SIGNAL} cutoff=2e6", "i16"),
    "beamform": (f"{BEAM} angles=-5,5", "i16"),
    "beamform IQ": (BEAM, "f32x2"),
    "envelope": ("envelope", "i16x2"),
    "bmode": ("bmode range=40", "f32x2"),
    "doppler": ("doppler fc=5e6 prf=1e3 c=1540", "f32x2"),
    "visibility": ("visibility open=30 output=fraction", "u8"),
    "walls": ("visibility walls={width}x9", "i32"),
    "rotate": ("rotate 33 interp=cubic", "u8x3"),
    "resize": ("resize {width} 7 interp=area", "u16"),
    "transpose": ("transpose", "u8"),
}
FIXED_WIDTHS = {"points": 2, "points with heights": 3, "walls": 4}


@dataclasses.dataclass
class Case:
    chain: str
    layout: Layout
    frames: np.ndarray  # rows of bytes, if the format is packed
    tables: dict

    def run_plainly(self, gpu):
        frames = self.frames.ravel() if self.layout.packed else self.frames
        return gpu.run(self.chain, frames, self.tables, self.layout, len(self.frames), padding=0)


def make_case(rng, name, width):
    chain, text = CHAINS[name]
    layout = Layout(FIXED_WIDTHS.get(name, width), HEIGHT, text)
    if layout.packed:
        layout = dataclasses.replace(layout, width=width + width % 2)
    row = layout.nbytes() // HEIGHT // layout.dtype.itemsize // layout.channels
    frames = noise(rng, (FRAMES, HEIGHT, row, layout.channels), layout.dtype)
    plane = (1, HEIGHT, width, 1)
    tables = {
        "dark": noise(rng, plane),
        "flat": noise(rng, plane, "u2"),
        "mask": (rng.random(plane) < 0.1).astype("u1"),
        "curve": noise(rng, (1, 1, 512, 3)),
        "delays": rng.integers(-1, width, (5, width, HEIGHT, 1), np.int32),
    }
    tables = {key: table for key, table in tables.items() if f"@{key}" in chain}
    frames = frames % {"walls": width, "lut": 600}[name] if name in ("walls", "lut") else frames
    return Case(chain.format(width=width), layout, frames, tables)


def prepare(client, case, expected, aligned, spare):
    source, target = (
        Placed(client, like, ROW_ALIGNMENT if aligned else like.itemsize, spare)
        for like in (case.frames, expected)
    )
    source.store(case.frames)
    target.store()
    layout = dataclasses.replace(case.layout, row_stride=source.row, frame_stride=source.frame)
    plan = client.plan(case.chain, layout, case.tables)
    job = plan.job((source.buffer, source.offset), target.target, frames=len(case.frames))
    return source, target, job


@pytest.mark.sanitize
@pytest.mark.parametrize("name", CHAINS)
def test_any_strides_between_device_buffers(daemon, gpu, rng, name):
    with daemon.connect() as client:
        for width in (96, 37):
            case = make_case(rng, name, width)
            expected = case.run_plainly(gpu)
            for aligned, spare in ((True, 1), (False, 0), (False, 1)):
                source, target, job = prepare(client, case, expected, aligned, spare)
                client.run(job)
                assert_same_bits(target.take(), expected)
                assert_same_bits(source.take(), case.frames)
                source.buffer.close()
                target.buffer.close()


def writer_of(placed, start, end):
    """A function that overwrites these bytes of the buffer, behind the daemon's back."""
    mapping, size = placed.buffer.map(), end - start
    if mapping.device == _native.HOST:
        return lambda data: ctypes.memmove(mapping.data + start, data.ctypes.data, size)
    cupy = pytest.importorskip("cupy")
    memory = cupy.cuda.UnownedMemory(mapping.data, placed.size, None, mapping.device)
    return lambda data: cupy.cuda.MemoryPointer(memory, start).copy_from_host(
        data.ctypes.data, size
    )


@contextlib.contextmanager
def rewriting(rng, places):
    """Meanwhile a thread fills the first half of each place with zeros, ones and noise in turn."""
    writes = []
    for placed in places:
        size = placed.frame * max(len(placed.like) // 2, 1)
        write = writer_of(placed, placed.offset, placed.offset + size)
        fills = (np.full(size, 255, np.uint8), noise(rng, size), np.zeros(size, np.uint8))
        writes += [(write, data) for data in fills]
    started, done = threading.Event(), threading.Event()

    def rewrite():
        while not done.is_set():
            started.set()
            for write, data in writes:
                write(data)
                done.wait(1e-5)

    with ThreadPoolExecutor(1) as pool:
        thread = pool.submit(rewrite)
        try:
            started.wait()
            yield
        finally:
            done.set()
        thread.result()


def check_under_rewriting(daemon, rng, case, expected, jobs):
    with daemon.connect(reconnect_ms=-1) as client:
        source, target, job = prepare(client, case, expected, aligned=True, spare=0)
        with rewriting(rng, (source, target)):
            for _ in range(jobs):
                client.run(job)
        spoilt = max(len(expected) // 2, 1) + len(expected) % 2  # a group may straddle the half
        results = target.view(fetch(client, target.buffer, target.size))
        assert_same_bits(results[spoilt:].copy(), expected[spoilt:])

        source.store(case.frames)
        target.store()
        client.run(job)
        assert_same_bits(target.take(), expected)


@pytest.mark.parametrize("jobs", [pytest.param(3, marks=pytest.mark.sanitize), 40])
@pytest.mark.parametrize("name", CHAINS)
def test_a_client_that_rewrites_frames_spoils_only_those(daemon, gpu, rng, name, jobs):
    case = make_case(rng, name, 96)
    check_under_rewriting(daemon, rng, case, case.run_plainly(gpu), jobs)


def test_counts_that_are_rewritten_between_passes(daemon, gpu, rng):
    """Copies of a wall make every cone long, so that passes end in the middle of one."""
    walls = np.repeat([(2, 1, 2, 1), (4, 2, 5, 3)], 9000, axis=0).astype("i4")
    frames = np.stack([walls, walls])[..., None]
    case = Case("visibility walls=8x12", Layout.of(frames), frames, {})
    check_under_rewriting(daemon, rng, case, case.run_plainly(gpu), jobs=5)
