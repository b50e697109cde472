"""Jobs through streams and slots: any counts of each, many clients, and no leftovers."""

import contextlib

import numpy as np
import pytest

import capi
import clients
import gpuimg
import harness
from clients import Rotation
from gpuimg import Layout


@pytest.mark.parametrize(("streams", "slots"), [(1, 1), (1, 3), (2, 5), (15, 8), (45, 16)])
def test_45_frames_over_any_streams_and_fewer_slots(start_daemon, streams, slots):
    with start_daemon(streams=streams, slots=slots, slot_size="8M").connect() as client:
        single = Rotation(client, 2336, 1200, places=45)
        for place in range(45):
            client.submit(single.job(place))
        for place in range(45):
            done = client.wait()
            assert (done.tag, done.status) == (place, 0)
            assert single.is_right(place)

        single.target.bytes[:] = 0
        client.run(single.job(frames=45))
        assert all(single.is_right(place) for place in range(45))


def test_8_clients_each_get_their_own_results_in_order(daemon):
    group = [
        clients.Verifier(daemon, clients.STYLES[i % 3], i, (301, 203), 1 + i, 1 + i % 3, jobs=150)
        for i in range(8)
    ]
    assert [verifier.finish() for verifier in group] == [150] * 8


def test_256_clients_at_once(start_daemon):
    daemon = start_daemon()
    before = clients.holdings(daemon)
    with contextlib.ExitStack() as stack:
        group = [stack.enter_context(daemon.connect(depth=4)) for _ in range(256)]
        work = [Rotation(client, 16 + i, 9, places=4) for i, client in enumerate(group)]
        assert len(daemon.status()["clients"]) == 256
        for place in range(4):
            for client, rotation in zip(group, work, strict=True):
                client.submit(rotation.job(place))
        for client, rotation in zip(group, work, strict=True):
            assert [client.wait().tag for _ in range(4)] == [0, 1, 2, 3]
            assert all(map(rotation.is_right, range(4)))
    clients.assert_holdings_return(daemon, before)


def test_a_small_job_does_not_overtake_a_large_one_of_its_own_client(daemon):
    with daemon.connect() as client:
        large, small = Rotation(client, 2000, 2000, frames=8), Rotation(client, 4, 4)
        client.submit(large.job(tag=1))
        client.submit(small.job(tag=2))
        first = client.wait()
        assert first.tag == 1 and large.is_right()
        assert client.wait().tag == 2 and small.is_right()


@pytest.mark.parametrize("slots", [1, 2, 8])
def test_running_totals_survive_other_clients_parts(start_daemon, rng, slots):
    daemon = start_daemon(slots=slots, slot_size="256K", part_size="8K")
    frames = rng.integers(0, 65536, (6, 150, 50, 70, 1), np.uint16)
    with contextlib.ExitStack() as stack, clients.bystanders(daemon):
        work = []
        for stack_of_frames in frames:
            client = stack.enter_context(daemon.connect())
            plan = client.plan("project sum", Layout.of(stack_of_frames))
            source, target = client.buffer(stack_of_frames.nbytes), client.buffer(50 * 70 * 8)
            source.bytes[:] = stack_of_frames.view(np.uint8).ravel()
            work.append((client, plan.job(source, target, frames=150), target, plan.outputs[0]))
        for client, job, *_ in work:
            client.submit(job)
        for (client, _, target, layout), expected in zip(work, frames.sum(1), strict=True):
            assert capi.status_name(client.wait()) == "OK"
            assert np.array_equal(target.frames(layout)[0], expected)


@pytest.mark.sanitize
@pytest.mark.parametrize(
    "chain",
    [
        "project sum",
        "project mean ! flip h",
        "project max ! project sum",
        "doppler prf=5e3 fc=5e6 c=1540",
    ],
)
def test_state_carries_totals_from_job_to_job(tiled, rng, chain):
    frames = rng.normal(size=(90, 23, 31, 2)).astype(np.float32)
    client, layout = tiled.client, Layout.of(frames)
    plan = client.plan(chain, layout)
    source, target = client.buffer(frames.nbytes), client.buffer(plan.outputs[0].nbytes())
    states = [client.buffer(plan.state_bytes) for _ in range(2)]
    source.frames(layout, 90)[...] = frames
    done = 0
    for turn, count in enumerate([1, 40, 2, 47]):
        carry = {"state_in": states[~turn % 2], "prior_frames": done} if done else {}
        where = (source, layout.nbytes(done) if done else 0)
        client.run(plan.job(where, target, frames=count, state_out=states[turn % 2], **carry))
        done += count
        assert np.array_equal(target.frames(plan.outputs[0]), tiled.run(chain, frames[:done]))


def test_no_leftovers_reach_a_later_job(start_daemon):
    """One slot, without poison, first filled with another client's secret."""
    daemon = start_daemon(slots=1, poison="no")
    with daemon.connect() as owner:
        secret = Rotation(owner, 1024, 1024)
        secret.source.bytes[:] = 0x5A
        owner.run(secret.job())
    with daemon.connect() as client:
        for chain in ("rotate 90", "project max", "project sum"):
            plan = client.plan(chain, Layout(37, 21, "u8"))
            source, target, state = (client.buffer(1 << 16) for _ in range(3))
            carry = {"state_out": state} if plan.state_bytes else {}
            client.run(plan.job(source, (target, 0, 512), frames=2, **carry))
            assert not target.bytes.any() and not state.bytes.any()


def test_a_plan_that_cannot_be_tiled_names_the_slot_size_that_works(start_daemon, tiled, rng):
    frame = rng.integers(0, 256, (1, 2000, 2000, 1), np.uint8)
    with pytest.raises(
        gpuimg.Error, match=r"but that is 256 KiB; set slot_size = (\d+M)"
    ) as caught:
        tiled.run("project max", frame)
    needed = str(caught.value).split("slot_size = ")[1].split()[0]
    runner = harness.Runner(start_daemon(slot_size=needed, slots=1))
    with runner.client:
        assert np.array_equal(runner.run("project max", frame), frame)


def test_times_are_in_order_for_jobs_that_join_a_batch_late(daemon):
    group = [clients.Verifier(daemon, seed=i, size=(8, 8), depth=64, jobs=20_000) for i in range(4)]
    assert [verifier.finish() for verifier in group] == [20_000] * 4
