"""Quarter turns of a 2336x1200 camera frame: the link, and the kernel."""

from instruments import noise

WIDTH, HEIGHT = 2336, 1200
RAW = f"{WIDTH}x{HEIGHT}:u8"
FRAME = WIDTH * HEIGHT


def against_link(bench, measure, frames, down, **options):
    """The ceiling is measured before and after, since the link's speed drifts."""
    before = bench.link_seconds(frames * FRAME, down)
    ours = bench.ctl_bench("rotate 90", RAW, clients=4, frames=frames, seconds=0.8, **options)
    ceiling = 2 * frames / (before + bench.link_seconds(frames * FRAME, down))
    bench.report(measure, ours["frames_per_s"], ceiling, "frames/s", at_least=0.95)


def kernel(bench):
    cases = [
        ("rotate 90", "u8", noise(90, WIDTH, HEIGHT), 0.9),
        ("rotate 90", "u16", noise(45, WIDTH, HEIGHT, "u2"), 0.9),
        ("rotate 90", "u8x4", noise(22, WIDTH, HEIGHT, channels=4), 0.9),
        ("rotate 90", "u8x3", noise(30, WIDTH, HEIGHT, channels=3), 0.7),
        ("rotate 90", "u8, 2335x1199", noise(90, WIDTH - 1, HEIGHT - 1), 0.7),
        ("flip h", "u8", noise(90, WIDTH, HEIGHT), None),
    ]
    for chain, label, frames, target in cases:
        measure = f"{chain} kernel, {label}, against a device copy"
        bench.against_copy(measure, 2 * frames.nbytes, chain, frames, at_least=target)


def run(bench):
    for frames, depth in ((1, 4), (45, 2)):
        measure = f"rotate 90, 4 processes, {frames} a job, against two-way copies"
        with bench.attempt(measure):
            against_link(bench, measure, frames, frames * FRAME, depth=depth)
    measure = "rotate 90 into device memory, against uploads alone"
    with bench.attempt(measure):
        against_link(bench, measure, 1, 0, device_output=True)
    kernel(bench)
