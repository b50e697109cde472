"""gpuimgctl's help, exit statuses and choice of daemon."""

import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import numpy as np
import pytest

from ctl_tool import children_of, is_running, wait_until
from harness import PATIENCE_S

SUBMIT = ["submit", "copy", "in.npy", "-o", "out.npy"]
PUBLISH = ["submit", "copy", "in.npy", "-o", "channel:a"]
RECORD = ["submit", "copy", "channel:a", "-o", "out.npy"]
BENCH = ["bench", "copy", "--raw", "8x8:u8"]


@pytest.fixture
def tool(tool):
    np.save(tool.folder / "in.npy", np.arange(6, dtype="u1").reshape(2, 3))
    return tool


@pytest.fixture
def temporary(tool, backend):
    """Where a private daemon's socket goes. No other daemon can be reached."""
    with tempfile.TemporaryDirectory() as folder:
        tool.env.update(TMPDIR=folder, GPUIMG_BACKEND=backend, GPUIMG_SOCKET=f"{folder}/none")
        yield Path(folder)


def test_help_and_version(tool):
    assert re.fullmatch(rb"gpuimgctl \d+\.\d+\.\d+\n", tool.run("--version")[0])
    overview = tool.run("--help")[0].decode()
    for command in ["submit", "plan", "bench", "ops", "status", "metrics", "top"]:
        assert f"\n  {command} " in overview
    for command in ["submit", "plan", "bench", "ops"]:
        text = tool.run(command, "--help")[0]
        assert text.startswith(f"Usage: gpuimgctl {command}".encode())
        assert tool.run("help", command)[0] == text
    assert tool.run(status=2) == (b"", overview)


@pytest.mark.parametrize(
    ("args", "word"),
    [
        (["frobnicate"], "frobnicate"),
        (["--frobnicate"], "--frobnicate"),
        (["submit", "copy", "in.npy"], "-o"),
        (["submit", "copy", "-o", "out.npy"], "input"),
        (["submit", "rotat 90", "in.npy", "-o", "out.npy"], "rotate"),
        (["submit", "{ copy ; copy }", "in.npy", "-o", "out.npy"], "2 outputs"),
        (["submit", "copy", "-", "-o", "out.npy"], "--raw"),
        (["submit", "copy", "in.npy", "-o", "out.xyz"], "tif"),
        (["submit", "copy", "in.npy", "-o", "out.bmp"], ".png"),
        (["submit", "copy", "in.npy", "in.npy", "-o", "out.npy"], "directory"),
        ([*SUBMIT, "-o", "second.npy"], "1 output"),
        ([*SUBMIT, "-x"], "-x"),
        ([*SUBMIT, "--frames"], "needs a value"),
        ([*SUBMIT, "--frames", "0"], "--frames"),
        ([*SUBMIT, "--frames", "-1"], "--frames"),
        ([*SUBMIT, "--frames", "2x"], "--frames"),
        ([*SUBMIT, "--axes", "chw"], "nhwc"),
        ([*SUBMIT, "--raw", "3x2"], "--raw"),
        ([*SUBMIT, "--raw", "3x2:u16", "--stride", "7"], "--stride"),
        ([*SUBMIT, "--stride", "8"], "--raw"),
        ([*SUBMIT, "--columns", "0,1"], "from 1"),
        ([*SUBMIT, "--format", "gif"], "png"),
        ([*SUBMIT, "--set", "slots=2"], "--private"),
        ([*SUBMIT, "--private", "--socket", "s"], "--socket"),
        ([*SUBMIT, "--latest"], "input channel"),
        ([*SUBMIT, "--wait", "1"], "input channel"),
        ([*SUBMIT, "--public"], "output channel"),
        ([*SUBMIT, "--ring", "8"], "output channel"),
        ([*SUBMIT, "--rate", "8"], "output channel"),
        ([*PUBLISH, "--ring", "1"], "from 2"),
        ([*PUBLISH, "--private"], "--private"),
        ([*PUBLISH, "in.npy"], "--stack"),
        (["submit", "{ copy ; copy }", *PUBLISH[2:], "-o", "channel:a"], "same output"),
        (["submit", "copy", "in.npy", "-o", "channel:"], "letters"),
        (["submit", "copy", "in.npy", "-o", "channel:a/b.tif"], "./channel:a/b.tif"),
        (["submit", "copy", "channel:" + "a" * 64, "-o", "out.npy"], "63"),
        ([*RECORD, "--private"], "--private"),
        ([*RECORD, "in.npy"], "only input"),
        ([*RECORD, "--raw", "3x2:u8"], "leave out --raw"),
        ([*RECORD, "--wait", "-1"], "--wait"),
        (["plan", "copy", "channel:a", "--raw", "3x2:u8"], "either"),
        (["plan", "copy", "channel:a", "--private"], "--private"),
        (["bench", "copy"], "--raw"),
        (["bench", "cpy", "--raw", "8x8:u8"], "copy"),
        ([*BENCH, "--clients", "0"], "--clients"),
        ([*BENCH, "--seconds", "nan"], "--seconds"),
        ([*BENCH, "--priority", "top"], "high"),
        ([*BENCH, "--sweep", "depth=1,x"], "--depth"),
        ([*BENCH, "--sweep", "streams=1,2"], "--private"),
        (["ops", "rotat"], "rotat"),
    ],
)
def test_wrong_usage(tool, args, word):
    assert word in tool.refused(*args, status=2)


def test_no_daemon(tool, temporary):
    for command in (SUBMIT, BENCH):
        assert str(temporary / "none") in tool.refused(*command, status=3)
    tool.refused("submit", "rotat 90", "in.npy", "-o", "out.npy", status=2)
    tool.run("ops")


def test_socket_option_goes_anywhere(tool, daemon, temporary):
    assert tool.run("--socket", daemon.socket, *SUBMIT) == (b"", "")
    assert tool.run(*SUBMIT, f"--socket={daemon.socket}") == (b"", "")


def test_ops_describes_every_operation_within_the_width(tool):
    tool.env["COLUMNS"] = "72"
    listing = tool.run("ops")[0].decode()
    names = re.findall(r"^  (\w+) ", listing, re.MULTILINE)
    assert {"copy", "rotate", "flip", "transpose", "project", "crs"} <= set(names)
    details = tool.run("ops", *names)[0].decode()
    assert max(map(len, (listing + details).splitlines())) <= 72
    assert b"h swaps left and right" in tool.run("ops", "FLIP")[0]


def test_private_daemon(tool, temporary):
    result = tool.submit("flip h", "in.npy", "--private")
    assert result.tolist() == [[2, 1, 0], [5, 4, 3]]
    assert "crop" in tool.refused("submit", "crop 0 0 9 9", *SUBMIT[2:], "--private")
    assert os.listdir(temporary) == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_private_daemon_ends_with_the_command(tool, temporary, number):
    command = ["submit", "copy", "-", "--raw", "1x1:u8", "-o", "-", "--private"]
    with tool.start(*command, start_new_session=True) as process:
        os.write(process.stdin.fileno(), b"x")
        assert process.stdout.read(1) == b"x"
        (keeper,) = children_of(process.pid)
        (daemon,) = children_of(keeper)
        os.killpg(process.pid, number)
        assert process.wait(PATIENCE_S) == -number
    if number == signal.SIGKILL:
        wait_until(lambda: not is_running(keeper))
    assert not is_running(keeper) and not is_running(daemon)
    assert os.listdir(temporary) == []


def test_private_daemon_says_why_it_cannot_start(tool, temporary):
    assert "colour" in tool.refused(*SUBMIT, "--private", "--set", "colour=red", status=3)
    tool.env["GPUIMG_BACKEND"] = "abacus"
    assert "abacus" in tool.refused(*SUBMIT, "--private", status=3)
    assert os.listdir(temporary) == []


def test_private_daemon_is_looked_for_on_the_path(tool, build, temporary):
    tool.program = shutil.copy(tool.program, tool.folder)
    tool.env["PATH"] = str(temporary)
    assert "PATH" in tool.refused(*SUBMIT, "--private", status=3)
    tool.env["PATH"] = str(build / "bin")
    tool.run(*SUBMIT, "--private")
