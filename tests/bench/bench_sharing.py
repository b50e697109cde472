"""Shares between unequal clients, and an urgent camera beside bad neighbours."""

import contextlib
import time

import numpy as np

import harness
from bench_rotate import FRAME, RAW
from gpuimg import Layout

CHAIN = "rotate 90"
WINDOW_S = 0.6
CAMERA_HZ, CAMERA_S = 500, 2
LONG_SIDE, WALL_SHARE = 2048, 1 / 1000
GIB = 1 << 30

# Each client's depth and frames per job.
MIXES = [
    [(2, 1), (4, 1), (16, 1), (64, 1)],
    [(4, 1), (4, 4), (2, 16), (2, 45)],
    [(1, 1), (64, 1), (1, 45), (4, 45)],
]


def bytes_by_client(probe):
    return {client["id"]: client["bytes_up"] for client in probe.status()["clients"]}


def wait_until_busy(probe, count):
    def busy():
        return sum(moved > 100 * FRAME for moved in bytes_by_client(probe).values()) >= count

    harness.wait_until(busy, "the clients are at work")


def shares(bench, probe, mix):
    """The daemon's counters give every client's share of one window, in which all are running."""
    runs = [bench.start_ctl_bench(CHAIN, RAW, depth=d, frames=n, seconds=2) for d, n in mix]
    wait_until_busy(probe, len(mix))
    time.sleep(WINDOW_S / 2)
    began, before = time.perf_counter(), bytes_by_client(probe)
    time.sleep(WINDOW_S)
    ended, after = time.perf_counter(), bytes_by_client(probe)
    assert all(run.poll() is None for run in runs), "a client ended inside the window"
    for run in runs:
        bench.finish_ctl_bench(run)
    bench.settle()
    rates = [(after[key] - before[key]) / FRAME / (ended - began) for key in before if before[key]]
    name = ", ".join(f"{depth}x{frames}" for depth, frames in mix)
    measure = f"jobs x frames of {name}: the largest share against the smallest"
    bench.report(measure, max(rates), min(rates), "frames/s", at_most=1.1)
    bench.report(f"jobs x frames of {name}: all four", sum(rates), None, "frames/s")


@contextlib.contextmanager
def long_visibility(bench):
    with bench.daemon.connect() as client:
        plan = client.plan("visibility", Layout(LONG_SIDE, LONG_SIDE, "u8"))
        source, target = client.buffer(LONG_SIDE**2), client.buffer(4 * LONG_SIDE**2)
        source.bytes[:] = np.random.default_rng(0).random(LONG_SIDE**2) > WALL_SHARE
        for _ in range(16):
            client.submit(plan.job(source, target))
        yield
        assert client.cancel(0), "the visibility jobs ended before the measurement did"


def camera(bench, meanwhile=None):
    run = bench.start_ctl_bench(CHAIN, RAW, rate=CAMERA_HZ, seconds=CAMERA_S, priority="high")
    if meanwhile:
        time.sleep(CAMERA_S / 2)
    kept = meanwhile and meanwhile()
    return bench.finish_ctl_bench(run)["latency_us"], kept


def urgent(bench, probe):
    with long_visibility(bench):
        bulk = bench.start_ctl_bench(CHAIN, RAW, depth=2, frames=45, seconds=2 * CAMERA_S + 1.5)
        wait_until_busy(probe, 1)
        calm, _ = camera(bench)
        disturbed, buffer = camera(bench, lambda: probe.buffer(GIB))
        assert bulk.poll() is None, "the bulk client ended before the measurement did"
        rate = bench.finish_ctl_bench(bulk)["frames_per_s"]
    buffer.close()
    bench.settle()
    measure = f"high priority at {CAMERA_HZ} frames/s beside bulk and visibility"
    bench.report(f"{measure}, p50", calm["p50"], None, "us")
    bench.report(f"{measure}, p99", calm["p99"], None, "us", at_most=1000)
    bench.report(f"{measure}, the bulk client", rate, None, "frames/s")
    for key in ("p99", "max"):
        bench.report(f"the same while 1 GiB is registered, {key}", disturbed[key], calm[key], "us")


def run(bench):
    with bench.daemon.connect() as probe:
        for mix in MIXES:
            with bench.attempt(f"shares of {mix}"):
                shares(bench, probe, mix)
        urgent(bench, probe)
