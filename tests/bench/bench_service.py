"""The daemon as a resident: what it costs at rest and over time, and how soon it is back."""

import subprocess
import time

import harness
from bench_rotate import HEIGHT, RAW, WIDTH
from clients import Rotation
from soak import device_meter, resident_mib

IDLE_CLIENTS, IDLE_S = 8, 1.5
FEW_JOBS, MANY_JOBS = 1_000, 1_000_000
SCRAPE_S = 0.1


def idle(bench):
    with bench.clients(IDLE_CLIENTS) as clients:
        for client in clients:
            client.run(Rotation(client).job())
        time.sleep(0.1)
        share = 100 * bench.cpu_share(IDLE_S)
    bench.report(f"idle with {IDLE_CLIENTS} clients", share, None, "% of a core", at_most=1)


def memory(bench):
    meters = {"host": lambda: resident_mib(bench.daemon.process.pid), "device": device_meter()}
    readings = []
    for jobs in (FEW_JOBS, MANY_JOBS):
        bench.ctl_bench("rotate 90", "128x128:u8", depth=32, jobs=jobs)
        readings.append([meter() for meter in meters.values()])
    for name, few, many in zip(meters, *readings, strict=True):
        measure = f"{name} memory after {MANY_JOBS:,} jobs, against {FEW_JOBS:,}"
        bench.report(measure, many, few, "MiB", at_most=1.01)


def scraping(bench):
    options = {"clients": 4, "seconds": 0.8}
    alone = bench.ctl_bench("rotate 90", RAW, **options)["frames_per_s"]
    run = bench.start_ctl_bench("rotate 90", RAW, **options)
    while run.poll() is None:
        command = [harness.BUILD / "bin/gpuimgctl", "metrics", "--socket", bench.daemon.socket]
        subprocess.run(command, check=True, capture_output=True)
        time.sleep(SCRAPE_S)
    scraped = bench.finish_ctl_bench(run)["frames_per_s"]
    measure = "rotate 90 with metrics read 10 times a second, against none"
    bench.report(measure, scraped, alone, "frames/s", at_least=0.98)


def restart(bench):
    """The new daemon starts once the old one has gone, as under systemd."""
    with bench.daemon.connect() as client:
        rotation = Rotation(client, WIDTH, HEIGHT)
        began = time.perf_counter()
        bench.daemon.kill()
        bench.daemon.start(wait=False)
        client.run(rotation.job())
        took = time.perf_counter() - began
        assert rotation.is_right()
    bench.report("from kill -9 to the first completion", took, None, "s", at_most=2)


def run(bench):
    for measure in (idle, memory, scraping, restart):
        with bench.attempt(measure.__name__):
            measure(bench)
        bench.settle()
