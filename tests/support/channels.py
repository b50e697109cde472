"""Publishers and subscribers on the C API, in this process and in others."""

import contextlib
import ctypes
import json
import os
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import harness
from capi import PATIENCE_MS, Buffer, lib, made_by
from gpuimg import Error, Layout, _native
from gpuimg._native import check
from python_tools import environment


def fails(name, words, call, *arguments, **options):
    with pytest.raises(Error, match=words) as caught:
        call(*arguments, **options)
    assert caught.value.name == name


class Channel(Buffer):
    def __init__(self, plan, name, **options):
        native = _native.ChannelOptions(name=name.encode() or None, **options)
        super().__init__(made_by(lib().gpuimg_channel_create, plan.handle, native))

    def describe(self):
        info = _native.ChannelInfo()
        check(lib().gpuimg_channel_describe(self.handle, info))
        return info


class Counter:
    """Publishes frames of u32, in which each sample is the number that the frame should get."""

    PLACES = 64

    def __init__(self, client, name, size=(7, 5), **options):
        self.client, self.layout, self.count = client, Layout(*size, "u32"), 0
        self.plan = client.plan("flip h", self.layout)
        self.channel = Channel(self.plan, name, **options)
        self.source = client.buffer(self.layout.nbytes(self.PLACES))
        self._place = 0

    def job(self, frames=1, **fields):
        """It must be submitted, and may be unfinished until about PLACES more frames have been."""
        first = self._place if self._place + frames <= self.PLACES else 0
        offset, numbers = first * self.layout.nbytes(1), range(self.count, self.count + frames)
        self.source.frames(self.layout, frames, offset).T[...] = numbers
        self._place, self.count = first + frames, self.count + frames
        return self.plan.job((self.source, offset), self.channel, frames=frames, **fields)

    def publish(self, jobs=1, frames=1):
        for _ in range(jobs):
            self.client.run(self.job(frames))


class Subscriber:
    def __init__(self, socket, name, **options):
        native = _native.SubscriberOptions(
            name=name.encode(), socket=os.fsencode(socket), **options
        )
        self.handle = made_by(lib().gpuimg_subscribe, native)
        self.info, layout = _native.ChannelInfo(), _native.Layout()
        check(lib().gpuimg_subscriber_describe(self.handle, self.info, layout))
        self.layout, self.frame = Layout.from_native(layout), _native.Frame()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        lib().gpuimg_unsubscribe(self.handle)

    def read(self, timeout_ms=PATIENCE_MS, room=None):
        """The frame's bytes. `self.frame` describes it."""
        to = ctypes.create_string_buffer(room or self.info.frame_bytes)
        handle, size = ctypes.c_void_p(self.handle), ctypes.c_uint64(len(to))
        check(lib().gpuimg_subscriber_read(handle, to, size, ctypes.byref(self.frame), timeout_ms))
        return to.raw[: self.frame.bytes]

    def peek(self, timeout_ms=PATIENCE_MS):
        check(lib().gpuimg_subscriber_peek(self.handle, self.frame, timeout_ms))
        return self.frame

    def check(self):
        check(lib().gpuimg_subscriber_check(self.handle))

    def take(self, timeout_ms=PATIENCE_MS):
        """The number of a Counter's next frame, and how many were missed before it."""
        samples = np.frombuffer(self.read(timeout_ms), np.uint32)
        assert set(samples) == {self.frame.number}
        return self.frame.number, self.frame.missed

    def drain(self, until="TIMEOUT"):
        """What `take` gives, until it fails with that error."""
        taken = []
        with pytest.raises(Error) as caught:
            while True:
                taken.append(self.take(0 if until == "TIMEOUT" else PATIENCE_MS))
        assert caught.value.name == until, caught.value
        return taken


def in_order(first, end, missed=0):
    """What `drain` gives for those frames."""
    return [(number, missed if number == first else 0) for number in range(first, end)]


@contextlib.contextmanager
def started(command, **options):
    """A process that has printed "ready". It goes on when its input ends, and is killed at last."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes, **options) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield process
        finally:
            process.kill()


def script(daemon, text):
    """Starts Python, with this module's names and the daemon's `socket`."""
    head = "import sys, capi\nfrom channels import *\nsocket = os.environ['GPUIMG_SOCKET']\n"
    return started([sys.executable, "-uc", head + textwrap.dedent(text)], env=environment(daemon))


def subscriber_process(daemon, name, style="read", pause_us=0, verify=True, prefix=()):
    """tests/tools/subscriber.c, for a channel that has had no frame yet."""
    command = [*prefix, harness.BUILD / "tests/tools/subscriber", daemon.socket, name, style]
    return started([*command, str(pause_us), "verify" if verify else "trust"])


def summary_of(process):
    """Waits for such a process to see its channel's end."""
    process.send_signal(signal.SIGCONT)
    said = process.communicate(timeout=harness.PATIENCE_S)[0]
    assert process.returncode == 0
    return json.loads(said)
