"""`rotate 90` through the GStreamer element, against a C client and against videoflip."""

import shutil
import statistics
import subprocess

import gstreamer
import harness
from bench_rotate import HEIGHT, WIDTH

RATE = harness.BUILD / "tests/bench/gstreamer/rate"
FORMATS = {"GRAY8": "u8", "RGB": "u8x3"}
IN_FLIGHT = 8  # the element's default
SECONDS = 0.7
ROUNDS = 3


def through(launcher, form, element):
    command = [RATE, gstreamer.caps(form, WIDTH, HEIGHT), element, str(SECONDS)]
    return float(subprocess.check_output(command, env=launcher.environment, timeout=120))


def run(bench):
    if not RATE.exists() or not shutil.which("gst-launch-1.0"):
        print("  skipped: needs GStreamer and the plugin")
        return
    launcher = gstreamer.Launcher(bench.daemon.folder, bench.daemon)
    for form, samples in FORMATS.items():
        ours, client, raw = [], [], f"{WIDTH}x{HEIGHT}:{samples}"
        for _ in range(ROUNDS):
            ours.append(through(launcher, form, 'gpuimg chain="rotate 90"'))
            bench.settle()
            result = bench.ctl_bench("rotate 90", raw, depth=IN_FLIGHT, seconds=SECONDS)
            client.append(result["frames_per_s"])
        rate = statistics.median(ours)
        measure = f"rotate 90 of {form} through the element"
        bench.report(
            f"{measure}, against a C client", rate, statistics.median(client), "frames/s", 0.8
        )
        flip = through(launcher, form, "videoflip video-direction=90r")
        bench.report(f"{measure}, against videoflip", rate, flip, "frames/s", 10)
