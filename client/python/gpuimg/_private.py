"""
Starts a private gpuimgd, and sees that it and its socket go when this process does.

A guardian stands between the two. It learns of this process's end from a socket, which the kernel
closes whatever the cause, so it tidies up even after kill -9. The guardian is a shell script, since
forking a Python that has threads is not safe, and an embedded Python cannot start another.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import select
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO

from gpuimg._lifetime import Finalized, WeakTable
from gpuimg._native import Error, library

DAEMON_NAME = "gpuimgd"
START_LIMIT_S = 120  # a driver may have to compile the kernels for a new GPU
RETRY_S = 0.002
STOP_GRACE_S = 2
LOG_TAIL_BYTES = 1024
LONGEST_SOCKET_PATH = 107

_ERRORS_WHILE_STARTING = ("NO_DAEMON", "DISCONNECTED", "BUSY", "TIMEOUT")
# These were meant for whatever service is running this process.
_SERVICE_VARIABLES = ("NOTIFY_SOCKET", "LISTEN_FDS", "WATCHDOG_USEC")

# Its arguments are the folder and then the daemon's command. Its input is the lifeline, its output
# a pipe that only the daemon keeps, and its error stream the log. It goes to the background so that
# this process has no child to wait for, and it has a session of its own, which `kill 0` signals.
_GUARDIAN = f"""
exec 3<&0 4>&1 0</dev/null 1>&2
folder=$1
shift
{{
    mkdir -m 700 "$folder" || exit
    "$@" 3<&- &
    daemon=$!
    exec 4>&-
    trap '' HUP TERM
    read -r _ <&3
    kill 0
    {{ sleep {STOP_GRACE_S}; rm -rf "$folder"; kill -9 0; }} &
    wait $daemon
    rm -rf "$folder"
    kill -9 0
}} &
"""

_daemons: WeakTable[PrivateDaemon, None] = WeakTable()


class PrivateDaemon(Finalized):
    """Runs until `stop`, until the last reference goes, or until this process ends."""

    def __init__(self) -> None:
        self.socket = _new_socket_path()
        self._lifeline, self._guardians_end = socket.socketpair()
        self.finalize_with(socket.SocketType.close, self._lifeline)
        _daemons.setdefault(self, None)

    def start(self, settings: Mapping[str, object], connect: Callable[[], object]) -> None:
        """Returns once `connect` has succeeded."""
        with self._guardians_end, tempfile.TemporaryFile() as log:
            command = [_daemon_program(), "--config", os.devnull, "--socket", self.socket]
            if backend := os.environ.get("GPUIMG_BACKEND"):
                command += ["--backend", backend]
            for key, value in settings.items():
                command += ["--set", f"{key}={value}"]
            with subprocess.Popen(
                ["/bin/sh", "-c", _GUARDIAN, "gpuimg", os.path.dirname(self.socket), *command],
                stdin=self._guardians_end.fileno(),
                stdout=subprocess.PIPE,
                stderr=log,
                cwd="/",
                env={k: v for k, v in os.environ.items() if k not in _SERVICE_VARIABLES},
                start_new_session=True,
            ) as guardian:
                assert guardian.stdout
                _await_daemon(connect, guardian.stdout, log)

    def stop(self) -> None:
        """Returns once the daemon and its folder are gone."""
        self._guardians_end.close()
        with contextlib.suppress(OSError):  # it has been stopped, or is the parent process's
            self._lifeline.shutdown(socket.SHUT_WR)
            self._lifeline.settimeout(2 * STOP_GRACE_S)
            self._lifeline.recv(1)
        self._lifeline.close()

    def leave_to_parent(self) -> None:
        """A forked child neither stops the daemon nor keeps it running."""
        self._guardians_end.close()
        self._lifeline.close()


def _new_socket_path() -> str:
    name = f"gpuimg-{os.urandom(6).hex()}/socket"
    path = os.path.join(os.path.abspath(tempfile.gettempdir()), name)
    return path if len(os.fsencode(path)) <= LONGEST_SOCKET_PATH else f"/tmp/{name}"


def _daemon_program() -> str:
    """The one that was built or installed with the library, else the one on PATH."""
    loaded = Path(library()._name)
    sibling = shutil.which(loaded.parent.parent / "bin" / DAEMON_NAME) if loaded.parent.name else ""
    program = sibling or shutil.which(DAEMON_NAME)
    if not program:
        raise Error(
            f"a private daemon needs {DAEMON_NAME}; install it, or add its folder to PATH",
            "NO_DAEMON",
        )
    return os.path.abspath(program)


def _await_daemon(connect: Callable[[], object], alive: IO[bytes], log: IO[bytes]) -> None:
    deadline, ended = time.monotonic() + START_LIMIT_S, select.poll()
    ended.register(alive)
    while True:
        try:
            connect()
            return
        except Error as error:
            if error.name not in _ERRORS_WHILE_STARTING:
                raise
            if time.monotonic() > deadline:
                raise Error(f"the private daemon does not answer: {error}", "NO_DAEMON") from None
        if ended.poll(1000 * RETRY_S):
            log.seek(0)
            reason = log.read()[-LOG_TAIL_BYTES:].decode(errors="replace").strip()
            reason = reason or f"it gave no reason; run {DAEMON_NAME} by hand to see why"
            raise Error(f"the private daemon did not start: {reason}", "NO_DAEMON")


def _for_each_daemon(action: Callable[[PrivateDaemon], None]) -> None:
    for daemon in _daemons.living_keys():
        action(daemon)


# Registered on import, so that the program's own exit handlers come first and can use the daemon.
atexit.register(_for_each_daemon, PrivateDaemon.stop)
os.register_at_fork(after_in_child=lambda: _for_each_daemon(PrivateDaemon.leave_to_parent))
