"""gpuimgctl bench and the demonstration: what they count and check, not how fast they run."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from arrays import assert_same, noise
from ctl_tool import children_of, is_running, wait_until
from harness import PATIENCE_S

DEMO = Path(__file__).parents[2] / "scripts" / "demo"


def bench(tool, chain, *args, raw="67x45:u8"):
    return json.loads(tool.run("bench", chain, "--raw", raw, "--json", *args)[0])


def clients_of(tool):
    return json.loads(tool.run("status", "--json")[0])["clients"]


def test_figures_agree_with_each_other(tool, backend):
    report = bench(tool, "rotate 90", "--clients", 3, "--frames", 5, "--seconds", 0.2)
    assert (report["backend"], report["errors"], len(report["clients"])) == (backend, 0, 3)
    assert report["seconds"] >= 0.2 and report["checked"] >= 3
    assert report["frames"] == 5 * report["jobs"] == sum(c["frames"] for c in report["clients"])
    assert report["frames_per_s"] == pytest.approx(report["frames"] / report["seconds"])
    assert report["frames_per_s"] == pytest.approx(
        sum(c["frames_per_s"] for c in report["clients"])
    )
    latency = report["latency_us"]
    assert 0 < latency["p50"] <= latency["p99"] <= latency["max"] <= report["seconds"] * 1e6


@pytest.mark.parametrize(
    ("chain", "raw", "args"),
    [
        ("copy", "1x1:u8", ["--depth", 1]),
        ("rotate -90 ! flip v", "67x45:u16x3", ["--frames", 3]),
        ("TRANSPOSE!flip h!rotate 540", "67x45:f64", ["--stride", 600, "--depth", 3]),
        ("rotate 90", "67x45:Mono12p", ["--priority", "low"]),
        ("rotate 30", "67x45:f32", ["--depth", 64]),
        ("flatfield dark=@dark.npy ! { copy ; project max ; stats }", "67x45:u8", ["--frames", 4]),
    ],
)
@pytest.mark.parametrize("output", [[], ["--device-output"]], ids=["shared", "device"])
def test_results_are_checked(tool, rng, chain, raw, args, output):
    np.save(tool.folder / "dark.npy", noise(rng, (45, 67)))
    report = bench(tool, chain, "--jobs", 21, "--clients", 2, *args, *output, raw=raw)
    assert (report["errors"], [c["jobs"] for c in report["clients"]]) == (0, [21, 21])
    assert report["checked"] >= 6 and report["device_output"] == bool(output)


@pytest.mark.parametrize("chain", ["rotate 90", "bin 2"])
@pytest.mark.parametrize("output", [[], ["--device-output"]], ids=["shared", "device"])
def test_a_wrong_result_is_noticed(tool, chain, output):
    """Changes the client's frames under it, so that its first result no longer fits them."""

    def scribble(pid):
        for fd in Path(f"/proc/{pid}/fd").iterdir():
            if "gpuimg-buffer" in os.readlink(fd) and fd.stat().st_size:
                with fd.open("r+b") as memory:
                    memory.write(os.urandom(3 * 64 * 64))
                return

    def failed_run():
        """On a busy machine a run can end before any of its frames has been changed."""
        command = ["bench", chain, "--raw", "64x64:u8", "--rate", 50, "--seconds", 0.5, "--json"]
        with tool.start(*command, *output) as process:
            clients = []
            while process.poll() is None:
                clients = clients or children_of(process.pid)
                with contextlib.suppress(OSError, IndexError):
                    scribble(clients[0])
                time.sleep(0.001)
            return process.returncode and (process.returncode, *process.communicate())

    status, report, message = wait_until(failed_run)
    assert status == 1 and b"result is wrong" in message
    assert json.loads(report)["errors"] > 0


def test_rate_is_an_upper_bound(tool):
    report = bench(tool, "copy", "--rate", 100, "--jobs", 20, "--clients", 2)
    assert report["jobs"] == 40 and report["seconds"] >= 0.2
    assert report["frames_per_s"] <= 200.001


def test_skipped_jobs_count_but_are_not_timed(tool):
    report = bench(tool, "copy", "--jobs", 200, "--skip", 199)
    assert (report["jobs"], report["errors"]) == (200, 0)
    assert 0 < report["latency_us"]["p50"] == report["latency_us"]["max"]


def test_a_run_that_ends_among_the_skipped_jobs_fails(tool):
    command = ["bench", "copy", "--raw", "8x8:u8", "--rate", 10, "--seconds", 0.05, "--skip", 8]
    with tool.start(*command) as process:
        message = process.communicate()[1]
    assert process.returncode == 1 and b"only 1 ran; raise --seconds" in message


@pytest.mark.parametrize(("args", "depth"), [([], 1), (["--depth", 3], 3)])
def test_pauses_take_time_but_are_not_latency(tool, args, depth):
    report = bench(tool, "copy", "--pause", "20,30.5", "--jobs", 6, "--clients", 2, *args)
    assert (report["jobs"], report["depth"], report["errors"]) == (12, depth, 0)
    assert report["seconds"] >= 5 * 0.020
    if depth == 1:
        assert report["latency_us"]["max"] / 1e6 <= report["seconds"] - 5 * 0.020


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--pause", "2"], "MIN,MAX"),
        (["--pause", "2,1"], "MAX takes a number from 2"),
        (["--pause", "-1,1"], "MIN takes a number from 0"),
        (["--pause", "0,1", "--rate", 5], "only one"),
        (["--skip", 5, "--jobs", 5], "less than --jobs"),
        (["--skip", -1], "--skip takes"),
        (["--sweep", "frames=1", "--sweep", "frames=2"], "given twice"),
    ],
)
def test_wrong_usage(tool, args, message):
    assert message in tool.refused("bench", "copy", "--raw", "8x8:u8", *args, status=2)


def test_text_report(tool, backend):
    text = tool.run("bench", "copy", "--raw", "8x8:u8", "--jobs", 5)[0].decode()
    assert f"{backend} back end" in text and "frames/s" in text and "5 frames in" in text


def test_sweep(tool, backend):
    tool.env["GPUIMG_BACKEND"] = backend
    sweeps = ["--sweep", "slots=3", "--sweep", "streams=1,2", "--sweep", "frames=1,3"]
    reports = bench(tool, "copy", "--jobs", 2, "--private", *sweeps)
    assert [(r["sweep"]["streams"], r["frames"]) for r in reports] == [
        ("1", 2), ("1", 6), ("2", 2), ("2", 6)
    ]  # fmt: skip
    command = ["bench", "copy", "--raw", "8x8:u8", "--jobs", 2, "--private"]
    out, err = tool.run(*command, "--sweep", "streams=1,many", status=3)
    assert b"streams=1 " in out and "many" in err


def test_refusals_come_once_and_at_once(tool):
    message = tool.refused("bench", "crop 0 0 9 9", "--raw", "8x8:u8", "--clients", 4)
    assert message.count("\n") == 1
    assert "memory" in tool.refused("bench", "copy", "--raw", "4000x4000:u8", "--frames", 10**9)


def test_clients_are_processes_that_end_with_the_command(tool):
    command = ["bench", "copy", "--raw", "8x8:u8", "--clients", 3, "--rate", 20, "--seconds", 100]
    with tool.start(*command) as process:
        try:
            wait_until(lambda: sum(c["name"].startswith("bench-") for c in clients_of(tool)) == 3)
            children = children_of(process.pid)
        finally:
            process.kill()
    assert len(children) == 3
    wait_until(lambda: not any(map(is_running, children)))


def test_a_dead_client_is_an_error(tool):
    command = ["bench", "copy", "--raw", "8x8:u8", "--clients", 2, "--rate", 20, "--seconds", 2]
    with tool.start(*command) as process:
        os.kill(wait_until(lambda: children_of(process.pid))[0], signal.SIGKILL)
        assert process.wait(PATIENCE_S) == 1
        assert b"ended early" in process.stderr.read()


@pytest.mark.parametrize("given", [False, True])
def test_demo(build, backend, tmp_path, rng, given):
    (tmp_path / "bin").symlink_to(build / "bin")
    picture = noise(rng, (5, 7), "f4")
    tifffile.imwrite(tmp_path / "my picture.tif", picture)
    command = [DEMO, tmp_path, tmp_path / "my picture.tif" if given else ""]
    env = {**os.environ, "GPUIMG_BACKEND": backend}
    text = subprocess.check_output(command, env=env, text=True, timeout=PATIENCE_S)
    assert f"{backend} back end" in text and "frames/s" in text
    after, before = (np.asarray(Image.open(p)) for p in sorted((tmp_path / "demo").iterdir()))
    assert_same(after, np.rot90(before, -1))
    assert np.array_equal(before, picture) if given else before.std() > 20
