"""Arrays of one job that lie in each other's padding, and share no byte; and frames that do."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import device_memory
import gpuimg
import harness
import python_tools
import random_chains
from python_tools import noise

client = python_tools.client
PLANES = "{ channels 0 ; channels 1 ; channels 2 }"
# Small and aligned, odd, and large enough for several parts.
SHAPES = [(4, 16, 32), (3, 37, 51), (9, 600, 803)]
MEMORIES = ["shared", "device", "ordinary"]


def place(client, memory, contents):
    if memory == "ordinary":
        return contents.copy()
    make = gpuimg.shared_array if memory == "shared" else client.device_array
    return client.run("copy", contents, axes="nhw", out=make(contents.shape, contents.dtype))


def read(client, array):
    return client.run("copy", array, axes="nhw")


@pytest.mark.parametrize("memory", MEMORIES)
@pytest.mark.parametrize("shape", SHAPES)
def test_planes_of_an_nchw_batch(client, rng, memory, shape):
    count, height, width = shape
    frames = noise(rng, (*shape, 3))
    make = {"shared": gpuimg.shared_array, "device": client.device_array, "ordinary": np.zeros}
    batch = make[memory]((count, 3, height, width), "u1")
    client.run(PLANES, frames, out=[batch[:, 0], batch[:, 1], batch[:, 2]])
    for index in range(count):
        assert_array_equal(read(client, batch[index]), frames[index].transpose(2, 0, 1))


@pytest.mark.parametrize("memory", MEMORIES)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("layout", ["side by side", "alternate rows", "alternate frames"])
def test_input_and_outputs_on_one_canvas(client, rng, memory, shape, layout):
    """The last of the four places is padding to them all, and must stay as it is."""
    count, height, width = shape
    sides, keys = {
        "side by side": (
            (count, height, 4 * width),
            [np.s_[:, :, i * width : (i + 1) * width] for i in range(3)],
        ),
        "alternate rows": ((count, 4 * height, width), [np.s_[:, i::4] for i in range(3)]),
        "alternate frames": ((4 * count, height, width), [np.s_[i::4] for i in range(3)]),
    }[layout]
    expected = noise(rng, sides)
    canvas = place(client, memory, expected)
    left, source, right = keys
    client.run("{ flip h ; flip v }", canvas[source], out=[canvas[left], canvas[right]])
    expected[left], expected[right] = expected[source][:, :, ::-1], expected[source][:, ::-1]
    assert_array_equal(read(client, canvas), expected)


@pytest.mark.parametrize("memory", ["shared", "device"])
def test_one_shared_column_is_refused(client, rng, memory):
    before = noise(rng, (2, 8, 32))
    canvas = place(client, memory, before)
    with pytest.raises(gpuimg.Error, match="output 1 overlaps output 0"):
        client.run(
            "{ flip h ; copy }", before[..., :16], out=[canvas[..., :16], canvas[..., 15:31]]
        )
    with pytest.raises(ValueError, match="out overlaps the input"):
        client.run("flip h", canvas[..., :16], out=canvas[..., 15:31])
    assert_array_equal(read(client, canvas), before)


def test_planes_from_c_in_tiles(tiny_daemon, rng):
    count, height, width = 3, 301, 403
    layout, plane = gpuimg.Layout(width, height, "u8x3"), width * height
    with tiny_daemon.connect() as connection:
        source, batch = (connection.buffer(count * 3 * plane) for _ in range(2))
        frames = source.frames(layout, count)
        frames[...] = noise(rng, frames.shape)
        plan = connection.plan(PLANES, layout)
        targets = [(batch, channel * plane, width, 3 * plane) for channel in range(3)]
        connection.run(plan.job(source, *targets, frames=count))
        assert_array_equal(
            batch.bytes.reshape(count, 3, height, width), frames.transpose(0, 3, 1, 2)
        )


# ---- Frames that lie between each other's rows ----


def between_rows(dense, count, spare):
    """For an array whose second axis counts the frames, with `spare` samples after each row."""
    frame = (dense.width * dense.channels + spare) * dense.dtype.itemsize
    return gpuimg.Layout(dense.width, dense.height, dense.format, count * frame, frame)


def run_between_rows(client, case, spare):
    """The input and all outputs interleave their frames."""
    count = len(case.frames)
    layout = between_rows(gpuimg.Layout.of(case.frames), count, spare)
    plan, source = client.plan(case.chain, layout, case.tables), client.buffer(layout.nbytes(count))
    source.frames(layout, count)[...] = case.frames
    outputs = []
    for dense, frames in zip(plan.outputs, plan.output_frames(count), strict=True):
        woven = between_rows(dense, frames, spare)
        outputs.append((client.buffer(woven.nbytes(frames)), woven, frames, 0))
        outputs[-1][0].bytes[:] = harness.GUARD
    targets = [(buffer, 0, woven.row_stride, woven.frame_stride) for buffer, woven, *_ in outputs]
    client.run(plan.job(source, *targets, frames=count, values=case.values))
    return [harness.take_guarded(*output) for output in outputs]


@pytest.mark.parametrize("small_slots", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_random_chains_on_interleaved_frames(gpu, daemon, tiny_daemon, seed, small_slots):
    rng = np.random.default_rng([6, seed])
    for _ in range(random_chains.CASES_PER_SEED):
        frames = random_chains.small_frames(rng, 12)
        case = random_chains.random_case(gpu, rng, frames, longest=2, varying=seed % 2)
        with (tiny_daemon if small_slots else daemon).connect() as client:
            try:
                case.check(run_between_rows(client, case, int(rng.choice([0, 0, 3, 16]))))
            except gpuimg.Error as error:
                assert small_slots and "slot_size" in str(error), case.chain


@pytest.mark.sanitize
@pytest.mark.parametrize("shape", [(5, 40, 64), (5, 40, 61), (40, 300, 1024)])
def test_sinograms_on_the_device_and_in_many_small_jobs(daemon, rng, shape):
    count, height, width = shape
    stack = noise(rng, (height, count, width))
    layout = gpuimg.Layout(width, height, "u8", count * width, width)
    with daemon.connect() as client:
        host, result = client.buffer(stack.nbytes), client.buffer(stack.nbytes)
        host.bytes[:] = stack.ravel()
        resident = client.device_buffer(stack.nbytes)
        device_memory.store(client, resident, stack)
        plan = client.plan("flip v", layout)
        for source in host, resident:
            for step in 1, count:
                result.bytes[:] = 0
                for n in range(0, count, step):
                    places = (source, n * width), (result, n * width * height)
                    client.submit(plan.job(*places, frames=step))
                assert not any(client.wait().status for _ in range(0, count, step))
                assert_array_equal(result.bytes.reshape(shape), stack[::-1].transpose(1, 0, 2))


def test_interleaved_frames_that_would_overlap_are_refused(daemon):
    with daemon.connect() as client:
        source, target = client.buffer(4096), client.buffer(4096)
        three = client.plan("copy", gpuimg.Layout(8, 4, "u8", 24, 8))
        with pytest.raises(gpuimg.Error, match="the input: 4 interleaved frames"):
            client.run(three.job(source, target, frames=4))
        with pytest.raises(gpuimg.Error, match="output 0: 3 interleaved frames"):
            client.run(three.job(source, (target, 0, 20, 8), frames=3))
        for row_stride, frame_stride in (24, 7), (24, 25), (24, 48):
            with pytest.raises(gpuimg.Error, match="the frame stride is"):
                client.plan("copy", gpuimg.Layout(8, 4, "u8", row_stride, frame_stride))
