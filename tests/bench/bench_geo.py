"""Map projection against the link's ceiling and against one thread of libproj."""

import time

import numpy as np

import geo_reference as reference
import harness
from geo_points import Transform

JOB_POINTS = 1_000_000
RESIDENT_POINTS = 4_000_000
PROJ_POINTS = 200_000
MILLION = 1e6

# Name, target, and the latitudes and longitudes over which points are scattered.
CASES = [
    ("UTM", "EPSG:32631", (0, 0), (84, 6)),
    ("27700", "EPSG:27700", (49.75, -9.01), (61.01, 2.01)),
]


def in_place_rate(transform, points):
    """Millions of points per second, at the best of three runs."""
    best = np.inf
    for _ in range(3):
        copy = points.copy()
        start = time.perf_counter()
        transform(copy)
        best = min(best, time.perf_counter() - start)
    return len(points) / best / MILLION


def break_even(bench, chain, frames, rate):
    """The count for which one job, waited for, takes as long as libproj does."""
    count = 1
    for _ in range(2):
        latency = bench.latency(chain, frames[:, :count])
        count = min(max(1, round(latency * rate)), JOB_POINTS)
    return count


def run(bench):
    if not reference.LIB:
        print(f"skipped: {reference.MISSING}")
        return
    rng = np.random.default_rng(0)
    for name, target, low, high in CASES:
        chain = f"crs EPSG:4326 {target} grids=0"
        points = rng.uniform(low, high, (RESIDENT_POINTS, 2))
        frames = points[None, :, :, None]
        libproj = reference.crs_to_crs("EPSG:4326", target, grids=False)
        sample = points[:PROJ_POINTS]
        assert (
            reference.distances(reference.run(bench, chain, sample), libproj(sample)).max() < 1e-3
        )
        theirs = in_place_rate(libproj.in_place, sample)
        served = bench.served(chain, frames[:, :JOB_POINTS])
        ours = JOB_POINTS / served.job_seconds / MILLION
        ceiling = JOB_POINTS / bench.link_seconds(served.up, served.down) / MILLION
        resident = RESIDENT_POINTS / bench.resident(chain, frames) / MILLION
        unit = "Mpoints/s"
        bench.report(f"4326 to {name}, served / two-way copy", ours, ceiling, unit, at_least=0.85)
        bench.report(f"4326 to {name}, served / libproj", ours, theirs, unit, at_least=200)
        bench.report(f"4326 to {name}, resident / libproj", resident, theirs, unit)
        count = break_even(bench, chain, frames, theirs * MILLION)
        bench.report(f"4326 to {name}, libproj is quicker below", count, None, "points")
        with Transform(harness.BUILD, bench.daemon.socket, chain) as transform:
            copying = in_place_rate(lambda rows, call=transform: call(*rows.T), points)
        bench.report(f"4326 to {name}, gpuimg_transform_points / libproj", copying, theirs, unit)
