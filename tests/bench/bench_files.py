"""`rotate 90` from files to files, against OpenCV on as many threads.

With tests/support and client/python on PYTHONPATH, `bench_files.py cpu` runs it without a GPU.
"""

import contextlib
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

import harness
from bench_rotate import HEIGHT, WIDTH
from instruments import Bench

FRAMES, ROUNDS, LARGER = 128, 3, 1.05
ENOUGH_SECONDS = 2  # work that has taken this long is not repeated
THREADS = len(os.sched_getaffinity(0))
PLAIN, LZW = ([cv2.IMWRITE_TIFF_COMPRESSION, scheme] for scheme in (1, 5))


def camera_frames():
    """A pan over a scene with detail at every scale, and with a sensor's noise."""
    rng, size = np.random.default_rng(0), (WIDTH + FRAMES, HEIGHT)
    layers = [rng.normal(0, 50 * 0.6**octave, (4 << octave, 8 << octave)) for octave in range(8)]
    scene = 128 + sum(cv2.resize(layer, size, interpolation=cv2.INTER_CUBIC) for layer in layers)
    scene, grain = scene.astype("f4"), rng.normal(0, 1.5, (HEIGHT + FRAMES, WIDTH)).astype("f4")
    views = (scene[:, i : i + WIDTH] + grain[i : i + HEIGHT] for i in range(FRAMES))
    return [view.clip(0, 255).astype("u1") for view in views]


def turned(frame):
    return cv2.rotate(frame, cv2.ROTATE_90_CLOCKWISE)


def best_of(work, folder):
    """The least seconds and seconds of CPU time, the daemon's aside; and the bytes written."""

    def cpu_seconds():
        uses = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(use.ru_utime + use.ru_stime for use in uses)

    times = []
    while len(times) < ROUNDS and sum(seconds for seconds, _ in times) < ENOUGH_SECONDS:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        began = np.array([time.perf_counter(), cpu_seconds()])
        work(folder)
        times.append([time.perf_counter(), cpu_seconds()] - began)
    return *np.min(times, 0), sum(path.stat().st_size for path in folder.iterdir())


def measure(bench, scratch, name, sources, parameters, args):
    """One source is a stack, and several are a frame each."""

    def ours(folder):
        command = [harness.BUILD / "bin/gpuimgctl", "submit", "rotate 90", *sources, *args]
        subprocess.run([*command, "-o", folder, "--socket", bench.daemon.socket], check=True)

    def theirs(folder):
        def turn_file(path):
            frame = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
            assert cv2.imwrite(str(folder / path.name), turned(frame), parameters)

        with ThreadPoolExecutor(THREADS) as pool:
            if len(sources) > 1:
                list(pool.map(turn_file, sources))
                return
            pages = cv2.imreadmulti(str(sources[0]), flags=cv2.IMREAD_UNCHANGED)[1]
            target = str(folder / sources[0].name)
            assert cv2.imwritemulti(target, list(pool.map(turned, pages)), parameters)

    got, baseline = best_of(ours, scratch / "ours"), best_of(theirs, scratch / "theirs")
    last = [
        cv2.imreadmulti(str(scratch / side / sources[-1].name), flags=cv2.IMREAD_UNCHANGED)[1][-1]
        for side in ("ours", "theirs")
    ]
    assert np.array_equal(*last)
    against = f"{name}, {THREADS} threads, against OpenCV {cv2.__version__}"
    bench.report(against, FRAMES / got[0], FRAMES / baseline[0], "frames/s", at_least=1)
    bench.report(f"{name}, CPU time", got[1], baseline[1], "s")
    bench.report(f"{name}, size", got[2] / 2**20, baseline[2] / 2**20, "MiB", at_most=LARGER)


def run(bench):
    frames = camera_frames()
    for name, extension, parameters, args in [
        ("PNG files", "png", [], []),
        ("TIFF files", "tif", PLAIN, []),
        ("compressed TIFF files", "tif", LZW, ["--compress"]),
        ("TIFF stack", "tif", PLAIN, []),
        ("compressed TIFF stack", "tif", LZW, ["--compress"]),
    ]:
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(THREADS) as pool:
            count = 1 if name.endswith("stack") else FRAMES
            sources = [Path(folder, f"{number}.{extension}") for number in range(count)]
            write, contents = (cv2.imwritemulti, [frames]) if count == 1 else (cv2.imwrite, frames)
            assert all(pool.map(write, map(str, sources), contents, [parameters] * count))
            with bench.attempt(name):
                measure(bench, Path(folder), name, sources, parameters, args)


if __name__ == "__main__":
    with contextlib.closing(Bench(*sys.argv[1:])) as own:
        run(own)
