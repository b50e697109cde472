"""Random chains and float reductions give the same bits on both back ends, and on every run."""

import contextlib

import numpy as np
import pytest

import harness
from random_chains import CASES_PER_SEED, random_case, small_frames
from reduce_reference import random_frames

CHAINS = [
    "{ bin 2 mode=sum ; bin 3 ; bin 7 5 mode=sum ; bin 301 2 mode=sum }",
    "{ project sum ; project sum axis=y ; project sum axis=x ; stats }",
    "{ project max ; project min axis=y ; project max axis=x ; project mean }",
]


@pytest.fixture(scope="module")
def cpu():
    with contextlib.closing(harness.Daemon("cpu")) as daemon:
        runner = harness.Runner(daemon.start())
        with runner.client:
            yield runner


@pytest.mark.gpu_only
@pytest.mark.parametrize("seed", range(30))
def test_random_chains_have_the_cpus_bits(gpu, cpu, seed):
    rng = np.random.default_rng([4, seed])
    for _ in range(CASES_PER_SEED):
        case = random_case(cpu, rng, small_frames(rng, 6))
        case.check(case.run(gpu, rng))


def bits(runner, frames):
    return [out.tobytes() for chain in CHAINS for out in runner.run(chain, frames)]


@pytest.mark.gpu_only
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", ["i2", "i4", "f4", "f8"])
def test_the_gpu_gives_the_cpus_bits(gpu, cpu, rng, dtype, channels):
    for shape in [(3, 601, 333), (2, 7, 9001), (1, 900, 1300)]:
        frames = random_frames(rng, dtype, (*shape, channels))
        assert bits(gpu, frames) == bits(cpu, frames)


@pytest.mark.gpu_only
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_zeros_infinities_and_nans_have_the_cpus_bits(gpu, cpu, rng, dtype):
    values = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan], dtype)
    for kinds in [2, 4, 6]:
        frames = rng.choice(values[:kinds], (3, 5, 310, 1))
        assert bits(gpu, frames) == bits(cpu, frames)


def test_every_run_gives_the_same_bits(gpu, rng):
    frames = random_frames(rng, "f4", (3, 300, 333, 1))
    first = bits(gpu, frames)
    assert all(bits(gpu, frames) == first for _ in range(5))
