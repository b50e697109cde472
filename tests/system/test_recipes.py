"""Runs the commands in docs/recipes.md as they are printed, and checks what they write."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tifffile

import pixel_reference as pixel
import reduce_reference as reduce
import resample_reference as resample

MANUAL = Path(__file__).parents[2] / "docs/recipes.md"
RECIPES = dict(
    re.findall(r"^## (.*?)\n.*?^```sh\n(.*?)^```", MANUAL.read_text("utf-8"), re.M | re.S)
)
MIB = 1 << 20
TIMEOUT = 300


@pytest.fixture
def cook(build, daemon, tmp_path):
    def run(title, server=daemon):
        environment = os.environ | {
            "PATH": f"{build / 'bin'}:{os.environ['PATH']}",
            "GPUIMG_SOCKET": str(server.socket),
        }
        command = ["bash", "-eo", "pipefail", "-c", RECIPES[title]]
        subprocess.run(
            command,
            cwd=tmp_path,
            env=environment,
            stdin=subprocess.DEVNULL,
            check=True,
            timeout=TIMEOUT,
        )

    yield run
    shutil.rmtree(tmp_path)  # pytest would keep hundreds of megabytes


def assert_within_a_count(result, exact, dtype):
    assert (result.dtype, result.shape) == (dtype, exact.shape)
    assert np.abs(result - np.clip(exact, 0, np.iinfo(dtype).max)).max() <= 1


def test_colour_camera(cook, rng, tmp_path):
    mosaic = rng.integers(0, 4096, (1, 1080, 1440, 1), np.uint16)
    pixel.pack(mosaic, "Mono12p").tofile(tmp_path / "camera.raw")
    cook("A colour camera")

    lens = (1100, 1100, 719.5, 539.5, -0.21, 0.05, 0.001, -0.002)
    sources = resample.undistort_sources(1440, 1080, *lens)
    straight = resample.sample(pixel.demosaic(mosaic, "RGGB"), *sources)[0]
    result = tifffile.imread(tmp_path / "colour.tif").squeeze()
    assert_within_a_count(result, np.rot90(straight, -1) / 16, np.uint8)


def test_tomography_detector(cook, data, tmp_path):
    names = [f"tooth_{part}.npy" for part in ("proj", "dark", "flat")]
    stacks = [np.load(shutil.copy(data / "images/real" / name, tmp_path)) for name in names]
    cook("A tomography detector")

    exact = pixel.flatfield(*(stack[..., None] for stack in stacks))
    corrected = np.load(tmp_path / "corrected.npy")
    assert corrected.dtype == np.float32
    np.testing.assert_allclose(corrected, exact[..., 0], rtol=1e-6)
    preview = tifffile.imread(tmp_path / "preview.tif").squeeze()
    assert_within_a_count(preview, 255 * reduce.binned(exact, 2, 2, "mean").squeeze(), np.uint8)
    stats = np.load(tmp_path / "stats.npy").squeeze()
    np.testing.assert_allclose(stats, reduce.stats(exact).squeeze(), rtol=1e-6)


@pytest.mark.parametrize("slot_mib", [2, pytest.param(64, marks=pytest.mark.gpu_only)])
def test_microscope_stack_of_ten_slots(cook, start_daemon, rng, tmp_path, slot_mib):
    pages = 10 * slot_mib * MIB // (512 * 512 * 2)
    stack = np.zeros((pages, 512, 512), np.uint16)
    lit = np.unique(np.linspace(0, pages - 1, 20).astype(int))  # dark pages need no reference
    stack[lit] = rng.integers(0, 1 << 16, (lit.size, 512, 512), np.uint16)
    tifffile.imwrite(tmp_path / "stack.tif", stack)
    cook("A microscope", start_daemon(slot_size=f"{slot_mib}M"))

    sources = resample.matrix_sources([1, 0.25, 0, 0, 1, 0], 640, 512)
    exact = resample.sample(stack[lit][..., None], *sources).max(axis=0)[..., 0]
    assert_within_a_count(tifffile.imread(tmp_path / "projection.tif"), exact, np.uint16)


def test_blue_filter_with_the_default_configuration(cook, start_daemon, rng, tmp_path):
    pixels = rng.integers(0, 1 << 32, 7680 * 4800, np.uint32).astype("<u4", copy=False)
    pixels.tofile(tmp_path / "frame.bgra")
    cook("The blue filter on a large frame", start_daemon())

    pixels &= 0xFF0000FF
    assert np.array_equal(np.fromfile(tmp_path / "blue.raw", "<u4"), pixels)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
def test_pipe(cook, rng, tmp_path):
    def ffmpeg(arguments, source=b""):
        command = ["ffmpeg", "-v", "error", *arguments.split()]
        return subprocess.check_output(command, input=source, cwd=tmp_path, timeout=TIMEOUT)

    frames = pixel.random_frames(rng, "u8", (12, 360, 640, 3))
    ffmpeg("-f rawvideo -pix_fmt rgb24 -s 640x360 -i - -c:v ffv1 in.mkv", frames.tobytes())
    cook("A pipe")

    result = ffmpeg("-i out.mkv -f rawvideo -pix_fmt gray -")
    assert result == pixel.gray(np.rot90(frames, -1, (1, 2))).tobytes()
