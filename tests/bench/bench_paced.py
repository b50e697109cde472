"""One camera's frames, against a program that sleeps until each is due and then does the work."""

import numpy as np

import harness
from bench_rotate import HEIGHT, WIDTH
from instruments import noise

CHAIN = "rotate 90"
LEARNING_FRAMES = 8  # left out on both sides, since the daemon first has to learn the period
SECONDS = 1.3
CPU_SECONDS = 0.75 * SECONDS  # so that it ends while frames still come
LEAST_PAUSE_MS, MOST_PAUSE_MS = 5, 60

# The frame, its rate or None for irregular triggers, and the targets for latency and for CPU.
CASES = [
    (WIDTH, HEIGHT, 30, 0.85, 0.1),
    (WIDTH, HEIGHT, 200, 0.9, 0.3),
    (128, 128, 30, 0.5, 0.1),
    (WIDTH, HEIGHT, None, None, None),
]


def served(bench, raw, frames, pace):
    """The median latency in microseconds, and the cores that the daemon uses meanwhile."""
    with bench.clients(1) as (probe,):

        def past_learning():
            jobs = sum(client["jobs"] for client in probe.status()["clients"])
            return jobs >= LEARNING_FRAMES or run.poll() is not None

        run = bench.start_ctl_bench(CHAIN, raw, depth=1, jobs=frames, skip=LEARNING_FRAMES, **pace)
        harness.wait_until(past_learning, "the camera is running")
        cores = bench.cpu_share(CPU_SECONDS)
        still_running = run.poll() is None
        latency = bench.finish_ctl_bench(run)["latency_us"]["p50"]
    assert still_running, "the camera stopped while the daemon's CPU time was measured"
    return latency, cores


def measure(bench, width, height, rate, latency_target, cpu_target):
    least, most = (1e3 / rate, 1e3 / rate) if rate else (LEAST_PAUSE_MS, MOST_PAUSE_MS)
    frames = LEARNING_FRAMES + round(SECONDS * 1e3 / ((least + most) / 2))
    pace = {"rate": rate} if rate else {"pause": f"{least},{most}"}
    ours, cores = served(bench, f"{width}x{height}:u8", frames, pace)
    due = np.cumsum(np.random.default_rng(0).uniform(least, most, frames)) / 1e3
    theirs = bench.paced_round_trip(CHAIN, noise(1, width, height), due, LEARNING_FRAMES) * 1e6
    name = f"{width}x{height} " + (f"at {rate} Hz" if rate else "on irregular triggers")
    bench.report(f"{name}, p50, against in-process", ours, theirs, "us", at_most=latency_target)
    bench.report(f"{name}, the daemon's CPU", cores, None, "cores", at_most=cpu_target)


def run(bench):
    for case in CASES:
        with bench.attempt("{}x{} at a rate of {}".format(*case)):
            measure(bench, *case)
