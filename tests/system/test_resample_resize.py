"""
Resizing has kernels of its own on the GPU, picked by the type, the ratio and the output's width.
These sizes reach each of them, and the limits between them.
"""

import numpy as np
import pytest

import resample_reference as reference
from arrays import assert_same_bits
from resample_cases import assert_close, noise, smallest_slots

# The input's width and height, then the output's.
SMALL_RATIOS = {
    "half": (300, 70, 150, 35),
    "third": (393, 30, 131, 10),
    "quarter": (532, 36, 133, 9),
    "camera": (292, 75, 160, 45),
    "coprime": (457, 89, 233, 47),
    "coprime and larger": (211, 181, 421, 183),
    "coprime near three": (397, 113, 134, 39),
    "several blocks": (1501, 9, 1303, 7),
    "larger": (61, 13, 257, 90),
    "wider and lower": (100, 51, 128, 20),
    "from one pixel": (1, 1, 130, 3),
}
LARGE_RATIOS = {
    "narrow": (254, 20, 127, 10),
    "eighth": (320, 64, 40, 8),
    "thumbnail": (331, 203, 29, 17),
    "long rows": (9001, 11, 701, 2),
    "to one pixel": (200, 150, 1, 1),
    "very wide boxes": (9000, 3, 2, 2),
    "very tall boxes": (20, 700, 7, 2),
    "sums past 32 bits": (4001, 2111, 2000, 1100),
    "weights past 16 bits": (70001, 2, 200, 1),
}
RATIOS = SMALL_RATIOS | LARGE_RATIOS
SLOW = ("sums past 32 bits", "weights past 16 bits")


@pytest.fixture(scope="module")
def tiled(backend):
    yield from smallest_slots(backend)


def box_sums(frames, axis, count):
    """Each pixel is cut in `count` slices, and each sum takes as many as there were pixels."""
    size = frames.shape[axis]
    frames = np.moveaxis(frames.astype(np.int64), axis, -1)
    whole, slices = np.divmod(np.arange(count + 1) * size, count)
    padded = np.pad(frames, [(0, 0)] * 3 + [(0, 1)])
    before = (np.cumsum(padded, -1) - padded)[..., whole] * count + padded[..., whole] * slices
    return np.moveaxis(np.diff(before), -1, axis)


def exact_means(frames, width, height):
    """In whole numbers throughout, rounded half to even."""
    slices = frames.shape[1] * frames.shape[2]
    low, rest = np.divmod(box_sums(box_sums(frames, 1, height), 2, width), slices)
    return np.ascontiguousarray(low + (2 * rest + low % 2 > slices), frames.dtype)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(
    "name", [n if n in SLOW else pytest.param(n, marks=pytest.mark.sanitize) for n in RATIOS]
)
def test_area_is_the_exact_mean(gpu, rng, name, dtype):
    *size, width, height = RATIOS[name]
    for channels in [1] if name in SLOW else [1, 2, 3, 4]:
        frames = noise(rng, dtype, *size, channels, frames=2)
        frames[1] |= np.iinfo(dtype).max - 1  # the largest sums, and many ties
        result = gpu.run(f"resize {width} {height} interp=area", frames)
        assert_same_bits(result, exact_means(frames, width, height))


@pytest.mark.sanitize
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("interp", ["linear", "cubic"])
def test_interpolation_by_small_ratios(gpu, rng, interp, dtype):
    for index, (*size, width, height) in enumerate(SMALL_RATIOS.values()):
        frames = noise(rng, dtype, *size, channels=index % 4 + 1, frames=3)
        result = gpu.run(f"resize {width} {height} interp={interp}", frames)
        assert_close(result, reference.resize(frames, width, height, interp), dtype)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("interp", ["linear", "cubic"])
def test_the_border_changes_no_bit_inside(gpu, rng, interp, dtype):
    """On the GPU, only the default border has the separable kernel."""
    frames = noise(rng, dtype, 457, 89, 3, frames=2)
    default, other = (
        gpu.run(f"resize 233 47 interp={interp} {border}", frames)[:, 1:-1, 1:-1].copy()
        for border in ("", "border=constant")
    )
    assert_same_bits(default, other)


@pytest.mark.parametrize("interp", ["linear", "cubic"])
def test_taps_without_weight_spread_no_infinity(gpu, rng, interp):
    frames = noise(rng, np.float32, 450, 27)
    frames[:, ::3] = frames[:, :, 2::3] = np.inf
    result = gpu.run(f"resize 150 9 interp={interp}", frames)
    assert_same_bits(result, frames[:, 1::3, 1::3].copy())


@pytest.mark.parametrize("interp", ["linear", "cubic", "area"])
@pytest.mark.parametrize("size", ["1999 50", "1001 31", "300 9"])
def test_tiles_equal_whole_frames(gpu, tiled, rng, size, interp):
    for dtype, channels in [(np.uint8, 3), (np.uint16, 1)]:
        frames = noise(rng, dtype, 1801, 77, channels)
        chain = f"resize {size} interp={interp}"
        assert_same_bits(tiled.run(chain, frames), gpu.run(chain, frames))


@pytest.mark.gpu_only
@pytest.mark.parametrize("interp", ["linear", "cubic", "area"])
def test_a_stack_of_camera_frames(gpu, rng, interp):
    frames = noise(rng, np.uint8, 2336, 1200, frames=23)
    chain = f"resize 1280 720 interp={interp}"
    result = gpu.run(chain, frames)
    assert_close(result[-1:], reference.resize(frames[-1:], 1280, 720, interp), np.uint8)
    for index in range(len(frames)):
        assert_same_bits(gpu.run(chain, frames[index][None]), result[index][None])
