"""What the tests of running the daemon share: systemd's side, reloads, and other users."""

import contextlib
import os
import signal
import subprocess

import pytest

import gpuimg
import harness

NOBODY = 65534

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="acting as another user needs root")


def gpuimgd(*arguments, **options):
    """Runs a daemon that is expected to exit by itself."""
    command = [harness.BUILD / "bin/gpuimgd", *arguments]
    options.update(capture_output=True, text=True, errors="replace", timeout=harness.PATIENCE_S)
    return subprocess.run(command, **options)


def failed_start(daemon, **options):
    """Starts a daemon that must refuse to run, and returns its log."""
    assert daemon.start(wait=False, **options).process.wait(harness.PATIENCE_S) == 1, daemon.log
    assert "ready on" not in daemon.log
    return daemon.log


def hear(daemon, wanted):
    """Reads notifications up to one that contains `wanted`, and returns them all."""
    daemon.notifications.settimeout(harness.PATIENCE_S)
    heard = []

    def arrived():
        heard.append(daemon.notifications.recv(4096).decode())
        return wanted in heard[-1]

    harness.wait_until(arrived, f"systemd hears {wanted}")
    return heard


def reload(daemon, **config):
    """Rewrites the file, sends SIGHUP, and returns what the daemon logs about it."""
    seen = len(daemon.log)
    daemon.write_config(**config)
    daemon.process.send_signal(signal.SIGHUP)
    harness.wait_until(lambda: "settings\n" in daemon.log[seen:], "it has reloaded")
    return daemon.log[seen:]


def fails(name, message, call, *arguments, **options):
    with pytest.raises(gpuimg.Error, match=message) as caught:
        call(*arguments, **options)
    assert caught.value.name == name


def eventually(call, *arguments, **options):
    """Repeats a call while a limit refuses it: the daemon notices a closed socket late."""

    def attempt():
        try:
            return call(*arguments, **options)
        except gpuimg.Error as error:
            if error.name != "LIMIT":
                raise
            return None

    return harness.wait_until(attempt, "there is room again")


def connect_as(daemon, uid, gid, groups=(), **options):
    """Connects with another user's credentials, which then stay with the connection."""
    daemon.folder.chmod(0o755)
    with contextlib.ExitStack() as undo:
        undo.callback(os.setgroups, os.getgroups())
        os.setgroups(list(groups))
        undo.callback(os.setegid, os.getegid())
        os.setegid(gid)
        undo.callback(os.seteuid, os.geteuid())
        os.seteuid(uid)
        return daemon.connect(**options)
