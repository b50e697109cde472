"""gpuimg.dask with job inputs, arithmetic, filters, formats, NaN and masks."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import gpuimg
import python_tools
from python_tools import noise

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
apply = pytest.importorskip("gpuimg.dask").apply

default_socket = python_tools.default_socket
pytestmark = pytest.mark.usefixtures("default_socket")

MINUS = 'calc "v - @b"'
CUTS = ((1, 4, 0, 2, 4), -1, -1)


def computed(lazy):
    """Also checks that the array knew its shape and type beforehand."""
    result = lazy.compute()
    assert (lazy.shape, lazy.dtype) == (result.shape, result.dtype)
    return result


def with_gaps(rng, shape, dtype="f4"):
    """Whole numbers, whose sums are exact. One pixel is NaN always, and one in the first chunks."""
    frames = noise(rng, shape).astype(dtype)
    frames[rng.random(shape) < 0.3] = np.nan
    frames[..., 0, 0] = frames[..., :5, 0, 1] = np.nan
    return frames


def skipping_nan(mode, frames, axis=0):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # about the pixels that are always NaN
        return getattr(np, f"nan{mode}")(frames.astype("f8"), axis)


@pytest.mark.parametrize("lazy", [False, True], ids=["numpy", "dask"])
@pytest.mark.parametrize("shape", [(11, 6, 8), (1, 6, 8), (6, 8), (8,), (), (11, 1, 1)], ids=str)
def test_each_chunk_gets_its_frames_of_an_input(rng, shape, lazy):
    frames, other = noise(rng, (11, 6, 8), "f4"), noise(rng, shape, "f4")
    given = da.from_array(other, 3) if lazy else other
    result = apply(MINUS, da.from_array(frames, CUTS), inputs={"b": given})
    assert result.chunks[0] == (1, 4, 2, 4)
    assert_array_equal(computed(result), frames - other)


def test_inputs_are_read_only_when_a_chunk_needs_them(rng):
    stack, read = noise(rng, (12, 6, 8), "f4"), []
    lazy = da.from_array(stack, (4, -1, -1))
    watched = lazy.map_blocks(lambda block: read.append(block) or block, meta=stack[:0])
    result = apply(MINUS, lazy[::-1], inputs={"b": watched})
    assert not read
    assert_array_equal(result[:4].compute(), (stack[::-1] - stack)[:4])
    assert len(read) == 1
    steps = apply(MINUS, lazy[1:], inputs={"b": lazy[:-1]})
    assert_array_equal(computed(steps), np.diff(stack, axis=0))


def test_inputs_before_and_after_a_projection(rng):
    frames, others = noise(rng, (2, 3, 5, 6, 8), "f4")
    inputs = {"b": da.from_array(others, 2), "c": others[:, 0], "d": others[0]}
    chain = f'{MINUS} ! {{ project max ! calc "v * @c" ; calc "v + @d" }}'
    lazy = apply(chain, da.from_array(frames, (2, 3, -1, -1)), inputs=inputs, axes="nnhw")
    assert_array_equal(computed(lazy[0]), (frames - others).max(1) * others[:, 0])
    assert_array_equal(computed(lazy[1]), frames - others + others[0])


def test_inputs_have_the_axes_of_the_frames(rng):
    frames, others = noise(rng, (2, 5, 5, 3), "f4")
    lazy, expected = da.from_array(frames, 2), (frames - others).swapaxes(0, 1)
    for given in (others, da.from_array(others, 3), (others.swapaxes(0, 1), "nhw")):
        assert_array_equal(computed(apply(MINUS, lazy, inputs={"b": given}, axes="hnw")), expected)


def test_one_frame_with_many_frames_of_an_input(rng):
    frame, others = noise(rng, (6, 8), "f4"), noise(rng, (10, 6, 8), "f4")
    with dask.config.set({"array.chunk-size": f"{4 * frame.nbytes}B"}):
        lazy = apply(MINUS, da.from_array(frame), inputs={"b": da.from_array(others, 5)})
    assert lazy.chunks[0] == (4, 4, 2)
    assert_array_equal(computed(lazy), frame - others)
    lazy = apply(MINUS, da.from_array(frame), inputs={"b": others[0]})
    assert_array_equal(computed(lazy), frame - others[0])


def test_tasks_can_go_to_another_process(rng):
    cloudpickle = pytest.importorskip("cloudpickle")
    frames, others = with_gaps(rng, (2, 11, 6, 8))
    inputs = {"b": others, "c": da.ones((6, 8), dtype="f4")}
    chain = f'{MINUS} ! project mean nan=skip ! calc "v + @c"'
    lazy = cloudpickle.loads(
        cloudpickle.dumps(apply(chain, da.from_array(frames, CUTS), inputs=inputs))
    )
    assert_allclose(computed(lazy), skipping_nan("mean", frames - others) + 1, atol=1e-4)


def test_remap_with_a_map_for_each_frame(rng):
    frames, maps = noise(rng, (11, 6, 8)), rng.integers(0, 6, (11, 5, 7, 2))
    inputs = {"m": da.from_array(maps.astype("f4"), 4)}
    result = computed(apply("remap map=@m", da.from_array(frames, CUTS), inputs=inputs))
    assert_array_equal(result, frames[np.arange(11)[:, None, None], maps[..., 1], maps[..., 0]])


def test_wrong_inputs_fail_at_once(rng):
    lazy = da.from_array(noise(rng, (11, 6, 8)), CUTS)
    with pytest.raises(ValueError, match=r"@b has 10 frames .* the call has 11"):
        apply(MINUS, lazy, inputs={"b": lazy[1:]})
    with pytest.raises(ValueError, match="@b's chunk sizes are unknown"):
        apply(MINUS, lazy, inputs={"b": lazy[lazy[:, 0, 0] > 9]})
    with pytest.raises(ValueError, match="the chain has no @c"):
        apply(MINUS, lazy, inputs={"b": lazy, "c": lazy})


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("mode", ["max", "min", "sum", "mean"])
def test_project_skips_nan_across_chunks(rng, mode, dtype):
    frames, chain = with_gaps(rng, (11, 6, 8), dtype), f"project {mode} nan=skip"
    result = computed(apply(chain, da.from_array(frames, CUTS)))
    assert_array_equal(result, gpuimg.run(chain, frames), strict=True)
    assert_allclose(result, skipping_nan(mode, frames), rtol=1e-7)


@pytest.mark.parametrize(
    "chain",
    [
        "project mean nan=skip ! { flip h ; flip v }",
        "flip h ! { project mean nan=skip ; copy ; project mean }",
        "{ flip h ! project mean nan=skip ; project max nan=skip ; stats ; project mean nan=skip }",
        "convert u8 ! project mean nan=skip",
    ],
)
def test_means_that_skip_nan_in_branches(rng, chain):
    frames = with_gaps(rng, (3, 11, 6, 8))
    lazy = apply(chain, da.from_array(frames, (2, *CUTS)), axes="nnhw")
    whole = gpuimg.run(chain, frames, axes="nnhw")
    for ours, expected in zip(lazy, whole, strict=True):
        assert_array_equal(computed(ours), expected, strict=True)


@pytest.mark.parametrize(
    ("chain", "reference"),
    [
        ("gaussian 1", lambda a: ndimage.gaussian_filter(a, 1, mode="mirror")),
        ("median 3", lambda a: ndimage.median_filter(a, 3, mode="mirror")),
        ("erode 3", lambda a: ndimage.minimum_filter(a, 3, mode="mirror")),
        ("dilate 5", lambda a: ndimage.maximum_filter(a, 5, mode="mirror")),
        ("convolve kernel=@k", lambda a: ndimage.convolve(a, np.eye(3), mode="mirror")),
        ('calc "v + x * y"', lambda a: a + np.outer(range(6), range(8))),
        ("resize 8 8 fit=pad value=nan", lambda a: np.pad(a, [(1,), (0,)], constant_values=np.nan)),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_frames_that_are_cut_into_tiles_have_no_seams(rng, chain, reference):
    frames = noise(rng, (5, 6, 8), "f4")
    result = computed(apply(chain, da.from_array(frames, (2, 3, 4)), tables={"k": np.eye(3)}))
    assert_allclose(result, [reference(frame) for frame in frames], rtol=1e-5)


def test_float16_planar_and_yuv(rng):
    frames = noise(rng, (5, 6, 8, 3))
    lazy = da.from_array(frames, 2)
    planes = apply("convert f16 ! planar", lazy)
    expected = np.moveaxis(frames, -1, 1).reshape(5, 18, 8).astype("f2")
    assert_array_equal(computed(planes), expected, strict=True)
    brightest = apply("project max ! convert f16", planes)
    assert_array_equal(computed(brightest), expected.max(0), strict=True)
    for name in ("nv12", "uyvy"):
        there_and_back = apply(f"fromyuv {name}", apply(f"toyuv {name}", lazy))
        expected = gpuimg.run(f"toyuv {name} ! fromyuv {name}", frames)
        assert_array_equal(computed(there_and_back), expected, strict=True)


@pytest.mark.parametrize("lazy", [False, True], ids=["numpy", "dask"])
@pytest.mark.parametrize("what", ["the frames", "@b"])
def test_a_mask_is_ignored_with_a_warning(lazy, what):
    plain = np.arange(96, dtype="f4").reshape(2, 6, 8)

    def warnings_for(masked):
        given = da.from_array(masked, (1, 3, -1), asarray=False) if lazy else masked
        frames, other = (plain, given) if what == "@b" else (given, plain)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            assert not apply(MINUS, frames, inputs={"b": other}).compute().any()
        return [(each.filename, str(each.message).split(",")[0]) for each in caught]

    assert not warnings_for(np.ma.masked_greater(plain, 100))
    expected = (__file__, f"the mask of {what} is ignored")
    assert warnings_for(np.ma.masked_greater(plain, 90)) == [expected]


def test_a_tables_mask_is_ignored_with_a_warning():
    table = np.ma.masked_greater(np.arange(48, dtype="f4").reshape(6, 8), 40)
    with pytest.warns(UserWarning, match="the mask of @b") as caught:
        result = apply(MINUS, da.zeros((2, 6, 8), dtype="f4"), tables={"b": table}).compute()
    assert [each.filename for each in caught] == [__file__]
    assert_array_equal(result, [-table.data] * 2)


def test_slices_from_projections_with_a_centre_for_each(rng):
    """The projections are cut by angle, as they are stored, and each sinogram needs them all."""
    projections, centres = rng.random((12, 5, 16), "f4"), np.linspace(7, 9, 5)
    options = {"values": {"c": centres}, "tables": {"a": np.arange(12.0) ** 2}, "axes": "hnw"}
    chain = "backproject angles=@a center=$c"
    with dask.config.set({"array.chunk-size": f"{2 * projections[:, 0].nbytes}B"}):
        lazy = apply(chain, da.from_array(projections, (1, 2, -1)), **options)
    assert len(lazy.chunks[0]) > 1
    assert_array_equal(computed(lazy), gpuimg.run(chain, projections, **options))
