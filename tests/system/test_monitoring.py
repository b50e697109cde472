"""What operators see: status, its JSON, top, metrics and the log, whatever clients are called."""

import contextlib
import json
import os
import pty
import re
import select
import shutil
import subprocess
import termios
import unicodedata

import numpy as np
import pytest

import clients
import harness
from clients import Rotation
from gpuimg import Layout
from operator_tools import fails

JOBS, FRAMES, FRAME_BYTES = 5, 3, 64 * 48
PHASES = ("queue", "upload", "compute", "download")

# What a client calls itself, and how that reads in JSON.
NAMES = {
    b'x" connected: pid 1, uid 0': 'x" connected: pid 1, uid 0',
    b"two\nlines\r\t": "two\nlines\r\t",
    b'back\\slash\\n"} 1': 'back\\slash\\n"} 1',
    b"\x1b[2J\x07\x7f": "\x1b[2J\x07\x7f",
    "\x9b2J\x85".encode(): "\x9b2J\x85",
    b"%s%n": "%s%n",
    "caméra 相机".encode(): "caméra 相机",
    b"bad\xff\xc0\x80\xed\xa0\x80": "bad??????",
    ("é" * 40).encode(): "é" * 31,
}


@pytest.fixture(scope="module")
def watched(backend):
    """Has one client that has done known work, and one for each of NAMES."""
    with contextlib.ExitStack() as stack:
        daemon = harness.Daemon(backend, slots=3, streams=2)
        stack.enter_context(contextlib.closing(daemon)).start()
        client = stack.enter_context(daemon.connect(name="camera", priority="low", depth=9))
        work = Rotation(client, frames=FRAMES)
        client.plan("lut table=@t", Layout(4, 4, "u8"), {"t": np.zeros((1, 1, 256, 1), np.uint8)})
        daemon.completions = [client.run(work.job()) for _ in range(JOBS)]
        fails("EXPIRED", "deadline", client.run, work.job(deadline=1))
        for name in NAMES:
            stack.enter_context(daemon.connect(name=name))
        yield daemon


def command(daemon, *arguments):
    return [harness.BUILD / "bin/gpuimgctl", *arguments, "--socket", daemon.socket]


def show(daemon, *arguments):
    return as_text(subprocess.check_output(command(daemon, *arguments), timeout=harness.PATIENCE_S))


def as_text(output):
    """It must be UTF-8, with no control character but the line end."""
    text = output.decode()
    assert {c for c in text if unicodedata.category(c) == "Cc"} <= {"\n"}
    return text


def camera_in(status):
    return next(client for client in status["clients"] if client["name"] == "camera")


def test_json_has_each_clients_figures(watched, backend):
    status = json.loads(show(watched, "status", "--json"))
    camera = camera_in(status)
    counts = {"jobs": JOBS + 1, "frames": JOBS * FRAMES, "errors": 1, "plans": 2}
    counts |= dict.fromkeys(["bytes_up", "bytes_down"], JOBS * FRAMES * FRAME_BYTES)
    own = {"pid": os.getpid(), "uid": os.geteuid(), "priority": "low", "depth": 9, "queued": 0}
    assert {key: camera[key] for key in counts | own} == counts | own
    assert {key: status[key] for key in counts} == counts
    assert camera["pinned_bytes"] >= 2 * FRAMES * FRAME_BYTES and camera["table_bytes"] >= 256
    assert (status["backend"], status["pid"]) == (backend, watched.process.pid)

    slowest = max(done.finished - done.submitted for done in watched.completions) / 1000
    latency = camera["latency_us"]
    assert 0 < latency["p50"] <= latency["p90"] <= latency["p99"]
    assert latency["p50"] <= slowest * 1.125 + 1 and latency["p99"] >= slowest
    assert sum(camera["seconds"][phase] for phase in PHASES) > 0
    assert len(status["slots"]) == 3
    streams = {stream["name"] for stream in status["streams"]}
    assert streams >= {"upload", "download", "compute0", "compute1"}
    for gauges in (status["slots"], status["streams"]):
        assert sum(gauge["busy_seconds"] for gauge in gauges) > 0


def test_the_manual_has_every_field_and_metric(watched):
    manual = (harness.ROOT / "docs/running.md").read_text("utf-8")
    status = watched.status()
    fields = {
        *status,
        *camera_in(status),
        *status["slots"][0],
        *status["seconds"],
        *status["routes"],
    }
    families = re.findall(r"^# TYPE gpuimg_(?:client_)?(\w+)", show(watched, "metrics"), re.M)
    assert not [name for name in fields | set(families) if f"`{name}`" not in manual]


def test_rates_queues_and_load_follow_the_work(start_daemon):
    daemon = start_daemon()

    def figures():
        status = daemon.status()
        client = next(each for each in status["clients"] if each["name"] == "verifier")
        loads = [max(gauge["busy"] for gauge in status[key]) for key in ("slots", "streams")]
        assert max(loads) <= 1 and client["queued"] <= 16
        return [status["frames_per_s"], client["frames_per_s"], client["queued"], *loads]

    with clients.bystanders(daemon, 2, size=(400, 300), depth=16):
        harness.wait_until(lambda: all(figures()), "every figure shows work")

    def is_idle():
        status = daemon.status()
        return not status["frames_per_s"] and not any(slot["busy"] for slot in status["slots"])

    harness.wait_until(is_idle, "the figures are back at 0")


def test_the_report_has_a_line_for_each_client(watched, backend):
    text = show(watched, "status")
    assert f"back end  {backend} (" in text and f"{JOBS + 1} jobs, 15 frames, 1 errors" in text
    assert re.search(r"^slots +0: *\d+% +1: *\d+% +2: *\d+%", text, re.M)
    assert re.search(rf"^ *{os.getpid()} low +\d+ +0 +\d+ +\d+ +1 .* camera$", text, re.M)
    chains = "\n         64x48:u8 -> 48x64:u8  rotate 90\n         4x4:u8 -> 4x4:u8  lut table=@t\n"
    assert " camera" + chains in text
    assert len(text.split("NAME\n")[1].splitlines()) == 1 + 2 + len(NAMES)
    assert r"two\x0alines" in text and "caméra 相机" in text


def test_names_stay_text_in_json(watched):
    names = [client["name"] for client in json.loads(show(watched, "status", "--json"))["clients"]]
    assert names[: 1 + len(NAMES)] == ["camera", *NAMES.values()]


def test_names_stay_text_in_the_log(watched):
    log = as_text((watched.folder / "log").read_bytes())
    assert all(line.startswith("gpuimgd: ") for line in log.splitlines())
    greetings = re.findall(r'^gpuimgd: client \d+ "([^"]*)" connected: pid (\d+)', log, re.M)
    greetings = greetings[1 : 1 + len(NAMES)]
    assert {int(pid) for _, pid in greetings} == {os.getpid()}
    for (logged, _), name in zip(greetings, NAMES, strict=True):
        assert logged.encode().decode("unicode_escape").encode("latin-1") == name[:63]


def samples_of(text):
    """Parses Prometheus's format strictly, into {(name, labels): value}."""
    label = r'(\w+)="((?:[^"\\\n]|\\["\\n])*)"'
    samples = {}
    for line in text.splitlines():
        if not line.startswith("#"):
            match = re.fullmatch(rf"(\w+)(?:\{{((?:{label},?)+)\}})? (?P<value>\S+)", line)
            key = match[1], tuple(re.findall(label, match[2] or ""))
            assert key not in samples
            samples[key] = float(match["value"])
    return samples


def test_metrics_agree_with_the_work(watched):
    samples = samples_of(show(watched, "metrics"))
    assert samples["gpuimg_jobs_total", ()] == JOBS + 1
    assert samples["gpuimg_job_errors_total", ()] == 1
    assert samples["gpuimg_uploaded_bytes_total", ()] == JOBS * FRAMES * FRAME_BYTES
    seconds = watched.status()["seconds"]
    for phase in PHASES:
        found = samples["gpuimg_phase_seconds_total", (("phase", phase),)]
        assert found == pytest.approx(seconds[phase], abs=1e-9)
    buckets = [count for (name, _), count in samples.items() if name.endswith("_bucket")]
    assert buckets == sorted(buckets) and buckets[-1] == JOBS + 1

    frames = {
        dict(labels)["name"]: count
        for (name, labels), count in samples.items()
        if name == "gpuimg_client_frames_total"
    }
    assert frames["camera"] == JOBS * FRAMES
    assert frames.keys() >= {r"two\nlines??", r"back\\slash\\n\"} 1", "?2J?", "caméra 相机"}


def test_channels_and_chains_are_shown_as_text(start_daemon, tmp_path):
    daemon, table = start_daemon(), "\x1b[2J\x9b.npy"
    np.save(tmp_path / table, np.arange(256, dtype="u1")[None])
    chain = f'lut table=@"{table}" !\n{{ flip h ; bin 2 ! compress bslz4 }}'
    outputs = ("-o", "channel:cam.0", "-o", "channel:small", "--ring", "6", "--public")
    publish = command(daemon, "submit", chain, "-", "--raw", "8x4:u8", *outputs)
    with subprocess.Popen(publish, stdin=subprocess.PIPE, bufsize=0, cwd=tmp_path) as publisher:
        publisher.stdin.write(bytes(3 * 8 * 4))
        harness.wait_until(
            lambda: [each["published"] for each in daemon.status()["channels"]] == [3, 3],
            "both channels have their frames",
        )
        for text in show(daemon, "status"), show(daemon, "top", "--count", "1"):
            assert re.search(r"^ +3 +6 +[\d.]+ anyone +8x4:u8 +cam\.0 \(gpuimgctl\)$", text, re.M)
            assert re.search(r" 4x2:u\d+ bslz4 +small ", text)
            assert re.search(r"8x4:u8 -> 8x4:u8, 4x2:u\d+  lut table=.*\[2J.*bin 2", text)
        samples = samples_of(show(daemon, "metrics"))
    assert samples["gpuimg_channels", ()] == 2
    assert samples["gpuimg_channel_frames_total", (("name", "cam.0"),)] == 3
    assert samples["gpuimg_channel_ring_frames", (("name", "small"),)] == 6


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
def test_promtool_accepts_the_metrics(watched, start_daemon):
    for daemon in (watched, start_daemon()):
        text = show(daemon, "metrics").encode()
        result = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True)
        assert (result.returncode, result.stdout + result.stderr) == (0, b"")


def test_top_without_a_terminal_prints_reports(watched):
    assert show(watched, "top", "--count", "3", "--interval", "0.05").count(" camera\n") == 3


@pytest.mark.parametrize("ending", ["q", "signal"])
def test_top_is_live_and_restores_the_terminal(watched, ending):
    with contextlib.ExitStack() as stack:
        screen, terminal = pty.openpty()
        for fd in (screen, terminal):
            stack.callback(os.close, fd)
        before, seen = termios.tcgetattr(terminal), bytearray()
        top = subprocess.Popen(
            command(watched, "top", "--interval", "0.05"), stdin=terminal, stdout=terminal
        )
        stack.callback(top.wait)
        stack.callback(top.kill)

        def shows(text):
            while select.select([screen], [], [], 0)[0]:
                seen.extend(os.read(screen, 1 << 16))
            return text in seen

        harness.wait_until(lambda: shows(b" camera"), "top shows the client")
        with watched.connect(name="latecomer"):
            harness.wait_until(lambda: shows(b"latecomer"), "top shows a new client")
        if ending == "q":
            os.write(screen, b"q")
        else:
            top.terminate()
        harness.wait_until(lambda: shows(b"\x1b[?1049l"), "top leaves the screen")
        assert top.wait(harness.PATIENCE_S) == 0
        assert termios.tcgetattr(terminal) == before and b"\x1b[2J" not in seen
    harness.wait_until(lambda: len(watched.status()["clients"]) == 1 + len(NAMES), "top is gone")


@pytest.mark.parametrize("name", ["status", "top", "metrics"])
def test_without_a_daemon_the_exit_status_is_3(make_daemon, name):
    result = subprocess.run(command(make_daemon(), name), capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (3, "") and "start gpuimgd" in result.stderr
