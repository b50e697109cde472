"""bin, project, stats and histogram on resident frames, against the device's memory bandwidth."""

import numpy as np

WIDTH, HEIGHT = 2336, 1200
BATCH_BYTES = 256 << 20  # several times the last-level cache
TARGET = 0.75
FORMATS = {"u8": ("u1", 1), "u16": ("u2", 1), "f32": ("f4", 1), "u8x3": ("u1", 3)}

# Each chain, and the bytes that it writes for a batch.
CHAINS = {
    "bin 2": lambda frames: frames.nbytes / 4,
    "bin 3": lambda frames: frames.nbytes / 9,
    "bin 4 mode=sum": lambda frames: frames.size / 16 * (8 if frames.itemsize > 2 else 4),
    "bin 8": lambda frames: frames.nbytes / 64,
    "bin 10": lambda frames: frames.nbytes / 100,
    "project max": lambda frames: frames[0].nbytes,
    "project mean": lambda frames: frames[0].size * 4,
    "project sum": lambda frames: frames[0].size * 8,
    "project max axis=y": lambda frames: frames[:, 0].nbytes,
    "project sum axis=y": lambda frames: frames[:, 0].size * 8,
    "project max axis=x": lambda frames: frames[:, :, 0].nbytes,
    "project sum axis=x": lambda frames: frames[:, :, 0].size * 8,
    "stats": lambda frames: 0,
}
SINGLE_FRAME_CHAINS = ["bin 2", "bin 8", "project sum axis=y", "project sum axis=x", "stats"]


def batch_of(dtype, channels):
    rng = np.random.default_rng(1)
    frame = rng.integers(0, 256 if dtype == "u1" else 4096, (1, HEIGHT, WIDTH, channels))
    frame = frame.astype(dtype)
    return np.repeat(frame, BATCH_BYTES // frame.nbytes, axis=0)


def run(bench):
    for name, (dtype, channels) in FORMATS.items():
        frames = batch_of(dtype, channels)
        for chain, written in CHAINS.items():
            moved = frames.nbytes + written(frames)
            bench.against_copy(f"{chain}, {name}", moved, chain, frames, TARGET)
        bench.against_copy(f"histogram, {name}", frames.nbytes, "histogram range=0,4096", frames)

    # One frame takes only microseconds, so its yardstick is the simplest kernel on that frame.
    frame = batch_of("u2", 1)[:1]
    flip = bench.resident("flip v", frame) * 1e6
    for chain in SINGLE_FRAME_CHAINS:
        took = bench.resident(chain, frame) * 1e6
        bench.report(f"{chain}, one u16 frame, against flip v", took, flip, "us")
