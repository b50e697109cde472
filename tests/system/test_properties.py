"""Random chains on random layouts give the same bits however they are fused, tiled or batched."""

import numpy as np
import pytest

import gpuimg
from random_chains import CASES_PER_SEED, random_case, small_frames
from resample_cases import SMALLEST_SLOT_BYTES, TYPES, noise, smallest_slots


@pytest.fixture(scope="module")
def tiled(backend):
    yield from smallest_slots(backend)


def frames_larger_than_a_slot(rng):
    dtype, channels = np.dtype(rng.choice(TYPES)), rng.choice([1, 1, 2, 3, 4])
    pixels = 1.05 * SMALLEST_SLOT_BYTES / (dtype.itemsize * channels)
    width = int(np.sqrt(pixels) * rng.uniform(0.5, 2))
    return noise(rng, dtype, width, int(pixels / width) + 1, channels, rng.integers(1, 3))


@pytest.mark.parametrize("seed", range(15))
def test_fused_equals_one_at_a_time(gpu, seed):
    rng = np.random.default_rng([1, seed])
    for _ in range(CASES_PER_SEED):
        case = random_case(gpu, rng, small_frames(rng, 3), longest=6)
        case.check(case.run(gpu, rng))


@pytest.mark.parametrize("seed", range(5))
def test_batched_equals_frame_by_frame(gpu, seed):
    rng = np.random.default_rng([2, seed])
    checked = 0
    while checked < CASES_PER_SEED:
        case = random_case(gpu, rng, small_frames(rng, 11))
        if "axis=frames" not in case.chain:
            singly = [case.run(gpu, rng, frame[None]) for frame in case.frames]
            case.check([np.concatenate(branch) for branch in zip(*singly, strict=True)])
            checked += 1


@pytest.mark.parametrize("large", [False, True], ids=["parts", "tiles"])
@pytest.mark.parametrize("seed", range(4))
def test_tiled_equals_whole(gpu, tiled, seed, large):
    """Some chains need whole frames. They have to say so, and must not be most."""
    rng = np.random.default_rng([3, seed])
    refused = []
    for _ in range(CASES_PER_SEED):
        frames = frames_larger_than_a_slot(rng) if large else small_frames(rng, 20)
        case = random_case(gpu, rng, frames, longest=3)
        try:
            case.check(case.run(tiled, rng))
        except gpuimg.Error as error:
            assert "slot_size" in str(error), case.chain
            refused.append(case.chain)
    assert len(refused) <= CASES_PER_SEED // 2, refused


@pytest.mark.parametrize("seed", range(12))
def test_values_give_the_bits_of_constants(gpu, seed):
    rng = np.random.default_rng([4, seed])
    for _ in range(CASES_PER_SEED):
        case = random_case(gpu, rng, small_frames(rng, 6), varying=True)
        case.check(case.run(gpu, rng))


@pytest.mark.parametrize("large", [False, True], ids=["parts", "tiles"])
@pytest.mark.parametrize("repeated", [False, True], ids=["stack", "one frame"])
@pytest.mark.parametrize("seed", range(3))
def test_values_in_small_slots(gpu, tiled, seed, repeated, large):
    rng = np.random.default_rng([5, seed])
    checked = 0
    for _ in range(CASES_PER_SEED):
        frames = frames_larger_than_a_slot(rng) if large else small_frames(rng, 12)
        if repeated:
            frames = frames[[0] * (len(frames) + 1)]
        case = random_case(gpu, rng, frames, longest=3, varying=True)
        has_rows = any(len(rows) > 1 for rows in case.values.values())
        try:
            case.check(case.run(tiled, rng, frames[:1] if repeated and has_rows else frames))
            checked += 1
        except gpuimg.Error as error:
            assert "slot_size" in str(error), case.chain
    assert checked >= CASES_PER_SEED // 2
