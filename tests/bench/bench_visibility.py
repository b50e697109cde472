"""visibility on city maps, on many short walls, and on the hardest kind of map."""

import numpy as np
from PIL import Image

CITY_TARGETS_MS = {"berlin_512": 20, "paris_1024": 100}
WALLS_TARGET_MS = 100
SIDE, WALLS = 500, 62_500


def milliseconds(bench, chain, frame):
    """From submission to completion, so the gaps between passes count."""
    return bench.latency(chain, frame[None, :, :, None]) * 1e3


def unit_walls(rng):
    starts = rng.integers(0, SIDE - 1, (WALLS, 2))
    return np.hstack([starts, starts + np.eye(2, dtype=int)[rng.integers(0, 2, WALLS)]])


def run(bench):
    for name, target in CITY_TARGETS_MS.items():
        if not bench.data:
            print(f"visibility, {name}: skipped, since the test data is missing")
            continue
        city = np.array(Image.open(bench.data / "maps" / f"{name}.pgm"))
        took = milliseconds(bench, "visibility", city)
        bench.report(f"visibility, {name}", took, None, "ms", at_most=target)

    rng = np.random.default_rng(1)
    took = milliseconds(bench, f"visibility walls={SIDE}x{SIDE}", unit_walls(rng).astype("i4"))
    bench.report("visibility, 62,500 unit walls", took, None, "ms", at_most=WALLS_TARGET_MS)

    noise = (rng.random((512, 512)) > 1 / 300).astype("u1")
    took = milliseconds(bench, "visibility", noise)
    bench.report("visibility, sparse noise 512", took, None, "ms")
