"""One job at a time, and many small ones, against a loop of upload, kernel and download."""

import numpy as np

from bench_rotate import HEIGHT, WIDTH
from instruments import noise

SMALL = 128
SECONDS = 0.3
FORMS = {"u8": ("u1", 1), "u16": ("u2", 1), "u8x4": ("u1", 4)}

# The chain, its input, and the share of the in-process time that it may take.
FRAME_CASES = [
    ("rotate 90", "u8", 0.95),
    ("flip h", "u8", 0.8),
    ("flip v", "u8", 0.8),
    ("convert u8 scale=1.3 offset=-20", "u8", 0.8),
    ("lut table=@curve", "u8", 0.8),
    ("channels 0,zero,zero,3", "u8x4", 0.8),
    ("convert u8 scale=0.0039", "u16", 0.8),
    ("rotate 10 expand=0", "u8", None),
]


def one_at_a_time(bench, chain, width, height, form, target):
    """Returns the in-process time, in microseconds."""
    tables = {"curve": np.arange(256, dtype="u1")[None, None, ::-1, None]} if "@" in chain else {}
    raw = f"{width}x{height}:{form}"
    ours = bench.ctl_bench(bench.on_disk(chain, tables), raw, depth=1, seconds=SECONDS)
    theirs = bench.round_trip(chain, noise(1, width, height, *FORMS[form]), tables) * 1e6
    measure = f"one {raw}, {chain}, p50, against in-process"
    bench.report(measure, ours["latency_us"]["p50"], theirs, "us", at_most=target)
    return theirs


def run(bench):
    for chain, form, target in FRAME_CASES:
        with bench.attempt(chain):
            one_at_a_time(bench, chain, WIDTH, HEIGHT, form, target)
    loop_us = one_at_a_time(bench, "rotate 90", SMALL, SMALL, "u8", 0.75)
    for depth in (1, 4, 32):
        ours = bench.ctl_bench(
            "rotate 90", f"{SMALL}x{SMALL}:u8", clients=8, depth=depth, seconds=SECONDS
        )
        measure = f"{SMALL}x{SMALL} jobs, 8 processes, {depth} unfinished each, against in-process"
        bench.report(measure, ours["frames_per_s"], 1e6 / loop_us, "jobs/s", at_least=5)
    ours = bench.ctl_bench("rotate 90", f"{SMALL}x{SMALL}:u8", depth=4, seconds=SECONDS)
    measure = f"{SMALL}x{SMALL} jobs, 1 process, 4 unfinished, against in-process"
    bench.report(measure, ours["frames_per_s"], 1e6 / loop_us, "jobs/s")
