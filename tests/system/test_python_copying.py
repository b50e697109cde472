"""Large ordinary arrays, which several threads copy to and from shared memory."""

import asyncio
import os
import pickle
import textwrap

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuimg
import python_tools
from gpuimg import _copying, _plan, _program
from python_tools import fails_as, noise, run_script, turned

client = python_tools.client

SHAPE = (701, 900)
PROLOGUE = f"""
import os, pathlib, signal, time, numpy as np, gpuimg, harness
frame = np.random.default_rng(0).integers(0, 256, {SHAPE}, "u1")
expected = np.rot90(frame, -1)

def workers():
    found = []
    for task in pathlib.Path("/proc/self/task").iterdir():
        try:
            lines = (task / "status").read_text().splitlines()
        except OSError:  # that thread has ended
            continue
        if lines[0].endswith("gpuimg-copy"):
            found.append(dict(line.split(":\\t", 1) for line in lines))
    return found

def rotate():
    result = gpuimg.run("rotate 90", frame)
    assert np.array_equal(result, expected)
    return result
"""


@pytest.fixture(autouse=True)
def four_threads(monkeypatch):
    """A small machine would otherwise have one."""
    monkeypatch.setenv("GPUIMG_COPY_THREADS", "4")
    _copying._threads.cache_clear()
    yield
    _copying._threads.cache_clear()


def run_program(daemon, folder, text):
    run_script(daemon, folder, PROLOGUE + textwrap.dedent(text))


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
@pytest.mark.parametrize(
    "view",
    [
        lambda a: a,
        np.asfortranarray,
        lambda a: a[::-1, 3:-2, 5:-1],
        lambda a: a[..., ::-1],
        lambda a: a[:, ::2, 1::2],
        lambda a: np.broadcast_to(a[:1], a.shape),
        lambda a: a.astype(a.dtype.newbyteorder()),
    ],
    ids=["dense", "fortran", "window", "bgr", "steps", "repeated", "swapped"],
)
def test_any_view_goes_to_several_outputs(client, rng, dtype, view):
    frames = view(noise(rng, (3, 500, 480, 3), dtype))
    flipped, rotated = client.run("{ flip h ; rotate 90 }", frames)
    assert np.array_equal(flipped, frames[:, :, ::-1])
    assert np.array_equal(rotated, np.rot90(frames, -1, (1, 2)))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("window", [np.s_[1:901, 2:703], np.s_[899::-1, :1402:2]], ids=str)
def test_only_the_samples_of_out_are_written(client, rng, order, window):
    frame, canvas = noise(rng, SHAPE), np.zeros((902, 1500), "u1", order)
    expected = canvas.copy()
    expected[window] = turned(frame)
    client.run("rotate 90", frame, out=canvas[window])
    assert np.array_equal(canvas, expected)


def test_every_way_to_run_copies_its_input_at_once(client, rng):
    frames, camera = noise(rng, (6, *SHAPE)), np.zeros(SHAPE, "u1")
    plan = client.plan("rotate 90", camera)

    def acquire():
        for frame in frames:
            camera[...] = frame
            yield camera

    async def stream():
        return [result async for result in plan.map_async(frames)]

    jobs = [plan.submit(frame) for frame in acquire()]
    for results in ([j.result() for j in jobs], list(plan.map(acquire())), asyncio.run(stream())):
        assert np.array_equal(results, turned(frames))


def test_results_are_private_and_take_no_quota(start_daemon, rng):
    daemon, frames = start_daemon(client_pinned_memory="4M"), noise(rng, (20, *SHAPE))
    with gpuimg.Client(daemon.socket) as brief:
        results = [brief.run("rotate 90", frame) for frame in frames]
    daemon.stop()
    assert np.array_equal(pickle.loads(pickle.dumps(results)), turned(frames))
    last = results.pop()
    assert last.flags.owndata and last.flags.writeable and not gpuimg.is_shared(last)
    last.resize(10, refcheck=False)
    assert_array_equal(last, turned(frames[-1])[0, :10])


def test_idle_staging_gives_way_to_whatever_needs_its_quota(start_daemon, rng):
    with gpuimg.Client(start_daemon(client_pinned_memory="4M").socket) as limited:
        for rows in (2048, 1024, 100, 2048):
            frame = noise(rng, (rows, 1024))
            assert np.array_equal(limited.run("flip v", frame), frame[::-1])
        limited.pin(camera := gpuimg.shared_array(4 << 20, "u1"))
        assert limited.status()["pinned_bytes"] == camera.nbytes


@pytest.mark.parametrize("batches", [1, 2, 3])
def test_a_long_stack_needs_quota_for_only_one_batch(start_daemon, rng, monkeypatch, batches):
    monkeypatch.setattr(_plan, "BATCH_BYTES", 1 << 20)
    frames = noise(rng, (42, 256, 512))
    with gpuimg.Client(start_daemon(client_pinned_memory=f"{batches}M").socket) as limited:
        plan = limited.plan("rotate 90", frames)
        assert np.array_equal(plan.run(frames), turned(frames))
        assert np.array_equal(asyncio.run(plan.run_async(frames)), turned(frames))
        with fails_as("LIMIT", "client_pinned_memory"):
            plan.submit(frames)


@pytest.mark.parametrize(
    ("chain", "samples"),
    [
        ("crop 7 5 30 20", 30 * 20),
        ("CROP h=20 w=30 y=5 x=7 ! resize 77 51", 30 * 20),
        ("crop 50 41 30 20 ! { rotate 10 ; stats }", 30 * 20),
        ("{ crop 2 30 10 10 ; crop 20 4 6 6 ! flip h }", 24 * 36),
        ("{ crop 2 30 10 10 ; flip h }", 80 * 61),
        ("flip h ! crop 7 5 30 20", 80 * 61),
    ],
)
@pytest.mark.parametrize("shape", [(61, 80), (2, 61, 80, 3)])
def test_only_what_a_leading_crop_reads_is_copied(client, rng, monkeypatch, chain, samples, shape):
    frames, shared, sizes = noise(rng, shape, "u2"), gpuimg.shared_array(shape, "u2"), []
    shared[...] = frames
    expected = client.run(chain, shared)
    client.run("copy", ~frames)  # which leaves other samples in the staging memory

    def copy_samples(to, source):
        sizes.append(source[0, ..., 0].size)
        _copying.copy_samples(to, source)

    monkeypatch.setattr(_program, "copy_samples", copy_samples)
    np.testing.assert_equal(client.run(chain, frames), expected)
    assert sizes == [samples]


def test_a_leading_crop_of_any_kind_of_frame(client, rng):
    frame = noise(rng, (61, 80), "i2")
    for kind in (">i2", "i8", "c8"):
        result = client.run("crop 7 5 30 20", frame.astype(kind))
        assert_array_equal(result[..., 0] if kind == "c8" else result, frame[5:25, 7:37])
    packed = gpuimg.Layout(2, 2, "Mono12p")
    assert client.run("crop 1 1 1 1", b"\0\0\0\xbc\x3a\x12", layout=packed).tolist() == [[0x123]]


def test_a_fork_shares_no_result_and_meets_no_thread(daemon, tmp_path):
    """Python 3.12 warns about a fork with threads, and a warning fails the script."""
    text = """
        ours, theirs, (wait, go) = rotate(), rotate(), os.pipe()
        harness.wait_until(lambda: len(workers()) == 3, "they have their names")
        if os.fork() == 0:
            theirs[...] = 0
            os.read(wait, 1)
            assert np.array_equal(ours, expected)
            rotate()
            harness.wait_until(lambda: len(workers()) == 3, "the child has its own")
            raise SystemExit
        harness.wait_until(lambda: not workers(), "they have ended")
        ours[...] = 0
        os.write(go, b"x")
        assert os.wait()[1] == 0 and np.array_equal(theirs, expected)
        rotate()
    """
    run_program(daemon, tmp_path, text)


def test_a_fork_may_come_while_another_thread_copies(daemon, tmp_path):
    text = """
        import threading, warnings
        from concurrent.futures import ThreadPoolExecutor
        from gpuimg._copying import copy_samples
        warnings.simplefilter("ignore", DeprecationWarning)  # about forking with threads
        stop = threading.Event()

        def keep_copying():
            while not stop.is_set():
                copy_samples(to := np.zeros(expected.shape, "u1"), expected)
                assert np.array_equal(to, expected)

        with ThreadPoolExecutor(1) as other:
            copying = other.submit(keep_copying)
            try:
                for _ in range(10):
                    if os.fork() == 0:
                        os._exit(not rotate().any())
                    assert os.wait()[1] == 0
            finally:
                stop.set()
            copying.result()
    """
    run_program(daemon, tmp_path, text)


def test_idle_threads_sleep_and_take_no_signals(daemon, tmp_path):
    text = """
        rotate()
        harness.wait_until(lambda: [w["State"][0] for w in workers()] == ["S"] * 3, "they sleep")
        before = [w["voluntary_ctxt_switches"] for w in workers()]
        time.sleep(0.2)
        assert [w["voluntary_ctxt_switches"] for w in workers()] == before
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM):
            assert all(int(w["SigBlk"], 16) >> (number - 1) & 1 for w in workers())
    """
    run_program(daemon, tmp_path, text)


def test_threads_follow_the_callers_cores(daemon, tmp_path):
    text = """
        rotate()
        core = max(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [core])
        rotate()
        harness.wait_until(
            lambda: [w["Cpus_allowed_list"] for w in workers()] == [str(core)] * 3, "they moved"
        )
    """
    run_program(daemon, tmp_path, text)


@pytest.mark.parametrize("cores", [1, 2, 4, 6])
def test_by_default_a_copy_takes_half_of_the_cores(daemon, tmp_path, monkeypatch, cores):
    if len(os.sched_getaffinity(0)) < cores:
        pytest.skip(f"this machine has fewer than {cores} cores")
    monkeypatch.delenv("GPUIMG_COPY_THREADS")
    text = f"""
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:{cores}])
        rotate()
        time.sleep(0.1)
        harness.wait_until(lambda: len(workers()) == {max(cores // 2 - 1, 0)}, "that many exist")
    """
    run_program(daemon, tmp_path, text)


def test_interrupts_at_random_moments_leave_out_alone(daemon, tmp_path):
    text = """
        import random
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        plan, out = gpuimg.Client().plan("copy", frame), np.zeros_like(frame)
        for _ in range(100):
            try:
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 3e-3))
                while True:
                    plan.run(frame, out=out)
            except KeyboardInterrupt:
                out[...] = 0
            assert np.array_equal(plan.run(frame), frame) and not out.any()
    """
    run_program(daemon, tmp_path, text)


@pytest.mark.parametrize("text", ["0", "65", "-1", "many"])
def test_a_bad_number_of_threads_is_named(client, monkeypatch, text):
    monkeypatch.setenv("GPUIMG_COPY_THREADS", text)
    with pytest.raises(ValueError, match=f"GPUIMG_COPY_THREADS is '{text}'.* 1 to 64"):
        client.run("copy", np.zeros(SHAPE, "u1"))
