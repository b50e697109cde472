"""A hard map runs in passes, which change no count and let other things happen."""

import numpy as np
import pytest

import harness
from gpuimg import Layout
from visibility_reference import mask_counts, true_wall_counts, wall_counts


@pytest.mark.sanitize
def test_sweeps_that_outlast_a_pass(gpu, build):
    """Thousands of copies of a wall cost a step each."""
    walls = [(2, 1, 2, 1), (4, 2, 5, 3)]
    counts = wall_counts(gpu, np.repeat(walls, 9000, axis=0), 7, 4)
    np.testing.assert_array_equal(counts, true_wall_counts(build, walls, 7, 4))


@pytest.mark.gpu_only
def test_where_passes_end_changes_no_count(gpu, rng):
    floor = rng.random((520, 640)) > 1 / 200
    np.testing.assert_array_equal(mask_counts(gpu, floor.T), mask_counts(gpu, floor).T)
    points = np.tile(np.argwhere(~floor), 2)
    transposed = wall_counts(gpu, points[:, ::-1], 640, 520)
    np.testing.assert_array_equal(wall_counts(gpu, points, 520, 640), transposed.T)


@pytest.mark.gpu_only
@pytest.mark.parametrize("side", [100, 260])
def test_maps_that_share_their_passes_have_the_counts_of_lone_ones(gpu, rng, side):
    floors = rng.random((19, side, side)) > 1 / 60
    np.testing.assert_array_equal(mask_counts(gpu, floors), [mask_counts(gpu, f) for f in floors])


def test_others_run_meanwhile_and_leaving_stops_the_work(start_daemon, rng):
    """Unless it is stopped, the map takes minutes on a GPU and days on a CPU."""
    daemon = start_daemon()
    noise = (rng.random((1, 3000, 3000, 1)) > 1 / 1500).astype("u1")
    with daemon.connect() as client:
        plan = client.plan("visibility", Layout.of(noise))
        source = client.buffer(noise.nbytes)
        source.bytes[:] = noise.ravel()
        client.submit(plan.job(source, client.buffer(4 * noise.size)))
        other = harness.Runner(daemon)
        with other.client:
            assert mask_counts(other, np.ones((3, 3))).min() == 9
    harness.wait_until(
        lambda: not daemon.status()["pinned_bytes"], "the job's buffers are released"
    )
