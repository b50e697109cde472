"""`rotate 90` from an ordinary NumPy array to a new one, against OpenCV and naive CuPy."""

import functools
import os
from concurrent.futures import ThreadPoolExecutor

import cupy
import cv2
import numpy as np

import gpuimg
from bench_rotate import HEIGHT, WIDTH
from instruments import median_seconds, noise

STACK = 128
TARGET = 0.6
SECONDS = 0.25


def with_opencv(frames, out=None, each=map):
    if frames.ndim == 2:
        return cv2.rotate(frames, cv2.ROTATE_90_CLOCKWISE, out)
    turned = np.empty((len(frames), WIDTH, HEIGHT), frames.dtype)
    list(each(cv2.rotate, frames, [cv2.ROTATE_90_CLOCKWISE] * len(frames), turned))
    return turned


def with_cupy(frames, out=None):
    return cupy.asnumpy(cupy.rot90(cupy.asarray(frames), -1, (-2, -1)), out=out)


def microseconds(turn, frames):
    last = turn(frames).reshape(-1, WIDTH, HEIGHT)[-1].copy()
    assert np.array_equal(last, np.rot90(frames.reshape(-1, HEIGHT, WIDTH)[-1], -1))
    return median_seconds(lambda: turn(frames), SECONDS) * 1e6


def measure(bench, name, frames):
    # gpuimg.run is this call, on a client that would keep its memory until the process ends.
    with gpuimg.Client(bench.daemon.socket) as client:
        ours = microseconds(functools.partial(client.run, "rotate 90"), frames)
    bench.settle()
    # malloc reuses a frame's memory in some processes, and faults it in anew in others. The peers
    # get the better case. A stack is too large ever to be reused.
    out = np.empty((WIDTH, HEIGHT), frames.dtype) if frames.ndim == 2 else None
    peers = {
        peer: microseconds(functools.partial(turn, out=out), frames)
        for peer, turn in (("OpenCV", with_opencv), ("CuPy", with_cupy))
    }
    for peer, theirs in peers.items():
        bench.report(f"{name}, against {peer}", ours, theirs, "us")
    quicker = min(peers.values())
    bench.report(f"{name}, against the quicker of the two", ours, quicker, "us", at_most=TARGET)
    if frames.ndim == 3:
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            theirs = microseconds(functools.partial(with_opencv, each=pool.map), frames)
        bench.report(f"{name}, against OpenCV with a thread for each core", ours, theirs, "us")


def run(bench):
    stack = noise(STACK, WIDTH, HEIGHT)[..., 0]
    for name, frames in (("one frame", stack[0].copy()), (f"a stack of {STACK}", stack)):
        with bench.attempt(name):
            measure(bench, f"gpuimg.run on {name}", frames)
