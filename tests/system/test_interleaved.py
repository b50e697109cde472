"""Arrays of one job that lie in each other's padding, and share no byte."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuimg
import python_tools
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
