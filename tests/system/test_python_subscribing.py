"""Reading a channel from Python: whole frames, gaps, the end, and waits that are cut short."""

import asyncio
import gc
import itertools
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import gpuimg
import python_tools
from clients import paused
from harness import PATIENCE_S
from python_tools import fails_as, interrupted_at, run_script, script

client = python_tools.client
default_socket = python_tools.default_socket


class Counter:
    """Publishes frames that are filled with their number."""

    def __init__(self, client, shape=(4, 6), frames=8):
        self.frame, self.count = gpuimg.shared_array(shape, "u4"), 0
        self.plan = client.plan("copy", self.frame)
        self.channel = self.plan.channel("counter", frames=frames)

    def publish(self, count=1):
        for _ in range(count):
            self.frame[...] = self.count
            self.plan.run(self.frame, out=self.channel)
            self.count += 1


@pytest.fixture
def counter(client, default_socket):
    return Counter(client)


def number_of(frame):
    assert frame.array.min() == frame.array.max() == frame.number
    return frame.number


def test_every_frame_from_now_on_is_the_callers_own(counter):
    counter.publish(2)
    with gpuimg.subscribe("counter") as subscriber:
        frames = []
        for _ in range(20):
            counter.publish()
            frames.append(subscriber.read(timeout=0))
    assert list(map(number_of, frames)) == list(range(2, 22)) and subscriber.missed == 0
    assert all(frame.array.flags.owndata and frame.array.flags.writeable for frame in frames)


def test_one_that_falls_behind_is_told_how_many_it_missed(counter):
    subscriber = gpuimg.subscribe("counter")
    counter.publish(20)
    counter.channel.close()
    frames = list(subscriber)
    assert list(map(number_of, frames)) == list(range(12, 20))
    assert [frame.missed for frame in frames] == [12] + [0] * 7 and subscriber.missed == 12
    assert not list(subscriber)
    with fails_as("ENDED", "counter"):
        subscriber.read()


def test_latest_gives_the_newest_frame_once(counter):
    counter.publish(3)
    subscriber = gpuimg.subscribe("counter", latest=True)
    assert number_of(subscriber.read(timeout=0)) == 2
    with fails_as("TIMEOUT", "counter"):
        subscriber.read(timeout=0.06)
    counter.publish(4)
    frame = subscriber.read(timeout=0)
    assert (number_of(frame), frame.missed) == (6, 3)


def test_reading_into_an_array(counter):
    subscriber, stack = gpuimg.subscribe("counter"), np.zeros((6, 3, 4), "u4")
    counter.publish(3)
    for out, words in [
        (np.zeros((6, 4), "u4"), "out is"),
        (np.zeros((4, 6), "f4"), "out is"),
        (np.broadcast_to(np.uint32(0), (4, 6)), "read-only"),
    ]:
        with pytest.raises(ValueError, match=words):
            subscriber.read(out=out)
    with pytest.raises(TypeError, match="NumPy"):
        subscriber.read(out=bytearray(96))
    for out in stack.transpose(1, 2, 0):
        assert subscriber.read(out=out, timeout=0).array is out
    assert (stack == np.arange(3)[:, None]).all()


def test_a_frame_that_is_overwritten_during_the_copy_is_missed(counter, monkeypatch):
    subscriber, copy = gpuimg.subscribe("counter"), gpuimg._subscriber.copy_samples

    def copy_in_halves(to, source):
        monkeypatch.setattr(gpuimg._subscriber, "copy_samples", copy)
        copy(to[:2], source[:2])
        counter.publish(8)
        copy(to[2:], source[2:])

    counter.publish()
    monkeypatch.setattr(gpuimg._subscriber, "copy_samples", copy_in_halves)
    frame = subscriber.read(timeout=0)
    assert (number_of(frame), frame.missed) == (1, 1)


@pytest.mark.parametrize("latest", [False, True])
def test_no_frame_is_torn_while_the_publisher_races_round_a_small_ring(client, latest):
    counter = Counter(client, (300, 400), frames=2)
    subscriber = client.subscribe("counter", latest=latest)
    with ThreadPoolExecutor(1) as pool:
        publishing = pool.submit(lambda: (counter.publish(1000), counter.channel.close()))
        seen = [(number_of(frame), frame.missed) for frame in subscriber]
        publishing.result()
    numbers, missed = np.transpose(seen)
    assert np.array_equal(np.diff(numbers, prepend=-1) - 1, missed)
    assert numbers[-1] == 999 and len(seen) + subscriber.missed == 1000


def test_threads_that_share_a_subscriber_each_get_other_frames(client):
    counter = Counter(client, frames=512)
    subscriber = client.subscribe("counter")
    with ThreadPoolExecutor(3) as pool:
        shares = [pool.submit(lambda: list(map(number_of, subscriber))) for _ in range(3)]
        counter.publish(300)
        counter.channel.close()
    assert sorted(itertools.chain(*(share.result() for share in shares))) == list(range(300))


def test_waiting_for_the_channel_and_its_daemon(make_daemon):
    daemon = make_daemon()
    with fails_as("NO_DAEMON"):
        gpuimg.subscribe("counter", socket=daemon.socket, wait=0.1)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(gpuimg.subscribe, "counter", socket=daemon.socket, wait=PATIENCE_S)
        with gpuimg.Client(daemon.start().socket) as client:
            with fails_as("NO_CHANNEL", "counter"):
                client.subscribe("counter", wait=0.1)
            counter = Counter(client)
            counter.publish()
            subscriber = waiting.result()
    daemon.stop()
    assert list(map(number_of, subscriber)) == [0]


def test_the_publishers_death_raises_after_its_last_frame(daemon, tmp_path):
    text = """
        import os, signal, gpuimg
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == signal.SIGKILL
        else:
            plan = gpuimg.Client().plan("copy", [[7]])
            channel = plan.channel("mortal")
            input("ready\\n")
            plan.run([[7]], out=channel)
            os.kill(os.getpid(), signal.SIGKILL)
    """
    with script(daemon, tmp_path, text) as process:
        assert process.stdout.readline() == "ready\n"
        subscriber, seen = gpuimg.subscribe("mortal", socket=daemon.socket), []
        print(file=process.stdin, flush=True)
        with fails_as("ABANDONED", "mortal"):
            for frame in subscriber:
                seen.append(frame.array.tolist())
    assert seen == [[[7]]]


def test_close_ends_another_threads_read_and_unmaps_the_ring(counter):
    def mappings():
        return Path("/proc/self/maps").read_text().count("gpuimg-channel")

    gc.collect()
    before, subscriber, started = mappings(), gpuimg.subscribe("counter"), threading.Event()
    assert mappings() > before
    counter.publish()
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(lambda: [(started.set(), number_of(each)) for each in subscriber])
        assert started.wait(PATIENCE_S)
        subscriber.close()
        assert reading.result(PATIENCE_S) == [(None, 0)]
    assert mappings() == before
    with fails_as("CANCELLED", "closed"):
        subscriber.read()


def test_asyncio_loses_no_frame_to_a_cancelled_read(counter):
    async def main():
        subscriber, numbers = gpuimg.subscribe("counter"), []
        with fails_as("TIMEOUT"):
            await subscriber.read_async(timeout=0.01)
        for _ in range(4):
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(subscriber.read_async(), 0.005)
            counter.publish()  # while the cancelled read's thread still waits
            numbers.append(number_of(await subscriber.read_async()))
        counter.publish(2)
        counter.channel.close()
        return numbers + [number_of(frame) async for frame in subscriber]

    assert asyncio.run(main()) == list(range(6))


@pytest.mark.parametrize("latest", [False, True])
def test_an_interrupt_at_each_step_in_turn(counter, latest):
    subscriber = gpuimg.subscribe("counter", latest=latest)
    with ThreadPoolExecutor(1) as elsewhere:
        for step in itertools.count():
            counter.publish()
            if not interrupted_at(step, subscriber.read):
                break
            counter.publish()
            frame = elsewhere.submit(subscriber.read, timeout=0).result(PATIENCE_S)
            assert (number_of(frame), frame.missed) == (counter.count - 2 + latest, latest), step
            if not latest:
                assert number_of(subscriber.read(timeout=0)) == counter.count - 1
    assert step > 10


@pytest.mark.parametrize(
    "wait",
    [
        "subscriber.read()",
        "asyncio.run(subscriber.read_async())",
        'gpuimg.subscribe("absent", wait=600)',
        "plan.submit([[1]], out=channel), channel.close()",
    ],
)
def test_ctrl_c_ends_a_wait(daemon, tmp_path, wait):
    text = f"""
        import asyncio, signal, threading, gpuimg
        signal.signal(signal.SIGINT, signal.default_int_handler)
        plan = gpuimg.Client(timeout=600).plan("copy", [[1]])
        plan.run([[1]])
        channel = plan.channel("quiet")
        subscriber = gpuimg.subscribe("quiet")
        input("ready\\n")
        try:
            threading.Timer(0.1, print, ["waiting"]).start()  # which needs the GIL
            {wait}
        except KeyboardInterrupt:
            input("interrupted\\n")
    """
    with script(daemon, tmp_path, text) as process:
        assert process.stdout.readline() == "ready\n"
        with paused(daemon):
            print(file=process.stdin, flush=True)
            assert process.stdout.readline() == "waiting\n"
            process.send_signal(signal.SIGINT)
            assert process.stdout.readline() == "interrupted\n"
        print(file=process.stdin, flush=True)


def test_a_child_that_is_forked_during_a_read_can_read(daemon, tmp_path):
    text = """
        import os, threading, time, gpuimg
        plan = gpuimg.Client().plan("copy", [[1]])
        channel = plan.channel("inherited")
        subscriber = gpuimg.subscribe("inherited")
        reader = threading.Thread(target=subscriber.read)
        reader.start()
        time.sleep(0.02)
        if not (child := os.fork()):
            os._exit(subscriber.read(timeout=100).array.item())
        plan.run([[42]], out=channel)
        reader.join()
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 42
    """
    run_script(daemon, tmp_path, text, quiet=False)  # Python 3.12 warns of forks beside threads


def test_finalizers_run_no_python_code_and_never_wait(client, daemon):
    things, entered = [Counter(client), client.subscribe("counter")], []
    watching = client.subscribe("counter")
    gc.collect()
    with paused(daemon):
        sys.setprofile(lambda frame, event, _: event == "call" and entered.append(frame.f_code))
        try:
            things.clear()
        finally:
            sys.setprofile(None)
        with fails_as("ENDED"):
            watching.read(timeout=0)
    assert not entered


def test_mistakes_are_named(counter):
    for seconds in (-1, float("nan")):
        with pytest.raises(ValueError, match="wait is"):
            gpuimg.subscribe("counter", wait=seconds)
        with pytest.raises(ValueError, match="timeout is"):
            gpuimg.subscribe("counter").read(timeout=seconds)
    with fails_as("INVALID", "name"):
        gpuimg.subscribe("a b", wait=PATIENCE_S)
    with pytest.raises(TypeError, match="pickled"):
        pickle.dumps(gpuimg.subscribe("counter"))
