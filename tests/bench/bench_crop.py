"""A chain that starts with a small `crop` of a large frame, against the rectangle alone."""

from bench_rotate import HEIGHT, RAW, WIDTH
from instruments import Producer, describe, noise

SIDE = 64
CROP = f"crop 1001 500 {SIDE} {SIDE}"
TARGET = 1.5
SECONDS = 0.2


def bytes_up(bench, chain, count):
    """What the daemon counts as uploaded for each frame of one job."""
    frames, layout, _ = describe(noise(count, WIDTH, HEIGHT), None, None)
    with bench.clients(1) as (client,):
        before = client.status()["bytes_up"]
        client.run(Producer(client, chain, frames, None, layout, count, depth=1).jobs[0])
        return (client.status()["bytes_up"] - before) / count


def run(bench):
    for rest, count in (("", 1), (" ! rotate 10", 1), ("", 16)):
        measure = f"crop of {SIDE}x{SIDE}{rest}, {count} a job, uploaded, against the rectangle"
        with bench.attempt(measure):
            moved = bytes_up(bench, CROP + rest, count)
            assert moved >= SIDE * SIDE, f"{moved} bytes were counted, less than the rectangle"
            bench.report(measure, moved, SIDE * SIDE, "bytes", at_most=TARGET)
    ours, alone = (
        bench.ctl_bench(chain, raw, depth=1, seconds=SECONDS)["latency_us"]["p50"]
        for chain, raw in ((CROP, RAW), ("copy", f"{SIDE}x{SIDE}:u8"))
    )
    bench.report(f"crop of {SIDE}x{SIDE}, p50, against a frame of that size", ours, alone, "us")
