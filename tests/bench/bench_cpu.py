"""The CPU back end's `rotate 90` against OpenCV, both confined to the same cores."""

import contextlib
import os

import cv2

import harness
from bench_rotate import HEIGHT, WIDTH
from instruments import Producer, describe, median_seconds, noise

FORMS = {"u8": ("u1", 1), "u16": ("u2", 1), "u8x3": ("u1", 3), "u8x4": ("u1", 4)}


@contextlib.contextmanager
def on_cores(count):
    """Processes that start inside the block inherit its cores."""
    everything = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(everything)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, everything)


def opencv_rate(frame):
    turned = cv2.rotate(frame, cv2.ROTATE_90_CLOCKWISE)
    return 1 / median_seconds(lambda: cv2.rotate(frame, cv2.ROTATE_90_CLOCKWISE, turned))


def served_rate(daemon, frame):
    """As for OpenCV: the median call, from one input into one output."""
    frames, layout, count = describe(frame[None], None, None)
    with daemon.connect() as client:
        return 1 / Producer(client, "rotate 90", frames, None, layout, count, depth=1).latency()


def run(bench):
    with on_cores(1), contextlib.closing(harness.Daemon("cpu").start()) as daemon:
        for form, (dtype, channels) in FORMS.items():
            frame = noise(1, WIDTH, HEIGHT, dtype, channels)[0]
            ours, theirs = served_rate(daemon, frame), opencv_rate(frame)
            measure = f"CPU back end, rotate 90, {form}, one core, against OpenCV {cv2.__version__}"
            bench.report(measure, ours, theirs, "frames/s", at_least=1)
