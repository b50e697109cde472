"""Client(private=True): it needs no service, and leaves nothing behind however a script ends."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest

import gpuimg
import harness
from python_tools import environment, fails_as

ENDINGS = {
    "return": "",
    "exception": "raise RuntimeError",
    "Ctrl-C": "os.killpg(0, signal.SIGINT); time.sleep(600)",
    "_exit": "os._exit(0)",
    "kill -9": "os.killpg(0, signal.SIGKILL)",
    "kill -9 with a child": "os.fork() and os.kill(os.getpid(), signal.SIGKILL); input()",
    "stopped daemon": "os.kill(client.status()['pid'], signal.SIGSTOP)",
}
ENDINGS_THAT_WAIT = ("return", "exception", "Ctrl-C")


@pytest.fixture
def folder(backend, monkeypatch):
    """Where private daemons put their sockets. Nothing listens at $GPUIMG_SOCKET."""
    with tempfile.TemporaryDirectory(prefix="private-") as name:
        monkeypatch.setenv("TMPDIR", name)
        monkeypatch.setattr(tempfile, "tempdir", name)
        monkeypatch.setenv("GPUIMG_SOCKET", f"{name}/absent")
        monkeypatch.setenv("GPUIMG_BACKEND", backend)
        yield Path(name)


def traces(folder):
    """The folder's files, and the command lines that name it: a daemon's and its guardian's."""
    found = list(folder.iterdir())
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if bytes(folder) in (command := path.read_bytes()):
                found.append(command)
    return found


def assert_nothing_stays(folder):
    harness.wait_until(lambda: not traces(folder), "the daemon, guardian and socket are gone")


def test_it_serves_until_it_is_closed(folder, backend):
    with gpuimg.Client(private=True, settings={"slot_size": "2M"}) as client:
        assert client.run("flip h", [[1, 2]]).tolist() == [[2, 1]]
        status = client.status()
        assert (status["backend"], status["slot_size"]) == (backend, 2 << 20)
        (made,) = folder.iterdir()
        assert made.stat().st_mode & 0o777 == 0o700
        with pickle.loads(pickle.dumps(client)) as copy:
            assert copy.status()["pid"] == status["pid"]
        assert client.run("flip v", [[1], [2]]).tolist() == [[2], [1]]
    assert not made.exists() and not Path(f"/proc/{status['pid']}").exists()
    assert_nothing_stays(folder)


def test_it_lasts_as_long_as_anything_uses_it(folder):
    job = gpuimg.Client(private=True).plan("flip h", [[1, 2]]).submit([[1, 2]])
    assert job.result().tolist() == [[2, 1]] and traces(folder)
    del job
    assert_nothing_stays(folder)


@pytest.mark.parametrize("ending", ENDINGS)
def test_nothing_stays_after_a_script(folder, ending):
    text = """
        import atexit, os, signal, sys, time, gpuimg
        signal.signal(signal.SIGINT, signal.default_int_handler)
        atexit.register(lambda: sys.argv[1] == "return" and print(client.run("copy", [[7]])))
        client = gpuimg.Client(private=True)
        if not os.fork():
            print(client.run("flip h", [[1, 2]]), flush=True)
            client.close()
            os._exit(0)
        os.wait()
        print(client.run("flip h", [[3, 4]]), flush=True)
    """
    program = textwrap.dedent(text) + ENDINGS[ending]
    command = [sys.executable, "-W", "ignore", "-c", program, ending]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with contextlib.closing(harness.Daemon("cpu")) as absent:
        variables = environment(absent)
    with subprocess.Popen(
        command, env=variables, text=True, start_new_session=True, **pipes
    ) as process:
        assert [process.stdout.readline() for _ in range(2)] == ["[[2 1]]\n", "[[4 3]]\n"]
        process.wait(harness.PATIENCE_S)
        assert ending not in ENDINGS_THAT_WAIT or not list(folder.iterdir())
        assert ending != "return" or process.stdout.read() == "[[7]]\n"
        assert_nothing_stays(folder)


def test_a_daemon_that_dies_is_not_waited_for(folder):
    with gpuimg.Client(private=True, reconnect=3600) as client:
        plan = client.plan("copy", [[1]])
        plan.run([[1]])
        os.kill(pid := client.status()["pid"], signal.SIGSTOP)
        job = plan.submit([[1]])
        os.kill(pid, signal.SIGKILL)
        with pytest.raises(gpuimg.Error) as failure:
            job.result(), plan.run([[1]])
        assert failure.value.name == "DISCONNECTED"
    assert_nothing_stays(folder)


def test_failures_to_start_are_explained(folder, monkeypatch):
    with fails_as("NO_DAEMON", "did not start.*slot_sise"):
        gpuimg.Client(private=True, settings={"slot_sise": "1M"})
    assert not list(folder.iterdir())
    with pytest.raises(ValueError, match="leave out socket"):
        gpuimg.Client(folder / "socket", private=True)
    with pytest.raises(ValueError, match="private=True"):
        gpuimg.Client(folder / "socket", settings={"slots": 4})
    monkeypatch.setattr(gpuimg._private, "DAEMON_NAME", "gpuimgd-that-is-not-installed")
    with fails_as("NO_DAEMON", "PATH"):
        gpuimg.Client(private=True)
    assert_nothing_stays(folder)
