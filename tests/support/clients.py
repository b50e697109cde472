"""Client processes that check their own results, and probes of a daemon's resources."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import numpy as np

import harness
from gpuimg import Layout

STYLES = ("blocking", "async", "poll")


class Verifier:
    """tests/tools/verifier.c. With no count of jobs it runs until finish()."""

    def __init__(self, daemon, style="async", seed=0, size=(97, 61), depth=4, frames=1, jobs=0):
        self.jobs = jobs
        command = [harness.BUILD / "tests/tools/verifier", daemon.socket, style]
        command += map(str, (seed, *size, depth, frames, jobs))
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0
        )

    def wait_until_ready(self):
        assert self.process.stdout.readline() == b"ready\n"

    def finish(self):
        """Returns the number of jobs that it checked."""
        if not self.jobs:
            self.process.send_signal(signal.SIGUSR1)
        output = self.process.communicate(timeout=4 * harness.PATIENCE_S)[0].decode()
        assert self.process.returncode == 0, output
        return int(output.split()[-1])

    def close(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


@contextlib.contextmanager
def bystanders(daemon, count=2, **options):
    """Clients of every style that work throughout the block, and must never notice anything."""
    with contextlib.ExitStack() as stack:
        group = [
            stack.enter_context(contextlib.closing(Verifier(daemon, STYLES[i % 3], i, **options)))
            for i in range(count)
        ]
        for verifier in group:
            verifier.wait_until_ready()
        yield group
        assert all(verifier.finish() > 0 for verifier in group)


class Rotation:
    """A plan and buffers with room for `places` different jobs."""

    def __init__(self, client, width=64, height=48, places=1, frames=1, chain="rotate 90"):
        self.layout, self.frames = Layout(width, height, "u8"), frames
        self.plan = client.plan(chain, self.layout)
        self.size = self.layout.nbytes(frames)
        self.source, self.target = (client.buffer(places * self.size) for _ in range(2))
        noise = np.random.default_rng(width).bytes(places * self.size)
        self.source.bytes[:] = np.frombuffer(noise, np.uint8)

    def job(self, place=0, **fields):
        at = place * self.size
        fields = {"tag": place, "frames": self.frames, **fields}
        return self.plan.job((self.source, at), (self.target, at), **fields)

    def is_right(self, place=0):
        at = place * self.size
        expected = np.rot90(self.source.frames(self.layout, self.frames, at), -1, (1, 2))
        return np.array_equal(self.target.frames(self.plan.outputs[0], self.frames, at), expected)


@contextlib.contextmanager
def stopped(process):
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def paused(daemon):
    """Holds the daemon still, so that jobs stay in the ring."""
    return stopped(daemon.process)


def holdings(daemon):
    """What the daemon holds for its clients, once those that have left are cleared away."""

    def settled():
        status = probe.status()
        return (
            status if not (status["clients"] or status["plans"] or status["pinned_bytes"]) else None
        )

    proc = Path(f"/proc/{daemon.process.pid}")
    with daemon.connect() as probe:
        status = harness.wait_until(settled, "the clients are gone")
        return {
            "descriptors": len(os.listdir(proc / "fd")),
            "mappings": (proc / "maps").read_text().count("gpuimg-"),
            "table_bytes": status["table_bytes"],
            "device_bytes": status["device_bytes"],
            "names": list(Path("/dev/shm").glob(f"gpuimg-{daemon.process.pid}-*")),
        }


def assert_holdings_return(daemon, before):
    def no_more():
        now = holdings(daemon)
        return not now.pop("names") and all(now[key] <= before[key] for key in now)

    harness.wait_until(no_more, f"the daemon holds no more than {before}")
