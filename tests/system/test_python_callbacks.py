"""What a camera's callback needs: `submit(timeout=)` and `Job.add_done_callback`."""

import asyncio
import queue
import sys
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuimg
import harness
import python_tools
from clients import paused
from python_tools import fails_as, noise, shared_copy, turned

client = python_tools.client
LONG_S = 3600
FRAME = np.array([[1, 2]], "u1")


@pytest.mark.parametrize("memory", ["ordinary", "new shared", "new strides"])
@pytest.mark.parametrize("outage", ["stopped", "dead"])
def test_a_timeout_of_0_waits_for_nothing(start_daemon, rng, memory, outage):
    """Each job needs something of the daemon, which is away until all have been submitted."""
    daemon, frames, camera = start_daemon(), noise(rng, (4, 5, 6)), np.zeros((5, 6), "u1")
    wide = shared_copy(np.tile(frames, 2))

    def acquire(number):
        camera[...] = frames[number]
        return {"ordinary": camera, "new shared": shared_copy(camera)}.get(
            memory, wide[number, :, :6]
        )

    with gpuimg.Client(daemon.socket, depth=3, timeout=LONG_S, reconnect=LONG_S) as client:
        plan = client.plan("rotate 90", camera)
        with paused(daemon):
            if outage == "dead":
                daemon.kill()
            jobs = [plan.submit(acquire(number), timeout=0) for number in range(3)]
            for timeout in (0, 0.01):
                with fails_as("FULL", "3 jobs are unfinished"):
                    plan.submit(acquire(3), timeout=timeout)
            assert not any(job.done() for job in jobs) and jobs[0].times is None
        if outage == "dead":
            daemon.start()
        jobs.append(plan.submit(acquire(3), timeout=LONG_S))
        assert_array_equal([job.result() for job in jobs], turned(frames))
        assert sorted(jobs, key=lambda job: job.times[0]) == jobs


def test_finished_jobs_make_room_though_nobody_has_waited_for_them(start_daemon):
    daemon = start_daemon()
    with gpuimg.Client(daemon.socket, depth=1) as client:
        plan = client.plan("flip h", FRAME)
        plan.submit(FRAME)

        def try_to_submit():
            try:
                return plan.submit(FRAME + 2, timeout=0)
            except gpuimg.Error as error:
                assert error.name == "FULL"

        assert harness.wait_until(try_to_submit, "there is room").result().tolist() == [[4, 3]]
        for timeout in (-1, float("nan")):
            with pytest.raises(ValueError, match="timeout"):
                plan.submit(FRAME, timeout=timeout)


@pytest.mark.parametrize("way", ["cancel", "task", "close"])
def test_a_job_that_the_daemon_does_not_have_yet_can_be_stopped(start_daemon, way):
    daemon, out = start_daemon(), np.zeros_like(FRAME)

    async def cancel_task(job):
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(job, 0.01)

    with gpuimg.Client(daemon.socket, timeout=0.5 if way == "close" else LONG_S) as client:
        plan = client.plan("flip h", FRAME)
        with paused(daemon):
            jobs = [plan.submit(FRAME, out=out, timeout=0) for _ in range(2)]
            for job in jobs:
                if way == "cancel":
                    assert job.cancel()
                elif way == "task":
                    asyncio.run(cancel_task(job))
            if way == "close":
                client.close()
        with fails_as("CANCELLED"):
            jobs[1].result()
        assert way == "close" or plan.submit(FRAME).result().tolist() == [[2, 1]]
        assert jobs[0].done() and not out.any()


def test_a_failure_on_the_way_to_the_daemon_becomes_the_jobs(start_daemon):
    with gpuimg.Client(start_daemon(client_pinned_memory="1M").socket) as client:
        large = np.zeros((2048, 1024), "u1")
        job = client.plan("copy", large).submit(large, timeout=0)
        with fails_as("LIMIT", "client_pinned_memory"):
            job.result()
        assert job.done() and job.times is None and not job.cancel()
        assert client.plan("flip h", FRAME).submit(FRAME).result().tolist() == [[2, 1]]


@pytest.mark.parametrize("timeout", [None, LONG_S])
def test_callbacks_come_once_and_in_order_with_nobody_waiting(daemon, rng, timeout):
    frames, results = noise(rng, (300, 5, 6)), queue.SimpleQueue()
    with gpuimg.Client(daemon.socket, depth=4) as client:
        plan = client.plan("rotate 90", frames)
        for frame in frames:
            plan.submit(frame, timeout=timeout).add_done_callback(
                lambda job: results.put(job.result(0))
            )
        assert_array_equal(
            [results.get(timeout=harness.PATIENCE_S) for _ in frames], turned(frames)
        )
    assert results.empty()


def test_a_finished_jobs_callback_is_called_at_once(client):
    job, threads = client.plan("copy", FRAME).submit(FRAME), []
    job.result()
    for _ in range(2):
        job.add_done_callback(lambda _: threads.append(threading.get_ident()))
    assert threads == [threading.get_ident()] * 2
    with pytest.raises(TypeError, match="give a function"):
        job.add_done_callback(None)


def test_callbacks_hear_of_failures_and_may_fail_or_submit(client, daemon, caplog):
    plan, heard = client.plan("flip h", FRAME), queue.SimpleQueue()

    def report(job):
        try:
            heard.put(plan.run(job.result()).tolist())
        except gpuimg.Error as error:
            heard.put(error.name)

    with paused(daemon):
        good, late = plan.submit(FRAME, timeout=0), plan.submit(FRAME, deadline=0, timeout=0)
        for callback in (lambda _: 1 / 0, sys.exit, report):
            good.add_done_callback(callback)
        late.add_done_callback(report)
    assert [heard.get(timeout=harness.PATIENCE_S) for _ in range(2)] == [[[1, 2]], "EXPIRED"]
    assert "ZeroDivisionError" in caplog.text


def test_closing_the_client_calls_the_callbacks(start_daemon):
    daemon, heard = start_daemon(), queue.SimpleQueue()
    client = gpuimg.Client(daemon.socket, timeout=1)
    plan = client.plan("copy", FRAME)
    plan.run(FRAME)
    with paused(daemon):
        plan.submit(FRAME).add_done_callback(heard.put)
        client.close()
        with fails_as("CANCELLED", "closed"):
            heard.get(timeout=harness.PATIENCE_S).result()
