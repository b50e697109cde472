"""Jobs that wait for each other: `after=`, and running plans."""

import asyncio
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuimg
import harness
import python_tools
from clients import paused
from python_tools import cropped, fails_as, noise, run_script, shared_copy, turned

client = python_tools.client

SIDE = 8
BETWEEN = {  # what the first job writes, and what the second reads
    "ordinary": (np.zeros, np.s_[:], np.s_[:]),
    "shared": (gpuimg.shared_array, np.s_[:], np.s_[:]),
    "written by a copy": (gpuimg.shared_array, np.s_[::-1], np.s_[:]),
    "read by a copy": (gpuimg.shared_array, np.s_[:], np.s_[::-1]),
}


@pytest.mark.parametrize("timeout", [None, 0])
@pytest.mark.parametrize("named", ["the writer", "a later job"])
@pytest.mark.parametrize("between", BETWEEN)
def test_a_job_reads_what_an_earlier_one_writes(client, rng, between, named, timeout):
    make, written, read = BETWEEN[between]
    middle, frames = make((SIDE, SIDE), "u1"), noise(rng, (4, SIDE, SIDE))
    rotate, flip = (client.plan(chain, middle) for chain in ("rotate 90", "flip h"))
    for frame in frames:
        first = rotate.submit(frame, out=middle[written], timeout=timeout)
        if named == "a later job":
            first = rotate.submit(frame, timeout=timeout)
        second = flip.submit(middle[read], after=first, timeout=timeout)
        assert_array_equal(second.result(), turned(frame)[written][read][:, ::-1])


def test_a_late_copy_does_not_overwrite_a_later_result(client, rng):
    frames, out = shared_copy(noise(rng, (2, SIDE, SIDE))), gpuimg.shared_array((SIDE, SIDE), "u1")
    plan = client.plan("copy", out)
    plan.run(frames[0], out=out), plan.run(frames[0])
    jobs = client.status()["jobs"]
    plan.submit(frames[1], out=out, after=plan.submit(frames[0], out=out[::-1]))
    harness.wait_until(lambda: client.status()["jobs"] == jobs + 2, "both have run")
    plan.run(frames[0])
    assert_array_equal(out, frames[1])


@pytest.mark.parametrize("kill", [False, True])
def test_a_pipeline_is_queued_without_the_daemon(start_daemon, rng, kill):
    daemon, frames = start_daemon(), shared_copy(noise(rng, (6, SIDE, SIDE)))
    with gpuimg.Client(daemon.socket, reconnect=3600) as client:
        rotate, flip = (client.plan(chain, frames) for chain in ("rotate 90", "flip h"))
        middle, out, job = rotate.device_output(), flip.shared_output(6), None
        client.pin(frames)
        with paused(daemon):
            for frame, result in zip(frames, out, strict=True):
                job = rotate.submit(frame, out=middle, after=job)
                job = flip.submit(middle, out=result, after=job)
            if kill:
                daemon.kill()
        if kill:
            daemon.start()
        job.result()
        assert_array_equal(out, turned(frames)[..., ::-1])


@pytest.mark.parametrize("when", ["unfinished", "collected", "long ago"])
@pytest.mark.parametrize("make", [np.zeros, gpuimg.shared_array])
def test_a_failure_is_passed_on(client, when, make):
    frame, middle, out = shared_copy(np.ones((2, 2), "u1")), make((2, 2), "u1"), make((2, 2), "u1")
    plan = client.plan("copy", frame)
    first = plan.submit(frame, out=middle, deadline=0)
    for _ in range({"unfinished": 0, "collected": 1, "long ago": 4100}[when]):
        plan.run(frame)
    second = plan.submit(middle, after=first)
    third = plan.submit(frame, out=out, after=second)
    for job, name in ((third, "DEPENDENCY"), (second, "DEPENDENCY"), (first, "EXPIRED")):
        with fails_as(name):
            job.result()
    assert not out.any() and plan.run(frame).all()


def test_a_success_of_long_ago_holds_nothing_up(client):
    plan = client.plan("flip h", [[1, 2]])
    first = plan.submit([[1, 2]])
    for _ in range(4100):
        plan.run([[1, 2]])
    assert plan.submit([[3, 4]], after=first).result().tolist() == [[4, 3]]
    with pytest.raises(TypeError, match="give the Job"):
        plan.submit([[3, 4]], after=1)


def test_the_earlier_job_may_be_another_clients_or_have_several_stacks(client, daemon, rng):
    volumes, middle = noise(rng, (3, 2, 6, 12)), gpuimg.shared_array((3, 2, 3, 5), "u1")
    crop = client.plan("crop $x 1 5 3", volumes, axes="nnhw")
    with gpuimg.Client(daemon.socket) as other:
        for x, reader in enumerate((client, other)):
            flip = reader.plan("flip v", middle, axes="nnhw")
            first = crop.submit(volumes, values={"x": x}, out=middle)
            assert_array_equal(
                flip.submit(middle, after=first).result(), cropped(volumes, x)[:, :, ::-1]
            )
            first = crop.submit(volumes, values={"x": [[9], [0], [0]]}, out=middle)
            with fails_as("DEPENDENCY", "frame 0: "):
                flip.submit(middle, after=first).result()


@pytest.mark.parametrize("mode", ["max", "min", "sum", "mean"])
def test_a_running_plan_combines_all_its_frames_so_far(client, rng, mode):
    frames = noise(rng, (12, 5, 6), "u2")
    plan = client.plan(f"rotate 90 ! {{ copy ; project {mode} }}", frames)
    running = plan.running()
    jobs = [running.submit(frames[0]), running.submit(frames[1:4], timeout=0)]
    results = [running.run(frames[4]), *running.map([frames[5], frames[6:9], frames[9]])]
    results.append(asyncio.run(running.run_async(frames[10:])))
    results = [job.result() for job in jobs] + results
    for (_, total), count in zip(results, (1, 4, 5, 6, 9, 10, 12), strict=True):
        assert_array_equal(total, getattr(turned(frames[:count]), mode)(0).astype(total.dtype))
    assert_array_equal(results[1][0], turned(frames[1:4]))
    for fresh in (plan, running.running()):
        assert_array_equal(fresh.run(frames[3])[1], turned(frames[3]))


def test_running_totals_survive_a_kill(start_daemon, rng):
    daemon, frames = start_daemon(), noise(rng, (40, 50, 60), "f4")
    with gpuimg.Client(daemon.socket, reconnect=3600) as client:
        plan = client.plan("project mean", frames)
        running = plan.running()
        for number, frame in enumerate(frames):
            job = running.submit(frame, timeout=0)
            if number % 15 == 10:
                daemon.kill()
                daemon.start()
        assert_array_equal(job.result(), plan.run(frames), strict=True)


def test_threads_may_share_a_running_plan(client, rng):
    frames = noise(rng, (200, 5, 6))
    running = client.plan("project sum", frames).running()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(running.run, frames[1:]))
    assert_array_equal(running.run(frames[0]), frames.sum(0))


def test_a_running_plan_never_passes_over_a_failed_job(client, rng):
    frames = noise(rng, (3, 6, 12))
    running = client.plan("crop $x 1 5 3 ! project sum", frames).running()
    running.run(frames, values={"x": 0})
    with pytest.raises(ValueError, match="needs a value"):
        running.submit(frames)
    assert_array_equal(running.run(frames, values={"x": 0}), 2 * cropped(frames, 0).sum(0))
    with fails_as("VALUE", "^frame 7: "):
        running.run(frames, values={"x": [0, 9, 0]})
    for _ in range(2):
        with fails_as("DEPENDENCY", "^the job that it waits for failed: frame 7: "):
            running.run(frames, values={"x": 0})


def test_what_a_running_plan_refuses(client, daemon, tmp_path):
    with pytest.raises(ValueError, match="combines no frames"):
        client.plan("project max axis=y", [[1]]).running()
    volumes = np.zeros((2, 2, 2, 2), "u1")
    running = client.plan("project max", volumes, axes="nnhw").running()
    with pytest.raises(ValueError, match="one stack at a time"):
        running.run(volumes)
    with pytest.raises(TypeError, match="running plan cannot be pickled"):
        pickle.dumps(running)
    text = """
        import os, warnings, gpuimg, pytest
        warnings.simplefilter("ignore", DeprecationWarning)  # about forking with threads
        running = gpuimg.Client().plan("project sum", [[1]]).running()
        running.run([[1]])
        if os.fork() == 0:
            with pytest.raises(ValueError, match="another process"):
                running.run([[10]])
            raise SystemExit
        assert os.wait()[1] == 0 and running.run([[2]]) == 3
    """
    run_script(daemon, tmp_path, text)
