"""libgpuimg as a program meets it: timeouts, back-pressure, polling, threads, fork and errors."""

import contextlib
import ctypes
import mmap
import os
import select
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import capi
import clients
import harness
from clients import Rotation, paused
from gpuimg import Layout, _native
from operator_tools import fails


@pytest.fixture
def client(daemon):
    with daemon.connect() as connected:
        yield connected


def test_the_example_runs(daemon, build):
    environment = {**os.environ, "GPUIMG_SOCKET": str(daemon.socket)}
    output = subprocess.check_output([build / "examples/camera"], env=environment, text=True)
    assert output == "100 of 100 frames came back turned\n"


def test_the_library_needs_only_libc_and_exports_only_its_api(build):
    def output(*command):
        return subprocess.check_output(command, text=True).splitlines()

    needed = {line.split()[1] for line in output("objdump", "-p", build / "lib/libgpuimg.so")
              if "NEEDED" in line}  # fmt: skip
    assert all(name.startswith(("libc.so", "ld-linux", "libasan", "libubsan")) for name in needed)
    for arguments in (("-D", build / "lib/libgpuimg.so"), ("-g", build / "lib/libgpuimg.a")):
        names = [line.split()[2] for line in output("nm", *arguments) if " T " in line]
        assert "gpuimg_submit" in {name.split("@")[0] for name in names}
        assert all(name.startswith("gpuimg_") for name in names)


def test_no_daemon():
    fails(
        "NO_DAEMON",
        "no daemon answers at /nonexistent/s.*start gpuimgd",
        capi.Client,
        "/nonexistent/s",
    )
    fails("INVALID", "must have 1 to 107 bytes", capi.Client, "x" * 200)


def test_a_full_ring_pushes_back_and_waits_time_out(start_daemon):
    daemon = start_daemon()
    with daemon.connect(depth=3) as client:
        work = Rotation(client, places=5)
        fails("IDLE", "no job is outstanding", client.wait)
        with paused(daemon):
            for place in range(3):
                client.submit(work.job(place), 0)
            fails("FULL", "3 jobs are unfinished", client.submit, work.job(3), 0)
            fails("FULL", "3 jobs are unfinished", client.submit, work.job(3), 30)
            fails("TIMEOUT", "within 30 ms", client.wait, 30)
        # Room comes from jobs finishing, so one thread can submit more than `depth` and then wait.
        client.submit(work.job(3))
        client.submit(work.job(4))
        assert [client.wait().tag for _ in range(5)] == [0, 1, 2, 3, 4]
        assert all(map(work.is_right, range(5)))


def test_a_run_that_times_out_leaves_its_completion(start_daemon):
    daemon = start_daemon()
    with daemon.connect() as client:
        work = Rotation(client)
        with paused(daemon):
            fails("TIMEOUT", "still outstanding", client.run, work.job(tag=7), 20)
        assert client.wait().tag == 7 and work.is_right()


def test_a_late_answer_is_not_taken_for_the_next(start_daemon):
    daemon = start_daemon()
    with daemon.connect(timeout_ms=1500) as client:
        with paused(daemon):
            fails("TIMEOUT", "did not answer", client.plan, "copy", Layout(5, 3, "u8"))
        assert client.plan("transpose", Layout(9, 2, "u8")).outputs == [Layout(2, 9, "u8")]
        assert client.status()["plans"] == 1


def test_nothing_is_written_after_a_disconnect(start_daemon):
    daemon = start_daemon()
    layout = Layout(2048, 2048, "u8")
    size = layout.nbytes(16)
    with open(os.memfd_create("output"), "r+b") as file:
        file.truncate(size)
        output = np.memmap(file, np.uint8)
        with daemon.connect() as client:
            plan = client.plan("convert u8 offset=7", layout)
            job = plan.job(client.buffer(size), client.import_buffer(file.fileno()), frames=16)
            for _ in range(32):
                client.submit(job)
            harness.wait_until(lambda: output[0] == 7, "the jobs are running")
        output[:] = 0
        clients.holdings(daemon)
        assert not output.any()


def test_a_stopped_daemon_does_not_hold_up_a_disconnect(start_daemon):
    daemon = start_daemon()
    client = daemon.connect(timeout_ms=-1)
    with paused(daemon):
        client.close()
    harness.wait_until(lambda: not daemon.status()["clients"], "the daemon has noticed")


def test_run_leaves_other_completions_alone(client):
    work = Rotation(client, places=2)
    client.submit(work.job(0))
    assert client.run(work.job(1)).tag == 1
    assert client.wait().tag == 0
    assert client.poll() is None


def test_the_descriptor_is_readable_exactly_when_there_is_a_completion(client):
    def readable(seconds):
        return bool(select.select([client], [], [], seconds)[0])

    work = Rotation(client, places=3)
    assert not readable(0)
    for _ in range(20):
        for place in range(3):
            client.submit(work.job(place))
        tags = []
        while len(tags) < 3:
            assert readable(harness.PATIENCE_S)
            tags += [done.tag for done in iter(client.poll, None)]
        assert tags == [0, 1, 2]
    client.poll()
    assert not readable(0)


def test_threads_share_a_client(client):
    def worker(index):
        for _ in range(20):
            work = Rotation(client, 30 + index, 20)
            assert client.run(work.job(tag=index)).tag == index and work.is_right()
            for thing in (work.source, work.target, work.plan):
                thing.close()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(worker, range(6)))


def test_destroying_a_buffer_waits_for_its_jobs(client):
    work = Rotation(client, 1500, 1500, frames=8)
    expected = np.rot90(work.source.frames(work.layout, 8), -1, (1, 2)).copy()
    client.submit(work.job())
    work.source.close()
    work.plan.close()
    assert np.array_equal(work.target.frames(work.layout, 8), expected)
    assert client.wait(0).status == 0


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_must_connect_for_itself(daemon, client):
    work = Rotation(client)
    if not (child := os.fork()):
        status = 1
        try:
            fails("FORKED", "connect again in the child", client.submit, work.job())
            work.source.bytes[0] = 123
            client.close()
            with daemon.connect() as own:
                mine = Rotation(own)
                own.run(mine.job())
                status = int(not mine.is_right())
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    client.run(work.job())
    assert work.source.bytes[0] == 123 and work.is_right()


def test_a_camera_drivers_posix_shm_can_be_imported(client, rng):
    frame = rng.integers(0, 256, (48, 64), np.uint8)
    path = f"/dev/shm/camera-{uuid.uuid4()}"
    with open(path, "w+b") as file:
        os.unlink(path)
        file.truncate(frame.size + 100)
        with mmap.mmap(file.fileno(), 0) as theirs:
            source = client.import_buffer(file.fileno())
            fails("INVALID", "holds 3172 bytes", client.import_buffer, file.fileno(), 10**6)
            theirs[100:] = frame.tobytes()
    work = Rotation(client)
    client.run(work.plan.job((source, 100), work.target))
    assert work.target.bytes.tobytes() == np.rot90(frame, -1).tobytes()


def test_bad_jobs_are_refused_with_their_cause(daemon, client):
    plan = client.plan("rotate 90", Layout(8, 4, "u16"))
    a, b = client.buffer(256), client.buffer(64)
    with daemon.connect() as other:
        cases = [
            ("another client", plan.job(a, other.buffer(64))),
            ("output 0 has no buffer", plan.job(a)),
            ("output 1, which the plan does not have", plan.job(a, b, (a, 128))),
            ("the input needs 64 bytes at offset 194", plan.job((a, 194), b)),
            ("output 0 needs 128 bytes at offset 0", plan.job(a, b, frames=2)),
            ("is not a multiple of its 2-byte sample", plan.job((a, 1), b)),
            ("output 0 overlaps the input", plan.job(a, (a, 62))),
            ("output 0: the row stride is 6 bytes", plan.job(a, (b, 0, 6))),
            ("state_in and prior_frames go together", plan.job(a, b, prior_frames=1)),
        ]
        for message, job in cases:
            fails("INVALID", message, client.submit, job)
    fails("LIMIT", "limited to 2147483647 frames", client.submit, plan.job(a, b, frames=2**31))
    assert client.poll() is None
    assert client.run(plan.job(a, (a, 64))).status == 0


def test_sizes_past_the_limits_are_refused_at_once(daemon, client):
    fails("INVALID", "at least 1 byte", client.buffer, 0)
    fails("LIMIT", "over the limit of 1 TiB", client.buffer, 2**41)
    fails("LIMIT", "client_pinned_memory", client.buffer, 2**40)
    fails("LIMIT", "over the limit of 4096", daemon.connect, depth=4097)


def test_structs_from_older_and_newer_programs(client):
    work = Rotation(client)
    job = work.job()
    job.size = _native.Job.frames.offset
    job.frames = 99
    assert client.run(job).status == 0 and work.is_right()
    job.size = 0
    fails("INVALID", r"set it to sizeof\(struct gpuimg_job\)", client.submit, job)

    longer = (ctypes.c_uint8 * (ctypes.sizeof(job) + 8))(*bytes(work.job()))
    newer = _native.Job.from_buffer(longer)
    newer.size = len(longer)
    assert client.run(newer).status == 0
    longer[-1] = 1
    fails("INVALID", "does not know; upgrade", client.submit, newer)


def test_instances_by_number_and_by_load(make_daemon, monkeypatch):
    first, second = make_daemon().start(), make_daemon().start()
    monkeypatch.setenv("GPUIMG_RUNTIME_DIR", str(first.folder))
    fails("NO_DAEMON", "there is no socket in", capi.Client, "@any")
    fails("INVALID", "is not an instance", capi.Client, "@../x")
    for number, instance in enumerate((first, second)):
        (first.folder / f"gpuimg-{number}.sock").symlink_to(instance.socket)
    (first.folder / "gpuimg-2.sock").symlink_to(first.folder / "gone")
    for busy, idle in ((0, second), (1, first)):
        with contextlib.ExitStack() as stack:
            for _ in range(4):
                stack.enter_context(capi.Client(f"@{busy}"))
            assert stack.enter_context(capi.Client("@any")).status()["pid"] == idle.process.pid
        for instance in (first, second):
            clients.holdings(instance)
