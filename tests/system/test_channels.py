"""Channels through the C API: which frames subscribers get, and which jobs are refused."""

import contextlib
import itertools
import os
import select
import signal
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bslz4_reference
import capi
import wire
from channels import Channel, Counter, Subscriber, fails, in_order, subscriber_process, summary_of
from clients import paused
from gpuimg import Layout

LATEST = 1


@pytest.fixture
def client(daemon):
    with daemon.connect(name="camera") as connected:
        yield connected


@pytest.mark.parametrize("frames", [1, 3])
@pytest.mark.parametrize("size", [(5, 3), (250, 131), (700, 520)])
def test_frames_arrive_with_their_number_tag_and_times(daemon, client, rng, size, frames):
    layout = Layout(*size, "u8x3")
    plan = client.plan("{ stats ; rotate 90 }", layout)
    channel = Channel(plan, "cam.0_a-b", output=1, frames=7)
    source, stats = client.buffer(layout.nbytes(frames)), client.buffer(4096)
    with Subscriber(daemon.socket, "cam.0_a-b") as subscriber:
        assert subscriber.layout == plan.outputs[1]
        assert (subscriber.info.frames, subscriber.info.frame_bytes) == (7, layout.nbytes(1))
        for job in range(9):
            source.bytes[:] = np.frombuffer(rng.bytes(source.bytes.size), np.uint8)
            done = client.run(plan.job(source, stats, channel, frames=frames, tag=100 + job))
            for number, frame in enumerate(source.frames(layout, frames), job * frames):
                assert subscriber.read(0) == np.rot90(frame, -1).tobytes()
                got = subscriber.frame
                assert (got.number, got.missed, got.tag) == (number, 0, 100 + job)
                assert (got.submitted, got.finished) == (done.submitted, done.finished)
        fails("TIMEOUT", "no frame within 30 ms", subscriber.read, 30)
    assert channel.describe().published == 9 * frames


def test_compressed_frames(daemon, client, rng):
    frames = rng.integers(0, [[[[4]]], [[[65536]]]], (2, 40, 50, 1), np.uint16)
    layout = Layout.of(frames)
    plan, source = client.plan("compress bslz4", layout), client.buffer(frames.nbytes)
    source.frames(layout, 2)[...] = frames
    channel = Channel(plan, "packed", frames=5)
    with Subscriber(daemon.socket, "packed") as subscriber:
        assert subscriber.info.compressed and subscriber.layout == plan.outputs[0]
        for _ in range(4):
            client.run(plan.job(source, channel, frames=2))
            chunks = [subscriber.read(0) for _ in frames]
            assert len(chunks[0]) < frames[0].nbytes / 3
            for chunk, frame in zip(chunks, frames, strict=True):
                assert np.array_equal(bslz4_reference.decode(chunk, frame.shape, "u2"), frame)


def test_any_plan_with_such_frames_publishes_even_one_that_combines_them(daemon, client):
    counter = Counter(client, "cam", frames=2)
    counter.plan.close()
    plan = client.plan("project max", counter.layout)
    with Subscriber(daemon.socket, "cam") as subscriber:
        for number in range(3):
            counter.source.frames(counter.layout, 10)[7] = number
            client.run(plan.job(counter.source, counter.channel, frames=10))
            assert subscriber.drain() == [(number, 0)]


@pytest.mark.parametrize(("side", "frames"), [(8, 1024), (2048, 64), (8200, 4)])
def test_the_default_ring(client, side, frames):
    assert Channel(client.plan("copy", Layout(side, side, "u8")), "cam").describe().frames == frames


def test_where_a_subscriber_begins(daemon, client):
    counter = Counter(client, "cam", frames=8)
    counter.publish(3)
    with (
        Subscriber(daemon.socket, "cam") as every,
        Subscriber(daemon.socket, "cam", flags=LATEST) as latest,
    ):
        assert (every.drain(), latest.drain()) == ([], [(2, 0)])
        counter.publish(4)
        assert (every.drain(), latest.drain()) == (in_order(3, 7), [(6, 3)])


def test_one_that_waited_for_the_channel_begins_at_its_first_frame(start_daemon):
    daemon = start_daemon(log_level="debug")
    with ThreadPoolExecutor(1) as pool, daemon.connect() as client:
        waiting = pool.submit(Subscriber, daemon.socket, "cam", wait_ms=capi.PATIENCE_MS)
        daemon.wait_for_log('there is no channel "cam"')
        Counter(client, "cam").publish(3)
        with waiting.result() as subscriber:
            assert subscriber.drain() == in_order(0, 3)


def test_a_pause_loses_only_what_was_overwritten(daemon, client):
    counter = Counter(client, "cam", frames=8)
    with Subscriber(daemon.socket, "cam") as subscriber:
        for start in (0, 20, 40):
            counter.publish(20)
            assert subscriber.drain() == in_order(start + 12, start + 20, missed=12)


def test_one_that_is_overtaken_again_and_again_goes_to_the_newest_frame(daemon, client):
    counter = Counter(client, "cam", frames=9)
    with Subscriber(daemon.socket, "cam") as subscriber:
        for expected in [(11, 11), (35, 23), (59, 23), (79, 19)]:
            counter.publish(20)
            assert subscriber.take() == expected


def test_a_frame_counts_as_overwritten_from_the_submission_on(daemon, client):
    counter = Counter(client, "cam", frames=4)
    with Subscriber(daemon.socket, "cam") as subscriber:
        fails("INVALID", "no frame has been taken", subscriber.check)
        counter.publish(4)
        assert subscriber.peek().number == 0
        subscriber.check()
        with paused(daemon):
            client.submit(counter.job())
            fails("OVERWRITTEN", "frame 0 of channel", subscriber.check)
            assert subscriber.drain() == in_order(1, 4)


@pytest.mark.parametrize("ring", [2, 3, 8, 9])
def test_jobs_of_any_size_wrap_and_leave_the_newest_frame_alone(daemon, client, rng, ring):
    counter = Counter(client, "cam", frames=ring)
    with Subscriber(daemon.socket, "cam") as every:
        for _ in range(25):
            first, room = counter.count, ring // 2
            with Subscriber(daemon.socket, "cam", flags=LATEST) as latest, paused(daemon):
                while room:
                    client.submit(counter.job(frames := int(rng.integers(1, room + 1))), 0)
                    room -= frames
                assert latest.drain() == ([(first - 1, 0)] if first else [])
                extra = counter.plan.job(counter.source, counter.channel)
                fails(
                    "FULL", f'half of the {ring} frames of channel "cam"', client.submit, extra, 0
                )
            while counter.channel.describe().published < counter.count:
                client.wait()
            assert every.drain() == in_order(first, counter.count)


def test_frames_of_jobs_that_fail_are_missed(daemon, client):
    counter = Counter(client, "cam", frames=32)
    with Subscriber(daemon.socket, "cam") as subscriber:
        with paused(daemon):
            client.submit(counter.job())
            client.submit(counter.job(2, deadline=1))
            client.submit(counter.job(tag=5))
            client.submit(counter.job(after=5))
            client.submit(counter.job())
            client.submit(counter.job(3, deadline=1))
            client.cancel(5)
        outcomes = [capi.status_name(client.wait()) for _ in range(6)]
        assert outcomes == ["OK", "EXPIRED", "CANCELLED", "DEPENDENCY", "OK", "EXPIRED"]
        with Subscriber(daemon.socket, "cam", flags=LATEST) as latest:
            assert latest.drain() == [(5, 0)]
        assert counter.channel.describe().published == 6
        counter.channel.close()
        assert subscriber.drain("ENDED") == [(0, 0), (5, 4)]
        assert subscriber.frame.missed == 3
        assert subscriber.drain("ENDED") == [] and subscriber.frame.missed == 0


def test_an_event_loop_publishes(daemon, client):
    counter, fd = Counter(client, "cam"), client.fileno()
    with Subscriber(daemon.socket, "cam") as subscriber:
        for number in range(3):
            client.submit(counter.job())
            while not (select.select([fd], [], [], 120)[0] and client.poll()):
                pass
            assert subscriber.drain() == [(number, 0)]


def test_slow_subscribers_never_accept_a_torn_frame(daemon, client, rng):
    counter = Counter(client, "cam", size=(256, 256), frames=6)
    kinds = [*itertools.product(["read", "peek"], [0, 300, 3000]), ("latest", 1000), ("read", 0)]
    with contextlib.ExitStack() as stack:
        group = [stack.enter_context(subscriber_process(daemon, "cam", *kind)) for kind in kinds]
        group[-1].send_signal(signal.SIGSTOP)
        end = time.monotonic() + 2
        while time.monotonic() < end or counter.count < 300:
            client.submit(counter.job(int(rng.integers(1, 4))))
            client.poll()
        counter.channel.close()
        summaries = [summary_of(process) for process in group]
    for each in summaries:
        assert each["end"] == "ENDED" and each["whole"]
        assert each["whole"] + each["overwritten"] + each["missed"] == counter.count
    assert summaries[-1]["whole"] <= 6


def test_more_subscribers_than_the_publisher_wakes(daemon, client):
    counter = Counter(client, "cam", frames=64)
    with contextlib.ExitStack() as stack:
        group = [stack.enter_context(subscriber_process(daemon, "cam")) for _ in range(12)]
        counter.publish(50)
        counter.channel.close()
        assert [summary_of(process)["whole"] for process in group] == [50] * 12


def test_jobs_that_cannot_publish_are_refused_and_take_no_number(daemon, client):
    counter = Counter(client, "cam", frames=5)
    channel, source, layout = counter.channel, counter.source, counter.layout
    other = client.buffer(4096)
    flip, total = counter.plan, client.plan("project max", layout)
    add = client.plan('calc "v + @b"', layout, inputs={"b": layout})
    refusals = [
        ("only be a job's output", flip.job(channel, other)),
        ("only be a job's output", total.job(source, other, state_out=channel)),
        ("only be a job's output", total.job(source, other, state_in=channel, prior_frames=1)),
        ("only be a job's output", add.job(source, other, inputs={"b": channel})),
        ("offset and strides at 0", flip.job(source, (channel, 4096))),
        ("offset and strides at 0", flip.job(source, (channel, 0, 32))),
        ("offset and strides at 0", flip.job(source, (channel, 0, 0, 256))),
        ("output 1, which the plan does not have", flip.job(source, other, channel)),
        ("the input needs", flip.job((source, source.bytes.size), channel)),
        ("tag 9", flip.job(source, channel, after=9)),
    ]
    for words, chain, outputs in [
        ("outputs 0 and 1 are both", "{ flip h ; flip v }", 2),
        ('frames of 5x7:u32, but channel "cam" carries frames of 7x5:u32', "rotate 90", 1),
        ("frames of 7x5:f32, but", "convert f32", 1),
        ("has compressed frames of 7x5:u32, but", "compress bslz4", 1),
    ]:
        refusals.append((words, client.plan(chain, layout).job(source, *[channel] * outputs)))
    with Subscriber(daemon.socket, "cam") as subscriber:
        for words, job in refusals:
            fails("INVALID", words, client.submit, job)
        fails(
            "LIMIT", "over half of its ring of 5", client.run, flip.job(source, channel, frames=3)
        )
        fails("INVALID", "subscribe to read it", channel.map)
        counter.publish()
        fails("INVALID", "room for 140 bytes, not 139", subscriber.read, room=139)
        assert subscriber.drain() == [(0, 0)]
    fails("INVALID", "not a channel", Channel.describe, other)


def test_bad_options(daemon, client):
    plan = client.plan("copy", Layout(4096, 8192, "u8"))
    for error, words, name in [
        ("INVALID", "needs a name", ""),
        ("INVALID", "character 4 is none", "cam 0"),
        ("INVALID", "character 2 is none", "aé"),
        ("LIMIT", "63 characters", "n" * 64),
    ]:
        fails(error, words, Channel, plan, name)
        fails(error, words, Subscriber, daemon.socket, name)
    fails("INVALID", "no output 1", Channel, plan, "cam", output=1)
    fails("INVALID", "at least 2 frames", Channel, plan, "cam", frames=1)
    fails("LIMIT", "limit of 65536", Channel, plan, "cam", frames=65537)
    fails("LIMIT", "limit of 1 TiB", Channel, plan, "cam", frames=65536)
    fails("INVALID", "flag", Channel, plan, "cam", flags=2)
    fails("INVALID", "flag", Subscriber, daemon.socket, "cam", flags=2)
    fails("NO_DAEMON", "no daemon answers", Subscriber, daemon.folder / "none", "cam", wait_ms=50)


def test_a_name_has_one_publisher(start_daemon):
    daemon, name = start_daemon(), "n" * 63
    fails("NO_CHANNEL", "start its publisher first", Subscriber, daemon.socket, name)
    with daemon.connect(name="camera") as client, daemon.connect() as rival:
        first = Counter(client, name)
        fails("BUSY", 'already published by "camera"', Counter, rival, name)
        capi.lib().gpuimg_buffer_release(first.channel.handle)
        Counter(rival, name)
        for index in range(9):
            Counter(rival, f"cam{index}", frames=2)
        words = f"choose from: {name}, cam0, .* cam6, [.]{{3}}$"
        fails("NO_CHANNEL", words, Subscriber, daemon.socket, "cam")


def test_the_status_lists_channels_and_chains(start_daemon):
    daemon = start_daemon()
    with daemon.connect(name="camera") as client:
        counter = Counter(client, "cam", frames=6, flags=1)
        counter.publish(2, frames=2)
        branches = '{ calc "v * 2" ;\n compress bslz4 }'
        Channel(client.plan(branches, Layout(8, 4, "u8x3")), "packed", output=1, frames=2)
        long = " ! ".join(["flip h"] * 40)
        for _ in range(30):
            client.plan(long, Layout(8, 4, "Mono12p"))
        status = daemon.status()
        size = capi.lib().gpuimg_buffer_bytes(counter.channel.handle)
    (entry,), (plain, packed) = status["clients"], status["channels"]
    assert plain == {
        "name": "cam",
        "client": entry["id"],
        "publisher": "camera",
        "frame": "7x5:u32",
        "frames": 6,
        "published": 4,
        "bytes": size,
        "public": True,
        "compressed": False,
    }
    assert (packed["frame"], packed["public"], packed["compressed"]) == ("8x4:u8x3", False, True)
    assert entry["plans"] == 32
    assert entry["chains"] == [
        {"chain": "flip h", "input": "7x5:u32", "outputs": ["7x5:u32"]},
        {"chain": branches, "input": "8x4:u8x3", "outputs": ["8x4:f32x3", "8x4:u8x3"]},
        *[{"chain": long[:252] + "...", "input": "8x4:Mono12p", "outputs": ["8x4:u16"]}] * 14,
    ]


def test_instances(start_daemon, monkeypatch):
    first, second = start_daemon(), start_daemon()
    monkeypatch.setenv("GPUIMG_RUNTIME_DIR", str(first.folder))
    for number, target in enumerate([first.folder / "none", first.socket, second.socket]):
        (first.folder / f"gpuimg-{number}.sock").symlink_to(target)
    with second.connect() as client:
        counter = Counter(client, "cam")
        with Subscriber("@any", "cam") as anywhere, Subscriber("@2", "cam") as named:
            counter.publish()
            assert anywhere.drain() == named.drain() == [(0, 0)]
        fails("NO_CHANNEL", "no channel", Subscriber, "@1", "cam")
        fails("NO_CHANNEL", "no channel", Subscriber, "@any", "other")


@pytest.mark.parametrize("spin_us", [0, -1, 2000])
def test_a_frame_after_a_pause_is_expected_but_not_given_early(daemon, client, spin_us):
    counter = Counter(client, "cam")
    with wire.Peer(daemon) as peer, Subscriber(daemon.socket, "cam", spin_us=spin_us) as subscriber:
        assert peer.ask(wire.request(wire.SUBSCRIBE, name=b"cam")) == wire.OK
        counter.publish()
        assert subscriber.take() == (0, 0)
        time.sleep(0.01)
        with paused(daemon):
            client.submit(counter.job())
            client.submit(counter.job())
            expected = os.pread(peer.fds[0], 8, wire.CHANNEL_EXPECTED)
            assert struct.unpack("=Q", expected) == (2,)
            fails("TIMEOUT", "no frame", subscriber.read, 20)
        client.wait(), client.wait()
        assert subscriber.drain() == in_order(1, 3)
