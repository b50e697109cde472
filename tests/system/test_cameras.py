"""docs/cameras.md: its callback, and the Aravis example with the camera that Aravis simulates."""

import contextlib
import os
import re
import signal
import subprocess

import numpy as np
import pytest

import gpuimg
from harness import BUILD, PATIENCE_S, ROOT
from installed import needs, run
from python_tools import fails_as, turned

EXAMPLE = BUILD / "examples/aravis/publish"
SIDE = 512

# Loaded into the example, so that even a faulty one could not look for cameras on the network.
ONLY_LOCAL_SOCKETS = """
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int socket(int family, int type, int protocol)
{
    if (family != AF_UNIX || write(STDOUT_FILENO, "local\\n", 6) < 0)
        abort();
    return syscall(SYS_socket, family, type, protocol);
}
"""


@pytest.fixture(scope="module")
def guard(tmp_path_factory):
    if not EXAMPLE.exists():
        pytest.skip("needs libaravis-dev and libusb-1.0-0-dev")
    needs("cc")
    folder = tmp_path_factory.mktemp("guard")
    (folder / "guard.c").write_text(ONLY_LOCAL_SOCKETS)
    run("cc", "-shared", "-fPIC", "guard.c", "-o", "guard.so", cwd=folder)
    return folder / "guard.so"


@contextlib.contextmanager
def publishing(guard, daemon, channel, camera="Fake_1"):
    variables = {**os.environ, "GPUIMG_SOCKET": str(daemon.socket), "LD_PRELOAD": str(guard)}
    variables["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [EXAMPLE, camera, channel]
    with subprocess.Popen(command, env=variables, text=True, bufsize=1, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def shows(frame, gain):
    """The camera draws a diagonal ramp that moves with its frame's number, which is the tag."""
    ramp = (np.add.outer(np.arange(SIDE), np.arange(SIDE)) + frame.tag) % 255
    return np.array_equal(frame.array, turned(np.minimum(ramp * gain, 255)))


def test_the_pixels_follow_the_gain_and_no_network_socket_is_opened(guard, daemon):
    with (
        publishing(guard, daemon, "aravis") as process,
        gpuimg.subscribe("aravis", socket=daemon.socket, wait=PATIENCE_S) as frames,
    ):
        for _ in range(5):
            assert shows(frames.read(timeout=PATIENCE_S), 1)
        process.stdin.write("3\nnan\n")
        while not shows(frame := frames.read(timeout=PATIENCE_S), 3):
            assert shows(frame, 1) and frame.number < 25 * PATIENCE_S
        process.stdin.close()
        while frame.number < 70:  # by when the camera has had buffers back
            frame = frames.read(timeout=PATIENCE_S)
            assert shows(frame, 3)

        process.send_signal(signal.SIGINT)
        assert all(shows(frame, 3) for frame in frames)
        assert process.wait(PATIENCE_S) == 0
        assert process.stderr.read() == "publish: a gain is a number, such as 1.5\n"
        assert set(process.stdout.read().split()) == {"local"}


def test_a_restart_of_the_daemon_loses_no_frame(guard, start_daemon):
    daemon = start_daemon()
    with (
        publishing(guard, daemon, "aravis"),
        gpuimg.subscribe("aravis", socket=daemon.socket, wait=PATIENCE_S) as subscriber,
    ):
        frames = [subscriber.read(timeout=PATIENCE_S)]
        daemon.process.send_signal(signal.SIGSTOP)
        with fails_as("TIMEOUT"):  # meanwhile the camera's frames wait in its buffers
            while True:
                frames.append(subscriber.read(timeout=0.3))
        daemon.kill()
        daemon.start()
        frames += [subscriber.read(timeout=PATIENCE_S) for _ in range(20)]
    assert all(shows(frame, 1) for frame in frames)
    assert set(np.diff([(frame.tag, frame.number) for frame in frames], axis=0).flat) == {1}


@pytest.mark.parametrize(
    ("camera", "channel", "cause"), [("Fake_9", "aravis", "Fake_9"), ("Fake_1", "a b", "name")]
)
def test_a_wrong_name_is_explained(guard, daemon, camera, channel, cause):
    with publishing(guard, daemon, channel, camera) as process:
        assert process.wait(PATIENCE_S) == 1
        assert cause in process.stderr.read()


# An SDK with 8 buffers, which makes a frame for each character that it reads.
SDK = """
#include <assert.h>
#include <gpuimg_channel.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static gpuimg_client *client;
static gpuimg_plan *plan;
static gpuimg_buffer *memory, *channel;
static const uint64_t stride = 4096;
static _Atomic int running = 1;
static void requeue(uint64_t slot) { printf("%d\\n", (int)slot), fflush(stdout); }
#include "page.c"
static void *collecting(void *unused) { return collect(), unused; }

int main(void)
{
    struct gpuimg_layout layout = {sizeof layout, GPUIMG_U8, 1, 64, 64};
    struct gpuimg_options options = {sizeof options, .depth = 8, .reconnect_ms = 120000};
    struct gpuimg_channel_options ring = {sizeof ring, "sdk", .frames = 16};
    pthread_t thread;
    assert(!gpuimg_connect(&options, &client));
    assert(!gpuimg_plan_create(client, "flip h", &layout, NULL, 0, &plan));
    assert(!gpuimg_buffer_create(client, 8 * stride, &memory));
    assert(!gpuimg_channel_create(plan, &ring, &channel));
    assert(!pthread_create(&thread, NULL, collecting, NULL));
    for (int n = 0, level; (level = getchar()) != EOF; n++) {
        memset((char *)gpuimg_buffer_data(memory) + n % 8 * stride, level, stride);
        on_frame(n % 8);
    }
    running = 0;
    pthread_join(thread, NULL);
    gpuimg_disconnect(client);
}
"""


def test_the_pages_callback_rides_out_a_restart(start_daemon, tmp_path):
    needs("cc")
    daemon, page = start_daemon(), (ROOT / "docs/cameras.md").read_text()
    if daemon.is_sanitized():
        pytest.skip("a sanitized library needs more flags")
    (tmp_path / "page.c").write_text(re.search(r"```c\n(.*?)```", page, re.DOTALL)[1])
    (tmp_path / "sdk.c").write_text(SDK)
    flags = [f"-I{ROOT}/client/include", f"-I{ROOT}/proto", "-pthread", "-ldl"]
    run("cc", "-Wall", "-Werror", "sdk.c", BUILD / "lib/libgpuimg.a", *flags, cwd=tmp_path)

    variables = {"GPUIMG_SOCKET": str(daemon.socket)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(tmp_path / "a.out", env=variables, **pipes) as sdk:
        subscriber = gpuimg.subscribe("sdk", socket=daemon.socket, wait=PATIENCE_S)
        for levels in (b"abcdefgh", b"ijklmnop"):
            if restarts := levels.startswith(b"i"):
                daemon.kill()
            sdk.stdin.write(levels)
            if restarts:
                daemon.start()
            assert [int(sdk.stdout.readline()) for _ in levels] == list(range(8))
            for level in levels:
                assert (subscriber.read(timeout=0).array == level).all()
    assert sdk.returncode == 0
