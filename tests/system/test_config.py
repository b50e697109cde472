"""gpuimgd's command line and settings file, at start and on SIGHUP."""

import os
import re

import pytest

import clients
import harness
from gpuimg import Layout
from operator_tools import fails, gpuimgd, hear, reload

DEFAULT_FILE = harness.ROOT / "conf/gpuimgd.conf"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"stream = 4", 'unknown key "stream"'),
        (b"streams = 0", 'streams must be a whole number from 1 to 64, not "0"'),
        (b"slots = many", 'slots must be a whole number from 1 to 256, not "many"'),
        (b"slot_size = 64Q", "slot_size must be a size such as 64M, from 64 KiB to 64 GiB"),
        (b"backend = gpu", 'backend must be one of auto|cuda|cpu, not "gpu"'),
        (b"user_pinned_memory = 101%", "or 25%"),
        (b"socket_group = no-such-group", 'there is no group "no-such-group"'),
        (b"high_priority = root no-such-user", 'there is no user "no-such-user"'),
        (b"socket = " + b"x" * 120, "must have 1 to 107 bytes"),
        (b"streams 4", "expected KEY = VALUE"),
        (b"socket = " + b"x" * 5000, "the line is not text"),
        (b"streams = 4\0", "the line is not text"),
        (b"\x1b[2Jkey = 1", r'unknown key "\x1b[2Jkey"'),
    ],
    ids=range(13),
)
def test_a_bad_setting_is_an_error_with_its_line(tmp_path, line, message):
    path = tmp_path / "bad.conf"
    path.write_bytes(b"# " + b"long " * 99 + b"\n\n[gpuimgd]\n slots = 2\n" + line + b"\nbad too\n")
    for mode in (["--check-config"], []):
        result = gpuimgd("--config", path, "--socket", "socket", *mode, cwd=tmp_path)
        assert result.returncode == 2 and result.stderr.count("\n") == 1
        assert f"{path}:5: " in result.stderr and message in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "streams"], "--set takes KEY=VALUE"),
        (["--set", "streams=99"], "streams must be a whole number from 1 to 64"),
        (["--set", "colour=red"], 'unknown key "colour"'),
        (["--backend", "opencl"], "backend must be one of"),
        (["--device", "-1"], "device must be a whole number"),
        (["--config", "absent.conf"], "cannot read absent.conf: No such file"),
        (["--config", "."], "cannot read .: Is a directory"),
        (["--colour"], "see gpuimgd --help"),
        (["start"], 'unexpected argument "start"'),
    ],
)
def test_wrong_usage(tmp_path, arguments, message):
    result = gpuimgd("--check-config", "--config", os.devnull, *arguments, cwd=tmp_path)
    assert result.returncode == 2 and message in result.stderr


def test_checking_starts_nothing(tmp_path):
    arguments = ["--config", DEFAULT_FILE, "--socket", "socket", "--backend", "cuda"]
    result = gpuimgd("--check-config", *arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr) == (0, "The settings are valid.\n", "")
    assert not list(tmp_path.iterdir())


def test_help_names_every_option():
    named = set(re.findall(r"--[a-z-]+", gpuimgd("--help", check=True).stdout))
    assert named >= {"--config", "--socket", "--backend", "--device", "--set", "--check-config"}


def test_the_command_line_beats_the_file_also_after_a_reload(make_daemon):
    daemon = make_daemon(slots=2, streams=1, slot_size="1M", client_plans=9)
    daemon.command += ["--set", "slots=5", "--set", "slots=3", "--set", "client_plans=0"]
    reload(daemon.start(), slots=2, streams=1, slot_size="1M", client_plans=10)
    with daemon.connect() as client:
        status = client.status()
        assert (len(status["slots"]), status["slot_size"]) == (3, 1 << 20)
        assert status["streams"][-1]["name"] == "compute0"
        fails("LIMIT", "client_plans is 0", client.plan, "copy", Layout(1, 1, "u8"))
    assert "has changed" not in daemon.log


def test_the_default_file_shows_every_key_with_its_default(make_daemon):
    """Setting each key as shown changes nothing, and the file is right about reloads."""
    restart, live = (
        dict(re.findall(r"^#(\w+) = ?(.*)$", half, re.M))
        for half in DEFAULT_FILE.read_text().split("These take effect on")
    )
    table = (harness.ROOT / "daemon/config.c").read_text()
    table = table.replace("GPUIMG_DEFAULT_SOCKET", '"/run/gpuimg/gpuimg.sock"')
    keys = re.findall(r'^    \{"(\w+)", "(.*?)",.*?(RESTART|LIVE)', table, re.M | re.S)
    assert restart == {key: value for key, value, kind in keys if kind == "RESTART"}
    assert live == {key: value for key, value, kind in keys if kind == "LIVE"}
    assert "has changed" not in reload(make_daemon().start(), **restart, **live)
    manual = (harness.ROOT / "docs/running.md").read_text("utf-8")
    assert not [key for key in {**restart, **live} if f"`{key}`" not in manual]


def test_a_reload_changes_live_keys_and_names_the_others(start_daemon):
    daemon, layout = start_daemon(slots=4), Layout(1, 1, "u8")
    with clients.bystanders(daemon), daemon.connect() as client:
        client.plan("copy", layout)
        said = reload(daemon, poison="yes", slots=2, streams=9, client_plans=1)
        assert set(re.findall(r"(\w+) has changed, but that needs a restart", said)) == {
            "slots",
            "streams",
        }
        assert "client_plans has changed\n" in said
        fails("LIMIT", "client_plans is 1", client.plan, "copy", layout)
        assert len(client.status()["slots"]) == 4

        # A bad file changes nothing, not even by the lines before the bad one.
        said = reload(daemon, client_plans=5, spin_us="fast")
        assert "gpuimgd.conf:2: spin_us must be" in said and "keeping the old settings" in said
        fails("LIMIT", "client_plans is 1", client.plan, "copy", layout)

        reload(daemon, poison="yes", slots=4, log_level="notice")
        client.plan("copy", layout)
        daemon.connect(name="unmentioned").close()
        assert "unmentioned" not in daemon.log


def test_systemd_hears_of_a_reload(make_daemon):
    daemon = make_daemon().start(listen=True)
    hear(daemon, "READY=1")
    reload(daemon, spin_us=0)
    assert any(re.match(r"RELOADING=1\nMONOTONIC_USEC=\d+", m) for m in hear(daemon, "READY=1"))
