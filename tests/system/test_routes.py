"""Every way in which frames reach the kernels gives the same bits: direct, in bands, in batches."""

import contextlib
import itertools

import numpy as np
import pytest

import harness
from arrays import noise
from clients import Rotation, paused
from gpuimg import Layout
from random_chains import random_case

ROUTE_TRIALS = 12  # jobs after which a plan has tried every route
LONE_FRAME_BYTES = 1_200_000  # enough for bands


def pooled(frames):
    height, width = frames.shape[1] // 2 * 2, frames.shape[2] // 2 * 2
    blocks = frames[:, :height, :width].reshape(len(frames), height // 2, 2, width // 2, 2, -1)
    return blocks.sum((2, 4), dtype=np.uint32)


# A chain, and NumPy's version of each of its outputs.
CHAINS = {
    "rotate 90": lambda a: [np.rot90(a, -1, (1, 2))],
    "rotate 270": lambda a: [np.rot90(a, 1, (1, 2))],
    "flip h": lambda a: [a[:, :, ::-1]],
    "convert u16 scale=3 offset=1": lambda a: [a.astype(np.uint16) * 3 + 1],
    "flip v ! convert f32 ! transpose": lambda a: [a[:, ::-1].swapaxes(1, 2).astype(np.float32)],
    "bin 2 mode=sum": lambda a: [pooled(a)],
    "copy": lambda a: [a],
    "{ flip v ; copy ; bin 2 mode=sum }": lambda a: [a[:, ::-1], a, pooled(a)],
}


class Work:
    """One job with buffers of its own, and guard bytes around its outputs."""

    def __init__(self, client, plan, chain, frames, offset=0):
        self.expected = CHAINS[chain](frames)
        self.start, self.plan = harness.GUARD_BYTES + offset, plan
        source = client.buffer(offset + frames.nbytes)
        source.bytes[offset:] = frames.reshape(-1)
        self.targets = [client.buffer(2 * self.start + each.nbytes) for each in self.expected]
        for target in self.targets:
            target.bytes[:] = harness.GUARD
        places = [(target, self.start) for target in self.targets]
        self.job = plan.job((source, offset), *places, frames=len(frames))

    def check(self):
        for target, layout, expected in zip(
            self.targets, self.plan.outputs, self.expected, strict=True
        ):
            result = harness.take_guarded(target, layout, len(expected), self.start)
            assert np.array_equal(result, expected)


def run_together(daemon, queue):
    """Submits each (client, job) so that the daemon finds them all waiting."""
    with paused(daemon):
        for tag, (client, job) in enumerate(queue):
            job.tag = tag
            client.submit(job)
    for tag, (client, _) in enumerate(queue):
        done = client.wait()
        assert (done.tag, done.status) == (tag, 0)


def routes_of(daemon, name):
    return next(each for each in daemon.status()["clients"] if each["name"] == name)["routes"]


@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.parametrize(("width", "height", "channels"), [(2336, 1200, 1), (1001, 1103, 3)])
def test_a_lone_frame_is_right_on_every_route(daemon, backend, rng, chain, width, height, channels):
    frames = noise(rng, (1, height, width, channels))
    with daemon.connect(name="lone") as client:
        work = Work(client, client.plan(chain, Layout.of(frames)), chain, frames)
        for _ in range(ROUTE_TRIALS + 1):
            client.run(work.job)
            work.check()
        routes = routes_of(daemon, "lone")
    assert (routes["banded"] > 0) == ("{" not in chain)
    if not harness.has_link(backend):
        assert (routes["direct"] > 0) == ("copy" not in chain)
    elif width == 2336:
        assert (routes["direct"] > 0) == chain.startswith(("rotate", "flip", "convert"))


@pytest.mark.sanitize
@pytest.mark.parametrize("chain", ["rotate 90", "flip h", "convert u16 scale=3 offset=1"])
@pytest.mark.parametrize(("count", "width", "height"), [(1, 128, 128), (3, 144, 272), (1, 16, 16)])
def test_a_small_job_needs_no_copy(daemon, rng, chain, count, width, height):
    frames = noise(rng, (count, height, width, 1))
    with daemon.connect(name="small") as client:
        work = Work(client, client.plan(chain, Layout.of(frames)), chain, frames, offset=16)
        client.run(work.job)
        work.check()
        assert routes_of(daemon, "small")["direct"] == 1


@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.parametrize(("width", "height"), [(128, 128), (37, 23), (2, 2), (700, 500)])
def test_waiting_jobs_of_several_clients_share_parts(daemon, backend, rng, chain, width, height):
    with contextlib.ExitStack() as stack:
        queue = []
        for number in range(3):
            client = stack.enter_context(daemon.connect(name=f"batch{number}"))
            plan = client.plan(chain, Layout(width, height, "u8"))
            for index in range(30 if width < 100 else 6):
                frames = noise(rng, (1 + index % 3 // 2, height, width, 1))
                queue.append((client, Work(client, plan, chain, frames, offset=4 * index)))
        run_together(daemon, [(client, work.job) for client, work in queue])
        for _, work in queue:
            work.check()
        if width < 700 or (harness.has_link(backend) and chain == "rotate 90"):
            assert sum(routes_of(daemon, f"batch{number}")["batched"] for number in range(3)) > 0


@pytest.fixture(scope="module")
def quiet_daemon(backend):
    """Jobs go in pairs only while there are few clients, and other tests leave some on theirs."""
    with contextlib.closing(harness.Daemon(backend, poison="yes", slot_size="4M")) as daemon:
        yield daemon.start()


@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.parametrize("offsets", [(0, 16), (0, 4), (4, 0), (16, 0, 4, 32)])
def test_a_few_small_frames_of_several_clients(quiet_daemon, rng, chain, offsets):
    with contextlib.ExitStack() as stack:
        queue = []
        for offset in offsets:
            client, frames = stack.enter_context(quiet_daemon.connect()), noise(rng, (1, 48, 80, 1))
            plan = client.plan(chain, Layout.of(frames))
            queue.append((client, Work(client, plan, chain, frames, offset)))
        run_together(quiet_daemon, [(client, work.job) for client, work in queue])
        for _, work in queue:
            work.check()


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("chain", "layout"),
    [
        ("rotate 90", Layout(64, 32, "u8")),
        ("transpose", Layout(64, 32, "u8x3")),
        ("rotate 180", Layout(64, 32, "f32x2")),
        ("crop 16 8 32 16", Layout(64, 32, "u16")),
        ("convert f32 scale=0.5", Layout(64, 32, "u8")),
        ("lut table=@curve", Layout(64, 32, "u8")),
        ("flatfield dark=@dark flat=@flat", Layout(64, 32, "u8")),
        ("convert u16", Layout(64, 32, "Mono12p")),
        ("convert u16", Layout(8, 3, "Mono10p")),
        ("flip h ! bin 2 ! flip v", Layout(64, 32, "u8x4")),
    ],
    ids=lambda value: value.format if isinstance(value, Layout) else None,
)
def test_a_pair_gives_the_bits_of_lone_jobs_wherever_its_frames_lie(
    quiet_daemon, rng, chain, layout
):
    """The second frame comes before, at or after the first, or is far off in a device buffer."""
    room = 1 << 15
    dark = noise(rng, (1, 32, 64, 1)) // 2
    tables = {"curve": noise(rng, (1, 1, 256, 1)), "dark": dark, "flat": dark + 99}
    with quiet_daemon.connect(name="pair") as client:
        plan = client.plan(chain, layout, {k: v for k, v in tables.items() if f"@{k}" in chain})
        source, target, lone = (client.buffer(2 * room) for _ in range(3))
        source.bytes[:] = noise(rng, 2 * room)
        far = client.device_buffer(room)
        copy = client.plan("copy", Layout(room, 1, "u8"))
        client.run(copy.job((source, room), far))

        inputs = [(source, 0), (source, room), (far, 0)]
        cases = list(itertools.product(inputs, inputs, [(0, room), (room, 0)]))
        for first, second, offsets in cases:
            target.bytes[:] = lone.bytes[:] = harness.GUARD
            jobs = list(zip((first, second), offsets, strict=True))
            for place, offset in jobs:
                client.run(plan.job(place, (lone, offset)))
            run_together(
                quiet_daemon, [(client, plan.job(place, (target, at))) for place, at in jobs]
            )
            assert np.array_equal(target.bytes, lone.bytes)
        # Pausing does not reach a daemon that runs under a wrapper.
        assert harness.WRAPPER or routes_of(quiet_daemon, "pair")["batched"] == 2 * len(cases)


@pytest.mark.sanitize
def test_a_burst_of_small_jobs(daemon):
    with daemon.connect(depth=256) as client:
        rotation = Rotation(client, 45, 31, places=200)
        for job in [rotation.job(place) for place in range(200)]:
            client.submit(job)
        assert [client.wait().tag for _ in range(200)] == list(range(200))
        assert all(map(rotation.is_right, range(200)))


def test_plans_with_different_tables_or_chains_never_share(daemon, rng):
    layout, jobs = Layout(256, 1, "u8"), []
    with daemon.connect() as one, daemon.connect() as other:
        for client, scale in ((one, 0), (other, 1), (one, 1), (other, 0)):
            table = noise(rng, (1, 1, 256, 1))
            for chain, tables, expected in (
                ("lut table=@t", {"t": table}, table.ravel()),
                (f"convert u8 scale={scale} offset=0", None, scale * np.arange(256)),
            ):
                source, target = client.buffer(256), client.buffer(256)
                source.bytes[:], target.bytes[:] = np.arange(256), harness.GUARD
                job = client.plan(chain, layout, tables).job(source, target)
                jobs.append((client, job, target, expected))
        run_together(daemon, [(client, job) for client, job, _, _ in jobs])
        for _, _, target, expected in jobs:
            assert np.array_equal(target.bytes, expected)


def test_a_batch_leaves_out_cancelled_expired_and_padded_jobs(daemon):
    with daemon.connect() as client:
        rotation = Rotation(client, 32, 32, places=8)
        wide = client.buffer(32 * 48)
        padded = rotation.plan.job((rotation.source, 6 * rotation.size), (wide, 0, 48), tag=6)
        with paused(daemon):
            for place in range(8):
                client.submit(padded if place == 6 else rotation.job(place, deadline=place == 4))
            client.cancel(2)
        skipped = [done.tag for done in [client.wait() for _ in range(8)] if done.status]
        assert skipped == [2, 4]
        assert [place for place in range(8) if not rotation.is_right(place)] == [2, 4, 6]
        expected = np.rot90(rotation.source.bytes.reshape(8, 32, 32)[6], -1)
        assert np.array_equal(wide.bytes.reshape(32, 48), np.pad(expected, ((0, 0), (0, 16))))


@pytest.mark.parametrize("seed", range(12))
def test_random_chains_give_the_same_bits_on_every_route(daemon, gpu, seed):
    rng = np.random.default_rng([5, seed])
    dtype, channels = np.dtype(rng.choice(["u1", "u2", "f4"])), rng.choice([1, 1, 3, 4])
    width = 16 * int(rng.integers(20, 60)) + int(rng.choice([0, 0, 3]))
    height = LONE_FRAME_BYTES // (width * channels * dtype.itemsize)
    case = random_case(gpu, rng, noise(rng, (1, height, width, channels), dtype), longest=2)
    layout = Layout.of(case.frames)
    with daemon.connect() as client:
        plan = client.plan(case.chain, layout, case.tables)
        source = client.buffer(layout.nbytes())
        source.frames(layout)[...] = case.frames
        targets = [(client.buffer(out.nbytes()), out) for out in plan.outputs]
        for _ in range(ROUTE_TRIALS):
            for target, _ in targets:
                target.bytes[:] = harness.GUARD
            client.run(plan.job(source, *(target for target, _ in targets)))
            case.check([harness.take_guarded(target, out, 1, 0) for target, out in targets])
