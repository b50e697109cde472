"""--axes hnw: a stack of projections, in any format, is read as sinograms."""

import os
import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image

import pixel_reference as pixel
from arrays import assert_same, noise
from ctl_tool import peak_memory
from files_made import npy, pillow_stack, read, read_noting, refusal, stack_tiff, tiff
from harness import PATIENCE_S

MIB = 1 << 20
BAND = 256 * MIB
HNW = ("--axes", "hnw")
GREY = {"photometric": "minisblack"}


def pgm(frame):
    return b"P5 %d %d 65535\n" % frame.shape[::-1] + frame.astype(">u2").tobytes()


STACKS = {
    "npy": npy,
    "npy, Fortran order": lambda a: npy(np.asfortranarray(a)),
    "npy, big-endian": lambda a: npy(a.astype(">u2")),
    "TIFF": lambda a: tiff(a, **GREY),
    "TIFF, big-endian strips": lambda a: tiff(
        a, file_options={"byteorder": ">"}, rowsperstrip=7, **GREY
    ),
    "TIFF, deflated strips": lambda a: tiff(a, compression="zlib", rowsperstrip=7, **GREY),
    "TIFF, tiles": lambda a: tiff(a, tile=(16, 16), **GREY),
    "TIFF, one directory": lambda a: tiff(a, truncate=True, **GREY),
    "TIFF, min-is-white": lambda a: tiff(~a, photometric="miniswhite", metadata=None),
    "PGM": lambda a: b"".join(map(pgm, a)),
}


@pytest.fixture
def projections(rng):
    return noise(rng, (9, 37, 21), "u2")


@pytest.mark.parametrize("count", [None, 10])
@pytest.mark.parametrize("kind", STACKS)
def test_formats(tool, projections, kind, count):
    more = ["--count", count] if count else []
    result = read(tool, STACKS[kind](projections), *HNW, *more)
    assert_same(result, projections.swapaxes(0, 1)[:count])


@pytest.mark.parametrize(("stored", "dtype"), [("f2", "f4"), (">i8", "i4"), ("?", "u1")])
def test_types_that_are_converted(tool, projections, stored, dtype):
    array = (projections % 100).astype(stored)
    result = read(tool, npy(array), *HNW, "--count", 5)
    assert_same(result, array.swapaxes(0, 1)[:5].astype(dtype))


def test_channels(tool, rng):
    colour = noise(rng, (5, 6, 7, 3), "u1")
    for content in (npy(colour), tiff(colour, photometric="rgb")):
        assert_same(read(tool, content, "--axes", "HNWC"), colour.swapaxes(0, 1))
    assert "--axes hnwc" in refusal(tool, tiff(colour, photometric="rgb"), *HNW)
    assert "--axes hnw names 3 axes, but the array has 4" in refusal(tool, npy(colour), *HNW)

    pairs = rng.random((5, 6, 7, 2), "f4")
    assert_same(read(tool, npy(pairs.view("c8")[..., 0]), *HNW), pairs.swapaxes(0, 1))


def test_three_projections_stored_as_planes(tool, projections):
    content = tiff(projections[:3], photometric="rgb", planarconfig="separate")
    assert_same(read(tool, content, *HNW), projections[:3].swapaxes(0, 1))


def test_upright_turns_the_projections(tool, projections):
    content = tiff(projections, extratags=[(274, "H", 1, 6, False)], **GREY)
    result = read(tool, content, *HNW, "--upright", "--count", 4)
    assert_same(result, np.rot90(projections, -1, (1, 2)).swapaxes(0, 1)[:4])


@pytest.mark.parametrize("count", [3, 99])
def test_raw(tool, projections, count):
    def sinograms(content, *args):
        return read(tool, content, *HNW, "--count", count, "--raw", *args)

    expected = projections.swapaxes(0, 1)[:count]
    assert_same(sinograms(projections.tobytes(), "21x37:u16"), expected)
    assert_same(sinograms(projections.tobytes(), "20x37:u16", "--stride", 42), expected[..., :20])
    packed = pixel.pack(projections[..., :20, None] >> 4, "Mono12p").tobytes()
    assert_same(sinograms(packed, "20x37:Mono12p"), expected[..., :20] >> 4)


def test_packed_rows_that_share_bytes_are_refused(tool):
    assert "start on a byte" in refusal(tool, bytes(18), *HNW, "--raw", "3x2:Mono12p")


@pytest.mark.parametrize("extension", ["tif", "png", "npy", "pgm"])
def test_a_file_for_each_projection(tool, projections, extension):
    save = {
        "tif": tifffile.imwrite,
        "png": lambda path, frame: Image.fromarray(frame).save(path),
        "npy": np.save,
        "pgm": lambda path, frame: path.write_bytes(pgm(frame)),
    }[extension]
    names = [f"{i}.{extension}" for i in range(len(projections))]
    for name, frame in zip(names, projections, strict=True):
        save(tool.folder / name, frame)
    result = tool.submit("copy", *names, "--stack", *HNW)
    assert_same(result, projections.swapaxes(0, 1))
    err = tool.refused("submit", "copy", *names, *HNW, "-o", "out/")
    assert ("names 3 axes" if extension == "npy" else "--stack joins") in err


def test_chains_work_on_sinograms(tool, projections):
    assert_same(tool.submit("project max", projections, *HNW), projections.max(1))
    pairs = tool.submit("project max", projections[:, :36], *HNW, "--frames", 2)
    assert_same(pairs, projections[:, :36].reshape(9, 18, 2, 21).max(2).swapaxes(0, 1))


@pytest.mark.parametrize("kind", ["npy", "PGM"])
def test_salvage_keeps_the_whole_projections(tool, projections, kind):
    content = STACKS[kind](projections)[:-5]
    assert "--salvage reads the 8 whole frames" in refusal(tool, content, *HNW)
    result, _ = read_noting(tool, content, *HNW, "--salvage")
    assert_same(result, projections[:8].swapaxes(0, 1))


def test_what_would_be_mixed_is_refused(tool, projections):
    hyperstack = stack_tiff(projections.reshape(3, 3, 37, 21), "ZCYX", imagej=True)
    assert "hyperstack" in refusal(tool, hyperstack, *HNW)
    two = tiff(projections, ~projections, **GREY)
    assert "--series N" in refusal(tool, two, *HNW)
    assert_same(read(tool, two, *HNW, "--series", 2), ~projections.swapaxes(0, 1))
    assert "one frame" in refusal(tool, pillow_stack(projections[:1]), *HNW)
    assert "one frame" in refusal(tool, b"1,2\n3,4\n", *HNW, name="in.csv")


def test_pipes_are_refused(tool, projections):
    for source in (["/dev/stdin"], ["-", "--raw", "21x37:u16"]):
        command = ["submit", "copy", *source, *HNW, "-o", "out.npy"]
        assert "not a pipe" in tool.refused(*command, input=npy(projections))


def test_pixel_size_and_steps_are_not_carried(tool, projections):
    metadata = {"axes": "ZYX", "spacing": 2.5, "unit": "um"}
    path = tool.folder / "in.tif"
    tifffile.imwrite(path, projections, imagej=True, resolution=(4, 4), metadata=metadata)
    _, err = tool.run("submit", "copy", path, *HNW, "-o", "out.tif")
    assert "does not keep the pixel size" in err
    with tifffile.TiffFile(tool.folder / "out.tif") as result:
        assert_same(result.asarray(), projections.swapaxes(0, 1))
        assert not {"spacing", "unit"} & set(result.imagej_metadata or {})
        assert result.pages[0].resolution == (1, 1)


@pytest.fixture
def large(tool, rng):
    """Projections that take two passes, the second of which starts inside a strip or tile."""
    count, height, width = 67, 2100, 1024
    assert count * height * width * 2 > BAND
    rows = noise(rng, (count, height, 1), "u2")
    yield np.broadcast_to(rows, (count, height, width))
    shutil.rmtree(tool.folder)  # pytest would keep hundreds of megabytes


@pytest.mark.parametrize("kind", ["npy", "raw", "TIFF", "deflated TIFF", "series", "PGM"])
def test_more_than_one_pass(tool, large, kind):
    path, inputs = tool.folder / "in", ["in"]
    if kind == "series":
        inputs = ["0.tif", "1.tif", "--stack"]
        tifffile.imwrite(tool.folder / "0.tif", large[:66], byteorder=">", **GREY)
        tifffile.imwrite(tool.folder / "1.tif", large[66], tile=(256, 256))
    elif "TIFF" in kind:
        more = {"compression": "zlib", "compressionargs": {"level": 1}} if kind != "TIFF" else {}
        tifffile.imwrite(path, large, **GREY, **more)
    elif kind == "raw":
        inputs += ["--raw", "1024x2100:u16"]
        path.write_bytes(large.tobytes())
    else:
        path.write_bytes(STACKS[kind](np.ascontiguousarray(large)))
    result = tool.submit("crop 1020 0 4 67", *inputs, *HNW)
    assert_same(result, large[..., -4:].swapaxes(0, 1))


def test_memory_does_not_grow_with_the_stack(tool):
    with open(tool.folder / "in.raw", "wb") as file:
        file.truncate(16 * BAND)
    command = ["submit", "copy", "in.raw", "--raw", "2048x2048:u16", *HNW, "-o", "-"]
    with tool.start(*command) as process:
        left = BAND + 32 * MIB
        while left > 0:
            got = len(os.read(process.stdout.fileno(), MIB))
            assert got, process.stderr.read()
            left -= got
        peak = peak_memory(process.pid)
        process.terminate()
        process.wait(PATIENCE_S)
    assert peak < 2 * BAND
