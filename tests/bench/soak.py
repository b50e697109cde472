"""Runs many tiny jobs from many verifying clients, and reports memory as it goes.

soak.py cpu|cuda|auto JOBS CLIENTS
"""

import contextlib
import ctypes
import os
import re
import signal
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[1:1] = [str(HERE.parent / "support"), str(HERE.parents[1] / "client/python")]
import clients  # noqa: E402
import harness  # noqa: E402

REPORTS = 10
DEPTH = 64
MIB = 1 << 20

# What may come and go without being a leak: allocators' pools, and pages touched late.
FLAT_SHARE, FLAT_MIB = 0.02, 1


def resident_mib(pid):
    """Leaves out the pages of files, which the kernel may drop at any time."""
    status = Path(f"/proc/{pid}/status").read_text()
    return sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", status))) / 1024


def device_meter():
    """Returns a function that gives the MiB in use on device 0, by all processes."""
    cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert not cuda.cuInit(0) and not cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    assert not cuda.cuCtxSetCurrent(context)

    def used():
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        assert not cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
        return (total.value - free.value) / MIB

    return used


def soak(daemon, jobs, count):
    pid, status = daemon.process.pid, daemon.status()
    print(f"{status['backend']} back end ({status['device']}), {count} clients")
    meters = {
        "daemon MiB": lambda: resident_mib(pid),
        "clients MiB": lambda: sum(resident_mib(each.process.pid) for each in group),
        "descriptors": lambda: len(os.listdir(f"/proc/{pid}/fd")),
        "mappings": lambda: len(Path(f"/proc/{pid}/maps").read_text().splitlines()),
    }
    if status["backend"] == "cuda":
        meters["device MiB"] = device_meter()

    rows = []
    with (
        daemon.connect() as probe,
        clients.bystanders(daemon, count, size=(16, 8), depth=DEPTH) as group,
    ):
        print(f"{'jobs':>12}{'seconds':>9}" + "".join(f"{name:>13}" for name in meters))
        started = time.monotonic()
        # The first row comes once every client has been round its ring.
        for report in range(REPORTS + 1):
            target = max(jobs * report // REPORTS, 4 * DEPTH * count)
            while (done := probe.status()["jobs"]) < target:
                for each in group:
                    assert each.process.poll() is None, each.process.stdout.read().decode()
                time.sleep(0.5)
            rows.append([meter() for meter in meters.values()])
            figures = "".join(f"{value:13.1f}" for value in rows[-1])
            print(f"{done:12}{time.monotonic() - started:9.0f}{figures}", flush=True)
        for each in group:
            each.process.send_signal(signal.SIGUSR1)
    return [
        name
        for name, first, last in zip(meters, rows[0], rows[-1], strict=True)
        if last > first * (1 + FLAT_SHARE) + FLAT_MIB
    ]


def main(backend, jobs, count):
    with contextlib.closing(harness.Daemon(backend)) as daemon:
        daemon.start()
        # So many clients would otherwise leave the daemon little of a small machine.
        os.nice(19)
        grown = soak(daemon, int(jobs), int(count))
    print("Every result was right.", f"Grown: {', '.join(grown)}." if grown else "Memory is flat.")
    return bool(grown)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
