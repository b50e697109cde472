"""What the tests of the Python package share."""

import contextlib
import itertools
import os
import re
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import gpuimg
import harness


@pytest.fixture
def client(daemon):
    with gpuimg.Client(daemon.socket) as connected:
        yield connected


@pytest.fixture
def default_socket(daemon, monkeypatch):
    """Points `gpuimg.run` at the shared daemon, and disconnects it afterwards."""
    monkeypatch.setenv("GPUIMG_SOCKET", str(daemon.socket))
    yield
    gpuimg._client._defaults.clear()


def noise(rng, shape, dtype="u1"):
    if np.dtype(dtype).kind == "f":
        return rng.uniform(1, 100, shape).astype(dtype)
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def turned(frames):
    """`rotate 90` of a frame or a stack, without a channel axis."""
    return np.rot90(frames, -1, (-2, -1))


def cropped(frames, xs):
    """`crop $x 1 5 3`, with the frames and the xs broadcast against each other."""
    counts = np.broadcast_shapes(frames.shape[:-2], np.shape(xs))
    frames, xs = np.broadcast_to(frames, counts + frames.shape[-2:]), np.broadcast_to(xs, counts)
    boxes = [frames[at][1:4, xs[at] : xs[at] + 5] for at in np.ndindex(counts)]
    return np.reshape(boxes, (*counts, 3, 5))


def shared_copy(array):
    copy = gpuimg.shared_array(array.shape, array.dtype)
    copy[...] = array
    return copy


def submitted_calls(monkeypatch):
    """A list that gets the arrays of each job that goes to the library from now on."""
    calls, submit = [], gpuimg._program.Program.submit

    def record(program, connection, group, call, *more):
        calls.append(call)
        return submit(program, connection, group, call, *more)

    monkeypatch.setattr(gpuimg._program.Program, "submit", record)
    return calls


@contextlib.contextmanager
def fails_as(name, words=None):
    with pytest.raises(gpuimg.Error, match=words) as caught:
        yield caught
    assert caught.value.name == name, caught.value


def is_ours(frame):
    return frame.f_globals.get("__name__", "").startswith("gpuimg")


def interrupted_at(step, call):
    """Raises KeyboardInterrupt where Python can: as a function starts, or a C function returns."""
    steps = itertools.count()

    def profile(frame, event, _):
        # A generator is also entered to be closed, and no interrupt comes there.
        starts = event == "call" and not frame.f_code.co_flags & 0x20
        if (starts or event == "c_return") and is_ours(frame) and next(steps) == step:
            raise KeyboardInterrupt

    sys.setprofile(profile)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    assert next(steps) <= step, "the interrupt was swallowed"
    return False


def examples(page, heading=""):
    """The page's code, from a heading on."""
    text = (harness.ROOT / "docs" / page).read_text("utf-8")
    text = text[text.index(heading) :]
    return re.findall(r"^```python\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


def recipe(heading, name):
    names = {}
    exec(examples("python.md", f"### {heading}\n")[0], names)
    return names[name]


def environment(daemon):
    """For a Python process that uses the library under test, which may be a sanitized one."""
    variables = {**os.environ, "GPUIMG_SOCKET": str(daemon.socket)}
    variables["PYTHONPATH"] = os.pathsep.join(sys.path)
    with open("/proc/self/maps") as maps:
        loaded = sorted({line.split()[-1] for line in maps})
    if asan := [path for path in loaded if "/libasan." in path]:
        variables["LD_PRELOAD"] = " ".join(
            asan + [path for path in loaded if "/libstdc++." in path]
        )
        variables["ASAN_OPTIONS"] = "detect_leaks=0"
    return variables


@contextlib.contextmanager
def script(daemon, folder, text, quiet=True):
    """A Python program in a process of its own, which must end well. A `quiet` one never warns."""
    path = folder / "script.py"
    path.write_text(textwrap.dedent(text))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [sys.executable, "-u", path], cwd=folder, env=environment(daemon), text=True, **pipes
    ) as process:
        try:
            yield process
            errors = process.communicate(timeout=harness.PATIENCE_S)[1]
        except BaseException:
            process.kill()
            os.set_blocking(process.stderr.fileno(), False)  # its children may hold the pipe
            print((process.stderr.buffer.read() or b"").decode(errors="replace"))
            raise
    assert process.returncode == 0 and not (quiet and errors), errors


def run_script(daemon, folder, text, quiet=True):
    with script(daemon, folder, text, quiet):
        pass
