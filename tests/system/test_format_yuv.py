"""fromyuv and toyuv, and the names of YUV formats in layouts."""

import re
import shutil
import subprocess

import numpy as np
import pytest

import format_reference as ref
import gpuimg
from arrays import assert_same_bits, noise
from format_reference import YUV_FORMATS, yuv_shape

# Frames, height and width. Half the height or the width may be odd, as may a run's last pairs.
SIZES = [(1, 2, 2), (3, 6, 10), (2, 4, 32), (1, 10, 46), (2, 14, 72), (1, 8, 1030)]


def assert_rounds(result, exact):
    """The fixed-point weights are precise enough to change only what is nearly a tie."""
    assert (result.dtype, result.shape) == (np.uint8, exact.shape)
    assert np.abs(result - exact).max() <= 0.501


def assert_near(result, other, counts):
    assert np.abs(result.ravel().astype(int) - other.ravel()).max() <= counts


def blocks_of_colour(rng, height, width):
    """One RGB frame whose 2x2 blocks are even, so that it does not matter how chroma is taken."""
    return noise(rng, (1, height // 2, width // 2, 3)).repeat(2, 1).repeat(2, 2)


@pytest.mark.sanitize
@pytest.mark.parametrize("name", YUV_FORMATS)
def test_any_even_size(gpu, rng, name):
    for size in SIZES:
        rgb, yuv = noise(rng, (*size, 3)), noise(rng, yuv_shape(name, *size))
        assert_rounds(gpu.run(f"toyuv {name}", rgb), ref.toyuv(rgb, name))
        assert_rounds(gpu.run(f"fromyuv {name}", yuv), ref.fromyuv(yuv, name))


@pytest.mark.parametrize("name", ["yuyv", "uyvy"])
def test_formats_without_planes_take_an_odd_height(gpu, rng, name):
    rgb, yuv = noise(rng, (2, 5, 18, 3)), noise(rng, (2, 5, 18, 2))
    assert_rounds(gpu.run(f"toyuv {name}", rgb), ref.toyuv(rgb, name))
    assert_rounds(gpu.run(f"fromyuv {name}", yuv), ref.fromyuv(yuv, name))


@pytest.mark.parametrize("span", ["limited", "full"])
@pytest.mark.parametrize("matrix", ["bt601", "bt709", "identity"])
@pytest.mark.parametrize("name", ["nv12", "uyvy"])
def test_matrices_and_ranges(gpu, rng, name, matrix, span):
    rgb, yuv = noise(rng, (2, 64, 96, 3)), noise(rng, yuv_shape(name, 2, 64, 96))
    rgb[0], yuv[0] = blocks_of_colour(rng, 64, 96)[0] // 128 * 255, yuv[0] // 128 * 255
    arguments = f"{name} matrix={matrix} range={span}"
    assert_rounds(gpu.run(f"toyuv {arguments}", rgb), ref.toyuv(rgb, name, matrix, span))
    assert_rounds(gpu.run(f"fromyuv {arguments}", yuv), ref.fromyuv(yuv, name, matrix, span))


@pytest.mark.parametrize(
    ("arguments", "rgb", "yuv"),
    [
        ("", (0, 0, 0), (16, 128, 128)),
        ("", (255, 255, 255), (235, 128, 128)),
        ("", (255, 0, 0), (81, 90, 240)),
        ("matrix=bt709", (255, 0, 0), (63, 102, 240)),
        ("range=full", (0, 0, 255), (29, 255, 107)),
    ],
)
def test_known_colours(gpu, arguments, rgb, yuv):
    frames = np.full((1, 2, 2, 3), rgb, np.uint8)
    y, u, v = yuv
    assert gpu.run(f"toyuv nv12 {arguments}", frames).ravel().tolist() == [y, y, y, y, u, v]
    assert gpu.run(f"toyuv uyvy {arguments}", frames).ravel().tolist() == [u, y, v, y] * 2


@pytest.mark.parametrize("name", YUV_FORMATS)
def test_the_identity_loses_nothing(gpu, rng, name):
    yuv = noise(rng, yuv_shape(name, 2, 38, 250))
    chain = f"fromyuv {name} matrix=identity ! toyuv {name} matrix=identity"
    assert_same_bits(gpu.run(chain, yuv), yuv)


def test_every_grey_survives_the_full_range(gpu):
    greys = np.arange(256, dtype=np.uint8).reshape(1, 16, 16, 1).repeat(3, -1)
    assert_same_bits(gpu.run("toyuv i420 range=full ! fromyuv i420 range=full", greys), greys)


@pytest.mark.parametrize("name", YUV_FORMATS)
def test_opencv_agrees(gpu, rng, name):
    cv2 = pytest.importorskip("cv2")
    for height in (8, 10):
        rgb = blocks_of_colour(rng, height, 22)
        yuv = gpu.run(f"toyuv {name}", rgb)
        theirs = cv2.cvtColor(yuv[0], getattr(cv2, f"COLOR_YUV2RGB_{name.upper()}"))
        assert_near(gpu.run(f"fromyuv {name}", yuv), theirs, 1)
        if name == "i420":
            assert_near(yuv, cv2.cvtColor(rgb[0], cv2.COLOR_RGB2YUV_I420), 1)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
@pytest.mark.parametrize(
    ("name", "theirs", "matrix", "span"),
    [
        ("nv12", "nv12", "bt709", "limited"),
        ("i420", "yuv420p", "bt601", "full"),
        ("yuyv", "yuyv422", "bt709", "full"),
        ("uyvy", "uyvy422", "bt601", "limited"),
    ],
)
def test_ffmpeg_reads_the_result(gpu, rng, name, theirs, matrix, span):
    rgb = blocks_of_colour(rng, 10, 32)
    yuv = gpu.run(f"toyuv {name} matrix={matrix} range={span}", rgb)
    scale = f"in_color_matrix={matrix}:in_range={span}:flags=neighbor+accurate_rnd+full_chroma_int"
    command = f"ffmpeg -v error -f rawvideo -pix_fmt {theirs} -s 32x10 -i - -vf scale={scale}"
    command += " -f rawvideo -pix_fmt rgb24 -"
    done = subprocess.run(command.split(), input=yuv.tobytes(), capture_output=True, check=True)
    assert_near(np.frombuffer(done.stdout, np.uint8), rgb, 2)


@pytest.mark.parametrize("name", YUV_FORMATS)
def test_tiles_and_parts(gpu, tiled, rng, name):
    # i420's chroma lies far from its luma, so its whole input must fit a slot.
    large = (1, 402, 502) if name == "i420" else (1, 602, 702)
    for size in (large, (1, 6, 30_002), (40, 6, 130)):
        rgb, yuv = noise(rng, (*size, 3)), noise(rng, yuv_shape(name, *size))
        assert_same_bits(tiled.run(f"toyuv {name}", rgb), gpu.run(f"toyuv {name}", rgb))
        assert_same_bits(tiled.run(f"fromyuv {name}", yuv), gpu.run(f"fromyuv {name}", yuv))


@pytest.mark.parametrize("operation", ["fromyuv", "toyuv"])
@pytest.mark.parametrize("name", YUV_FORMATS)
def test_any_rectangle_is_that_of_the_whole_result(gpu, rng, name, operation):
    size = (2, 14, 410)
    frames = noise(rng, (*size, 3) if operation == "toyuv" else yuv_shape(name, *size))
    whole = gpu.run(f"{operation} {name}", frames)
    for _ in range(20):
        (top, bottom), (left, right) = (
            np.sort(rng.choice(side + 1, 2, replace=False)) for side in whole.shape[1:3]
        )
        chain = f"{operation} {name} ! crop {left} {top} {right - left} {bottom - top}"
        assert_same_bits(gpu.run(chain, frames), whole[:, top:bottom, left:right])


@pytest.mark.parametrize(
    ("chain", "shape", "dtype", "message"),
    [
        ("toyuv nv12", (4, 5, 3), "u1", "even width and height.* 5x4"),
        ("toyuv i420", (5, 4, 3), "u1", "even width and height.* 4x5"),
        ("toyuv yuyv", (4, 5, 3), "u1", "even width, .* 5x4"),
        ("toyuv nv12", (4, 4, 3), "u2", "not u16; put `convert u8` first"),
        ("toyuv nv12", (4, 4, 4), "u1", "4 channels; put `channels 0,1,2` first"),
        ("toyuv uyvy", (4, 4, 1), "u1", "1 channel; put demosaic"),
        ("fromyuv nv12", (4, 4, 1), "u1", "4 rows.* give the height as 3H/2"),
        ("fromyuv i420", (6, 5, 1), "u1", "even width.* 5 wide"),
        ("fromyuv uyvy", (6, 5, 2), "u1", "even width.* 5 wide"),
        ("fromyuv nv12", (6, 4, 3), "u1", "one channel of u8.* u8 with 3 channels"),
        ("fromyuv nv12", (6, 4, 1), "u2", "one channel of u8.* u16 with 1 channel"),
        ("fromyuv yuyv", (6, 4, 1), "u1", "are u8x2.* u8 with 1 channel"),
    ],
)
def test_refusals(gpu, chain, shape, dtype, message):
    with pytest.raises(gpuimg.Error, match=message) as refusal:
        gpu.run(chain, np.zeros((1, *shape), dtype))
    assert refusal.value.name == "REFUSED"


def refusal_of(width, height, name):
    with pytest.raises(gpuimg.Error) as refusal:
        gpuimg.Layout(width, height, name).to_native()
    assert refusal.value.name == "INVALID"
    return str(refusal.value)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("NV12", "nv12"),
        ("I420", "i420"),
        ("yuv420p", "i420"),
        ("yuvj420p", "i420 range=full"),
        ("YUY2", "yuyv"),
        ("UYVY", "uyvy"),
        ("YUV422_8", "yuyv range=full"),
        ("YUV422_YUYV_Packed", "yuyv range=full"),
        ("YUV422_8_UYVY", "uyvy range=full"),
        ("YUV422Packed", "uyvy range=full"),
        ("YCbCr422_8", "yuyv range=full"),
        ("YCbCr422_8_CbYCrY", "uyvy range=full"),
        ("YCbCr601_422_8", "yuyv"),
        ("YCbCr709_422_8_CbYCrY", "uyvy matrix=bt709"),
    ],
)
def test_a_yuv_name_gets_advice_that_works(gpu, name, arguments):
    advice = re.search(r"as (\d+)x(\d+):(\w+), .* `(.*)`", refusal_of(64, 48, name))
    width, height, samples, chain = advice.groups()
    assert chain == f"fromyuv {arguments}"
    layout = gpuimg.Layout(int(width), int(height), samples)
    result = gpu.run(chain, np.zeros(layout.nbytes(), np.uint8), layout=layout, count=1)
    assert result.shape == (1, 48, 64, 3)


@pytest.mark.parametrize("name", ["NV21", "YV12", "YUV411Packed", "YCbCr422_10", "yuv444p", "P010"])
def test_other_yuv_names_are_not_given_wrong_advice(name):
    assert "not a YUV format that gpuimg converts" in refusal_of(64, 48, name)


def test_a_yuv_name_with_an_odd_size():
    assert "width and height are even, and this is 64x47" in refusal_of(64, 47, "NV12")
    assert "width is even, and this is 63x48" in refusal_of(63, 48, "YUYV")
