"""No legal plan, job or log reader holds up another client, or the daemon's stop."""

import contextlib
import fcntl
import os
import re
import resource
import signal
import threading

import numpy as np
import pytest

import capi
import harness
import wire
from clients import Rotation
from gpuimg import Layout
from operator_tools import fails
from visibility_reference import mask_counts

FAULT_HEIGHT, PIN_HANG_BYTES = 666, 667 << 16
LENS = "undistort 1e6 1e6 1e5 1e5 0.0001 0 0 0"

# Work that has been stopped may use this much more processor time. Left alone it takes minutes.
STOPPING_CPU_S = 15
# A cancelled job ends after its running pass, which AddressSanitizer makes up to 25 times slower.
SANITIZED_STOPPING_CPU_S = 150


@pytest.fixture
def stack():
    with contextlib.ExitStack() as entered:
        yield entered


def assert_serves(daemon, jobs=1):
    with daemon.connect() as client:
        work = Rotation(client, 700, 500, places=4)
        for _ in range(jobs):
            for place in range(4):
                client.submit(work.job(place))
            assert [client.wait().status for _ in range(4)] == [0] * 4
        assert all(map(work.is_right, range(4)))


# ---- Plans and buffers ----


def test_requests_that_take_long_hold_up_no_other(make_daemon, stack):
    daemon = make_daemon(program=harness.FAULTY).start()
    stack.callback(daemon.kill)
    stack.callback(os.close, memory := wire.memfd(PIN_HANG_BYTES))
    for _ in range(20):
        peer = stack.enter_context(wire.Peer(daemon)).hello()
        peer.send(wire.request(wire.BUFFER_ADD, 1, PIN_HANG_BYTES), memory)
    harness.wait_until(lambda: daemon.log.count("hanging") == 20, "all are being worked on")
    assert_serves(daemon)


def test_a_plan_that_would_take_too_long_to_cut_is_refused(daemon):
    chain = " ! ".join([LENS] * 60) + " ! { " + " ; ".join([LENS] * 4) + " }"
    huge = Layout(262144, 262144, "u8")
    with daemon.connect() as client:
        fails("LIMIT", "so many tiles.*split the chain", client.plan, chain, huge)
        assert client.plan(f"{LENS} ! rotate 90", huge).outputs[0].width == huge.height


def test_tables_that_would_be_read_too_often_are_refused(daemon):
    chain = " ! ".join(["flatfield dark=@t flat=@t"] * 64)
    stack = {"t": np.zeros((40, 1024, 1024, 1), np.uint8)}
    with daemon.connect() as client:
        fails("LIMIT", "more than once.*4 GiB", client.plan, chain, Layout(1024, 1024, "u8"), stack)


def test_a_plan_is_abandoned_with_its_client(start_daemon):
    daemon = start_daemon()
    chain, mask = " ! ".join(["badpixels mask=@m"] * 64), np.ones((1, 8192, 8192, 1), np.uint8)
    with daemon.connect(timeout_ms=2000) as client:
        fails("TIMEOUT", "in time", client.plan, chain, Layout.of(mask), {"m": mask})
        harness.wait_until(lambda: daemon.status()["plans"], "the plan is being made")
        before = daemon.cpu_seconds()
    harness.wait_until(lambda: not daemon.status()["plans"], "the plan is dropped")
    assert daemon.cpu_seconds() - before < STOPPING_CPU_S


# ---- Jobs ----


def long_walls(rng):
    ys = rng.integers(900, 1024, (2, 100_000))
    return np.stack([rng.integers(0, 50, 100_000), ys[0], np.full(100_000, 1023), ys[1]], 1)


SWEEP = "beamform fs=20e6 c=1540 pitch=3e-4 x=-2e-2,1e-5,4000 z=1e-3,1e-5,4000 fnumber=0"

# One frame of each takes a processor minutes. Only the first does so on a GPU.
LONG_JOBS = {
    "walls": ("visibility walls=1024x1024", lambda rng: long_walls(rng).astype("i4")),
    "filter": (
        "demodulate fs=20e6 fc=5e6 cutoff=2e4 ! stats",
        lambda _: np.ones((4096, 4096), "i2"),
    ),
    "filter in tiles": (
        " ! ".join(["demodulate fs=20e6 fc=5e6 cutoff=2e4 ! envelope"] * 8),
        lambda _: np.ones((1, 1 << 22), "i2"),
    ),
    "many stages": (
        " ! ".join(["rotate 1 expand=0 interp=cubic"] * 63 + ["histogram"]),
        lambda _: np.ones((5000, 5000), "u1"),
    ),
    "beamform": (SWEEP, lambda _: np.ones((1024, 2048), "i2")),
}


def start_long_jobs(daemon, client, rng, name, count):
    chain, make = LONG_JOBS[name]
    frame = make(rng)[None, :, :, None]
    plan = client.plan(chain, Layout.of(frame))
    source, target = client.buffer(frame.nbytes), client.buffer(plan.outputs[0].nbytes())
    source.frames(Layout.of(frame))[...] = frame
    before = daemon.status()["bytes_up"]
    for _ in range(count):
        client.submit(plan.job(source, target, tag=7))
    harness.wait_until(lambda: daemon.status()["bytes_up"] > before, "they have started")


@pytest.mark.parametrize("name", LONG_JOBS)
def test_long_jobs_let_others_pass_and_stop_when_cancelled(start_daemon, backend, rng, name):
    if backend == "cuda" and name != "walls":
        pytest.skip("a GPU is done with it too soon")
    daemon = start_daemon()
    with daemon.connect() as hog:
        start_long_jobs(daemon, hog, rng, name, 12)
        assert_serves(daemon, 3)
        # Another client's job that also runs in passes.
        other = harness.Runner(daemon)
        with other.client:
            assert mask_counts(other, np.ones((80, 80))).min() == 6400
        assert hog.poll() is None
        before = daemon.cpu_seconds()
        assert hog.cancel(7) == 12
        assert {capi.status_name(hog.wait()) for _ in range(12)} == {"CANCELLED"}
        allowed = SANITIZED_STOPPING_CPU_S if daemon.is_sanitized() else STOPPING_CPU_S
        assert daemon.cpu_seconds() - before < allowed


def test_more_long_clients_than_slots_leave_room_for_short_jobs(start_daemon, stack, rng):
    daemon = start_daemon(slots=3, streams=1)
    hogs = [stack.enter_context(daemon.connect()) for _ in range(2)]
    for hog in hogs:
        start_long_jobs(daemon, hog, rng, "walls", 1)
    for _ in range(2):
        late = stack.enter_context(daemon.connect())
        plan = late.plan("visibility", Layout(300, 300, "u8"))
        late.submit(plan.job(late.buffer(90_000), late.buffer(360_000)))
    assert_serves(daemon)
    assert [hog.poll() for hog in hogs] == [None, None]


def test_a_long_job_is_left_to_the_next_daemon_at_a_stop(start_daemon, rng):
    daemon = start_daemon(drain_timeout_s=1)
    with daemon.connect(reconnect_ms=120_000) as client:
        start_long_jobs(daemon, client, rng, "walls", 1)
        work = Rotation(client)
        client.submit(work.job())
        daemon.stop()
        assert "drain_timeout_s was too short" in daemon.log
        daemon.start()
        harness.wait_until(lambda: client.status()["bytes_up"], "it has started again")
        client.cancel(7)
        assert [capi.status_name(client.wait()) for _ in range(2)] == ["CANCELLED", "OK"]
        assert work.is_right()


def test_long_jobs_that_must_run_alone_after_a_crash_take_turns(make_daemon, stack, rng):
    """A job that really faults is still found among them."""
    environment = {"ASAN_OPTIONS": "handle_segv=0:handle_abort=0"}
    daemon = make_daemon(program=harness.FAULTY, environment=environment)

    def restart():
        assert daemon.process.wait(harness.PATIENCE_S) != 0
        start()
        for hog in hogs:
            hog.status()

    def start():
        daemon.start()
        resource.prlimit(daemon.process.pid, resource.RLIMIT_CORE, (0, 0))

    start()
    hogs = [stack.enter_context(daemon.connect(reconnect_ms=120_000)) for _ in range(2)]
    for hog in hogs:
        start_long_jobs(daemon, hog, rng, "walls", 1)
    daemon.process.send_signal(signal.SIGABRT)
    restart()
    assert_serves(daemon, 3)

    with daemon.connect(reconnect_ms=120_000) as client:
        client.submit(Rotation(client, 32, FAULT_HEIGHT).job())
        restart()
        harness.wait_until(lambda: client.poll() or daemon.process.poll(), "it faults again")
        restart()
        assert capi.status_name(client.wait()) == "DEVICE"
    assert [hog.poll() for hog in hogs] == [None, None]


def test_the_watchdog_is_fed_during_a_long_job(make_daemon, rng):
    daemon = make_daemon(environment={"WATCHDOG_USEC": "4000000"}).start(listen=True)
    with daemon.connect() as client:
        start_long_jobs(daemon, client, rng, "walls", 1)
        with contextlib.suppress(BlockingIOError):
            daemon.notifications.setblocking(False)
            while daemon.notifications.recv(4096):
                pass
        daemon.notifications.settimeout(harness.PATIENCE_S)
        heard = []
        while heard.count(b"WATCHDOG=1") < 3:
            heard.append(daemon.notifications.recv(4096))
            assert len(heard) < 60
        daemon.kill()


# ---- The log ----


@contextlib.contextmanager
def logging_to_a_pipe(daemon):
    """Gives the end of a small pipe that nobody reads yet."""
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    daemon.command[:0] = ["sh", "-c", 'exec "$@" 2>&0', "sh"]
    daemon.start(wait=False, stdin=writer)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        while "ready on" not in pipe.readline():
            assert daemon.process.poll() is None
        yield pipe


def flood(daemon):
    """Makes 150 warnings and as many other lines, which pass any buffer but no limit on rate."""
    for _ in range(150):
        with wire.Peer(daemon) as peer:
            assert peer.ask(wire.request(wire.HELLO, depth=1, name=b"\1" * 63)) == wire.OK
            peer.control.send(b"junk")
            assert peer.is_dropped()


def test_a_log_that_nobody_reads_holds_up_nothing(make_daemon):
    daemon = make_daemon()
    with logging_to_a_pipe(daemon):
        flood(daemon)
        assert_serves(daemon)
        daemon.stop()


def test_a_late_reader_is_told_how_much_it_missed(make_daemon):
    daemon = make_daemon()
    with logging_to_a_pipe(daemon) as pipe:
        flood(daemon)
        lines = []
        reading = threading.Thread(target=lambda: lines.extend(iter(pipe.readline, "")))
        reading.start()

        def count(level):
            return sum(
                int(found[1]) if (found := re.search(r"(\d+) messages were left out", line)) else 1
                for line in list(lines)
                if line.startswith(f"gpuimgd: {level}")
            )

        harness.wait_until(lambda: count("warning:") == 150, "every warning is accounted for")
        daemon.stop()
        reading.join()
    assert any("left out" in line for line in lines)
    assert all(line.startswith("gpuimgd: ") and line.endswith("\n") for line in lines)
