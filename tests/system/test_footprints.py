"""Only the pixels that a chain's outputs depend on are moved, and the results stay right."""

import contextlib

import numpy as np
import pytest

import harness
from arrays import noise

X, Y, SIDE = 1001, 500, 64
CROP = f"crop {X} {Y} {SIDE} {SIDE}"


def box(frames, x=X, y=Y):
    return frames[:, y : y + SIDE, x : x + SIDE]


CHAINS = {
    CROP: lambda a: [box(a)],
    f"{CROP} ! rotate 90": lambda a: [np.rot90(box(a), -1, (1, 2))],
    f"{CROP} ! project max": lambda a: [box(a).max(0, keepdims=True)],
    f"{CROP} ! {{ flip v ; convert u16 }}": lambda a: [box(a)[:, ::-1], box(a)],
    f"convert u16 scale=3 ! {CROP}": lambda a: [3 * box(a).astype("u2")],
    f"affine 1 0 -{X} 0 1 -{Y} size=64x64": lambda a: [box(a)],
    f"{{ {CROP} ; crop {X + 8} {Y + 4} 64 64 }}": lambda a: [box(a), box(a, X + 8, Y + 4)],
}


@pytest.fixture(scope="module")
def own_daemon(backend):
    """Its counters count nobody else's jobs."""
    with contextlib.closing(harness.Daemon(backend, poison="yes", slot_size="4M")) as daemon:
        yield daemon.start()


def run_and_count(daemon, chain, frames):
    """The outputs, and the bytes that went to the device."""
    runner = harness.Runner(daemon)
    with runner.client:
        before = daemon.status()["bytes_up"]
        outputs = runner.run(chain, frames)
        moved = daemon.status()["bytes_up"] - before
    return outputs if isinstance(outputs, tuple) else (outputs,), moved


@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.parametrize(
    ("count", "width"), [pytest.param(1, 2336, marks=pytest.mark.sanitize), (3, 2335), (70, 1200)]
)
def test_a_rectangle_moves_about_its_own_bytes(own_daemon, rng, chain, count, width):
    frames = noise(rng, (count, 600, width, 1))
    outputs, moved = run_and_count(own_daemon, chain, frames)
    for output, expected in zip(outputs, CHAINS[chain](frames), strict=True):
        assert np.array_equal(output, expected)
    assert 1 <= moved / box(frames).size < 1.6


@pytest.mark.parametrize("seed", range(8))
def test_any_rectangle_after_a_neighbourhood_is_that_of_the_whole_result(gpu, seed):
    rng = np.random.default_rng([13, seed])
    frames = noise(rng, (int(rng.integers(1, 12)), 150, 700 + seed, 1), "u2")
    for chain in ("demosaic grbg", "rotate 7 expand=0 interp=cubic", "resize 500 99 interp=area"):
        whole = gpu.run(chain, frames)
        x, y = (int(rng.integers(0, side - 1)) for side in (whole.shape[2], whole.shape[1]))
        width, height = (
            int(rng.integers(1, rest + 1)) for rest in (whole.shape[2] - x, whole.shape[1] - y)
        )
        cropped = gpu.run(f"{chain} ! crop {x} {y} {width} {height}", frames)
        assert np.array_equal(cropped, whole[:, y : y + height, x : x + width])
