"""Who may subscribe, what channels count against, and peers that bypass the library."""

import contextlib
import os
import resource
import struct

import pytest

import wire
from channels import Counter, Subscriber, fails, script

NOBODY, PUBLIC = 65534, 1
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


@pytest.fixture
def open_daemon(start_daemon):
    daemon = start_daemon()
    daemon.folder.chmod(0o755)
    daemon.socket.chmod(0o666)
    return daemon


@needs_root
def test_another_user_reads_only_public_channels_and_can_harm_none(open_daemon):
    visitor = f"""
        import fcntl, mmap, types, wire
        capi.lib()
        os.setuid({NOBODY})
        fails("DENIED", "only for user 0", Subscriber, socket, "private")
        fails("NO_CHANNEL", "choose from: public$", Subscriber, socket, "other")
        subscriber = Subscriber(socket, "public")

        peer = wire.Peer(types.SimpleNamespace(socket=socket))
        assert peer.ask(wire.request(wire.SUBSCRIBE, name=b"public")) == wire.OK
        (fd,) = peer.fds
        for attempt in [
            lambda: os.pwrite(fd, b"x", 0),
            lambda: os.ftruncate(fd, 0),
            lambda: os.fchmod(fd, 0o666),
            lambda: os.open(f"/proc/self/fd/{{fd}}", os.O_RDWR),
            lambda: mmap.mmap(fd, 0),
            lambda: mmap.mmap(fd, 0, prot=mmap.PROT_READ).madvise(mmap.MADV_REMOVE),
            lambda: fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SEAL),
            lambda: fcntl.lockf(fd, fcntl.LOCK_SH | fcntl.LOCK_NB),
        ]:
            pytest.raises(OSError, attempt)
        fcntl.flock(fd, fcntl.LOCK_EX)
        print("ready")
        page = ctypes.c_void_p(subscriber.peek().data & -mmap.PAGESIZE)
        assert ctypes.CDLL(None).mprotect(page, 1, mmap.PROT_READ | mmap.PROT_WRITE) == -1
        assert subscriber.drain("ENDED") == in_order(1, 3)
        print("done")
    """
    with open_daemon.connect() as client:
        Counter(client, "private")
        counter = Counter(client, "public", flags=PUBLIC)
        with script(open_daemon, visitor) as process:
            counter.publish(3)
            counter.channel.close()
            assert process.stdout.readline() == "done\n"


@needs_root
def test_a_private_channel_is_for_its_user_and_root(open_daemon):
    publisher = f"""
        capi.lib()
        os.setuid({NOBODY})
        counter = Counter(capi.Client(socket), "cam")
        subscriber = Subscriber(socket, "cam")
        counter.publish()
        assert subscriber.drain() == [(0, 0)]
        print("ready")
        sys.stdin.read()
    """
    with script(open_daemon, publisher), Subscriber(open_daemon.socket, "cam", flags=1) as latest:
        assert latest.drain() == [(0, 0)]


def test_channels_count_against_the_limits(start_daemon):
    daemon = start_daemon(client_channels=2, user_channels=3, client_pinned_memory="1M")
    with daemon.connect() as first, daemon.connect() as second:
        fails("LIMIT", "client_pinned_memory", Counter, first, "a", frames=4096)
        counter, _ = Counter(first, "a", frames=2), Counter(first, "b", frames=2)
        fails("LIMIT", "client_channels is 2", Counter, first, "c", frames=2)
        Counter(second, "c", frames=2)
        fails("LIMIT", "user_channels is 3", Counter, second, "d", frames=2)
        counter.channel.close()
        Counter(second, "d", frames=2)


def test_channels_leave_the_daemon_its_descriptors(start_daemon):
    daemon = start_daemon()
    with daemon.connect(reconnect_ms=-1) as client:
        room = len(os.listdir(f"/proc/{daemon.process.pid}/fd")) + 50
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (room, room))
        counter = Counter(client, "cam", frames=2)
        fails(
            "LIMIT", "descriptors", lambda: [Counter(client, f"{n}", frames=2) for n in range(50)]
        )
        counter.publish()
        assert len(client.status()["channels"]) > 1


def test_subscribers_hold_no_connection(start_daemon):
    daemon = start_daemon(max_connections=8)
    with daemon.connect() as client, contextlib.ExitStack() as stack:
        counter, peers = Counter(client, "cam"), []
        for _ in range(30):
            peers.append(peer := stack.enter_context(wire.Peer(daemon)))
            assert peer.ask(wire.request(wire.SUBSCRIBE, name=b"cam")) == wire.OK
            assert peer.is_dropped()
        counter.publish()
        assert len(daemon.status()["clients"]) == 1


def test_bad_requests(start_daemon):
    daemon = start_daemon()
    with wire.Peer(daemon) as peer, wire.Ring() as ring, wire.Ring() as other:
        peer.hello()
        assert peer.add_channel(ring, name=b"good") == wire.OK
        for words, change in [
            ("same memory, read-only", {"fds": (ring.fd, ring.fd)}),
            ("same memory, read-only", {"fds": (other.fd, ring.read_only)}),
            ("not shared memory", {"fds": (peer.bell, ring.read_only)}),
            ("not a sealed memfd", {"fds": (ring.fd, peer.bell)}),
            ("all of its memory", {"size": 4096}),
            ("unknown flag", {"flags": 4}),
            ("63 characters", {"name": b"n" * 64}),
            ("character 2", {"name": b"a\nb"}),
            ("not a valid id", {"identity": 0}),
        ]:
            assert peer.add_channel(ring, **change) != wire.OK and words in peer.message
        for words, change in [
            ("not a sealed memfd", {"seals": 0}),
            ("not a channel's", {"magic": 1}),
            ("version 2", {"version": 2}),
            ("at least 2 frames", {"frames": 0}),
            ("wrong size", {"frames": 5}),
            ("no valid layout", {"width": 0}),
            ("no valid layout", {"width": 1 << 63}),
            ("no valid layout", {"compressed": 2}),
        ]:
            with wire.Ring(**change) as bad:
                assert peer.add_channel(bad) != wire.OK and words in peer.message
        assert peer.ask(wire.request(wire.SUBSCRIBE, name=b"good")) == wire.PROTOCOL
        assert [channel["name"] for channel in daemon.status()["channels"]] == ["good"]
        peer.send(wire.request(wire.CHANNEL_ADD, 2, len(ring.memory), name=b"one"), ring.fd)
        assert peer.is_dropped()
    with wire.Peer(daemon) as peer, wire.Ring() as ring:
        assert peer.add_channel(ring) == wire.PROTOCOL and peer.is_dropped()
    with wire.Peer(daemon) as peer:
        assert peer.ask(wire.request(wire.SUBSCRIBE, name=b"\xff" * 64)) != wire.OK


@contextlib.contextmanager
def published_by_hand(daemon, **format):
    with wire.Peer(daemon) as peer, wire.Ring(**format) as ring:
        assert peer.hello().add_channel(ring) == wire.OK
        with Subscriber(daemon.socket, "wire") as subscriber:
            yield ring, subscriber


def test_the_layout_of_the_memory(daemon):
    with published_by_hand(daemon) as (ring, subscriber):
        ring.put_record(0, good=0)
        ring.put_record(1, place=3, tag=7, submitted=8, finished=9)
        ring.memory[ring.place(3) : ring.place(3) + 16] = b"sixteen samples."
        ring.put_counts(settled=2, published=2, ended=1)
        assert subscriber.read(0) == b"sixteen samples."
        got = subscriber.frame
        assert (got.number, got.missed, got.tag, got.submitted, got.finished) == (1, 1, 7, 8, 9)
        fails("ENDED", "ended", subscriber.read)


def test_a_subscriber_survives_a_publisher_that_lies(daemon, rng):
    with published_by_hand(daemon, compressed=1) as (ring, subscriber):
        room = subscriber.info.frame_bytes
        ring.put_record(0, place=4)
        for place, length in enumerate([room + 1, 2**64 - 1, room], 1):
            ring.put_record(place, place=place)
            struct.pack_into("=Q", ring.memory, ring.place(place), length)
        ring.put_counts(settled=4, published=4)
        for number in range(3):
            fails("PROTOCOL", f"damaged frame {number}", subscriber.read)
        assert len(subscriber.read()) == room and subscriber.frame.missed == 3

        ring.memory[:] = bytes(len(ring.memory))
        ring.put_counts(settled=2**64 - 1, published=2**63 + 5)
        fails("TIMEOUT", "no frame", subscriber.read, 0)
        assert min(each["published"] for each in daemon.status()["channels"]) >= 0
        ring.memory[:] = rng.bytes(len(ring.memory))
        fails("ENDED", "ended", subscriber.read)
        fails("PROTOCOL", "wire: the memory is not", Subscriber, daemon.socket, "wire")


def test_a_released_library_shows_its_operations(start_daemon):
    daemon = start_daemon()
    with wire.Peer(daemon) as peer:
        peer.set_up()
        expected = {"chain": "rotate", "input": "64x48:u8", "outputs": ["48x64:u8"]}
        assert daemon.status()["clients"][0]["chains"] == [expected]
