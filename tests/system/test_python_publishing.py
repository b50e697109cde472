"""Channels as a Python program's `out`: each way to run a plan, and how a channel ends."""

import asyncio
import gc
import pickle
import time

import numpy as np
import pytest

import bslz4_reference
import gpuimg
import python_tools
from clients import paused
from harness import PATIENCE_S
from python_tools import fails_as, noise, run_script, script, submitted_calls, turned

client = python_tools.client


def take(subscriber, count):
    frames = [subscriber.read(timeout=PATIENCE_S) for _ in range(count)]
    assert not any(frame.missed for frame in frames)
    return np.array([frame.array for frame in frames])


def rest(subscriber):
    """The arrays up to the channel's end, which must have come already."""
    arrays = []
    with fails_as("ENDED"):
        while True:
            arrays.append(subscriber.read(timeout=0).array)
    return np.array(arrays)


async def drain(results):
    return [each async for each in results]


WAYS = {
    "run": lambda plan, frames, to: [plan.run(frame, out=to) for frame in frames],
    "a stack": lambda plan, frames, to: [plan.run(frames, out=to)],
    "submit": lambda plan, frames, to: [plan.submit(frame, out=to).result() for frame in frames],
    "map": lambda plan, frames, to: list(plan.map(frames, into=to)),
    "run_async": lambda plan, frames, to: [asyncio.run(plan.run_async(frames, out=to))],
    "map_async": lambda plan, frames, to: asyncio.run(drain(plan.map_async(frames, into=to))),
}


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
@pytest.mark.parametrize("place", [np.array, python_tools.shared_copy], ids=["ordinary", "shared"])
def test_each_way_to_run_publishes(client, rng, way, place):
    frames = place(noise(rng, (7, 5, 9), "u2"))
    plan = client.plan("rotate 90", frames)
    with plan.channel("ways") as channel:
        subscriber = client.subscribe("ways")
        assert set(way(plan, frames, channel)) == {channel}
    assert np.array_equal(rest(subscriber), turned(frames))


def test_a_frame_has_its_jobs_tag_and_times(client, rng):
    frames = noise(rng, (3, 4, 6, 3))
    plan = client.plan("flip v", frames)
    with plan.channel("facts", frames=6) as channel, client.subscribe("facts") as subscriber:
        assert (channel.name, channel.frames) == ("facts", 6)
        assert subscriber.layout == gpuimg.Layout(6, 4, "u8x3") and not subscriber.compressed
        before = time.monotonic()
        one, two = plan.submit(frames[0], out=channel), plan.submit(frames[1:], out=channel)
        for number, job in enumerate((one, two, two)):
            frame = subscriber.read(timeout=PATIENCE_S)
            assert np.array_equal(frame.array, frames[number, ::-1])
            assert job.result() is channel
            assert (frame.number, frame.tag) == (number, job.tag)
            assert (frame.submitted, frame.time) == job.times[::2]
            assert before <= frame.submitted <= frame.time <= time.monotonic()
        assert one.tag != two.tag


def test_frames_arrive_though_nobody_asks_for_the_results(client, daemon, rng):
    frames = noise(rng, (4, 5, 9))
    plan = client.plan("rotate 90", frames)
    with plan.channel("unasked") as channel, client.subscribe("unasked") as subscriber:
        with paused(daemon):
            plan.submit(frames[0], out=channel, timeout=0)  # which must wait for its staging
        assert np.array_equal(take(subscriber, 1), turned(frames[:1]))
        plan.submit(frames[1], out=channel)
        assert np.array_equal(take(subscriber, 1), turned(frames[1:2]))
        stream = plan.map(frames, into=channel, depth=4)
        next(stream)
        assert np.array_equal(take(subscriber, 2), turned(frames[:2]))


@pytest.mark.parametrize(("ring", "longest"), [(2, 1), (3, 1), (16, 4), (40, 20)])
def test_run_cuts_a_stack_to_suit_the_ring(client, rng, monkeypatch, ring, longest):
    frames, calls = noise(rng, (20, 5, 9)), submitted_calls(monkeypatch)
    plan = client.plan("{ rotate 90 ; project max }", frames)
    brightest = np.zeros((5, 9), "u1")
    with plan.channel("cut", frames=ring) as channel:
        subscriber = client.subscribe("cut")
        plan.run(frames, out=(channel, brightest))
    assert max(call.length for call in calls) == longest
    assert np.array_equal(brightest, frames.max(0))
    kept = rest(subscriber)
    assert len(kept) + subscriber.missed == 20 and len(kept) >= min(ring // 2, 20)
    assert np.array_equal(kept, turned(frames[-len(kept) :]))


def test_several_axes_values_and_running_plans(client, rng):
    volumes = noise(rng, (2, 3, 5, 9))
    plan = client.plan("project max", volumes, axes="nnhw")
    with plan.channel("kinds") as channel, client.subscribe("kinds") as subscriber:
        plan.run(volumes, out=channel)
        assert np.array_equal(take(subscriber, 2), volumes.max(1))

        client.run("copy", volumes, axes="nnhw", out=channel)
        assert np.array_equal(take(subscriber, 6), volumes.reshape(6, 5, 9))

        wide = noise(rng, (5, 12))
        client.run("crop $x 0 9 5", wide, values={"x": [3, 0]}, out=channel)
        assert np.array_equal(take(subscriber, 2), [wide[:, 3:], wide[:, :9]])

        running = plan.running()
        for frame in volumes[0]:
            running.submit(frame, out=channel)
        assert np.array_equal(take(subscriber, 3), np.maximum.accumulate(volumes[0]))


def test_a_plan_with_float16_and_a_job_input(client, rng):
    frame, dark = noise(rng, (5, 9), "f2"), noise(rng, (5, 9))
    plan = client.plan('calc "v - @dark"', frame, inputs={"dark": dark})
    with plan.channel("half") as channel, client.subscribe("half") as subscriber:
        plan.run(frame, inputs={"dark": dark}, out=channel)
        assert np.array_equal(take(subscriber, 1)[0], frame.astype("f4") - dark)


def test_each_branch_of_a_stream_goes_where_it_is_told(client, rng):
    frames = noise(rng, (6, 5, 9))
    plan = client.plan("{ flip h ; rotate 90 ; flip v }", frames)
    with plan.channel("branch", output=1) as channel, client.subscribe("branch") as subscriber:
        kept = []
        stream = plan.map(frames, into=("new", channel, "shared"), depth=2)
        for frame, (new, published, shared) in zip(frames, stream, strict=True):
            assert published is channel and gpuimg.is_shared(shared)
            assert np.array_equal(shared, frame[::-1])
            kept.append(new)
        assert np.array_equal(kept, frames[..., ::-1])
        assert np.array_equal(take(subscriber, 6), turned(frames))


def test_compressed_frames_are_chunks(client, rng):
    frames = rng.integers(0, 9, (5, 40, 64), "u2")
    plan = client.plan("compress bslz4", frames)
    with plan.channel("chunks") as channel, client.subscribe("chunks") as subscriber:
        assert subscriber.compressed and subscriber.layout == gpuimg.Layout(64, 40, "u16")
        assert plan.run(frames[0], out=channel) is plan.run(frames[1:3], out=channel) is channel
        list(plan.map(frames[3:], into=channel))
        for frame in frames:
            chunk = subscriber.read(timeout=PATIENCE_S).array
            assert chunk.dtype == "u1" and chunk.ndim == 1 and len(chunk) < frame.nbytes / 2
            assert np.array_equal(bslz4_reference.decode(chunk, frame.shape, "u2"), frame)
        with pytest.raises(ValueError, match="compressed"):
            subscriber.read(out=frames[0])
        with pytest.raises(ValueError, match="carries compressed"):
            client.run("copy", frames, out=channel)


def test_a_failed_jobs_frames_are_missed(client, rng):
    frame = noise(rng, (5, 12))
    plan = client.plan("crop $x 0 9 5", frame)
    with plan.channel("gaps") as channel:
        subscriber = client.subscribe("gaps")
        for x in (0, 99, 99, 3, 99):
            plan.submit(frame, values={"x": x}, out=channel)
    assert [(each.number, each.missed) for each in subscriber] == [(0, 0), (3, 2)]
    assert subscriber.missed == 3


def test_close_waits_for_the_jobs_and_frees_the_name(client, rng):
    frames = noise(rng, (30, 5, 9))
    plan = client.plan("rotate 90", frames)
    for timeout in (None, 0):
        with plan.channel("again") as channel:
            subscriber = client.subscribe("again")
            with fails_as("BUSY", "again"):
                plan.channel("again")
            jobs = [plan.submit(frame, out=channel, timeout=timeout) for frame in frames]
        assert np.array_equal(rest(subscriber), turned(frames))
        assert all(job.result(0) is channel for job in jobs)
        channel.close()
        with pytest.raises(ValueError, match="closed"):
            plan.run(frames[0], out=channel)


@pytest.mark.parametrize("how", ["dropped", "client closed", "an error", "Ctrl-C"])
def test_other_ways_to_end(client, how):
    frames = np.zeros((3, 5, 9), "u1")
    plan = client.plan("copy", frames)
    channel = plan.channel("ends", frames=4)
    subscriber = client.subscribe("ends")
    plan.run(frames[0], out=channel)
    if how == "dropped":
        del channel
        gc.collect()
    elif how == "client closed":
        client.close()
        channel.close()
    elif how == "an error":
        with fails_as("LIMIT", "half") as kept, channel:
            plan.submit(frames, out=channel)
        assert kept.tb
    else:
        with pytest.raises(KeyboardInterrupt), channel:
            raise KeyboardInterrupt
    assert len(rest(subscriber)) == 1


def test_a_restart_of_the_daemon_repeats_no_frame(start_daemon, rng):
    daemon, frames = start_daemon(), python_tools.shared_copy(noise(rng, (6, 5, 9)))
    with gpuimg.Client(daemon.socket, reconnect=PATIENCE_S) as client:
        plan = client.plan("rotate 90", frames)
        channel = plan.channel("restart")
        subscriber = client.subscribe("restart")
        plan.run(frames[:2], out=channel)
        daemon.kill()
        for frame in frames[2:]:
            plan.submit(frame, out=channel)
        daemon.start()
        assert np.array_equal(take(subscriber, 6), turned(frames))
        newest = client.subscribe("restart", latest=True, wait=PATIENCE_S).read(timeout=0)
        assert newest.number == 5


def test_a_forked_child_can_neither_use_nor_end_the_channel(daemon, tmp_path):
    text = """
        import os, sys, gpuimg, numpy as np
        frame = np.ones((2, 3), "u1")
        plan = gpuimg.Client().plan("copy", frame)
        with plan.channel("forked") as channel:
            subscriber = gpuimg.subscribe("forked")
            plan.run(frame, out=channel)
            if not (child := os.fork()):
                assert subscriber.read(timeout=0).number == 0
                try:
                    plan.run(frame, out=channel)
                except ValueError as error:
                    sys.exit("another client or process" not in str(error))
                sys.exit(1)
            assert os.waitpid(child, 0)[1] == 0
            plan.run(frame, out=channel)
        assert [frame.number for frame in subscriber] == [0, 1]
    """
    run_script(daemon, tmp_path, text)


def test_a_script_that_just_exits_publishes_all_and_ends(client, daemon, tmp_path):
    text = """
        import gpuimg, numpy as np
        frame = np.ones((500, 500), "f4")
        plan = gpuimg.Client().plan("bin 100", frame)
        channel = plan.channel("script")
        input()
        for _ in range(10):
            plan.submit(frame, out=channel)
    """
    with script(daemon, tmp_path, text) as process:
        subscriber = client.subscribe("script", wait=PATIENCE_S)
        print(file=process.stdin, flush=True)
    assert rest(subscriber).shape == (10, 5, 5)


def test_mistakes_are_named(client, daemon):
    frame = np.zeros((5, 9), "u1")
    plan = client.plan("copy", frame)
    for frames in (-1, 0, 1):
        with pytest.raises(ValueError, match="at least 2"):
            plan.channel("wrong", frames=frames)
    for output in (-1, 1):
        with pytest.raises(ValueError, match="the chain has 1"):
            plan.channel("wrong", output=output)
    with pytest.raises(gpuimg.Error, match="65536"):
        plan.channel("wrong", frames=(1 << 32) + 4)
    for name in ("", "a/b", "x" * 64, "kamera-é"):
        with pytest.raises(gpuimg.Error, match="name"):
            plan.channel(name)

    with plan.channel("wrong") as channel, gpuimg.Client(daemon.socket) as other:
        with pytest.raises(ValueError, match=r"carries \(5, 9\) uint8, but .* \(9, 5\) uint8"):
            client.run("rotate 90", frame, out=channel)
        with pytest.raises(ValueError, match="another client"):
            other.run("copy", frame, out=channel)
        with fails_as("INVALID", "both"):
            client.run("{ copy ; flip h }", frame, out=(channel, channel))
        with pytest.raises(ValueError, match="one per output"):
            client.plan("{ copy ; flip h }", frame).map([frame], into=channel)
        with pytest.raises(TypeError, match="pickled"):
            pickle.dumps(channel)
        with fails_as("TIMEOUT"):
            client.subscribe("wrong", latest=True).read(timeout=0)
