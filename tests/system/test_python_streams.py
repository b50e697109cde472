"""Pipelined iteration, asyncio, and both over a daemon's restart."""

import asyncio
import itertools
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clients
import gpuimg
import python_tools
from gpuimg import _plan
from python_tools import fails_as, noise, turned

client, default_socket = python_tools.client, python_tools.default_socket


def collect(plan, source, **options):
    return [result.copy() for result in plan.map(source, **options)]


def collect_async(plan, source, **options):
    async def main():
        return [result.copy() async for result in plan.map_async(source, **options)]

    return asyncio.run(main())


@pytest.mark.parametrize("way", [collect, collect_async])
@pytest.mark.parametrize("into", ["new", "shared"])
@pytest.mark.parametrize("depth", [1, 3])
def test_a_camera_may_reuse_a_ring_as_long_as_the_depth(client, rng, way, into, depth):
    frames, ring = noise(rng, (40, 90, 70)), gpuimg.shared_array((depth, 90, 70), "u1")

    def camera():
        for frame, slot in zip(frames, itertools.cycle(ring)):
            slot[...] = frame
            yield slot

    plan = client.plan("rotate 90", frames)
    assert_array_equal(way(plan, camera(), depth=depth, into=into), turned(frames))


@pytest.mark.parametrize("way", [collect, collect_async])
@pytest.mark.parametrize("into", ["new", "shared"])
def test_a_stream_may_mix_frames_and_stacks_or_be_empty(client, rng, way, into):
    frames = noise(rng, (6, 5, 7))
    plan, items = client.plan("rotate 90", frames), [frames[0], frames, frames[:1], frames[3]] * 2
    for result, item in zip(way(plan, items, depth=3, into=into), items, strict=True):
        assert_array_equal(result, turned(item), strict=True)
    assert way(plan, [], into=into) == []


def test_map_has_depth_jobs_in_progress_and_no_more(client, daemon, rng):
    frames, taken = noise(rng, (9, 5, 6)), []
    plan = client.plan("rotate 90", frames)
    for warm in [plan.submit(frame) for frame in frames]:
        warm.result()

    def camera():
        with clients.paused(daemon):
            yield from frames[:3]
        for frame in frames[3:]:
            taken.append(frame)
            yield frame

    for index, result in enumerate(plan.map(camera(), depth=4)):
        assert 3 + len(taken) <= index + 4
        assert_array_equal(result, turned(frames[index]))
    assert index == 8


def test_new_results_can_be_kept_and_branches_come_as_tuples(client, rng):
    frames = noise(rng, (9, 5, 6))
    plan = client.plan("{ rotate 90 ; flip v }", frames)
    rotated, flipped = zip(*plan.map(frames, depth=2), strict=True)
    assert_array_equal(rotated, turned(frames))
    assert_array_equal(flipped, frames[:, ::-1])


@pytest.mark.parametrize("fault", ["source", "frame"])
def test_results_before_a_failure_are_delivered(client, rng, fault):
    frames, got = noise(rng, (3, 5, 6)), []
    plan = client.plan("rotate 90", frames)

    def camera():
        yield from frames
        if fault == "source":
            raise ValueError("the camera lost its shape")
        yield frames[0].T

    async def main():
        async for result in plan.map_async(camera(), depth=8):
            got.append(result)

    with pytest.raises(ValueError, match="shape"):
        for result in plan.map(camera(), depth=8):
            got.append(result)
    with pytest.raises(ValueError, match="shape"):
        asyncio.run(main())
    assert_array_equal(got, [*turned(frames)] * 2)


def test_bad_stream_options_are_refused_at_once(client):
    plan = client.plan("copy", [[1]])
    for call in (plan.map, plan.map_async):
        with pytest.raises(ValueError, match="depth"):
            call([], depth=0)
        with pytest.raises(ValueError, match="new, shared, device"):
            call([], into="gpu")


def test_many_tasks_each_get_their_own_result(default_socket, rng, monkeypatch):
    monkeypatch.setattr(_plan, "BATCH_BYTES", 4096)
    inputs = [*noise(rng, (150, 5, 6)), noise(rng, (100, 20, 30))]

    async def main():
        with fails_as("CHAIN"):
            await gpuimg.run_async("rotate", inputs[0])
        return await asyncio.gather(*(gpuimg.run_async("rotate 90", each) for each in inputs))

    for result, frames in zip(asyncio.run(main()), inputs, strict=True):
        assert_array_equal(result, turned(frames))


def test_the_loop_runs_during_a_wait_and_a_timeout_cancels(client, daemon, rng):
    frame = noise(rng, (5, 6))
    plan, out = client.plan("rotate 90", frame), np.zeros((6, 5), "u1")
    for warm in [plan.submit(frame) for _ in range(3)]:
        warm.result()

    async def main():
        with clients.paused(daemon):
            kept, dropped = asyncio.ensure_future(plan.run_async(frame)), plan.submit(frame)
            for slow in (dropped, plan.run_async(frame, out=out)):
                with pytest.raises(asyncio.TimeoutError):
                    await asyncio.wait_for(slow, 0.1)
            assert not kept.done()
        assert_array_equal(await kept, turned(frame))
        with fails_as("CANCELLED"):
            await dropped

    asyncio.run(main())
    plan.run(frame)
    assert not out.any()


def test_an_async_result_does_not_wait_for_the_next_frame(client, rng):
    frames = noise(rng, (5, 5, 6))
    plan = client.plan("rotate 90", frames)

    async def main():
        answered = asyncio.Semaphore(0)

        async def camera():
            for frame in frames:
                yield frame
                await answered.acquire()

        async for result in plan.map_async(camera()):
            yield result
            answered.release()

    async def gather():
        return [result async for result in main()]

    assert_array_equal(asyncio.run(gather()), turned(frames))


def test_closing_the_client_wakes_its_tasks(client, daemon):
    plan = client.plan("copy", [[1]])
    plan.run([[1]])

    async def main():
        with clients.paused(daemon), fails_as("CANCELLED", "closed"):
            asyncio.get_running_loop().call_later(0.05, client.close)
            await plan.submit([[1]])

    asyncio.run(main())


def test_streams_go_on_over_a_restart_and_a_client_returns_after_a_loss(start_daemon, rng):
    daemon = start_daemon()
    frames, table = gpuimg.shared_array((30, 40, 50), "u1"), noise(rng, 256)
    frames[...] = noise(rng, frames.shape)

    def camera():
        yield from frames[:10]
        daemon.kill()
        # From another thread, since a job that needs a new buffer waits for the daemon.
        restart = threading.Timer(0.1, daemon.start, kwargs={"wait": False})
        restart.start()
        yield frames[10]
        restart.join()
        yield from frames[11:]

    with gpuimg.Client(daemon.socket, reconnect=60) as patient:
        plan = patient.plan("lut table=@t ! rotate 90", frames, tables={"t": table})
        for way in (collect, collect_async):
            assert_array_equal(way(plan, camera(), depth=12), turned(table[frames]))

    with gpuimg.Client(daemon.socket, reconnect=0) as hasty:
        plan = hasty.plan("lut table=@t", frames, tables={"t": table})
        plan.run(frames)
        daemon.kill()
        with fails_as("DISCONNECTED"):
            plan.run(frames)
        with fails_as("NO_DAEMON"):
            plan.run(frames)
        daemon.start()
        assert_array_equal(plan.run(frames), table[frames])
