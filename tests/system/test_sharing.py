"""Sharing one device: limits, shortages, priorities, fairness, deadlines and cancellation."""

import contextlib
import grp
import os
import re
import resource
from pathlib import Path

import numpy as np
import pytest

import capi
import clients
import gpuimg
import harness
import wire
from clients import Rotation, paused
from gpuimg import Layout
from operator_tools import NOBODY, connect_as, eventually, fails, needs_root, reload

MIB = 1 << 20
TABLE = {"t": np.zeros((1, 256, 512, 2), np.float32)}

# Each takes 1 MiB, the 2 MiB that device memory comes in, or one plan.
TAKERS = {
    "pinned_memory": lambda client: client.buffer(MIB),
    "device_memory": lambda client: client.device_buffer(1),
    "table_memory": lambda client: client.plan("remap map=@t", Layout(8, 8, "u8"), TABLE),
    "plans": lambda client: client.plan("copy", Layout(8, 8, "u8")),
}


@pytest.fixture
def stack():
    with contextlib.ExitStack() as entered:
        yield entered


# ---- Limits ----


@pytest.mark.parametrize("kind", TAKERS)
def test_each_limit_is_refused_with_its_key(start_daemon, stack, kind):
    unit, take = {"plans": 1, "device_memory": 2 * MIB}.get(kind, MIB), TAKERS[kind]
    daemon = start_daemon(**{f"client_{kind}": 2 * unit, f"user_{kind}": 3 * unit})
    first, second = (stack.enter_context(daemon.connect()) for _ in range(2))
    held = [take(first), take(first)]
    fails("LIMIT", f"client_{kind} is .*gpuimgd.conf", take, first)
    take(second)
    fails("LIMIT", f"user_{kind} is .*gpuimgd.conf", take, second)
    if os.geteuid() == 0:
        take(stack.enter_context(connect_as(daemon, NOBODY, os.getegid())))

    held.pop().close()
    take(second)
    fails("LIMIT", f"user_{kind}", take, first)
    second.close()
    take(first)


def test_tables_that_the_daemon_computes_count_too(start_daemon):
    with start_daemon(client_table_memory=0).connect() as client:
        chain = "demodulate fs=20e6 fc=5e6 t0=0 cutoff=2e6"
        fails("LIMIT", "client_table_memory", client.plan, chain, Layout(512, 8, "i16"))
        assert client.status()["plans"] == 0


@pytest.mark.parametrize("key", ["max_connections", "user_connections"])
def test_too_many_connections(start_daemon, stack, key):
    daemon = start_daemon(**{key: 2})
    first, second = (stack.enter_context(daemon.connect()) for _ in range(2))
    fails("LIMIT", f"raise {key} in gpuimgd.conf", daemon.connect)
    assert first.status()["refused_connections"] == 1
    assert f"refused pid {os.getpid()}, uid {os.geteuid()}" in daemon.log
    second.close()
    stack.enter_context(daemon.connect())
    if os.geteuid() == 0 and key == "user_connections":
        stack.enter_context(connect_as(daemon, NOBODY, os.getegid()))


def test_a_client_that_has_disconnected_leaves_room_at_once(start_daemon):
    daemon = start_daemon(max_connections=1, user_pinned_memory=2 * MIB, user_plans=1)
    for _ in range(50):
        with daemon.connect() as client:
            client.submit(Rotation(client, 1024, 1024).job())
    assert "refused" not in daemon.log


def test_a_lower_limit_takes_nothing_away(start_daemon):
    daemon = start_daemon()
    with daemon.connect() as client:
        work = Rotation(client)
        reload(daemon, poison="yes", client_pinned_memory=0, client_plans=0)
        client.run(work.job())
        assert work.is_right()
        fails("LIMIT", "client_pinned_memory", client.buffer, 1)


# ---- Shortages ----


def test_running_out_of_descriptors_harms_only_newcomers(start_daemon, stack):
    daemon = start_daemon(hello_timeout_s=600)
    pid = daemon.process.pid
    with clients.bystanders(daemon), daemon.connect(reconnect_ms=-1) as resident:
        limit = len(os.listdir(f"/proc/{pid}/fd")) + 120
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, limit))
        # They all connect before any says hello, which takes more descriptors.
        crowd = [stack.enter_context(wire.Peer(daemon)) for _ in range(150)]
        fails("LIMIT", "running out of descriptors; raise LimitNOFILE", daemon.connect)
        admitted = crowd[: len(crowd) + 1 - resident.status()["refused_connections"]]
        assert admitted
        for peer in admitted:
            peer.hello()

        # All of them pass a descriptor at the same moment.
        stack.callback(os.close, memory := wire.memfd(4096))
        with paused(daemon):
            for peer in admitted:
                peer.send(wire.request(wire.BUFFER_ADD, 1, 4096), memory)
        assert {peer.answer() for peer in admitted} == {wire.OK}
        work = Rotation(resident)
        resident.run(work.job())
        assert work.is_right()
        stack.close()
        eventually(daemon.connect).close()
    assert "dropped" not in daemon.log


def test_running_out_of_memory_harms_only_newcomers(start_daemon, stack, backend):
    daemon = start_daemon()
    proc = Path(f"/proc/{daemon.process.pid}")
    if backend == "cuda" or daemon.is_sanitized():
        pytest.skip("CUDA and AddressSanitizer reserve their address space in advance")
    with clients.bystanders(daemon):
        size = int(re.search(r"VmSize:\s*(\d+)", (proc / "status").read_text())[1]) << 10
        resource.prlimit(daemon.process.pid, resource.RLIMIT_AS, (size + 16 * MIB, -1))
        greedy = stack.enter_context(daemon.connect())
        fails("NO_MEMORY", "memory", greedy.buffer, 512 * MIB)
        table = {"t": np.zeros((1, 4096, 4096, 2), np.float32)}
        fails("NO_MEMORY", "memory", greedy.plan, "remap map=@t", Layout(8, 8, "u8"), table)
        with pytest.raises(gpuimg.Error, match="memory") as caught:
            for _ in range(200):
                stack.enter_context(daemon.connect(depth=4096))
        assert caught.value.name == "NO_MEMORY"
        stack.close()
        resource.prlimit(daemon.process.pid, resource.RLIMIT_AS, (-1, -1))
        assert clients.Verifier(daemon, jobs=10).finish() == 10
    assert "dropped" not in daemon.log


# ---- Priorities and fairness ----


def test_the_settings_say_who_may_use_high_priority(start_daemon):
    daemon = start_daemon(high_priority="")
    fails("DENIED", "add it to high_priority", daemon.connect, priority="high")
    for allowed in ("self", "*"):
        reload(daemon, high_priority=allowed)
        with daemon.connect(priority="high"):
            assert daemon.status()["clients"][-1]["priority"] == "high"


@needs_root
def test_high_priority_for_other_users_and_groups(start_daemon):
    group = next(each for each in grp.getgrall() if each.gr_gid not in (0, NOBODY))
    daemon = start_daemon(high_priority=f"root, @{group.gr_name}")
    fails("DENIED", f"user {NOBODY} may not", connect_as, daemon, NOBODY, 0, priority="high")
    connect_as(daemon, NOBODY, 0, [group.gr_gid], priority="high").close()
    connect_as(daemon, NOBODY, group.gr_gid, [0], priority="high").close()
    reload(daemon, high_priority="nobody")
    connect_as(daemon, NOBODY, 0, priority="high").close()
    fails("DENIED", "user 0 may not", daemon.connect, priority="high")


@pytest.fixture(scope="module")
def narrow(backend):
    """Runs one part at a time, so that the order of completions is the scheduler's."""
    with contextlib.closing(harness.Daemon(backend, slots=1, part_size="512K")) as daemon:
        yield daemon.start()


def race(daemon, *entrants):
    """
    Each (priority, frames per job) queues the same number of frames. Returns the share of them that
    each has done when the first has done all.
    """
    total, times = 256, []
    with contextlib.ExitStack() as stack:
        group = [stack.enter_context(daemon.connect(priority=p, depth=total)) for p, _ in entrants]
        work = [Rotation(c, 1024, 512, frames=n) for c, (_, n) in zip(group, entrants, strict=True)]
        with paused(daemon):
            for client, rotation in zip(group, work, strict=True):
                for _ in range(total // rotation.frames):
                    client.submit(rotation.job())
        for client, rotation in zip(group, work, strict=True):
            times.append(
                np.array([client.wait().finished for _ in range(total // rotation.frames)])
            )
            assert rotation.is_right()
    end = min(each.max() for each in times)
    return [(each <= end).mean() for each in times]


def test_high_priority_goes_first(narrow):
    low, normal, high = race(narrow, ("low", 1), ("normal", 1), ("high", 1))
    assert high == 1 and max(low, normal) < 0.02


def test_low_priority_gets_less_but_is_not_starved(narrow):
    low, normal = race(narrow, ("low", 1), ("normal", 1))
    assert normal == 1 and 0 < low < 0.6


def test_turns_go_by_cost_and_not_by_jobs(narrow):
    """Taking turns by jobs would give the second client 1/32."""
    # A client is charged the time that its parts take, so a stall can decide a single race.
    least = [min(race(narrow, ("normal", 32), ("normal", 1))) for _ in range(5)]
    assert np.median(least) > 1 / 4


def test_a_deep_queue_of_small_jobs_does_not_fill_everyone_elses_batches(narrow, stack):
    group = [stack.enter_context(narrow.connect(depth=depth)) for depth in [1] * 64 + [4096]]
    *modest, greedy = [(client, Rotation(client, 8, 8)) for client in group]
    with paused(narrow):
        for client, rotation in modest + [greedy] * 4096:
            client.submit(rotation.job())
    last = max(client.wait().started for client, _ in modest)
    assert sum(group[-1].wait().started < last for _ in range(4096)) < 2048


# ---- Deadlines and cancellation ----


def outcomes(client, count):
    return [(done.tag, capi.status_name(done)) for done in (client.wait() for _ in range(count))]


def test_a_job_past_its_deadline_expires_without_running(narrow):
    now = capi.lib().gpuimg_now
    with narrow.connect() as client:
        work = Rotation(client, places=3)
        with paused(narrow):
            client.submit(work.job(0))
            client.submit(work.job(1, deadline=(soon := now() + 20_000_000)))
            client.submit(work.job(2, deadline=now() + 10**12))
            harness.wait_until(lambda: now() > soon, "the deadline has passed")
        assert outcomes(client, 3) == [(0, "OK"), (1, "EXPIRED"), (2, "OK")]
        assert work.is_right(0) and work.is_right(2)
        assert not work.target.bytes[work.size : 2 * work.size].any()
        fails("EXPIRED", "deadline", client.run, work.job(deadline=1))


def test_cancelling_stops_only_ones_own_jobs_with_that_tag(narrow):
    with narrow.connect() as client, narrow.connect() as other:
        work, theirs = Rotation(client, places=4), Rotation(other)
        with paused(narrow):
            for place, tag in enumerate([1, 7, 2, 7]):
                client.submit(work.job(place, tag=tag))
            other.submit(theirs.job(tag=7))
            assert (client.cancel(7), client.cancel(8)) == (2, 0)
        assert outcomes(client, 4) == [(1, "OK"), (7, "CANCELLED"), (2, "OK"), (7, "CANCELLED")]
        assert outcomes(other, 1) == [(7, "OK")]
        assert work.target.bytes.reshape(4, -1).any(1).tolist() == [True, False, True, False]
        assert client.cancel(1) == 0


def test_a_long_job_lets_others_pass_and_can_be_cancelled(start_daemon, backend, rng):
    """Left alone, it would run for minutes."""
    daemon = start_daemon()
    with daemon.connect() as client, daemon.connect() as other:
        side, frames = (512, 128) if backend == "cuda" else (72, 4096)
        layout = Layout(side, side, "u8")
        plan = client.plan("visibility", layout)
        source, target = (client.buffer(each.nbytes(frames)) for each in (layout, plan.outputs[0]))
        source.bytes[:] = rng.random(source.bytes.size) > 0.001
        client.submit(plan.job(source, target, frames=frames, tag=3))
        harness.wait_until(lambda: other.status()["bytes_up"], "it has started")
        work = Rotation(other)
        other.run(work.job())
        assert work.is_right() and client.cancel(3) == 1
        assert outcomes(client, 1) == [(3, "CANCELLED")]


def test_cancellations_and_deadlines_outlive_the_daemon(start_daemon):
    daemon = start_daemon()
    with daemon.connect(reconnect_ms=120_000) as client:
        work = Rotation(client, places=3)
        with paused(daemon):
            client.submit(work.job(0))
            client.submit(work.job(1, deadline=capi.lib().gpuimg_now() + 1000))
            client.submit(work.job(2))
            client.cancel(0)
            daemon.kill()
        daemon.start()
        assert outcomes(client, 3) == [(0, "CANCELLED"), (1, "EXPIRED"), (2, "OK")]
