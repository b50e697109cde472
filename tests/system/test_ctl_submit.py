"""gpuimgctl submit: batches, branches, tables, several inputs and pipes."""

import os
import pty
import re
import resource
import select
import shutil
import subprocess

import numpy as np
import pytest
import tifffile
from PIL import Image

from arrays import assert_same, noise
from ctl_tool import peak_memory
from harness import PATIENCE_S

PIPE = ["-", "--raw", "8x4:u8"]


def read_soon(fd, count):
    assert select.select([fd], [], [], PATIENCE_S)[0]
    return os.read(fd, count)


@pytest.mark.parametrize("args", [[], ["--frames", 1], ["--frames", 7], ["--frames", 10**9]])
def test_long_stack_keeps_its_order(tool, rng, args):
    stack = noise(rng, (101, 300, 400))
    assert_same(tool.submit("rotate 90", stack, *args), np.rot90(stack, -1, (1, 2)))


@pytest.mark.parametrize("piped", [False, True])
def test_combining_spans_many_jobs(tool, gpu, rng, piped):
    stack = noise(rng, (70, 200, 300), "f4")
    (tool.folder / "in.raw").write_bytes(stack.tobytes())
    chain = "{ project mean ; flip h ; project max }"
    source, given = ("-", stack.tobytes()) if piped else ("in.raw", None)
    outputs = ["-o", "mean.npy", "-o", "flip.npy", "-o", "max.tif"]
    tool.run("submit", chain, source, "--raw", "300x200:f32", *outputs, input=given)
    in_one_job = gpu.run("project mean", stack[..., None])[0, ..., 0]
    assert_same(np.load(tool.folder / "mean.npy"), in_one_job)
    assert_same(np.load(tool.folder / "flip.npy"), stack[..., ::-1])
    assert_same(tifffile.imread(tool.folder / "max.tif"), stack.max(0))


def test_doppler_spans_many_jobs(tool, gpu, rng):
    chain, iq = "doppler prf=5e3 fc=5e6 c=1540", noise(rng, (70, 200, 150, 2), "f4")
    piped = tool.submit(chain, "-", "--raw", "150x200:f32x2", input=iq.tobytes())
    assert_same(piped, gpu.run(chain, iq)[0, ..., 0])


@pytest.mark.parametrize("count", [3, 4, 12, 14])
def test_frames_option_makes_groups(tool, rng, count):
    stack = noise(rng, (count, 4, 8))
    sums = np.array([stack[i : i + 4].sum(0) for i in range(0, count, 4)], "f8")
    expected = sums if len(sums) > 1 else sums[0]
    assert_same(tool.submit("project sum", stack, "--frames", 4), expected)
    assert_same(tool.submit("project sum", *PIPE, "--frames", 4, input=stack.tobytes()), expected)


def test_only_combining_frames_drops_the_frame_axis(tool, rng):
    stack = noise(rng, (1, 5, 7))
    assert tool.submit("project max", stack).shape == (5, 7)
    assert tool.submit("project max axis=y", stack).shape == (1, 1, 7)


def test_chains_that_take_frames_in_groups(tool, gpu, rng):
    chain = (
        "beamform fs=5e6 fc=1e6 c=1540 t0=0 pitch=3e-4 x=-1e-3,5e-4,5 z=2e-3,5e-4,6 angles=-5,0,5"
    )
    echoes = noise(rng, (9, 8, 64, 2), "f4")
    assert_same(tool.submit(chain, echoes), gpu.run(chain, echoes))
    speeds = chain + " ! doppler prf=1e3 fc=1e6 c=1540"
    piped = tool.submit(speeds, "-", "--raw", "64x8:f32x2", input=echoes.tobytes())
    assert_same(piped, gpu.run(speeds, echoes)[0, ..., 0])

    assert "groups of 3" in tool.refused("submit", chain, "given.npy", "-o", "a.npy", "--frames", 4)
    command = ["submit", speeds, "-", "--raw", "64x8:f32x2", "-o", "a.npy"]
    assert "input has 8" in tool.refused(*command, input=echoes[:8].tobytes())


def test_tables_load_from_files(tool, rng):
    dark, frames = noise(rng, (2, 5, 7)), noise(rng, (3, 5, 7))
    tifffile.imwrite(tool.folder / "my dark.tif", dark, photometric="minisblack")
    (tool.folder / "dark.pgm").write_bytes(b"".join(b"P5 7 5 255\n" + d.tobytes() for d in dark))
    expected = (frames - dark.mean(0)).astype("f4")
    assert_same(tool.submit('flatfield dark=@"my dark.tif"', frames), expected)
    assert_same(tool.submit("flatfield dark=@dark.pgm", frames), expected)
    message = tool.refused("submit", "flatfield dark=@no.tif", "given.npy", "-o", "a.npy")
    assert "@no.tif" in message and "No such file" in message


def test_a_mask_may_be_bool(tool):
    frame = np.full((3, 5), 7, "u1")
    frame[1, 2] = 200
    np.save(tool.folder / "hot.npy", frame > 100)
    assert (tool.submit("badpixels mask=@hot.npy", frame) == 7).all()


def test_an_error_is_one_line_whatever_it_quotes(tool):
    message = tool.refused("submit", "copy", "a\nb\x1b[2J.png", "-o", "a.npy")
    assert message.startswith("gpuimgctl: a b?[2J.png: ") and message.count("\n") == 1


@pytest.mark.parametrize("args", [[], ["--frames", 2], ["--frames", 3]])
@pytest.mark.parametrize("last", ["d.png", "d.pgm"])  # the length of a PNM stream is unknown
def test_files_join_into_a_stack(tool, rng, args, last):
    frames = noise(rng, (7, 5, 9))
    Image.fromarray(frames[0]).save(tool.folder / "a.png")
    tifffile.imwrite(tool.folder / "b.tif", frames[1:4], photometric="minisblack")
    np.save(tool.folder / "c.npy", frames[4:6])
    Image.fromarray(frames[6]).save(tool.folder / last)
    inputs = ["--stack", "a.png", "b.tif", "c.npy", last, *args]
    tool.run("submit", "{ flip h ; project max }", *inputs, "-o", "all.tif", "-o", "max.npy")
    assert_same(tifffile.imread(tool.folder / "all.tif"), frames[:, :, ::-1])
    groups = range(0, 7, args[1] if args else 7)
    assert_same(np.load(tool.folder / "max.npy"), np.maximum.reduceat(frames, groups).squeeze())


def test_a_stack_of_more_files_than_may_be_open(tool):
    names = [f"{number}.raw" for number in range(200)]
    for number, name in enumerate(names):
        (tool.folder / name).write_bytes(bytes([number]))
    out, _ = tool.run(
        *["submit", "copy", "--stack", *names, "--raw", "1x1:u8", "-o", "-"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
    )
    assert out == bytes(range(200))


def test_bad_stacks(tool, rng):
    def refusal(*inputs, output="out.tif", **options):
        return tool.refused("submit", "copy", "--stack", "a.png", *inputs, "-o", output, **options)

    Image.fromarray(noise(rng, (50, 90))).save(tool.folder / "a.png")
    np.save(tool.folder / "b.npy", np.zeros((50, 90), "u2"))
    (tool.folder / "cut.png").write_bytes((tool.folder / "a.png").read_bytes()[:-100])
    assert "b.npy: its frames are 90x50:u16x1 but those of a.png" in refusal("b.npy")
    assert re.search("cut.png: .*truncated", refusal("cut.png", "a.png"))
    assert "no.png: cannot open" in refusal("no.png")
    assert "not pipes" in refusal("/dev/stdin")
    assert "make -o a file" in refusal(output="out/", status=2)


def test_a_chain_that_does_not_suit_the_input(tool):
    np.save(tool.folder / "in.npy", np.zeros((5, 7), "u1"))
    assert "in.npy: " in tool.refused("submit", "crop 0 0 8 8", "in.npy", "-o", "a.npy")


def test_several_inputs_keep_their_names(tool, rng):
    pictures = {f"p{i}.png": noise(rng, (5 + i % 3, 7)) for i in range(12)}
    for name, picture in pictures.items():
        Image.fromarray(picture).save(tool.folder / name)
    Image.fromarray(np.full((8, 8), 77, "u1")).save(tool.folder / "photo.JPG")
    tool.run("submit", "{ flip h ; flip v }", *pictures, "photo.JPG", "-o", "h", "-o", "v/")
    for name, picture in pictures.items():
        assert_same(np.asarray(Image.open(tool.folder / "h" / name)), picture[:, ::-1])
        assert_same(np.asarray(Image.open(tool.folder / "v" / name)), picture[::-1])
    assert (np.asarray(Image.open(tool.folder / "h/photo.png")) == 77).all()

    assert "--format" in tool.refused("submit", "convert f32", "p0.png", "-o", "h")
    tool.run("submit", "convert f32", "p0.png", "-o", "h", "--format", "tif")
    assert_same(tifffile.imread(tool.folder / "h/p0.tif"), pictures["p0.png"].astype("f4"))


def test_numbered_raw_files_keep_their_numbers(tool):
    for number in (1, 2):
        (tool.folder / f"scan.00{number}").write_bytes(bytes([number, 0]))
    command = ["submit", "flip h", "scan.001", "scan.002", "--raw", "2x1:u8", "-o", "out"]
    tool.run(*command)
    tool.run(*command, "--format", "npy")
    assert (tool.folder / "out/scan.002").read_bytes() == b"\0\2"
    assert np.load(tool.folder / "out/scan.001.npy").tolist() == [[0, 1]]


def test_one_bad_input_does_not_stop_the_rest(tool, rng):
    picture = noise(rng, (5, 7))
    np.save(tool.folder / "good.npy", picture)
    (tool.folder / "bad.npy").write_bytes(b"nonsense")
    _, err = tool.run("submit", "copy", "bad.npy", "good.npy", "-o", "out", status=1)
    assert "bad.npy: " in err and "1 of 2 inputs failed" in err
    assert os.listdir(tool.folder / "out") == ["good.npy"]
    assert_same(np.load(tool.folder / "out/good.npy"), picture)
    assert "typo.npy" in tool.refused("submit", "copy", "good.npy", "typo.npy", "-o", "other")


def test_results_may_not_share_a_name(tool):
    (tool.folder / "sub").mkdir()
    (tool.folder / "link.npy").symlink_to("sub/../x.npy")
    for name in ("a.npy", "sub/a.npy"):
        np.save(tool.folder / name, np.zeros((5, 7), "u1"))
    message = tool.refused("submit", "copy", "a.npy", "sub/a.npy", "-o", "out", status=2)
    assert "sub/a.npy" in message and "out/a.npy" in message
    for first, second in [("x.npy", "./x.npy"), ("x.npy", "link.npy"), ("new/", "./new/"), "--"]:
        command = ["submit", "{ copy ; flip h }", "a.npy", "-o", first, "-o", second]
        assert "same output" in tool.refused(*command, status=2)
    tool.run("submit", "{ copy ; flip h }", "a.npy", "-o", "/dev/null", "-o", "/dev/null")


def test_a_pipe_gets_each_frame_back_before_the_next(tool, rng):
    with tool.start(
        "submit", "{ flip h ; project max }", *PIPE, "-o", "-", "-o", "m.npy"
    ) as process:
        stack = noise(rng, (9, 4, 8))
        for frame in stack:
            os.write(process.stdin.fileno(), frame.tobytes())
            assert read_soon(process.stdout.fileno(), 32) == frame[:, ::-1].tobytes()
    assert process.returncode == 0
    assert_same(np.load(tool.folder / "m.npy"), stack.max(0))


def test_a_failure_ends_a_command_whose_pipe_is_silent(tool):
    with tool.start("submit", "copy", *PIPE, "-o", "/dev/full") as process:
        os.write(process.stdin.fileno(), bytes(32))
        assert process.wait(PATIENCE_S) == 1
        assert b"No space left" in process.stderr.read()


@pytest.mark.parametrize("chain", ["flip v", "project max"])
def test_memory_does_not_grow_with_the_input(tool, chain):
    megabyte, peaks = bytes(1 << 20), []
    with tool.start("submit", chain, "-", "--raw", "256x256:u8", "-o", "/dev/null") as process:
        for _ in range(2):
            process.stdin.writelines([megabyte] * 64)
            peaks.append(peak_memory(process.pid))
    assert process.returncode == 0
    assert peaks[1] - peaks[0] < 32 << 20


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
def test_frames_from_ffmpeg(tool):
    def ffmpeg(*args):
        source = "-v error -f lavfi -i testsrc=size=64x48 -frames:v 5 -pix_fmt rgb24"
        return subprocess.check_output(["ffmpeg", *source.split(), *args, "-"])

    expected = ffmpeg("-vf", "transpose=clock", "-f", "rawvideo")
    command = ["submit", "rotate 90", "-o", "-"]
    assert (
        tool.run(*command, "-", "--raw", "64x48:RGB8", input=ffmpeg("-f", "rawvideo"))[0]
        == expected
    )
    assert (
        tool.run(*command, "/dev/stdin", input=ffmpeg("-f", "image2pipe", "-c:v", "ppm"))[0]
        == expected
    )


def test_progress_shows_only_on_a_terminal(tool):
    ours, theirs = pty.openpty()
    with tool.start("submit", "copy", *PIPE, "-o", "a.npy", stderr=theirs) as process:
        os.write(process.stdin.fileno(), bytes(3 * 32))
        while b"frames: 3 " not in read_soon(ours, 1000):
            pass
    os.close(ours)
    os.close(theirs)
    assert process.returncode == 0
    assert tool.run("submit", "copy", *PIPE, "-o", "a.npy", input=bytes(32)) == (b"", "")
