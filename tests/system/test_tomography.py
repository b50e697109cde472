"""`backproject` against a float64 reference, scikit-image and a real scan; and what it refuses."""

import contextlib

import numpy as np
import pytest

import gpuimg
import harness
import tomography_reference as ref
from device_memory import Placed
from resample_cases import TYPES, noise

TOLERANCE = 1e-5  # of the peak


def as_table(angles):
    return np.asarray(angles).reshape(1, 1, -1, 1)


def backproject(runner, sinograms, angles=None, **arguments):
    """Takes and gives frames x height x width."""
    words = [f"{name}={value}" for name, value in arguments.items()]
    tables = {} if angles is None else {"a": as_table(angles)}
    chain = " ".join(["backproject", *words, *["angles=@a"] * len(tables)])
    return runner.run(chain, sinograms[..., None], tables)[..., 0]


def assert_close(result, exact, tolerance=TOLERANCE):
    assert (result.dtype, result.shape) == (np.float32, exact.shape)
    assert np.abs(result - exact).max() <= tolerance * np.abs(exact).max()


def check(runner, sinograms, **arguments):
    results = backproject(runner, sinograms, **arguments)
    for result, sinogram in zip(results, sinograms, strict=True):
        assert_close(result, ref.backproject(sinogram, **arguments))


def rough(rng, count, angles, width):
    """Noise that is far from 0 at the detector's ends, so a term that is wrongly kept shows."""
    return rng.uniform(1, 2, (count, angles, width)).astype(np.float32)


def other_runner(backend, *arguments, **config):
    with contextlib.closing(harness.Daemon(backend, *arguments, poison="yes", **config)) as daemon:
        runner = harness.Runner(daemon.start())
        with runner.client:
            yield runner


@pytest.fixture(scope="module")
def cpu():
    yield from other_runner("cpu")


@pytest.fixture(scope="module", params=["60000", "2000000"], ids=["pieces", "strips"])
def in_passes(request, backend):
    yield from other_runner(
        backend, harness.FAULTY, environment={"FAULTY_PASS_WORK": request.param}
    )


# ---- Known answers ----


def test_the_tooth(gpu, data):
    sinogram, angles, expected = (
        np.load(data / f"science/tooth_{name}.npy")
        for name in ("sino_row0", "theta_deg", "fbp_row0")
    )
    assert_close(backproject(gpu, sinogram[None], angles, center=296, size=400)[0], expected)


@pytest.mark.parametrize("name", ref.FILTERS)
@pytest.mark.parametrize(("width", "size"), [(20, 20), (32, 61), (33, 150), (129, 128)])
def test_it_is_iradon(gpu, rng, name, width, size):
    """At right angles whole rows and columns of pixels land on the detector's ends."""
    iradon = pytest.importorskip("skimage.transform").iradon
    sinogram = rough(rng, 1, 12, width)
    for angles in (None, np.array([0, 90, 180, 270, 360, -90, 30, 60, 45, 135, 120, 0.001])):
        options = {"filter_name": None if name == "none" else name, "circle": False}
        expected = iradon(sinogram[0].T.astype(float), angles, size, **options)
        assert_close(backproject(gpu, sinogram, angles, size=size, filter=name)[0], expected)


def test_discs_get_their_attenuation_and_their_place(gpu):
    sinogram = ref.sinogram_of_discs(200, ref.even_angles(300), center=103.25)
    result = backproject(gpu, sinogram[None], center=103.25, filter="hann")[0]
    for x, y, _, attenuation in ref.DISCS[1:]:
        found = result[100 + round(200 * y), 100 + round(200 * x)]
        assert found == pytest.approx(1 + attenuation, abs=0.02)
    assert result[100, 190] == pytest.approx(0, abs=0.02)


# ---- Against the reference ----


@pytest.mark.sanitize
@pytest.mark.parametrize("name", ref.FILTERS)
def test_uneven_angles_and_a_fractional_center(gpu, rng, name):
    angles = rng.uniform(-400, 400, 37)
    check(gpu, rough(rng, 2, 37, 141), angles=angles, center=66.37, size=155, filter=name)


@pytest.mark.parametrize(
    ("angles", "width", "size"),
    [(1, 1, 1), (4, 1, 5), (3, 2, 3), (1, 9, 70), (32, 64, 64), (33, 65, 65), (9, 1030, 131)],
)
def test_sizes(gpu, rng, angles, width, size):
    check(gpu, rough(rng, 3, angles, width), size=size)
    check(gpu, rough(rng, 1, angles, width), filter="none")


def test_a_wide_detector_keeps_its_precision(gpu):
    angles = ref.even_angles(24)
    sinogram = ref.sinogram_of_discs(4096, angles)
    assert_close(
        backproject(gpu, sinogram[None], center=3000.3, size=200)[0],
        ref.backproject(sinogram, center=3000.3, size=200),
        1e-4,
    )


def test_pixels_a_hair_from_the_detectors_ends(gpu, rng):
    for center in (20 + 1e-9, 20 - 1e-9, 20 + 1e-4, 20 - 3e-4):
        check(gpu, rough(rng, 1, 2, 41), center=center, size=70, filter="none")


@pytest.mark.parametrize("center", [-30.5, 0, 39, 75.25])
def test_the_axis_may_be_off_the_detector(gpu, rng, center):
    check(gpu, rough(rng, 1, 20, 40), center=center, size=130)


@pytest.mark.sanitize
@pytest.mark.parametrize("center", [-1e308, -(2.0**31), -300, 2.0**31, 2.0**32 + 5, 1e19, 1e308])
def test_a_far_center_gives_an_empty_slice(gpu, rng, center):
    assert not backproject(gpu, rough(rng, 1, 5, 20), center=center).any()


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("name", ["ramp", "none"])
def test_samples_of_any_type_count_as_f32(gpu, rng, dtype, name):
    sinograms = noise(rng, dtype, 45, 11, 1, 2)[..., 0]
    expected = backproject(gpu, sinograms.astype(np.float32), filter=name)
    assert backproject(gpu, sinograms, filter=name).tobytes() == expected.tobytes()


@pytest.mark.sanitize
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_bad_sample_spoils_only_what_it_reaches(gpu, rng, bad):
    clean = rough(rng, 3, 10, 50)
    spoiled = clean.copy()
    spoiled[1, 0, 20] = bad
    for name, columns in (("ramp", slice(15, 65)), ("none", slice(34, 36))):
        result, expected = (backproject(gpu, s, size=80, filter=name) for s in (spoiled, clean))
        assert not np.isfinite(result[1, :, columns]).any()
        result[1, :, columns] = expected[1, :, columns]
        assert result.tobytes() == expected.tobytes()


# ---- The same bits ----


@pytest.mark.gpu_only
@pytest.mark.parametrize("name", ["ramp", "hann", "none"])
@pytest.mark.parametrize("shape", [(3, 70, 333), (1, 200, 700), (5, 31, 17)], ids=str)
def test_the_gpu_gives_the_cpus_bits(gpu, cpu, rng, name, shape):
    sinograms = rng.normal(size=shape).astype(np.float32)
    sinograms[1:, 0, :3] = np.inf, 1e-42, -0.0
    sinograms[2:] *= np.float32(1e-38)
    for arguments in ({}, {"center": shape[2] / 2.1, "size": 301}):
        ours, theirs = (backproject(r, sinograms, filter=name, **arguments) for r in (gpu, cpu))
        assert ours.tobytes() == theirs.tobytes()


def test_batches_tiles_and_passes_change_no_bit(gpu, tiled, in_passes, rng):
    sinograms, arguments = rough(rng, 3, 45, 150), {"center": 70.3, "size": 470}
    expected = np.concatenate([backproject(gpu, each[None], **arguments) for each in sinograms])
    for runner in (gpu, tiled, in_passes):
        assert backproject(runner, sinograms, **arguments).tobytes() == expected.tobytes()


def test_a_crop_has_the_bits_of_the_whole_slice(gpu, rng):
    sinograms = rough(rng, 2, 130, 200)[..., None]
    part = gpu.run("backproject ! crop 83 71 60 90", sinograms)
    assert np.array_equal(part, gpu.run("backproject", sinograms)[:, 71:161, 83:143])


@pytest.mark.sanitize
@pytest.mark.parametrize("count", [1, 35], ids=["one sinogram", "one for each"])
def test_varying_centers_have_the_bits_of_written_ones(gpu, rng, count):
    sinograms, centers = rough(rng, count, 9, 40), np.append(np.linspace(-3, 44, 34), 1e300)
    options = {"values": {"c": centers[:, None]}, "repeats": len(centers) // count}
    results = gpu.run("backproject center=$c", sinograms[..., None], **options)[..., 0]
    for i, center in enumerate(centers):
        expected = backproject(gpu, sinograms[i % count, None], center=center)
        assert results[i].tobytes() == expected.tobytes()


@pytest.mark.sanitize
@pytest.mark.parametrize("name", ["ramp", "none"])
def test_projections_in_a_device_buffer_are_read_as_sinograms(gpu, rng, name):
    projections = rough(rng, 21, 3, 37)
    expected = backproject(gpu, projections.swapaxes(0, 1).copy(), filter=name)[..., None]
    source, target = (Placed(gpu.client, like, 4, 1) for like in (projections[..., None], expected))
    source.store(projections[..., None])
    target.store()
    layout = gpuimg.Layout(37, 21, "f32", row_stride=source.frame, frame_stride=source.row)
    with contextlib.closing(gpu.client.plan(f"backproject filter={name}", layout)) as plan:
        gpu.client.run(plan.job((source.buffer, source.offset), target.target, frames=3))
    assert target.take().tobytes() == expected.tobytes()


# ---- Angles ----


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(4, 1, 1, 1), (1, 4, 1, 1), (1, 1, 4, 1), (1, 1, 1, 4)], ids=str)
def test_angles_lie_along_any_axis_in_any_type(gpu, rng, dtype, shape):
    sinograms, angles = rough(rng, 1, 4, 20), np.array([3, 50, 120, 77])
    tables = {"a": angles.astype(dtype).reshape(shape)}
    result = gpu.run("backproject angles=@a", sinograms[..., None], tables)[..., 0]
    assert np.array_equal(result, backproject(gpu, sinograms, angles.astype(float)))


@pytest.mark.parametrize(
    ("angles", "message"),
    [
        (as_table(np.arange(11.0)), "has 11 angles, but a frame has 12 rows.*hnw"),
        (np.zeros((1, 6, 2, 1)), "one row or one column"),
        (as_table([0, 1, np.nan] * 4), "angle 2 of @a.*finite"),
        (as_table([0, -np.inf] * 6), "angle 1 of @a.*finite"),
        (as_table(np.linspace(0, np.pi, 12)), "radians"),
        (as_table(np.linspace(-np.pi, np.pi, 12, endpoint=False, dtype="f4")), "radians"),
    ],
)
def test_bad_angles_are_refused(gpu, angles, message):
    with pytest.raises(gpuimg.Error, match=message):
        gpu.client.plan("backproject angles=@a", gpuimg.Layout(20, 12, "f32"), {"a": angles})


@pytest.mark.parametrize("last", [172, 179.3, 181, 355, 365])
def test_radians_of_a_scan_that_misses_its_end_are_refused(gpu, last):
    angles = as_table(np.radians(np.linspace(0, last, 900)))
    with pytest.raises(gpuimg.Error, match="radians"):
        gpu.client.plan("backproject angles=@a", gpuimg.Layout(20, 900, "f32"), {"a": angles})


def test_a_narrow_range_of_degrees_is_not_taken_for_radians(gpu, rng):
    check(gpu, rough(rng, 1, 12, 20), angles=np.linspace(0, 3, 12))


@pytest.mark.parametrize(
    ("chain", "layout", "message"),
    [
        ("backproject", gpuimg.Layout(20, 12, "u8x3"), "3 channels"),
        ("backproject size=9", gpuimg.Layout(65537, 2, "u8"), "limit for each is 65536"),
        ("backproject", gpuimg.Layout(2, 65537, "u8"), "limit for each is 65536"),
        ("backproject size=0", gpuimg.Layout(20, 12, "u8"), "size"),
        ("backproject center=nan", gpuimg.Layout(20, 12, "u8"), "center"),
        ("backproject", gpuimg.Layout(8192, 6000, "f32"), "set slot_size = "),
    ],
)
def test_refusals(gpu, chain, layout, message):
    with pytest.raises(gpuimg.Error, match=message):
        gpu.client.plan(chain, layout)
