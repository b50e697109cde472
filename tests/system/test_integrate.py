"""integrate, against sums in extended precision and against pyFAI's."""

import contextlib
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bslz4_reference
import gpuimg
import harness
from arrays import assert_same_bits
from device_memory import Placed
from gpuimg import Layout
from integrate_reference import integrate, rings, scattered
from reduce_reference import TYPES, random_frames

SUM = "integrate weights=@w"
RULES = [(mean, skip) for mean in (False, True) for skip in (False, True)]


def chain_for(mean=False, skip_nan=False):
    return SUM + " mode=mean" * mean + " nan=skip" * skip_nan


def run(runner, frames, table, chain=SUM, **options):
    return runner.run(chain, frames, {"w": table[None, ..., None]}, **options)


def check(runner, frames, table, mean=False, skip_nan=False):
    got = run(runner, frames, table, chain_for(mean, skip_nan))
    expected = integrate(frames, table, None, mean, skip_nan)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    assert_array_equal(np.isnan(got), np.isnan(expected))
    sizes = integrate(np.abs(frames.astype("f8")), np.abs(table), None, mean, skip_nan)
    assert not (np.abs(got - expected) > 1e-13 * sizes).any()


def with_gaps(rng, dtype, shape, share=0.1):
    frames = random_frames(rng, dtype, shape)
    if frames.dtype.kind == "f":
        frames[rng.random(shape) < share] = np.nan
    return frames


def tables_for(rng, width, height):
    """One for each form in which weights are kept."""
    pixels = width * height
    return (
        rings(width, height, 30, False),
        rings(width, height, 99),
        scattered(rng, pixels, 9000, 70),
    )


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("dtype", TYPES)
def test_types_and_channels(gpu, rng, dtype, channels):
    for count in (1, 2, 9):
        for table in tables_for(rng, 71, 37):
            check(gpu, random_frames(rng, dtype, (count, 37, 71, channels)), table)


@pytest.mark.sanitize
@pytest.mark.parametrize("count", [1, 9])
@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "f4", "f8"])
def test_short_and_long_bins(gpu, rng, dtype, count):
    table = np.r_[rings(67, 35, 20), scattered(rng, 67 * 35, 18000, 1)]
    check(gpu, with_gaps(rng, dtype, (count, 35, 67, 1)), table, mean=True, skip_nan=True)


@pytest.mark.parametrize(
    ("width", "height"), [(1, 1), (9001, 1), (1, 5000), (700, 3), (3, 1500), (64, 32), (65, 33)]
)
def test_thin_frames_and_whole_patches(gpu, rng, width, height):
    frames = random_frames(rng, "i4", (3, height, width, 2))
    pixels = np.arange(width * height)
    copy = run(gpu, frames, np.c_[pixels, pixels, np.ones_like(pixels)].astype("i4"))
    assert_array_equal(copy.reshape(frames.shape), frames)
    check(gpu, frames, scattered(rng, width * height, 5000, 40))


def test_one_long_row_is_exact(gpu, rng):
    frames = rng.integers(0, 1 << 32, (2, 1000, 1100, 1), "u4")
    table = np.zeros((1000 * 1100, 3), "u4")
    table[:, 1], table[:, 2] = np.arange(len(table)), 1
    assert run(gpu, frames, table).ravel().tolist() == frames.sum((1, 2, 3), "u8").tolist()


def test_a_million_short_rows(gpu, rng):
    frames, bins = rng.integers(0, 1000, (2, 300, 400, 1), "u2"), 1_000_000
    pixels = rng.integers(0, 300 * 400, (bins, 2))
    table = np.c_[np.arange(bins).repeat(2), pixels.ravel(), np.tile([1, -2], bins)].astype("i4")
    expected = frames.reshape(2, -1)[:, pixels] @ [1, -2]
    assert_array_equal(run(gpu, frames, table)[:, 0, :, 0], expected)


@pytest.mark.parametrize(("mean", "skip_nan"), RULES)
@pytest.mark.parametrize("dtype", ["u2", "f4", "f8"])
def test_means_and_nan(gpu, rng, dtype, mean, skip_nan):
    for table in tables_for(rng, 150, 70):
        for count in (1, 5):
            check(gpu, with_gaps(rng, dtype, (count, 70, 150, 1), 0.002), table, mean, skip_nan)


def test_bins_without_weights_or_numbers(gpu):
    frame = np.array([np.nan, 4, 10, np.inf], "f4").reshape(1, 1, 4, 1)
    table = np.array([[0, 0, 1], [2, 0, 5], [2, 1, 3], [2, 2, 1], [3, 3, 2], [4, 1, 0]], "f8")
    nan, inf = np.nan, np.inf
    for rule, expected in {
        (False, False): [nan, 0, nan, inf, 0, 0],
        (False, True): [0, 0, 22, inf, 0, 0],
        (True, False): [nan, nan, nan, inf, nan, nan],
        (True, True): [nan, nan, 5.5, inf, nan, nan],
    }.items():
        assert_array_equal(run(gpu, frame, table, chain_for(*rule) + " bins=6").ravel(), expected)


def test_skipping_changes_no_bits_where_there_is_no_nan(gpu, rng):
    frames, table = random_frames(rng, "f4", (3, 70, 150, 1)), scattered(rng, 10500, 40000, 50)
    for mean in (False, True):
        plain, skipping = (run(gpu, frames, table, chain_for(mean, skip)) for skip in (False, True))
        assert_same_bits(plain, skipping)


def test_the_order_of_rows_and_the_type_of_the_table_change_no_bits(gpu, rng):
    frames, table = random_frames(rng, "f8", (2, 90, 200, 1)), rings(200, 90, 300)
    first = run(gpu, frames, table)
    for other in (rng.permutation(table), table[np.lexsort(table.T[::-1])], table.astype("f4")):
        assert_same_bits(run(gpu, frames, other), first)
    assert_same_bits(gpu.run(SUM, frames, {"w": table[None, None]}), first)


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_batching_changes_no_bits(gpu, tiled, rng, dtype):
    frames, table = with_gaps(rng, dtype, (19, 90, 110, 1)), scattered(rng, 9900, 30000, 200)
    chain = chain_for(True, True)
    together = run(gpu, frames, table, chain)
    assert_same_bits(run(tiled, frames, table, chain), together)
    for part in (slice(0, 1), slice(7, 10), slice(18, 19)):
        assert_same_bits(run(gpu, frames[part], table, chain), together[part])


@pytest.mark.gpu_only
def test_the_gpu_gives_the_cpus_bits(gpu, rng):
    with contextlib.closing(harness.Daemon("cpu")) as daemon:
        cpu = harness.Runner(daemon.start())
        with cpu.client:
            tables = [*tables_for(rng, 333, 301), rings(333, 301, 3)]
            for dtype, count, channels in [("i2", 11, 1), ("u4", 1, 1), ("f4", 3, 3), ("f8", 3, 1)]:
                frames = with_gaps(rng, dtype, (count, 301, 333, channels), 0.0001)
                for table in tables:
                    for chain in (chain_for(*rule) for rule in RULES):
                        assert_same_bits(*(run(each, frames, table, chain) for each in (gpu, cpu)))


@pytest.mark.sanitize
def test_unaligned_device_buffers(gpu, rng):
    frames, table = random_frames(rng, "u2", (3, 35, 67, 1)), rings(67, 35, 9)
    expected = run(gpu, frames, table)
    source, target = Placed(gpu.client, frames, 2, 1), Placed(gpu.client, expected, 8, 1)
    source.store(frames)
    target.store()
    layout = Layout(67, 35, "u16", row_stride=source.row, frame_stride=source.frame)
    with contextlib.closing(gpu.client.plan(SUM, layout, {"w": table[None, ..., None]})) as plan:
        gpu.client.run(plan.job((source.buffer, source.offset), target.target, frames=3))
    assert_same_bits(target.take(), expected)
    source.buffer.close()
    target.buffer.close()


def test_a_table_too_long_for_one_pass(gpu, rng):
    """Four channels and their weights make eight sums of each term, and the CPU then takes two."""
    frames = rng.integers(0, 100, (2, 96, 128, 4)).astype("f4")
    weights = rng.integers(1, 9, (720, 96 * 128), "u2")
    table = np.empty((*weights.shape, 3), "u2")
    table[..., 0], table[..., 1] = np.indices(weights.shape, sparse=True)
    table[..., 2] = weights
    expected = weights @ frames.reshape(2, -1, 4).astype("f8") / weights.sum(1)[:, None]
    assert_array_equal(
        run(gpu, frames, table.reshape(-1, 3), chain_for(True, True))[:, 0], expected
    )


def test_within_a_chain(gpu, rng):
    frames, table = rng.integers(0, 9, (5, 40, 50, 1), "u4"), rings(30, 20, 12)
    chunks = [bslz4_reference.encode(frame) for frame in frames]
    chain = 'decompress bslz4 ! crop 3 5 30 20 ! calc "where(v == 8, nan, v)" ! '
    chain += f"{{ {SUM} nan=skip ; {SUM} nan=skip ! project sum }}"
    each, total = run(gpu, chunks, table, chain, layout=Layout.of(frames), count=5)
    expected = integrate(frames[:, 5:25, 3:33] % 8, table)
    assert_allclose(each, expected, rtol=1e-13)
    assert_allclose(total, expected.sum(0, keepdims=True), rtol=1e-13)


@pytest.mark.parametrize("split", ["no", "bbox"])
def test_pyfais_sums(gpu, data, split):
    h5py = pytest.importorskip("h5py")
    frame = np.load(data / "science/eiger_crop.npy")[None, ..., None]
    with h5py.File(data / "science/eiger_crop_csr.h5") as file:
        weights, pixels, starts = (file[split][name][()] for name in ("data", "indices", "indptr"))
    table = np.c_[np.arange(200).repeat(np.diff(starts)), pixels, weights]
    expected = json.loads((data / "science/eiger_crop_pyfai.json").read_text())[split]
    for frames, name in [(frame, "sum_signal"), (np.ones_like(frame), "count")]:
        assert_allclose(run(gpu, frames, table, f"{SUM} bins=200").ravel(), expected[name], 1e-6)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ([-1, 0, 1], "bin -1, but bins are whole numbers"),
        ([0.5, 0, 1], "bin 0.5,"),
        ([np.nan, 0, 1], "bin nan,"),
        ([1e300, 0, 1], r"bin 1e\+300,"),
        ([5, 0, 1], "bin 5, but bins=5 numbers them from 0 to 4"),
        ([0, 12, 1], "pixel 12, but those of the 4x3 frames are whole numbers from 0 to 11"),
        ([0, -1, 1], "pixel -1,"),
        ([0, 1.25, 1], "pixel 1.25,"),
        ([0, np.inf, 1], "pixel inf,"),
        ([0, 0, np.nan], "weight nan, but weights must be finite"),
        ([0, 0, -np.inf], "weight -inf,"),
    ],
)
def test_a_bad_row_is_named(gpu, row, words):
    table = np.array([[4, 11, 1], [0, 0, 1], row, [0, 0, 1]], "f8")
    with pytest.raises(gpuimg.Error, match=f"integrate: row 2 of @w, counted from 0, has {words}"):
        run(gpu, np.zeros((1, 3, 4, 1), "u1"), table, f"{SUM} bins=5")


def test_other_refusals(gpu, tiled):
    def refused(words, table, layout, chain=SUM, runner=gpu):
        with pytest.raises(gpuimg.Error, match=words):
            runner.client.plan(chain, layout, {"w": table[None, ..., None]})

    small, one = Layout(4, 3, "u8"), np.array([[0, 0, 1.0]])
    refused("has 2 column.* must have 3", np.zeros((5, 2)), small)
    refused("has 7 column.* transpose it", np.zeros((3, 7)), small)
    refused("frames of 13 pixels.* are 4x3 and have 12", one, small, f"{SUM} pixels=13")
    refused("the limit is 4294967295", one, Layout(1 << 16, 1 << 16, "u8"))
    refused("integrate needs whole frames.* slot_size", one, Layout(999, 999, "u8"), runner=tiled)
    rounded = np.array([[0, (1 << 24) + 1, 1]], "f4")
    refused("row 0 .* the table is f32, which rounds", rounded, Layout(4100, 4100, "u8"))


def test_pixels_past_the_range_of_f32(gpu):
    frame = np.zeros((1, 4100, 4100, 1), "u1")
    frame.reshape(-1)[[(1 << 24) + 1, -1]] = 7, 9
    table = np.array([[0, 1 << 24, 1], [1, (1 << 24) + 1, 1], [2, frame.size - 1, 1]], "f8")
    assert run(gpu, frame, table).ravel().tolist() == [0, 7, 9]
