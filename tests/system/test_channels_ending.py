"""How channels end, and what they outlive: the publisher's death, forks and daemon restarts."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import capi
import harness
from channels import Counter, Subscriber, fails, in_order, script, subscriber_process, summary_of
from clients import assert_holdings_return, holdings, paused
from installed import needs

# Publishes three frames when it is told to, and then stays.
PUBLISHER = """
    counter = Counter(capi.Client(socket), "cam")
    {before}
    print("ready")
    sys.stdin.readline()
    counter.publish(3)
    print("published")
    sys.stdin.read()
"""


def let_publish(publisher):
    print(file=publisher.stdin, flush=True)
    assert publisher.stdout.readline() == "published\n"


ENDINGS = {
    "destroy": lambda counter: counter.channel.close(),
    "release": lambda counter: capi.lib().gpuimg_buffer_release(counter.channel.handle),
    "hang up": lambda counter: capi.lib().gpuimg_hang_up(counter.client.handle, 0),
    "disconnect": lambda counter: counter.client.close(),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_end_wakes_subscribers_and_frees_the_name(daemon, ending):
    with ThreadPoolExecutor(1) as pool, daemon.connect() as client, daemon.connect() as other:
        counter = Counter(client, "cam")
        with Subscriber(daemon.socket, "cam") as subscriber:
            taken = pool.submit(subscriber.drain, "ENDED")
            counter.publish(3)
            ENDINGS[ending](counter)
            Counter(other, "cam")
            assert taken.result() == in_order(0, 3)


@pytest.mark.parametrize(("ending", "kept"), [("release", 3), ("hang up", 1)])
def test_an_end_with_unfinished_jobs(daemon, ending, kept):
    with daemon.connect() as client:
        counter = Counter(client, "cam")
        with Subscriber(daemon.socket, "cam") as subscriber:
            counter.publish()
            with paused(daemon):
                client.submit(counter.job(2))
                ENDINGS[ending](counter)
            client.wait()
            assert subscriber.drain("ENDED") == in_order(0, kept)
            assert subscriber.frame.missed == 3 - kept


def test_giving_up_on_the_daemon_ends_the_channel(start_daemon):
    daemon = start_daemon()
    with daemon.connect(reconnect_ms=50) as client:
        counter = Counter(client, "cam")
        with Subscriber(daemon.socket, "cam") as subscriber:
            counter.publish()
            daemon.kill()
            fails("DISCONNECTED", "went away", counter.publish)
            assert subscriber.drain("ENDED") == [(0, 0)] and subscriber.frame.missed == 1


def test_a_death_is_told_after_the_last_frame_and_with_no_daemon(start_daemon):
    daemon = start_daemon()
    with (
        script(daemon, PUBLISHER.format(before="")) as publisher,
        Subscriber(daemon.socket, "cam") as subscriber,
    ):
        let_publish(publisher)
        daemon.kill()
        publisher.kill()
        assert subscriber.drain("ABANDONED") == in_order(0, 3)


def test_a_stopped_publisher_keeps_its_channel_and_a_dead_one_does_not(daemon):
    with script(daemon, PUBLISHER.format(before="")) as publisher, daemon.connect() as successor:
        publisher.send_signal(signal.SIGSTOP)
        with Subscriber(daemon.socket, "cam") as subscriber:
            fails("TIMEOUT", "no frame", subscriber.read, 200)
            fails("BUSY", "already published", Counter, successor, "cam")
            publisher.kill()
            publisher.wait()
            Counter(successor, "cam")
            fails("ABANDONED", 'channel "cam" died', subscriber.read, 0)


def test_forked_children_neither_end_a_channel_nor_keep_it_alive(daemon):
    before = """
    import select
    if not os.fork():
        fails("FORKED", "fork", counter.channel.describe)
        counter.client.close()
        os._exit(0)
    assert os.wait()[1] == 0
    reader, writer = os.pipe()
    if not os.fork():
        os.close(writer)
        watched = select.poll()
        watched.register(0, 0)
        watched.poll()  # until the test closes the pipe
        os._exit(0)
    os.close(writer)
    os.read(reader, 1)
    """
    with (
        script(daemon, PUBLISHER.format(before=before)) as publisher,
        Subscriber(daemon.socket, "cam") as subscriber,
    ):
        let_publish(publisher)
        assert subscriber.drain() == in_order(0, 3)
        publisher.kill()
        fails("ABANDONED", "died", subscriber.read, 1000 * harness.PATIENCE_S)


def test_a_subscriber_in_a_container_sees_a_death(daemon):
    needs("unshare")
    container = ["unshare", "--user", "--map-root-user", "--ipc", "--pid", "--kill-child"]
    container.append("--mount-proc")
    if subprocess.run([*container, "true"], capture_output=True).returncode:
        pytest.skip("this user may not make namespaces")
    with (
        script(daemon, PUBLISHER.format(before="")) as publisher,
        subscriber_process(daemon, "cam", prefix=container) as subscriber,
    ):
        time.sleep(0.2)  # in which it must not take the publisher for dead
        let_publish(publisher)
        publisher.kill()
        summary = summary_of(subscriber)
    assert (summary["end"], summary["whole"]) == ("ABANDONED", 3)


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_restarts_repeat_no_frame_and_lose_none(start_daemon, ending):
    daemon = start_daemon()
    with daemon.connect(reconnect_ms=capi.PATIENCE_MS) as client:
        counter = Counter(client, "cam", size=(300, 200), frames=25)
        with Subscriber(daemon.socket, "cam") as subscriber:
            for first in range(0, 36, 12):
                for _ in range(2):
                    client.submit(counter.job(4))
                getattr(daemon, ending)()
                client.submit(counter.job(4))
                daemon.start()
                assert [client.wait().status for _ in range(3)] == [0] * 3
                assert subscriber.drain() == in_order(first, first + 12)
        with Subscriber(daemon.socket, "cam") as newcomer:
            counter.publish()
            assert newcomer.drain() == [(36, 0)]
        assert daemon.status()["clients"][0]["chains"][0]["chain"] == "flip h"


def test_a_name_that_was_taken_during_a_restart_comes_back(start_daemon):
    daemon = start_daemon()

    def publishers():
        return [channel["publisher"] for channel in daemon.status()["channels"]]

    with daemon.connect(name="first", reconnect_ms=capi.PATIENCE_MS) as client:
        counter = Counter(client, "cam")
        with Subscriber(daemon.socket, "cam") as subscriber:
            daemon.kill()
            with daemon.start().connect(name="second") as rival:
                Counter(rival, "cam")
                counter.publish(2)
                assert subscriber.drain() == in_order(0, 2)
                assert publishers() == ["second"]
                daemon.wait_for_log('waits for the name of its channel "cam"')
        assert publishers() == ["first"]
        with Subscriber(daemon.socket, "cam") as newcomer:
            counter.publish()
            assert newcomer.drain() == [(2, 0)]


def test_nothing_is_left_behind(start_daemon):
    daemon = start_daemon()

    def ours():
        with open("/proc/self/maps") as maps:
            return len(os.listdir("/proc/self/fd")), maps.read().count("gpuimg-channel")

    theirs, before = holdings(daemon), ours()
    with daemon.connect() as client:
        for name in "abc":
            counter = Counter(client, name)
            fails("BUSY", "already", Counter, client, name)
            with Subscriber(daemon.socket, name):
                counter.publish()
        counter.channel.close()
    assert ours() == before
    assert_holdings_return(daemon, theirs)
