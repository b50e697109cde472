"""`values=`: rows for frames, one frame with many rows, batches, streams and errors."""

import asyncio
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import clients
import gpuimg
import python_tools
from gpuimg import _plan
from python_tools import cropped, fails_as, noise, submitted_calls

client, default_socket = python_tools.client, python_tools.default_socket

CROP = "crop $x 1 5 3"
BEAMFORM = "beamform fs=20e6 fc=5e6 c=1540 pitch=3e-4 x=-1e-4,1e-4,3 z=1e-4,1e-4,4 fnumber=0"


def shifts(xs):
    """Matrices that move a frame to the right."""
    return np.array([[[1, 0, x], [0, 1, 0]] for x in xs], float)


def shifted(frames, xs):
    return [ndimage.shift(frame, (0, x), order=0) for frame, x in zip(frames, xs, strict=True)]


def test_affine_takes_square_matrices(client, rng):
    frames, xs = noise(rng, (3, 6, 12)), [1, 4, 2]
    squares = np.array([[[1, 0, x], [0, 1, 0], [0, 0, 1]] for x in xs])
    for matrices, moves in (squares, xs), (squares[1], [4] * 3):
        result = client.run("affine $m", frames, values={"m": matrices})
        assert_array_equal(result, shifted(frames, moves))


def test_every_way_to_run_takes_values(client, default_socket, rng):
    frames, xs = noise(rng, (4, 6, 12)), [0, 7, 2, 5]
    plan, given = client.plan(CROP, frames), {"values": {"x": xs}}

    async def asynchronously():
        return [
            await gpuimg.run_async(CROP, frames, **given),
            await client.run_async(CROP, frames, **given),
            await plan.run_async(frames, **given),
            [each async for each in plan.map_async(frames, **given)],
        ]

    for result in (
        gpuimg.run(CROP, frames, **given),
        client.run(CROP, frames, **given),
        plan.run(frames, **given),
        plan.submit(frames, **given).result(),
        pickle.loads(pickle.dumps(plan)).run(frames, **given),
        list(plan.map(frames, **given)),
        *asyncio.run(asynchronously()),
    ):
        assert_array_equal(result, cropped(frames, xs), strict=True)


@pytest.mark.parametrize(
    "value", [3, 3.0, np.float32(3), np.uint8(3), np.array(3, ">i8"), np.longdouble(3), True]
)
def test_one_number_of_any_real_type_serves_all_frames(client, rng, value):
    frames = noise(rng, (4, 6, 12))
    expected = cropped(frames, int(value))
    assert_array_equal(client.run(CROP, frames, values={"x": value}), expected, strict=True)
    assert_array_equal(client.run(CROP, frames[0], values={"x": value}), expected[0], strict=True)


@pytest.mark.parametrize(
    "xs", [range(3), (0, 1, 2), np.arange(6, dtype="f2")[::2] / 2, np.arange(3)[:, None]], ids=repr
)
def test_rows_are_any_sequence(client, rng, xs):
    frames = noise(rng, (3, 6, 12))
    assert_array_equal(client.run(CROP, frames, values={"x": xs}), cropped(frames, [0, 1, 2]))


def test_an_angle_for_each_frame(client, rng):
    frames, angles = noise(rng, (3, 21, 21), "f4"), [12.5, -40, 171]
    result = client.run("rotate $a expand=0", frames, values={"a": angles})
    for ours, frame, angle in zip(result, frames, angles, strict=True):
        expected = ndimage.rotate(frame, -angle, reshape=False, order=1, mode="grid-constant")
        assert_allclose(ours, expected, atol=1e-3)


@pytest.mark.parametrize("count", [1, 2, 3, 6, 9])
@pytest.mark.parametrize("operation", ["affine", "perspective"])
def test_matrices_are_flat_or_not_whatever_their_count(client, rng, operation, count):
    frames, xs = noise(rng, (count, 6, 12)), rng.integers(-4, 5, count)
    matrices = shifts(xs)
    if operation == "perspective":
        matrices = np.concatenate([matrices, np.tile([0, 0, 1], (count, 1, 1))], 1)
    plan, expected = client.plan(f"{operation} $m", frames), shifted(frames, xs)
    for rows in (matrices, matrices.reshape(count, -1), np.asfortranarray(matrices)):
        assert_array_equal(plan.run(frames, values={"m": rows}), expected, strict=True)
        assert_array_equal(plan.run(frames[0], values={"m": rows[0]}), expected[0], strict=True)
        assert_array_equal(plan.run(frames, values={"m": rows[0].tolist()})[0], expected[0])


def test_rows_give_the_result_a_frame_axis(client, rng):
    frame = noise(rng, (6, 12))
    plan = client.plan("crop $x $y 5 3", frame)
    for frames, xs in [(frame, [4]), (frame, [4, 0, 7]), (frame[None], [4, 0, 7])]:
        for y in (1, [1]):
            result = plan.run(frames, values={"x": xs, "y": y})
            assert_array_equal(result, cropped(frame, xs), strict=True)


@pytest.mark.parametrize("memory", ["shared_output", "device_output"])
def test_one_frame_with_many_rows_fills_every_output(client, rng, memory):
    frame, xs = noise(rng, (6, 12)), [4, 0, 7]
    plan = client.plan(f"{{ flip h ; {CROP} ; {CROP} ! project max }}", frame)
    out = plan.run(frame, values={"x": xs}, out=getattr(plan, memory)(3))
    flipped, boxes, brightest = (client.run("copy", each) for each in out)
    assert_array_equal(flipped, [frame[:, ::-1]] * 3, strict=True)
    assert_array_equal(boxes, cropped(frame, xs), strict=True)
    assert_array_equal(brightest, cropped(frame, xs).max(0), strict=True)


def test_rows_follow_the_frames_that_reach_their_operation(client, rng):
    frames, beamform = noise(rng, (6, 8, 40), "f4"), f"{BEAMFORM} angles=-5,0,5"
    images, chain = client.run(beamform, frames), f"{beamform} ! convert f32 scale=$g"
    assert_array_equal(
        client.run(chain, frames, values={"g": [2, 4]}), [2 * images[0], 4 * images[1]]
    )
    with pytest.raises(ValueError, match=r"6 rows for 6 frames.*each group of 3"):
        client.run(chain, frames, values={"g": np.ones(6)})
    chain = f"project max ! {CROP}"
    assert_array_equal(client.run(chain, frames, values={"x": 2}), cropped(frames.max(0), 2))
    with pytest.raises(ValueError, match="combined before it is used"):
        client.run(chain, frames, values={"x": range(6)})


def test_values_are_copied_at_once_and_make_no_plan(start_daemon, rng):
    daemon, frames, xs = start_daemon(), noise(rng, (2, 6, 12)), np.array([1.0, 2.0])
    with gpuimg.Client(daemon.socket) as client:
        for x in range(8):
            assert_array_equal(client.run(CROP, frames, values={"x": x}), cropped(frames, x))
        assert client.status()["plans"] == 1
        plan = client.plan(CROP, frames)
        with clients.paused(daemon):
            jobs = [plan.submit(frames, values={"x": xs}, timeout=0) for _ in range(3)]
            xs[...] = np.nan
        assert_array_equal([job.result() for job in jobs], [cropped(frames, [1, 2])] * 3)


@pytest.mark.parametrize("repeated", [False, True])
def test_batches_take_their_own_rows(client, rng, monkeypatch, repeated):
    frames, xs = noise(rng, (6, 12) if repeated else (203, 6, 12)), rng.integers(0, 8, 203)
    chain, expected = f"{CROP} ! {{ copy ; project sum }}", cropped(frames, xs)
    monkeypatch.setattr(_plan, "BATCH_BYTES", 1024)
    calls = submitted_calls(monkeypatch)
    boxes, total = client.run(chain, frames, values={"x": xs})
    assert len(calls) > 2 and all(len(call.frames) == 1 for call in calls) == repeated
    assert_array_equal(boxes, expected)
    assert_array_equal(total, expected.sum(0))
    xs[190] = 8
    with fails_as("VALUE", "^frame 190: ") as failure:
        client.run(chain, frames, values={"x": xs})
    assert failure.value.frame == 190


def test_a_repeated_frame_goes_once_unless_its_results_far_outweigh_it(client, rng, monkeypatch):
    frame, xs = noise(rng, (60, 120)), rng.integers(0, 100, 1000)
    monkeypatch.setattr(_plan, "BATCH_BYTES", 1024)
    calls = submitted_calls(monkeypatch)
    assert_array_equal(client.run(CROP, frame, values={"x": xs}), cropped(frame, xs))
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("chain", "values", "words"),
    [
        (CROP, {"x": [0, 1, 8]}, "crop"),
        (CROP, {"x": [0, 1, 0.5]}, "whole"),
        ("rotate $a expand=0", {"a": [0, 1, np.nan]}, r"\$a"),
        ("affine $m", {"m": shifts([0, 1, 2]) * [[[1]], [[1]], [[0]]]}, "singular"),
    ],
)
def test_unusable_numbers_fail_that_job_and_name_the_frame(client, rng, chain, values, words):
    frames = noise(rng, (3, 6, 12))
    plan, good = client.plan(chain, frames), {name: rows[0] for name, rows in values.items()}
    bad, later = plan.submit(frames, values=values), plan.submit(frames, values=good)
    with fails_as("VALUE", f"^frame 2: .*{words}") as failure:
        bad.result()
    assert failure.value.frame == pickle.loads(pickle.dumps(failure.value)).frame == 2
    assert_array_equal(later.result(), cropped(frames, 0) if chain == CROP else frames)
    assert gpuimg.Error("of another kind", "LIMIT").frame is None


@pytest.mark.parametrize(
    ("chain", "values", "kind", "words"),
    [
        (CROP, None, ValueError, r"needs a value for \$x"),
        (CROP, {"$x": 1}, ValueError, "its names are 'x'"),
        (CROP, {"x": 1, "y": 1}, ValueError, "'y', which the chain does not use"),
        ("copy", {"x": 1}, ValueError, r"it has no \$name"),
        (CROP, [1], TypeError, "give a dict"),
        (CROP, {"x": "1"}, TypeError, "real numbers"),
        (CROP, {"x": 1j}, TypeError, "real numbers"),
        (CROP, {"x": None}, TypeError, "real numbers"),
        (CROP, {"x": []}, ValueError, "empty"),
        (CROP, {"x": np.ma.masked_equal([0, 1, 2], 1)}, ValueError, "masked"),
        (CROP, {"x": [1, 2]}, ValueError, "2 rows for 3 frames"),
        (CROP, {"x": np.ones((1, 3))}, ValueError, "1 x 3 rows for 3 frames"),
        ("affine $m", {"m": 1}, ValueError, "6 numbers"),
        ("affine $m", {"m": np.eye(2)}, ValueError, r"shape \(2, 3\)"),
        ("affine $m", {"m": np.ones((3, 3))}, ValueError, "does not end in 0 0 1"),
        ("affine $m", {"m": np.ones((3, 2))}, ValueError, r"has shape \(3, 2\)"),
        ("affine $m", {"m": np.ones(18)}, ValueError, r"has shape \(18,\)"),
        ("affine $m", {"m": [[1, 0, 0], [0, 1]]}, ValueError, "differ in length"),
    ],
)
def test_bad_values_are_named(client, chain, values, kind, words):
    with pytest.raises(kind, match=words):
        client.run(chain, np.zeros((3, 6, 12), "u1"), values=values)


def test_names_must_agree_on_how_often_a_frame_is_repeated(client):
    with pytest.raises(ValueError, match=r"\$x has 2 rows for 3 frames"):
        client.run("crop $x $y 1 1", np.zeros((6, 6)), values={"x": [0, 1], "y": [0, 1, 2]})


@pytest.mark.parametrize("into", ["new", "shared"])
def test_a_streams_items_take_their_rows_or_bring_their_own(client, rng, into):
    frames, xs = noise(rng, (6, 6, 12)), [0, 7, 2, 5, 3, 1]
    plan = client.plan("crop $x $y 5 3", frames)

    def results(items, **values):
        return [each.tolist() for each in plan.map(items, values=values, depth=2, into=into)]

    boxes = cropped(frames, xs).tolist()
    assert results(frames, x=2, y=[1]) == cropped(frames, 2).tolist()
    items = [frames[:2], frames[2], frames[3:4], frames[4:]]
    assert results(items, x=xs, y=1) == [boxes[:2], boxes[2], boxes[3:4], boxes[4:]]
    pairs = [(frame, {"x": x}) for frame, x in zip(frames, xs, strict=True)]
    assert results(pairs, y=1) == results(pairs, x=0, y=1) == boxes
    detections = [(frames[0], {"x": xs[:count]}) for count in (3, 1, 6, 2)]
    assert results(detections, y=1) == [cropped(frames[0], xs[:n]).tolist() for n in (3, 1, 6, 2)]


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize(
    ("xs", "good", "kind", "words"),
    [
        ([0, 1, 2], 3, ValueError, "run out"),
        ([0, 1, 2, 3, 4, 5], 4, ValueError, "2 rows of .x left over"),
        ([0, 1, 99, 3], 2, gpuimg.Error, "^frame 2: "),
    ],
)
def test_a_stream_gives_the_results_before_a_bad_row(
    client, rng, asynchronous, xs, good, kind, words
):
    frames, results = noise(rng, (4, 6, 12)), []
    plan = client.plan(CROP, frames)

    async def collect():
        async for each in plan.map_async(frames, values={"x": xs}):
            results.append(each)

    with pytest.raises(kind, match=words):
        if asynchronous:
            asyncio.run(collect())
        results.extend(plan.map(frames, values={"x": xs}))
    assert_array_equal(results, cropped(frames[:good], xs[:good]))
