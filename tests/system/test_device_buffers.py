"""Buffers on the device: as any place of a job, mapped by the client, and over a restart."""

import ctypes
import os

import numpy as np
import pytest

import capi
import clients
import gpuimg
import harness
import wire
from device_memory import fetch, store
from gpuimg import Layout, _native
from random_chains import CASES_PER_SEED, random_case, small_frames

MIB = 1 << 20


def read_mapping(mapping, size):
    if mapping.device == _native.HOST:
        return np.frombuffer(ctypes.string_at(mapping.data, size), np.uint8)
    cupy = pytest.importorskip("cupy")
    memory = cupy.cuda.UnownedMemory(mapping.data, size, None, mapping.device)
    # The sum makes a kernel read it, where get() alone would use a copy engine.
    return (cupy.ndarray(size, np.uint8, cupy.cuda.MemoryPointer(memory, 0)) + 0).get()


@pytest.mark.parametrize("where", ["daemon", "tiny_daemon"])
@pytest.mark.parametrize(
    ("count", "width", "height", "offset"),
    [
        pytest.param(2, 160, 144, 0, marks=pytest.mark.sanitize),
        pytest.param(2, 113, 67, 3, marks=pytest.mark.sanitize),
        (3, 2336, 1200, 16),
        (1, 1001, 999, 1),
    ],
)
def test_results_stay_on_the_device_for_the_next_job(
    request, rng, where, count, width, height, offset
):
    frames = rng.integers(0, 256, (count, height, width, 1), np.uint8)
    size = offset + frames.nbytes + harness.GUARD_BYTES
    with request.getfixturevalue(where).connect() as client:
        source = client.buffer(frames.nbytes)
        source.bytes[:] = frames.reshape(-1)
        place, layout, expected = source, Layout.of(frames), frames
        for chain, reference in (
            ("rotate 90", lambda a: np.rot90(a, -1, (1, 2))),
            ("flip h", lambda a: a[:, :, ::-1]),
            ("affine 1 0 0 0 1 0 interp=nearest", lambda a: a),
        ):
            plan, target = client.plan(chain, layout), client.device_buffer(size)
            store(client, target, np.full(size, harness.GUARD, np.uint8))
            client.run(plan.job(place, (target, offset), frames=count))
            place, layout, expected = (target, offset), plan.outputs[0], reference(expected)
            margins = (offset, harness.GUARD_BYTES)
            guarded = np.pad(expected.ravel(), margins, constant_values=harness.GUARD)
            assert np.array_equal(fetch(client, target, size), guarded)


def test_nothing_comes_down_the_link(daemon):
    with daemon.connect(name="resident") as client:
        rotation = clients.Rotation(client, 640, 480)
        client.run(rotation.plan.job(rotation.source, client.device_buffer(rotation.size)))
        (seen,) = (each for each in daemon.status()["clients"] if each["name"] == "resident")
        assert (seen["bytes_up"], seen["bytes_down"]) == (rotation.size, 0)


def test_running_totals_can_stay_on_the_device(daemon, rng):
    frames = rng.integers(0, 256, (6, 20, 30, 1), np.uint8)
    with daemon.connect() as client:
        plan = client.plan("project sum", Layout.of(frames))
        source, target = client.buffer(frames.nbytes), client.buffer(20 * 30 * 8)
        source.bytes[:] = frames.ravel()
        state = client.device_buffer(plan.state_bytes)
        client.run(plan.job(source, target, frames=4, state_out=state))
        client.run(plan.job((source, 4 * 600), target, frames=2, state_in=state, prior_frames=4))
        assert np.array_equal(target.frames(plan.outputs[0])[0], frames.sum(0))


def test_a_new_buffer_holds_no_leftovers(daemon):
    with daemon.connect() as client:
        for _ in range(3):
            buffer = client.device_buffer(3 * MIB)
            assert not fetch(client, buffer, 3 * MIB).any()
            store(client, buffer, np.full(3 * MIB, 7, np.uint8))
            buffer.close()


def test_a_client_maps_a_buffer(daemon, backend, rng):
    data = rng.integers(0, 256, 5000, np.uint8)
    with daemon.connect() as client:
        buffer = client.device_buffer(data.size)
        mapping = buffer.map()
        store(client, buffer, data)
        assert (mapping.device == _native.HOST) == (backend == "cpu")
        assert np.array_equal(read_mapping(mapping, data.size), data)
        assert buffer.map().data == mapping.data
        assert not capi.lib().gpuimg_buffer_data(buffer.handle)
        ordinary = client.buffer(1)
        assert (ordinary.map().device, ordinary.map().data) == (-1, ordinary.bytes.ctypes.data)


@pytest.mark.parametrize("mapped", [False, True])
def test_contents_survive_a_killed_daemon(start_daemon, rng, mapped):
    daemon = start_daemon()
    before, after = rng.integers(0, 256, (2, 3 * MIB), np.uint8)
    with daemon.connect(reconnect_ms=120_000) as client:
        buffer = client.device_buffer(before.size)
        store(client, buffer, before)
        mapping = mapped and buffer.map()
        daemon.kill()
        if mapping:
            assert np.array_equal(read_mapping(mapping, before.size), before)
        daemon.start()
        assert np.array_equal(fetch(client, buffer, before.size), before)
        store(client, buffer, after)
        assert np.array_equal(read_mapping(mapping or buffer.map(), after.size), after)
        assert client.status()["device_bytes"] == 4 * MIB


@pytest.mark.gpu_only
def test_another_back_end_cannot_take_a_buffer_over(start_daemon):
    daemon = start_daemon()
    with daemon.connect(reconnect_ms=1500) as client:
        client.device_buffer(1)
        daemon.kill()
        daemon.command[-1] = "cpu"
        daemon.start()
        with pytest.raises(gpuimg.Error, match="needs the back end that made it"):
            client.status()


def test_quota_and_release(start_daemon):
    daemon = start_daemon(client_device_memory="8M", user_device_memory="10M")
    before = clients.holdings(daemon)
    with daemon.connect() as one, daemon.connect() as other:
        first = one.device_buffer(5 * MIB)
        with pytest.raises(gpuimg.Error, match="client_device_memory is 8 MiB"):
            one.device_buffer(2 * MIB + 1)
        with pytest.raises(gpuimg.Error, match="user_device_memory is 10 MiB"):
            other.device_buffer(5 * MIB)
        first.close()
        other.device_buffer(5 * MIB)
        for size, message in ((0, "at least 1 byte"), (1 << 41, "over the limit")):
            with pytest.raises(gpuimg.Error, match=message):
                one.device_buffer(size)
    clients.assert_holdings_return(daemon, before)


@pytest.mark.parametrize("kind", ["memory", "device", "pipe"])
def test_other_descriptors_are_not_taken_for_device_memory(daemon, kind):
    opened = {
        "memory": lambda: [wire.memfd(2 * MIB)],
        "device": lambda: [os.open("/dev/null", os.O_RDWR)],
        "pipe": os.pipe,
    }[kind]()
    with clients.bystanders(daemon, 1), wire.Peer(daemon) as peer:
        peer.fds += opened
        peer.hello()
        assert peer.ask(wire.request(wire.DEVICE_BUFFER_ADD, 1, 2 * MIB), opened[0]) < 0


@pytest.mark.parametrize("seed", range(6))
def test_random_chains_work_from_and_to_the_device(daemon, gpu, seed):
    rng = np.random.default_rng([6, seed])
    for _ in range(CASES_PER_SEED):
        frames = small_frames(rng, 4)
        if rng.random() < 0.5:  # aligned rows, on which kernels work in place
            frames = frames.repeat(16, axis=2)[:, :, :160].copy()
        case = random_case(gpu, rng, frames, longest=2)
        with daemon.connect() as client:
            plan = client.plan(case.chain, Layout.of(frames), case.tables)
            source = client.device_buffer(frames.nbytes)
            targets = [client.device_buffer(each.nbytes) for each in case.expected]
            store(client, source, frames)
            client.run(plan.job(source, *targets, frames=len(frames)))
            case.check(
                fetch(client, target, like.nbytes).view(like.dtype).reshape(like.shape)
                for target, like in zip(targets, case.expected, strict=True)
            )
