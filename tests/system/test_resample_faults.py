"""Resampling avoids the faults that similar tools have had, and refuses what makes no sense."""

import numpy as np
import pytest

import gpuimg
import resample_reference as reference
from arrays import assert_same_bits
from resample_cases import BORDERS, INTERPS, SKEW, TYPES, as_map, assert_close, noise, words


@pytest.mark.parametrize("width", [15, 16, 17, 31, 32, 33, 127, 128, 129, 255, 256, 257])
def test_widths_around_powers_of_two(gpu, rng, width):
    sources = reference.matrix_sources(SKEW, width, 33)
    for dtype, channels in [(np.uint8, 1), (np.uint8, 3), (np.uint16, 3), (np.float32, 1)]:
        frames = noise(rng, dtype, width, 33, channels, frames=2)
        result = gpu.run(f"affine {words(SKEW)} border=replicate", frames)
        assert_close(result, reference.sample(frames, *sources, border="replicate"), dtype)


@pytest.mark.parametrize("interp", INTERPS)
@pytest.mark.parametrize("tall", [False, True])
def test_16_bit_edges_at_coordinates_past_32767(gpu, rng, interp, tall):
    """A float holds such a position to 1/128 pixel, which is 500 counts on these edges."""
    width, height = (3, 70001) if tall else (70001, 3)
    frames = rng.integers(0, 2, (2, height, width, 1)).astype(np.uint16) * np.uint16(65535)
    matrix = (1, 0, 0.3, 0, 1.0000137, 0.0417) if tall else (1.0000137, 0, 0.0417, 0, 1, 0.3)
    sources = reference.matrix_sources(matrix, width, height)
    result = gpu.run(f"affine {words(matrix)} interp={interp}", frames)
    assert_close(result, reference.sample(frames, *sources, interp), np.uint16)

    table = as_map(*sources)[:, -999:, -999:]
    result = gpu.run(f"remap map=@map interp={interp}", frames, tables={"map": table})
    exact = reference.sample(frames, table[0, ..., 0], table[0, ..., 1], interp)
    assert_close(result, exact, np.uint16)

    size = (2, 50021) if tall else (50021, 2)
    result = gpu.run(f"resize {size[0]} {size[1]} interp={interp}", frames)
    assert_close(result, reference.resize(frames, *size, interp), np.uint16)


@pytest.mark.parametrize("interp", ["linear", "area"])
def test_more_rows_than_a_cuda_grid_has(gpu, rng, interp):
    frames = noise(rng, np.uint8, 1, 2_100_000 if interp == "linear" else 70_000)
    assert_same_bits(gpu.run(f"resize 1 {frames.shape[1]} interp={interp}", frames), frames)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270, 360, -90, 450, 36090])
def test_right_angles_leave_no_black_edge(gpu, rng, degrees):
    for width, options in [(13, "interp=cubic"), (9, "expand=0")]:
        frames = noise(rng, np.float32, width, 9)
        expected = np.ascontiguousarray(np.rot90(frames, -degrees // 90, axes=(1, 2)))
        assert_same_bits(gpu.run(f"rotate {degrees} {options}", frames), expected)


@pytest.mark.parametrize("interp", INTERPS)
def test_a_matrix_with_a_rounded_cosine_leaves_no_black_edge(gpu, rng, interp):
    frames = noise(rng, np.uint16, 40, 25)
    cosine = np.cos(np.pi / 2)
    chain = f"affine {words([cosine, -1, 24, 1, cosine, 0])} size=25x40 interp={interp}"
    np.testing.assert_array_equal(gpu.run(chain, frames), np.rot90(frames, -1, axes=(1, 2)))


@pytest.mark.parametrize("interp", INTERPS)
def test_mirrors_turn_about_the_last_pixel(gpu, rng, interp):
    frames = noise(rng, np.uint8, 37, 5)
    mirrored = gpu.run(f"affine -1 0 36 0 1 0 interp={interp}", frames)
    np.testing.assert_array_equal(mirrored, frames[:, :, ::-1])
    padded = gpu.run(f"affine 1 0 99 0 1 20 size=235x45 border=reflect interp={interp}", frames)
    np.testing.assert_array_equal(padded, np.pad(frames, [(0,), (20,), (99,), (0,)], "reflect"))


def test_resize_has_no_half_pixel_shift(gpu):
    ramp = np.array([0, 40, 80, 120], np.uint8).reshape(1, 1, 4, 1)
    assert gpu.run("resize 8 1", ramp).ravel().tolist() == [0, 10, 30, 50, 70, 90, 110, 120]
    assert gpu.run("resize 2 1", ramp).ravel().tolist() == [20, 100]
    assert gpu.run("resize 3 1 interp=area", ramp).ravel().tolist() == [10, 60, 110]


@pytest.mark.parametrize("interp", INTERPS)
@pytest.mark.parametrize("dtype", TYPES)
def test_an_identity_changes_no_bit(gpu, rng, dtype, interp):
    """Wide samples do not pass through a float, and an infinity does not spread."""
    frames = noise(rng, dtype, 35, 9, frames=2)
    if np.issubdtype(dtype, np.floating):
        frames[:, 3, 4:7, 0] = np.inf, -0.0, -np.inf
    for chain in ["affine 1 0 0 0 1 0", "resize 35 9", "undistort 47 49 17.3 4.1 0 0 0 0"]:
        assert_same_bits(gpu.run(f"{chain} interp={interp}", frames), frames)


def test_the_scale_of_a_perspective_matrix_does_not_matter(gpu, rng):
    frames = noise(rng, np.uint16, 35, 9)
    for scale in (1e200, -3, 1e-200):
        result = gpu.run(f"perspective {words(np.eye(3).ravel() * scale)}", frames)
        assert_same_bits(result, frames)


@pytest.mark.sanitize
@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("interp", INTERPS)
def test_wild_coordinates_give_the_border_value(gpu, rng, interp, border):
    wild = [np.nan, np.inf, -np.inf, 3e38, -3e38, 2.0**31, -(2.0**31), 2.0**32, 2.0**63, 1e10]
    table = as_map(*reference.grid(70, 40)) + np.float32(0.25)
    table[0, 3, : len(wild), 0] = table[0, 5, : len(wild), 1] = wild
    table[0, 32:, 32:64] = np.nan
    table[0, 20, 40:44] = [(1e9, 3), (-1e9, 1e9), (4, -(2.0**24)), (2.0**30, 2.0**30)]
    for dtype, count in [(np.uint8, 1), (np.uint16, 2), (np.float64, 2)]:
        frames = noise(rng, dtype, 70, 40, frames=count)
        chain = f"remap map=@map interp={interp} border={border} value=9"
        result = gpu.run(chain, frames, tables={"map": table})
        assert (result[:, [3, 5], : len(wild)] == 9).all()
        exact = reference.sample(frames, table[0, ..., 0], table[0, ..., 1], interp, border, 9)
        assert_close(result, exact, dtype)


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize(
    "chain",
    [
        "affine 1 0 1e300 0 1 -1e300",
        "affine 1e150 0 1e150 0 1e150 0 inverse=1",
        "undistort 1e-300 1e-300 -5 -5 1e300 -1e300 1 1",
    ],
)
def test_wild_formulas_give_the_border_value(gpu, rng, chain, border):
    frames = noise(rng, np.uint8, 40, 40, frames=2)
    assert (gpu.run(f"{chain} border={border} value=9", frames) == 9).all()


@pytest.mark.parametrize("border", BORDERS)
def test_a_horizon_inside_the_output(gpu, rng, border):
    frames = noise(rng, np.uint8, 60, 50, frames=2)
    matrix = (1, 0, 0.25, 0, 1, 0.25, 0, -1 / 16, 1)
    result = gpu.run(f"perspective {words(matrix)} inverse=1 border={border} value=9", frames)
    assert (result[:, 16] == 9).all()
    sources = reference.matrix_sources(matrix, 60, 50, inverse=True)
    assert_close(result, reference.sample(frames, *sources, "linear", border, 9), np.uint8)


@pytest.mark.parametrize(
    ("chain", "name", "message"),
    [
        ("affine 1 2 0 2 4 0", "REFUSED", "singular"),
        ("affine 0.1 0.3 5 0.3 0.9 7", "REFUSED", "singular"),
        ("affine 0 0 0 0 0 0", "REFUSED", "singular"),
        ("affine 1e-300 0 0 0 1e-300 0", "REFUSED", "too extreme"),
        ("perspective 0.1 0.2 0.3 0.4 0.5 0.6 0.7 0.8 0.9", "REFUSED", "singular"),
        ("perspective 0 0 0 0 0 0 0 0 0", "REFUSED", "singular"),
        ("undistort 0 50 4 4 0 0 0 0", "REFUSED", "focal length"),
        ("rotate 10 value=1,2", "REFUSED", "one for each channel"),
        ("rotate 90 value=1,2", "REFUSED", "one for each channel"),
        ("affine 1 0 0 0 1", "CHAIN", "needs f"),
        ("affine 1 0 nan 0 1 0", "CHAIN", "number"),
        ("affine 1 0 0 0 1 0 size=0x4", "CHAIN", "size"),
        ("rotate 10 interp=area", "CHAIN", "linear"),
        ("resize 0 4", "CHAIN", "from 1"),
        ("resize 2000000000 2000000000", "LIMIT", "resize"),
    ],
)
def test_refusals(gpu, chain, name, message):
    with pytest.raises(gpuimg.Error, match=message) as refusal:
        gpu.run(chain, np.zeros((1, 8, 8, 3), np.uint8))
    assert refusal.value.name == name


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((1, 8, 8, 1), "f4"), ((1, 8, 8, 3), "f4"), ((2, 8, 8, 2), "f4"), ((1, 8, 8, 2), "f8")],
)
def test_a_map_of_the_wrong_shape_is_refused(gpu, shape, dtype):
    with pytest.raises(gpuimg.Error, match="one frame of f32x2") as refusal:
        gpu.run("remap map=@m", np.zeros((1, 8, 8, 1), "u1"), tables={"m": np.zeros(shape, dtype)})
    assert refusal.value.name == "REFUSED"
