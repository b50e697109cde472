"""Stages on rows that are not aligned, in device buffers, against NumPy."""

import dataclasses

import numpy as np
import pytest

from arrays import assert_same_bits, noise
from device_memory import Placed
from gpuimg import Layout

ROW_ALIGNMENT = 16
CURVE = (np.arange(256 * 3).reshape(256, 3) * 7 % 251).astype("u1")

# How the input and the output lie: whether rows are aligned, and how many gaps follow each.
PLACINGS = {
    "without gaps": ((False, 0), (False, 0)),
    "with gaps": ((False, 1), (False, 2)),
    "aligned starts": ((True, 0), (True, 0)),
    "aligned input": ((True, 0), (False, 0)),
    "aligned output": ((False, 0), (True, 1)),
}


def gray(frames):
    return np.rint(frames @ np.array([[299], [587], [114]]) / 1000).astype(frames.dtype)


def bin_sums(frames):
    even = frames[:, : frames.shape[1] // 2 * 2, : frames.shape[2] // 2 * 2].astype("u4")
    return sum(even[:, y::2, x::2] for y in (0, 1) for x in (0, 1))


def bilinear_green(frames):
    """Of an RGGB mosaic."""
    around = np.pad(frames.astype("f4"), ((0, 0), (1, 1), (1, 1), (0, 0)), "reflect")
    total = around[:, :-2, 1:-1] + around[:, 2:, 1:-1] + around[:, 1:-1, :-2] + around[:, 1:-1, 2:]
    green = np.indices(frames.shape[1:]).sum(axis=0) % 2
    return np.where(green, frames, np.rint(total / 4)).astype(frames.dtype)


def counts(frames):
    return np.stack([np.bincount(frame.ravel(), minlength=256) for frame in frames]).astype("u4")


def check(client, chain, frames, expected, placing, tables=None, part=np.s_[...]):
    """`part` is what `expected` covers of the output, which then has three channels."""
    like = expected if part is ... else expected.repeat(3, axis=-1)
    source, target = (
        Placed(client, array, ROW_ALIGNMENT if aligned else array.itemsize, spare)
        for array, (aligned, spare) in zip((frames, like), PLACINGS[placing], strict=True)
    )
    source.store(frames)
    target.store()
    layout = Layout.of(frames)
    layout = dataclasses.replace(layout, row_stride=source.row, frame_stride=source.frame)
    plan = client.plan(chain, layout, tables or {})
    client.run(plan.job((source.buffer, source.offset), target.target, frames=len(frames)))
    assert_same_bits(target.take()[part].copy(), expected)
    source.buffer.close()
    target.buffer.close()


# Each chain's input type and channels, and its result.
CHAINS = {
    "convert u8 scale=0.5": ("u1", 1, lambda a: np.rint(a * 0.5).astype("u1")),
    "convert f32 offset=3": ("i2", 3, lambda a: a.astype("f4") + 3),
    "channels 2,0,1": ("u1", 4, lambda a: a[..., [2, 0, 1]]),
    "gray": ("u2", 3, gray),
    "lut table=@curve": ("u1", 1, lambda a: CURVE[a[..., 0]]),
    "flip v ! lut table=@curve": ("u1", 3, lambda a: CURVE[a[:, ::-1], np.arange(3)]),
    "flatfield dark=@dark": ("u2", 1, lambda a: a.astype("f4") - a[:1]),
    "crop 3 2 501 131": ("u1", 1, lambda a: a[:, 2:133, 3:504]),
    "bin 2 mode=sum": ("u1", 3, bin_sums),
    "project max": ("u1", 1, lambda a: a.max(axis=0, keepdims=True)),
    "project min axis=y": ("i2", 3, lambda a: a.min(axis=1, keepdims=True)),
    "project sum axis=x": ("u1", 3, lambda a: a.sum(axis=2, keepdims=True, dtype="f8")),
    "histogram bins=256": ("u1", 1, lambda a: counts(a)[:, None, :, None]),
}


# Jobs this large are shared between the kernels for aligned rows and for any rows.
LARGE = [("convert u8 scale=0.5", 120), ("lut table=@curve", 40), ("flatfield dark=@dark", 120)]


@pytest.mark.parametrize(
    ("chain", "count"),
    [*(pytest.param(chain, 2, marks=pytest.mark.sanitize) for chain in CHAINS), *LARGE],
)
def test_each_kind_of_stage(daemon, rng, chain, count):
    dtype, channels, reference = CHAINS[chain]
    frames = noise(rng, (count, 135, 533, channels), dtype)
    tables = {"curve": CURVE[None, None], "dark": frames[:1]}
    tables = {name: table for name, table in tables.items() if f"@{name}" in chain}
    expected = np.ascontiguousarray(reference(frames))
    with daemon.connect() as client:
        for placing in PLACINGS:
            check(client, chain, frames, expected, placing, tables)


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("dtype", "channels"), [("u1", 1), ("u1", 3), ("u1", 4), ("u2", 1), ("u2", 3), ("f8", 4)]
)
@pytest.mark.parametrize("placing", ["without gaps", "with gaps", "aligned starts"])
def test_flips_and_turns(daemon, rng, dtype, channels, placing):
    frames = noise(rng, (2, 135, 533, channels), dtype)
    with daemon.connect() as client:
        for chain, expected in (
            ("flip h", frames[:, :, ::-1]),
            ("rotate 90", np.rot90(frames, -1, (1, 2))),
            ("rotate 270", np.rot90(frames, 1, (1, 2))),
        ):
            check(client, chain, frames, np.ascontiguousarray(expected), placing)


@pytest.mark.sanitize
@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("placing", PLACINGS)
def test_demosaic(daemon, rng, dtype, placing):
    frames = noise(rng, (2, 21, 533, 1), dtype)
    with daemon.connect() as client:
        check(
            client,
            "demosaic rggb method=bilinear",
            frames,
            bilinear_green(frames),
            placing,
            part=np.s_[..., 1:2],
        )
