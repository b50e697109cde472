"""Uses an installed tree as its user would, with nothing from the checkout in the environment."""

import contextlib
import os
import shlex
import shutil
import subprocess

import pytest

import harness

# What a calling make and the test harness leave in the environment.
INHERITED = ("GPUIMG_", "MAKE", "MFLAGS", "BUILD", "PREFIX", "DESTDIR", "SANITIZE", "PYTHONPATH")


def needs(*tools):
    for tool in tools:
        if not shutil.which(tool):
            pytest.skip(f"needs {tool}")


def run(*command, cwd=None, **variables):
    """Returns the standard output of a command that must succeed."""
    kept = {key: value for key, value in os.environ.items() if not key.startswith(INHERITED)}
    result = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env={**kept, **{key: str(value) for key, value in variables.items()}},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@contextlib.contextmanager
def daemon_in(programs, backend="auto"):
    with contextlib.closing(harness.Daemon(backend, program=programs / "gpuimgd")) as daemon:
        yield daemon.start()


def check_tool(programs, daemon, folder):
    (folder / "in.raw").write_bytes(b"abcdef")
    arguments = ["rotate 90", "in.raw", "--raw", "3x2:u8", "-o", "out.raw"]
    run(programs / "gpuimgctl", "submit", *arguments, cwd=folder, GPUIMG_SOCKET=daemon.socket)
    assert (folder / "out.raw").read_bytes() == b"daebfc"


def check_example(source, libraries, daemon, folder, static, **pkg_config):
    """Builds the camera example in `folder` with pkg-config's flags alone, and runs it."""
    query = ["pkg-config", "--cflags", "--libs", *(["--static"] if static else []), "gpuimg"]
    flags = shlex.split(run(*query, PKG_CONFIG_LIBDIR=libraries / "pkgconfig", **pkg_config))
    if static:
        flags[flags.index("-lgpuimg")] = "-l:libgpuimg.a"
    shutil.copy(source, folder)
    run("cc", "-Wall", "-Werror", source.name, *flags, "-o", "camera", cwd=folder)
    loaded = run("ldd", folder / "camera", LD_LIBRARY_PATH=libraries)
    assert (f"{libraries}/libgpuimg.so.0" in loaded) != static
    output = run(folder / "camera", LD_LIBRARY_PATH=libraries, GPUIMG_SOCKET=daemon.socket)
    assert output == "100 of 100 frames came back turned\n"
