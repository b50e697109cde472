"""What subscribers cost a publisher, and how soon a frame reaches one that waits for it."""

import contextlib
import signal
import statistics
import time

from bench_rotate import HEIGHT, WIDTH
from channels import Channel, subscriber_process, summary_of
from gpuimg import Layout
from instruments import noise, saturate

DEPTH, RING, ROUNDS = 8, 32, 3
SECONDS = 0.4
PACED_SECONDS = 2


class Camera:
    def __init__(self, bench, client, width, height):
        self.daemon, self.client, layout = bench.daemon, client, Layout(width, height, "u8")
        self.plan, self.size = client.plan("rotate 90", layout), layout.nbytes(1)
        self.sources = [client.buffer(self.size) for _ in range(DEPTH)]
        for source in self.sources:
            source.bytes[:] = noise(1, width, height).ravel()

    def rate(self, targets):
        jobs = [self.plan.job(*pair) for pair in zip(self.sources, targets, strict=True)]
        saturate(self.client, jobs, SECONDS / 4)
        count, began, ended = saturate(self.client, jobs, SECONDS)
        return count / (ended - began)

    def plain_rate(self):
        with contextlib.closing(self.client.buffer(DEPTH * self.size)) as buffer:
            return self.rate([(buffer, index * self.size) for index in range(DEPTH)])

    @contextlib.contextmanager
    def channel(self, *styles):
        """With a subscriber of each style. Their summaries are in `self.summaries` afterwards."""
        with contextlib.ExitStack() as stack:
            with contextlib.closing(Channel(self.plan, "bench", frames=RING)) as channel:
                group = [
                    stack.enter_context(subscriber_process(self.daemon, "bench", s, verify=False))
                    for s in styles
                ]
                yield channel, group
            self.summaries = [summary_of(process) for process in group]
        assert all(each["whole"] for each in self.summaries), self.summaries

    def published_rate(self, *styles):
        """The last subscriber is stopped."""
        with self.channel(*styles) as (channel, group):
            for process in group[-1:]:
                process.send_signal(signal.SIGSTOP)
            return self.rate([channel] * DEPTH)

    def delays(self, hz):
        with self.channel("peek") as (channel, _):
            job, began = self.plan.job(self.sources[0], channel), time.perf_counter()
            for frame in range(hz * PACED_SECONDS):
                time.sleep(max(0, began + frame / hz - time.perf_counter()))
                self.client.run(job)
        return self.summaries[0]


def rates(bench, camera, size, target):
    rounds = [
        (
            camera.plain_rate(),
            camera.published_rate(),
            camera.published_rate("read", "latest", "read"),
        )
        for _ in range(ROUNDS)
    ]
    plain, alone, watched = map(statistics.median, zip(*rounds, strict=True))
    bench.report(f"{size} into a channel, against plain buffers", alone, plain, "frames/s")
    measure = f"{size} with two subscribers that copy and one stopped, against none"
    bench.report(measure, watched, alone, "frames/s", at_least=target)


def run(bench):
    with bench.clients(1) as (client,):
        camera = Camera(bench, client, WIDTH, HEIGHT)
        rates(bench, camera, f"{WIDTH}x{HEIGHT}", 0.95)
        for hz in (30, 1000):
            delays = camera.delays(hz)
            measure = f"from completion to a waiting subscriber at {hz} Hz"
            bench.report(f"{measure}, p50", delays["p50_ns"] / 1e3, None, "us", at_most=100)
            bench.report(f"{measure}, p99", delays["p99_ns"] / 1e3, None, "us")
        rates(bench, Camera(bench, client, 640, 480), "640x480", None)
