"""gpuimgctl publishes to channels and records them, and keeps what it has however they end."""

import contextlib
import json
import os
import re
import signal
import time

import numpy as np
import pytest
import tifffile

from channels import Counter, Subscriber
from clients import stopped
from ctl_tool import Tool, h5py, load_data_set, wait_until
from harness import PATIENCE_S

RAW = ("--raw", "12x8:u16")
FRAMES = np.random.default_rng(19).integers(0, 4096, (40, 8, 12), dtype="u2")
TWO_WAVES = "beamform fs=2e7 c=1540 pitch=3e-4 angles=-5,5 x=0,1e-4,3 z=2e-4,1e-4,5"
FORMATS = ["npy", "tif", pytest.param("h5", marks=pytest.mark.skipif(not h5py, reason="no h5py"))]


def answers_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job's shell ignores it


class Stage:
    """Starts publishers and recorders, and returns once each is ready for frames."""

    def __init__(self, tool, daemon, stack):
        self.tool, self.daemon, self.stack = tool, daemon, stack

    def start(self, *args):
        process = self.tool.start("submit", *args, preexec_fn=answers_ctrl_c, bufsize=0)
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def until(self, process, condition):
        def check():
            assert process.poll() is None, process.stderr.read()
            return condition()

        wait_until(check)
        return process

    def channel(self, name="cam"):
        return next((c for c in self.daemon.status()["channels"] if c["name"] == name), None)

    def client(self, process):
        return next((c for c in self.daemon.status()["clients"] if c["pid"] == process.pid), {})

    def publisher(self, *args, chain="copy", raw=RAW):
        return self.until(self.start(chain, "-", *raw, "-o", "channel:cam", *args), self.channel)

    def recorder(self, *args, chain="copy", source="channel:cam"):
        process = self.start(chain, source, *args)
        return self.until(process, lambda: self.client(process).get("pinned_bytes"))

    def waiting_recorder(self, *args):
        process = self.start("copy", "channel:cam", "--wait", PATIENCE_S, *args)
        self.until(process, lambda: self.client(process))
        time.sleep(0.2)  # nothing shows that it has begun to wait
        return process

    def publish(self, publisher, frames):
        goal = self.channel()["published"] + len(frames)
        publisher.stdin.write(frames.tobytes())
        self.until(publisher, lambda: self.channel()["published"] == goal)

    def load(self, name):
        load = {"npy": np.load, "tif": tifffile.imread, "h5": load_data_set}[name.split(".")[-1]]
        return load(self.tool.folder / name)

    def files(self):
        return sorted(os.listdir(self.tool.folder))


@pytest.fixture
def stage(tool, daemon):
    with contextlib.ExitStack() as stack:
        yield Stage(tool, daemon, stack)
    wait_until(lambda: not daemon.status()["channels"])


def finish(process, status=0):
    """Closes its input, and returns what it wrote to standard error."""
    errors = process.communicate(timeout=PATIENCE_S)[1].decode()
    assert process.returncode == status, errors
    return errors


def stop(process, number, status):
    """The same with a signal, while its input stays open."""
    process.send_signal(number)
    process.wait(PATIENCE_S)
    return finish(process, status)


def read_frames(process, count):
    data = b""
    while len(data) < FRAMES[:count].nbytes:
        more = process.stdout.read(FRAMES[:count].nbytes - len(data))
        assert more
        data += more
    return np.frombuffer(data, "u2").reshape(count, *FRAMES.shape[1:])


def same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


# ---- Recording ----


def test_a_camera_is_published_and_some_of_it_recorded(stage, rng):
    chain, raw = "demosaic rggb ! rotate 90", ("--raw", "16x10:BayerRG8")
    frames = rng.integers(0, 256, (9, 10, 16), dtype="u1")
    publisher = stage.publisher(chain=chain, raw=raw)
    stage.publish(publisher, frames[:2])
    recorder = stage.recorder("--count", 5, "-o", "clip.tif")
    stage.publish(publisher, frames[2:])
    assert finish(recorder) == "" and finish(publisher) == ""
    same(stage.load("clip.tif"), stage.tool.submit(chain, frames[2:7], "--axes", "nhw"))


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("ending", ["end", "SIGINT", "SIGTERM", "death"])
def test_a_recording_is_whole_however_it_ends(stage, kind, ending):
    publisher = stage.publisher()
    recorder = stage.recorder("-o", f"clip.{kind}", chain="flip v")
    with stopped(recorder):
        stage.publish(publisher, FRAMES)
        if ending == "death":
            stop(publisher, signal.SIGKILL, -signal.SIGKILL)
        elif ending == "end":
            finish(publisher)
        else:
            recorder.send_signal(getattr(signal, ending))
    errors = finish(recorder, int(ending == "death"))
    assert "died" in errors if ending == "death" else errors == ""
    assert stage.files() == [f"clip.{kind}"]
    same(stage.load(f"clip.{kind}"), FRAMES[:, ::-1])


def test_ctrl_c_ends_a_recording_of_a_busy_channel(stage):
    args = ("copy", "/dev/zero", *RAW, "-o", "channel:cam", "--rate", 500, "--ring", 65536)
    stage.until(stage.start(*args), stage.channel)
    recorder = stage.recorder("-o", "clip.npy")
    stage.until(recorder, lambda: stage.client(recorder)["frames"] > 3)
    assert stop(recorder, signal.SIGINT, 0) == ""
    assert len(stage.load("clip.npy")) > 3


def test_each_frame_passes_without_waiting_for_the_next(stage):
    publisher = stage.publisher("--frames", 8)
    viewer = stage.recorder("-o", "-")
    for frame in FRAMES[:3]:
        publisher.stdin.write(frame.tobytes())
        same(read_frames(viewer, 1)[0], frame)


def test_a_viewer_that_leaves_ends_the_recording_beside_it(stage):
    publisher = stage.publisher()
    recorder = stage.recorder("-o", "-", "-o", "clip.npy", chain="{ copy ; copy }")
    stage.publish(publisher, FRAMES[:3])
    read_frames(recorder, 3)
    recorder.stdout.close()
    stage.publish(publisher, FRAMES[3:4])
    assert recorder.wait(PATIENCE_S) == 0
    same(stage.load("clip.npy"), FRAMES[:4])


def test_a_format_that_seeks_reaches_a_pipe_after_ctrl_c(stage):
    publisher = stage.publisher()
    recorder = stage.recorder("-o", "-", "--format", "npy")
    stage.publish(publisher, FRAMES[:5])
    recorder.send_signal(signal.SIGINT)
    (stage.tool.folder / "piped.npy").write_bytes(recorder.communicate(timeout=PATIENCE_S)[0])
    same(stage.load("piped.npy"), FRAMES[:5])


@pytest.mark.parametrize("kind", FORMATS)
def test_a_folder_gets_a_file_for_each_frame(stage, kind):
    publisher = stage.publisher()
    args = ("-o", "clip/", *(() if kind == "tif" else ("--format", kind)))
    recorder = stage.recorder(*args)
    stage.publish(publisher, FRAMES[:12])
    stop(recorder, signal.SIGINT, 0)
    names = sorted(os.listdir(stage.tool.folder / "clip"))
    assert names == [f"cam-{n:06}.{kind}" for n in range(12)]
    same(np.stack([stage.load(f"clip/{name}") for name in names]), FRAMES[:12])
    assert "earlier recording" in stage.tool.refused("submit", "copy", "channel:cam", *args)


def test_gaps_are_reported_and_the_recording_is_kept(stage):
    publisher = stage.publisher("--ring", 4)
    recorder = stage.recorder("-o", "clip.npy")
    for start, end in (0, 20), (20, 40):
        stage.publish(publisher, FRAMES[start : start + 2])
        read = 2 if start == 0 else 8
        stage.until(recorder, lambda read=read: stage.client(recorder)["frames"] == read)
        with stopped(recorder):
            stage.publish(publisher, FRAMES[start + 2 : end])
        stage.until(recorder, lambda read=read: stage.client(recorder)["frames"] == read + 4)
    finish(publisher)
    errors = finish(recorder, 1)
    assert "missed 28 frames in 2 gaps: 2 to 15 (after 2 read), 22 to 35 (after 8 read)" in errors
    same(stage.load("clip.npy"), FRAMES[np.r_[0:2, 16:22, 36:40]])


def test_only_the_latest_has_no_gaps(stage):
    publisher = stage.publisher("--ring", 4)
    viewer = stage.recorder("--latest", "-o", "-")
    with stopped(viewer):
        stage.publish(publisher, FRAMES)
    same(read_frames(viewer, 1), FRAMES[-1:])
    same(stage.tool.submit("copy", "channel:cam", "--latest", "--count", 1), FRAMES[-1])
    finish(publisher)
    assert finish(viewer) == ""


def test_an_early_end_and_a_broken_group_are_noted(stage):
    publisher = stage.publisher()
    short = stage.recorder("--count", 9, "-o", "short.npy")
    grouped = stage.recorder("-o", "grouped.npy", chain=TWO_WAVES)
    stage.publish(publisher, FRAMES[:5])
    finish(publisher)
    assert "ended after 5 of the 9 frames" in finish(short)
    assert "last 1 frame is left out" in finish(grouped)
    same(stage.load("short.npy"), FRAMES[:5])
    same(stage.load("grouped.npy"), stage.tool.submit(TWO_WAVES, FRAMES[:4]))


def test_without_frames_nothing_is_written(stage):
    publisher = stage.publisher()
    interrupted, outlasting = (stage.recorder("-o", name) for name in ("a.tif", "b.tif"))
    assert "before a frame came" in stop(interrupted, signal.SIGINT, -signal.SIGINT)
    stop(publisher, signal.SIGTERM, -signal.SIGTERM)
    assert "before a frame came" in finish(outlasting, 1)
    assert stage.files() == []


def test_values_and_job_inputs_pair_with_a_channels_frames(stage):
    np.save(stage.tool.folder / "gain.npy", np.arange(9.0))
    np.save(stage.tool.folder / "dark.npy", FRAMES[20:29])
    publisher = stage.publisher()
    given = ("--value", "g=@gain.npy", "--input", "d=dark.npy", "--count", 6)
    recorder = stage.recorder(*given, "-o", "out.npy", chain='calc "v * $g - @d"')
    stage.publish(publisher, FRAMES[:20])
    finish(recorder)
    same(
        stage.load("out.npy"), FRAMES[:6] * np.arange(6, dtype="f4")[:, None, None] - FRAMES[20:26]
    )


# ---- Publishing ----


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "cut"])
def test_a_publisher_ends_its_channel_properly(stage, ending):
    publisher = stage.publisher()
    recorder = stage.recorder("-o", "clip.npy")
    stage.publish(publisher, FRAMES[:3])
    if ending == "cut":
        publisher.stdin.write(b"half")
        assert "left over" in finish(publisher, 1)
    else:
        stop(publisher, getattr(signal, ending), -getattr(signal, ending))
    assert finish(recorder) == ""
    same(stage.load("clip.npy"), FRAMES[:3])


def test_a_file_is_published_whole_beside_another_branch(stage):
    frames = np.tile(FRAMES, (40, 1, 1))  # more than the library's own ring would hold
    np.save(stage.tool.folder / "in.npy", frames)
    recorder = stage.waiting_recorder("-o", "clip.npy")
    outputs = ("-o", "max.npy", "-o", "channel:cam")
    stage.tool.run("submit", "{ project max ; flip h }", "in.npy", *outputs)
    finish(recorder)
    same(stage.load("clip.npy"), frames[..., ::-1])
    same(stage.load("max.npy"), frames.max(0))


@pytest.mark.parametrize("source", ["in.npy", "one.npy"])
def test_a_signal_ends_a_slow_replay(stage, source):
    np.save(stage.tool.folder / "in.npy", FRAMES)
    np.save(stage.tool.folder / "one.npy", FRAMES[0])
    np.save(stage.tool.folder / "a.npy", np.arange(40.0))
    args = (source, "--value", "a=@a.npy", "-o", "channel:cam", "-o", "out.npy", "--rate", 0.001)
    publisher = stage.start("{ rotate $a expand=0 ; copy }", *args)
    stage.until(publisher, lambda: (stage.channel() or {}).get("published") == 1)
    viewer = stage.recorder("--latest", "-o", "-")
    same(read_frames(viewer, 1), FRAMES[:1])
    stop(publisher, signal.SIGTERM, -signal.SIGTERM)
    assert finish(viewer) == "" and stage.files() == ["a.npy", "in.npy", "one.npy"]


@pytest.mark.parametrize("span", [None, 4])
def test_combined_results_are_published_but_not_running_totals(stage, span):
    more = ("--frames", span) if span else ()
    publisher = stage.publisher("-o", "channel:sum", *more, chain="{ copy ; project sum }")
    stage.until(publisher, lambda: stage.channel("sum"))
    each = stage.recorder("-o", "each.npy")
    sums = stage.recorder("-o", "sums.npy", source="channel:sum")
    stage.publish(publisher, FRAMES[:10])
    assert [finish(process) for process in (publisher, each, sums)] == ["", "", ""]
    same(stage.load("each.npy"), FRAMES[:10])
    expected = np.add.reduceat(FRAMES[:10].astype(int), range(0, 10, span or 10))
    assert np.array_equal(stage.load("sums.npy"), expected)


def test_one_channel_feeds_another(stage):
    publisher = stage.publisher()
    relay = stage.recorder("-o", "channel:next", chain="transpose")
    stage.until(relay, lambda: stage.channel("next"))
    recorder = stage.recorder("-o", "clip.npy", source="channel:next")
    stage.publish(publisher, FRAMES)
    assert [finish(process) for process in (publisher, relay, recorder)] == ["", "", ""]
    same(stage.load("clip.npy"), FRAMES.swapaxes(1, 2))


def tags_of(subscriber, count):
    return [subscriber.peek().tag for _ in range(count)]


def test_a_tag_is_the_number_of_the_jobs_first_input_frame(stage, daemon):
    publisher = stage.publisher(chain=TWO_WAVES)
    with Subscriber(daemon.socket, "cam") as subscriber:
        publisher.stdin.write(FRAMES[:8].tobytes())
        assert tags_of(subscriber, 4) == [0, 2, 4, 6]


def test_tags_pass_from_one_channel_to_the_next(stage, daemon):
    tags = [7, 2**63, 7, 0, 12]
    with daemon.connect() as client:
        source = Counter(client, "cam")
        relay = stage.recorder("-o", "channel:next")
        stage.until(relay, lambda: stage.channel("next"))
        with Subscriber(daemon.socket, "next") as subscriber:
            with stopped(relay):
                for tag in tags:
                    client.run(source.job(tag=tag))
            assert tags_of(subscriber, len(tags)) == tags


def test_a_rate_spreads_the_frames_out(stage):
    np.save(stage.tool.folder / "in.npy", FRAMES[:6])
    start = time.monotonic()
    stage.tool.run("submit", "copy", "in.npy", "-o", "channel:cam", "--rate", 10)
    assert time.monotonic() - start >= 0.5


@pytest.mark.parametrize("kind", FORMATS)
def test_a_compressed_channel_is_decoded(stage, kind):
    publisher = stage.publisher(chain="compress bslz4")
    assert stage.channel()["compressed"]
    recorder = stage.recorder("-o", f"clip.{kind}", "--compress", chain="decompress bslz4")
    with stopped(recorder):
        stage.publish(publisher, FRAMES)
    finish(publisher)
    finish(recorder)
    same(stage.load(f"clip.{kind}"), FRAMES)


def test_chunks_are_decoded_here_for_a_chain_whose_input_is_watched(stage):
    points, swap = np.arange(16.0).reshape(2, 4, 2), 'proj "+proj=axisswap +order=2,1"'
    publisher = stage.publisher(chain="compress bslz4", raw=("--raw", "2x4:f64"))
    recorder = stage.recorder("-o", "out.npy", "--count", 2, chain=swap)
    stage.publish(publisher, points)
    finish(recorder)
    same(stage.load("out.npy"), points[..., ::-1])


def test_a_silent_publisher_is_found_again_after_a_restart(build, start_daemon, tmp_path):
    daemon = start_daemon()
    with contextlib.ExitStack() as stack:
        stage = Stage(Tool(build, daemon, tmp_path), daemon, stack)
        publisher = stage.publisher()
        early = stage.recorder("-o", "early.npy")
        stage.publish(publisher, FRAMES[:20])
        daemon.kill()
        daemon.start()
        stage.until(publisher, stage.channel)
        late = stage.recorder("-o", "late.npy")
        stage.publish(publisher, FRAMES[20:])
        assert [finish(process) for process in (publisher, early, late)] == ["", "", ""]
    same(stage.load("early.npy"), FRAMES)
    same(stage.load("late.npy"), FRAMES[20:])


# ---- Names and options ----


def test_options_shape_the_channel_and_plan_describes_it(stage):
    stage.publisher("--public", "--ring", 7, "--compress")
    found = stage.channel()
    assert (found["public"], found["frames"], found["compressed"]) == (True, 7, False)
    assert stage.tool.run("plan", "rotate 90", "channel:cam")[0] == b"8x12:u16\n"
    described = json.loads(stage.tool.run("plan", "copy", "channel:cam", "--json")[0])
    assert described["outputs"][0]["frame_bytes"] == FRAMES[0].nbytes


def test_a_name_that_is_missing_or_taken(stage):
    record = ("submit", "copy", "channel:cam", "-o", "a.tif")
    assert re.search("channel:cam: no channel.*--wait", stage.tool.refused(*record))
    assert "no channel" in stage.tool.refused(*record, "--wait", 0.05)
    assert "no channel" in stage.tool.refused("plan", "copy", "channel:cam")
    paired = ("submit", 'calc "v - @a"', *record[2:], "--input", "a=channel:cam")
    assert "cannot be a channel" in stage.tool.refused(*paired)
    stage.publisher()
    second = ("{ copy ; copy }", "/dev/zero", *RAW, "-o", "a.tif", "-o", "channel:cam")
    assert "channel:cam" in stage.tool.refused("submit", *second)
    assert "--axes" in stage.tool.refused(*record, "--axes", "hnw", status=2)


def test_a_file_may_have_such_a_name(stage):
    np.save(stage.tool.folder / "in.npy", FRAMES)
    outputs = ("-o", "./channel:a.npy", "-o", "channel:a.npy")
    stage.tool.run("submit", "{ copy ; flip h }", "in.npy", *outputs)
    same(stage.tool.submit("copy", "./channel:a.npy"), FRAMES)


def test_blue_first_is_noted(stage):
    args = ("copy", "/dev/zero", "--raw", "4x4:BGR8", "--count", 1, "-o", "channel:cam")
    assert "channels 2,1,0" in stage.tool.run("submit", *args)[1]
