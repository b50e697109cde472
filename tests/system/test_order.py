"""Jobs that wait for an earlier job of their client, and read what it wrote."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import capi
import device_memory
import gpuimg
import harness
from clients import paused
from gpuimg import Layout

WIDTH, HEIGHT = 320, 240
MAX_DEPTH = 4096


class Counter:
    """Each job adds to every pixel of one buffer, and writes the other. The two take turns."""

    def __init__(self, client, memory="buffer", frames=1):
        self.client, self.frames, self.jobs = client, frames, 0
        self.size = 4 * WIDTH * HEIGHT * frames
        self.plan = client.plan("convert i32 offset=$step", Layout(WIDTH, HEIGHT, "i32"))
        self.buffers = [getattr(client, memory)(self.size) for _ in range(2)]

    def add(self, step, **fields):
        """A job's tag is its number, counted from 1."""
        source, target = self.buffers[self.jobs % 2], self.buffers[1 - self.jobs % 2]
        fields = {"frames": self.frames, "tag": self.jobs + 1, "after": self.jobs, **fields}
        self.client.submit(self.plan.job(source, target, values={"step": step}, **fields))
        self.jobs += 1

    def statuses(self, count):
        return [capi.status_name(self.client.wait()) for _ in range(count)]

    def pixels(self):
        return device_memory.fetch(self.client, self.buffers[self.jobs % 2], self.size).view("i4")


@pytest.mark.parametrize("depth", [1, 2, 64])
@pytest.mark.parametrize("memory", ["buffer", "device_buffer"])
def test_each_job_reads_the_one_before(tiny_daemon, memory, depth):
    with tiny_daemon.connect(depth=depth) as client:
        counter = Counter(client, memory, frames=2)
        for step in range(100):
            counter.add(step)
        assert counter.statuses(100) == ["OK"] * 100
        assert_array_equal(counter.pixels(), sum(range(100)))


def test_small_jobs_that_wait_share_no_batch_with_what_they_wait_for(start_daemon):
    daemon = start_daemon()
    with daemon.connect() as client:
        plan = client.plan("convert u8 offset=1", Layout(16, 1, "u8"))
        cells = client.buffer(16 * 41)
        with paused(daemon):
            for n in range(40):
                client.submit(plan.job((cells, 16 * n), (cells, 16 * n + 16), tag=n + 1, after=n))
        assert not any(client.wait().status for _ in range(40))
        assert_array_equal(cells.bytes, np.arange(41).repeat(16))


@pytest.mark.parametrize("memory", ["buffer", "device_buffer"])
def test_reused_buffers_survive_kills(start_daemon, rng, memory):
    """A job that ran again after a later one had overwritten its input would spoil the count."""
    daemon = start_daemon(part_size="64K")
    with daemon.connect(depth=16, reconnect_ms=120_000) as client:
        counter, killed = Counter(client, memory, frames=3), threading.Event()

        def kill_often():
            try:
                for jobs in rng.integers(1, 30, 6):
                    harness.wait_until(lambda n=jobs: daemon.status()["jobs"] > n, "jobs flow")
                    daemon.kill()
                    daemon.start()
            finally:
                killed.set()

        killer = threading.Thread(target=kill_often)
        killer.start()
        while not killed.is_set():
            counter.add(counter.jobs % 7)
            assert counter.jobs <= 12 or counter.statuses(1) == ["OK"]
        killer.join()
        assert daemon.log.count("ready on") == 7
        assert counter.statuses(12) == ["OK"] * 12
        assert_array_equal(counter.pixels(), sum(n % 7 for n in range(counter.jobs)))


FAILURES = {"VALUE": {"step": np.nan}, "EXPIRED": {"step": 1, "deadline": 1}, "CANCELLED": None}


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_passes_down_the_line_and_no_further(start_daemon, failure, restart):
    daemon = start_daemon()
    with daemon.connect(reconnect_ms=120_000) as client:
        counter, other = Counter(client), Counter(client)
        with paused(daemon):
            counter.add(5)
            counter.add(**FAILURES[failure] or {"step": 1})
            if failure == "CANCELLED":
                client.cancel(2)
            counter.add(100)
            other.add(9, tag=50, after=1)
            counter.add(100)
            if restart:
                daemon.kill()
                daemon.start()
        assert counter.statuses(5) == ["OK", failure, "DEPENDENCY", "OK", "DEPENDENCY"]
        assert_array_equal(counter.buffers[1].bytes.view("i4"), 5)
        assert_array_equal(other.pixels(), 9)


def test_a_failure_is_remembered_after_it_was_collected_and_over_a_restart(start_daemon):
    daemon = start_daemon()
    with daemon.connect(reconnect_ms=120_000) as client:
        counter = Counter(client)
        counter.add(np.nan)
        assert counter.statuses(1) == ["VALUE"]
        daemon.kill()
        daemon.start()
        counter.add(1)
        assert counter.statuses(1) == ["DEPENDENCY"]
        assert "waits for failed" in capi.lib().gpuimg_last_error().decode()
        assert not any(buffer.bytes.any() for buffer in counter.buffers)


def test_a_tag_names_the_latest_job_that_has_it(daemon):
    with daemon.connect() as client:
        counter = Counter(client)
        counter.add(np.nan, tag=7)
        counter.add(1, tag=7, after=0)
        counter.add(1, tag=7, after=7)
        assert counter.statuses(3) == ["VALUE", "OK", "OK"]


def test_a_tag_that_is_unknown_or_too_old_is_refused(daemon):
    with daemon.connect() as client:
        plan, cells = client.plan("copy", Layout(1, 1, "u8")), client.buffer(2)
        first, plain, waiting = (
            plan.job(cells, (cells, 1), **fields) for fields in ({"tag": 9}, {}, {"after": 9})
        )
        with pytest.raises(gpuimg.Error, match="wait for tag 9, which none"):
            client.submit(waiting)
        for job in [first] + [plain] * (MAX_DEPTH - 1) + [waiting]:
            client.submit(job)
        with pytest.raises(gpuimg.Error, match="client's last 4096 jobs"):
            client.submit(waiting)
        assert not any(client.wait().status for _ in range(MAX_DEPTH + 1))
